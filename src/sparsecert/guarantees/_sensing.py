"""The user's matrix and its Gram matrix: what every guarantee starts from."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance import Matrix, gram
from sparsecert.inputs._arrays import as_matrix, dense, is_operator, is_sparse
from sparsecert.inputs._checks import EPS, check_count

STRIP_ENTRIES = 2**20  # Tuning: bounds the temporaries.
_WHOLE_SPECTRUM_SIZE = 512  # Tuning: the most columns whose eigenvalues cost only a moment.
# Tuning: a share above what storing a neighbour list adds to an entry, so that ties are not all
# read. An unread row keeps its upper bound, so no proof depends on it.
_LIST_EXCESS = 1e-11
# Tuning: what the cosine that counts as none lets through is added to the bound.
_MOST_GROUPS, _ORTHOGONAL = 8, 1e-5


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
        squares = sum(np.einsum("ij,ij->j", strip.conj(), strip).real for strip in strips)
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


class RowSum(NamedTuple):
    """A largest sum as computed, an interval that holds the true one, and the columns involved."""

    value: float
    lower: float
    upper: float
    cluster: np.ndarray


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
        # As long as a search will want them, so that one pass over the data serves both.
        self._list_length = min(max(2 * order, 32), 256)
        self._row_sums: dict[int, RowSum] = {}
        self._unread = np.ones(self.n, bool)
        # By count: the largest sum among the rows read, and its row.
        self._attained, self._row = np.zeros(self.n), np.zeros(self.n, np.intp)

    def row_sum(self, count: int) -> RowSum:
        """Return μ₁(count), the most that ``count`` off-diagonal magnitudes of a row add up to."""
        count = min(count, self.n - 1)
        if count not in self._row_sums:
            caps = self.gram.neighbours(self._list_length).sums(count)
            with self.budget.paused():
                self._row_sums[count] = self._largest_sum(count, caps)
        return self._row_sums[count]

    def _largest_sum(self, count: int, caps: np.ndarray) -> RowSum:
        """Read the rows with the highest caps, none twice, until no other can beat their sums."""
        order = np.argsort(-caps, kind="stable")
        batches = _magnitudes(self.gram, order[self._unread[order]])
        while True:
            value = float(self._attained[count])
            highest = float(caps.max(where=self._unread, initial=value))
            # Proof: each term has the matrix's error, and adds at most 4 eps of the total.
            rounding = count * (self.gram.error + 4 * EPS * highest)
            if highest <= value * (1 + _LIST_EXCESS) + 2 * rounding:
                break
            rows, magnitude = next(batches)
            sums = np.cumsum(np.sort(magnitude)[:, :0:-1], axis=1)
            better = np.flatnonzero(sums.max(axis=0) > self._attained[1:])
            self._attained[1 + better] = sums[:, better].max(axis=0)
            self._row[1 + better], self._unread[rows] = rows[sums[:, better].argmax(axis=0)], False
        magnitude = np.abs(self.gram.rows(self._row[[count]])[0])
        magnitude[self._row[count]] = np.inf
        cluster = np.sort(np.argsort(-magnitude, kind="stable")[: count + 1])
        return RowSum(value, max(0.0, value - rounding), highest + rounding, cluster)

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
