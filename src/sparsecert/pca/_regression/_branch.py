"""Branch and bound on the gain."""

import math

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._ladder import Ladder, LevelProof
from sparsecert.messages._errors import phrase
from sparsecert.pca._regression import _leaders, _node
from sparsecert.pca._regression._gain import solve_box
from sparsecert.pca._regression._leaders import NO_PAIRS, Pairs, next_leader
from sparsecert.pca._regression._node import GainStack, TreeInput, leave_out, prune, score, take
from sparsecert.pca._regression._problem import GainProblem, GainSolver
from sparsecert.runtime._jit import kernel
from sparsecert.runtime._memory import require_memory
from sparsecert.runtime._threads import Workers

PAUSED, FINISHED, NEEDS_ROW, FOUND_LEAF = range(4)  # Why a walk returned.

_STEP_WORK = 30_000_000  # Tuning: in about nanoseconds.
_MAX_LEAF_SIZE = 24  # Tuning: a larger leaf could keep the kernel from Ctrl-C.


class BranchAndBound(GainSolver):
    """A ladder of depth-first proofs, whose kernels return for rows and with leaves to score."""

    max_threads = 2

    def __init__(self, problem: GainProblem) -> None:
        super().__init__(problem)
        n_bytes = 112 * problem.k * problem.matrix.size
        require_memory(n_bytes, "The branch and bound", phrase("pass a smaller {n_nonzero}"))
        self.data, self.pairs = tree_input(problem), NO_PAIRS
        self._tabulating = _leaders.tabulate(problem)
        self._ladder = Ladder(
            lambda: GainProof(self),
            head_start=_STEP_WORK,
            trivial_work=_STEP_WORK,
            side_by_side=True,
        )

    def step(self, budget: Budget, pool: Workers) -> None:
        problem, ladder = self.problem, self._ladder
        # Only a search that has already cost as much as the table is likely to repay it.
        if self.pairs is NO_PAIRS and ladder.work >= _leaders.table_cost(problem):
            self.pairs = next(self._tabulating)
            return
        problem.prove(ladder.step(problem.level, problem.bound, budget, pool))
        waiting = []
        for proof in dict.fromkeys((ladder.last, ladder.main)):
            budget.spend(proof.n_nodes)
            if proof.event == FOUND_LEAF:
                problem.score(np.sort(proof.stack.taken))
            elif proof.event == NEEDS_ROW:
                waiting.append(proof.wanted_rows())
            proof.event, proof.n_nodes = PAUSED, 0
        if waiting:
            needed, likely = zip(*waiting, strict=True)
            problem.cache.hold(np.array(needed), likely[0])


class GainProof(LevelProof):
    """One walk over all the supports. After each step, its owner serves ``event``."""

    def __init__(self, owner: BranchAndBound) -> None:
        self._owner, self.stack = owner, _node.new_stack(owner.problem.k, owner.problem.matrix.size)
        self._depth, self.event, self.n_nodes = 0, PAUSED, 0

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        max_nodes = max(1, int(min(budget.nodes_left, 2**40)) // 2)  # Two walks may share them.
        state = self._owner.data, self.stack, self._owner.pairs, self._depth
        self.event, self._depth, work, self.n_nodes = _walk(*state, level, _STEP_WORK, max_nodes)
        self.work += work
        self.done = self.event == FINISHED

    def wanted_rows(self) -> tuple[int, np.ndarray]:
        """After NEEDS_ROW: the row that it needs, and those that it is likely to need next."""
        stack, f = self.stack, self._depth
        free = stack.free[f, : stack.n_free[f]].astype(np.intp)
        return stack.taken[f], free[np.argsort(-stack.score[f, free], kind="stable")]


def tree_input(problem: GainProblem) -> TreeInput:
    diagonal, curvature = problem.diagonal + problem.ridge, problem.curvature + problem.ridge
    lists = problem.lists.index.T.copy(), problem.lists.magnitude.T.copy()
    rows = problem.cache.store, problem.cache.slot
    return TreeInput(
        diagonal, *lists, problem.caps, problem.include, *rows, curvature, problem.slack
    )


@kernel()
def _walk(
    data: TreeInput,
    stack: GainStack,
    pairs: Pairs,
    f: int,
    level: float,
    max_work: int,
    max_nodes: int,
) -> tuple[int, int, int, int]:
    """Walk from depth f until an event or a limit. Return the event, f, the work and the nodes."""
    k = len(stack.taken)
    work = n_nodes = 0
    while f >= 0 and work < max_work and n_nodes < max_nodes:
        j, spent = _choose(data, stack, pairs, f, level)
        work += spent
        if j < 0:
            f -= 1
            continue
        stack.taken[f] = j
        if f < k - 1 and data.slot[j] < 0:
            return NEEDS_ROW, f, work, n_nodes
        n_nodes += 1
        stack.n_children[f] += 1
        leave_out(stack, f)
        if f < k - 1:
            work += 200 + stack.n_free[f] * (10 + 2 * f + f * f // 6)
            take(data, stack, f)
            f += 1
        else:
            work += (10 + 3 * k) * k**3
            if k > _MAX_LEAF_SIZE or not _leaf_bound(data, stack) <= level:
                return FOUND_LEAF, f, work, n_nodes
    return FINISHED if f < 0 else PAUSED, f, work, n_nodes


@kernel(inline="always")
def _choose(
    data: TreeInput, stack: GainStack, pairs: Pairs, f: int, level: float
) -> tuple[int, int]:
    """Return the node's next variable to take, or -1 if it is closed, and the work done."""
    n_children = stack.n_children[f]
    if f < len(data.include):
        return data.include[f] if n_children == 0 else -1, 0
    r, work = len(stack.taken) - f, 0
    base, capped = stack.gain[f] + _node.rounding_margin(data, stack, f), 0.0
    for i in range(f):
        capped += data.caps[stack.taken[i]]
    # Scores stay valid as variables leave, and fall slowly once the strongest have gone, so the
    # children between two scorings double in number as they go on.
    rescore = r > 1 and n_children % (1 << int(math.log2(1 + n_children / 8))) == 0
    while stack.n_free[f] >= r:
        before = stack.n_free[f]
        work += 100 + 5 * before
        if rescore:
            work += 15 * before + 4 * score(data, stack, f)
        score_bound, j = prune(stack, f, base, stack.score[f], level)
        if stack.n_free[f] < r:
            break
        cap_bound, by_cap = prune(stack, f, capped, data.caps, level)
        rescore = r > 1 and stack.n_free[f] < 0.9 * before
        if stack.n_free[f] < r or rescore:
            continue
        if cap_bound <= score_bound or stack.free_to[j] < f:  # Branching follows the lower bound.
            j = by_cap
        if r > 2 and 0 < pairs.squares.shape[1] < stack.n_free[f]:
            j, n_tests = next_leader(data, stack, pairs, f, level, j)
            work += 2000 * n_tests
        return j, work
    return -1, work


@kernel()
def _leaf_bound(data: TreeInput, stack: GainStack) -> float:
    """Bound the gain of the k taken variables."""
    k = len(stack.taken)
    H, coef = np.empty((k, k)), np.zeros((k, k))
    for i in range(k):
        H[i, i] = data.diagonal[stack.taken[i]]
        for u in range(i):
            H[i, u] = H[u, i] = stack.row[u, stack.taken[i]]
    upper = 0.0
    for j in range(k):
        upper += solve_box(H, j, coef[j], data.curvature, data.slack / k, 10 + 2 * k)[1]
    return upper
