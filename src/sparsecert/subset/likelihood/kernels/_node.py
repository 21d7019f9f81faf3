"""The nodes of the tree, the penalties of their supports, and the stack that holds them."""

from typing import NamedTuple

import numpy as np

from sparsecert.branching._nodes import FREE, TAKEN
from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import STEP, SUBROUTINE
from sparsecert.subset.likelihood.kernels._workspace import INDEX, FitSpace

# A node is one row: each variable's state, coefficients to start from, and these four entries. They
# are the last variable to go, the cover's columns that went before it, a bound on the penalised
# deviance of the node's supports, and a bound on their objective, which adds the size's penalty.
LAST_OUT, N_OUT, LOSS_BOUND, BOUND = range(-4, 0)
# The entries of LaneStack.counts. The first two also name the two piles of LaneStack.nodes.
OPEN, MODELLED, FOUND, VISITED, WORK = range(5)


class Goal(NamedTuple):
    """A support costs its penalised deviance, plus ``each`` a coefficient, plus ``by_size[size]``.

    Attributes
    ----------
    by_size
        Infinite below ``least_size``. It ends at the largest size.
    coefficients
        The fewest that each variable adds to a support that must be covered.
    strengths
        Rough prices, which order the branching where a fit gives none.
    slope
        About what one more variable costs, for the perspective relaxation.
    widest_cover
        The most columns in a fit of all of a node's variables together.
    """

    each: float
    by_size: np.ndarray
    least_size: int
    coefficients: np.ndarray
    strengths: np.ndarray
    slope: float
    widest_cover: int


class LaneStack(NamedTuple):
    """One lane's nodes, and the supports that it ``found`` may be below the level.

    ``node`` is the one being worked, ``order`` ranks its free variables by their ``keys``, and
    ``guess`` has each column's coefficient from the last single support that held it.
    """

    goal: Goal
    space: FitSpace
    level: float
    max_work: float
    max_nodes: float
    nodes: np.ndarray
    found: np.ndarray
    counts: np.ndarray
    node: np.ndarray
    order: np.ndarray
    keys: np.ndarray
    guess: np.ndarray


@kernel(**SUBROUTINE)
def tally(goal: Goal, node: np.ndarray) -> tuple[int, int, float]:
    """Return the numbers of taken and of free variables, and the taken coefficients' penalty."""
    n_taken = n_free = n_coefficients = 0
    for g in range(len(goal.coefficients)):
        n_taken += node[g] == TAKEN
        n_free += node[g] == FREE
        n_coefficients += goal.coefficients[g] * (node[g] == TAKEN)
    return n_taken, n_free, goal.each * n_coefficients


@kernel(**SUBROUTINE)
def outlook(goal: Goal, node: np.ndarray, level: float) -> tuple[float, int, bool]:
    """Return the least penalty in a node, its *room*, and whether the size is what limits that.

    The room is the most free variables that a support below the level can take, or -1 if closed.
    """
    n_taken, n_free, paid = tally(goal, node)
    least, room = np.inf, -1
    for r in range(min(n_free + 1, len(goal.by_size) - n_taken)):
        penalty = paid + goal.each * r + goal.by_size[n_taken + r]
        least = penalty if penalty < least else least
        room = r if node[LOSS_BOUND] + penalty <= level and node[BOUND] <= level else room
    return least, room, n_taken + room + 1 == len(goal.by_size)


@kernel(**SUBROUTINE)
def copy(source: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = source[i]


@kernel(**STEP)
def push(stack: LaneStack, pile: int) -> None:
    """Put a copy of the node on a pile, unless it is closed."""
    least, room, _ = outlook(stack.goal, stack.node, stack.level)
    top = stack.nodes[pile, stack.counts[pile]]
    copy(stack.node, top)
    top[BOUND] = max(top[BOUND], top[LOSS_BOUND] + least)
    stack.counts[pile] += room >= 0


@kernel(**SUBROUTINE)
def gather(space: FitSpace, node: np.ndarray, least_state: int) -> int:
    """List and count the columns of the intercept and of the variables in at least this state."""
    index, size, first = space.marks[INDEX], space.samples.n_intercepts, space.samples.first
    index[0] = 0
    for g in range(len(first) - 1):
        for column in range(first[g], first[g + 1] if node[g] >= least_state else 0):
            index[size] = column
            size += 1
    return size


@kernel(**SUBROUTINE)
def rank(stack: LaneStack, count: int) -> int:
    """Put up to ``count`` free variables in order, largest keys first, and return how many."""
    order, keys, n_ranked = stack.order, stack.keys, 0
    for g in range(len(keys)):
        if stack.node[g] == FREE and (n_ranked < count or keys[g] > keys[order[count - 1]]):
            n_ranked += n_ranked < count
            place = n_ranked - 1
            while place > 0 and keys[g] > keys[order[place - 1]]:
                order[place] = order[place - 1]
                place -= 1
            order[place] = g
    return n_ranked


@kernel(**STEP)
def has_resources(stack: LaneStack) -> bool:
    """Return whether the lane may split another node: its limits and its arrays allow that."""
    counts, n_rows = stack.counts, stack.nodes.shape[1] - len(stack.goal.by_size) - 2
    has_rows = counts[OPEN] + counts[MODELLED] < n_rows and counts[FOUND] < len(stack.found)
    return has_rows and counts[WORK] < stack.max_work and counts[VISITED] < stack.max_nodes
