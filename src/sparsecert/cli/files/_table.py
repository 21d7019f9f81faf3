"""What the user may say about a file, and what reading it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


class Unreadable(ValueError):
    """A fault in a file, with its remedy."""


@dataclass(frozen=True)
class Reading:
    """The options for reading one file. Whatever is None is worked out from the file.

    ``header`` is a row number from 1, or 0 for a file without one. ``samples`` says that rows are
    observations, so that a column of identifiers or a row of totals is no part of the data; in a
    matrix any row or column of numbers is. ``usual_keys`` are the array names to prefer in a file
    that holds several, and ``prefix`` starts the names of this file's own flags.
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
    samples: bool = False
    usual_keys: Sequence[str] = ()
    prefix: str = "--"


class Cells(NamedTuple):
    """The columns below a header, each of floats or of objects, and the rows' numbers from 1.

    ``written`` is the first column's text, in which labels such as 007 and NA are still whole.
    """

    columns: list[np.ndarray]
    rows: np.ndarray
    written: Sequence[str] = ()


@dataclass
class Table:
    """A file's numbers, as an array or a SciPy sparse array, with NaN where one is missing.

    ``rows`` and ``columns`` say where each row and column stands in a text file or a sheet,
    counting from 1. ``notes`` tell the user what was set aside or assumed.
    """

    values: Any
    names: list[str] | None = None
    labels: list[str] | None = None
    rows: Sequence[int] | None = None
    columns: Sequence[int] | None = None
    notes: list[str] = field(default_factory=list)
