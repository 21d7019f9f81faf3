"""Numbers that are no measurements: identifiers, dates, totals and codes for a missing value."""

import re
from collections.abc import Sequence

import numpy as np

from sparsecert.cli.files._head import is_whole, mostly_fractions, rises
from sparsecert.cli.files._table import Reading

TOTAL = re.compile(r"(grand |sub-?)?totals?:?|summe|gesamt|合計", re.IGNORECASE)
SUMMARY = re.compile(rf"{TOTAL.pattern}|sum|mean|average", re.IGNORECASE)
# These are matched with a name's words, in lower case with a space between each two.
_INDEX = re.compile(r"|unnamed \d+|index level \d+")
_COUNTER = re.compile(r"#|no|nr|idx|index|row")
_IDENTIFIER = re.compile(r"sample|subject|patient|id ref|(.* )?id")
_CLASS = re.compile(r"label|class|target|group|cluster|category")
_DATE = re.compile(r"(.* )?(?<!\bto )(date|datum|datetime|timestamp)( .*)?")
_PERIOD = re.compile(r"time|day|week|month|quarter|year")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=I[Dd]$)")
_NINES = re.compile(r"-?99+(\.9+)?|-9")


def counts_rows(values: np.ndarray) -> bool:
    """Return whether values count up from 0 or 1."""
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def role_by_name(name: str, values: np.ndarray, is_first: bool, samples: bool) -> str | None:
    """Return what a column of numbers is, where its name and its values agree on it."""
    words = _WORD_BREAK.sub(" ", name).strip().lower() or name
    if _INDEX.fullmatch(words) and (is_first or counts_rows(values)):
        return "a saved index"
    is_identifier = _IDENTIFIER.fullmatch(words) or (_COUNTER.fullmatch(words) and rises(values))
    if is_identifier and is_whole(values).all():
        return "identifiers" if samples or counts_rows(values) else None
    if samples and _CLASS.fullmatch(words) and is_whole(values).all():
        return "class labels"
    is_date = _DATE.fullmatch(words) and (" " not in words or _may_be_dates(values))
    if samples and (is_date or (_PERIOD.fullmatch(words) and rises(values))):
        return "dates or times"
    return None


def _may_be_dates(values: np.ndarray) -> bool:
    """Whether values are whole, rise, or lie close together far from zero as clock times do."""
    known = values[~np.isnan(values)]
    return bool(is_whole(known).all() or rises(known) or 1000 < known.max() < 1.5 * known.min())


def role_of_first(values: np.ndarray, others: Sequence[np.ndarray], reading: Reading) -> str | None:
    """Return what the first column of a table of samples is, by its values and a few others'."""
    if counts_rows(values) and len(values) >= 10:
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


def ends_in_sums(values: np.ndarray) -> bool:
    """Whether the last row is the sum of the others, to the few digits that a total is shown in."""
    if len(values) < 5 or values.shape[1] < 2:
        return False
    above, last = values[:-1, :50], values[-1, :50]
    size = np.abs(np.nan_to_num(above)).sum(axis=0)
    close = np.abs(np.nansum(above, axis=0) - last) <= 1e-3 * np.abs(last) + 1e-12 * size
    return bool(close.all() and np.count_nonzero(last) > 1)


def missing_codes(values: np.ndarray) -> dict[str, list[int]]:
    """Return each number made of nines that lies far from the rest of a column, and the columns."""
    codes: dict[str, list[int]] = {}
    for extremes in (np.fmin.reduce(values), np.fmax.reduce(values)):
        for j, extreme in enumerate(extremes.tolist()):
            if _NINES.fullmatch(code := f"{extreme:.15g}"):
                rest = values[np.isfinite(values[:, j]) & (values[:, j] != extreme), j]
                if len(rest) > 2 and np.abs(rest - extreme).min() > 3 * rest.std():
                    codes.setdefault(code, []).append(j)
    return codes
