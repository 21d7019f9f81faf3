"""Data as bands of samples and panels of columns, and the jobs that are summed over the bands."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sparsecert.inputs._arrays import is_sparse
from sparsecert.inputs._variables import Names
from sparsecert.runtime._threads import interruptible, raise_if_abandoned, workers

# Tuning: when threads share a job's bands, when they are used at all, and a sparse band's size.
_FEW_JOBS = 4
_THREADED_ENTRIES = 2**17
_SPARSE_BAND_ENTRIES = 2**21

GAP_REMEDY = "drop the rows or columns concerned, or fill those entries"


class Job(NamedTuple):
    """The work ``finish(sum of term(piece, ...) over the bands)``.

    ``term`` gets a band's piece at each of the ``panels``, as an array or in CSC format, and then
    the band's rows of ``per_sample`` if that is given. It returns a new array, or a list to join.
    Both functions can be pickled. ``place`` tells the receiver where the result belongs.
    """

    place: Any
    panels: tuple[np.ndarray, ...]
    term: Callable[..., Any]
    finish: Callable[[Any], Any] | None = None
    per_sample: np.ndarray | None = None


Receive = Callable[[Any, Any], None]


class Samples(ABC):
    """An array of samples by variables, never read more than a piece at a time."""

    names: Names = None
    is_sparse = False
    own_bytes = 0.0  # The memory that a private copy of the data takes, once it is cut.
    fill: np.ndarray | None = None  # What jobs see in each column where the data has NaN.
    gap_remedy = GAP_REMEDY  # What to tell a user whose data has NaN all the same.

    def __init__(self, name: str, shape: Sequence[int], kind: str) -> None:
        self.name = name
        self.n_samples, self.size = map(int, shape)
        self.dtype = np.dtype(np.complex128 if kind == "c" else np.float64)

    def height(self, side: int) -> int:
        """Return the most samples in a band that goes with panels of ``side`` columns.

        Narrow data get no more bands than rows in each, which saves both calls and rounding.
        """
        return min(self.n_samples, 2560, max(64, 4 * side, math.isqrt(self.n_samples)))

    def piece_entries(self, side: int) -> float:
        """Return how many numbers a piece takes to hold."""
        return self.height(side) * side

    def cut(self, side: int, *, for_reuse: bool = True) -> None:
        """Fix the bands, and panels of ``side`` columns. ``for_reuse`` means many passes."""
        self.side = side
        height = even_step(self.n_samples, self.height(side))
        self.bands = split(self.n_samples, height)
        # No entry of a sum over the samples goes through more additions than this.
        self.depth = height + len(self.bands)

    def panel_jobs(
        self, columns: np.ndarray, term: Callable[..., Any], *per_column: np.ndarray, **more: Any
    ) -> list[Job]:
        """Return a job for each panel of ``columns``; ``term`` gets its rows of ``per_column``."""
        return [
            Job(part, (columns[part],), partial(term, *(v[part] for v in per_column)), **more)
            for part in split(len(columns), self.side)
        ]

    def sum_panels(self, jobs: list[Job], out: np.ndarray, n_threads: int) -> np.ndarray:
        """Add to ``out`` the jobs' results, each a list of strips with a row for every sample."""

        def add(_: slice, bands: list[np.ndarray]) -> None:
            with np.errstate(invalid="ignore"):
                np.add(out, np.concatenate(bands), out=out)

        self.run(jobs, len(jobs), add, n_threads)
        return out

    def run(self, jobs: Iterable[Job], n_jobs: int, receive: Receive, n_threads: int) -> None:
        """Do the jobs, drawing each only as it is due, and pass on ``(place, result)`` in order."""
        if (fill := self.fill) is not None:
            jobs = (
                job._replace(term=partial(_on_filled, job.term, [fill[at] for at in job.panels]))
                for job in jobs
            )
        self._run(jobs, n_jobs, receive, n_threads)

    @abstractmethod
    def _run(self, jobs: Iterable[Job], n_jobs: int, receive: Receive, n_threads: int) -> None:
        """Do the jobs on the data as it stands."""


class LocalSamples(Samples):
    """An array in memory or mapped from a file, of which only ``rows`` count if they are given."""

    def __init__(self, array: Any, name: str, rows: np.ndarray | None) -> None:
        n_samples = array.shape[0] if rows is None else len(rows)
        super().__init__(name, (n_samples, array.shape[1]), array.dtype.kind)
        self._array, self._rows = array, rows

    def _samples(self, band: int) -> Any:
        return self.bands[band] if self._rows is None else self._rows[self.bands[band]]

    def _piece(self, band: int, columns: np.ndarray) -> Any:
        samples, chosen = self._samples(band), as_slice(columns)
        if isinstance(samples, slice) and not isinstance(chosen, slice):
            rows = self._array[samples]
            # take is the faster by far, but would first copy an array in any other layout.
            return rows.take(chosen, axis=1) if rows.flags.c_contiguous else rows[:, chosen]
        if isinstance(chosen, slice):
            return self._array[samples, chosen]
        return self._array[np.ix_(samples, chosen)]

    def _term(self, job: Job, band: int) -> Any:
        pieces = [self._piece(band, columns) for columns in job.panels]
        if job.per_sample is not None:
            pieces.append(job.per_sample[self.bands[band]])
        return job.term(*pieces)

    def _run(self, jobs: Iterable[Job], n_jobs: int, receive: Receive, n_threads: int) -> None:
        def complete(job: Job, map_bands: Callable[..., Any] = map) -> tuple[Any, Any]:
            terms = map_bands(partial(self._term, job), range(len(self.bands)))
            total = next(terms)
            for term in terms:
                raise_if_abandoned()
                total += term
            return job.place, job.finish(total) if job.finish else total

        if n_jobs * len(self.bands) == 1 or self.n_samples * self.size < _THREADED_ENTRIES:
            for job in jobs:
                receive(*complete(job))
            return
        with workers(n_threads) as pool:
            # Either way the terms are added in the same order, so threads do not change a result.
            is_tall = n_jobs < _FEW_JOBS * n_threads and len(self.bands) > n_jobs
            by_band = (complete(job, pool.map) for job in jobs)
            for place, result in by_band if is_tall else pool.map(complete, jobs):
                receive(place, result)


class SparseSamples(LocalSamples):
    """A SciPy sparse array. For reuse it is copied once, as bands in CSC format."""

    def __init__(self, array: Any, name: str, rows: np.ndarray | None) -> None:
        super().__init__(array, name, rows)
        self.is_sparse = True
        self._per_row = max(1.0, array.nnz / array.shape[0])
        self._copies: list[Any] = []
        n_bands = math.ceil(self.n_samples / self.height(0))
        entry_bytes = array.dtype.itemsize + 4
        held = self._per_row * (self.n_samples + self.height(0)) * entry_bytes
        self.own_bytes = held + 4 * n_bands * self.size

    def height(self, side: int) -> int:
        # Each band costs every tile an addition, so bands are as tall as Ctrl-C allows.
        return min(self.n_samples, 2**18, max(4096, int(_SPARSE_BAND_ENTRIES / self._per_row)))

    def piece_entries(self, side: int) -> float:
        return self.height(side) * min(side, 6 * self._per_row)

    def cut(self, side: int, *, for_reuse: bool = True) -> None:
        super().cut(side)
        if self._array.format not in ("csr", "csc"):
            self._array = interruptible(self._array.tocsr)
        if for_reuse:
            self._copies = [canonical(self._band(band)) for band in range(len(self.bands))]
            self._array = None

    def _band(self, band: int) -> Any:
        return self._array[self._samples(band), :]

    def _piece(self, band: int, columns: np.ndarray) -> Any:
        if self._copies:
            return self._copies[band][:, as_slice(columns)]
        return canonical(self._band(band)[:, as_slice(columns)])


def _on_filled(term: Callable[..., Any], fills: list[np.ndarray], *inputs: Any) -> Any:
    return term(*map(fill_gaps, fills, inputs), *inputs[len(fills) :])


def fill_gaps(fill: np.ndarray, piece: Any) -> Any:
    """Return a piece with each column's ``fill`` in place of NaN. The argument is unchanged."""
    is_gap = np.isnan(piece.data if is_sparse(piece) else piece)
    if not is_gap.any():
        return piece
    if not is_sparse(piece):
        return np.where(is_gap, fill, piece)
    values = np.where(is_gap, np.repeat(fill, np.diff(piece.indptr)), piece.data)
    return type(piece)((values, piece.indices, piece.indptr), piece.shape)


def canonical(piece: Any) -> Any:
    """Return a sparse array in CSC format with no entry stored twice. The argument is unchanged."""
    from scipy import sparse

    result = sparse.csc_array(piece, copy=piece.format == "csc")
    result.sum_duplicates()
    return result


def as_slice(index: np.ndarray) -> Any:
    """Return a run of consecutive positions as a slice, which NumPy takes without copying."""
    is_run = index[-1] - index[0] == len(index) - 1 and (np.diff(index) == 1).all()
    return slice(int(index[0]), int(index[-1]) + 1) if is_run else index


def split(total: int, step: int) -> list[slice]:
    """Cut a range into slices of ``step``; the last may be shorter."""
    return [slice(first, min(first + step, total)) for first in range(0, total, step)]


def even_step(total: int, most: int) -> int:
    """Return the step, up to ``most``, that cuts ``total`` into the fewest and evenest parts."""
    return math.ceil(total / math.ceil(total / most))
