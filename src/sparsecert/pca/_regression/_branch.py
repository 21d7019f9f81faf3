"""Branch and bound: one tree that would close the gap, beside a ladder of cheaper proofs.

The two trees advance in rounds of fixed work and share results only between their steps, in a
fixed order, so the answer does not depend on whether they run side by side.
"""

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._driver import Ladder
from sparsecert.messages._errors import phrase
from sparsecert.pca._regression._node import TreeInput
from sparsecert.pca._regression._problem import GainProblem, GainSolver
from sparsecert.pca._regression._tree import FINISHED, FOUND_LEAF, NEEDS_ROW, Tree
from sparsecert.runtime._memory import require_memory
from sparsecert.runtime._threads import Workers

# Tuning: each tree's work in a round, about 30 ms, and the nodes of a rung that costs nothing.
_ROUND, _TRIVIAL_NODES = 30_000_000, 64


class BranchAndBound(GainSolver):
    """A step is one round of both trees."""

    def __init__(self, problem: GainProblem) -> None:
        super().__init__(problem)
        n_bytes = 112 * problem.k * problem.matrix.size
        require_memory(n_bytes, "The branch and bound", phrase("pass a smaller {n_nonzero}"))
        data = tree_input(problem)
        self._main, self._rung = Tree(data, problem.k), Tree(data, problem.k)
        self._main.credit = _ROUND  # Small problems end within this head start.
        self._ladder = Ladder(_TRIVIAL_NODES)

    def step(self, budget: Budget, pool: Workers) -> None:
        problem, main, rung = self.problem, self._main, self._rung
        while problem.open and (trees := [tree for tree in (rung, main) if tree.credit > 0]):
            if rung.n_nodes == 0 or self._ladder.gives_up(rung.n_nodes):
                rung.level = max(rung.level, self._ladder.next_level(problem.level, problem.bound))
            main.level, rung.level = problem.level, max(rung.level, problem.level)
            nodes_left = int(min(budget.nodes_left, 2**40))
            del trees[nodes_left:]
            for tree in trees:
                tree.max_nodes = nodes_left // len(trees)
            run = pool.map if len(trees) > 1 else map
            budget.spend(sum(run(Tree.advance, trees)))
            _serve(problem, trees)
            if main.event == FINISHED:
                problem.prove(main.level)
            elif rung.event == FINISHED:
                problem.prove(rung.level)
                self._ladder.finished(rung.n_nodes)
                rung.restart()
        main.credit = rung.credit = _ROUND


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


def _serve(problem: GainProblem, trees: list[Tree]) -> None:
    """Score the leaves that the trees found, and fetch the rows that they wait for."""
    for tree in trees:
        if tree.event == FOUND_LEAF:
            support, block = tree.leaf()
            np.fill_diagonal(block, problem.diagonal[support])
            problem.offer(support, block)
            tree.credit -= _ROUND // 200
    if waiting := [tree.wanted_rows() for tree in trees if tree.event == NEEDS_ROW]:
        needed, likely = zip(*waiting, strict=True)
        problem.cache.hold(np.array(needed), likely[0])
