"""Loops on plain arrays: an updated QR factorisation, a product, and the choice of atom.

Each row of ``basis`` is an orthonormal vector, and column u = Σ_v triangle[u, v] · basis[v].
"""

import numpy as np

from sparsecert.pursuit._rules import SUMS, assign, dot, norm_of, ordered_bits, subtract, with_tie
from sparsecert.runtime._jit import kernel

# Proof: with smaller pivots coefficients can need refining, which only the general form does.
LEAST_PIVOT = 1e-3
UNDECIDED = -2


@kernel(**SUMS, no_cpython_wrapper=True)
def project(basis: np.ndarray, vector: np.ndarray, norm: float, parts: np.ndarray) -> float:
    """Remove the basis from a vector of that norm, adding what goes to ``parts``; return its norm.

    If much cancelled, rounding has left a trace of the basis. A second pass is always enough.
    """
    left = norm
    for _ in range(2):
        for u in range(len(basis)):
            part = dot(basis[u], vector)
            subtract(vector, part, basis[u])
            parts[u] += part
        left = norm_of(vector)
        if left >= norm / 2:
            break
    return left


@kernel(**SUMS, no_cpython_wrapper=True)
def add_column(basis: np.ndarray, triangle: np.ndarray, count: int) -> float:
    """Make the unit column in ``basis[count]`` the next basis vector, and return its pivot."""
    q, row = basis[count], triangle[count]
    for u in range(count):
        row[u] = 0
    row[count] = pivot = project(basis[:count], q, 1.0, row)
    assign(q, 1 / pivot if pivot else 0.0, q)
    return pivot


@kernel(**SUMS, no_cpython_wrapper=True)
def substitute(triangle: np.ndarray, parts: np.ndarray) -> None:
    """Turn coefficients of the basis into those of the columns."""
    for u in range(len(parts) - 1, -1, -1):
        parts[u] *= 1 / triangle[u, u].real
        subtract(parts[:u], parts[u], triangle[u])


@kernel(**SUMS, no_cpython_wrapper=True)
def combine(rows: np.ndarray, index: np.ndarray, coef: np.ndarray, out: np.ndarray) -> None:
    """Do out = Σ_u coef[u] · rows[index[u]]. Taking four rows a pass saves traffic on ``out``."""
    for j in range(len(out)):
        out[j] = 0
    odd = len(index) % 4
    for u in range(odd):
        subtract(out, -coef[u], rows[index[u]])
    for u in range(odd, len(index), 4):
        p, q, r, s = rows[index[u]], rows[index[u + 1]], rows[index[u + 2]], rows[index[u + 3]]
        a, b, c, d = coef[u], coef[u + 1], coef[u + 2], coef[u + 3]
        for j in range(len(out)):
            out[j] += a * p[j] + b * q[j] + c * r[j] + d * s[j]


@kernel(**SUMS, no_cpython_wrapper=True)
def choose(
    sizes: np.ndarray, weights: np.ndarray, error: float, norm: float, y_norm: float, eps: float
) -> int:
    """Return the first atom that ties with the best, or -1 if all are rounding noise.

    The sizes are those of unit atoms' correlations, each wrong by at most ``error``. If that could
    change the choice, it is UNDECIDED. A size becomes 1 if its atom could be the choice, else 0.
    """
    n, noise, top = len(sizes), 4 * eps * norm, 0
    for j in range(n):
        least = sizes[j] - error
        top = max(top, ordered_bits(least * weights[j] if least > noise else 0.0))
    best, first, n_tied = np.int64(top).view(np.float64), n, 0
    for j in range(n):
        most = sizes[j] + error
        reaches = with_tie(most, norm, y_norm, eps) * weights[j] >= best
        sizes[j] = tied = reaches & (most > noise) & (weights[j] > 0)
        first = min(first, j if tied else n)
        n_tied += tied
    if error > 0 and n_tied > (best > 0):
        return UNDECIDED
    return first if first < n else -1
