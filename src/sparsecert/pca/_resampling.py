"""Fits to subsets of the samples: choosing k, and seeing how stable a support is."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert._checks import check_count
from sparsecert._errors import phrase
from sparsecert._frozen import Frozen
from sparsecert._progress import progress_bar
from sparsecert._seeds import as_generator
from sparsecert._variables import Names, pick_names
from sparsecert._wording import format_rows
from sparsecert.covariance import scores
from sparsecert.pca._problem import ComponentProblem, prepare
from sparsecert.pca._results import largest_first
from sparsecert.pca._several import check_sizes, largest_size, orthonormal_rows
from sparsecert.pca._single import list_sizes
from sparsecert.pca._turns import solve_in_turn

if TYPE_CHECKING:
    import pandas as pd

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
    """

    candidates: np.ndarray
    scores: np.ndarray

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

    def __repr__(self) -> str:
        lines = ["    k  held-out variance  standard error"]
        for k, mean, error in zip(self.candidates, self.mean, self.standard_error, strict=True):
            mark = "  <- chosen" if k == self.n_nonzero else ""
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
    if candidates is None:
        candidates = problem.sizes(largest_size(problem, n_components, deflation))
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
                mean, scale = fold.covariance.mean, fold.covariance.scale
                held_out = scores(problem.data, np.vstack(bases), mean, scale, budget)[test]
            table[:, f] = (held_out**2).mean(axis=0).reshape(len(plans), -1).sum(axis=1)
            del fold  # Its covariance goes before the next one is built.
    return CrossValidation(np.array(rising), table)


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


@dataclass(frozen=True, repr=False, eq=False)
class Selection(Frozen):
    """How often each variable was chosen in random halves of the samples.

    Attributes
    ----------
    frequency : ndarray of shape (n_features,)
        The share of the resamples in which the variable had a nonzero loading.
    names : tuple or None
        The names of all the variables, or None where the input had none.
    n_resamples : int
        The resamples that were fitted: fewer than asked only if the callback stopped the call.
    n_proved : int
        The resamples whose components were all proved optimal.
    """

    frequency: np.ndarray
    names: Names
    n_resamples: int
    n_proved: int

    def _ranked(self) -> tuple[list[Any], np.ndarray]:
        order = largest_first(self.frequency)[: np.count_nonzero(self.frequency)]
        return list(pick_names(self.names, order) or order.tolist()), self.frequency[order]

    def table(self) -> "pd.Series":
        """Return the frequencies of the variables that were ever chosen, largest first."""
        import pandas as pd

        labels, frequency = self._ranked()
        return pd.Series(frequency, index=labels, name="frequency")

    def __repr__(self) -> str:
        rows = [(label, f"{share:4.0%}") for label, share in zip(*self._ranked(), strict=True)]
        title = f"Selection in {self.n_resamples} resamples, {self.n_proved} proved optimal"
        return "\n".join([title, *format_rows(rows)])


def selection_frequency(
    X: Any,
    n_nonzero: int | Iterable[int],
    *,
    n_components: int = 1,
    deflation: str = "projection",
    n_resamples: int = 50,
    random_state: Any = 0,
    **options: Any,
) -> Selection:
    """Count how often each variable is chosen when the samples are redrawn.

    A certificate is about the data in hand. This shows which variables would survive a new
    sample. Each resample is a random half of the rows, drawn without replacement, and centred and
    scaled on its own.

    Parameters
    ----------
    X : array, DataFrame, SciPy sparse array, memory map or Dask array
        Samples by features.
    n_nonzero : int or sequence of int
        One count, or one for each component.
    n_components : int, default 1
        With several, a variable counts when any of them uses it.
    deflation : {"projection", "disjoint"}, default "projection"
        As for :class:`SparsePCA`.
    n_resamples : int, default 50
        The number of halves to fit.
    random_state : int, Generator or None, default 0
        The seed of the draws.
    **options
        Any keyword of :func:`sparse_pca`. One ``time_limit`` covers all the resamples.

    Returns
    -------
    Selection
        Each variable's ``frequency``, and ``table()`` to rank them by name.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsecert as sc
    >>> X = np.random.default_rng(0).standard_normal((200, 5))
    >>> X[:, 3] += 2 * X[:, 1]
    >>> sc.selection_frequency(X, 2, n_resamples=10).frequency.tolist()
    [0.0, 1.0, 0.0, 1.0, 0.0]
    """
    return count_selections(
        prepare(X, **options),
        n_nonzero,
        n_components,
        n_resamples=n_resamples,
        random_state=random_state,
        deflation=deflation,
    )


def count_selections(
    problem: ComponentProblem,
    n_nonzero: int | Iterable[int] | None,
    n_components: int = 1,
    *,
    n_resamples: int = 50,
    random_state: Any = 0,
    deflation: str = "projection",
    share: float = 1.0,
) -> Selection:
    """Fit random halves of the samples, within ``share`` of what is left of the limits."""
    sizes = check_sizes(problem, n_components, n_nonzero, deflation)
    n_resamples = check_count(n_resamples, "n_resamples")
    n_samples = problem.count_samples("resampling", 3)
    rng = as_generator(random_state)
    budget = problem.budget.share(share)
    budget.progress = False
    counts = np.zeros(problem.covariance.matrix.size)
    n_proved = 0
    with progress_bar(problem.budget.progress, "Resampling", n_resamples) as show:
        for done in range(n_resamples):
            rows = np.sort(rng.permutation(n_samples)[: (n_samples + 1) // 2])
            part = budget.share(1 / (n_resamples - done))
            # No start comes from another resample: it would make a support look more stable.
            found = solve_in_turn(problem.on_rows(rows), sizes, deflation, part)
            counts += np.any([component.loadings for component in found], axis=0)
            n_proved += all(component.certificate.status == "optimal" for component in found)
            show(done + 1)
            if budget.stop == "stopped":
                break
    return Selection(counts / (done + 1), problem.covariance.names, done + 1, n_proved)
