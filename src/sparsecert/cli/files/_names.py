"""The names of a file's rows and columns: made distinct, and found as the user types them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from sparsecert.cli.files._cells import clean_name
from sparsecert.cli.files._table import Reading, Unreadable
from sparsecert.inputs._variables import Columns, closest, loose_text
from sparsecert.messages._wording import listing, quoted


def clean_names(written: Sequence[str]) -> list[str]:
    """Return names without stray spaces, except those that nothing else tells apart."""
    forms = Counter(map(clean_name, set(written)))
    pairs = zip(map(clean_name, written), written, strict=True)
    return [name if clean and forms[clean] > 1 else clean for clean, name in pairs]


def column_titles(names: Sequence[str] | None, width: int, reading: Reading) -> list[str] | None:
    """Return a name for each column. A saved model is matched with them as they are written."""
    if names is None:
        return None
    titles = (
        [name if name.strip() else "" for name in names] if reading.only else clean_names(names)
    )
    return titles + [""] * (width - len(titles))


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
    """Return the names' loose text, and that of which :func:`distinct` may have made them."""
    return {loose_text(text) for name in names for text in (name, re.sub(r" \(\d+\)$", "", name))}


def find_factors(titles: Sequence[str], reading: Reading) -> set[int]:
    """Return the indices of the columns that are factors whatever they hold."""
    if reading.only:
        wanted = with_repeats(reading.factor)
        return {j for j, title in enumerate(titles) if wanted and loose_text(title) in wanted}
    if reading.factor and reading.transpose:
        raise Unreadable("--factor takes a column, and cannot go with --transpose; turn the file.")
    return set(find_places(reading.factor, titles, range(1, len(titles) + 1), "--factor"))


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


def find_needed(wanted: Sequence[str], names: list[str]) -> list[int]:
    """Return the indices of the names that may be a model's. Refuse a file that lacks some."""
    texts = list(map(loose_text, names))
    known, needed = set(distinct(texts)), with_repeats(wanted)
    if absent := [name for name in wanted if loose_text(name) not in known]:
        remedy = "add what is lacking"
        if close := closest(absent[0], sorted(known - needed)):
            remedy += f", or correct a name (the nearest is {quoted(close)})"
        elif len(absent) == len(wanted):
            remedy = "pass --transpose if its variables are in rows, or --header if it has names"
        raise Unreadable(f"it lacks {listing(absent, 10)}, which the model needs; {remedy}.")
    return [j for j, text in enumerate(texts) if text in needed]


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
    for typed in wanted:
        text = typed if typed in (names or ()) else clean_name(typed)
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
