"""The step of OMP with ``positive=True``: Lawson and Hanson's non-negative least squares.

The fit is over the support and the new atom. Atoms whose coefficients end at zero leave the
support, and may be chosen again. Each group is one real signal.
"""

import math

import numpy as np

from sparsecert.pursuit._rules import EXACT_FIT_EPS, SUMS, ZERO, assign, dot
from sparsecert.pursuit.residual._qr import State, absorb, advance, group_of, offer
from sparsecert.runtime._jit import kernel


@kernel(**SUMS, no_cpython_wrapper=True)
def _swap(g: State, u: int, v: int) -> None:
    g.support[u], g.support[v] = g.support[v], g.support[u]
    g.scales[u], g.scales[v] = g.scales[v], g.scales[u]
    p, q = g.columns[u], g.columns[v]
    for i in range(len(p)):
        p[i], q[i] = q[i], p[i]


@kernel(**SUMS, no_cpython_wrapper=True)
def _drop(g: State, place: int) -> None:
    """Move one column to just past the support, update QR with Givens rotations, and fit again."""
    triangle, feasible = g.triangle, g.scratch[1]
    g.status.count = count = g.status.count - 1
    for u in range(place, count):
        _swap(g, u, u + 1)
        feasible[u] = feasible[u + 1]
        assign(triangle[u], 1.0, triangle[u + 1, : u + 2])
    for u in range(place, count):
        length = math.hypot(triangle[u, u], triangle[u, u + 1])
        cos, sin = triangle[u, u] / length, triangle[u, u + 1] / length
        for v in range(u, count):
            x, y = triangle[v, u], triangle[v, u + 1]
            triangle[v, u], triangle[v, u + 1] = cos * x + sin * y, cos * y - sin * x
        p, q = g.basis[u], g.basis[u + 1]
        for i in range(len(p)):
            p[i], q[i] = cos * p[i] + sin * q[i], cos * q[i] - sin * p[i]
    assign(g.residuals[0], g.status.factor, g.signals[0])
    assign(g.coef[0], 0.0, feasible[:count])
    for _ in range(2):
        g.norms[0] = g.each[0].projected = absorb(g, ZERO, g.residuals[0])


@kernel(**SUMS, no_cpython_wrapper=True)
def _make_positive(g: State, eps: float) -> None:
    """Walk from the feasible coefficients towards the fit, dropping each that reaches zero."""
    feasible, coef = g.scratch[1], g.coef[0]
    while True:
        first, reach = ZERO - 1, math.inf
        for u in range(g.status.count):
            if coef[u] <= 64 * eps * feasible[u]:  # Cancelled to within rounding, or below zero.
                zero_at = feasible[u] / (feasible[u] - coef[u]) if feasible[u] > 0 else 0.0
                if zero_at < reach:
                    first, reach = u, zero_at
        if first < 0:
            return
        for u in range(g.status.count):
            feasible[u] = max(0.0, feasible[u] + min(reach, 1.0) * (coef[u] - feasible[u]))
        _drop(g, first)


@kernel(inline="always")
def _step(g: State) -> bool:
    """Fit the support and the waiting column; say whether the signal is stuck."""
    status, eps = g.status, g.rules.eps
    before, n_offered = g.norms[0], status.count + 1
    for attempt in range(3 * n_offered):
        assign(g.scratch[1], 1.0, g.coef[0, : status.count])
        g.scratch[1, status.count] = 0
        taken = advance(g)
        if taken <= 0:
            if attempt == 0:
                return taken < 0
            break
        status.added = 1
        _make_positive(g, eps)
        if g.norms[0] <= EXACT_FIT_EPS * eps * status.y_norm:
            break
        # The fit is optimal once no dropped column correlates positively with the residual.
        best, top = ZERO - 1, 4 * eps * g.norms[0]
        for u in range(status.count, n_offered):
            h = dot(g.columns[u], g.residuals[0])
            if h > top:
                best, top = u, h
        if best < 0:
            break
        _swap(g, status.count, best)
    for j in g.support[status.count : n_offered]:
        g.weights[j] = abs(g.weights[j])
    # A support that does not grow must lower the residual, so that no support comes back.
    return status.count < n_offered and g.norms[0] >= before


@kernel(**SUMS)
def extend_positive(
    state: State, active: np.ndarray, chosen: np.ndarray, columns: np.ndarray
) -> None:
    """Do what ``extend`` does with one atom each, keeping every coefficient positive."""
    for place, b in enumerate(active):
        g, j = group_of(state, b), chosen[place, 0]
        g.status.stuck = j < 0 or (offer(g, j, columns[place, 0]) and _step(g))
