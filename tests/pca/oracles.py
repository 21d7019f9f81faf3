"""Sparse PCA by enumeration and by the textbook, and small inputs to run it on."""

from itertools import combinations

import numpy as np
import pandas as pd


def table(rng, n_samples=60, n_features=8):
    """Return correlated columns named a, b, c ..., of unequal spreads and means."""
    mixing = np.eye(n_features) + 0.5 * rng.standard_normal((n_features, n_features))
    X = rng.standard_normal((n_samples, n_features)) @ mixing + rng.uniform(-3, 3, n_features)
    return pd.DataFrame(X, columns=list("abcdefghijklmnopqrstuvwxyz"[:n_features]))


def noise(rng):
    """Return data with no structure, on which a proof at k = 20 is out of reach."""
    return rng.standard_normal((200, 150))


def covariance(X):
    return np.cov(np.asarray(X), rowvar=False)


def ranked_supports(G, k, include=(), exclude=()):
    """Return (largest eigenvalue, support) for every allowed support, best first."""
    allowed = [j for j in range(len(G)) if j not in exclude]
    supports = [S for S in combinations(allowed, k) if set(include) <= set(S)]
    return sorted(((np.linalg.eigvalsh(G[np.ix_(S, S)])[-1], S) for S in supports), reverse=True)


def best_non_negative(G, k):
    """Return the most variance of a non-negative unit vector with at most k nonzeros.

    At the optimum the positive entries are a local, and so a top, eigenvector of their block.
    """
    best = -np.inf
    for size in range(1, k + 1):
        for S in combinations(range(len(G)), size):
            values, vectors = np.linalg.eigh(G[np.ix_(S, S)])
            if (vectors[:, -1] >= 0).all() or (vectors[:, -1] <= 0).all():
                best = max(best, values[-1])
    return best


def spanned_share(G, loadings):
    """Return tr(QᵀGQ) / tr G for an orthonormal basis Q of the rows of ``loadings``."""
    return np.trace(np.linalg.pinv(loadings) @ loadings @ G) / np.trace(G)
