"""The largest and smallest sparse eigenvalues of one order, bracketed only as far as asked."""

import math

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance import Matrix
from sparsecert.guarantees._sensing import Sensing
from sparsecert.inputs._checks import EPS
from sparsecert.search import Search

# Tuning: the most columns of a first witness, and the seconds between two looks at the levels.
_LARGEST_CHEAP_WITNESS, _SLICE_SECONDS = 256, 0.5


class Side:
    """What is known of the largest ``order``-sparse eigenvalue of plus or minus the Gram matrix.

    ``value`` is attained on ``support``, to within ``rounding``, and ``bound`` is proved. The
    search is not set up before it is needed, since cheap bounds settle most questions.
    """

    def __init__(self, matrix: Matrix, order: int, bound: float, rounding: float) -> None:
        self.matrix, self.order, self.bound, self.rounding = matrix, order, bound, rounding
        self.support = np.array([matrix.diagonal.argmax()])
        self.value = float(matrix.diagonal.max())
        self.search: Search | None = None

    def offer(self, support: np.ndarray, value: float) -> None:
        """Keep a witness if it is better. A smaller support will do, by interlacing."""
        if value > self.value:
            self.support, self.value = support, value

    def update(self, budget: Budget) -> Search:
        """Take over what the search has found, and return it. The first call starts it."""
        search = self.search or Search(self.matrix, self.order, budget, starts=[self.support])
        self.offer(search.support, search.value)
        self.search, self.bound = search, min(self.bound, search.bound)
        self.rounding = max(self.rounding, search.rounding)
        return search


class Spectrum:
    """Brackets δ* = (U − L)/(U + L), the restricted isometry constant at the best scale of A.

    U and L are the largest and smallest eigenvalues of AᴴA over ``order`` columns. ``top`` holds
    U, and ``bottom`` holds −L.
    """

    def __init__(self, sensing: Sensing, order: int) -> None:
        gram, self.order, self._on_step = sensing.gram, order, sensing.on_step
        self.singular = order > sensing.m or len(sensing.zero_columns) > 0
        rounding, radius = sensing.rounding(order), sensing.radius(order)
        least, most = sensing.eigenvalue_range
        most = min(most, float(gram.diagonal.max()) + radius)
        least = max(least, float(gram.diagonal.min()) - radius)
        self.top = Side(gram, order, most, rounding)
        self.bottom = Side(gram.negated(), order, -least, rounding)

        cluster = sensing.row_sum(min(order, _LARGEST_CHEAP_WITNESS) - 1).cluster
        values = np.linalg.eigvalsh(gram.block(cluster))
        self.top.offer(cluster, float(values[-1]))
        self.bottom.offer(cluster, -float(values[0]))
        if order > sensing.m:
            self.bottom.offer(np.arange(sensing.m + 1), 0.0)

    @property
    def lower(self) -> float:
        """The witnesses show that δ* is at least this."""
        if self.singular:
            return 1.0
        most = self.top.value - self.top.rounding
        least = self.bottom.rounding - self.bottom.value
        return max(0.0, (most - least) / (most + least) - 8 * EPS)

    @property
    def upper(self) -> float:
        """The restricted isometry constant of ``scale`` times A is proved to be at most this."""
        most, least = self.top.bound, -self.bottom.bound
        return min(1.0, (most - least) / (most + least) + 8 * EPS) if least > 0 else 1.0

    @property
    def scale(self) -> float:
        """The factor that centres the proved range of eigenvalues on 1."""
        total = self.top.bound - self.bottom.bound
        return math.sqrt(2 / total) if total > 0 else 1.0

    def learn_from(self, other: "Spectrum") -> None:
        """Take the witnesses of a lower order, or the bounds of a higher one."""
        for mine, theirs in ((self.top, other.top), (self.bottom, other.bottom)):
            if other.order <= self.order:
                mine.offer(theirs.support, theirs.value)
                mine.rounding = max(mine.rounding, theirs.rounding)
            else:
                mine.bound = min(mine.bound, theirs.bound)

    def narrow(self, below: float, above: float, budget: Budget) -> bool:
        """Search until δ* is proved less than ``below``, or shown to be at least ``above``.

        Return whether the work is finished, which it also is once δ* is known to within rounding.
        Otherwise the budget ran out, and another call carries on.
        """
        while self.upper >= below and self.lower < above:
            if budget.stop:
                return False
            # Levels are placed from the witnesses, so both sides need good ones first.
            if unstarted := [side for side in (self.top, self.bottom) if side.search is None]:
                unstarted[0].update(budget)
            elif question := self._next_question(below):
                side, level = question
                side.update(budget).decide(level, budget.share(seconds=_SLICE_SECONDS))
                side.update(budget)
            else:
                break
            self._on_step()
        return True

    def _next_question(self, target: float) -> tuple[Side, float] | None:
        """Return a side and the level to prove on it, on the way to U/L < (1 + t)/(1 − t)."""
        target -= 32 * EPS
        ratio = (1 + target) / (1 - target)
        top, bottom = self.top, self.bottom
        # Nearer to a witness than this, nothing can be proved.
        high = top.value + 3 * top.rounding
        low = -bottom.value - 3 * bottom.rounding
        # A proof's cost depends on the level's margin relative to the witness's distance from the
        # diagonal, so the slack is split in that proportion.
        up, down = (
            side.value - float(side.matrix.diagonal.max()) + 0.1 * (high - low)
            for side in (top, bottom)
        )
        margin = max(0.0, ratio * low - high) / (up + ratio * down)
        high, low = high + margin * up, low - margin * down
        # A side that is proved beyond its level leaves the rest of its slack to the other.
        if top.bound > high:
            return top, max(high, ratio * -bottom.bound)
        if -bottom.bound < low:
            return bottom, -min(low, top.bound / ratio)
        return None
