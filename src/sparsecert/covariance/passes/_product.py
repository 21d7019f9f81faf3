"""Entries of a covariance or Gram matrix, worked out from the data in double precision."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from sparsecert.covariance.passes import _terms
from sparsecert.covariance.passes._moments import Moments
from sparsecert.covariance.passes._plan import largest_side, tile_side
from sparsecert.covariance.passes._samples import Job, Receive, Samples, split
from sparsecert.inputs._checks import EPS
from sparsecert.messages._progress import progress_bar


def rounding_factor(data: Samples, unit: float) -> float:
    """Return γ: a computed sum of yᵢyⱼ over the samples is off by at most γ‖yᵢ‖‖yⱼ‖.

    A term meets at most ``data.depth`` additions, in whatever order BLAS takes them, and a few
    more roundings in shifting, casting and multiplying; each is within a factor 1 ± ``unit``.
    A complex sum is two real ones of twice the length, which 3 > 2√2 covers.
    """
    roundings = (data.depth + 8) * (3 if data.dtype.kind == "c" else 1)
    return float(np.expm1(roundings * unit))


def upper_tiles(parts: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Yield each pair of parts once. A part with itself is half the work, so those come last."""
    for distance in (*range(1, len(parts)), 0):
        yield from zip(parts, parts[distance:], strict=False)


def _weigh(
    weights: tuple[np.ndarray, ...], centres: tuple[np.ndarray, ...], tile: np.ndarray
) -> np.ndarray:
    tile = tile * weights[0][:, None]
    tile *= weights[-1]
    if centres[0].any():
        tile -= np.outer(centres[0], centres[-1])
    return tile if len(weights) == 2 else (tile + tile.T.conj()) / 2


class Product:
    """The matrix with entries wᵢwⱼ · yᵢᴴyⱼ − cᵢcⱼ, where y is a column of X − shift.

    w is ``weight``, and c, ``centre``, is √n times the weighted mean of y. ``length`` is w‖y‖.
    Entry (i, j) is computed within ``error_root[i] * error_root[j]``.
    """

    def __init__(
        self, data: Samples, moments: Moments, weight: np.ndarray, is_scaled: bool, n_threads: int
    ) -> None:
        self.data, self.n_threads = data, n_threads
        self._side = min(data.side, largest_side(data) // 2)  # Double precision is half as fast.
        self.shift, self.weight = moments.shift, weight
        self.centre = np.sqrt(data.n_samples) * moments.offset * weight
        self.norm = np.sqrt(moments.squares)
        self.length = self.norm * weight
        self.diagonal = moments.centred_squares(data.n_samples) * weight * weight
        if is_scaled:
            self.diagonal = np.sign(weight)

        # The product errs by γ and each of the two means by as much, in units of the lengths;
        # a fourth γ covers the weighting. Weights that standardise err too: each by half the
        # relative error of a centred sum of squares.
        root = np.sqrt(4 * rounding_factor(data, EPS / 2) * (2 if is_scaled else 1))
        self.error_root = root * self.length
        # A column too small to square counts as zero, so all of each entry is error.
        self.error_root[moments.nonzero & (weight == 0)] = 2 * np.sqrt(_terms.TINY) / root

    def run(self, jobs: Iterable[Job], n_jobs: int, receive: Receive, progress: bool) -> None:
        """Do the jobs of one pass."""
        with progress_bar(progress, "Passing over the data", n_jobs) as show:
            done = 0

            def count(place: Any, result: Any) -> None:
                nonlocal done
                receive(place, result)
                done += 1
                show(done, f"{done:,} of {n_jobs:,} tiles")

            self.data.run(jobs, n_jobs, count, self.n_threads)

    def _job(self, place: Any, *panels: np.ndarray) -> Job:
        shifts, weights, centres = (
            tuple(values[columns] for columns in panels)
            for values in (self.shift, self.weight, self.centre)
        )
        term = partial(_terms.product, self.data.dtype, shifts, (None,) * len(panels))
        return Job(place, panels, term, partial(_weigh, weights, centres))

    def rows(self, index: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the entries in the rows ``index`` and the sorted ``columns``."""
        out = np.empty((len(index), len(columns)), self.data.dtype)
        places = [
            (above, across)
            for above in split(len(index), self._side)
            for across in split(len(columns), self.data.side)
        ]
        jobs = (self._job(place, index[place[0]], columns[place[1]]) for place in places)
        self.run(jobs, len(places), out.__setitem__, progress=False)
        at = np.minimum(np.searchsorted(columns, index), len(columns) - 1)
        own = np.flatnonzero(columns[at] == index)
        out[own, at[own]] = self.diagonal[index[own]]
        return out

    def block(self, index: np.ndarray, progress: bool = False) -> np.ndarray:
        """Return the principal submatrix on the sorted ``index``, exactly symmetric."""
        out = np.empty((len(index), len(index)), self.data.dtype)
        parts = split(len(index), tile_side(len(index), self._side))

        def receive(place: tuple[slice, slice], tile: np.ndarray) -> None:
            out[place] = tile
            if place[0] != place[1]:
                out[place[::-1]] = tile.T.conj()

        jobs = (
            self._job((a, b), index[a]) if a == b else self._job((a, b), index[a], index[b])
            for a, b in upper_tiles(parts)
        )
        self.run(jobs, len(parts) * (len(parts) + 1) // 2, receive, progress)
        np.fill_diagonal(out, self.diagonal[index])
        return out

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        """Return the matrix times a 2-D array, in two passes over the data."""
        data, columns = self.data, np.arange(self.data.size)
        jobs = data.panel_jobs(columns, _terms.combine, self.shift, self.weight[:, None] * vectors)
        images = np.zeros((data.n_samples, vectors.shape[1]), data.dtype)
        data.sum_panels(jobs, images, self.n_threads)
        jobs = data.panel_jobs(columns, _terms.correlate, self.shift, per_sample=images)
        out = np.empty(vectors.shape, data.dtype)
        data.run(jobs, len(jobs), out.__setitem__, self.n_threads)
        return self.weight[:, None] * out - np.outer(self.centre, self.centre @ vectors)
