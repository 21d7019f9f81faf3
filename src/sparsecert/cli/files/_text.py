"""Delimited text, in one pass: the first rows decide how the rest is read."""

import csv
import functools
import itertools
import math
import operator
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import fastnumbers
import numpy as np
from xopen import xopen

from sparsecert.cli.files._cells import (
    is_number,
    parse_either,
    settle_decimal,
    spread,
    vote_on_decimal,
)
from sparsecert.cli.files._columns import find_factors, tabulate
from sparsecert.cli.files._layout import HEAD_ROWS, lay_out
from sparsecert.cli.files._rows import Grid, Numbered, data_rows, extent, is_comment
from sparsecert.cli.files._table import FileMatrix, Reading, Unreadable, unpacked_size
from sparsecert.messages._wording import quoted
from sparsecert.runtime._memory import require_memory

_SEPARATORS = "\t;|, "
_PLAINLY_MISSING = frozenset(["", "NA", "NaN", "nan"])
# Tuning: the text that the layout is found from, and the cells that are converted at a time.
_HEAD_CHARACTERS, _BATCH_CELLS = 2_000_000, 1000
# The limits for one row of data. A spreadsheet can pad a table to 2²⁰ lines.
_CHARACTERS, _FIELDS, _LINES, _REMARKS = 50_000_000, 5_000_000, 1_100_000, 100_000


class _Lines:
    """The lines of a text. Only so much may be read before the reader reports rows of data."""

    def __init__(self, handle: IO[str]) -> None:
        self._handle, self._n_characters, self._n_lines = handle, 0, 0

    def found_data(self) -> None:
        self._n_characters = self._n_lines = 0

    def __iter__(self) -> Iterator[str]:
        while line := self._handle.readline(_CHARACTERS + 1 - self._n_characters):
            self._n_characters += len(line)
            self._n_lines += 1
            is_wide = len(line) > _FIELDS and max(map(line.count, _SEPARATORS)) > _FIELDS
            if is_wide or self._n_characters > _CHARACTERS or self._n_lines > _LINES:
                raise Unreadable(
                    f"it is past the limit of {_CHARACTERS:,} characters, {_FIELDS:,} fields or "
                    f"{_LINES:,} lines for one row of data; check that it is a table."
                )
            yield line

    def head(self, at_least: int) -> list[str]:
        """Return the lines to find the layout from: ``at_least`` and more, not counting remarks."""
        lines, n_counted, size = [], -at_least, 0
        for line in self:
            lines.append(line)
            if not is_comment([line]):
                n_counted, size = n_counted + 1, size + len(line)
                self.found_data()
            elif len(lines) > _REMARKS + at_least:
                raise Unreadable(f"it is past the limit of {_REMARKS:,} remarks; remove them.")
            if n_counted >= (5 if size > _HEAD_CHARACTERS else HEAD_ROWS):
                break
        return lines


def _records(lines: Iterable[str], sep: str) -> Iterator[list[str]]:
    if sep == " ":
        lines = (line.expandtabs(1).strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=sep, skipinitialspace=True)


def _closed(records: Iterator[list[str]]) -> Iterator[list[str]]:
    """Yield the records, whose last is an empty line unless an open quote has swallowed it."""
    last: tuple[int, list[str]] = 0, []
    for last in enumerate(records, 1):
        yield last[1]
    if last[1]:
        raise Unreadable(f"row {last[0]} opens a quote that is never closed; correct it.")


def _find_separator(lines: list[str]) -> str:
    """Return the separator that leaves the most digits inside cells that are numbers."""
    if declared := re.fullmatch(r'"?sep=(.)"?\n', lines[0] if lines else ""):
        return declared[1]
    sample = [line[:2000] for line in lines if line.strip()][-30:]

    def merit(sep: str) -> tuple[int, bool]:
        rows = [row for line in sample for row in _records([line], sep) if not is_comment(row)]
        numbers = "".join(cell for row in rows for cell in row if is_number(cell))
        splits = 2 * sum(extent(row) > 1 for row in rows) > len(rows)
        return sum(map(str.isdigit, numbers)) if splits or sep != " " else 0, splits

    best = max(_SEPARATORS, key=merit)
    # Splitting at spaces splits at tabs too, and gains the digits of a label such as "Shop 12".
    if best == " " and all(merit("\t")) and 2 * sum(map(_has_spaced_numbers, sample)) < len(sample):
        return "\t"
    return best


def _has_spaced_numbers(line: str) -> bool:
    """Whether several numbers stand between two tabs."""
    runs = (cell.split() for cell in line.split("\t") if not is_number(cell))
    return any(sum(map(is_number, words)) > 1 for words in runs)


def _commas_are_decimal(lines: list[str], reading: Reading, notes: list[str]) -> bool:
    """Whether lines such as ``12,5`` are one column of fractions, not two of whole numbers."""
    filled = [line.strip() for line in lines if line.strip()]
    above = list(itertools.takewhile(lambda line: re.search(r"[^-\d,]", line), filled))
    body = filled[len(above) :]
    if not body or not all(re.fullmatch(r"-?\d+(,\d+)?", row) for row in body):
        return False
    if reading.decimal is not None or (above and "," in above[-1]):
        return reading.decimal == ","
    if above and reading.fit_marks[1] == ",":
        return True
    if any(re.search(r"^-0,|,0\d|^-?\d+$", row) for row in body):
        notes.append("read one column with decimal commas (--decimal point reads two columns)")
        return True
    if above and not is_comment(above[-1:]):
        raise Unreadable(
            f"{quoted(body[0])} can be one number or two; pass --decimal comma for one, or "
            "--decimal point for two."
        )
    if len(body) > 3:
        notes.append("read two columns of whole numbers (--decimal comma reads 1,5 as 1.5)")
    return False


def _plain_numbers(cells: list[str], decimal: str | None) -> np.ndarray:
    """Return the cells' values, correctly rounded, and NaN for all that need a closer look."""
    written = "\r".join(cells)  # The file's own line ends have all become \n.
    text = written.encode("ascii", "replace").decode()  # fastnumbers would read the label Ⅳ as 4.
    if decimal != ".":
        text = text.replace(".", "?").replace(",", "." if decimal else "?")
    return fastnumbers.try_array(cells if text == written else text.split("\r"), on_fail=math.nan)


def _gather(grid: Grid, text: _Lines, body: Numbered, verbatim: Collection[int]) -> None:
    """Convert the rows a batch at a time, and keep the text of the columns that need it."""
    width, rows, written = grid.width, list[int](), list[str]()
    blocks = [np.empty((0, width))]
    texts: dict[int, dict[int, list[str]]] = defaultdict(dict)
    while batch := list(itertools.islice(body, math.ceil(_BATCH_CELLS / width))):
        text.found_data()
        numbers, records = zip(*batch, strict=True)
        cells: list[str] = functools.reduce(operator.iadd, records, [])
        values = _plain_numbers(cells, grid.reading.decimal)
        odd = np.flatnonzero(np.isnan(values)).tolist()
        worded = {at % width for at in odd if cells[at] not in _PLAINLY_MISSING}
        for j in worded.union(verbatim):
            texts[j][len(rows)] = cells[j::width]
        rows += numbers
        written += cells[::width]
        blocks.append(values.reshape(-1, width))
    grid.rows, grid.written = np.array(rows), np.array(written, dtype=object)
    grid.columns = list(np.concatenate(blocks, out=np.empty((len(rows), width), order="F")).T)
    for j, pieces in texts.items():
        grid.columns[j] = grid.columns[j].astype(object)
        for first, piece in pieces.items():
            grid.columns[j][first : first + len(piece)] = piece


def _early_decimal(rows: list[list[str]], reading: Reading) -> str | None:
    """Return the decimal mark if the first rows settle it. Until then, only integers are plain."""
    rows = list(map(spread, rows))
    has_point = any("." in cell and is_number(cell) for row in rows for cell in row)
    is_settled = has_point and reading.sep != ";"
    return settle_decimal(rows, reading) if is_settled else vote_on_decimal(rows)


def _read_lines(grid: Grid, text: _Lines, n_bytes: int) -> None:
    reading, lines = grid.reading, text.head(grid.reading.header or 0)
    sep = reading.sep or _find_separator(lines)
    if sep == "," and not reading.sep and _commas_are_decimal(lines, reading, grid.notes):
        sep, reading = ";", replace(reading, decimal=",")
    records = _closed(_records(itertools.chain(lines, text, ["\n"]), sep))
    head = list(itertools.islice(records, len(lines)))
    lay_out(grid, head)
    rows, reading = head[len(grid.above) :], replace(reading, sep=sep)
    grid.reading = replace(reading, decimal=reading.decimal or _early_decimal(rows[:50], reading))
    n_rows = len(rows) * n_bytes / max(1, sum(map(len, lines[len(grid.above) :])))
    # Each number is held twice while the batches are joined, and each row has a number and a label.
    needed = n_rows * (16 * grid.width + 100)
    require_memory(needed, "Reading this table", "save it as .npy, which is memory-mapped")
    factors = find_factors(grid)  # Their codes, such as 007, stay as written.
    for row in rows[:20] if reading.predictors else ():
        factors |= {j for j, cell in enumerate(row[: grid.width]) if not parse_either(cell)}
    _gather(grid, text, data_rows(itertools.chain(rows, records), grid), factors)


def read_text(path: Path, reading: Reading) -> FileMatrix:
    """Read a table of delimited text, which may be compressed or come through a pipe."""
    csv.field_size_limit(2**31 - 1)
    grid, n_bytes = Grid(path, reading), unpacked_size(path)
    try:
        with xopen(path, encoding=reading.encoding or "utf-8-sig", threads=0) as handle:
            _read_lines(grid, _Lines(handle), n_bytes)
    except UnicodeError as error:
        raise Unreadable(
            f"it is not {reading.encoding or 'UTF-8'} text; name its encoding, such as "
            "--encoding cp1252 or --encoding utf-16, or give it the extension of its format."
        ) from error
    return tabulate(grid)
