"""Recognising and checking each kind of input."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from sparsecert._checks import as_numbers, check_shape, require_memory
from sparsecert.covariance.passes._samples import LocalSamples, Samples, SparseSamples

_LISTED = 5


def name_columns(columns: Sequence[int] | np.ndarray, names: Sequence[Any] | None = None) -> str:
    """Write "column 3" or "columns 'a', 'b' and 7 more"."""
    shown = ", ".join(str(j) if names is None else repr(names[j]) for j in columns[:_LISTED])
    more = f" and {len(columns) - _LISTED:,} more" if len(columns) > _LISTED else ""
    return f"column{'s' * (len(columns) > 1)} {shown}{more}"


def refuse_missing(name: str, what: str, columns: np.ndarray, names: tuple | None) -> NoReturn:
    """Raise the error for NaN or infinity in some columns."""
    raise ValueError(
        f"{name} contains {what} in {name_columns(columns, names)}; drop the rows or columns "
        "concerned, or fill those entries, for example with sklearn.impute.SimpleImputer."
    )


def offers(X: Any, attribute: str) -> bool:
    """Whether X's type has the attribute. A table itself has one for each column name."""
    return hasattr(type(X), attribute)


def column_names(X: Any) -> tuple[Any, ...] | None:
    """Return a table's column labels."""
    return tuple(X.columns) if hasattr(X, "columns") else None


def table_values(X: Any, name: str, limit: float | None) -> Any:
    """Return the numbers in a pandas table, with NaN where one is missing; anything else as is."""
    if not offers(X, "infer_objects") or X.ndim != 2:
        return X
    check_shape(X.shape, name)
    types = set(X.dtypes)
    if any(dtype == np.dtype(object) for dtype in types):
        X = X.infer_objects()
        types = set(X.dtypes)
    if any(dtype.kind not in "biufc" for dtype in types):
        others = [j for j, dtype in enumerate(X.dtypes) if dtype.kind not in "biufc"]
        raise ValueError(
            f"{name} holds something other than numbers in {name_columns(others, tuple(X))}; drop "
            f"such columns, as {name}.select_dtypes('number') does, or convert them to numbers."
        )
    if len(types) == 1 and isinstance(X.dtypes.iloc[0], np.dtype):
        return X.to_numpy()
    work = f"Converting the columns of {name} to one type"
    require_memory(8 * X.size, work, "pass columns of one type, or raise memory_limit", limit)
    is_complex = any(dtype.kind == "c" for dtype in types)
    return X.to_numpy(np.complex128 if is_complex else np.float64, na_value=np.nan)


def open_data(
    X: Any,
    name: str,
    *,
    rows: np.ndarray | None = None,
    limit: float | None = None,
    allow_complex: bool = False,
) -> Samples:
    """Wrap an array, a table, a SciPy sparse array or a Dask collection, reading none of it."""
    names = column_names(X)
    if offers(X, "to_dask_array"):
        X = X.to_dask_array(lengths=True)
    data: Samples
    if offers(X, "dask") or offers(X, "tocsr"):
        check_shape(X.shape, name)
        as_numbers(np.zeros((1, 1), X.dtype), name, allow_complex=allow_complex)
        if offers(X, "dask"):
            from sparsecert.covariance.passes._dask import DaskSamples

            data = DaskSamples(X, name, rows)
        else:
            data = SparseSamples(X, name, rows)
    else:
        array = as_numbers(table_values(X, name, limit), name, allow_complex=allow_complex)
        data = LocalSamples(array, name, rows)
        if offers(X, "iloc") and not np.may_share_memory(array, X.iloc[:, 0]):
            data.own_bytes = array.nbytes
    data.names = names
    return data
