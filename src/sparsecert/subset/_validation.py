"""Choosing the size by the error on held-out samples."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._folds import Split, make_splits, score_folds
from sparsecert.branching._sizes import USUAL_SIZES, HeldOutScores, check_rule, list_sizes
from sparsecert.messages._errors import phrase, warn
from sparsecert.subset._objective import Design
from sparsecert.subset._problem import Goal, SubsetProblem
from sparsecert.subset._results import Subset
from sparsecert.subset._target import held_out_losses, mean_of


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


def _weights(design: Design, rows: np.ndarray) -> np.ndarray | None:
    return None if design.weights is None else design.weights[rows]


def _score(design: Design, test: np.ndarray, mean: np.ndarray) -> float:
    losses = held_out_losses(design.family, design.y[test], mean)
    return float(np.average(losses, weights=_weights(design, test)))


def _null_score(design: Design, splits: list[Split]) -> float:
    """Return the mean held-out score of the model with no variable."""
    scores = []
    for train, test in splits:
        mean = np.average(design.y[train], axis=0, weights=_weights(design, train))
        mean = mean if design.fit_intercept else mean_of(design.family, np.zeros(1))
        scores.append(_score(design, test, mean))
    return float(np.mean(scores))


def cross_validate(
    problem: SubsetProblem,
    candidates: Iterable[int] | None,
    cv: int | Iterable[Split],
    random_state: Any,
    rule: str = "one_se",
) -> SubsetValidation:
    """Score each size on held-out samples, within half of what is left of the limits."""
    design, rule = problem.unfilled, check_rule(rule)
    splits = _splits(design, cv, random_state)
    if candidates is None:
        fewest = min(problem.on_rows(train).unfilled.n_samples for train, _ in splits)
        most = min(problem.largest, fewest // 2)
        candidates = [max(problem.smallest, min(k, most)) for k in (0, *USUAL_SIZES)]
    listed = list_sizes(candidates, "candidates", 0)
    sizes = sorted({problem.check_size(k, "candidates") for k in listed})
    table = score_folds(
        sizes,
        splits,
        problem.budget.share(0.5),
        on_rows=problem.on_rows,
        fit=SubsetProblem.select,
        score=lambda fold, fits, test: [_score(design, test, fold.predict(f, test)) for f in fits],
    )
    null_score = _null_score(design, splits)
    result = SubsetValidation(
        np.array(sizes), table, len(design.kept), rule, null_score, design.family
    )
    result.warn_if_largest()
    if problem.smallest == 0 < sizes[0] and result.r2.max() < 0:
        warn(phrase("No size predicts as well as no variable at all; add 0 to {candidates}."))
    return result


def predict_held_out(
    problem: SubsetProblem, goal: Goal, cv: int, random_state: Any, budget: Budget
) -> tuple[np.ndarray, SubsetValidation]:
    """Predict each sample from a selection and a fit that were made without its fold.

    Return the means, which are NaN in a fold with no weight, and their scores.
    """
    design = problem.unfilled
    splits, means = _splits(design, cv, random_state), np.full(design.y.shape, np.nan)

    def score(fold: SubsetProblem, fits: list[Subset], test: np.ndarray) -> float:
        means[test] = fold.predict(fits[0], test)
        return _score(design, test, means[test])

    table = score_folds(
        [0],
        splits,
        budget,
        on_rows=problem.on_rows,
        fit=lambda fold, _, part, below: fold.select(goal, part),
        score=score,
    )
    null_score = _null_score(design, splits)
    return means, SubsetValidation(np.zeros(1), table, null_score=null_score, family=design.family)
