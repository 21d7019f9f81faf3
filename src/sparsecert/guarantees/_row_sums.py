"""Bounds that need only the magnitudes in the rows of the Gram matrix."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsecert.covariance import Matrix
from sparsecert.inputs._checks import EPS

# Tuning: a share above what storing a neighbour list adds to an entry, so that ties are not all
# read. An unread row keeps its upper bound, so no proof depends on it.
_LIST_EXCESS = 1e-11
# Tuning: what the cosine that counts as none lets through is added to the bound.
_MOST_GROUPS, _ORTHOGONAL = 8, 1e-5


def _magnitudes(gram: Matrix, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of rows with a zero diagonal. They start small, since most callers stop early.

    They grow larger where each fetch passes over the data.
    """
    entries = min(2**18 if gram.in_memory else 2**22, gram.spare_bytes / 32)
    first, most = 0, max(1, int(entries // gram.size))
    while len(index := rows[first : first + min(first + 12, most)]):
        magnitude = np.abs(gram.rows(index))
        magnitude[np.arange(len(index)), index] = 0.0
        yield index, magnitude
        first += len(index)


class RowSum(NamedTuple):
    """A largest sum as computed, an interval that holds the true one, and the columns involved."""

    value: float
    lower: float
    upper: float
    cluster: np.ndarray


class Babel:
    """Finds μ₁(count), the most that ``count`` off-diagonal magnitudes of one row add up to.

    The neighbour lists cap every row, but only a row that was read shows a value to be attained.
    The most promising rows are read first, and none twice.
    """

    def __init__(self, gram: Matrix, length: int) -> None:
        self._gram, self._lists = gram, gram.neighbours(length)
        self._unread = np.ones(gram.size, bool)
        # By count: the largest sum among the rows read, and its row.
        self._attained, self._row = np.zeros(gram.size), np.zeros(gram.size, np.intp)

    def largest(self, count: int) -> RowSum:
        gram, count = self._gram, min(count, self._gram.size - 1)
        caps = self._lists.sums(count)
        order = np.argsort(-caps, kind="stable")
        batches = _magnitudes(gram, order[self._unread[order]])
        while True:
            value = float(self._attained[count])
            highest = float(caps.max(where=self._unread, initial=value))
            # Proof: each term has the matrix's error, and adds at most 4 eps of the total.
            rounding = count * (gram.error + 4 * EPS * highest)
            if highest <= value * (1 + _LIST_EXCESS) + 2 * rounding:
                break
            self._read(*next(batches))
        magnitude = np.abs(gram.rows(self._row[[count]])[0])
        magnitude[self._row[count]] = np.inf
        cluster = np.sort(np.argsort(-magnitude, kind="stable")[: count + 1])
        return RowSum(value, max(0.0, value - rounding), highest + rounding, cluster)

    def _read(self, rows: np.ndarray, magnitude: np.ndarray) -> None:
        sums = np.cumsum(np.sort(magnitude)[:, :0:-1], axis=1)
        best = sums.max(axis=0)
        better = np.flatnonzero(best > self._attained[1:])
        self._attained[1 + better] = best[better]
        self._row[1 + better] = rows[sums.argmax(axis=0)[better]]
        self._unread[rows] = False


class Groups(NamedTuple):
    """A union of a few orthogonal sets, with caps on the inner products within and across them.

    Such matrices, as spikes and sines, tie on a great many supports, which is hard for a search.
    """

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
    n_groups, within = 1, 0.0
    for index, magnitude in _magnitudes(gram, np.arange(gram.size)):
        for j, row in zip(index, magnitude, strict=True):
            group = int(np.argmax(reach[:, j] <= tolerance))
            if reach[group, j] > tolerance:
                return None
            n_groups, within = max(n_groups, group + 1), max(within, float(reach[group, j]))
            np.maximum(reach[group], row, out=reach[group])
    return Groups(n_groups, within + gram.error, float(reach.max()) + gram.error)
