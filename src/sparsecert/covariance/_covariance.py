"""A covariance, with what it takes to bring samples into its units."""

from typing import NamedTuple

import numpy as np

from sparsecert.covariance._matrix import Matrix
from sparsecert.covariance.passes._gaps import MissingValues
from sparsecert.inputs._variables import Names


class Covariance(NamedTuple):
    """The covariance of (X − mean) / scale, with the divisor n − 1.

    ``constant`` marks the columns that could not be standardised. Their rows are zero.
    ``assumed`` lists which of "mean" and "scale" are placeholders, because a matrix was given.
    """

    matrix: Matrix
    mean: np.ndarray
    scale: np.ndarray
    names: Names
    n_samples: int | None
    constant: np.ndarray
    assumed: tuple[str, ...] = ()
    missing: MissingValues | None = None

    @property
    def trace(self) -> float:
        return float(self.matrix.diagonal.sum())

    @property
    def fill(self) -> np.ndarray | None:
        return None if self.missing is None else self.missing.fill
