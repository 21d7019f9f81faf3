"""A second way to split a node, by which entries of the eigenvector are largest.

Let W x = λ x on a set T with λ > 1, let F hold the f largest entries of x, and σ their signs. Add
the equations of F with those signs, and write c = σᵀW_F and ρ_g = σ_g c_g:

    Σ_{g∈F} (λ - ρ_g) |x_g| = Σ_{s∈T∖F} c_s x_s.

No other entry exceeds the least in F. So either some ρ_g > 1, or Σ_{s∈T∖F} |c_s| > f - Σ ρ_g.
For f = 1 this is Gershgorin's test. In a matrix that looks like noise, rows have no strong entries
in common, so few pairs pass and fewer triples, where branching on single variables would need to
go five deep. The sets that remain become ordinary nodes.
"""

import math

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._nodes import FREE, N_LANES, TAKEN
from sparsecert.runtime._jit import kernel
from sparsecert.runtime._threads import Workers
from sparsecert.search._block import BlockTree
from sparsecert.search._problem import largest
from sparsecert.search._wide import cholesky_rows
from sparsecert.search.kernels._sums import ANY_ORDER, SUBROUTINE, top_sum

SignedSet = tuple[int, ...]  # ±(j + 1) for variable j and its sign.

# Proof: W is held in float32 with entries below 1. Every test gives way by this much for each
# variable of F, far more than rounding can amount to in rows of a few thousand entries.
MARGIN = 1e-3
# Tuning: how far the split is followed.
_LONGEST = 6  # A survivor of this size becomes a node of the tree.
_MOST_WORK, _MOST_FOUND = 200_000_000, 20_000  # For one set. Beyond them the split is given up.
_STEP_WORK = 3e8


class LeaderSplit:
    """A proof of a real block's ``root`` at one level. ``work`` is infinite once it gives up."""

    def __init__(self, tree: BlockTree, root: np.ndarray, level: float) -> None:
        self.level, self._root, self._free = level, root, np.flatnonzero(root == FREE)
        self._r = min(tree.problem.k - int((root == TAKEN).sum()), len(self._free))
        self._tree = BlockTree(tree.problem, tree.variables, tree.entries)
        self._leaders = (np.random.default_rng(0).permutation(len(self._free)) + 1).tolist()
        self._n_finished = self._n_started = 0
        self._pending: list[SignedSet] = []
        self._seen: set[SignedSet] = set()
        self._own_work = 20.0 * tree.entries.size if self._r > 2 else math.inf

    @property
    def work(self) -> float:
        return self._own_work + self._tree.work

    @property
    def done(self) -> bool:
        return self._n_finished == len(self._leaders) and math.isfinite(self.work)

    @property
    def projected(self) -> float:
        """The work of the whole proof, judged by the leaders finished: a random sample."""
        return self.work * len(self._leaders) / self._n_finished if self._n_finished else math.inf

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        if self._n_started == 0 and not self._build():
            self._own_work = math.inf
            return
        if not self._tree.done:
            self._tree.step(level, budget, pool)
        else:
            if not self._pending:
                batch = self._leaders[self._n_started :][: min(1 + self._n_started, 4 * N_LANES)]
                self._pending = [(leader,) for leader in batch]
                self._n_started += len(batch)
            count = int(min(4 * N_LANES, budget.nodes_left))
            sets, self._pending = self._pending[-count:], self._pending[:-count]
            enough, n_filed = self._own_work + _STEP_WORK, 0
            for found, work in pool.map(self._extend, sets):
                self._file(found, work)
                n_filed += 1
                if self._own_work > enough:
                    break
            self._pending += sets[n_filed:]
            budget.spend(n_filed)
        if self._tree.done and not self._pending:
            self._n_finished = self._n_started

    def _build(self) -> bool:
        """Form W, or return False if a set of one or two more variables is above the level."""
        entries, taken = self._tree.entries, np.flatnonzero(self._root == TAKEN)
        V = cholesky_rows(entries[taken], self.level, taken, self._free)
        if V is None:
            return False
        W = entries[np.ix_(self._free, self._free)] + V.T @ V
        room = self.level - W.diagonal()
        if not room.min() > 0:
            return False
        np.fill_diagonal(W, 0.0)
        W /= np.sqrt(room)
        W /= np.sqrt(room)[:, None]
        if not max(W.max(), -W.min()) < 1:
            return False
        self._W = W.astype(np.float32)
        # The least |W_js| with which s can be in a set that j leads.
        self._least = np.array([_least(np.abs(row), self._r - 1, 1 - MARGIN) for row in self._W])
        return True

    def _extend(self, prefix: SignedSet) -> tuple[np.ndarray | None, int]:
        """Return the survivors that begin with ``prefix``, or None if they are too many."""
        signed = np.array(prefix)
        members, signs = np.abs(signed) - 1, np.sign(signed)
        sums = signs @ self._W[members]
        rho = signs * sums[members]
        if len(prefix) == 1:  # Each pair is tried once, for whichever of the two is the larger.
            allowed = np.abs(sums) > np.minimum(self._least, self._least[members])
            allowed[: members[0] + 1] = False
        else:
            sums[members] = 0.0
            need = len(prefix) * (1 - MARGIN) - rho.sum()
            allowed = np.abs(sums) > _least(np.abs(sums), self._r - len(prefix), need)
            allowed[members] = False
        found = np.empty((_MOST_FOUND, min(_LONGEST, self._r)), dtype=np.int64)
        n_found, work = extend(self._W, self._r, signed, np.flatnonzero(allowed), _MOST_WORK, found)
        return None if n_found < 0 else found[:n_found].copy(), work + 100_000

    def _file(self, found: np.ndarray | None, work: int) -> None:
        """Queue each new survivor for extension, or make it a node."""
        if found is None:
            self._own_work = math.inf
            return
        self._own_work += work + 30_000 * len(found)
        for row in found.tolist():
            members = sorted(filter(None, row), key=abs)
            survivor = tuple(members if members[0] > 0 else [-j for j in members])
            if survivor in self._seen:
                continue
            self._seen.add(survivor)
            if self._can_extend(survivor):
                self._pending.append(survivor)
            else:
                node = self._root.copy()
                node[self._free[np.abs(survivor) - 1]] = TAKEN
                self._tree.nodes.append(node)

    def _can_extend(self, survivor: SignedSet) -> bool:
        """The inequality says nothing about a set with some ρ above 1."""
        if len(survivor) >= min(_LONGEST, self._r):
            return False
        members, signs = np.abs(survivor) - 1, np.sign(survivor)
        rho = signs * (signs @ self._W[np.ix_(members, members)])
        return bool(rho.max() < 1 - (len(survivor) + 1) * MARGIN)


def _least(sizes: np.ndarray, count: int, need: float) -> float:
    """Return what one of ``count`` sizes must exceed, if they are to sum to more than ``need``."""
    top = np.sort(largest(sizes, count))
    return math.inf if top.sum(dtype=float) <= need else need - float(top[1:].sum(dtype=float))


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
