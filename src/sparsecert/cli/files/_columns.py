"""From a table's cells to its variables: numbers, factors, and what only labels the rows."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from sparsecert.cli.files._cells import (
    as_label,
    as_levels,
    is_text,
    is_whole,
    mostly_fractions,
    parse,
    parse_either,
    repeats,
    rises,
    settle_decimal,
    vote_on_decimal,
    with_gaps,
)
from sparsecert.cli.files._names import axis, check_needed, clean_name, find_alike, find_apart
from sparsecert.cli.files._rows import Grid, drop_footer, drop_summaries, padded
from sparsecert.cli.files._table import Aside, FileMatrix, Reading, Unreadable
from sparsecert.inputs._variables import loose_text
from sparsecert.messages._wording import listing, quoted

_SAVED_INDEX, _ROW_NUMBERS, _CLASSES = "a saved index", "row numbers", "class labels"
# These are matched with a name's words, in lower case with a space between each two.
_INDEX = re.compile(r"|unnamed \d+|index level \d+|row ?names")
_COUNTER = re.compile(r"#|no|nr|idx|index|row|obs|case")
_IDENTIFIER = re.compile(r"sample|subject|patient|id ref|(.* )?id")
_CLASS = re.compile(r"label|class|target|group|cluster|category")
_DATE = re.compile(r"(.* )?(?<!\bto )(date|datum|datetime|timestamp)( .*)?")
_PERIOD = re.compile(r"time|day|week|month|quarter|year")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=I[Dd]$)")


def _counts_rows(values: np.ndarray) -> bool:
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _role_by_name(name: str, values: np.ndarray, is_first: bool, reading: Reading) -> str | None:
    """Return what a column of numbers is, where its name and its values agree on it."""
    words = _WORD_BREAK.sub(" ", name).strip().lower() or name
    known = values[~np.isnan(values)]
    if _INDEX.fullmatch(words) and (is_first or _counts_rows(values)):
        return _SAVED_INDEX
    is_identifier = _IDENTIFIER.fullmatch(words) or (_COUNTER.fullmatch(words) and rises(values))
    if is_identifier and is_whole(values) and (reading.samples or _counts_rows(values)):
        return "identifiers"
    if not reading.samples:
        return None
    if _CLASS.fullmatch(words) and is_whole(known):
        return _CLASSES if len(np.unique(known)) <= max(2, min(100, len(known) / 2)) else None
    # Clock times lie close together, far from zero.
    is_date = _DATE.fullmatch(words) and (
        is_whole(known) or rises(known) or 1000 < known.max() < 1.5 * known.min()
    )
    is_time_axis = _PERIOD.fullmatch(words) and rises(values) and not reading.predictors
    return "dates or times" if is_date or is_time_axis else None


def _role_of_first(values: np.ndarray, later: list[np.ndarray], reading: Reading) -> str | None:
    """Return what the first column of a table of samples is, by its values and a few others'."""
    if _counts_rows(values) and len(values) >= 10 and (reading.transpose or not reading.predictors):
        return _ROW_NUMBERS
    # Where the rows are variables they need names, and this column would be one more sample.
    others = [column for column in later if column.dtype.kind == "f"]
    if not (reading.transpose and others and is_whole(values)) or repeats(values):
        return None
    rises_alone = len(values) >= 8 and rises(values) and not any(map(rises, others))
    stands_out = rises_alone or mostly_fractions(others) or min(map(repeats, others)) >= 10
    return "identifiers" if stands_out else None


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
        if (number := parse("" if is_gap else cell, reading.decimal or ".")) is None:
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
        if abs(number.value) > 0 and number.unit not in units:
            units[number.unit] = f"{quoted(str(cell))} in row {row}"
    if len(units) > 1:
        marks = listing(sorted(filter(None, units)))
        raise Unreadable(
            f"column {name} mixes units, or has the flag letters {marks} on some of its numbers "
            f"({listing(units.values(), 3, str)}); remove flags, convert units to one{otherwise}."
        )
    return with_gaps(np.array(parsed), reading), next(iter(units), None)


def find_factors(grid: Grid) -> set[int]:
    """Return the indices of the columns that are factors whatever they hold."""
    reading = grid.reading
    if reading.only:
        return set(find_alike(reading.factor, grid.names or ()))
    if reading.factor and reading.transpose:
        raise Unreadable("--factor takes a column, and cannot go with --transpose; turn the file.")
    columns = axis(grid.names, range(1, grid.width + 1), "column")
    return set(columns.find_typed(reading.factor, "--factor"))


def tabulate(grid: Grid, typed: Collection[int] = ()) -> FileMatrix:
    """Return the variables of a table. Its own types say that those ``typed`` are factors."""
    reading = grid.reading
    if not len(grid.rows):
        raise Unreadable("it has no rows of data; pass a file that holds a table of numbers.")
    drop_footer(grid)
    if not (reading.only and reading.transpose):
        drop_summaries(grid)
        return _Sorter(grid, typed).matrix()
    # A model needs only the rows of its variables, whose names may come first or last.
    for j in [j for j, column in enumerate(grid.columns) if j == 0 or column.dtype.kind == "O"]:
        labels = list(map(as_label, grid.as_written(j)))
        if rows := find_alike([*reading.only, *reading.set_apart], labels):
            grid.take(rows)
            matrix = _Sorter(grid, first=(j + 1) % grid.width).matrix()
            return replace(matrix, labels=[labels[i] for i in rows])
    return _Sorter(grid).matrix()


class _Sorter:
    """Sorts the columns from ``first`` on into ``data``, by index, and ``aside``, by reason."""

    def __init__(self, grid: Grid, typed: Collection[int] = (), first: int = 0) -> None:
        self.grid, self.titles, reading = grid, grid.names or [""] * grid.width, grid.reading
        self.data: dict[int, np.ndarray] = {}
        self.levels: dict[int, list[str]] = {}
        self.units: dict[int, str] = {}
        self.aside: dict[str, list[int]] = defaultdict(list)
        columns = axis(grid.names, range(1, grid.width + 1), "column")
        self.apart = find_apart({} if reading.transpose else reading.set_apart, columns)
        self.has_factors = reading.predictors and not reading.transpose
        self.factors = find_factors(grid)
        self.factors.update(typed if self.has_factors and not reading.only else ())
        included = {name for text in reading.include for name in columns.split(text).values()}
        self.kept = {j for j, name in enumerate(grid.names or ()) if name in included}
        self.kept.update(columns.find_typed(reading.keep, "--keep"))
        ignored = sorted(set(columns.find_typed(reading.ignore, f"{reading.prefix}ignore")))
        if ignored:
            grid.aside.append(self._record(ignored, "--ignore"))
        needed = used = set(range(first, grid.width)).difference(ignored)
        if reading.only and grid.names and not reading.transpose:
            names = [self._name(j) if j in used else "" for j in range(grid.width)]
            check_needed(reading.only, names)
            needed = self.kept = set(find_alike(reading.only, names))
        self.variables = needed.difference(self.apart.values())
        # Every column votes on the decimal mark, but only one that is needed stops the reading.
        texts = {j: cells for j, cells in enumerate(grid.columns) if cells.dtype.kind == "O"}
        ours = [texts[j] for j in texts if j in needed]
        mark = reading.decimal or vote_on_decimal(ours) or vote_on_decimal(texts.values())
        self.reading = replace(reading, decimal=mark or settle_decimal(ours, reading))
        is_first = first == 0
        for j in sorted(used):
            if role := self._sort(j, is_first):
                self.aside[role].append(j)
            is_first &= role == "empty"

    def _name(self, j: int) -> str:
        return self.titles[j] or f"column {j + 1}"

    def _shown(self, j: int) -> str:
        return quoted(self.titles[j] or j + 1)

    def _record(self, columns: list[int], reason: str) -> Aside:
        return Aside("column", [j + 1 for j in columns], reason, [self.titles[j] for j in columns])

    def _sort(self, j: int, is_first: bool) -> str | None:
        """Add column ``j`` to the data, or return what else it is."""
        column, is_variable = self.grid.columns[j], j in self.variables
        if is_variable and j in self.factors:
            self._add_factor(j)
        elif is_text(column, self.reading.na) and not (j in self.kept and self.reading.only):
            if not (is_variable and self._is_factor(j, is_first)):
                return "text"
            self._add_factor(j)
        elif is_variable or column.dtype.kind == "f":
            return self._sort_numbers(j, is_first and j not in self.kept)
        return None

    def _sort_numbers(self, j: int, is_first: bool) -> str | None:
        grid, reading, shown, role = self.grid, self.reading, self._shown(j), None
        values, unit = _convert(grid.columns[j], grid.rows, shown, reading)
        may_be_filled = reading.only and self.titles[j] and j in self.variables
        if np.isnan(values[0]) and np.isnan(values).all() and not may_be_filled:
            return "empty"
        if is_first and reading.samples:
            role = _role_of_first(values.real, grid.columns[j + 1 : j + 21], reading)
        if grid.names and not role and j not in self.kept:
            role = _role_by_name(grid.names[j], values.real, is_first, reading)
        if j not in self.variables or (role and not (role == _CLASSES and self.has_factors)):
            return role
        if role:
            self._add_factor(j)
            grid.notes.append(f"read column {shown} as a factor (--keep reads it as amounts)")
            return None
        self.data[j] = values
        if unit is not None:
            self.units[j + 1] = unit
        if is_first and len(values) >= 5 and _counts_rows(values):
            undo = f"{reading.prefix}ignore {shown} leaves it out"
            grid.notes.append(f"column {shown} counts the rows, and is read as data ({undo})")
        return None

    def _is_factor(self, j: int, is_first: bool) -> bool:
        """Whether text is a factor. It names the rows if a level has under two on average."""
        if j in self.kept and not self.has_factors:
            raise Unreadable(
                f"column {self._shown(j)} holds text, and only the columns that subset reads can "
                "be factors; write it as numbers, or leave it out of --keep and --include."
            )
        if not self.has_factors or j in self.kept:
            return j in self.kept
        labels = list(filter(None, as_levels(self.grid.as_written(j), self.reading.na)))
        is_index = is_first and self.grid.names and not self.titles[j]
        repeat = len(set(labels)) <= max(2, len(labels) / 2)
        return not is_index and (repeat or self.reading.every_row)  # New rows may be few.

    def _add_factor(self, j: int) -> None:
        """Code each label by its place among the sorted levels, and a gap as -1."""
        labels = as_levels(self.grid.as_written(j), self.reading.na)
        levels = self.levels[j + 1] = sorted(set(labels) - {""})
        if all(level.isdecimal() for level in levels):
            levels.sort(key=float)
        codes = {level: float(code) for code, level in enumerate(levels)}
        self.data[j] = np.array([codes.get(label, -1.0) for label in labels])
        spellings: dict[str, str] = {}
        for level in () if j in self.factors or self.reading.every_row else levels:
            plain = " ".join(unicodedata.normalize("NFKC", level).casefold().split()).rstrip(".")
            if (other := spellings.setdefault(plain, level)) != level:
                raise Unreadable(
                    f"column {self._shown(j)} has both {quoted(other)} and {quoted(level)}; spell "
                    f"them alike, or pass --factor {self._shown(j)} if they are different levels."
                )

    def _read_apart(self, word: str, column: np.ndarray) -> np.ndarray | list[str]:
        """Return cells that are set apart as numbers or, if they are text, as labels."""
        j, reading = self.apart.get(word), self.reading
        if j not in self.factors and not is_text(column, reading.na):
            try:
                rows = np.arange(1, len(column) + 1) if j is None else self.grid.rows
                return _convert(column, rows, quoted(word), reading)[0]
            except Unreadable:
                if reading.predictors:
                    raise
        return as_levels(column, reading.na)

    def _explain(self) -> None:
        """Add notes on the columns. Refuse a table with no data, and a matrix with a hole."""
        grid, reading = self.grid, self.reading
        units = [f"{quoted(u)} in column {self._shown(j - 1)}" for j, u in self.units.items() if u]
        if units:
            grid.notes.append(f"read the numbers without their units: {listing(units, write=str)}")
        inner = range(min(self.data, default=0), max(self.data, default=0))
        for role, columns in self.aside.items():
            # A nameless empty column at either edge is only a margin or a trailing separator.
            told = [j for j in columns if role != "empty" or self.titles[j] or j in inner]
            if not (told := [j for j in told if j in self.variables]):
                continue
            if role == "empty" and not reading.samples:  # Later atoms would move up a place.
                where, flag = listing(told, write=self._shown), f"{reading.prefix}ignore"
                raise Unreadable(f"column {where} is empty; fill it, or leave it out with {flag}.")
            undo = "--keep reads it as data" * (reading.samples and role not in ("text", "empty"))
            if role == "text" and self.has_factors:
                undo = "it names the rows, and --factor reads it as data"
            grid.set_aside(self._record(told, role), undo)
        if not self.data:
            causes = "".join(f"; {note}" for note in grid.notes)
            raise Unreadable(f"no column holds data{causes}; check the file, or pass --sep.")

    def _labels(self) -> list[str] | None:
        """Return the first column that was set aside, preferring names to row numbers.

        New samples are labelled only by a column that tells them apart and is no part of the model.
        """
        reading = self.reading
        ranked = sorted(
            (role in (_ROW_NUMBERS, _SAVED_INDEX), j)
            for role, columns in self.aside.items()
            for j in columns
            if role != "empty" and not (role == _CLASSES and reading.every_row)
            if not (reading.predictors and j in self.apart.values())
        )
        is_strict = reading.every_row and not reading.transpose
        for _, j in ranked:
            labels = list(map(as_label, self.grid.as_written(j)))
            is_own = loose_text(self.titles[j]) not in reading.not_labels
            if not is_strict or (is_own and len({"", *labels}) > len(labels)):
                return labels
        return None

    def matrix(self) -> FileMatrix:
        """Return the data, with all that the table says about them."""
        self._explain()
        grid, reading = self.grid, self.reading
        apart = {word: grid.columns[j] for word, j in self.apart.items()}
        for row in grid.above if reading.transpose else ():
            if row and (name := clean_name(row[0])) in reading.set_apart:
                apart[name] = np.array(padded(row, grid.width), object)[list(self.data)]
        return FileMatrix(
            grid.path,
            np.array(list(self.data.values())).T,
            grid.names and list(map(self._name, self.data)),
            self._labels(),
            rows=grid.rows,
            columns=np.array(list(self.data)) + 1,
            notes=tuple(grid.notes),
            set_aside=tuple(grid.aside),
            apart={word: self._read_apart(word, column) for word, column in apart.items()},
            titles={word: self._name(j) for word, j in self.apart.items()},
            levels=self.levels,
            units=self.units,
            unit_row={j: str(cell).strip() for j, cell in enumerate(grid.units, 1)},
            marks=(reading.sep, reading.decimal),
        )
