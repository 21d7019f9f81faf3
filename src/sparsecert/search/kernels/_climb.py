"""Local search for good supports: greedy growth, then swaps.

Each move is judged by the best vector in the plane of the current vector and the new variable.
That needs no shift, so it works for indefinite matrices as it does for covariances.
"""

import numpy as np

from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import SUBROUTINE, square


@kernel(**SUBROUTINE)
def _refine(M: np.ndarray, support: np.ndarray, x: np.ndarray, g: np.ndarray, sweeps: int) -> float:
    """Move x towards the top eigenvector on ``support`` by coordinate ascent; set g = xᴴM."""
    k = len(support)
    value = 0.0
    for sweep in range(sweeps + 1):
        norm = value = 0.0
        for a in range(k):
            norm += square(x[a])
        for a in range(k):
            x[a] *= 1.0 / np.sqrt(norm)
        for a in range(k):
            product = 0.0 * x[0]
            for b in range(k):
                product += M[support[a], support[b]] * x[b]
            value += (x[a].conjugate() * product).real
        if sweep == sweeps:
            break
        for a in range(k):  # A Gauss-Seidel step on (value · I - M) x = 0.
            room = value - M[support[a], support[a]].real
            if room > 0.0:
                product = -value * x[a]
                for b in range(k):
                    product += M[support[a], support[b]] * x[b]
                x[a] += 0.9 * product / room
    for j in range(len(g)):
        g[j] = 0.0
    for a in range(k):
        row, factor = M[support[a]], x[a].conjugate()
        for j in range(len(g)):
            g[j] += factor * row[j]
    return value


@kernel(**SUBROUTINE)
def _add(M: np.ndarray, j: int, value: float, x: np.ndarray, slot: int, g: np.ndarray) -> float:
    """Give variable j the next ``slot`` of x, at the best angle, and keep g = xᴴM."""
    coupling = abs(g[j])
    angle = 0.5 * np.arctan2(2.0 * coupling, value - M[j, j].real)
    a, b = np.cos(angle), np.sin(angle)
    entry = b * g[j].conjugate() / coupling if coupling > 0.0 else b + 0.0 * g[j]
    for i in range(slot):
        x[i] *= a
    x[slot] = entry
    row = M[j]
    for i in range(len(g)):
        g[i] = a * g[i] + entry.conjugate() * row[i]
    return a * a * value + 2.0 * a * b * coupling + b * b * M[j, j].real


@kernel()
def climb(M: np.ndarray, support: np.ndarray, n_given: int, n_fixed: int, max_swaps: int) -> float:
    """Grow ``support[:n_given]`` to its full length, then swap all but the first ``n_fixed``.

    Return an estimate from below of its eigenvalue. M's entries must be of order 1.
    """
    size, k = len(M), len(support)
    x, g = np.empty(k, M.dtype), np.empty(size, M.dtype)
    diagonal, weight = np.empty(size), np.empty(size)  # The weight is 0 inside the support.
    for j in range(size):
        diagonal[j], weight[j], g[j] = M[j, j].real, j != support[0], M[support[0], j]
    x[0], value = 1.0, diagonal[support[0]]
    for slot in range(1, k):
        if slot >= n_given:
            best = -1e300
            for j in range(size):
                half = 0.5 * (diagonal[j] - value)
                gain = half + np.sqrt(half * half + square(g[j]))
                if gain > best and weight[j] > 0.0:
                    best, support[slot] = gain, j
        weight[support[slot]] = 0.0
        value = _add(M, support[slot], value, x, slot, g)
    for _ in range(max_swaps):
        value = _refine(M, support, x, g, 3)
        best, slot, entering = 1.0 + 1e-9, -1, -1
        for a in range(n_fixed, k):
            # Without variable i the vector is x - x_i e_i, and falls short of the value by `loss`.
            i, factor = support[a], x[a].conjugate()
            loss = 2.0 * (g[i] * x[a]).real - square(factor) * (diagonal[i] + value) + 1e-14
            row = M[i]
            for j in range(size):
                pull = weight[j] * square(g[j] - factor * row[j])
                need = loss * (value - diagonal[j])
                if pull > best * need and weight[j] > 0.0 and loss > 0.0:
                    best, slot, entering = pull / max(need, 1e-300), a, j
        if slot < 0:
            break
        weight[support[slot]], weight[entering] = 1.0, 0.0
        leaving, factor = support[slot], x[slot].conjugate()
        support[slot] = entering
        x[slot] = (g[entering] - factor * M[leaving, entering]).conjugate() / max(
            value - diagonal[entering], 1e-9
        ) + 1e-9
    return value
