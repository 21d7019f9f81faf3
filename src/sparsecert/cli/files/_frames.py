"""Tables whose cells have types already: workbooks, Parquet and Stata files, record arrays."""

import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sparsecert.cli.files._cells import as_label, is_number
from sparsecert.cli.files._columns import tabulate
from sparsecert.cli.files._layout import HEAD_ROWS, lay_out
from sparsecert.cli.files._names import clean_names
from sparsecert.cli.files._rows import Grid, Row, data_rows, extent, padded
from sparsecert.cli.files._table import (
    FileMatrix,
    Reading,
    Unreadable,
    check_ratio,
    choose,
    require,
)
from sparsecert.inputs._variables import name_text
from sparsecert.messages._wording import quoted
from sparsecert.runtime._memory import require_memory

_ENGINES = {
    ".xls": ("xlrd", "excel", "reading old Excel workbooks (.xls)"),
    ".ods": ("odf", "excel", "reading OpenDocument spreadsheets", "odfpy"),
}


def _sheet_rows(book: Any, sheet: str) -> Iterator[Row]:
    """Yield a sheet's rows, each as long as its own cells."""
    if book.engine == "openpyxl":  # pandas would first fill the rectangle around every cell.
        book.book[sheet].reset_dimensions()
        rows = book.book[sheet].iter_rows(values_only=True)
    else:
        rows = book.parse(sheet, header=None, dtype=object, na_filter=False).to_numpy().tolist()
    cells = (["" if cell is None else cell for cell in row] for row in rows)
    return (row[: extent(row)] for row in cells)


def _choose_sheet(book: Any, reading: Reading) -> str:
    n_numbers = {}
    for sheet in book.sheet_names:
        head = itertools.islice(_sheet_rows(book, sheet), HEAD_ROWS)
        n_numbers[sheet] = sum(is_number(cell) for row in head for cell in row[:50])
    # A page of notes may hold a number or two, and a table of factors none.
    least = max(not reading.predictors, min(4, max(n_numbers.values())))
    likely = [sheet for sheet, count in n_numbers.items() if count >= least]
    return choose(list(n_numbers), likely, "sheet", reading)


def _rectangle(rows: list[Row]) -> list[Row]:
    """Give the rows one length. Refuse a cell so far out that the sheet is nearly all empty."""
    lengths = np.array([len(row) for row in rows] or [0])
    height, width = len(np.trim_zeros(lengths, "b")), lengths.max()
    n_cells = sum(len(row) - row.count("") for row in rows)
    if height * width > max(2_000_000, 1000 * n_cells):
        raise Unreadable(
            f"its sheet fills only {n_cells:,} cells, out to row {height} and to column {width} of "
            f"row {lengths.argmax() + 1}; delete any stray cell there."
        )
    return [row and padded(row, width) for row in rows[:height]]


def read_workbook(path: Path, reading: Reading) -> FileMatrix:
    """Read the sheet that holds numbers."""
    import pandas as pd

    require(*_ENGINES.get(path.suffix.lower(), ("openpyxl", "excel", "reading Excel files")))
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_ratio(sum(part.file_size for part in archive.infolist()), path.stat().st_size)
    with warnings.catch_warnings(action="ignore"), pd.ExcelFile(path) as book:
        sheet = _choose_sheet(book, reading)
        notes = [f"read sheet {quoted(sheet)}"] * (len(book.sheet_names) > 1 and not reading.key)
        grid, rows = Grid(path, reading, notes=notes), _rectangle(list(_sheet_rows(book, sheet)))
    lay_out(grid, rows[: HEAD_ROWS + (reading.header or 0)])
    body = dict(data_rows(rows[len(grid.above) :], grid))
    grid.columns = list(np.array(list(body.values()), dtype=object).reshape(-1, grid.width).T)
    grid.rows, grid.written = np.array(list(body)), grid.columns[0]
    return tabulate(grid)


def as_cells(column: Any) -> np.ndarray:
    """Return a Series as floats, or else as objects that are empty where one is missing."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    return column.astype(object).where(column.notna(), "").to_numpy()


def from_frame(path: Path, frame: Any, reading: Reading) -> FileMatrix:
    """Read a DataFrame. Its index labels the rows, and the levels of its names are joined."""
    import pandas as pd

    names, series = list(map(name_text, frame.columns)), [column for _, column in frame.items()]
    if not isinstance(index := frame.index, pd.RangeIndex):
        labels = [" ".join(map(as_label, row)) for row in index] if index.nlevels > 1 else index
        names, series = ["", *names], [pd.Series(labels), *series]
    grid = Grid(path, reading, clean_names(names, reading), width=len(names))
    grid.columns, grid.rows = list(map(as_cells, series)), np.arange(1, len(frame) + 1)
    grid.written = as_cells(series[0].astype(object))
    return tabulate(grid, [j for j, column in enumerate(series) if names[j] and _is_factor(column)])


def _is_factor(column: Any) -> bool:
    """Whether a column's type says so. Stata's numbers with a few labelled values are none."""
    levels: Any = getattr(column.dtype, "categories", None)
    is_uniform = levels is not None and "mixed" not in levels.inferred_type
    return is_uniform and len(levels) <= max(2, len(column) / 2)


def read_parquet(path: Path, reading: Reading) -> FileMatrix:
    """Read a file, or a folder of them in Dask's order, where part.10 follows part.9."""
    require("pyarrow", "parquet", "reading Parquet files")
    from pyarrow import dataset

    def in_order(name: str) -> list[Any]:
        return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]

    files = sorted(dataset.dataset(path).files, key=in_order)
    keys = dataset.HivePartitioning.discover(infer_dictionary=True) if path.is_dir() else None
    parts = dataset.dataset(files, partitioning=keys, partition_base_dir=path.as_posix())
    n_cells = parts.count_rows() * len(parts.schema)
    require_memory(16 * n_cells, "Reading this table", "save fewer rows or columns")
    return from_frame(path, parts.to_table().to_pandas(), reading)


def read_stata(path: Path, reading: Reading) -> FileMatrix:
    """Read a Stata file. A column with value labels is text."""
    import pandas as pd

    return from_frame(path, pd.read_stata(path), reading)
