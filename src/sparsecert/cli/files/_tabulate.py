"""From the cells below a header to a table of variables."""

import numpy as np

from sparsecert.cli.files._cells import as_label, clean_name
from sparsecert.cli.files._columns import SortedColumns
from sparsecert.cli.files._names import column_titles, with_repeats
from sparsecert.cli.files._rows import Layout
from sparsecert.cli.files._summaries import without_footer, without_summaries
from sparsecert.cli.files._table import Cells, Reading, Table, Unreadable
from sparsecert.inputs._variables import loose_text


def tabulate(cells: Cells, layout: Layout, reading: Reading) -> Table:
    """Return the variables among the cells below a header."""
    if not len(cells.rows):
        raise Unreadable("it has no rows of data; pass a file that holds a table of numbers.")
    titles, notes = column_titles(layout.names, layout.width, reading), list(layout.notes)
    cells = without_footer(cells, reading, notes)
    labels, first = None, 0
    if reading.only and reading.transpose:
        cells, labels, first = _needed_rows(cells, reading)
    else:
        cells = without_summaries(cells, reading, notes)
    columns = SortedColumns(cells, titles, reading, first, layout.factors)
    notes += columns.explain()
    apart = {word: cells.columns[j] for word, j in columns.apart.items()}
    for row in layout.above if reading.transpose else ():
        if row and (name := clean_name(row[0])) in reading.set_apart:
            apart[name] = np.array([*row, *[""] * layout.width], object)[list(columns.data)]
    return Table(
        np.array(list(columns.data.values())).T,
        titles and list(map(columns.name, columns.data)),
        labels or columns.labels(),
        cells.rows.tolist(),
        [j + 1 for j in columns.data],
        notes,
        {word: columns.read_apart(word, column) for word, column in apart.items()},
        {word: columns.name(j) for word, j in columns.apart.items()},
        levels={j + 1: levels for j, levels in columns.levels.items()},
        units={j + 1: unit for j, unit in columns.units.items() if unit is not None},
        unit_row={j: str(cell).strip() for j, cell in enumerate(layout.units, 1)},
        marks=(reading.sep, columns.reading.decimal),
    )


def _needed_rows(cells: Cells, reading: Reading) -> tuple[Cells, list[str] | None, int]:
    """Return the rows of the only variables that matter, their names, and where data begin."""
    wanted = with_repeats([*reading.only, *reading.set_apart])
    for j, column in enumerate(cells.columns):
        if j == 0 or column.dtype.kind == "O":
            labels = list(map(as_label, cells.as_written(j)))
            if rows := [i for i, label in enumerate(labels) if loose_text(label) in wanted]:
                first = (j + 1) % len(cells.columns)  # The names may come last.
                return cells.take(rows), [labels[i] for i in rows], first
    return cells, None, 0
