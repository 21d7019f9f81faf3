"""One node of the branch and bound: its regressions, and bounds on the gain below it.

With H the matrix plus the ridge, a node has taken the f variables F and has r left to choose among
its free ones. P is the inverse of H_FF. For a free t, b_t = P H_Ft, e_t = H_tF b_t and
c_t = Σ_j (b_tj / P_jj)². docs/regression.md proves the bounds.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsecert.runtime._jit import kernel


class TreeInput(NamedTuple):
    """The parts of a `GainProblem` that the kernels read. ``diagonal`` includes the ridge."""

    diagonal: np.ndarray
    neighbour: np.ndarray  # The lists are transposed, so that their heads lie together in memory.
    magnitude: np.ndarray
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
    ruled_out: np.ndarray  # Whether a variable is known to lead no support above the level.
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
        ruled_out=np.zeros((k, p), bool),
        packed=np.zeros((k + 3, p)),
        top=np.zeros((2, k)),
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
        stack.free_to[t], stack.ruled_out[f + 1, t] = f + 1, False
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


@kernel(inline="always")
def insert(top: np.ndarray, i: int, value: float) -> None:
    """Put a value in order among the descending ``top[:i]``, giving up ``top[i]``."""
    while i > 0 and top[i - 1] < value:
        top[i] = top[i - 1]
        i -= 1
    top[i] = value


@kernel()
def largest(values: np.ndarray, among: np.ndarray, top: np.ndarray) -> int:
    """Fill ``top`` with the largest of ``values[among]``, descending; return the first's index."""
    first, least, top[:] = among[0], -math.inf, -math.inf
    for t in among:
        if values[t] > least:
            if values[t] > top[0]:
                first = t
            insert(top, len(top) - 1, values[t])
            least = top[-1]
    return int(first)


@kernel()
def score(data: TreeInput, stack: GainStack, f: int) -> int:
    """Bound what each free variable adds to the gain, when r ≥ 2; return the entries read."""
    k = len(stack.taken)
    others = k - f - 1
    free, free_to = stack.free[f, : stack.n_free[f]], stack.free_to
    neighbour, magnitude, length = data.neighbour, data.magnitude, len(data.neighbour)
    explained, root = stack.explained[f], stack.packed[0]
    entries, roots = stack.top[0, :others], stack.top[1, :others]
    for t in free:
        root[t] = math.sqrt(explained[t])
    largest(root, free, roots)
    work = 0
    for t in free:
        # Given F, entry (s, t) is at most |H_st| + √(e_s e_t). Find the r - 1 largest in row t,
        # among its list and what the entries beyond that could be.
        least, most, n_found = -1.0, root[t] * roots[0], 0
        for place in range(length + others):
            size = magnitude[min(place, length - 1), t]
            if size + most <= least:
                break
            work += 1
            if place < length and free_to[neighbour[place, t]] < f:
                continue
            partner = root[neighbour[place, t]] if place < length else roots[place - length]
            if size + root[t] * partner > least:
                insert(entries, min(n_found, others - 1), size + root[t] * partner)
                n_found += 1
                least = entries[-1] if n_found >= others else -1.0
        row_sum = squares = 0.0
        for i in range(others):
            row_sum += entries[i]
            squares += entries[i] * entries[i]

        # Gershgorin's margin of row t among r - 1 variables, and among r.
        inner = data.diagonal[t] - explained[t] - (row_sum - least)
        outer = inner - least if f > 0 else inner
        c, own = stack.pull[f, t], explained[t]
        if outer <= 0 or (k - 1) * outer * outer <= c + squares:
            # Under the box, raising the margin by μ adds at most (k - 1)μ, which is less here.
            raised = math.sqrt((c + squares) / (k - 1)) + 1e-150
            own += (k - 1) * (raised - outer)
            inner, outer = raised + (inner - outer), raised
        stack.score[f, t] = own + c / outer + squares / inner
    return work


@kernel()
def prune(
    stack: GainStack, f: int, base: float, values: np.ndarray, level: float
) -> tuple[float, int]:
    """Drop the variables of no support above ``level``, given gain ≤ base + Σ values over the r.

    Return the bound, and the variable of the largest value.
    """
    free, top = stack.free[f, : stack.n_free[f]], stack.top[0, : len(stack.taken) - f]
    best = largest(values, free, top)
    rest, kept = base + top[:-1].sum(), 0
    if not rest + top[-1] <= level:
        for t in free:
            if rest + values[t] <= level:
                stack.free_to[t] = f - 1
            else:
                free[kept] = t
                kept += 1
    stack.n_free[f] = kept
    return rest + top[-1], best
