"""Missing values: counting them, and the means and medians that fill them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsecert.covariance.passes._samples import Job, Samples, fill_gaps, split
from sparsecert.covariance.passes._terms import shifted
from sparsecert.inputs._arrays import dense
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
    n_gaps, n_zeros, totals = _tallies(data, np.arange(data.size), np.zeros(data.size), n_threads)
    n_values = data.n_samples - n_gaps
    if method == "median":
        fill = np.zeros(data.size)
        columns = np.flatnonzero((2 * n_zeros <= n_values) & (n_values > 0))
        fill[columns] = _medians(data, columns, n_threads)
    else:
        fill = totals / np.maximum(n_values, 1)
        # A second reading makes a constant column's mean exact, so that filling keeps it constant.
        columns = np.flatnonzero((n_zeros == 0) & (n_gaps > 0) & np.isfinite(fill) & (fill != 0))
        fill[columns] += _tallies(data, columns, fill[columns], n_threads)[2] / n_values[columns]
    fill[~np.isfinite(fill)] = 0  # The next pass refuses these columns, and says why.
    return MissingValues(method, n_gaps.astype(np.int64), fill)


def _tallies(data: Samples, columns: np.ndarray, shift: np.ndarray, n_threads: int) -> np.ndarray:
    sums = np.empty((len(columns), 3))
    jobs = data.panel_jobs(columns, _tally, shift)
    data.run(jobs, len(jobs), sums.__setitem__, n_threads)
    return sums.T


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
