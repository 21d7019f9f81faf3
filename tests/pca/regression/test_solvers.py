"""Both solvers against enumeration."""

import itertools

import numpy as np
import pytest
import scipy.sparse

import sparsecert as sc
from sparsecert.covariance import Matrix, Neighbours
from sparsecert.pca._regression import _branch, _problem
from tests.covariance.conftest import force_tiles  # noqa: F401
from tests.pca.regression.oracles import SAMPLES, case, gain

pytestmark = pytest.mark.parametrize("solver", ["branch_and_bound", "outer_approximation"])


def fit(G, k, solver, **options):
    options = {"precomputed": True, "objective": "regression", "time_limit": None, **options}
    return sc.sparse_pca(G, k, solver=solver, **options)


def assert_brackets(found, gains):
    certificate = found.certificate
    assert certificate.value == pytest.approx(gains[tuple(found.support)], rel=1e-9, abs=0)
    best = max(gains.values())
    assert certificate.bound >= best
    assert all(
        point.lower <= best * (1 + 1e-9) <= point.upper * (1 + 1e-9)
        for point in certificate.history
    )
    assert (certificate.status == "optimal") == (certificate.gap <= 1e-6)


def assert_proved(found, gains):
    assert_brackets(found, gains)
    assert found.certificate.status == "optimal"
    assert found.certificate.value >= max(gains.values()) * (1 - 1e-6)


@pytest.mark.parametrize("kind", SAMPLES)
def test_matches_enumeration_from_the_worst_start(solver, kind, start_from):
    for seed in range(4):
        G, k, ridge, gains = case(kind, seed)
        start_from(min(gains, key=gains.get))
        assert_proved(fit(G, k, solver, ridge=ridge), gains)


@pytest.mark.parametrize("kind", SAMPLES)
def test_holds_the_included_variables(solver, kind):
    G, k, ridge, gains = case(kind, 1)
    for count in (1, k - 1, k):
        include = min(gains, key=gains.get)[:count]
        allowed = {each: value for each, value in gains.items() if set(include) <= set(each)}
        assert_proved(fit(G, k, solver, ridge=ridge, include=include, start=[0, 5]), allowed)


@pytest.mark.parametrize("kind", SAMPLES)
def test_brackets_the_optimum_after_an_early_stop(solver, kind, start_from, monkeypatch):
    monkeypatch.setattr(_branch, "_STEP_WORK", 2000)  # The ladder then runs on small cases too.
    G, k, ridge, gains = case(kind, 2)
    start_from(min(gains, key=gains.get))
    for limit in (0, 3, 15, 40):
        found = fit(G, k, solver, ridge=ridge, node_limit=limit, n_threads=2)
        assert_brackets(found, gains)
        assert found.certificate.status in ("optimal", "node_limit")
    assert_brackets(fit(G, k, solver, ridge=ridge, time_limit=0), gains)


@pytest.mark.parametrize("length", [1, 3])
def test_short_neighbour_lists_and_a_full_row_cache(solver, length, start_from, monkeypatch):
    complete = Matrix.neighbours
    monkeypatch.setattr(
        Matrix,
        "neighbours",
        lambda view, n: Neighbours(*(part[:, :length].copy() for part in complete(view, n))),
    )
    monkeypatch.setattr(_problem, "_CACHE_BYTES", 0)
    monkeypatch.setattr(_branch, "_MAX_LEAF_SIZE", 0)
    for kind in ("noise", "opposed", "uneven"):
        G, k, ridge, gains = case(kind, 3)
        start_from(min(gains, key=gains.get))
        assert_proved(fit(G, k, solver, ridge=ridge), gains)


def test_tiled_and_sparse_samples(solver, force_tiles, rng):  # noqa: F811
    X = (rng.poisson(0.4, (80, 9)) + rng.poisson(0.2, (80, 1))).astype(float)
    G = np.cov(X.T)
    gains = {support: gain(G, support) for support in itertools.combinations(range(9), 3)}
    force_tiles()
    for samples in (X + 1e6, scipy.sparse.csr_array(X)):
        assert_proved(fit(samples, 3, solver, precomputed=False), gains)


def test_second_component_is_proved_on_the_deflated_matrix(solver, rng):
    X = SAMPLES["factors"](rng, 7)
    model = sc.SparsePCA(2, 3, deflation="projection", objective="regression", solver=solver).fit(X)
    projector = np.eye(7) - np.outer(model.components_[0], model.components_[0])
    G = projector @ np.cov(X.T) @ projector
    best = max(gain(G, support) for support in itertools.combinations(range(7), 3))
    assert model.certificates_[1].value == pytest.approx(best, rel=1e-6)
    assert model.certificates_[1].bound >= best


@pytest.mark.parametrize(("scale", "ridge"), [(1e-200, 0.0), (1e200, 0.0), (1e-12, 1.0)])
def test_beyond_ordinary_scales(solver, scale, ridge, rng, start_from):
    G = np.cov(SAMPLES["noise"](rng, 7).T) * scale
    supports = list(itertools.combinations(range(7), 3))
    gains = {support: gain(G, support) for support in supports}
    if ridge:  # So large a ridge leaves the squared covariances.
        squares = np.square(G - np.diag(np.diag(G)))
        gains = {support: squares[np.ix_(support, support)].sum() / ridge for support in supports}
    start_from(min(gains, key=gains.get))
    assert_proved(fit(G, 3, solver, ridge=ridge), gains)


@pytest.mark.parametrize("G", [np.eye(40), np.zeros((40, 40)), np.diag(np.arange(40.0))])
def test_uncorrelated_variables_gain_nothing(solver, G):
    found = fit(G, 6, solver, node_limit=1000)
    assert (found.certificate.value, found.certificate.status) == (0, "optimal")
    assert np.linalg.norm(found.loadings) == pytest.approx(1)


def test_one_giant_variable_does_not_hide_a_gap(solver, rng):
    X = rng.normal(size=(200, 7))
    X[:, 0] *= 1e10
    certificate = fit(X, 4, solver, precomputed=False).certificate
    assert certificate.gap == pytest.approx(1 - certificate.value / certificate.bound)
    assert certificate.status == "precision"


def test_a_slightly_indefinite_matrix_is_accepted(solver):
    G, k, ridge, gains = case("wide", 0)
    top = np.abs(G).max()
    found = fit(G - 1e-8 * top * np.eye(len(G)), k, solver, ridge=ridge)
    assert found.certificate.status == "optimal"
    assert found.certificate.bound >= max(gains.values())
    assert found.certificate.value == pytest.approx(max(gains.values()), rel=2e-6)


def test_bad_input_is_refused(solver):
    G = np.eye(300)
    with pytest.raises(ValueError, match="n_nonzero=1 is too small"):
        fit(G, 1, solver)
    with pytest.raises(ValueError, match=r"ridge=-0\.1"):
        fit(G, 2, solver, ridge=-0.1)
    G[0, 1:] = G[1:, 0] = 0.06  # Every small block is definite; the whole is not.
    with pytest.raises(ValueError, match="not positive semidefinite"):
        fit(G, 2, solver)


def test_the_callback_can_stop_it(solver, rng):
    seen = []

    def callback(certificate):
        seen.append(certificate.bound)
        return len(seen) == 2

    found = fit(np.cov(rng.normal(size=(60, 50))), 9, solver, callback=callback)
    assert found.certificate.status == "stopped"
    assert seen == sorted(seen, reverse=True)


def test_ties_end_alike_on_any_number_of_threads(solver, monkeypatch, start_from):
    monkeypatch.setattr(_branch, "_STEP_WORK", 3000)
    G = np.kron(np.eye(3), 0.3 + np.eye(3))
    start_from([0, 3, 6])
    one, four = (fit(G, 3, solver, n_threads=n) for n in (1, 4))
    assert one.certificate.value == pytest.approx(3 * 2 * 0.09 / 1.6)
    np.testing.assert_array_equal(one.loadings, four.loadings)
    assert one.certificate.n_nodes == four.certificate.n_nodes


def test_recovers_a_planted_spike(solver):
    X, u = sc.datasets.spiked_model(3000, 300, 5, loadings="equal", random_state=0)
    found = fit(X, 5, solver, precomputed=False)
    assert found.certificate.status == "optimal"
    np.testing.assert_array_equal(found.support, np.flatnonzero(u))
    assert (found.loadings @ u) ** 2 > 0.97
