"""A checked best subset problem, and the one way to solve it."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sparsecert._runners_up import RunnerUp
from sparsecert.branching._budget import Budget, budget_from
from sparsecert.branching._sizes import check_includes
from sparsecert.inputs._arrays import (
    as_matrix,
    as_numbers,
    check_finite,
    column_names,
    table_values,
)
from sparsecert.inputs._checks import check_amount, check_count
from sparsecert.inputs._variables import Columns, Names, Variables, pick_names
from sparsecert.messages._errors import argument, phrase
from sparsecert.messages._wording import counted
from sparsecert.subset._observations import Observations
from sparsecert.subset._refit import Fit
from sparsecert.subset._regression import Regression
from sparsecert.subset._results import Subset, information_criterion
from sparsecert.subset._search import SubsetSearch


@dataclass(frozen=True, eq=False)
class SubsetProblem:
    """Everything about one call but the size.

    ``kept``, ``include`` and ``start`` are sorted positions among all the variables. The ``kept``
    ones may be chosen. Only the sorted ``rows`` of the samples count, if they are given.
    """

    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    names: Names
    target_names: Names
    kept: np.ndarray
    include: np.ndarray
    start: np.ndarray
    fit_intercept: bool
    ridge: float
    positive: bool
    sum_to_one: bool
    n_best: int
    budget: Budget
    rows: np.ndarray | None = None

    @cached_property
    def regression(self) -> Regression:
        """The standard form. The first use passes over the data."""
        Y = self.y.reshape(len(self.y), -1)
        with self.budget.paused():
            seen = Observations(
                self.X, self.names, Y, self.weights, self.fit_intercept, self.budget, self.rows
            )
            return Regression(
                seen,
                self.kept,
                ridge=self.ridge,
                positive=self.positive,
                sum_to_one=self.sum_to_one,
            )

    def on_rows(self, rows: np.ndarray) -> "SubsetProblem":
        """Return the problem on some of the samples."""
        return replace(self, rows=rows, n_best=1)

    def check_size(self, value: Any, name: str = "n_nonzero") -> int:
        """Return ``value`` if a support can have that many variables."""
        why = phrase("{X} has {n_features}", n_features=self.X.shape[1])
        if n_excluded := self.X.shape[1] - len(self.kept):
            why = phrase("{}, {} of them excluded", why, n_excluded)
        return check_includes(check_count(value, name, 1, len(self.kept), why), name, self.include)

    def begin(self, k: int, budget: Budget, starts: Sequence[np.ndarray] = ()) -> SubsetSearch:
        """Return a search that has found a good support; ``starts`` are supports worth trying."""
        given = [np.flatnonzero(np.isin(self.kept, start)) for start in (self.start, *starts)]
        return SubsetSearch(
            self.regression,
            k,
            budget,
            include=np.searchsorted(self.kept, self.include),
            starts=[start for start in given if len(start)],
            n_best=self.n_best,
        )

    def solve(self, k: int, budget: Budget, starts: Sequence[np.ndarray] = ()) -> Subset:
        return self.finish(self.begin(k, budget, starts), budget)

    def finish(self, search: SubsetSearch, budget: Budget) -> Subset:
        """Carry a search on within ``budget``, and return its answer in the user's terms."""
        certificate = search.certify(budget, "residual", sign=-1)
        regression, (best, *others) = self.regression, search.ranking.fits
        seen, support = regression.observations, self.kept[best.support]
        chosen = best.coefficients * (regression.unit / regression.lengths[best.support, None])
        if self.sum_to_one:
            chosen /= chosen.sum()
        coef = np.zeros((self.X.shape[1], *self.y.shape[1:]), chosen.dtype)
        coef[support] = chosen.reshape(len(support), *self.y.shape[1:])
        intercept = seen.mean(seen.y) - seen.mean(seen.x)[support] @ chosen
        error = max(0.0, certificate.value - self.ridge * float(np.linalg.norm(chosen)) ** 2)
        total = float(seen.centred_squares(seen.y).sum())
        n_parameters = (len(support) + self.fit_intercept - self.sum_to_one) * len(intercept)
        return Subset(
            support,
            coef,
            intercept if self.y.ndim == 2 else intercept[0].item(),
            certificate,
            1 - error / total if total else float(error == 0),
            information_criterion(error, seen.n_samples * len(intercept), n_parameters),
            self.names,
            self.target_names,
            tuple(map(self._runner_up, others)),
            search.runners_up_bound if self.n_best > 1 else None,
        )

    def _runner_up(self, fit: Fit) -> RunnerUp:
        support = tuple(self.kept[fit.support].tolist())
        return RunnerUp(support, pick_names(self.names, support), fit.objective)


def prepare(
    X: Any,
    y: Any,
    *,
    fit_intercept: bool = True,
    ridge: float = 0.0,
    positive: bool = False,
    sum_to_one: bool = False,
    sample_weight: Any = None,
    include: Variables | None = (),
    exclude: Variables | None = (),
    start: Variables | None = None,
    n_best: int = 1,
    names: Names = None,
    target_names: Names = None,
    **limits: Any,
) -> SubsetProblem:
    """Check the options of :func:`best_subset`, and start the call's clock.

    ``names`` and ``target_names`` serve where the arrays cannot carry their own.
    """
    budget = budget_from(limits, "best_subset")
    names, target_names = names or column_names(X), target_names or _target_names(y)
    with budget.paused():
        X = as_matrix(X, "X", limit=budget.memory_limit)
        y = _per_sample(y, "y", (1, 2), X.shape[0])
    if positive and "c" in (X.dtype.kind, y.dtype.kind):
        raise ValueError(phrase("{positive} needs real data; drop it.", positive=True))
    if sum_to_one and y.size > len(y):
        fault = "{sum_to_one} takes one target, and {y} has {}; fit each on its own."
        raise ValueError(phrase(fault, y.shape[1], sum_to_one=True))
    columns = Columns(X.shape[1], names)
    required, barred = columns.find_constraints(include, exclude)
    return SubsetProblem(
        X,
        y,
        _check_weights(sample_weight, len(y)),
        names,
        target_names,
        np.delete(np.arange(X.shape[1]), barred),
        required,
        columns.find(start, "start"),
        bool(fit_intercept),
        check_amount(ridge, "ridge"),
        bool(positive),
        bool(sum_to_one),
        check_count(n_best, "n_best"),
        budget,
    )


def _target_names(y: Any) -> Names:
    is_named_series = hasattr(y, "index") and getattr(y, "name", None) is not None
    return column_names(y) or ((y.name,) if is_named_series else None)


def _per_sample(values: Any, name: str, ndim: tuple[int, ...], n_samples: int) -> np.ndarray:
    """Return finite numbers with a row for each sample."""
    array = as_numbers(table_values(values, name), name, ndim, allow_complex=name == "y")
    if len(array) != n_samples:
        fault = "{} has {}, and {X} has {:,}; pass one for each sample."
        raise ValueError(phrase(fault, argument(name), counted(len(array), "row"), n_samples))
    check_finite(array, name, remedy="drop those samples")
    return array


def _check_weights(sample_weight: Any, n_samples: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(n_samples, sample_weight)
    weights = _per_sample(sample_weight, "sample_weight", (1,), n_samples).astype(np.float64)
    if weights.min() < 0:
        raise ValueError(phrase("{sample_weight} has a negative entry; pass weights of 0 or more."))
    if not weights.any():
        raise ValueError(phrase("{sample_weight} is all zero; give some sample a weight."))
    return weights
