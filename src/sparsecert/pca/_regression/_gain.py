"""The gain of one support, bracketed from both sides, and its loadings.

Subproblem (7) regresses variable j on the rest of a support, with coefficients in [-1, 1]. With H
the support's block plus the ridge, it maximises f(b) = 2 bᵀH[j] - bᵀHb with b[j] = 0. ``slope`` is
half the gradient of f.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.inputs._checks import EPS
from sparsecert.runtime._jit import kernel
from sparsecert.runtime._threads import workers
from sparsecert.search import fix_sign

_PARALLEL_FROM = 64  # Tuning: smaller subproblems take less time than handing them to a thread.
_FLOPS_PER_CALL = 2e8  # Tuning: the work between two looks at the clock.
_LEAST_SHARE = 0.9  # Tuning: of the support's top variance. The certificate is not on loadings.


class Regressions(NamedTuple):
    """Row j of ``coef`` regresses a support's j-th variable on the others, and gains ``gains[j]``.

    ``bound`` bounds the support's gain, however inexact the coefficients are.
    """

    coef: np.ndarray
    gains: np.ndarray
    bound: float

    @property
    def value(self) -> float:
        return float(self.gains.sum())


def regress(block: np.ndarray, ridge: float, tolerance: float, budget: Budget) -> Regressions:
    """Solve a support's k subproblems to within ``tolerance`` in all, or until time runs out."""
    k = len(block)
    H = block + ridge * np.eye(k)
    eigenvalues, vectors = np.linalg.eigh(H)
    noise = k * EPS * np.abs(eigenvalues).max() or EPS
    curvature = float(eigenvalues[0] - noise)
    # One inverse gives all k regressions without the box, which are often the answer.
    inverse = (vectors / np.maximum(eigenvalues, noise)) @ vectors.T
    coef = np.clip(-inverse / np.diag(inverse)[:, None], -1, 1)
    np.fill_diagonal(coef, 0)
    max_steps = 30 + 4 * k
    steps_per_call = min(max_steps, max(3 + k // 8, int(_FLOPS_PER_CALL / k**3)))
    late_steps = min(steps_per_call, int(1 + 5 * _FLOPS_PER_CALL / k**4))  # All k take a moment.

    def solve(j: int) -> tuple[float, float]:
        for _ in range(0, max_steps, steps_per_call):
            steps = steps_per_call if budget.seconds_left > 0 else late_steps
            value, upper = solve_box(H, j, coef[j], curvature, tolerance / k, steps)
            if upper - value <= tolerance / k or budget.seconds_left <= 0:
                break
        return value, upper

    with workers(budget.n_threads if k >= _PARALLEL_FROM else 1) as pool:
        gains, uppers = np.transpose(list(pool.map(solve, range(k))))
    return Regressions(coef, gains, float(uppers.sum()))


def pair_gain(slope: np.ndarray, ridge: float) -> np.ndarray:
    """Return φ: the most of 2·slope·b - ridge·b² over |b| ≤ 1. The ridge may be negative."""
    slope = np.abs(slope)
    b = np.minimum(slope, ridge) / ridge if ridge > 0 else 1.0
    return b * (2 * slope - ridge * b)


def estimate_loadings(block: np.ndarray, ridge: float, regressions: Regressions) -> np.ndarray:
    """Return the top left singular vector of B, whose column j holds the regression of variable j.

    If the block is σ²(I + θuuᵀ) and B_jj is residual j's variance over σ², less 1, then B is u
    times a row vector. A ridge only adds to σ², on both sides of that ratio.

    Far from that model the singular vector can be the direction of least variance. Where it keeps
    too little, the result is the block's top eigenvector instead. That is also the top eigenvector
    of the unboxed B with each column divided by its residual variance, whatever σ² is.
    """
    k = len(block)
    eigenvalues, vectors = np.linalg.eigh(block)
    noise = max(eigenvalues[:-1].mean(), 0.0)  # The maximum-likelihood σ² under one spike.
    if noise + ridge > np.sqrt(EPS) * abs(eigenvalues[-1]):
        B = regressions.coef.T.copy()
        B.flat[:: k + 1] = np.maximum(np.diag(block) - regressions.gains - noise, 0)
        B.flat[:: k + 1] /= noise + ridge
        estimate = np.linalg.svd(B)[0][:, 0]
        if estimate @ block @ estimate >= _LEAST_SHARE * eigenvalues[-1]:
            return fix_sign(estimate)
    return fix_sign(vectors[:, -1])


@kernel()
def solve_box(
    H: np.ndarray, j: int, b: np.ndarray, curvature: float, tolerance: float, max_steps: int
) -> tuple[float, float]:
    """Improve ``b`` in place; return f(b), and a bound on the maximum that holds for any ``b``.

    ``curvature`` is at most H's smallest eigenvalue. Coordinate ascent does the work. Where it is
    slow, Newton steps on the coordinates inside the box take turns with it, which ends in finitely
    many steps however ill-conditioned H is.
    """
    k = len(b)
    slope, blocked = np.empty(k), False
    for step in range(max_steps + 1):
        value = excess = 0.0
        for i in range(k):
            total = H[j, i]
            for u in range(k):
                total -= H[i, u] * b[u]
            slope[i] = total
            if i != j:
                value += b[i] * (H[j, i] + total)
                excess += _rise(total, b[i], curvature)
        if excess <= tolerance or step == max_steps:
            break
        if not blocked:
            _sweep(H, j, b, slope)
        if step >= 2 + k // 8:
            blocked = _newton(H, j, b, slope)
    return value, value + excess


@kernel(inline="always")
def _rise(slope: float, b: float, curvature: float) -> float:
    """The most of 2·slope·s - curvature·s² over the steps s that keep b + s in the box."""
    up, down = 1.0 - b, -1.0 - b
    if curvature * down < slope < curvature * up:
        return slope * slope / curvature
    return max(up * (2 * slope - curvature * up), down * (2 * slope - curvature * down))


@kernel(inline="always")
def _sweep(H: np.ndarray, j: int, b: np.ndarray, slope: np.ndarray) -> None:
    for i in range(len(b)):
        if i != j and H[i, i] > 0:
            moved = min(1.0, max(-1.0, b[i] + slope[i] / H[i, i]))
            change, b[i] = moved - b[i], moved
            for u in range(len(b)):
                slope[u] -= change * H[i, u]


@kernel()
def _newton(H: np.ndarray, j: int, b: np.ndarray, slope: np.ndarray) -> bool:
    """Step towards the best point with the same coordinates at ±1; say if the box stopped it."""
    k = len(b)
    L, direction = np.zeros((k, k)), np.zeros(k)
    for i in range(k):  # Cholesky factor and forward solve; L[i, i] = 0 marks a fixed coordinate.
        if i == j or abs(b[i]) == 1 or H[i, i] <= 0:
            continue
        pivot, rest = H[i, i], slope[i]
        for u in range(i):
            if L[u, u] > 0:
                entry = H[i, u]
                for w in range(u):
                    entry -= L[i, w] * L[u, w]
                L[i, u] = entry = entry / L[u, u]
                pivot -= entry * entry
                rest -= entry * direction[u]
        L[i, i] = math.sqrt(max(abs(pivot), 1e-14 * H[i, i]))
        direction[i] = rest / L[i, i]
    for i in range(k - 1, -1, -1):
        if L[i, i] > 0:
            direction[i] /= L[i, i]
            for u in range(i):
                direction[u] -= L[i, u] * direction[i]

    rate = bend = 0.0
    length, blocking = math.inf, -1
    for i in range(k):
        if direction[i] != 0:
            rate += slope[i] * direction[i]
            for u in range(k):
                bend += direction[i] * H[i, u] * direction[u]
            room = (math.copysign(1.0, direction[i]) - b[i]) / direction[i]
            if room < length:
                length, blocking = room, i
    if not 0 < rate < math.inf:
        return False
    if rate < length * bend:
        length, blocking = rate / bend, -1
    for i in range(k):
        b[i] = min(1.0, max(-1.0, b[i] + length * direction[i]))
    if blocking >= 0:
        b[blocking] = math.copysign(1.0, direction[blocking])
    return blocking >= 0
