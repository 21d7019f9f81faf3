"""What the user may say about a file, and what reading it gives."""

import importlib.util
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from xopen import xopen

from sparsecert.cli._terminal import note
from sparsecert.inputs._arrays import is_sparse
from sparsecert.messages._wording import listing, quoted
from sparsecert.runtime._memory import require_memory

_UNPACKED_BYTES, _MOST_RATIO = 100_000_000, 500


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
    """Rows or columns that are no part of the data, by their ``places`` in the file from 1."""

    noun: str
    places: Sequence[int]
    reason: str
    names: Sequence[str] = ()

    def as_json(self) -> dict[str, Any]:
        """Return the record for a result or a model file, which holds nothing of a sample's."""
        names = {"names": list(self.names)} if self.noun == "column" and any(self.names) else {}
        return {f"{self.noun}s": list(self.places), **names, "reason": self.reason}


@dataclass(frozen=True)
class FileMatrix:
    """A file's numbers, as an array or a SciPy sparse array, with NaN where one is missing.

    ``positions`` are its columns' places before any were dropped, from 0. ``rows`` and ``columns``
    are the places in the file, from 1. A reader of arrays leaves all three to :func:`load`.

    ``apart`` holds each column that was set apart, as an array of numbers or a list of labels,
    under the word that was typed for it, and ``titles`` hold the file's own name for it.

    ``levels``, ``units`` and the ``unit_row`` below the header go by a column's place. A factor's
    values are codes for its levels, with -1 for a gap. ``marks`` are the separator and the decimal
    mark, where the file shows them.
    """

    path: Path
    values: Any
    names: list[str] | None = None
    labels: list[str] | None = None
    positions: Any = None
    rows: Any = None
    columns: Any = None
    transposed: bool = False
    reading: Reading = field(default_factory=Reading)
    notes: tuple[str, ...] = ()
    set_aside: tuple[Aside, ...] = ()
    apart: dict[str, Any] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    levels: dict[int, list[str]] = field(default_factory=dict)
    units: dict[int, str] = field(default_factory=dict)
    unit_row: dict[int, str] = field(default_factory=dict)
    marks: tuple[str | None, str | None] = (None, None)

    def name(self, j: int) -> str:
        """Return what to call column ``j`` in a result."""
        return self.names[j] if self.names else str(self.positions[j])

    def title(self, word: str) -> str:
        """Return the file's own name for what was set apart, or else the word that was typed."""
        return self.titles.get(word, word)

    def noun(self, *, variables: bool) -> str:
        """Return whether the variables, or the samples, are the file's "row" or "column"."""
        return "column" if variables != self.transposed else "row"

    def noting(self, message: str) -> Self:
        """Tell the user something now, and keep it for the report."""
        note(message)
        return replace(self, notes=(*self.notes, message))

    def without(self, found: Any, reason: str, *, variables: bool) -> Self:
        """Return the data without some variables or samples, and with a record of them."""
        places, names = (self.columns, self.names) if variables else (self.rows, None)
        noun, kept = self.noun(variables=variables), np.delete(np.arange(len(places)), found)
        if not len(kept):
            raise Unreadable(f"{reason} leaves no data; check the file.")
        record = Aside(noun, places[found].tolist(), reason, _pick(names, found) or ())
        data = replace(self, set_aside=(*self.set_aside, record))
        if variables:
            return data.with_columns(kept)
        apart = {word: _pick(column, kept) for word, column in self.apart.items()}
        values, labels = self._copy(kept), _pick(self.labels, kept)
        return replace(data, values=values, labels=labels, rows=self.rows[kept], apart=apart)

    def with_columns(self, columns: np.ndarray) -> Self:
        """Return the data with only these columns."""
        values, names = self._copy(np.s_[:, columns]), _pick(self.names, columns)
        positions, places = self.positions[columns], self.columns[columns]
        return replace(self, values=values, names=names, positions=positions, columns=places)

    def _copy(self, index: Any) -> Any:
        n_bytes = 2 * self.values.data.nbytes if is_sparse(self.values) else self.values.nbytes
        require_memory(n_bytes, "Dropping values", "clean the file beforehand")
        return self.values[index]


def _pick(entries: Any, index: np.ndarray) -> Any:
    if isinstance(entries, list):
        return [entries[i] for i in index]
    return None if entries is None else entries[index]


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


def check_ratio(n_unpacked: int, n_packed: int) -> None:
    """Refuse compressed bytes that grow as no table's do."""
    if n_unpacked > _UNPACKED_BYTES + _MOST_RATIO * n_packed:
        raise Unreadable(
            f"it unpacks past the limit of {_UNPACKED_BYTES // 10**6} MB plus {_MOST_RATIO} times "
            "its size; if it is a table, unpack it first."
        )


def unpacked_size(path: Path) -> int:
    """Return the bytes in a file once any compression is undone, or 0 for a pipe."""
    if not path.is_file():
        return 0
    with path.open("rb") as packed, xopen(packed, "rb", threads=0) as plain:
        n_bytes = path.stat().st_size if plain is packed else 0
        while plain is not packed and (block := plain.read(2**20)):
            n_bytes += len(block)
            check_ratio(n_bytes, packed.tell())
    return n_bytes
