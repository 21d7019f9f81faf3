"""Furnival and Wilson's tree, as a kernel that runs for a given amount of work.

A node is closed once its full fit is above the level. A variable that costs more than the slack
between the two must be taken, so the node is also closed if it has no room for all of those. Under
a criterion their coefficients lower the level, which forces more in, until nothing changes.

The kernel decides nothing that is close. An ill-conditioned node, and a support that may beat the
level, are handed back as *undecided*, to be worked out from the data.
"""

import numpy as np

from sparsecert.branching._nodes import FREE, OUT, TAKEN
from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import STEP, SUBROUTINE
from sparsecert.subset.squares.kernels import _gains
from sparsecert.subset.squares.kernels._full_fit import clear, positive_residual, price
from sparsecert.subset.squares.kernels._node import (
    Frame,
    Layout,
    NodeStack,
    Side,
    leave_out,
    level_at,
    take,
)
from sparsecert.subset.squares.kernels._steps import NO, ZERO, copy

# Tuning: with fewer than this left to choose, enumeration is cheaper than an inverse. One more is
# needed to repay a second inverse.
_FEWEST_TO_INVERT = 3


@kernel(**STEP)
def _find_gains(
    side: Side, layout: Layout, path: NodeStack, depth: int, is_fit: bool, positive: bool
) -> np.ndarray:
    """Return what each free variable gains or costs on one side, or NaN where that is unknown."""
    out = path.scratch.reals[0]
    if len(layout.pairs):
        _gains.block_gains(side, layout, path.scratch, path.states[depth], depth, is_fit)
    else:
        _gains.column_gains(side.pivots[depth], side.borders[depth], positive, out)
    return out


@kernel(**SUBROUTINE)
def _keep_free(state: np.ndarray, costs: np.ndarray) -> int:
    """Set unknown costs to 0, and all but the free variables' to −∞. Return how many are free."""
    n_free = 0
    for g in range(len(state)):
        cost = costs[g] if costs[g] > 0.0 else 0.0
        costs[g] = cost if state[g] == FREE else -np.inf
        n_free += state[g] == FREE
    return n_free


@kernel(**SUBROUTINE)
def _count_forced(
    levels: np.ndarray, least: np.ndarray, costs: np.ndarray, size: int, rank: int, full_fit: float
) -> int:
    """Return how many free variables a larger support needs to beat its level; -1 if none can."""
    n_forced = added = 0
    while True:
        level = level_at(levels, size + max(n_forced, 1), rank + max(added, 1))
        if level <= 0.0 or level < full_fit:
            return -1
        before, n_forced, added = n_forced, 0, 0
        for g in range(len(least)):
            is_forced = costs[g] > level - full_fit
            n_forced, added = n_forced + is_forced, added + is_forced * least[g]
        if n_forced == before:
            return n_forced


@kernel(**STEP)
def _costliest(frame: Frame, layout: Layout, path: NodeStack, depth: int) -> int:
    """Return the free variable of largest cost, under a criterion for each of its coefficients."""
    costs, gains = path.scratch.reals[0], path.scratch.reals[1]
    if len(frame.group_rank) and path.cost.residuals[depth] > -np.inf:
        _gains.column_gains(path.fit.pivots[depth], path.fit.borders[depth], NO, gains)
        for j in range(len(gains)):  # In a group, a column with no cost counts by its gain.
            if layout.counts[j] and path.cost.pivots[depth, j] == np.inf and gains[j] > 0.0:
                costs[layout.variable_of[j]] += gains[j]
    costliest, most = -1, -1.0
    for g in range(len(layout.least)):
        cost = costs[g] / layout.least[g] if layout.levels.shape[1] > 1 else costs[g]
        if cost > most:
            costliest, most = g, cost
    return costliest


@kernel(**STEP)
def _choose(
    frame: Frame, layout: Layout, path: NodeStack, depth: int, has_upper: bool
) -> tuple[int, int, bool]:
    """Return the variable to branch on or -1, the number free, and whether pairs were screened."""
    state, rank, full_fit = path.states[depth], path.ranks[depth], path.cost.residuals[depth]
    level = level_at(layout.levels, depth + 1, rank + 1)
    if level <= 0.0 or level < full_fit:  # This saves working out the costs.
        return -1, 0, False
    costs = _find_gains(path.cost, layout, path, depth, NO, NO)
    n_free, need = _keep_free(state, costs), path.fit.residuals[depth] - level
    n_forced = _count_forced(layout.levels, layout.least, costs, depth, rank, full_fit)
    if n_forced < 0 or depth + n_free < layout.smallest:
        return -1, n_free, False
    after_two = level_at(layout.levels, depth + 2, rank + 2)
    if after_two <= 0.0 or after_two < full_fit:  # At most one more can help.
        gains = _find_gains(path.fit, layout, path, depth, not NO, frame.positive)
        for g in range(len(state)):
            if state[g] == FREE:
                if not gains[g] < need:
                    return g, n_free, False
                state[g] = OUT
        return -1, n_free, False
    is_plain = len(layout.pairs) == 0 and len(frame.border) == 1
    if not (is_plain and depth + 3 == len(layout.levels) and n_forced == 0 and need > 0.0):
        return _costliest(frame, layout, path, depth), n_free, False
    if depth > 1 and not has_upper:
        _gains.form_upper(path.fit, path.states[depth - 1], depth - 1, path.upper)
    return _gains.screen_pairs(path.fit, path.upper, path.scratch, state, depth, need), n_free, True


@kernel(**STEP)
def _store_if_low(
    frame: Frame, layout: Layout, path: NodeStack, depth: int, state: np.ndarray
) -> int:
    """Store the taken variables alone and return 1, if they are a support that may beat a level."""
    level = level_at(layout.levels, depth, path.ranks[depth])
    if depth < layout.smallest or level <= 0.0 or path.fit.residuals[depth] > level:
        return 0
    if frame.positive and positive_residual(frame, path.scratch, path.columns[:depth]) > level:
        return 0
    for g in range(len(state)):
        state[g] = TAKEN if path.states[depth, g] == TAKEN else OUT
    return 1


@kernel(_nrt=False)
def descend(
    frame: Frame,
    layout: Layout,
    path: NodeStack,
    state: np.ndarray,
    still_open: np.ndarray,
    undecided: np.ndarray,
    max_work: int,
    max_nodes: int,
) -> tuple[int, int, int, int]:
    """Work on the stored node ``state``. ``still_open`` needs k + 2 rows for what is left of it.

    Return the number of open nodes and of undecided ones, the nodes seen, and the work done, in
    about nanoseconds.
    """
    k, (n_targets, size), base = len(layout.levels) - 1, frame.border.shape, ZERO
    for g in range(len(state)):
        path.states[0, g] = OUT if state[g] == OUT else FREE
    for g in range(len(state)):
        if state[g] == TAKEN:
            if not take(frame, layout, path, base, g):
                copy(state, undecided[0])
                return 0, 1, 1, 0
            base += 1
    n_undecided, work = _store_if_low(frame, layout, path, base, undecided[0]), 0
    clear(path.cost, base)
    if k - base >= _FEWEST_TO_INVERT:
        singular, work = price(frame, layout, path, base), min(size, frame.widest_cover) ** 3 // 4
        if singular >= 0:  # Branch on what prevents the full fit, and try it again in each child.
            copy(state, still_open[0])
            copy(state, still_open[1])
            still_open[0, singular], still_open[1, singular] = TAKEN, OUT
            return 2, n_undecided, 1, work
    max_work = max(max_work, 2 * work)  # A stored node loses its inverse, so make use of this one.
    node_work = 100 + (2 * n_targets + 2) * size + 16 * len(layout.pairs)
    depth, n_open, n_nodes, is_back, has_upper = base, 0, 0, False, NO
    while depth >= base:
        r, is_stale = k - depth, is_back and not leave_out(layout, path, depth)
        g, n_free, has_screened = _choose(frame, layout, path, depth, has_upper)
        can_invert = depth + n_free + size - len(state) <= frame.widest_cover
        if g >= 0 and is_stale and can_invert and r > _FEWEST_TO_INVERT:
            copy(path.states[depth], still_open[n_open])  # It may get better costs now.
            n_open, g = n_open + 1, -1
        n_nodes += 1
        work += node_work + (path.fit.n_steps[depth] + path.cost.n_steps[depth]) * size // 4
        work += has_screened * n_free * (n_free + 64) // 4
        is_back, has_upper = True, (has_upper or has_screened) and r <= 3
        if g < 0:
            depth -= 1
        elif not take(frame, layout, path, depth, g):
            copy(path.states[depth + 1], undecided[n_undecided])
            n_undecided += 1
        elif path.ranks[depth + 1] > path.ranks[depth] or layout.levels.shape[1] == 1:
            # Under a criterion, a variable that adds no coefficient is as good as absent.
            n_undecided += _store_if_low(frame, layout, path, depth + 1, undecided[n_undecided])
            if r > 1:
                depth, is_back = depth + 1, False
        is_full = n_undecided == len(undecided) or n_open + k + 2 > len(still_open)
        # A node near the root is the cheaper to store, since it brings fewer with it.
        if is_full or n_nodes >= max_nodes or work >= max_work * (1 + (depth > base + 1)):
            break
    for d in range(base, depth + 1):
        copy(path.states[d], still_open[n_open])
        n_open += 1
    return n_open, n_undecided, n_nodes, work
