"""What a column says about each sample's colour: a class, or a place on a scale."""

import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

# Tuning: whole numbers with more values than this are amounts, such as ages, and not codes.
_MOST_CODES = 20


class Classes(NamedTuple):
    """Each sample's position in ``names``, or -1 if it has no label or a rare one.

    ``rest`` says which of the two applies to the samples at -1, and is empty if there are none.
    """

    names: list[str]
    which: np.ndarray
    rest: str


def are_amounts(values: np.ndarray) -> bool:
    """Whether values belong on a scale: floats do, unless they are a few repeated whole numbers."""
    if values.dtype.kind != "f":
        return False
    distinct = np.unique(values[np.isfinite(values)])
    are_codes = len(distinct) <= min(_MOST_CODES, len(values) / 2) and not (distinct % 1).any()
    return len(distinct) > 1 and not are_codes


def find_classes(values: np.ndarray, most: int) -> Classes:
    """Return the ``most`` commonest labels in order, with numbers in the order of their values."""
    labels = [_label(value) for value in (values.tolist() if values.dtype.kind == "f" else values)]
    counts = Counter(labels)
    n_blank = counts.pop("", 0)
    names = sorted((name for name, _ in counts.most_common(most)), key=_by_value)
    places = {name: g for g, name in enumerate(names)}
    rest = [f"{len(counts) - most:,} more"] * (len(counts) > most) + ["missing"] * (n_blank > 0)
    return Classes(names, np.array([places.get(label, -1) for label in labels]), ", ".join(rest))


def _label(value: Any) -> str:
    """Return a value's text, which is empty for a missing one."""
    if isinstance(value, float):
        return f"{value:.15g}" if math.isfinite(value) else ""
    return "" if value is None or str(value) in ("<NA>", "NaT") else str(value)


def _by_value(label: str) -> tuple[float, str]:
    is_number = label.removeprefix("-").replace(".", "", 1).isdecimal()
    return float(label) if is_number else math.inf, label
