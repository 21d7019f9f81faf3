"""The public functions: their options, their inputs, their limits and their errors."""

import pickle
import tracemalloc
from unittest import mock

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse

import sparsecert as sc
from tests.subset.oracles import DESIGNS, assert_sound, draw, enumerate_residuals

WEIGHTS = np.arange(30) % 4


@pytest.mark.parametrize("design", sorted(DESIGNS.keys() - {"near copies"}))
def test_awkward_designs_are_proved_at_every_size(design, rng):
    X, y = draw(rng, design, 30, 7)
    for k in range(1, 8):
        assert assert_sound(X, y, k).certificate.status == "optimal"


@pytest.mark.parametrize(
    "options",
    [
        {"fit_intercept": False},
        {"ridge": 7.0},
        {"positive": True, "include": [1]},
        {"sum_to_one": True, "ridge": 2.0},
        {"sum_to_one": True, "positive": True, "fit_intercept": False},
        {"sample_weight": WEIGHTS, "exclude": [0, 4]},
        {"include": [2, 5, 7]},
        {"start": [1], "gap_tol": 0.0},
    ],
    ids=lambda options: "-".join(options),
)
def test_each_option_is_proved(options, rng):
    X, y = draw(rng, "correlated", 30, 9)
    assert assert_sound(X + 5, y, 3, **options).certificate.status == "optimal"


@pytest.mark.parametrize("is_complex", [False, True])
def test_several_targets_share_a_support(is_complex, rng):
    X, Y = draw(rng, "means", 30, 8, n_targets=3, is_complex=is_complex)
    found = assert_sound(X, Y, 3, sample_weight=WEIGHTS, fit_intercept=True)
    assert (found.coef.shape, found.intercept.shape) == ((8, 3), (3,))
    assert found.certificate.status == "optimal"


@pytest.mark.parametrize("options", [{}, {"positive": True}, {"ridge": 1.0, "include": [0]}])
def test_more_targets_than_samples(options, rng):
    X, Y = draw(rng, "correlated", 8, 9, n_targets=40, is_complex=not options)
    assert assert_sound(X, Y, 3, fit_intercept=True, **options).certificate.status == "optimal"


def test_memory_does_not_grow_as_the_square_of_the_targets(rng):
    X, Y = draw(rng, "gaussian", 6, 5, n_targets=4000)
    sc.best_subset(X, Y[:, :2], 2)
    tracemalloc.start()
    found = sc.best_subset(X, Y, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.certificate.status, peak < 8 * 4000**2 / 10) == ("optimal", True)


def test_memory_does_not_grow_with_the_samples(rng):
    X, y = rng.standard_normal((10**6, 3)), rng.standard_normal(10**6)
    sc.best_subset(X[:100], y[:100], 2)
    tracemalloc.start()
    sc.best_subset(X, y, 2, n_threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.nbytes / 2


def test_each_target_has_its_own_signs_among_dependent_columns(rng):
    X = np.eye(3)[np.arange(30) % 3]
    found = assert_sound(X, X + 0.01 * rng.standard_normal(X.shape), 3, positive=True)
    assert found.certificate.status == "optimal"


def test_signs_with_many_more_variables_than_samples(rng):
    found = sc.best_subset(rng.standard_normal((5, 40)), rng.standard_normal(5), 20, positive=True)
    assert (found.r2, found.certificate.status) == (pytest.approx(1), "optimal")


@pytest.mark.parametrize("positive", [False, True])
def test_large_dependent_supports_are_fitted_in_few_factorisations(positive, rng, monkeypatch):
    svd = mock.Mock(wraps=np.linalg.svd)
    monkeypatch.setattr(np.linalg, "svd", svd)
    X = np.column_stack([np.eye(3)[np.arange(40) % 3], rng.standard_normal((40, 50))])
    y = X[:, 1:32].sum(axis=1) + 0.01 * rng.standard_normal(40)
    for data, k in ((X[:, :32], 32), (X, 42)):
        assert sc.best_subset(data, y, k, positive=positive, node_limit=0).r2 > 0.9999
    assert 0 < svd.call_count < 40


def test_runners_up_are_the_next_supports_in_order(rng):
    X, y = draw(rng, "dummies", 30, 9)
    found = assert_sound(X, y, 4, n_best=12)
    values = [found.residual, *(other.value for other in found.runners_up)]
    truth = sorted(enumerate_residuals(X, y, 4).values())
    np.testing.assert_allclose(values, truth[:12], rtol=1e-6)
    assert found.runners_up_bound >= truth[11] * (1 - 1e-6)
    assert len(sc.best_subset(X[:, :3], y, 2, n_best=12).runners_up) == 2


@pytest.mark.parametrize("noise", [0.0, 1e-7])
def test_an_exact_or_nearly_exact_fit_is_proved_with_variables_to_spare(noise, rng):
    X = rng.standard_normal((40, 12))
    y = X[:, [2, 7]] @ [3.0, -1.0] + 5 + noise * rng.standard_normal(40)
    for k in (2, 4):
        assert assert_sound(X, y, k).certificate.status == "optimal"


def test_a_pair_that_fits_by_its_tiny_difference_is_found(rng):
    X, y = rng.standard_normal((12, 40)), rng.standard_normal(12)
    X[:, 31] = X[:, 5] + 1e-9 * y
    assert assert_sound(X, y, 2).support.tolist() == [5, 31]


def test_dependence_to_within_rounding_counts_as_exact(rng):
    X, y = rng.standard_normal((30, 3)) @ rng.standard_normal((3, 30)) + 10, rng.standard_normal(30)
    found = sc.best_subset(X, y, 12)
    assert found.certificate.status == "optimal"
    assert np.count_nonzero(found.coef) == 3
    assert found.residual == pytest.approx(sc.best_subset(X[:, :3], y, 3).residual)


def test_nothing_to_explain_or_to_explain_with(rng):
    X = rng.standard_normal((9, 4))
    for found in (sc.best_subset(X, np.full(9, 0.1), 2), sc.best_subset(X[:1], [2.0], 2)):
        assert (found.residual, found.certificate.status, found.coef.any()) == (0, "optimal", False)
    assert assert_sound(np.full((9, 4), 0.1), X[:, 0], 2).certificate.status == "optimal"


def test_the_minimum_variance_portfolio(rng):
    X = rng.standard_normal((60, 4)) * [1, 2, 3, 4]
    weights = np.linalg.solve(np.cov(X.T), np.ones(4))
    found = sc.best_subset(X, np.zeros(60), 4, sum_to_one=True)
    np.testing.assert_allclose(found.coef, weights / weights.sum())


@pytest.mark.parametrize("options", [{"include": [1, 2]}, {"n_best": 6}])
def test_portfolios_far_riskier_than_cash_keep_their_values(options, rng):
    X = rng.standard_normal((50, 4)) * [1e-15, 1, 1, 1]
    assert_sound(X, np.zeros(50), 2, sum_to_one=True, **options)


def test_a_pursuit_is_proved_or_improved(rng):
    A = rng.standard_normal((100, 300))
    y = A[:, :5] @ np.ones(5) + 1e-5 * rng.standard_normal(100)
    found = sc.best_subset(A, y, 5, fit_intercept=False, start=sc.omp(A, y, 5).support)
    assert (found.support.tolist(), found.certificate.status) == ([0, 1, 2, 3, 4], "optimal")


def _mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "convert",
    [
        lambda X, _: sparse.coo_matrix(X),
        lambda X, _: da.from_array(X, chunks=(2000, 4)),
        lambda X, _: pd.DataFrame(X.astype(np.int32)),
        _mapped,
    ],
    ids=["sparse", "dask", "table", "mapped"],
)
def test_every_kind_of_input_gives_the_same_fit(convert, weighted, rng, tmp_path):
    X = rng.poisson(0.2, (3000, 6)) + np.array([0, 1e8, 0, 0, 3, 0])
    y = X[:, [1, 3]] @ [2.0, -1.0] + rng.standard_normal(3000)
    options = {"sample_weight": rng.random(3000)} if weighted else {}
    plain = assert_sound(X, y, 3, **options)
    found = sc.best_subset(convert(X, tmp_path), y, 3, **options)
    assert found.certificate.status == "optimal"
    np.testing.assert_allclose(found.coef, plain.coef, rtol=1e-9)
    np.testing.assert_allclose(found.predict(convert(X, tmp_path)), plain.predict(X))


def test_units_change_nothing(rng):
    X, y = draw(rng, "correlated", 30, 8)
    units = 10.0 ** rng.integers(-90, 90, 8)
    plain, found = sc.best_subset(X, y, 3), sc.best_subset(X * units, y * 1e-60, 3)
    np.testing.assert_allclose(found.coef * units * 1e60, plain.coef)
    assert found.certificate.status == "optimal"


@pytest.fixture
def hard(rng):
    return rng.standard_normal((90, 70)), rng.standard_normal(90)


def test_threads_change_nothing(hard):
    one, two = (sc.best_subset(*hard, 9, node_limit=20_000, n_threads=n) for n in (1, 2))
    assert one.certificate.status == "node_limit"
    assert one.certificate.n_nodes == two.certificate.n_nodes == 20_000
    assert (one.residual, one.certificate.bound) == (two.residual, two.certificate.bound)


def test_a_time_limit_or_a_callback_ends_the_search(hard, clock):
    def tick(_):
        clock.now += 1

    assert sc.best_subset(*hard, 12, time_limit=3, callback=tick).certificate.status == "time_limit"
    assert sc.best_subset(*hard, 12, callback=lambda _: True).certificate.status == "stopped"
    late = sc.best_subset(*hard, 12, time_limit=0, start=range(12))
    assert late.residual <= sc.best_subset(hard[0][:, :12], hard[1], 12).residual * (1 + 1e-12)


def test_the_path_prints_a_table_and_has_a_plot(rng):
    X, y = draw(rng, "gaussian", 30, 6)
    path = sc.best_subset_path(X, y, [3, 1, 6], ridge=2.0)
    for k, row, found in zip([3, 1, 6], path.rows(), path, strict=True):
        error = ((y - found.predict(X)) ** 2).sum()
        assert row["residual"] == pytest.approx(
            min(enumerate_residuals(X, y, k, ridge=2.0).values())
        )
        assert row["r2"] == pytest.approx(1 - error / (30 * y.var()))
        assert row["bic"] == pytest.approx(30 * np.log(error / 30) + np.log(30) * (k + 1))
    header, empty, first, *_ = repr(pickle.loads(pickle.dumps(path))).splitlines()
    assert header.split() == [
        "size",
        "residual",
        "R2",
        "adjusted",
        "EBIC",
        "BIC",
        "AIC",
        "gap",
        "status",
    ]
    assert (empty.split()[0], first.split()[::8]) == ("0", ["3", "optimal"])
    ax, rising = sc.plot.path(path, Figure().subplots()), [path.baseline, *path[1::-1], path[2]]
    assert ax.lines[0].get_ydata().tolist() == [fit.residual for fit in rising]


def test_a_path_shares_its_limit_and_never_rises(hard):
    path = sc.best_subset_path(*hard, [2, 10, 11, 12], node_limit=3000)
    assert [found.certificate.status for found in path] == ["optimal", *["node_limit"] * 3]
    assert (np.diff([found.residual for found in path]) < 0).all()


def test_names_are_kept_and_printed(rng):
    X = pd.DataFrame(rng.standard_normal((30, 4)), columns=["a", "b", "c\x1b", "d"])
    found = sc.best_subset(X, X.b + 2 * X.d + X.a / 9, 2, include="b", exclude="a", n_best=2)
    assert (found.features, found.runners_up[0].features) == (("b", "d"), ("b", "c\x1b"))
    assert "c\\x1b for d" in repr(found)
    with pytest.raises(ValueError, match="other columns"):
        found.predict(X[["d", "b", "a", "c\x1b"]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_nonzero": 5}, "at most 4"),
        ({"n_nonzero": 1, "include": [0, 1]}, "less than the 2 variables in include"),
        ({"include": [1], "exclude": [1]}, "both hold column 1"),
        ({"exclude": range(4)}, "leave at least one"),
        ({"y": np.ones(5)}, "y has 5 rows, and X has 6"),
        ({"y": np.full(6, np.nan)}, "y contains NaN"),
        ({"y": np.arange(6) * 1e-170}, "y is too small"),
        ({"y": np.arange(6) * 1e170}, "y is too large"),
        ({"X": pd.DataFrame({"a": np.ones(6), "b": np.inf})}, "infinity in column 'b'"),
        ({"X": 1e-170 * np.eye(6, 4), "sample_weight": np.ones(6)}, "X is too small"),
        ({"sample_weight": -np.ones(6)}, "negative"),
        ({"sample_weight": np.zeros(6)}, "all zero"),
        ({"ridge": -1.0}, "ridge=-1.0"),
        ({"y": np.ones((6, 2)), "sum_to_one": True}, "one target"),
        ({"y": np.ones(6) * 1j, "positive": True}, "real data"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        sc.best_subset(**{"X": np.eye(6, 4), "y": np.arange(6), "n_nonzero": 2, **change})


def test_a_runner_up_that_only_adds_a_variable_says_so(rng):
    X = rng.normal(size=(40, 2))
    fit = sc.best_subset(X, 3 * X[:, 0] + rng.normal(size=40), "bic", n_best=2)
    assert "1 for nothing" in repr(fit)
