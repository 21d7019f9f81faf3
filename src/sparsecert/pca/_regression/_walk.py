"""The depth-first walk over the supports, as a kernel that can pause and resume."""

import math

import numpy as np

from sparsecert.pca._regression._bound import closes_with_transfers, filter_free, score
from sparsecert.pca._regression._box import solve_box
from sparsecert.pca._regression._node import GainStack, TreeInput, leave_out, take
from sparsecert.runtime._jit import kernel

# Why the kernel returned.
PAUSED, FINISHED, NEEDS_ROW, FOUND_LEAF = range(4)

# Tuning: among fewer free variables, branching is cheaper than transfers. A larger leaf could keep
# the kernel from Ctrl-C, so its caller solves it.
_MIN_TRANSFERS, _MAX_LEAF_SIZE = 64, 24


@kernel()
def walk(
    data: TreeInput,
    stack: GainStack,
    leaf: np.ndarray,
    f: int,
    chosen: bool,
    level: float,
    credit: int,
    max_nodes: int,
) -> tuple[int, int, bool, int, int]:
    """Walk from depth f until an event, or until ``credit`` or ``max_nodes`` is spent.

    ``chosen`` says that the node has picked ``taken[f]`` and waits for its row. Return the event,
    the new f, ``chosen`` and ``credit``, and the nodes seen.
    """
    k = len(stack.taken)
    n_nodes = 0
    while f >= 0 and credit > 0 and n_nodes < max_nodes:
        if not chosen:
            j, work = _choose(data, stack, f, level)
            credit -= work
            if j < 0:
                f -= 1
                continue
            stack.taken[f] = j
            stack.n_children[f] += 1
            leave_out(stack, f)
        if f < k - 1 and data.slot[stack.taken[f]] < 0:
            return NEEDS_ROW, f, True, credit, n_nodes
        chosen = False
        n_nodes += 1
        if f < k - 1:
            credit -= 200 + stack.n_free[f] * (10 + 2 * f + f * f // 6)
            take(data, stack, f)
            f += 1
        else:
            credit -= (10 + 3 * k) * k**3
            if not _leaf_is_below(data, stack, leaf, level):
                return FOUND_LEAF, f, False, credit, n_nodes
    return FINISHED if f < 0 else PAUSED, f, chosen, credit, n_nodes


@kernel(inline="always")
def _choose(data: TreeInput, stack: GainStack, f: int, level: float) -> tuple[int, int]:
    """Return the node's next variable to take, or -1 if it is closed, and the work done."""
    n_children = stack.n_children[f]
    if f < len(data.include):
        return data.include[f] if n_children == 0 else -1, 0
    r = len(stack.taken) - f
    # Scores stay valid as variables leave, and fall slowly once the strongest have gone, so the
    # children between two scorings double in number as they go on.
    rescore = r > 1 and n_children % (1 << int(math.log2(1 + n_children / 8))) == 0
    work = 0
    while stack.n_free[f] >= r:
        before = stack.n_free[f]
        work += 100 + 5 * before
        if rescore:
            work += 15 * before + 4 * score(data, stack, f)
        j = filter_free(data, stack, f, level)
        if j >= 0 and r > 1 and stack.n_free[f] < 0.9 * before:
            rescore = True
            continue
        if j >= 0 and rescore and stack.n_free[f] > _MIN_TRANSFERS:
            closed, n_read = closes_with_transfers(data, stack, f, level)
            return -1 if closed else j, work + 3 * n_read
        return j, work
    return -1, work


@kernel()
def _leaf_is_below(data: TreeInput, stack: GainStack, leaf: np.ndarray, level: float) -> bool:
    """Write the taken variables' block to ``leaf``; say if its gain is proved at most ``level``."""
    k = len(stack.taken)
    H, b, scratch = leaf[:k], leaf[k], leaf[k + 1 :]
    for i in range(k):
        H[i, i] = data.diagonal[stack.taken[i]]
        for u in range(i):
            H[i, u] = H[u, i] = stack.row[u, stack.taken[i]]
    if k > _MAX_LEAF_SIZE:
        return False
    upper = 0.0
    for j in range(k):
        for i in range(k):
            b[i] = 0.0
        upper += solve_box(H, j, b, data.curvature, data.slack / k, 10 + 2 * k, scratch)[1]
    return upper <= level
