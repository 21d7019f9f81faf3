"""Column means and spreads that keep their digits however large the mean is."""

from functools import partial
from typing import NamedTuple

import numpy as np

from sparsecert.covariance.passes._open import name_columns, refuse_missing
from sparsecert.covariance.passes._samples import Job, Samples, split
from sparsecert.covariance.passes._terms import column_sums

_HUGE = 1e300
# A column whose mean makes up more than this share of its squares is shifted. The share is at
# most the column's density, and at most 1/2 once the shift is the float nearest to the mean.
_MEAN_SHARE = 0.6
_MOST_SHIFTS = 4


class Moments(NamedTuple):
    """The columns of Y = X − shift: their means, their sums of squares, and which are not zero."""

    shift: np.ndarray
    offset: np.ndarray
    squares: np.ndarray
    nonzero: np.ndarray

    def centred_squares(self, n_samples: int) -> np.ndarray:
        return np.maximum(self.squares - n_samples * self.offset**2, 0)


def checked_sums(
    data: Samples, columns: np.ndarray, shift: np.ndarray, n_threads: int
) -> np.ndarray:
    """Return :func:`column_sums` over all samples, refusing NaN, infinity and overflow."""
    sums = np.empty((3, len(columns)))
    parts = split(len(columns), data.side)
    jobs = (Job(part, (columns[part],), partial(column_sums, shift[part])) for part in parts)
    data.run(jobs, len(parts), partial(_store, sums), n_threads)
    if sums[1].max() < _HUGE:
        return sums
    for what, found in (("NaN", np.isnan(sums[1])), ("infinity", np.isinf(sums[2]))):
        if found.any():
            refuse_missing(data.name, what, columns[found], data.names)
    raise ValueError(
        f"{data.name} is too large to square in double precision in "
        f"{name_columns(columns[sums[1] >= _HUGE], data.names)}; divide it by a constant first."
    )


def _store(sums: np.ndarray, part: slice, result: np.ndarray) -> None:
    sums[:, part] = result


def measure(data: Samples, center: bool, n_threads: int) -> Moments:
    """Pass over the data once, and again over the columns whose mean would cancel their spread.

    A constant column ends with its own value as its shift, so that Y is exactly zero there.
    """
    n = data.n_samples
    shift, offset, squares, peak = np.zeros((4, data.size))
    columns = np.arange(data.size)
    for shifts_left in reversed(range(_MOST_SHIFTS + 1)):
        totals, squares[columns], peak[columns] = checked_sums(
            data, columns, shift[columns], n_threads
        )
        if center:
            offset[columns] = totals / n
        mean_squares = n * offset[columns] ** 2
        # The second test catches a mean too small to square: that of a tiny constant, perhaps.
        is_tiny = (squares[columns] == 0) & (offset[columns] != 0)
        columns = columns[(mean_squares > _MEAN_SHARE * squares[columns]) | is_tiny]
        if not len(columns) or not shifts_left:
            break
        shift[columns] += offset[columns]
    return Moments(shift, offset, squares, (squares > 0) | (peak > 0))
