"""From a file to the matrix that a command works on: its orientation, names and missing values."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sparsecert._checks import require_memory
from sparsecert.cli._terminal import counted, note
from sparsecert.cli.files._formats import read
from sparsecert.cli.files._table import Reading, listing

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

    def noting(self, message: str) -> "FileMatrix":
        """Tell the user something now, and keep it for the report."""
        note(message)
        return replace(self, notes=(*self.notes, message))

    def take(
        self, rows: np.ndarray | None = None, columns: np.ndarray | None = None
    ) -> "FileMatrix":
        """Return the data with only these rows, or only these columns."""
        require_memory(_n_bytes(self.values), "Dropping values", "clean the file beforehand")
        if rows is not None:
            labels = self.labels and [self.labels[i] for i in rows]
            return replace(self, values=self.values[rows], labels=labels, rows=self.rows[rows])
        assert columns is not None
        return replace(
            self,
            values=self.values[:, columns],
            names=self.names and [self.names[j] for j in columns],
            positions=self.positions[columns],
            columns=self.columns[columns],
        )


def _n_bytes(values: Any) -> int:
    return values.nbytes if isinstance(values, np.ndarray) else 2 * values.data.nbytes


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
    data = FileMatrix(
        path, values, distinct, labels, np.arange(len(columns)), rows, columns, transpose
    )
    for message in table.notes:
        data = data.noting(message)
    if repeated := [name for name, count in Counter(names).items() if count > 1 and name]:
        data = data.noting(f"{path.name}: numbered the repeats of the name {listing(repeated)}.")
    return data


def _doubtful_columns(values: Any) -> np.ndarray:
    """Return the columns that hold NaN or infinity, reading a mapped file piece by piece."""
    if values.dtype.kind not in "fc":
        return np.empty(0, dtype=np.intp)
    if not isinstance(values, np.ndarray):
        entries = values.tocsr()
        return np.unique(entries.indices[~np.isfinite(entries.data)])
    finite = np.ones(values.shape[1], dtype=bool)
    by_columns = values.flags.f_contiguous
    step = max(1, 2**22 // values.shape[not by_columns])
    for first in range(0, values.shape[by_columns], step):
        part = slice(first, first + step)
        if by_columns:
            finite[part] = np.isfinite(values[:, part]).all(axis=0)
        else:
            finite &= np.isfinite(values[part]).all(axis=0)
    return np.flatnonzero(~finite)


def _describe(data: FileMatrix, columns: np.ndarray, marked: np.ndarray) -> str:
    """Say which of ``columns`` hold marked entries, and where in the file the first one is."""
    hit = columns[marked.any(axis=0)]
    across, down = ("column", "row") if data.transposed else ("row", "column")
    names = [data.names[j] if data.names else int(data.columns[j]) for j in hit]
    return f"{down} {listing(names, 10)}, first in {across} {data.rows[marked.any(axis=1)][0]}"


def find_missing(data: FileMatrix, remedy: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns with missing values, and their entries.

    Infinity is always refused. So are missing values, where a ``remedy`` for them is given.
    """
    columns = _doubtful_columns(data.values)
    if not len(columns):
        return columns, np.empty((data.values.shape[0], 0))
    require_memory(10 * data.values.shape[0] * len(columns), "Finding the NaNs", "clean the file")
    block = data.values[:, columns]
    block = block if isinstance(block, np.ndarray) else block.toarray()
    if np.isinf(block).any():
        where = _describe(data, columns, np.isinf(block))
        raise ValueError(f"{data.path}: infinity in {where}; correct it.")
    if remedy:
        count = counted(int(np.isnan(block).sum()), "missing value")
        where = _describe(data, columns, np.isnan(block))
        raise ValueError(f"{data.path}: {count} (NaN) in {where}; {remedy}.")
    return columns, block


def settle_missing(data: FileMatrix, rule: str) -> FileMatrix:
    """Refuse, drop or fill the missing values of samples by variables, as ``rule`` says."""
    remedy = "pass --missing drop-rows, drop-columns, mean or median"
    columns, block = find_missing(data, remedy if rule == "error" else None)
    if not len(columns):
        return data
    missing = np.isnan(block)
    where = _describe(data, columns, missing)
    if rule == "drop_rows":
        rows = np.flatnonzero(~missing.any(axis=1))
        _require_left(len(rows) > 1, data, "fewer than 2 samples are complete")
        lost = counted(len(missing) - len(rows), "sample")
        return data.take(rows=rows).noting(f"dropped {lost} with missing values ({where}).")
    if rule == "drop_columns":
        kept = np.setdiff1d(np.arange(data.values.shape[1]), columns)
        _require_left(len(kept) > 0, data, "every variable has missing values")
        lost = counted(len(columns), "variable")
        return data.take(columns=kept).noting(f"dropped {lost} with missing values ({where}).")
    _require_left(
        not missing.all(axis=0).any(), data, f"a variable has no value to take a {rule} of"
    )
    fill = np.zeros(data.values.shape[1])
    fill[columns] = (np.nanmean if rule == "mean" else np.nanmedian)(block, axis=0)
    require_memory(_n_bytes(data.values), "Filling values", "fill the file beforehand")
    if isinstance(data.values, np.ndarray):
        values = np.array(data.values)
        values[:, columns] = np.where(missing, fill[columns], block)
    else:
        values = data.values.tocsr(copy=True)
        holes = np.isnan(values.data)
        values.data[holes] = fill[values.indices[holes]]
    count = counted(int(missing.sum()), "missing value")
    return replace(data, values=values).noting(f"filled {count} with the {rule} ({where}).")


def _require_left(enough: bool, data: FileMatrix, fault: str) -> None:
    if not enough:
        raise ValueError(f"{data.path}: {fault}; choose another rule for --missing.")


def find_variables(wanted: Sequence[str] | None, data: FileMatrix, flag: str) -> list[int]:
    """Return the columns given by name or by position from 0, singly or with commas between."""
    import difflib
    import unicodedata

    places = {str(position): j for j, position in enumerate(data.positions)}
    places |= {name: j for j, name in enumerate(data.names or ())}
    found = []
    for given in wanted or ():
        text = unicodedata.normalize("NFC", given.strip())
        for name in [text] if text in places else map(str.strip, text.split(",")):
            if name not in places:
                close = difflib.get_close_matches(name, data.names or (), n=1)
                hint = f"a name, such as '{(close or data.names)[0]}', or " if data.names else ""
                raise ValueError(
                    f"{flag} '{name}' is no variable of {data.path}; pass {hint}a position from 0 "
                    f"to {data.positions[-1]}."
                )
            found.append(places[name])
    return found
