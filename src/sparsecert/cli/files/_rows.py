"""The rows below a header: which are data, and where the table ends."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sparsecert.cli.files._cells import is_blank, is_number, parse_either
from sparsecert.cli.files._table import Aside, Note, Reading, Unreadable
from sparsecert.messages._wording import quoted

Row = Sequence[Any]

# A remark, a Markdown code fence, or a line of GEO's metadata. #N/A is none of them.
_COMMENT = re.compile(r"\s*(# |##|```|![A-Za-z]+_)")


class Layout(NamedTuple):
    """The data start at index ``start`` and have ``width`` fields, named by ``names`` if known.

    ``above`` are the rows before the data, of which the one at index ``header`` holds names, and
    one may hold ``units``. The file's own types say that the columns ``factors`` are such.
    """

    start: int
    width: int
    names: list[str] | None
    notes: list[Note]
    above: Sequence[Row] = ()
    header: int | None = None
    units: Row = ()
    factors: Collection[int] = ()


def is_comment(row: Row) -> bool:
    """Return whether a row is marked as no part of the table."""
    return bool(row and _COMMENT.match(str(row[0])))


def extent(row: Row) -> int:
    """Return a row's length without the empty cells at its end."""
    length = len(row)
    while length and is_blank(row[length - 1]):
        length -= 1
    return length


def _names_columns_of(row: Row, below: Row) -> bool:
    """Whether a row has a word of its own above most of the numbers in another."""
    above = [row[j] if j < len(row) else "" for j, cell in enumerate(below) if is_number(cell)]
    words = {cell for cell in above if not parse_either(cell)}
    return 2 * len(words) > len(above) and not is_comment(row)


class FirstTable:
    """Rows with their numbers, up to another table. Its names are then in row ``next_header``.

    Another table repeats the header, or has names of its own after an empty row or a title.
    """

    def __init__(self, rows: Iterable[Row], first: int, header: Row, width: int) -> None:
        self._rows, self._width = enumerate(rows, first), width
        self._header = None if all(map(parse_either, header)) else header
        self.next_header: int | None = None

    def __iter__(self) -> Iterator[tuple[int, Row]]:
        gap: list[tuple[int, Row]] = []  # The rows without numbers, from an empty one or a title.
        for number, row in self._rows:
            if row == self._header:
                self.next_header = number
                return
            if gap and not is_comment(row) and any(map(is_number, row)):
                named = (at for at, above in gap if _names_columns_of(above, row))
                if header := max(named, default=None):
                    self.next_header = header
                    return
                yield from gap
                gap = []
            elif gap or ((len(row) < 2 or row[1] == "") and self._is_break(row)):
                gap.append((number, row))
                if len(gap) > 100:  # Names stand nearer to their numbers.
                    yield gap.pop(0)
                continue
            yield number, row
        yield from gap

    def _is_break(self, row: Row) -> bool:
        length = extent(row)
        return length == 0 or (length == 1 < self._width and not is_number(row[0]))


def data_rows(rows: Iterable[Row], layout: Layout, reading: Reading) -> Iterator[tuple[int, Row]]:
    """Yield each row of data with its number, and refuse one of the wrong length."""
    width, needed = layout.width, len(layout.names or ())
    first_of_length: dict[int, int] = {}
    header = () if layout.header is None else layout.above[layout.header]
    table = FirstTable(rows, layout.start + 1, header, width)
    remarks: list[int] = []
    unknown: list[int] = []
    last, example = layout.start, ""
    for number, row in table:
        filled = extent(row)
        if not filled or is_comment(row) or (len(row) == 1 < width and not parse_either(row[0])):
            if filled and (len(row) == 1 or any(map(is_number, row))):
                remarks.append(number)
                example = example or quoted(str(row[0]))
            elif reading.every_row and not filled and max(1, len(row)) == width:
                unknown.append(number)  # A sample of which nothing is known, if another follows.
            continue
        if filled > width:
            raise Unreadable(
                f"row {number} has {filled} fields where the others have {width}; put "
                "quotes around a cell that holds the separator, or pass --sep."
            )
        if unknown:
            yield from ((at, [""] * width) for at in unknown)
            unknown = []
        needed, last = max(needed, filled), number
        if len(row) < width and (filled > 1 or parse_either(row[0])):  # Not a footnote.
            first_of_length.setdefault(len(row), number)
        yield number, row if len(row) == width else [*row, *[""] * width][:width]
    if remarks:
        where = "below the data" if remarks[0] > last else "among the data"
        layout.notes.append(Aside("row", remarks, where, example))
    for length, number in first_of_length.items():
        if length < needed:
            raise Unreadable(
                f"row {number} has {length} of the table's {needed} fields; complete it, with "
                "empty cells for missing values, or pass --sep."
            )
    if table.next_header:
        _tell_of_next_table(table.next_header, layout, reading)


def _tell_of_next_table(row: int, layout: Layout, reading: Reading) -> None:
    """Stop, unless the user has chosen a table by its header."""
    flag = f"{reading.prefix}header"
    if reading.header is None:
        own = "none" if layout.header is None else layout.header + 1
        raise Unreadable(
            f"a second table begins with the names in row {row}; pass {flag} {own} to read the "
            f"first, or {flag} {row} to read the second."
        )
    undo = f"{flag} {row} reads it"
    layout.notes.append(Aside("row", [row], "another table, from there on", undo))
