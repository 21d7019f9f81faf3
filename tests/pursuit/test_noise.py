"""OMP with no limit stops at the noise, by one rule in every form."""

import pickle

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import sparsecert as sc
from sparsecert.pursuit._noise import log_beta_tail
from tests.pursuit.omp_oracles import FORMS, draw, in_a_stack, textbook, true_norms

pytestmark = pytest.mark.filterwarnings("error")


def on_an_operator(A, y, **options):
    return sc.omp(aslinearoperator(A), y, **options)


def on_a_sparse_array(A, y, **options):
    return sc.omp(scipy.sparse.csc_array(A), y, **options)


def in_groups_of_one(A, Y, **options):
    return sc.simultaneous_omp(A, Y, groups=np.arange(Y.shape[1]), **options)


EVERY_WAY = [*FORMS, in_a_stack, on_an_operator, on_a_sparse_array, in_groups_of_one]


def planted(rng, shape, k, n_signals, sigma, dtype=np.float64):
    """Return unit atoms, signals with noise of deviation sigma, and coefficients of size 1."""
    A, X = draw(rng, shape, dtype), np.zeros((shape[1], n_signals), dtype)
    A /= np.linalg.norm(A, axis=0)
    for x in X.T:
        x[rng.choice(shape[1], k, replace=False)] = np.sign(draw(rng, k, dtype))
    noise = draw(rng, (shape[0], n_signals), dtype) * (0.5**0.5 if A.dtype.kind == "c" else 1)
    return A, A @ X + np.asarray(sigma, A.real.dtype) * noise, X


def published_rule(A, y):
    """Return the support and coefficients that Kallummil and Kalyani's rule keeps."""
    (m, n), parts = A.shape, 2 if np.iscomplexobj(y) else 1
    most = min(n, -(-m // 2))
    support, path = textbook(A, y, most)
    path, j = [np.zeros(n), *path], np.arange(1, most + 1)
    squares = np.array([np.linalg.norm(y - A @ x) ** 2 for x in path])
    bars = scipy.stats.beta.ppf(0.01 / (most * (n - j + 1)), parts * (m - j) / 2, parts / 2)
    kept = max(j[squares[1:] / squares[:-1] < bars], default=0)
    return support[:kept], path[kept]


@pytest.mark.parametrize(("a", "b"), [(0.5, 0.5), (7, 0.5), (60, 1), (60, 4), (4000, 32), (5e5, 1)])
def test_the_tail_is_bounded_from_above_and_closely(a, b):
    for chance in (0.9, 0.1, 1e-4, 1e-9, 1e-30):
        bound = log_beta_tail(scipy.stats.beta.ppf(chance, a, b), a, b)
        assert np.log(chance) - 1e-6 <= bound <= (np.log(1.1 * chance) if chance < 0.1 else 9)


@pytest.mark.parametrize("omp", EVERY_WAY)
@pytest.mark.parametrize("dtype", [np.float64, np.complex128, np.float32])
def test_agrees_with_the_published_rule(rng, omp, dtype):
    A, Y, _ = planted(rng, (40, 90), 3, 10, np.geomspace(0.01, 0.4, 10), dtype)
    result = omp(A, Y)
    assert set(result.stop) == {"noise"} and {0, 3} <= set(result.n_selected)
    for s, y in enumerate(Y.T):
        support, coef = published_rule(A, y)
        assert result.support[s, : result.n_selected[s]].tolist() == support
        np.testing.assert_allclose(result.coef[:, s], coef, atol=100 * np.finfo(dtype).eps)
    np.testing.assert_allclose(result.residual_norm, true_norms(A, Y, result))
    expected = result.residual_norm / np.sqrt(40 - result.n_selected)
    np.testing.assert_allclose(result.noise_level, expected)


@pytest.mark.parametrize("omp", EVERY_WAY)
def test_noiseless_signals_are_recovered_however_late(rng, omp):
    A = np.linalg.qr(draw(rng, (24, 24)))[0]
    X = np.triu(rng.choice([-1.0, 1.0], (24, 24)))  # From 1 to 24 atoms, all of one size.
    result = omp(A, A @ X)
    assert result.stop.tolist() == ["exact_fit"] * 23 + ["noise"]
    np.testing.assert_allclose(result.coef[:, :23], X[:, :23], atol=1e-12)


@pytest.mark.parametrize("omp", EVERY_WAY)
@pytest.mark.parametrize("sigma", [0, 1e-6])
def test_a_tall_system_keeps_all_its_atoms(rng, omp, sigma):
    A, Y, X = planted(rng, (24, 19), 19, 3, sigma)
    np.testing.assert_allclose(omp(A, Y).coef, X, atol=1e-4)


@pytest.mark.parametrize("omp", EVERY_WAY)
def test_few_samples_and_a_limit_of_zero_give_an_exact_fit(rng, omp):
    A, Y, _ = planted(rng, (16, 30), 2, 2, 0.01)
    few, asked = omp(A[:15], Y[:15]), omp(A, Y, max_residual=0)
    assert set(few.stop) == set(asked.stop) == {"exact_fit"}
    assert np.isnan(few.noise_level).all() and asked.noise_level is None
    assert omp(A, Y).n_selected.tolist() == [2, 2]


@pytest.mark.parametrize("omp", EVERY_WAY)
def test_noise_without_its_mean_is_still_noise(rng, omp):
    Y = draw(rng, (32, 5))
    assert not omp(sc.datasets.overcomplete_dct(32, 32), Y - Y.mean(axis=0)).coef.any()


@pytest.mark.parametrize("omp", FORMS)
def test_a_fine_delay_grid_does_not_amplify_noise(rng, omp):
    A = np.exp(-2j * np.pi * np.outer(np.arange(32), np.arange(64) / 4) / 32)
    clean = A[:, [5, 29, 50]] @ np.exp(2j * np.pi * rng.random((3, 5)))
    result = omp(A, clean + 0.05 * draw(rng, clean.shape, complex))
    assert abs(result.coef).max() < 1.5
    assert np.linalg.norm(A @ result.coef - clean) < 0.05 * np.linalg.norm(clean)


@pytest.mark.parametrize("omp", [*FORMS[:2], on_an_operator])
@pytest.mark.parametrize("positive", [False, True])
def test_a_path_ends_at_the_result(rng, omp, positive):
    A, _, X = planted(rng, (40, 90), 3, 3, 0)
    Y = A @ (abs(X) * [1, 0, 1]) + 0.01 * draw(rng, (40, 3))
    result = omp(A, Y, keep_path=True, positive=positive)
    assert result.n_selected.tolist() == [3, 0, 3] and result.coef_path(1).shape == (90, 0)
    steps = textbook(A, Y[:, 2], 3, positive=positive)[1]
    np.testing.assert_allclose(result.coef_path(2).T, steps)
    np.testing.assert_allclose(result.coef[:, 2], steps[-1])


@pytest.mark.parametrize("omp", FORMS)
@pytest.mark.parametrize("one_mask", [False, True])
def test_only_observed_samples_count(rng, omp, one_mask):
    A, Y, _ = planted(rng, (80, 90), 2, 4, 0.01)
    masks = rng.random(Y.shape) < [0.5, 0.4, 0.9, 0.1]
    masks = masks[:, [0] * 4] if one_mask else masks
    result = omp(A, np.where(masks, Y, np.nan), observed=masks[:, 0] if one_mask else masks)
    for s, rows in enumerate(masks.T):
        alone = sc.omp(A[rows], Y[rows, s])
        assert result.stop[s] == alone.stop == ("noise" if rows.sum() >= 16 else "exact_fit")
        np.testing.assert_allclose(result.coef[:, s], alone.coef)
        np.testing.assert_allclose(result.noise_level[s], alone.noise_level)


def test_blocks_are_tested_whole(rng):
    A, X = draw(rng, (64, 160)), np.zeros((160, 40))
    X[8:16, :20] = X[80:88, :20] = 1
    result = sc.omp(A, A @ X + 0.3 * draw(rng, (64, 40)), blocks=np.arange(160) // 8)
    assert ((result.coef != 0) == (X != 0)).all() and set(result.stop) == {"noise"}


def test_signals_that_share_a_support_pool_their_evidence(rng):
    A = sc.datasets.gaussian_matrix(40, 90, random_state=0)
    Y = A[:, [4, 50]] @ draw(rng, (2, 100)) + 0.4 * draw(rng, (40, 100))
    assert np.mean(sc.omp(A, Y).n_selected == 2) < 0.1
    result = sc.simultaneous_omp(A, Y)
    assert sorted(result.support[0]) == [4, 50]
    assert result.noise_level.mean() == pytest.approx(0.4, rel=0.05)


@pytest.mark.parametrize("kind", ["independent", "repeated", "smoothed", "one loud"])
def test_dependent_noise_in_a_group_gets_no_atom(rng, kind):
    mixing = {
        "independent": np.eye(30),
        "repeated": np.ones((30, 30)),
        "smoothed": np.tri(30),
        "one loud": np.diag([1.0] * 29 + [30.0]),
    }[kind]
    Y = (draw(rng, (32, 20, 30)) @ mixing).reshape(32, -1)
    result = sc.simultaneous_omp(draw(rng, (32, 60)), Y, groups=np.arange(600) // 30)
    assert np.count_nonzero(result.n_selected[::30]) <= 1


def test_a_large_operator_stops_after_a_run_of_insignificant_steps(rng):
    n, products = 2**16, []
    A = LinearOperator((n, n), lambda x: products.append(1) or x, lambda r: r, dtype=float)
    y = draw(rng, n)
    y[[7, 900]] = 20, -10
    result = sc.omp(A, y, column_norms=1)
    assert (result.support.tolist(), result.stop) == ([7, 900], "noise") and len(products) < 50
    assert result.noise_level == pytest.approx(1, rel=0.02)


def test_time_running_out_leaves_no_atom_that_fits_noise(rng, clock):
    (A, Y, X), clock.tick = planted(rng, (60, 90), 2, 1, 0.01), 1
    result = on_an_operator(A, Y[:, 0], column_norms=1, time_limit=25)
    assert (sorted(result.support), result.stop) == (list(np.flatnonzero(X)), "time_limit")
    assert np.isnan(result.noise_level)


def test_a_callback_that_ends_the_call_gets_the_fit_that_it_saw(rng):
    A, Y, _ = planted(rng, (40, 90), 2, 1, 0.01)
    result = sc.omp(A, Y[:, 0], callback=lambda so_far: so_far.n_selected == 5)
    assert (result.n_selected, result.stop) == (5, "stopped")
    assert sc.omp(A, Y[:, 0], callback=lambda _: False).n_selected == 2


def test_dask_and_pickles_keep_the_noise_level(rng):
    A, Y, _ = planted(rng, (40, 90), 2, 6, 0.01)
    masks = rng.random(Y.shape) < 0.9
    lazy = sc.omp(A, da.from_array(Y, chunks=(40, 4)), observed=da.from_array(masks))
    expected = sc.omp(A, Y, observed=masks).noise_level
    np.testing.assert_allclose(pickle.loads(pickle.dumps(lazy)).noise_level, expected)


@pytest.mark.parametrize("kind", ["plain", "positive", "blocks", "groups"])
def test_no_noiseless_recovery_is_lost_near_the_phase_transition(rng, kind):
    k, method, options = {
        "plain": (9, sc.omp, {}),
        "positive": (12, sc.omp, {"positive": True}),
        "blocks": (12, sc.omp, {"blocks": np.arange(48) // 2}),
        "groups": (14, sc.simultaneous_omp, {"groups": np.arange(400) // 4}),
    }[kind]
    A, X = draw(rng, (24, 48)), np.zeros((48, 400))
    for group in np.split(X, 100, axis=1):
        group[(2 * rng.choice(24, k // 2, replace=False)[:, None] + [0, 1]).ravel()] = 1
    X *= abs(draw(rng, X.shape)) if kind == "positive" else draw(rng, X.shape)
    exact, result = (method(A, A @ X, max_residual=limit, **options) for limit in (0, None))
    found = (abs(exact.coef - X).max(axis=0) < 1e-9) & (exact.n_selected < 24)
    assert 40 < found.sum() < 400
    np.testing.assert_allclose(result.coef[:, found], X[:, found], atol=1e-9)
