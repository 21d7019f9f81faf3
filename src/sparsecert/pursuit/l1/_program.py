"""One basis pursuit problem, on the scale at which every step sees it.

With B the scaled columns, b = y/‖y‖ and σ the limit on that scale, the problem and its dual are

    min Σ w_j |x_j|  with ‖b − Bx‖ ≤ σ,        max Re⟨b, λ⟩ − σ‖λ‖  with |Bᴴλ| ≤ w.

Requiring x ≥ 0 leaves one side of the dual's constraint: Bᵀλ ≤ w.
"""

from typing import NamedTuple

import numpy as np

from sparsecert.pursuit._unit_atoms import UnitAtoms


class L1Program(NamedTuple):
    B: UnitAtoms
    b: np.ndarray
    sigma: float
    weights: np.ndarray
    positive: bool

    @property
    def eps(self) -> float:
        """The precision of the operator or of the coefficients, whichever is worse."""
        return max(self.B.eps, self.B.problem.eps)

    @property
    def costs(self) -> np.ndarray:
        """The weights, with infinity for each column that must stay out."""
        return np.where(self.B.usable, self.weights, np.inf)

    def pull(self, u: np.ndarray) -> np.ndarray:
        """Return how far each entry reaches in a direction that a coefficient may take."""
        return np.maximum(u, 0) if self.positive else np.abs(u)

    def shrink(self, u: np.ndarray, threshold: np.ndarray) -> np.ndarray:
        """Return the x that minimises Σ threshold_j |x_j| + ‖x − u‖² / 2."""
        return np.sign(u) * np.maximum(self.pull(u) - threshold, 0)

    def residual(self, x: np.ndarray) -> np.ndarray:
        return self.b - self.B.forward(x)
