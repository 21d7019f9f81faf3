"""A covariance, with what it takes to bring samples into its units."""

from typing import Any, NamedTuple

import numpy as np

from sparsecert.covariance._matrix import Matrix
from sparsecert.covariance.passes._gaps import MissingValues
from sparsecert.inputs._arrays import as_numbers, check_finite
from sparsecert.inputs._variables import Columns, Names


class Covariance(NamedTuple):
    """The covariance of (X − mean) / scale, with the divisor n − 1.

    ``constant`` marks the columns that could not be standardised. Their rows are zero.
    ``assumed`` says which of "mean" and "scale" scoring needs and a given matrix does not tell.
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

    def in_units(self, mean: Any, scale: Any) -> "Covariance":
        """Record that a given matrix is that of (samples − mean) / scale, where those are known."""
        given = {name: v for name, v in (("mean", mean), ("scale", scale)) if v is not None}
        if given and self.n_samples is not None:
            raise ValueError("mean and scale describe a precomputed covariance; leave them out.")
        units = {name: self._per_variable(value, name) for name, value in given.items()}
        if "scale" in units and not (units["scale"] > 0).all():
            raise ValueError("scale must be positive; pass 1 for a variable that is constant.")
        return self._replace(
            mean=units.get("mean", self.mean),
            scale=units.get("scale", 1.0) * self.scale,
            assumed=tuple(name for name in self.assumed if name not in given),
        )

    def _per_variable(self, given: Any, name: str) -> np.ndarray:
        size = self.matrix.size
        values = as_numbers(given, name, (0, 1), allow_complex=False).astype(float)
        if self.names and hasattr(given, "keys"):
            labels = Columns(len(values), tuple(given.keys()), name)
            values = values[[labels.find_name(label, "X") for label in self.names]]
        if values.shape not in ((), (size,)):
            raise ValueError(f"{name} has {len(values)} entries; pass one for each of {size}.")
        check_finite(values := np.broadcast_to(values, size), name)
        return values
