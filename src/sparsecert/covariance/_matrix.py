"""What a search may ask of a symmetric or Hermitian matrix, however it is stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Neighbours(NamedTuple):
    """Each row's largest off-diagonal entries, as two C-ordered arrays of shape (size, length).

    ``magnitude[i]`` (float64) descends, and ``magnitude[i, t]`` is at least the magnitude of the
    true entry ``(i, index[i, t])``. Every off-diagonal entry of row i that is not listed is at
    most ``unlisted[i]``, so a list that runs out is padded with that, never with zero.
    ``index`` (int32) is -1 where a slot names no variable of this matrix; such a slot stands for
    no entry, but its magnitude keeps the order. The length is at least 1.
    """

    index: np.ndarray  # type: ignore[assignment]  # It hides tuple.index, which nobody calls.
    magnitude: np.ndarray

    @property
    def unlisted(self) -> np.ndarray:
        """A bound on each row's entries that are not listed, as a new array: its last magnitude."""
        return self.magnitude[:, -1].copy()

    def take(self, rows: np.ndarray) -> "Neighbours":
        """Return the lists of some rows."""
        return Neighbours(self.index[rows], self.magnitude[rows])

    def sums(self, count: int, of: Callable[[np.ndarray], np.ndarray] = np.asarray) -> np.ndarray:
        """Bound each row's sum of a rising function ``of`` its ``count`` largest magnitudes."""
        n_unlisted = max(0, count - self.magnitude.shape[1])
        return of(self.magnitude[:, :count]).sum(axis=1) + n_unlisted * of(self.unlisted)

    def largest(self, count: int, among: np.ndarray) -> "Neighbours":
        """Return lists of length ``count`` for the columns where the mask ``among`` is true."""
        is_listed = np.append(among, False)[self.index]  # The last answers for -1.
        padding = ((0, 0), (0, max(0, count - is_listed.shape[1])))
        index = np.pad(np.where(is_listed, self.index, -1), padding, constant_values=-1)
        order = np.argsort(index < 0, axis=1, kind="stable")[:, :count]
        index = np.take_along_axis(index, order, axis=1)
        magnitude = np.take_along_axis(np.pad(self.magnitude, padding), order, axis=1)
        return Neighbours(index, np.where(index < 0, self.unlisted[:, None], magnitude))


class Matrix(ABC):
    """A symmetric or Hermitian matrix whose entries are fetched in double precision on demand.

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
    in_memory
        Whether rows and blocks are mere copies, not products with the data.
    spare_bytes
        The memory that a search may use for its own blocks.
    """

    diagonal: np.ndarray
    dtype: np.dtype
    error: float
    semidefinite: bool
    in_memory: bool
    spare_bytes: float

    @property
    def size(self) -> int:
        return len(self.diagonal)

    @abstractmethod
    def rows(self, index: np.ndarray) -> np.ndarray:
        """Return a new C-ordered array of the rows ``index``. Ask for many at once."""

    @abstractmethod
    def block(self, index: np.ndarray) -> np.ndarray:
        """Return a new C-ordered principal submatrix, exactly symmetric or Hermitian."""

    @abstractmethod
    def neighbours(self, length: int) -> Neighbours:
        """Return the neighbour lists, which may be longer or shorter than asked.

        The first call may pass over all the data. Its result is kept: do not change it.
        """

    @abstractmethod
    def restrict(self, index: np.ndarray) -> "Matrix":
        """Return the principal submatrix on the sorted ``index``, without forming it.

        It reuses neighbour lists that exist already, and otherwise passes over ``index`` alone.
        """

    @abstractmethod
    def negated(self) -> "Matrix":
        """Return minus this matrix, sharing its storage and neighbour lists."""
