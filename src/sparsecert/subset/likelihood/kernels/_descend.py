"""The depth-first search of one lane.

No support of a node fits better than its *cover*, the fit on all its variables together. A node
that the cover does not close is split by the variables that would cost most to leave out: without
the first; with it but without the second; and so on. Most of those children are closed by a dual
point of the cover, with no fit of their own.
"""

import numpy as np

from sparsecert.branching._nodes import FREE, OUT, TAKEN
from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import SUBROUTINE
from sparsecert.subset.likelihood.kernels._dual import dual_bound
from sparsecert.subset.likelihood.kernels._newton import fit, iteration_work, store
from sparsecert.subset.likelihood.kernels._node import (
    LOSS_BOUND,
    N_FOUND,
    N_NODES,
    N_OPEN,
    WORK,
    Goal,
    Stack,
    gather,
    outlook,
    push,
    rank,
    tally,
)
from sparsecert.subset.likelihood.kernels._perspective import tighten
from sparsecert.subset.likelihood.kernels._prices import (
    leave_out,
    mark_dropped,
    prepare,
    shortest_length,
    step_towards,
)
from sparsecert.subset.likelihood.kernels._workspace import (
    DROPPED,
    TRIAL,
    Newton,
    Samples,
    Workspace,
)

# Tuning: a cover may stop this share of the way from its value to the cutoff, and leaves out
# samples of this many times the negligible size. A node with no cover fits this many supports.
_ROUGH, _COARSE, _BATCH = 0.02, 1e4, 48


@kernel(**SUBROUTINE)
def _fit_support(
    samples: Samples, goal: Goal, space: Workspace, stack: Stack, level: float
) -> None:
    """Fit the node's taken variables alone, and report them unless they are above the level."""
    n_taken, _, paid = tally(goal, stack.node)
    cutoff = level - paid - goal.by_size[n_taken]
    if stack.node[LOSS_BOUND] > cutoff:
        return
    size = gather(samples, space, stack.node, False)
    result = fit(samples, space, size, stack.guess, cutoff, np.inf, samples.negligible)
    stack.counts[WORK] += result.work + 3 * len(stack.node)
    if not result.bound > cutoff:
        for g in range(len(stack.keys)):
            stack.found[int(stack.counts[N_FOUND]), g] = stack.node[g] == TAKEN
        stack.counts[N_FOUND] += 1


@kernel(**SUBROUTINE)
def _fit_each(
    samples: Samples,
    goal: Goal,
    space: Workspace,
    stack: Stack,
    level: float,
    count: int,
    until: float,
) -> None:
    """With room for one more variable, try the first ``count`` in turn, and open what is left."""
    for g in stack.order[:count]:
        stack.node[g] = TAKEN
        _fit_support(samples, goal, space, stack, level)
        stack.node[g] = OUT
        if stack.counts[N_FOUND] == len(stack.found) or stack.counts[WORK] > until:
            break
    push(goal, stack, level, -1)


@kernel(**SUBROUTINE)
def _split(
    samples: Samples,
    goal: Goal,
    space: Workspace,
    stack: Stack,
    level: float,
    cover: Newton,
    size: int,
) -> None:
    """Take the ranked variables in turn until there is room for at most one more.

    Before each is taken, the child without it is opened, unless a dual point closes it.
    """
    node, n_variables, step = stack.node, len(stack.keys), space.by_column[TRIAL, :size]
    for g in stack.order[: tally(goal, node)[1]]:
        if outlook(goal, node, level)[1] <= 1:
            break
        n_open = int(stack.counts[N_OPEN])
        push(goal, stack, level, g)
        if stack.counts[N_OPEN] > n_open:
            child = stack.nodes[n_open]
            cost = leave_out(samples, space, size, node[n_variables:], g, 0)
            cutoff = level - outlook(goal, child, level)[0]
            length = shortest_length(cost, cutoff - node[LOSS_BOUND])
            space.marks[DROPPED, :size] = 0
            if length > 0.0 and mark_dropped(samples, space, g):
                step_towards(space, size, length)
                bound = dual_bound(samples, space, cover.point, cover.trace, step)
                stack.counts[N_OPEN] -= bound > cutoff
                stack.counts[WORK] += samples.columns.shape[1] * (1 + size / 5) + size * size
            step_towards(space, size, 1.0)
            store(samples, space, step, child[n_variables:])
        node[g] = TAKEN


@kernel(**SUBROUTINE)
def _count_until_closed(
    samples: Samples, space: Workspace, stack: Stack, size: int, n_free: int, needed: float
) -> int:
    """Return how many of the ranked variables must probably go for the rest to be closed.

    The node's coefficients become those that are expected without them.
    """
    fitted, count, n_out = stack.node[len(stack.keys) :], 0, 0
    while count < n_free and (needed > 0.0 or not count):
        g = stack.order[count]
        needed -= leave_out(samples, space, size, fitted, g, n_out)
        count, n_out = count + 1, n_out + samples.first[g + 1] - samples.first[g]
    step_towards(space, size, 1.0)
    store(samples, space, space.by_column[TRIAL, :size], fitted)
    return count


@kernel(**SUBROUTINE)
def _visit(
    samples: Samples, goal: Goal, space: Workspace, stack: Stack, level: float, until: float
) -> None:
    """Close ``stack.node``, or open nodes that hold its supports that may be below the level."""
    node, keys, n_samples = stack.node, stack.keys, samples.columns.shape[1]
    room = outlook(goal, node, level)[1]
    for g in range(len(keys)):
        keys[g] = goal.strengths[g]
    if goal.uses_perspective and room > 0:
        tighten(samples, goal, space, stack, room, level)
    least, room = outlook(goal, node, level)
    n_taken, n_free, _ = tally(goal, node)
    if room < 0:
        return
    if room == 0 or n_taken + n_free == goal.least_size:
        for g in range(len(keys)):
            node[g] = TAKEN if node[g] == FREE and room else node[g]
        _fit_support(samples, goal, space, stack, level)
        return

    singles = n_free * iteration_work(n_samples, gather(samples, space, node, False) + 1)
    size = gather(samples, space, node, True)
    if size > goal.widest_cover or (room == 1 and singles < 3 * iteration_work(n_samples, size)):
        count = rank(stack, _BATCH if room == 1 else 1)
        if room == 1:
            _fit_each(samples, goal, space, stack, level, count, until)
        else:
            push(goal, stack, level, stack.order[0])
            node[stack.order[0]] = TAKEN
            push(goal, stack, level, -1)
        return

    cutoff, fitted = level - least, node[len(keys) :]
    tolerance = _ROUGH * (min(cutoff, samples.null_loss) - node[LOSS_BOUND]) + samples.negligible
    cover = fit(samples, space, size, fitted, cutoff, tolerance, _COARSE * samples.negligible)
    stack.counts[WORK] += cover.work + 4 * size * size
    node[LOSS_BOUND] = max(node[LOSS_BOUND], cover.bound)
    if outlook(goal, node, level)[1] < 0:
        return
    prepare(space, size)
    for g in range(len(keys)):
        if node[g] == FREE:
            keys[g] = leave_out(samples, space, size, fitted, g, 0)
    rank(stack, n_free)
    _split(samples, goal, space, stack, level, cover, size)
    least, room = outlook(goal, node, level)
    needed, count = level - least - cover.value, 0
    if room == 1:
        count = _count_until_closed(samples, space, stack, size, rank(stack, n_free), needed)
    _fit_each(samples, goal, space, stack, level, count, until)


@kernel(_nrt=False)
def descend(
    samples: Samples,
    goal: Goal,
    space: Workspace,
    stack: Stack,
    level: float,
    max_work: float,
    max_nodes: int,
) -> None:
    """Work off the stack's nodes, last first, until a limit is reached or an array is full."""
    counts, most_open = stack.counts, len(stack.nodes) - len(goal.by_size)
    while (
        0 < counts[N_OPEN] <= most_open
        and counts[N_FOUND] < len(stack.found)
        and counts[WORK] < max_work
        and counts[N_NODES] < max_nodes
    ):
        counts[N_OPEN] -= 1
        counts[N_NODES] += 1
        counts[WORK] += 200 + 5 * len(stack.node)
        for i in range(len(stack.node)):
            stack.node[i] = stack.nodes[int(counts[N_OPEN]), i]
        _visit(samples, goal, space, stack, level, max_work)
