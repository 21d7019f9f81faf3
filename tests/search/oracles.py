"""Enumeration, and small matrices of every awkward kind."""

import itertools

import numpy as np
import scipy.linalg

from sparsecert.covariance import Matrix
from sparsecert.covariance._dense import Dense


def all_values(M, k, include=()):
    """Return every k-subset that contains ``include``, and its largest eigenvalue."""
    subsets = np.array(
        [s for s in itertools.combinations(range(len(M)), k) if set(include) <= set(s)]
    )
    return subsets, np.linalg.eigvalsh(M[subsets[:, :, None], subsets[:, None, :]])[:, -1]


def maximum(M, k, include=()):
    return all_values(M, k, include)[1].max()


def positive_maximum(M, k, include=()):
    """Return the best value of a non-negative vector whose support fits beside ``include``."""
    best = -np.inf
    for size in range(1, k + 1):
        subsets = [s for s in itertools.combinations(range(len(M)), size)]
        subsets = np.array([s for s in subsets if len({*s, *include}) <= k])
        values, vectors = np.linalg.eigh(M[subsets[:, :, None], subsets[:, None, :]])
        one_sign = (vectors >= -1e-13).all(axis=1) | (vectors <= 1e-13).all(axis=1)
        best = max(best, values[one_sign].max(initial=-np.inf))
    return best


def _gram(X):
    return X.conj().T @ X


def _complex(rng, *shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def _symmetric(X):
    return (X + X.conj().T) / 2


def _factors(rng, p):
    return np.corrcoef(
        rng.normal(size=(p, 2)) @ rng.normal(size=(2, 40)) + rng.normal(size=(p, 40))
    )


KINDS = {
    "covariance": lambda rng, p: _gram(rng.normal(size=(2 * p, p))),
    "uneven": lambda rng, p: _gram(rng.normal(size=(p, p)) * rng.lognormal(size=p)),
    "singular": lambda rng, p: _gram(rng.normal(size=(3, p))),
    "negated": lambda rng, p: -np.corrcoef(rng.normal(size=(p, p))),
    "indefinite": lambda rng, p: _symmetric(rng.normal(size=(p, p))),
    "factors": _factors,
    "repeated": lambda rng, p: _gram(rng.normal(size=(6, p // 2))[:, rng.integers(p // 2, size=p)]),
    "signs": lambda rng, p: _symmetric(rng.choice([-1.0, 1.0], size=(p, p))),
    "hadamard": lambda rng, p: _gram(
        np.hstack([np.eye(8), scipy.linalg.hadamard(8) / 8**0.5])[:, :p]
    ),
    "banded": lambda rng, p: scipy.linalg.toeplitz(np.r_[1.0, rng.normal(size=2), np.zeros(p - 3)]),
    "near ties": lambda rng, p: np.corrcoef(rng.normal(size=30) + 1e-3 * rng.normal(size=(p, 30))),
    "complex": lambda rng, p: _gram(_complex(rng, p // 2, p)),
    "hermitian": lambda rng, p: _symmetric(_complex(rng, p, p)),
}
REAL_KINDS = [kind for kind in KINDS if kind not in ("complex", "hermitian")]


def draw(kind, seed, sizes=(6, 15)):
    """Return a matrix at a scale from 1e-12 to 1e12, a subset size, and the generator."""
    rng = np.random.default_rng(seed)
    p = int(rng.integers(*sizes))
    M = _symmetric(KINDS[kind](rng, p)) * 10.0 ** rng.choice([-12, 0, 0, 12])
    return M, int(rng.integers(1, p + 1)), rng


def clique(rng, k, size):
    """Return a matrix on which every rule holds with equality, and its clique's correlation.

    k variables are equally correlated, up to signs. The others are alone and a little smaller.
    """
    signs = np.zeros(size)
    signs[rng.choice(size, k, replace=False)] = rng.choice([-1.0, 1.0], k)
    strength = rng.uniform(0.1, 0.9)
    M = strength * np.outer(signs, signs)
    np.fill_diagonal(M, np.where(signs, 1.0, 0.5))
    return M, strength


def unformed(M, blur=None, rank=np.inf):
    """Return a semidefinite matrix that is searched as if its entries came from data."""
    store = Dense(M, blur, semidefinite=True)
    store.in_memory, store.rank = False, rank
    return Matrix(store)
