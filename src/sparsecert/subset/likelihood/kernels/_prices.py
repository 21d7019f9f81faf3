"""What leaving variables out of a fit would cost, by its quadratic model.

With P the inverse Hessian, leaving out the columns R costs β_Rᵀ (P_RR)⁻¹ β_R. That is only an
estimate. It orders the branching and suggests steps, and :func:`dual_bound` proves what is proved.

Write P = DDᵀ, with a row of D for each column. A step Dξ costs ‖ξ‖², so leaving out one more column
is a Gram-Schmidt step on the rows of D.
"""

import math

import numpy as np

from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import SUBROUTINE
from sparsecert.subset.likelihood.kernels._passes import add_multiple, dot
from sparsecert.subset.likelihood.kernels._workspace import (
    BASIS,
    DIRECTIONS,
    DROPPED,
    FACTOR,
    INDEX,
    INVOLVED,
    MIX,
    POSITION,
    ROOT,
    SCALE,
    STEP,
    TRIAL,
    WHITE_STEP,
    Samples,
    Workspace,
)

_SLACK = (
    30.0  # Tuning: a dependent column is priced as if its pivot were this much smaller in root.
)


@kernel(**SUBROUTINE)
def _scale(space: Workspace, j: int) -> float:
    scale, root = space.by_column[SCALE, j], space.by_column[ROOT, j]
    return scale if scale else _SLACK / max(root, 1e-6)


@kernel(**SUBROUTINE)
def prepare(space: Workspace, size: int) -> None:
    """Form D for the original columns, and note their positions."""
    factor, mix, directions = (
        space.matrices[FACTOR],
        space.matrices[MIX],
        space.matrices[DIRECTIONS],
    )
    for j in range(size):
        space.marks[POSITION, space.marks[INDEX, j]] = j
        directions[j, :j], scale = 0.0, _scale(space, j)
        for k in range(j + 1):
            directions[k, j] = factor[j, k] * scale
    for j in range(size):
        for k in range(j + 1, size):
            if mix[j, k] != 0.0:
                add_multiple(directions[j, :size], mix[j, k], directions[k])
                space.marks[INVOLVED, j] = 1


@kernel(**SUBROUTINE)
def leave_out(
    samples: Samples, space: Workspace, size: int, fitted: np.ndarray, g: int, n_out: int
) -> float:
    """Extend ξ to leave out variable g after ``n_out`` other columns; return the extra cost."""
    white, basis, cost = space.by_column[WHITE_STEP, :size], space.matrices[BASIS], 0.0
    if not n_out:
        white[:] = 0.0
    for i, column in enumerate(range(samples.first[g], samples.first[g + 1])):
        row, direction = (
            basis[n_out + i, :size],
            space.matrices[DIRECTIONS, space.marks[POSITION, column]],
        )
        row[:] = 0.0
        add_multiple(row, 1.0, direction)
        for earlier in range(n_out + i):
            add_multiple(row, -dot(row, basis[earlier]), basis[earlier])
        inverse = 1 / math.sqrt(dot(row, row) + 1e-200)
        for j in range(size):
            row[j] *= inverse
        part = min(max((fitted[column] + dot(white, direction)) * inverse, -1e100), 1e100)
        add_multiple(white, -part, row)
        cost += part * part
    return cost


@kernel(**SUBROUTINE)
def step_towards(space: Workspace, size: int, length: float) -> None:
    """Set TRIAL to the Newton step plus ``length`` times the step Dξ."""
    step = space.by_column[TRIAL, :size]
    for j in range(size):
        step[j] = space.by_column[STEP, j]
        part = length * space.by_column[WHITE_STEP, j] * _scale(space, j)
        add_multiple(step[: j + 1], part, space.matrices[FACTOR, j])


@kernel(**SUBROUTINE)
def mark_dropped(samples: Samples, space: Workspace, g: int) -> bool:
    """Mark variable g's columns as DROPPED too, and return whether a dual bound allows that."""
    is_allowed = True
    for column in range(samples.first[g], samples.first[g + 1]):
        j = space.marks[POSITION, column]
        space.marks[DROPPED, j] = 1
        is_allowed &= not space.marks[INVOLVED, j]
    return is_allowed


@kernel(**SUBROUTINE)
def shortest_length(cost: float, needed: float) -> float:
    """Return a length of step whose dual point should gain a little more than ``needed``.

    The model gains cost · t(2 − t) at length t, and a shorter step is likelier to stay in range.
    """
    return 1 - math.sqrt(max(1 - 1.3 * needed / cost, 0.0)) if cost > needed > 0.0 else 0.0
