"""How a command is declared, and the flags that several commands share.

A command is a class. Its annotated attributes are its flags, and it inherits groups of them.
"""

import codecs
import functools
import inspect
from pathlib import Path
from typing import Any

import typer

from sparsecert.cli._output import check_outputs
from sparsecert.cli._terminal import attributes, on_terminal
from sparsecert.cli.files._table import Reading

TRUST, OUTPUT, LIMITS, READING = "Choosing and trusting", "Output", "Limits", "Reading files"
_MARKS = {"comma": ",", "point": ".", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}
Words = list[str] | None  # A flag that can be repeated.


def option(
    help: str, metavar: str, *flags: str, default: Any = None, panel: str | None = None, **more: Any
) -> Any:
    """Declare a flag. Its help text states the default where that is not plain."""
    settings = {"show_default": False, "metavar": metavar, "rich_help_panel": panel, **more}
    return typer.Option(default, *flags, help=help, **settings)


def switch(flag: str, help: str, panel: str | None = None) -> Any:
    """Declare a flag that takes no value and has no opposite."""
    return option(help, " ", flag, default=False, panel=panel)


def word(text: str) -> str:
    """Accept basis-pursuit for basis_pursuit, in any case."""
    return text.lower().replace("-", "_")


def choice(help: str, default: str | None, panel: str | None = None) -> Any:
    """Declare a flag that takes one of the library's words."""
    return option(help, "NAME", default=default, panel=panel, parser=word)


read_option = functools.partial(option, panel=READING)
limit_option = functools.partial(option, panel=LIMITS)
trust_option = functools.partial(option, panel=TRUST)
output_option = functools.partial(option, panel=OUTPUT)

SEED = option("The seed of random draws; by default 0.", "N", default=0)
NORMALIZE = option("Select by correlation with unit-norm columns (the default).", " ", default=True)
THREADS = limit_option("Threads to use; by default every core.", "N", "--threads")
SCHEDULER = limit_option("Work on this Dask cluster.", "ADDRESS")


def register(app: typer.Typer, name: str, command: Any) -> None:
    """Add a command, whose output paths are checked before it runs."""
    kinds: dict[str, Any] = {}
    for group in command.__mro__:
        kinds |= inspect.get_annotations(group)
    panels = {flag: getattr(command, flag).rich_help_panel for flag in kinds}
    number_or_file = [flag for flag in kinds if "|FILE" in (getattr(command, flag).metavar or "")]

    def run(**values: Any) -> None:
        paths = {flag: path for flag, path in values.items() if isinstance(path, Path)}
        outputs = {f"--{flag}": paths.pop(flag) for flag in list(paths) if panels[flag] == OUTPUT}
        named = [Path(values[flag]) for flag in number_or_file if values[flag]]
        check_outputs(outputs, [*paths.values(), *named])
        command(values).run()

    # Typer reads a function's parameters, and its help shows the panels in their order.
    order = [None, TRUST, OUTPUT, LIMITS, READING]
    parameters = [
        inspect.Parameter(flag, inspect.Parameter.KEYWORD_ONLY, default=getattr(command, flag))
        for flag in sorted(kinds, key=lambda flag: order.index(panels[flag]))
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = kinds
    app.command(name, help=command.__doc__)(run)


class Command:
    """A command that reads files and prints a result. Its ``run`` does the work."""

    as_json: bool = switch("--json", "Print JSON.", OUTPUT)
    transpose: bool = switch("--transpose", "Swap the file's rows and columns.", READING)
    sep: str | None = read_option("The separator: a character, tab or space.", "CHAR")
    decimal: str | None = read_option("The decimal mark.", "point|comma")
    encoding: str | None = read_option("The encoding; by default UTF-8.", "NAME")
    header: str | None = read_option("The row of names, from 1.", "ROW|none")
    key: str | None = read_option("The array, layer or sheet to read.", "NAME", "--key", "--sheet")
    ignore: Words = read_option("Leave out a column, by name or number from 1.", "COLUMN")
    ignore_row: Words = read_option("Leave out a row, by label or number from 1.", "ROW")
    keep: Words = read_option("Read a column that would be set aside.", "COLUMN")
    keep_totals: bool = switch("--keep-totals", "Read rows that look like totals.", READING)
    keep_row: Words = read_option("Read a row that looks like no sample.", "ROW")
    keep_value: Words = read_option("Read a number that looks like a missing value.", "X")
    na: Words = read_option("Another spelling of a missing value.", "TEXT")

    def __init__(self, values: dict[str, Any]) -> None:
        vars(self).update(values)

    def reading(self, prefix: str = "--", **settings: Any) -> Reading:
        """Check the reading flags. ``settings`` are fields of :class:`Reading` that prevail."""
        sep, decimal = (_MARKS.get(mark or "", mark or None) for mark in (self.sep, self.decimal))
        if sep is not None and (len(sep) != 1 or sep in '"\r\n' or not sep.isascii()):
            raise ValueError(f"--sep {sep} is not a separator; pass one character, tab or space.")
        if decimal not in (None, ".", ","):
            raise ValueError(f"--decimal {decimal} is not a decimal mark; pass point or comma.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            fault = f"--encoding {self.encoding} is not known; pass one such as cp1252."
            raise ValueError(fault) from None
        given = attributes(self, "transpose", "encoding", "header", "key", "ignore", "keep", "na")
        given |= {"sep": sep, "decimal": decimal, "keep_totals": self.keep_totals, "prefix": prefix}
        given |= {f"{f}s": getattr(self, f) for f in ("ignore_row", "keep_row", "keep_value")}
        given |= settings
        if (header := given["header"]) is not None:
            if header != "none" and not (header.isdecimal() and int(header) > 0):
                remedy = "pass its number from 1, or none"
                raise ValueError(f"{prefix}header {header} is not a row; {remedy}.")
            given["header"] = 0 if header == "none" else int(header)
        return Reading(**{name: value for name, value in given.items() if value not in (None, [])})


class TimedCommand(Command):
    """A command that searches within limits, which have the library's names."""

    time_limit: float = limit_option("For all the searching; by default 60.", "SECONDS", default=60)
    memory_limit: str | None = limit_option("Working memory, such as 2GB.", "SIZE")


class SearchCommand(TimedCommand):
    """A command that runs the library's solvers."""

    seed: int = SEED
    node_limit: int | None = limit_option("The most search nodes to visit.", "N")
    n_threads: int | None = THREADS

    def limits(self) -> dict[str, Any]:
        """Return the limits as the library takes them, with progress where someone can see it."""
        limits = attributes(self, "time_limit", "node_limit", "n_threads", "memory_limit")
        return limits | {"progress": on_terminal()}
