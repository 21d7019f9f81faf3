"""The best supports so far, and a solver that proves levels just beyond them."""

import bisect
import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from sparsecert.branching._budget import Budget
from sparsecert.branching._driver import Solver, closing_level
from sparsecert.runtime._threads import Workers

Support = tuple[int, ...]  # Sorted positions.

_MOST_REMEMBERED = 100_000  # Tuning: the supports whose bounds are kept, to save scoring again.


class Scored(Protocol):
    """A fit on one support: the ``value`` it attains, and a ``bound`` that no fit on it beats."""

    @property
    def value(self) -> float: ...

    @property
    def bound(self) -> float: ...


_Fit = TypeVar("_Fit", bound=Scored)


class Incumbent(Generic[_Fit]):
    """The best support so far, and its runners-up. Supports may be of any size.

    Parameters
    ----------
    score
        Returns the fit on a support.
    n_best
        How many to rank. Pass no more than there are supports.
    sign
        1 to maximise and -1 to minimise. Values and bounds are in the objective's own sign.
    tie
        Returns the difference from a value that is only rounding. Within it, the support that was
        found first stays ahead.

    Attributes
    ----------
    supports, fits
        Those that are ranked, best first.
    unranked_bound
        No support that was scored, and is not ranked, beats this.
    """

    def __init__(
        self,
        score: Callable[[Support], _Fit],
        n_best: int = 1,
        *,
        sign: int = 1,
        tie: Callable[[float], float] = lambda value: 0.0,
    ) -> None:
        self._score, self.n_best, self.sign, self._tie = score, n_best, sign, tie
        self.supports: list[Support] = []
        self.fits: list[_Fit] = []
        self.unranked_bound = -sign * math.inf
        self._bounds: dict[Support, float] = {}

    @property
    def best(self) -> _Fit:
        return self.fits[0]

    @property
    def cutoff(self) -> float:
        """The value that a support must beat to be ranked: the worst possible while any would."""
        return self.fits[-1].value if len(self.fits) == self.n_best else -self.sign * math.inf

    @property
    def bound(self) -> float:
        """No support that was scored beats this, so a proof may forget each one that it offers."""
        return self._better(self.unranked_bound, *(fit.bound for fit in self.fits))

    def offer(self, support: Support) -> float:
        """Score a support unless that was done, rank it if it is good, and return its bound."""
        if support not in self._bounds:
            self.add(support, self._score(support))
        return self._bounds[support]

    def add(self, support: Support, fit: _Fit) -> None:
        """Rank a support that the caller has scored. A better fit replaces an earlier one."""
        if math.isnan(fit.value) or math.isnan(fit.bound):  # Comparisons would skip it silently.
            raise FloatingPointError(f"The fit on variables {support} is NaN; rescale the data.")
        if len(self._bounds) >= _MOST_REMEMBERED:
            self._bounds.clear()
        self._bounds[support] = fit.bound
        loss = self._tie(fit.value) - self.sign * fit.value
        if support in self.supports:
            place = self.supports.index(support)
            if loss >= -self.sign * self.fits[place].value:
                return
            del self.supports[place], self.fits[place]
        place = bisect.bisect(self.fits, loss, key=lambda each: -self.sign * each.value)
        self.supports.insert(place, support)
        self.fits.insert(place, fit)
        if len(self.fits) > self.n_best:
            self.supports.pop()
            self.unranked_bound = self._better(self.unranked_bound, self.fits.pop().bound)

    def _better(self, *values: float) -> float:
        return max(values) if self.sign > 0 else min(values)


class CutoffSolver(Solver, Generic[_Fit]):
    """A solver made of an incumbent and one method, :meth:`tighten`, which proves levels.

    Parameters
    ----------
    incumbent
        It must hold a support before the first step. Pass its ``sign`` to :meth:`certify`.
    proved
        A finite first bound. Like every later one, it covers the supports that the incumbent has
        not scored, and is in the objective's own sign.
    allowance
        The most by which rounding can make ``proved``, or a fit's bound, too tight.
    """

    def __init__(self, incumbent: Incumbent[_Fit], proved: float, allowance: float) -> None:
        self.incumbent, self.proved, self.allowance = incumbent, proved, allowance
        self._sign = incumbent.sign
        self._last_target = -math.inf  # Times the sign.

    @abstractmethod
    def tighten(self, target: float, budget: Budget, pool: Workers) -> float:
        """Work towards proving ``target`` for a fraction of a second; return a proved level."""

    @property
    def value(self) -> float:
        return self._sign * self.incumbent.best.value

    @property
    def bound(self) -> float:
        return max(self._sign * self.proved, self._sign * self.incumbent.bound) + self.allowance

    @property
    def rounding(self) -> float:
        return 3 * self.allowance

    @property
    def runners_up_bound(self) -> float:
        """No support beats this but those that are ranked. It is in the objective's own sign."""
        ranked = [fit.value for fit in self.incumbent.fits if math.isfinite(fit.value)]
        bounds = self.proved, self.incumbent.unranked_bound, *ranked[-1:]
        return self._sign * (max(self._sign * each for each in bounds) + self.allowance)

    def target(self, gap_tol: float) -> float:
        """Return the level whose proof closes the gap. It is never harder than the last step's."""
        level = self._sign * self.incumbent.cutoff
        if level > -math.inf:
            level = closing_level(level, self.allowance, gap_tol, self.gap_unit)
        return self._sign * max(level, self._last_target)

    def is_open(self, gap_tol: float) -> bool:
        return self._sign * self.proved > self._sign * self.target(gap_tol)

    def step(self, budget: Budget, pool: Workers) -> None:
        target = self.target(budget.gap_tol)
        self._last_target = self._sign * target
        self.prove(self.tighten(target, budget, pool))

    def prove(self, level: float) -> None:
        """Record that no support beats ``level``, but those that the incumbent has scored."""
        if self._sign * level < self._sign * self.proved:  # NaN proves nothing.
            self.proved = level
