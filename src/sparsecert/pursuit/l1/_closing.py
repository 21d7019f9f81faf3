"""The order in which basis pursuit tries its solvers, and when it leaves each."""

import math
from itertools import islice

import numpy as np

from sparsecert.pursuit._atoms import norm
from sparsecert.pursuit._recovery import Outcome
from sparsecert.pursuit._unit_atoms import Halt
from sparsecert.pursuit.l1._gap import Bracket
from sparsecert.pursuit.l1._newton import newton_rounds
from sparsecert.pursuit.l1._primal_dual import cheap_steps
from sparsecert.pursuit.l1._program import Pair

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


class GapCloser(Bracket):
    """Offers itself ever better points, until the gap is at most ``gap_tol``."""

    _unjudged: np.ndarray | None = None  # The last iterate, if it was never offered.

    def run(self, gap_tol: float, max_iter: int) -> Outcome:
        self._gap_tol = gap_tol
        try:
            stop = self._solve(max_iter)
        except Halt as halt:
            stop = halt.stop
        return self._so_far()._replace(stop=self._verdict() or stop)

    def _solve(self, max_iter: int) -> str:
        """Return why the solvers ended with no verdict. A verdict raises ``Halt``."""
        program, B, n_rounds = self.program, self.program.B, 0
        if not (program.pull(B.adjoint(program.b)) * B.usable).any():
            self._judge(program.pair(np.zeros(B.shape[1], B.dtype), program.b), math.inf)
            return "no_progress"
        pair, near = self._take_cheap_steps(), 10 * max(self._gap_tol, 1e-8)
        # A point that stays far from the limit hints that nothing meets it: settle that first.
        self._judge(pair, math.inf if norm(pair.residual) > program.sigma + 1e-3 else near)
        rounds = islice(newton_rounds(program, pair), max_iter)
        for pair in rounds:
            n_rounds += 1
            self._judge(pair, near)
        self._judge(pair, math.inf)
        return "max_iter" if n_rounds == max_iter else "no_progress"

    def _take_cheap_steps(self) -> Pair:
        """Step until doubling the steps fails to halve the error."""
        B, weights, sigma = self.program.B, self.program.weights, self.program.sigma
        is_rough = self._gap_tol > _ROUGH_GAP and not B.can_factorise(B.shape[0])
        # The more rows, the more cheap steps one of Newton's is worth.
        review = int(np.clip(B.shape[0] // 4, *_PATIENCE))
        reviewed_error, least_error, worth_offering = math.inf, math.inf, self._gap_tol
        steps = islice(cheap_steps(self.program), _MOST_PATIENCES * review)
        for n_steps, pair in enumerate(steps, 1):
            self.offer_dual(pair.dual, pair.correlations)
            # Guess the gap once x is feasible: each unit by which it misses the limit costs ‖λ‖.
            value = np.abs(pair.x) @ weights
            repair = max(0, norm(pair.residual) - sigma) * norm(pair.dual)
            error = (repair + abs(value - self.bound)) / (max(value + repair, self.bound) or 1)
            self._unjudged, least_error = pair.x, min(least_error, error)
            if error <= worth_offering:
                if is_rough:
                    self.offer_approximate(pair.x, _ROUGH_STEPS)
                else:
                    self.offer_primal(pair.x)
                self._unjudged, worth_offering = None, error / 2
            if self._verdict() or n_steps % _STEPS_PER_REPORT == 1:
                self._report(least_error)
            if n_steps == review:
                if least_error > reviewed_error / 2:
                    break
                review, reviewed_error = 2 * review, least_error
        return pair

    def _judge(self, pair: Pair, near: float) -> None:
        """Offer λ. Making x feasible is costly, so offer it only if it is ``near`` the bound."""
        self.offer_dual(pair.dual, pair.correlations)
        self._unjudged, value = pair.x, np.abs(pair.x) @ self.program.weights
        distance = abs(value - self.bound) / (max(value, self.bound) or 1)
        if distance <= near:
            self.offer_primal(pair.x)
            self._unjudged = None
            if not self._verdict():
                self.offer_matching_dual(pair.dual)
        self._report(distance)

    def _verdict(self) -> str | None:
        if self.gap <= self._gap_tol:
            return "converged"
        return "infeasible" if self.infeasible and math.isinf(self.value) else None

    def _report(self, likely_gap: float) -> None:
        stop = self.program.B.problem.report(f"gap near {likely_gap:.0e}", self._so_far)
        if stop := self._verdict() or stop:
            raise Halt(stop)

    def _so_far(self) -> Outcome:
        if self._unjudged is not None and not self._verdict():
            self.offer_approximate(self._unjudged, _LAST_STEPS)
            self._unjudged = None
        return Outcome(self.support, self.coef, self.residual_norm, "stopped", self.gap)
