"""Choosing the number of variables on held-out samples."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._folds import make_splits, score_folds
from sparsecert.branching._sizes import HeldOutScores, check_rule, list_sizes
from sparsecert.pca._problem import ComponentProblem
from sparsecert.pca._results import Component
from sparsecert.pca._several import orthonormal_rows
from sparsecert.pca._turns import solve_in_turn

# Tuning: a fold needs a good support, not a proof, as held-out variance is far noisier than what a
# longer search could add. A limit in nodes, unlike seconds, gives the same choice on any machine.
_FOLD_NODES = 2000


class CrossValidation(HeldOutScores):
    """Held-out variance at each candidate size, and the size that it selects.

    Attributes
    ----------
    candidates : ndarray of shape (n_candidates,)
        The sizes that were tried, rising.
    scores : ndarray of shape (n_candidates, n_folds)
        The held-out samples' mean square in the span of the components fitted without them.
    largest_possible : int or None
        The largest size that the data allows.
    rule : {"one_se", "best"}
        How ``n_nonzero`` is chosen: the smallest candidate within one ``standard_error`` of the
        best ``mean``, or the one with the best mean.
    """

    measure, sign = "held-out variance", 1


def cross_validate(
    problem: ComponentProblem, candidates: Iterable[int] | None, cv: Any, seed: Any, rule: str
) -> CrossValidation:
    """Score each size on held-out samples, within half of what is left of the limits."""
    check_rule(rule)
    candidates = problem.nearest_sizes() if candidates is None else candidates
    rising = sorted(set(list_sizes(candidates, "candidates")))
    plans = {k: problem.check_sizes(k, "candidates") for k in rising}
    splits = make_splits(cv, problem.count_samples("cross-validation"), seed)

    def fit(fold: ComponentProblem, k: int, part: Budget, below: Any) -> list[Component]:
        part = part.share(nodes=_FOLD_NODES * problem.n_components)
        return solve_in_turn(fold, plans[k], part, [each.support for each in below or ()])

    budget = problem.budget.share(0.5)
    table = score_folds(rising, splits, budget, on_rows=problem.on_rows, fit=fit, score=_held_out)
    result = CrossValidation(np.array(rising), table, problem.largest, rule)
    result.warn_if_largest()
    return result


def _held_out(fold: ComponentProblem, fits: list[list[Component]], test: np.ndarray) -> np.ndarray:
    """Return the mean square of the samples ``test`` in the span of each fit's loadings."""
    bases = np.vstack([orthonormal_rows(np.array([c.loadings for c in fit])) for fit in fits])
    return (fold.score_samples(bases)[test] ** 2).mean(axis=0).reshape(len(fits), -1).sum(axis=1)
