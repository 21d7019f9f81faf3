"""Missing values in a file's matrix: where they are, what to do, and numbers that mean one."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from sparsecert.cli.files._cells import as_reals
from sparsecert.cli.files._table import FileMatrix
from sparsecert.inputs._arrays import Nonfinite, find_nonfinite, is_sparse, is_stored
from sparsecert.messages._wording import counted, listing

Data = TypeVar("Data", bound=FileMatrix)

MISSING_RULES = ("error", "drop_rows", "drop_columns", "mean", "median", "pairwise")
_NINES = re.compile(r"-?99+(\.9+)?|-9")
_HUGE = 1e20  # Fill values of floating-point formats, such as 1e30, are at least this large.


def _describe(data: FileMatrix, found: Nonfinite) -> str:
    """Say which columns hold such entries, and where in the file the first one is."""
    across, down = data.noun(variables=False), data.noun(variables=True)
    names = [data.names[j] if data.names else data.columns[j] for j in found.columns]
    return f"{down} {listing(names, 10)}, first in {across} {data.rows[found.first[0]]}"


def find_missing(data: FileMatrix, remedy: str | None) -> Nonfinite | None:
    """Return where values are missing. Refuse infinity, and them too if there is a ``remedy``."""
    found = find_nonfinite(data.values)
    if infinite := found.get("infinity"):
        raise ValueError(f"{data.path}: infinity in {_describe(data, infinite)}; correct it.")
    if (gaps := found.get("NaN")) and remedy:
        count = counted(gaps.n_entries, "missing value")
        raise ValueError(f"{data.path}: {count} (NaN) in {_describe(data, gaps)}; {remedy}.")
    return gaps


def settle_missing(data: Data, rule: str, rules: Sequence[str] = (), least: int = 2) -> Data:
    """Refuse or drop the missing values of samples by variables, as one of ``rules`` says.

    Under a rule that is the library's they stay, with a note. At ``least`` so many samples remain.
    """
    rules = rules or (MISSING_RULES[:-1] if data.reading.predictors else MISSING_RULES)
    remedies = ", ".join(other.replace("_", "-") for other in rules if other != "error")
    remedy = "pass --missing " + " or ".join(remedies.rsplit(", ", 1))
    gaps = find_missing(data, remedy if rule == "error" else None)
    if gaps is None:
        return data
    where, count = _describe(data, gaps), counted(gaps.n_entries, "missing value")
    if rule in ("drop_rows", "drop_columns"):
        variables = rule == "drop_columns"
        lost = (gaps if variables else find_nonfinite(data.values.T)["NaN"]).columns
        noun, size = ("variable", len(data.columns)) if variables else ("sample", len(data.rows))
        if size - len(lost) < (1 if variables else least):
            fault = f"only {size - len(lost)} of the {noun}s are complete"
            raise ValueError(f"{data.path}: {fault}; choose another rule for --missing.")
        data = data.without(lost, "missing values", variables=variables)
        return data.noting(f"dropped {counted(len(lost), noun)} with missing values ({where}).")
    if rule == "pairwise":
        return data.noting(f"took each covariance from the complete pairs, for {count} ({where}).")
    return data.noting(f"filled {count} with the {rule} ({where}).")


def refuse_missing_codes(data: FileMatrix, unused: Sequence[int] = ()) -> None:
    """Stop at a number that may stand for a missing value, unless the user has said which it is."""
    if is_sparse(data.values) or is_stored(data.values) or data.values.dtype.kind == "b":
        return
    kept = as_reals(data.reading.keep_values)
    names: list[Any] = list(data.names or data.columns.tolist())
    for j in (*unused, *np.flatnonzero(np.isin(data.columns, list(data.levels)))):
        names[j] = None
    apart = {word: c for word, c in data.apart.items() if isinstance(c, np.ndarray) and c.ndim == 1}
    parts = [(data.values, names), *((c[:, None], [data.title(w)]) for w, c in apart.items())]
    for values, titles in parts:
        for code, columns in _missing_codes(values.real).items():
            named = [titles[j] for j in columns if titles[j] is not None]
            if named and code not in kept:
                text = repr(code).removesuffix(".0")
                raise ValueError(
                    f"{data.path}: {text} stands apart from the other numbers in "
                    f"{data.noun(variables=True)} {listing(named)}; pass --na {text} if it means "
                    f"missing, or --keep-value {text} if it is data."
                )


def _missing_codes(values: np.ndarray) -> dict[float, list[int]]:
    """Return each number that may stand for a missing value, with the columns where it does.

    Such a code is made of nines, or is huge, or is negative and either whole or below -99. It
    stands apart from the rest of its column, and is more frequent there than its neighbours at ±1
    are in the table.
    """
    columns, counts = defaultdict(list), Counter[float]()
    low, high = np.fmin.reduce(values).astype(float), np.fmax.reduce(values).astype(float)
    for extremes in (low, high):
        may_be = (np.abs(extremes) >= 99) | ((extremes == np.round(extremes)) & (extremes < 0))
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
