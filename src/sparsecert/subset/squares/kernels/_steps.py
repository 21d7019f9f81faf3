"""Cholesky's method a row at a time, and the loops that it needs.

A matrix that has been through some Schur steps is never formed. It is the first matrix less the
``chain`` of Cholesky rows so far, and only its diagonal, the ``pivots``, and its ``border`` are
kept up to date.
"""

from typing import cast

import numpy as np

from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import SUBROUTINE

# Tuning: rows are padded to a multiple of this, so that vector loops have no scalar tails.
LANES = 16
# Numba compiles a callee once more for each literal argument. These are not literals.
ZERO, NO = cast(int, np.int64(0)), cast(bool, np.bool_(False))


@kernel(fastmath={"contract"}, **SUBROUTINE)
def subtract_chain(row: np.ndarray, chain: np.ndarray, j: int, first: int) -> None:
    """Take row j of chainᴴ · chain from ``row``, which begins at column ``first``."""
    n_grouped = len(chain) - len(chain) % 4
    for f in range(0, n_grouped, 4):
        a, b = chain[f, first:], chain[f + 1, first:]
        c, d = chain[f + 2, first:], chain[f + 3, first:]
        w, x = chain[f, j].conjugate(), chain[f + 1, j].conjugate()
        y, z = chain[f + 2, j].conjugate(), chain[f + 3, j].conjugate()
        for i in range(len(row)):
            row[i] = row[i] - w * a[i] - x * b[i] - y * c[i] - z * d[i]
    for f in range(n_grouped, len(chain)):
        a, w = chain[f, first:], chain[f, j].conjugate()
        for i in range(len(row)):
            row[i] -= w * a[i]


@kernel(**SUBROUTINE)
def copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@kernel(**SUBROUTINE)
def fill(target: np.ndarray, value: float) -> None:
    for i in range(len(target)):
        target[i] = value
