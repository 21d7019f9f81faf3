"""Outer approximation, the poster's (5) to (7): cuts and a master problem take turns."""

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.pca._regression._cuts import Curvature, cuts_at
from sparsecert.pca._regression._master import solve_master
from sparsecert.pca._regression._problem import GainProblem, GainSolver
from sparsecert.runtime._threads import Workers

_SUPPORTS_PER_ROUND = 8  # Tuning: a cut costs far less than a master problem.


class CutModel:
    """The cuts so far, over the variables that a support above the problem's level may still have.

    ``free`` lists those variables, and ``fixed`` marks the ones that every such support has.
    """

    def __init__(self, problem: GainProblem) -> None:
        self._problem = problem
        self.free = np.arange(len(problem.diagonal))
        self.fixed = np.isin(self.free, problem.include)
        self.cuts = problem.caps[None, :]
        self.visited: dict[bytes, np.ndarray] = {}

    def visit(self, support: np.ndarray, curvature: float) -> None:
        """Score a sorted support, and add its cuts."""
        problem = self._problem
        coef = problem.score(support, self.free).coef
        cuts = cuts_at(problem, support, coef, curvature, self.free)
        self.cuts = np.vstack([self.cuts, cuts])
        self.visited[support.tobytes()] = support

    def fix_variables(self) -> np.ndarray:
        """Fix what one cut alone decides; return a bound on the supports with each free variable.

        The result is empty if no support can beat the level.
        """
        level = self._problem.level
        while True:
            r = self._problem.k - np.count_nonzero(self.fixed)
            loose = self.cuts[:, ~self.fixed]
            if not 0 <= r <= loose.shape[1]:
                return np.empty(0)
            # Beyond a cut's r largest coefficients, "last" is the least of them and "next" follows.
            edge = np.full((len(loose), 1), np.inf)
            ranked = np.hstack([edge, -np.sort(-loose), -edge])
            last, following = ranked[:, r, None], ranked[:, r + 1, None]
            total = (self.cuts @ self.fixed + ranked[:, 1 : r + 1].sum(axis=1))[:, None]
            if total.min() <= level:
                return np.empty(0)
            with_it = np.full(len(self.free), total.min())
            with_it[~self.fixed] = (total - np.maximum(last - loose, 0)).min(axis=0)
            needed = self.fixed.copy()
            needed[~self.fixed] = (total - np.maximum(loose - following, 0)).min(axis=0) <= level
            kept = with_it > level
            if kept.all() and np.array_equal(needed, self.fixed):
                return with_it
            if (needed & ~kept).any():
                return np.empty(0)
            self.free, self.fixed, self.cuts = self.free[kept], needed[kept], self.cuts[:, kept]

    def neighbours(self, mask: np.ndarray, among: np.ndarray) -> list[np.ndarray]:
        """Return, for each variable of a support, the exchange for it that the cuts rate highest.

        ``mask`` marks the support within the positions ``among``.
        """
        cuts, found = self.cuts[:, among], []
        for leaving in np.flatnonzero(mask & ~self.fixed[among]):
            ratings = ((cuts @ mask - cuts[:, leaving])[:, None] + cuts).min(axis=0)
            entering = np.where(mask, -np.inf, ratings).argmax()
            if not mask[entering]:
                found.append(mask ^ np.isin(np.arange(len(mask)), [leaving, entering]))
        return found


class OuterApproximation(GainSolver):
    """A step fixes variables, solves one master problem, and cuts at the supports that it gives."""

    def __init__(self, problem: GainProblem) -> None:
        super().__init__(problem)
        self._model, self._curvature = CutModel(problem), Curvature(problem)
        self._width, self._size_at_cut = 4 * problem.k + 16, np.inf

    def step(self, budget: Budget, pool: Workers) -> None:
        problem, model = self.problem, self._model
        if len(model.free) < self._size_at_cut / 2:  # Among fewer variables, cuts are tighter.
            self._size_at_cut = len(model.free)
            model.visit(problem.support, self._curvature.around(problem.support, 2 * problem.k - 1))
        potential = model.fix_variables()
        problem.prove(potential.max(initial=problem.level))
        if problem.open and len(model.free) >= self._size_at_cut / 2:
            self._consult_master(potential, budget)

    def _consult_master(self, potential: np.ndarray, budget: Budget) -> None:
        """Show it only the most promising variables. ``beyond`` bounds every other support."""
        problem, model, width = self.problem, self._model, self._width
        order = np.lexsort((-potential, ~model.fixed))
        among, beyond = np.sort(order[:width]), potential[order[width:]].max(initial=problem.level)
        visited = np.array([np.isin(model.free[among], each) for each in model.visited.values()])
        visited, cuts = visited[visited.sum(axis=1) == problem.k], model.cuts[:, among]
        fixed, gap = model.fixed[among], 0.1 * (problem.bound - problem.level)
        proposal = solve_master(cuts, visited, fixed, problem.k, problem.bound, gap, budget)
        problem.prove(max(proposal.bound, beyond))
        if proposal.bound <= beyond:
            self._width *= 2
        if proposal.supports and problem.open:
            self._cut_around(proposal.supports, among)

    def _cut_around(self, proposed: list[np.ndarray], among: np.ndarray) -> None:
        """Visit the master's best support, and those near it that the cuts still rate too high."""
        problem, model = self.problem, self._model
        fixed = model.free[model.fixed]  # Any two supports that matter share these.
        shared = self._curvature.around(fixed, 2 * problem.k - len(fixed))
        masks = [*proposed[:3], *model.neighbours(proposed[0], among)]
        for mask in masks[:_SUPPORTS_PER_ROUND]:
            support = model.free[among][mask]
            wanted = mask is masks[0] or (model.cuts[:, among] @ mask).min() > problem.level
            if wanted and support.tobytes() not in model.visited and problem.open:
                model.visit(support, shared)
