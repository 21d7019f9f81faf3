"""The tree for blocks of columns, at one size or under a criterion.

A block enters or leaves by a Schur step on each of its columns, so the steps and their rounding
are those of ``_node``. To price whole blocks, each side also keeps its entries within each block.
Leaving block g out then costs β_gᴴ P_gg⁻¹ β_g.

A block that costs more than a node's slack must be taken. Under a criterion that lowers the level,
which forces more blocks in, and so on until the node closes or nothing changes.
"""

from typing import NamedTuple

import numpy as np

from sparsecert.branching._nodes import OUT, TAKEN
from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import square
from sparsecert.subset.squares.kernels._full_fit import price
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
from sparsecert.subset.squares.kernels._steps import INNER, ZERO, copy

_FEWEST_TO_INVERT = 3  # Tuning: with fewer left to choose, enumeration is cheaper than an inverse.


class BlockLayout(NamedTuple):
    """The blocks of a frame, each a run of columns.

    Attributes
    ----------
    starts, pair_starts
        Where each block begins among the columns and among the pairs, and where the last ends.
    first, second
        The pairs of columns within a block, row by row of its upper triangle.
    counts
        Whether a column can add a coefficient. The others are zero, or exact combinations of the
        earlier columns of their block.
    least, most
        The fewest coefficients that a block adds to a support in which it adds any, and the most
        that its pivots are trusted to show.
    smallest
        The fewest blocks in a support.
    """

    starts: np.ndarray
    pair_starts: np.ndarray
    first: np.ndarray
    second: np.ndarray
    counts: np.ndarray
    least: np.ndarray
    most: np.ndarray
    smallest: int


class BlockStack(NamedTuple):
    """What a :class:`NodeStack` lacks, by the number of blocks taken."""

    taken: np.ndarray
    depths: np.ndarray  # The columns taken, which index the NodeStack.
    ranks: np.ndarray  # The first is that of the columns which a rebased frame leaves out.
    pairs: np.ndarray  # By side.
    costs: np.ndarray  # Of the current node's blocks, or -1 for those that are not free.


@kernel(fastmath={"contract"}, **INNER)
def _update_pairs(layout: BlockLayout, row: np.ndarray, pairs: np.ndarray) -> None:
    for m in range(len(pairs)):
        pairs[m] -= row[layout.first[m]].conjugate() * row[layout.second[m]]


@kernel(fastmath={"contract"}, **INNER)
def _gain(
    layout: BlockLayout,
    path: NodeStack,
    stack: BlockStack,
    scratch: Workspace,
    k: int,
    side: int,
    g: int,
) -> float:
    """Return what steps on block g's columns would gain, or cost, by Cholesky's method.

    A column with no positive pivot is passed over on the cost side, and may gain anything.
    """
    pivots, border = path.pivots[stack.depths[k], side], path.borders[stack.depths[k], side]
    start, m, total = layout.starts[g], layout.pair_starts[g], 0.0
    n, R, leads = layout.starts[g + 1] - start, scratch.work, scratch.solved
    for a in range(n):
        pivot, row = pivots[start + a], R[a, a + 1 : n]
        for b in range(len(row)):
            row[b] = stack.pairs[k, side, m + b]
        m += len(row)
        for f in range(a):
            weight, above = R[f, a].conjugate(), R[f, a + 1 : n]
            pivot -= square(weight)
            for b in range(len(row)):
                row[b] -= weight * above[b]
        if side == FIT and layout.counts[start + a] and not pivot > 0.0:
            return np.inf
        scale = 1.0 / np.sqrt(pivot) if layout.counts[start + a] and pivot > 0.0 else 0.0
        for b in range(len(row)):
            row[b] *= scale
        for target in range(len(border)):
            lead = border[target, start + a]
            for f in range(a):
                lead -= R[f, a].conjugate() * leads[target, f]
            leads[target, a] = lead * scale
            total += square(leads[target, a])
    return total


@kernel(**INNER)
def _level(levels: np.ndarray, k: int, rank: int) -> float:
    return levels[k, min(rank, levels.shape[1] - 1)] if k < len(levels) else 0.0


@kernel(**INNER)
def _drop(layout: BlockLayout, path: NodeStack, depth: int, g: int) -> None:
    for j in range(layout.starts[g], layout.starts[g + 1]):
        path.pivots[depth, FIT, j] = np.inf


@kernel(**INNER)
def _take(
    frame: Frame,
    layout: BlockLayout,
    path: NodeStack,
    stack: BlockStack,
    circuits: np.ndarray,
    k: int,
    g: int,
    level: float,
) -> bool:
    """Make the child that has block g in. Return whether all its steps were well conditioned."""
    depth, added, is_accurate = stack.depths[k], 0, True
    for side in range(2):
        copy(stack.pairs[k, side], stack.pairs[k + 1, side])
    for j in range(layout.starts[g], layout.starts[g + 1]):
        added += layout.counts[j] and path.pivots[depth, FIT, j] > frame.least_pivot
        is_accurate &= take(frame, path, circuits, depth, j, level)
        depth += 1
        _update_pairs(layout, path.fit_chain[depth], stack.pairs[k + 1, FIT])
    _drop(layout, path, stack.depths[k], g)
    stack.taken[k], stack.depths[k + 1] = g, depth
    stack.ranks[k + 1] = stack.ranks[k] + min(added, layout.most[g])
    return is_accurate


@kernel(**INNER)
def _leave_out(layout: BlockLayout, path: NodeStack, stack: BlockStack, k: int) -> bool:
    """Charge a node for leaving out its child's block. Return whether every column had a cost."""
    depth, g, is_priced = stack.depths[k], stack.taken[k], True
    for j in range(layout.starts[g], layout.starts[g + 1]):
        path.taken[depth] = j
        if leave_out(path, depth):
            _update_pairs(layout, path.cost_chain[path.n_left_out[depth] - 1], stack.pairs[k, COST])
        elif layout.counts[j]:
            is_priced = False
    return is_priced


@kernel(**INNER)
def _count_forced(
    layout: BlockLayout, stack: BlockStack, levels: np.ndarray, k: int, full_fit: float
) -> int:
    """Return how many free blocks a larger support needs to beat its level, or -1 if none can."""
    n_forced, rank = 0, stack.ranks[k]
    while True:
        level = _level(levels, k + max(n_forced, 1), max(rank, stack.ranks[k] + 1))
        if level <= 0.0 or level < full_fit:
            return -1
        before, n_forced, rank = n_forced, 0, stack.ranks[k]
        for g in range(len(stack.costs)):
            if stack.costs[g] > level - full_fit:
                n_forced, rank = n_forced + 1, rank + layout.least[g]
        if n_forced == before:
            return n_forced


@kernel(**INNER)
def _choose(
    layout: BlockLayout,
    path: NodeStack,
    stack: BlockStack,
    scratch: Workspace,
    levels: np.ndarray,
    k: int,
) -> int:
    """Return the block to branch on, or -1 if the node has no more supports below their levels."""
    depth, costs, n_free = stack.depths[k], stack.costs, 0
    pivots, full_fit = path.pivots[depth], path.residuals[depth, COST]
    if _level(levels, k + 1, stack.ranks[k] + 1) < full_fit:  # This saves working out the costs.
        return -1
    for g in range(len(costs)):
        costs[g] = -1.0
        if pivots[FIT, layout.starts[g]] < np.inf:
            cost = (
                _gain(layout, path, stack, scratch, k, ZERO + COST, g)
                if full_fit > -np.inf
                else 0.0
            )
            costs[g], n_free = cost if cost > 0.0 else 0.0, n_free + 1
    n_forced = _count_forced(layout, stack, levels, k, full_fit)
    if n_forced < 0 or k + n_free < layout.smallest:
        return -1
    after_two = _level(levels, k + 2, stack.ranks[k] + 2)
    if n_forced == 0 and (after_two <= 0.0 or after_two < full_fit):  # At most one more can help.
        need = path.residuals[depth, FIT] - _level(levels, k + 1, stack.ranks[k] + 1)
        for g in range(len(costs)):
            if costs[g] >= 0.0 and not _gain(layout, path, stack, scratch, k, ZERO + FIT, g) < need:
                return g
            _drop(layout, path, depth, g)
        return -1
    chosen, most = -1, -1.0
    for g in range(len(costs)):
        score = costs[g]
        for j in range(layout.starts[g], layout.starts[g + 1] if score >= 0.0 else 0):
            if full_fit > -np.inf and layout.counts[j] and pivots[COST, j] == np.inf:
                gain = _gain(
                    layout, path, stack, scratch, k, ZERO + FIT, g
                )  # Its cost says little.
                score = max(score, gain) if gain < np.inf else score
                break
        if score >= 0.0 and levels.shape[1] > 1:
            score /= layout.least[g]
        if score > most:
            chosen, most = g, score
    return chosen


@kernel(**INNER)
def _store_if_low(
    layout: BlockLayout,
    path: NodeStack,
    stack: BlockStack,
    levels: np.ndarray,
    k: int,
    state: np.ndarray,
) -> int:
    """Store the taken blocks alone and return 1, if they are a support that may beat its level."""
    depth, level = stack.depths[k], _level(levels, k, stack.ranks[k])
    if k < layout.smallest or level <= 0.0 or path.residuals[depth, FIT] > level:
        return 0
    for j in range(len(state)):
        state[j] = OUT
    for d in range(depth):
        state[path.taken[d]] = TAKEN
    return 1


@kernel(_nrt=False)
def descend_blocks(
    frame: Frame,
    layout: BlockLayout,
    path: NodeStack,
    stack: BlockStack,
    scratch: Workspace,
    circuits: np.ndarray,
    levels: np.ndarray,
    state: np.ndarray,
    still_open: np.ndarray,
    undecided: np.ndarray,
    max_work: int,
    max_nodes: int,
) -> tuple[int, int, int, int]:
    """Work on the stored node ``state``, as ``descend`` does, below ``SearchGoal.levels``."""
    largest, size, n_pairs = len(levels) - 1, len(state), len(layout.first)
    base = ZERO
    begin(frame, path, state)
    for m in range(n_pairs):
        stack.pairs[0, FIT, m] = frame.matrix[layout.first[m], layout.second[m]]
        stack.pairs[0, COST, m] = 0.0
    for g in range(len(layout.least)):
        if state[layout.starts[g]] == TAKEN:
            level = _level(levels, base + 1, stack.ranks[base] + 1)
            if not _take(frame, layout, path, stack, circuits, base, g, level):
                for j in range(size):
                    undecided[0, j] = state[j]
                return 0, 1, 1, 0
            base += 1
    n_undecided = _store_if_low(layout, path, stack, levels, base, undecided[0])
    work, pivots = 0, path.pivots[stack.depths[base], COST]
    if largest - base >= _FEWEST_TO_INVERT:
        singular = price(frame, path, scratch, state, stack.depths[base])
        work = min(size, frame.widest_cover) ** 3 // 4
        for g in range(len(layout.least)):
            if layout.starts[g] <= singular < layout.starts[g + 1]:  # It prevents the full fit.
                split(state, layout.starts[g], layout.starts[g + 1], still_open)
                return 2, n_undecided, 1, work
        for m in range(n_pairs):
            if pivots[layout.first[m]] < np.inf and pivots[layout.second[m]] < np.inf:
                stack.pairs[base, COST, m] = path.inverse[layout.first[m], layout.second[m]]
    max_work = max(max_work, 2 * work)  # A stored node loses its inverse, so make use of this one.
    n_open = n_nodes = 0
    k, is_back, can_invert = base, False, layout.starts[-1] <= frame.widest_cover
    while k >= base:
        is_stale = is_back and not _leave_out(layout, path, stack, k)
        g = _choose(layout, path, stack, scratch, levels, k) if k < largest else -1
        if g >= 0 and is_stale and can_invert and largest - k > _FEWEST_TO_INVERT:
            store(still_open[n_open], path, stack.depths[k])  # It may get better costs.
            n_open, g = n_open + 1, -1
        n_nodes, is_back = n_nodes + 1, True
        work += 200 + 20 * len(layout.least) + 8 * n_pairs
        if g < 0:
            k -= 1
        else:
            level = _level(levels, k + 1, stack.ranks[k] + 1)
            is_accurate = _take(frame, layout, path, stack, circuits, k, g, level)
            depth = stack.depths[k + 1]
            step = (depth + path.n_left_out[depth] + 32) * size // 4 + 2 * n_pairs
            work += (depth - stack.depths[k]) * step
            if not is_accurate:
                store(undecided[n_undecided], path, depth)
                n_undecided += 1
            elif stack.ranks[k + 1] > stack.ranks[k] or levels.shape[1] == 1:
                # Under a criterion, a block that adds no coefficient is as good as absent.
                k, is_back = k + 1, False
                n_undecided += _store_if_low(layout, path, stack, levels, k, undecided[n_undecided])
        is_full = n_undecided == len(undecided) or n_open + largest + 2 > len(still_open)
        if is_full or n_nodes >= max_nodes or work >= max_work * (1 + (k > base + 1)):
            break
    for d in range(base, min(k + 1, largest)):
        store(still_open[n_open], path, stack.depths[d])
        n_open += 1
    return n_open, n_undecided, n_nodes, work
