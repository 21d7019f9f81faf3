"""The regression objective, by both solvers."""

from unittest import mock

import numpy as np

import sparsecert as sc
from sparsecert.pca._regression import _branch, _fit, _leaders
from tests.pca.regression.oracles import SAMPLES, hidden_clique, unboxed_gains, wide_gains
from tests.soak import exact


def _check(rng, solver):
    p, k = int(rng.integers(4, 8)), int(rng.integers(2, 5))
    X = SAMPLES[rng.choice(list(SAMPLES))](rng, p)
    X = (X + rng.choice([0, 0, 1e4])) * 10.0 ** rng.choice([-12, 0, 12])
    X = X.astype(rng.choice([np.float64, np.float64, np.float32]))
    precomputed, G = rng.random() < 0.3, exact.covariance(X)
    if precomputed:
        X = G = G.astype(float)
    ridge = float(np.median(G.diagonal())) * rng.choice([0, 0, 0.01, 1, 1e4])
    include = rng.choice(p, rng.choice([0, 0, 1]), replace=False)
    supports = exact.subsets(range(p), k, include)
    gains = wide_gains(G, supports, ridge).sum(axis=1)
    node_limit = rng.choice([None, None, 0, 2, 9])

    def poor_start(problem, starts):
        worst = supports[gains.argmin()]
        problem.score(worst)

    with (
        mock.patch.object(_fit, "try_starts", rng.choice([poor_start, _fit.try_starts])),
        mock.patch.object(_branch, "_STEP_WORK", int(rng.choice([2000, _branch._STEP_WORK]))),
    ):
        options = {"ridge": ridge, "include": include, "node_limit": node_limit, "n_threads": 1}
        found = sc.sparse_pca(
            X, k, precomputed=precomputed, objective="regression", solver=solver, **options
        )
    certificate, best = found.certificate, gains.max()
    own, noise = gains[(supports == found.support).all(axis=1)][0], 1e-10 * G.diagonal().max()
    assert all(point.upper >= best for point in certificate.history)
    assert abs(certificate.value - own) <= noise
    assert certificate.status != "optimal" or own >= best * (1 - 1e-6) - noise
    assert node_limit is not None or certificate.bound <= best * (1 + 2e-6) + 100 * noise


def check_branch_and_bound(rng):
    _check(rng, "branch_and_bound")


def check_leaders(rng):
    p, k = int(rng.integers(9, 13)), int(rng.integers(3, 7))
    G = hidden_clique(rng, p, k) * 10.0 ** rng.choice([-12, 0, 12])
    ridge, include = G[0, 0] * rng.choice([0, 0, 1]), rng.choice(p, rng.choice([0, 0, 1]))
    supports = exact.subsets(range(p), k, include)
    gains = unboxed_gains(G + ridge * np.eye(p), supports)
    start, node_limit = supports[np.argsort(gains)[rng.choice([0, -2])]], rng.choice([None, 5, 40])
    with (
        mock.patch.object(_fit, "try_starts", lambda problem, starts: problem.score(start)),
        mock.patch.object(_branch, "_STEP_WORK", 5000),
        mock.patch.object(_leaders, "_LENGTH", int(rng.integers(2, 7))),
        mock.patch.object(_leaders, "table_cost", lambda problem: 0),
    ):
        options = {"ridge": ridge, "include": include, "node_limit": node_limit, "n_threads": 1}
        found = sc.sparse_pca(G, k, precomputed=True, objective="regression", **options).certificate
    assert all(point.upper >= gains.max() for point in found.history)
    assert node_limit is not None or found.value >= gains.max() * (1 - 1e-6)


def check_outer_approximation(rng):
    _check(rng, "outer_approximation")
