"""Results on standard output and notes on standard error. Users' text is never markup."""

import json
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.table import Column, Table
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


def _console() -> Console:
    _release_notes()
    # In a file or a pipe, nothing is wrapped or cut.
    return Console(width=None if sys.stdout.isatty() else 10_000, highlight=False)


def say(text: str = "", *, bold: bool = False) -> None:
    """Print one paragraph of a result."""
    _console().print(Text(printable(text), style="bold" if bold else ""))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], align: str) -> None:
    """Print a table. ``align`` holds "<" or ">" for each column."""
    columns = (
        Column(Text(printable(title)), justify="left" if side == "<" else "right", overflow="fold")
        for title, side in zip(header, align, strict=True)
    )
    table = Table(*columns, box=None, padding=(0, 0, 0, 2))
    console = _console()
    for row in rows:  # A name that the encoding lacks is spelt out before it is measured.
        cells = (printable(cell).encode(console.encoding, "backslashreplace") for cell in row)
        table.add_row(*(Text(cell.decode(console.encoding)) for cell in cells))
    console.print(table)


def print_json(document: dict[str, Any]) -> None:
    """Print strict JSON. A complex number becomes the pair [real, imaginary]."""
    text = json.dumps(document, allow_nan=False, default=lambda z: [z.real, z.imag])
    _release_notes()
    print(text, flush=True)


def certificate_json(certificate: Certificate) -> dict[str, Any]:
    """Return a certificate as every command prints it in JSON."""
    fields = ("objective", "value", "bound", "gap", "status")
    return {field: getattr(certificate, field) for field in fields}


def certificate_text(certificate: Certificate, measure: str) -> str:
    """Return a certificate in figures. ``measure`` says what its value is."""
    bound = rounded(certificate.bound, 8, up=certificate.bound >= certificate.value)
    figures = f"{measure} {certificate.value:.8g}, bound {bound}, gap {certificate.gap:.2g}"
    return f"{certificate.status} ({figures})"


def percent(share: float) -> str:
    """Write a share of the variance, which for a wide table can be far below one per cent."""
    return f"{100 * share:.2g}%" if 1e-6 <= share < 0.01 else f"{share:.1%}"
