"""What a search minimises, the best supports so far, and how a proof adds to them."""

import math
from functools import cached_property

import numpy as np

from sparsecert.branching._incumbent import Incumbent, Support
from sparsecert.branching._ladder import LevelProof
from sparsecert.inputs._checks import EPS
from sparsecert.subset._objective import SubsetGoal
from sparsecert.subset.squares._refit import SupportFit, refit
from sparsecert.subset.squares._regression import StandardForm


def top(values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the ``count`` largest values, largest first."""
    is_all = count >= len(values)
    some = np.arange(len(values)) if is_all else np.argpartition(-values, count)[:count]
    return some[np.argsort(-values[some], kind="stable")]


class SubsetIncumbent(Incumbent[SupportFit]):
    """The ``n_best`` supports of a goal, each fitted to the data.

    It also converts between residuals, which are in standard units, and the goal's values.
    """

    def __init__(self, regression: StandardForm, goal: SubsetGoal, n_best: int) -> None:
        self.regression, self.goal, self.include = regression, goal, regression.design.required
        n_supports = sum(map(self.n_supports, goal.sizes[:n_best]))
        super().__init__(self._fit, min(n_best, n_supports), sign=-1)
        self.most_columns = int(np.sort(regression.widths)[::-1][: goal.sizes[-1]].sum())
        self.dependent_sets: set[Support] = set()  # The small ones that the fits have met.
        self.work = 0.0  # Of the fits.

    def value_of(self, residual: float, n_coefficients: int, size: int) -> float:
        return self.goal.value(self.regression.in_user_units(residual), n_coefficients, size)

    def bound_of(self, residual: float, n_coefficients: int, size: int) -> float:
        """Return the value rounded down."""
        value = self.goal.value(self.regression.lower_in_user_units(residual), n_coefficients, size)
        return value - self.error(value)

    def residual_at(self, value: float, n_coefficients: int, size: int) -> float:
        """Invert :meth:`value_of`."""
        return self.regression.in_standard_units(self.goal.loss_at(value, n_coefficients, size))

    def error(self, value: float) -> float:
        """Bound the rounding error of a criterion."""
        # Proof: each term errs by a few EPS of its size, and the logarithm by a few EPS times n. No
        # penalty is above 100 n, so no term is larger than the value and that.
        n = self.goal.gap_unit
        return 16 * EPS * (abs(value) + 100 * n) if n and value < math.inf else 0.0

    def levels(self, residual: float, sizes: range) -> np.ndarray:
        """Tabulate the residuals that match the smallest support's value at ``residual``.

        No support with at least k variables and c coefficients beats that value unless its residual
        is below entry [k, c], given that each further variable adds a coefficient. The last column
        stands for any greater c.
        """
        goal, regression, smallest = self.goal, self.regression, sizes[0]
        if not (goal.criterion and regression.has_blocks):
            return np.full((sizes.stop, 1), residual)
        value = self.value_of(residual, self.coefficient_range(smallest)[0], smallest)
        value += 2 * self.error(value)
        counts = range(regression.most_rank + 1)
        multipliers, units = np.array([goal.logarithm(c) for c in counts]).T
        by_count = np.array([goal.penalty(c, smallest) for c in counts])
        by_size = np.array([goal.penalty(0, max(k, smallest)) for k in range(sizes.stop)])
        exponents = (value - by_count - (by_size - by_size[0])[:, None]) / multipliers
        table = np.exp(np.minimum(exponents + np.log(units / regression.unit**2), 1.0))
        table[table * regression.unit**2 < goal.objective.exact_loss * (1 - 1e-12)] = 0
        table = np.maximum.accumulate(table[:, ::-1], axis=1)[:, ::-1] * (1 + 4096 * EPS)
        for k in reversed(range(sizes[-1])):
            table[k] = np.maximum(table[k], np.append(table[k + 1, 1:], table[k + 1, -1]))
        return table

    def n_supports(self, k: int) -> int:
        return math.comb(len(self.regression.widths) - len(self.include), k - len(self.include))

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
        has_blocks = self.regression.has_blocks
        for k in sizes:
            least = rank + k - n_taken if has_blocks else self.coefficient_range(k)[0]
            self.unranked_bound = min(self.unranked_bound, self.bound_of(0.0, least, k))

    def _refit(self, support: np.ndarray) -> SupportFit:
        fit = refit(self.regression, self.regression.columns_of(support))
        self.work += 4e5 + 4 * self.regression.design.n_samples * (len(fit.columns) + 4) ** 2
        if len(fit.dependent):
            self.dependent_sets.add(tuple(fit.dependent.tolist()))
        return fit

    def _fit(self, support: Support) -> SupportFit:
        goal, variables = self.goal, np.array(support, dtype=np.intp)
        fit = self._refit(variables)
        if len(support) > goal.sizes[0]:
            needed = self.regression.variable_of[fit.columns[fit.is_needed]]
            for j in np.setdiff1d(variables, np.append(needed, self.include)):
                fewer = variables[variables != j]
                if self._refit(fewer).n_coefficients == fit.n_coefficients:
                    self.offer(tuple(fewer.tolist()))  # That takes this support's place.
                    return fit._replace(value=math.inf, bound=math.inf)
        counts = fit.n_coefficients, len(support)
        value, bound = goal.value(fit.loss, *counts), goal.value(fit.bound, *counts)
        return fit._replace(value=value, bound=bound - self.error(bound))


class ResidualProof(LevelProof):
    """A proof in progress that the supports of size k have residuals above a level.

    It leaves out those that it gives the incumbent. ``proved`` is the highest level so far.
    """

    proved = 0.0

    def __init__(self, incumbent: SubsetIncumbent, k: int) -> None:
        self._incumbent, self._regression, self._k = incumbent, incumbent.regression, k

    def _refit(self, chosen: np.ndarray, size: int | None = None) -> None:
        """Give the incumbent a support that cannot be pruned, of k variables by default."""
        before = self._incumbent.work
        self._incumbent.offer(self._incumbent.complete(chosen, self._k if size is None else size))
        self.work += 1e4 + self._incumbent.work - before
