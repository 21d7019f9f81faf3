"""Furnival and Wilson's tree, as a kernel that runs for a given amount of work.

With r left to choose, all but r of a node's free variables must go. So the node is closed once its
full fit is above the level, or would be by each of r + 1 costs.

The kernel decides nothing that is close. An ill-conditioned node, and a support that may beat the
level, are handed back as *undecided*, to be worked out from the data.
"""

import numpy as np

from sparsecert.branching._nodes import TAKEN
from sparsecert.runtime._jit import kernel
from sparsecert.subset.squares.kernels._full_fit import positive_residual, price
from sparsecert.subset.squares.kernels._node import (
    COST,
    FIT,
    Frame,
    NodeStack,
    Workspace,
    begin,
    leave_out,
    split,
    store,
    take,
)
from sparsecert.subset.squares.kernels._steps import (
    INNER,
    NO,
    ZERO,
    form_upper,
    gains,
    screen_pairs,
    screen_singles,
)

# Tuning: with fewer than this left to choose, enumeration is cheaper than a new inverse.
_FEWEST_TO_INVERT = 4


@kernel(**INNER)
def _count(fit_pivots: np.ndarray, costs: np.ndarray, slack: float) -> tuple[int, int]:
    """Return how many variables are free, and how many of those cost more than ``slack``."""
    n_free = n_forced = 0
    for j in range(len(costs)):
        is_free = fit_pivots[j] < np.inf
        costs[j] = (costs[j] if costs[j] > 0.0 else 0.0) if is_free else -1.0
        n_free += is_free
        n_forced += is_free & (costs[j] > slack)
    return n_free, n_forced


@kernel(**INNER)
def _costliest(frame: Frame, path: NodeStack, scratch: Workspace, depth: int) -> int:
    """Return the free variable of largest cost. In a group, one with no cost counts by its gain."""
    costs, gain, pivots = scratch.reals[0], scratch.reals[1], path.pivots[depth]
    if len(frame.group_rank) and path.residuals[depth, COST] > -np.inf:
        gains(pivots[FIT], path.borders[depth, FIT], NO, gain)
        for j in range(len(costs)):
            if pivots[FIT, j] < np.inf and pivots[COST, j] == np.inf:
                costs[j] = max(0.0, gain[j])
    costliest, most = -1, -1.0
    for j in range(len(costs)):
        if costs[j] > most:
            costliest, most = j, costs[j]
    return costliest


@kernel(**INNER)
def _choose(
    frame: Frame, path: NodeStack, scratch: Workspace, depth: int, level: float, has_upper: bool
) -> tuple[int, int, bool]:
    """Return the variable to branch on or -1, the number free, and whether pairs were screened."""
    r, pivots, borders = len(path.taken) - depth, path.pivots[depth], path.borders[depth]
    slack, need = level - path.residuals[depth, COST], path.residuals[depth, FIT] - level
    if slack < 0.0:
        return -1, 0, False
    costs = scratch.reals[0]
    gains(pivots[COST], borders[COST], NO, costs)
    n_free, n_forced = _count(pivots[FIT], costs, slack)
    if n_forced > r or n_free < r:
        return -1, n_free, False
    if r == 1:
        gains(pivots[FIT], borders[FIT], frame.positive, costs)
        return screen_singles(pivots[FIT], costs, need), n_free, False
    if r > 2 or n_forced > 0 or len(frame.border) > 1 or not need > 0.0:
        return _costliest(frame, path, scratch, depth), n_free, False
    if depth > 1 and not has_upper:
        chain = path.fit_chain[1:depth]
        form_upper(frame.matrix, chain, path.pivots[depth - 1, FIT], scratch.upper)
    v, border = path.fit_chain[depth], borders[FIT, 0]
    j = screen_pairs(scratch.upper, v, pivots[FIT], border, need, scratch.row, costs)
    return j, n_free, True


@kernel(**INNER)
def _is_cleared(
    frame: Frame, path: NodeStack, scratch: Workspace, is_accurate: bool, level: float
) -> bool:
    """Whether the support at the end of the path is proved to be above the level."""
    if is_accurate and path.residuals[len(path.taken), FIT] > level:
        return True
    return frame.positive and positive_residual(frame, scratch, path.taken) > level


@kernel(_nrt=False)
def descend(
    frame: Frame,
    path: NodeStack,
    scratch: Workspace,
    circuits: np.ndarray,
    level: float,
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
    k, (n_targets, size) = len(path.taken), frame.border.shape
    base = ZERO
    begin(frame, path, state)
    for j in range(size):
        if state[j] == TAKEN:
            if base + 1 == k or not take(frame, path, circuits, base, j, level):
                for i in range(size):
                    undecided[0, i] = state[i]
                return 0, 1, 1, 0
            base += 1
    singular = price(frame, path, scratch, state, base) if k - base > 2 else -1
    work = min(size, frame.widest_cover) ** 3 // 4 if k - base > 2 else 0
    if singular >= 0:  # Branch on what prevents the full fit, and try it again in each child.
        split(state, singular, singular + 1, still_open)
        return 2, 0, 1, work
    max_work = max(max_work, 2 * work)  # A stored node loses its inverse, so make use of this one.
    n_open = n_undecided = n_nodes = 0
    depth, is_back, has_upper = base, False, NO
    while depth >= base:
        r, is_stale = k - depth, is_back and not leave_out(path, depth)
        j, n_free, has_screened = _choose(frame, path, scratch, depth, level, has_upper)
        if j >= 0 and is_stale and r >= _FEWEST_TO_INVERT and depth + n_free <= frame.widest_cover:
            # Without that variable, the node may get better costs.
            store(still_open[n_open], path, depth)
            n_open, j = n_open + 1, -1
        n_nodes += 1
        work += 100 + (depth + path.n_left_out[depth] + 8 * n_targets + 8) * size // 4
        work += has_screened * n_free * (n_free + 64) // 4
        is_back, has_upper = True, (has_upper or has_screened) and r <= 3
        if j < 0:
            depth -= 1
        else:
            is_accurate = take(frame, path, circuits, depth, j, level)
            if is_accurate and r > 1:
                depth, is_back = depth + 1, False
            elif r > 1 or not _is_cleared(frame, path, scratch, is_accurate, level):
                store(undecided[n_undecided], path, depth + 1)
                n_undecided += 1
        is_full = n_undecided == len(undecided) or n_open + k + 2 > len(still_open)
        # A node near the root is the cheaper to store, since it brings fewer with it.
        if is_full or n_nodes >= max_nodes or work >= max_work * (1 + (depth > base + 1)):
            break
    for d in range(base, depth + 1):
        store(still_open[n_open], path, d)
        n_open += 1
    return n_open, n_undecided, n_nodes, work
