"""Checks on numbers and choices. Each error names the argument and the remedy."""

import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np

from sparsecert.messages._errors import argument, phrase
from sparsecert.messages._wording import listing

EPS = float(np.finfo(np.float64).eps)


def check_count(value: Any, name: str, low: int = 1, high: int | None = None, why: str = "") -> int:
    """Return ``value`` as an integer in [low, high]; ``why`` says what ``high`` is."""
    if isinstance(value, bool) or not isinstance(value, int | numbers.Integral):
        fault = f"must be an integer, not {value!r}; pass a whole number"
        raise TypeError(phrase("{} {}.", argument(name), fault))
    count = int(value)
    if count < low:
        raise ValueError(phrase("{} is too small; pass at least {}.", argument(name, count), low))
    if high is not None and count > high:
        most = phrase("{} ({})", high, why) if why else high
        raise ValueError(phrase("{} is too large; pass at most {}.", argument(name, count), most))
    return count


def check_amount(value: Any, name: str, *, allow_infinite: bool = False) -> float:
    """Return ``value`` as a float that is not negative."""
    if isinstance(value, bool) or not isinstance(value, float | numbers.Real):
        fault = f"must be a number, not {value!r}; pass one that is 0 or more"
        raise TypeError(phrase("{} {}.", argument(name), fault))
    amount = float(value)
    if not amount >= 0 or (math.isinf(amount) and not allow_infinite):
        fault = "is out of range; pass a finite number, 0 or more"
        raise ValueError(phrase("{} {}.", argument(name, amount), fault))
    return amount


def check_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """Return ``value`` if it is one of ``choices``."""
    if not isinstance(value, str) or value not in choices:
        listed = listing(choices, len(choices))
        raise ValueError(phrase("{} is not known; pass one of {}.", argument(name, value), listed))
    return value
