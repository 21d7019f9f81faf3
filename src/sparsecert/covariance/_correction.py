"""The term of low rank that a deflation subtracts."""

from typing import Any, NamedTuple

import numpy as np


class Correction(NamedTuple):
    """The matrix ZᵀW + WᵀZ. A fetched entry less this is within ``error`` of the deflated one."""

    Z: np.ndarray
    W: np.ndarray
    error: float

    def between(self, rows: Any, columns: Any) -> np.ndarray:
        """Return the entries in some rows and columns."""
        Z, W, _ = self
        return np.vstack([Z[:, rows], W[:, rows]]).T @ np.vstack([W[:, columns], Z[:, columns]])

    def take(self, index: np.ndarray) -> "Correction":
        """Return the correction of a principal submatrix."""
        return Correction(self.Z[:, index], self.W[:, index], self.error)

    def placed(self, places: np.ndarray, size: int) -> "Correction":
        """Return the correction of a matrix of ``size``, of which this one's is at ``places``."""
        Z, W = np.zeros((2, len(self.Z), size))
        Z[:, places], W[:, places] = self.Z, self.W
        return Correction(Z, W, self.error)
