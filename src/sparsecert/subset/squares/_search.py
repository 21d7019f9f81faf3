"""The search for the best subset: an incumbent, local search, and proofs just below the cutoff."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._ladder import Ladder
from sparsecert.covariance.passes._terms import TINY
from sparsecert.inputs._checks import EPS
from sparsecert.messages._errors import phrase
from sparsecert.runtime._blas import serial_blas
from sparsecert.runtime._memory import require_memory
from sparsecert.runtime._threads import Workers
from sparsecert.subset._objective import Design, Estimate, Objective, SubsetGoal, SubsetSolver
from sparsecert.subset.squares._frames import WIDEST_COVER, factorise_if_singular
from sparsecert.subset.squares._incumbent import ResidualProof, SubsetIncumbent
from sparsecert.subset.squares._perspective import Perspective
from sparsecert.subset.squares._refit import SupportFit
from sparsecert.subset.squares._regression import StandardForm
from sparsecert.subset.squares._starts import BlockSearch, LocalSearch
from sparsecert.subset.squares._tree import SubsetTree, TreeRoot
from sparsecert.subset.squares._weak import Dominance, LevelTest, is_weakly_correlated

# Tuning: the supports that are enumerated in a moment, and in a few minutes; and the most variables
# on which the tree goes first whatever their correlations.
_FEW_SUPPORTS, _MANY_SUPPORTS, _NARROW = 2e8, 1e12, 256
# Tuning: the work that each bound counts as having done at the start, and the work that bounds
# other than the tree get to show something before local search takes most of the time.
_HEAD_START, _TRIAL_WORK = 1e8, 4e9
# Tuning: a fit with larger coefficients than this, in standard units, cannot pass for exact.
_LARGEST_EXACT = 1e3


class LeastSquares(Objective):
    """The weighted residual sum of squares. Construction passes over the data."""

    def __init__(self, design: Design, budget: Budget) -> None:
        self.design = design
        self.regression = regression = StandardForm(design, budget)
        self.null_loss = regression.null_loss
        self.exact_loss = max((16 * regression.target_resolution * regression.unit) ** 2, TINY)

    def begin(
        self, goal: SubsetGoal, budget: Budget, starts: list[np.ndarray], n_best: int
    ) -> "SubsetSearch":
        """Find a good support, and leave out sizes above the rank: each would need a refit."""
        regression = self.regression
        kind = BlockSearch if regression.has_blocks else LocalSearch
        with serial_blas:
            local = kind(SubsetIncumbent(regression, goal, n_best), starts, budget)
            best, n_best = local.incumbent.best, local.incumbent.n_best
            is_worth = goal.criterion or (len(best.dependent) and n_best == 1)
            has_one_part = not regression.positive or regression.n_targets == 1
            if is_worth and has_one_part and (factored := factorise_if_singular(regression)):
                most = max(1, factored.rank(factored.index) + len(self.design.include))
                if most < goal.sizes[-1]:  # This size holds every independent part.
                    fewer = replace(goal, sizes=range(min(goal.sizes[0], most), most + 1))
                    used = regression.variable_of[best.columns[best.coefficients.any(axis=1)]]
                    local = kind(SubsetIncumbent(regression, fewer, n_best), [used], budget)
            return SubsetSearch(local, goal.sizes[0])


class SizeBounds:
    """Proves levels of the residual for one size, or with blocks for all sizes at once.

    No such support has a residual below ``proved`` or a value below ``bound``, but those that the
    incumbent has scored. With blocks, residuals are those of the smallest support.
    """

    def __init__(self, incumbent: SubsetIncumbent, sizes: range, proved: float = 0.0) -> None:
        self._incumbent, self.sizes = incumbent, sizes
        # A value is linear in the number of coefficients, so the ends of their range are enough.
        ends = incumbent.coefficient_range(sizes[0])
        self._counts = ends[:1] if incumbent.regression.has_blocks else ends
        self.shares: dict[Ladder[ResidualProof], float] = {}  # Of the work.
        self.trial_work = math.inf  # After this, a bound near zero is likely to stay there.
        self.work, self.level = 0.0, math.inf
        self._prove(proved)

    def _prove(self, residual: float) -> None:
        self.proved = residual
        self.bound = min(self._incumbent.bound_of(residual, c, self.sizes[0]) for c in self._counts)

    def aim(self, target: float, most: float) -> None:
        """Lower the level to the residual at which the value is ``target``, and to ``most``."""
        level = max(self._incumbent.residual_at(target, c, self.sizes[0]) for c in self._counts)
        self.level = min(self.level, level, most)

    @property
    def is_open(self) -> bool:
        return self.proved < self.level and not any(each.done for each in self.shares)

    def step(self, budget: Budget, pool: Workers) -> None:
        ladder = min(self.shares, key=lambda each: (each.work + _HEAD_START) / self.shares[each])
        ladder.step(self.level, self.proved, budget, pool)
        self.work = sum(each.work for each in self.shares)
        self._prove(max(self.proved, ladder.last.proved))

    def add(self, share: float, begin: Callable[[], ResidualProof], rungs: bool = True) -> None:
        self.shares[Ladder(begin, sign=-1, head_start=2e8 if rungs else math.inf)] = share


class SubsetSearch(SubsetSolver):
    """Minus the least value of a goal. The answer is padded to at least ``least_size`` variables.

    The proofs and local search share the work, which is counted and not timed, so that the course
    is the same on any machine.
    """

    incumbent: SubsetIncumbent

    def __init__(self, local: LocalSearch, least_size: int) -> None:
        incumbent, regression = local.incumbent, local.incumbent.regression
        super().__init__(incumbent, -math.inf, allowance=0.0)  # Each bound has its own.
        self._local, self._regression, self._least_size = local, regression, least_size
        self.gap_unit = incumbent.goal.gap_unit
        self.typical = self.gap_unit or regression.unit**2
        self._root, self._aim = cache(partial(TreeRoot, incumbent)), math.inf
        sizes, n_included = incumbent.goal.sizes, len(incumbent.include)
        if regression.has_blocks and sizes[-1] > n_included:
            self._bounds = [SizeBounds(incumbent, sizes)]
        else:  # A prover for each size is ten times as fast as one for all.
            if sizes[0] == n_included:  # There is one such support, so it needs no proof.
                incumbent.offer(tuple(incumbent.include.tolist()))
                sizes = sizes[1:]
            least = self._root().full_fit if sizes[1:] and regression.size <= WIDEST_COVER else 0.0
            self._bounds = [SizeBounds(incumbent, range(k, k + 1), least) for k in sizes]
        self.prove(min((each.bound for each in self._bounds), default=math.inf))

    def _choose(self, bounds: SizeBounds, budget: Budget) -> None:
        """Give a prover the bounds that suit the data, each with its share of the work."""
        incumbent, regression, k = self.incumbent, self._regression, bounds.sizes[-1]
        size, n_supports = regression.size, incumbent.n_supports(k)
        tree = partial(SubsetTree, incumbent, bounds.sizes, self._root)
        # The tree holds the frame, a copy while it is made, and what two threads form of it.
        n_bytes = (2 if k <= 3 else 4) * size**2 * regression.dtype.itemsize
        has_room = size <= WIDEST_COVER or n_bytes <= regression.matrix.spare_bytes
        if regression.has_blocks or (has_room and n_supports <= _FEW_SUPPORTS):
            remedy = phrase("leave some out with {exclude}")
            require_memory(n_bytes, f"Searching {size:,} columns", remedy)
            return bounds.add(1.0, tree)
        is_tall = size <= min(WIDEST_COVER, regression.design.n_samples)
        if has_tree := has_room and (is_tall or n_supports <= _MANY_SUPPORTS):
            bounds.add(10.0 if size <= _NARROW else 1.0, tree)
        with budget.paused():  # A factorisation costs less than forming the matrix did.
            has_ridge = (regression.ridge or size > _NARROW) and regression.all_ridges.min() > 0
        if has_ridge:  # This bound rises as it goes.
            bounds.add(2.0, partial(Perspective, incumbent, k, self._local.polish), rungs=False)
        weak = partial(LevelTest if regression.n_targets == 1 else Dominance, incumbent, k)
        if is_weakly_correlated(incumbent, k):
            bounds.add(3.0, weak)
        # Only enumeration is sure to end. With no bound that suits, good supports come first.
        if not bounds.shares:
            bounds.trial_work = 0.0
            bounds.add(1.0, tree if size <= WIDEST_COVER else weak)
        elif not has_tree:
            bounds.trial_work = _TRIAL_WORK

    @property
    def rounding(self) -> float:
        allowance, error = self._allowance(self.incumbent.best), self.incumbent.error(self.value)
        return self._moved(0, 2 * allowance) - self._moved(0, 0.0) + 4 * error

    @property
    def _work(self) -> float:
        return sum(each.work for each in self._bounds)

    def _moved(self, place: int, change: float) -> float:
        """Return the value that a ranked support would have if its residual changed."""
        fit, size = self.incumbent.fits[place], len(self.incumbent.supports[place])
        return self.incumbent.value_of(fit.residual + change, fit.n_coefficients, size)

    def _allowance(self, fit: SupportFit) -> float:
        """Return how far below a fit's residual a bound may be for rounding alone.

        That is all of it if it is no more than the rounding of the data. Otherwise it is about the
        Gram matrix's error, but never more than half of the significant digits.
        """
        regression, sizes = self._regression, np.linalg.norm(fit.coefficients, axis=1)
        noise = regression.target_resolution + regression.resolution[fit.columns] @ sizes
        if fit.residual <= min(noise, _LARGEST_EXACT * regression.target_resolution) ** 2:
            return fit.residual
        lost = 16 * (len(sizes) + 1) * regression.error * (1 + sizes @ sizes)
        return min(float(lost), math.sqrt(EPS) * fit.residual / 4)

    def _open_bounds(self, target: float) -> list[SizeBounds]:
        """Aim each prover at the target, clear of rounding, and return those still short of it."""
        if target != self._aim:
            self._aim, last = target, self.incumbent.fits[-1]
            allowance = self._allowance(last)
            most = last.residual - allowance
            if self.incumbent.goal.criterion:  # Residuals of two sizes compare only as values.
                target, most = min(target, self._moved(-1, -allowance)), math.inf
            for each in self._bounds:
                each.aim(target, most)
        return [each for each in self._bounds if each.is_open]

    def is_open(self, gap_tol: float) -> bool:
        return bool(self._open_bounds(self.target(gap_tol))) and self._work < self.work_limit

    def tighten(self, target: float, budget: Budget, pool: Workers) -> float:
        weakest = min(self._open_bounds(target), key=lambda each: each.bound)
        if not weakest.shares:
            self._choose(weakest, budget)
        # A bound that is still near zero after its trial is worth less than a better support.
        is_weak = weakest.proved < 0.1 * self.incumbent.best.residual
        share = 2.0 if is_weak and weakest.work > weakest.trial_work else 0.05
        if self._local.work < share * self._work:
            self._local.restart(budget)
        else:
            weakest.step(budget, pool)
        return min(each.bound for each in self._bounds)

    def estimate(self) -> Estimate:
        regression, best = self._regression, self.incumbent.best
        seen, found = regression.observations, np.array(self.incumbent.supports[0], np.intp)
        size, shape = max(len(found), self._least_size), regression.design.y.shape[1:]
        support = np.array(self.incumbent.complete(found, size), np.intp)
        columns = regression.columns_of(support)
        coef = np.zeros((len(columns), regression.n_targets), regression.dtype)
        coef[np.searchsorted(columns, best.columns)] = best.coefficients
        coef *= regression.unit / regression.lengths[columns, None]
        if regression.sum_to_one:
            coef /= coef.sum()
        intercept = seen.y.mean - seen.x.mean[regression.kept[columns]] @ coef
        penalty = float(np.linalg.norm(np.sqrt(regression.penalties[columns, None]) * coef)) ** 2
        coef, loss = coef.reshape(len(columns), *shape), max(0.0, best.loss - penalty)
        intercept = intercept if shape else intercept[0].item()
        return Estimate(support, coef, intercept, loss, penalty, best.n_coefficients)
