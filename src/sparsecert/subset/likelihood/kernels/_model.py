"""Branching below a cover by its quadratic model, with no further fit.

With P the inverse Hessian, leaving out the columns R costs about β_Rᵀ (P_RR)⁻¹ β_R, their *price*.
Write P = DDᵀ, with a row of D for each column. A step Dξ costs ‖ξ‖², so leaving out one more column
is a Gram-Schmidt step on the rows of D. The model only orders the branching and suggests steps:
each bound comes from :func:`dual_bound`, at the cost of one product with the design.
"""

import math

from sparsecert.branching._nodes import FREE, OUT, TAKEN
from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import STEP, SUBROUTINE
from sparsecert.subset.likelihood.kernels import _node as tree
from sparsecert.subset.likelihood.kernels import _workspace as at
from sparsecert.subset.likelihood.kernels._dual import dual_bound
from sparsecert.subset.likelihood.kernels._newton import store
from sparsecert.subset.likelihood.kernels._node import LaneStack, copy, outlook, push, rank
from sparsecert.subset.likelihood.kernels._workspace import FitSpace, Newton, add_multiple, dot

# Tuning: the scale that stands for a dependent column's infinite one; a price that shows a variable
# to be redundant; and the mean square of u up to which a dual point tends to stay in range.
_LOOSE, _NO_PRICE, _LONGEST = 1e5, 1e-6, 0.12


@kernel(**STEP)
def _scale(space: FitSpace, j: int) -> float:
    return space.by_column[at.SCALE, j] or _LOOSE / (space.by_column[at.ROOT, j] + 1e-6)


@kernel(**STEP)
def prepare(space: FitSpace, size: int) -> None:
    """Form D for the original columns, note their positions, and bar the mixed from DROPPED."""
    mix, directions = space.matrices[at.MIX], space.matrices[at.DIRECTIONS]
    involved, is_mixed = space.marks[at.INVOLVED], False
    for j in range(size):
        space.marks[at.POSITION, space.marks[at.INDEX, j]] = j
        directions[j, :j], scale = 0.0, _scale(space, j)
        for k in range(j + 1):
            directions[k, j] = space.matrices[at.FACTOR, j, k] * scale
        is_mixed |= space.marks[at.SLOT, j] > 0
    for j in range(size if is_mixed else 0):
        involved[j] *= 2
        for k in range(j + 1, size):
            add_multiple(directions[j, :size], mix[j, k], directions[k])
            involved[j] += 2 * (mix[j, k] != 0.0)


@kernel(forceinline=True, **SUBROUTINE)
def leave_out(stack: LaneStack, size: int, g: int, n_out: int) -> tuple[float, int]:
    """Leave out variable g after ``n_out`` columns; return its price, and the new ``n_out``.

    Row i of WHITE is ξ, and LEFT_OUT[: i + 1] the positions, once i + 1 columns are out.
    """
    space, price = stack.space, 0.0
    basis, whites = space.matrices[at.BASIS], space.matrices[at.WHITE]
    for column in range(space.samples.first[g], space.samples.first[g + 1]):
        space.marks[at.LEFT_OUT, n_out] = position = space.marks[at.POSITION, column]
        row, white = basis[n_out, :size], whites[n_out, :size]
        copy(space.matrices[at.DIRECTIONS, position], row)
        for j in range(size):
            white[j] = whites[n_out - 1, j] if n_out else 0.0
        coefficient = stack.node[len(stack.keys) + column] + dot(white, row)
        for earlier in range(n_out):
            add_multiple(row, -dot(row, basis[earlier]), basis[earlier])
        inverse = 1 / math.sqrt(dot(row, row) + 1e-100)
        for j in range(size):
            row[j] *= inverse
        add_multiple(white, -coefficient * inverse, row)
        price, n_out = price + (coefficient * inverse) ** 2, n_out + 1
    return price, n_out


@kernel(**SUBROUTINE)
def rank_by_price(stack: LaneStack, size: int, n_out: int) -> int:
    """Rank the free variables, dearest first. One that others stand in for goes by its strength."""
    for g in range(len(stack.keys)):
        if stack.node[g] == FREE:
            price = leave_out(stack, size, g, n_out)[0]
            stack.keys[g] = price if price > _NO_PRICE else stack.goal.strengths[g]
            stack.counts[tree.WORK] += (n_out + 4) * (10 + size // 4)
    return rank(stack, len(stack.keys))


@kernel(**SUBROUTINE)
def step_out(space: FitSpace, size: int, n_out: int, length: float) -> None:
    """Set TRIAL to the Newton step plus ``length`` times Dξ, and mark the columns DROPPED."""
    step, is_dropped = space.by_column[at.TRIAL, :size], space.marks[at.DROPPED]
    for j in range(size):
        step[j], is_dropped[j] = space.by_column[at.STEP, j], 0
        part = length * space.matrices[at.WHITE, n_out - 1, j] * _scale(space, j)
        add_multiple(step[: j + 1], part, space.matrices[at.FACTOR, j])
    for position in space.marks[at.LEFT_OUT, :n_out]:
        is_dropped[position] = 1


@kernel(**STEP)
def _split(stack: LaneStack, size: int, n_out: int) -> None:
    """Branch: without the dearest variable; with it but without the next dearest; and so on."""
    stack.node[tree.N_OUT] = n_out
    for g in stack.order[: rank_by_price(stack, size, n_out)]:
        _, room, is_capped = outlook(stack.goal, stack.node, stack.level)
        if room < 0 or (is_capped and room <= 1):
            break
        push(stack, tree.MODELLED, g)
        stack.node[g] = TAKEN
    push(stack, tree.OPEN, -1)


@kernel(**STEP)
def _bound(stack: LaneStack, cover: Newton, size: int) -> tuple[int, bool]:
    """Raise a child's bound if a short step can. Return its ``n_out``, and whether to split it."""
    node, space, longest = stack.node, stack.space, _LONGEST * cover.point.variances
    least, room, is_capped = outlook(stack.goal, node, stack.level)
    needed = stack.level - least - cover.value
    n_out = leave_out(stack, size, int(node[tree.LAST_OUT]), int(node[tree.N_OUT]))[1]
    price = dot(space.matrices[at.WHITE, n_out - 1, :size], space.matrices[at.WHITE, n_out - 1])
    for g in range(0 if room else len(stack.keys)):  # With no room, every free variable is out.
        if node[g] == FREE and price < 16 * needed:
            more, n_out = leave_out(stack, size, g, n_out)
            node[g], price = OUT, price + more
    # The model gains price · t(2 − t) at length t, and a shorter step is likelier to be in range.
    aim, is_near = 1.3 * max(needed, 0.0) + 0.05, needed < longest and not is_capped
    length = 1 - math.sqrt(1 - aim / price) if aim < price else 1.0
    if not (is_near or (needed < price and length**2 * price < longest)):
        return n_out, False
    step_out(space, size, n_out, length)
    bound = dual_bound(space, cover.point, cover.trace, space.by_column[at.TRIAL, :size])
    node[tree.LOSS_BOUND] = max(node[tree.LOSS_BOUND], bound)
    stack.counts[tree.WORK] += space.by_sample.shape[1] * (8 + size) // 8 + size * size
    return n_out, is_near and room > 0 and bound > cover.bound


@kernel(**STEP)
def branch_by_model(stack: LaneStack, cover: Newton, size: int) -> None:
    """Work off the subtree of the cover's node. What the model cannot close is left OPEN."""
    counts, node, n_out, may_split = stack.counts, stack.node, 0, True
    while True:
        if may_split:
            _split(stack, size, n_out)
        if not counts[tree.MODELLED]:
            return
        counts[tree.MODELLED] -= 1
        copy(stack.nodes[tree.MODELLED, counts[tree.MODELLED]], node)
        n_out, may_split = _bound(stack, cover, size)
        is_open = outlook(stack.goal, node, stack.level)[1] >= 0
        may_split = may_split and is_open and tree.has_resources(stack)
        counts[tree.VISITED] += may_split
        if is_open and not may_split:
            step_out(stack.space, size, n_out, 1.0)
            store(stack.space, stack.space.by_column[at.TRIAL, :size], node[len(stack.keys) :])
            push(stack, tree.OPEN, -1)
