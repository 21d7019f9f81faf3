"""A table's variables, which users give by name or by position."""

import difflib
import numbers
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from sparsecert.messages._errors import argument, phrase
from sparsecert.messages._wording import MAX_PRINTED, counted, listing, quoted

Names = tuple[Hashable, ...] | None
Variables = Iterable[Hashable] | str | int


def pick_names(names: Sequence[Hashable] | None, index: Iterable[int]) -> Names:
    """Return the names at some positions, or None where there are no names."""
    return None if names is None else tuple(names[j] for j in index)


def name_columns(index: Sequence[int] | np.ndarray, names: Sequence[Hashable] | None = None) -> str:
    """Write "column 3" or "columns 'a', 'b' and 7 more"."""
    return f"column{'s' * (len(index) > 1)} {listing(pick_names(names, index) or index)}"


def name_text(name: Any) -> str:
    """Return the text by which a name is compared. It is the same once the name is saved."""
    if isinstance(name, tuple):
        return " ".join(map(name_text, name))
    return name.decode(errors="backslashreplace") if isinstance(name, bytes) else str(name)


def loose_text(name: Any) -> str:
    """Return a name's text without the differences that writing and reading a file can make."""
    text = unicodedata.normalize("NFC", name_text(name).strip().strip("\ufeff\0"))
    if text.lower() in ("true", "false"):
        return text.title()
    whole = text.removesuffix(".0")
    return whole if whole.lstrip("-").isdecimal() else text.replace(" 00:00:00", "")


def same_names(fitted: Sequence[Hashable], given: Sequence[Hashable]) -> bool:
    """Whether a table has the fit's columns in the fit's order, by :func:`match_names`."""
    try:
        every = list(range(len(fitted)))
        return len(given) == len(fitted) and match_names(fitted, every, given) == every
    except ValueError:
        return False


def match_names(
    fitted: Sequence[Hashable],
    used: Iterable[int],
    given: Sequence[Hashable],
    table: str = argument("table"),
) -> list[int]:
    """Return where the ``used`` columns of a fit are among the ``given`` names.

    This is the one rule for matching names. Equal lists match by position. Otherwise a name matches
    by its text or, failing that, its loose text, and only if that is unique on both sides.
    """
    if list(map(name_text, fitted)) == list(map(name_text, given)):
        return list(used)
    found: dict[int, int | None] = dict.fromkeys(used)
    for text in (name_text, loose_text):
        ours, theirs = Counter(map(text, fitted)), Counter(map(text, given))
        places = {text(name): at for at, name in enumerate(given)}
        for j in [j for j, at in found.items() if at is None]:
            key = text(fitted[j])
            if theirs[key] and max(ours[key], theirs[key]) > 1:
                holder = table if theirs[key] > 1 else "The fit"
                fault = "{} holds several columns named {}; rename them, so that they can match."
                raise ValueError(phrase(fault, holder, quoted(key)))
            found[j] = places.get(key)
    if absent := [name_text(fitted[j]) for j, at in found.items() if at is None]:
        close = closest(absent[0], set(map(name_text, given)).difference(map(name_text, fitted)))
        hint = f" (the nearest is {quoted(close)})" if close else ""
        fault = "{} lacks {}, which the model uses; add or rename columns to match{}."
        raise ValueError(phrase(fault, table, listing(absent, MAX_PRINTED), hint))
    return [at for at in found.values() if at is not None]


def closest(name: str, known: Iterable[str]) -> str | None:
    """Return the known name that is most like this one in any letter case, if one is near."""
    folded = {other.casefold(): other for other in known}
    close = difflib.get_close_matches(name.casefold(), folded, n=1)
    return folded[close[0]] if close else None


class Columns:
    """Finds variables in ``table``, which has ``size`` of them and counts from ``first``."""

    def __init__(
        self,
        size: int,
        names: Sequence[Hashable] | None = None,
        table: str = argument("X"),
        first: int = 0,
        noun: str = "variable",
    ) -> None:
        self._size, self._names, self._table, self._first = size, names, table, first
        self._noun = noun
        self._places: dict[Hashable, list[int]] = {}
        self._texts: dict[str, list[int]] = {}

    def find(self, variables: Variables | None, name: str) -> np.ndarray:
        """Return the sorted positions, each once, of the variables in the argument ``name``."""
        if variables is None:
            variables = ()
        elif isinstance(variables, str) or not isinstance(variables, Iterable):
            variables = [variables]
        found = {self._find_one(variable, argument(name)) for variable in variables}
        return np.array(sorted(found), dtype=np.intp)

    def find_constraints(
        self, include: Variables | None, exclude: Variables | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions that a support must have, and those that it must not."""
        required, barred = self.find(include, "include"), self.find(exclude, "exclude")
        if len(both := np.intersect1d(required, barred)):
            fault = "{include} and {exclude} both hold {}; name each variable in only one of them."
            raise ValueError(phrase(fault, name_columns(both, self._names)))
        if len(barred) == self._size:
            fault = "Every column of {} is in {exclude}; leave at least one."
            raise ValueError(phrase(fault, self._table))
        return required, barred

    def find_typed(self, texts: Iterable[str], flag: str) -> list[int]:
        """Return the positions of variables typed singly or with commas. A name beats a number."""
        found = []
        for text in texts:
            for word in [text] if self._named(text) else map(str.strip, text.split(",")):
                is_position = word.isdecimal() and not self._named(word)
                found.append(self._find_one(int(word) if is_position else self._spelt(word), flag))
        return found

    def _spelt(self, word: str) -> Hashable:
        """Return the one name that differs from a typed word in letter case alone, or the word."""
        alike = {name for name in self._names or () if str(name).casefold() == word.casefold()}
        return alike.pop() if len(alike) == 1 else word

    def find_name(self, label: Any, holder: str) -> int:
        """Return the position of the one variable with this name, which may be a number."""
        places = self._named(label)
        if len(places) == 1:
            return places[0]
        if places:
            fault = phrase("the name of columns {}; pass a position, or rename them", places)
        elif self._names:
            known = [str(name) for name in self._names]
            example = quoted(closest(str(label), known) or known[0])
            fault = phrase("which is not in {}; it has names such as {}", self._table, example)
        else:
            kind = "row" if self._noun == "row" else "column"
            fault = phrase("and {} has no {} names; pass positions", self._table, kind)
        raise ValueError(phrase("{} holds {}, {}.", holder, quoted(label), fault))

    def _named(self, label: Any) -> list[int]:
        if not self._places:
            for j, name in enumerate(self._names or ()):
                self._places.setdefault(name, []).append(j)
        if isinstance(label, Hashable) and label in self._places:
            return self._places[label]
        if not self._texts:
            for j, name in enumerate(self._names or ()):
                self._texts.setdefault(loose_text(name), []).append(j)
        return self._texts.get(loose_text(label), [])

    def _find_one(self, variable: Any, holder: str) -> int:
        if isinstance(variable, bool | np.bool_):
            remedy = "pass names or positions, such as np.flatnonzero(mask)"
            raise TypeError(phrase("{} holds Booleans; {}.", holder, remedy))
        if not isinstance(variable, numbers.Integral):
            return self.find_name(variable, holder)
        if 0 <= (position := int(variable) - self._first) < self._size:
            return position
        has = phrase("{} has {}", self._table, counted(self._size, self._noun))
        remedy = f"pass positions from {self._first} to {self._first + self._size - 1}"
        raise ValueError(phrase("{} holds position {}, and {}; {}.", holder, variable, has, remedy))
