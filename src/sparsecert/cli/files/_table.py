"""What the user may say about a file, and what reading it gives."""

import importlib.util
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sparsecert.messages._wording import listing, quoted


class Unreadable(ValueError):
    """A fault in a file, with its remedy."""


@dataclass(frozen=True)
class Reading:
    """The options for reading one file. Whatever is None is worked out from the file.

    ``header`` is a row number from 1, or 0 for a file without one. ``samples`` says that the file
    holds observations, so that a column of identifiers or a row of totals is no part of the data;
    in a matrix any row or column of numbers is. ``usual_keys`` are the array names to prefer in a
    file that holds several, and ``prefix`` starts the names of this file's own flags.

    ``set_apart`` names what is wanted beside the variables, such as a target or a label for each
    sample, each with the flag that asked for it. With ``only``, no other variable needs to be
    readable.
    """

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: int | None = None
    key: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    na: Sequence[str] = ()
    keep_totals: bool = False
    ignore_rows: Sequence[str] = ()
    transpose: bool = False
    samples: bool = False
    set_apart: Mapping[str, str] = field(default_factory=dict)
    only: Sequence[str] = ()
    usual_keys: Sequence[str] = ()
    prefix: str = "--"


class Cells(NamedTuple):
    """The columns below a header, each of floats or of objects, and the rows' numbers from 1.

    ``written`` is the first column, in which labels such as 007 and NA are still whole.
    """

    columns: list[np.ndarray]
    rows: np.ndarray
    written: np.ndarray

    def take(self, rows: Any) -> "Cells":
        """Return only these rows."""
        return Cells([column[rows] for column in self.columns], self.rows[rows], self.written[rows])

    def as_written(self, j: int) -> np.ndarray:
        """Return column ``j`` for use as labels."""
        return self.columns[j] if j else self.written


@dataclass
class Table:
    """A file's numbers, as an array or a SciPy sparse array, with NaN where one is missing.

    ``rows`` and ``columns`` say where each row and column stands in a text file or a sheet,
    counting from 1. ``notes`` tell the user what was set aside or assumed. ``apart`` holds whatever
    was to be set apart and is not among the values, with an entry for each sample, under the word
    that was typed for it. ``titles`` give the file's own name where the word is another.
    """

    values: Any
    names: list[str] | None = None
    labels: list[str] | None = None
    rows: Sequence[int] | None = None
    columns: Sequence[int] | None = None
    notes: list[str] = field(default_factory=list)
    apart: dict[str, Any] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)


def require(module: str, extra: str, purpose: str, package: str | None = None) -> None:
    """Say how to install an optional library that is missing."""
    if importlib.util.find_spec(module) is None:
        raise Unreadable(
            f"{purpose} needs {module}; run `pip install {package or module}`, or "
            f'`pip install ".[{extra}]"` in a clone of sparsecert.'
        )


def choose(available: list[str], likely: list[str], what: str, reading: Reading) -> str:
    """Return the sheet or array that the user named, or the only likely one."""
    if reading.key is not None:
        if reading.key not in available:
            raise Unreadable(
                f"it has no {what} {quoted(reading.key)}; it has {listing(available)}."
            )
        return reading.key
    usual = [key for key in likely if key.rpartition("/")[2] in reading.usual_keys]
    if len(usual) == 1 or len(likely) == 1:
        return (usual or likely)[0]
    if not likely:
        raise Unreadable(f"it has no {what} of numbers; pass a file that holds one.")
    flag = reading.prefix + ("sheet" if what == "sheet" else "key")
    raise Unreadable(f"it has several {what}s of numbers, {listing(likely)}; choose with {flag}.")


def write_shape(shape: Sequence[int]) -> str:
    """Write "1,000 x 20"."""
    return " x ".join(f"{size:,}" for size in shape)
