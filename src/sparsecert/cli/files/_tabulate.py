"""From the cells below a header to a table of numbers, without its footer and its totals."""

import itertools

import numpy as np

from sparsecert.cli.files._cells import as_label, clean_name, is_filled, parse_either
from sparsecert.cli.files._columns import SortedColumns, numbers_or_text
from sparsecert.cli.files._names import with_repeats
from sparsecert.cli.files._roles import SUMMARY, TOTAL, ends_in_sums, missing_codes
from sparsecert.cli.files._rows import Layout
from sparsecert.cli.files._table import Cells, Reading, Table, Unreadable
from sparsecert.messages._wording import listing, quoted


def tabulate(cells: Cells, layout: Layout, reading: Reading) -> Table:
    """Return the numbers among the cells below a header."""
    if not len(cells.rows):
        raise Unreadable("it has no rows of data; pass a file that holds a table of numbers.")
    titles, notes = None, list(layout.notes)
    if layout.names is not None:
        titles = [*map(clean_name, layout.names), *[""] * (layout.width - len(layout.names))]
    cells = _without_footer(cells, reading, notes)
    labels, first = None, 0
    if reading.only and reading.transpose:
        cells, labels, first = _needed_rows(cells, reading)
    columns = SortedColumns(cells, titles, reading, first)
    table = Table(
        np.array(list(columns.data.values())).T,
        titles and list(map(columns.name, columns.data)),
        labels or columns.labels(),
        cells.rows.tolist(),
        [j + 1 for j in columns.data],
        notes + columns.explain(),
    )
    is_data = _drop_totals(table, reading)
    apart = {name: cells.columns[j][is_data] for name, j in columns.apart.items()}
    for row in layout.above if reading.transpose else ():
        if row and (name := clean_name(row[0])) in reading.set_apart:
            apart[name] = np.array([*row, *[""] * layout.width], object)[list(columns.data)]
    table.apart = {name: numbers_or_text(column, columns.reading) for name, column in apart.items()}
    table.titles = {word: columns.name(j) for word, j in columns.apart.items()}
    _note_missing_codes(table)
    return table


def _without_footer(cells: Cells, reading: Reading, notes: list[str]) -> Cells:
    """Drop the rows of text, and the rows labelled as totals, at the end of a table."""
    end = len(cells.rows)
    while end > 1 and len(cells.columns) > 1:
        row = [column[end - 1] for column in cells.columns if is_filled(column[end - 1])]
        if not row or not isinstance(row[0], str) or parse_either(row[0]):
            break
        is_total = SUMMARY.fullmatch(row[0].strip(" :")) and not reading.keep_totals
        if not is_total and any(map(parse_either, row)):
            break
        end -= 1
        notes.append(f"set aside row {cells.rows[end]} below the data ({quoted(row[0])})")
    return cells.take(slice(end))


def _needed_rows(cells: Cells, reading: Reading) -> tuple[Cells, list[str] | None, int]:
    """Return the rows of the only variables that matter, their names, and where data begin."""
    wanted = with_repeats(reading.only)
    for j, column in enumerate(cells.columns):
        if j == 0 or column.dtype.kind == "O":
            labels = list(map(as_label, cells.as_written(j)))
            if rows := [i for i, label in enumerate(labels) if label in wanted]:
                first = (j + 1) % len(cells.columns)  # The names may come last.
                return cells.take(rows), [labels[i] for i in rows], first
    return cells, None, 0


def _drop_totals(table: Table, reading: Reading) -> np.ndarray:
    """Drop the rows that are labelled as totals, or end the table with its sums. Mark the rest."""
    rows = np.asarray(table.rows)
    is_total = np.zeros(len(rows), bool)
    if reading.samples and not reading.keep_totals:
        is_total[:] = [bool(TOTAL.fullmatch(label)) for label in table.labels or [""]]
        is_total[-1] |= ends_in_sums(table.values)
    if is_total.all() or not is_total.any():
        return np.ones(len(rows), bool)
    where = listing(rows[is_total].tolist())
    table.notes.append(f"set aside row {where} (totals; --keep-totals reads it as data)")
    table.values, table.rows = table.values[~is_total], rows[~is_total].tolist()
    table.labels = table.labels and list(itertools.compress(table.labels, ~is_total))
    return ~is_total


def _note_missing_codes(table: Table) -> None:
    found = [(table.values.real, table.names or table.columns or ())]
    found += [
        (v.real[:, None], [name]) for name, v in table.apart.items() if not isinstance(v, list)
    ]
    for values, names in found:
        for code, columns in missing_codes(values).items():
            table.notes.append(
                f"{code} lies far from the other numbers in column "
                f"{listing(names[j] for j in columns)}, and was read as one; if it stands for a "
                f"missing value, pass --na {code}"
            )
