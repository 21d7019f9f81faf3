"""The names of a file's rows and columns: made distinct, and found as the user types them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from sparsecert.cli.files._table import FileMatrix, Reading, Unreadable
from sparsecert.inputs._variables import Columns, closest, loose_text
from sparsecert.messages._wording import listing, quoted


def clean_name(cell: Any) -> str:
    """Return a name without the spaces around it, and with its accents composed."""
    text = str(cell).strip().removesuffix(" 00:00:00")
    return unicodedata.normalize("NFC", text.strip("\ufeff\0"))


def clean_names(written: Sequence[str], reading: Reading | None = None) -> list[str]:
    """Return names without stray spaces, except those that nothing else tells apart.

    A saved model is matched with them as they are written.
    """
    forms, as_written = Counter(map(clean_name, set(written))), reading and reading.only
    pairs = zip(map(clean_name, written), written, strict=True)
    return [name if clean and (as_written or forms[clean] > 1) else clean for clean, name in pairs]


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


def find_alike(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return the indices of the names that may be a model's, before or after :func:`distinct`."""
    texts = {loose_text(text) for name in wanted for text in (name, re.sub(r" \(\d+\)$", "", name))}
    return [j for j, name in enumerate(names) if texts and loose_text(name) in texts]


def check_needed(wanted: Sequence[str], names: list[str]) -> None:
    """Refuse a file that lacks some of a model's variables."""
    known = set(distinct(list(map(loose_text, names))))
    if absent := [name for name in wanted if loose_text(name) not in known]:
        remedy = "add what is lacking"
        if close := closest(absent[0], sorted(known.difference(map(loose_text, wanted)))):
            remedy += f", or correct a name (the nearest is {quoted(close)})"
        elif len(absent) == len(wanted):
            remedy = "pass --transpose if its variables are in rows, or --header if it has names"
        raise Unreadable(f"it lacks {listing(absent, 10)}, which the model needs; {remedy}.")


def axis(names: Sequence[str] | None, numbers: Any, noun: str) -> Columns:
    """Return what finds a file's rows or columns, by name or by their ``numbers`` in the file."""
    return Columns(len(numbers), names, "the table", numbers, noun)


def find_apart(wanted: Mapping[str, str], among: Columns) -> dict[str, int]:
    """Return the index of each thing to set apart, by the word that was typed for it."""
    return {
        word: among.find_one(variable, flag)
        for text, flag in wanted.items()
        for word, variable in among.split(text).items()
    }


def find_variables(wanted: Sequence[str] | None, data: FileMatrix, flag: str) -> list[int]:
    """Return the columns given by name or by position from 0, singly or with commas between."""
    variables = Columns(len(data.columns), data.names, str(data.path), data.positions)
    return variables.find_typed(wanted or (), flag)
