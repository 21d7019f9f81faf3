"""Where the header and the data are among the first rows of a text file or a sheet."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from sparsecert.cli.files._cells import clean_name, is_blank, is_number
from sparsecert.cli.files._head import Head, is_whole, mostly_fractions, rises, rises_evenly
from sparsecert.cli.files._rows import FirstTable, Layout, Row, extent, is_comment
from sparsecert.cli.files._table import Aside, Note, Reading, Unreadable
from sparsecert.inputs._variables import loose_text
from sparsecert.messages._wording import listing, quoted

HEAD_ROWS = 200


def _worded_header(head: Head, wording: list[int]) -> int | None:
    """Pick the names from the rows just above the data, which may also hold groups or units."""
    block: list[int] = []
    for i in reversed(wording[-3:]):
        if block and (i != block[0] - 1 or is_comment(head.rows[i])):
            break
        block.insert(0, i)

    def n_names(i: int) -> int:
        return len({str(head.cell(i, j)).strip() for j in head.used} - {""})

    return max(filter(head.covers_columns, block), key=n_names, default=None)


def _is_numbered_header(head: Head, i: int, reading: Reading) -> bool:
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
    if whole and unmistakable and mostly_fractions(others):
        return True
    if counting and (first[0] >= 1000 or (first[0] == 0 and len(first) >= 5)):
        return not any(map(rises_evenly, others[:2]))
    # A small matrix that was typed by hand often starts 1, 2, 3.
    evenly = len(first) >= (3 if labelled else 5) and rises_evenly(first)
    if (evenly and not any(map(rises_evenly, others))) or (
        len(first) >= 8 and rises(first) and not any(map(rises, others))
    ):
        flag = f"{reading.prefix}header"
        raise Unreadable(
            f"row {i + 1} rises from {first[0]:g} to {first[-1]:g} as no other row does, so it "
            f"may name the columns; pass {flag} {i + 1} if it does, or {flag} none if it is data."
        )
    return False


def _names(head: Head, i: int) -> list[str]:
    names = [str(cell) for cell in head.rows[i][: extent(head.rows[i])]]
    if is_comment(names):
        names[0] = names[0].lstrip("# ")
    return ["", *names] if head.is_one_short(i) else names


def _check_enough_names(head: Head, i: int, reading: Reading) -> None:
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


def _join_levels(head: Head, header: int, wording: list[int]) -> tuple[list[int], list[str]]:
    """Return the rows that together tell the columns apart, as in pandas, and the names."""

    def joined(levels: list[int]) -> list[str]:
        rows = [[clean_name(head.cell(i, j)) for j in range(head.reach)] for i in levels]
        # A merged cell of an upper level stands for the empty ones after it.
        for row in rows[:-1]:
            for j in range(1, len(row)):
                row[j] = row[j] or row[j - 1]
        return [" ".join(filter(None, parts)) for parts in zip(*rows, strict=True)]

    def n_names(levels: list[int]) -> int:
        return len(set(joined(levels)[head.numeric[0] :]))

    near = [i for i in wording if abs(i - header) <= 2 and extent(head.rows[i]) > 1]
    if _is_whole_above_fractions(head, header + 1):
        near.append(header + 1)
    levels = [header]
    for i in sorted(near, key=lambda i: abs(i - header)):
        more = sorted({*levels, i})
        is_adjacent = more[-1] - more[0] == len(levels) and not is_comment(head.rows[i])
        if is_adjacent and not head.is_one_short(header) and n_names(more) > n_names(levels):
            levels = more
    # A name that is repeated by chance, above a row of units, makes no second level.
    if 1.5 * n_names([header]) < n_names(levels) == head.reach - head.numeric[0]:
        return levels, joined(levels)
    return [header], _names(head, header)


def _is_whole_above_fractions(head: Head, i: int) -> bool:
    others = [head.numbers(k) for k in head.full if k > i]
    if i not in head.full or not others:
        return False
    return bool(is_whole(head.numbers(i)).all()) and mostly_fractions(others)


def _first_table(rows: Sequence[Row], reading: Reading) -> Head:
    """Measure the rows of one table: the one below the header that the user named, or the first."""
    top = (reading.header or 1) - 1
    if reading.header and not (reading.header < len(rows) and extent(rows[top])):
        raise Unreadable(f"row {reading.header} is no header; count the rows from 1.")
    rows = [*[[]] * top, *rows[top:]]
    head = Head(rows, reading.na)
    start = top + 1 if reading.header else head.body
    table = FirstTable(rows[start:], start + 1, rows[start - 1] if start else (), head.reach)
    end = max((number for number, _ in table), default=len(rows))
    return Head(rows[:end], reading.na) if table.next_header else head


def _find_header(head: Head, wording: list[int], reading: Reading) -> int | None:
    """Return the row of names, where the user or words show which it is."""
    if reading.header is not None:
        return reading.header - 1 if reading.header else None
    if reading.only and not reading.transpose:
        for i in range(head.body + 1):
            if set(map(loose_text, reading.only)) <= set(map(loose_text, head.rows[i])):
                return i
    header = _worded_header(head, wording)
    under_groups = wording and len(head.misfits[wording[-1]]) > 1
    if header is None and under_groups and _is_whole_above_fractions(head, wording[-1] + 1):
        return wording[-1] + 1
    if wording and extent(head.rows[wording[-1] + 1]):
        _check_enough_names(head, wording[-1] if header is None else header, reading)
    return header


def _start_without_header(head: Head, wording: list[int]) -> int:
    start = wording[-1] + 1 if wording else 0
    while (
        start < head.body and not head.fits[start] and extent(head.rows[start]) <= head.used[0] + 1
    ):
        if head.used[0] in head.numeric and extent(head.rows[start]):
            break  # A missing value in the first column, not a title.
        start += 1
    return start


def _start_below(head: Head, header: int, wording: list[int]) -> int:
    """Return the first row of data, past units, empty rows and the names of pandas's index."""

    def is_no_sample(i: int) -> bool:
        row, n_labels = head.rows[i], head.numeric[0]
        if i in wording or not extent(row):
            return is_comment(row) or not any(is_number(head.cell(i, j)) for j in head.numeric)
        if extent(row) <= n_labels:
            return {i - 1, i - 2} <= set(wording) and head.is_level(i - 2)
        # Units that are all dashes: a sample with nothing known would still have its label.
        return head.used[0] < n_labels and not extent(row[:n_labels]) and set(row) <= {"", "-"}

    start = header + 1
    while start < head.full[-1] and not head.fits[start] and is_no_sample(start):
        start += 1
    return start


def _read_names(
    head: Head, header: int, wording: list[int], reading: Reading, notes: list[Note]
) -> tuple[list[int], list[str]]:
    """Return the rows of names and the names, with a note on whatever was a guess."""
    if reading.header is not None:
        return [header], _names(head, header)
    levels, names = _join_levels(head, header, wording)
    flag, where = f"{reading.prefix}header", listing(i + 1 for i in levels)
    if len(levels) > 1:
        notes.append(f"joined rows {where} into the column names ({flag} chooses one row)")
    elif head.fits[header]:
        notes.append(f"took row {where} as the column names ({flag} none reads it as data)")
    return levels, names


def _layout_of_text(rows: Sequence[Row], reading: Reading) -> Layout:
    """Return the layout of a table of factors alone, whose names are in the first full row."""
    width = Counter(filter(None, map(extent, rows))).most_common(1)[0][0]
    start = next(i for i, row in enumerate(rows, 1) if extent(row) >= width)
    start = start if reading.header is None else min(reading.header, len(rows))
    names = [str(cell) for cell in rows[start - 1]] if start else None
    return Layout(
        start, max(width, len(names or ())), names, [], rows[:start], start - 1 if start else None
    )


def find_layout(rows: Sequence[Row], reading: Reading) -> Layout:
    """Find the header and the first row of data, past titles, remarks and units."""
    if not any(map(extent, rows)):
        raise Unreadable("it is empty; pass a file that holds a table of numbers.")
    may_be_factors = reading.predictors and (reading.every_row or max(map(extent, rows)) > 1)
    if may_be_factors and not any(is_number(c) for row in rows for c in (*row[:40], *row[-10:])):
        return _layout_of_text(rows, reading)
    head, flag = _first_table(rows, reading), f"{reading.prefix}header"
    notes: list[Note] = []
    wording = [i for i in range(head.body) if head.is_wording(i)]
    header = _find_header(head, wording, reading)
    if header is None:
        start = _start_without_header(head, wording)
        if reading.header is None and _is_numbered_header(head, start, reading):
            header = start
        elif reading.header is None and reading.samples:
            undo = f"{flag} {start + 1} takes it for one"
            notes.append(f"found no header, and read row {start + 1} as data ({undo})")
    levels: list[int] = []
    names = None
    if header is not None:
        levels, names = _read_names(head, header, wording, reading, notes)
        start = _start_below(head, levels[-1], wording + levels)
        if start - 1 > levels[-1] and (length := extent(rows[start - 1])) <= head.numeric[0]:
            names[:length] = map(str, rows[start - 1][:length])  # The index's own names.
    if skipped := [i for i in range(start) if i not in levels and extent(rows[i])]:
        example = next(cell for cell in rows[skipped[0]] if not is_blank(cell))
        notes.append(Aside("row", [i + 1 for i in skipped], "above the data", quoted(str(example))))
    units = rows[skipped[-1]] if skipped and levels and skipped[-1] == levels[-1] + 1 else ()
    width = max(head.width, len(names or ()))
    return Layout(start, width, names, notes, rows[:start], header, units)
