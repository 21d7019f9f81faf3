"""A bound from the semidefinite relaxation, which is the best of all on matrices like noise.

A k-sparse unit vector has ‖x‖₁² ≤ k. So for any Hermitian U, ``xᴴMx ≤ λmax(M - U) + k max|U|``
(d'Aspremont, El Ghaoui, Jordan and Lanckriet, 2007). The alternating direction method looks for a
good U, and how far it has converged affects only how tight the bound is.
"""

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.runtime._threads import interruptible
from sparsecert.search._problem import Eigenproblem

_OVERSHOOT = 1.6  # Tuning: every step gives a valid bound, whatever this is.


class Relaxation:
    """Lowers the bound step by step, in the problem's unit, given a value that is attained."""

    def __init__(self, problem: Eigenproblem, value: float) -> None:
        self._k, self._M = problem.k, problem.block(np.arange(problem.matrix.size))
        self._U, self._Y = np.zeros_like(self._M), np.zeros_like(self._M)
        # The step size puts X, of trace 1, on the scale of the spread of M's eigenvalues.
        self._rho = max(value - self._M.diagonal().real.mean(), 1e-6)

    def bound(self) -> float:
        eigenvalues = interruptible(lambda: np.linalg.eigvalsh(self._M - self._U))
        penalty = self._k * np.abs(self._U).max()
        # Proof: the backward error of a symmetric eigensolver is a small multiple of p · eps · ‖M‖.
        rounding = 16 * len(eigenvalues) * EPS * (np.abs(eigenvalues).max() + penalty)
        return float(eigenvalues[-1] + penalty + rounding)

    def move(self) -> None:
        self._U, self._Y = interruptible(self._iterate)

    def _iterate(self) -> tuple[np.ndarray, np.ndarray]:
        """Project onto {X ⪰ 0, tr X = 1}, then onto {‖Y‖₁ ≤ k}. U is the multiplier of X = Y."""
        weights, vectors = np.linalg.eigh(self._Y + (self._M - self._U) / self._rho)
        weights -= _water_level(weights, 1.0)
        vectors, weights = vectors[:, weights > 0], weights[weights > 0]
        X = (vectors * weights) @ vectors.conj().T
        Z = _OVERSHOOT * X + (1 - _OVERSHOOT) * self._Y + self._U / self._rho
        sizes = np.abs(Z)
        cut = max(_water_level(sizes.ravel(), self._k), 0.0)
        clipped = Z * (cut / np.maximum(sizes, max(cut, 1e-300)))
        return self._rho * clipped, Z - clipped


def _water_level(values: np.ndarray, total: float) -> float:
    """Return the τ for which Σ (value - τ)₊ = total."""
    levels = (np.cumsum(np.sort(values)[::-1]) - total) / np.arange(1, len(values) + 1)
    return float(levels.max())
