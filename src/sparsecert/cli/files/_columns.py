"""From a table's cells to its numbers: which columns and rows are data, and which only label it."""

import itertools
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sparsecert._variables import Columns
from sparsecert._wording import listing, quoted
from sparsecert.cli.files._cells import (
    is_blank,
    is_missing,
    parse,
    parse_either,
    settle_decimal,
    spread,
)
from sparsecert.cli.files._layout import is_whole, rises
from sparsecert.cli.files._table import Cells, Reading, Table, Unreadable

_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|summe|gesamt|合計", re.IGNORECASE)
_SUMMARY = re.compile(rf"{_TOTAL.pattern}|sum|mean|average", re.IGNORECASE)
_INDEX = re.compile(r"|unnamed: \d+|__index_level_\d+__")
_COUNTER = re.compile(r"#|no\.?|nr\.?|idx|index|row")
_IDENTIFIER = re.compile(r"sample|subject|patient|(.*[\W_])?id")
_CLASS = re.compile(r"label|class|target|group|cluster|category")
_DATE = re.compile(r"(.*[\W_])?(date|datum|datetime|timestamp)([\W_].*)?")
_PERIOD = re.compile(r"time|day|week|month|quarter|year")


def clean_name(cell: Any) -> str:
    """Return a name without the spaces around it, and with its accents composed."""
    text = str(cell).strip().removesuffix(" 00:00:00")
    return unicodedata.normalize("NFC", text.strip("\ufeff\0"))


def _is_filled(cell: Any) -> bool:
    return cell is not None and cell == cell and not is_blank(cell)


def _without_footer(cells: Cells, reading: Reading, notes: list[str]) -> Cells:
    """Drop the rows of text, and the rows labelled as totals, at the end of a table."""
    end = len(cells.rows)
    while end > 1 and len(cells.columns) > 1:
        row = [column[end - 1] for column in cells.columns if _is_filled(column[end - 1])]
        if not row or not isinstance(row[0], str) or parse_either(row[0]):
            break
        is_total = _SUMMARY.fullmatch(row[0].strip(" :")) and not reading.keep_totals
        if not is_total and any(map(parse_either, row)):
            break
        end -= 1
        notes.append(f"set aside row {cells.rows[end]} below the data ({quoted(row[0])})")
    return Cells([column[:end] for column in cells.columns], cells.rows[:end], cells.written[:end])


def _ends_in_sums(values: np.ndarray) -> bool:
    """Whether the last row is the sum of the others, to the few digits that a total is shown in."""
    if len(values) < 5 or values.shape[1] < 2:
        return False
    above, last = values[:-1, :50], values[-1, :50]
    size = np.abs(np.nan_to_num(above)).sum(axis=0)
    close = np.abs(np.nansum(above, axis=0) - last) <= 1e-3 * np.abs(last) + 1e-12 * size
    return bool(close.all() and np.count_nonzero(last) > 1)


def _without_na(column: np.ndarray, reading: Reading) -> list[Any]:
    """Return a column's cells, with None where the user says that one is missing."""
    cells = column.tolist()
    return [None if str(c).strip() in reading.na else c for c in cells] if reading.na else cells


def _is_text(column: np.ndarray, reading: Reading) -> bool:
    filled = list(filter(_is_filled, _without_na(column, reading)))
    # "<0.5" and "[1.5" are damaged numbers: they call for an error, where text is set aside.
    bare = (c.strip(" []{};<>≤≥~*") if isinstance(c, str) else c for c in spread(filled))
    sample = map(parse_either, bare)
    votes = Counter(number is None for number in sample if not (number and is_missing(number)))
    return votes[True] > votes[False]


def _convert(
    column: np.ndarray, rows: np.ndarray, name: str, reading: Reading
) -> tuple[np.ndarray, str]:
    """Return a column's numbers and their unit."""
    parsed = []
    for row, cell in zip(rows.tolist(), _without_na(column, reading), strict=True):
        number = parse(cell, reading.decimal or ".")
        if number is None:
            remedy = f"pass --na {quoted(str(cell))} if it means missing"
            if parse_either(cell):
                remedy = "use one decimal mark throughout and name it with --decimal"
            elif row - rows[0] < 10:
                remedy += f", {reading.prefix}header {row} if that row names the columns"
            raise Unreadable(
                f"row {row} has {quoted(str(cell))} among the numbers of column {name}; correct "
                f"it, {remedy}, or {reading.prefix}ignore {name} to leave the column out."
            )
        parsed.append(number)
    units = {number.unit for number in parsed if number.value and not is_missing(number)}
    if len(units) > 1:
        raise Unreadable(
            f"column {name} mixes units ({listing(sorted(u or 'none' for u in units))}); convert "
            f"them to one, or pass {reading.prefix}ignore {name} to leave the column out."
        )
    return np.array([number.value for number in parsed]), "".join(units)


def _counts_rows(values: np.ndarray) -> bool:
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _role(name: str | None, values: np.ndarray, is_first: bool, samples: bool) -> str | None:
    """Return what a column of numbers is, if it labels the rows rather than measures them."""
    name = name if name is None else name.lower()
    if name is not None and _INDEX.fullmatch(name) and (is_first or _counts_rows(values)):
        return "a saved index"
    if is_first and _counts_rows(values) and len(values) >= 10 and samples:
        return "row numbers"
    if name is None:
        return None
    is_identifier = _IDENTIFIER.fullmatch(name) or (_COUNTER.fullmatch(name) and rises(values))
    if is_identifier and is_whole(values).all():
        return "identifiers" if samples or _counts_rows(values) else None
    if samples and _CLASS.fullmatch(name) and is_whole(values).all():
        return "class labels"
    if samples and (_DATE.fullmatch(name) or (_PERIOD.fullmatch(name) and rises(values))):
        return "dates or times"
    return None


def _find(wanted: Sequence[str], names: list[str], flag: str) -> set[int]:
    """Return the columns that the user numbered from 1, or named: all that share the name."""
    texts = set(map(clean_name, wanted))
    columns = Columns(len(names), names if any(names) else None, "the table", first=1)
    try:
        others = columns.find_typed(texts.difference(names), flag)
    except ValueError as error:
        raise Unreadable(error) from error
    return {*others, *(j for j, name in enumerate(names) if name in texts)}


def _choose_columns(
    cells: Cells, names: list[str] | None, reading: Reading, notes: list[str]
) -> tuple[dict[int, np.ndarray], dict[str, list[int]]]:
    """Return the columns that are data, and the others by the reason that they are not."""
    titles = names or [""] * len(cells.columns)
    ignored = _find(reading.ignore, titles, f"{reading.prefix}ignore")
    kept = _find(reading.keep, titles, "--keep")
    na_numbers = [n.value for text in reading.na if (n := parse(text, reading.decimal or "."))]
    data: dict[int, np.ndarray] = {}
    aside: dict[str, list[int]] = defaultdict(list)
    units = []
    for j, column in enumerate(cells.columns):
        shown = quoted(titles[j]) if titles[j] else str(j + 1)
        if j in ignored:
            continue
        if column.dtype.kind == "f":
            values, unit = column, ""
        elif j in kept or not _is_text(column, reading):
            values, unit = _convert(column, cells.rows, shown, reading)
        else:
            aside["text"].append(j)
            continue
        if na_numbers:
            values = np.where(np.isin(values, na_numbers), math.nan, values)
        if np.isnan(values[0]) and np.isnan(values).all():
            aside["empty"].append(j)
            continue
        is_first = not data and set(aside) <= {"empty"} and j not in kept
        role = _role(names[j] if names else None, values.real, is_first, reading.samples)
        if role and j not in kept:
            aside[role].append(j)
            continue
        data[j] = values
        units += [f"{quoted(unit)} in column {shown}"] if unit else []
        if is_first and len(values) >= 5 and _counts_rows(values):
            undo = f"{reading.prefix}ignore {shown} leaves it out"
            notes.append(f"column {shown} counts the rows, and is read as data ({undo})")
    if not data:
        raise Unreadable("no column holds numbers that are data; check the file, or pass --sep.")
    if units:
        notes.append(f"read the numbers without their units: {', '.join(units[:6])}")
    # A nameless empty column at either edge is only a margin or a trailing separator.
    aside["empty"] = [j for j in aside["empty"] if titles[j] or min(data) < j < max(data)]
    return data, {role: columns for role, columns in aside.items() if columns}


def _explain(aside: dict[str, list[int]], names: list[str] | None, reading: Reading) -> list[str]:
    """Return a note for each kind of column that was set aside."""
    notes = []
    for role, columns in aside.items():
        where = listing((names and names[j]) or j + 1 for j in columns)
        if role == "empty" and not reading.samples:  # Every later atom would move up one place.
            raise Unreadable(
                f"column {where} is empty; fill it, or leave it out with {reading.prefix}ignore."
            )
        undo = "; --keep reads it as data" * (reading.samples and role not in ("text", "empty"))
        notes.append(f"set aside column {where} ({role}{undo})")
    return notes


def _labels(cells: Cells, aside: dict[str, list[int]]) -> list[str] | None:
    """Return the first column that was set aside. A name is a better label than a row number."""
    ranked = [
        (role in ("row numbers", "a saved index"), columns[0])
        for role, columns in aside.items()
        if role != "empty"
    ]
    if not ranked:
        return None
    j = min(ranked)[1]
    return list(map(_label, cells.written if j == 0 and cells.written else cells.columns[j]))


def _label(cell: Any) -> str:
    text = str(cell).removesuffix(".0") if isinstance(cell, float) else cell
    return clean_name(text) if _is_filled(cell) else ""


def tabulate(cells: Cells, names: list[Any] | None, reading: Reading, notes: list[str]) -> Table:
    """Return the numbers among the cells below a header."""
    if not cells.columns or not len(cells.rows):
        raise Unreadable("it has no rows of data; pass a file that holds a table of numbers.")
    titles = None
    if names is not None:
        titles = [*map(clean_name, names), *[""] * (len(cells.columns) - len(names))]
    texts = [column for column in cells.columns if column.dtype.kind == "O"]
    reading = replace(reading, decimal=reading.decimal or settle_decimal(texts, reading.sep))
    cells = _without_footer(cells, reading, notes)
    columns, aside = _choose_columns(cells, titles, reading, notes)
    notes += _explain(aside, titles, reading)
    values, rows = np.array(list(columns.values())).T, cells.rows
    labels = _labels(cells, aside)
    is_total = np.zeros(len(rows), bool) | [bool(_TOTAL.fullmatch(text)) for text in labels or [""]]
    is_total[-1] |= _ends_in_sums(values)
    if reading.samples and not reading.keep_totals and is_total.any() and not is_total.all():
        where = listing(rows[is_total].tolist())
        notes.append(f"set aside row {where} (totals; --keep-totals reads it as data)")
        values, rows = values[~is_total], rows[~is_total]
        labels = labels and list(itertools.compress(labels, ~is_total))
    chosen = None if titles is None else [titles[j] or f"column {j + 1}" for j in columns]
    return Table(values, chosen, labels, rows.tolist(), [j + 1 for j in columns], notes)
