"""Where the header and the data are among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparsecert._wording import listing, quoted
from sparsecert.cli.files._cells import is_blank, is_missing, parse_either
from sparsecert.cli.files._table import Reading, Unreadable

HEAD_ROWS = 200
_EMPTY, _TEXT, _NUMBER = "empty", "text", "number in "
_LOOSE_FRACTION = re.compile(r"(?<![\w.])\d+[.,]\d+(?![\w.])")

Row = Sequence[Any]


class Layout(NamedTuple):
    """The data start at index ``start`` and have ``width`` fields, named by ``names`` if known."""

    start: int
    width: int
    names: list[str] | None
    notes: list[str]


def is_comment(row: Row) -> bool:
    """Return whether a row is a remark or a Markdown code fence. ``#N/A`` is neither."""
    first = str(row[0]).lstrip() if len(row) else ""
    return first.startswith(("# ", "##", "```"))


def extent(row: Row) -> int:
    """Return a row's length without the empty cells at its end."""
    length = len(row)
    while length and is_blank(row[length - 1]):
        length -= 1
    return length


class _Head:
    """The first rows, each measured against the columns that hold numbers further down."""

    def __init__(self, rows: Sequence[Row], na: Sequence[str]) -> None:
        self.rows = rows
        longest = max(map(extent, rows))
        # Both ends of a wide table tell as much as all of it.
        self.columns = sorted({*range(min(longest, 40)), *range(max(0, longest - 10), longest)})
        kinds = [[_kind(self.cell(i, j), na) for j in self.columns] for i in range(len(rows))]
        counts = [
            0 if is_comment(row) else sum(kind.startswith(_NUMBER) for kind in of_row)
            for row, of_row in zip(rows, kinds, strict=True)
        ]
        most = max(counts)
        if most == 0:
            raise Unreadable("no row of numbers was found; check the file, or pass --sep.")
        self.full = [i for i, count in enumerate(counts) if 2 * count > most]
        self.width = Counter(len(rows[i]) for i in reversed(self.full)).most_common(1)[0][0]
        self.reach = max(extent(rows[i]) for i in self.full if len(rows[i]) == self.width)
        usual = {}
        for at, j in enumerate(self.columns):
            seen = Counter(kinds[i][at] for i in reversed(self.full) if kinds[i][at] != _EMPTY)
            if seen:
                usual[j] = at, seen.most_common(1)[0][0]
        self.used = list(usual)
        self.numeric = [j for j in usual if usual[j][1] != _TEXT]
        self.fits: list[list[int]] = []
        self.misfits: list[list[int]] = []
        for row, of_row in zip(rows, kinds, strict=True):
            filled = [j for j in self.numeric if of_row[usual[j][0]] != _EMPTY]
            fits = [j for j in filled if of_row[usual[j][0]] == usual[j][1] and not is_comment(row)]
            self.fits.append(fits)
            self.misfits.append([j for j in filled if j not in fits])

    def cell(self, i: int, j: int) -> Any:
        return self.rows[i][j] if j < len(self.rows[i]) else ""

    def numbers(self, i: int) -> np.ndarray:
        return _real(self.cell(i, j) for j in self.fits[i])

    def is_wording(self, i: int) -> bool:
        """Whether a row is a title, names or units, and not data with a damaged number."""
        words = [str(self.cell(i, j)) for j in self.misfits[i]]
        if is_comment(self.rows[i]):
            return True
        if len(words) == 1 and _LOOSE_FRACTION.search(words[0]):
            return not self.fits[i] and len(self.used) > 1 and extent(self.rows[i]) == 1
        if len(words) > len(self.fits[i]):
            return True
        numbers = self.numbers(i)  # As in "id,2020,2021".
        return bool(words and is_whole(numbers).all() and rises(numbers))

    def starts_with_labels(self, first: int) -> bool:
        """Whether the first column, from row ``first`` on, holds text or distinct integers."""
        if self.used[0] not in self.numeric:
            return True
        values = _real(self.cell(i, self.used[0]) for i in self.full if i >= first)
        return bool(is_whole(values).all()) and len(set(values)) == len(values)

    def is_one_short(self, i: int) -> bool:
        """Whether a row names every column but the first, as R writes it."""
        return 0 < extent(self.rows[i]) == len(self.rows[i]) == self.reach - 1

    def covers_columns(self, i: int) -> bool:
        """Whether a row has enough cells to be the header rather than a title."""
        if is_comment(self.rows[i]):
            return extent(self.rows[i]) == self.reach > 1
        if self.is_one_short(i) and self.starts_with_labels(i + 1):
            return True
        named = self.used[1:] or self.used  # The corner may be empty.
        return 2 * sum(not is_blank(self.cell(i, j)) for j in named) > len(named)


def _kind(cell: Any, na: Sequence[str]) -> str:
    number = parse_either(cell)
    if number is None:
        return _EMPTY if str(cell).strip() in na else _TEXT
    return _EMPTY if is_missing(number) else _NUMBER + number.unit


def _real(cells: Iterable[Any]) -> np.ndarray:
    return np.array([number.value.real for number in map(parse_either, cells) if number])


def is_whole(values: np.ndarray) -> np.ndarray:
    """Return whether each value is a whole number."""
    return values == np.round(values)


def rises(values: np.ndarray) -> bool:
    """Return whether each value is above the one before."""
    return bool((np.diff(values) > 0).all())


def _rises_evenly(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return len(values) > 1 and rises(values) and np.allclose(steps, steps[0], atol=0)


def _worded_header(head: _Head, wording: list[int]) -> int | None:
    """Pick the names from the rows just above the data, which may also hold groups or units."""
    block: list[int] = []
    for i in reversed(wording[-3:]):
        if block and (i != block[0] - 1 or is_comment(head.rows[i])):
            break
        block.insert(0, i)

    def n_names(i: int) -> int:
        return len({str(head.cell(i, j)).strip() for j in head.used} - {""})

    return max(filter(head.covers_columns, block), key=n_names, default=None)


def _is_numbered_header(head: _Head, i: int, reading: Reading) -> bool:
    """Tell column numbers, years or wavelengths from a first row of data, or refuse to guess."""
    first = head.numbers(i)
    others = [head.numbers(k) for k in head.full if k > i]
    complete = head.fits[i] and set(head.numeric) <= {head.used[0], *head.fits[i]}
    if not (others and complete and len(set(first)) == len(first) and np.isfinite(first).all()):
        return False
    whole = bool(is_whole(first).all())
    corner = is_blank(head.cell(i, head.used[0])) and head.starts_with_labels(i + 1)
    if corner and (whole or rises(first)):
        return True
    counting = whole and len(first) > 1 and bool((np.diff(first) == 1).all())
    labelled = head.used[0] not in head.numeric
    unmistakable = len(first) >= 5 or (counting and (labelled or len(others) >= 4))
    if whole and unmistakable and is_whole(np.concatenate(others)).mean() < 0.2:
        return True
    if counting and (first[0] >= 1000 or (first[0] == 0 and len(first) >= 5)):
        return not any(map(_rises_evenly, others[:2]))
    # A small matrix that was typed by hand often starts 1, 2, 3.
    evenly = len(first) >= (3 if labelled else 5) and _rises_evenly(first)
    if (evenly and not any(map(_rises_evenly, others))) or (
        len(first) >= 8 and rises(first) and not any(map(rises, others))
    ):
        flag = f"{reading.prefix}header"
        raise Unreadable(
            f"row {i + 1} rises from {first[0]:g} to {first[-1]:g} as no other row does, so it "
            f"may name the columns; pass {flag} {i + 1} if it does, or {flag} none if it is data."
        )
    return False


def _names(head: _Head, i: int) -> list[str]:
    names = [str(cell) for cell in head.rows[i][: extent(head.rows[i])]]
    if is_comment(names):
        names[0] = names[0].lstrip("# ")
    return ["", *names] if head.is_one_short(i) else names


def _check_enough_names(head: _Head, i: int, reading: Reading) -> None:
    """Refuse to guess which columns a short row of names is about."""
    row, flag = head.rows[i], f"{reading.prefix}header"
    if is_comment(row) or not 1 < extent(row) == len(row) < head.reach:
        return
    if not (head.is_one_short(i) and head.starts_with_labels(i + 1)):
        meaning = "all but the first column" if head.is_one_short(i) else "the first columns"
        raise Unreadable(
            f"row {i + 1} has {len(row)} names for {head.reach} columns, as when decimal commas "
            f"split the numbers; pass {flag} {i + 1} if it names {meaning}, or {flag} none if it "
            "is a title."
        )


def find_layout(rows: Sequence[Row], reading: Reading) -> Layout:
    """Find the header and the first row of data, past titles, remarks and units."""
    if not any(map(extent, rows)):
        raise Unreadable("it is empty; pass a file that holds a table of numbers.")
    head = _Head(rows, reading.na)
    body = next((i for i in head.full if not head.is_wording(i)), head.full[-1])
    wording = [i for i in range(body) if head.is_wording(i)]
    notes = []
    if reading.header:
        header: int | None = reading.header - 1
        if reading.header >= len(rows) or not extent(rows[reading.header - 1]):
            raise Unreadable(f"row {reading.header} is no header; count the rows from 1.")
    else:
        header = _worded_header(head, wording) if reading.header is None else None
        if reading.header is None and wording and extent(rows[wording[-1] + 1]):
            _check_enough_names(head, wording[-1] if header is None else header, reading)
    if header is None:
        start = wording[-1] + 1 if wording else 0
        while start < body and not head.fits[start] and extent(rows[start]) <= head.used[0] + 1:
            if head.used[0] in head.numeric and extent(rows[start]):
                break  # A missing value in the first column, not a title.
            start += 1
        if reading.header is None and _is_numbered_header(head, start, reading):
            header = start
    if header is not None:
        start = header + 1
        while (
            start < body and not head.fits[start] and (start in wording or not extent(rows[start]))
        ):
            start += 1
        if head.fits[header] and reading.header is None:
            notes.append(
                f"took row {header + 1} as the column names ({reading.prefix}header none reads "
                "it as data)"
            )
    elif reading.samples and reading.header is None:
        undo = f"{reading.prefix}header {start + 1} takes it for one"
        notes.append(f"found no header, and read row {start + 1} as data ({undo})")
    if skipped := [i for i in range(start) if i != header and extent(rows[i])]:
        example = next(cell for cell in rows[skipped[0]] if not is_blank(cell))
        where = listing(i + 1 for i in skipped)
        notes.append(f"set aside row {where} above the data ({quoted(str(example))})")
    names = None if header is None else _names(head, header)
    return Layout(start, max(head.width, len(names or ())), names, notes)
