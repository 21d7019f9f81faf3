"""Missing values: the means and medians that fill them, and the covariance that avoids them."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sparsecert.covariance.passes._moments import Moments
from sparsecert.covariance.passes._product import rounding_factor, upper_tiles
from sparsecert.covariance.passes._samples import Job, Samples, fill_gaps, split
from sparsecert.covariance.passes._terms import TINY, shifted
from sparsecert.inputs._arrays import dense, is_sparse
from sparsecert.inputs._checks import EPS
from sparsecert.messages._wording import counted
from sparsecert.models._frozen import Frozen

MISSING = ("error", "mean", "median", "pairwise")


@dataclass(frozen=True, repr=False, eq=False)
class MissingValues(Frozen):
    """The gaps that a fit met, and what it did about them.

    Attributes
    ----------
    method : {"mean", "median", "pairwise"}
        The ``missing`` option of the fit.
    counts : ndarray of shape (n_features,)
        The missing values in each variable.
    fill : ndarray of shape (n_features,)
        What fills a gap when samples are scored. Under ``"pairwise"`` it is the mean.
    """

    method: str
    counts: np.ndarray
    fill: np.ndarray

    @property
    def n_missing(self) -> int:
        """The missing values in all."""
        return int(self.counts.sum())

    def __repr__(self) -> str:
        if not self.n_missing:
            return "No values were missing."
        gaps = counted(self.n_missing, "missing value")
        gaps += f" in {counted(int(np.count_nonzero(self.counts)), 'variable')}"
        if self.method == "pairwise":
            return f"{gaps}: each covariance uses the samples that have both of its variables."
        return f"{gaps}: filled with the variable's {self.method}."


def survey(data: Samples, method: str, n_threads: int) -> MissingValues:
    """Count the gaps, and find each column's filling value, which is 0 if it has no values."""

    def tally(columns: np.ndarray, shift: np.ndarray) -> np.ndarray:
        sums, jobs = np.empty((len(columns), 3)), data.panel_jobs(columns, _tally, shift)
        data.run(jobs, len(jobs), sums.__setitem__, n_threads)
        return sums.T

    n_gaps, n_zeros, totals = tally(np.arange(data.size), np.zeros(data.size))
    n_values = data.n_samples - n_gaps
    if method == "median":
        fill = np.zeros(data.size)
        columns = np.flatnonzero((2 * n_zeros <= n_values) & (n_values > 0))
        fill[columns] = _medians(data, columns, n_threads)
    else:
        fill = totals / np.maximum(n_values, 1)
        # A second reading makes a constant column's mean exact, so that filling keeps it constant.
        columns = np.flatnonzero((n_zeros == 0) & (n_gaps > 0) & np.isfinite(fill) & (fill != 0))
        fill[columns] += tally(columns, fill[columns])[2] / n_values[columns]
    fill[~np.isfinite(fill)] = 0  # The next pass refuses these columns, and says why.
    return MissingValues(method, n_gaps.astype(np.int64), fill)


def _tally(shift: np.ndarray, piece: Any) -> np.ndarray:
    """Return each column's gaps, its zeros, and the sum of its values less ``shift``."""
    n_gaps = (piece != piece).sum(axis=0)  # Only NaN differs from itself.
    n_zeros = piece.shape[0] - (piece != 0).sum(axis=0)
    with np.errstate(all="ignore"):
        totals = shifted(fill_gaps(shift, piece), shift).sum(axis=0)
    return np.column_stack([n_gaps, n_zeros, totals])


def _medians(data: Samples, columns: np.ndarray, n_threads: int) -> np.ndarray:
    """Return the medians, gathering as many whole columns at a time as a tile has room for."""
    width = int(np.clip(data.side**2 // data.n_samples, 1, data.side))
    parts, medians = split(len(columns), width), np.empty(len(columns))
    jobs = (Job(part, (columns[part],), _as_rows, _middle) for part in parts)
    data.run(jobs, len(parts), medians.__setitem__, n_threads)
    return medians


def _as_rows(piece: Any) -> list[np.ndarray]:
    return [dense(piece).T]


def _middle(bands: list[np.ndarray]) -> np.ndarray:
    values = np.concatenate(bands, axis=1, dtype=np.float64)
    values.sort(axis=1)  # NaN comes last.
    rows, counts = np.arange(len(values)), (~np.isnan(values)).sum(axis=1)
    with np.errstate(all="ignore"):
        return (values[rows, (counts - 1) // 2] + values[rows, counts // 2]) / 2


def pairwise(
    data: Samples, moments: Moments, center: bool, n_threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Form each covariance from the samples that have both variables, or 0 if under two do.

    ``data`` still has its gaps, and ``moments`` are those of the filled samples. Return the array,
    its ``error_root``, and the fewest samples behind any entry of each row.
    """
    array, fewest = np.empty((data.size, data.size)), np.full(data.size, np.inf)
    columns = np.arange(data.size)
    places = list(upper_tiles(split(data.size, max(1, data.side // 2))))

    def job(*place: slice) -> Job:
        term = partial(_sums, [moments.shift[part] for part in place])
        return Job(place, tuple(columns[part] for part in place), term, partial(_entries, center))

    def receive(place: tuple[slice, slice], result: tuple[np.ndarray, ...]) -> None:
        tile, *counts = result
        array[place] = (tile + tile.T) / 2 if place[0] == place[1] else tile
        array[place[::-1]] = array[place].T
        for part, count in zip(place, counts, strict=True):
            fewest[part] = np.minimum(fewest[part], count)

    data.run((job(*place) for place in places), len(places), receive, n_threads)
    # The product errs by γ‖yᵢ‖‖yⱼ‖ and each of the two means by as much, and a fourth γ covers the
    # rest. No pair has fewer samples than either of its rows' fewest. TINY covers underflow.
    squares = moments.squares + TINY * moments.nonzero
    error_root = np.sqrt(4 * rounding_factor(data, EPS / 2) * squares / np.maximum(fewest - 1, 1))
    return array, error_root, fewest


def _sums(shifts: list[np.ndarray], *pieces: Any) -> np.ndarray:
    """Return [Y O]ᵀ[Y′ O′], where O marks the values that are there and Y is zero elsewhere."""
    factors = [piece.tocsr() if is_sparse(piece) else piece for piece in pieces]
    total: Any = 0
    for rows in split(pieces[0].shape[0], max(64, 2 * pieces[0].shape[1])):
        values = (dense(X[rows]) - shift for X, shift in zip(factors, shifts, strict=True))
        left, right = (np.hstack([np.where(np.isnan(Y), 0.0, Y), ~np.isnan(Y)]) for Y in values)
        total += left.T @ right
    return total


def _entries(center: bool, sums: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return a tile, and the fewest samples behind each of its rows and of its columns."""
    (products, left), (right, counts) = (np.hsplit(half, 2) for half in np.vsplit(sums, 2))
    if center:
        products = products - left / np.maximum(counts, 1) * right
    tile = np.where(counts > 1, products / np.maximum(counts - 1, 1), 0.0)
    return tile, counts.min(axis=1), counts.min(axis=0)
