"""The steps of OMP on true residuals, with an updated QR factorisation, and the decision to stop.

Signals come in groups that share a support; in plain OMP each signal is a group.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.pursuit._codes import MAX_RESIDUAL
from sparsecert.pursuit._noise import (
    independent_signals,
    is_significant,
    most_tested,
    noise_dimension,
)
from sparsecert.pursuit._rules import (
    EXACT_FIT_EPS,
    INNER,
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
from sparsecert.pursuit.residual._columns import add_column, combine, project, substitute
from sparsecert.runtime._jit import kernel

_GROUP_FIELDS = [
    ("first", np.intp),  # Its signals are those from first up to last.
    ("last", np.intp),
    ("n_nonzero", np.intp),
    ("n_samples", np.intp),  # The m of the test against noise, or 0 for no test.
    ("count", np.intp),  # The atoms in the support.
    ("added", np.intp),  # The atoms that a step added, until that step has been tested.
    ("n_steps", np.intp),
    ("kept_steps", np.intp),  # The steps up to the last significant one.
    ("kept_count", np.intp),
    ("factor", float),  # What the signals are multiplied by.
    ("y_norm", float),  # Of all the signals together, as is the residual's.
    ("norm", float),
    ("error", float),  # The most that any correlation that is kept by updates can err.
    ("stuck", bool),  # Whether no step is to follow.
    ("otherwise", np.uint8),  # The stop of a signal that meets no limit.
]
_SIGNAL_FIELDS = [
    ("limit", float),
    ("y_norm", float),
    ("projected", float),  # The residual's norm when it was last projected off the basis.
    ("kept_norm", float),
    ("stop", np.uint8),
]
GROUP = np.dtype((np.record, np.dtype(_GROUP_FIELDS, align=True)))
SIGNAL = np.dtype((np.record, np.dtype(_SIGNAL_FIELDS, align=True)))


class Rules(NamedTuple):
    eps: float
    positive: bool
    blocks: bool
    noise_parts: float
    n_choices: int  # The atoms, or the blocks.
    longest_run: int  # Of insignificant steps.


class State(NamedTuple):
    """Some groups part of the way through, or one of them. The kept fields are the answer."""

    rules: Rules
    # For each signal:
    each: np.ndarray  # SIGNAL records.
    signals: np.ndarray  # As the caller gave them.
    residuals: np.ndarray
    norms: np.ndarray
    parts: np.ndarray  # What the last step took from the residual, along its basis vector.
    coef: np.ndarray  # Of the unit columns.
    kept_values: np.ndarray
    # For each group:
    status: Any  # GROUP records.
    weights: np.ndarray  # Turn unit atoms' correlations into scores. Negated once an atom is used.
    support: np.ndarray
    kept_support: np.ndarray
    scales: np.ndarray  # What made each column a unit one.
    # For each group, or for just one if they are solved in turn:
    columns: np.ndarray
    basis: np.ndarray
    triangle: np.ndarray
    # For all:
    scratch: np.ndarray  # Two vectors as long as a support.
    spare: np.ndarray  # One as long as a signal.
    places: np.ndarray  # 0, 1, ..., m − 1.


@kernel(inline="always")  # A compiled function cannot return a record in a tuple.
def group_of(state: State, b: int) -> State:
    """Return views of group b's part of the state."""
    own, slot = slice(state.status[b].first, state.status[b].last), min(b, len(state.basis) - 1)
    return State(
        state.rules,
        state.each[own],
        state.signals[own],
        state.residuals[own],
        state.norms[own],
        state.parts[own],
        state.coef[own],
        state.kept_values[own],
        state.status[b],
        state.weights[b],
        state.support[b],
        state.kept_support[b],
        state.scales[b],
        state.columns[slot],
        state.basis[slot],
        state.triangle[slot],
        state.scratch,
        state.spare,
        state.places,
    )


@kernel(**SUMS)
def begin(state: State) -> None:
    """Scale each group's signals together, and measure them. NaN or infinity gives a NaN factor."""
    for b in range(len(state.status)):
        g = group_of(state, b)
        status, dimension = g.status, 0
        status.factor = unit_factor(g.signals.reshape(-1))
        for s, signal in enumerate(g.each):
            assign(g.residuals[s], status.factor, g.signals[s])
            signal.limit *= status.factor
            signal.y_norm = signal.projected = g.norms[s] = norm_of(g.residuals[s])
            dimension = max(dimension, noise_dimension(g.residuals[s], status.n_samples))
        status.n_samples = dimension
        status.y_norm = status.norm = norm_of(g.norms)


@kernel(**SUMS, no_cpython_wrapper=True)
def absorb(g: State, s: int, residual: np.ndarray) -> float:
    """Move what the columns can explain from ``residual`` to the coefficients; return its norm."""
    parts = g.scratch[0, : g.status.count]
    for u in range(len(parts)):
        parts[u] = 0
    norm = project(g.basis[: len(parts)], residual, 0.0, parts)
    substitute(g.triangle, parts)
    for u in range(len(parts)):
        g.coef[s, u] += parts[u]
    return norm


@kernel(**SUMS, **INNER)
def offer(g: State, j: int, column: np.ndarray) -> bool:
    """Put atom j just past the support, as a unit column. False if it is zero."""
    count = g.status.count
    scale, unit = unit_factor(column), g.columns[count]
    g.weights[j] = -abs(g.weights[j])
    assign(unit, scale, column)
    norm = norm_of(unit)
    if norm == 0:
        return False
    assign(unit, 1 / norm, unit)
    g.support[count], g.scales[count] = j, scale / norm
    return True


@kernel(**SUMS, no_cpython_wrapper=True)
def advance(g: State) -> int:
    """Take in the unit column that waits just past the support, and update the fit.

    Returns 1, or 0 if the column depends on the others, or -1 if it would explain nothing. An atom
    of a block need not explain anything by itself.
    """
    status, count, eps = g.status, g.status.count, g.rules.eps
    q, c = g.basis[count], g.scratch[0, :count]
    assign(q, 1.0, g.columns[count])
    pivot = add_column(g.basis, g.triangle, count)
    assign(c, 1.0, g.triangle[count, :count])
    substitute(g.triangle, c)
    # The column is Σ c_u columns[u] + pivot · q, and rounding in that sum could explain the pivot.
    if pivot <= 8 * eps * math.sqrt(1 + dot(c, c).real):
        return 0

    for s in range(len(g.parts)):
        g.parts[s] = dot(q, g.residuals[s])
    idle = negligible(norm_of(g.parts), status.norm, status.y_norm, len(q), eps)
    if idle and not g.rules.blocks:
        return -1
    status.count += 1
    for s, part in enumerate(g.parts):
        residual, left = g.residuals[s], 0.0
        for i in range(len(q)):
            residual[i] -= part * q[i]
            left += squared(residual[i])
        g.norms[s], g.coef[s, count] = math.sqrt(left), part * (1 / pivot)
        subtract(g.coef[s, :count], g.coef[s, count], c)
    for s, signal in enumerate(g.each):
        # Rounding leaves a trace of the basis in the residual, which must shrink along with it.
        if g.norms[s] < signal.projected / 16:
            g.norms[s] = signal.projected = absorb(g, s, g.residuals[s])
    return 1


@kernel(**SUMS)
def extend(state: State, active: np.ndarray, chosen: np.ndarray, columns: np.ndarray) -> None:
    """Give each active group the atoms in its row of ``chosen``, which is padded with -1."""
    for place, b in enumerate(active):
        g = group_of(state, b)
        g.status.stuck = chosen[place, 0] < 0
        for i, j in enumerate(chosen[place]):
            if j >= 0 and g.status.count < len(g.support) and offer(g, j, columns[place, i]):
                taken = advance(g)
                g.status.stuck = taken < 0
                g.status.added += taken > 0


@kernel(**SUMS, no_cpython_wrapper=True)
def _keep_values(g: State, s: int) -> float:
    """Round and keep signal s's coefficients as they will be returned; return their residual."""
    returned, factor, y = g.scratch[1], g.status.factor, g.signals[s]
    for u in range(g.status.count):
        returned[u] = as_returned(g.coef[s, u], g.scales[u], g.rules.eps)
        g.kept_values[s, u] = returned[u] * (g.scales[u] * (1 / factor))
    combine(g.columns, g.places[: g.status.count], returned, g.spare)
    for i in range(len(y)):
        g.spare[i] = factor * y[i] - g.spare[i]
    return norm_of(g.spare)


@kernel(inline="always")  # Compiled on its own as well, it would add to the time to compile.
def _keep_answer(g: State, full: bool) -> bool:
    """Make the present fit the answer, and say whether its true residuals all meet their limits."""
    status, eps, met = g.status, g.rules.eps, True
    status.kept_count = status.count
    for u in range(status.count):
        g.kept_support[u] = g.support[u]
    for s, signal in enumerate(g.each):
        norm = _keep_values(g, s)
        if norm > g.norms[s] + 16 * eps * signal.y_norm and not g.rules.positive:
            for u in range(status.count):  # One step of iterative refinement.
                g.coef[s, u] = as_returned(g.coef[s, u], g.scales[u], eps)
            absorb(g, s, g.spare)
            norm = _keep_values(g, s)
        signal.kept_norm = norm / status.factor
        signal.stop = verdict(norm, signal.y_norm, signal.limit, full, eps)
        met &= signal.stop <= MAX_RESIDUAL
    return met


@kernel(**SUMS, no_cpython_wrapper=True)
def _explains_more_than_noise(g: State, before: float) -> bool:
    """Test the step that took the residuals' norm from ``before`` to what it is."""
    status, rules, m = g.status, g.rules, g.status.n_samples
    exact = status.norm <= EXACT_FIT_EPS * rules.eps * status.y_norm
    step = (status.norm / before) ** 2, exact, m, status.count, status.added, rules.n_choices
    if is_significant(*step, rules.noise_parts):
        return True
    # Only a step that depends on the signals' independence is worth measuring it for.
    if not is_significant(*step, rules.noise_parts * len(g.norms)):
        return False
    worth = independent_signals(g.residuals, g.norms, m - status.count)
    return is_significant(*step, rules.noise_parts * worth)


@kernel(**SUMS, no_cpython_wrapper=True)
def is_finished(g: State) -> bool:
    """Take stock after a step, or before the first. A finished group holds its answer."""
    status, rules, eps = g.status, g.rules, g.rules.eps
    before, status.norm = status.norm, norm_of(g.norms)
    status.n_steps += status.added > 0
    if not status.n_samples or (status.added and _explains_more_than_noise(g, before)):
        status.kept_steps = status.n_steps
    status.added, close = 0, True
    for s, signal in enumerate(g.each):
        target = target_norm(signal.limit, signal.y_norm, eps)
        close &= g.norms[s] <= target + 16 * EPS * signal.y_norm
    # A positive fit can drop atoms, and a step on a block adds several.
    full = (status.count if rules.positive else status.n_steps) == status.n_nonzero
    ended = status.stuck or full or status.count == len(g.spare)
    if status.kept_steps < status.n_steps:
        m, run = status.n_samples, status.n_steps - status.kept_steps
        most = most_tested(m, rules.n_choices) if len(g.norms) == 1 else m - 1
        # A positive fit may hold m atoms just before it drops all the wrong ones.
        tested_all = status.count >= most and not rules.positive
        return ended or close or tested_all or run >= rules.longest_run
    ended |= close and status.norm <= eps * status.y_norm
    if ended or close or status.n_samples:
        ended |= _keep_answer(g, full)
    return ended


@kernel(**SUMS)
def keep_going(state: State, active: np.ndarray) -> int:
    """Move the active groups that need another step to the front, and count them."""
    n_active = 0
    for b in active:
        if not is_finished(group_of(state, b)):
            active[n_active] = b
            n_active += 1
    return n_active
