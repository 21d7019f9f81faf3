"""A checked best subset problem, and the one way to solve it."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from sparsecert._runners_up import RunnerUp
from sparsecert.branching._budget import Budget
from sparsecert.branching._sizes import check_includes
from sparsecert.inputs._arrays import is_sparse
from sparsecert.inputs._checks import check_choice, check_count
from sparsecert.inputs._factors import members
from sparsecert.inputs._terms import Terms
from sparsecert.inputs._variables import Names, pick_names
from sparsecert.messages._errors import phrase, warn
from sparsecert.messages._wording import counted
from sparsecert.runtime._memory import require_memory
from sparsecert.subset._objective import CRITERIA, Design, Objective, SubsetGoal, SubsetSolver
from sparsecert.subset._results import Subset, mean_of
from sparsecert.subset.squares._search import LeastSquares

Goal = int | str  # A size, or the name of a criterion.

# Tuning: a fold or a resample needs a good support, not a proof. A limit in work, unlike one in
# seconds, gives the same choice on any machine.
_SHORT_SEARCH = 5e7
_MOST_IF_WIDE = 20  # Tuning: the default of max_nonzero with more variables than samples.


class Target(NamedTuple):
    """The target as numbers. For the binomial family that is 1 for the second of ``classes``."""

    values: np.ndarray
    family: str
    names: Names
    classes: tuple[Hashable, Hashable] | None = None


@dataclass(frozen=True, eq=False)
class SubsetProblem:
    """Everything about one call but the size.

    The solvers count variables, and users count the columns of X, which ``names`` and ``start``
    refer to. ``block_of`` holds each column's variable. ``terms`` keeps the gaps, which ``design``
    has replaced with ``fill``.
    """

    design: Design
    terms: Terms
    names: Names
    block_of: np.ndarray
    target: Target
    missing: str
    start: np.ndarray
    max_nonzero: int | None
    n_best: int
    budget: Budget
    fill: np.ndarray | None = None

    @cached_property
    def objective(self) -> Objective:
        """The family's solver. The first use passes over the data."""
        with self.budget.paused():
            if self.design.family == "gaussian":
                return LeastSquares(self.design, self.budget)
            from sparsecert.subset.likelihood._search import Likelihood

            return Likelihood(self.design, self.budget)

    def sizes(self, goal: Goal | None = None) -> range:
        """Return the sizes that a goal covers, or with no goal all that a support may have."""
        if goal is not None and not isinstance(goal, str):
            return range(goal, goal + 1)
        design, most = self.design, len(self.design.kept)
        least, n = max(len(design.include), int(design.sum_to_one)), design.n_samples
        if self.max_nonzero is not None:
            most = min(most, self.max_nonzero)
        elif goal:
            most = min(most, n // 2, _MOST_IF_WIDE if most > n else most)
        return range(least, max(least, most) + 1)

    def filled(self) -> Self:
        """Return the problem with the gaps in ``terms`` filled from the samples that count."""
        design = self.design
        rows = design.counted if design.n_samples < len(design.y) else slice(None)  # Saves a copy.
        with self.budget.paused():
            X, fill = self.terms.filled(self.missing, rows)
        return replace(self, design=replace(design, X=X), fill=fill)

    def on_rows(self, rows: np.ndarray) -> Self:
        """Return the problem on some of the samples, which are sorted and distinct."""
        return replace(self, design=replace(self.design, rows=rows), n_best=1).filled()

    def resampled(self, rows: np.ndarray) -> Self:
        """Return the problem on a copy of some of the samples, which may repeat."""
        design, X = self.design, self.terms.values
        if isinstance(X, np.ndarray):
            remedy = phrase("pass fewer samples, or raise {memory_limit}")
            require_memory(X.nbytes, "A bootstrap sample", remedy, self.budget.memory_limit)
        terms = replace(self.terms, values=(X.tocsr() if is_sparse(X) else X)[rows])
        weights = None if design.weights is None else design.weights[rows]
        design = replace(design, y=design.y[rows], weights=weights)
        return replace(self, design=design, terms=terms, n_best=1).filled()

    def check_size(self, value: Any, name: str = "n_nonzero") -> int:
        """Return ``value`` if a support can have that many variables."""
        design, why = self.design, phrase("{X} has {n_features}", n_features=self.terms.size)
        if design.n_variables < self.terms.size:
            why = phrase("{} in {}", why, counted(design.n_variables, "block"))
        if n_excluded := design.n_variables - len(design.kept):
            why = phrase("{}, {} of them excluded", why, n_excluded)
        if (largest := self.sizes()[-1]) < len(design.kept):
            why = phrase("{max_nonzero}")
        k = check_count(value, name, int(design.sum_to_one), largest, why)
        return check_includes(k, name, design.include)

    def check_goal(self, value: Any) -> Goal:
        """Return ``n_nonzero`` if it is a possible size or a criterion."""
        is_name = isinstance(value, str)
        return check_choice(value, "n_nonzero", CRITERIA) if is_name else self.check_size(value)

    def begin(self, goal: Goal, budget: Budget, starts: Sequence[np.ndarray] = ()) -> SubsetSolver:
        """Return a search that has found a good support; ``starts`` are supports worth trying."""
        held = [np.isin(self.design.kept, self.block_of[s]) for s in (self.start, *starts)]
        given = [np.flatnonzero(each) for each in held if each.any()]
        criterion = goal if isinstance(goal, str) else None
        wanted = SubsetGoal(self.objective, self.sizes(goal), criterion)
        return self.objective.begin(wanted, budget, given, self.n_best)

    def solve(self, goal: Goal, budget: Budget) -> Subset:
        """Return the best subset that ``budget`` allows, with its certificate."""
        fit = self._search(goal, budget)
        if fit.size == fit.max_nonzero and self.max_nonzero is None and fit.size < self.sizes()[-1]:
            note = "The {} chose {}, the largest size that it considered; {}."
            remedy = phrase("pass a larger {max_nonzero}")
            if goal != "ebic":
                remedy = phrase("it may fit noise, so pass {n_nonzero}", n_nonzero="ebic")
                remedy = phrase("{}, or else a larger {max_nonzero}", remedy)
            warn(phrase(note, str(goal).upper(), fit.size, remedy))
        return fit

    def select(self, goal: Goal, budget: Budget, below: Subset | None = None) -> Subset:
        """Return a good subset after a short search. ``below`` is the fit of a smaller size."""
        return self._search(goal, budget, [] if below is None else [below.support], _SHORT_SEARCH)

    def _search(
        self, goal: Goal, budget: Budget, starts: Sequence[np.ndarray] = (), work: float = math.inf
    ) -> Subset:
        """Search, and lower the default ``max_nonzero`` if factors let AIC or BIC fit noise.

        Both fall without limit as the coefficients approach the samples in number. If the best fit
        has more than n/2, only the sizes at which no fit can have that many are considered.
        """
        search, design = self.begin(goal, budget, starts), self.design
        search.work_limit, most_terms = work, design.n_samples // 2
        if goal not in ("aic", "bic") or self.max_nonzero is not None or not design.has_blocks:
            return self.finish(search, budget, goal)
        if search.estimate().n_coefficients <= most_terms:
            fit = self.finish(search, budget, goal)
            if search.estimate().n_coefficients <= most_terms:
                return fit
        widths = np.bincount(design.variable_of)
        widest_first = np.sort(widths[np.setdiff1d(design.kept, design.include)])[::-1]
        n_terms = widths[design.include].sum() + np.cumsum(widest_first)
        most = len(design.include) + int(np.count_nonzero(n_terms <= most_terms))
        return replace(self, max_nonzero=most)._search(goal, budget, starts, work)

    def finish(self, search: SubsetSolver, budget: Budget, goal: Goal = 0) -> Subset:
        """Carry a search on within ``budget``, and return its answer in the user's terms."""
        design, null_loss = self.design, self.objective.null_loss
        loss = "residual" if design.family == "gaussian" else "deviance"
        certificate = search.certify(budget, goal if isinstance(goal, str) else loss, sign=-1)
        best, ranking, runners_up = search.estimate(), search.incumbent, []
        for variables, fit in zip(ranking.supports[1:], ranking.fits[1:], strict=True):
            support = tuple(members(self.block_of, design.kept[list(variables)]).tolist())
            runners_up.append(RunnerUp(support, pick_names(self.names, support), fit.value))
        coef = np.zeros((design.X.shape[1], *design.y.shape[1:]), best.coef.dtype)
        coef[design.columns_of(design.kept[best.support])] = best.coef
        size, n_free = len(best.support), design.n_samples - design.fit_intercept
        r2 = (1 - best.loss / null_loss if size else 0.0) if null_loss else float(best.loss == 0)
        n_left = n_free - best.n_coefficients
        goals = [SubsetGoal(self.objective, self.sizes(), name) for name in CRITERIA]
        aic, bic, ebic = (each.value(best.loss, best.n_coefficients, size) for each in goals)
        return Subset(
            members(self.block_of, design.kept[best.support]),
            coef,
            best.intercept,
            certificate,
            r2,
            bic,
            aic=aic,
            ebic=ebic,
            adjusted_r2=1 - (1 - r2) * n_free / n_left if n_left > 0 else np.nan,
            names=self.names,
            target_names=self.target.names,
            runners_up=tuple(each for each in runners_up if each.value < math.inf),
            runners_up_bound=search.runners_up_bound if self.n_best > 1 else None,
            family=design.family,
            classes=self.target.classes,
            deviance=best.loss,
            penalty=best.penalty,
            factors=self.terms.factors or None,
            fill=self.fill,
            diverging=best.diverging,
            excluded=tuple(np.flatnonzero(~np.isin(self.block_of, design.kept)).tolist()),
            n_blocks=size if design.n_variables < self.terms.size else None,
            max_nonzero=self.sizes(goal)[-1] if isinstance(goal, str) else None,
        )

    def predict(self, fit: Subset, rows: np.ndarray) -> np.ndarray:
        """Return a fit's means for any of the samples, whether or not it was fitted to them.

        A level that those samples lacked takes its factor's average effect. The reference level's
        would not do, because that may be a single extreme sample.
        """
        X, fitted = self.design.X, self.design.counted
        linear = fit._linear(X)
        for j in self.terms.factors.keys() & fit.support.tolist():
            own = np.flatnonzero(self.terms.column_of == j)
            level, effect = X[:, own] @ (own + 1), X[:, own] @ fit.coef[own]
            unseen = ~np.isin(level, level[fitted])
            linear[unseen] += effect[fitted].mean(axis=0) - effect[unseen]
        return mean_of(fit.family, linear[rows])
