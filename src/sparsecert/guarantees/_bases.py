"""A sharper bound for a union of a few orthogonal sets, such as spikes and sines.

Such matrices tie on a great many supports, which makes them the hardest for a search.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsecert.covariance import Matrix
from sparsecert.guarantees._babel import rows_at_once
from sparsecert.inputs._checks import EPS

# Tuning: what the cosine that counts as none lets through is added to the bound.
_MOST_GROUPS, _ORTHOGONAL = 8, 1e-5


class Groups(NamedTuple):
    """A split of the columns, with caps on the inner products within a group and across groups."""

    n_groups: int
    within: float
    across: float

    def radius(self, order: int) -> float:
        """Bound the norm of the off-diagonal part of a principal submatrix of the Gram matrix.

        Its entries across groups are at most ``across`` times those of a complete multipartite
        graph. That graph's largest eigenvalue λ solves Σ s_i/(λ + s_i) = 1 for the sizes s_i of
        its parts, so it is greatest with parts of sizes q and q + 1, where this is a quadratic.
        """
        q = order // self.n_groups
        half = (order - 2 * q - 1) / 2
        graph = half + math.sqrt(half**2 + (self.n_groups - 1) * q * (q + 1))
        return (self.across * graph + self.within * (order - 1)) * (1 + 16 * EPS)


def orthogonal_groups(gram: Matrix) -> Groups | None:
    """Put each column in the first group to which it is orthogonal, or give up if too many."""
    tolerance = _ORTHOGONAL * gram.diagonal.max()
    reach = np.zeros((_MOST_GROUPS, gram.size))  # Each group's largest product with each column.
    n_groups, within, first = 1, 0.0, 0
    while first < gram.size:
        # Most matrices are given up on in the first, small batch.
        index = np.arange(first, min(gram.size, first + min(first + 16, rows_at_once(gram))))
        for j, row in zip(index, np.abs(gram.rows(index)), strict=True):
            group = int(np.argmax(reach[:, j] <= tolerance))
            if reach[group, j] > tolerance:
                return None
            n_groups, within = max(n_groups, group + 1), max(within, float(reach[group, j]))
            row[j] = 0.0
            np.maximum(reach[group], row, out=reach[group])
        first += len(index)
    return Groups(n_groups, within + gram.error, float(reach.max()) + gram.error)
