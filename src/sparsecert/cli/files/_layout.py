"""Where the header and the data are among the first rows of a text file or a sheet."""

import itertools
import re
from collections.abc import Sequence
from statistics import mode
from typing import Any

import numpy as np

from sparsecert.cli.files._cells import (
    as_reals,
    is_filled,
    is_number,
    is_whole,
    mostly_fractions,
    parse_either,
    repeats,
    rises,
)
from sparsecert.cli.files._names import clean_name, clean_names
from sparsecert.cli.files._rows import Grid, Row, extent, first_table, is_comment, padded
from sparsecert.cli.files._table import Reading, Unreadable
from sparsecert.inputs._variables import loose_text
from sparsecert.messages._wording import listing

HEAD_ROWS = 200
_LOOSE_FRACTION = re.compile(r"(?<![\w.])\d+[.,]\d+(?![\w.])")


def _rises_evenly(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return len(values) > 1 and rises(values) and np.allclose(steps, steps[0], atol=0)


def _kind(cell: Any, na: Sequence[str]) -> str:
    """Return "word", "number in kg" or the like, and nothing for a gap."""
    if number := parse_either(cell):
        return f"number in {number.unit}" if is_number(cell) else ""
    return "" if str(cell).strip() in na else "word"


class _Head:
    """The first rows, each measured against the ``full`` ones, which have the most numbers.

    ``cells`` are those of the columns in use, the first of which is at index ``margin``. Columns
    that mostly hold numbers in one unit start at ``n_labels``, and in them each row has ``numbers``
    that fit and ``words`` that do not. The ``wording`` lies above the ``body``.
    """

    def __init__(self, rows: Sequence[Row], na: Sequence[str]) -> None:
        self.rows, longest = rows, max(map(extent, rows))
        # Both ends of a wide table tell as much as all of it.
        ends = np.array([j for j in range(longest) if j < 40 or j >= longest - 10])
        cells = np.array([[row[j] if j < len(row) else "" for j in ends] for row in rows], object)
        kinds = np.array([[_kind(cell, na) for cell in row] for row in cells], "U24")
        is_remark = np.array([[is_comment(row)] for row in rows])
        kinds[is_remark & (kinds != "")] = "word"
        counts = np.strings.startswith(kinds, "number").sum(axis=1)
        filled = [i for i, row in enumerate(rows) if extent(row)]
        self.full = [i for i in filled if 2 * counts[i] > counts.max()] or filled
        self.width = mode(len(rows[i]) for i in reversed(self.full))
        self.reach = max(extent(rows[i]) for i in self.full if len(rows[i]) == self.width)
        usual = np.array([mode([*filter(None, k)] or [""]) for k in kinds[self.full[::-1]].T])
        self.is_numeric = np.strings.startswith(usual, "number")
        self.margin, self.n_labels = ends[np.argmax(usual != "")], ends[self.is_numeric.argmax()]
        self.cells, counted = cells[:, usual != ""], self.is_numeric & (kinds != "")
        self.numbers = [as_reals(cells[i, at]) for i, at in enumerate(counted & (kinds == usual))]
        self.words = [cells[i, at] for i, at in enumerate(counted & (kinds != usual))]
        self.body = next((i for i in self.full if not self._is_wording(i)), self.full[-1])
        self.wording = list(filter(self._is_wording, range(self.body)))

    def _is_wording(self, i: int) -> bool:
        """Whether a row is a title, names or units, and not data with a damaged number."""
        row, words, numbers = self.rows[i], self.words[i], self.numbers[i]
        if is_comment(row):
            return True
        if len(words) == 1 and _LOOSE_FRACTION.search(str(words[0])):
            return extent(row) == 1 < len(self.cells[i])
        are_years = is_whole(numbers) and rises(numbers)  # As in "id,2020,2021".
        return len(words) > (0 if are_years else len(numbers))

    def below(self, i: int) -> list[np.ndarray]:
        return [self.numbers[k] for k in self.full if k > i]

    def has_labels_below(self, i: int) -> bool:
        """Whether the first column holds text or distinct integers."""
        values = as_reals(filter(parse_either, (self.cells[k, 0] for k in self.full if k > i)))
        return self.margin < self.n_labels or (is_whole(values) and not repeats(values))

    def is_one_short(self, i: int) -> bool:
        """Whether a row may name every column but the first, as R writes it."""
        return 0 < extent(self.rows[i]) == len(self.rows[i]) == self.reach - 1

    def is_from_r(self, i: int) -> bool:
        """Whether a row is one short, above a column of labels that it does not name."""
        return self.is_one_short(i) and self.has_labels_below(i)

    def covers_columns(self, i: int) -> bool:
        """Whether a row has enough cells to be the header rather than a title."""
        if is_comment(self.rows[i]):
            return extent(self.rows[i]) == self.reach > 1
        named = self.cells[i, 1:].tolist() or self.cells[i]  # The corner may be empty.
        return self.is_from_r(i) or 2 * sum(map(is_filled, named)) > len(named)

    def count_names(self, i: int) -> int:
        return len({str(cell).strip() for cell in self.cells[i]} - {""})

    def names(self, levels: list[int]) -> list[str]:
        """Return the names in one row, or those of several rows joined as in pandas."""
        if len(levels) == 1:
            names = list(map(str, self.rows[levels[0]][: extent(self.rows[levels[0]])]))
            if is_comment(names):
                names[0] = names[0].lstrip("# ")
            return ["", *names] if self.is_one_short(levels[0]) else names
        rows = [list(map(clean_name, padded(self.rows[i], self.reach))) for i in levels]
        # A merged cell of an upper level stands for the empty ones after it.
        for row, j in itertools.product(rows[:-1], range(1, self.reach)):
            row[j] = row[j] or row[j - 1]
        return [" ".join(filter(None, parts)) for parts in zip(*rows, strict=True)]


def _measure(rows: Sequence[Row], reading: Reading) -> _Head:
    """Measure the rows of one table: the one below the header that the user named, or the first."""
    top = (reading.header or 1) - 1
    if reading.header and not (reading.header < len(rows) and extent(rows[top])):
        raise Unreadable(f"row {reading.header} is no header; count the rows from 1.")
    head, ended = _Head([*[[]] * top, *rows[top:]], reading.na), list[int]()
    start = reading.header or head.body
    below, header = enumerate(rows[start:], start + 1), rows[start - 1] if start else ()
    numbers = [number for number, _ in first_table(below, header, head.reach, ended.append)]
    return _Head(head.rows[: numbers[-1]], reading.na) if ended and numbers else head


def _find_header(head: _Head, reading: Reading) -> list[int]:
    """Return the rows of names, where the user or words show which they are."""
    if reading.header is not None:
        return [reading.header - 1] if reading.header else []
    for i in range(head.body + 1) if reading.only and not reading.transpose else ():
        if set(map(loose_text, reading.only)) <= set(map(loose_text, head.rows[i])):
            return [i]
    if not head.wording:
        return []
    # The rows just above the data may hold groups and units as well as names.
    last = top = head.wording[-1]
    while top > last - 2 and top - 1 in head.wording and not is_comment(head.rows[top - 1]):
        top -= 1
    block = list(range(top, last + 1))
    covering = sorted(filter(head.covers_columns, block), key=head.count_names, reverse=True)
    are_years = is_whole(head.numbers[last + 1]) and mostly_fractions(head.below(last + 1))
    if are_years and last + 1 in head.full and (covering or len(head.words[last]) > 1):
        block.append(last + 1)  # They may be a level below groups.
        covering.append(last + 1)
    if extent(head.rows[last + 1]):
        _check_enough_names(head, covering[0] if covering else last, f"{reading.prefix}header")
    return _levels(head, block, covering[0]) if covering else []


def _levels(head: _Head, block: list[int], header: int) -> list[int]:
    """Return the fewest rows around the header that tell the columns apart, or it alone."""

    def n_names(levels: list[int]) -> int:
        return len(set(padded(head.names(levels), head.reach)[head.n_labels :]))

    n_columns = head.reach - head.n_labels
    # A name that is repeated by chance, above a row of units, makes no second level.
    if 1.5 * n_names([header]) < n_columns and not head.is_one_short(header):
        rows = [i for i in block if extent(head.rows[i]) > 1 and not is_comment(head.rows[i])]
        for levels in (rows[top : top + n] for n in (2, 3, 4) for top in range(len(rows))):
            if header in levels and n_names(levels) == n_columns:
                return levels
    return [header]


def _check_enough_names(head: _Head, i: int, flag: str) -> None:
    """Refuse to guess which columns a short row of names is about."""
    row, is_from_r = head.rows[i], head.is_from_r(i)
    if 1 < extent(row) == len(row) < head.reach and not (is_comment(row) or is_from_r):
        meaning = "all but the first column" if head.is_one_short(i) else "the first columns"
        raise Unreadable(
            f"row {i + 1} has {len(row)} names for {head.reach} columns, as when decimal commas "
            f"split the numbers; pass {flag} {i + 1} if it names {meaning}, or {flag} none if it "
            "is a title."
        )


def _is_numbered_header(head: _Head, i: int, flag: str) -> bool:
    """Tell column numbers, years or wavelengths from a first row of data, or refuse to guess."""
    first, others, corner = head.numbers[i], head.below(i), head.cells[i, 0]
    is_labelled = head.margin < head.n_labels
    n_needed = head.is_numeric.sum() - (not is_labelled and not is_number(corner))
    if not others or len(first) < max(1, n_needed) or repeats(first) or np.isinf(first).any():
        return False
    if not is_filled(corner) and head.has_labels_below(i) and (is_whole(first) or rises(first)):
        return True
    counts = is_whole(first) and len(first) > 1 and bool((np.diff(first) == 1).all())
    is_unmistakable = len(first) >= 5 or (counts and (is_labelled or len(others) >= 4))
    if is_unmistakable and is_whole(first) and mostly_fractions(others):
        return True
    if counts and (first[0] >= 1000 or (first[0] == 0 and len(first) >= 5)):
        return not any(map(_rises_evenly, others[:2]))
    # A small matrix that was typed by hand often starts 1, 2, 3.
    for pattern, least in ((_rises_evenly, 3 if is_labelled else 5), (rises, 8)):
        if len(first) >= least and pattern(first) and not any(map(pattern, others)):
            raise Unreadable(
                f"row {i + 1} rises from {first[0]:g} to {first[-1]:g} as no other row does, so "
                f"it may name the columns; pass {flag} {i + 1} if it does, or {flag} none if it is "
                "data."
            )
    return False


def _start_below(head: _Head, levels: list[int]) -> int:
    """Return the first row of data, past units, empty rows and the names of pandas's index."""
    n_labels, wording = head.n_labels, {*head.wording, *levels}

    def is_no_sample(i: int) -> bool:
        row = head.rows[i]
        if i in wording or not extent(row):
            return is_comment(row) or not any(map(is_number, [*head.numbers[i], *head.words[i]]))
        if extent(row) <= n_labels:  # The index is named below two levels, which a title is not.
            upper = head.rows[i - 2]
            return {i - 1, i - 2} <= wording and extent(upper) > n_labels and not is_comment(upper)
        # Units that are all dashes: a sample with nothing known would still have its label.
        return head.margin < n_labels and not extent(row[:n_labels]) and set(row) <= {"", "-"}

    start = levels[-1] + 1
    while start < head.full[-1] and is_no_sample(start):
        start += 1
    return start


def _lay_out_numbers(grid: Grid, head: _Head, rows: Sequence[Row]) -> None:
    reading, flag = grid.reading, f"{grid.reading.prefix}header"
    levels, is_guess = _find_header(head, reading), reading.header is None
    start = head.wording[-1] + 1 if head.wording else 0
    while start < head.body and extent(rows[start]) <= head.n_labels:  # A title among labels.
        start += 1
    if not levels and is_guess and _is_numbered_header(head, start, flag):
        levels = [start]
    if levels:
        grid.names, grid.header = head.names(levels), levels[0] + 1
        start = _start_below(head, levels)
        if start - 1 > levels[-1] and (length := extent(rows[start - 1])) <= head.n_labels:
            grid.names[:length] = map(str, rows[start - 1][:length])  # The index's own names.
    where = listing(i + 1 for i in levels or [start])
    if len(levels) > 1:
        grid.notes.append(f"joined rows {where} into the column names ({flag} chooses one row)")
    elif is_guess and levels and len(head.numbers[levels[0]]):
        grid.notes.append(f"took row {where} as the column names ({flag} none reads it as data)")
    elif is_guess and not levels and reading.samples:
        undo = f"{flag} {where} takes it for one"
        grid.notes.append(f"found no header, and read row {where} as data ({undo})")
    if skipped := [i for i in range(start) if i not in levels and extent(rows[i])]:
        grid.skip([i + 1 for i in skipped], "above", rows[skipped[0]])
        grid.units = rows[skipped[-1]] if skipped[-1] - 1 in levels else ()
    grid.above, grid.reach = rows[:start], head.reach


def lay_out(grid: Grid, rows: Sequence[Row]) -> None:
    """Find the names and the first row of data, past titles, remarks and units."""
    reading, lengths = grid.reading, list(filter(None, map(extent, rows)))
    if not lengths:
        raise Unreadable("it is empty; pass a file that holds a table of numbers.")
    head = _measure(rows, reading)
    if head.is_numeric.any():
        _lay_out_numbers(grid, head, rows)
    elif reading.predictors and (reading.every_row or max(lengths) > 1):
        # With factors alone, the names are in the first full row.
        first = next(i for i, row in enumerate(rows, 1) if extent(row) >= mode(lengths))
        grid.header = first if reading.header is None else reading.header
        grid.above = rows[: grid.header]
        grid.names = list(map(str, grid.above[-1])) if grid.header else None
    else:
        raise Unreadable("no row of numbers was found; check the file, or pass --sep.")
    grid.width, grid.reach = (max(n, len(grid.names or ())) for n in (head.width, grid.reach))
    grid.names = grid.names and clean_names(padded(grid.names, grid.width), reading)
