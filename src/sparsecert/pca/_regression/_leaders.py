"""A second way to close a node: show that none of its variables can lead a better support.

Below a node, the gain is at most a constant plus a share for each new variable, which rises with
q, the sum of the squares of its row on the new variables. The leader has the largest share. In
noise no two rows have large entries in the same columns. So where a leader's q is large, its
partners are its own neighbours, and their q are small. docs/regression.md has the proof.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsecert.pca._regression._node import GainStack, TreeInput, insert, largest, rounding_margin
from sparsecert.pca._regression._problem import GainProblem
from sparsecert.runtime._jit import kernel

_LENGTH = 128  # Tuning: the neighbours listed for each row.
_RAISED = 1 + 1e-9  # Proof: the table is this much too large, which covers rounding in its sums.


class Pairs(NamedTuple):
    """For each row s, its neighbours t, and bounds on H_st² that descend and cover the unlisted.

    ``sums[r - 3, s]`` bounds q_s + q_t on any r variables that include s and t.
    """

    neighbour: np.ndarray
    squares: np.ndarray
    sums: np.ndarray


NO_PAIRS = Pairs(np.empty((0, 0), np.uint32), np.empty((0, 0)), np.empty((0, 0, 0)))


def table_cost(problem: GainProblem) -> float:
    """Return the work of `tabulate` now, or infinity if the table is of no use or does not fit."""
    matrix, p, k = problem.matrix, problem.matrix.size, problem.k
    fits = len(problem.cache.store) == p and 8 * k * p * _LENGTH < matrix.spare_bytes / 4
    if not (fits and 2 < k < _LENGTH < p):
        return math.inf
    n_fetched = 0 if matrix.in_memory else np.count_nonzero(problem.cache.slot < 0)
    return p * (n_fetched * min(matrix.rank, p) / 30 + 25 * _LENGTH**2)


def tabulate(problem: GainProblem) -> Iterator[Pairs]:
    """Yield NO_PAIRS after each short spell of work, and at last the table."""
    cache, error = problem.cache, problem.matrix.error / problem.unit
    shape = problem.matrix.size, _LENGTH
    pairs = Pairs(np.empty(shape, np.uint32), np.empty(shape), np.empty((problem.k - 2, *shape)))
    batches = np.array_split(np.arange(shape[0]), shape[0] // _LENGTH)
    for rows in batches:
        squares = _RAISED * (np.abs(cache.rows(rows)) + error) ** 2
        for s, row in zip(rows, squares, strict=True):
            row[s] = -math.inf
            listed = np.argpartition(-row, _LENGTH)[:_LENGTH]
            pairs.neighbour[s] = listed[np.argsort(-row[listed], kind="stable")]
            pairs.squares[s] = row[pairs.neighbour[s]]
        yield NO_PAIRS
    for rows in batches:
        _sum_pairs(pairs, rows, cache.store, cache.slot, error)
        yield NO_PAIRS
    yield pairs


@kernel()
def _sum_pairs(
    pairs: Pairs, rows: np.ndarray, store: np.ndarray, slot: np.ndarray, error: float
) -> None:
    """Add to 2H_st² the largest of H_su² + H_tu², with u in the list of s, of t, or of neither."""
    neighbour, squares, sums = pairs
    length, top = neighbour.shape[1], np.empty(len(sums))
    terms, places = np.empty(2 * length), np.arange(2 * length).astype(np.uint32)
    for s in rows:
        own = _RAISED * (np.abs(store[slot[s]]) + error) ** 2
        own[s] = -math.inf
        for u in neighbour[s]:  # A column in both lists counts once.
            own[u] = -math.inf
        for i, t in enumerate(neighbour[s]):
            row = store[slot[t]]
            for d in range(length):
                terms[d] = squares[s, d] + _RAISED * (abs(row[neighbour[s, d]]) + error) ** 2
                terms[length + d] = squares[t, d] + own[neighbour[t, d]]
            terms[i] = -math.inf
            largest(terms, places, top)
            total = 2 * squares[s, i]
            for count in range(len(top)):
                total += max(top[count], squares[s, -1] + squares[t, -1])
                sums[count, s, i] = total


@kernel(inline="always")
def _share(q: float, variance: float, e: float, c: float, reach: float, others: int) -> float:
    """Return ψ(q), which bounds a share. ``reach`` bounds the sum of the partners' e."""
    entry = (math.sqrt(max(q, 0.0)) + math.sqrt(e * reach)) * math.sqrt(1 / others)
    margin = variance - e - others * entry
    return e + c / margin + others * entry**2 / (margin + entry) if margin > 0 else math.inf


@kernel()
def may_lead(
    data: TreeInput, stack: GainStack, pairs: Pairs, f: int, s: int, need: float, reach: float
) -> bool:
    """Return False only if the shares sum to at most ``need`` on each completion that s leads."""
    others = len(stack.taken) - f - 1
    squares, sums, top = pairs.squares[s], pairs.sums[others - 2, s], stack.top[0, :others]
    variance, e, c, excess, share = np.empty((5, len(squares)))
    high, n_counted = others * squares[-1], 0
    for i, t in enumerate(pairs.neighbour[s]):
        variance[i], e[i], c[i] = data.diagonal[t], stack.explained[f, t], stack.pull[f, t]
        excess[i] = squares[i] - squares[-1] if stack.free_to[t] >= f else 0.0
        if n_counted < others and stack.free_to[t] >= f:
            high, n_counted = high + excess[i], n_counted + 1

    # Rule out q_s in one interval after another, from the largest that it can be.
    ratio = 0.84  # Tuning: of an interval's ends. An interval that fails is narrowed.
    while ratio < 0.99:
        own = _share(high, data.diagonal[s], stack.explained[f, s], stack.pull[f, s], reach, others)
        own = min(own, stack.score[f, s])
        surplus = (others + 1) * own - need
        if surplus <= 0:
            return False
        # To reach q_s ≥ low, the partners' excesses must sum to ``wanted``. Each listed partner
        # then falls short of the leader's share, and any price for excess bounds their total loss.
        low = ratio * high
        wanted = low - others * squares[-1]
        for i in range(len(squares)):
            share[i] = _share(sums[i] - low, variance[i], e[i], c[i], reach, others)
        for multiple in (1.8, 3.0, 1.25):  # Tuning: the prices to try.
            price, top[:] = multiple * surplus / wanted, 0.0
            for i in range(len(squares)):
                profit = price * excess[i] - max(own - share[i], 0.0)
                if profit > top[-1]:
                    insert(top, others - 1, profit)
            if wanted > 0 and price * wanted - top.sum() >= surplus:
                high = low
                break
        else:
            ratio = math.sqrt(ratio)
    return True


@kernel()
def next_leader(
    data: TreeInput, stack: GainStack, pairs: Pairs, f: int, level: float, first: int
) -> tuple[int, int]:
    """Return ``first`` if it may lead, else the best-scored that may, or -1; and the tests made."""
    r = len(stack.taken) - f
    free, scores, ruled_out = stack.free[f, : stack.n_free[f]], stack.score[f], stack.ruled_out[f]
    largest(stack.explained[f], free, stack.top[0, : r - 1])
    reach = stack.top[0, : r - 1].sum()
    need = level - stack.gain[f] - rounding_margin(data, stack, f)
    if not need > 0:  # An infinite margin would make the test meaningless.
        return first, 0
    if not ruled_out[first] and may_lead(data, stack, pairs, f, first, need, reach):
        return first, 4
    best, n_tests, ruled_out[first] = -1, 1, True
    for s in free.astype(np.int64):
        if ruled_out[s] or r * scores[s] <= need or (best >= 0 and scores[s] <= scores[best]):
            continue
        n_tests += 1
        if may_lead(data, stack, pairs, f, s, need, reach):
            best = s
        else:
            ruled_out[s] = True
    return best, n_tests
