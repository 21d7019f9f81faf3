"""A proof of one level by branch and bound, in rounds that do not depend on the threads."""

import functools
from collections.abc import Callable

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._incumbent import Support
from sparsecert.branching._ladder import LevelProof
from sparsecert.branching._nodes import FREE, TAKEN, Frontier, Lane
from sparsecert.runtime._threads import Workers
from sparsecert.subset.likelihood._fitter import LONG_FIT
from sparsecert.subset.likelihood.kernels._descend import descend
from sparsecert.subset.likelihood.kernels._node import (
    BOUND,
    N_FOUND,
    N_NODES,
    N_OPEN,
    WORK,
    Goal,
    Stack,
)
from sparsecert.subset.likelihood.kernels._workspace import Samples, allocate

_SPARE_ROWS, _FOUND_ROWS = 128, 4  # Tuning: a lane's room for more nodes, and for good supports.
_HIGHEST_LEVEL = 1e300  # Proof: it is finite, so sizes with an infinite penalty stay above it.


def widest_fit(samples: Samples, goal: Goal) -> int:
    """Return the most columns in any fit of the tree."""
    widths = np.sort(np.diff(samples.first))[::-1]
    return max(goal.widest_cover, 1 + int(widths[: len(goal.by_size) - 1].sum()))


class LikelihoodTree(LevelProof):
    """It passes each support that may be below the level to ``offer``."""

    def __init__(
        self, samples: Samples, goal: Goal, include: Support, offer: Callable[[Support], float]
    ) -> None:
        self._samples, self._goal, self._offer = samples, goal, offer
        self._n_variables, self._widest = len(goal.coefficients), widest_fit(samples, goal)
        root = np.zeros(self._n_variables + len(samples.columns) + 2)
        root[: self._n_variables], root[list(include)] = FREE, TAKEN
        root[self._n_variables] = samples.null_intercept
        self._null_start = root[self._n_variables :].copy()
        self._frontier = Frontier([root], len(goal.by_size) - 2, self._depths)

    @property
    def open_bound(self) -> float:
        """No support in an open node is below both this and the last level."""
        return float(min((node[BOUND] for node in self._frontier.nodes), default=np.inf))

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        explore = functools.partial(self._explore, min(level, _HIGHEST_LEVEL))
        is_long = len(self._samples.weights) * self._widest**2 > LONG_FIT
        for support in self._frontier.run_round(explore, budget, pool, is_long=is_long):
            self._offer(support)
        self.work, self.done = self._frontier.work, not self._frontier.nodes

    def _depths(self, nodes: list[np.ndarray]) -> np.ndarray:
        return np.count_nonzero(np.array(nodes)[:, : self._n_variables] == TAKEN, axis=1)

    def _explore(
        self, level: float, nodes: list[np.ndarray], max_work: int, max_nodes: int
    ) -> Lane:
        count, length = self._n_variables, len(nodes[0])
        stack = Stack(
            np.empty((len(nodes) + 3 * len(self._goal.by_size) + _SPARE_ROWS, length)),
            np.empty((_FOUND_ROWS, count), bool),
            np.zeros(WORK + 1),
            np.empty(length),
            np.empty(count, np.intp),
            np.empty(count),
            self._null_start.copy(),
        )
        stack.nodes[: len(nodes)], stack.counts[N_OPEN] = nodes, len(nodes)
        space = allocate(self._samples, self._widest)
        descend(self._samples, self._goal, space, stack, level, float(max_work), max_nodes)
        n_open, n_found, n_nodes = stack.counts[[N_OPEN, N_FOUND, N_NODES]].astype(int).tolist()
        found = [tuple(np.flatnonzero(row).tolist()) for row in stack.found[:n_found]]
        return Lane(stack.nodes[:n_open].copy(), found, n_nodes, 1e5 + stack.counts[WORK])
