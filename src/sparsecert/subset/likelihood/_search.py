"""One search for a size or a criterion: the incumbent, the local search and the tree's ladder."""

import math
from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._incumbent import CutoffSolver, Incumbent, Support
from sparsecert.branching._ladder import Ladder
from sparsecert.branching._nodes import FREE, OUT, TAKEN
from sparsecert.runtime._threads import Workers
from sparsecert.subset._objective import Estimate, SubsetGoal, SubsetSolver
from sparsecert.subset.likelihood._fitter import Fitter
from sparsecert.subset.likelihood._swaps import SwapSearch
from sparsecert.subset.likelihood._tree import LikelihoodTree
from sparsecert.subset.likelihood.kernels._node import Goal
from sparsecert.subset.likelihood.kernels._workspace import allocate

# Tuning: restarts get √(work · this) of the work, on narrow data and on data too wide for a cover.
_RESTARTS, _WIDE_RESTARTS = 2e6, 4e8
_SPARE_BYTES = 2**27  # Tuning: threads may use this much memory beyond one more copy of the design.


class _Ranked(NamedTuple):
    value: float
    bound: float
    estimate: Estimate


class LikelihoodSearch(CutoffSolver[_Ranked], SubsetSolver):
    """Minus the least objective of a :class:`Goal`. Construction finds a good support."""

    def __init__(
        self,
        fitter: Fitter,
        goal: Goal,
        criterion: SubsetGoal | None,
        include: Support,
        starts: list[Support],
        n_best: int,
        budget: Budget,
    ) -> None:
        self._fitter, self._goal, self._criterion, self._include = fitter, goal, criterion, include
        samples, n_free = fitter.samples, len(goal.coefficients) - len(include)
        sizes = range(goal.least_size - len(include), len(goal.by_size) - len(include))
        n_best = min(n_best, sum(math.comb(n_free, size) for size in sizes[:n_best]))
        # The bounds hold as they are. A separated fit stops this far above its infimum.
        allowance = len(samples.weights) * samples.negligible
        super().__init__(Incumbent(self._score, n_best, sign=-1), goal.by_size.min(), allowance)
        self.typical = max(samples.null_loss, 1e9 * allowance)
        self._swaps = SwapSearch(fitter, goal, include)
        if criterion:
            self.incumbent.offer(include)
        for start in (*starts, ()):
            self.incumbent.offer(self._swaps.polish(start, budget))
        self._first_work = self._swaps.work
        states, offer = self._root_states(), self.incumbent.offer
        self._ladder = Ladder(lambda: LikelihoodTree(samples, goal, states, offer), sign=-1)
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

    def _root_states(self) -> np.ndarray:
        """Take ``include``. If one support is wanted, put out the columns that copy another."""
        states = np.full(len(self._goal.strengths), FREE)
        states[list(self._include)] = TAKEN
        if self.incumbent.n_best == 1:
            copies = [g for g in self._fitter.copies if states[g] == FREE]
            states[copies[: len(states) - self._goal.least_size]] = OUT
        return states

    def _score(self, support: Support) -> _Ranked:
        estimate, bound = self._fitter.estimate(support)
        value, count = estimate.loss + estimate.penalty, estimate.n_coefficients
        if not self._criterion:
            return _Ranked(value, bound, estimate)
        if count < len(estimate.coef) and self._has_idle_variable(support, count):
            return _Ranked(math.inf, math.inf, estimate)
        penalty = self._criterion.penalty(count, len(support))
        return _Ranked(value + penalty, (bound + penalty) * (1 - 1e-14), estimate)

    def _has_idle_variable(self, support: Support, count: int) -> bool:
        """Whether a variable adds no coefficient, so that the support without it stands for it."""
        fitter = self._fitter
        others = (tuple(h for h in support if h != g) for g in support if g not in self._include)
        return any(fitter.count_coefficients(fitter.columns_of(rest)) >= count for rest in others)
