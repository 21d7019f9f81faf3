"""One reader for each file format, chosen by the file's extension."""

import importlib.util
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sparsecert._inputs import is_sparse
from sparsecert._wording import listing, quoted
from sparsecert.cli.files._cells import is_number
from sparsecert.cli.files._columns import tabulate
from sparsecert.cli.files._layout import HEAD_ROWS, extent, find_layout, is_comment
from sparsecert.cli.files._table import Cells, Reading, Table, Unreadable
from sparsecert.cli.files._text import read_text

_MAP_FROM_BYTES = 100_000_000


def require(module: str, extra: str, purpose: str, package: str | None = None) -> None:
    """Say how to install an optional library that is missing."""
    if importlib.util.find_spec(module) is None:
        raise Unreadable(
            f"{purpose} needs {module}; run `pip install {package or module}`, or "
            f'`pip install ".[{extra}]"` in a clone of sparsecert.'
        )


def _choose(available: list[str], likely: list[str], what: str, reading: Reading) -> str:
    """Return the sheet or array that the user named, or the only likely one."""
    if reading.key is not None:
        if reading.key not in available:
            raise Unreadable(
                f"it has no {what} {quoted(reading.key)}; it has {listing(available)}."
            )
        return reading.key
    usual = [key for key in likely if key in reading.usual_keys]
    if len(usual) == 1 or len(likely) == 1:
        return (usual or likely)[0]
    if not likely:
        raise Unreadable(f"it has no {what} of numbers; pass a file that holds one.")
    flag = reading.prefix + ("sheet" if what == "sheet" else "key")
    raise Unreadable(f"it has several {what}s of numbers, {listing(likely)}; choose with {flag}.")


def _read_excel(path: Path, reading: Reading) -> Table:
    import pandas as pd

    if path.suffix.lower() in (".xlsx", ".xlsm"):
        require("openpyxl", "excel", "reading Excel files")
    options: dict[str, Any] = {"header": None, "dtype": object, "na_filter": False}
    with warnings.catch_warnings(action="ignore"), pd.ExcelFile(path) as book:
        n_numbers = {}
        for sheet in book.sheet_names:
            cells = book.parse(sheet, nrows=HEAD_ROWS, **options).iloc[:, :50].to_numpy().flat
            n_numbers[str(sheet)] = sum(map(is_number, cells))
        # A page of notes may hold a number or two.
        least = max(1, min(4, max(n_numbers.values())))
        likely = [sheet for sheet, count in n_numbers.items() if count >= least]
        sheet = _choose(list(n_numbers), likely, "sheet", reading)
        grid = book.parse(sheet, **options).to_numpy()
    rows = grid.tolist()
    layout = find_layout(rows[: HEAD_ROWS + (reading.header or 0)], reading)
    body = [
        i for i in range(layout.start, len(rows)) if extent(rows[i]) and not is_comment(rows[i])
    ]
    cells = Cells(list(grid[body].T), np.array(body) + 1)
    notes = [f"read sheet {quoted(sheet)}"] if len(n_numbers) > 1 and not reading.key else []
    return tabulate(cells, layout.names, reading, notes + layout.notes)


def _from_frame(frame: Any, reading: Reading) -> Table:
    """Read a DataFrame whose columns have names and types already."""
    import pandas as pd

    names = list(frame.columns)
    if not isinstance(frame.index, pd.RangeIndex):
        names = [""] * frame.index.nlevels + names
        frame = frame.set_axis(range(frame.shape[1]), axis=1).reset_index(allow_duplicates=True)
    columns = [
        column.to_numpy(np.float64, na_value=np.nan)
        if column.dtype.kind in "iuf"
        else column.astype(object).where(column.notna(), None).to_numpy()
        for _, column in frame.items()
    ]
    return tabulate(Cells(columns, np.arange(1, len(frame) + 1)), names, reading, [])


def _read_parquet(path: Path, reading: Reading) -> Table:
    import pandas as pd

    require("pyarrow", "parquet", "reading Parquet files")
    return _from_frame(pd.read_parquet(path), reading)


def _read_npy(path: Path, reading: Reading) -> Table:
    with path.open("rb") as handle:
        np.lib.format.read_magic(handle)
    array = np.load(path, mmap_mode="r" if path.stat().st_size >= _MAP_FROM_BYTES else None)
    if array.dtype.names and array.ndim == 1:
        import pandas as pd

        return _from_frame(pd.DataFrame(array), reading)
    return Table(array)


def _from_arrays(arrays: Mapping[str, Any], reading: Reading) -> Table:
    """Read one of several named arrays, with the column names in ``names`` if there are any."""
    keys = [key for key in arrays if not key.startswith("__")]
    likely = [k for k in keys if arrays[k].dtype.kind in "biufc" and np.prod(arrays[k].shape) > 1]
    key = _choose(keys, likely, "array", reading)
    table = Table(arrays[key])
    if len(likely) > 1 and not reading.key:
        table.notes.append(f"read array {quoted(key)}")
    names = arrays.get("names")
    if names is not None and names.dtype.kind == "U" and names.shape == table.values.shape[1:]:
        table.names = [name.strip() for name in names.tolist()]
    return table


def _read_npz(path: Path, reading: Reading) -> Table:
    with path.open("rb") as handle, np.lib.npyio.NpzFile(handle) as stored:
        if {"format", "shape", "data"} <= set(stored):
            import scipy.sparse

            return Table(scipy.sparse.load_npz(path))
        return _from_arrays(dict(stored), reading)


def _read_mat(path: Path, reading: Reading) -> Table:
    import scipy.io

    try:
        return _from_arrays(scipy.io.loadmat(path), reading)
    except NotImplementedError as error:
        raise Unreadable("it is a version 7.3 MAT-file; save it with the option -v7.") from error


def _read_matrix_market(path: Path, reading: Reading) -> Table:
    import scipy.io

    return Table(scipy.io.mmread(path))


def _read_h5ad(path: Path, reading: Reading) -> Table:
    require("anndata", "h5ad", "reading .h5ad files")
    import anndata

    with warnings.catch_warnings(action="ignore"):  # Repeated names get a note of ours.
        data = anndata.read_h5ad(path)
    layers = {**data.layers, **({} if data.X is None else {"X": data.X})}
    key = _choose(list(layers), list(layers), "layer", replace(reading, usual_keys=["X"]))
    return Table(layers[key], list(map(str, data.var_names)), list(map(str, data.obs_names)))


_READERS: dict[str, Callable[[Path, Reading], Table]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _read_excel),
    **dict.fromkeys((".parquet", ".pq"), _read_parquet),
    **dict.fromkeys((".mtx", ".mtx.gz", ".mtx.bz2"), _read_matrix_market),
    ".npy": _read_npy,
    ".npz": _read_npz,
    ".mat": _read_mat,
    ".h5ad": _read_h5ad,
}


def _check(table: Table, reading: Reading) -> None:
    """Make the values a matrix of numbers, with a vector as one column."""
    values = table.values
    if values.dtype.kind not in "biufc":
        raise Unreadable(f"it holds {values.dtype} values; save an array of numbers.")
    if values.ndim not in (1, 2) or 0 in values.shape:
        raise Unreadable(f"its array has shape {values.shape}; save a matrix with entries.")
    if table.columns is None and (reading.ignore or reading.keep or reading.na or reading.header):
        raise Unreadable("it is an array, not a table; leave out --header, --ignore, --keep, --na.")
    if values.ndim == 1:
        table.values = values.reshape(-1, 1)
    if is_sparse(values):
        import scipy.sparse

        table.values = scipy.sparse.csr_array(table.values)


def read(path: Path, reading: Reading) -> Table:
    """Read a file of any supported format. Every fault is a ValueError that names the file."""
    if not path.exists() or path.is_dir():
        fault = "it is a folder" if path.is_dir() else "there is no such file"
        raise ValueError(f"{path}: {fault}; check the path.")
    if path.is_file() and path.stat().st_size == 0:
        raise ValueError(f"{path}: it is empty; pass a file that holds a table of numbers.")
    name = path.name.lower()
    reader = next((r for suffix, r in _READERS.items() if name.endswith(suffix)), read_text)
    try:
        table = reader(path, reading)
        _check(table, reading)
    except MemoryError:
        raise
    except Unreadable as error:
        raise ValueError(f"{path}: {error}") from error
    except Exception as error:  # Each library has exceptions of its own for a damaged file.
        raise ValueError(
            f"{path}: it cannot be read ({error}); check that it is whole, and that its extension "
            "matches its format."
        ) from error
    table.notes = [f"{path.name}: {note}." for note in table.notes]
    return table
