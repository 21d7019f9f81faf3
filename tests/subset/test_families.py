"""Classes and counts through the public interface, against scikit-learn's fits."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sparsecert as sc


@pytest.fixture
def patients(rng):
    X = pd.DataFrame(rng.standard_normal((120, 4)) * [1, 10, 1, 0.1] + 2, columns=list("abcd"))
    is_ill = 0.15 * (X.b - 2) - 12 * (X.d - 2) + rng.logistic(size=120) > 0
    return X, is_ill.map({False: "No", True: "Yes"}).rename("ill")


def test_two_classes_get_the_best_logistic_regression(patients):
    X, y = patients
    found = sc.best_subset(X, y, 2)
    peers = {
        names: LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10).fit(
            X[list(names)], y
        )
        for names in itertools.combinations(X, 2)
    }
    losses = {c: 240 * log_loss(y, peer.predict_proba(X[list(c)])) for c, peer in peers.items()}
    best = min(losses, key=losses.get)
    assert (found.features, found.family, found.classes) == (best, "binomial", ("No", "Yes"))
    assert (found.certificate.value, found.aic - 6) == pytest.approx((losses[best],) * 2)
    assert_allclose(found.predict(X), peers[best].predict_proba(X[list(best)])[:, 1], atol=1e-6)
    assert_allclose(found.summary()["odds_ratio"].iloc[1:], np.exp(peers[best].coef_[0]), rtol=1e-4)


def test_the_family_follows_the_type_of_y(patients):
    X, y = patients
    expected, is_ill = sc.best_subset(X, y, 1).coef, y == "Yes"
    for same in (is_ill, is_ill.tolist(), y.to_numpy(str), y.to_frame(), y.astype("category")):
        assert_allclose(sc.best_subset(X, same, 1).coef, expected)
    assert_allclose(sc.best_subset(X, pd.Categorical(y, ["Yes", "No"]), 1).coef, -expected)
    assert_allclose(sc.best_subset(X, 2 * is_ill - 1, 1, family="binomial").coef, expected)
    assert sc.best_subset(X, is_ill.astype(int), 1).family == "gaussian"


def test_the_classifier_is_a_standardised_logistic_regression(patients, tmp_path):
    X, y = patients
    model, chosen = sc.BestSubsetClassifier(2).fit(X, y), X[["b", "d"]]
    peer = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10)).fit(chosen, y)
    model.save(tmp_path / "m.json")
    loaded = sc.load(tmp_path / "m.json")
    for probabilities in (model.predict_proba(X), loaded.apply(chosen)):
        assert_allclose(probabilities, peer.predict_proba(chosen), atol=1e-5)
    assert loaded.predict(X).tolist() == peer.predict(chosen).tolist()
    assert loaded.output_names_ == ["probability of No", "probability of Yes"]


@pytest.mark.filterwarnings("ignore:Cross-validation chose")
def test_held_out_deviances_are_those_of_fits_to_the_folds(patients):
    scores = sc.BestSubsetClassifierCV([0, 2], KFold(3)).fit(*patients).cross_validation_
    plain = sc.BestSubsetClassifier(2)
    expected = cross_val_score(plain, *patients, cv=KFold(3), scoring="neg_log_loss")
    assert_allclose(scores.scores[1], -2 * expected, rtol=1e-5)
    assert scores.r2[0] == pytest.approx(0, abs=1e-6)


def test_counts_get_poisson_regression(patients, rng, tmp_path):
    X = patients[0]
    counts = rng.poisson(np.exp(0.6 * X.c))
    sc.BestSubsetRegression(1, family="poisson").fit(X, counts).save(tmp_path / "m.json")
    model = sc.load(tmp_path / "m.json")
    peer = PoissonRegressor(alpha=0, tol=1e-10).fit(X[["c"]], counts)
    assert_allclose(model.predict(X), expected := peer.predict(X[["c"]]), rtol=1e-5)
    assert model.certificate_.value == pytest.approx(120 * mean_poisson_deviance(counts, expected))
    assert model.result_.summary().loc["c", "rate_ratio"] == pytest.approx(np.exp(peer.coef_[0]))


def test_separation_is_reported_in_place_of_coefficients(patients):
    X = patients[0]
    with pytest.warns(ConvergenceWarning, match="separation"):
        model = sc.BestSubsetClassifier(1, ridge=0).fit(X, X.c > 2)
    found = model.result_
    assert found.separated and found.summary()["coef"].isna().all()
    assert "not finite" in repr(found) and model.score(X, X.c > 2) == 1


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        (list("abcabc"), {}, r"3 classes \('a', 'b', 'c'\)"),
        (list("aaaaaa"), {}, "only one class"),
        ([True] * 6, {}, "only one class"),
        ([*"ababa", None], {}, r"NaN at index \[5\]"),
        (list("ababab"), {"sample_weight": [1, 0] * 3}, "zero for one class"),
        (list("ababab"), {"positive": True}, "is for least squares"),
        (np.linspace(0, 1, 6), {"family": "binomial"}, "6 classes"),
        (np.eye(6, 2), {"family": "binomial"}, "one target"),
        (np.arange(6) - 1, {"family": "poisson"}, "counts of 0 or more"),
        (np.arange(6), {"family": "gamma"}, "not known"),
    ],
)
def test_bad_targets_are_named(y, options, words):
    with pytest.raises(ValueError, match=words):
        sc.best_subset(np.eye(6, 3), y, 1, **options)
