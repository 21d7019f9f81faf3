"""Whether components have used up the samples' rank."""

import numpy as np

from sparsecert.covariance.passes._samples import split
from sparsecert.inputs._checks import EPS
from sparsecert.pca._problem import ComponentProblem
from sparsecert.pca._results import Component

# Proof: samples, and scores worked out from them, are uncertain by a few roundings each. A residual
# this small beside its own variable's spread cannot be told from zero.
_OWN_ROUNDING = 64 * EPS
_BATCH_ENTRIES = 2**21  # Tuning: the residuals that are held at a time.


def only_rounding_is_left(
    problem: ComponentProblem, components: list[Component], is_schur: bool
) -> bool:
    """Return whether deflating the samples leaves each variable only its own rounding error.

    The samples resolve a residual of 1e-16 of a variable's spread, and the covariance only 1e-8.
    """
    whole, loadings = problem.covariance, np.array([each.loadings for each in components])

    def combine(weights: np.ndarray) -> np.ndarray:
        sums = problem.score_samples(weights)
        return sums - sums.mean(axis=0) * whole.mean.any()  # The stored means are rounded.

    if is_schur:
        basis, triangle = np.linalg.qr(combine(loadings))
        lengths = np.linalg.norm(triangle, axis=0)
        # A dependent score would add a direction of mere noise to the basis.
        if len(triangle) < len(lengths) or (abs(triangle.diagonal()) < EPS**0.5 * lengths).any():
            return False
    step = 1 + _BATCH_ENTRIES // max(whole.matrix.size, whole.n_samples or 0)
    for part in split(problem.n_available, step):
        weights = (problem.kept[part, None] == np.arange(whole.matrix.size)).astype(float)
        for u in () if is_schur else loadings[::-1]:
            weights -= np.outer(weights @ u, u)
        residuals = combine(weights)
        if is_schur:
            residuals -= basis @ (basis.T @ residuals)
        variances = np.square(residuals).mean(axis=0)
        if (variances > _OWN_ROUNDING**2 * problem.matrix.diagonal[part]).any():
            return False
    return True
