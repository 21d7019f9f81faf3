"""One component under the regression objective: its starts, and the choice of solver."""

from collections.abc import Iterable, Sequence

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance import Matrix
from sparsecert.pca._regression._branch import BranchAndBound
from sparsecert.pca._regression._problem import GainProblem, GainSolver
from sparsecert.runtime._blas import serial_blas
from sparsecert.search import Search

# Tuning: the rows to grow a start from, and the weakest variables that a swap tries to replace.
_N_SEEDS, _N_TRIALS = 4, 8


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


def try_starts(problem: GainProblem, starts: Iterable[np.ndarray]) -> None:
    """Score each start, brought to size k, and some grown from the strongest rows; then swap."""
    strongest = np.argsort(-problem.lists.sums(problem.k - 1, np.square), kind="stable")
    given = [np.asarray(start, dtype=np.intp) for start in starts]
    seen: set[bytes] = set()
    for i, start in enumerate([*given, *strongest[:_N_SEEDS, None]]):
        if i >= len(given) and problem.budget.seconds_left <= 0:
            return
        support = _resize(problem, start, strongest)
        while support.tobytes() not in seen:
            seen.add(support.tobytes())
            support = _swap(problem, support, strongest)


def _rank_additions(problem: GainProblem, support: np.ndarray, likely: np.ndarray) -> np.ndarray:
    """Order the variables by what each would add to a support's gain without the box."""
    rows = problem.cache.rows(support, likely)
    ridge = problem.ridge - 2 * problem.curvature + 1e-9  # It keeps singular blocks invertible.
    inverse = np.linalg.inv(rows[:, support] + ridge * np.eye(len(support)))
    coef, precision = inverse @ rows, inverse.diagonal()[:, None]
    explained = np.einsum("jt,jt->t", coef, rows)
    residual = np.maximum(problem.diagonal + ridge - explained, ridge)
    added = explained + (coef**2 / (precision * (precision * residual + coef**2))).sum(axis=0)
    added[support] = -np.inf
    return np.argsort(-added, kind="stable")


def _resize(problem: GainProblem, start: np.ndarray, likely: np.ndarray) -> np.ndarray:
    """Return k variables with the included ones, cutting a start down or growing it greedily."""
    include, k = problem.include, problem.k
    chosen = np.setdiff1d(start, include)
    chosen = chosen[np.argsort(-problem.caps[chosen], kind="stable")[: k - len(include)]]
    support = np.union1d(include, chosen) if len(include) + len(chosen) else likely[:1]
    while len(support) < k:
        likely = _rank_additions(problem, support, likely)
        count = 1 + len(support) // 16 if problem.budget.seconds_left > 0 else k
        support = np.union1d(support, likely[: min(count, k - len(support))])
    return support


def _swap(problem: GainProblem, support: np.ndarray, likely: np.ndarray) -> np.ndarray:
    """Return the support, with one of its weakest variables replaced if that raises the gain."""
    fit = problem.score(support, likely)
    weakest = support[np.argsort(fit.gains, kind="stable")]
    for leaving in weakest[~np.isin(weakest, problem.include)][:_N_TRIALS]:
        if problem.budget.seconds_left <= 0:
            break
        rest = support[support != leaving]
        likely = _rank_additions(problem, rest, likely)
        trial = np.union1d(rest, likely[:1])
        if likely[0] != leaving and problem.score(trial, likely).value > fit.value + problem.slack:
            return trial
    return support
