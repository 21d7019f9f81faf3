"""The names of a file's rows and columns: made distinct, and found as the user types them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from sparsecert.cli.files._cells import clean_name
from sparsecert.cli.files._table import Unreadable
from sparsecert.inputs._variables import Columns, closest
from sparsecert.messages._wording import listing, quoted


def distinct(names: list[str]) -> list[str]:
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


def with_repeats(names: Sequence[str]) -> set[str]:
    """Return the names, and those of which :func:`distinct` may have made them."""
    return {*names, *(re.sub(r" \(\d+\)$", "", name) for name in names)}


def find_apart(
    wanted: Mapping[str, str],
    names: Sequence[str] | None,
    numbers: Sequence[int],
    noun: str = "column",
) -> dict[str, int]:
    """Return the index of each thing to set apart, by the word that was typed for it."""
    found = {}
    for text, flag in wanted.items():
        words = [text] if clean_name(text) in (names or ()) else map(str.strip, text.split(","))
        for word in words:
            places = find_places([word], names, numbers, flag, noun=noun)
            if len(places) > 1:
                shared = listing(numbers[at] for at in places)
                raise Unreadable(f"{quoted(word)} names {noun}s {shared}; pass one of the numbers.")
            found[word] = places[0]
    return found


def require_variables(wanted: Sequence[str], names: list[str]) -> None:
    """Refuse a file that lacks some of the variables that a model needs."""
    known = set(distinct(names))
    if absent := [name for name in wanted if name not in known]:
        remedy = (
            "pass --transpose if its variables are in rows, or --header if the names were missed"
        )
        if close := closest(absent[0], sorted(known.difference(wanted))):
            remedy = f"add what is lacking, or correct a name (the nearest is {quoted(close)})"
        elif len(absent) < len(wanted):
            remedy = "add what is lacking"
        raise Unreadable(f"it lacks {listing(absent, 10)}, which the model needs; {remedy}.")


def find_places(
    wanted: Sequence[str],
    names: Sequence[str] | None,
    numbers: Sequence[int],
    flag: str,
    table: str = "the table",
    first: int = 1,
    noun: str = "column",
) -> list[int]:
    """Return the indices of what is given by name, or by its entry in the rising ``numbers``.

    A name stands for all that share it.
    """
    if not wanted:
        return []
    index = {int(number) - first: i for i, number in enumerate(numbers)}
    size = max(index) + 1
    spaced = names and [names[index[at]] if at in index else "" for at in range(size)]
    found = []
    for text in map(clean_name, wanted):
        same = [at for at, name in enumerate(spaced or ()) if name == text and at in index]
        try:
            found += same or Columns(size, spaced, table, first, noun).find_typed([text], flag)
        except ValueError as error:
            raise Unreadable(str(error)) from error
    if absent := set(found).difference(index):
        number = min(absent) + first
        raise Unreadable(
            f"{flag} holds {noun} {number}, which is not among the data; leave it out."
        )
    return [index[at] for at in found]
