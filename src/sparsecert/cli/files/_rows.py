"""The rows below a header: where the table ends, and which of its rows are no samples."""

import functools
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sparsecert.cli.files._cells import (
    as_label,
    as_reals,
    is_filled,
    is_number,
    is_text,
    parse_either,
    spread,
)
from sparsecert.cli.files._table import Aside, Reading, Unreadable
from sparsecert.messages._wording import listing, quoted

Row = Sequence[Any]
Numbered = Iterator[tuple[int, Row]]

# A remark, a Markdown code fence, or a line of GEO's metadata. #N/A is none of them.
_COMMENT = re.compile(r"\s*(# |##|```|![A-Za-z]+_)")
_SUMMARY = re.compile(r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt|合計|(mean|average)):?")
_DATE = re.compile(r"\d[-/]\d|\d\.\d+\.\d|(?<!\w)(19|20)\d\d")


@dataclass
class Grid:
    """A table on its way from a file to a matrix. Each step of the reading adds what it finds.

    Of the rows ``above`` the data, number ``header`` (0 for none) gives the ``names``, and one may
    hold ``units``. A row of data has ``width`` cells, and may leave off those past ``reach``.

    The ``columns`` are of floats or of objects, and ``rows`` are their rows' numbers from 1.
    ``written`` is the first column, in which labels such as 007 and NA are still whole.
    """

    path: Path
    reading: Reading
    names: list[str] | None = None
    above: Sequence[Row] = ()
    header: int = 0
    units: Row = ()
    width: int = 0
    reach: int = 0
    columns: list[np.ndarray] = field(default_factory=list)
    rows: Any = ()
    written: Any = ()
    notes: list[str] = field(default_factory=list)
    aside: list[Aside] = field(default_factory=list)

    def take(self, rows: Any) -> None:
        """Keep only these rows."""
        self.columns = [column[rows] for column in self.columns]
        self.rows, self.written = self.rows[rows], self.written[rows]

    def as_written(self, j: int) -> np.ndarray:
        """Return column ``j`` for use as labels."""
        return self.columns[j] if j else self.written

    def skip(self, rows: list[int], where: str, first: Iterable[Any]) -> None:
        """Record rows that are outside the data, and show how the ``first`` begins."""
        example = quoted(str(next(filter(is_filled, first))))
        self.aside.append(Aside("row", rows, f"{where} the data"))
        self.notes.append(f"set aside row {listing(rows)} {where} the data ({example})")

    def set_aside(self, aside: Aside, undo: str) -> None:
        """Record rows or columns that are no data, and say how to ``undo`` that."""
        names = itertools.zip_longest(aside.names, aside.places)
        where = listing(name or place for name, place in names)
        self.aside.append(aside)
        self.notes.append(f"set aside {aside.noun} {where} ({aside.reason}{undo and '; '}{undo})")


def is_comment(row: Row) -> bool:
    """Return whether a row is marked as no part of the table."""
    return bool(row and _COMMENT.match(str(row[0])))


def extent(row: Row) -> int:
    """Return a row's length without the empty cells at its end."""
    length = len(row)
    while length and not is_filled(row[length - 1]):
        length -= 1
    return length


def padded(row: Row, width: int) -> list[Any]:
    """Return a row's first ``width`` cells, which are empty past its end."""
    return [*row[:width], *[""] * (width - len(row))]


def _names_columns_of(row: Row, below: Row) -> bool:
    """Whether a row has a word of its own above most of the numbers in another."""
    above = list(itertools.compress(padded(row, len(below)), map(is_number, below)))
    words = {cell for cell in above if not parse_either(cell)}
    return 2 * len(words) > len(above) and not is_comment(row)


def first_table(rows: Numbered, header: Row, width: int, ending: Callable[[int], None]) -> Numbered:
    """Yield the rows up to another table, and give ``ending`` the number of its row of names.

    Another table repeats the header, or has names of its own after an empty row or a title.
    """
    repeat = None if all(map(parse_either, header)) else header
    gap: list[tuple[int, Row]] = []  # The rows without numbers, from an empty one or a title.
    for number, row in rows:
        if row == repeat:
            return ending(number)
        if gap and not is_comment(row) and any(map(is_number, row)):
            if named := [at for at, above in gap if _names_columns_of(above, row)]:
                return ending(named[-1])
            yield from gap
            gap = []
        elif gap or not (length := extent(row)) or (length == 1 < width and not is_number(row[0])):
            gap.append((number, row))
            if len(gap) > 100:  # Names stand nearer to their numbers.
                yield gap.pop(0)
            continue
        yield number, row
    yield from gap


def _meet_table(grid: Grid, row: int) -> None:
    """Stop at a second table, unless the user has chosen the first by its header."""
    flag = f"{grid.reading.prefix}header"
    if grid.reading.header is None:
        raise Unreadable(
            f"a second table begins with the names in row {row}; pass {flag} "
            f"{grid.header or 'none'} to read the first, or {flag} {row} to read the second."
        )
    grid.set_aside(Aside("row", [row], "another table, from there on"), f"{flag} {row} reads it")


def data_rows(rows: Iterable[Row], grid: Grid) -> Numbered:
    """Yield each row of data below ``grid.above``, and refuse one of the wrong length."""
    width, last = grid.width, len(grid.above)
    header = grid.above[grid.header - 1] if grid.header else ()
    remarks: dict[int, Any] = {}
    unknown: list[int] = []
    ending = functools.partial(_meet_table, grid)
    for number, row in first_table(enumerate(rows, last + 1), header, width, ending):
        filled = extent(row)
        if not filled or is_comment(row) or (len(row) == 1 < width and not parse_either(row[0])):
            if filled and (len(row) == 1 or any(map(is_number, row))):
                remarks[number] = row[0]
            elif grid.reading.every_row and not filled and max(1, len(row)) == width:
                unknown.append(number)  # A sample of which nothing is known, if another follows.
            continue
        if filled > width:
            raise Unreadable(
                f"row {number} has {filled} fields where the others have {width}; put "
                "quotes around a cell that holds the separator, or pass --sep."
            )
        if len(row) < grid.reach and (filled > 1 or parse_either(row[0])):  # Not a footnote.
            raise Unreadable(
                f"row {number} has {len(row)} of the table's {grid.reach} fields; complete it, "
                "with empty cells for missing values, or pass --sep."
            )
        while unknown:
            yield unknown.pop(0), [""] * width
        yield (last := number), row if len(row) == width else padded(row, width)
    if remarks:
        grid.skip(list(remarks), "below" if min(remarks) > last else "among", remarks.values())


def drop_footer(grid: Grid) -> None:
    """Drop the rows at the end that hold no number and do not fit the table."""
    columns, rows, reading = grid.columns, grid.rows, grid.reading
    holds_text = functools.cache(lambda j: is_text(columns[j][:-1], reading.na))

    def is_note(i: int) -> bool:
        row = {j: column[i] for j, column in enumerate(columns) if is_filled(column[i])}
        if not row or any(map(parse_either, row.values())):
            return False
        # A label alone may be a sample of which nothing is known.
        is_label = rows[i] == rows[i - 1] + 1 and re.search(r"\w", str(row[min(row)]))
        is_lone = len(row) == 1 and not (is_label and reading.every_row)
        return is_lone or not all(map(holds_text, row))

    end = len(rows)
    while end > 1 and len(columns) > 1 and is_note(end - 1):
        end -= 1
    if end < len(rows):
        grid.skip(rows[end:].tolist(), "below", (column[end] for column in columns))
        grid.take(slice(end))


def drop_summaries(grid: Grid) -> None:
    """Drop the rows that the numbers show to be totals. Stop at one that may or may not be."""
    reading, labels = grid.reading, _labels(grid)
    keeps_totals = reading.keep_totals or reading.every_row
    totals, unsure = ([], []) if keeps_totals else _find_totals(grid, labels)
    has_dated_samples = reading.samples and not (reading.transpose or reading.every_row)
    faults = dict.fromkeys(_undated(labels) * has_dated_samples, "has no date, unlike the others")
    faults |= dict.fromkeys(unsure, "is labelled as a summary, and is not the others' sum or mean")
    # A row with a word among its numbers must go before they are converted.
    numbers = [int(word) for word in reading.ignore_rows if word.isdecimal()]
    named: list[int] = np.flatnonzero(np.isin(grid.rows, numbers)).tolist()
    numeric = [c for c in grid.columns if named and not is_text(c, reading.na)]
    worded = [i for i in named if not all(parse_either(c[i]) for c in numeric)]
    gone, summed = [], []
    for i in sorted({*totals, *faults, *worded}):
        row = int(grid.rows[i])
        if {str(row), labels[i]} & set(reading.ignore_rows):
            grid.aside.append(Aside("row", [row], "--ignore-row", [labels[i]]))
        elif {str(row), labels[i]} & set(reading.keep_rows):
            continue
        elif i in totals:
            summed.append(row)
        else:
            raise Unreadable(
                f"row {row} ({quoted(labels[i])}) {faults[i]}; pass --ignore-row {row} to "
                f"leave it out, or --keep-row {row} to read it as data."
            )
        gone.append(i)
    if summed:
        grid.set_aside(Aside("row", summed, "totals"), "--keep-totals reads it as data")
    if gone:
        grid.take(np.delete(np.arange(len(labels)), gone))


def _labels(grid: Grid) -> list[str]:
    """Return the first column of text, and any "Total" in a first column of years or numbers."""
    text = next((column for column in grid.columns if is_text(column, grid.reading.na)), None)
    labels = [""] * len(grid.rows) if text is None else list(map(as_label, text))
    if grid.columns[0] is not text and grid.columns[0].dtype.kind == "O":
        for i, cell in enumerate(grid.columns[0]):
            labels[i] = cell if _SUMMARY.fullmatch(str(cell)) else labels[i]
    return labels


def _undated(labels: list[str]) -> list[int]:
    """Return the first and last few rows without a date, where all the rows between have one."""
    places = range(len(labels))
    odd = {i for i in (*places[:3], *places[-3:]) if not re.search(r"\d", labels[i])}
    rest = [labels[i] for i in spread(places) if i not in odd]
    return sorted(odd) if len(rest) > 2 * len(odd) and all(map(_DATE.search, rest)) else []


def _find_totals(grid: Grid, labels: list[str]) -> tuple[list[int], list[int]]:
    """Return the rows that are totals or means, and those that only say so."""
    n, by_label, others = len(labels), defaultdict(list), []
    for i, label in enumerate(labels):
        if match := _SUMMARY.fullmatch(label):
            by_label[match[1].lower(), bool(match[3])].append(i)
        else:
            others.append(i)
    if not by_label or not others:
        return [n - 1] if grid.reading.samples and n >= 5 and _ends_in_sums(grid) else [], []
    values = np.array(list(_numeric_columns(grid))).T.reshape(n, -1)
    plain = np.full((n + 1, values.shape[1]), np.nan)
    plain[1:][others] = values[others]
    sums, counts = np.nancumsum(plain, axis=0), np.cumsum(~np.isnan(plain), axis=0)
    are_levels = len({labels[i] for i in others}) < len(others)
    totals, unsure = [], []
    for (_, is_mean), rows in by_label.items():
        n_found = 0
        for before, i, after in zip([0, *rows[:-1]], rows, [*rows[1:], n], strict=True):
            # The whole table, and the rows from or up to the next such label.
            first, last = [0, before, i], [n, i, after]
            groups = sums[last] - sums[first], counts[last] - counts[first]
            n_found += _summarises(values[i], *groups, is_mean)
        may_be_level = len(rows) > 1 or (is_mean and are_levels)
        if n_found == len(rows):
            totals += rows
        elif not may_be_level or 2 * n_found >= len(rows):
            unsure += rows
    return totals, unsure


def _summarises(row: np.ndarray, sums: np.ndarray, sizes: np.ndarray, is_mean: bool) -> bool:
    """Whether a row holds the means of one group of rows, or mostly its sums and means."""
    shown = np.isfinite(row) & (row != 0)
    row, sums, sizes = row[shown], sums[:, shown], sizes[:, shown]
    last_digit = np.array([0.1 ** len(np.format_float_positional(x).split(".")[1]) for x in row])
    are_means = np.abs(sums / np.maximum(sizes, 1) - row) <= 0.51 * last_digit + 1e-9 * abs(row)
    are_sums = np.abs(sums - row) <= last_digit + 1e-3 * abs(row)
    if is_mean:
        agree = are_means.sum(axis=1) >= max(1, len(row) - (len(row) > 2))
    else:
        agree = are_sums.any(axis=1) & (2 * (are_sums | are_means).sum(axis=1) > len(row))
    return bool((agree & (sizes.max(axis=1, initial=0) > 1)).any())


def _ends_in_sums(grid: Grid) -> bool:
    """Whether the last row, whatever its label, is the sum of the others in every column."""
    n_sums = 0
    for j, column in enumerate(_numeric_columns(grid)):
        slack = 1e-3 * abs(column[-1]) + 1e-12 * np.nansum(abs(column))
        if abs(np.nansum(column[:-1]) - column[-1]) <= slack:
            n_sums += column[-1] != 0
        elif j and not math.isnan(column[-1]):  # The first may number the rows.
            return False
    return n_sums > 1


def _numeric_columns(grid: Grid) -> Iterator[np.ndarray]:
    """Yield the numbers of the first few columns that hold any, with NaN for every other cell."""
    numeric = (column for column in grid.columns if not is_text(column, grid.reading.na))
    for column in itertools.islice(numeric, 20):
        values = column if column.dtype.kind == "f" else as_reals(column, grid.reading.decimal)
        yield np.where(np.isinf(values), np.nan, values)
