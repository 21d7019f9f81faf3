"""Verdicts against rational arithmetic, on bounds that are true or false by a hair."""

import math

import numpy as np
import pandas as pd
import pytest

from sparsecert import verify_component, verify_subset
from sparsecert.checker import _core
from tests.checker import oracles


def constraints(rng, size):
    first, second = rng.choice(size, 2, replace=False).tolist()
    return {"include": [first] * (rng.random() < 0.3), "exclude": [second] * (rng.random() < 0.3)}


def check_component(X, G, D, k, **options):
    supports = oracles.supports(len(G), k, options.get("include", ()), options.get("exclude", ()))
    M = G.astype(float) / np.sqrt(np.outer(*[np.maximum(D.astype(float), 1e-300)] * 2))
    values = np.array([np.linalg.eigvalsh(M[np.ix_(s, s)])[-1] for s in supports])
    best = [supports[i] for i in np.flatnonzero(values >= values.max() - 1e-12 * np.abs(M).max())]
    bound = values.max() * (1 - 2e-15)
    while any(oracles.exceeds(G, D, support, math.nextafter(bound, np.inf)) for support in best):
        bound = math.nextafter(bound, np.inf)
    found = verify_component(X, k, true := math.nextafter(bound, np.inf), **options)
    assert found.verdict == "proved" and float(found.reason.split()[-1][:-1]) == true
    for false in (bound, 0.99 * bound):
        found = verify_component(X, k, false, **options)
        assert found.verdict == "refuted" and found.witness.tolist() in supports
        assert oracles.exceeds(G, D, found.witness, false)


@pytest.mark.parametrize("seed", range(30))
def test_components_of_samples(seed):
    rng = np.random.default_rng(seed)
    X, scale, center = oracles.awkward_columns(rng, 12, 8)[0], seed % 2 == 0, seed % 5 > 0
    X[:, np.ptp(X, axis=0) == 0] += scale * np.arange(12)[:, None]
    G = oracles.gram(X, center=center) / 11
    D = G.diagonal() if scale else np.ones(8, object)
    options = constraints(rng, 8) | {"scale": scale, "center": center}
    check_component(X, G, D, int(rng.integers(1, 8)), **options)


@pytest.mark.parametrize("seed", range(40))
def test_components_of_indefinite_matrices(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((9, 9)) * (rng.random((9, 9)) < rng.choice([0.4, 1])) + seed % 3
    X = X + X.T + (seed % 4 == 0) * 1e-9 * X
    G = (oracles.fractions(X) + oracles.fractions(X.T)) / 2
    check_component(X, G, np.ones(9, object), int(rng.integers(2, 10)), precomputed=True)


@pytest.mark.parametrize("k", [2, 3, 5, 6])
def test_a_block_of_equal_correlations_meets_every_cap(k):
    X = np.eye(k + 3)
    X[2 : k + 2, 2 : k + 2] += 0.3 * (1 - np.eye(k))
    check_component(X, oracles.fractions(X), np.ones(k + 3, object), k, precomputed=True)


@pytest.mark.parametrize("seed", range(6))
def test_pairwise_covariances(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((14, 5)) + rng.standard_normal((14, 1)) + 1e6 * (seed < 4)
    X[rng.random(X.shape) < 0.2] = np.nan
    G = np.empty((5, 5), object)
    for a, b in np.ndindex(5, 5):
        both = X[~np.isnan(X[:, a] + X[:, b])][:, [a, b]]
        G[a, b] = oracles.gram(both, center=seed < 4)[0, 1] / (len(both) - 1)
    D = G.diagonal() if seed % 2 else np.ones(5, object)
    check_component(X, G, D, 3, missing="pairwise", scale=seed % 2 == 1, center=seed < 4)


def check_subset(X, y, k, residual, supports, **options):
    true, false = oracles.floats_around(min(map(residual, supports)))
    assert verify_subset(X, y, k, true, **options).verdict == "proved"
    for bound in (false, 1.01 * false):
        found = verify_subset(X, y, k, bound, **options)
        if found.verdict == "undecided" and (np.abs(np.min(X, axis=0)) > 1e6).any():
            continue  # An offset rounds a column, which its near copies then depend on.
        assert found.verdict == "refuted" and found.witness.tolist() in supports
        assert residual(found.witness) < bound


@pytest.mark.parametrize("seed", range(40))
def test_subsets(seed):
    rng = np.random.default_rng(seed)
    X, hidden = oracles.awkward_columns(rng, 14, 7)
    y = hidden[:, 0] + X[:, :2] @ (1 / (1e-9 + X[:, :2].std(axis=0))) * 10.0 ** rng.integers(-1, 3)
    weights = rng.choice([0, 0.1, 1, 1e6], 14, p=[0.1, 0.3, 0.5, 0.1]) if seed % 3 == 0 else None
    center, ridge, scale = seed % 5 > 0, rng.choice([0, 0, 0.3]), seed % 2 == 0
    options = constraints(rng, 7)
    k = int(rng.integers(len(options["include"]), 6))
    supports = oracles.supports(7, k, **options)
    options |= {"fit_intercept": center, "ridge": ridge, "scale": scale, "sample_weight": weights}
    check_subset(
        X, y, k, oracles.residuals(X, y, weights, center, ridge, scale), supports, **options
    )


@pytest.mark.parametrize("seed", range(16))
def test_blocks_with_dependent_columns(seed):
    rng = np.random.default_rng(seed)
    levels = rng.integers(3, size=25)
    X = np.c_[np.eye(3)[levels], levels == 0, rng.standard_normal((25, 7))]
    blocks, y = np.array([5, 5, 5, 1, 0, 1, 2, 3, 3, 4, 0]), rng.standard_normal(25)
    y += X @ rng.standard_normal(11) * (seed % 2)
    k, include = 1 + seed % 4, [5] * (seed % 3 == 0)
    chosen = oracles.supports(6, k, blocks[include])
    supports = [np.flatnonzero(np.isin(blocks, each)).tolist() for each in chosen]
    check_subset(X, y, k, oracles.residuals(X, y), supports, blocks=blocks, include=include)


def test_a_factor_is_one_variable_and_gaps_are_filled(rng):
    table = pd.DataFrame({"x": rng.standard_normal(21), "kind": list("abc") * 7, "z": range(21)})
    y = (table.kind == "b") + 0.2 * table.x + 0.1 * rng.standard_normal(21)
    table.loc[:1, "x"] = np.nan
    X = np.c_[table.x.fillna(table.x.median()), table.kind == "b", table.kind == "c", table.z]
    fit, terms = oracles.residuals(X, y), [[0], [1, 2], [3]]

    def residual(support):
        return fit([term for j in support for term in terms[j]])

    check_subset(table, y, 2, residual, oracles.supports(3, 2), missing="median")
    assert verify_subset(table, y, 2, 1.0, missing="mean").features == ("x", "kind")


def test_a_nearly_exact_fit_with_variables_to_spare(rng):
    X = rng.standard_normal((15, 8))
    y = X[:, 2] - X[:, 5] + 1e-9 * rng.standard_normal(15)
    check_subset(X, y, 4, oracles.residuals(X, y), oracles.supports(8, 4))


def test_a_fit_that_rests_on_the_rounding_of_the_data_is_undecided(rng):
    x, y = rng.uniform(1, 1.9, 20), rng.integers(2, size=20).astype(float)
    for step, verdict in ((2.0**-52, "undecided"), (1e-9, "refuted")):
        assert verify_subset(np.c_[x, x + step * y], y, 2, 0.1).verdict == verdict


def test_an_exact_tie_before_the_last_variable():
    found = verify_component([[2, 0, 1], [0, 1, 0], [1, 0, 0]], 2, 2.0, precomputed=True)
    assert found.witness.tolist() == [0, 2]
    assert verify_component(np.diag([2, 1, 2]), 2, 2.0, precomputed=True).verdict == "proved"


def test_a_tie_with_nothing_left_to_choose():
    found = verify_component([[2.5, 1], [1, 2]], 1, 2.5, precomputed=True, include=[0])
    assert found.verdict == "proved"
    assert verify_subset([[1], [0]], [1, 1], 0, 2.0, fit_intercept=False).verdict == "proved"


def test_a_last_pivot_that_is_positive_by_rounding_proves_nothing(rng):
    for X in rng.random((80, 3, 3)):
        X = X + X.T - 3 * np.eye(3)
        bound = np.linalg.eigvalsh(X)[-1]
        is_false = oracles.exceeds(oracles.fractions(X), np.ones(3, object), range(3), bound)
        found = verify_component(X, 3, bound, precomputed=True)
        assert found.verdict == ("refuted" if is_false else "proved")


@pytest.mark.parametrize("n", [3, 100, 1100])
def test_the_gram_matrix_is_within_its_stated_error(rng, n):
    X = np.c_[1.7e15 + rng.integers(20, size=n), np.full(n, 0.1), 0.1 * (-1) ** np.arange(n)]
    X, weights = np.c_[X, 1e-160 * rng.random(n)], np.r_[1e-30, rng.choice([0.1, 0.7], n - 1)]
    X[0, 2] = 1e12
    (G, error), truth = _core.gram(X, weights, True, lambda: None), oracles.gram(X, weights)
    N, unit = _core.exact_gram(X, weights, True, lambda: None)
    assert (N * unit == truth).all()
    roots = np.sqrt(G.diagonal())
    assert (
        abs(oracles.fractions(G[:-1]) - truth) <= error * np.outer(roots, roots) + _core.TINY
    ).all()


@pytest.mark.parametrize("seed", range(6))
def test_the_worst_stated_error_of_a_gram_matrix_proves_nothing_false(seed, monkeypatch):
    rng, gram = np.random.default_rng(seed), _core.gram
    X = rng.standard_normal((30, 5)) + 4 * rng.standard_normal((30, 1))
    y = X[:, :3].sum(axis=1) + 3 * rng.standard_normal(30)

    def spoil(pattern):
        def spoilt(*arguments):
            G = gram(*arguments)[0]
            G[:-1] += 0.99e-3 * np.sqrt(np.outer(G.diagonal(), G.diagonal())) * pattern(len(G) - 1)
            return G, 1e-3

        monkeypatch.setattr(_core, "gram", spoilt)

    spoil(lambda p: np.outer(*[np.r_[-1, np.ones(p - 1)]] * 2))
    check_subset(X, y, 3, oracles.residuals(X, y), oracles.supports(5, 3))
    G = oracles.gram(X) / 29
    spoil(lambda p: -1)
    check_component(X, G, np.ones(5, object), 3)
    spoil(lambda p: 2 * np.eye(p) - 1)
    check_component(X, G, G.diagonal(), 3, scale=True)
