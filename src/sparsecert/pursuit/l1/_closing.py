"""The order in which basis pursuit tries its solvers, and when it leaves each."""

import math
from itertools import islice

import numpy as np

from sparsecert.pursuit._atoms import norm
from sparsecert.pursuit._recovery import Outcome
from sparsecert.pursuit._unit_atoms import Halt
from sparsecert.pursuit.l1._gap import Bracket
from sparsecert.pursuit.l1._newton import rounds
from sparsecert.pursuit.l1._primal_dual import Pair, PrimalDual
from sparsecert.pursuit.l1._simplex import solve_linear

# Tuning: the least and the most cheap steps over which progress is first judged, and how many times
# that number they may take in all.
_PATIENCE = 16, 256
_MOST_PATIENCES = 16
_STEPS_PER_REPORT = 10
# Tuning: above this gap_tol, tiny coefficients on every atom may make a large problem's fit exact.
_ROUGH_GAP = 1e-4
# Tuning: the least-squares steps that make a point feasible for that, and for a stop or a callback.
_ROUGH_STEPS = 60
_LAST_STEPS = 10


class GapCloser:
    """Offers ever better points to a bracket, until its gap is at most ``gap_tol``."""

    def __init__(self, bracket: Bracket, gap_tol: float, max_iter: int) -> None:
        self._bracket, self._gap_tol, self._max_iter = bracket, gap_tol, max_iter
        self._program, self._problem = bracket.program, bracket.program.B.problem
        self._unjudged: np.ndarray | None = None  # The last iterate, if it was never offered.

    def run(self) -> Outcome:
        try:
            stop = self._solve()
        except Halt as halt:
            stop = halt.stop
        outcome = self._so_far()
        return outcome._replace(stop=self._verdict() or stop)

    def _solve(self) -> str:
        """Return why the solvers ended, which matters only if there is no verdict."""
        B, b = self._program.B, self._program.b
        if not (self._program.pull(B.adjoint(b)) * B.usable).any():
            self._judge(np.zeros(B.shape[1], B.dtype), b, force=True)
            return "no_progress"
        if (vertex := solve_linear(self._program)) and self._judge(*vertex):
            return "converged"
        last = self._take_cheap_steps()
        # A point that stays far from the limit hints that nothing meets it: settle that first.
        far = norm(last.residual) > self._program.sigma + 1e-3
        if self._verdict() or self._judge(last.x, last.dual, force=far):
            return "converged"
        return self._take_newton_rounds(last.x, last.dual)

    def _take_cheap_steps(self) -> Pair:
        """Step until there is a verdict, or until doubling the steps fails to halve the error."""
        # The more rows, the more cheap steps one of Newton's is worth.
        patience = int(np.clip(len(self._program.b) // 4, *_PATIENCE))
        review, reviewed_error, least_error = patience, math.inf, math.inf
        worth_offering = self._gap_tol
        steps = islice(PrimalDual(self._program), _MOST_PATIENCES * patience)
        for n_steps, pair in enumerate(steps, 1):
            self._bracket.offer_dual(pair.dual, pair.correlations)
            self._unjudged, error = pair.x, self._likely_gap(pair)
            least_error = min(least_error, error)
            if error <= worth_offering:
                self._offer(pair.x)
                worth_offering = error / 2
            if self._verdict() or n_steps % _STEPS_PER_REPORT == 1:
                self._report(least_error)
            if self._verdict() or (n_steps == review and least_error > reviewed_error / 2):
                break
            if n_steps == review:
                review, reviewed_error = 2 * review, least_error
        return pair

    def _take_newton_rounds(self, x: np.ndarray, dual: np.ndarray) -> str:
        pairs, n_rounds = rounds(self._program, x, dual), 0
        for x, dual in islice(pairs, self._max_iter):
            n_rounds += 1
            if self._judge(x, dual):
                return "converged"
        self._judge(x, dual, force=True)
        return "max_iter" if n_rounds == self._max_iter else "no_progress"

    def _likely_gap(self, pair: Pair) -> float:
        """Guess the gap once x is feasible: each unit by which it misses the limit costs ‖λ‖."""
        value, bound = np.abs(pair.x) @ self._program.weights, self._bracket.bound
        miss = max(0, norm(pair.residual) - self._program.sigma)
        repaired = value + miss * norm(pair.dual)
        return (repaired - value + abs(value - bound)) / (max(repaired, bound) or 1)

    def _offer(self, x: np.ndarray) -> None:
        """Offer the point of a cheap step, with no more work than ``gap_tol`` deserves."""
        B = self._program.B
        if self._gap_tol > _ROUGH_GAP and not B.can_factorise(B.shape[0]):
            self._bracket.offer_approximate(x, _ROUGH_STEPS)
        else:
            self._bracket.offer_primal(x)
        self._unjudged = None

    def _judge(self, x: np.ndarray, dual: np.ndarray, *, force: bool = False) -> str | None:
        """Offer a pair, and return the verdict."""
        bracket, self._unjudged = self._bracket, x
        bracket.offer_dual(dual)
        # Making a point feasible is costly, so wait for one that might close the gap.
        value = np.abs(x) @ self._program.weights
        distance = abs(value - bracket.bound) / (max(value, bracket.bound) or 1)
        if force or distance <= 10 * max(self._gap_tol, 1e-8):
            bracket.offer_primal(x)
            self._unjudged = None
            if not self._verdict():
                bracket.offer_matching_dual(dual)
        self._report(distance)
        return self._verdict()

    def _verdict(self) -> str | None:
        bracket = self._bracket
        if bracket.gap <= self._gap_tol:
            return "converged"
        return "infeasible" if bracket.infeasible and math.isinf(bracket.value) else None

    def _report(self, likely_gap: float) -> None:
        if stop := self._problem.report(f"gap near {likely_gap:.0e}", self._so_far):
            raise Halt(stop)

    def _so_far(self) -> Outcome:
        bracket = self._bracket
        if self._unjudged is not None and not self._verdict():
            bracket.offer_approximate(self._unjudged, _LAST_STEPS)
            self._unjudged = None
        return Outcome(bracket.support, bracket.coef, bracket.residual_norm, "stopped", bracket.gap)
