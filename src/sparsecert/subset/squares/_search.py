"""The search for the best subset: an incumbent, local search, and proofs just below the cutoff."""

import math
from collections.abc import Sequence

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._driver import Solver
from sparsecert.inputs._checks import EPS
from sparsecert.runtime._threads import Workers, serial_blas
from sparsecert.subset.squares._bounds import SizeBounds
from sparsecert.subset.squares._dependence import FactoredColumns
from sparsecert.subset.squares._frames import WIDEST_COVER
from sparsecert.subset.squares._incumbent import SubsetIncumbent
from sparsecert.subset.squares._refit import SupportFit
from sparsecert.subset.squares._regression import StandardForm
from sparsecert.subset.squares._starts import LocalSearch

_FIRST_RESTART = 1e8  # Tuning: the work of the proofs before local search starts again.
# Tuning: a fit with larger coefficients than this, in standard units, cannot pass for exact.
_LARGEST_EXACT = 1e3


class SubsetSearch(Solver):
    """Minus the least residual over the supports of size k that hold ``include``.

    Construction finds a good support. The proofs and local search then share the work, which is
    counted and not timed, so that the course is the same on any machine.
    """

    def __init__(
        self,
        regression: StandardForm,
        k: int,
        budget: Budget,
        *,
        include: np.ndarray,
        starts: Sequence[np.ndarray] = (),
        n_best: int = 1,
    ) -> None:
        self._regression, self.typical = regression, regression.unit**2
        with serial_blas:
            self._start(k, include, n_best, list(starts), budget)
            if (fewer := self._useful_size()) < k:
                self._start(fewer, include, n_best, [self._used(self.incumbent.best)], budget)
        self._bounds = SizeBounds(self.incumbent, self.incumbent.k, self._local.polish)
        self._lowest_target = math.inf

    def _start(
        self, k: int, include: np.ndarray, n_best: int, starts: list[np.ndarray], budget: Budget
    ) -> None:
        self.incumbent = SubsetIncumbent(self._regression, k, include, n_best)
        self._local = LocalSearch(self.incumbent)
        self._local.start(starts, budget)
        self._local.work = 0.05 * _FIRST_RESTART

    @staticmethod
    def _used(fit: SupportFit) -> np.ndarray:
        return fit.columns[fit.coefficients.any(axis=1)]

    def _useful_size(self) -> int:
        """Return a size that holds every independent part, where that is worth working out.

        Larger supports are all dependent, and each would have to be refitted.
        """
        regression, incumbent = self._regression, self.incumbent
        is_worth = len(incumbent.best.dependent) and regression.size <= WIDEST_COVER
        if (
            not is_worth
            or incumbent.n_best > 1
            or (regression.positive and regression.n_targets > 1)
        ):
            return incumbent.k
        everything = np.arange(regression.size)
        return max(
            1, FactoredColumns(regression, everything).rank(everything) + len(incumbent.include)
        )

    @property
    def value(self) -> float:
        return -self.incumbent.best.value

    @property
    def bound(self) -> float:
        return -min(self._proved, self.incumbent.bound)

    @property
    def rounding(self) -> float:
        best, to_user = self.incumbent.best, self._regression.in_user_units
        return to_user(best.residual + 2 * self._allowance(best)) - to_user(best.residual)

    @property
    def runners_up_bound(self) -> float:
        """No support has a lower value than this, apart from those that are ranked."""
        return min(self._proved, self.incumbent.unranked_bound, self.incumbent.fits[-1].value)

    @property
    def _proved(self) -> float:
        return self._regression.lower_in_user_units(self._bounds.proved)

    @property
    def work(self) -> float:
        return self._bounds.work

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

    def _target(self, gap_tol: float) -> float:
        """Return the level whose proof closes the gap. It may fall, and never rises."""
        if (cutoff := self.incumbent.cutoff) < math.inf:
            last = self.incumbent.fits[-1]
            level = self._regression.in_standard_units(cutoff * (1 - 0.9 * min(gap_tol, 1.0)))
            level = min(level, last.residual - self._allowance(last))
            self._lowest_target = min(self._lowest_target, level)
        return self._lowest_target

    def is_open(self, gap_tol: float) -> bool:
        return self._bounds.is_open(self._target(gap_tol))

    def step(self, budget: Budget, pool: Workers) -> None:
        if self._local.work < self._restart_share * self.work:
            self._local.restart(budget)
        else:
            self._bounds.step(self._target(budget.gap_tol), budget, pool)

    @property
    def _restart_share(self) -> float:
        """A bound that is still near zero after its trial is worth less than a better support."""
        is_weak = self._bounds.proved < 0.1 * self.incumbent.best.residual
        return 2.0 if is_weak and self.work > self._bounds.trial_work else 0.05
