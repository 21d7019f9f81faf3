"""One component under the regression objective, by either solver."""

from collections.abc import Iterable, Sequence

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance import Matrix
from sparsecert.pca._regression._branch import BranchAndBound
from sparsecert.pca._regression._problem import GainProblem, GainSolver
from sparsecert.pca._regression._starts import try_starts
from sparsecert.runtime._threads import serial_blas
from sparsecert.search import Search


def begin_regression(
    matrix: Matrix,
    k: int,
    budget: Budget,
    *,
    solver: str,
    ridge: float,
    include: Sequence[int] | np.ndarray = (),
    starts: Iterable[np.ndarray] = (),
) -> GainSolver:
    """Return a search for the k variables of most gain, which has found a good support."""
    fixed = np.unique(np.asarray(include, dtype=np.int64))
    problem = GainProblem(matrix, k, ridge, fixed, budget)
    with serial_blas:
        if k in (len(fixed), matrix.size):  # There is only one support.
            problem.score(fixed if k == len(fixed) else np.arange(k))
            problem.prove(0.0)
        else:
            try_starts(problem, [*starts, Search(matrix, k, budget, include=fixed).support])
    if solver == "branch_and_bound":
        return BranchAndBound(problem)
    from sparsecert.pca._regression._outer import OuterApproximation  # Loads HiGHS.

    return OuterApproximation(problem)
