"""Branch and bound on the gain."""

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._ladder import Ladder, LevelProof
from sparsecert.messages._errors import phrase
from sparsecert.pca._regression._node import TreeInput, new_stack
from sparsecert.pca._regression._problem import GainProblem, GainSolver
from sparsecert.pca._regression._walk import FINISHED, FOUND_LEAF, NEEDS_ROW, walk
from sparsecert.runtime._memory import require_memory
from sparsecert.runtime._threads import Workers

_STEP_WORK, _LEAF_WORK = 30_000_000, 150_000  # Tuning: in about nanoseconds.


class BranchAndBound(GainSolver):
    """A ladder of depth-first proofs. They share one cache of rows, so they use one thread."""

    max_threads = 1

    def __init__(self, problem: GainProblem) -> None:
        super().__init__(problem)
        n_bytes = 112 * problem.k * problem.matrix.size
        require_memory(n_bytes, "The branch and bound", phrase("pass a smaller {n_nonzero}"))
        data = tree_input(problem)
        self._ladder = Ladder(
            lambda: GainProof(problem, data), head_start=_STEP_WORK, trivial_work=_STEP_WORK
        )

    def step(self, budget: Budget, pool: Workers) -> None:
        problem = self.problem
        problem.prove(self._ladder.step(problem.level, problem.bound, budget, pool))


class GainProof(LevelProof):
    """One walk over all the supports. The kernel returns to have a row fetched or a leaf scored."""

    def __init__(self, problem: GainProblem, data: TreeInput) -> None:
        self._problem, self._data = problem, data
        self._stack = new_stack(problem.k, problem.matrix.size)
        self._leaf = np.zeros((2 * problem.k + 3, problem.k))
        self._place = 0, False

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        credit, cutoff = _STEP_WORK, self._problem.incumbent.cutoff
        while credit > 0 and not (self.done or budget.stop):
            max_nodes = int(min(budget.nodes_left, 2**40))
            event, depth, chosen, credit, n_nodes = walk(
                self._data, self._stack, self._leaf, *self._place, level, credit, max_nodes
            )
            self._place, self.done = (depth, chosen), event == FINISHED
            budget.spend(n_nodes)
            if event == NEEDS_ROW:
                self._fetch_row(depth)
            elif event == FOUND_LEAF:
                self._score_leaf()
                credit -= _LEAF_WORK
                if self._problem.incumbent.cutoff > cutoff:  # The next step has a higher level.
                    break
        self.work += _STEP_WORK - credit

    def _fetch_row(self, depth: int) -> None:
        """Fetch the row that the walk waits for, and those that it is likely to need next."""
        stack = self._stack
        free = stack.free[depth, : stack.n_free[depth]].astype(np.intp)
        likely = free[np.argsort(-stack.score[depth, free], kind="stable")]
        self._problem.cache.hold(stack.taken[[depth]], likely)

    def _score_leaf(self) -> None:
        order = np.argsort(self._stack.taken)
        support, block = self._stack.taken[order], self._leaf[np.ix_(order, order)]
        np.fill_diagonal(block, self._problem.diagonal[support])  # Without the ridge.
        self._problem.offer(support, block)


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
