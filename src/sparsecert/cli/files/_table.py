"""What the user may say about a file, and what reading it gives."""

import importlib.util
from collections.abc import Collection, Mapping, Sequence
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
    sample, each with the flag that asked for it. Among ``predictors``, text is a factor, and a
    column that could predict is never set aside. ``missing`` is the rule for gaps.

    The last four are for a saved model. No variable needs to be readable but the ``only`` ones,
    ``every_row`` is a sample, and the columns ``not_labels`` do not label them. ``fit_marks`` are
    the separator and the decimal mark of the fit's file.
    """

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: int | None = None
    key: str | None = None
    transpose: bool = False
    ignore: Sequence[str] = ()
    ignore_rows: Sequence[str] = ()
    keep: Sequence[str] = ()
    keep_rows: Sequence[str] = ()
    keep_values: Sequence[str] = ()
    keep_totals: bool = False
    na: Sequence[str] = ()
    factor: Sequence[str] = ()
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    missing: str = "error"
    samples: bool = False
    predictors: bool = False
    set_apart: Mapping[str, str] = field(default_factory=dict)
    usual_keys: Sequence[str] = ()
    prefix: str = "--"
    only: Sequence[str] = ()
    every_row: bool = False
    not_labels: Collection[str] = ()
    fit_marks: Sequence[str | None] = (None, None)


class Aside(NamedTuple):
    """Rows or columns that are no part of the data, by their ``places`` in the file from 1.

    ``remark`` ends the note on them. It is None where the user needs no note.
    """

    noun: str
    places: Sequence[int]
    reason: str
    remark: str | None = None
    names: Sequence[str] = ()

    def __str__(self) -> str:
        names = self.names or [""] * len(self.places)
        where = listing(name or place for name, place in zip(names, self.places, strict=True))
        if self.reason.endswith("the data"):
            return f"set aside {self.noun} {where} {self.reason} ({self.remark})"
        return f"set aside {self.noun} {where} ({'; '.join(filter(None, self[2:4]))})"

    def as_json(self) -> dict[str, Any]:
        """Return the record for a result or a model file, which holds nothing of a sample's."""
        names = {"names": list(self.names)} if self.noun == "column" and any(self.names) else {}
        return {f"{self.noun}s": list(self.places), **names, "reason": self.reason}


Note = str | Aside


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

    ``levels``, ``units`` and the ``unit_row`` below the header go by a column's place. ``marks``
    are the separator and the decimal mark, where the file shows them.
    """

    values: Any
    names: list[str] | None = None
    labels: list[str] | None = None
    rows: Sequence[int] | None = None
    columns: Sequence[int] | None = None
    notes: list[Note] = field(default_factory=list)
    apart: dict[str, Any] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    levels: dict[int, list[str]] = field(default_factory=dict)
    units: dict[int, str] = field(default_factory=dict)
    unit_row: dict[int, str] = field(default_factory=dict)
    marks: tuple[str | None, str | None] = (None, None)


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
