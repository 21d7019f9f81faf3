"""The fit on all of a node's variables together, and the inverse that prices leaving one out.

The columns that are fitted are the node's *cover*. One elimination of [C | I] on the cover leaves
[R | Z] in ``work``, with RᴴR = C and Z = R⁻ᴴ. So the inverse is P = ZᴴZ, and for Rᴴc = b the fit is
β = Zᴴc and gains ‖c‖².
"""

import numpy as np

from sparsecert.branching._nodes import FREE, OUT, TAKEN
from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import square
from sparsecert.subset.squares.kernels._node import COST, Frame, NodeStack, Workspace
from sparsecert.subset.squares.kernels._steps import INNER, LANES, subtract_chain

_TILT_SWEEPS = 30  # Tuning.


@kernel(**INNER)
def _padded(size: int) -> int:
    return (size + LANES - 1) // LANES * LANES


@kernel(**INNER)
def _factorise(matrix: np.ndarray, cover: np.ndarray, work: np.ndarray) -> int:
    """Fill ``work`` with [R | Z]. Return -1, or the variable whose pivot is not positive."""
    n, width = len(cover), _padded(len(cover))
    for i in range(n):
        row, source = work[i], matrix[cover[i]]
        for a in range(2 * width):
            row[a] = 0.0
        for a in range(i, n):
            row[a] = source[cover[a]]
        row[width + i] = 1.0
        first = i // LANES * LANES
        window = row[first : first + width + LANES]
        subtract_chain(window, work[:i], i, first)
        if not row[i].real > 0.0:
            return cover[i]
        scale = 1.0 / np.sqrt(row[i].real)
        for a in range(len(window)):
            window[a] *= scale
    return -1


@kernel(**INNER)
def _substitute(work: np.ndarray, c: np.ndarray) -> float:
    """Replace b by c, and return ‖c‖²."""
    gain = 0.0
    for i in range(len(c)):
        c[i] /= work[i, i].real
        lead, row, rest = c[i], work[i, i + 1 :], c[i + 1 :]
        gain += square(lead)
        for a in range(len(rest)):
            rest[a] -= row[a].conjugate() * lead
    return gain


@kernel(**INNER)
def _raise_multipliers(
    work: np.ndarray, signed: np.ndarray, c: np.ndarray, tilt: np.ndarray
) -> None:
    """Lower ‖c + Zλ‖ over λ ≥ 0 by Hildreth's method. λ, the ``tilt``, is 0 off ``signed``."""
    n, width = len(c), _padded(len(c))
    for _ in range(_TILT_SWEEPS):
        progress = 0.0
        for j in range(n):
            coefficient, spread = 0.0, 0.0
            for i in range(j, n):
                coefficient += (work[i, width + j] * c[i]).real
                spread += square(work[i, width + j])
            change = max(-tilt[j], -coefficient / spread)
            if signed[j] and change != 0.0:
                tilt[j] += change
                progress += change * change * spread
                for i in range(j, n):
                    c[i] += change * work[i, width + j]
        if progress < 1e-14:
            return


@kernel(**INNER)
def _full_gain(
    border: np.ndarray,
    cover: np.ndarray,
    work: np.ndarray,
    positive: bool,
    signed: np.ndarray,
    c: np.ndarray,
    tilt: np.ndarray,
) -> float:
    """Bound the gain of the factorised cover, and leave each target's c in a row of ``c``.

    With ``positive``, b gives way to b + λ for some λ ≥ 0. That takes 2λᵀβ ≥ 0 from the residual,
    so every unconstrained bound on the tilted problem holds for non-negative coefficients.
    """
    n, gain = len(cover), 0.0
    for target in range(len(border)):
        solved = c[target, :n]
        for i in range(n):
            solved[i], tilt[i] = border[target, cover[i]], 0.0
        if positive:
            _substitute(work, solved)
            _raise_multipliers(work, signed, solved, tilt)
            for i in range(n):
                solved[i] = border[target, cover[i]] + tilt[i]
        gain += _substitute(work, solved)
    return gain


@kernel(**INNER)
def _invert(
    cover: np.ndarray,
    n_unpriced: int,
    work: np.ndarray,
    c: np.ndarray,
    inflation: float,
    inverse: np.ndarray,
    pivots: np.ndarray,
    coefficients: np.ndarray,
) -> None:
    """Write P, its inflated diagonal and β for all but the first ``n_unpriced`` of the cover."""
    n, width = len(cover), _padded(len(cover))
    for i in range(n_unpriced, n):
        j = cover[i]
        for a in range(inverse.shape[1]):
            inverse[j, a] = 0.0
        row = work[n, : _padded(i + 1)]
        for a in range(len(row)):
            row[a] = 0.0
        subtract_chain(row, work[i:n], width + i, width)
        for a in range(n_unpriced, i):
            inverse[j, cover[a]], inverse[cover[a], j] = -row[a], -row[a].conjugate()
        pivots[j] = -row[i].real * inflation
        for target in range(len(c)):
            for f in range(i, n):
                coefficients[target, j] += work[f, width + i].conjugate() * c[target, f]


@kernel(**INNER)
def _list_cover(
    frame: Frame, state: np.ndarray, spare: np.ndarray, scratch: Workspace
) -> tuple[int, int]:
    """List the node's variables, but a basis for each group that has members to ``spare``.

    Return their number, and how many come first and get no cost: taken ones, and those bases.
    """
    n = n_unpriced = 0
    for wanted in (TAKEN, FREE):
        n_unpriced = n
        for j in range(len(state)):
            stands_in = frame.group[j] >= 0 and spare[frame.group[j]] > 0
            if (frame.is_basic[j] and wanted == TAKEN) if stands_in else state[j] == wanted:
                scratch.cover[n], scratch.signed[n] = j, not stands_in
                n += 1
    return n, n_unpriced


@kernel(**INNER)
def price(frame: Frame, path: NodeStack, scratch: Workspace, state: np.ndarray, depth: int) -> int:
    """Fill the cost side of a stored node, if it can be. Return -1, or the variable in the way."""
    spare = scratch.reals[1, : len(frame.group_rank)]
    for g in range(len(spare)):
        spare[g] = -frame.group_rank[g]
    for j in range(len(state)):
        if state[j] != OUT and frame.group[j] >= 0:
            spare[frame.group[j]] += 1
    while True:
        n, n_unpriced = _list_cover(frame, state, spare, scratch)
        if n > frame.widest_cover:
            return -1
        cover = scratch.cover[:n]
        singular = _factorise(frame.matrix, cover, scratch.work)
        if singular < 0:
            break
        if frame.group[singular] < 0 or spare[frame.group[singular]] > 0:
            return singular if state[singular] == FREE else -1
        spare[frame.group[singular]] = 1
    work, solved = scratch.work, scratch.solved
    gain = _full_gain(
        frame.border, cover, work, frame.positive, scratch.signed, solved, scratch.reals[0]
    )
    if gain <= 2.0:  # The allowance assumes so, and a true gain is at most 1.
        path.residuals[depth, COST] = frame.total - gain
        pivots, coefficients = path.pivots[depth, COST], path.borders[depth, COST]
        _invert(
            cover, n_unpriced, work, solved, frame.inflation, path.inverse, pivots, coefficients
        )
    return -1


@kernel(**INNER)
def positive_residual(frame: Frame, scratch: Workspace, support: np.ndarray) -> float:
    """Bound the residual of a support's non-negative fit from below."""
    if _factorise(frame.matrix, support, scratch.work) >= 0:
        return -np.inf
    for i in range(len(support)):
        scratch.signed[i] = True
    work, solved, tilt = scratch.work, scratch.solved, scratch.reals[0]
    return frame.total - _full_gain(
        frame.border, support, work, frame.positive, scratch.signed, solved, tilt
    )
