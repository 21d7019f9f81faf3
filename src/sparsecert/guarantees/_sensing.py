"""The user's matrix and its Gram matrix: what every guarantee starts from."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance import gram
from sparsecert.guarantees._row_sums import Babel, Groups, RowSum, orthogonal_groups
from sparsecert.inputs._arrays import as_matrix, dense, is_operator, is_sparse
from sparsecert.inputs._checks import EPS, check_count

STRIP_ENTRIES = 2**20  # Tuning: bounds the temporaries.
_WHOLE_SPECTRUM_SIZE = 512  # Tuning: the most columns whose eigenvalues cost only a moment.


def with_entries(A: Any) -> Any:
    """Return A as a 2-D array, unless it is sparse or lazy. ``gram`` checks its entries."""
    if is_operator(A):
        raise TypeError("A is a linear operator, and a proof needs its entries; pass an array.")
    return as_matrix(A, "A")


def check_sparsity(k: Any, A: Any, low: int = 1) -> int:
    """Return ``k`` as a number of A's columns."""
    return check_count(k, "k", low, A.shape[1], "the number of columns of A")


def take_columns(A: Any, index: np.ndarray) -> np.ndarray:
    """Return some columns of A as a dense array in double precision."""
    columns = dense((A.tocsc() if is_sparse(A) else A)[:, index])
    return columns.astype(complex if A.dtype.kind == "c" else float, copy=False)


def smallest_column_norm(A: Any) -> float:
    """Return a lower bound on the norm of A's shortest column, exact but for rounding."""
    (m, n), double = A.shape, complex if A.dtype.kind == "c" else float
    if is_sparse(A):
        squares = abs(A.astype(double, copy=True).tocsc()).power(2).sum(axis=0)
    else:
        step = max(1, STRIP_ENTRIES // n)
        strips = (np.asarray(A[first : first + step], double) for first in range(0, m, step))
        squares = sum(np.vecdot(strip, strip, axis=0).real for strip in strips)
    return math.sqrt(np.min(squares)) * (1 - (m + 4) * EPS)


def precision(array: Any) -> float:
    """Return the unit of rounding of the arithmetic that this array's type stands for."""
    single = array.dtype in (np.float16, np.float32, np.complex64)
    return float(np.finfo(np.float32).eps) if single else EPS


def are_parallel(A: Any, pair: np.ndarray) -> bool:
    """Whether two columns are non-zero multiples of each other, to the rounding of each entry.

    The Gram matrix cannot tell: it rounds an angle of 1e-8 to none.
    """
    first, second = take_columns(A, pair).T
    pivot = np.abs(first).argmax()
    left, right = first * second[pivot], second * first[pivot]
    return bool(left[pivot] != 0 and (np.abs(left - right) <= 8 * EPS * np.abs(left)).all())


class Sensing:
    """A matrix from :func:`with_entries`, with the facts about it that several questions share.

    ``order`` is the most columns that a question is expected to involve. Rows of the Gram matrix
    are read off the clock: all such reading adds up to a pass or two.
    """

    def __init__(self, A: Any, normalize: bool, budget: Budget, order: int = 1) -> None:
        self.A, self.normalize, self.budget = A, bool(normalize), budget
        self.m, self.n = A.shape
        self.gram = gram(A, normalize=self.normalize, budget=budget)
        self.zero_columns = np.flatnonzero(self.gram.diagonal == 0)
        self.on_step = lambda: None  # Long work calls this, to show progress.
        self._order, self._row_sums = order, dict[int, RowSum]()

    @cached_property
    def _babel(self) -> Babel:
        # As long as a search will want them, so that one pass over the data serves both.
        return Babel(self.gram, min(max(2 * self._order, 32), 256))

    def row_sum(self, count: int) -> RowSum:
        """Return the largest sum of ``count`` off-diagonal magnitudes in one row."""
        if count not in self._row_sums:
            babel = self._babel  # Its first use is a pass, which stops the clock by itself.
            with self.budget.paused():
                self._row_sums[count] = babel.largest(count)
        return self._row_sums[count]

    @cached_property
    def parallel_pair(self) -> np.ndarray | None:
        """The two columns with the largest inner product, if they are parallel."""
        pair = self.row_sum(1)
        return pair.cluster if pair.value and are_parallel(self.A, pair.cluster) else None

    @cached_property
    def _groups(self) -> Groups | None:
        with self.budget.paused():
            return orthogonal_groups(self.gram)

    def radius(self, order: int) -> float:
        """Bound how far an eigenvalue on ``order`` columns lies outside the diagonal's range."""
        radius = self.row_sum(order - 1).upper  # Gershgorin's.
        if self._groups is not None:
            radius = min(radius, self._groups.radius(order))
        return radius + self.rounding(1)

    def rounding(self, order: int) -> float:
        """Bound the error of a computed eigenvalue of a principal submatrix of this order."""
        # Proof: the entries' error and LAPACK's backward error, each bounded by a row sum.
        return order * (self.gram.error + 8 * order * EPS * float(self.gram.diagonal.max()))

    @cached_property
    def eigenvalue_range(self) -> tuple[float, float]:
        """An interval around the whole spectrum, which holds every sparse eigenvalue too.

        It is worth finding for a small tall matrix, where it settles orders near n at once.
        """
        if self.n > min(self.m, _WHOLE_SPECTRUM_SIZE) or 64 * self.n**2 > self.gram.spare_bytes:
            return 0.0, np.inf
        values = np.linalg.eigvalsh(self.gram.block(np.arange(self.n)))
        rounding = self.rounding(self.n)
        return max(0.0, float(values[0]) - rounding), float(values[-1]) + rounding
