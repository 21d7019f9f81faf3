"""The notes on a few variables, or one sample, that hold nearly all the variance.

No list of names finds every column of identifiers, dates or lengths, but such a column shows here.
"""

from collections.abc import Iterator

import numpy as np

from sparsecert.cli._samples import FileSamples
from sparsecert.covariance import Covariance
from sparsecert.inputs._arrays import is_sparse
from sparsecert.messages._wording import listing, quoted
from sparsecert.pca._problem import ComponentProblem

_NEARLY_ALL = 0.9
# A variance this many times the usual one, or seven times the spread, suggests another unit.
_OTHER_UNIT = 50
# Of three samples or fewer, one often holds nearly everything by chance.
_LEAST_SAMPLES = 4
# Tuning: the entries that are centred at a time.
_STRIP_ENTRIES = 2**16


def dominance_notes(data: FileSamples, problem: ComponentProblem) -> Iterator[str]:
    """Name the variables or the sample that decide the answer, and the flag that changes that."""
    covariance, variances = problem.covariance, problem.matrix.diagonal
    few = _dominant(variances)
    share = _percent(variances[few].sum() / variances.sum()) if len(few) else ""
    if len(few) == 1:
        j = problem.kept[few[0]]
        name, flag = _leave_out(data.names, data.columns, j, is_row=data.transposed)
        if covariance.n_samples is None:
            flag = f"--exclude {quoted(data.name(j))}"
        yield (
            f"variable {name} holds {share} of the variance; if it is no measurement, {flag} "
            "leaves it out, and if only its unit differs, --scale weighs all variables alike."
        )
    elif len(few):
        names = listing([data.name(j) for j in problem.kept[few]])
        yield (
            f"variables {names} hold {share} of the variance, and so decide the answer; if their "
            "units differ from the others', --scale weighs all variables alike."
        )
    n = covariance.n_samples or 0
    # Leaving a sample out moves the mean too, which takes away n / (n − 1) times its own square.
    gain = n / (n - 1) if n > 1 and covariance.mean.any() else 1.0
    parts = _squared_distances(data, covariance) if n >= _LEAST_SAMPLES else np.zeros(1)
    if gain * parts.max() >= _NEARLY_ALL * parts.sum() > 0:
        name, flag = _leave_out(data.labels, data.rows, int(parts.argmax()), not data.transposed)
        yield (
            f"sample {name} holds {_percent(gain * parts.max() / parts.sum())} of the variance; if "
            f"it is no sample or is faulty, {flag} leaves it out."
        )


def _dominant(variances: np.ndarray) -> np.ndarray:
    """Return the fewest variables that hold nearly all the variance, if they dwarf the others."""
    order = np.argsort(-variances, kind="stable")[: np.count_nonzero(variances > 0)]
    count = 1 + int((variances[order].cumsum() < _NEARLY_ALL * variances.sum()).sum())
    few, others = order[:count], variances[order[count:]]
    if not len(others) or count > max(len(others), 5):
        return order[:0]
    return few if count == 1 or variances[few[-1]] >= _OTHER_UNIT * np.median(others) else order[:0]


def _percent(share: float) -> str:
    return f"{share:.1%}" if share < 0.9985 else "99.9% or more"


def _leave_out(
    names: list[str] | None, numbers: np.ndarray, at: int, is_row: bool
) -> tuple[str, str]:
    """Return what to call a row or column of the file, and the flag that leaves it out."""
    noun, flag = ("row", "--ignore-row") if is_row else ("column", "--ignore")
    number, name = numbers[at], names[at] if names else ""
    if not (names and name):
        return f"in {noun} {number}", f"{flag} {number}"
    is_own = names.count(name) == 1 and quoted(name) == f"'{name}'"
    return f"{quoted(name)} in {noun} {number}", f"{flag} {quoted(name) if is_own else number}"


def _squared_distances(data: FileSamples, covariance: Covariance) -> np.ndarray:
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
    step = 1 + _STRIP_ENTRIES // values.shape[1 - axis]
    for first in range(0, values.shape[axis], step):
        strip = slice(first, first + step)
        rows, columns = (slice(None), strip) if axis else (strip, slice(None))
        squares = np.square(values[rows, columns] - mean[columns])
        distances[rows] += np.fmax(squares, 0, out=squares) @ weights[columns]
    return distances
