"""A second way to split a node, by which entries of the eigenvector are largest.

Let W x = λ x on a set T with λ > 1, let F hold the f largest entries of x, and σ their signs. Add
the equations of F with those signs, and write c = σᵀW_F and ρ_g = σ_g c_g:

    Σ_{g∈F} (λ - ρ_g) |x_g| = Σ_{s∈T∖F} c_s x_s.

No other entry exceeds the least in F. So either some ρ_g > 1, or Σ_{s∈T∖F} |c_s| > f - Σ ρ_g.
For f = 1 this is Gershgorin's test. In a matrix that looks like noise, rows have no strong entries
in common, so few pairs pass and fewer triples, where branching on single variables would need to
go five deep. The sets that remain become ordinary nodes.
"""

import numpy as np

from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import ANY_ORDER, SUBROUTINE, top_sum

# Proof: W is held in float32 with entries below 1. Every test gives way by this much for each
# variable of F, far more than rounding can amount to in rows of a few thousand entries.
MARGIN = 1e-3


@kernel(fastmath=ANY_ORDER, **SUBROUTINE)
def _pair_excess(
    first: np.ndarray, second: np.ndarray, cut: np.float32
) -> tuple[np.float32, np.float32]:
    """Return Σ (|first ± second| - cut)₊ for both signs."""
    plus = minus = zero = np.float32(0.0)
    for s in range(len(first)):
        a, b = abs(first[s] + second[s]) - cut, abs(first[s] - second[s]) - cut
        plus += a if a > zero else zero
        minus += b if b > zero else zero
    return plus, minus


@kernel()
def extend(
    W: np.ndarray, r: int, prefix: np.ndarray, allowed: np.ndarray, max_work: int, found: np.ndarray
) -> tuple[int, int]:
    """Extend a set by each ``allowed`` variable, and list in ``found`` the survivors to follow up.

    A set is written as ±(j + 1) for variable j with its sign, padded with zeros. A survivor that
    rules out most variables is extended here, until it fills a row of ``found``. Return the number
    found, or -1 if that or the work is too much, and the work.
    """
    m, longest, base = len(W), found.shape[1], len(prefix)
    # By the size of the set: the variables that may join it, their c, and the next choice to try.
    candidates, sums = np.empty((longest, m), np.uint32), np.empty((longest, m), np.float32)
    count, position = np.empty(longest, np.int64), np.empty(longest, np.int64)
    excess, cuts = np.empty((longest, 2)), np.empty(longest)
    members, signs = np.empty(longest, np.int64), np.empty(longest, np.float32)
    gathered, terms = np.empty(m, np.float32), np.empty(m)
    for s in range(m):
        candidates[base, s], sums[base, s] = s, 0.0
    for g in range(base):
        members[g], signs[g] = abs(prefix[g]) - 1, 1.0 if prefix[g] > 0 else -1.0
        for s in range(m):
            sums[base, s] += signs[g] * W[members[g], s]
    for g in range(base):
        sums[base, members[g]] = 0.0
    f, n_found, work = base, 0, 0
    count[f], position[f], cuts[f] = m, 0, 0.0
    while f >= base:
        if position[f] == 2 * (len(allowed) if f == base else count[f]):
            f -= 1
            continue
        if work > max_work or n_found == len(found):
            return -1, work
        at, negative = position[f] >> 1, position[f] & 1
        at = allowed[at] if f == base else at
        position[f] += 1
        n, left, c, sign = count[f], r - f - 1, sums[f, : count[f]], np.float32(1 - 2 * negative)
        members[f], signs[f] = candidates[f, at], sign
        need, largest = (f + 1) * (1.0 - MARGIN), 0.0
        for g in range(f + 1):
            rho = 0.0
            for h in range(f + 1):
                rho += signs[g] * signs[h] * W[members[g], members[h]]
            need, largest = need - rho, max(largest, rho)
        row = W[members[f]]
        if f > base:
            for s in range(n):
                gathered[s] = row[candidates[f, s]]
            row = gathered[:n]
            work += 2 * n
        if not negative:  # One pass at a guessed cut settles most choices, for both signs.
            cut = np.float32(cuts[f])
            plus, minus = _pair_excess(c, row, cut)
            excess[f, 0], excess[f, 1] = plus + left * cut, minus + left * cut
            work += n // 2 + 200
        if largest <= 1.0 - (f + 1) * MARGIN:
            if excess[f, negative] <= need:
                continue
            for s in range(n):
                terms[s] = abs(c[s] + sign * row[s])
            terms[at] = 0.0
            for g in range(base if f == base else 0):
                terms[members[g]] = 0.0
            total, own_cut = top_sum(terms[:n], left, cuts[f])
            cuts[f] = 0.75 * cuts[f] + 0.25 * own_cut if cuts[f] > 0.0 else own_cut
            work += 6 * n
            if total <= need:
                continue
            least = need - top_sum(terms[:n], left - 1, own_cut)[0]
            if f + 1 < longest and (least > 0.0 or f > base):
                kept = 0
                for s in range(n):
                    if terms[s] > least and s != at:
                        candidates[f + 1, kept] = candidates[f, s]
                        sums[f + 1, kept] = c[s] + sign * row[s]
                        kept += 1
                work += 6 * n
                if 4 * kept <= m:
                    f += 1
                    count[f], position[f], cuts[f] = kept, 0, own_cut
                    continue
        for g in range(longest):
            found[n_found, g] = int(signs[g]) * (members[g] + 1) if g <= f else 0
        n_found += 1
    return n_found, work
