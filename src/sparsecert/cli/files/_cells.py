"""Numbers as people and spreadsheets spell them."""

import cmath
import math
import numbers
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from sparsecert.cli.files._table import Reading, Unreadable
from sparsecert.inputs._variables import loose_text
from sparsecert.messages._wording import quoted

MISSING = frozenset(
    ["", "-", "--", "—", ".", "..", "?", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "none"]
    + [f"#{error}" for error in ("n/a", "div/0!", "value!", "ref!", "num!", "name?", "null!")]
)
# In text, "None", "-" and "Na" are levels like any other.
_MISSING_TEXT = frozenset(["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL"])

# Not NFKC, which would turn 10² into 102.
_PLAIN = str.maketrans("−–－＋．，’\u00a0\u202f\u2009", "---+.,'   ", "\0\u200b\ufeff")
_MONTH = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|[ap]m$", re.IGNORECASE)


class Number(NamedTuple):
    """A cell's value, NaN if it is missing, and the unit that was written beside it."""

    value: complex
    unit: str = ""


def _patterns(decimal: str, group: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return the patterns of a real and of a complex number with this decimal mark."""
    exponent = r"(?:(?:[eE][-+]?|[dD][-+])\d+)?"
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[ ']\d{{3}})+|(?:[{group}]\d{{3}})+)"
    digits = rf"(?:(?:{grouped}|\d+)(?:[{decimal}]\d+)?|[{decimal}]\d+){exponent}"
    plain = rf"(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    real = (
        rf"(?P<sign>[-+]?) ?(?P<currency>[$€£¥₹]?) ?(?P<late_sign>-?)(?P<digits>{digits})"
        r"(?P<end_sign>-?)(?P<unit> ?[%‰°℃$€£¥₹]\S{0,2}| ?[^\W\d_][^\s\d,;|]{0,9}| [^\W\d_]+\d)?"
    )
    return re.compile(real), re.compile(rf"(?:[-+]?{plain} *[-+] *-?|[-+]?){plain}[ij]")


_PATTERNS = {".": _patterns(".", ","), ",": _patterns(",", ".")}


def parse(cell: Any, decimal: str) -> Number | None:
    """Return the number in a cell, or None if the cell holds something else."""
    if not isinstance(cell, str):
        if isinstance(cell, numbers.Real | Decimal) and not isinstance(cell, bool):
            return Number(float(cell))
        return Number(cell) if isinstance(cell, complex) else None
    if "_" not in cell and (decimal == "." or "." not in cell):
        try:
            return Number(float(cell))
        except ValueError:
            pass
    text = cell.translate(_PLAIN).strip().removeprefix("'")
    if text.lower() in MISSING:
        return Number(math.nan)
    bracketed = text.startswith("(") and text.endswith(")")
    text = text[1:-1].strip() if bracketed else text
    real, imaginary = _PATTERNS[decimal]
    if imaginary.fullmatch(text):
        text = text.replace(" ", "").replace(",", ".").replace("+-", "-").replace("--", "+")
        return Number(complex(text[:-1] + "j"))
    match = real.fullmatch(text)
    if match is None:
        return None
    minus = bracketed + "".join(match.group("sign", "late_sign", "end_sign")).count("-")
    digits = re.sub(rf"[^\d{decimal}eEdD+-]", "", match["digits"]).replace(",", ".")
    unit = match["unit"] or ""
    # "3a" and "1st" are labels, and "31 Jan" is a date; "69.8kg" and "70 kg" are amounts.
    is_label = (unit[:1].isalpha() and "." not in digits) or _MONTH.match(unit.strip())
    if minus > 1 or is_label or unit.strip()[:1].isnumeric():
        return None
    value = float(digits.lower().replace("d", "e"))
    return Number(-value if minus else value, match["currency"] + unit.strip())


def parse_either(cell: Any, likely: str | None = None) -> Number | None:
    """Return the number in a cell under the ``likely`` decimal mark, or else under the other."""
    return parse(cell, likely or ".") or parse(cell, "." if likely == "," else ",")


def as_reals(cells: Iterable[Any], likely: str | None = None) -> np.ndarray:
    """Return the real number in each cell, or NaN."""
    parsed = (parse_either(cell, likely) for cell in cells)
    return np.array([number.value.real if number else math.nan for number in parsed])


def is_number(cell: Any) -> bool:
    """Return whether a cell holds a value, under either decimal mark."""
    number = parse_either(cell)
    return number is not None and not cmath.isnan(number.value)


def is_filled(cell: Any) -> bool:
    """Return whether a cell holds anything but spaces or NaN."""
    return bool(cell.strip()) if isinstance(cell, str) else cell == cell


def as_label(cell: Any) -> str:
    """Return a cell as the label of its row."""
    if isinstance(cell, str):
        return cell.strip(" \t")
    return loose_text(cell) if is_filled(cell) else ""


def as_levels(column: np.ndarray, na: Sequence[str]) -> list[str]:
    """Return the cells of a factor as text, which is empty for a gap."""
    gaps, labels = {*_MISSING_TEXT, *map(loose_text, na)}, list(map(as_label, column))
    levels = {label: loose_text(label) for label in set(labels)}
    return ["" if levels[label] in gaps else levels[label] for label in labels]


def is_text(column: np.ndarray, na: Sequence[str]) -> bool:
    """Return whether words outnumber numbers in a column, with and without their repeats."""
    if column.dtype.kind == "f":
        return False
    filled = list(filter(is_filled, spread(column))) or list(filter(is_filled, column))
    # "<0.5" and "[1.5" are damaged numbers: they call for an error, where text is set aside.
    counts = Counter(c.strip(" []{};<>≤≥~*") for c in map(str, spread(filled)) if c not in na)
    words = [count for cell, count in counts.items() if not parse_either(cell)]
    values = [count for cell, count in counts.items() if is_number(cell)]
    return sum(words) > sum(values) and 2 * len(words) >= len(values)


def with_gaps(values: np.ndarray, reading: Reading) -> np.ndarray:
    """Return the values with NaN for each number that the user says is a missing one."""
    codes = as_reals(filter(is_number, reading.na), reading.decimal).tolist()
    return np.where(np.isin(values, codes), math.nan, values) if codes else values


def spread(cells: Sequence[Any] | np.ndarray) -> Any:
    """Return about 500 cells from all along a sequence."""
    return cells[:: max(1, len(cells) // 500)]


def _marked(columns: Iterable[Iterable[Any]]) -> list[str]:
    """Return a sample of the text that holds a point or a comma."""
    texts = (
        [c for c in cells if isinstance(c, str) and ("." in c or "," in c)] for cells in columns
    )
    return [cell for cells in texts for cell in spread(cells)]


def vote_on_decimal(columns: Iterable[Iterable[Any]]) -> str | None:
    """Return the decimal mark that most cells need, or None if none needs either."""
    readings = ([mark for mark in ".," if parse(cell, mark)] for cell in _marked(columns))
    votes = Counter(marks[0] for marks in readings if len(marks) == 1)
    return max(".,", key=votes.__getitem__) if votes else None


def settle_decimal(columns: Sequence[Any], reading: Reading) -> str | None:
    """Return the decimal mark, or None if no cell has one. Stop where that would be a guess."""
    if mark := vote_on_decimal(columns):
        return mark
    sep, (fit_sep, fit_mark) = reading.sep, reading.fit_marks
    # Commas and semicolons between cells each suggest a country, which may not be the fit's.
    if fit_mark and (sep == fit_sep or sep not in (",", ";")):
        return fit_mark
    ambiguous = ".," if sep == ";" else ","
    for cell in filter(is_number, _marked(columns)):
        point, comma, mark = parse(cell, "."), parse(cell, ","), "."
        if point and comma and any(sign in cell for sign in ambiguous):
            raise Unreadable(
                f"{quoted(cell)} can be {point.value:g} or {comma.value:g}; "
                "name the decimal mark with --decimal point or --decimal comma."
            )
    return mark


def is_whole(values: np.ndarray) -> bool:
    """Return whether all the values are whole numbers."""
    return bool((values == np.round(values)).all())


def mostly_fractions(lines: Sequence[np.ndarray]) -> bool:
    """Return whether few of the numbers in some rows or columns are whole."""
    return len(lines) > 0 and bool(np.mean(np.modf(np.concatenate(lines))[0] == 0) < 0.2)


def rises(values: np.ndarray) -> bool:
    """Return whether each value is above the one before."""
    return bool((np.diff(values) > 0).all())


def repeats(values: np.ndarray) -> int:
    """Return how many values equal an earlier one."""
    return len(values) - len(np.unique(values))
