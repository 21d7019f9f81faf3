"""Column means and spreads that stay accurate however large the mean is."""

from typing import NamedTuple

import numpy as np

from sparsecert.covariance.passes._samples import GAP_REMEDY, Samples
from sparsecert.covariance.passes._terms import column_sums
from sparsecert.inputs._variables import Names, name_columns
from sparsecert.messages._errors import argument, phrase

# Proof: no product of two columns whose sums of squares are below this overflows.
HUGE = 1e300
# Proof: a column whose mean makes up more than this share of its squares is shifted, so centring
# cancels under two bits, which a Product's error bound covers. The share is at most the column's
# density, and at most 1/2 once the shift is the float nearest to the mean, which two shifts reach.
MEAN_SHARE = 0.6
MOST_SHIFTS = 4


class Moments(NamedTuple):
    """The columns of Y = X − shift: their means, their sums of squares, and which are not zero."""

    shift: np.ndarray
    offset: np.ndarray
    squares: np.ndarray
    nonzero: np.ndarray

    def centred_squares(self, n_samples: int) -> np.ndarray:
        return np.maximum(self.squares - n_samples * self.offset**2, 0)


def refusal(name: str, fault: str, columns: np.ndarray, names: Names, remedy: str) -> ValueError:
    """Return the error for a fault in some columns of the argument ``name``."""
    where = name_columns(columns, names)
    return ValueError(phrase("{} {} in {}; {}.", argument(name), fault, where, remedy))


def checked_sums(
    data: Samples, columns: np.ndarray, shift: np.ndarray, n_threads: int
) -> np.ndarray:
    """Return :func:`column_sums` over all samples, refusing NaN, infinity and overflow."""
    sums = np.empty((3, len(columns)))
    jobs = data.panel_jobs(columns, column_sums, shift)
    data.run(jobs, len(jobs), lambda part, result: np.copyto(sums[:, part], result), n_threads)
    if sums[1].max() < HUGE:
        return sums
    for fault, found, remedy in (
        ("contains NaN", np.isnan(sums[1]), data.gap_remedy),
        ("contains infinity", np.isinf(sums[2]), GAP_REMEDY),
    ):
        if found.any():
            raise refusal(data.name, fault, columns[found], data.names, remedy)
    fault, remedy = "is too large to square in double precision", "divide it by a constant first"
    raise refusal(data.name, fault, columns[sums[1] >= HUGE], data.names, remedy)


def measure(data: Samples, center: bool, n_threads: int) -> Moments:
    """Pass over the data once, and again over the columns whose mean would cancel their spread.

    A constant column ends with its own value as its shift, so that Y is exactly zero there.
    """
    n = data.n_samples
    shift, offset, squares, peak = np.zeros((4, data.size))
    columns = np.arange(data.size)
    for shifts_left in reversed(range(MOST_SHIFTS + 1)):
        totals, squares[columns], peak[columns] = checked_sums(
            data, columns, shift[columns], n_threads
        )
        if center:
            offset[columns] = totals / n
        mean_squares = n * offset[columns] ** 2
        # The second test catches a mean too small to square: that of a tiny constant, perhaps.
        is_tiny = (squares[columns] == 0) & (offset[columns] != 0)
        columns = columns[(mean_squares > MEAN_SHARE * squares[columns]) | is_tiny]
        if not len(columns) or not shifts_left:
            break
        shift[columns] += offset[columns]
    return Moments(shift, offset, squares, (squares > 0) | (peak > 0))
