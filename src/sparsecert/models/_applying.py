"""A fitted model's outputs, from any table that has its chosen columns."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from sparsecert.inputs._arrays import as_numbers, check_shape, column_names, find_nonfinite
from sparsecert.inputs._factors import Factor, encode, term_counts
from sparsecert.inputs._variables import Names, match_names, name_columns
from sparsecert.messages._errors import argument, phrase
from sparsecert.messages._wording import counted


class Formula(NamedTuple):
    """The outputs ``link((x - mean) / scale @ weights + intercept)`` of a sample's terms x.

    The fit had ``size`` columns, called ``names``, and the outputs are called ``outputs``. Each
    column in ``support`` is one term, unless it is among the ``factors``. A gap in x is refused, or
    takes ``fill``. ``assumed`` lists what a fit to a covariance was not told.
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
    factors: Mapping[int, Factor] = {}
    link: Callable[[np.ndarray], np.ndarray] = np.asarray

    @property
    def levels(self) -> dict[int, tuple[Hashable, ...]]:
        """The levels of each of the fit's factors, by position."""
        return {j: factor.levels for j, factor in self.factors.items()}

    def apply(self, table: Any, name: str = "table") -> np.ndarray:
        """Return the outputs. Errors call the table by the argument's ``name``."""
        table = table if hasattr(table, "shape") else as_numbers(table, name)
        check_shape(table.shape, name)
        factors = [self.factors.get(j) for j in self.support.tolist()]
        values = encode(table, self._find(column_names(table), table.shape[1]), factors, name)
        for what, found in find_nonfinite(values).items() if values.size else ():
            if what != "NaN" or self.fill is None:
                columns = np.repeat(self.support, term_counts(factors))[found.columns]
                fault = "{} contains {} in {}, first at row {}; drop or fill such entries."
                where = name_columns(columns, self.names)
                raise ValueError(phrase(fault, argument(name), what, where, found.first[0]))
        if self.fill is not None:
            values = np.where(np.isnan(values), self.fill, values)
        return self.link((values - self.mean) / self.scale @ self.weights + self.intercept)

    def _find(self, names: Names, size: int) -> list[int]:
        """Return where the chosen columns are."""
        if names is not None and self.names is not None:
            return match_names(self.names, self.support.tolist(), names)
        if size != self.size:
            without = phrase("{table}") if names is None else "the model"
            fault = "{table} has {}, and {} has no names to match them by; pass all {} of the fit."
            raise ValueError(phrase(fault, counted(size, "column"), without, self.size))
        return self.support.tolist()
