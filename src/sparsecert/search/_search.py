"""The search as its callers see it: a best support and a proved bound, both improving on demand."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._driver import Ladder, Solver, closing_level, typical_size
from sparsecert.covariance import Matrix
from sparsecert.messages._errors import phrase
from sparsecert.runtime._threads import Workers, serial_blas, workers
from sparsecert.search import _starts
from sparsecert.search._best import Best
from sparsecert.search._problem import Eigenproblem
from sparsecert.search._proof import Proof
from sparsecert.search._root import RootBounds
from sparsecert.search._wide import Wide
from sparsecert.search.kernels._tree import FREE

Indices = Sequence[int] | np.ndarray

# Tuning: the work that goes to the full proof alone, which is all that most need; the work of a
# trivial rung; and the variables among which the screen looks for a first support.
_HEAD_START, _TRIVIAL_WORK, _SCREEN_POOL = 1e8, 2e6, 256
_MOST_POSITIVE_INCLUDED = 12  # Scoring a support may try every subset of them.


class Search(Solver):
    """The largest eigenvalue over the k × k principal submatrices that contain ``include``.

    Construction finds a good support. ``value`` is attained and ``bound`` is proved at all times.
    ``positive`` allows only non-negative vectors, and ``n_best`` ranks that many supports.
    ``ceiling`` is a bound that was proved earlier for the same problem. ``work`` counts all proofs.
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
        ceiling: float = math.inf,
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
        problem = Eigenproblem(matrix, k, fixed, positive=positive, n_threads=budget.n_threads)
        self._problem, self.max_threads = problem, problem.n_threads
        row_peaks = problem.neighbours.magnitude[:, 0]
        self.typical = typical_size(matrix.diagonal) or typical_size(row_peaks)
        self._best = Best(matrix, k, fixed, positive=positive, n_best=n_best)
        self._wide = Wide(problem)
        self._root = RootBounds(problem, self._best)
        self._first_root = self._root.state.copy()
        self._begin_main()
        self._main_level = -math.inf
        self._proved = min(problem.row_bound, ceiling)  # Only ranked supports can exceed this.
        self.work = 0
        self._ladder, self._ladder_work = Ladder(_TRIVIAL_WORK), 0
        self._rung: tuple[float, Proof] | None = None
        self._question: tuple[float, Proof] | None = None
        with serial_blas:
            self._start(given, budget)

    def _start(self, given: list[np.ndarray], budget: Budget) -> None:
        """Find the first supports. Once the time is up, a given one is only scored."""
        problem, best, k = self._problem, self._best, self._problem.k
        if k in (problem.matrix.size, len(problem.include)):
            best.offer(problem.include if k == len(problem.include) else np.arange(k))
            if not problem.positive:  # There is only one support, and one vector on it.
                self._proved = self.value
                return
        if not given or budget.seconds_left > 0:
            _starts.start(problem, best)
        for start in given:
            if len(np.union1d(start, problem.include)) <= k:
                best.offer(start)
            if not best.ranking or budget.seconds_left > 0:
                _starts.polish(problem, best, start)
        best.fill(budget)

    @property
    def value(self) -> float:
        return self._best.ranking[0].value

    @property
    def support(self) -> np.ndarray:
        return self._variables[self._best.ranking[0].support]

    @property
    def vector(self) -> np.ndarray:
        return self._best.ranking[0].vector.copy()

    @property
    def bound(self) -> float:
        return max(self._proved, self.value) + self._problem.allowance

    @property
    def rounding(self) -> float:
        return 3 * self._problem.allowance

    @property
    def runners_up(self) -> tuple[tuple[np.ndarray, float], ...]:
        return tuple((self._variables[each.support], each.value) for each in self._best.ranking[1:])

    @property
    def runners_up_bound(self) -> float:
        """No support beats this, apart from the best and the runners-up."""
        return max(self._proved, self._best.floor) + self._problem.allowance

    def is_open(self, gap_tol: float) -> bool:
        return self._proved > self._target(gap_tol)

    def step(self, budget: Budget, pool: Workers) -> None:
        target = self._target(budget.gap_tol)
        share = self._side_share(target)
        if self._root.is_due((self.work - _HEAD_START) * min(share, 1.0)):
            self._root_step(target)
        elif self._ladder_work < (self._main.work - _HEAD_START) * share:
            self._ladder_step(target, budget, pool)
        else:
            self._main_step(target, budget, pool)

    def advance(self, budget: Budget, on_step: Callable[[], None] = lambda: None) -> None:
        super().advance(budget, on_step)
        if self.is_open(budget.gap_tol):
            with serial_blas:
                self._proved = min(self._proved, self._root.ceiling(self._proved))

    def decide(self, level: float, budget: Budget) -> bool | None:
        """Say whether the maximum is strictly below ``level``, or None if the budget runs out.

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
            self._question = level, Proof(self._problem, self._best, self._wide, self._first_root)
        proof, below = self._question[1], level - 1.5 * self._problem.allowance
        reached = level - self.rounding
        if self.value < reached and level <= self.bound and not (proof.done or budget.stop):
            self.work += proof.step(below, budget, pool)
            if proof.done:
                self._proved = min(self._proved, below)
        if self.bound < level:
            return True
        return False if self.value >= reached or proof.done else None

    def _target(self, gap_tol: float) -> float:
        """The level for the full proof, which may rise and never falls."""
        level = closing_level(self._best.floor, self._problem.allowance, gap_tol)
        return max(level, self._main_level)

    def _main_step(self, target: float, budget: Budget, pool: Workers) -> None:
        self._main_level = target
        self.work += self._main.step(target, budget, pool)
        if self._main.done:
            self._proved = min(self._proved, target)

    def _begin_main(self) -> None:
        self._main = Proof(self._problem, self._best, self._wide, self._root.state)
        self._n_free = np.count_nonzero(self._root.state == FREE)

    def _root_step(self, target: float) -> None:
        """Lower the root's bound. The full proof begins anew each time that its root halves."""
        self._main_level = target
        self._proved = min(self._proved, self._root.step(target, self._proved))
        if 2 * np.count_nonzero(self._root.state == FREE) < self._n_free:
            self._begin_main()

    def _side_share(self, target: float) -> float:
        """Return the work that other bounds get beside the full proof: little if that will end."""
        spent = self._main.work + self._ladder_work
        needed = math.log(self._main.projected)
        if math.isinf(needed):
            needed = self._ladder.log_work_at(self._proved - target)
        outlook = needed - math.log(max(spent, 1))
        return 0.08 if outlook < math.log(4) else 0.7 if outlook < math.log(40) else 5.0

    def _ladder_step(self, target: float, budget: Budget, pool: Workers) -> None:
        if self._rung is None or self._rung[0] >= self._proved:
            proof = Proof(self._problem, self._best, self._wide, self._root.state, restarts=False)
            self._rung = self._ladder.next_level(target, self._proved), proof
        level, proof = self._rung
        work = proof.step(level, budget, pool)
        self.work, self._ladder_work = self.work + work, self._ladder_work + work
        if proof.done:
            self._proved = min(self._proved, level)
            self._ladder.finished(proof.work)
        overtaken = level <= self._target(budget.gap_tol)
        in_sight = proof.projected < 4 * (self._main.work + self._ladder_work)
        if proof.done or overtaken or (not in_sight and self._ladder.gives_up(proof.work)):
            self._rung = None


def _screen(
    matrix: Matrix,
    k: int,
    budget: Budget,
    include: np.ndarray,
    starts: list[np.ndarray],
    positive: bool,
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the variables worth a pass over the data, and a start found along the way.

    A semidefinite block's eigenvalue is at most its trace, so a variable of small variance cannot
    beat a good support among those of large variance.
    """
    diagonal, everything = matrix.diagonal, np.arange(matrix.size)
    order = np.argsort(-diagonal, kind="stable")
    pool = np.union1d(order[: _SCREEN_POOL + k], include)
    reach = diagonal + diagonal[order[: k - 1]].sum()
    # A pass over everything is kept for later searches, so it is worth more than its share.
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
