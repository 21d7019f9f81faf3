"""A bound from the semidefinite relaxation, for when k is too large for the tree to get far.

A k-sparse unit vector has ‖x‖₁² ≤ k. So for any Hermitian U, ``xᴴMx ≤ λmax(M - U) + k max|U|``
(d'Aspremont, El Ghaoui, Jordan and Lanckriet, 2007). The alternating direction method looks for a
good U, and how far it has converged affects only how tight the bound is.
"""

import math

import numpy as np

from sparsecert._checks import EPS
from sparsecert._threads import interruptible
from sparsecert.search._problem import Eigenproblem

# Tuning: every step gives a valid bound, whatever these are.
_LARGEST = 1500  # An eigendecomposition of this order takes about a second.
_OVERSHOOT = 1.6
_PATIENCE = 8  # Steps in a row that may fail to take a hundredth off the gap.


class Relaxation:
    """Improves the bound one step at a time. ``work`` is infinite once no step would pay."""

    def __init__(self, problem: Eigenproblem) -> None:
        self._problem = problem
        fits = problem.matrix.size <= min(_LARGEST, problem.block_limit)
        self.step_work = 1e6 + 0.8 * problem.matrix.size**3 if fits else math.inf
        self.work = 0.0
        self._n_idle = 0
        self._lowest = math.inf

    def step(self, value: float) -> float:
        """Return a proved level, given a value that is attained."""
        problem = self._problem
        if self.work == 0:
            self._M = problem.block(np.arange(problem.matrix.size))
            self._U, self._Y = np.zeros_like(self._M), np.zeros_like(self._M)
            # The step size puts X, of trace 1, on the scale of the spread of M's eigenvalues.
            self._rho = max(value / problem.scale - self._M.diagonal().real.mean(), 1e-6)
        level = interruptible(self._bound) * problem.scale
        self._U, self._Y = interruptible(self._iterate)
        self._n_idle = 0 if level - value < 0.99 * (self._lowest - value) else self._n_idle + 1
        self._lowest = min(self._lowest, level)
        self.work += self.step_work if self._n_idle < _PATIENCE else math.inf
        return level

    def _bound(self) -> float:
        eigenvalues = np.linalg.eigvalsh(self._M - self._U)
        penalty = self._problem.k * np.abs(self._U).max()
        rounding = 16 * len(eigenvalues) * EPS * (np.abs(eigenvalues).max() + penalty)
        return float(eigenvalues[-1] + penalty + rounding)

    def _iterate(self) -> tuple[np.ndarray, np.ndarray]:
        """Project onto {X ⪰ 0, tr X = 1}, then onto {‖Y‖₁ ≤ k}. U is the multiplier of X = Y."""
        weights, vectors = np.linalg.eigh(self._Y + (self._M - self._U) / self._rho)
        weights -= _water_level(weights, 1.0)
        vectors, weights = vectors[:, weights > 0], weights[weights > 0]
        X = (vectors * weights) @ vectors.conj().T
        Z = _OVERSHOOT * X + (1 - _OVERSHOOT) * self._Y + self._U / self._rho
        sizes = np.abs(Z)
        cut = max(_water_level(sizes.ravel(), self._problem.k), 0.0)
        clipped = Z * (cut / np.maximum(sizes, max(cut, 1e-300)))
        return self._rho * clipped, Z - clipped


def _water_level(values: np.ndarray, total: float) -> float:
    """Return the τ for which Σ (value - τ)₊ = total."""
    levels = (np.cumsum(np.sort(values)[::-1]) - total) / np.arange(1, len(values) + 1)
    return float(levels.max())
