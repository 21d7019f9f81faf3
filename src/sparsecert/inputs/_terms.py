"""From the user's X to numbers: factors become terms, and gaps are filled."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert.inputs._arrays import (
    as_matrix,
    check_shape,
    column_names,
    dense,
    find_nonfinite,
    is_dask,
    is_sparse,
    is_stored,
    is_table,
)
from sparsecert.inputs._factors import Factor, encode, find_levels, get_column, members, term_counts
from sparsecert.inputs._variables import Names, name_columns
from sparsecert.messages._errors import argument, phrase, warn
from sparsecert.runtime._memory import require_memory

if TYPE_CHECKING:
    import pandas as pd

MISSING_RULES = ("error", "mean", "median")
_FEW_LEVELS = 10  # Tuning: so many levels make a factor however they are spelt or repeated.


@dataclass(frozen=True, eq=False)
class Terms:
    """X as numbers, with NaN at the gaps: a term for each numeric column and each coded level.

    ``size`` is the number of X's own columns, and ``factors`` holds those that are factors, by
    position. The ``row_names`` are columns of text that cannot predict, and so cannot be chosen.
    """

    values: Any
    size: int
    factors: dict[int, Factor]
    row_names: tuple[int, ...] = ()

    @cached_property
    def column_of(self) -> np.ndarray:
        """The column of X that each term comes from."""
        return term_columns(self.size, self.factors)

    def filled(self, rule: str, rows: np.ndarray | slice) -> tuple[Any, np.ndarray | None]:
        """Return the values with their gaps filled from ``rows`` alone, and each term's fill."""
        if rule == "error":
            return self.values, None
        gaps, known = np.isnan(self.values), self.values[rows]
        fill = np.zeros(known.shape[1])
        has_value = ~np.isnan(known).all(axis=0)
        fill[has_value] = (np.nanmean if rule == "mean" else np.nanmedian)(known[:, has_value], 0)
        return np.where(gaps, fill, self.values) if gaps.any() else self.values, fill


def term_columns(size: int, factors: dict[int, Factor]) -> np.ndarray:
    """Return the column that each term comes from, for a table of ``size`` columns."""
    counts = np.ones(size, np.intp)
    counts[list(factors)] = term_counts(list(factors.values()))
    return np.repeat(np.arange(size), counts)


def open_table(X: Any, limit: float | None) -> Any:
    """Return a table in memory as a pandas DataFrame, and anything else as a matrix of numbers."""
    if is_table(X) and is_dask(X) and any(dtype.kind not in "biufc" for dtype in X.dtypes):
        raise ValueError(phrase("{X} is a Dask table with more than numbers; compute it first."))
    if not is_table(X) or is_dask(X):
        return as_matrix(X, "X", limit=limit)
    import pandas as pd

    if not hasattr(X, "shape"):
        raise TypeError(phrase("{X} is a lazy table; collect it first."))
    check_shape(X.shape, "X")
    if isinstance(X, pd.DataFrame):
        return X
    frame = pd.DataFrame({j: get_column(X, j) for j in range(X.shape[1])})
    frame.columns = list(column_names(X) or ())
    return frame


def read_terms(
    X: Any,
    names: Names,
    excluded: np.ndarray,
    missing: str,
    intercept: bool,
    limit: float | None,
    ridge: float = 0.0,
) -> Terms:
    """Encode what :func:`open_table` returned. The ``excluded`` columns may hold anything.

    A factor has a reference level only with an ``intercept``, and with a ``ridge`` only if it has
    two levels. Otherwise the penalty would depend on which level happens to come first.
    """
    terms = Terms(X, X.shape[1], {})
    if is_table(X):
        terms = _encode_table(X.copy(deep=False), excluded, intercept, ridge, limit)
    values, unused = terms.values, members(terms.column_of, excluded)
    remedy = phrase("fill or drop the gaps first, or raise {memory_limit}")
    if missing != "error":
        if values.dtype.kind == "c":
            raise ValueError(phrase("{missing} needs real data; drop it.", missing=missing))
        require_memory(32 * np.prod(values.shape, dtype=float), "Filling gaps", remedy, limit)
        values = np.asarray(dense(values), np.float64)
    if len(unused) and not is_dask(values):
        columns = values.tocsc() if is_sparse(values) else values
        if find_nonfinite(columns[:, unused]):
            require_memory(8 * values.size, "Leaving out columns with gaps", remedy, limit)
            values = columns.copy()
            values[:, unused] = 0
    if missing != "error" and (infinite := find_nonfinite(values).get("infinity")):
        where = name_columns(terms.column_of[infinite.columns], names)
        raise ValueError(phrase("{X} contains infinity in {}; correct it.", where))
    if missing == "error" and not is_stored(values) and (gaps := find_nonfinite(values).get("NaN")):
        fault = "{X} contains NaN in {}, first at row {}; pass {missing}, or drop those samples."
        where = name_columns(terms.column_of[gaps.columns], names)
        raise ValueError(phrase(fault, where, gaps.first[0], missing="median"))
    return Terms(values, terms.size, terms.factors, terms.row_names)


def _encode_table(
    frame: "pd.DataFrame", excluded: np.ndarray, intercept: bool, ridge: float, limit: float | None
) -> Terms:
    """Encode a DataFrame, whose columns this may replace."""
    (n_rows, size), names = frame.shape, tuple(frame.columns)
    factors, row_names = {}, []
    for j in [j for j, dtype in enumerate(frame.dtypes) if dtype.kind not in "iufc"]:
        if j in excluded:
            frame.isetitem(j, 0.0)
        elif levels := find_levels(column := frame.iloc[:, j]):
            if column.dtype != "category":
                _refuse_numerals(levels, name_columns([j], names))
            if len(levels) > max(n_rows / 2, min(_FEW_LEVELS, n_rows - 1), 2):
                frame.isetitem(j, 0.0)
                row_names.append(j)
            else:  # A Boolean is one column of 0 and 1, whether or not there is an intercept.
                has_reference = levels[0] is False or (
                    intercept and (len(levels) == 2 or not ridge)
                )
                factors[j] = Factor(levels, has_reference and len(levels) > 1)
    if row_names:
        note = "{X} has other text in most rows of {}, so it names the rows and cannot be chosen."
        warn(phrase(note, name_columns(row_names, names)))
    if not factors:
        return Terms(as_matrix(frame, "X", limit=limit), size, {}, tuple(row_names))
    each = [factors.get(j) for j in range(size)]
    remedy = phrase("put factors with many levels in {exclude}, or raise {memory_limit}")
    require_memory(8.0 * n_rows * term_counts(each).sum(), "Encoding factors", remedy, limit)
    return Terms(encode(frame, range(size), each, "X"), size, factors, tuple(row_names))


def _refuse_numerals(levels: tuple[Any, ...], where: str) -> None:
    """Refuse amounts that were read as text, as happens where a gap is written as "?"."""
    import pandas as pd

    n_numerals = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce").count()
    if n_numerals > max(_FEW_LEVELS, len(levels) / 2):
        fault = (
            "{X} holds numbers written as text in {}; convert them with pd.to_numeric, or with "
            "astype('category') if they are codes."
        )
        raise ValueError(phrase(fault, where))


def check_row_order(**tables: Any) -> None:
    """Refuse pandas objects that have the same row labels in different orders.

    Matching them by position and by label would give different answers.
    """
    indexes = [(name, t.index) for name, t in tables.items() if hasattr(type(t), "infer_objects")]
    for name, index in indexes[1:]:
        first_name, first = indexes[0]
        is_alike = len(index) == len(first) and index.nlevels == first.nlevels
        if is_alike and not index.equals(first) and not len(index.symmetric_difference(first)):
            fault = (
                "{} has the row labels of {} in another order; pass {}.loc[{}.index] to match them "
                "by label, or {}.to_numpy() to match them by position."
            )
            raise ValueError(phrase(fault, *map(argument, (name, first_name) * 2), argument(name)))
