"""Results on standard output and notes on standard error. Users' text is never markup."""

import decimal
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

_held: list[str] = []

_FLAGS = {
    "n_nonzero": "-k",
    "k": "-k",
    "n_components": "--components",
    "n_threads": "--threads",
    "n_best": "--next-best",
    "n_resamples": "--resample",
    "n_trials": "--trials",
    "random_state": "--seed",
    "cv": "--folds",
    "positive": "--non-negative",
    "observed": "--skip-missing",
}
_ARGUMENT = re.compile(
    r"""'[^']*'  # Quoted text is the user's own.
    | \b([a-z_]+)=(True|'\w+'|[-+.\w]*\w)
    | (?<![-\w])(
        n_[a-z]+ | [a-z]+_limit | X
        | (?:include|exclude)(?!\ fewer) | (?:solver|ridge|positive)(?=\ out)  # Also plain words.
    )\b""",
    re.VERBOSE,
)


def plain(text: object) -> str:
    """Spell out the characters that would steer a terminal or reorder the text around them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def on_terminal() -> bool:
    """Return whether someone is watching standard error."""
    return sys.stderr.isatty()


def note(message: str) -> None:
    """Tell the user something that is no part of the result."""
    _held.append(f"note: {plain(message)}")
    if on_terminal():
        _release_notes()


def _release_notes() -> None:
    while _held:
        print(_held.pop(0), file=sys.stderr)


@contextmanager
def held_notes() -> Iterator[None]:
    """Off a terminal, keep notes until there is a result, so that a failure is one line."""
    try:
        yield
        _release_notes()
    finally:
        _held.clear()


def flag_for(argument: str) -> str:
    """Return the flag that sets an argument of the library."""
    return _FLAGS.get(argument, "--" + argument.replace("_", "-"))


def _as_flag(match: re.Match[str]) -> str:
    name, value = match[1] or match[3], match[2]
    if name is None:
        return match[0]
    if name == "X":
        return "the table"
    if name == "n_features" and value:
        return counted(int(value), "variable")
    flag = flag_for(name)
    return flag if value in (None, "True") else flag + " " + value.strip("'")


def in_flags(message: str) -> str:
    """Reword a message of the library, so that ``n_nonzero=9`` reads ``-k 9``."""
    return _ARGUMENT.sub(_as_flag, message)


@contextmanager
def errors_in_flags() -> Iterator[None]:
    """Reword the library's errors with :func:`in_flags`."""
    try:
        yield
    except (ValueError, MemoryError) as error:
        raise ValueError(in_flags(str(error)) or repr(error)) from error


def _console() -> Console:
    _release_notes()
    # In a file or a pipe, nothing is wrapped or cut.
    return Console(width=None if sys.stdout.isatty() else 10_000, highlight=False)


def say(text: str = "", *, bold: bool = False) -> None:
    """Print one paragraph of a result."""
    _console().print(Text(plain(text), style="bold" if bold else ""))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], align: str) -> None:
    """Print a table. ``align`` holds "<" or ">" for each column."""
    columns = (
        Column(title, justify="left" if side == "<" else "right", overflow="fold")
        for title, side in zip(header, align, strict=True)
    )
    table = Table(*columns, box=None, padding=(0, 0, 0, 2))
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    _console().print(table)


def print_json(document: dict[str, Any]) -> None:
    """Print strict JSON. A complex number becomes the pair [real, imaginary]."""
    text = json.dumps(document, allow_nan=False, default=lambda z: [z.real, z.imag])
    _release_notes()
    print(text, flush=True)


def rounded(value: float, digits: int, *, up: bool) -> str:
    """Write a bound, rounded away from what it bounds, so that the printed claim is true too."""
    rounding = decimal.ROUND_CEILING if up else decimal.ROUND_FLOOR
    short = decimal.Context(digits, rounding).create_decimal(repr(float(value)))
    return f"{float(short):.{digits}g}"


def percent(share: float) -> str:
    """Write a share of the variance, which for a wide table can be far below one per cent."""
    return f"{100 * share:.2g}%" if 1e-6 <= share < 0.01 else f"{share:.1%}"


def counted(count: int, noun: str) -> str:
    """Write "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
