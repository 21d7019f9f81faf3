"""The other matrices that a component's claim can be about, each in floats and exactly."""

import math
from fractions import Fraction

import numpy as np

from sparsecert.checker._core import EPS, TINY, Enclosure, Tick, exact_gram, gram

_BITS = 256  # The precision of the square roots in a deflated correlation matrix.
_fractions = np.frompyfunc(Fraction, 1, 1)


def _over_zeros(matrix: np.ndarray) -> np.ndarray:
    return np.vstack([matrix, np.zeros(len(matrix))])


def _peak(matrix: np.ndarray) -> float:
    return max(matrix.max(), -matrix.min())


def given_covariance(X: np.ndarray) -> Enclosure:
    """Return (X + Xᵀ)/2."""
    asymmetry = np.abs(X - X.T).max()
    if asymmetry > 1e-3 * _peak(X):
        raise ValueError("X is not symmetric, so it is no covariance; pass the samples.")

    def exact(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        N = _fractions(X[np.ix_(columns, columns)])
        return N + N.T, np.full(len(N), Fraction(2))

    if not asymmetry:
        return Enclosure(_over_zeros(X), TINY, exact)
    matrix = X / 2 + X.T / 2
    return Enclosure(_over_zeros(matrix), EPS * np.abs(matrix).max(axis=0) + TINY, exact)


def pairwise_covariance(X: np.ndarray, center: bool, tick: Tick) -> Enclosure:
    """Return the matrix whose entry (a, b) comes from the samples that have both a and b."""
    (n, p), ones, is_known = X.shape, np.ones(len(X)), ~np.isnan(X)

    def combine(G: np.ndarray) -> np.ndarray:
        (products, sums), (_, counts) = (np.hsplit(half, 2) for half in np.vsplit(G, 2))
        return (products - sums * sums.T / counts if center else products) / (counts - 1)

    def exact(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        marked = np.c_[np.nan_to_num(X[:, columns]), is_known[:, columns]]
        N, unit = exact_gram(marked, ones, False, tick)
        return combine(N * unit), np.full(len(columns), Fraction(1))

    shifted = np.nan_to_num(X - center * np.nansum(X, axis=0) / is_known.sum(axis=0))
    G, error = gram(np.c_[shifted, is_known], ones, False, tick)
    if (fewest := G[p:-1, p:].min(axis=0)).min() < 2:
        raise ValueError("X has variables with fewer than 2 samples in common; drop them.")
    # Proof: the product errs by γ, and each of the two sums by γ√(n / count), times ‖z_a‖‖z_b‖.
    errors = 4 * (error * G.diagonal()[:p] + TINY) * np.sqrt(n / fewest) / (fewest - 1)
    return Enclosure(_over_zeros(combine(G[:-1])), errors, exact)


def standardised(M: Enclosure) -> Enclosure:
    """Return M_ab / √(M_aa M_bb). This uses up M's matrix."""
    squares = M.matrix.diagonal().copy()
    if not (squares > 4 * M.error).all():
        raise FloatingPointError
    roots = np.sqrt(squares)
    for a, root in enumerate(roots):
        M.matrix[a] /= root * roots

    def exact(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        N = M.exact(columns)[0]
        return N, N.diagonal()

    # Proof: with relative errors of ρ ≤ 1/4, an entry m errs by at most ρ(1 + |m|)/(1 − ρ).
    error = (1.5 * (M.error / squares).max() + 3 * EPS) * (1 + _peak(M.matrix))
    return Enclosure(M.matrix, error, exact)


def restricted(M: Enclosure, places: np.ndarray) -> Enclosure:
    """Return a copy of M on some of its variables."""
    error = np.broadcast_to(M.error, M.matrix.shape[1])[places]
    return Enclosure(
        M.matrix[np.ix_(np.r_[places, -1], places)], error, lambda c: M.exact(places[c])
    )


def deflate(M: np.ndarray, u: np.ndarray, z: np.ndarray | None) -> np.ndarray:
    """Replace M by TᵀMT for T = I − uzᵀ, in floats or in fractions, and return z.

    By default z = Mu / uᵀMu, which gives the Schur complement, or z = 0 unless uᵀMu > 0.
    """
    support = np.flatnonzero(u)
    image = u[support] @ M[support]
    variance = image @ u
    if z is None:
        z = image / variance if variance > 0 else 0 * image
    half = image - variance / 2 * z
    for a in range(len(M)):
        M[a] -= z[a] * half + half[a] * z
    return z


def deflated(M: Enclosure, u: np.ndarray, is_schur: bool, reach: int) -> Enclosure:
    """Take the component u out of M, whose matrix this uses up.

    The new matrix is at least the true one on any ``reach`` variables that hold all components so
    far. T keeps that order, and any z gives at least the Schur complement.
    """
    matrix, support = M.matrix[:-1], np.flatnonzero(u)

    def raise_diagonal(error: np.ndarray | float) -> None:
        diagonal = matrix.diagonal()
        np.fill_diagonal(matrix, diagonal + (reach * error + EPS * np.abs(diagonal)))

    def exact(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        both = np.append(columns, np.setdiff1d(support, columns))
        N, D = M.exact(both)
        N, weights, roots = _fractions(N), _fractions(u[both]), _roots(D)
        deflate(N, weights / roots, None if is_schur else weights * roots)
        return N[: len(columns), : len(columns)], D[: len(columns)]

    raise_diagonal(M.error)
    peak = _peak(matrix)
    growth = 1 + _peak(deflate(matrix, u, None if is_schur else u)) * np.abs(u).sum()
    # Proof: Mu and uᵀMu each sum over the support, and an entry takes a few more roundings.
    raise_diagonal((len(support) + 8) * EPS * peak * growth**2 + TINY)
    return Enclosure(M.matrix, 0.0, exact)


def has_variance(M: Enclosure, u: np.ndarray) -> bool:
    """Whether uᵀMu > 0, in exact arithmetic."""
    N, D = M.exact(support := np.flatnonzero(u))
    v = _fractions(u[support]) / _roots(D)
    return bool(v @ N @ v > 0)


def _roots(squares: np.ndarray) -> np.ndarray:
    pairs = ((each.numerator, each.denominator) for each in squares)
    return np.array([Fraction(math.isqrt(a * b << 2 * _BITS), b << _BITS) for a, b in pairs])
