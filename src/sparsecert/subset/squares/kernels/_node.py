"""What the tree knows of a node, and the steps from one node to the next.

A node has two sides, each a matrix with a border. Taking column j in is a Schur step on the fit
side, (C, b), and lowers the residual of the taken columns. Leaving j out is a Schur step on the
cost side, (P, β), and raises the residual of the full fit by j's cost, |β_j|² / P_jj.

A variable enters or leaves by a step on each of its columns. To price a whole block, each side also
keeps its entries within each block. Leaving block g out then costs β_gᴴ P_gg⁻¹ β_g.
"""

from typing import NamedTuple

import numpy as np

from sparsecert.branching._nodes import OUT, TAKEN
from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import STEP, SUBROUTINE, square
from sparsecert.subset.squares.kernels._steps import LANES, ZERO, copy, subtract_chain


class Frame(NamedTuple):
    """A regression as the tree sees it. No support's true residual is below its residual here."""

    matrix: np.ndarray  # C, less its allowance.
    border: np.ndarray  # b, with a row for each target.
    total: float  # ‖y‖², less its allowance.
    inflation: float  # The factor on the inverse's diagonal that covers the cost side's rounding.
    least_pivot: float  # A smaller one is too near its rounding error to be used.
    least_residual: float  # The same for a residual.
    widest_cover: int  # The most columns that are worth a full fit.
    group: np.ndarray  # Columns with an exact dependence share a group, and the others have -1.
    is_basic: np.ndarray  # The basic members of a group span it.
    group_rank: np.ndarray
    positive: bool  # Whether coefficients may not be negative.
    unit: float = 1.0  # Of its residuals.


class Layout(NamedTuple):
    """The variables of a frame, each a run of columns, and what a support of them has to beat."""

    variable_of: np.ndarray
    starts: np.ndarray  # Each variable's first column, and the end of the last.
    pairs: np.ndarray  # The two columns of each entry above the diagonal within a block, by rows.
    pair_starts: np.ndarray  # Where each column's row of pairs begins.
    counts: np.ndarray  # Whether a column can add a coefficient to the earlier ones of its block.
    least: np.ndarray  # The fewest coefficients that a variable adds, if it adds any.
    most: np.ndarray  # The most that its pivots are trusted to show.
    circuits: np.ndarray  # A row of columns for each exact circuit, padded by -1.
    levels: np.ndarray  # By a support's size and rank: see ``SubsetIncumbent.levels``.
    smallest: int  # The fewest variables in a support.
    rank: int = 0  # Of the columns that were projected out of the frame.


class Side(NamedTuple):
    """One side of the nodes from the root to the current one."""

    matrix: np.ndarray
    chain: np.ndarray  # Row 0 is zero.
    n_steps: np.ndarray  # This and the rest are by depth: the number of variables taken.
    pivots: np.ndarray  # Infinite after a step, and for a column that has no cost.
    pairs: np.ndarray
    borders: np.ndarray
    residuals: np.ndarray  # Of the taken variables, or of the full fit.


class Workspace(NamedTuple):
    cover: np.ndarray
    signed: np.ndarray
    work: np.ndarray
    solved: np.ndarray
    reals: np.ndarray


class NodeStack(NamedTuple):
    """The nodes from the root to the current one."""

    fit: Side
    cost: Side
    states: np.ndarray
    ranks: np.ndarray  # The fewest coefficients of the taken variables.
    columns: np.ndarray  # Those of the fit side's steps.
    upper: np.ndarray  # The fit side's matrix with three left to choose.
    scratch: Workspace


def allocate(frame: Frame, layout: Layout) -> NodeStack:
    """Return the memory for one run of the tree. Most of it is touched only if there is a cover."""
    (n_targets, size), dtype, n = frame.border.shape, frame.matrix.dtype, len(layout.levels)
    widest = max(frame.widest_cover, np.sort(np.diff(layout.starts))[-n:].sum())
    widest += -widest % LANES

    def side(matrix: np.ndarray) -> Side:
        chain, pairs = np.empty((widest + 1, size), dtype), np.empty((n, len(layout.pairs)), dtype)
        pivots, borders = np.empty((n, size)), np.empty((n, n_targets, size), dtype)
        return Side(matrix, chain, np.zeros(n, int), pivots, pairs, borders, np.full(n, -np.inf))

    fit, cost = side(frame.matrix), side(np.empty_like(frame.matrix))
    fit.pivots[0], fit.pairs[0] = frame.matrix.diagonal().real, frame.matrix[*layout.pairs.T]
    fit.chain[0], fit.borders[0], fit.residuals[0] = 0.0, frame.border, frame.total
    work, solved = np.empty((widest + 1, 2 * widest), dtype), np.empty_like(frame.border)
    cover, columns = np.empty((2, size), int)
    scratch = Workspace(cover, np.empty(size, bool), work, solved, np.empty((2, size)))
    states, ranks = np.empty((n, len(layout.least)), np.int8), np.full(n, layout.rank)
    upper = np.empty_like(frame.matrix) if n > 4 else frame.matrix
    return NodeStack(fit, cost, states, ranks, columns, upper, scratch)


@kernel(**SUBROUTINE)
def level_at(levels: np.ndarray, size: int, rank: int) -> float:
    """Return the residual that a support must get below, if it has at least this size and rank."""
    return levels[size, min(rank, levels.shape[1] - 1)] if size < len(levels) else 0.0


@kernel(**SUBROUTINE)
def _hand_down(side: Side, depth: int) -> None:
    """Copy a node's side to its child."""
    copy(side.pivots[depth], side.pivots[depth + 1])
    copy(side.pairs[depth], side.pairs[depth + 1])
    for target in range(side.borders.shape[1]):
        copy(side.borders[depth, target], side.borders[depth + 1, target])
    side.residuals[depth + 1], side.n_steps[depth + 1] = side.residuals[depth], side.n_steps[depth]


@kernel(fastmath={"contract"}, **SUBROUTINE)
def _step(side: Side, pairs: np.ndarray, depth: int, j: int) -> float:
    """Make the Schur step on column j of one side of a node, and return its gain."""
    side.n_steps[depth] += 1
    chain, pivots = side.chain[1 : side.n_steps[depth] + 1], side.pivots[depth]
    row, scale, gain = chain[-1], 1.0 / np.sqrt(pivots[j]), 0.0
    copy(side.matrix[j], row)
    subtract_chain(row, chain[:-1], j, ZERO)
    for i in range(len(row)):
        row[i] *= scale
        pivots[i] -= square(row[i])
    for m in range(len(pairs)):
        side.pairs[depth, m] -= row[pairs[m, 0]].conjugate() * row[pairs[m, 1]]
    for target in range(side.borders.shape[1]):
        entries = side.borders[depth, target]
        lead = entries[j] * scale
        gain += square(lead)
        for i in range(len(row)):
            entries[i] -= row[i].conjugate() * lead
    pivots[j] = np.inf
    return gain


@kernel(**SUBROUTINE)
def _completes_circuit(circuits: np.ndarray, taken: np.ndarray, last: int) -> bool:
    """Whether column ``taken[last]`` completes an exact circuit with those before it."""
    for circuit in circuits:
        n_missing, has_last = 0, False
        for j in circuit:
            n_missing += j >= 0
            has_last |= j == taken[last]
            for i in taken[: last + 1]:
                n_missing -= i == j
        if has_last and n_missing == 0:
            return True
    return False


@kernel(**STEP)
def take(frame: Frame, layout: Layout, path: NodeStack, depth: int, g: int) -> bool:
    """Make the child that has variable g in, and take g from its parent.

    Return whether the pivots and the residual are still large beside their rounding errors.
    """
    fit, child, added, is_accurate, gain = path.fit, depth + 1, 0, True, 0.0
    _hand_down(fit, depth)
    _hand_down(path.cost, depth)
    copy(path.states[depth], path.states[child])
    path.states[depth, g], path.states[child, g] = OUT, TAKEN
    for j in range(layout.starts[g], layout.starts[g + 1]):
        path.columns[fit.n_steps[child]] = j
        if fit.pivots[child, j] > frame.least_pivot:
            added += layout.counts[j]
        else:
            fit.pivots[child, j] = np.inf  # One in the exact span of the others changes nothing.
            is_accurate &= _completes_circuit(layout.circuits, path.columns, fit.n_steps[child])
        gain += _step(fit, layout.pairs, child, j)
    fit.residuals[child] -= gain
    path.ranks[child] = path.ranks[depth] + min(added, layout.most[g])
    level = level_at(layout.levels, child, path.ranks[depth] + 1)
    is_nearly_exact = gain > 0.0 and max(level, fit.residuals[child]) < frame.least_residual
    return is_accurate and not (is_nearly_exact and child + 1 < len(layout.levels))


@kernel(**STEP)
def leave_out(layout: Layout, path: NodeStack, depth: int) -> bool:
    """Charge a node for leaving out what its child took. Return whether every column had a cost."""
    is_priced = True
    for j in path.columns[path.fit.n_steps[depth] : path.fit.n_steps[depth + 1]]:
        if 0.0 < path.cost.pivots[depth, j] < np.inf:
            path.cost.residuals[depth] += _step(path.cost, layout.pairs, depth, j)
        elif layout.counts[j]:
            is_priced = False
    return is_priced
