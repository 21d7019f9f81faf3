"""Choosing the size by the error on held-out samples."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._folds import Split, make_splits, score_folds
from sparsecert.branching._sizes import USUAL_SIZES, HeldOutScores, check_rule, list_sizes
from sparsecert.messages._errors import phrase, warn
from sparsecert.subset._objective import Design
from sparsecert.subset._problem import Goal, SubsetProblem
from sparsecert.subset._results import Subset, mean_of

# Tuning: held-out means stay this far inside their range, as in glmnet, so that one sample that a
# separated fit gets wrong cannot decide the size by itself.
_MARGIN = 1e-5


@dataclass(frozen=True, repr=False, eq=False)
class SubsetValidation(HeldOutScores):
    """Held-out error at each candidate size, and the size that it selects.

    Attributes
    ----------
    candidates : ndarray of shape (n_candidates,)
        The sizes that were tried, rising.
    scores : ndarray of shape (n_candidates, n_folds)
        The held-out samples' mean squared error or mean deviance, under the fit that was made
        without them.
    null_score : float
        The mean score of the model with no variable.
    family : {"gaussian", "binomial", "poisson"}
    rule : {"one_se", "best"}
        Whether the smallest size within one standard error of the best is selected, or the best.
    largest_possible : int or None
        The greatest size that the data allow, which may lie beyond the candidates.
    """

    null_score: float = np.nan
    family: str = "gaussian"
    sign = -1

    @property
    def measure(self) -> str:  # type: ignore[override]
        """What the scores are."""
        return "held-out error" if self.family == "gaussian" else "held-out deviance"

    @property
    def r2(self) -> np.ndarray:
        """Each candidate's held-out R²: one less its mean score over that of no variable."""
        return 1 - self.mean / self.null_score if self.null_score else np.zeros(len(self.mean))

    def __repr__(self) -> str:
        lines = super().__repr__().splitlines()
        figures, end = [f"{'R2':>8}", *(f"{r2:z8.3f}" for r2 in self.r2)], len(lines[0])
        return "\n".join(a[:end] + b + a[end:] for a, b in zip(lines, figures, strict=True))


def _splits(design: Design, cv: int | Iterable[Split], random_state: Any) -> list[Split]:
    """Return the folds that have some weight on both sides. Two classes are dealt evenly."""
    strata = design.y if design.family == "binomial" else None
    splits = make_splits(cv, len(design.y), random_state, strata)
    if (weights := design.weights) is not None:
        splits = [pair for pair in splits if all(weights[rows].any() for rows in pair)]
    if len(splits) < 2:
        raise ValueError(phrase("{sample_weight} is zero on all but one fold; pass another {cv}."))
    return splits


def _score(design: Design, test: np.ndarray, mean: np.ndarray) -> float:
    """Return the held-out samples' mean deviance, or mean squared error over the targets."""
    y, weights = design.y[test], None if design.weights is None else design.weights[test]
    if design.family == "gaussian":
        losses = (np.abs(y - mean) ** 2).reshape(len(y), -1).mean(axis=1)
    elif design.family == "binomial":
        losses = -2 * np.log(np.maximum(np.where(y > 0, mean, 1 - mean), _MARGIN))
    else:
        mean = np.clip(mean, _MARGIN * (y.mean() or 1.0), (y.max() or 1.0) / _MARGIN)
        losses = 2 * (y * np.log(np.where(y > 0, y, 1) / mean) - y + mean)
    return float(np.average(losses, weights=weights))


def _validate(
    problem: SubsetProblem, goals: list[Any], splits: list[Split], budget: Budget, rule: str
) -> tuple[np.ndarray, SubsetValidation]:
    """Return each sample's held-out mean under the last goal, and the scores of all the goals."""
    design, null_scores = problem.design, []
    means = np.full(design.y.shape, np.nan, np.result_type(design.X.dtype, design.y.dtype, float))

    def score(fold: SubsetProblem, fits: list[Subset], test: np.ndarray) -> list[float]:
        train, null = fold.design.counted, mean_of(design.family, np.zeros(1))
        if design.fit_intercept:
            weights = None if design.weights is None else design.weights[train]
            null = np.average(design.y[train], axis=0, weights=weights)
        null_scores.append(_score(design, test, null))
        predictions = [fold.predict(fit, test) for fit in fits]
        means[test] = predictions[-1]
        return [_score(design, test, each) for each in predictions]

    on_rows, select = problem.on_rows, SubsetProblem.select
    table = score_folds(goals, splits, budget, on_rows=on_rows, fit=select, score=score)
    sizes, null_score = np.array(goals), float(np.mean(null_scores))
    return means, SubsetValidation(sizes, table, len(design.kept), rule, null_score, design.family)


def cross_validate(
    problem: SubsetProblem,
    candidates: Iterable[int] | None,
    cv: int | Iterable[Split],
    random_state: Any,
    rule: str,
) -> SubsetValidation:
    """Score each size on held-out samples, within half of what is left of the limits."""
    design, possible, rule = problem.design, problem.sizes(), check_rule(rule)
    splits = _splits(design, cv, random_state)
    if candidates is None:
        fewest = min(replace(design, rows=train).n_samples for train, _ in splits)
        most = min(possible[-1], fewest // 2)
        candidates = [max(possible[0], min(k, most)) for k in (0, *USUAL_SIZES)]
    listed = list_sizes(candidates, "candidates", 0)
    sizes = sorted({problem.check_size(k, "candidates") for k in listed})
    result = _validate(problem, sizes, splits, problem.budget.share(0.5), rule)[1]
    result.warn_if_largest()
    if possible[0] == 0 < sizes[0] and result.r2.max() < 0:
        warn(phrase("No size predicts as well as no variable at all; add 0 to {candidates}."))
    return result


def predict_held_out(
    problem: SubsetProblem, goal: Goal, cv: int, random_state: Any, budget: Budget
) -> tuple[np.ndarray, SubsetValidation]:
    """Return means fitted without each sample's fold (NaN if it has no weight), and the scores."""
    return _validate(problem, [goal], _splits(problem.design, cv, random_state), budget, "best")
