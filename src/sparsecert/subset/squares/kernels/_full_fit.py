"""The fit on all of a node's variables together, and the inverse that prices leaving one out.

The columns that are fitted are the node's *cover*. One elimination of [C | I] on the cover leaves
[R | Z] in ``work``, with RᴴR = C and Z = R⁻ᴴ. So the inverse is P = ZᴴZ, and for Rᴴc = b the fit is
β = Zᴴc and gains ‖c‖².
"""

import numpy as np

from sparsecert.branching._nodes import FREE, OUT, TAKEN
from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import STEP, SUBROUTINE, square
from sparsecert.subset.squares.kernels._node import Frame, Layout, NodeStack, Side, Workspace
from sparsecert.subset.squares.kernels._steps import LANES, fill, subtract_chain

_TILT_SWEEPS = 30  # Tuning.


@kernel(**SUBROUTINE)
def _padded(size: int) -> int:
    return (size + LANES - 1) // LANES * LANES


@kernel(**SUBROUTINE)
def _factorise(matrix: np.ndarray, cover: np.ndarray, work: np.ndarray) -> int:
    """Fill ``work`` with [R | Z]. Return -1, or the column whose pivot is not positive."""
    n, width = len(cover), _padded(len(cover))
    for i in range(n):
        row, source = work[i], matrix[cover[i]]
        fill(row[: 2 * width], 0.0)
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


@kernel(**SUBROUTINE)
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


@kernel(**SUBROUTINE)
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


@kernel(**SUBROUTINE)
def _full_gain(border: np.ndarray, positive: bool, cover: np.ndarray, scratch: Workspace) -> float:
    """Bound the gain of the factorised cover, and leave each target's c in ``scratch.solved``.

    With ``positive``, b gives way to b + λ for some λ ≥ 0. That takes 2λᵀβ ≥ 0 from the residual,
    so every unconstrained bound on the tilted problem holds for non-negative coefficients.
    """
    n, gain, tilt = len(cover), 0.0, scratch.reals[0]
    for target in range(len(border)):
        c = scratch.solved[target, :n]
        for i in range(n):
            c[i], tilt[i] = border[target, cover[i]], 0.0
        if positive:
            _substitute(scratch.work, c)
            _raise_multipliers(scratch.work, scratch.signed, c, tilt)
            for i in range(n):
                c[i] = border[target, cover[i]] + tilt[i]
        gain += _substitute(scratch.work, c)
    return gain


@kernel(**SUBROUTINE)
def _invert(cost: Side, scratch: Workspace, depth: int, first: int, n: int, inflate: float) -> None:
    """Write P, its inflated diagonal and β for the cover's columns from ``first`` to n."""
    width, work, cover = _padded(n), scratch.work, scratch.cover
    for i in range(first, n):
        j, row = cover[i], work[n, : _padded(i + 1)]
        fill(cost.matrix[j], 0.0)
        fill(row, 0.0)
        subtract_chain(row, work[i:n], width + i, width)
        for a in range(first, i):
            cost.matrix[j, cover[a]], cost.matrix[cover[a], j] = -row[a], -row[a].conjugate()
        cost.pivots[depth, j] = -row[i].real * inflate
        for target in range(len(scratch.solved)):
            beta, c = cost.borders[depth, target], scratch.solved[target]
            for f in range(i, n):
                beta[j] += work[f, width + i].conjugate() * c[f]


@kernel(**SUBROUTINE)
def _factorise_cover(
    frame: Frame, variable_of: np.ndarray, state: np.ndarray, scratch: Workspace
) -> tuple[int, int, int]:
    """Factorise a node's columns, but a basis for each group that has members to spare.

    Return how many come first and get no cost: taken ones, and those bases. Then return how many
    there are, or -1 on failure, and the free variable that is in the way, or -1.
    """
    spare = scratch.reals[1]
    for group in range(len(frame.group_rank)):
        spare[group] = -frame.group_rank[group]
    for j in range(len(variable_of)):
        if state[variable_of[j]] != OUT and frame.group[j] >= 0:
            spare[frame.group[j]] += 1
    while True:
        n = n_unpriced = 0
        for wanted in (TAKEN, FREE):
            n_unpriced = n
            for j in range(len(variable_of)):
                stands_in = frame.group[j] >= 0 and spare[frame.group[j]] > 0
                as_basis = TAKEN if frame.is_basic[j] else OUT
                if (as_basis if stands_in else state[variable_of[j]]) == wanted:
                    scratch.cover[n], scratch.signed[n] = j, not stands_in
                    n += 1
        if n > frame.widest_cover:
            return 0, -1, -1
        singular = _factorise(frame.matrix, scratch.cover[:n], scratch.work)
        if singular < 0:
            return n_unpriced, n, -1
        g, group = variable_of[singular], frame.group[singular]
        if group < 0 or spare[group] > 0:
            return 0, -1, g if state[g] == FREE else -1
        spare[group] = 1


@kernel(**SUBROUTINE)
def clear(cost: Side, depth: int) -> None:
    """Give a node no full fit and no costs."""
    cost.residuals[depth], cost.n_steps[depth] = -np.inf, 0
    fill(cost.pivots[depth], np.inf)
    fill(cost.pairs[depth], 0.0)
    for target in range(cost.borders.shape[1]):
        fill(cost.borders[depth, target], 0.0)


@kernel(**STEP)
def price(frame: Frame, layout: Layout, path: NodeStack, depth: int) -> int:
    """Fill a cleared cost side, if it can be. Return -1, or the variable in the way."""
    cost, scratch = path.cost, path.scratch
    first, n, singular = _factorise_cover(frame, layout.variable_of, path.states[depth], scratch)
    if n < 0:
        return singular
    gain = _full_gain(frame.border, frame.positive, scratch.cover[:n], scratch)
    if gain <= 2.0:  # The allowance assumes so, and a true gain is at most 1.
        cost.residuals[depth] = frame.total - gain
        _invert(cost, scratch, depth, first, n, frame.inflation)
        for m in range(len(layout.pairs)):
            i, j = layout.pairs[m, 0], layout.pairs[m, 1]
            if cost.pivots[depth, i] < np.inf and cost.pivots[depth, j] < np.inf:
                cost.pairs[depth, m] = cost.matrix[i, j]
    return -1


@kernel(**STEP)
def positive_residual(frame: Frame, scratch: Workspace, support: np.ndarray) -> float:
    """Bound the residual of some columns' non-negative fit from below."""
    if _factorise(frame.matrix, support, scratch.work) >= 0:
        return -np.inf
    for i in range(len(support)):
        scratch.signed[i] = True
    return frame.total - _full_gain(frame.border, frame.positive, support, scratch)
