"""The kinds of array that users pass, and the checks on their entries."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparsecert.inputs._variables import Names, name_columns, same_names
from sparsecert.messages._errors import argument, phrase
from sparsecert.messages._wording import counted, listing
from sparsecert.runtime._memory import require_memory

# Tuning: the entries that are searched at a time.
_STRIP_ENTRIES = 2**18


def _offers(X: Any, attribute: str) -> bool:
    """Whether X's type has the attribute. A table itself has one for each column name."""
    return hasattr(type(X), attribute)


def is_sparse(X: Any) -> bool:
    """Whether X is a SciPy sparse array or matrix."""
    return _offers(X, "tocsr")


def is_dask(X: Any) -> bool:
    """Whether X is a Dask array or table."""
    return _offers(X, "dask")


def is_stored(X: Any) -> bool:
    """Whether reading X means reading a disk or a cluster."""
    return isinstance(X, np.memmap) or is_dask(X)


def is_table(X: Any) -> bool:
    """Whether X has named columns, as a DataFrame does."""
    return hasattr(X, "columns")


def is_annotated(X: Any) -> bool:
    """Whether X keeps its numbers in ``X.X`` and their names beside them, as AnnData does."""
    return _offers(X, "var_names")


def is_operator(A: Any) -> bool:
    """Whether A gives products and no entries, as a SciPy or PyLops operator does."""
    return hasattr(A, "matvec") and not is_table(A)


def column_names(X: Any) -> Names:
    """Return a table's column labels."""
    if is_annotated(X):
        return tuple(X.var_names)
    if _offers(X, "column_names"):  # Arrow's ``columns`` are the data.
        return tuple(X.column_names)
    return tuple(X.columns) if is_table(X) else None


def check_columns(X: Any, names: Names, size: int) -> None:
    """Refuse samples that do not have the ``size`` columns of a fit, in the order of ``names``."""
    given, shape = column_names(X), X.shape if hasattr(X, "shape") else np.shape(X)
    if (len(shape) == 2 and shape[1] != size) or (given and names and not same_names(names, given)):
        columns = listing(names) if names else counted(size, "column")
        raise ValueError(phrase("{X} has other columns than the fit; pass {}, in order.", columns))


def dense(X: Any) -> np.ndarray:
    """Return an array of any kind as a NumPy array in memory."""
    return X.toarray() if is_sparse(X) else np.asarray(X)


def check_shape(shape: Sequence[int], name: str, ndim: Collection[int] = (2,)) -> None:
    """Refuse an empty array, and one whose number of dimensions is not in ``ndim``."""
    if len(shape) not in ndim:
        wanted = " or ".join(f"{n}-D" for n in ndim)
        raise ValueError(_fault(name, f"has shape {tuple(shape)}; pass a {wanted} array"))
    if any(isinstance(size, int) and size == 0 for size in shape):  # Dask's may be lazy.
        fault = f"is empty, with shape {tuple(shape)}; pass an array with entries"
        raise ValueError(_fault(name, fault))


def as_numbers(
    value: Any, name: str, ndim: Collection[int] = (2,), *, allow_complex: bool = True
) -> np.ndarray:
    """Return a numeric array of a fitting shape, copying only where it must. NaN is let through."""
    is_plain = type(value) is np.ndarray and value.dtype.kind != "O"
    array = value if is_plain else _as_array(value, name)
    if array.dtype.kind not in "biufc":
        raise ValueError(_fault(name, f"has dtype {array.dtype}; convert it to numbers first"))
    if array.dtype.kind == "c" and not allow_complex:
        raise ValueError(_fault(name, "is complex; pass real numbers"))
    check_shape(array.shape, name, ndim)
    return array


def as_matrix(X: Any, name: str, *, allow_complex: bool = True, limit: float | None = None) -> Any:
    """Return a 2-D NumPy, SciPy sparse or Dask array of numbers, reading none that is stored."""
    if is_annotated(X):
        if (X := X.X) is None:
            raise ValueError(_fault(name, "is an AnnData object with no X; pass one of its layers"))
        X = X.to_memory() if _offers(X, "to_memory") else X  # Sparse, and backed by a file.
    if _offers(X, "to_dask_array"):
        X = X.to_dask_array(lengths=True)
    if not is_dask(X) and not is_sparse(X):
        return as_numbers(table_values(X, name, limit), name, allow_complex=allow_complex)
    check_shape(X.shape, name)
    as_numbers(np.zeros((1, 1), X.dtype), name, allow_complex=allow_complex)
    return X


def take_columns(X: Any, index: list[int], name: str) -> np.ndarray:
    """Return some columns of any kind of table as real numbers in memory, reading no others."""
    if _offers(X, "column_names"):
        X, index = X.select(index), list(range(len(index)))
        X = X.to_pandas(ignore_metadata=True)
    source = X.iloc if _offers(X, "iloc") else X.tocsc() if is_sparse(X) else X
    return dense(as_matrix(source[:, index], name, allow_complex=False))


def _as_array(value: Any, name: str) -> np.ndarray:
    kind = type(value).__name__
    if np.ma.is_masked(value):
        raise ValueError(_fault(name, "has masked entries; fill or drop them first"))
    if is_sparse(value):
        raise TypeError(_fault(name, f"is a sparse {kind}; pass {name}.toarray()"))
    if not any(hasattr(value, sign) for sign in ("__array__", "__len__", "__float__")):
        raise TypeError(_fault(name, f"is a {kind}; pass an array of numbers"))
    try:
        array = np.asarray(value)
        return array.astype(np.float64) if array.dtype.kind == "O" else array
    except (TypeError, ValueError) as error:
        fault = f"is not a rectangular array of numbers ({error}); pass numbers only"
        raise ValueError(_fault(name, fault)) from error


def table_values(X: Any, name: str, limit: float | None = None) -> Any:
    """Return the numbers in a pandas table, with NaN where one is missing; anything else as is."""
    if not _offers(X, "infer_objects") or X.ndim != 2:
        return X
    check_shape(X.shape, name)
    types = set(X.dtypes)
    if any(dtype == np.dtype(object) for dtype in types):
        X = X.infer_objects()
        types = set(X.dtypes)
    if any(dtype.kind not in "biufc" for dtype in types):
        others = [j for j, dtype in enumerate(X.dtypes) if dtype.kind not in "biufc"]
        fault = (
            f"holds something other than numbers in {name_columns(others, tuple(X))}; drop such "
            "columns, or convert them to numbers"
        )
        raise ValueError(_fault(name, fault))
    if len(types) == 1 and isinstance(X.dtypes.iloc[0], np.dtype):
        return X.to_numpy()
    work = f"Converting the columns of {name} to one type"
    remedy = phrase("pass columns of one type, or raise {memory_limit}")
    require_memory(8 * X.size, work, remedy, limit)
    is_complex = any(dtype.kind == "c" for dtype in types)
    return X.to_numpy(np.complex128 if is_complex else np.float64, na_value=np.nan)


class Nonfinite(NamedTuple):
    """Where an array holds NaN, or infinity: the first place, the columns, and how often."""

    first: list[int]
    columns: np.ndarray
    n_entries: int


def find_nonfinite(values: Any, observed: np.ndarray | None = None) -> dict[str, Nonfinite]:
    """Say where "NaN" and "infinity" are in a dense or sparse array, or its ``observed`` part."""
    found: dict[str, Nonfinite] = {}
    if values.dtype.kind not in "fc":
        return found
    for places, entries in _nonfinite_entries(values, observed):
        is_nan = np.isnan(entries)
        for what, these in (("NaN", places[is_nan]), ("infinity", places[~is_nan])):
            if len(these):
                first = these[np.lexsort(these.T[::-1])[0]].tolist()
                before = found.get(what, Nonfinite(first, these[:0, -1], 0))
                columns = np.union1d(before.columns, these[:, -1])
                n_entries = before.n_entries + len(these)
                found[what] = Nonfinite(min(first, before.first), columns, n_entries)
    return found


def _nonfinite_entries(values: Any, observed: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the places and the values of the entries that are not finite."""
    if is_sparse(values):
        entries = values.tocoo()
        bad = ~np.isfinite(entries.data)
        yield np.column_stack([along[bad] for along in entries.coords]), entries.data[bad]
        return
    axis = values.ndim - 1 if values.flags.f_contiguous else 0  # Read memory in its own order.
    step = math.ceil(_STRIP_ENTRIES * values.shape[axis] / max(1, values.size)) or 1
    for first in range(0, values.shape[axis], step):
        strip = (slice(None),) * axis + (slice(first, first + step),)
        fine = np.isfinite(values[strip])
        if observed is not None:
            fine |= ~np.broadcast_to(observed, values.shape)[strip]
        if not fine.all():
            places = np.argwhere(~fine)
            places[:, axis] += first
            yield places, values[strip][~fine]


def check_finite(
    values: Any,
    name: str,
    observed: np.ndarray | None = None,
    remedy: str = "remove or fill such entries",
) -> None:
    """Refuse NaN and infinity in a dense or sparse array, naming the first place."""
    if found := find_nonfinite(values, observed):
        place, what = min((where.first, what) for what, where in found.items())
        raise ValueError(_fault(name, phrase("contains {} at index {}; {}", what, place, remedy)))


def _fault(name: str, fault: str) -> str:
    return phrase("{} {}.", argument(name), fault)
