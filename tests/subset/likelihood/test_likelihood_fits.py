"""Single fits: their accuracy, their dual bounds, separation, and the limits of a call."""

import math

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, PoissonRegressor

import sparsecert as sc
from sparsecert.subset._prepare import prepare
from sparsecert.subset.likelihood.kernels import _workspace as at
from sparsecert.subset.likelihood.kernels._dual import FAMILY_ERROR, dual_bound
from tests.subset.likelihood.oracles import draw, fit_all

FAMILIES = pytest.mark.parametrize("family", ["binomial", "poisson"])


def fitter_of(X, y, family, **options):
    return prepare(X, y, family=family, **options).objective._fitter


@pytest.mark.parametrize("ridge", [0.0, 3.0])
def test_coefficients_are_scikit_learns(ridge, rng):
    weights, exact = rng.uniform(0.5, 2, 80), {"solver": "newton-cholesky", "tol": 1e-12}
    peers = {
        "binomial": LogisticRegression(C=1 / (ridge or 1e-300), **exact),
        "poisson": PoissonRegressor(alpha=ridge / weights.sum(), **exact),
    }
    for family, peer in peers.items():
        X, y = draw(rng, "plain", family, 80, 4)
        X = 10 * X + 50
        ours = sc.best_subset(X, y, 4, family=family, ridge=ridge, sample_weight=weights)
        peer.fit(X, y, sample_weight=weights)
        assert ours.coef == pytest.approx(peer.coef_.ravel(), rel=1e-7)
        assert ours.intercept == pytest.approx(np.ravel(peer.intercept_)[0], rel=1e-7)
        assert not ours.diverging


def test_the_binomial_series_keep_their_stated_error(rng):
    eta = np.append(rng.uniform(-300, 300, 100), rng.normal(size=100))
    fitter = fitter_of(eta[:, None], eta < 0, "binomial", fit_intercept=False)
    fitter.space = at.allocate(fitter.samples._replace(null_loss=np.inf), 2)
    start = np.array([0, eta[0] / fitter.samples.columns[1, 0]])
    fit = fitter.newton(np.array([1]), start, np.inf, np.inf)
    odds = np.exp(np.abs(eta).astype(np.longdouble))
    rows, accuracy = fitter.space.by_sample, {"rtol": FAMILY_ERROR / 2, "atol": 0}
    assert np.allclose(rows[at.VARIANCE], odds / (1 + odds) ** 2, **accuracy)
    assert np.allclose(np.abs(rows[at.RESIDUAL]), odds / (1 + odds), **accuracy)
    assert np.allclose(fit.value, 2 * np.log1p(odds).sum(), **accuracy)


@FAMILIES
@pytest.mark.parametrize("design", ["plain", "dummies", "pure_level"])
@pytest.mark.parametrize("ridge", [0.0, 2.0])
def test_any_step_gives_a_valid_dual_bound(ridge, design, family, rng):
    """From an iterate that has not converged, with steps that are wrong by a little or by a lot."""
    X, y = draw(rng, design, family, 60, 4, signal=0.5)
    fitter = fitter_of(X, y, family, ridge=ridge)
    sets = [[0, 1, 2, 3], [1, 2, 3], [0, 1, 2]]
    optima, n_useful = fit_all(family, X, y, sets, np.ones(60), ridge=ridge)[0], 0
    tolerance = 0.0 if design == "pure_level" else 3.0  # Separation must be reached first.
    fit = fitter.newton(np.arange(1, 5), fitter.null_start(), np.inf, tolerance)
    space, newton = fitter.space, fitter.space.by_column[at.STEP, :5].copy()
    for columns, optimum in zip(sets, optima, strict=True):
        is_dropped = ~np.isin(space.marks[at.INDEX, :5], [0, *np.add(columns, 1)])
        space.marks[at.DROPPED, :5] = is_dropped
        towards = -space.by_column[at.BETA, :5] * is_dropped
        for size in (0, 1e-8, 1e-3, 0.1, 1):
            for step in (newton + size * rng.normal(size=5), newton * (1 - size), size * towards):
                bound = dual_bound(space, fit.point, fit.trace, step)
                assert bound <= optimum
                n_useful += bound > 0.9 * optimum
    assert n_useful


@FAMILIES
def test_a_column_that_a_replacement_holds_cannot_be_dropped(family, rng):
    """The near copy is replaced by its residual, which does not stand in for the first column."""
    x, other = rng.uniform(-1, 1, (2, 400))
    X = np.column_stack([x, x + 1e-6 * other])
    y = rng.poisson(np.exp(x / 2)) if family == "poisson" else 1.0 * (rng.logistic(size=400) < x)
    fitter = fitter_of(X, y, family)
    fit, space = fitter.newton(np.arange(1, 3), fitter.null_start()), fitter.space
    assert space.marks[at.SLOT, 2]
    towards = np.linalg.solve(space.matrices[at.HESSIAN, :3, :3], [0, 1, 0])
    step = -0.3 * towards * space.by_column[at.BETA, 1] / towards[1]
    space.marks[at.DROPPED, 1] = 1
    copy_alone = fit_all(family, X, y, [[1]], np.ones(400))[0][0]
    assert dual_bound(space, fit.point, fit.trace, step) <= copy_alone


def test_a_bound_allows_for_its_rounding():
    for n in range(5, 40):
        y = np.arange(n) < 2
        bound = fitter_of(np.ones((n, 1)), y, "binomial").estimate(())[1]
        exact = -2 * (2 * math.log(2 / n) + (n - 2) * math.log1p(-2 / n))
        assert exact * (1 - 1e-9) < bound < exact * (1 - 1e-14)


@pytest.mark.parametrize("mean", [1e-9, 1e9])
def test_tiny_rates_and_huge_counts_are_proved(mean, rng):
    X = rng.normal(size=(100, 5))
    y = rng.poisson(max(mean, 3) * np.exp(X[:, 2] / 2)) * min(mean, 1)
    result = sc.best_subset(X, y, 1, family="poisson")
    assert (result.support.tolist(), result.certificate.status) == ([2], "optimal")
    assert result.coef[2] == pytest.approx(0.5, rel=0.3)


def test_complete_separation_is_reported(rng):
    X = rng.normal(size=(60, 6))
    y = X[:, 1] + X[:, 4] > 0
    result = sc.best_subset(X, y, 2)
    assert (result.certificate.status, result.certificate.bound) == ("optimal", 0)
    assert result.diverging == (1, 4)
    assert result.predict(X) == pytest.approx(1.0 * y, abs=1e-9)


@FAMILIES
def test_quasi_separation_names_only_the_column_at_fault(family, rng):
    X, y = draw(rng, "pure_level", family, 80, 4, signal=0.5)
    result = sc.best_subset(X, y, 4, family=family)
    rest = X[:, 0] == 0
    limit = fit_all(family, X[rest], y[rest], [[1, 2, 3]], np.ones(rest.sum()))[0][0]
    assert (result.diverging, result.certificate.status) == ((0,), "optimal")
    assert result.certificate.value == pytest.approx(limit, rel=1e-9)


def test_separation_of_all_but_some_repeated_rows(rng):
    """Two distinct rows hold both classes, and the relation among them has no simple weights."""
    X = rng.normal(size=(4, 3))[[0, 0, 1, 1, 1, 2, 3]]
    estimate, bound = fitter_of(X, [0, 1, 0, 1, 1, 0, 1], "binomial").estimate((0, 1, 2))
    assert bound <= 2 * math.log(27) <= estimate.loss + 1e-11 <= bound + 1e-8
    assert estimate.diverging


def test_a_column_that_is_constant_but_for_rounding_is_not_standardised(rng):
    X, y = draw(rng, "plain", "binomial", 80, 4)
    X[:, 0] = 1 + np.finfo(float).eps * y
    result = sc.best_subset(X, y, 4, family="binomial", ridge=1.0, scale=True)
    without = fit_all("binomial", X, y, [[1, 2, 3]], np.ones(80), ridge=1.0, scale=True)[0][0]
    assert (result.coef[0], result.certificate.value) == (0, pytest.approx(without))


def test_the_answer_depends_on_neither_threads_nor_storage(rng):
    X, y = draw(rng, "heavy", "binomial", 150, 16, signal=0.5)
    one, *others = (
        sc.best_subset(data, y, "aic", family="binomial", n_threads=n_threads).certificate
        for data, n_threads in ((X, 1), (X, 2), (sparse.csr_array(X), 1))
    )
    assert {(each.value, each.bound, each.n_nodes) for each in others} == {
        (one.value, one.bound, one.n_nodes)
    }


def test_limits_of_time_and_of_work_leave_a_useful_bound(rng, clock):
    X, y = draw(rng, "correlated", "binomial", 400, 50, signal=0.2)
    problem = prepare(X, y, family="binomial", n_threads=1, time_limit=None)
    search = problem.begin(12, problem.budget)
    search.work_limit = 1e6
    search.advance(problem.budget)
    clock.tick = 0.01
    stopped = sc.best_subset(X, y, 12, family="binomial", time_limit=0.4, n_threads=1).certificate
    assert stopped.status == "time_limit"
    assert 0.7 < stopped.bound / stopped.value < 1
    assert 0.7 < search.bound / search.value < 1


def test_bad_entries_and_too_little_memory_are_refused(rng):
    X, y = draw(rng, "plain", "poisson", 3000, 20)
    with pytest.raises(MemoryError, match="poisson fit needs"):
        sc.best_subset(X, y, 2, family="poisson", memory_limit=5e5)
    X[7, 3] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        sc.best_subset(X, y, 2, family="poisson")
