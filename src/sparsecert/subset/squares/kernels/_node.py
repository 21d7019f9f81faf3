"""What the tree knows of a node, and the steps from one node to the next.

A node has two sides, each a matrix with a border. Taking j in is a Schur step on the fit side,
(C, b), and lowers the residual of the taken variables. Leaving j out is a Schur step on the cost
side, (P, β), and raises the residual of the full fit by j's cost, |β_j|² / P_jj.
"""

from typing import NamedTuple

import numpy as np

from sparsecert.branching._nodes import FREE, OUT, TAKEN
from sparsecert.runtime._jit import kernel
from sparsecert.subset.squares.kernels._steps import INNER, LANES, copy, eliminate

FIT, COST = 0, 1


class Frame(NamedTuple):
    """A regression as the tree sees it. No support's true residual is below its residual here.

    Attributes
    ----------
    matrix, border, total
        C, b with a row for each target, and ‖y‖², less their allowances.
    inflation
        The factor on the inverse's diagonal that covers the cost side's rounding.
    least_pivot, least_residual
        Below these, a pivot and a residual are too near their rounding errors to be used.
    widest_cover
        The most variables that are worth a full fit.
    group, is_basic, group_rank
        Variables with an exact dependence share a group, and the others have -1. The basic
        members of a group span it.
    positive
        Whether coefficients may not be negative.
    """

    matrix: np.ndarray
    border: np.ndarray
    total: float
    inflation: float
    least_pivot: float
    least_residual: float
    widest_cover: int
    group: np.ndarray
    is_basic: np.ndarray
    group_rank: np.ndarray
    positive: bool


class NodeStack(NamedTuple):
    """The nodes from the root to the current one, by depth: the number of variables taken."""

    taken: np.ndarray
    n_left_out: np.ndarray
    pivots: np.ndarray  # By depth and side. A variable is free if its fit pivot is finite.
    borders: np.ndarray
    residuals: np.ndarray  # Of the taken variables, and of the full fit.
    fit_chain: np.ndarray  # Row 0 is zero.
    cost_chain: np.ndarray
    inverse: np.ndarray


class Workspace(NamedTuple):
    cover: np.ndarray
    signed: np.ndarray
    work: np.ndarray
    solved: np.ndarray
    reals: np.ndarray
    row: np.ndarray
    upper: np.ndarray  # The fit side's matrix with three left to choose.


def allocate(frame: Frame, k: int) -> tuple[NodeStack, Workspace]:
    """Return the memory for one run of the tree. Most of it is touched only if there is a cover."""
    (n_targets, size), dtype = frame.border.shape, frame.matrix.dtype
    widest = max(frame.widest_cover, k)
    widest += -widest % LANES
    path = NodeStack(
        np.zeros(k, np.int64),
        np.empty(k + 1, np.int64),
        np.empty((k + 1, 2, size)),
        np.empty((k + 1, 2, n_targets, size), dtype),
        np.full((k + 1, 2), -np.inf),
        np.zeros((k + 1, size), dtype),
        np.empty((widest + 1, size), dtype),
        np.empty((size, size), dtype),
    )
    scratch = Workspace(
        np.empty(size, np.int64),
        np.empty(size, np.bool_),
        np.empty((widest + 1, 2 * widest), dtype),
        np.empty((n_targets, widest), dtype),
        np.empty((2, size)),
        np.empty(size, dtype),
        np.empty((size, size), dtype) if k > 3 else frame.matrix,
    )
    return path, scratch


@kernel(**INNER)
def begin(frame: Frame, path: NodeStack, state: np.ndarray) -> None:
    """Make the root of a stored node: its taken variables are still free, and none has a cost."""
    for j in range(len(state)):
        path.pivots[0, FIT, j] = np.inf if state[j] == OUT else frame.matrix[j, j].real
        path.pivots[0, COST, j] = np.inf
        for target in range(len(frame.border)):
            path.borders[0, FIT, target, j] = frame.border[target, j]
            path.borders[0, COST, target, j] = 0.0
    path.residuals[0, FIT], path.residuals[0, COST] = frame.total, -np.inf
    path.n_left_out[0] = 0


@kernel(**INNER)
def store(state: np.ndarray, path: NodeStack, depth: int) -> None:
    for j in range(len(state)):
        state[j] = FREE if path.pivots[depth, FIT, j] < np.inf else OUT
    for d in range(depth):
        state[path.taken[d]] = TAKEN


@kernel(**INNER)
def split(state: np.ndarray, first: int, end: int, children: np.ndarray) -> None:
    """Store the two children of a stored node that branches on a run of columns."""
    for j in range(len(state)):
        children[0, j] = TAKEN if first <= j < end else state[j]
        children[1, j] = OUT if first <= j < end else state[j]


@kernel(**INNER)
def _completes_circuit(circuits: np.ndarray, taken: np.ndarray) -> bool:
    """Whether the last of ``taken`` completes one of the exact circuits, which are padded by -1."""
    for circuit in circuits:
        n_missing, has_last = 0, False
        for j in circuit:
            n_missing += j >= 0
            has_last |= j == taken[-1]
            for i in taken:
                n_missing -= i == j
        if has_last and n_missing == 0:
            return True
    return False


@kernel(**INNER)
def take(
    frame: Frame, path: NodeStack, circuits: np.ndarray, depth: int, j: int, level: float
) -> bool:
    """Make the child that has j in, and take j from its parent.

    Return whether the pivot and the residual are still large beside their rounding errors.
    """
    child = depth + 1
    for side in range(2):
        copy(path.pivots[depth, side], path.pivots[child, side])
        for target in range(len(frame.border)):
            copy(path.borders[depth, side, target], path.borders[child, side, target])
        path.residuals[child, side] = path.residuals[depth, side]
    path.taken[depth], path.n_left_out[child] = j, path.n_left_out[depth]
    pivots, is_accurate = path.pivots[child, FIT], True
    path.pivots[depth, FIT, j] = np.inf
    if not pivots[j] > frame.least_pivot:
        pivots[j] = np.inf  # A variable exactly in the span of the taken ones changes nothing.
        is_accurate = _completes_circuit(circuits, path.taken[:child])
    chain = path.fit_chain[1 : child + 1]
    gain = eliminate(frame.matrix, chain, j, pivots, path.borders[child, FIT])
    path.residuals[child, FIT] -= gain
    is_nearly_exact = (
        gain > 0.0
        and level < frame.least_residual
        and path.residuals[child, FIT] < frame.least_residual
    )
    return is_accurate and not (is_nearly_exact and child < len(path.taken))


@kernel(**INNER)
def leave_out(path: NodeStack, depth: int) -> bool:
    """Charge a node for leaving out what its child took. Return whether that has a cost."""
    j, pivots = path.taken[depth], path.pivots[depth, COST]
    if not 0.0 < pivots[j] < np.inf:
        return False
    path.n_left_out[depth] += 1
    chain = path.cost_chain[: path.n_left_out[depth]]
    cost = eliminate(path.inverse, chain, j, pivots, path.borders[depth, COST])
    path.residuals[depth, COST] += cost
    return True
