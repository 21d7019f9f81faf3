"""The folds of cross-validation, and the one loop over them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from sparsecert.branching._budget import Budget
from sparsecert.inputs._checks import check_count
from sparsecert.inputs._seeds import as_generator
from sparsecert.messages._errors import phrase
from sparsecert.messages._progress import progress_bar

Split = tuple[np.ndarray, np.ndarray]  # The training rows and the held-out rows.

_Fold = TypeVar("_Fold")
_Fit = TypeVar("_Fit")


def apply_splitter(cv: Any, n_samples: int, y: Any, groups: Any) -> int | Iterable[Split]:
    """Return an estimator's ``cv`` as a number of folds, or as the folds themselves."""
    if hasattr(cv, "get_n_splits"):
        return cv.split(np.zeros((n_samples, 1)), y, groups)
    return 5 if cv is None else cv


def make_splits(
    cv: int | Iterable[Split], n_samples: int, random_state: Any, strata: np.ndarray | None = None
) -> list[Split]:
    """Return the folds. Given a count, it spreads each label of ``strata`` evenly over them."""
    rows = np.arange(n_samples)
    if isinstance(cv, Iterable) and not isinstance(cv, str):
        splits = [(np.unique(rows[train]), rows[test]) for train, test in cv]
    else:
        n_folds = check_count(cv, "cv", 2, n_samples, f"n_samples={n_samples}")
        place = as_generator(random_state).permutation(n_samples)
        if strata is not None:
            place[np.lexsort((place, strata))] = rows
        fold_of = place % n_folds
        splits = [(rows[fold_of != f], rows[fold_of == f]) for f in range(n_folds)]
    if len(splits) < 2 or any(len(train) < 2 or not len(test) for train, test in splits):
        fault = "{cv} must give at least 2 folds, each with 2 samples to fit and 1 held out; {}."
        raise ValueError(phrase(fault, "pass other folds, or more samples"))
    return splits


def score_folds(
    sizes: Sequence[int],
    splits: Sequence[Split],
    budget: Budget,
    *,
    on_rows: Callable[[np.ndarray], _Fold],
    fit: Callable[[_Fold, int, Budget, _Fit | None], _Fit],
    score: Callable[[_Fold, list[_Fit], np.ndarray], ArrayLike],
) -> np.ndarray:
    """Return the held-out scores, with the rising ``sizes`` in rows and the folds in columns.

    Parameters
    ----------
    budget
        Shared evenly among the fits. Each passes on what it does not use.
    on_rows
        ``on_rows(train)`` returns the problem on a fold's training rows.
    fit
        ``fit(fold, k, budget, below)`` fits one size, which may be 0. ``below`` is the fold's fit
        at the size before, or None.
    score
        ``score(fold, fits, test)`` returns a number for each fit. It is not timed.
    """
    table = np.empty((len(sizes), len(splits)))
    with progress_bar(budget.progress, "Cross-validating", table.size) as show:
        for f, (train, test) in enumerate(splits):
            fold = on_rows(train)
            fits: list[_Fit] = []
            for done, k in enumerate(sizes, f * len(sizes)):
                part = budget.share(1 / (table.size - done))
                part.progress = False
                fits.append(fit(fold, k, part, fits[-1] if fits else None))
                show(done + 1)
            with budget.paused():
                table[:, f] = score(fold, fits, test)
            del fold  # Free its matrix before the next one is built.
    return table
