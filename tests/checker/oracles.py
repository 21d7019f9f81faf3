"""Enumeration in rational numbers."""

import itertools
import math
from fractions import Fraction

import numpy as np

fractions = np.frompyfunc(Fraction, 1, 1)


def gram(X, weights=None, center=True):
    X, weights = fractions(X), fractions(np.ones(len(X)) if weights is None else weights)
    if center:
        X = X - weights @ X / weights.sum()
    return X.T @ (weights[:, None] * X)


def last_entry(A):
    """Return the Schur complement on the last variable, or -1 if an earlier step fails."""
    while len(A) > 1:
        if A[0, 0] < 0 or (A[0, 0] == 0 and A[0].any()):
            return -1
        A = A[1:, 1:] - (np.outer(A[0, 1:], A[0, 1:]) / A[0, 0] if A[0, 0] else 0)
    return A[0, 0]


def supports(size, k, include=(), exclude=()):
    allowed = itertools.combinations(sorted(set(range(size)) - set(exclude)), k)
    return [list(support) for support in allowed if set(include) <= set(support)]


def exceeds(G, D, support, bound):
    """Whether D^-½ G D^-½ has an eigenvalue above the bound on this support."""
    return last_entry((np.diag(Fraction(bound) * D) - G)[np.ix_(support, support)]) < 0


def residuals(X, y, weights=None, center=True, ridge=0.0, scale=False):
    """Return a function that gives the least residual on some columns."""
    G = gram(np.c_[X, y], weights, center)
    total = len(y) if weights is None else fractions(weights).sum()
    for j in range(X.shape[1]):
        G[j, j] += Fraction(ridge) * (G[j, j] / total if scale else 1)
    return lambda columns: last_entry(G[np.ix_([*columns, -1], [*columns, -1])])


def floats_around(value):
    """Return the largest float that is not above a fraction, and the next float."""
    below = float(value) if float(value) <= value else math.nextafter(float(value), -math.inf)
    return below, math.nextafter(below, math.inf)


def awkward_columns(rng, n, p):
    """Return correlated columns, some of them made awkward, and the directions that they hide."""
    X = rng.standard_normal((n, p)) + rng.choice([0, 0.3, 1]) * rng.standard_normal((n, 1))
    hidden = rng.standard_normal((n, 3))
    for t, kind in enumerate(rng.integers(7, size=3)):
        a, b, c = rng.choice(p, 3, replace=False)
        X[:, a] = [
            1.7e12 + X[:, b],  # A timestamp.
            X[:, b] + 10.0 ** rng.integers(-9, -2) * hidden[:, t],
            X[:, a] + 10.0 ** rng.integers(3, 10),
            X[:, a] * 10.0 ** rng.integers(-12, 13),
            -X[:, b],
            np.full(n, X[0, c]),
            np.round(X[:, a]),
        ][kind]
    return X, hidden
