"""The subproblem (7): regress one variable on the rest of a support, coefficients in [-1, 1].

Throughout, H is the support's block with the ridge on its diagonal, and the function maximised is
f(b) = 2 bᵀH[j] - bᵀHb with b[j] = 0. ``slope`` is half its gradient.
"""

import math

import numpy as np

from sparsecert.runtime._jit import kernel


@kernel()
def solve_box(
    H: np.ndarray,
    j: int,
    b: np.ndarray,
    curvature: float,
    tolerance: float,
    max_steps: int,
    scratch: np.ndarray,
) -> tuple[float, float]:
    """Improve ``b`` in place; return f(b), and a bound on the maximum that holds for any ``b``.

    ``curvature`` is at most H's smallest eigenvalue, and ``scratch`` has shape (k + 2, k).
    Coordinate ascent does the work. Where it is slow, Newton steps on the coordinates inside the
    box take turns with it, which ends in finitely many steps however ill-conditioned H is.
    """
    k = len(b)
    slope = scratch[k]
    blocked = False
    step = 0
    while True:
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
            return value, value + excess
        step += 1
        if not blocked:
            _sweep(H, j, b, slope)
        if step > 2 + k // 8:
            blocked = _newton(H, j, b, scratch)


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
def _newton(H: np.ndarray, j: int, b: np.ndarray, scratch: np.ndarray) -> bool:
    """Step towards the best point with the same coordinates at ±1; say if the box stopped it."""
    k = len(b)
    L, slope, direction = scratch, scratch[k], scratch[k + 1]
    for i in range(k):  # Cholesky factor and forward solve; L[i, i] = 0 marks a fixed coordinate.
        L[i, i] = direction[i] = 0.0
        if i == j or abs(b[i]) == 1 or H[i, i] <= 0:
            continue
        pivot, rest = H[i, i], slope[i]
        for u in range(i):
            entry = 0.0
            if L[u, u] > 0:
                entry = H[i, u]
                for w in range(u):
                    entry -= L[i, w] * L[u, w]
                entry /= L[u, u]
            L[i, u] = entry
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
