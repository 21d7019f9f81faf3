"""Basis pursuit's gap against the optimum, and the true residuals of the thresholding methods."""

import itertools
from contextlib import contextmanager
from unittest import mock

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import aslinearoperator

import sparsecert as sc
from sparsecert.pursuit import _unit_atoms
from tests.soak.exact import WIDE, residuals, subsets, widen

WRAPS = [np.asarray, scipy.sparse.csc_array, aslinearoperator]


def least_objective(A, y, sigma, weights, positive=False):
    """Return the optimum of a real problem, by enumerating supports and signs in wide precision.

    With A_S = QR and costs c, the signed weights, the best x on S solves Rx = Qᵀy − t R⁻ᵀc, where
    t takes the residual to the limit. Each such x is feasible, and one of them is optimal.
    """
    A, y, best = widen(A), widen(y), np.inf if np.linalg.norm(widen(y)) > sigma else 0.0
    for k in range(1, min(A.shape) + 1):
        supports = subsets(range(A.shape[1]), k)
        Q, inverse = orthonormalise(A.T[supports])
        fitted = Q @ y
        missed = ((y - np.einsum("sk,skm->sm", fitted, Q)) ** 2).sum(axis=1) * (k < len(A))
        room = WIDE(sigma) ** 2 - missed
        signs = np.array(list(itertools.product([1] if positive else [1, -1], repeat=k)))
        away = (weights[supports][:, None] * signs) @ inverse.mT
        with np.errstate(all="ignore"):
            away *= np.sqrt(room)[:, None, None] / np.linalg.norm(away, axis=2, keepdims=True)
            x = (fitted[:, None] - away) @ inverse
        values = (abs(x) * weights[supports][:, None]).sum(axis=2)
        values[(x < 0).any(axis=2) & positive] = np.inf
        best = min(best, np.nanmin(values, initial=np.inf))
    return best


def orthonormalise(rows):
    """Return Q and T with Q = T rows, for each of a stack. Dependent rows give NaN."""
    Q, k = rows.copy(), rows.shape[1]
    T = np.tile(np.eye(k, dtype=WIDE), (len(rows), 1, 1))
    for j in range(k):
        for i in 2 * list(range(j)):
            share = (Q[:, i] * Q[:, j]).sum(axis=1, keepdims=True)
            Q[:, j] -= share * Q[:, i]
            T[:, j] -= share * T[:, i]
        size = np.linalg.norm(Q[:, j], axis=1)
        size[size <= 1e-17 * np.linalg.norm(rows[:, j], axis=1)] = np.nan
        Q[:, j] /= size[:, None]
        T[:, j] /= size[:, None]
    return Q, T


def awkward(rng, m, n):
    """Return A and y, with ties, near repeats, zero columns and columns of any length."""
    A = rng.integers(-2, 3, (m, n)) * 1.0 if rng.random() < 0.3 else rng.standard_normal((m, n))
    if rng.random() < 0.4:
        A[:, -1] = rng.choice([-1, 0, 1]) * A[:, 0]
        A[:, -1] += rng.choice([0, 1e-12, 1e-8, 1e-4]) * rng.standard_normal(m)
    if rng.random() < 0.2:
        A[-1] *= 10 ** rng.uniform(-8, 0)
    y = A @ (rng.standard_normal(n) * (rng.random(n) < 0.4))
    y += rng.choice([0, 1e-9, 1]) * rng.standard_normal(m)
    A *= 10 ** (rng.choice([0, 1, 6]) * rng.uniform(-1, 1, n))
    dtype = np.float32 if rng.random() < 0.2 else float
    return A.astype(dtype), (y * 10 ** rng.uniform(-6, 6)).astype(dtype)


def disguise(rng, A, y, real=False):
    """Return the same problem as any kind of array. Turning by powers of i rounds nothing."""
    if not real and rng.random() < 0.3:
        turns = np.array([1, 1j, -1, -1j], np.result_type(A, np.complex64))
        rows, columns = (rng.choice(turns, size) for size in A.shape)
        A, y = rows[:, None] * A * columns, rows * y
    return A, y, WRAPS[rng.integers(3)](A)


@contextmanager
def early_stop(rng):
    """Yield no callback, or one that soon ends the call. At times, forbid factorising too."""
    calls, most = itertools.count(), rng.integers(6)
    entries = 0 if rng.random() < 0.2 else _unit_atoms._BLOCK_ENTRIES
    with mock.patch.object(_unit_atoms, "_BLOCK_ENTRIES", entries):
        yield None if rng.random() < 0.5 else lambda so_far: next(calls) >= most


def assert_true_residual(result, A, y, limit):
    A, y, coef = widen(A), widen(y), widen(result.coef)
    eps = np.finfo(result.coef.dtype).eps
    rounding = 8 * eps * (np.linalg.norm(y) + np.linalg.norm(A, axis=0) @ abs(coef))
    true = np.linalg.norm(y - A @ coef)
    assert abs(result.residual_norm - true) <= rounding
    if result.stop in ("exact_fit", "max_residual"):
        assert true <= limit + rounding + 100 * eps * np.linalg.norm(y)
    return rounding


def check_duality_gap(rng):
    real, signal = awkward(rng, rng.integers(1, 5), rng.integers(2, 7))
    limit = rng.choice([0, 0, 1e-9, 0.1, 0.7, 1 - 1e-9]) * float(np.linalg.norm(signal))
    normalize, gap_tol = rng.random() < 0.5, rng.choice([0.5, 1e-3, 1e-6, 1e-12])
    options = {"normalize": normalize, "gap_tol": gap_tol, "max_iter": rng.choice([0, 1, 3, 12])}
    if not normalize and rng.random() < 0.5:
        options["weights"] = 10 ** (rng.choice([1, 6]) * rng.uniform(-1, 1, real.shape[1]))
    positive = rng.random() < 0.3
    A, y, wrapped = disguise(rng, real, signal, real=positive)
    with early_stop(rng) as callback:
        options |= {"positive": positive, "callback": callback}
        result = sc.basis_pursuit(wrapped, y, max_residual=limit, **options)

    assert_true_residual(result, A, y, limit)
    assert not positive or result.coef.min() >= 0
    norms = np.linalg.norm(widen(real), axis=0)
    weights = norms if normalize else widen(options.get("weights", np.ones(len(norms))))
    if result.stop in ("exact_fit", "max_residual", "converged"):
        assert result.duality_gap <= gap_tol
    if result.stop == "infeasible":
        # Only terms that cancel to within rounding could reach the limit.
        terms = least_objective(real, signal, limit, norms, positive)
        assert terms * 100 * np.finfo(y.dtype).eps > result.residual_norm - limit
    elif result.duality_gap < 1:
        bound = weights @ abs(widen(result.coef)) * (1 - WIDE(result.duality_gap))
        assert bound <= least_objective(real, signal, limit, weights, positive)


def check_thresholding(rng):
    A, y, wrapped = disguise(rng, *awkward(rng, rng.integers(1, 9), rng.integers(3, 10)))
    method, k = rng.choice([sc.cosamp, sc.subspace_pursuit]), rng.integers(1, 4)
    limit = rng.choice([0, 1e-9, 0.3]) * float(np.linalg.norm(y))
    options = {"normalize": rng.random() < 0.5, "max_iter": rng.choice([1, 2, 20])}
    with early_stop(rng) as callback:
        result = method(wrapped, y, k, max_residual=limit, callback=callback, **options)

    rounding = assert_true_residual(result, A, y, limit)
    assert result.n_selected <= k
    assert (np.diff(result.support) > 0).all()
    fitted = result.support[None, : 0 if result.stop in ("stopped", "max_residual") else k]
    least = np.sqrt(residuals(A, y, fitted, dependent=1e-5)[0])
    assert result.residual_norm <= least + rounding + 1e-6 * np.linalg.norm(y)
