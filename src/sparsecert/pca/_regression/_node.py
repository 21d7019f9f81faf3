"""One node of the branch and bound: the regressions on the variables that it has taken.

With H the matrix plus the ridge, a node has taken the f variables F and has r left to choose among
its free ones. P is the inverse of H_FF. For a free t, b_t = P H_Ft, e_t = H_tF b_t and
c_t = Σ_j (b_tj / P_jj)².
"""

import math
from typing import NamedTuple

import numpy as np

from sparsecert.runtime._jit import kernel


class TreeInput(NamedTuple):
    """The parts of a `GainProblem` that the kernels read. ``diagonal`` includes the ridge."""

    diagonal: np.ndarray
    neighbour: np.ndarray
    magnitude: np.ndarray
    unlisted: np.ndarray
    caps: np.ndarray
    include: np.ndarray
    store: np.ndarray
    slot: np.ndarray
    curvature: float
    slack: float


class GainStack(NamedTuple):
    """The nodes on one path from the root. The first index is the depth f."""

    taken: np.ndarray  # The variable taken to get below depth f.
    free: np.ndarray
    n_free: np.ndarray
    n_children: np.ndarray
    free_to: np.ndarray  # By variable: it is free at depth f if this is at least f.
    row: np.ndarray  # The row of H, and the row of its Cholesky factor, of ``taken[f]``.
    factor: np.ndarray
    inverse_factor: np.ndarray
    precision: np.ndarray  # The diagonal of P.
    explained: np.ndarray  # e
    pull: np.ndarray  # c
    score: np.ndarray
    gain: np.ndarray  # Of F without the box, plus the price of any raised pivot.
    inflation: np.ndarray  # Σ_j H_jj P_jj, which bounds how far P magnifies rounding.
    packed: np.ndarray  # Scratch, with a column for each variable.
    top: np.ndarray  # Scratch, for a few largest values.


def new_stack(k: int, p: int) -> GainStack:
    """Return a stack that holds the root."""
    stack = GainStack(
        taken=np.zeros(k, np.int64),
        free=np.zeros((k, p), np.uint32),
        n_free=np.full(k, p),
        n_children=np.zeros(k, np.int64),
        free_to=np.zeros(p + 1, np.int32),
        inverse_factor=np.zeros((k, k)),
        precision=np.zeros((k, k)),
        gain=np.zeros(k),
        inflation=np.zeros(k),
        packed=np.zeros((k + 4, p)),
        top=np.zeros((3, k)),
        **{name: np.zeros((k, p)) for name in ("row", "factor", "explained", "pull", "score")},
    )
    stack.free[0] = np.arange(p)
    stack.free_to[p] = -1  # Where a neighbour list's -1 points.
    return stack


@kernel(inline="always")
def _safe_pivot(variance: float, explained: float) -> float:
    """The residual variance, raised where it is too small to divide by. Callers pay for that."""
    return max(variance - explained, 1e-9 * variance, 1e-15)


@kernel(inline="always")
def rounding_margin(data: TreeInput, stack: GainStack, f: int) -> float:
    """What a node's bound allows for rounding in P; infinite where P cannot be trusted."""
    inflation = stack.inflation[f] / len(stack.taken)
    return data.slack * math.sqrt(1 + inflation) if inflation < 1e24 else math.inf


@kernel(inline="always")
def leave_out(stack: GainStack, f: int) -> None:
    """Remove ``taken[f]`` from the node's free variables: one child covers all supports with it."""
    free, m = stack.free[f], 0
    for a in range(stack.n_free[f]):
        free[m] = free[a]
        m += free[a] != stack.taken[f]
    stack.n_free[f] = m
    stack.free_to[stack.taken[f]] = f - 1


@kernel()
def take(data: TreeInput, stack: GainStack, f: int) -> None:
    """Build the child that takes ``taken[f]``, which the node itself has left out."""
    k = len(stack.taken)
    j = stack.taken[f]
    V, inverse, P = stack.factor, stack.inverse_factor, stack.precision
    e = stack.explained[f, j]
    pivot = _safe_pivot(data.diagonal[j], e)
    scale = 1 / math.sqrt(pivot)

    # In the box b² ≤ 1, so raising a diagonal entry by μ costs each other variable at most μ.
    gain = stack.gain[f] + e + (k - 1) * (pivot - (data.diagonal[j] - e))
    inflation = stack.inflation[f] + (e + pivot) / pivot
    for i in range(f):
        entry = 0.0
        for u in range(i, f):
            entry -= V[u, j] * inverse[u, i]
        entry *= scale
        inverse[f, i] = entry
        P[f + 1, i] = P[f, i] + entry * entry
        gain += entry * entry / (P[f, i] * P[f + 1, i])
        inflation += entry * entry * (stack.explained[i, stack.taken[i]] + 1 / P[i + 1, i])
    inverse[f, f], P[f + 1, f] = scale, 1 / pivot
    stack.gain[f + 1], stack.inflation[f + 1] = gain, inflation

    m = stack.n_free[f + 1] = stack.n_free[f]
    stack.n_children[f + 1] = 0
    free, row, packed = stack.free[f + 1], data.store[data.slot[j]], stack.packed
    new = packed[f]
    for a in range(m):
        free[a] = t = stack.free[f, a]
        stack.free_to[t] = f + 1
        new[a] = stack.row[f, t] = row[t]

    # Packing the free columns side by side lets the products below vectorise.
    for u in range(f):
        source, target, weight = V[u], packed[u], V[u, j]
        for a in range(m):
            target[a] = source[free[a]]
            new[a] -= weight * target[a]
    b, total, residual = packed[k], packed[k + 1], packed[k + 2]
    for a in range(m):
        t = free[a]
        V[f, t] = new[a] = new[a] * scale
        stack.explained[f + 1, t] = e = stack.explained[f, t] + new[a] * new[a]
        residual[a] = _safe_pivot(data.diagonal[t], e)
        b[a] = total[a] = 0.0
    last = f + 2 == k
    for i in range(f + 1):
        for u in range(i, f + 1):
            source, weight = packed[u], inverse[u, i] / P[f + 1, i]
            for a in range(m):
                b[a] += weight * source[a]
        weight = P[f + 1, i]
        if last:  # With one variable left, what it adds to the gains of F is known exactly.
            for a in range(m):
                total[a] += b[a] * b[a] / (residual[a] + weight * b[a] * b[a])
                b[a] = 0.0
        else:
            for a in range(m):
                total[a] += b[a] * b[a]
                b[a] = 0.0
    margin = rounding_margin(data, stack, f + 1)
    for a in range(m):
        t = free[a]
        if last:
            e = stack.explained[f + 1, t]
            raised = residual[a] - (data.diagonal[t] - e)
            rounding = margin * math.sqrt(e / residual[a])
            stack.score[f + 1, t] = e + total[a] + (k - 1) * raised + rounding
        else:
            stack.pull[f + 1, t] = total[a]
