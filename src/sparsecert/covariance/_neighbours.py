"""Each row's largest entries, and the one rule for those that a list leaves out."""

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
        is_listed = np.append(among, False)[self.index]  # Index -1 reads the last entry.
        padding = ((0, 0), (0, max(0, count - is_listed.shape[1])))
        index = np.pad(np.where(is_listed, self.index, -1), padding, constant_values=-1)
        order = np.argsort(index < 0, axis=1, kind="stable")[:, :count]
        index = np.take_along_axis(index, order, axis=1)
        magnitude = np.take_along_axis(np.pad(self.magnitude, padding), order, axis=1)
        return Neighbours(index, np.where(index < 0, self.unlisted[:, None], magnitude))

    def renumbered(self, kept: np.ndarray, size: int, length: int) -> "Neighbours":
        """Return these rows' lists in the submatrix on ``kept`` of a matrix of ``size``."""
        if len(kept) == size:
            return Neighbours(self.index[:, :length], self.magnitude[:, :length])
        position = np.full(size + 1, -1, np.int32)  # Index -1 reads the last entry.
        position[kept] = np.arange(len(kept))
        found = self.largest(min(length, self.index.shape[1]), position[:-1] >= 0)
        return Neighbours(position[found.index], found.magnitude)
