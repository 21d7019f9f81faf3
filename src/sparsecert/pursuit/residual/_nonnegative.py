"""The step of OMP with ``positive=True``: Lawson and Hanson's non-negative least squares.

The fit is over the support and the new atom. Atoms whose coefficients end at zero leave the
support, and may be chosen again. Each group is one real signal.
"""

import math
from typing import Any

import numpy as np

from sparsecert.pursuit._rules import EXACT_FIT_EPS, SUMS, ZERO, assign, dot
from sparsecert.pursuit.residual._qr import State, absorb, advance, offer
from sparsecert.runtime._jit import kernel


@kernel(**SUMS, no_cpython_wrapper=True)
def _swap(state: State, b: int, u: int, v: int) -> None:
    state.support[b, u], state.support[b, v] = state.support[b, v], state.support[b, u]
    state.scales[b, u], state.scales[b, v] = state.scales[b, v], state.scales[b, u]
    p, q = state.columns[b, u], state.columns[b, v]
    for i in range(len(p)):
        p[i], q[i] = q[i], p[i]


@kernel(**SUMS, no_cpython_wrapper=True)
def _drop(state: State, b: int, place: int) -> None:
    """Move one column to just past the support, update QR with Givens rotations, and fit again."""
    triangle, feasible = state.triangle[b], state.scratch[1]
    state.counts[b] = count = state.counts[b] - 1
    for u in range(place, count):
        _swap(state, b, u, u + 1)
        feasible[u] = feasible[u + 1]
        assign(triangle[u], 1.0, triangle[u + 1, : u + 2])
    for u in range(place, count):
        length = math.hypot(triangle[u, u], triangle[u, u + 1])
        cos, sin = triangle[u, u] / length, triangle[u, u + 1] / length
        for v in range(u, count):
            x, y = triangle[v, u], triangle[v, u + 1]
            triangle[v, u], triangle[v, u + 1] = cos * x + sin * y, cos * y - sin * x
        p, q = state.basis[b, u], state.basis[b, u + 1]
        for i in range(len(p)):
            p[i], q[i] = cos * p[i] + sin * q[i], cos * q[i] - sin * p[i]
    assign(state.residuals[b], 1.0, state.signals[b])
    assign(state.coef[b], 0.0, feasible[:count])
    for _ in range(2):
        state.norms[b] = state.projected[b] = absorb(state, b, b, state.residuals[b])


@kernel(**SUMS, no_cpython_wrapper=True)
def _make_positive(state: State, b: int, eps: float) -> None:
    """Walk from the feasible coefficients towards the fit, dropping each that reaches zero."""
    feasible, coef = state.scratch[1], state.coef[b]
    while True:
        first, reach = ZERO - 1, math.inf
        for u in range(state.counts[b]):
            if coef[u] <= 64 * eps * feasible[u]:  # Cancelled to within rounding, or below zero.
                zero_at = feasible[u] / (feasible[u] - coef[u]) if feasible[u] > 0 else 0.0
                if zero_at < reach:
                    first, reach = u, zero_at
        if first < 0:
            return
        for u in range(state.counts[b]):
            feasible[u] = max(0.0, feasible[u] + min(reach, 1.0) * (coef[u] - feasible[u]))
        _drop(state, b, first)


@kernel(**SUMS, no_cpython_wrapper=True)
def _step(state: State, b: int, eps: float) -> bool:
    """Fit the support and the waiting column; say whether the signal is stuck."""
    before, n_offered = state.norms[b], state.counts[b] + 1
    force: Any = np.bool_(False)  # Not a literal, for the reason that ZERO is not.
    for attempt in range(3 * n_offered):
        count = state.counts[b]
        assign(state.scratch[1], 1.0, state.coef[b, :count])
        state.scratch[1, count] = 0
        taken = advance(state, b, eps, force)
        if taken <= 0:
            if attempt == 0:
                return taken < 0
            break
        state.n_steps[b] += attempt == 0
        _make_positive(state, b, eps)
        if state.norms[b] <= EXACT_FIT_EPS * eps * state.y_norms[b]:
            break
        # The fit is optimal once no dropped column correlates positively with the residual.
        best, top = ZERO - 1, 4 * eps * state.norms[b]
        for u in range(state.counts[b], n_offered):
            h = dot(state.columns[b, u], state.residuals[b])
            if h > top:
                best, top = u, h
        if best < 0:
            break
        _swap(state, b, state.counts[b], best)
    for u in range(state.counts[b], n_offered):
        state.inverse_norms[b, state.support[b, u]] = state.scales[b, u]
    # A support that does not grow must lower the residual, so that no support comes back.
    return state.counts[b] < n_offered and state.norms[b] >= before


@kernel(**SUMS)
def extend_positive(
    state: State, eps: float, active: np.ndarray, chosen: np.ndarray, columns: np.ndarray
) -> None:
    """Do what ``extend`` does with one atom each, keeping every coefficient positive."""
    for place, b in enumerate(active):
        state.stuck[b] = chosen[place, 0] < 0
        if not state.stuck[b] and offer(state, b, chosen[place, 0], columns[place, 0]):
            state.stuck[b] = _step(state, b, eps)
