"""The flags that several commands share.

A group of flags is a dataclass whose fields are declared as a command's parameters are. A command
takes the whole group as one parameter, and :func:`with_groups` shows Typer the fields.
"""

import codecs
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from sparsecert.cli._output import check_outputs
from sparsecert.cli._terminal import on_terminal
from sparsecert.cli.files import Reading

READING, LIMITS, OUTPUT = "Reading files", "Limits", "Output"
_MARKS = {"comma": ",", "point": ".", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}


def option(
    help: str, metavar: str = " ", *flags: str, panel: str | None = None, **more: Any
) -> Any:
    """Declare a flag. Its help text states the default where that is not plain."""
    settings = {"show_default": False, "metavar": metavar, "rich_help_panel": panel, **more}
    return typer.Option(*flags, help=help, **settings)


def switch(flag: str, help: str, panel: str | None = None) -> Any:
    """Declare a flag that takes no value and has no opposite."""
    return option(help, " ", flag, panel=panel)


read_option = functools.partial(option, panel=READING)
limit_option = functools.partial(option, panel=LIMITS)
trust_option = functools.partial(option, panel="Choosing and trusting")
output_option = functools.partial(option, panel=OUTPUT)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Return the command with a parameter for each flag of each of its groups."""
    declared = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in declared.items() if is_dataclass(p.annotation)
    }

    @functools.wraps(command)
    def call(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    flat = [
        flag.replace(kind=flag.KEYWORD_ONLY)
        for name, p in declared.items()
        for flag in (inspect.signature(groups[name]).parameters.values() if name in groups else [p])
    ]
    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {flag.name: flag.annotation for flag in flat}
    return call


def word(text: str) -> str:
    """Accept basis-pursuit for basis_pursuit, in any case."""
    return text.lower().replace("-", "_")


def counts(text: str, flag: str) -> list[int]:
    """Read a flag's counts, which have commas between them."""
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        auto = ", or auto" * (flag == "-k")
        raise ValueError(f"{flag} {text} is not a count; pass 5, or 5,4,3{auto}.") from None


Seed = Annotated[int, option("The seed of random draws; by default 0.", "N")]
Normalize = Annotated[
    bool, option("Select by correlation with unit-norm columns.", show_default=True)
]
Include = Annotated[
    list[str] | None, option("Variables to choose, by name or position from 0.", "NAME,...")
]
Exclude = Annotated[list[str] | None, option("Variables that must not be chosen.", "NAME,...")]
Threads = Annotated[
    int | None, limit_option("Threads to use; by default every core.", "N", "--threads")
]
Scheduler = Annotated[str | None, limit_option("Work on this Dask cluster.", "ADDRESS")]


@dataclass(frozen=True)
class ReadingFlags:
    """How to read a file."""

    transpose: Annotated[
        bool, switch("--transpose", "Swap the file's rows and columns.", READING)
    ] = False
    sep: Annotated[str | None, read_option("The separator: a character, tab or space.", "CHAR")] = (
        None
    )
    decimal: Annotated[str | None, read_option("The decimal mark.", "point|comma")] = None
    encoding: Annotated[str | None, read_option("The encoding; by default UTF-8.", "NAME")] = None
    header: Annotated[str | None, read_option("The row of names, from 1.", "ROW|none")] = None
    key: Annotated[
        str | None, read_option("The array, layer or sheet to read.", "NAME", "--key", "--sheet")
    ] = None
    ignore: Annotated[
        list[str] | None,
        read_option("Leave out a column, by name or number from 1. Repeatable.", "COLUMN"),
    ] = None
    ignore_row: Annotated[
        list[str] | None,
        read_option("Leave out a row, by label or number from 1. Repeatable.", "ROW"),
    ] = None
    keep: Annotated[
        list[str] | None, read_option("Read a column that would be set aside.", "COLUMN")
    ] = None
    keep_totals: Annotated[
        bool, switch("--keep-totals", "Read rows that look like totals.", READING)
    ] = False
    keep_row: Annotated[
        list[str] | None, read_option("Read a row that looks like no sample.", "ROW")
    ] = None
    keep_value: Annotated[
        list[str] | None, read_option("Read a number that looks like a missing value.", "X")
    ] = None
    na: Annotated[list[str] | None, read_option("Another spelling of a missing value.", "TEXT")] = (
        None
    )

    def checked(self, prefix: str = "--", **settings: Any) -> Reading:
        """Check the flags. ``settings`` are further fields of :class:`Reading`."""
        sep, decimal = (
            _MARKS.get(mark, mark) if mark else None for mark in (self.sep, self.decimal)
        )
        if sep is not None and (len(sep) != 1 or sep in '"\r\n' or not sep.isascii()):
            raise ValueError(f"--sep {sep} is not a separator; pass one character, tab or space.")
        if decimal not in (None, ".", ","):
            raise ValueError(f"--decimal {decimal} is not a decimal mark; pass point or comma.")
        encoding, header = self.encoding, self.header
        try:
            codecs.lookup(encoding or "utf-8")
        except LookupError:
            raise ValueError(
                f"--encoding {encoding} is not known; pass one such as cp1252."
            ) from None
        if header not in (None, "none") and not (str(header).isdecimal() and int(str(header)) > 0):
            raise ValueError(
                f"{prefix}header {header} is not a row; pass its number from 1, or none."
            )
        row = None if header is None else 0 if header == "none" else int(header)
        given: dict[str, Any] = dict(
            vars(self), sep=sep, decimal=decimal, header=row, prefix=prefix
        )
        for flag in ("ignore_row", "keep_row", "keep_value"):
            given[f"{flag}s"] = given.pop(flag)
        given |= settings
        return Reading(**{name: value for name, value in given.items() if value not in (None, [])})


@dataclass(frozen=True)
class Choosing:
    """How to choose k, and how many supports to list."""

    candidates: Annotated[str | None, trust_option("What -k auto tries.", "K,...")] = None
    folds: Annotated[int, trust_option("The folds of -k auto; by default 5.", "N", min=0)] = 5
    next_best: Annotated[int, trust_option("List the N next-best supports.", "N", min=0)] = 0
    seed: Seed = 0

    @property
    def tried(self) -> list[int] | None:
        return None if self.candidates is None else counts(self.candidates, "--candidates")


@dataclass(frozen=True)
class Limits:
    """The limits of a search, under the library's names."""

    time_limit: Annotated[
        float, limit_option("For all the searching; by default 60.", "SECONDS")
    ] = 60.0
    node_limit: Annotated[int | None, limit_option("The most search nodes to visit.", "N")] = None
    n_threads: Threads = None
    memory_limit: Annotated[str | None, limit_option("Working memory, such as 2GB.", "SIZE")] = None

    def keywords(self) -> dict[str, Any]:
        """Return the limits as the library takes them, with progress where someone can see it."""
        return {**vars(self), "progress": on_terminal()}


@dataclass(frozen=True)
class GapLimits(Limits):
    """The limits of a search that ends with a certificate."""

    gap_tol: Annotated[float, limit_option("The gap that is optimal; by default 1e-6.", "X")] = 1e-6


@dataclass(frozen=True)
class Output:
    """What to print. A subclass adds a path for each file, named as its flag is."""

    as_json: Annotated[bool, switch("--json", "Print JSON.", OUTPUT)] = False

    def check(self, *inputs: Path) -> None:
        """Refuse, before the work, a path that cannot be written or that is used twice."""
        paths = {f"--{name}": path for name, path in vars(self).items() if isinstance(path, Path)}
        check_outputs(paths, inputs)


@dataclass(frozen=True)
class FitOutput(Output):
    """What every command that chooses variables can write."""

    report: Annotated[Path | None, output_option("Write one HTML page.", "FILE.html")] = None
    save: Annotated[Path | None, output_option("Save the model for apply.", "MODEL.json")] = None
