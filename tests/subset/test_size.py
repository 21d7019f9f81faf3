"""Choosing the size, zero included, and repeating the choice on resamples."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import KFold, cross_val_score

import sparsecert as sc


def planted(rng, n, p, k):
    X = rng.standard_normal((n, p))
    return X, 4 + X[:, :k].sum(axis=1) + 0.5 * rng.standard_normal(n)


def test_size_zero_is_the_mean(rng, tmp_path):
    X, y = planted(rng, 20, 4, 1)
    model = sc.BestSubsetRegression(0).fit(X, y)
    assert (model.support_.size, model.certificate_.status) == (0, "optimal")
    assert model.certificate_.bound <= 20 * y.var() == pytest.approx(model.certificate_.value)
    model.save(tmp_path / "m.json")
    for predict in (model.predict, sc.load(tmp_path / "m.json").apply):
        assert_allclose(predict(X), np.full(20, y.mean()))
    with pytest.raises(ValueError, match="at least 1"):
        sc.best_subset(X, y, 0, sum_to_one=True)


def criteria(X, y, support):
    """Return the textbook figures of one support."""
    (n, p), k = X.shape, len(support)
    design = np.column_stack([np.ones(n), X[:, list(support)]])
    error, total = np.linalg.lstsq(design, y)[1][0], n * y.var()
    search = k * np.log(n) + 2 * math.log(math.comb(p, k))
    return {
        "aic": n * np.log(error / n) + 2 * (k + 1),
        "bic": n * np.log(error / n) + np.log(n) * (k + 1),
        "ebic": (n - 1 - k) * np.log(error / total) + search,
        "adjusted_r2": 1 - error / (n - 1 - k) / (total / (n - 1)),
    }


def test_a_path_offers_each_criterion(rng):
    X, y = planted(rng, 24, 6, 2)
    path = sc.best_subset_path(X, y, range(7))
    expected = pd.DataFrame([criteria(X, y, fit.support) for fit in path])
    assert_allclose(pd.DataFrame(path.rows())[expected.columns], expected, atol=1e-9)
    assert path.best("adjusted_r2").size == expected["adjusted_r2"].argmax()
    assert (path.best("aic").size, path.best().size) == (expected["aic"].argmin(), 2)


@pytest.mark.parametrize("name", ["aic", "bic", "ebic"])
def test_a_criterion_finds_the_best_of_all_sizes(name, rng, tmp_path):
    X, y = planted(rng, 24, 6, 2)
    supports = [s for k in range(7) for s in itertools.combinations(range(6), k)]
    best = min(supports, key=lambda support: criteria(X, y, support)[name])
    sc.BestSubsetRegression(name).fit(X, y).save(tmp_path / "m.json")
    model = sc.load(tmp_path / "m.json")
    found, value = model.result_, criteria(X, y, best)[name]
    assert (model.n_nonzero, tuple(found.support), found.max_nonzero) == (name, best, 6)
    assert (found.certificate.value, getattr(found, name)) == pytest.approx((value, value))
    assert found.residual == pytest.approx(((y - found.predict(X)) ** 2).sum())
    assert sc.best_subset(X, y, name, max_nonzero=1).size == 1


def test_a_criterion_that_reaches_the_default_limit_says_so(rng):
    with pytest.warns(UserWarning, match="AIC chose 4, the largest size"):
        assert sc.best_subset(*planted(rng, 8, 12, 0), "aic").max_nonzero == 4


@pytest.mark.filterwarnings("ignore:The .IC chose")
@pytest.mark.parametrize("name", ["aic", "bic"])
def test_factors_cannot_make_a_criterion_fit_every_sample(name, rng):
    X = pd.DataFrame({j: pd.Categorical(rng.permutation(30) % 8) for j in range(5)})
    X["x"] = rng.standard_normal(30)
    y = X["x"] + 0.3 * rng.standard_normal(30)
    found = sc.best_subset(X, y, name)
    assert found.max_nonzero == 2 and "x" in found.features
    assert sc.best_subset(X, y, name, max_nonzero=6).residual < 1e-9


def test_only_the_certificate_of_a_criterion_includes_the_penalty(rng):
    found = sc.best_subset(*planted(rng, 24, 6, 2), "bic", ridge=5.0)
    excess = 24 * math.log(found.residual / found.deviance)
    assert found.certificate.value == pytest.approx(found.bic + excess) and excess > 1
    assert found.bic < found.certificate.bound
    assert "criterion includes the ridge's penalty" in repr(found)


@pytest.mark.parametrize("k", [0, 2])
def test_wide_data_get_the_planted_size(k, rng):
    X, y = planted(rng, 30, 40, k)
    path = sc.best_subset_path(X, y, range(1, 6), node_limit=500)
    assert path.best().support.tolist() == list(range(k)) and path.best("bic").size > k
    assert sc.BestSubsetRegressionCV(max_nonzero=3).fit(X, y).n_nonzero_ == k


def test_held_out_r2_is_against_no_variable(rng):
    X, y = planted(rng, 40, 4, 0)
    with pytest.warns(UserWarning, match="as well as no variable"):
        scores = sc.BestSubsetRegressionCV([1, 2], KFold(4)).fit(X, y).cross_validation_
    null = cross_val_score(DummyRegressor(), X, y, cv=KFold(4), scoring="neg_mean_squared_error")
    assert_allclose(scores.r2, 1 + scores.mean / null.mean())


def test_the_best_score_can_be_taken(rng):
    X, y = planted(rng, 60, 4, 1)
    y += 0.15 * X[:, 1:].sum(axis=1)
    cautious, best = (sc.BestSubsetRegressionCV(rule=r).fit(X, y) for r in ("one_se", "best"))
    assert cautious.n_nonzero_ < best.n_nonzero_ == best.cross_validation_.mean.argmin()


def test_a_vast_list_of_sizes_is_refused_at_once(rng):
    with pytest.raises(ValueError, match="lists more than"):
        sc.best_subset_path(*planted(rng, 9, 3, 1), range(1, 10**10))


def test_complex_data_have_no_intercept():
    A = np.exp(1j * np.pi * np.outer(np.arange(16), np.sin(np.radians(np.arange(-30, 31, 2)))))
    found = sc.best_subset(A, A[:, 15] + 1j * A[:, 25], 2)  # Sources at 0° and 20°.
    assert (found.support.tolist(), found.intercept) == ([15, 25], 0)


def test_resampling_repeats_the_selection_on_bootstrap_samples(rng):
    X, y = planted(rng, 30, 4, 1)
    found = sc.selection_frequency(X, 2, y=y, n_resamples=20, random_state=5)
    draws = np.random.default_rng(5)
    samples = (draws.integers(30, size=30) for _ in range(20))
    coefs = np.array([sc.best_subset(X[rows], y[rows], 2).coef for rows in samples])
    assert_allclose(found.frequency, (coefs != 0).mean(axis=0))
    assert_allclose(found.interval.T, [coefs.min(axis=0), coefs.max(axis=0)])
    again = ((coefs != 0) == (found.fit.coef != 0)).all(axis=1).mean()
    assert 0 < found.support_frequency == again < 1
    assert found.summary().loc[0, ["frequency", "lower"]].tolist() == [1, found.interval[0, 0]]


def test_a_resample_without_the_reference_level_gives_no_coefficient(rng):
    kind = np.array(["a", *"bc" * 10])
    y = 10.0 * (kind == "b") + 20 * (kind == "c") + 0.01 * rng.standard_normal(21)
    found = sc.selection_frequency(pd.DataFrame({"kind": kind}), 1, y=y, n_resamples=12)
    assert_allclose(found.interval, [[10, 10], [20, 20]], atol=0.1)


def test_resampling_keeps_the_time_limit(rng, clock):
    clock.tick = 0.01
    with pytest.warns(UserWarning, match="of the 20,000 resamples"):
        found = sc.selection_frequency(
            rng.random((20, 3)), 1, y=rng.random(20), n_resamples=20_000, time_limit=1
        )
    assert 1 <= found.n_resamples < 20
