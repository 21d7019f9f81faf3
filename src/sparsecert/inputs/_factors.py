"""Factors: columns of text, Booleans or categories, and their encoding as columns of 0 and 1."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sparsecert.inputs._arrays import column_names, dense, is_sparse, take_columns
from sparsecert.inputs._variables import Names, loose_text, match_names, name_columns, name_text
from sparsecert.messages._errors import argument, phrase
from sparsecert.messages._wording import listing, quoted

if TYPE_CHECKING:
    import pandas as pd


class Factor(NamedTuple):
    """The levels of a factor, each of which has a term of its own unless it is the reference.

    Attributes
    ----------
    levels : tuple
        In the order of the categories, or else sorted. ``None`` stands for a gap, and comes last.
    has_reference : bool
        Whether the first level is the reference, which the others are compared with.
    """

    levels: tuple[Hashable, ...]
    has_reference: bool

    @property
    def coded(self) -> tuple[Hashable, ...]:
        """The levels that have a term."""
        return self.levels[self.has_reference :]


def level_text(level: Hashable) -> str:
    """Write a level as results show it."""
    return "(missing)" if level is None else name_text(level)


def term_counts(factors: Sequence[Factor | None]) -> np.ndarray:
    """Return how many terms each column has. ``None`` stands for a column of numbers."""
    return np.array([1 if factor is None else len(factor.coded) for factor in factors], np.intp)


def members(labels: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Return the positions whose label, a number below ``len(labels)``, is among the chosen."""
    is_chosen = np.zeros(len(labels), bool)  # Several times faster than isin on small inputs.
    is_chosen[chosen] = True
    return np.flatnonzero(is_chosen[labels])


def get_column(table: Any, j: int) -> "pd.Series":
    """Return one column of a pandas, Dask, Arrow or Polars table, or of an array."""
    import pandas as pd

    if hasattr(type(table), "iloc"):
        column = table.iloc[:, j]
        return column if isinstance(column, pd.Series) else column.compute()
    if hasattr(type(table), "column_names"):
        return table.column(j).to_pandas()
    if hasattr(type(table), "to_series"):  # Polars' own conversion would need Arrow.
        column = table.to_series(j)
        values, kind = column.to_numpy(), type(column.dtype).__name__
        if kind == "Enum":
            return pd.Series(pd.Categorical(values, list(column.dtype.categories)))
        return pd.Series(values, dtype="category" if kind == "Categorical" else None)
    return pd.Series(dense((table.tocsc() if is_sparse(table) else table)[:, [j]])[:, 0])


def find_levels(column: "pd.Series") -> tuple[Hashable, ...] | None:
    """Return the levels that occur, in order, or None if the column is no factor."""
    import pandas as pd

    if column.dtype.kind in "iufcmM":
        return None
    kind = "categorical"
    if not isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
        kind = pd.api.types.infer_dtype(column.dropna())
    if kind not in ("categorical", "string", "boolean", "empty"):
        return None
    present = pd.Categorical(column).remove_unused_categories().categories.tolist()
    return (*([False, True] if kind == "boolean" else present), *[None][: int(column.isna().any())])


def level_codes(column: "pd.Series", levels: Sequence[Hashable]) -> np.ndarray:
    """Return each entry's place among the levels, or -1.

    An entry matches by its value, or else by its text, which is all that a file keeps.
    """
    codes, values = column.factorize()
    by_value = {level: i for i, level in enumerate(levels)}
    places = np.array([by_value.get(value, -1) for value in (*values, None)])  # A gap's code is -1.
    for text in (name_text, loose_text):
        texts = [None if level is None else text(level) for level in levels]
        for i in np.flatnonzero(places[:-1] < 0):
            if texts.count(key := text(values[i])) == 1:
                places[i] = texts.index(key)
    return places[codes]


def encode(
    table: Any, index: Sequence[int], factors: Sequence[Factor | None], name: str
) -> np.ndarray:
    """Return the terms of the table's columns ``index``, each of which has an entry in ``factors``.

    Gaps in numbers stay NaN. A level that a factor does not have is an error.
    """
    plain = [j for j, factor in zip(index, factors, strict=True) if factor is None]
    if plain and len(plain) == len(index):
        return take_columns(table, plain, name)
    import pandas as pd

    counts = term_counts(factors)
    n_rows = table.shape[0] if isinstance(table.shape[0], int) else len(table)  # Dask's is lazy.
    terms, firsts = np.empty((n_rows, counts.sum())), counts.cumsum() - counts
    if plain:
        terms[:, firsts[[factor is None for factor in factors]]] = take_columns(table, plain, name)
    for j, first, factor in zip(index, firsts, factors, strict=True):
        if factor is not None:
            codes = level_codes(column := get_column(table, j), factor.levels)
            if codes.min() < 0:
                unseen = column.iloc[int(codes.argmin())]
                what = "a gap" if pd.isna(unseen) else f"the level {quoted(unseen)}"
                fault = "{} has {} in {}, which the fit did not see; use one of {}, or fit again."
                known = listing(map(level_text, factor.levels), 10)
                where = name_columns([j], column_names(table))
                raise ValueError(phrase(fault, argument(name), what, where, known))
            categories = pd.Categorical.from_codes(codes, range(len(factor.levels)))
            dummies = pd.get_dummies(categories, drop_first=factor.has_reference)
            terms[:, first : first + len(factor.coded)] = dummies
    return terms


def number_labels(labels: Any, name: str, size: int, what: str) -> np.ndarray:
    """Check that there is a label for each of ``size`` things, and number the labels in order."""
    labels = np.asarray(labels)
    if labels.shape != (size,):
        fault = "{} has shape {}; pass one label for each of {} {}."
        raise ValueError(phrase(fault, argument(name), labels.shape, size, what))
    if (labels != labels).any():
        raise ValueError(phrase("{} contains NaN; label all the {}.", argument(name), what))
    if labels.dtype.kind in "iu" and (labels[1:] >= labels[:-1]).all():  # No sorting is needed.
        return np.append(0, np.cumsum(labels[1:] > labels[:-1]))
    return np.unique(labels, return_inverse=True)[1]


def number_blocks(blocks: Any, names: Names, size: int) -> np.ndarray:
    """Return each column's block, from 0. Labels in a dict or a Series are found by column name.

    A Series whose index is only 0, 1, 2 and so on goes by position, unless those are the names.
    """
    if blocks is None:
        return np.arange(size)
    if hasattr(blocks, "keys"):
        keys, values = zip(*blocks.items(), strict=True) if len(blocks) else ((), ())
        if keys != tuple(range(size)) or set(names or ()) == set(keys):
            places = match_names(names or range(size), range(size), keys, argument("blocks"))
            values = tuple(values[at] for at in places)
        blocks = values
    return number_labels(blocks, "blocks", size, "columns")
