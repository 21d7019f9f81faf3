"""Outer approximation, the poster's (5) to (7): cuts and a master problem on HiGHS take turns."""

import math

import highspy
import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.messages._errors import phrase
from sparsecert.pca._regression._gain import pair_gain
from sparsecert.pca._regression._problem import GainProblem, GainSolver
from sparsecert.runtime._highs import minimise
from sparsecert.runtime._threads import Workers
from sparsecert.search import Search

_SUPPORTS_PER_ROUND = 3  # Tuning: a cut costs far less than a master problem.
_SEARCH_WORK = 1e6  # Tuning: nodes times variables, for one curvature.
# Proof: the margin, 200 times the tolerance that HiGHS keeps to, is added to its bound. It is also
# the least coefficient that HiGHS is given, since dropping a smaller one would strengthen a cut.
# Both are relative to the ceiling.
_TOLERANCE, _MARGIN = 1e-9, 2e-7
_Status = highspy.HighsModelStatus
_LIMITS = (_Status.kTimeLimit, _Status.kSolutionLimit)


class Curvature:
    """Certified smallest sparse eigenvalues, which the cuts use as a ridge that costs nothing."""

    def __init__(self, problem: GainProblem) -> None:
        self._problem = problem
        self._known: dict[tuple[bytes, int], float] = {}

    def around(self, include: np.ndarray, size: int) -> float:
        """Return a lower bound on the eigenvalues of the blocks of a size that hold ``include``."""
        key = include.tobytes(), size
        if key not in self._known:
            problem, p = self._problem, self._problem.matrix.size
            budget = problem.budget.share(0.5, nodes=_SEARCH_WORK / p)
            search = Search(problem.matrix.negated(), min(size, p), budget, include=include)
            for share in (0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.99):  # Of the smallest one met so far.
                singular = search.value >= -search.rounding
                if singular or not search.decide(share * search.value, budget):
                    break
            self._known[key] = max(problem.curvature, -search.bound / problem.unit)
        return self._known[key]


def cuts_at(
    problem: GainProblem, support: np.ndarray, coef: np.ndarray, curvature: float, free: np.ndarray
) -> np.ndarray:
    """Return two rows c over ``free``, with gain(z) ≤ cᵀz for every support z within ``free``.

    ``coef`` may be any coefficients in the box, and the cuts touch the gain at ``support`` if they
    are optimal. ``curvature`` must be at most the eigenvalues of G on ``support`` joined with any
    k - 1 variables of z. That much of the diagonal is moved from G to the ridge, which leaves the
    gain alone and tightens the cuts. With a_ij the slope of regression j along variable i, the
    tangents to bᵀGb give

        gain(z) ≤ Σ_j z_j b_jᵀ G b_j + Σ_{i≠j} φ(a_ij) z_i z_j,

    and each product is at most either of its ends.
    """
    k, ridge = problem.k, problem.ridge + curvature
    rows = problem.cache.rows(support)
    convex = rows[:, support] - curvature * np.eye(k)
    own = np.einsum("ji,iu,ju->j", coef, convex, coef)
    inside = pair_gain(rows[:, support] - coef @ convex, ridge)
    np.fill_diagonal(inside, 0)

    # A variable outside the support pays for its pairs, but it has only k - 1 partners.
    rows = rows[:, free]
    with_support = pair_gain(rows - coef @ rows, ridge) + pair_gain(rows, ridge)
    outside = np.isin(np.arange(problem.matrix.size), np.setdiff1d(free, support))
    largest = problem.lists.take(free).largest(k - 1, outside).magnitude
    terms = np.hstack([with_support.T, pair_gain(largest, ridge)])
    cuts = np.tile(np.sort(terms)[:, 1 - k :].sum(axis=1), (2, 1))

    # Inside it, the first cut charges each term to its regressor. The second charges both terms
    # of a pair to its weaker end, and so sees all that is lost when a weak variable leaves.
    pairs = inside + inside.T
    rank = np.argsort(np.argsort(pairs.sum(axis=1), kind="stable"))
    charges = own + np.array([inside.sum(axis=0), (pairs * (rank[:, None] < rank)).sum(axis=1)])
    kept = np.isin(support, free)
    cuts[:, np.searchsorted(free, support[kept])] = charges[:, kept]
    return np.maximum(cuts, 0)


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
        bound, proposed = solve_master(cuts, visited, fixed, problem.k, problem.bound, gap, budget)
        problem.prove(max(bound, beyond))
        if bound <= beyond:
            self._width *= 2
        if not (proposed and problem.open):
            return
        always = model.free[model.fixed]  # Any two supports that matter share these.
        curvature = self._curvature.around(always, 2 * problem.k - len(always))
        for mask in proposed[:_SUPPORTS_PER_ROUND]:  # The best, and others still rated too high.
            support = model.free[among][mask]
            wanted = mask is proposed[0] or (model.cuts[:, among] @ mask).min() > problem.level
            if wanted and support.tobytes() not in model.visited and problem.open:
                model.visit(support, curvature)


def solve_master(
    cuts: np.ndarray,
    visited: np.ndarray,
    fixed: np.ndarray,
    k: int,
    ceiling: float,
    gap: float,
    budget: Budget,
) -> tuple[float, list[np.ndarray]]:
    """Maximise η ≤ ``ceiling`` with η ≤ cᵀz for each cut, over k-subsets z that hold ``fixed``.

    Return a bound on η, within ``gap`` of its maximum, and the best supports met, as masks. At a
    row of ``visited`` η is 0, so there is a solution, and any status but success or a limit is a
    failure.
    """
    n = cuts.shape[1]
    weights = np.clip(cuts / ceiling, _MARGIN, 1)
    on_z = np.vstack([-weights, visited, np.ones(n)])
    A = np.c_[on_z, np.append(np.ones(len(on_z) - 1), 0)]  # The last column is η.
    lower = np.append(np.full(len(A) - 1, -np.inf), k)
    upper = np.append(np.zeros(len(cuts)), np.full(len(visited) + 1, k))
    highs = minimise(
        np.append(np.zeros(n), -1.0),
        A,
        rows=(lower, upper),
        columns=(np.append(fixed, 0.0), np.ones(n + 1)),
        n_integer=n,
        time_limit=budget.seconds_left,
        mip_max_nodes=int(min(budget.nodes_left, 2**30)),
        mip_rel_gap=0.0,
        mip_abs_gap=gap / ceiling,
        mip_feasibility_tolerance=_TOLERANCE,
        primal_feasibility_tolerance=_TOLERANCE,
        dual_feasibility_tolerance=_TOLERANCE,
        mip_improving_solution_save=True,
    )
    if highs is None or highs.getNumNz() != np.count_nonzero(A):
        raise _failure("it returned an error, or changed the model")
    status, info = highs.getModelStatus(), highs.getInfo()
    if status != _Status.kOptimal and status not in _LIMITS:
        raise _failure(f"its status is {highs.modelStatusToString(status)!r}")
    budget.spend(max(1, info.mip_node_count))
    solutions = [saved.col_value for saved in highs.getSavedMipSolutions()]
    if info.primal_solution_status == highspy.kSolutionStatusFeasible:
        solutions.append(highs.getSolution().col_value)
    supports = [np.array(solution[:n]) > 0.5 for solution in reversed(solutions)]
    if status == _Status.kOptimal and not supports:
        raise _failure("it gave no solution")
    if not supports or not math.isfinite(info.mip_dual_bound):
        return ceiling, supports
    bound = _MARGIN - info.mip_dual_bound
    if not (visited == supports[0]).all(axis=1).any() and (
        bound < min(1.0, (weights @ supports[0]).min())
    ):
        raise _failure("its bound lies below its own solution")
    return bound * ceiling, supports


def _failure(reason: str) -> RuntimeError:
    fault = "HiGHS failed on the master problem: {}; use {solver}."
    return RuntimeError(phrase(fault, reason, solver="branch_and_bound"))
