"""The note on one sample or variable that holds nearly all the variance.

No list of names finds every column of identifiers, dates or lengths, but such a column shows here.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from sparsecert.cli.files._matrix import FileMatrix
from sparsecert.inputs._arrays import is_sparse
from sparsecert.messages._wording import quoted

if TYPE_CHECKING:
    from sparsecert.covariance import Covariance

_NEARLY_ALL = 0.9
# Of three samples or fewer, one often holds nearly everything by chance.
_LEAST_SAMPLES = 4
# Tuning: the entries that are centred at a time.
_STRIP_ENTRIES = 2**16


def note_dominance(data: FileMatrix, covariance: "Covariance") -> FileMatrix:
    """Name a variable or a sample that holds nearly all the variance, and the flag to drop it."""
    variances = covariance.matrix.diagonal
    if len(variances) > 1 and (found := _largest(variances)):
        j, share = found
        name, flag = _leave_out(data.names, data.columns, j, is_row=data.transposed)
        if covariance.n_samples is None:
            flag = f"--exclude {quoted(data.name(j))}"
        data = data.noting(
            f"variable {name} holds {share} of the variance; if it is no measurement, {flag} "
            "leaves it out, and if only its unit differs, --scale weighs all variables alike."
        )
    n = covariance.n_samples or 0
    # Leaving a sample out moves the mean too, which takes away n / (n − 1) times its own square.
    gain = n / (n - 1) if n > 1 and covariance.mean.any() else 1.0
    if n >= _LEAST_SAMPLES and (found := _largest(_squared_distances(data, covariance), gain)):
        i, share = found
        name, flag = _leave_out(data.labels, data.rows, i, is_row=not data.transposed)
        data = data.noting(
            f"sample {name} holds {share} of the variance; if it is no sample or is faulty, {flag} "
            "leaves it out."
        )
    return data


def _largest(parts: np.ndarray, gain: float = 1.0) -> tuple[int, str] | None:
    """Return the index and the share of a part that is nearly the whole."""
    at, whole = int(np.argmax(parts)), parts.sum()
    share = gain * parts[at] / whole if whole > 0 else 0.0
    return (
        (at, f"{min(share, 0.999):.1%}".replace("99.9%", "99.9% or more"))
        if share >= _NEARLY_ALL
        else None
    )


def _leave_out(
    names: list[str] | None, numbers: np.ndarray, at: int, is_row: bool
) -> tuple[str, str]:
    """Return what to call a row or column of the file, and the flag that leaves it out."""
    noun, flag = ("row", "--ignore-row") if is_row else ("column", "--ignore")
    place = f"{noun} {numbers[at]}"
    if not (names and names[at]):
        return f"in {place}", f"{flag} {numbers[at]}"
    is_own = names.count(names[at]) == 1 and quoted(names[at]) == f"'{names[at]}'"
    return (
        f"{quoted(names[at])} in {place}",
        f"{flag} {quoted(names[at]) if is_own else numbers[at]}",
    )


def _squared_distances(data: FileMatrix, covariance: "Covariance") -> np.ndarray:
    """Return each sample's squared distance from the mean, once scaled. A gap adds nothing."""
    values, mean, weights = data.values, covariance.mean, covariance.scale**-2.0
    if is_sparse(values):
        entries = values.tocoo()
        rows, columns = entries.coords
        centred = np.nan_to_num(entries.data - mean[columns])
        beyond_zero = (centred**2 - mean[columns] ** 2) * weights[columns]
        return np.bincount(rows, beyond_zero, len(data.rows)) + mean**2 @ weights
    distances = np.zeros(len(values))
    axis = int(values.flags.f_contiguous)  # Read memory in its own order.
    step = math.ceil(_STRIP_ENTRIES / values.shape[1 - axis])
    for first in range(0, values.shape[axis], step):
        strip = slice(first, first + step)
        rows, columns = (slice(None), strip) if axis else (strip, slice(None))
        squares = np.square(values[rows, columns] - mean[columns])
        distances[rows] += np.fmax(squares, 0, out=squares) @ weights[columns]
    return distances
