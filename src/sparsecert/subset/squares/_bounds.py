"""The choice among the bounds for each size, and the sharing of work between them."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._ladder import Ladder
from sparsecert.inputs._checks import EPS
from sparsecert.runtime._threads import Workers
from sparsecert.subset.squares._dominance import Dominance
from sparsecert.subset.squares._frames import WIDEST_COVER
from sparsecert.subset.squares._incumbent import SubsetIncumbent
from sparsecert.subset.squares._level import LevelTest
from sparsecert.subset.squares._perspective import Perspective, RelaxedRows
from sparsecert.subset.squares._proof import ResidualProof
from sparsecert.subset.squares._roots import BlockRoot, SubsetRoot
from sparsecert.subset.squares._tree import SubsetTree

# Tuning: the supports that are enumerated in a moment, and in a few minutes; and the most variables
# on which the tree goes first whatever their correlations.
_FEW_SUPPORTS, _MANY_SUPPORTS, _NARROW = 2e8, 1e12, 256
# Tuning: the work that each bound counts as having done at the start, and the work that bounds
# other than the tree get to show something before local search takes most of the time.
_HEAD_START, _TRIAL_WORK = 1e8, 4e9

Shares = dict[Ladder[ResidualProof], float]


class SharedWork:
    """What the bounds of all sizes share. ``polish`` is given the supports that they suggest."""

    def __init__(
        self, incumbent: SubsetIncumbent, polish: Callable[[np.ndarray, Budget], None]
    ) -> None:
        self.incumbent, self.polish = incumbent, polish
        self.root = SubsetRoot(incumbent, incumbent.goal.sizes[-1])

    @cached_property
    def rows(self) -> RelaxedRows:
        return RelaxedRows(self.incumbent.regression, self.incumbent.most_columns)


class SizeBounds:
    """Proves levels of the residual for the supports of size k, with the bounds that suit.

    Attributes
    ----------
    proved, bound
        No such support has a lower residual, or a lower value, but those that the incumbent has
        scored.
    level
        The residual whose proof meets the search's target.
    trial_work
        The work after which a bound near zero is likely to stay there.
    """

    def __init__(self, shared: SharedWork, k: int) -> None:
        self._shared, self._incumbent, self.k = shared, shared.incumbent, k
        self._counts = set(self._incumbent.coefficient_range(k))  # A value is linear in the count.
        self._shares: Shares = {}
        self.level = self.trial_work = math.inf
        self.work = self.proved = 0.0
        self.prove(0.0)

    def prove(self, residual: float) -> None:
        self.proved = max(self.proved, residual)
        self.bound = min(self._incumbent.goal.bound(self.proved, c, self.k) for c in self._counts)

    def aim(self, target: float, most: float) -> None:
        """Lower the level to the residual at which the value is ``target``, and to ``most``."""
        level = max(self._incumbent.goal.residual_at(target, c, self.k) for c in self._counts)
        self.level = min(self.level, level, most)

    @property
    def is_open(self) -> bool:
        return self.proved < self.level and not any(each.done for each in self._shares)

    def step(self, budget: Budget, pool: Workers) -> None:
        if not self._shares:
            self._shares = self._choose(budget)
        ladder = min(self._shares, key=lambda each: (each.work + _HEAD_START) / self._shares[each])
        ladder.step(self.level, self.proved, budget, pool)
        self.work = sum(each.work for each in self._shares)
        self.prove(ladder.last.proved)

    def _choose(self, budget: Budget) -> Shares:
        """Return the bounds that suit the data, each with its share of the work."""
        incumbent, k, regression = self._incumbent, self.k, self._incumbent.regression
        shared, size, n_supports = self._shared, regression.size, incumbent.n_supports(k)
        root = SubsetRoot(incumbent, k, shared.root)
        tree = _ladder(lambda: SubsetTree(root))
        if n_supports <= _FEW_SUPPORTS and root.fits_in_memory:
            return {tree: 1.0}
        shares: Shares = {}
        is_tall = size <= min(WIDEST_COVER, regression.observations.n_samples)
        if root.fits_in_memory and (is_tall or n_supports <= _MANY_SUPPORTS):
            shares[tree] = 10.0 if size <= _NARROW else 1.0
        with budget.paused():  # A factorisation costs less than forming the matrix did.
            has_ridge = (regression.ridge or size > _NARROW) and regression.all_ridges.min() > 0
        if has_ridge:  # This bound rises as it goes, so it needs no rungs.
            begin = partial(Perspective, incumbent, k, shared.rows, shared.polish)
            shares[_ladder(begin, head_start=math.inf)] = 2.0
        kind = LevelTest if regression.n_targets == 1 else Dominance
        if self._is_weakly_correlated():
            shares[_ladder(lambda: kind(incumbent, k))] = 3.0
        # Only enumeration is sure to end. With no bound that suits, good supports come first.
        self.trial_work = math.inf if tree in shares else _TRIAL_WORK if shares else 0.0
        return shares or {
            tree if size <= WIDEST_COVER else _ladder(lambda: kind(incumbent, k)): 1.0
        }

    def _is_weakly_correlated(self) -> bool:
        """Whether the best support's members are far from the spans of their nearest neighbours."""
        regression = self._incumbent.regression
        support = np.array(self._incumbent.complete(self._incumbent.best.columns, self.k))
        diagonal = regression.diagonal + EPS
        squares = np.abs(regression.rows(support)) ** 2 / diagonal[support, None] / diagonal
        nearest = np.sort(squares, axis=1)[:, -len(support) : -1]
        return bool(np.median(nearest.sum(axis=1)) < 0.6)


class BlockBounds(SizeBounds):
    """One tree for blocks, over all the goal's sizes. Residuals are the smallest support's."""

    def __init__(self, shared: SharedWork) -> None:
        super().__init__(shared, shared.incumbent.goal.sizes[0])
        self._counts = {shared.incumbent.coefficient_range(self.k)[0]}

    def _choose(self, budget: Budget) -> Shares:
        root = BlockRoot(self._incumbent)
        return {_ladder(lambda: SubsetTree(root)): 1.0}


def bounds_for(
    incumbent: SubsetIncumbent, polish: Callable[[np.ndarray, Budget], None]
) -> list[SizeBounds]:
    """Return provers that between them cover the goal's sizes.

    Single columns get one for each size, since those bounds are ten times as fast as the blocks'.
    """
    regression, sizes = incumbent.regression, incumbent.goal.sizes
    shared, n_included = SharedWork(incumbent, polish), len(incumbent.include)
    if regression.has_blocks and sizes[-1] > n_included:
        return [BlockBounds(shared)]
    if sizes[0] == n_included:  # There is one such support, so it needs no proof.
        incumbent.offer(tuple(incumbent.include.tolist()))
    provers = [SizeBounds(shared, k) for k in sizes if k > n_included]
    if len(provers) > 1 and regression.size <= WIDEST_COVER:  # One full fit bounds every size.
        for each in provers:
            each.prove(shared.root.full_fit)
    return provers


def _ladder(begin: Callable[[], ResidualProof], head_start: float = 2e8) -> Ladder[ResidualProof]:
    return Ladder(begin, sign=-1, head_start=head_start)
