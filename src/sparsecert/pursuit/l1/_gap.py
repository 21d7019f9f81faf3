"""What is proved about one basis pursuit problem. No solver's own claim is trusted.

With B the unit columns, b = y/‖y‖ and σ the limit on that scale, the problem and its dual are

    min Σ w_j |x_j|  with ‖b − Bx‖ ≤ σ,        max Re⟨b, λ⟩ − σ‖λ‖  with |Bᴴλ| ≤ w.
"""

import math

import numpy as np

from sparsecert._certificate import relative_gap
from sparsecert._checks import EPS
from sparsecert.pursuit._problem import EXACT_FIT_EPS
from sparsecert.pursuit._unit_atoms import UnitAtoms, largest, norm


class Bracket:
    """The best feasible point and the best lower bound offered so far.

    Until a point is feasible, ``value`` is infinite and the closest fit is kept.
    """

    def __init__(self, B: UnitAtoms, y: np.ndarray, max_residual: float) -> None:
        self.B = B
        self._y = y.astype(B.dtype)
        self.y_norm = norm(self._y)
        self._max_residual = max_residual
        self.b = self._y / self.y_norm
        self.sigma = max_residual / self.y_norm
        self.weights = 1 / B.sizes
        self._eps = max(B.eps, B.problem.eps)

        self.support = np.zeros(0, np.intp)
        self.coef = np.zeros(0, B.problem.dtype)
        self.residual_norm = self.y_norm
        self.value = math.inf
        self.bound = 0.0
        self.infeasible = False

    @property
    def gap(self) -> float:
        if math.isinf(self.value):
            return math.inf
        # A point that uses the slack left for rounding can lie just below the exact optimum.
        return relative_gap(self.value, min(self.bound, self.value), 0.0)

    def offer_dual(self, dual: np.ndarray) -> None:
        """Raise the bound by weak duality, after scaling ``dual`` until it is feasible."""
        size = norm(dual)
        if not 0 < size < math.inf:
            return
        dual = dual / size
        # Proof: twice what a sum of m terms can lose, and the precision of an operator.
        error = (len(dual) + 8) * EPS + 2 * self.B.eps
        gain = np.vdot(self.b, dual).real - self.sigma - 2 * error
        excess = np.max((np.abs(self.B.adjoint(dual)) + error) / self.weights)
        self.bound = max(self.bound, float(gain / excess))

    def offer_primal(self, x: np.ndarray) -> None:
        """Make ``x`` feasible by least squares, with as few small entries as will do."""
        x, residual = self._restore(self._significant(x), grow=True)
        self._keep(x)
        if self.sigma:
            self.offer_dual(residual)
        trimmed = self._significant(x)
        if np.count_nonzero(trimmed) < np.count_nonzero(x):
            self._keep(self._restore(trimmed, grow=False)[0])

    def _significant(self, x: np.ndarray) -> np.ndarray:
        size = np.abs(x) * self.B.usable
        return np.where(size > 1e-2 * math.sqrt(self._eps) * size.max(), x, 0)

    def _rounding(self, x: np.ndarray) -> float:
        """Return the residual that storing x and forming Bx can leave by rounding alone."""
        # Beyond half the digits, a point no longer counts as explaining y.
        return min(2 * self._eps * float(np.abs(x).sum()), math.sqrt(self._eps))

    def _restore(self, x: np.ndarray, *, grow: bool) -> tuple[np.ndarray, np.ndarray]:
        """Move x on its support until it meets the limit. Return it and its residual.

        Where the support is too small, ``grow`` adds the atoms nearest to the residual, more each
        time. If no atom correlates with that residual, it proves the problem infeasible.
        """
        B = self.B
        support = np.flatnonzero(x)
        start = self.b - B.forward(x)
        n_added = 1
        while True:
            change, rest = B.fit(support, start, passes=2)
            step = B.scatter(support, change)
            distance = norm(rest)
            target = self.sigma - 2 * self._rounding(x + step) - 4 * self._eps
            if distance < target:
                # The residual is rest + t (start − rest), in orthogonal parts: go to the limit.
                room = math.sqrt((target - distance) * (target + distance))
                t = room / max(norm(start - rest), room / 2)
                return x + (1 - t) * step, rest + t * (start - rest)
            if not grow or distance <= max(self.sigma, EXACT_FIT_EPS / 2 * self._eps):
                return x + step, rest
            scores = np.abs(B.adjoint(rest / distance))
            noise = 4 * B.eps * math.sqrt(len(rest) + 8)
            if scores.max() <= noise:
                margin = np.vdot(self.b, rest / distance).real - self.sigma
                slack = max(noise, self._eps) * np.abs(x + step).sum()
                self.infeasible |= bool(margin > EXACT_FIT_EPS * self._eps + slack)
            scores[support] = 0
            added = largest(scores * (scores > noise) * B.usable, n_added, B.eps)
            if not len(added):
                return x + step, rest
            support = np.union1d(support, added)
            n_added *= 2

    def _keep(self, x: np.ndarray) -> None:
        """Judge x as the caller will receive it: in their units, rounded to their precision."""
        B = self.B
        support = np.flatnonzero(x)
        coef = B.to_coef(support, x[support], self.y_norm)
        support, coef = support[coef != 0], coef[coef != 0]
        if not np.isfinite(coef).all():
            return
        residual_norm = B.residual_norm(support, coef, self._y)
        slack = max(EXACT_FIT_EPS * self._eps, self._rounding(x)) * self.y_norm
        if residual_norm <= self._max_residual + slack:
            scale = self.weights[support] * B.norms[support] / self.y_norm
            value = float(np.abs(coef.astype(B.dtype)) @ scale) * (1 + (len(coef) + 8) * EPS)
            tie = EXACT_FIT_EPS * self._eps if len(support) < len(self.support) else 0
            if value >= self.value * (1 + tie):
                return
            self.value = value
        elif self.value < math.inf or residual_norm >= self.residual_norm:
            return
        self.support, self.coef, self.residual_norm = support, coef, residual_norm
