"""From a file to the matrix that a command works on: its orientation, rows and columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from sparsecert.cli._terminal import note
from sparsecert.cli.files._cells import parse_either
from sparsecert.cli.files._formats import read
from sparsecert.cli.files._names import column_titles, distinct, find_apart, find_places
from sparsecert.cli.files._roles import missing_codes
from sparsecert.cli.files._table import Aside, Reading, Table, Unreadable
from sparsecert.inputs._arrays import dense, is_sparse, is_stored
from sparsecert.messages._wording import listing
from sparsecert.runtime._memory import require_memory


@dataclass(frozen=True)
class FileMatrix:
    """A file's matrix, after any transposing and dropping.

    ``positions`` are its columns' places before any were dropped, from 0. ``rows`` and ``columns``
    are the places in the file, from 1. ``notes`` say what was done on the way. ``apart`` holds
    each column that was set apart, as an array of numbers or a list of labels, under the word that
    was typed for it. ``source`` is the table as it was read, under ``reading``. A factor's values
    are codes for its levels, with -1 for a gap.
    """

    path: Path
    values: Any
    names: list[str] | None
    labels: list[str] | None
    positions: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    transposed: bool
    reading: Reading = field(default_factory=Reading)
    source: Table = field(default_factory=lambda: Table(None))
    apart: dict[str, Any] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    set_aside: tuple[Aside, ...] = ()

    def name(self, j: int) -> str:
        """Return what to call column ``j`` in a result."""
        return self.names[j] if self.names else str(self.positions[j])

    def title(self, word: str) -> str:
        """Return the file's own name for what was set apart, or else the word that was typed."""
        return self.titles.get(word, word)

    def noting(self, message: str) -> Self:
        """Tell the user something now, and keep it for the report."""
        note(message)
        return replace(self, notes=(*self.notes, message))

    def without(self, found: Any, reason: str, *, variables: bool) -> Self:
        """Return the data without some variables or samples, and with a record of them."""
        numbers, names = (self.columns, self.names) if variables else (self.rows, None)
        noun = "column" if variables != self.transposed else "row"
        record = Aside(noun, numbers[found].tolist(), reason, None, _pick(names, found) or ())
        kept = _others(len(numbers), found, reason)
        data = self.with_columns(kept) if variables else self.with_rows(kept)
        return replace(data, set_aside=(*self.set_aside, record))

    def with_rows(self, rows: np.ndarray) -> Self:
        """Return the data with only these rows."""
        _require_copy(self.values)
        return replace(
            self,
            values=self.values[rows],
            labels=_pick(self.labels, rows),
            rows=self.rows[rows],
            apart={name: _pick(column, rows) for name, column in self.apart.items()},
        )

    def with_columns(self, columns: np.ndarray) -> Self:
        """Return the data with only these columns."""
        _require_copy(self.values)
        return replace(
            self,
            values=self.values[:, columns],
            names=_pick(self.names, columns),
            positions=self.positions[columns],
            columns=self.columns[columns],
        )


def _pick(entries: Any, index: np.ndarray) -> Any:
    if isinstance(entries, list):
        return [entries[i] for i in index]
    return None if entries is None else entries[index]


def _require_copy(values: Any) -> None:
    n_bytes = 2 * values.data.nbytes if is_sparse(values) else values.nbytes
    require_memory(n_bytes, "Dropping values", "clean the file beforehand")


def load(path: Path, reading: Reading) -> FileMatrix:
    """Read a file, and tell the user what was set aside."""
    data = _oriented(path, read(path, reading), reading)
    is_array = data.source.columns is None
    try:
        data = _without_ignored(data, is_array)
        data = data if reading.only else _with_distinct_names(data)
        if is_array or data.transposed:  # A table's own columns are apart already.
            data = _split(data)
    except Unreadable as error:
        raise ValueError(f"{path}: {error}") from error
    data = replace(data, positions=np.arange(len(data.columns)))
    if not reading.samples and not is_array:
        refuse_missing_codes(data)
    return data


def _oriented(path: Path, table: Table, reading: Reading) -> FileMatrix:
    values, names, labels = table.values, table.names, table.labels
    rows, columns = (
        np.arange(1, size + 1) if places is None else np.asarray(places)
        for places, size in zip((table.rows, table.columns), values.shape, strict=True)
    )
    if reading.transpose:
        names, labels = labels and column_titles(labels, 0, reading), names
        values, rows, columns = values.T, columns, rows
    source = replace(table, values=None)  # So that dropping some values frees the rest.
    parts = values, names, labels, np.arange(len(columns)), rows, columns, reading.transpose
    aside = tuple(note for note in table.notes if isinstance(note, Aside))
    data = FileMatrix(path, *parts, reading, source, table.apart, table.titles, (), aside)
    for message in table.notes:
        if not isinstance(message, Aside) or message.remark is not None:
            data = data.noting(f"{path.name}: {message}.")
    return data


def _without_ignored(data: FileMatrix, is_array: bool) -> FileMatrix:
    """Drop the rows that the user named, and an array's columns. A table's were never read."""
    reading = data.reading
    gone = [aside for aside in data.set_aside if aside.reason == "--ignore-row"]
    done = {str(word) for aside in gone for word in (*aside.places, *aside.names)}
    flags = (
        ("row", "ignore-row", [word for word in reading.ignore_rows if word not in done]),
        ("column", "ignore", reading.ignore if is_array else ()),
    )
    for noun, flag, wanted in flags:
        variables, flag = (noun == "row") == data.transposed, reading.prefix + flag
        names, numbers = (data.names, data.columns) if variables else (data.labels, data.rows)
        if found := find_places(wanted, names, numbers.tolist(), flag, noun=noun):
            data = data.without(found, flag, variables=variables)
    return data


def refuse_missing_codes(data: FileMatrix, unused: Sequence[int] = ()) -> None:
    """Stop at a number that may stand for a missing value, unless the user has said which it is."""
    if is_sparse(data.values) or is_stored(data.values) or data.values.dtype.kind == "b":
        return
    factors = np.flatnonzero(np.isin(data.columns, list(data.source.levels)))
    skipped, reading = {*unused, *factors.tolist()}, data.reading
    kept = {number.value for number in map(parse_either, reading.keep_values) if number}
    names: list[Any] = data.names or data.columns.tolist()
    parts = [(data.values, names, skipped)]
    for word, column in data.apart.items():
        if isinstance(column, np.ndarray) and column.ndim == 1:
            parts.append((column[:, None], [data.title(word)], set()))
    for values, titles, skip in parts:
        for code, columns in missing_codes(values.real).items():
            if code not in kept and (named := [titles[j] for j in columns if j not in skip]):
                text = repr(code).removesuffix(".0")
                raise ValueError(
                    f"{data.path}: {text} stands apart from the other numbers in "
                    f"{'row' if data.transposed else 'column'} {listing(named)}; pass --na "
                    f"{text} if it means missing, or --keep-value {text} if it is data."
                )


def _others(size: int, found: list[int], flag: str) -> np.ndarray:
    others = np.delete(np.arange(size), found)
    if not len(others):
        raise Unreadable(f"{flag} leaves no data; check the file.")
    return others


def _with_distinct_names(data: FileMatrix) -> FileMatrix:
    if repeated := [name for name, count in Counter(data.names).items() if count > 1 and name]:
        data = data.noting(
            f"{data.path.name}: numbered the repeats of the name {listing(repeated)}."
        )
    return replace(data, names=data.names and distinct(data.names))


def _split(data: FileMatrix) -> FileMatrix:
    """Move the variables that are still to be set apart out of the values."""
    wanted = {word: flag for word, flag in data.reading.set_apart.items() if word not in data.apart}
    if not wanted:
        return data
    numbers, noun = data.columns.tolist(), "row" if data.transposed else "column"
    found = find_apart(wanted, data.names, numbers, noun)
    moved = dense(data.values[:, list(found.values())]).T
    titles = data.titles | {
        word: data.names[j] if data.names else f"{noun} {numbers[j]}" for word, j in found.items()
    }
    data = data.with_columns(_others(len(numbers), list(found.values()), "setting columns apart"))
    return replace(data, apart=data.apart | dict(zip(found, moved, strict=True)), titles=titles)


def find_variables(wanted: Sequence[str] | None, data: FileMatrix, flag: str) -> list[int]:
    """Return the columns given by name or by position from 0, singly or with commas between."""
    positions = data.positions.tolist()
    return find_places(wanted or (), data.names, positions, flag, str(data.path), 0, "variable")
