"""One question to the search: a matrix, a size, and what follows from them."""

import math

import numpy as np

from sparsecert.covariance import Matrix
from sparsecert.inputs._checks import EPS
from sparsecert.runtime._memory import require_memory

_BLOCK_LIMIT = 2048  # Tuning: the most variables in a dense block.
_SMALL_SIZE = 64  # Tuning: so few variables are pruned faster as a block than from lists.
_LARGE_K = 25  # Tuning: from here, starts and bounds that move many variables at once pay.


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the ``count`` largest along the last axis, in no order."""
    return np.partition(values, -count)[..., values.shape[-1] - count :]


def _list_length(k: int) -> int:
    return max(2 * k, 32)


class Eigenproblem:
    """The largest eigenvalue over the k-subsets of ``matrix`` that contain ``include``.

    Attributes
    ----------
    scale
        The largest magnitude in the matrix. Blocks, rows and the kernels' levels are in this
        unit, which is a power of two so that dividing by it is exact.
    row_bound
        Gershgorin's bound, or the trace's where that is valid and lower.
    row_squares
        A bound on the sum of each row's k - 1 largest squares, in that unit.
    allowance
        Covers the arithmetic of a proof, and the matrix's own error.
    block_limit, small_size
        The most free variables that are searched as a dense block, and that become one at once.
    """

    def __init__(
        self, matrix: Matrix, k: int, include: np.ndarray, *, positive: bool, n_threads: int
    ) -> None:
        self.matrix, self.k, self.include, self.positive = matrix, k, include, positive
        self.is_large = k >= _LARGE_K
        # Each thread has a block's worth of frames, and two proofs each hold a block and its W.
        # Where memory is short, use fewer threads: smaller blocks would change the search's course.
        n_entries = matrix.spare_bytes / matrix.dtype.itemsize
        self.block_limit = max(k, math.isqrt(int(min(n_entries / 7, _BLOCK_LIMIT**2))))
        self.small_size = min(_SMALL_SIZE, self.block_limit)
        per_block = min(matrix.size, self.block_limit + k) ** 2
        self.n_threads = int(min(n_threads, max(2, n_entries / per_block - 5)))
        require_memory(
            (self.n_threads + 5) * per_block * matrix.dtype.itemsize,
            f"Searching for {k} variables",
            "ask for fewer",
        )
        self.neighbours = matrix.neighbours(_list_length(k))
        magnitude, diagonal = self.neighbours.magnitude, matrix.diagonal
        peak = max(magnitude[:, 0].max(), np.abs(diagonal).max())
        self.scale = 2.0 ** (math.frexp(peak)[1] - 1)
        if peak > 0 and not 1e-280 < peak < 1e280:
            raise ValueError(f"The matrix's largest entry is {peak:.1e}; rescale it towards 1.")
        self.row_bound = float((diagonal + self.neighbours.sums(k - 1)).max())
        self.row_squares = self.neighbours.sums(k - 1, lambda sizes: (sizes / self.scale) ** 2)
        if matrix.semidefinite:
            self.row_bound = min(self.row_bound, float(np.sort(diagonal)[-k:].sum()))
        # Proof: elimination is Cholesky's method on lI - M, whose backward error on a k-subset is
        # of order k² · eps · max(l - d). Each rule adds a sum or two over one row of a block.
        terms = 8 * k * k + 4 * min(matrix.size, _BLOCK_LIMIT + k) + 64
        self.allowance = float(terms * EPS * (abs(self.row_bound) + peak) + k * matrix.error)

    def block(self, variables: np.ndarray) -> np.ndarray:
        """Return the block to prune with, in units of ``scale``."""
        return self._prepare(self.matrix.block(variables), np.arange(len(variables)))

    def rows(self, variables: np.ndarray) -> np.ndarray:
        """Return the rows to prune with, in units of ``scale``."""
        return self._prepare(self.matrix.rows(variables), variables)

    def _prepare(self, rows: np.ndarray, diagonal_at: np.ndarray) -> np.ndarray:
        rows /= self.scale
        if self.positive:  # For x ≥ 0, raising an off-diagonal entry to 0 only raises xᵀMx.
            places = np.arange(len(rows)), diagonal_at
            diagonal = rows[places]
            np.maximum(rows, 0.0, out=rows)
            rows[places] = diagonal
        return rows
