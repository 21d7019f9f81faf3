"""The search for one size: a best support and a proved bound, and the choice among the bounds."""

import math
from collections.abc import Sequence

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._driver import Solver
from sparsecert.inputs._checks import EPS
from sparsecert.runtime._threads import Workers, serial_blas
from sparsecert.subset._dominance import Dominance
from sparsecert.subset._frames import WIDEST_COVER
from sparsecert.subset._level import LevelTest
from sparsecert.subset._perspective import Perspective
from sparsecert.subset._proof import Laddered, Proof
from sparsecert.subset._ranking import Ranking
from sparsecert.subset._refit import Fit
from sparsecert.subset._regression import Regression
from sparsecert.subset._starts import LocalSearch
from sparsecert.subset._tree import Root, Tree

# Tuning: the supports that are enumerated in a moment, and in a few minutes; the most variables on
# which the tree goes first whatever their correlations; and the work that passes before restarts.
_FEW_SUPPORTS, _MANY_SUPPORTS, _NARROW, _HEAD_START = 2e8, 1e12, 256, 1e8
_HOPE = 4e9  # Tuning: the work that a bound may take to show something.
# Tuning: a fit with larger coefficients than this, in standard units, cannot pass for exact.
_LARGEST_EXACT = 1e3


class SubsetSearch(Solver):
    """Minus the least residual over the supports of size k that hold ``include``.

    Construction finds a good support. Each bound that suits the data then gets a share of the work,
    which is counted and not timed, so that the course is the same on any machine.

    Attributes
    ----------
    patience
        The work, in about nanoseconds, after which the search ends whatever its gap.
    """

    patience = math.inf

    def __init__(
        self,
        regression: Regression,
        k: int,
        budget: Budget,
        *,
        include: np.ndarray,
        starts: Sequence[np.ndarray] = (),
        n_best: int = 1,
    ) -> None:
        self._regression, self.typical = regression, regression.unit**2
        self.ranking = Ranking(regression, k, include, n_best)
        self._local = LocalSearch(self.ranking)
        with serial_blas:
            self._local.start(list(starts), budget)
        self._local.work = 0.05 * _HEAD_START
        self._shares: dict[Laddered | Perspective, float] = {}
        self._lowest_target = self._hope = math.inf

    @property
    def value(self) -> float:
        return -self.ranking.fits[0].objective

    @property
    def bound(self) -> float:
        return -self._rounded_down(min(self._proved, self.ranking.fits[0].value))

    @property
    def rounding(self) -> float:
        best, to_user = self.ranking.fits[0], self._regression.in_user_units
        return to_user(best.value + 2 * self._allowance(best)) - to_user(best.value)

    @property
    def runners_up_bound(self) -> float:
        """No support has a lower residual than this, apart from those that are ranked."""
        ranked = {tuple(fit.support.tolist()) for fit in self.ranking.fits}
        bounds = [0.0]
        for proof in self._proofs:
            others = [lower for each, lower in proof.exceptions.items() if each not in ranked]
            bounds.append(min([proof.level, *others]))
        return self._rounded_down(min(max(bounds), self.ranking.fits[-1].value))

    def _rounded_down(self, residual: float) -> float:
        return self._regression.in_user_units(residual * (1 - 4 * EPS)) * (1 - 4 * EPS)

    @property
    def _proofs(self) -> list[Proof]:
        lists = (each.proofs if isinstance(each, Laddered) else [each] for each in self._shares)
        return [proof for proofs in lists for proof in proofs]

    @property
    def _work(self) -> float:
        return sum(each.work for each in self._shares)

    @property
    def _proved(self) -> float:
        return max((proof.bound for proof in self._proofs), default=0.0)

    def _allowance(self, fit: Fit) -> float:
        """Return how far below a fit's value a bound may be for rounding alone.

        That is all of the value if the residual is no more than the rounding of the data. Otherwise
        it is about what the Gram matrix loses, unless that is more than half of the digits.
        """
        regression, sizes = self._regression, np.linalg.norm(fit.coefficients, axis=1)
        noise = regression.target_resolution + regression.resolution[fit.support] @ sizes
        if fit.value <= min(noise, _LARGEST_EXACT * regression.target_resolution) ** 2:
            return fit.value
        lost = 16 * (len(sizes) + 1) * regression.error * (1 + sizes @ sizes)
        return min(float(lost), math.sqrt(EPS) * fit.value / 4)

    def _target(self, gap_tol: float) -> float:
        """Return the level whose proof closes the gap. It may fall, and never rises."""
        regression, ranking = self._regression, self.ranking
        if ranking.floor < math.inf:
            floor = regression.in_user_units(ranking.floor)
            level = regression.in_standard_units(floor * (1 - 0.9 * min(gap_tol, 1.0)))
            level = min(level, ranking.floor - self._allowance(ranking.fits[-1]))
            self._lowest_target = min(self._lowest_target, level)
        return self._lowest_target

    def is_open(self, gap_tol: float) -> bool:
        target = self._target(gap_tol)
        is_closed = target <= 0 or any(proof.level >= target for proof in self._proofs)
        is_closed |= any(each.done for each in self._shares)
        return not is_closed and self._work < self.patience

    def step(self, budget: Budget, pool: Workers) -> None:
        if not self._shares:
            with budget.paused():  # A factorisation costs less than forming the matrix did.
                self._shares = self._choose_bounds()
        target = self._target(budget.gap_tol)
        engine = min(self._shares, key=lambda each: (each.work + _HEAD_START) / self._shares[each])
        if self._local.work < self._restart_share * self._work:
            self._local.restart(budget)
        elif isinstance(engine, Laddered):
            engine.step(target, max(proof.level for proof in self._proofs), budget, pool)
        else:
            engine.step(target, budget, pool)

    @property
    def _restart_share(self) -> float:
        """A proof that has shown nothing after a while is worth less than a better support."""
        is_bare = self._proved < 0.1 * self.ranking.fits[0].value and self._work > self._hope
        return 2.0 if is_bare else 0.05

    def _choose_bounds(self) -> dict[Laddered | Perspective, float]:
        """Return the bounds that suit the data, each with its share of the work."""
        ranking, regression, root = self.ranking, self._regression, Root(self.ranking)
        size, n_fixed = regression.size, len(ranking.include)
        n_supports = math.comb(size - n_fixed, ranking.k - n_fixed)
        tree = Laddered(lambda: Tree(root))
        if n_supports <= _FEW_SUPPORTS and root.fits_in_memory:
            return {tree: 1.0}
        shares: dict[Laddered | Perspective, float] = {}
        is_tall = size <= min(WIDEST_COVER, regression.observations.n_samples)
        if root.fits_in_memory and (is_tall or n_supports <= _MANY_SUPPORTS):
            shares[tree] = 10.0 if size <= _NARROW else 1.0
        if (regression.ridge or size > _NARROW) and regression.all_ridges.min() > 0:
            shares[Perspective(ranking, self._local.polish)] = 2.0
        kind = LevelTest if regression.n_targets == 1 else Dominance
        if self._is_weakly_correlated():
            shares[Laddered(lambda: kind(ranking))] = 3.0
        # Only enumeration is sure to end. With no bound in sight, good supports come first.
        self._hope = math.inf if tree in shares else _HOPE if shares else 0.0
        return shares or {tree if size <= WIDEST_COVER else Laddered(lambda: kind(ranking)): 1.0}

    def _is_weakly_correlated(self) -> bool:
        """Whether the best support's members are far from the spans of their nearest neighbours."""
        diagonal, support = self._regression.diagonal + EPS, self.ranking.fits[0].support
        squares = np.abs(self._regression.rows(support)) ** 2 / diagonal[support, None] / diagonal
        nearest = np.sort(squares, axis=1)[:, -len(support) : -1]
        return bool(np.median(nearest.sum(axis=1)) < 0.6)
