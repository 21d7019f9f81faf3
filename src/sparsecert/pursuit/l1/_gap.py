"""What is proved about one basis pursuit problem. No solver's own claim is trusted."""

import math

import numpy as np

from sparsecert._certificate import relative_gap
from sparsecert.inputs._checks import EPS
from sparsecert.pursuit._atoms import norm
from sparsecert.pursuit._rules import EXACT_FIT_EPS
from sparsecert.pursuit._unit_atoms import UnitAtoms
from sparsecert.pursuit.l1._program import L1Program, restore, restore_by_growing


class Bracket:
    """The best feasible point and the best lower bound offered so far.

    Until a point is feasible, ``value`` is infinite and the closest fit is kept.
    """

    def __init__(self, B: UnitAtoms, y: np.ndarray, max_residual: float, positive: bool) -> None:
        self._y, self._max_residual, self.y_norm = y, max_residual, norm(y)
        b, sigma = y / self.y_norm, max_residual / self.y_norm
        self.program = L1Program(B, b, sigma, 1 / B.sizes, positive)
        self.support, self.coef = np.zeros(0, np.intp), np.zeros(0, B.problem.dtype)
        self.residual_norm, self.infeasible = self.y_norm, False
        self.value, self.bound = math.inf, 0.0

    @property
    def gap(self) -> float:
        if math.isinf(self.value):
            return math.inf
        # A point that uses the slack left for rounding can lie just below the exact optimum.
        gap = relative_gap(self.value, min(self.bound, self.value), 0.0)
        # Proof: the caller's bound is 1 − gap, which near a gap of 1 is all rounding: round up.
        return min(1.0, gap * (1 + 2 * EPS))

    def offer_dual(self, dual: np.ndarray, correlations: np.ndarray | None = None) -> None:
        """Raise the bound by weak duality, after scaling ``dual`` until it is feasible.

        ``correlations`` is Bᴴλ, if the caller has just computed it from this very vector.
        """
        B, b, sigma, weights, _ = self.program
        size = norm(dual)
        if not 0 < size < math.inf:
            return
        correlations = B.adjoint(dual / size) if correlations is None else correlations / size
        gain = np.vdot(b, dual / size).real - sigma - 2 * B.error
        excess = np.max((self.program.pull(correlations) + B.error * B.reach) / weights)
        self.bound = max(self.bound, float(gain / excess))

    def offer_matching_dual(self, dual: np.ndarray) -> None:
        """Offer the λ nearest to ``dual`` with Bᴴλ = w sign(x) on the best point's support.

        The optimal λ has that property, so this often restores accuracy that a solver lost.
        """
        B, support = self.program.B, self.support
        if len(support) and B.can_factorise(len(support)):
            rows = B.block(support).conj().T
            wanted = self.program.weights[support] * np.sign(self.coef.astype(B.dtype))
            self.offer_dual(dual + B.solve(rows, wanted - rows @ dual))

    def offer_primal(self, x: np.ndarray) -> None:
        """Make ``x`` feasible by least squares, with as few small entries as will do."""
        (x, residual), infeasible = restore_by_growing(self.program, self._significant(x))
        self._keep(x)
        self.infeasible |= infeasible
        if self.program.sigma:
            self.offer_dual(residual)
        trimmed = self._significant(x)
        if np.count_nonzero(trimmed) < np.count_nonzero(x):
            self._keep(restore(self.program, trimmed, np.flatnonzero(trimmed)).x)

    def offer_approximate(self, x: np.ndarray, max_steps: int) -> None:
        """Try to make ``x`` feasible in a few steps: on its own support, or else on every atom.

        It ignores the time limit, since it is what turns the last iterate into an answer.
        """
        B = self.program.B.untimed()
        program, own = self.program._replace(B=B), np.flatnonzero(x)
        # An exact fit on nearly as many atoms as rows is too ill-conditioned for a few steps.
        if program.sigma or 2 * len(own) <= B.shape[0] or B.can_factorise(len(own), max_steps):
            x = restore(program, x, own, max_steps).x
            if self._keep(x):
                return
        self._keep(restore(program, x, np.flatnonzero(B.usable), max_steps).x)

    def _significant(self, x: np.ndarray) -> np.ndarray:
        size = self.program.pull(x) * self.program.B.usable
        return np.where(size > 1e-2 * math.sqrt(self.program.eps) * size.max(), x, 0)

    def _keep(self, x: np.ndarray) -> bool:
        """Keep x if it is the best so far, and return whether it is feasible.

        It is judged as the caller will receive it: in their units, rounded to their precision.
        """
        B, eps = self.program.B, self.program.eps
        support = np.flatnonzero(x)
        coef = B.to_coef(support, x[support], self.y_norm)
        support, coef = support[coef != 0], coef[coef != 0]
        if not np.isfinite(coef).all():
            return False
        residual_norm = B.residual_norm(support, coef, self._y)
        # Proof: storing x and forming Bx can leave this much. A miss above √eps · ‖y‖ is never put
        # down to rounding.
        rounding = min(2 * eps * float(np.abs(x).sum()), math.sqrt(eps))
        slack = max(EXACT_FIT_EPS * eps, rounding) * self.y_norm
        feasible = residual_norm <= self._max_residual + slack
        costs = self.program.weights[support] * B.scales[support] / self.y_norm
        # Proof: twice what a sum of this many terms can lose.
        total = float(np.abs(coef.astype(B.dtype)) @ costs) * (1 + (len(coef) + 8) * EPS)
        value = total if feasible else math.inf
        tie = EXACT_FIT_EPS * eps if len(support) < len(self.support) else 0
        closer = math.isinf(self.value) and residual_norm < self.residual_norm
        if value < self.value * (1 + tie) or closer:
            self.support, self.coef = support, coef
            self.value, self.residual_norm = value, residual_norm
        return feasible
