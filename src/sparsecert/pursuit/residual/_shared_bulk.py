"""Simultaneous OMP on one large group, without forming its residuals until the end.

With q_u the orthonormal basis, z_u = Yᵀq̄_u and p_u = Aᴴq_u, the correlations are
H − Σ_u z_u p_uᵀ. Only the norms of their columns are needed, and those follow from products that
read H and Y but never write them. The price is cancellation, so anything delicate is declined.
"""

import numpy as np

from sparsecert._checks import EPS
from sparsecert.pursuit._atoms import Atoms, reciprocal
from sparsecert.pursuit._codes import EXACT_FIT, MAX_RESIDUAL, N_NONZERO, NO_PROGRESS, Codes
from sparsecert.pursuit._problem import RecoveryProblem
from sparsecert.pursuit._rules import EXACT_FIT_EPS, LIMIT_EPS, Rules, wide, with_tie
from sparsecert.pursuit.residual._matching import correlate, product_error
from sparsecert.pursuit.residual._shared_matching import FEW_RIVALS, correlate_in_tiles

_MOST_STEPS, _CACHED_ENTRIES = 256, 2**15  # Tuning.
_LEAST_PIVOT = 1e-3  # Proof: above this, two passes leave the basis orthonormal to rounding.


class _Fit:
    """The QR factorisation of the chosen unit atoms, and each signal's parts along its basis."""

    def __init__(self, problem: RecoveryProblem, rules: Rules, Y: np.ndarray) -> None:
        self.problem, self.rules, self.factor = problem, rules, 1.0
        with np.errstate(over="ignore", invalid="ignore"):
            self.squares = np.vecdot(Y, Y).real
            moderate = 2.0**-40 < self.squares.sum() < 2.0**60
        if not moderate:
            self.factor = 2.0 ** -np.clip(np.frexp(np.abs(Y).max())[1], -1000, 1000).item()
            Y = Y * self.factor
            self.squares = np.vecdot(Y, Y).real
        self.Y, self.total = Y, self.squares.sum()
        self.limit = min(rules.max_residual * self.factor, 2 * self.total**0.5)
        most = min(rules.n_nonzero, *problem.atoms.shape, _MOST_STEPS)
        self.scales = reciprocal(problem.atoms.norms)
        self.support: list[int] = []
        self.basis = np.empty((most, Y.shape[1]), Y.dtype)
        self.parts = np.empty((most, len(Y)), Y.dtype)
        self.triangle = np.zeros((most, most), Y.dtype)
        self._left, self._n_parts = self.squares.copy(), 0
        # The norms depend on Y only through YᴴY, so m rows can stand in for many more.
        self.rows, self.ridge, m = Y, 0.0, Y.shape[1]
        if len(Y) > 2 * m and len(Y) * m * m < 2**33:
            self.ridge = 2 * (len(Y) + m) * EPS * self.total + 1e-300  # Covers their rounding.
            self.rows = np.linalg.cholesky(Y.conj().T @ Y + self.ridge * np.eye(m), upper=True)

    def left(self) -> np.ndarray:
        """Return each residual's squared norm, by subtraction, bringing ``parts`` up to date."""
        new = slice(self._n_parts, len(self.support))
        parts = np.matmul(self.basis[new].conj(), self.Y.T, out=self.parts[new])
        self._left -= np.einsum("us,us->s", parts.conj(), parts).real
        self._n_parts = len(self.support)
        return self._left

    def remainder(self, j: int | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the part of unit atom j that the basis misses, and its parts along the basis.

        For several atoms, both have one column each.
        """
        basis = self.basis[: len(self.support)]
        atom = self.problem.atoms.matrix[:, j] * self.scales[j]
        along = (basis @ atom.conj()).conj()
        atom = atom - basis.T @ along
        again = (basis @ atom.conj()).conj()
        return atom - basis.T @ again, along + again

    def take(self, j: int) -> bool:
        """Add atom j, unless it nearly depends on the others."""
        t, (atom, along) = len(self.support), self.remainder(j)
        pivot = np.vdot(atom, atom).real ** 0.5
        if pivot < _LEAST_PIVOT:
            return False
        self.basis[t], self.triangle[:t, t], self.triangle[t, t] = atom / pivot, along, pivot
        self.support.append(j)
        return True

    def answer(self) -> Codes | None:
        """Return the fit with its true residuals, or None if its coefficients are inaccurate."""
        t, rules, factor, left = len(self.support), self.rules, self.factor, self.left()
        coef, R = self.parts[:t].copy(), self.triangle
        for u in reversed(range(t)):  # LAPACK would first copy the signals' parts one by one.
            coef[u] = (coef[u] - R[u, u + 1 : t] @ coef[u + 1 :]) / R[u, u]
        coef *= self.scales[self.support, None] / factor
        values = coef.T.astype(self.problem.dtype, order="C")
        atoms, squares = self.problem.atoms.columns(self.support).T, np.empty(len(values))
        step = max(1, _CACHED_ENTRIES // atoms.shape[1])
        for first in range(0, len(values), step):
            some = slice(first, first + step)
            misfit = (values[some].astype(coef.dtype) * factor) @ atoms
            misfit -= self.Y[some]
            squares[some] = np.vecdot(misfit, misfit).real
        if (squares > left + EXACT_FIT_EPS * rules.eps * self.squares).any():
            return None
        norms, rounding = np.sqrt(squares), rules.eps * np.sqrt(self.squares)
        stops = np.full(len(norms), N_NONZERO if t == rules.n_nonzero else NO_PROGRESS, np.uint8)
        stops[norms <= self.limit + LIMIT_EPS * rounding] = MAX_RESIDUAL
        stops[norms <= EXACT_FIT_EPS * rounding] = EXACT_FIT
        support = np.tile(np.array(self.support, np.intp), len(norms))
        return Codes(np.full(len(norms), t), support, values.ravel(), norms / factor, stops)


def _choose(fit: _Fit, lower: np.ndarray, upper: np.ndarray, weights: np.ndarray) -> int | None:
    """Return the best atom, given bounds on each one's correlation; None if they say too little."""
    attained = (lower * weights).max()
    (rivals,) = np.nonzero(upper * weights >= attained)
    if attained <= 0 or len(rivals) > FEW_RIVALS or lower[rivals].min() <= 0:
        return None
    if len(rivals) == 1:
        return int(rivals[0])
    atoms, weights, eps = fit.remainder(rivals)[0].conj(), weights[rivals], fit.rules.eps
    if fit.rows is not fit.Y:  # In double precision the few rows nearly always settle it.
        sizes = np.linalg.norm(fit.rows @ atoms, axis=0)
        error = 3 * fit.ridge / lower[rivals] + 32 * eps * fit.total**0.5
        close = rivals[(sizes + error) * weights >= ((sizes - error) * weights).max()]
        if len(close) == 1:
            return int(close[0])
    sizes = np.linalg.norm(fit.Y @ atoms, axis=0)
    norms = abs(fit.left().sum()) ** 0.5, fit.total**0.5
    raised = np.array([with_tie.py_func(size, *norms, eps) for size in sizes])  # type: ignore[attr-defined]
    return int(rivals[np.argmax(raised * weights >= (sizes * weights).max())])


def solve_in_bulk(
    problem: RecoveryProblem, rules: Rules, Y: np.ndarray, screen: Atoms
) -> Codes | None:
    """Solve one group, a signal in each row of Y, on a dense A. Return None to decline."""
    n = problem.atoms.shape[1]
    fit = _Fit(problem, rules, Y.astype(wide(problem.dtype), copy=False))
    rows, most = fit.rows, len(fit.basis)
    weights = np.sign(fit.scales) if rules.normalize else problem.atoms.norms.copy()
    # Below this the subtraction cannot tell whether a signal has reached its limit.
    doubtful = fit.limit**2 + EXACT_FIT_EPS * rules.eps * fit.squares

    H = correlate_in_tiles(screen, rows, problem.checkpoint)
    H *= fit.scales.astype(H.real.dtype)
    energy = np.einsum("sj,sj->j", H.conj(), H).real.astype(np.float64)
    # `error` bounds what H and the p_u do to a norm, and `doubt` what sums over the signals do
    # to its square.
    rounding = max(product_error(screen), 32 * rules.eps)
    error = rounding * fit.total**0.5
    sum_error = (2 * len(H) + 8) * np.finfo(H.dtype).eps / 2 * np.sqrt(energy)
    sum_error += (2 * len(H) + most + 8) * EPS * fit.total**0.5  # Of the earlier steps' terms.
    doubt, P = sum_error * np.sqrt(energy) + 2 * fit.ridge, np.empty((most, n), rows.dtype)
    Z = np.empty((most, len(rows)), rows.dtype)
    # While the residuals together are clearly above their limits, no signal need be looked at.
    excess = 0.999 * fit.total - doubtful.sum()
    for t in range(most):
        if excess <= 0 and (fit.left() <= doubtful).all():
            break
        problem.checkpoint()
        lower = np.sqrt(np.maximum(energy - doubt, 0)) - error
        j = _choose(fit, lower, np.sqrt(np.abs(energy + doubt)) + error, weights)
        if j is None or not fit.take(j):
            return None
        Z[t] = rows @ fit.basis[t].conj()
        z, weights[j] = Z[t].conj(), 0
        P[t] = p = correlate(screen, fit.basis[t : t + 1])[0] * fit.scales
        overlaps = Z[: t + 1] @ z
        length = overlaps[t].real ** 0.5
        excess -= length**2
        overlaps[t] /= 2
        energy -= 2 * (p.conj() * (z.astype(H.dtype) @ H - overlaps @ P[: t + 1])).real
        error += rounding * length
        doubt += 2 * length * sum_error * np.abs(p)
    codes = fit.answer() if fit.support else None
    return None if codes is None or NO_PROGRESS in codes.stop else codes
