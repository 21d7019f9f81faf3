"""What a search may ask of a symmetric or Hermitian matrix, however it is stored."""

import math
from abc import ABC, abstractmethod

import numpy as np

from sparsecert.covariance._neighbours import Neighbours

# Tuning: how much longer new neighbour lists are than those that they replace, at least.
_LIST_GROWTH = 1.5


class Store(ABC):
    """The entries of a whole matrix. Its attributes mean what those of :class:`Matrix` do."""

    diagonal: np.ndarray
    dtype: np.dtype
    semidefinite: bool
    rank = math.inf
    is_deflated = False
    expects_schur = False  # A hint that Schur steps will follow, which may need a pass again.
    in_memory: bool
    spare_bytes: float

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

    @abstractmethod
    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        """Return the matrix times a 2-D array."""


class Matrix:
    """A symmetric or Hermitian matrix whose entries are fetched in double precision on demand.

    It is plus or minus the principal submatrix of ``store`` on ``kept``.

    Attributes
    ----------
    diagonal
        The diagonal, as float64.
    dtype
        float64 or complex128: the type of rows and blocks.
    error
        A bound on how far any fetched entry, the diagonal included, lies from the true one.
    semidefinite
        Whether the true matrix is known to be positive semidefinite by construction.
    rank
        A number that the true matrix's rank is known not to exceed. It only guides the work.
    is_deflated
        Whether earlier components have been taken out of it.
    in_memory
        Whether rows and blocks are mere copies, not products with the data.
    spare_bytes
        The memory that a search may use for its own blocks.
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
        self.dtype = store.dtype
        self.error = store.error(self.kept)
        self.semidefinite = store.semidefinite and not negative
        self.rank, self.is_deflated = store.rank, store.is_deflated
        self.in_memory = store.in_memory
        self.spare_bytes = store.spare_bytes
        self._lists: dict[int, Neighbours] = {}

    def _signed(self, entries: np.ndarray) -> np.ndarray:
        """Give newly fetched entries of the store this matrix's sign, in place."""
        return np.negative(entries, out=entries) if self.negative else entries

    def _places(self, index: np.ndarray) -> np.ndarray:
        return self.kept[np.asarray(index, np.intp)]

    def rows(self, index: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """Return a new C-ordered array of rows, at the sorted ``columns`` or all. Ask for many."""
        across = self.kept if columns is None else self._places(columns)
        is_all = len(across) == len(self.store.diagonal)
        return self._signed(self.store.rows(self._places(index), None if is_all else across))

    def block(self, index: np.ndarray) -> np.ndarray:
        """Return a new C-ordered principal submatrix, exactly symmetric or Hermitian."""
        return self._signed(self.store.block(self._places(index)))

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
        return Matrix(self.store, self._places(index), self.negative)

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
