"""Choosing the size by the error on held-out samples."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from sparsecert.branching._sizes import USUAL_SIZES, HeldOutScores, Split, list_sizes, make_splits
from sparsecert.messages._errors import phrase
from sparsecert.messages._progress import progress_bar
from sparsecert.subset._problem import SubsetProblem

# Tuning: a fold needs a good support, not a proof. A limit in work, unlike one in seconds, gives
# the same choice on any machine.
_FOLD_WORK = 5e7


class SubsetValidation(HeldOutScores):
    """Held-out error at each candidate size, and the size that it selects.

    Attributes
    ----------
    candidates : ndarray of shape (n_candidates,)
        The sizes that were tried, rising.
    scores : ndarray of shape (n_candidates, n_folds)
        The held-out samples' mean squared error, under the fit that was made without them.
    """

    measure, sign = "held-out error", -1


def cross_validate(
    problem: SubsetProblem,
    candidates: Iterable[int] | None,
    cv: int | Iterable[Split],
    random_state: Any,
) -> SubsetValidation:
    """Score each size on held-out samples, within half of what is left of the limits."""
    splits = make_splits(cv, len(problem.y), random_state)
    weights = np.ones(len(problem.y)) if problem.weights is None else problem.weights
    splits = [pair for pair in splits if all(weights[rows].any() for rows in pair)]
    if len(splits) < 2:
        raise ValueError(phrase("{sample_weight} is zero on all but one fold; pass another {cv}."))
    if candidates is None:
        fewest = min(int(np.count_nonzero(weights[train])) for train, _ in splits)
        most = min(len(problem.kept), fewest // 2)
        candidates = [max(1, len(problem.include), min(k, most)) for k in USUAL_SIZES]
    listed = list_sizes(candidates, "candidates")
    sizes = sorted({problem.check_size(k, "candidates") for k in listed})
    budget = problem.budget.share(0.5)
    budget.progress = False
    table = np.empty((len(sizes), len(splits)))
    with progress_bar(problem.budget.progress, "Cross-validating", table.size) as show:
        for f, (train, test) in enumerate(splits):
            fold = problem.on_rows(train)
            starts: list[np.ndarray] = []
            for i, k in enumerate(sizes):
                done = f * len(sizes) + i
                part = budget.share(1 / (table.size - done))
                search = fold.begin(k, part, starts)
                search.work_limit = _FOLD_WORK
                fit = fold.finish(search, part)
                starts = [fit.support]
                with budget.paused():
                    errors = (problem.y[test] - fit.predict(problem.X)[test]).reshape(len(test), -1)
                table[i, f] = np.average((errors**2).mean(axis=1), weights=weights[test])
                show(done + 1)
    result = SubsetValidation(np.array(sizes), table, len(problem.kept))
    result.warn_if_largest()
    return result
