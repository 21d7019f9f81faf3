"""The first rows of a text file or a sheet, and what kind of row each is."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sparsecert.cli.files._cells import is_blank, is_missing, parse_either
from sparsecert.cli.files._rows import Row, extent, is_comment
from sparsecert.cli.files._table import Unreadable

_EMPTY, _TEXT, _NUMBER = "empty", "text", "number in "
_LOOSE_FRACTION = re.compile(r"(?<![\w.])\d+[.,]\d+(?![\w.])")


class Head:
    """The first rows, each measured against the columns that hold numbers further down."""

    def __init__(self, rows: Sequence[Row], na: Sequence[str]) -> None:
        self.rows = rows
        longest = max(map(extent, rows))
        # Both ends of a wide table tell as much as all of it.
        self.columns = sorted({*range(min(longest, 40)), *range(max(0, longest - 10), longest)})
        kinds = [[_kind(self.cell(i, j), na) for j in self.columns] for i in range(len(rows))]
        counts = [
            0 if is_comment(row) else sum(kind.startswith(_NUMBER) for kind in of_row)
            for row, of_row in zip(rows, kinds, strict=True)
        ]
        most = max(counts)
        if most == 0:
            raise Unreadable("no row of numbers was found; check the file, or pass --sep.")
        self.full = [i for i, count in enumerate(counts) if 2 * count > most]
        self.width = Counter(len(rows[i]) for i in reversed(self.full)).most_common(1)[0][0]
        self.reach = max(extent(rows[i]) for i in self.full if len(rows[i]) == self.width)
        usual = {}
        for at, j in enumerate(self.columns):
            seen = Counter(kinds[i][at] for i in reversed(self.full) if kinds[i][at] != _EMPTY)
            if seen:
                usual[j] = at, seen.most_common(1)[0][0]
        self.used = list(usual)
        self.numeric = [j for j in usual if usual[j][1] != _TEXT]
        self.fits: list[list[int]] = []
        self.misfits: list[list[int]] = []
        for row, of_row in zip(rows, kinds, strict=True):
            filled = [j for j in self.numeric if of_row[usual[j][0]] != _EMPTY]
            fits = [j for j in filled if of_row[usual[j][0]] == usual[j][1] and not is_comment(row)]
            self.fits.append(fits)
            self.misfits.append([j for j in filled if j not in fits])
        self.body = next((i for i in self.full if not self.is_wording(i)), self.full[-1])

    def cell(self, i: int, j: int) -> Any:
        return self.rows[i][j] if j < len(self.rows[i]) else ""

    def numbers(self, i: int) -> np.ndarray:
        return _real(self.cell(i, j) for j in self.fits[i])

    def is_wording(self, i: int) -> bool:
        """Whether a row is a title, names or units, and not data with a damaged number."""
        words = [str(self.cell(i, j)) for j in self.misfits[i]]
        if is_comment(self.rows[i]):
            return True
        if len(words) == 1 and _LOOSE_FRACTION.search(words[0]):
            return not self.fits[i] and len(self.used) > 1 and extent(self.rows[i]) == 1
        if len(words) > len(self.fits[i]):
            return True
        numbers = self.numbers(i)  # As in "id,2020,2021".
        return bool(words and is_whole(numbers).all() and rises(numbers))

    def starts_with_labels(self, first: int) -> bool:
        """Whether the first column, from row ``first`` on, holds text or distinct integers."""
        if self.used[0] not in self.numeric:
            return True
        values = _real(self.cell(i, self.used[0]) for i in self.full if i >= first)
        return bool(is_whole(values).all()) and len(set(values)) == len(values)

    def is_one_short(self, i: int) -> bool:
        """Whether a row names every column but the first, as R writes it."""
        return 0 < extent(self.rows[i]) == len(self.rows[i]) == self.reach - 1

    def is_level(self, i: int) -> bool:
        """Whether a row above the data has words over the numbers, as a title has not."""
        return extent(self.rows[i]) > self.numeric[0] and not is_comment(self.rows[i])

    def covers_columns(self, i: int) -> bool:
        """Whether a row has enough cells to be the header rather than a title."""
        if is_comment(self.rows[i]):
            return extent(self.rows[i]) == self.reach > 1
        if self.is_one_short(i) and self.starts_with_labels(i + 1):
            return True
        named = self.used[1:] or self.used  # The corner may be empty.
        return 2 * sum(not is_blank(self.cell(i, j)) for j in named) > len(named)


def _kind(cell: Any, na: Sequence[str]) -> str:
    number = parse_either(cell)
    if number is None:
        return _EMPTY if str(cell).strip() in na else _TEXT
    return _EMPTY if is_missing(number) else _NUMBER + number.unit


def _real(cells: Iterable[Any]) -> np.ndarray:
    return np.array([number.value.real for number in map(parse_either, cells) if number])


def is_whole(values: np.ndarray) -> np.ndarray:
    """Return whether each value is a whole number."""
    return values == np.round(values)


def mostly_fractions(lines: Sequence[np.ndarray]) -> bool:
    """Return whether few of the numbers in some rows or columns are whole."""
    return bool(is_whole(np.concatenate(lines)).mean() < 0.2)


def rises(values: np.ndarray) -> bool:
    """Return whether each value is above the one before."""
    return bool((np.diff(values) > 0).all())


def rises_evenly(values: np.ndarray) -> bool:
    """Return whether the values rise in equal steps."""
    steps = np.diff(values)
    return len(values) > 1 and rises(values) and np.allclose(steps, steps[0], atol=0)
