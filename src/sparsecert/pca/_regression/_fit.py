"""One component under the regression objective, by either solver."""

from collections.abc import Iterable, Sequence

import numpy as np

from sparsecert._certificate import Certificate
from sparsecert.branching._budget import Budget
from sparsecert.covariance import Matrix
from sparsecert.messages._errors import phrase
from sparsecert.pca._regression._branch import BranchAndBound
from sparsecert.pca._regression._loadings import estimate_loadings
from sparsecert.pca._regression._problem import GainProblem, GainSolver
from sparsecert.pca._regression._starts import try_starts
from sparsecert.runtime._threads import serial_blas
from sparsecert.search import Search


def fit_regression(
    matrix: Matrix,
    k: int,
    budget: Budget,
    *,
    solver: str,
    ridge: float,
    include: Sequence[int] | np.ndarray = (),
    starts: Iterable[np.ndarray] = (),
) -> tuple[np.ndarray, np.ndarray, Certificate]:
    """Return the k variables of most gain, the unit loadings on them, and the certificate."""
    if k < 2:
        fault = (
            "{n_nonzero} is too small for the regression objective, which regresses each chosen "
            "variable on the others; pass at least 2, or use {objective}."
        )
        raise ValueError(phrase(fault, n_nonzero=k, objective="variance"))
    fixed = np.unique(np.asarray(include, dtype=np.int64))
    problem = GainProblem(matrix, k, ridge, fixed, budget)
    with serial_blas:
        if k in (len(fixed), matrix.size):  # There is only one support.
            problem.score(fixed if k == len(fixed) else np.arange(k))
            problem.prove(0.0)
        else:
            try_starts(problem, [*starts, Search(matrix, k, budget, include=fixed).support])
        certificate = _solver(solver, problem).certify(budget, "regression")
        loadings = estimate_loadings(problem.block, problem.ridge, problem.best)
    return problem.support, loadings, certificate


def _solver(name: str, problem: GainProblem) -> GainSolver:
    if name == "branch_and_bound":
        return BranchAndBound(problem)
    from sparsecert.pca._regression._outer import OuterApproximation  # Loads HiGHS.

    return OuterApproximation(problem)
