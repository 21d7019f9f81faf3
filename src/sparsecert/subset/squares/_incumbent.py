"""The best supports found so far."""

import math
from functools import cached_property

import numpy as np

from sparsecert.branching._incumbent import Incumbent, Support
from sparsecert.subset.squares._goal import SearchGoal
from sparsecert.subset.squares._refit import SupportFit, refit
from sparsecert.subset.squares._regression import StandardForm


def top(values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the ``count`` largest values, largest first."""
    is_all = count >= len(values)
    some = np.arange(len(values)) if is_all else np.argpartition(-values, count)[:count]
    return some[np.argsort(-values[some], kind="stable")]


class SubsetIncumbent(Incumbent[SupportFit]):
    """The ``n_best`` supports of a goal's sizes that hold ``include``, each fitted to the data.

    Attributes
    ----------
    most_columns
        The most that a support can have.
    dependent_sets
        The small dependent sets of columns that the fits have met.
    work
        What the fits have cost, in about nanoseconds.
    """

    def __init__(
        self, regression: StandardForm, goal: SearchGoal, include: np.ndarray, n_best: int
    ) -> None:
        self.regression, self.goal, self.include = regression, goal, include
        n_supports = sum(map(self.n_supports, goal.sizes[:n_best]))
        super().__init__(self._fit, min(n_best, n_supports), sign=-1)
        self.most_columns = int(np.sort(regression.widths)[::-1][: goal.sizes[-1]].sum())
        self.dependent_sets: set[Support] = set()
        self.work = 0.0

    def n_supports(self, k: int) -> int:
        return math.comb(self.regression.n_variables - len(self.include), k - len(self.include))

    def coefficient_range(self, k: int) -> tuple[int, int]:
        """Bound the coefficients of k single columns, if each that is not included adds one.

        The lower end holds for blocks too.
        """
        return max(0, k - len(self.include) + self._n_included), k - self.regression.sum_to_one

    @cached_property
    def _n_included(self) -> int:
        """The fewest coefficients of the included variables, less one if all must sum to one."""
        may_be_unused = self.regression.positive or self.regression.has_coarse
        if may_be_unused or not (self.goal.criterion and len(self.include)):
            return -self.regression.sum_to_one
        return self._refit(self.include).n_coefficients

    def complete(self, chosen: np.ndarray, k: int) -> Support:
        """Return the first k of ``include``, ``chosen`` and the other variables, in that order."""
        members = dict.fromkeys([*self.include.tolist(), *chosen.tolist(), *range(k)])
        return tuple(sorted(list(members)[:k]))

    def give_up(self, sizes: range, n_taken: int, rank: int) -> None:
        """Record that floating-point precision leaves a node's residuals with no bound above 0.

        Its supports have these sizes, and hold ``n_taken`` variables whose columns have this rank.
        """
        for k in sizes:
            least = (
                rank + k - n_taken if self.regression.has_blocks else self.coefficient_range(k)[0]
            )
            self.unranked_bound = min(self.unranked_bound, self.goal.bound(0.0, least, k))

    def _refit(self, support: np.ndarray) -> SupportFit:
        fit = refit(self.regression, self.regression.columns_of(support))
        self.work += 4e5 + 4 * self.regression.observations.n_samples * (len(fit.columns) + 4) ** 2
        if len(fit.dependent):
            self.dependent_sets.add(tuple(fit.dependent.tolist()))
        return fit

    def _fit(self, support: Support) -> SupportFit:
        goal, variables = self.goal, np.array(support, dtype=np.intp)
        fit = self._refit(variables)
        if goal.criterion is None:
            return fit
        needed = np.append(self.regression.variable_of[fit.columns[fit.is_needed]], self.include)
        for j in np.setdiff1d(variables, needed) if len(support) > goal.sizes[0] else ():
            if self._refit(fewer := variables[variables != j]).n_coefficients == fit.n_coefficients:
                self.offer(tuple(fewer.tolist()))  # That takes this support's place.
                return fit._replace(value=math.inf, bound=math.inf)
        counts = fit.n_coefficients, len(support)
        bound = goal.rounded_down(goal.of_loss(fit.bound, *counts))
        return fit._replace(value=goal.of_loss(fit.loss, *counts), bound=bound)
