"""What several components explain together, from the covariance of their variables."""

import numpy as np

from sparsecert.inputs._checks import EPS


def orthonormal_rows(loadings: np.ndarray) -> np.ndarray:
    """Return Gram–Schmidt's basis of unit rows; a row that adds nothing to the span becomes 0."""
    basis = np.zeros_like(loadings)
    for t, row in enumerate(loadings):
        for _ in range(2):  # The second sweep restores the orthogonality that cancellation lost.
            row = row - (basis[:t] @ row) @ basis[:t]
        length = np.linalg.norm(row)
        if length > np.sqrt(EPS):
            basis[t] = row / length
    return basis


def spanned_variance(loadings: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the variance that each component adds to the span of the earlier ones."""
    basis = orthonormal_rows(loadings)
    return ((basis @ covariance) * basis).sum(axis=1).clip(min=0)


def _most_variance(loadings: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return each score's variance if no terms cancelled, which sets the size of its rounding."""
    return (np.abs(loadings) @ np.sqrt(covariance.diagonal().clip(min=0))) ** 2


def score_covariance(loadings: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the scores' covariance. A score whose variance is only rounding counts as constant."""
    products = loadings @ covariance @ loadings.T
    varies = products.diagonal() > 4 * len(covariance) * EPS * _most_variance(loadings, covariance)
    return (products + products.T) / 2 * np.outer(varies, varies)


def adjusted_variance(loadings: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return each score's variance after regression on the earlier ones: Cholesky's pivots.

    This is the adjusted variance of Zou, Hastie and Tibshirani (2006).
    """
    left, pivots = score_covariance(loadings, covariance), np.zeros(len(loadings))
    for t, most in enumerate(_most_variance(loadings, covariance)):
        if left[t, t] > 64 * len(left) * EPS * most:
            pivots[t] = left[t, t]
            left -= np.outer(left[t] / pivots[t], left[t])
    return pivots


def correlation(of_scores: np.ndarray) -> np.ndarray:
    """Return the scores' correlations. A constant score has none with any other."""
    spread = np.sqrt(np.where(of_scores.diagonal() > 0, of_scores.diagonal(), 1))
    result = (of_scores / np.outer(spread, spread)).clip(-1, 1)
    np.fill_diagonal(result, 1)
    return result
