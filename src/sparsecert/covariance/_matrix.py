"""What a search may ask of a symmetric or Hermitian matrix, however it is stored."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sparsecert.covariance._lists import Neighbours

# Tuning: how much longer new neighbour lists are than those that they replace, at least.
_LIST_GROWTH = 1.5
# Tuning: a product with the data is bound by memory, so this many rows cost little more than one.
_BATCH = 48


class Correction(NamedTuple):
    """The matrix leftᵀ right. A fetched entry less this is within ``error`` of the deflated one."""

    left: np.ndarray
    right: np.ndarray
    error: float

    def take(self, index: np.ndarray) -> "Correction":
        """Return the correction of a principal submatrix."""
        return Correction(self.left[:, index], self.right[:, index], self.error)


class Store(ABC):
    """The entries of a whole matrix."""

    diagonal: np.ndarray  # As float64.
    dtype: np.dtype  # float64 or complex128: the type of rows and blocks.
    semidefinite: bool  # Whether the true matrix is known to be so by construction.
    rank = math.inf  # The true matrix's rank is no higher. This only guides the work.
    is_deflated = False  # Whether earlier components have been taken out of it.
    expects_schur = False  # A hint that Schur steps will follow, which may need a pass again.
    in_memory: bool  # Whether rows and blocks are mere copies, not products with the data.
    spare_bytes: float  # The memory that a search may use for its own blocks.

    @abstractmethod
    def error(self, kept: np.ndarray) -> float:
        """Return a bound on the error of any entry among ``kept``, whatever the others' scale."""

    @abstractmethod
    def rows(self, index: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
        """Return a new C-ordered array of the rows ``index``, at the sorted ``columns`` or all."""

    @abstractmethod
    def block(self, index: np.ndarray) -> np.ndarray:
        """Return a new C-ordered principal submatrix, exactly symmetric or Hermitian."""

    @abstractmethod
    def neighbours(self, kept: np.ndarray, length: int) -> Neighbours:
        """Return the lists of the principal submatrix on the sorted ``kept``."""

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        """Return the matrix times a 2-D array. A search that only decides a level never asks."""
        raise NotImplementedError


class Matrix:
    """A symmetric or Hermitian matrix whose entries are fetched in double precision on demand.

    It is plus or minus the principal submatrix of ``store`` on ``kept``, and has its attributes.
    ``error`` bounds how far any fetched entry, the diagonal included, lies from the true one.
    """

    def __init__(
        self, store: Store, kept: np.ndarray | None = None, negative: bool = False
    ) -> None:
        self.store = store
        self.kept = np.arange(len(store.diagonal)) if kept is None else kept
        self.size = len(self.kept)
        self.is_whole = self.size == len(store.diagonal)
        self.negative = negative
        self.diagonal = self._signed(store.diagonal[self.kept])
        self.dtype, self.error = store.dtype, store.error(self.kept)
        self.semidefinite = store.semidefinite and not negative
        self.rank, self.is_deflated = store.rank, store.is_deflated
        self.in_memory, self.spare_bytes = store.in_memory, store.spare_bytes
        self._lists: dict[int, Neighbours] = {}

    def _signed(self, entries: np.ndarray) -> np.ndarray:
        """Give newly fetched entries of the store this matrix's sign, in place."""
        return np.negative(entries, out=entries) if self.negative else entries

    def rows(self, index: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """Return a new C-ordered array of rows, at the sorted ``columns`` or all. Ask for many."""
        across = self.kept if columns is None else self.kept.take(columns)
        is_all = len(across) == len(self.store.diagonal)
        return self._signed(self.store.rows(self.kept.take(index), None if is_all else across))

    def block(self, index: np.ndarray) -> np.ndarray:
        """Return a new C-ordered principal submatrix, exactly symmetric or Hermitian."""
        return self._signed(self.store.block(self.kept.take(index)))

    def neighbours(self, length: int) -> Neighbours:
        """Return the neighbour lists, which may be longer or shorter than asked.

        The first call may pass over all the data. Its result is kept: do not change it.
        """
        length = max(1, min(length, self.size))
        if (before := max(self._lists, default=0)) < length:
            # A path of sizes asks for a little more each time.
            length = min(max(length, int(_LIST_GROWTH * before)), self.size)
            lists = self.store.neighbours(self.kept, length)
            self._lists.clear()
            self._lists[length] = lists
        return self._lists[max(self._lists)]

    def restrict(self, index: np.ndarray) -> "Matrix":
        """Return the principal submatrix on the sorted ``index``, without forming it.

        It reuses neighbour lists that exist already, and otherwise passes over ``index`` alone.
        """
        if len(index) == self.size:
            return self
        return Matrix(self.store, self.kept.take(index), self.negative)

    def negated(self) -> "Matrix":
        """Return minus this matrix, sharing its storage and neighbour lists."""
        other = Matrix(self.store, self.kept, not self.negative)
        other._lists = self._lists
        return other

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        """Return this matrix times a 2-D array."""
        padded = np.zeros((len(self.store.diagonal), vectors.shape[1]), vectors.dtype)
        padded[self.kept] = vectors
        return self._signed(self.store.multiply(padded)[self.kept])


class RowCache:
    """The rows of a matrix of ``shape`` that were used last, in ``n_bytes`` or ``min_rows`` rows.

    ``fetch`` returns the rows at some sorted positions. ``store[slot[j]]`` is row j wherever
    ``slot[j]`` is not -1. Neither array is ever replaced, so a kernel may keep both.
    """

    def __init__(
        self,
        fetch: Callable[[np.ndarray], np.ndarray],
        shape: tuple[int, int],
        dtype: Any,
        n_bytes: float,
        min_rows: int = 0,
    ) -> None:
        n_rows, width = shape
        row_bytes = max(width, 1) * np.dtype(dtype).itemsize
        capacity = int(min(n_rows, max(n_bytes / row_bytes, min_rows)))
        self.store = np.empty((capacity, width), dtype)
        self.slot = np.full(n_rows, -1)
        self._fetch = fetch
        self._row_in = np.full(capacity, -1)
        self._used_at = np.zeros(capacity, np.int64)
        self._n_calls = 0

    def hold(self, needed: np.ndarray, likely: np.ndarray | None = None) -> None:
        """Hold the rows ``needed``, which must fit. A fetch brings some ``likely`` ones too."""
        slots = self.slot[needed]
        self._n_calls += 1
        self._used_at[slots[slots >= 0]] = self._n_calls
        if (slots >= 0).all():
            return
        missing = np.unique(needed[slots < 0])
        if likely is not None:
            room = min(_BATCH, len(self.store) - len(needed))
            missing = np.union1d(missing, likely[self.slot[likely] < 0][:room])
        rows = self._fetch(missing)
        oldest = np.argsort(self._used_at, kind="stable")[: len(missing)]
        dropped = self._row_in[oldest]
        self.slot[dropped[dropped >= 0]] = -1
        self.store[oldest], self.slot[missing] = rows, oldest
        self._row_in[oldest], self._used_at[oldest] = missing, self._n_calls

    def rows(self, index: np.ndarray, likely: np.ndarray | None = None) -> np.ndarray:
        """Return a new array of the rows ``index``. More than fit are fetched and not kept."""
        if len(index) > len(self.store):
            distinct, at = np.unique(index, return_inverse=True)
            return self._fetch(distinct)[at]
        self.hold(index, likely)
        return self.store[self.slot[index]]
