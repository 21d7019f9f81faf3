"""Choosing the number of variables on held-out samples."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from sparsecert.branching._sizes import HeldOutScores, Split, list_sizes, make_splits
from sparsecert.covariance import scores
from sparsecert.messages._progress import progress_bar
from sparsecert.pca._problem import ComponentProblem
from sparsecert.pca._several import check_sizes, largest_size
from sparsecert.pca._turns import solve_in_turn
from sparsecert.pca._variance import orthonormal_rows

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
    """

    measure, sign = "held-out variance", 1


def cross_validate(
    problem: ComponentProblem,
    n_components: int = 1,
    candidates: Iterable[int] | None = None,
    *,
    cv: int | Iterable[Split] = 5,
    random_state: Any = 0,
    deflation: str = "projection",
    share: float = 1.0,
) -> CrossValidation:
    """Score each size on held-out samples, within ``share`` of what is left of the limits."""
    most = largest_size(problem, n_components, deflation)
    candidates = problem.sizes(most) if candidates is None else candidates
    rising = sorted(set(list_sizes(candidates, "candidates")))
    plans = [check_sizes(problem, n_components, k, deflation, "candidates") for k in rising]
    splits = make_splits(cv, problem.count_samples("cross-validation", 3), random_state)
    budget = problem.budget.share(share)
    budget.progress = False
    table = np.empty((len(rising), len(splits)))
    with progress_bar(problem.budget.progress, "Cross-validating", table.size) as show:
        for f, (train, test) in enumerate(splits):
            fold = problem.on_rows(train)
            bases = []
            starts: list[np.ndarray] = []
            for i, sizes in enumerate(plans):
                done = f * len(plans) + i
                part = budget.share(1 / (table.size - done), nodes=_FOLD_NODES * n_components)
                found = solve_in_turn(fold, sizes, deflation, part, starts)
                starts = [component.support for component in found]
                bases.append(orthonormal_rows(np.array([c.loadings for c in found])))
                show(done + 1)
            table[:, f] = _held_out_variance(fold, bases, test)
            del fold  # Its covariance goes before the next one is built.
    result = CrossValidation(np.array(rising), table, most)
    result.warn_if_largest()
    return result


def _held_out_variance(fold: ComponentProblem, bases: list[np.ndarray], test: np.ndarray) -> Any:
    """Return the mean square of the samples ``test`` in the span of each basis."""
    own, stacked = fold.covariance, np.vstack(bases)
    with fold.budget.paused():
        held_out = scores(fold.data, stacked, own.mean, own.scale, fold.budget, own.fill)[test]
    return (held_out**2).mean(axis=0).reshape(len(bases), -1).sum(axis=1)
