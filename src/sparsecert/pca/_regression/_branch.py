"""Branch and bound on the gain."""

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._ladder import Ladder, LevelProof
from sparsecert.messages._errors import phrase
from sparsecert.pca._regression._node import TreeInput, new_stack
from sparsecert.pca._regression._problem import GainProblem, GainSolver
from sparsecert.pca._regression._walk import FINISHED, FOUND_LEAF, NEEDS_ROW, PAUSED, walk
from sparsecert.runtime._memory import require_memory
from sparsecert.runtime._threads import Workers

_STEP_WORK = 30_000_000  # Tuning: in about nanoseconds.


class BranchAndBound(GainSolver):
    """A ladder of depth-first proofs, whose kernels return for rows and with leaves to score."""

    max_threads = 2

    def __init__(self, problem: GainProblem) -> None:
        super().__init__(problem)
        n_bytes = 112 * problem.k * problem.matrix.size
        require_memory(n_bytes, "The branch and bound", phrase("pass a smaller {n_nonzero}"))
        data = tree_input(problem)
        self._ladder = Ladder(
            lambda: GainProof(data, problem.k),
            head_start=_STEP_WORK,
            trivial_work=_STEP_WORK,
            side_by_side=True,
        )

    def step(self, budget: Budget, pool: Workers) -> None:
        problem, ladder = self.problem, self._ladder
        problem.prove(ladder.step(problem.level, problem.bound, budget, pool))
        waiting = []
        for proof in dict.fromkeys((ladder.last, ladder.main)):
            budget.spend(proof.n_nodes)
            if proof.event == FOUND_LEAF:
                support, block = proof.leaf()
                np.fill_diagonal(block, problem.diagonal[support])  # Without the ridge.
                problem.offer(support, block)
            elif proof.event == NEEDS_ROW:
                waiting.append(proof.wanted_rows())
            proof.event, proof.n_nodes = PAUSED, 0
        if waiting:
            needed, likely = zip(*waiting, strict=True)
            problem.cache.hold(np.array(needed), likely[0])


class GainProof(LevelProof):
    """One walk over all the supports. After each step, its owner serves ``event``."""

    def __init__(self, data: TreeInput, k: int) -> None:
        self._data, self._stack = data, new_stack(k, len(data.diagonal))
        self._leaf = np.zeros((2 * k + 3, k))
        self._depth, self._chosen = 0, False
        self.event, self.n_nodes = PAUSED, 0

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        max_nodes = max(1, int(min(budget.nodes_left, 2**40)) // 2)  # Two walks may share them.
        state = self._data, self._stack, self._leaf, self._depth, self._chosen
        self.event, self._depth, self._chosen, unused, self.n_nodes = walk(
            *state, level, _STEP_WORK, max_nodes
        )
        self.work += _STEP_WORK - unused
        self.done = self.event == FINISHED

    def wanted_rows(self) -> tuple[int, np.ndarray]:
        """After NEEDS_ROW: the row that it needs, and those that it is likely to need next."""
        stack, f = self._stack, self._depth
        free = stack.free[f, : stack.n_free[f]].astype(np.intp)
        return stack.taken[f], free[np.argsort(-stack.score[f, free], kind="stable")]

    def leaf(self) -> tuple[np.ndarray, np.ndarray]:
        """After FOUND_LEAF: a sorted support that may beat the level, and its block of H."""
        order = np.argsort(self._stack.taken)
        return self._stack.taken[order], self._leaf[np.ix_(order, order)]


def tree_input(problem: GainProblem) -> TreeInput:
    return TreeInput(
        problem.diagonal + problem.ridge,
        np.array(problem.lists.index),  # A copy is writable, so one compiled signature serves.
        problem.lists.magnitude,
        problem.lists.unlisted,
        problem.caps,
        problem.include,
        problem.cache.store,
        problem.cache.slot,
        problem.curvature + problem.ridge,
        problem.slack,
    )
