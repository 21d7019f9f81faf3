"""The loops of an updated QR factorisation, and of a product, on plain arrays.

Each row of ``basis`` is an orthonormal vector, and column u = Σ_v triangle[u, v] · basis[v].
"""

import numpy as np

from sparsecert.pursuit._rules import SUMS, assign, dot, norm_of, subtract
from sparsecert.runtime._jit import kernel

# Proof: with smaller pivots coefficients can need refining, which only the general form does.
LEAST_PIVOT = 1e-3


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
