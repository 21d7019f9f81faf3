"""The gain of one support, bracketed from both sides."""

from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.inputs._checks import EPS
from sparsecert.pca._regression._box import solve_box
from sparsecert.runtime._threads import workers

_PARALLEL_FROM = 64  # Tuning: smaller subproblems take less time than handing them to a thread.
_FLOPS_PER_CALL = 2e8  # Tuning: the work between two looks at the clock.


class Regressions(NamedTuple):
    """Row j of ``coef`` regresses a support's j-th variable on the others, and gains ``gains[j]``.

    ``bound`` bounds the support's gain, however inexact the coefficients are.
    """

    coef: np.ndarray
    gains: np.ndarray
    bound: float

    @property
    def value(self) -> float:
        return float(self.gains.sum())


def regress(block: np.ndarray, ridge: float, tolerance: float, budget: Budget) -> Regressions:
    """Solve a support's k subproblems to within ``tolerance`` in all, or until time runs out."""
    k = len(block)
    H = block + ridge * np.eye(k)
    eigenvalues, vectors = np.linalg.eigh(H)
    noise = k * EPS * np.abs(eigenvalues).max() or EPS
    curvature = float(eigenvalues[0] - noise)
    # One inverse gives all k regressions without the box, which are often the answer.
    inverse = (vectors / np.maximum(eigenvalues, noise)) @ vectors.T
    coef = np.clip(-inverse / np.diag(inverse)[:, None], -1, 1)
    np.fill_diagonal(coef, 0)
    max_steps = 30 + 4 * k
    steps_per_call = min(max_steps, max(3 + k // 8, int(_FLOPS_PER_CALL / k**3)))
    late_steps = min(steps_per_call, int(1 + 5 * _FLOPS_PER_CALL / k**4))  # All k take a moment.

    def solve(j: int) -> tuple[float, float]:
        scratch = np.empty((k + 2, k))
        for _ in range(0, max_steps, steps_per_call):
            steps = steps_per_call if budget.seconds_left > 0 else late_steps
            value, upper = solve_box(H, j, coef[j], curvature, tolerance / k, steps, scratch)
            if upper - value <= tolerance / k or budget.seconds_left <= 0:
                break
        return value, upper

    if k < _PARALLEL_FROM:
        results = [solve(j) for j in range(k)]
    else:
        with workers(budget.n_threads) as pool:
            results = list(pool.map(solve, range(k)))
    gains, uppers = np.transpose(results)
    return Regressions(coef, gains, float(uppers.sum()))


def pair_gain(slope: np.ndarray, ridge: float) -> np.ndarray:
    """Return φ: the most of 2·slope·b - ridge·b² over |b| ≤ 1. The ridge may be negative."""
    slope = np.abs(slope)
    b = np.minimum(slope, ridge) / ridge if ridge > 0 else 1.0
    return b * (2 * slope - ridge * b)
