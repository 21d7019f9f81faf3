"""A fitted model's outputs, from any table that has its chosen columns."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparsecert.inputs._arrays import (
    as_numbers,
    check_shape,
    column_names,
    find_nonfinite,
    take_columns,
)
from sparsecert.inputs._variables import Names, match_names, name_columns
from sparsecert.messages._errors import phrase
from sparsecert.messages._wording import counted


class Formula(NamedTuple):
    """The outputs ``(x - mean) / scale @ weights + intercept``, where x is a sample's ``support``.

    The fit had ``size`` columns, called ``names``, and the outputs are called ``outputs``. A gap
    in x is refused, or takes ``fill``. ``assumed`` lists what a fit to a covariance was not told.
    """

    size: int
    names: Names
    support: np.ndarray
    weights: np.ndarray
    outputs: list[str]
    intercept: Any = 0.0
    mean: Any = 0.0
    scale: Any = 1.0
    fill: np.ndarray | None = None
    assumed: tuple[str, ...] = ()
    levels: Mapping[int, Sequence[Any]] = {}

    def apply(self, table: Any) -> np.ndarray:
        table = table if hasattr(table, "shape") else as_numbers(table, "table")
        check_shape(table.shape, "table")
        values = take_columns(table, self._find(column_names(table), table.shape[1]), "table")
        for what, found in find_nonfinite(values).items():
            if what != "NaN" or self.fill is None:
                where = name_columns(self.support[found.columns], self.names)
                fault = "{table} contains {} in {}, first at row {}; drop or fill such entries."
                raise ValueError(phrase(fault, what, where, found.first[0]))
        if self.fill is not None:
            values = np.where(np.isnan(values), self.fill, values)
        return (values - self.mean) / self.scale @ self.weights + self.intercept

    def _find(self, names: Names, size: int) -> list[int]:
        """Return where the chosen columns are."""
        if names is not None and self.names is not None:
            return match_names(self.names, self.support.tolist(), names)
        if size != self.size:
            without = phrase("{table}") if names is None else "the model"
            fault = "{table} has {}, and {} has no names to match them by; pass all {} of the fit."
            raise ValueError(phrase(fault, counted(size, "column"), without, self.size))
        return self.support.tolist()
