"""One step of OMP on true residuals, with an updated QR factorisation of the chosen atoms.

The signals of a block advance together, so that their correlations are one product with A. They
come in groups that share a support; in plain OMP each signal is a group.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.pursuit._codes import MAX_RESIDUAL
from sparsecert.pursuit._rules import (
    INNER,
    STRICT,
    SUMS,
    as_returned,
    assign,
    dot,
    negligible,
    norm_of,
    squared,
    subtract,
    target_norm,
    unit_factor,
    verdict,
)
from sparsecert.pursuit.residual._columns import add_column, project, substitute
from sparsecert.runtime._jit import kernel


class State(NamedTuple):
    """A block of signals part of the way through. Group b is signals starts[b] to starts[b + 1]."""

    starts: np.ndarray
    # For each signal:
    signals: np.ndarray
    residuals: np.ndarray
    limits: np.ndarray
    y_norms: np.ndarray
    norms: np.ndarray
    projected: np.ndarray  # The residual's norm when it was last projected off the basis.
    stops: np.ndarray
    parts: np.ndarray  # What the last step took from the residual, along its basis vector.
    coef: np.ndarray  # Of the unit columns.
    # For each group:
    n_nonzero: np.ndarray
    factors: np.ndarray
    group_y_norms: np.ndarray
    group_norms: np.ndarray
    counts: np.ndarray
    n_steps: np.ndarray
    stuck: np.ndarray  # Whether no atom can help.
    inverse_norms: np.ndarray  # Of every atom; 0 for one that cannot be chosen.
    support: np.ndarray
    scales: np.ndarray  # What made each column a unit one.
    columns: np.ndarray
    basis: np.ndarray  # columns[u] = Σ_v triangle[u, v] · basis[v].
    triangle: np.ndarray
    # Two vectors as long as a support, and one as long as a signal:
    scratch: np.ndarray
    spare: np.ndarray


@kernel(**SUMS, no_cpython_wrapper=True)
def absorb(state: State, b: int, s: int, residual: np.ndarray) -> float:
    """Move what the columns can explain from ``residual`` to the coefficients; return its norm."""
    parts = state.scratch[0, : state.counts[b]]
    for u in range(len(parts)):
        parts[u] = 0
    norm = project(state.basis[b, : len(parts)], residual, 0.0, parts)
    substitute(state.triangle[b], parts)
    for u in range(len(parts)):
        state.coef[s, u] += parts[u]
    return norm


@kernel(**SUMS, no_cpython_wrapper=True)
def advance(state: State, b: int, eps: float, force: bool) -> int:
    """Take in the unit column that waits just past group b's support, and update the fit.

    Returns 1, or 0 if the column depends on the others, or -1 if it would explain nothing and
    the caller does not ``force`` it in.
    """
    count = state.counts[b]
    q, row, c = state.basis[b, count], state.triangle[b, count], state.scratch[0, :count]
    assign(q, 1.0, state.columns[b, count])
    pivot = add_column(state.basis[b], state.triangle[b], count)
    assign(c, 1.0, row[:count])
    substitute(state.triangle[b], c)
    # The column is Σ c_u columns[u] + pivot · q, and rounding in that sum could explain the pivot.
    if pivot <= 8 * eps * math.sqrt(1 + dot(c, c).real):
        return 0

    signals = range(state.starts[b], state.starts[b + 1])
    gain = 0.0
    for s in signals:
        residual = state.residuals[s]
        state.parts[s] = z = dot(q, residual)
        left = 0.0
        for i in range(len(q)):
            residual[i] -= z * q[i]
            left += squared(residual[i])
        state.norms[s] = math.sqrt(left)
        gain += squared(z)
    idle = negligible(math.sqrt(gain), state.group_norms[b], state.group_y_norms[b], len(q), eps)
    if idle and not force:
        return -1
    state.counts[b] = count + 1
    for s in signals:
        state.coef[s, count] = state.parts[s] * (1 / pivot)
        subtract(state.coef[s, :count], state.coef[s, count], c)
        # Rounding leaves a trace of the basis in the residual, which must shrink along with it.
        if state.norms[s] < state.projected[s] / 16:
            state.norms[s] = state.projected[s] = absorb(state, b, s, state.residuals[s])
    return 1


@kernel(**SUMS, no_cpython_wrapper=True)
def _true_norm(state: State, b: int, s: int, eps: float) -> float:
    """Round the coefficients as they will be returned, and return their residual's norm."""
    assign(state.spare, 1.0, state.signals[s])
    for u in range(state.counts[b]):
        returned = as_returned(state.coef[s, u], state.scales[b, u], eps)
        subtract(state.spare, returned, state.columns[b, u])
    return norm_of(state.spare)


@kernel(inline="always")  # Compiled on its own as well, it would double the time to compile.
def _is_finished(state: State, eps: float, positive: bool, b: int) -> bool:
    """Say whether group b is done. If so, leave its true residual norms and its stops."""
    signals = range(state.starts[b], state.starts[b + 1])
    count = state.counts[b]
    # A positive fit can drop atoms, and a step on a block adds several.
    full = (count if positive else state.n_steps[b]) == state.n_nonzero[b]
    total, close = 0.0, True
    for s in signals:
        total += state.norms[s] ** 2
        target = target_norm(state.limits[s], state.y_norms[s], eps)
        close &= state.norms[s] <= target + 16 * EPS * state.y_norms[s]
    state.group_norms[b] = math.sqrt(total)
    stuck = state.stuck[b] or full or count == state.signals.shape[1]
    stuck |= close and state.group_norms[b] <= eps * state.group_y_norms[b]
    if not (close or stuck):
        return False
    for s in signals:
        norm = _true_norm(state, b, s, eps)
        if norm > state.norms[s] + 16 * eps * state.y_norms[s] and not positive:
            for u in range(count):
                state.coef[s, u] = as_returned(state.coef[s, u], state.scales[b, u], eps)
            absorb(state, b, s, state.spare)
            norm = _true_norm(state, b, s, eps)
        state.stops[s] = verdict(norm, state.y_norms[s], state.limits[s], full, eps)
        if state.stops[s] > MAX_RESIDUAL and not stuck:
            return False
        state.norms[s] = norm
    return True


@kernel(**STRICT)
def keep_unfinished(state: State, eps: float, positive: bool, active: np.ndarray) -> int:
    """Move the active groups that need another step to the front, and count them."""
    n_active = 0
    for b in active:
        if not _is_finished(state, eps, positive, b):
            active[n_active] = b
            n_active += 1
    return n_active


@kernel(**SUMS, **INNER)
def offer(state: State, b: int, j: int, column: np.ndarray) -> bool:
    """Put atom j just past group b's support, as a unit column. False if it is zero."""
    count = state.counts[b]
    scale, unit = unit_factor(column), state.columns[b, count]
    state.inverse_norms[b, j] = 0
    assign(unit, scale, column)
    norm = norm_of(unit)
    if norm == 0:
        return False
    assign(unit, 1 / norm, unit)
    state.support[b, count], state.scales[b, count] = j, scale / norm
    return True


@kernel(**SUMS)
def begin(state: State) -> None:
    """Scale each group's signals together, and measure them."""
    for b in range(len(state.counts)):
        first, last = state.starts[b], state.starts[b + 1]
        factor = math.inf
        for s in range(first, last):
            for value in state.signals[s]:
                if value != 0:
                    factor = min(factor, unit_factor(state.signals[s]))
                    break
        state.factors[b] = factor = factor if factor < math.inf else 1.0
        for s in range(first, last):
            y = state.signals[s]
            assign(y, factor, y)
            state.limits[s] *= factor
            assign(state.residuals[s], 1.0, y)
            state.y_norms[s] = state.norms[s] = state.projected[s] = norm_of(y)
        state.group_y_norms[b] = norm_of(state.y_norms[first:last])


@kernel(**SUMS)
def extend(
    state: State,
    eps: float,
    active: np.ndarray,
    chosen: np.ndarray,
    columns: np.ndarray,
    whole: bool,
) -> None:
    """Give each active group the atoms in its row of ``chosen``, which is padded with -1.

    If the row is to enter ``whole``, an atom need not explain anything by itself.
    """
    for place, b in enumerate(active):
        before, state.stuck[b] = state.counts[b], chosen[place, 0] < 0
        for s in range(state.starts[b], state.starts[b + 1]):
            state.parts[s] = 0
        for i, j in enumerate(chosen[place]):
            has_room = state.counts[b] < state.support.shape[1]
            if j >= 0 and has_room and offer(state, b, j, columns[place, i]):
                state.stuck[b] = advance(state, b, eps, whole) < 0
        state.n_steps[b] += state.counts[b] > before
