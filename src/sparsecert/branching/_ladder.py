"""Proofs of a level, and the schedule that turns them into a bound that tightens as they go.

A depth-first search proves nothing until it ends. So beside the main proof, whose level would close
the gap, a ladder runs proofs of easier levels, its rungs. Each one that ends gives a dual bound.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

from sparsecert.branching._budget import Budget
from sparsecert.runtime._threads import Workers

# Tuning: the work of a rung as a multiple of the one before, and how far it may overrun that.
_GROWTH, _OVERRUN = 2.5, 8


class LevelProof(ABC):
    """A proof in progress that no support beats a level, but those that it gives the incumbent.

    The level may become easier between steps: what is closed stays closed.

    Attributes
    ----------
    done
        Whether the last level is proved.
    work
        Counted, never timed, so that a search takes the same course on any machine. The unit is
        about a nanosecond.
    """

    done = False
    work = 0.0

    @property
    def projected(self) -> float:
        """An estimate of the whole proof's work, or infinity if there is none."""
        return math.inf

    @abstractmethod
    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        """Work for a fraction of a second, and charge the nodes to ``budget``."""


_Proof = TypeVar("_Proof", bound=LevelProof)


class Ladder(Generic[_Proof]):
    """Shares the work between the main proof and the rungs, and chooses the rungs' levels.

    Parameters
    ----------
    begin
        Returns a new proof, at the root.
    sign
        1 to maximise and -1 to minimise. Levels are in the objective's own sign.
    head_start
        The work that goes to the main proof alone. Most problems need no more.
    trivial_work
        Rungs that cost less than this all count as costing this.
    side_by_side
        Whether a step works on both the main proof and a rung, each on a thread. It suits proofs
        that cannot use threads themselves, and whose steps write to nothing that they share.

    Attributes
    ----------
    main
        The proof of the target. A solver may replace it with one from a smaller root.
    last
        The rung that the last step worked on, or else the main proof.
    """

    def __init__(
        self,
        begin: Callable[[], _Proof],
        *,
        sign: int = 1,
        head_start: float = 2e8,
        trivial_work: float = 5e6,
        side_by_side: bool = False,
    ) -> None:
        self._begin, self._sign, self._head_start = begin, sign, head_start
        self._side_by_side = side_by_side
        self.main = self.last = begin()
        self._rung: _Proof | None = None
        self._level = self._stride = math.inf  # The rung's, times ``sign``, and its gain.
        self._rung_work = 0.0  # Of all rungs.
        self._last_work = self._trivial_work = trivial_work  # What the last rung cost.
        self._slope = 0.0  # The rise of log(work) for a unit fall of the level.

    @property
    def work(self) -> float:
        return self.main.work + self._rung_work

    @property
    def done(self) -> bool:
        return self.main.done

    def step(self, target: float, proved: float, budget: Budget, pool: Workers) -> float:
        """Work on ``target``, or on a level between it and the one that is ``proved`` already.

        Return the level of a proof that has just ended, or else ``proved``. Targets may only
        become easier. Rungs run only while both levels are finite.
        """
        low, high = self._sign * target, self._sign * proved
        share = 1.0 if self._side_by_side else self.side_share(target, proved)
        is_due = self._rung_work < (self.main.work - self._head_start) * share
        self.last = self.main
        if is_due and -math.inf < low < high < math.inf:
            proved = self._sign * self._step_rung(low, high, budget, pool)
        else:
            self.main.step(target, budget, pool)
        return target if self.main.done else proved

    def side_share(self, target: float, proved: float) -> float:
        """Return the work due to other bounds for a unit of the main proof's.

        That is little while the main proof looks likely to end.
        """
        needed = math.log(self.main.projected)
        if math.isinf(needed):
            rise = self._slope * self._sign * (proved - target) if self._slope else 0.0
            needed = math.log(self._last_work) + rise
        outlook = needed - math.log(max(self.work, 1))
        return 0.05 if outlook < math.log(10) else 0.3 if outlook < math.log(100) else 3.0

    def _step_rung(self, target: float, proved: float, budget: Budget, pool: Workers) -> float:
        if self._rung is None or not target < self._level < proved:
            self._rung, self._level = self._begin(), self._next_level(target, proved)
        rung = self.last = self._rung
        before = rung.work

        def step(proof: _Proof) -> None:
            proof.step(self._sign * (self._level if proof is rung else target), budget, pool)

        if self._side_by_side and budget.nodes_left >= 2:
            list(pool.map(step, (rung, self.main)))
        else:
            step(rung)
        self._rung_work += rung.work - before
        if rung.done:  # The cost grows about exponentially, so this one's sets the next stride.
            work = max(rung.work, self._trivial_work)
            rise = math.log(max(work / self._last_work, 1.0))
            self._rung, self._last_work, self._slope = None, work, rise / self._stride
            self._stride *= min(2.0, max(0.3, math.log(_GROWTH) / max(rise, 1e-3)))
            return self._level
        if rung.projected > 4 * self.work and rung.work >= _OVERRUN * _GROWTH * self._last_work:
            self._stride /= 3
            self._last_work *= _GROWTH  # Raise the limit, so that a hard level does finish.
            self._level = max(self._level, self._next_level(target, proved))
        return proved

    def _next_level(self, target: float, proved: float) -> float:
        """Return the level to prove next, at most half way from ``proved`` down to ``target``."""
        self._stride = min(self._stride, (proved - target) / 2)
        return proved - self._stride
