"""How far a matrix is from positive semidefinite, which makes the subproblems convex."""

import numpy as np
from scipy.linalg import solve_triangular

from sparsecert.covariance import Matrix
from sparsecert.inputs._checks import EPS
from sparsecert.messages._errors import phrase
from sparsecert.runtime._memory import require_memory

# Tuning: multiples of the largest entry, tried in turn and charged to the bounds. The last admits
# a singular matrix stored with six digits.
_SHIFTS = (0.0, 1e-9, 1e-7, 1e-6, 1e-5, 1e-4)


def negative_curvature(matrix: Matrix, k: int, scale: float) -> float:
    """Return η such that no fetched block of up to 2k variables has an eigenvalue below -η.

    ``scale`` is about the largest entry. A clearly indefinite matrix is refused.
    """
    fetching = 4 * k * matrix.error
    if matrix.semidefinite:
        return fetching
    p = matrix.size
    require_memory(
        8 * p * p,
        f"Checking that X, of {p:,} variables, is positive semidefinite",
        "pass the samples instead of their covariance",
    )
    # What deflation leaves of an accepted matrix may be indefinite noise, and is never refused.
    for multiple in (*_SHIFTS, 1e-2, 1.0, p) if matrix.is_deflated else _SHIFTS:
        shift = (multiple + 4 * p * EPS) * scale + p * matrix.error
        if _has_cholesky_factor(matrix.block(np.arange(p)), shift):
            # Proof: the factor is exact for entries that are off by less than (p + 1)·eps.
            return shift + fetching + 2 * k * (p + 1) * EPS * scale
    fault = (
        "{X} is not positive semidefinite: it has an eigenvalue below -{:.3g} ({:g} of its largest "
        "entry). The regression objective needs a covariance; clip the negative eigenvalues at 0, "
        "or use {objective}."
    )
    raise ValueError(phrase(fault, shift, _SHIFTS[-1], objective="variance"))


def _has_cholesky_factor(A: np.ndarray, shift: float) -> bool:
    """Factor A + shift·I in place, in panels narrow enough for Ctrl-C to be prompt."""
    p = len(A)
    A.flat[:: p + 1] += shift
    width = int(np.clip(2e10 / p**2, 8, 256))
    for first in range(0, p, width):
        done, panel = A[first:, :first], A[first:, first : first + width]
        panel -= done @ done[:width].T
        try:
            corner = np.linalg.cholesky(panel[:width])
        except np.linalg.LinAlgError:
            return False
        panel[width:] = solve_triangular(corner, panel[width:].T, lower=True).T
    return True
