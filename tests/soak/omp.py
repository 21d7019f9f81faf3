"""The greedy methods, replayed step by step in higher precision."""

from unittest import mock

import numpy as np
import scipy.sparse

import sparsecert as sc
from sparsecert.pursuit.residual import _form, _shared
from tests.pursuit.omp_oracles import FORMS, draw, in_a_stack
from tests.soak.exact import widen

EPS = np.finfo(float).eps


def awkward_problem(rng, n_signals):
    """Draw atoms that nearly repeat, tie or depend on others, and signals that they nearly fit."""
    dtype = np.dtype(rng.choice(list("ddfDF")))
    wide, (m, n) = np.result_type(dtype, float), rng.integers(2, [14, 80])
    A = draw(rng, (m, n), wide)
    match rng.integers(5):
        case 0:
            A = A[:, rng.integers(n // 2, size=n)] + 10 ** rng.uniform(-12, -2) * A
        case 1:
            A = np.round(A)
        case 2:
            A = A[:, : m // 2] @ draw(rng, (min(n, m // 2), n), wide)
        case 3:
            A += 10 ** rng.uniform(0, 4)
    X = np.round(draw(rng, (n, n_signals), wide) * (rng.random((n, 1)) < 3 / n), rng.choice([0, 9]))
    Y = A @ X + rng.choice([0, 1e-11, 1e-6, 1e-2, 1]) * draw(rng, (m, n_signals), wide)
    A = A * 10 ** (rng.choice([0, 1, 8]) * rng.uniform(-1, 1, n))
    return A.astype(dtype), (Y * 10 ** rng.uniform(-8, 8)).astype(dtype)


def replay(A, Y, result, columns, k, limit, normalize):
    """Assert that each step of signals with one support was greedy, and that their stop is true."""
    eps, A, Y = np.finfo(result.coef.dtype).eps, widen(A), widen(Y[:, columns])
    norms, y_norms = np.linalg.norm(A, axis=0), np.linalg.norm(Y, axis=0)
    unit, weights = A / np.where(norms > 0, norms, 1), np.sign(norms) if normalize else norms
    support = result.support[columns[0], : result.n_selected[columns[0]]]
    R, basis, rounding = Y, unit[:, :0], 64 * EPS * np.linalg.norm(y_norms)
    for step, j in enumerate(support):
        sizes = np.linalg.norm(R, axis=0)
        # The limit is on the residual of the coefficients as returned, in their own precision.
        fit = np.linalg.lstsq(unit[:, support[:step]].astype(complex), Y.astype(complex))[0]
        coarse = rounding + eps * np.abs(fit).sum(axis=0)
        assert (sizes > limit - coarse).any(), "went on after the limit was met"
        h = np.linalg.norm(unit.conj().T @ R, axis=1)
        error = rounding + 16 * eps * np.linalg.norm(sizes)
        spanned = np.linalg.norm(unit - basis @ (basis.conj().T @ unit), axis=0)
        usable = spanned > 16 * eps * rounding / (64 * EPS * np.linalg.norm(y_norms))
        assert (h[j] + error) * weights[j] >= ((h - error) * weights * usable).max(), "not greedy"
        q = unit[:, j]
        for _ in range(2):
            q = q - basis @ (basis.conj().T @ q)
        basis = np.column_stack([basis, q / np.linalg.norm(q)])
        R = R - np.outer(basis[:, -1], basis[:, -1].conj() @ R)
        condition = np.linalg.cond(unit[:, support[: step + 1]].astype(complex))
        rounding = 64 * EPS * np.linalg.norm(y_norms) * condition

    coef, claimed = widen(result.coef[:, columns]), result.residual_norm[columns]
    terms = y_norms + norms @ np.abs(coef)
    assert (np.abs(claimed - np.linalg.norm(Y - A @ coef, axis=0)) <= 8 * EPS * terms).all()
    assert (claimed <= np.linalg.norm(R, axis=0) + rounding + 16 * eps * terms).all(), "poor fit"
    for stop, norm, y_norm in zip(result.stop[columns], claimed, y_norms, strict=True):
        if stop in ("exact_fit", "max_residual"):
            most = 100 * eps * y_norm if stop == "exact_fit" else limit + 4 * eps * y_norm
            assert norm <= most * (1 + 4 * EPS)
        else:
            assert norm > limit and (stop == "n_nonzero") == (len(support) == k)


def solve_and_replay(rng, solve, n_signals, labels):
    A, Y = awkward_problem(rng, n_signals)
    k = int(rng.integers(1, A.shape[1] + 1)) if rng.random() < 0.6 else None
    limit = float(rng.choice([0, 1e-9, 1e-3, 0.3]) * np.linalg.norm(Y[:, 0]))
    normalize, least = rng.random() < 0.6, rng.choice([0, 2**30])
    with mock.patch.multiple(_form, _SCREEN_PRODUCTS=least, _SCREEN_WORK=0):
        result = solve(A, Y, k, max_residual=limit, normalize=normalize, n_threads=1)
    for label in np.unique(labels):
        replay(A, Y, result, np.flatnonzero(labels == label), k, limit, normalize)


def on_a_sparse_array(A, *others, **options):
    return sc.omp(scipy.sparse.csc_array(A), *others, **options)


def check_omp(rng):
    solve = rng.choice([*FORMS, in_a_stack, on_a_sparse_array])
    solve_and_replay(rng, solve, 2, np.arange(2))


def check_simultaneous_omp(rng):
    labels = rng.integers(rng.integers(1, 3), size=rng.choice([2, 6, 40]))

    def solve(*arguments, **options):
        with mock.patch.object(_shared, "_TABLE_ENTRIES", rng.choice([0, 2**24, 2**24])):
            return sc.simultaneous_omp(*arguments, groups=labels, **options)

    solve_and_replay(rng, solve, len(labels), labels)
