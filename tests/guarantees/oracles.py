"""Enumeration and the textbook algorithm, and the matrices to try them on."""

import itertools

import numpy as np

from sparsecert.covariance import Matrix
from sparsecert.covariance._dense import Dense
from tests.soak import exact


def unit(A):
    norms = np.linalg.norm(A, axis=0)
    return A / np.where(norms > 0, norms, 1)


def from_gram(G):
    return np.linalg.cholesky(G).conj().T


def gaussian(rng, shape, is_complex=False):
    return rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if is_complex else 0)


def random_matrix(rng, n=9):
    """Real or complex, wide or tall, from nearly orthogonal to coherent, of unequal norms."""
    is_complex = rng.random() < 0.4
    if rng.random() < 0.3:
        A = gaussian(rng, (rng.integers(4, 4 * n), n), is_complex)
    else:
        # A simplex-like frame is wide and yet incoherent, so no bound on the whole spectrum helps.
        phases = np.exp(2j * np.pi * rng.random(n)) if is_complex else np.ones(n)
        A = np.linalg.svd(phases[None])[2][1:]
        A = A + rng.uniform(0, 0.08) * gaussian(rng, A.shape, is_complex)
    return unit(A) * (1 + rng.choice([0, 0.03, 0.15]) * rng.standard_normal(n))


def sparse_range(A, order):
    """Return the smallest and the largest eigenvalue over every support of this order."""
    n = A.shape[1]
    supports = np.array(list(itertools.combinations(range(n), min(order, n))))
    values = np.linalg.eigvalsh((A.conj().T @ A)[supports[:, :, None], supports[:, None, :]])
    return max(0.0, values.min()), values.max()


def wide_gram(A, normalize=False):
    """Return AᴴA in more than double precision."""
    A = exact.widen(A)
    A = unit(A) if normalize else A
    return A.conj().T @ A


def wide_range(G, order):
    """Return the extreme sparse eigenvalues of G, in more than double precision."""
    supports = exact.subsets(range(len(G)), min(order, len(G)))
    least, most = (sign * exact.top_eigenvalues(sign * G, supports).max() for sign in (-1, 1))
    return max(least, 0), most


def wide_babel(G, count):
    magnitude = np.abs(G - np.diag(G.diagonal()))
    return np.sort(magnitude)[:, ::-1][:, :count].sum(axis=1).max()


def delta(A, order):
    least, most = sparse_range(A, order)
    return max(most - 1, 1 - least)


def best_delta(A, order):
    least, most = sparse_range(A, order)
    return (most - least) / (most + least)


def babel(A, k):
    cosines = np.abs(unit(A).conj().T @ unit(A))
    np.fill_diagonal(cosines, 0)
    return -np.sort(-cosines, axis=1)[:, :k].sum(axis=1).min()


def conditions(A, k):
    """Return each condition's quantity and threshold."""
    above, double = best_delta(A, k + 1), best_delta(A, 2 * k)
    return {
        "davenport_wakin": (above, 1 / (3 * np.sqrt(k))),
        "sharp_rip": (above, 1 / np.sqrt(k + 1)),
        "coherence": (babel(A, 1), 1 / (2 * k - 1)),
        "babel": (babel(A, k - 1) + babel(A, k), 1),
        "candes": (double, np.sqrt(2) - 1),
        "cai_zhang": (double, 1 / np.sqrt(2)),
    }


def textbook_omp(A, y, steps):
    """Return the columns chosen, in order, by plain correlation."""
    chosen, residual = [], y
    for _ in range(steps):
        chosen.append(int(np.abs(A.conj().T @ residual).argmax()))
        residual = y - A[:, chosen] @ np.linalg.lstsq(A[:, chosen], y)[0]
    return chosen


def with_error(array, error, semidefinite=False):
    """Return a `Matrix` of these entries that admits to being wrong by ``error``."""
    return Matrix(Dense(array, np.full(len(array), np.sqrt(error)), semidefinite=semidefinite))


def null_shares(A):
    """Return, at index k, the most of a null vector's ℓ1 norm that k entries hold.

    The share is convex, so for real A a null vector of minimal support attains it. For complex A
    those give a lower bound, unless there is only one.
    """
    n, rank = A.shape[1], np.linalg.matrix_rank(A)
    if rank == n:
        return np.zeros(n + 1)
    blocks = A[:, exact.subsets(range(n), rank + 1)].transpose(1, 0, 2)
    magnitudes = np.abs(np.linalg.svd(blocks)[2][:, -1])
    sums = np.sort(magnitudes)[:, ::-1].cumsum(axis=1)
    return np.r_[0, (sums / sums[:, -1:]).max(axis=0), np.ones(n - rank - 1)]


def linear_programs(A):
    """Return R = I − YA with the least largest entry in each row, by one program a row."""
    from scipy.optimize import linprog

    m, n = A.shape
    sides, cost = np.c_[np.r_[A.T, -A.T], -np.ones(2 * n)], np.eye(m + 1)[m]
    rows = [linprog(cost, sides, np.r_[e, -e], bounds=(None, None)).x[:m] for e in np.eye(n)]
    return np.eye(n) - np.array(rows) @ A


def column_sums(R):
    """Return, at index k, the largest sum of k magnitudes in a column."""
    return np.r_[0, np.sort(np.abs(R), axis=0)[::-1].cumsum(axis=0).max(axis=1)]
