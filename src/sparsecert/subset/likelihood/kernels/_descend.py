"""The depth-first search of one lane.

No support of a node fits better than its *cover*, the fit on all its variables together.
"""

import numpy as np

from sparsecert.branching._nodes import FREE, OUT, TAKEN
from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import STEP
from sparsecert.subset.likelihood.kernels import _model as model
from sparsecert.subset.likelihood.kernels import _node as tree
from sparsecert.subset.likelihood.kernels._newton import fit, iteration_work, store
from sparsecert.subset.likelihood.kernels._node import LaneStack, gather, outlook, push, rank, tally
from sparsecert.subset.likelihood.kernels._perspective import tighten
from sparsecert.subset.likelihood.kernels._workspace import TRIAL

# Tuning: a cover may stop this share of the way from its value to the cutoff, and leaves out
# samples of this many times the negligible size. A node with no cover fits this many supports.
_ROUGH, _COARSE, _BATCH = 0.02, 1e4, 48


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
    model.prepare(space, size)
    if not (room == 1 and is_capped):
        model.branch_by_model(stack, cover, size)
        return 0
    count, n_out, needed = 0, 0, cutoff - cover.value
    for g in stack.order[: model.rank_by_price(stack, size, n_out)]:
        price, n_out = model.leave_out(stack, size, g, n_out)
        count, needed = count + 1, needed - price
        if needed < 0.0:
            break
    model.step_out(space, size, n_out, 1.0)
    store(space, space.by_column[TRIAL, :size], fitted)
    return count


@kernel(**STEP)
def _visit(stack: LaneStack) -> None:
    """Close ``stack.node``, or open nodes that hold its supports that may be below the level."""
    node, goal, space, n_samples = (
        stack.node,
        stack.goal,
        stack.space,
        stack.space.by_sample.shape[1],
    )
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
        push(stack, tree.OPEN, stack.order[0])
        node[stack.order[0]] = TAKEN
        push(stack, tree.OPEN, -1)
    for g in stack.order[:count]:  # With room for one more variable, try the ranked ones in turn.
        node[g] = TAKEN
        _fit_support(stack)
        node[g] = OUT
        if stack.counts[tree.FOUND] == len(stack.found) or stack.counts[tree.WORK] > stack.max_work:
            break
    if count:
        push(stack, tree.OPEN, -1)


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
