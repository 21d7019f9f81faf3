"""Least squares as an objective."""

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance.passes._terms import TINY
from sparsecert.subset._objective import Design, Objective, SubsetGoal
from sparsecert.subset.squares._goal import SearchGoal
from sparsecert.subset.squares._observations import Observations
from sparsecert.subset.squares._regression import StandardForm
from sparsecert.subset.squares._search import SubsetSearch


class LeastSquares(Objective):
    """The weighted residual sum of squares. Construction passes over the data."""

    def __init__(self, design: Design, budget: Budget) -> None:
        self.design, Y = design, design.y.reshape(len(design.y), -1)
        seen = Observations(
            design.X, design.names, Y, design.weights, design.fit_intercept, budget, design.rows
        )
        self.regression = regression = StandardForm(seen, design)
        self.null_loss = regression.null_loss
        self.exact_loss = max((16 * regression.target_resolution * regression.unit) ** 2, TINY)

    def begin(
        self, goal: SubsetGoal, budget: Budget, starts: list[np.ndarray], n_best: int
    ) -> SubsetSearch:
        wanted = SearchGoal(self.regression, goal.sizes, goal if goal.criterion else None)
        return SubsetSearch(self.design, self.regression, wanted, budget, starts, n_best)
