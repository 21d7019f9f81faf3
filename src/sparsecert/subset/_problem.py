"""A checked best subset problem, and the one way to solve it."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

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
from sparsecert.subset._least_squares import LeastSquares
from sparsecert.subset._objective import Design, Objective, SubsetSolver
from sparsecert.subset._results import Subset, information_criterion


@dataclass(frozen=True, eq=False)
class SubsetProblem:
    """Everything about one call but the size. ``start`` holds sorted variables."""

    design: Design
    target_names: Names
    start: np.ndarray
    n_best: int
    budget: Budget

    @cached_property
    def objective(self) -> Objective:
        """The family's solver. The first use passes over the data."""
        with self.budget.paused():
            return LeastSquares(self.design, self.budget)

    @property
    def regression(self) -> Any:
        return cast(LeastSquares, self.objective).regression

    def __getattr__(self, name: str) -> Any:
        return getattr(self.design, name)

    def on_rows(self, rows: np.ndarray) -> "SubsetProblem":
        """Return the problem on some of the samples."""
        return replace(self, design=replace(self.design, rows=rows), n_best=1)

    def check_size(self, value: Any, name: str = "n_nonzero") -> int:
        """Return ``value`` if a support can have that many variables."""
        why = phrase("{X} has {n_features}", n_features=self.X.shape[1])
        if n_excluded := self.X.shape[1] - len(self.kept):
            why = phrase("{}, {} of them excluded", why, n_excluded)
        return check_includes(check_count(value, name, 1, len(self.kept), why), name, self.include)

    def begin(self, k: int, budget: Budget, starts: Sequence[np.ndarray] = ()) -> SubsetSolver:
        """Return a search that has found a good support; ``starts`` are supports worth trying."""
        given = [np.intersect1d(self.kept, start) for start in (self.start, *starts)]
        return self.objective.begin(k, budget, [each for each in given if len(each)], self.n_best)

    def solve(self, k: int, budget: Budget, starts: Sequence[np.ndarray] = ()) -> Subset:
        return self.finish(self.begin(k, budget, starts), budget)

    def finish(self, search: SubsetSolver, budget: Budget) -> Subset:
        """Carry a search on within ``budget``, and return its answer in the user's terms."""
        certificate = search.certify(budget, search.objective_name, sign=-1)
        design, best, total = self.design, search.estimate(), self.objective.null_loss
        coef = np.zeros((design.X.shape[1], *design.y.shape[1:]), best.coef.dtype)
        coef[best.support] = best.coef
        n_parameters = len(best.support) + design.fit_intercept - design.sum_to_one
        return Subset(
            best.support,
            coef,
            best.intercept,
            certificate,
            1 - best.loss / total if total else float(best.loss == 0),
            information_criterion(
                best.loss, design.n_samples * design.n_targets, n_parameters * design.n_targets
            ),
            design.names,
            self.target_names,
            tuple(
                RunnerUp(tuple(support.tolist()), pick_names(design.names, support), value)
                for support, value in search.runners_up()
            ),
            search.runners_up_bound if self.n_best > 1 else None,
        )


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
    variables = np.arange(X.shape[1])
    design = Design(
        X,
        y,
        _check_weights(sample_weight, len(y)),
        names,
        variables,
        np.delete(variables, barred),
        required,
        fit_intercept=bool(fit_intercept),
        ridge=check_amount(ridge, "ridge"),
        positive=bool(positive),
        sum_to_one=bool(sum_to_one),
    )
    start = columns.find(start, "start")
    return SubsetProblem(design, target_names, start, check_count(n_best, "n_best"), budget)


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
