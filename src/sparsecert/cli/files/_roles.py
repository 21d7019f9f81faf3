"""Columns of numbers that label the rows, and numbers that stand for a missing value."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from sparsecert.cli.files._head import is_whole, mostly_fractions, rises
from sparsecert.cli.files._table import Reading

INDEX, CLASSES = "a saved index", "class labels"
# These are matched with a name's words, in lower case with a space between each two.
_INDEX = re.compile(r"|unnamed \d+|index level \d+|row ?names")
_COUNTER = re.compile(r"#|no|nr|idx|index|row|obs|case")
_IDENTIFIER = re.compile(r"sample|subject|patient|id ref|(.* )?id")
_CLASS = re.compile(r"label|class|target|group|cluster|category")
_DATE = re.compile(r"(.* )?(?<!\bto )(date|datum|datetime|timestamp)( .*)?")
_PERIOD = re.compile(r"time|day|week|month|quarter|year")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=I[Dd]$)")
_NINES = re.compile(r"-?99+(\.9+)?|-9")
_HUGE = 1e20  # Fill values of floating-point formats, such as 1e30, are at least this large.


def counts_rows(values: np.ndarray) -> bool:
    """Return whether values count up from 0 or 1."""
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def role_by_name(name: str, values: np.ndarray, is_first: bool, reading: Reading) -> str | None:
    """Return what a column of numbers is, where its name and its values agree on it."""
    words = _WORD_BREAK.sub(" ", name).strip().lower() or name
    known = values[~np.isnan(values)]
    if _INDEX.fullmatch(words) and (is_first or counts_rows(values)):
        return INDEX
    is_identifier = _IDENTIFIER.fullmatch(words) or (_COUNTER.fullmatch(words) and rises(values))
    if is_identifier and is_whole(values).all():
        return "identifiers" if reading.samples or counts_rows(values) else None
    if not reading.samples:
        return None
    if _CLASS.fullmatch(words) and is_whole(known).all():
        return CLASSES if len(np.unique(known)) <= max(2, min(100, len(known) / 2)) else None
    # Clock times lie close together, far from zero.
    if _DATE.fullmatch(words) and (
        is_whole(known).all() or rises(known) or 1000 < known.max() < 1.5 * known.min()
    ):
        return "dates or times"
    is_time_axis = _PERIOD.fullmatch(words) and rises(values) and not reading.predictors
    return "dates or times" if is_time_axis else None


def role_of_first(values: np.ndarray, others: Sequence[np.ndarray], reading: Reading) -> str | None:
    """Return what the first column of a table of samples is, by its values and a few others'."""
    if counts_rows(values) and len(values) >= 10 and (reading.transpose or not reading.predictors):
        return "row numbers"
    # Where the rows are variables they need names, and this column would be one more sample.
    if not (reading.transpose and others and is_whole(values).all() and not _repeats(values)):
        return None
    stands_out = (
        mostly_fractions(others),
        len(values) >= 8 and rises(values) and not any(map(rises, others)),
        min(map(_repeats, others)) >= 10,
    )
    return "identifiers" if any(stands_out) else None


def _repeats(values: np.ndarray) -> int:
    return len(values) - len(np.unique(values))


def missing_codes(values: np.ndarray) -> dict[float, list[int]]:
    """Return each number that may stand for a missing value, with the columns where it does.

    Such a code is made of nines, or is huge, or is negative and either whole or below -99. It
    stands apart from the rest of its column, and is more frequent there than its neighbours at ±1
    are in the table.
    """
    columns, counts = defaultdict(list), defaultdict[float, int](int)
    low, high = np.fmin.reduce(values).astype(float), np.fmax.reduce(values).astype(float)
    for extremes in (low, high):
        may_be = (np.abs(extremes) >= 99) | (is_whole(extremes) & (extremes < 0))
        for j in np.flatnonzero(may_be & (high - low > 5)).tolist():
            code = float(extremes[j])
            is_nines = bool(_NINES.fullmatch(f"{code:.15g}"))
            if is_nines or code < 0 or _HUGE <= code < np.inf:
                n_entries = int((is_code := values[:, j] == code).sum())
                rest = values[np.isfinite(values[:, j]) & ~is_code, j]
                if len(rest) > 2 and _stands_apart(code, rest, is_nines, n_entries > 1):
                    columns[code].append(j)
                    counts[code] += n_entries
    return {
        code: found
        for code, found in columns.items()
        if abs(code) >= _HUGE
        or counts[code] > sum(np.count_nonzero(values == code + step) for step in (-1, 1))
    }


def _stands_apart(code: float, rest: np.ndarray, is_nines: bool, recurs: bool) -> bool:
    if abs(code) >= _HUGE:
        return bool(0 < np.abs(rest).max() < 1e-8 * abs(code))
    gap, spread = np.abs(rest - code).min(), rest.std() * (1 + 10 / len(rest))  # Few may cluster.
    if code > 0:
        return bool(gap > (3 if recurs else 6) * spread > 0)
    is_only_negative = code <= -9 and rest.min() >= 0
    if is_nines and is_only_negative and (recurs or code <= -99):
        return True
    is_marked = recurs or (code <= -99 and (is_nines or is_only_negative))
    return bool(is_marked and gap > 3 * spread and (spread or is_nines))
