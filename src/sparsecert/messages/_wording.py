"""Lists, counts and names, as messages and printed results write them."""

import decimal
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

MAX_PRINTED = 20


def printable(text: object) -> str:
    """Spell out the characters that would steer a terminal or reorder the text around them."""
    return "".join(c if c.isprintable() or _is_spacing(c) else ascii(c)[1:-1] for c in str(text))


def _is_spacing(character: str) -> bool:
    """Whether a character is a kind of space, or a joiner that some scripts are spelt with."""
    return unicodedata.category(character) == "Zs" or character in "\u200c\u200d"


def in_ascii(statement: str) -> str:
    """Spell out the symbols of a formula, which some terminals cannot show."""
    text = unicodedata.normalize("NFKC", re.sub(r"√(\d+)", r"sqrt(\1)", statement))
    return text.translate(str.maketrans({"δ": "delta", "μ": "mu", "−": "-"}))


def quoted(item: object) -> str:
    """Quote text for a message, shortened if it is long. A number stays bare."""
    if not isinstance(item, str):
        return printable(item)
    text = item.strip()
    return f"'{printable(text if len(text) <= 40 else text[:37] + '...')}'"


def listing(items: Iterable[Any], most: int = 5, write: Callable[[Any], str] = quoted) -> str:
    """List the first few items, and count the rest."""
    every = list(items)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(map(write, every[:most])) + rest


def counted(count: int, noun: str) -> str:
    """Write "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def rounded(value: float, digits: int, *, up: bool) -> str:
    """Write a bound, rounded away from what it bounds, so that the printed claim is true too."""
    rounding = decimal.ROUND_CEILING if up else decimal.ROUND_FLOOR
    short = decimal.Context(digits, rounding).create_decimal(repr(float(value)))
    return f"{float(short):.{digits}g}"


def format_bytes(n_bytes: float) -> str:
    """Write an amount of memory in decimal units."""
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if n_bytes >= size:
            return f"{n_bytes / size:,.1f} {unit}"
    return f"{n_bytes / 1e3:,.1f} kB"


def format_rows(rows: Sequence[tuple[object, str]]) -> list[str]:
    """Return aligned lines of labels and figures, cut short where there are many."""
    shown = [(printable(label), figure) for label, figure in rows[:MAX_PRINTED]]
    width = max((len(label) for label, _ in shown), default=0)
    lines = [f"  {label:<{width}}  {figure}" for label, figure in shown]
    if len(rows) > MAX_PRINTED:
        lines.append(f"  and {len(rows) - MAX_PRINTED} more")
    return lines
