"""The search as its callers see it: a best support and a proved bound, both improving on demand."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._driver import typical_size
from sparsecert.branching._incumbent import CutoffSolver
from sparsecert.branching._ladder import Ladder
from sparsecert.branching._nodes import FREE
from sparsecert.covariance import Matrix
from sparsecert.messages._errors import phrase
from sparsecert.runtime._blas import serial_blas
from sparsecert.runtime._threads import Workers, workers
from sparsecert.search import _starts
from sparsecert.search._problem import Candidate, Eigenproblem
from sparsecert.search._proof import EigenProof
from sparsecert.search._root import RootBounds
from sparsecert.search._wide import Wide

Indices = Sequence[int] | np.ndarray

# Tuning: the work that goes to the full proof alone, which is all that most need; the work of a
# trivial rung; and the variables among which the screen looks for a first support.
_HEAD_START, _TRIVIAL_WORK, _SCREEN_POOL = 1e8, 2e6, 256
_MOST_POSITIVE_INCLUDED = 12  # Scoring a support may try every subset of them.


class Search(CutoffSolver[Candidate]):
    """The largest eigenvalue over the k × k principal submatrices that contain ``include``.

    Construction finds a good support. ``value`` is attained and ``bound`` is proved at all times.
    ``positive`` allows only non-negative vectors, and ``n_best`` ranks that many supports.
    ``work`` counts the work of all its trees.
    """

    def __init__(
        self,
        matrix: Matrix,
        k: int,
        budget: Budget,
        *,
        include: Indices = (),
        starts: Iterable[Indices] = (),
        positive: bool = False,
        n_best: int = 1,
    ) -> None:
        assert n_best == 1 or not positive
        fixed = np.unique(np.asarray(include, dtype=np.int64))
        if positive and len(fixed) > _MOST_POSITIVE_INCLUDED:
            fault = "{include} has {} variables, and {positive} allows {}; include fewer."
            raise ValueError(phrase(fault, len(fixed), _MOST_POSITIVE_INCLUDED, positive=True))
        given = [np.asarray(start, dtype=np.int64) for start in starts if len(start)]
        self._variables = np.arange(matrix.size)
        if n_best == 1 and matrix.semidefinite and not matrix.in_memory:
            self._variables, found = _screen(matrix, k, budget, fixed, given, positive)
            given = [np.searchsorted(self._variables, start) for start in [*given, *found]]
            fixed = np.searchsorted(self._variables, fixed)
            matrix = matrix.restrict(self._variables)
        problem = Eigenproblem(matrix, k, fixed, budget.n_threads, positive=positive, n_best=n_best)
        self._problem, self.max_threads = problem, problem.n_threads
        row_peaks = problem.neighbours.magnitude[:, 0]
        self.typical = typical_size(matrix.diagonal) or typical_size(row_peaks)
        super().__init__(problem.incumbent, problem.row_bound, problem.allowance)
        self._wide, self._root = Wide(problem), RootBounds(problem)
        self._first_root = self._root.state.copy()
        begin = partial(EigenProof, self._wide, self._root.state, may_restart=False)
        self._ladder = Ladder(begin, head_start=_HEAD_START, trivial_work=_TRIVIAL_WORK)
        self._begin_main()
        self.work, self._ladder_leads = 0.0, False
        self._question: tuple[float, EigenProof] | None = None
        with serial_blas:
            self._start(given, budget)

    def _start(self, given: list[np.ndarray], budget: Budget) -> None:
        """Find the first supports. Once the time is up, a given one is only scored."""
        problem, k = self._problem, self._problem.k
        if k in (problem.matrix.size, len(problem.include)):
            problem.consider(problem.include if k == len(problem.include) else np.arange(k))
            if not problem.positive:  # There is only one support, and one vector on it.
                self.prove(self.value)
                return
        if not given or budget.seconds_left > 0:
            _starts.start(problem)
        for start in given:
            if len(np.union1d(start, problem.include)) <= k:
                problem.consider(start)
            if not self.incumbent.fits or budget.seconds_left > 0:
                _starts.polish(problem, start)
        problem.fill(budget)

    @property
    def support(self) -> np.ndarray:
        return self._variables[self.incumbent.best.support]

    @property
    def vector(self) -> np.ndarray:
        return self.incumbent.best.vector.copy()

    @property
    def runners_up(self) -> tuple[tuple[np.ndarray, float], ...]:
        others = self.incumbent.fits[1:]
        return tuple((self._variables[each.support], each.value) for each in others)

    def tighten(self, target: float, budget: Budget, pool: Workers) -> float:
        """Take a step of the bounds at the root, or of the ladder, whichever is due."""
        if target == -math.inf:  # An earlier time limit left the ranking incomplete.
            self._problem.fill(budget)
            return self.proved
        # Tuning: the root bounds get less work only while the ladder holds the best bound.
        share = self._ladder.side_share(target, self.proved) / 3 if self._ladder_leads else 1.0
        if self._root.is_due((self.work - _HEAD_START) * share):
            proved = self._root.step(target, self.proved)
            self._ladder_leads &= proved >= self.proved
            if 2 * np.count_nonzero(self._root.state == FREE) < self._n_free:
                self._begin_main()  # Begin again each time that the root halves.
            return proved
        before = self._ladder.work
        proved = self._ladder.step(target, self.proved, budget, pool)
        self.work += self._ladder.work - before
        self._ladder_leads |= proved < self.proved
        return proved

    def advance(self, budget: Budget, on_step: Callable[[], None] = lambda: None) -> None:
        super().advance(budget, on_step)
        if self.is_open(budget.gap_tol):
            with serial_blas:
                self.prove(self._root.ceiling(self.proved))

    def decide(self, level: float, budget: Budget) -> bool | None:
        """Return whether the maximum is strictly below ``level``, or None if the budget ends.

        False also stands for a maximum within rounding of the level. A later call with the same
        level carries on.
        """
        with workers(self.max_threads) as pool:
            while (answer := self.step_below(level, budget, pool)) is None and not budget.stop:
                pass
        return answer

    def step_below(self, level: float, budget: Budget, pool: Workers) -> bool | None:
        """Take one step of :meth:`decide` if the budget allows, and return its answer if known."""
        if self._question is None or self._question[0] != level:
            self._question = level, EigenProof(self._wide, self._first_root, may_restart=True)
        proof, below = self._question[1], level - 1.5 * self.allowance
        reached = level - self.rounding
        if self.value < reached and level <= self.bound and not (proof.done or budget.stop):
            before = proof.work
            proof.step(below, budget, pool)
            self.work += proof.work - before
            if proof.done:
                self.prove(below)
        if self.bound < level:
            return True
        return False if self.value >= reached or proof.done else None

    def _begin_main(self) -> None:
        self._ladder.main = EigenProof(self._wide, self._root.state, may_restart=True)
        self._n_free = np.count_nonzero(self._root.state == FREE)


def _screen(
    matrix: Matrix, k: int, budget: Budget, include: np.ndarray, starts: list, positive: bool
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the variables worth a pass over the data, and a start found along the way.

    A semidefinite block's eigenvalue is at most its trace, so a variable of small variance cannot
    beat a good support among those of large variance.
    """
    diagonal, everything = matrix.diagonal, np.arange(matrix.size)
    order = np.argsort(-diagonal, kind="stable")
    pool = np.union1d(order[: _SCREEN_POOL + k], include)
    reach = diagonal + diagonal[order[: k - 1]].sum()
    # A pass over everything is kept for later searches, so a small saving is no gain.
    enough = 0.7 * matrix.size
    is_futile = np.count_nonzero(reach >= (1 - 1e-9) * reach[order[k - 1]]) >= enough
    if is_futile or len(pool) > matrix.size / 2 or (starts and budget.seconds_left <= 0):
        return everything, []
    inside = np.searchsorted(pool, include)
    among = Search(matrix.restrict(pool), k, budget, include=inside, positive=positive)
    found = pool[among.support]
    kept = np.flatnonzero(reach > among.value - among.rounding - 2 * k * matrix.error)
    kept = np.unique(np.concatenate([kept, found, *starts]))
    return kept if len(kept) < enough else everything, [found]
