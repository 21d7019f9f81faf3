"""Least squares as an objective: from the user's design to the standard form, and back."""

from collections.abc import Sequence

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance.passes._terms import TINY
from sparsecert.runtime._threads import Workers
from sparsecert.subset._objective import Criterion, Design, Estimate, Objective, SubsetSolver
from sparsecert.subset.squares._observations import Observations
from sparsecert.subset.squares._regression import StandardForm
from sparsecert.subset.squares._search import SubsetSearch


class LeastSquares(Objective):
    """The weighted residual sum of squares. Construction passes over the data."""

    def __init__(self, design: Design, budget: Budget) -> None:
        if design.has_blocks or (design.scale and design.ridge):
            raise NotImplementedError("Least squares takes neither blocks nor a scaled ridge.")
        self.design, Y = design, design.y.reshape(len(design.y), -1)
        seen = Observations(
            design.X, design.names, Y, design.weights, design.fit_intercept, budget, design.rows
        )
        self.regression = regression = StandardForm(
            seen,
            design.kept,
            ridge=design.ridge,
            positive=design.positive,
            sum_to_one=design.sum_to_one,
        )
        self.null_loss = float(seen.centred_squares(seen.y).sum())
        self.exact_loss = max((16 * regression.target_resolution * regression.unit) ** 2, TINY)

    def begin(
        self,
        goal: int | Criterion,
        budget: Budget,
        starts: Sequence[np.ndarray] = (),
        n_best: int = 1,
    ) -> SubsetSolver:
        if isinstance(goal, Criterion):
            raise NotImplementedError("Least squares takes no criterion.")
        return _SizeSearch(self, goal, budget, starts, n_best) if goal else _NoVariable(self)

    def estimate(self, support: np.ndarray, coef: np.ndarray, value: float) -> Estimate:
        """Return the fit that has these coefficients, with a column for each target."""
        design, seen = self.design, self.regression.observations
        intercept = seen.mean(seen.y) - seen.mean(seen.x)[support] @ coef
        penalty = design.ridge * float(np.linalg.norm(coef)) ** 2
        return Estimate(
            support,
            coef.reshape(len(support), *design.y.shape[1:]),
            intercept if design.y.ndim == 2 else intercept[0].item(),
            max(0.0, value - penalty),
            penalty,
            int(coef.any(axis=1).sum()) - design.sum_to_one,
        )


class _SizeSearch(SubsetSearch, SubsetSolver):
    """The search for one size, in the user's variables and units."""

    objective_name = "residual"

    def __init__(
        self,
        objective: LeastSquares,
        k: int,
        budget: Budget,
        starts: Sequence[np.ndarray],
        n_best: int,
    ) -> None:
        self._objective, self._k, kept = objective, k, objective.design.kept
        super().__init__(
            objective.regression,
            k,
            budget,
            include=np.searchsorted(kept, objective.design.include),
            starts=[np.searchsorted(kept, start) for start in starts],
            n_best=n_best,
        )

    def is_open(self, gap_tol: float) -> bool:
        return super().is_open(gap_tol) and self.work < self.work_limit

    def estimate(self) -> Estimate:
        regression, best = self._regression, self.incumbent.best
        support = np.array(self.incumbent.complete(best.columns, self._k))
        coef = np.zeros((len(support), regression.n_targets), regression.dtype)
        coef[np.searchsorted(support, best.columns)] = best.coefficients
        coef *= regression.unit / regression.lengths[support, None]
        if regression.sum_to_one:
            coef /= coef.sum()
        return self._objective.estimate(regression.kept[support], coef, best.value)

    def runners_up(self) -> list[tuple[np.ndarray, float]]:
        kept = self._regression.kept
        return [(kept[fit.columns], fit.value) for fit in self.incumbent.fits[1:]]


class _NoVariable(SubsetSolver):
    """The one support of size 0."""

    objective_name = "residual"

    def __init__(self, objective: LeastSquares) -> None:
        self._objective, self.typical = objective, objective.regression.unit**2
        # Proof: the total is ‖B‖² of the standard form, which errs by at most its `error`.
        self._error = objective.regression.error * self.typical

    @property
    def value(self) -> float:
        return -self._objective.null_loss

    @property
    def bound(self) -> float:
        return min(self.value + self._error, 0.0)

    @property
    def rounding(self) -> float:
        return 2 * self._error

    @property
    def runners_up_bound(self) -> float:
        return -self.bound

    def is_open(self, gap_tol: float) -> bool:
        return False

    def step(self, budget: Budget, pool: Workers) -> None:
        """There is nothing to search."""

    def estimate(self) -> Estimate:
        regression = self._objective.regression
        coef = np.zeros((0, regression.n_targets), regression.dtype)
        return self._objective.estimate(np.empty(0, np.intp), coef, self._objective.null_loss)

    def runners_up(self) -> list[tuple[np.ndarray, float]]:
        return []
