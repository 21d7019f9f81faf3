"""Newton's method on some columns, with a dual bound beside each iterate that could use one.

Coefficients pass between fits as a vector over all the columns. Its entry 0 is the linear predictor
at the columns' means, which changes little when a column comes or goes.
"""

import numpy as np

from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import SUBROUTINE
from sparsecert.subset.likelihood.kernels._dual import dual_bound
from sparsecert.subset.likelihood.kernels._factor import factorise
from sparsecert.subset.likelihood.kernels._passes import add_multiple, differentiate, dot, evaluate
from sparsecert.subset.likelihood.kernels._workspace import (
    BETA,
    BLUR,
    DROPPED,
    FACTOR,
    GRADIENT,
    INDEX,
    MIX,
    SCALE,
    SLOT,
    STEP,
    TRIAL,
    VECTOR,
    Newton,
    Point,
    Samples,
    Workspace,
)

# Tuning: the most iterations; those of a rough fit that is already below its cutoff; the rounds of
# replacing columns; and the relative gap at which a fit has converged.
_MOST_ITERATIONS, _ROUGH_ITERATIONS, _MOST_REPLACEMENTS, _CONVERGED = 200, 6, 8, 1e-10


@kernel(**SUBROUTINE)
def iteration_work(n_samples: int, size: int) -> float:
    """Estimate the nanoseconds of one iteration."""
    return n_samples * (3 + size * (0.5 + size / 50)) + size * size * (3 + size / 20) + 300


@kernel(**SUBROUTINE)
def load(samples: Samples, space: Workspace, size: int, start: np.ndarray) -> None:
    """Set BETA from ``start`` at the first positions, which hold their original columns again."""
    beta, index = space.by_column[BETA], space.marks[INDEX]
    for j in range(size):
        beta[j], space.by_column[BLUR, j] = start[index[j]], 0.0
        space.marks[SLOT, j] = space.marks[DROPPED, j] = 0
        beta[0] -= samples.means[index[j]] * beta[j]


@kernel(**SUBROUTINE)
def store(samples: Samples, space: Workspace, step: np.ndarray, out: np.ndarray) -> None:
    """Write the coefficients of the original columns, after a step from BETA, into ``out``."""
    size, index = len(step), space.marks[INDEX]
    for j in range(size):
        mix = space.matrices[MIX, j, :size]
        out[index[j]] = dot(mix, space.by_column[BETA]) + dot(mix, step)
        out[0] += samples.means[index[j]] * out[index[j]]


@kernel(**SUBROUTINE)
def _penalty(samples: Samples, space: Workspace, beta: np.ndarray) -> float:
    total = 0.0
    for j in range(len(beta)):
        total += samples.ridges[space.marks[INDEX, j]] * beta[j] * beta[j]
    return total


@kernel(**SUBROUTINE)
def _try_step(
    samples: Samples, space: Workspace, size: int, length: float, negligible: float
) -> tuple[float, Point]:
    """Evaluate the penalised deviance at TRIAL = BETA + length · STEP."""
    trial = space.by_column[TRIAL, :size]
    for j in range(size):
        trial[j] = space.by_column[BETA, j] + length * space.by_column[STEP, j]
    point = evaluate(samples, space, trial, negligible)
    return point.loss + _penalty(samples, space, trial), point


@kernel(**SUBROUTINE)
def _newton_step(samples: Samples, space: Workspace, size: int) -> float:
    """Set STEP, and return the fall in the deviance that the quadratic model expects of it."""
    step, descent = space.by_column[STEP, :size], space.by_column[VECTOR]
    step[:], decrement = 0.0, 0.0
    for j in range(size):
        pull = samples.ridges[space.marks[INDEX, j]] * space.by_column[BETA, j]
        descent[j] = space.by_column[GRADIENT, j] - pull
        row, scale = space.matrices[FACTOR, j, : j + 1], space.by_column[SCALE, j]
        part = scale * dot(row, descent)
        add_multiple(step[: j + 1], scale * part, row)
        decrement += part * part
    return decrement


@kernel(**SUBROUTINE)
def _line_search(
    samples: Samples, space: Workspace, size: int, value: float, expected: float, negligible: float
) -> tuple[float, Point, bool]:
    """Move BETA along STEP, and return the new value and point, and whether it moved.

    A fall well above ``expected`` suggests separation, where a step gains only a constant factor.
    Doubling then takes the separated samples to a negligible loss at once.
    """
    length = 1.0
    new, point = _try_step(samples, space, size, length, negligible)
    if value - new > 1.2 * expected:
        while length < 64:
            further, point = _try_step(samples, space, size, 2 * length, negligible)
            if not further < new:
                new, point = _try_step(samples, space, size, length, negligible)
                break
            new, length = further, 2 * length
    while not new <= value * (1 + 1e-12) and length > 0.0:  # The loss itself is rounded.
        length = length / 4 if length > 1e-30 else 0.0
        new, point = _try_step(samples, space, size, length, negligible)
    add_multiple(space.by_column[BETA, :size], length, space.by_column[STEP])
    return new, point, length > 0.0


@kernel(_nrt=False)
def fit(
    samples: Samples,
    space: Workspace,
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
    index, beta, step = space.marks[INDEX], space.by_column[BETA], space.by_column[STEP, :size]
    n_plain = 0
    for j in range(size):
        space.matrices[MIX, j, :size] = 0.0
        space.matrices[MIX, j, j] = 1.0
        if samples.ridges[index[j]] == 0.0:
            index[j], index[n_plain] = index[n_plain], index[j]
            n_plain += 1
    load(samples, space, size, coefficients)
    step[:] = 0.0
    value, point = _try_step(samples, space, size, 0.0, negligible)
    if not value <= samples.null_loss:
        beta[:size] = 0.0
        beta[0] = samples.null_intercept
        value, point = _try_step(samples, space, size, 0.0, negligible)

    bound, n_iterations, n_replacements, has_moved = 0.0, 0, 0, True
    while True:
        n_iterations += 1
        differentiate(samples, space, size)
        trace, has_replaced = factorise(samples, space, size, n_replacements < _MOST_REPLACEMENTS)
        if has_replaced:
            n_replacements += 1
            value, point = _try_step(samples, space, size, 0.0, negligible)
            continue
        decrement = _newton_step(samples, space, size)
        precision = _CONVERGED * value + 1e-3 * negligible
        if value - decrement > cutoff or decrement <= tolerance + precision:
            bound = max(bound, dual_bound(samples, space, point, trace, step))
        gap = value - (point.loss - point.kept_loss) - bound
        is_stuck = not (has_moved and 1e-3 * negligible < decrement < np.inf)
        if bound > cutoff or gap <= precision or is_stuck or n_iterations >= _MOST_ITERATIONS:
            break
        if value < cutoff and tolerance and (gap <= tolerance or n_iterations >= _ROUGH_ITERATIONS):
            break
        expected = decrement if n_iterations > 2 else np.inf
        value, point, has_moved = _line_search(samples, space, size, value, expected, negligible)
    store(samples, space, step, coefficients)
    work = n_iterations * iteration_work(samples.columns.shape[1], size)
    return Newton(value, bound, point, trace, work)
