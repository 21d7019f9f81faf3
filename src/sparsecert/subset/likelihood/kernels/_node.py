"""The nodes of the tree, the penalties of their supports, and the stack that holds them.

A node is one row of numbers: each variable's state, coefficients to start from, a bound on the
penalised deviance of its supports, and a bound on their objective, which adds the size's penalty.
"""

from typing import NamedTuple

import numpy as np

from sparsecert.branching._nodes import FREE, OUT, TAKEN
from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import SUBROUTINE
from sparsecert.subset.likelihood.kernels._workspace import INDEX, Samples, Workspace

LOSS_BOUND, BOUND = -2, -1  # The last entries of a node.
N_OPEN, N_FOUND, N_NODES, WORK = range(4)  # The entries of Stack.counts.


class Goal(NamedTuple):
    """A support costs its penalised deviance, plus ``each`` a coefficient, plus ``by_size[size]``.

    Attributes
    ----------
    by_size
        Infinite below ``least_size``. It ends at the largest size.
    coefficients
        The fewest that each variable adds to a support that must be covered.
    strengths
        The order of branching where no fit suggests one.
    slope
        About what one more variable costs, for the perspective relaxation.
    uses_perspective
        Whether that relaxation is solved at each node.
    widest_cover
        The most columns in a fit of all of a node's variables together.
    """

    each: float
    by_size: np.ndarray
    least_size: int
    coefficients: np.ndarray
    strengths: np.ndarray
    slope: float
    uses_perspective: bool
    widest_cover: int


class Stack(NamedTuple):
    """One lane's open nodes, and the states of the supports that it ``found`` below the level.

    ``node`` is the one being worked, ``order`` ranks its free variables by their ``keys``, and
    ``guess`` has each column's coefficient from the last single support that held it.
    """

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
def outlook(goal: Goal, node: np.ndarray, level: float) -> tuple[float, int]:
    """Return the least penalty in a node, and the most free variables that a support below the
    level can take. That is -1 if there is no such support."""
    n_taken, n_free, paid = tally(goal, node)
    least, room = np.inf, -1
    for r in range(min(n_free + 1, len(goal.by_size) - n_taken)):
        penalty = paid + goal.each * r + goal.by_size[n_taken + r]
        least = min(least, penalty)
        room = r if node[LOSS_BOUND] + penalty <= level else room
    return least, room if node[BOUND] <= level else -1


@kernel(**SUBROUTINE)
def push(goal: Goal, stack: Stack, level: float, without: int) -> None:
    """Open a copy of the node, less the variable ``without`` unless that is -1."""
    child = stack.nodes[int(stack.counts[N_OPEN])]
    for i in range(len(child)):
        child[i] = stack.node[i]
    if without >= 0:
        child[without] = OUT
    least, room = outlook(goal, child, level)
    child[BOUND] = max(child[BOUND], child[LOSS_BOUND] + least)
    stack.counts[N_OPEN] += room >= 0


@kernel(**SUBROUTINE)
def gather(samples: Samples, space: Workspace, node: np.ndarray, with_free: bool) -> int:
    """List the columns of the intercept, the taken variables and perhaps the free; count them."""
    index, size = space.marks[INDEX], samples.n_intercepts
    index[0] = 0
    for g in range(len(samples.first) - 1):
        if node[g] == TAKEN or (with_free and node[g] == FREE):
            for column in range(samples.first[g], samples.first[g + 1]):
                index[size] = column
                size += 1
    return size


@kernel(**SUBROUTINE)
def rank(stack: Stack, count: int) -> int:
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
