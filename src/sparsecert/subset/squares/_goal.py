"""What a search minimises: the residual at one size, or a criterion over a range of sizes."""

import math

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.subset._objective import SubsetGoal
from sparsecert.subset.squares._regression import StandardForm


class SearchGoal:
    """Converts between residuals in standard units and the values that the user sees.

    Attributes
    ----------
    sizes
        The numbers of variables that a support may have.
    criterion
        None if the value is the penalised loss itself.
    gap_unit
        For a criterion, the number of observations. A difference over this is about a relative
        change of the residual, whatever the units of y.
    """

    def __init__(
        self, regression: StandardForm, sizes: range, criterion: SubsetGoal | None
    ) -> None:
        self._regression, self.sizes, self.criterion = regression, sizes, criterion
        n_observations = regression.observations.n_samples * regression.n_targets
        self.gap_unit = float(n_observations) if criterion else None

    def of_loss(self, loss: float, n_coefficients: int, size: int) -> float:
        return self.criterion.value(loss, n_coefficients, size) if self.criterion else loss

    def value(self, residual: float, n_coefficients: int, size: int) -> float:
        return self.of_loss(self._regression.in_user_units(residual), n_coefficients, size)

    def bound(self, residual: float, n_coefficients: int, size: int) -> float:
        """Return the value rounded down."""
        loss = self._regression.lower_in_user_units(residual)
        return self.rounded_down(self.of_loss(loss, n_coefficients, size))

    def rounded_down(self, value: float) -> float:
        return value - self.error(value) if value < math.inf else value

    def error(self, value: float) -> float:
        """Bound the rounding error of a criterion."""
        # Proof: each term errs by a few EPS of its size, and the logarithm by a few EPS times n. No
        # penalty is above 100 n, so no term is larger than the value and that.
        return 16 * EPS * (abs(value) + 100 * self.gap_unit) if self.gap_unit else 0.0

    def residual_at(self, value: float, n_coefficients: int, size: int) -> float:
        """Invert :meth:`value`."""
        if value == math.inf:
            return value
        loss = self.criterion.loss_at(value, n_coefficients, size) if self.criterion else value
        return self._regression.in_standard_units(loss)

    def levels(self, residual: float, n_coefficients: int) -> np.ndarray:
        """Tabulate the residuals that match the smallest support's value at ``residual``.

        No support with at least k variables and c coefficients beats that value unless its residual
        is below entry [k, c], given that each further variable adds a coefficient. The last column
        stands for any greater c.
        """
        criterion, regression, sizes = self.criterion, self._regression, self.sizes
        if criterion is None:
            return np.full((sizes.stop, 1), residual)
        value = self.value(residual, n_coefficients, sizes[0])
        value += 2 * self.error(value)
        counts = range(min(regression.size, regression.most_rank) + 1)
        multipliers, units = np.array([criterion.logarithm(c) for c in counts]).T
        by_count = np.array([criterion.penalty(c, sizes[0]) for c in counts])
        by_size = np.array([criterion.penalty(0, max(k, sizes[0])) for k in range(sizes.stop)])
        exponents = (value - by_count - (by_size - by_size[0])[:, None]) / multipliers
        table = np.exp(np.minimum(exponents + np.log(units / regression.unit**2), 1.0))
        table[table * regression.unit**2 < criterion.objective.exact_loss * (1 - 1e-12)] = 0
        table = np.maximum.accumulate(table[:, ::-1], axis=1)[:, ::-1] * (1 + 4096 * EPS)
        for k in reversed(range(sizes[-1])):
            table[k] = np.maximum(table[k], np.append(table[k + 1, 1:], table[k + 1, -1]))
        return table
