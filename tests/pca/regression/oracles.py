"""The gain by SciPy's bounded least squares, and small covariances of every awkward kind."""

import functools
import itertools

import numpy as np
from scipy.optimize import lsq_linear

from tests.soak import exact


def gain(G, support, ridge=0.0):
    """Return a support's gain, from a square root of its block."""
    unit = np.abs(G).max() or 1.0
    eigenvalues, vectors = np.linalg.eigh(G[np.ix_(support, support)] / unit)
    X = (vectors * np.sqrt(np.maximum(eigenvalues, 0))).T
    k = len(support)
    total = 0.0
    for j in range(k):
        A = np.vstack([np.delete(X, j, axis=1), np.sqrt(ridge / unit) * np.eye(k - 1)])
        y = np.append(X[:, j], np.zeros(k - 1))
        fitted = A @ lsq_linear(A, y, (-1, 1), method="bvls", tol=1e-15, max_iter=200).x
        total += fitted @ (2 * y - fitted)
    return total * unit


def wide_gains(G, supports, ridge=0.0):
    """Return each variable's gain in each support, from below, in more than double precision.

    Every way to hold coefficients at the box's walls is solved, and the best feasible one counts.
    """
    k = supports.shape[1]
    H = exact.widen(G)[supports[:, :, None], supports[:, None, :]] + ridge * np.eye(k)
    others = np.array([np.delete(np.arange(k), j) for j in range(k)])
    inner = H[:, others[:, :, None], others[:, None, :]][:, :, None]
    outer = H[:, np.arange(k)[:, None], others][:, :, None]
    walls = np.array(list(itertools.product([0, -1, 1], repeat=k - 1)))
    size = np.einsum("...ii->...i", inner)[..., None]
    size = np.where(size > 0, size, 1)
    system = np.where(walls[..., None] == 0, inner / size + 4e-16 * np.eye(k - 1), np.eye(k - 1))
    right = np.where(walls[..., None] == 0, outer[..., None] / size, walls[..., None])
    b = exact.widen(np.linalg.solve(system.astype(float), right.astype(float)).clip(-1, 1))
    return (b * (2 * outer[..., None] - inner @ b)).sum(axis=(-2, -1)).max(axis=2)


def unboxed_gains(H, supports):
    """Return each support's gain, for a matrix whose regressions stay inside the box."""
    inverses = np.linalg.inv(H[supports[:, :, None], supports[:, None, :]])
    precisions = np.einsum("sjj->sj", inverses)
    assert (np.abs(inverses) <= precisions[:, :, None]).all()
    return (H.diagonal()[supports] - 1 / precisions).sum(axis=1)


def hidden_clique(rng, p, k):
    """Return noise around k variables that are nearly equally opposed, where bounds are tight."""
    entry = 0.4 / k
    W = entry * rng.choice([0.2, 0.5]) * rng.normal(size=(p, p))
    clique = rng.choice(p, k, replace=False)
    W[np.ix_(clique, clique)] = -entry * (1 + rng.choice([0, 0.2]) * rng.normal(size=(k, k)))
    W = np.triu(W, 1) + np.triu(W, 1).T
    return W + np.diag(max(1, -1.5 * np.linalg.eigvalsh(W)[0]) * rng.uniform(1, 1.05, p))


def _factors(rng, p):
    return rng.normal(size=(40, 2)) @ rng.normal(size=(2, p)) + rng.normal(size=(40, p))


SAMPLES = {
    "noise": lambda rng, p: rng.normal(size=(60, p)),
    "factors": _factors,
    "uneven": lambda rng, p: _factors(rng, p) * rng.lognormal(0, 1.5, size=p),  # The box binds.
    "singular": lambda rng, p: rng.normal(size=(2, p)),
    "wide": lambda rng, p: rng.normal(size=(4, p)) * rng.lognormal(size=p),
    "repeated": lambda rng, p: rng.normal(size=(9, p))[:, rng.integers(p // 2, size=p)],
    "near ties": lambda rng, p: rng.normal(size=(30, 1)) + 1e-3 * rng.normal(size=(30, p)),
    "opposed": lambda rng, p: rng.normal(size=(200, p)) @ (np.eye(p) - 0.9 / p),
    "zero column": lambda rng, p: rng.normal(size=(8, p)) * (np.arange(p) != 2),
}


@functools.cache
def case(kind, seed):
    """Return a covariance at a scale from 1e-24 to 1e24, k, a ridge, and every support's gain."""
    rng = np.random.default_rng([seed, list(SAMPLES).index(kind)])
    p = int(rng.integers(6, 9))
    X = SAMPLES[kind](rng, p) * 10.0 ** rng.choice([-12, 0, 12])
    G = X.T @ X / len(X)
    k = 2 + (seed + p) % 4
    ridge = np.median(np.diag(G)) * [0, 0.5, 0, 0.01][seed % 4]
    supports = list(itertools.combinations(range(p), k))
    return G, k, ridge, {support: gain(G, support, ridge) for support in supports}
