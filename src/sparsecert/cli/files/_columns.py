"""From a table's cells to columns of numbers: which are data, and which only label the rows."""

import math
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from sparsecert.cli.files._cells import (
    as_label,
    is_filled,
    is_missing,
    parse,
    parse_either,
    settle_decimal,
    spread,
    vote_on_decimal,
)
from sparsecert.cli.files._names import find_apart, find_places, require_variables, with_repeats
from sparsecert.cli.files._roles import counts_rows, role_by_name, role_of_first
from sparsecert.cli.files._table import Cells, Reading, Unreadable
from sparsecert.messages._wording import listing, quoted


def _without_na(column: np.ndarray, reading: Reading) -> list[object]:
    """Return a column's cells, with None where the user says that one is missing."""
    cells = column.tolist()
    return [None if str(c).strip() in reading.na else c for c in cells] if reading.na else cells


def _is_text(column: np.ndarray, reading: Reading) -> bool:
    if column.dtype.kind == "f":
        return False
    filled = list(filter(is_filled, _without_na(column, reading)))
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
    leave_out = f", or {reading.prefix}ignore {name} to leave the column out" * (not reading.only)
    for row, cell in zip(rows.tolist(), _without_na(column, reading), strict=True):
        number = parse(cell, reading.decimal or ".")
        if number is None:
            shown = quoted(str(cell))
            remedy = f"pass --na {shown} if it means missing"
            if parse_either(cell):
                remedy = "use one decimal mark throughout and name it with --decimal"
            elif row - rows[0] < 10:
                remedy += f", {reading.prefix}header {row} if that row names the columns"
            raise Unreadable(
                f"row {row} has {shown} among the numbers of column {name}; correct it, "
                f"{remedy}{leave_out}."
            )
        parsed.append(number)
    units = {number.unit for number in parsed if number.value and not is_missing(number)}
    if len(units) > 1:
        mixed = listing(sorted(unit or "none" for unit in units))
        raise Unreadable(f"column {name} mixes units ({mixed}); convert them to one{leave_out}.")
    return np.array([number.value for number in parsed]), "".join(units)


def numbers_or_text(column: np.ndarray, reading: Reading) -> np.ndarray | list[str]:
    """Return cells that are set apart as numbers if they all are, and else as labels."""
    try:
        if column.dtype.kind != "f":
            column, _ = _convert(column, np.arange(len(column)), "", reading)
    except Unreadable:
        return list(map(as_label, column))
    return _with_gaps(column, reading)


def _with_gaps(values: np.ndarray, reading: Reading) -> np.ndarray:
    """Return the values with NaN for each number that the user says is a missing one."""
    codes = [number.value for text in reading.na if (number := parse(text, reading.decimal or "."))]
    return np.where(np.isin(values, codes), math.nan, values) if codes else values


class SortedColumns:
    """A table's columns: ``data`` by index, and the others in ``aside`` by the reason.

    ``apart`` holds the index of each column that the user set apart. ``reading`` has the decimal
    mark settled. The columns before ``first`` are known to be labels.
    """

    def __init__(
        self, cells: Cells, names: list[str] | None, reading: Reading, first: int = 0
    ) -> None:
        self._cells, self._names = cells, names
        self._titles = names or [""] * len(cells.columns)
        self.data: dict[int, np.ndarray] = {}
        self.aside: dict[str, list[int]] = defaultdict(list)
        self.notes: list[str] = []
        self._units: list[str] = []
        numbers = range(1, len(self._titles) + 1)
        wanted = {} if reading.transpose else reading.set_apart
        self.apart = find_apart(wanted, names, numbers)
        self._kept = set(find_places(reading.keep, names, numbers, "--keep"))
        ignored = find_places(reading.ignore, names, numbers, f"{reading.prefix}ignore")
        used = set(range(first, len(self._titles))).difference(ignored)
        self._needed, self._at_start = used, first == 0
        if reading.only and names and not reading.transpose:
            names_needed = with_repeats(reading.only)
            self._needed = self._kept = {j for j in used if self.name(j) in names_needed}
            require_variables(reading.only, [self.name(j) for j in used])
        self.reading = replace(reading, decimal=reading.decimal or self._decimal(reading))
        for j in sorted(used):
            self._sort(j)
            self._at_start &= j in self.aside.get("empty", ())

    def name(self, j: int) -> str:
        """Return what to call column ``j`` in a result."""
        return self._titles[j] or f"column {j + 1}"

    def _shown(self, j: int) -> str:
        return quoted(self._titles[j] or j + 1)

    def _decimal(self, reading: Reading) -> str:
        """Let every column vote on the decimal mark, but only those that are needed cast doubt."""
        texts = {j: cells for j, cells in enumerate(self._cells.columns) if cells.dtype.kind == "O"}
        needed = [cells for j, cells in texts.items() if j in self._needed]
        return (
            vote_on_decimal(needed)
            or vote_on_decimal(texts.values())
            or settle_decimal(needed, reading.sep)
        )

    def _sort(self, j: int) -> None:
        values, unit, is_kept = self._cells.columns[j], "", j in self._kept
        is_optional = j not in self._needed or j in self.apart.values()
        if not is_kept and _is_text(values, self.reading):
            self.aside["text"].append(j)
            return
        if values.dtype.kind != "f":
            if is_optional:
                return
            values, unit = _convert(values, self._cells.rows, self._shown(j), self.reading)
        values = _with_gaps(values, self.reading)
        is_first = self._at_start and not is_kept
        may_be_filled = self.reading.only and self._titles[j] and not is_optional
        if np.isnan(values[0]) and np.isnan(values).all() and not may_be_filled:
            self.aside["empty"].append(j)
        elif not is_kept and (role := self._role(j, values.real, is_first)):
            self.aside[role].append(j)
        elif not is_optional:
            self.data[j] = values
            self._units += [f"{quoted(unit)} in column {self._shown(j)}"] if unit else []
            if is_first and len(values) >= 5 and counts_rows(values):
                undo = f"{self.reading.prefix}ignore {self._shown(j)} leaves it out"
                self.notes.append(
                    f"column {self._shown(j)} counts the rows, and is read as data ({undo})"
                )

    def _role(self, j: int, values: np.ndarray, is_first: bool) -> str | None:
        """Return what a column of numbers is, if it labels the rows rather than measures them."""
        role, samples = None, self.reading.samples
        if is_first and samples:
            later = self._cells.columns[j + 1 : j + 21]
            role = role_of_first(values, [c for c in later if c.dtype.kind == "f"], self.reading)
        if role is None and self._names:
            role = role_by_name(self._names[j], values, is_first, samples)
        return role

    def explain(self) -> list[str]:
        """Return notes on the columns. Refuse a table with no data, and a matrix with a hole."""
        if not self.data:
            raise Unreadable(
                "no column holds numbers that are data; check the file, or pass --sep."
            )
        notes = list(self.notes)
        if self._units:
            notes.append(f"read the numbers without their units: {listing(self._units, write=str)}")
        inner = range(min(self.data), max(self.data))
        for role, columns in self.aside.items():
            # A nameless empty column at either edge is only a margin or a trailing separator.
            told = [j for j in columns if role != "empty" or self._titles[j] or j in inner]
            told = [j for j in told if j in self._needed and j not in self.apart.values()]
            if not told:
                continue
            where = listing(told, write=self._shown)
            if role == "empty" and not self.reading.samples:  # Later atoms would move up a place.
                flag = f"{self.reading.prefix}ignore"
                raise Unreadable(f"column {where} is empty; fill it, or leave it out with {flag}.")
            can_keep = self.reading.samples and role not in ("text", "empty")
            notes.append(
                f"set aside column {where} ({role}{'; --keep reads it as data' * can_keep})"
            )
        return notes

    def labels(self) -> list[str] | None:
        """Return the first column that was set aside, preferring names to row numbers."""
        ranked = [
            (role in ("row numbers", "a saved index"), columns[0])
            for role, columns in self.aside.items()
            if role != "empty"
        ]
        return list(map(as_label, self._cells.as_written(min(ranked)[1]))) if ranked else None
