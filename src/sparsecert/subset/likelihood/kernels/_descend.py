"""The depth-first search of one lane.

No support of a node fits better than its *cover*, the fit on all its variables together. With P the
cover's inverse Hessian, leaving out the columns R costs about β_Rᵀ (P_RR)⁻¹ β_R, their *price*.
Write P = DDᵀ, with a row of D for each column. A step Dξ costs ‖ξ‖², so leaving out one more column
is a Gram-Schmidt step on the rows of D. This model only orders the branching and suggests steps:
each bound comes from :func:`dual_bound`, at the cost of one product with the design.
"""

import math

import numpy as np

from sparsecert.branching._nodes import FREE, OUT, TAKEN
from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import STEP, SUBROUTINE
from sparsecert.subset.likelihood.kernels import _node as tree
from sparsecert.subset.likelihood.kernels import _workspace as at
from sparsecert.subset.likelihood.kernels._dual import dual_bound
from sparsecert.subset.likelihood.kernels._newton import fit, iteration_work, store
from sparsecert.subset.likelihood.kernels._node import LaneStack, gather, outlook, push, rank, tally
from sparsecert.subset.likelihood.kernels._perspective import tighten
from sparsecert.subset.likelihood.kernels._workspace import FitSpace, Newton, add_multiple, dot

# Tuning: a cover may stop this share of the way from its value to the cutoff, and leaves out
# samples of this many times the negligible size. A node with no cover fits this many supports.
_ROUGH, _COARSE, _BATCH = 0.02, 1e4, 48
# Tuning: the scale that stands for a dependent column's infinite one; a price that shows a variable
# to be redundant; and the mean square of u up to which a dual point tends to stay in range.
_LOOSE, _NO_PRICE, _LONGEST = 1e5, 1e-6, 0.12


@kernel(**STEP)
def _scale(space: FitSpace, j: int) -> float:
    return space.by_column[at.SCALE, j] or _LOOSE / (space.by_column[at.ROOT, j] + 1e-6)


@kernel(forceinline=True, **SUBROUTINE)
def _leave_out(stack: LaneStack, size: int, g: int, n_out: int) -> tuple[float, int]:
    """Leave out variable g after ``n_out`` columns; return its price, and the new ``n_out``.

    The i-th column to go is DROPPED with the mark i, and ξ is then row i − 1 of XI.
    """
    space, first, price = stack.space, stack.space.samples.first, 0.0
    basis, mix, xis = space.matrices[at.BASIS], space.matrices[at.MIX], space.matrices[at.XI]
    marks = space.marks[at.DROPPED]
    for j in range(size):
        marks[j] *= marks[j] <= n_out
    for position, column in enumerate(space.marks[at.INDEX, :size]):
        if first[g] <= column < first[g + 1]:
            row, xi, marks[position] = basis[n_out, :size], xis[n_out, :size], n_out + 1
            for j in range(size):
                row[j], xi[j] = 0.0, xis[n_out - 1, j] if n_out else 0.0
            for j in range(position, size):  # D = MIX · ZᵀS, and MIX is nearly the identity.
                for k in range(j, size if mix[position, j] else j):
                    row[k] += mix[position, j] * space.matrices[at.FACTOR, k, j] * _scale(space, k)
            coefficient = stack.node[len(stack.keys) + column] + dot(xi, row)
            for earlier in range(n_out):
                add_multiple(row, -dot(row, basis[earlier]), basis[earlier])
            inverse = 1 / math.sqrt(dot(row, row) + 1e-100)
            for j in range(size):
                row[j] *= inverse
            add_multiple(xi, -coefficient * inverse, row)
            price, n_out = price + (coefficient * inverse) ** 2, n_out + 1
    return price, n_out


@kernel(**SUBROUTINE)
def _rank_by_price(stack: LaneStack, size: int, n_out: int) -> int:
    """Rank the free variables, dearest first. One that others stand in for goes by its strength."""
    for g in range(len(stack.keys)):
        if stack.node[g] == FREE:
            price = _leave_out(stack, size, g, n_out)[0]
            stack.keys[g] = price if price > _NO_PRICE else stack.goal.strengths[g]
            stack.counts[tree.WORK] += (n_out + 4) * (10 + size // 4)
    return rank(stack, len(stack.keys))


@kernel(**SUBROUTINE)
def _step_out(space: FitSpace, xi: np.ndarray, length: float, step: np.ndarray) -> np.ndarray:
    """Fill ``step`` with the Newton step plus ``length`` times Dξ, and return it."""
    for j in range(len(step)):
        step[j] = space.by_column[at.STEP, j]
        add_multiple(step[: j + 1], length * xi[j] * _scale(space, j), space.matrices[at.FACTOR, j])
    return step


@kernel(**STEP)
def _split(stack: LaneStack, size: int, n_out: int) -> None:
    """Branch: without the dearest variable; with it but without the next dearest; and so on."""
    for g in stack.order[: _rank_by_price(stack, size, n_out)]:
        _, room, is_capped = outlook(stack.goal, stack.node, stack.level)
        if room < 0 or (is_capped and room <= 1):
            break
        stack.node[g], stack.node[tree.LAST_OUT], stack.node[tree.N_OUT] = OUT, g, n_out
        push(stack, tree.MODELLED)
        stack.node[g] = TAKEN
    push(stack, tree.OPEN)


@kernel(**STEP)
def _branch_by_model(stack: LaneStack, cover: Newton, size: int) -> None:
    """Work off the cover's subtree with no further fit. What that cannot close is left OPEN."""
    counts, node, space, n_out, may_split = stack.counts, stack.node, stack.space, 0, True
    step, longest = space.by_column[at.TRIAL, :size], _LONGEST * cover.point.variances
    while True:
        if may_split:
            _split(stack, size, n_out)
        if not counts[tree.MODELLED]:
            return
        counts[tree.MODELLED] -= 1
        tree.copy(stack.nodes[tree.MODELLED, counts[tree.MODELLED]], node)
        least, room, is_capped = outlook(stack.goal, node, stack.level)
        n_out = _leave_out(stack, size, int(node[tree.LAST_OUT]), int(node[tree.N_OUT]))[1]
        xi, needed = space.matrices[at.XI, n_out - 1, :size], stack.level - least - cover.value
        price = dot(xi, xi)
        for g in range(0 if room else len(stack.keys)):  # With no room, every free variable is out.
            if node[g] == FREE and price < 16 * needed:
                more, n_out = _leave_out(stack, size, g, n_out)
                node[g], price = OUT, price + more
        # The model gains price · t(2 − t) at length t. A shorter step is likelier to be in range.
        xi, aim = space.matrices[at.XI, n_out - 1, :size], 1.3 * max(needed, 0.0) + 0.05
        length = 1 - math.sqrt(1 - aim / price) if aim < price else 1.0
        is_near, bound = needed < longest and not is_capped, 0.0
        if is_near or (needed < price and length**2 * price < longest):
            bound = dual_bound(space, cover.point, cover.trace, _step_out(space, xi, length, step))
            node[tree.LOSS_BOUND] = max(node[tree.LOSS_BOUND], bound)
            counts[tree.WORK] += space.by_sample.shape[1] * (8 + size) // 8 + size * size
        is_open = outlook(stack.goal, node, stack.level)[1] >= 0
        is_promising = is_open and is_near and room > 0 and bound > cover.bound
        may_split = is_promising and tree.has_resources(stack)
        counts[tree.VISITED] += may_split
        if is_open and not may_split:
            store(space, _step_out(space, xi, 1.0, step), node[len(stack.keys) :])
            push(stack, tree.OPEN)


@kernel(**STEP)
def _fit_support(stack: LaneStack) -> None:
    """Fit the node's taken variables alone, and report them unless they are above the level."""
    space, counts = stack.space, stack.counts
    n_taken, _, paid = tally(stack.goal, stack.node)
    cutoff = stack.level - paid - stack.goal.by_size[n_taken]
    size = gather(space, stack.node, TAKEN)
    result = fit(space, size, stack.guess, cutoff, np.inf, space.samples.negligible)
    counts[tree.WORK] += int(result.work) + 3 * len(stack.keys)
    if not result.bound > cutoff:
        for g in range(len(stack.keys)):
            stack.found[counts[tree.FOUND], g] = stack.node[g] == TAKEN
        counts[tree.FOUND] += 1


@kernel(**STEP)
def _fit_cover(stack: LaneStack, size: int, cutoff: float) -> int:
    """Fit the cover, branch by it, and return 0.

    If the size allows just one more variable, rank the free ones instead, and return how many must
    probably go for the rest to be closed.
    """
    node, space, samples = stack.node, stack.space, stack.space.samples
    tolerance = _ROUGH * abs(min(cutoff, samples.null_loss) - node[tree.LOSS_BOUND])
    fitted, negligible = node[len(stack.keys) :], _COARSE * samples.negligible
    cover = fit(space, size, fitted, cutoff, tolerance + negligible, negligible)
    stack.counts[tree.WORK] += int(cover.work)
    node[tree.LOSS_BOUND] = max(node[tree.LOSS_BOUND], cover.bound)
    _, room, is_capped = outlook(stack.goal, node, stack.level)
    if room < 0:
        return 0
    if not (room == 1 and is_capped):
        _branch_by_model(stack, cover, size)
        return 0
    count, n_out, needed = 0, 0, cutoff - cover.value
    for g in stack.order[: _rank_by_price(stack, size, n_out)]:
        price, n_out = _leave_out(stack, size, g, n_out)
        count, needed = count + 1, needed - price
        if needed < 0.0:
            break
    xi, step = space.matrices[at.XI, n_out - 1, :size], space.by_column[at.TRIAL, :size]
    store(space, _step_out(space, xi, 1.0, step), fitted)
    return count


@kernel(**STEP)
def _visit(stack: LaneStack) -> None:
    """Close ``stack.node``, or open nodes that hold its supports that may be below the level."""
    node, goal, space = stack.node, stack.goal, stack.space
    n_samples = len(space.samples.weights)
    least, room, _ = outlook(goal, node, stack.level)
    n_taken, n_free, _ = tally(goal, node)
    if room < 0:
        return
    if room == 0 or n_taken + n_free == goal.least_size:  # Only one support is left.
        for g in range(len(stack.keys)):
            node[g] = TAKEN if node[g] == FREE and room else node[g]
        _fit_support(stack)
        return
    singles = n_free * iteration_work(n_samples, gather(space, node, TAKEN) + 1)
    size, count = gather(space, node, FREE), 0
    if size <= goal.widest_cover and (room > 1 or singles > 3 * iteration_work(n_samples, size)):
        count = _fit_cover(stack, size, stack.level - least)
    elif room == 1:
        count = rank(stack, _BATCH)
    else:
        rank(stack, 1)
        for state in (OUT, TAKEN):
            node[stack.order[0]] = state
            push(stack, tree.OPEN)
    for g in stack.order[:count]:  # With room for one more variable, try the ranked ones in turn.
        node[g] = TAKEN
        _fit_support(stack)
        node[g] = OUT
        if stack.counts[tree.FOUND] == len(stack.found) or stack.counts[tree.WORK] > stack.max_work:
            break
    if count:
        push(stack, tree.OPEN)


@kernel(_nrt=False)
def descend(stack: LaneStack, uses_perspective: bool) -> None:
    """Work off the open nodes, last first, until a limit is reached or an array is full."""
    counts = stack.counts
    while counts[tree.OPEN] and tree.has_resources(stack):
        counts[tree.OPEN] -= 1
        counts[tree.VISITED] += 1
        counts[tree.WORK] += 200 + 3 * len(stack.node)
        tree.copy(stack.nodes[tree.OPEN, counts[tree.OPEN]], stack.node)
        tree.copy(stack.goal.strengths, stack.keys)
        room = outlook(stack.goal, stack.node, stack.level)[1]
        if uses_perspective and room > 0:
            tighten(stack, room)
        _visit(stack)
