"""Choosing the number of variables on held-out samples."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsecert._checks import check_count
from sparsecert._errors import phrase, warn
from sparsecert._frozen import Frozen
from sparsecert._progress import progress_bar
from sparsecert._seeds import as_generator
from sparsecert.covariance import scores
from sparsecert.pca._problem import ComponentProblem
from sparsecert.pca._several import check_sizes, largest_size
from sparsecert.pca._single import list_sizes
from sparsecert.pca._turns import solve_in_turn
from sparsecert.pca._variance import orthonormal_rows

Split = tuple[np.ndarray, np.ndarray]

# Tuning: a fold needs a good support, not a proof, as held-out variance is far noisier than what a
# longer search could add. A limit in nodes, unlike seconds, gives the same choice on any machine.
_FOLD_NODES = 2000


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Frozen):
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

    candidates: np.ndarray
    scores: np.ndarray
    largest_possible: int | None = None

    @property
    def mean(self) -> np.ndarray:
        """Each candidate's mean score over the folds."""
        return self.scores.mean(axis=1)

    @property
    def standard_error(self) -> np.ndarray:
        """The standard error of each mean."""
        return self.scores.std(axis=1, ddof=1) / math.sqrt(self.scores.shape[1])

    @property
    def n_nonzero(self) -> int:
        """The smallest candidate whose mean is within one standard error of the best mean."""
        best = self.mean.argmax()
        good = self.mean >= self.mean[best] - self.standard_error[best]
        return int(self.candidates[good.argmax()])

    @property
    def chose_largest(self) -> bool:
        """Whether the largest of several candidates won, so that a larger size may be better."""
        is_last = len(self.candidates) > 1 and self.n_nonzero == self.candidates[-1]
        return bool(is_last and self.n_nonzero != self.largest_possible)

    def __repr__(self) -> str:
        lines = ["    k  held-out variance  standard error"]
        for k, mean, error in zip(self.candidates, self.mean, self.standard_error, strict=True):
            mark = "  <- chosen" if k == self.n_nonzero else ""
            mark += ", the largest tried" * (bool(mark) and self.chose_largest)
            lines.append(f"{k:5d}  {mean:17.5g}  {error:14.2g}{mark}")
        return "\n".join(lines)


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
    splits = _splits(problem, cv, random_state)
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
            with budget.paused():
                own = fold.covariance
                every = scores(
                    problem.data, np.vstack(bases), own.mean, own.scale, budget, own.fill
                )
            table[:, f] = (every[test] ** 2).mean(axis=0).reshape(len(plans), -1).sum(axis=1)
            del fold, own  # Its covariance goes before the next one is built.
    result = CrossValidation(np.array(rising), table, most)
    if result.chose_largest:
        note = (
            "Cross-validation chose {}, the largest size that it tried; pass larger {candidates}."
        )
        warn(phrase(note, result.n_nonzero))
    return result


def _splits(problem: ComponentProblem, cv: int | Iterable[Split], random_state: Any) -> list[Split]:
    """Return the training and the held-out rows of each fold."""
    n_samples = problem.count_samples("cross-validation", 3)
    rows = np.arange(n_samples)
    if isinstance(cv, Iterable) and not isinstance(cv, str):
        splits = [(np.unique(rows[train]), rows[test]) for train, test in cv]
    else:
        n_folds = check_count(cv, "cv", 2, n_samples, "the number of samples")
        fold_of = as_generator(random_state).permutation(n_samples) % n_folds
        splits = [(rows[fold_of != f], rows[fold_of == f]) for f in range(n_folds)]
    if len(splits) < 2 or any(len(train) < 2 or not len(test) for train, test in splits):
        fault = "{cv} must give at least 2 folds, each with 2 samples to fit and 1 held out; {}."
        raise ValueError(phrase(fault, "pass other folds, or more samples"))
    return splits
