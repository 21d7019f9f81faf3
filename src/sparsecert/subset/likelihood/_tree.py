"""A proof of one level by branch and bound, in rounds that do not depend on the threads."""

import functools
from collections.abc import Callable

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._incumbent import Support
from sparsecert.branching._ladder import LevelProof
from sparsecert.branching._nodes import TAKEN, Frontier, Lane
from sparsecert.runtime._threads import Workers
from sparsecert.subset.likelihood._fitter import LONG_FIT
from sparsecert.subset.likelihood.kernels._descend import descend
from sparsecert.subset.likelihood.kernels._node import BOUND, OPEN, WORK, Goal, LaneStack
from sparsecert.subset.likelihood.kernels._workspace import GlmData, allocate

_SPARE_ROWS, _FOUND_ROWS = 256, 4  # Tuning: a lane's room for more nodes, and for good supports.
_HIGHEST_LEVEL = 1e300  # Proof: it is finite, so sizes with an infinite penalty stay above it.
# Tuning: the ridge, as a share of a typical column's squares, from which the perspective bound adds
# to a cover's.
_STRONG_RIDGE = 0.02


class LikelihoodTree(LevelProof):
    """Starts from these ``states``, and offers each support that may be below the level."""

    def __init__(
        self, samples: GlmData, goal: Goal, states: np.ndarray, offer: Callable[[Support], float]
    ) -> None:
        self._samples, self._goal, self._offer = samples, goal, offer
        widths = np.sort(np.diff(samples.first))[::-1]
        self.widest = max(goal.widest_cover, 1 + int(widths[: len(goal.by_size) - 1].sum()))
        self.is_wide = len(samples.columns) > goal.widest_cover
        is_strong = np.median(samples.ridges[1:] / samples.spreads[1:]) > _STRONG_RIDGE
        self._uses_perspective = bool(samples.ridges[1:].all() and (self.is_wide or is_strong))
        self._root = np.concatenate([states, [samples.null_intercept], np.zeros(widths.sum() + 4)])
        self._frontier = Frontier([self._root], len(goal.by_size) - 2, self._depths)

    @property
    def open_bound(self) -> float:
        """No support in an open node is below both this and the last level."""
        return float(min((node[BOUND] for node in self._frontier.nodes), default=np.inf))

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        explore = functools.partial(self._explore, min(level, _HIGHEST_LEVEL))
        is_long = len(self._samples.weights) * self.widest**2 > LONG_FIT
        for support in self._frontier.run_round(explore, budget, pool, is_long=is_long):
            self._offer(support)
        self.work, self.done = self._frontier.work, not self._frontier.nodes

    def _depths(self, nodes: list[np.ndarray]) -> np.ndarray:
        return np.count_nonzero(np.array(nodes)[:, : len(self._goal.strengths)] == TAKEN, axis=1)

    def _explore(
        self, level: float, nodes: list[np.ndarray], max_work: int, max_nodes: int
    ) -> Lane:
        goal, count, length = self._goal, len(self._goal.strengths), len(self._root)
        n_rows = len(nodes) + 2 * len(goal.by_size) + min(_SPARE_ROWS, 4 + 2**17 // length)
        stack = LaneStack(
            goal,
            allocate(self._samples, self.widest),
            float(level),
            float(max_work),
            float(max_nodes),
            nodes=np.empty((2, n_rows, length)),
            found=np.empty((_FOUND_ROWS, count), bool),
            counts=np.zeros(WORK + 1, np.intp),
            node=np.empty(length),
            order=np.zeros(count, np.intp),
            keys=np.empty(count),
            guess=self._root[count:].copy(),
        )
        stack.nodes[OPEN, : len(nodes)], stack.counts[OPEN] = nodes, len(nodes)
        descend(stack, self._uses_perspective)
        n_open, _, n_found, n_nodes, work = stack.counts.tolist()
        found = [tuple(np.flatnonzero(row).tolist()) for row in stack.found[:n_found]]
        return Lane(stack.nodes[OPEN, :n_open].copy(), found, n_nodes, 1e5 + work)
