"""Newton's method on some columns, with a dual bound beside each iterate that could use one.

Coefficients pass between fits as a vector over all the columns. Its entry 0 is the linear predictor
at the columns' means, which changes little when a column comes or goes.
"""

import numpy as np

from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import STEP, SUBROUTINE
from sparsecert.subset.likelihood.kernels import _workspace as at
from sparsecert.subset.likelihood.kernels._dual import dual_bound
from sparsecert.subset.likelihood.kernels._factor import factorise
from sparsecert.subset.likelihood.kernels._passes import differentiate, evaluate
from sparsecert.subset.likelihood.kernels._workspace import FitSpace, Newton, Totals, dot

# Tuning: the most iterations; those of a rough fit that is already below its cutoff; the rounds of
# replacing columns; and the relative gap at which a fit has converged.
_MOST_ITERATIONS, _ROUGH_ITERATIONS, _MOST_REPLACEMENTS, _CONVERGED = 200, 6, 8, 1e-10


@kernel(**SUBROUTINE)
def iteration_work(n_samples: int, size: int) -> float:
    """Estimate the nanoseconds of one iteration."""
    return n_samples * (8 + size * (0.6 + size / 32)) + size * size * (5 + size / 10) + 1000


@kernel(**SUBROUTINE)
def load(space: FitSpace, size: int, start: np.ndarray) -> None:
    """Set BETA from ``start`` at the first positions, which hold their original columns again."""
    beta, index = space.by_column[at.BETA], space.marks[at.INDEX]
    for j in range(size):
        beta[j], space.by_column[at.BLUR, j] = start[index[j]], 0.0
        space.marks[at.SLOT, j] = space.marks[at.DROPPED, j] = 0
        beta[0] -= space.samples.means[index[j]] * beta[j]


@kernel(**SUBROUTINE)
def store(space: FitSpace, step: np.ndarray, out: np.ndarray) -> None:
    """Write the coefficients of the original columns, after a step from BETA, into ``out``."""
    size, index = len(step), space.marks[at.INDEX]
    for j in range(size):
        mix = space.matrices[at.MIX, j, :size]
        out[index[j]] = dot(mix, space.by_column[at.BETA]) + dot(mix, step)
        out[0] += space.samples.means[index[j]] * out[index[j]]


@kernel(**SUBROUTINE)
def _try_step(space: FitSpace, size: int, length: float, negligible: float) -> tuple[float, Totals]:
    """Evaluate the penalised deviance at TRIAL = BETA + length · STEP."""
    trial, penalty = space.by_column[at.TRIAL, :size], 0.0
    for j in range(size):
        trial[j] = space.by_column[at.BETA, j] + length * space.by_column[at.STEP, j]
        penalty += space.samples.ridges[space.marks[at.INDEX, j]] * trial[j] * trial[j]
    point = evaluate(space, trial, negligible)
    return point.loss + penalty, point


@kernel(**STEP)
def _newton_step(space: FitSpace, size: int) -> float:
    """Set STEP, and return the fall in the deviance that the quadratic model expects of it."""
    step, descent = space.by_column[at.STEP, :size], space.by_column[at.VECTOR]
    step[:], decrement = 0.0, 0.0
    for j in range(size):
        pull = space.samples.ridges[space.marks[at.INDEX, j]] * space.by_column[at.BETA, j]
        descent[j] = space.by_column[at.GRADIENT, j] - pull
        row, scale = space.matrices[at.FACTOR, j, : j + 1], space.by_column[at.SCALE, j]
        part = scale * dot(row, descent)
        at.add_multiple(step[: j + 1], scale * part, row)
        decrement += part * part
    return decrement


@kernel(**STEP)
def _line_search(
    space: FitSpace, size: int, value: float, expected: float, negligible: float
) -> tuple[float, Totals, bool]:
    """Move BETA along STEP, and return the new value and point, and whether it moved.

    A fall well above ``expected`` suggests separation, where a step gains only a constant factor.
    Doubling then takes the separated samples to a negligible loss at once.
    """
    length = 1.0
    new, point = _try_step(space, size, length, negligible)
    if value - new > 1.2 * expected:
        while length < 64:
            further, point = _try_step(space, size, 2 * length, negligible)
            if not further < new:
                new, point = _try_step(space, size, length, negligible)
                break
            new, length = further, 2 * length
    while not new <= value * (1 + 1e-12) and length > 0.0:  # The loss itself is rounded.
        length = length / 4 if length > 1e-30 else 0.0
        new, point = _try_step(space, size, length, negligible)
    at.add_multiple(space.by_column[at.BETA, :size], length, space.by_column[at.STEP])
    return new, point, length > 0.0


@kernel(_nrt=False)
def fit(
    space: FitSpace,
    size: int,
    coefficients: np.ndarray,
    cutoff: float,
    tolerance: float,
    negligible: float,
) -> Newton:
    """Fit the first ``size`` columns of INDEX, and improve their ``coefficients`` in place.

    It ends once the bound is above ``cutoff``, or the value is below that and within ``tolerance``
    of the bound, or it has converged. The workspace then describes the last iterate, from which
    the coefficients are one more STEP. The intercept, if any, must come first.
    """
    beta, step = space.by_column[at.BETA], space.by_column[at.STEP, :size]
    index, n_plain = space.marks[at.INDEX], 0
    for j in range(size):
        space.matrices[at.MIX, j, :size] = 0.0
        space.matrices[at.MIX, j, j] = 1.0
        if space.samples.ridges[index[j]] == 0.0:
            index[j], index[n_plain] = index[n_plain], index[j]
            n_plain += 1
    load(space, size, coefficients)
    step[:] = 0.0
    value, point = _try_step(space, size, 0.0, negligible)
    if not value <= space.samples.null_loss:
        beta[:size] = 0.0
        beta[0] = space.samples.null_intercept
        value, point = _try_step(space, size, 0.0, negligible)

    bound, n_iterations, n_replacements, has_moved = 0.0, 0, 0, True
    while True:
        n_iterations += 1
        differentiate(space, size)
        trace, has_replaced = factorise(space, size, n_replacements < _MOST_REPLACEMENTS)
        if has_replaced:
            n_replacements += 1
            value, point = _try_step(space, size, 0.0, negligible)
            continue
        decrement = _newton_step(space, size)
        precision = _CONVERGED * value + 1e-3 * negligible
        if value - decrement > cutoff or decrement <= tolerance + precision:
            bound = max(bound, dual_bound(space, point, trace, step))
        gap = value - (point.loss - point.kept_loss) - bound
        is_stuck = not (has_moved and 1e-3 * negligible < decrement < np.inf)
        if bound > cutoff or gap <= precision or is_stuck or n_iterations >= _MOST_ITERATIONS:
            break
        if value < cutoff and tolerance and (gap <= tolerance or n_iterations >= _ROUGH_ITERATIONS):
            break
        expected = decrement if n_iterations > 2 else np.inf
        value, point, has_moved = _line_search(space, size, value, expected, negligible)
    store(space, step, coefficients)
    work = n_iterations * iteration_work(space.samples.columns.shape[1], size)
    return Newton(value, bound, point, trace, work)
