"""The search for a size or a criterion: local search, and a ladder of proofs by the tree."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._incumbent import Incumbent, Support
from sparsecert.branching._ladder import Ladder, LevelProof
from sparsecert.branching._nodes import FREE, OUT, TAKEN, Frontier, Lane
from sparsecert.runtime._blas import serial_blas
from sparsecert.runtime._threads import Workers
from sparsecert.subset._objective import Design, Estimate, Objective, SubsetGoal, SubsetSolver
from sparsecert.subset.likelihood._fitter import LONG_FIT, WIDEST_COVER, Fitter
from sparsecert.subset.likelihood._swaps import SwapSearch
from sparsecert.subset.likelihood.kernels._descend import descend
from sparsecert.subset.likelihood.kernels._node import BOUND, OPEN, WORK, Goal, LaneStack
from sparsecert.subset.likelihood.kernels._workspace import GlmData, allocate

_ROUNDED_DOWN = 1 - 1e-12  # Proof: this covers the rounding of a penalty, and of adding it.
_LARGEST_COVER = 2e10  # Tuning: a cover's samples · columns².
# Tuning: restarts get √(work · this) of the work, on narrow data and on data too wide for a cover.
_RESTARTS, _WIDE_RESTARTS = 2e6, 4e8
_SPARE_BYTES = 2**27  # Tuning: threads may use this much memory beyond one more copy of the design.
_SPARE_ROWS, _FOUND_ROWS = 256, 4  # Tuning: a lane's room for more nodes, and for good supports.
_HIGHEST_LEVEL = 1e300  # Proof: it is finite, so sizes with an infinite penalty stay above it.
# Tuning: the ridge, as a share of a typical column's squares, from which the perspective bound adds
# to a cover's.
_STRONG_RIDGE = 0.02


class Likelihood(Objective):
    """Best subsets by deviance. It holds one copy of the kept columns, which all sizes share."""

    def __init__(self, design: Design, budget: Budget) -> None:
        with serial_blas:
            self.design, self._fitter = design, Fitter(design, budget.memory_limit)
        is_constant = design.fit_intercept and not np.ptp(self._fitter.samples.targets[0])
        self.null_loss = 0.0 if is_constant else self._fitter.samples.null_loss

    def begin(
        self, goal: SubsetGoal, budget: Budget, starts: list[np.ndarray], n_best: int
    ) -> SubsetSolver:
        given = [tuple(start.tolist()) for start in starts]
        with serial_blas:
            return LikelihoodSearch(self._fitter, goal, budget, given, n_best)


def _tabulate(goal: SubsetGoal, fitter: Fitter) -> Goal:
    """Return a goal as the kernels read it."""
    least, (n_columns, n_samples) = goal.sizes[0], fitter.samples.columns.shape
    n_fixed, coefficients = 0, np.zeros(len(fitter.strengths), np.intp)
    if goal.criterion:
        n_fixed = fitter.count_coefficients(fitter.columns_of(fitter.include))
        coefficients = fitter.least_coefficients
    by_size = np.array([np.inf] * least + [goal.penalty(n_fixed, size) for size in goal.sizes])
    each, first = goal.penalty(1, least) - goal.penalty(0, least), by_size[least : least + 4]
    slope = float(each * coefficients.mean() + max(0, first[-1] - first[0]) / len(first))
    # A cover of nearly as many columns as samples fits them all, and so proves nothing.
    widest = min(max(3 * n_samples // 4, 8), WIDEST_COVER, math.sqrt(_LARGEST_COVER / n_samples))
    widest = min(widest, n_columns)
    penalties = each * _ROUNDED_DOWN, by_size * _ROUNDED_DOWN
    return Goal(*penalties, least, coefficients, fitter.strengths, slope, int(widest))


class _Ranked(NamedTuple):
    value: float
    bound: float
    estimate: Estimate


class LikelihoodSearch(SubsetSolver):
    """Minus the least value of a goal. Construction finds a good support."""

    def __init__(
        self, fitter: Fitter, goal: SubsetGoal, budget: Budget, starts: list[Support], n_best: int
    ) -> None:
        self._fitter, self._goal, table = fitter, goal, _tabulate(goal, fitter)
        samples, include = fitter.samples, fitter.include
        n_free = len(fitter.strengths) - len(include)
        n_best = min(n_best, sum(math.comb(n_free, k - len(include)) for k in goal.sizes[:n_best]))
        # The bounds hold as they are. A separated fit stops this far above its infimum.
        allowance = len(samples.weights) * samples.negligible
        super().__init__(Incumbent(self._score, n_best, sign=-1), table.by_size.min(), allowance)
        self.typical = max(samples.null_loss, 1e9 * allowance)
        self._swaps = SwapSearch(fitter, table)
        if goal.criterion:
            self.incumbent.offer(include)
        for start in (*starts, ()):
            self.incumbent.offer(self._swaps.polish(start, budget))
        self._first_work = self._swaps.work
        states, offer = np.full(len(fitter.strengths), FREE), self.incumbent.offer
        states[list(include)] = TAKEN
        if n_best == 1:  # A column's copies then add nothing, unless the size needs them.
            copies = [g for g in fitter.copies if states[g] == FREE]
            states[copies[: len(states) - goal.sizes[0]]] = OUT
        self._ladder = Ladder(lambda: LikelihoodTree(samples, table, states, offer), sign=-1)
        n_bytes = sum(array.nbytes for array in allocate(samples, self._ladder.main.widest)[1:])
        self.max_threads = max(2, (samples.columns.nbytes + _SPARE_BYTES) // n_bytes)

    @property
    def bound(self) -> float:
        return min(super().bound, 0.0)

    @property
    def runners_up_bound(self) -> float:
        return max(super().runners_up_bound, 0.0)

    def estimate(self) -> Estimate:
        return self.incumbent.best.estimate

    def is_open(self, gap_tol: float) -> bool:
        return super().is_open(gap_tol) and self._ladder.work < self.work_limit

    def tighten(self, target: float, budget: Budget, pool: Workers) -> float:
        best, is_wide = self.incumbent.supports[0], self._ladder.main.is_wide
        due = math.sqrt(self._ladder.work * (_WIDE_RESTARTS if is_wide else _RESTARTS))
        if self._swaps.work - self._first_work < min(due, self._ladder.work / 2):
            self.incumbent.offer(self._swaps.restart(best, budget))
            return self.proved
        proved = self._ladder.step(target, self.proved, budget, pool)
        if self.incumbent.supports[0] != best:
            self.incumbent.offer(self._swaps.polish(self.incumbent.supports[0], budget))
        if self._ladder.last is self._ladder.main:
            proved = max(proved, min(target, self._ladder.main.open_bound))
        return proved

    def _score(self, support: Support) -> _Ranked:
        estimate, bound = self._fitter.estimate(support)
        value, count = estimate.loss + estimate.penalty, estimate.n_coefficients
        if not self._goal.criterion:
            return _Ranked(value, bound, estimate)
        if count < len(estimate.coef) and self._has_idle_variable(support, count):
            return _Ranked(math.inf, math.inf, estimate)
        penalty = self._goal.penalty(count, len(support))
        return _Ranked(value + penalty, (bound + penalty) * (1 - 1e-14), estimate)

    def _has_idle_variable(self, support: Support, count: int) -> bool:
        """Whether a variable adds no coefficient, so that the support without it stands for it."""
        fitter = self._fitter
        others = (tuple(h for h in support if h != g) for g in support if g not in fitter.include)
        return any(fitter.count_coefficients(fitter.columns_of(rest)) >= count for rest in others)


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
