"""Bounds on the gain below a node, in the notation of `_node`. docs/regression.md proves them."""

import math

import numpy as np

from sparsecert.pca._regression._node import GainStack, TreeInput, rounding_margin
from sparsecert.runtime._jit import kernel

# The rows of ``stack.packed`` that `score` leaves for `closes_with_transfers`.
_ROOT, _OWN, _INNER, _SHARE, _TOTAL = range(5)


@kernel(inline="always")
def _insert(top: np.ndarray, count: int, value: float) -> float:
    """Put a value in place of the last of ``count`` descending ones; return the new last."""
    i = count - 1
    while i > 0 and top[i - 1] < value:
        top[i] = top[i - 1]
        i -= 1
    top[i] = value
    return top[count - 1]


@kernel()
def _largest(values: np.ndarray, free: np.ndarray, m: int, count: int, top: np.ndarray) -> int:
    """Put the ``count`` largest free values in ``top``, descending; return the first's place."""
    for i in range(count):
        top[i] = -math.inf
    first, least = 0, -math.inf
    for a in range(m):
        value = values[free[a]]
        if value > least:
            if value > top[0]:
                first = a
            least = _insert(top, count, value)
    return first


@kernel()
def score(data: TreeInput, stack: GainStack, f: int) -> int:
    """Bound what each free variable adds to the gain, when r ≥ 2; return the entries read."""
    k = len(stack.taken)
    others = k - f - 1
    free, m, free_to = stack.free[f], stack.n_free[f], stack.free_to
    neighbour, magnitude = data.neighbour, data.magnitude
    explained, root = stack.explained[f], stack.packed[_ROOT]
    entries, roots = stack.top[0], stack.top[1]
    for a in range(m):
        root[free[a]] = math.sqrt(explained[free[a]])
    _largest(root, free, m, others, roots)
    work = 0
    for a in range(m):
        t = free[a]
        # Given F, entry (s, t) is at most |H_st| + √(e_s e_t). Find the r - 1 largest in row t,
        # beginning with what the entries beyond its list could be.
        for i in range(others):
            entries[i] = data.unlisted[t] + root[t] * roots[i]
        least, most = entries[others - 1], root[t] * roots[0]
        for place in range(neighbour.shape[1]):
            if magnitude[t, place] + most <= least:
                break
            work += 1
            s = neighbour[t, place]
            if free_to[s] >= f:
                entry = magnitude[t, place] + root[t] * root[s]
                if entry > least:
                    least = _insert(entries, others, entry)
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
        own += c / outer
        stack.packed[_OWN, t], stack.packed[_INNER, t] = own, inner
        stack.score[f, t] = own + squares / inner
    return work


@kernel()
def closes_with_transfers(
    data: TreeInput, stack: GainStack, f: int, level: float
) -> tuple[bool, int]:
    """Try a costlier bound on the scores just computed; also return the entries read.

    The r largest scores each count on partners of their own, which are seldom each other. So let
    each variable pay a share to every partner. Over any support the payments cancel, whatever the
    shares are, and they can bring the largest scores most of the way down to the mean.
    """
    r = len(stack.taken) - f
    others = r - 1
    free, m, free_to = stack.free[f], stack.n_free[f], stack.free_to
    neighbour, magnitude, packed = data.neighbour, data.magnitude, stack.packed
    root, share, total = packed[_ROOT], packed[_SHARE], packed[_TOTAL]
    terms, roots, shares = stack.top[0], stack.top[1], stack.top[2]
    base = stack.gain[f] + rounding_margin(data, stack, f)
    _largest(root, free, m, others, roots)
    for a in range(m):
        share[free[a]], total[free[a]] = 0.0, stack.score[f, free[a]]
    work = 0
    for reach in (0.75, 0.25, 0.12, 0.0):  # How far further passes may move the bound to the mean.
        _largest(total, free, m, r, terms)
        bound, mean = base, 0.0
        for i in range(r):
            bound += terms[i]
        for a in range(m):
            mean += total[free[a]] / m
        if bound <= level or not bound - reach * (bound - base - r * mean) <= level:
            break
        for a in range(m):
            t = free[a]
            share[t] = max(0.0, share[t] + 0.7 * (total[t] - mean) / others)
        _largest(share, free, m, others, shares)
        for a in range(m):
            t = free[a]
            weight = 1 / packed[_INNER, t]
            for i in range(others):
                terms[i] = weight * (data.unlisted[t] + root[t] * roots[i]) ** 2 + shares[i]
            least = terms[others - 1]
            for place in range(neighbour.shape[1]):
                s = neighbour[t, place]
                if free_to[s] >= f:
                    term = weight * (magnitude[t, place] + root[t] * root[s]) ** 2 + share[s]
                    if term > least:
                        least = _insert(terms, others, term)
            total[t] = packed[_OWN, t] - others * share[t]
            for i in range(others):
                total[t] += terms[i]
        work += m * neighbour.shape[1]
    return bound <= level, work


@kernel()
def filter_free(data: TreeInput, stack: GainStack, f: int, level: float) -> int:
    """Drop the variables that no support above ``level`` has; return one to branch on, or -1.

    There are two bounds, each a constant plus the r largest of some values: the scores, and the
    caps. Branching follows the lower.
    """
    r = len(stack.taken) - f
    free, m, top = stack.free[f], stack.n_free[f], stack.top[0]
    if m < r:
        return -1
    scores, caps = stack.score[f], data.caps

    by_score = _largest(scores, free, m, r, top)
    score_rest = stack.gain[f] + rounding_margin(data, stack, f)
    for i in range(r - 1):
        score_rest += top[i]
    score_bound = score_rest + top[r - 1]
    if score_bound <= level:
        return -1

    by_cap = _largest(caps, free, m, r, top)
    cap_rest = 0.0
    for i in range(f):
        cap_rest += caps[stack.taken[i]]
    for i in range(r - 1):
        cap_rest += top[i]
    cap_bound = cap_rest + top[r - 1]
    if cap_bound <= level:
        return -1

    choice = free[by_score if score_bound < cap_bound else by_cap]
    kept = 0
    for a in range(m):
        t = free[a]
        if score_rest + scores[t] <= level or cap_rest + caps[t] <= level:
            stack.free_to[t] = f - 1
        else:
            free[kept] = t
            kept += 1
    stack.n_free[f] = kept
    if kept < r:
        return -1
    return choice if stack.free_to[choice] >= f else free[0]
