"""Proofs that no support gets below a level, and the ladder that turns them into a rising bound."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

from sparsecert.branching._budget import Budget
from sparsecert.branching._driver import Ladder
from sparsecert.runtime._threads import Workers
from sparsecert.subset._ranking import Ranking, Support

# Tuning: the work that goes to the full proof alone, and the work of a trivial rung.
_HEAD_START, _TRIVIAL_WORK = 2e8, 5e6


class Proof(ABC):
    """A proof in progress that every support's residual is above a level, but for some exceptions.

    The level may fall between steps: what is closed stays closed.

    Attributes
    ----------
    level
        What is proved so far.
    exceptions
        Lower bounds for the supports that were not above the level when they were refitted. The
        empty support stands for all those in nodes that had to be given up.
    done
        Whether no step is left to make.
    work
        In about nanoseconds.
    """

    def __init__(self, ranking: Ranking) -> None:
        self._ranking, self._regression = ranking, ranking.regression
        self.level, self.done, self.work = 0.0, False, 0.0
        self.exceptions: dict[Support, float] = {}
        self._least_exception = math.inf

    @property
    def bound(self) -> float:
        """No support's residual is below this."""
        return min(self.level, self._least_exception)

    @abstractmethod
    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        """Do a short stretch of work. Supports that may be below the level go to the ranking."""

    def _settle(self, support: Support, level: float) -> None:
        """Refit a support that cannot be pruned."""
        before = self._ranking.work
        if (lower := self._ranking.offer(support)) < level:
            self._except(support, lower)
        self.work += 1e4 + self._ranking.work - before

    def _except(self, support: Support, lower: float) -> None:
        self.exceptions[support] = lower
        self._least_exception = min(self._least_exception, lower)


class Laddered:
    """A proof of the target level, and beside it proofs of easier ones that give an early bound.

    Attributes
    ----------
    proofs
        The full proof, and then the highest rung that is finished.
    """

    def __init__(self, begin: Callable[[], Proof]) -> None:
        self._begin = begin
        self.proofs = [begin()]
        self._ladder, self._ladder_work = Ladder(_TRIVIAL_WORK), 0.0
        self._rung: tuple[float, Proof] | None = None

    @property
    def work(self) -> float:
        return self.proofs[0].work + self._ladder_work

    @property
    def done(self) -> bool:
        return self.proofs[0].done

    def step(self, target: float, proved: float, budget: Budget, pool: Workers) -> None:
        """Work on the target, or on a level between it and what is ``proved`` already."""
        if not self._is_rung_due(target, proved):
            self.proofs[0].step(target, budget, pool)
            return
        if self._rung is None or not proved < self._rung[0] < target:
            self._rung = -self._ladder.next_level(-target, -proved), self._begin()
        level, proof = self._rung
        before = proof.work
        proof.step(level, budget, pool)
        self._ladder_work += proof.work - before
        if proof.done:
            rungs = [proof, *self.proofs[1:]]  # In a ranking they tie, and the higher one wins.
            self.proofs[1:] = [max(rungs, key=lambda each: each.bound)]
            self._ladder.finished(proof.work)
            self._rung = None
        elif self._ladder.gives_up(proof.work):
            self._rung = min(level, -self._ladder.next_level(-target, -proved)), proof

    def _is_rung_due(self, target: float, proved: float) -> bool:
        """Share the work: most goes to the full proof while that looks likely to end."""
        outlook = self._ladder.log_work_at(target - proved) - math.log(max(self.work, 1))
        ratio = 0.05 if outlook < math.log(10) else 0.3 if outlook < math.log(100) else 3.0
        is_due = self._ladder_work < (self.proofs[0].work - _HEAD_START) * ratio
        return is_due and proved < target < math.inf
