"""Cholesky's method a row at a time, and the screens that finish the last two levels of the tree.

A matrix that has been through some Schur steps is never formed. It is the first matrix less the
``chain`` of Cholesky rows so far, and only its diagonal, the ``pivots``, and its ``border`` are
kept up to date. A variable whose pivot is infinite takes no further part.
"""

from typing import cast

import numpy as np

from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import square

# Tuning: rows are padded to a multiple of this, so that vector loops have no scalar tails.
LANES = 16
# A kernel that only others call compiles much faster with no reference counts and no Python entry.
INNER = {"_nrt": False, "no_cpython_wrapper": True}
# Numba compiles a callee once more for each literal argument. These are not literals.
ZERO, NO = cast(int, np.int64(0)), cast(bool, np.bool_(False))


@kernel(fastmath={"contract"}, **INNER)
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


@kernel(**INNER)
def copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@kernel(fastmath={"contract"}, **INNER)
def eliminate(
    matrix: np.ndarray, chain: np.ndarray, j: int, pivots: np.ndarray, border: np.ndarray
) -> float:
    """Make the Schur step on j, whose row becomes the last of ``chain``. Return its gain."""
    row, scale, gain = chain[-1], 1.0 / np.sqrt(pivots[j]), 0.0
    copy(matrix[j], row)
    subtract_chain(row, chain[:-1], j, ZERO)
    for i in range(len(row)):
        row[i] *= scale
        pivots[i] -= square(row[i])
    for target in range(len(border)):
        entries = border[target]
        lead = entries[j] * scale
        gain += square(lead)
        for i in range(len(row)):
            entries[i] -= row[i].conjugate() * lead
    pivots[j] = np.inf
    return gain


@kernel(**INNER)
def gains(pivots: np.ndarray, border: np.ndarray, positive: bool, out: np.ndarray) -> None:
    """Set ``out`` to what each step would gain. With ``positive``, a negative entry gains 0."""
    for i in range(len(out)):
        out[i] = 0.0
    for target in range(len(border)):
        entries = border[target]
        for i in range(len(out)):
            out[i] += 0.0 if positive and entries[i].real < 0 else square(entries[i])
    for i in range(len(out)):
        out[i] /= pivots[i]


@kernel(**INNER)
def screen_singles(pivots: np.ndarray, gain: np.ndarray, need: float) -> int:
    """Drop variables that gain less than ``need``. Return the first that may not, or -1."""
    for j in range(len(pivots)):
        if pivots[j] < np.inf and not (pivots[j] > 0.0 and gain[j] < need):
            return j
        pivots[j] = np.inf
    return -1


@kernel(**INNER)
def form_upper(matrix: np.ndarray, chain: np.ndarray, pivots: np.ndarray, out: np.ndarray) -> None:
    """Form the part of matrix − chainᴴ · chain that :func:`screen_pairs` reads."""
    for a in range(len(pivots)):
        if pivots[a] < np.inf:
            first = (a + 1) // LANES * LANES
            copy(matrix[a, first:], out[a, first:])
            subtract_chain(out[a, first:], chain, a, first)


@kernel(fastmath={"contract"}, **INNER)
def screen_pairs(
    matrix: np.ndarray,
    v: np.ndarray,
    pivots: np.ndarray,
    border: np.ndarray,
    need: float,
    u: np.ndarray,
    room: np.ndarray,
) -> int:
    """Drop variables that are in no pair that gains ``need``. Return the first that may be, or -1.

    The node's matrix is C = ``matrix`` − vᴴv, and g is its ``border``. A pair gains less than
    ``need`` exactly when C − ggᴴ/need is positive definite on it, which takes no division to see.
    """
    scale = 1.0 / np.sqrt(need)
    for a in range(len(pivots)):
        u[a] = border[a].conjugate() * scale
        room[a] = pivots[a] - square(u[a])
    for a in range(len(pivots)):
        if pivots[a] < np.inf and not room[a] > 0.0:
            return a
    for a in range(len(pivots)):
        if pivots[a] < np.inf:
            first = (a + 1) // LANES * LANES
            own, x, y = room[a], v[a].conjugate(), u[a].conjugate()
            room[a] = np.inf
            row, vs, us, rooms = matrix[a, first:], v[first:], u[first:], room[first:]
            n_clear = 0
            for b in range(len(row)):
                n_clear += square(row[b] - x * vs[b] - y * us[b]) < own * rooms[b]
            if n_clear < len(row):
                return a
            pivots[a] = np.inf
    return -1
