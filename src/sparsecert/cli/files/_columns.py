"""From a table's cells to its variables: numbers, factors, and what only labels the rows."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from sparsecert.cli.files._cells import (
    as_label,
    as_levels,
    is_missing,
    is_text,
    parse,
    parse_either,
    settle_decimal,
    vote_on_decimal,
)
from sparsecert.cli.files._names import find_apart, find_factors, find_needed, find_places
from sparsecert.cli.files._roles import CLASSES, INDEX, counts_rows, role_by_name, role_of_first
from sparsecert.cli.files._table import Aside, Cells, Note, Reading, Unreadable
from sparsecert.inputs._variables import loose_text
from sparsecert.messages._wording import listing, quoted


def _convert(
    column: np.ndarray, rows: np.ndarray, name: str, reading: Reading
) -> tuple[np.ndarray, str | None]:
    """Return a column's numbers and their unit, which zeros and gaps alone do not show."""
    if column.dtype.kind == "f":
        values = with_gaps(column, reading)
        return values, "" if abs(values[0]) > 0 or (np.abs(values) > 0).any() else None
    parsed = []
    units: dict[str, str] = {}
    otherwise = f", --factor {name} if it holds categories" * reading.predictors
    otherwise += f", or {reading.prefix}ignore {name} to leave the column out"
    otherwise *= not reading.only
    for row, cell in zip(rows.tolist(), column.tolist(), strict=True):
        is_gap = reading.na and str(cell).strip() in reading.na
        if (number := parse(None if is_gap else cell, reading.decimal or ".")) is None:
            remedy = f"pass --na {quoted(str(cell))} if it means missing"
            remedy += f", --ignore-row {row} if it is no sample" * reading.samples
            if parse_either(cell):
                remedy = "use one decimal mark throughout and name it with --decimal"
            elif row - rows[0] < 10:
                remedy += f", {reading.prefix}header {row} if that row names the columns"
            raise Unreadable(
                f"row {row} has {quoted(str(cell))} among the numbers of column {name}; correct "
                f"it, {remedy}{otherwise}."
            )
        parsed.append(number.value)
        if number.value and not is_missing(number):
            units.setdefault(number.unit, f"{quoted(str(cell))} in row {row}")
    if len(units) > 1:
        marks = listing(sorted(filter(None, units)))
        raise Unreadable(
            f"column {name} mixes units, or has the flag letters {marks} on some of its numbers "
            f"({listing(units.values(), 3, str)}); remove flags, convert units to one{otherwise}."
        )
    return with_gaps(np.array(parsed), reading), next(iter(units), None)


def with_gaps(values: np.ndarray, reading: Reading) -> np.ndarray:
    """Return the values with NaN for each number that the user says is a missing one."""
    parsed = (parse(text, reading.decimal or ".") or parse_either(text) for text in reading.na)
    codes = [number.value for number in parsed if number]
    return np.where(np.isin(values, codes), math.nan, values) if codes else values


def _encode(labels: list[str]) -> tuple[np.ndarray, list[str]]:
    """Return each label's place among the sorted levels, or -1 for a gap, and the levels."""
    levels = sorted(set(labels) - {""})
    if all(level.isdecimal() for level in levels):
        levels.sort(key=float)
    codes = {level: float(code) for code, level in enumerate(levels)}
    return np.array([codes.get(label, -1.0) for label in labels]), levels


class SortedColumns:
    """A table's columns: the variables in ``data`` by index, the others in ``aside`` by reason.

    A factor's data are codes for its ``levels``. ``apart`` holds the index of each column that the
    user set apart. ``reading`` has the decimal mark that the cells show. The columns before
    ``first`` are known to be labels, and the file itself says that those in ``typed`` are factors.
    """

    def __init__(
        self,
        cells: Cells,
        names: list[str] | None,
        reading: Reading,
        first: int = 0,
        typed: Collection[int] = (),
    ) -> None:
        self._cells, self._names = cells, names
        self._titles = names or [""] * len(cells.columns)
        self.data: dict[int, np.ndarray] = {}
        self.levels: dict[int, list[str]] = {}
        self.units: dict[int, str | None] = {}
        self.aside: dict[str, list[int]] = defaultdict(list)
        self._notes: list[Note] = []
        numbers = range(1, len(self._titles) + 1)
        self.apart = find_apart({} if reading.transpose else reading.set_apart, names, numbers)
        self._has_factors = reading.predictors and not reading.transpose
        self._factors = find_factors(self._titles, reading)
        self._factors.update(typed if self._has_factors and not reading.only else ())
        included = [word for text in reading.include for word in (text, *text.split(","))]
        included = [word.strip().casefold() for word in included]
        self._kept = set(find_places(reading.keep, names, numbers, "--keep"))
        self._kept |= {j for j, name in enumerate(names or ()) if name.casefold() in included}
        ignored = find_places(reading.ignore, names, numbers, f"{reading.prefix}ignore")
        self.aside["--ignore"] = sorted(set(ignored))
        used = sorted(set(range(first, len(self._titles))).difference(ignored))
        self._needed, self._at_start = set(used), first == 0
        if reading.only and names and not reading.transpose:
            needed = find_needed(reading.only, [self.name(j) for j in used])
            self._needed = self._kept = {used[at] for at in needed}
        self._variables = self._needed.difference(self.apart.values())
        self.reading = replace(reading, decimal=reading.decimal or self._decimal(reading))
        for j in used:
            self._sort(j)
            self._at_start &= j in self.aside.get("empty", ())

    def name(self, j: int) -> str:
        """Return what to call column ``j`` in a result."""
        return self._titles[j] or f"column {j + 1}"

    def _shown(self, j: int) -> str:
        return quoted(self._titles[j] or j + 1)

    def _decimal(self, reading: Reading) -> str | None:
        """Let every column vote on the decimal mark, but only those that are needed stop it."""
        texts = {j: cells for j, cells in enumerate(self._cells.columns) if cells.dtype.kind == "O"}
        needed = [cells for j, cells in texts.items() if j in self._needed]
        return (
            vote_on_decimal(needed)
            or vote_on_decimal(texts.values())
            or settle_decimal(needed, reading)
        )

    def _sort(self, j: int) -> None:
        column, is_variable = self._cells.columns[j], j in self._variables
        if is_variable and j in self._factors:
            self._add_factor(j)
        elif is_text(column, self.reading.na) and not (j in self._kept and self.reading.only):
            if is_variable and self._is_factor(j):
                self._add_factor(j)
            else:
                self.aside["text"].append(j)
        elif is_variable or column.dtype.kind == "f":
            self._sort_numbers(j)

    def _sort_numbers(self, j: int) -> None:
        reading, shown, is_variable = self.reading, self._shown(j), j in self._variables
        values, unit = _convert(self._cells.columns[j], self._cells.rows, shown, reading)
        is_first = self._at_start and j not in self._kept
        may_be_filled = reading.only and self._titles[j] and is_variable
        if np.isnan(values[0]) and np.isnan(values).all() and not may_be_filled:
            role: str | None = "empty"
        else:
            role = None if j in self._kept else self._role(j, values.real, is_first)
        if role == CLASSES and is_variable and self._has_factors:
            self._add_factor(j)
            self._notes.append(f"read column {shown} as a factor (--keep reads it as amounts)")
        elif role:
            self.aside[role].append(j)
        elif is_variable:
            self.data[j], self.units[j] = values, unit
            if is_first and len(values) >= 5 and counts_rows(values):
                undo = f"{reading.prefix}ignore {shown} leaves it out"
                self._notes.append(f"column {shown} counts the rows, and is read as data ({undo})")

    def _is_factor(self, j: int) -> bool:
        """Whether text is a factor. It names the rows if a level has under two on average."""
        if j in self._kept and not self._has_factors:
            raise Unreadable(
                f"column {self._shown(j)} holds text, and only the columns that subset reads can "
                "be factors; write it as numbers, or leave it out of --keep and --include."
            )
        if not self._has_factors or j in self._kept:
            return j in self._kept
        labels = list(filter(None, as_levels(self._cells.as_written(j), self.reading)))
        is_index = self._at_start and self._names and not self._titles[j]
        repeat = len(set(labels)) <= max(2, len(labels) / 2)
        return not is_index and (repeat or self.reading.every_row)  # New rows may be few.

    def _add_factor(self, j: int) -> None:
        self.data[j], self.levels[j] = _encode(as_levels(self._cells.as_written(j), self.reading))
        spellings: dict[str, str] = {}
        for level in () if j in self._factors or self.reading.every_row else self.levels[j]:
            plain = " ".join(unicodedata.normalize("NFKC", level).casefold().split()).rstrip(".")
            if (other := spellings.setdefault(plain, level)) != level:
                raise Unreadable(
                    f"column {self._shown(j)} has both {quoted(other)} and {quoted(level)}; spell "
                    f"them alike, or pass --factor {self._shown(j)} if they are different levels."
                )

    def _role(self, j: int, values: np.ndarray, is_first: bool) -> str | None:
        """Return what a column of numbers is, if it labels the rows rather than measures them."""
        role = None
        if is_first and self.reading.samples:
            later = self._cells.columns[j + 1 : j + 21]
            role = role_of_first(values, [c for c in later if c.dtype.kind == "f"], self.reading)
        if role is None and self._names:
            role = role_by_name(self._names[j], values, is_first, self.reading)
        return role

    def read_apart(self, word: str, column: np.ndarray) -> np.ndarray | list[str]:
        """Return cells that are set apart as numbers or, if they are text, as labels."""
        j, reading = self.apart.get(word), self.reading
        if j in self._factors or is_text(column, reading.na):
            return as_levels(column, reading)
        try:
            rows = np.arange(1, len(column) + 1) if j is None else self._cells.rows
            return _convert(column, rows, quoted(word), reading)[0]
        except Unreadable:
            if reading.predictors:
                raise
            return as_levels(column, reading)

    def explain(self) -> list[Note]:
        """Return notes on the columns. Refuse a table with no data, and a matrix with a hole."""
        notes, reading = list(self._notes), self.reading
        if units := [f"{quoted(u)} in column {self._shown(j)}" for j, u in self.units.items() if u]:
            notes.append(f"read the numbers without their units: {listing(units, write=str)}")
        inner = range(min(self.data, default=0), max(self.data, default=0))
        for role, columns in self.aside.items():
            # A nameless empty column at either edge is only a margin or a trailing separator.
            told = [j for j in columns if role != "empty" or self._titles[j] or j in inner]
            if not (told := [j for j in told if j in self._variables or role == "--ignore"]):
                continue
            if role == "empty" and not reading.samples:  # Later atoms would move up a place.
                where, flag = listing(told, write=self._shown), f"{reading.prefix}ignore"
                raise Unreadable(f"column {where} is empty; fill it, or leave it out with {flag}.")
            undo = "--keep reads it as data" * (reading.samples and role not in ("text", "empty"))
            if role == "text" and self._has_factors:
                undo = "it names the rows, and --factor reads it as data"
            places, names = [j + 1 for j in told], [self._titles[j] for j in told]
            notes.append(Aside("column", places, role, None if role[0] == "-" else undo, names))
        if not self.data:
            causes = "".join(f"; {note}" for note in notes)
            raise Unreadable(f"no column holds data{causes}; check the file, or pass --sep.")
        return notes

    def labels(self) -> list[str] | None:
        """Return the first column that was set aside, preferring names to row numbers.

        New samples are labelled only by a column that tells them apart and is no part of the model.
        """
        reading = self.reading
        ranked = sorted(
            (role in ("row numbers", INDEX), j)
            for role, columns in self.aside.items()
            for j in columns
            if role not in ("empty", "--ignore") and not (role == CLASSES and reading.every_row)
            if not (reading.predictors and j in self.apart.values())
        )
        is_strict = reading.every_row and not reading.transpose
        for _, j in ranked:
            labels = list(map(as_label, self._cells.as_written(j)))
            is_own = loose_text(self._titles[j]) not in reading.not_labels
            if not is_strict or (is_own and len({"", *labels}) > len(labels)):
                return labels
        return None
