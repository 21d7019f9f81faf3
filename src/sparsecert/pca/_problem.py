"""A checked sparse PCA problem: its covariance, its constraints, and the one way to solve it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert._runners_up import RunnerUp
from sparsecert.branching._budget import Budget, budget_from
from sparsecert.branching._sizes import USUAL_SIZES, check_includes
from sparsecert.covariance import MISSING, Covariance, Matrix, build_covariance, scores
from sparsecert.inputs._checks import check_amount, check_choice, check_count
from sparsecert.inputs._variables import Columns, Names, Variables, pick_names
from sparsecert.messages._errors import argument, phrase, warn
from sparsecert.messages._wording import listing, printable
from sparsecert.pca._results import Component
from sparsecert.search import Search

if TYPE_CHECKING:
    from sparsecert.pca._regression._problem import GainSolver

    ComponentSearch = Search | GainSolver

# The options that an objective does not take, with their defaults.
_NOT_TAKEN: dict[str, dict[str, Any]] = {
    "variance": {"solver": "branch_and_bound", "ridge": 0.0},
    "regression": {"positive": False, "n_best": 1},
}
# Tuning: how much more a second search must be allowed than the first, to be worth its start.
_MUCH_MORE = 1.25
# Tuning: how long after the time limit a better support may still be put in its place.
_GRACE_SECONDS = 0.2


@dataclass(frozen=True)
class ComponentGoal:
    """What to maximise and how, checked for options that do not fit together."""

    name: str
    solver: str
    ridge: float
    positive: bool
    n_best: int

    def __post_init__(self) -> None:
        check_choice(self.name, "objective", _NOT_TAKEN)
        check_choice(self.solver, "solver", ("branch_and_bound", "outer_approximation"))
        if self.positive and self.n_best > 1:
            fault = "{n_best} does not combine with {positive}; leave one of them out."
            raise ValueError(phrase(fault, positive=True))
        (other,) = _NOT_TAKEN.keys() - {self.name}
        for option, default in _NOT_TAKEN[self.name].items():
            if (given := getattr(self, option)) != default:
                fault = "{} does not apply to {objective}; leave it out, or pass {}."
                named = argument(option, given), argument("objective", other)
                raise ValueError(phrase(fault, *named, objective=self.name))


@dataclass(frozen=True, eq=False)
class ComponentProblem:
    """Everything about one call but the number of components and their sizes.

    ``kept``, ``include`` and ``start`` are sorted positions among all the variables. ``matrix``
    is the covariance of the ``kept`` ones, which are those that may be chosen, less any
    earlier components. ``is_exhausted`` says that they left only the samples' rounding error.
    """

    data: Any
    covariance: Covariance
    matrix: Matrix
    kept: np.ndarray
    include: np.ndarray
    start: np.ndarray
    objective: ComponentGoal
    budget: Budget
    build: Callable[..., Covariance]
    is_exhausted: bool = False

    @property
    def n_available(self) -> int:
        return len(self.kept)

    @property
    def smallest_size(self) -> int:
        return max(len(self.include), 2 if self.objective.name == "regression" else 1)

    @property
    def is_overdue(self) -> bool:
        """Whether the call is too far past its time limit for any work that it can do without."""
        return self.budget.elapsed > self.budget.seconds + _GRACE_SECONDS

    def sizes(self, most: int | None = None) -> list[int]:
        """Return the values of k, up to ``most``, that are tried where the user names none."""
        low, high = self.smallest_size, self.n_available if most is None else most
        return sorted({max(low, min(k, high)) for k in USUAL_SIZES})

    def check_fits(self, value: Any, name: str) -> int:
        """Return ``value`` if it is a count no larger than that of the available variables."""
        size = self.covariance.matrix.size
        barred = f", {size - self.n_available} of them excluded or constant"
        why = phrase("{X} has {n_features}{}", barred * (size > self.n_available), n_features=size)
        return check_count(value, name, 1, self.n_available, why)

    def check_size(self, value: Any, name: str = "n_nonzero") -> int:
        """Return ``value`` if a component can have that many variables."""
        k = check_includes(self.check_fits(value, name), name, self.include)
        if k < self.smallest_size:
            fault = "{} is too small for {objective}, which {}; pass at least 2."
            why = "explains each chosen variable by the others"
            raise ValueError(phrase(fault, argument(name, k), why, objective="regression"))
        return k

    def count_samples(self, work: str, least: int) -> int:
        """Return the number of samples, for ``work`` that splits them."""
        n_samples = self.covariance.n_samples
        if n_samples is None:
            fault = "{} needs samples, and {precomputed} gives none; pass the data as {X}."
            raise ValueError(phrase(fault, work, precomputed=True))
        if n_samples < least:
            fault = "{X} has {} samples; {} needs at least {}."
            raise ValueError(phrase(fault, n_samples, work, least))
        return n_samples

    def on_rows(self, rows: np.ndarray) -> "ComponentProblem":
        """Return the problem on some of the samples, which are centred and scaled on their own."""
        covariance = self.build(self.data, rows=rows)
        return replace(
            self,
            covariance=covariance,
            matrix=covariance.matrix.restrict(self.kept),
            objective=replace(self.objective, n_best=1),
        )

    def score_samples(self, weights: np.ndarray) -> np.ndarray:
        """Return all the samples, in this covariance's units, times each row of ``weights``."""
        own = self.covariance
        with self.budget.paused():
            return scores(self.data, weights, own.mean, own.scale, self.budget, own.fill)

    def begin(self, k: int, budget: Budget, starts: Sequence[np.ndarray] = ()) -> "ComponentSearch":
        """Return a search for the best component, given supports worth trying."""
        goal = self.objective
        tried = [places for start in (self.start, *starts) if len(places := self._locate(start))]
        given: dict[str, Any] = {"include": self._locate(self.include), "starts": tried}
        search: ComponentSearch
        if goal.name == "regression":
            from sparsecert.pca._regression import begin_regression

            given |= {"solver": goal.solver, "ridge": goal.ridge}
            search = begin_regression(self.matrix, k, budget, **given)
        else:
            given |= {"positive": goal.positive, "n_best": goal.n_best}
            search = Search(self.matrix, k, budget, **given)
        if self.is_exhausted:  # All supports tie, so any gap is rounding error.
            search.typical = math.inf
        return search

    def finish(self, search: "ComponentSearch", budget: Budget) -> Component:
        """Run or resume a search, and return its component."""
        certificate, names = search.certify(budget, self.objective.name), self.covariance.names
        chosen, weights, variance = search.support, search.vector, certificate.value
        runners_up: list[RunnerUp] = []
        runners_up_bound = None
        if not isinstance(search, Search):
            variance = float(weights @ self.matrix.block(chosen) @ weights)
        elif self.objective.n_best > 1:
            runners_up_bound = float(search.runners_up_bound)
            for other, value in search.runners_up:
                at = tuple(self.kept[other].tolist())
                runners_up.append(RunnerUp(at, pick_names(names, at), float(value)))
        support = self.kept[chosen]
        loadings = np.zeros(self.covariance.matrix.size)
        loadings[support] = weights
        return Component(
            support,
            pick_names(names, support),
            loadings,
            variance,
            certificate,
            tuple(runners_up),
            runners_up_bound,
            self.covariance.missing,
        )

    def solve(
        self, k: int, budget: Budget, starts: Sequence[np.ndarray] = (), known: float = math.inf
    ) -> Component:
        """Return the best component, given supports worth trying and a bound proved before."""
        search = self.begin(k, budget, starts)
        search.known_bound = known
        return self.finish(search, budget)

    def solve_again(
        self, found: Component, first: Budget, budget: Budget, others: Sequence[Component]
    ) -> Component:
        """Search anew for a component that ``first`` cut short, if that is likely to help.

        It is if ``budget`` allows much more, or if the support of one of ``others`` is better.
        """
        proof, k = found.certificate, len(found.support)
        has_more = {
            "time_limit": budget.seconds > _MUCH_MORE * first.seconds,
            "node_limit": budget.max_nodes > _MUCH_MORE * first.max_nodes,
        }
        if proof.status not in has_more or budget.stop == "stopped":
            return found
        enough = proof.value + max(budget.gap_tol, 1e-9) * abs(proof.value)
        better = [other.support for other in others if self._value_of(other, k) > enough]
        if not better and (budget.stop or not has_more[proof.status]):
            return found
        return self.solve(k, budget, [found.support, *better], proof.bound)

    def _value_of(self, other: Component, k: int) -> float:
        """Estimate what another component's support would attain here, if it fits in ``k``."""
        places = self._locate(np.union1d(other.support, self.include))
        if not 0 < len(places) <= k:
            return -math.inf
        if self.objective.name == "regression" or self.objective.positive:
            return other.certificate.value
        return float(np.linalg.eigvalsh(self.matrix.block(places))[-1])

    def _locate(self, variables: np.ndarray) -> np.ndarray:
        """Return where those of ``variables`` that may be chosen stand in ``matrix``."""
        places = np.searchsorted(self.kept, variables).clip(max=self.n_available - 1)
        return places[self.kept[places] == variables]


def prepare(
    X: Any,
    *,
    precomputed: bool = False,
    center: bool = True,
    scale: bool = False,
    missing: str = "error",
    objective: str = "variance",
    solver: str = "branch_and_bound",
    ridge: float = 0.0,
    include: Variables | None = (),
    exclude: Variables | None = (),
    start: Variables | None = None,
    positive: bool = False,
    n_best: int = 1,
    names: Names = None,
    **limits: Any,
) -> ComponentProblem:
    """Check the options of :func:`sparse_pca`, read the data, and start the call's clock."""
    budget = budget_from(limits, "sparse_pca")
    ridge, n_best = check_amount(ridge, "ridge"), check_count(n_best, "n_best")
    goal = ComponentGoal(objective, solver, ridge, bool(positive), n_best)
    build = partial(
        build_covariance,
        precomputed=precomputed,
        center=center,
        scale=scale,
        missing=check_choice(missing, "missing", MISSING),
        budget=budget,
        names=names,
    )
    covariance = build(X)
    columns = Columns(covariance.matrix.size, covariance.names)
    required, barred = columns.find_constraints(include, exclude)
    kept, first = _eligible(covariance, required, barred), columns.find(start, "start")
    matrix = covariance.matrix.restrict(kept)
    return ComponentProblem(X, covariance, matrix, kept, required, first, goal, budget, build)


def _eligible(covariance: Covariance, required: np.ndarray, barred: np.ndarray) -> np.ndarray:
    """Return the variables that are neither ``barred`` nor constant, with a note on the latter."""

    def named(index: np.ndarray) -> str:
        return listing(pick_names(covariance.names, index) or index, write=printable)

    is_allowed = np.ones(covariance.matrix.size, bool)
    is_allowed[barred] = False
    constant = np.flatnonzero(covariance.constant & is_allowed)
    if len(both := required[covariance.constant[required]]):
        fault = "{include} holds constant columns ({}), which {scale} cannot standardise; {}."
        raise ValueError(phrase(fault, named(both), "take them out of it", scale=True))
    kept = np.flatnonzero(is_allowed & ~covariance.constant)
    if not len(kept):
        fault = (
            "Every column of {X} is in {exclude}, or constant under {scale}; leave at least one."
        )
        raise ValueError(phrase(fault, scale=True))
    if len(constant):
        warn(phrase("Constant columns cannot be scaled and are never chosen: {}.", named(constant)))
    return kept
