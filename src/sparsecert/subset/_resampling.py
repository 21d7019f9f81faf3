"""How stable a best subset is when the samples are redrawn."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._resampling import resample
from sparsecert.inputs._variables import Names
from sparsecert.messages._errors import phrase
from sparsecert.messages._wording import format_rows, listing, printable
from sparsecert.models._frozen import Frozen
from sparsecert.subset._prepare import prepare
from sparsecert.subset._problem import Goal, SubsetProblem
from sparsecert.subset._results import Subset

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class SubsetSelection(Frozen):
    """What the selection gave when it was repeated on bootstrap samples.

    Attributes
    ----------
    frequency : ndarray of shape (n_features,)
        The share of the resamples in which each column of X was chosen.
    interval : ndarray of shape (n_terms, 2) or (n_terms, n_targets, 2)
        The middle 95% of each term's coefficients, with 0 wherever it was not chosen. An end is
        infinite under frequent separation. Complex coefficients count by their magnitudes.
    fit : Subset
        The fit to all the samples, whose ``terms`` and ``coef`` line up with ``interval``.
    support_frequency : float
        The share of the resamples that chose exactly that fit's support.
    n_resamples : int
        The resamples that were fitted: fewer than asked if a limit or the callback ended the call.
    n_proved : int
        The resamples whose subset was proved optimal.
    """

    frequency: np.ndarray
    interval: np.ndarray
    fit: Subset
    support_frequency: float
    n_resamples: int
    n_proved: int

    @property
    def names(self) -> Names:
        """The names of all X's columns, or None where the input had none."""
        return self.fit.names

    def _ranked(self) -> list[tuple[Any, float]]:
        order = np.argsort(-self.frequency, kind="stable")[: np.count_nonzero(self.frequency)]
        return [(self.names[j] if self.names else j, self.frequency[j]) for j in order.tolist()]

    def table(self) -> "pd.Series":
        """Return the frequencies of the columns that were ever chosen, largest first.

        Returns
        -------
        Series
        """
        import pandas as pd

        ranked = self._ranked()
        labels, shares = [label for label, _ in ranked], [share for _, share in ranked]
        return pd.Series(shares, labels, dtype=float, name="frequency")

    def summary(self) -> "pd.DataFrame":
        """Return the summary of the fit to all the samples, with what the resamples add.

        Returns
        -------
        DataFrame
            With each term's ``frequency`` and, for one target, the ``lower`` and ``upper`` end of
            its coefficient's interval.
        """
        table, terms = self.fit.summary(), self.fit.chosen_terms
        columns = {"frequency": self.frequency[self.fit.term_columns[terms]]}
        if self.interval.ndim == 2:
            columns |= {"lower": self.interval[terms, 0], "upper": self.interval[terms, 1]}
        above = [np.nan] * (len(table) - len(terms))  # The intercept's row.
        return table.assign(**{name: [*above, *values] for name, values in columns.items()})

    def __repr__(self) -> str:
        chosen = listing(self.fit.features or self.fit.support, 10, printable) or "no variable"
        rows = [(label, f"{share:4.0%}") for label, share in self._ranked()]
        title = f"Selection in {self.n_resamples} resamples, {self.n_proved} proved optimal"
        again = f"{self.support_frequency:.0%} chose exactly what all the samples do: {chosen}"
        return "\n".join([title, *format_rows(rows), again])


def resample_subsets(
    X: Any, y: Any, n_nonzero: Any, *, n_resamples: int, random_state: Any, **options: Any
) -> SubsetSelection:
    """Do the work of :func:`selection_frequency` where there is a target."""
    problem = prepare(X, y, **options)
    goal = problem.check_goal(n_nonzero)
    fit = problem.solve(goal, problem.budget.share(0.25))
    return bootstrap(problem, goal, fit, n_resamples, random_state, problem.budget)


def bootstrap(
    problem: SubsetProblem, goal: Goal, fit: Subset, n_resamples: int, seed: Any, budget: Budget
) -> SubsetSelection:
    """Repeat the selection that gave ``fit`` on samples drawn with replacement."""
    counted = problem.design.counted
    if len(counted) < 3:
        raise ValueError(phrase("{X} has too few samples to resample; pass at least 3."))

    def select(rows: np.ndarray, part: Budget) -> tuple[Subset, np.ndarray]:
        # The fit to all the samples is no start here: it would make its support look more stable.
        redrawn = problem.resampled(counted[rows])
        found = redrawn.solve(goal, part)
        return found, _chosen_coefficients(found, redrawn.design.X)

    counts, n_same, n_proved, draws = np.zeros(problem.terms.size), 0, 0, []
    settings = {"n_resamples": n_resamples, "random_state": seed, "bootstrap": True}
    for found, coef in resample(select, len(counted), budget, **settings):
        counts[found.support] += 1
        n_same += np.array_equal(found.support, fit.support)
        n_proved += found.certificate.status == "optimal"
        draws.append((found.chosen_terms, coef))
    n_done, interval = len(draws), _interval(draws, fit.coef.shape)
    return SubsetSelection(counts / n_done, interval, fit, n_same / n_done, n_done, n_proved)


def _chosen_coefficients(fit: Subset, X: Any) -> np.ndarray:
    """Return the chosen terms' coefficients, with NaN where a resample lacks a factor's level."""
    coef = np.abs(fit.coef) if fit.coef.dtype.kind == "c" else fit.coef.copy()
    coef[list(fit.diverging)] = np.copysign(np.inf, coef[list(fit.diverging)])
    for j in set(fit.support.tolist()) & set(factors := fit.factors or {}):
        dummies = X[:, terms := np.flatnonzero(fit.term_columns == j)]
        lacks_reference = factors[j].has_reference and dummies.any(axis=1).all()
        coef[terms[~dummies.any(axis=0) | lacks_reference]] = np.nan
    return coef[fit.chosen_terms]


def _interval(draws: list[tuple[np.ndarray, np.ndarray]], shape: tuple[int, ...]) -> np.ndarray:
    """Return the percentile intervals, from each resample's chosen terms and coefficients."""
    used = np.unique(np.concatenate([terms for terms, _ in draws]))
    table = np.zeros((len(draws), len(used), *shape[1:]))
    for row, (terms, coef) in zip(table, draws, strict=True):
        row[np.searchsorted(used, terms)] = coef
    ordered = np.sort(table, axis=0)  # NaN goes last.
    last = np.maximum((~np.isnan(table)).sum(axis=0, keepdims=True) - 1, 0)
    interval = np.zeros((*shape, 2))
    for end, place in enumerate((last // 40, last - last // 40)):  # Rounded outwards.
        interval[used, ..., end] = np.take_along_axis(ordered, place, axis=0)[0]
    return interval
