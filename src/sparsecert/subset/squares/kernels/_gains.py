"""What each of a node's free variables would gain or cost, and the screen of pairs."""

import numpy as np

from sparsecert.branching._nodes import FREE, OUT
from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import SUBROUTINE, square
from sparsecert.subset.squares.kernels._node import Layout, Side, Workspace
from sparsecert.subset.squares.kernels._steps import LANES, copy, fill, subtract_chain


@kernel(**SUBROUTINE)
def column_gains(pivots: np.ndarray, border: np.ndarray, positive: bool, out: np.ndarray) -> None:
    """Set ``out`` to what each step would gain, or to NaN where the pivot is not positive.

    With ``positive``, a negative entry gains 0.
    """
    fill(out, 0.0)
    for target in range(len(border)):
        entries = border[target]
        for i in range(len(out)):
            out[i] += 0.0 if positive and entries[i].real < 0 else square(entries[i])
    for i in range(len(out)):
        out[i] = out[i] / pivots[i] if pivots[i] > 0.0 else np.nan


@kernel(fastmath={"contract"}, **SUBROUTINE)
def block_gains(
    side: Side, layout: Layout, scratch: Workspace, state: np.ndarray, depth: int, is_fit: bool
) -> None:
    """Put what each free variable's steps would gain in ``scratch.reals[0]``, by Cholesky's method.

    A column with no positive pivot is passed over on the cost side, and may gain anything.
    """
    R, leads, border, out = scratch.work, scratch.solved, side.borders[depth], scratch.reals[0]
    for g in range(len(state)):
        start, n, out[g] = layout.starts[g], layout.starts[g + 1] - layout.starts[g], 0.0
        for a in range(n if state[g] == FREE and side.residuals[depth] > -np.inf else 0):
            j = start + a
            pivot, row, counts = side.pivots[depth, j], R[a, a + 1 : n], layout.counts[j]
            copy(side.pairs[depth, layout.pair_starts[j] :], row)
            for f in range(a):
                weight, above = R[f, a].conjugate(), R[f, a + 1 : n]
                pivot -= square(weight)
                for b in range(len(row)):
                    row[b] -= weight * above[b]
            if is_fit and counts and not pivot > 0.0:
                out[g] = np.inf
            scale = 1.0 / np.sqrt(pivot) if counts and pivot > 0.0 else 0.0
            for b in range(len(row)):
                row[b] *= scale
            for target in range(len(border)):
                lead = border[target, j]
                for f in range(a):
                    lead -= R[f, a].conjugate() * leads[target, f]
                leads[target, a] = lead * scale
                out[g] += square(leads[target, a])


@kernel(**SUBROUTINE)
def form_upper(fit: Side, state: np.ndarray, depth: int, upper: np.ndarray) -> None:
    """Form the part of a node's matrix that :func:`screen_pairs` reads in its children."""
    for a in range(len(state)):
        if state[a] == FREE:
            first = (a + 1) // LANES * LANES
            copy(fit.matrix[a, first:], upper[a, first:])
            subtract_chain(upper[a, first:], fit.chain[1 : depth + 1], a, first)


@kernel(fastmath={"contract"}, **SUBROUTINE)
def screen_pairs(
    fit: Side, upper: np.ndarray, scratch: Workspace, state: np.ndarray, depth: int, need: float
) -> int:
    """Drop variables that are in no pair that gains ``need``. Return the first that may be, or -1.

    The node's matrix is C = ``upper`` − vᴴv, and g is its border. A pair gains less than ``need``
    exactly when C − ggᴴ/need is positive definite on it, which takes no division to see.
    """
    v, u, room, scale = fit.chain[depth], scratch.solved[0], scratch.reals[0], 1.0 / np.sqrt(need)
    pivots, border = fit.pivots[depth], fit.borders[depth, 0]
    for a in range(len(state)):
        u[a] = border[a].conjugate() * scale
        room[a] = pivots[a] - square(u[a]) if state[a] == FREE else np.inf
    for a in range(len(state)):
        if not room[a] > 0.0:
            return a
    for a in range(len(state)):
        if state[a] == FREE:
            first = (a + 1) // LANES * LANES
            own, x, y = room[a], v[a].conjugate(), u[a].conjugate()
            room[a] = np.inf
            row, vs, us, rooms = upper[a, first:], v[first:], u[first:], room[first:]
            n_clear = 0
            for b in range(len(row)):
                n_clear += square(row[b] - x * vs[b] - y * us[b]) < own * rooms[b]
            if n_clear < len(row):
                return a
            state[a] = OUT
    return -1
