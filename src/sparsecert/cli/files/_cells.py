"""Numbers as people and spreadsheets spell them."""

import math
import numbers
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from sparsecert.cli.files._table import Unreadable
from sparsecert.messages._wording import quoted

MISSING = frozenset(
    ["", "-", "--", "—", ".", "..", "?", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "none"]
    + [f"#{error}" for error in ("n/a", "div/0!", "value!", "ref!", "num!", "name?", "null!")]
)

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
        if cell is None:
            return Number(math.nan)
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


def parse_either(cell: Any) -> Number | None:
    """Return the number in a cell under whichever decimal mark makes it one."""
    return parse(cell, ".") or parse(cell, ",")


def is_missing(number: Number) -> bool:
    """Return whether a cell was empty, or said that its value is not known."""
    return number.value != number.value


def is_number(cell: Any) -> bool:
    """Return whether a cell holds a value, under either decimal mark."""
    number = parse_either(cell)
    return number is not None and not is_missing(number)


def is_blank(cell: Any) -> bool:
    """Return whether nothing at all is written in a cell."""
    return isinstance(cell, str) and not cell.strip()


def is_filled(cell: Any) -> bool:
    """Return whether a cell holds anything but spaces, None or NaN."""
    return cell is not None and cell == cell and not is_blank(cell)


def clean_name(cell: Any) -> str:
    """Return a name without the spaces around it, and with its accents composed."""
    text = str(cell).strip().removesuffix(" 00:00:00")
    return unicodedata.normalize("NFC", text.strip("\ufeff\0"))


def as_label(cell: Any) -> str:
    """Return a cell as the label of its row."""
    text = str(cell).removesuffix(".0") if isinstance(cell, float) else cell
    return clean_name(text) if is_filled(cell) else ""


def spread(cells: Sequence[Any]) -> Sequence[Any]:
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


def settle_decimal(columns: Sequence[Any], sep: str | None) -> str:
    """Return the decimal mark. With no evidence it is a point, unless that would be a guess."""
    if mark := vote_on_decimal(columns):
        return mark
    doubtful = ".," if sep == ";" else ","  # Semicolons suggest a country where 1.234 is whole.
    for cell in _marked(columns):
        point, comma = parse(cell, "."), parse(cell, ",")
        if point and comma and not is_missing(point) and any(mark in cell for mark in doubtful):
            raise Unreadable(
                f"{quoted(cell)} can be {point.value:g} or {comma.value:g}; "
                "name the decimal mark with --decimal point or --decimal comma."
            )
    return "."
