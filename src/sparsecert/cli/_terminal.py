"""Results on standard output and notes on standard error. Users' text is never markup."""

import json
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sparsecert._certificate import Certificate
from sparsecert.messages._errors import Argument, Message, respell
from sparsecert.messages._wording import counted, printable, rounded

_held: list[str] = []

# The arguments of the library whose flags are not simply their names.
_FLAGS = {
    "n_nonzero": "-k",
    "k": "-k",
    "n_components": "--components",
    "n_atoms": "--atoms",
    "n_threads": "--threads",
    "n_best": "--next-best",
    "n_resamples": "--resample",
    "n_trials": "--trials",
    "random_state": "--seed",
    "cv": "--folds",
    "positive": "--non-negative",
    "fit_intercept": "--intercept",
    "sample_weight": "--weights",
    "observed": "--skip-missing",
}
REMEDIES = {
    "time_limit": "The time ran out; raise --time-limit.",
    "node_limit": "The nodes ran out; raise --node-limit.",
    "precision": "The arithmetic cannot narrow the gap further; raise --gap-tol.",
}
_INPUTS = {"X": "the table", "table": "the table", "A": "A", "y": "y", "Y": "Y"}


class Styled(NamedTuple):
    """A paragraph with classes of the report's style sheet. A terminal knows only "bold"."""

    text: str
    style: str = "bold"


class TextTable(NamedTuple):
    """A table, with "<" or ">" in ``align`` for each column.

    A report folds the rows of a table that is much longer than ``rows_shown``, and draws ``bars``
    beside them: one from 0 to 1 for each row or, if ``signed``, from -1 to 1.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    align: str
    rows_shown: float = np.inf
    bars: Sequence[float] = ()
    signed: bool = False


Part = str | Styled | TextTable  # What both a terminal and a report can show.
Json = dict[str, Any]


def on_terminal() -> bool:
    """Return whether someone is watching standard error."""
    return sys.stderr.isatty()


def note(message: Warning | str) -> None:
    """Tell the user something that is no part of the result."""
    _held.append(f"note: {printable(in_flags(message))}")
    if on_terminal():
        _release_notes()


def _release_notes() -> None:
    while _held:
        print(_held.pop(0), file=sys.stderr)


@contextmanager
def held_notes() -> Iterator[None]:
    """Off a terminal, hold notes until there is a result. A failure's one line ends in them."""
    try:
        yield
        _release_notes()
    except Exception as error:
        for text in _held:
            error.add_note(text)
        raise
    finally:
        _held.clear()


@contextmanager
def kept_warnings() -> Iterator[list[str]]:
    """Gather the library's warnings, each once, to show with the result. Others stay notes."""
    kept: list[str] = []

    def keep(warning: Warning, *_: Any, **__: Any) -> None:
        if not (warning.args and isinstance(warning.args[0], Message)):
            note(warning)
        elif (text := in_flags(warning)) not in kept:
            kept.append(text)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = keep  # type: ignore[assignment]
        yield kept


def _spell(argument: Argument) -> str:
    """Write an argument of the library as the user of a command knows it."""
    name, value = argument
    if name in _INPUTS:
        return _INPUTS[name]
    if name == "n_features":
        return counted(value, "variable")
    flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
    if value is False:
        return f"--no-{flag[2:]}"
    return flag if value is ... or value is True else f"{flag} {value}"


def in_flags(message: BaseException | str) -> str:
    """Word a message of the library for a command, so that ``n_nonzero=9`` reads ``-k 9``."""
    notes = [f"({text})" for text in getattr(message, "__notes__", ())]
    text = respell(message, _spell)
    return text and " ".join([text, *notes])


def say(*parts: Part) -> None:
    """Print the paragraphs and tables of a result."""
    _release_notes()
    # In a file or a pipe, nothing is wrapped or cut.
    console = Console(width=None if sys.stdout.isatty() else 10_000, highlight=False)

    def plain(text: object, style: str = "") -> Text:
        """Spell out what the encoding lacks now, so that a table's columns allow for it."""
        spelt = printable(text).encode(console.encoding, "backslashreplace")
        return Text(spelt.decode(console.encoding), "bold" if "bold" in style else "")

    for part in parts:
        if isinstance(part, TextTable):
            table = Table(box=None, padding=(0, 0, 0, 2))
            for title, side in zip(part.header, part.align, strict=True):
                justify: Any = "left" if side == "<" else "right"
                table.add_column(plain(title), justify=justify, overflow="fold")
            for row in part.rows:
                table.add_row(*map(plain, row))
            console.print(table)
        else:
            console.print(plain(part) if isinstance(part, str) else plain(*part))


def print_json(document: Json) -> None:
    """Print strict JSON. An array becomes lists, and a complex number [real, imaginary]."""

    def convert(value: Any) -> Any:
        return [value.real, value.imag] if isinstance(value, complex) else finite(value)

    text = json.dumps(document, allow_nan=False, default=convert)
    _release_notes()
    print(text, flush=True)


def finite(values: Any) -> Any:
    """Return a number or lists of them, with None in place of any that JSON cannot hold."""
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


def attributes(thing: object, *names: str) -> Json:
    """Return some attributes by their names."""
    return {name: getattr(thing, name) for name in names}


def certificate_json(certificate: Certificate) -> Json:
    """Return a certificate as every command prints it in JSON."""
    return attributes(certificate, "objective", "value", "bound", "gap", "status")


def certificate_text(certificate: Certificate, measure: str, *, maximum: bool) -> str:
    """Return a certificate in figures. ``measure`` says what its value is."""
    bound = rounded(certificate.bound, 8, up=maximum)
    figures = f"{measure} {certificate.value:.8g}, bound {bound}, gap {certificate.gap:.2g}"
    return f"Certificate: {certificate.status} ({figures})"
