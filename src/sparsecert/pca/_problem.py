"""A checked sparse PCA problem: its covariance, its constraints, and the one way to solve it."""

import math
from collections.abc import Callable, Iterable, Sequence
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

DEFLATIONS = ("schur", "projection", "disjoint")
_DEFAULT_SIZE = 10
# The options that an objective does not take, with their defaults.
_NOT_TAKEN: dict[str, dict[str, Any]] = {
    "variance": {"solver": "branch_and_bound", "ridge": 0.0},
    "regression": {"positive": False, "n_best": 1},
}
# Tuning: how much more a second search must be allowed than the first, to be worth its start.
_MUCH_MORE = 1.25


@dataclass(frozen=True, eq=False)
class ComponentProblem:
    """Everything about one call but the components' sizes.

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
    budget: Budget
    build: Callable[..., Covariance]
    n_components: int
    deflation: str
    objective: str
    solver: str
    ridge: float
    positive: bool
    n_best: int
    is_exhausted: bool = False

    @property
    def smallest(self) -> int:
        """The least size that the first component can have."""
        return max(len(self.include), 2 if self.objective == "regression" else 1)

    @property
    def largest(self) -> int:
        """The greatest size that all the components can have at once."""
        return len(self.kept) // (self.n_components if self.deflation == "disjoint" else 1)

    def nearest_sizes(self, wanted: Iterable[int] = USUAL_SIZES) -> list[int]:
        """Return the possible sizes that are nearest to those ``wanted``, rising."""
        return sorted({max(self.smallest, min(k, self.largest)) for k in wanted})

    def check_fits(self, value: Any, name: str) -> int:
        """Return ``value`` if it is a count no larger than that of the available variables."""
        size = self.covariance.matrix.size
        barred = f", {size - len(self.kept)} of them excluded or constant"
        why = phrase("{X} has {n_features}{}", barred * (size > len(self.kept)), n_features=size)
        return check_count(value, name, 1, len(self.kept), why)

    def check_size(self, value: Any, name: str = "n_nonzero") -> int:
        """Return ``value`` if a component can have that many variables."""
        k = check_includes(self.check_fits(value, name), name, self.include)
        if k < self.smallest:
            fault = "{} is too small for {objective}, which {}; pass at least 2."
            why = "explains each chosen variable by the others"
            raise ValueError(phrase(fault, argument(name, k), why, objective="regression"))
        return k

    def check_sizes(self, n_nonzero: Any, name: str = "n_nonzero") -> list[int]:
        """Return each component's size, from None, one count, or one count for each."""
        if n_nonzero is None:
            (n_nonzero,) = self.nearest_sizes([_DEFAULT_SIZE])
        listed = np.iterable(n_nonzero) and not isinstance(n_nonzero, str)
        asked = list(n_nonzero) if listed else [n_nonzero] * self.n_components
        if len(asked) != self.n_components:
            fault = "{} holds {} counts for {n_components}; pass one count, or one for each."
            given = argument(name), len(asked)
            raise ValueError(phrase(fault, *given, n_components=self.n_components))
        later = replace(self, include=self.include[:0]) if self.deflation == "disjoint" else self
        sizes = [(later if t else self).check_size(k, name) for t, k in enumerate(asked)]
        if self.deflation == "disjoint" and sum(sizes) > len(self.kept):
            fault = "{} asks for {} variables in disjoint supports, and only {} can be chosen; {}."
            remedy = phrase("lower it, or pass {deflation}", deflation="schur")
            raise ValueError(phrase(fault, argument(name), sum(sizes), len(self.kept), remedy))
        return sizes

    def count_samples(self, work: str) -> int:
        """Return the number of samples, for ``work`` that splits them."""
        n_samples = self.covariance.n_samples
        if n_samples is None:
            fault = "{} needs samples, and {precomputed} gives none; pass the data as {X}."
            raise ValueError(phrase(fault, work, precomputed=True))
        if n_samples < 3:
            raise ValueError(phrase("{X} has {} samples; {} needs at least 3.", n_samples, work))
        return n_samples

    def on_rows(self, rows: np.ndarray) -> "ComponentProblem":
        """Return the problem on some of the samples, which are centred and scaled on their own."""
        own = self.build(self.data, rows=rows)
        return replace(self, covariance=own, matrix=own.matrix.restrict(self.kept), n_best=1)

    def score_samples(self, weights: np.ndarray) -> np.ndarray:
        """Return all the samples, in this covariance's units, times each row of ``weights``."""
        own = self.covariance
        with self.budget.paused():
            return scores(self.data, weights, own.mean, own.scale, self.budget, own.fill)

    def begin(self, k: int, budget: Budget, starts: Sequence[np.ndarray] = ()) -> "ComponentSearch":
        """Return a search for the best component, given supports worth trying."""
        tried = [places for start in (self.start, *starts) if len(places := self._locate(start))]
        given: dict[str, Any] = {"include": self._locate(self.include), "starts": tried}
        search: ComponentSearch
        if self.objective == "regression":
            from sparsecert.pca._regression._fit import begin_regression

            given |= {"solver": self.solver, "ridge": self.ridge}
            search = begin_regression(self.matrix, k, budget, **given)
        else:
            given |= {"positive": self.positive, "n_best": self.n_best}
            search = Search(self.matrix, k, budget, **given)
        if self.is_exhausted:  # All supports tie, so any gap is rounding error.
            search.typical = math.inf
        return search

    def finish(self, search: "ComponentSearch", budget: Budget) -> Component:
        """Run or resume a search, and return its component."""
        certificate, names = search.certify(budget, self.objective), self.covariance.names
        chosen, weights, variance = search.support, search.vector, certificate.value
        runners_up: list[RunnerUp] = []
        runners_up_bound = None
        if not isinstance(search, Search):
            variance = float(weights @ self.matrix.block(chosen) @ weights)
        elif self.n_best > 1:
            runners_up_bound = float(search.runners_up_bound)
            for other, value in search.runners_up:
                at = tuple(self.kept[other].tolist())
                runners_up.append(RunnerUp(at, pick_names(names, at), float(value)))
        support = self.kept[chosen]
        loadings = np.zeros(self.covariance.matrix.size)
        loadings[support] = weights
        found = support, pick_names(names, support), loadings, variance, certificate
        return Component(*found, tuple(runners_up), runners_up_bound, self.covariance.missing)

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
        if self.objective == "regression" or self.positive:
            return other.certificate.value
        return float(np.linalg.eigvalsh(self.matrix.block(places))[-1])

    def _locate(self, variables: np.ndarray) -> np.ndarray:
        """Return where those of ``variables`` that may be chosen stand in ``matrix``."""
        places = np.searchsorted(self.kept, variables).clip(max=len(self.kept) - 1)
        return places[self.kept[places] == variables]


def prepare(
    X: Any,
    n_components: int = 1,
    deflation: str = "schur",
    /,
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
    goal: dict[str, Any] = {
        "n_components": check_count(n_components, "n_components"),
        "deflation": check_choice(deflation, "deflation", DEFLATIONS),
        "objective": check_choice(objective, "objective", _NOT_TAKEN),
        "solver": check_choice(solver, "solver", ("branch_and_bound", "outer_approximation")),
        "ridge": check_amount(ridge, "ridge"),
        "positive": bool(positive),
        "n_best": check_count(n_best, "n_best"),
    }
    if positive and n_best > 1:
        fault = "{n_best} does not combine with {positive}; leave one of them out."
        raise ValueError(phrase(fault, positive=True))
    for option, default in _NOT_TAKEN[objective].items():
        if goal[option] != default:
            (other,) = _NOT_TAKEN.keys() - {objective}
            fault = "{} does not apply to {objective}; leave it out, or pass {}."
            named = argument(option, goal[option]), argument("objective", other)
            raise ValueError(phrase(fault, *named, objective=objective))
    check_choice(missing, "missing", MISSING)
    reading: dict[str, Any] = {"precomputed": precomputed, "center": center, "scale": scale}
    build: Any = partial(build_covariance, missing=missing, budget=budget, names=names, **reading)
    covariance = build(X)
    columns = Columns(covariance.matrix.size, covariance.names)
    required, barred = columns.find_constraints(include, exclude)
    kept, first = _eligible(covariance, required, barred), columns.find(start, "start")
    matrix = covariance.matrix.restrict(kept)
    problem = ComponentProblem(X, covariance, matrix, kept, required, first, budget, build, **goal)
    problem.check_fits(n_components, "n_components")
    return problem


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
