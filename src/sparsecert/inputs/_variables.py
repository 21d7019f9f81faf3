"""A table's variables, which users give by name or by position."""

import bisect
import difflib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral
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


class NotFound(ValueError):
    """A name or a position that a table does not have."""


class Columns:
    """Finds the ``size`` variables of ``table``, or what else the ``noun`` says.

    Users know them by ``names``, and by rising ``numbers`` that by default count from 0.
    """

    def __init__(
        self,
        size: int,
        names: Sequence[Hashable] | None = None,
        table: str = argument("X"),
        numbers: Any = None,
        noun: str = "variable",
    ) -> None:
        self._size, self._names, self._table, self._noun = size, names or (), table, noun
        self._numbers = range(size) if numbers is None else numbers
        self._kind = "row" if noun == "row" else "column"
        self._places: dict[Hashable, list[int]] = defaultdict(list)
        self._alike: dict[str, list[int]] = defaultdict(list)

    def find(self, variables: Variables | None, name: str) -> np.ndarray:
        """Return the sorted positions, each once, of the variables in the argument ``name``."""
        if variables is None:
            variables = ()
        elif isinstance(variables, str) or not isinstance(variables, Iterable):
            variables = [variables]
        found = {self.find_one(variable, argument(name)) for variable in variables}
        return np.array(sorted(found), dtype=np.intp)

    def find_constraints(
        self, include: Variables | None, exclude: Variables | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions that a support must have, and those that it must not."""
        required, barred = self.find(include, "include"), self.find(exclude, "exclude")
        if len(both := np.intersect1d(required, barred)):
            fault = "{include} and {exclude} both hold {}; name each variable in only one of them."
            raise ValueError(phrase(fault, name_columns(both, self._names or None)))
        if len(barred) == self._size:
            fault = "Every column of {} is in {exclude}; leave at least one."
            raise ValueError(phrase(fault, self._table))
        return required, barred

    def find_typed(self, texts: Iterable[str], flag: str) -> list[int]:
        """Return the positions of what is typed for a flag. A name stands for all that share it."""
        typed = [variable for text in texts for variable in self.split(text).values()]
        return [j for variable in typed for j in self._find_all(variable, flag)]

    def split(self, text: str) -> dict[str, Hashable]:
        """Return the name or number that each word means. A name beats a number and a comma."""
        found: dict[str, Hashable] = {}
        for word in [text] if self._named(text) else map(str.strip, text.split(",")):
            spellings = {self._names[j] for j in self._alike.get(loose_text(word).casefold(), ())}
            name = spellings.pop() if len(spellings) == 1 else word  # Letter case need not match.
            found[word] = int(word) if word.isdecimal() and not self._named(word) else name
        return found

    def find_one(self, variable: Any, holder: str) -> int:
        """Return the position of the one variable with this name or number."""
        first, *others = self._find_all(variable, holder)
        if others:
            shared = [int(self._numbers[j]) for j in (first, *others)]
            fault = "{} holds {}, the name of {}s {}; pass a position, or rename them."
            raise NotFound(phrase(fault, holder, quoted(variable), self._kind, shared))
        return first

    def _named(self, label: Any) -> list[int]:
        for j, name in enumerate(() if self._places else self._names):
            self._places[name].append(j)
            self._alike[loose_text(name).casefold()].append(j)
        if isinstance(label, Hashable) and label in self._places:
            return self._places[label]
        alike = self._alike.get(loose_text(label).casefold(), ())
        return [j for j in alike if loose_text(self._names[j]) == loose_text(label)]

    def _find_all(self, variable: Any, holder: str) -> list[int]:
        if isinstance(variable, bool | np.bool_):
            remedy = "pass names or positions, such as np.flatnonzero(mask)"
            raise TypeError(phrase("{} holds Booleans; {}.", holder, remedy))
        if isinstance(variable, Integral):
            return [self._numbered(int(variable), holder)]
        if places := self._named(variable):
            return places
        if known := list(map(str, self._names)):
            example = quoted(closest(str(variable), known) or known[0])
            fault = phrase("which is not in {}; it has names such as {}", self._table, example)
        else:
            fault = phrase("and {} has no {} names; pass positions", self._table, self._kind)
        raise NotFound(phrase("{} holds {}, {}.", holder, quoted(variable), fault))

    def _numbered(self, number: int, holder: str) -> int:
        first, last = int(self._noun != "variable"), int(self._numbers[-1])
        if not first <= number <= last:
            size = counted(last + 1 - first, self._noun)
            fault = "{} holds position {}, and {} has {}; pass positions from {} to {}."
            raise NotFound(phrase(fault, holder, number, self._table, size, first, last))
        at = bisect.bisect_left(self._numbers, number)
        if self._numbers[at] != number:
            fault = f"{self._noun} {number}, which is not among the data; leave it out"
            raise NotFound(f"{holder} holds {fault}.")
        return at
