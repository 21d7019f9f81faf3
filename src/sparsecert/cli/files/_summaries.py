"""Rows that are no samples: notes below the data, totals, and rows of codes among dated rows."""

import functools
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from sparsecert.cli.files._cells import as_label, is_filled, is_text, parse, parse_either, spread
from sparsecert.cli.files._table import Aside, Cells, Note, Reading, Unreadable
from sparsecert.messages._wording import quoted

_SUMMARY = re.compile(
    r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt|合計|(?P<mean>mean|average)):?"
)
_DATE = re.compile(r"\d[-/]\d|\d\.\d+\.\d|(?<!\w)(19|20)\d\d")


def without_footer(cells: Cells, reading: Reading, notes: list[Note]) -> Cells:
    """Drop the rows at the end that hold no number and do not fit the table."""

    holds_text = functools.cache(lambda j: is_text(cells.columns[j][:-1], reading.na))

    def is_note(i: int) -> bool:
        row = {j: column[i] for j, column in enumerate(cells.columns) if is_filled(column[i])}
        if not row or any(map(parse_either, row.values())):
            return False
        if not all(map(holds_text, row)):
            return True
        # A label alone may be a sample of which nothing is known.
        is_detached = cells.rows[i] > cells.rows[i - 1] + 1
        is_label = not is_detached and re.search(r"\w", str(row[min(row)]))
        return len(row) == 1 and not (is_label and reading.every_row)

    end = len(cells.rows)
    while end > 1 and len(cells.columns) > 1 and is_note(end - 1):
        end -= 1
    if end < len(cells.rows):
        example = next(column[end] for column in cells.columns if is_filled(column[end]))
        rows = cells.rows[end:].tolist()
        notes.append(Aside("row", rows, "below the data", quoted(str(example))))
    return cells.take(slice(end))


def without_summaries(cells: Cells, reading: Reading, notes: list[Note]) -> Cells:
    """Drop the rows that the numbers show to be totals. Stop at one that may or may not be."""
    labels = _labels(cells, reading)
    keeps_totals = reading.keep_totals or reading.every_row
    totals, unsure = ([], []) if keeps_totals else _find_totals(cells, labels, reading)
    has_dated_samples = reading.samples and not (reading.transpose or reading.every_row)
    faults = dict.fromkeys(_undated(labels) * has_dated_samples, "has no date, unlike the others")
    faults |= dict.fromkeys(unsure, "is labelled as a summary, and is not the others' sum or mean")
    # A row with a word among its numbers must go before they are converted.
    numbers = [int(word) for word in reading.ignore_rows if word.isdecimal()]
    named = np.flatnonzero(np.isin(cells.rows, numbers))
    numeric = [c for c in cells.columns if len(named) and not is_text(c, reading.na)]
    worded = [i for i in named.tolist() if not all(parse_either(column[i]) for column in numeric)]
    gone: dict[str, list[int]] = defaultdict(list)
    for i in sorted({*totals, *faults, *worded}):
        row = cells.rows[i]
        if {str(row), labels[i]} & set(reading.ignore_rows):
            gone["--ignore-row"].append(i)
        elif not {str(row), labels[i]} & set(reading.keep_rows):
            if i not in totals:
                raise Unreadable(
                    f"row {row} ({quoted(labels[i])}) {faults[i]}; pass --ignore-row {row} to "
                    f"leave it out, or --keep-row {row} to read it as data."
                )
            gone["totals"].append(i)
    for reason, rows in gone.items():
        note = Aside("row", cells.rows[rows].tolist(), reason, "--keep-totals reads it as data")
        ignored = note._replace(remark=None, names=[labels[i] for i in rows])
        notes.append(note if reason == "totals" else ignored)
    dropped = [i for rows in gone.values() for i in rows]
    return cells.take(np.delete(np.arange(len(labels)), dropped)) if dropped else cells


def _labels(cells: Cells, reading: Reading) -> list[str]:
    """Return the first column of text, and any "Total" in a first column of years or numbers."""
    text = next((column for column in cells.columns if is_text(column, reading.na)), None)
    labels = [""] * len(cells.rows) if text is None else list(map(as_label, text))
    if cells.columns[0] is not text and cells.columns[0].dtype.kind == "O":
        for i, cell in enumerate(cells.columns[0]):
            labels[i] = cell if _SUMMARY.fullmatch(str(cell)) else labels[i]
    return labels


def _undated(labels: list[str]) -> list[int]:
    """Return the first and last few rows without a date, where all the rows between have one."""
    places = range(len(labels))
    odd = {i for i in (*places[:3], *places[-3:]) if not re.search(r"\d", labels[i])}
    rest = [labels[i] for i in spread(places) if i not in odd]
    return sorted(odd) if len(rest) > 2 * len(odd) and all(map(_DATE.search, rest)) else []


def _find_totals(cells: Cells, labels: list[str], reading: Reading) -> tuple[list[int], list[int]]:
    """Return the rows that are totals or means, and those that only say so."""
    n, by_label = len(labels), defaultdict(list)
    marked = list(map(_SUMMARY.fullmatch, labels))
    for i, match in enumerate(marked):
        if match:
            by_label[match[1].lower(), bool(match["mean"])].append(i)
    if not by_label or all(marked):
        return [n - 1] if reading.samples and n >= 5 and _ends_in_sums(cells, reading) else [], []
    values = np.array(list(_numeric_columns(cells, reading))).T.reshape(n, -1)
    others = [label for label, match in zip(labels, marked, strict=True) if not match]
    plain = np.where([[bool(match)] for match in marked], np.nan, values)
    plain = np.pad(plain, ((1, 0), (0, 0)), constant_values=np.nan)
    sums, counts = np.nancumsum(plain, axis=0), np.cumsum(~np.isnan(plain), axis=0)
    totals, unsure = [], []
    for (_, is_mean), rows in by_label.items():
        n_found = 0
        for before, i, after in zip([0, *rows[:-1]], rows, [*rows[1:], n], strict=True):
            # The whole table, and the rows from or up to the next such label.
            first, last = [0, before, i], [n, i, after]
            groups = sums[last] - sums[first], counts[last] - counts[first]
            n_found += _summarises(values[i], *groups, is_mean)
        may_be_level = len(rows) > 1 or (is_mean and len(set(others)) < len(others))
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


def _ends_in_sums(cells: Cells, reading: Reading) -> bool:
    """Whether the last row, whatever its label, is the sum of the others in every column."""
    n_sums = 0
    for j, column in enumerate(_numeric_columns(cells, reading)):
        slack = 1e-3 * abs(column[-1]) + 1e-12 * np.nansum(abs(column))
        if abs(np.nansum(column[:-1]) - column[-1]) <= slack:
            n_sums += column[-1] != 0
        elif j and not math.isnan(column[-1]):  # The first may number the rows.
            return False
    return n_sums > 1


def _numeric_columns(cells: Cells, reading: Reading) -> Iterator[np.ndarray]:
    """Yield the numbers of the first few columns that hold any, with NaN for every other cell."""
    numeric = (column for column in cells.columns if not is_text(column, reading.na))
    for column in itertools.islice(numeric, 20):
        if column.dtype.kind != "f":
            parsed = (parse(cell, reading.decimal or ".") or parse_either(cell) for cell in column)
            column = np.array([number.value.real if number else math.nan for number in parsed])
        yield np.where(np.isinf(column), np.nan, column)
