"""From a file to the matrix that a command works on: its orientation, names and missing values."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from sparsecert._inputs import Nonfinite, dense, find_nonfinite, is_sparse
from sparsecert._memory import require_memory
from sparsecert._variables import Columns
from sparsecert._wording import counted, listing
from sparsecert.cli._terminal import note
from sparsecert.cli.files._columns import clean_name
from sparsecert.cli.files._formats import read
from sparsecert.cli.files._table import Reading

MISSING_RULES = ("error", "drop_rows", "drop_columns", "mean", "median")


@dataclass(frozen=True)
class FileMatrix:
    """A file's matrix, after any transposing and dropping.

    ``positions`` are its columns' places before any were dropped, from 0. ``rows`` and ``columns``
    are the places in the file, from 1. ``notes`` say what was done on the way.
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

    def name(self, j: int) -> str:
        """Return what to call column ``j`` in a result."""
        return self.names[j] if self.names else str(self.positions[j])

    def noting(self, message: str) -> Self:
        """Tell the user something now, and keep it for the report."""
        note(message)
        return replace(self, notes=(*self.notes, message))

    def with_rows(self, rows: np.ndarray) -> Self:
        """Return the data with only these rows."""
        _require_copy(self.values)
        labels = self.labels and [self.labels[i] for i in rows]
        return replace(self, values=self.values[rows], labels=labels, rows=self.rows[rows])

    def with_columns(self, columns: np.ndarray) -> Self:
        """Return the data with only these columns."""
        _require_copy(self.values)
        return replace(
            self,
            values=self.values[:, columns],
            names=self.names and [self.names[j] for j in columns],
            positions=self.positions[columns],
            columns=self.columns[columns],
        )


def _require_copy(values: Any) -> None:
    n_bytes = 2 * values.data.nbytes if is_sparse(values) else values.nbytes
    require_memory(n_bytes, "Dropping or filling values", "clean the file beforehand")


def _distinct(names: list[str]) -> list[str]:
    """Number the repeats of a name, and name what has none."""
    seen: Counter[str] = Counter()
    taken, result = set(names), []
    for j, given in enumerate(names):
        name = base = given or f"column {j + 1}"
        seen[base] += 1
        while seen[base] > 1 and name in taken:
            name = f"{base} ({seen[base]})"
            seen[base] += name in taken
        taken.add(name)
        result.append(name)
    return result


def load(path: Path, reading: Reading, transpose: bool = False) -> FileMatrix:
    """Read a file, and tell the user what was set aside."""
    table = read(path, reading)
    values, names, labels = table.values, table.names, table.labels
    rows, columns = (
        np.arange(1, size + 1) if places is None else np.asarray(places)
        for places, size in zip((table.rows, table.columns), values.shape, strict=True)
    )
    if transpose:
        values, names, labels, rows, columns = values.T, labels, names, columns, rows
    distinct = names and _distinct(names)
    positions = np.arange(len(columns))
    data = FileMatrix(path, values, distinct, labels, positions, rows, columns, transpose)
    for message in table.notes:
        data = data.noting(message)
    if repeated := [name for name, count in Counter(names).items() if count > 1 and name]:
        data = data.noting(f"{path.name}: numbered the repeats of the name {listing(repeated)}.")
    return data


def _describe(data: FileMatrix, found: Nonfinite) -> str:
    """Say which columns hold such entries, and where in the file the first one is."""
    across, down = ("column", "row") if data.transposed else ("row", "column")
    names = [data.names[j] if data.names else data.columns[j] for j in found.columns]
    return f"{down} {listing(names, 10)}, first in {across} {data.rows[found.first[0]]}"


def find_missing(data: FileMatrix, remedy: str | None) -> Nonfinite | None:
    """Return where values are missing. Refuse infinity, and them too if there is a ``remedy``."""
    found = find_nonfinite(data.values)
    if infinite := found.get("infinity"):
        raise ValueError(f"{data.path}: infinity in {_describe(data, infinite)}; correct it.")
    if (gaps := found.get("NaN")) and remedy:
        count = counted(gaps.n_entries, "missing value")
        raise ValueError(f"{data.path}: {count} (NaN) in {_describe(data, gaps)}; {remedy}.")
    return gaps


def settle_missing(data: FileMatrix, rule: str) -> FileMatrix:
    """Refuse, drop or fill the missing values of samples by variables, as ``rule`` says."""
    remedy = "pass --missing drop-rows, drop-columns, mean or median"
    gaps = find_missing(data, remedy if rule == "error" else None)
    if gaps is None:
        return data
    columns, where = gaps.columns, _describe(data, gaps)
    require_memory(10 * len(data.rows) * len(columns), "Finding the NaNs", "clean the file")
    block = dense(data.values[:, columns])
    missing = np.isnan(block)
    if rule == "drop_rows":
        rows = np.flatnonzero(~missing.any(axis=1))
        _require_left(len(rows) > 1, data, "fewer than 2 samples are complete")
        lost = counted(len(missing) - len(rows), "sample")
        return data.with_rows(rows).noting(f"dropped {lost} with missing values ({where}).")
    if rule == "drop_columns":
        kept = np.setdiff1d(np.arange(data.values.shape[1]), columns)
        _require_left(len(kept) > 0, data, "every variable has missing values")
        lost = counted(len(columns), "variable")
        return data.with_columns(kept).noting(f"dropped {lost} with missing values ({where}).")
    _require_left(
        not missing.all(axis=0).any(), data, f"a variable has no value to take a {rule} of"
    )
    fill = np.zeros(data.values.shape[1])
    fill[columns] = (np.nanmean if rule == "mean" else np.nanmedian)(block, axis=0)
    _require_copy(data.values)
    if not is_sparse(data.values):
        values = np.array(data.values)
        values[:, columns] = np.where(missing, fill[columns], block)
    else:
        values = data.values.tocsr(copy=True)
        holes = np.isnan(values.data)
        values.data[holes] = fill[values.indices[holes]]
    count = counted(gaps.n_entries, "missing value")
    return replace(data, values=values).noting(f"filled {count} with the {rule} ({where}).")


def _require_left(enough: bool, data: FileMatrix, fault: str) -> None:
    if not enough:
        raise ValueError(f"{data.path}: {fault}; choose another rule for --missing.")


def find_variables(wanted: Sequence[str] | None, data: FileMatrix, flag: str) -> list[int]:
    """Return the columns given by name or by position from 0, singly or with commas between."""
    positions = data.positions.tolist()
    named = dict(zip(positions, data.names or (), strict=False))
    names = data.names and [named.get(position, "") for position in range(positions[-1] + 1)]
    columns = Columns(positions[-1] + 1, names, str(data.path))
    found = columns.find_typed(map(clean_name, wanted or ()), flag)
    if dropped := set(found).difference(positions):
        raise ValueError(f"{flag} holds position {min(dropped)}, which was dropped; leave it out.")
    return [positions.index(position) for position in found]
