"""Least squares as an objective."""

from collections.abc import Sequence

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance.passes._terms import TINY
from sparsecert.subset._objective import Criterion, Design, Objective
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
        self,
        goal: int | Criterion,
        budget: Budget,
        starts: Sequence[np.ndarray] = (),
        n_best: int = 1,
    ) -> SubsetSearch:
        design, regression = self.design, self.regression
        if isinstance(goal, Criterion):
            smallest = max(len(design.include), int(design.sum_to_one))
            wanted = SearchGoal(regression, range(smallest, goal.max_nonzero + 1), goal)
        else:
            wanted = SearchGoal(regression, range(goal, goal + 1), None)
        given = [np.searchsorted(design.kept, start) for start in starts]
        return SubsetSearch(design, regression, wanted, budget, given, n_best)
