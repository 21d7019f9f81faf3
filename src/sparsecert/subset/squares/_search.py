"""The search for the best subset: an incumbent, local search, and proofs just below the cutoff."""

import math

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.inputs._checks import EPS
from sparsecert.runtime._threads import Workers, serial_blas
from sparsecert.subset._objective import Design, Estimate, SubsetSolver
from sparsecert.subset.squares._block_starts import BlockSearch
from sparsecert.subset.squares._bounds import SizeBounds, bounds_for
from sparsecert.subset.squares._frames import factorise_if_singular
from sparsecert.subset.squares._goal import SearchGoal
from sparsecert.subset.squares._incumbent import SubsetIncumbent
from sparsecert.subset.squares._refit import SupportFit
from sparsecert.subset.squares._regression import StandardForm
from sparsecert.subset.squares._starts import LocalSearch

_FIRST_RESTART = 1e8  # Tuning: the work of the proofs before local search starts again.
# Tuning: a fit with larger coefficients than this, in standard units, cannot pass for exact.
_LARGEST_EXACT = 1e3


class SubsetSearch(SubsetSolver):
    """Minus the least value of a goal. Variables are positions among the design's kept ones.

    Construction finds a good support. The proofs and local search then share the work, which is
    counted and not timed, so that the course is the same on any machine.
    """

    incumbent: SubsetIncumbent

    def __init__(
        self,
        design: Design,
        regression: StandardForm,
        goal: SearchGoal,
        budget: Budget,
        starts: list[np.ndarray],
        n_best: int,
    ) -> None:
        self._design, self._regression, self._goal = design, regression, goal
        self.gap_unit, self.typical = goal.gap_unit, goal.gap_unit or regression.unit**2
        with serial_blas:
            self._start(goal, n_best, starts, budget)
            if (most := self._useful_size()) < goal.sizes[-1]:
                best, sizes = self.incumbent.best, range(min(goal.sizes[0], most), most + 1)
                used = np.unique(
                    regression.variable_of[best.columns[best.coefficients.any(axis=1)]]
                )
                fewer = SearchGoal(regression, sizes, goal.criterion)
                self._start(fewer, self.incumbent.n_best, [used], budget)
            self._bounds = bounds_for(self.incumbent, self._local.polish)
        self._aim: tuple[float, float] | None = None

    def _start(
        self, goal: SearchGoal, n_best: int, starts: list[np.ndarray], budget: Budget
    ) -> None:
        self.incumbent = SubsetIncumbent(self._regression, goal, self._design.required, n_best)
        self._local = (BlockSearch if self._regression.has_blocks else LocalSearch)(self.incumbent)
        self._local.start(starts, budget)
        self._local.work = 0.05 * _FIRST_RESTART

    def _useful_size(self) -> int:
        """Return a size that holds every independent part, where that is worth working out.

        Larger supports are all dependent, and each would have to be refitted.
        """
        regression, incumbent = self._regression, self.incumbent
        is_worth = self._goal.criterion or (len(incumbent.best.dependent) and incumbent.n_best == 1)
        has_one_part = not regression.positive or regression.n_targets == 1
        if is_worth and has_one_part and (factored := factorise_if_singular(regression)):
            return max(1, factored.rank(factored.index) + len(incumbent.include))
        return regression.n_variables

    @property
    def value(self) -> float:
        return -self.incumbent.best.value

    @property
    def bound(self) -> float:
        return -min(self._proved, self.incumbent.bound)

    @property
    def rounding(self) -> float:
        best, error = self.incumbent.best, 4 * self._goal.error(self.value)
        return self._moved(0, 2 * self._allowance(best)) - self._moved(0, 0.0) + error

    @property
    def runners_up_bound(self) -> float:
        last = max(fit.value for fit in self.incumbent.fits if fit.value < math.inf)
        return min(self._proved, self.incumbent.unranked_bound, last)

    @property
    def _proved(self) -> float:
        return min((each.bound for each in self._bounds), default=math.inf)

    @property
    def _work(self) -> float:
        return sum(each.work for each in self._bounds)

    def _moved(self, place: int, change: float) -> float:
        """Return the value that a ranked support would have if its residual changed."""
        fit, size = self.incumbent.fits[place], len(self.incumbent.supports[place])
        return self._goal.value(fit.residual + change, fit.n_coefficients, size)

    def _allowance(self, fit: SupportFit) -> float:
        """Return how far below a fit's residual a bound may be for rounding alone.

        That is all of it if it is no more than the rounding of the data. Otherwise it is about the
        Gram matrix's error, but never more than half of the significant digits.
        """
        regression, sizes = self._regression, np.linalg.norm(fit.coefficients, axis=1)
        noise = regression.target_resolution + regression.resolution[fit.columns] @ sizes
        if fit.residual <= min(noise, _LARGEST_EXACT * regression.target_resolution) ** 2:
            return fit.residual
        lost = 16 * (len(sizes) + 1) * regression.error * (1 + sizes @ sizes)
        return min(float(lost), math.sqrt(EPS) * fit.residual / 4)

    def _open_bounds(self, gap_tol: float) -> list[SizeBounds]:
        """Aim each prover at the value whose proof closes the gap, and return those short of it."""
        cutoff, last = self.incumbent.cutoff, self.incumbent.fits[-1]
        if cutoff < math.inf and self._aim != (cutoff, gap_tol):
            self._aim, allowance = (cutoff, gap_tol), self._allowance(last)
            target = cutoff - 0.9 * min(gap_tol, 1.0) * (self.gap_unit or cutoff)
            most = last.residual - allowance
            if self._goal.criterion:  # Residuals of different sizes compare only as values.
                target, most = min(target, self._moved(-1, -allowance)), math.inf
            for each in self._bounds:
                each.aim(target, most)
        return [each for each in self._bounds if each.is_open]

    def is_open(self, gap_tol: float) -> bool:
        return bool(self._open_bounds(gap_tol)) and self._work < self.work_limit

    def step(self, budget: Budget, pool: Workers) -> None:
        weakest = min(self._open_bounds(budget.gap_tol), key=lambda each: each.bound)
        if self._local.work < self._restart_share(weakest) * self._work:
            self._local.restart(budget)
        else:
            weakest.step(budget, pool)

    def _restart_share(self, bounds: SizeBounds) -> float:
        """A bound that is still near zero after its trial is worth less than a better support."""
        is_weak = bounds.proved < 0.1 * self.incumbent.best.residual
        return 2.0 if is_weak and bounds.work > bounds.trial_work else 0.05

    def estimate(self) -> Estimate:
        design, regression, best = self._design, self._regression, self.incumbent.best
        seen, found = regression.observations, np.array(self.incumbent.supports[0], np.intp)
        size = max(len(found), self._goal.sizes[0])
        support = np.array(self.incumbent.complete(found, size), np.intp)
        columns = regression.columns_of(support)
        coef = np.zeros((len(columns), regression.n_targets), regression.dtype)
        coef[np.searchsorted(columns, best.columns)] = best.coefficients
        coef *= regression.unit / regression.lengths[columns, None]
        if regression.sum_to_one:
            coef /= coef.sum()
        intercept = seen.mean(seen.y) - seen.mean(seen.x)[regression.kept[columns]] @ coef
        penalty = float(np.linalg.norm(np.sqrt(regression.penalties[columns, None]) * coef)) ** 2
        return Estimate(
            support,
            coef.reshape(len(columns), *design.y.shape[1:]),
            intercept if design.y.ndim == 2 else intercept[0].item(),
            max(0.0, best.loss - penalty),
            penalty,
            best.n_coefficients,
        )
