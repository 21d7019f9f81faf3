"""From a file to the matrix that a command works on: its orientation, rows and columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from sparsecert.cli._terminal import note
from sparsecert.cli.files._formats import read
from sparsecert.cli.files._names import distinct, find_apart, find_places, require_variables
from sparsecert.cli.files._table import Reading, Table, Unreadable
from sparsecert.inputs._arrays import dense, is_sparse
from sparsecert.messages._wording import listing
from sparsecert.runtime._memory import require_memory


@dataclass(frozen=True)
class FileMatrix:
    """A file's matrix, after any transposing and dropping.

    ``positions`` are its columns' places before any were dropped, from 0. ``rows`` and ``columns``
    are the places in the file, from 1. ``notes`` say what was done on the way. ``apart`` holds
    each column that was set apart, as an array of numbers or a list of labels, under the word that
    was typed for it.
    """

    path: Path
    values: Any
    names: list[str] | None
    labels: list[str] | None
    positions: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    transposed: bool
    notes: tuple[str, ...] = ()
    apart: dict[str, Any] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)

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
    table = read(path, reading)
    data = _oriented(path, table, reading.transpose)
    is_array = table.columns is None
    try:
        data = _without_ignored(data, reading, is_array)
        data = _with_distinct_names(data, reading.only)
        if is_array or data.transposed:  # A table's own columns are apart already.
            data = _split(
                data, {k: flag for k, flag in reading.set_apart.items() if k not in data.apart}
            )
        if reading.only and data.names:
            require_variables(reading.only, data.names)
    except Unreadable as error:
        raise ValueError(f"{path}: {error}") from error
    return replace(data, positions=np.arange(len(data.columns)))


def _oriented(path: Path, table: Table, transpose: bool) -> FileMatrix:
    values, names, labels = table.values, table.names, table.labels
    rows, columns = (
        np.arange(1, size + 1) if places is None else np.asarray(places)
        for places, size in zip((table.rows, table.columns), values.shape, strict=True)
    )
    if transpose:
        values, names, labels, rows, columns = values.T, labels, names, columns, rows
    positions = np.arange(len(columns))
    data = FileMatrix(path, values, names, labels, positions, rows, columns, transpose)
    data = replace(data, apart=table.apart, titles=table.titles)
    for message in table.notes:
        data = data.noting(message)
    return data


def _without_ignored(data: FileMatrix, reading: Reading, is_array: bool) -> FileMatrix:
    """Drop the rows that the user named, and an array's columns. A table's were never read."""
    flags = (
        ("row", f"{reading.prefix}ignore-row", reading.ignore_rows),
        ("column", f"{reading.prefix}ignore", reading.ignore if is_array else ()),
    )
    for noun, flag, wanted in flags:
        are_samples = (noun == "row") != data.transposed
        names, numbers = (data.labels, data.rows) if are_samples else (data.names, data.columns)
        if found := find_places(wanted, names, numbers.tolist(), flag, noun=noun):
            kept = _others(len(numbers), found, flag)
            data = data.with_rows(kept) if are_samples else data.with_columns(kept)
    return data


def _others(size: int, found: list[int], flag: str) -> np.ndarray:
    others = np.delete(np.arange(size), found)
    if not len(others):
        raise Unreadable(f"{flag} leaves no data; check the file.")
    return others


def _with_distinct_names(data: FileMatrix, only: Sequence[str]) -> FileMatrix:
    counts = Counter(data.names)
    if repeated := [name for name in only or counts if counts[name] > 1 and name]:
        data = data.noting(
            f"{data.path.name}: numbered the repeats of the name {listing(repeated)}."
        )
    return replace(data, names=data.names and distinct(data.names))


def _split(data: FileMatrix, wanted: dict[str, str]) -> FileMatrix:
    """Move these variables from the values to what is set apart."""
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
