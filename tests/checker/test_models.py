from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import sparsecert as sc
from sparsecert import verify
from sparsecert.checker import _core, _covariance
from tests.checker import oracles

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def X(rng):
    values = rng.standard_normal((40, 7)) @ rng.standard_normal((7, 7)) * rng.uniform(1, 3, 7)
    return pd.DataFrame(values + 100 * rng.standard_normal(7), columns=list("abcdefg"))


@pytest.fixture
def table(X, rng):
    table = X.assign(kind=rng.choice(["u", "v", "w", None], 40), flag=rng.random(40) < 0.5)
    return table, X.a - X.d + 9 * (table.kind == "v") + 3 * rng.standard_normal(40)


def reloaded(model, folder):
    model.save(folder / "model.json")
    return sc.load(folder / "model.json")


@pytest.mark.parametrize("deflation", ["schur", "projection", "disjoint"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scale": True, "include": ["b"], "exclude": [0]},
        {"center": False, "scale": True, "missing": "mean"},
        {"missing": "median"},
        {"missing": "pairwise", "scale": True},
        {"precomputed": True},
    ],
)
def test_components_are_proved_and_no_better_bound_is(X, deflation, options, tmp_path):
    if "missing" in options:
        X = X.mask(np.random.default_rng(1).random(X.shape) < 0.15)
    X = X.cov() if "precomputed" in options else X
    fitted = sc.SparsePCA(3, n_nonzero=[2, 1, 3], deflation=deflation, **options).fit(X)
    model = reloaded(fitted, tmp_path)
    assert [verify(each, X).verdict for each in (fitted, model)] == ["proved"] * 2
    assert verify(model, X).is_training_data
    for t, proof in enumerate(fitted.certificates_):
        model.certificates_[t] = replace(proof, bound=proof.value * (1 - 1e-9))
        found = verify(model, X)
        assert (found.verdict, found.component) == ("refuted", t)
        assert found.witness.tolist() == model.results_[t].support.tolist() or t == 1
        model.certificates_[t] = proof


@pytest.mark.parametrize("is_schur", [False, True])
@pytest.mark.parametrize("error", [0, 1e-4])
def test_a_deflated_matrix_stays_above_the_exact_one(rng, is_schur, error):
    G = np.cov(rng.standard_normal((5, 9)))
    M = _covariance.given_covariance(G)
    M, truth = (
        M._replace(matrix=M.matrix - error * (M.matrix != 0), error=error),
        oracles.fractions(G),
    )
    for u in rng.standard_normal((3, 5)) * [1, 1, 0, 1, 0] / 2:
        M, v = _covariance.deflated(M, u, is_schur, 5), oracles.fractions(u)
        T = np.eye(5, dtype=int) - np.outer(v, truth @ v / (v @ truth @ v) if is_schur else v)
        truth = T.T @ truth @ T
        N, D = M.exact(np.array([4, 2, 0]))
        assert np.array_equal(N / D, truth[np.ix_([4, 2, 0], [4, 2, 0])])
        assert oracles.last_entry(oracles.fractions(M.matrix[:-1]) - truth) >= 0


def test_a_pairwise_matrix_is_within_its_stated_error(rng):
    X = np.where(rng.random((12, 4)) < 0.2, np.nan, rng.standard_normal((12, 4)) + 1e9)
    M = _covariance.pairwise_covariance(X, True, lambda: None)
    errors = abs(oracles.fractions(M.matrix[:-1]) - M.exact(np.arange(4))[0])
    assert (errors <= np.sqrt(np.outer(M.error, M.error))).all()
    assert M.error.max() < 1e4 * _core.EPS


def test_an_overstated_variance_on_a_huge_column_is_not_proved_optimal(rng):
    X = rng.standard_normal((200, 3)) * [1e7, 4, 1]
    model = sc.SparsePCA(2, n_nonzero=1, deflation="projection", include=[0]).fit(X)
    model.include = ()  # The second component has no variance left, and column 1 has about 16.
    model.certificates_[1] = replace(model.certificates_[1], value=30, bound=30, status="optimal")
    found = verify(model, X)
    assert (found.verdict, found.component) == ("undecided", 1)


@pytest.mark.parametrize(("sizes", "n_proofs"), [([2], 2), ([2, 2, 2], 2), (2, 1), (2, 0)])
def test_every_component_needs_a_size_and_a_certificate(X, sizes, n_proofs):
    model = sc.SparsePCA(2, n_nonzero=2).fit(X).set_params(n_nonzero=sizes)
    del model.certificates_[n_proofs:]
    assert verify(model, X).verdict == "refuted"


def test_components_past_the_rank(X):
    model = sc.SparsePCA(4, n_nonzero=2).fit(X[:3])
    assert verify(model, X[:3]).verdict == "proved"


@pytest.mark.parametrize(
    ("k", "options"),
    [
        (0, {}),
        (3, {"ridge": 5.0, "scale": True, "missing": "mean"}),
        (3, {"ridge": 2.0, "fit_intercept": False, "include": ["b"], "exclude": ["a"]}),
        (2, {"blocks": [0, 1, 1, 2, 2, 2, 3, 4, 4], "missing": "median"}),
    ],
)
def test_subsets_are_proved_and_no_better_bound_is(table, k, options, rng, tmp_path):
    (X, y), weights = table, rng.integers(4, size=40)
    if "missing" in options:
        X.loc[::7, "a"] = np.nan
    model = reloaded(sc.BestSubsetRegression(k, **options).fit(X, y, weights), tmp_path)
    found, proof = verify(model, X, y, sample_weight=weights), model.certificate_
    assert (found.verdict, found.is_training_data) == ("proved", True)
    assert f"{k} variables" in found.reason
    assert "not the training data and weights" in repr(verify(model, X, y))
    model.certificate_ = replace(proof, bound=proof.value * (1 + 1e-9))
    found = verify(model, X, y, sample_weight=weights)
    assert found.verdict == "refuted" and found.features == model.result_.features


def test_a_support_that_is_not_the_best_cannot_be_called_optimal(table, X):
    y = table[1]
    for best, data in ((sc.BestSubsetRegression(2), (X, y)), (sc.SparsePCA(n_nonzero=2), (X,))):
        best = best.fit(*data)
        support = best.support_ if len(data) == 2 else best.results_[0].support
        worse = best.set_params(exclude=support[:1]).fit(*data).set_params(exclude=())
        if len(data) == 2:
            worse.result_ = replace(worse.result_, excluded=())
        assert verify(worse, *data).witness is not None
        for status, verdict in (("optimal", "refuted"), ("time_limit", "proved")):
            if len(data) == 2:
                worse.certificate_ = replace(worse.certificate_, bound=0.0, status=status)
            else:
                worse.certificates_[0] = replace(worse.certificates_[0], bound=1e9, status=status)
            assert verify(worse, *data).verdict == verdict


def test_a_dominant_column_hides_no_false_claim(rng):
    X = rng.standard_normal((100, 6)) * [1e7, 1, 1, 1, 1, 1]
    X[:, 1:3] += 3 * rng.standard_normal((100, 1))
    model = sc.SparsePCA(2, n_nonzero=[1, 2], exclude=[1]).fit(X)
    assert "(without column 1)" in verify(model, X).reason
    proof = model.certificates_[1]
    model.certificates_[1] = replace(proof, value=5 * proof.value, bound=5 * proof.value)
    assert verify(model, X).verdict == "refuted"
    model.certificates_[1] = replace(proof, bound=50.0, status="optimal")
    assert verify(model.set_params(exclude=()), X).verdict == "undecided"
    model.components_[1] = np.eye(6)[0]  # The first component again, of which nothing is left.
    model.results_[1] = replace(model.results_[1], support=np.arange(2))
    model.certificates_[1] = replace(model.certificates_[1], value=0.0)
    assert verify(model, X).verdict == "undecided"

    y = X[:, 0] + X[:, 1] + rng.standard_normal(100)
    model = sc.BestSubsetRegression(2, exclude=[1]).fit(X, y, 2.0)
    assert verify(model, X, y, sample_weight=2.0).is_training_data
    model.set_params(exclude=()).result_ = replace(model.result_, excluded=())
    model.certificate_ = replace(model.certificate_, bound=1.0, status="optimal")
    assert verify(model, X, y, sample_weight=2.0).verdict == "undecided"


def test_exact_fits_and_factors_under_a_ridge(table, X):
    assert verify(sc.BestSubsetRegression(3).fit(X, X.a - X.b), X, X.a - X.b).verdict == "proved"
    proof = sc.best_subset(*table, 3, ridge=20.0).certificate
    for bound, verdict in ((proof.bound, "proved"), (proof.value * (1 + 1e-9), "refuted")):
        assert sc.verify_subset(*table, 3, bound, ridge=20.0).verdict == verdict


def test_the_claim_is_about_the_size_that_was_asked_for(table, X):
    for model, data in ((sc.BestSubsetRegression(2), table), (sc.SparsePCA(n_nonzero=2), (X,))):
        model.fit(*data)
        assert verify(model.set_params(n_nonzero=3), *data).witness.size == 3
        assert "constraints" in verify(model.set_params(n_nonzero=1), *data).reason
        assert verify(model.set_params(n_nonzero=None), *data).verdict == "proved"
    model.certificates_[0] = replace(model.certificates_[0], bound=np.nan)
    with pytest.raises(ValueError, match="bound is nan"):
        verify(model, X)


def test_a_value_that_is_not_attained_is_refuted(table, X):
    subset, pca = sc.BestSubsetRegression(2).fit(*table), sc.SparsePCA(n_nonzero=3).fit(X)
    subset.coef_[subset.support_[0]] *= 1.01
    pca.components_[0, pca.results_[0].support[0]] *= -1
    for found in (verify(subset, *table), verify(pca, X)):
        assert (found.verdict, found.witness) == ("refuted", None)
        assert "not the stated" in found.reason


def test_coefficients_outside_the_claim_are_refuted(table, X):
    subset, pca = sc.BestSubsetRegression(3).fit(*table), sc.SparsePCA(n_nonzero=3).fit(X)
    subset.support_ = subset.support_[1:]
    pca.results_[0] = replace(pca.results_[0], support=pca.results_[0].support[1:])
    barred = sc.SparsePCA(n_nonzero=3).fit(X)
    barred.set_params(exclude=barred.results_[0].support[:1])
    for found in (verify(subset, *table), verify(pca, X), verify(barred, X)):
        assert found.verdict == "refuted" and "constraints" in found.reason


def test_stored_means_scales_and_fills_are_not_trusted(X):
    X.iloc[::3, :] = X.iloc[::3, :].mask(np.eye(14, 7, dtype=bool))
    model = sc.SparsePCA(n_nonzero=3, scale=True, missing="mean").fit(X)
    model.mean_, model.scale_ = model.mean_ + 1, model.scale_ * 2
    model.missing_ = replace(model.missing_, fill=model.missing_.fill + 5)
    assert verify(model, X).verdict == "proved"


def test_other_data_and_other_containers(X):
    model = sc.SparsePCACV(candidates=[2, 3], cv=2).fit(X.to_numpy())
    assert verify(model, scipy.sparse.csr_array(X.to_numpy())).verdict == "proved"
    found = verify(model, X[:30])
    assert (found.verdict, found.is_training_data) == ("refuted", False)
    with pytest.raises(ValueError, match="other columns"):
        verify(model, X.iloc[:, 1:])


def test_other_fits_are_not_applicable(X, table):
    y = table[1]
    for model, target, reason in (
        (sc.SparsePCA(n_nonzero=2, positive=True), None, "positive"),
        (sc.BestSubsetRegression(2, sum_to_one=True), y, "sum_to_one"),
        (sc.BestSubsetRegression("bic"), y, "criterion"),
        (sc.BestSubsetRegression(2), np.c_[y, y], "one target"),
    ):
        found = verify(model.fit(X, target), X, target)
        assert found.verdict == "not_applicable" and reason in found.reason
    model = sc.SparsePCA(n_nonzero=2).fit(X).set_params(objective="regression")
    assert "regression objective" in verify(model, X).reason
    assert "verify_component" in verify(model.results_[0], X).reason
    with pytest.raises(ValueError, match="not fitted"):
        verify(sc.SparsePCA(), X)
    with pytest.raises(ValueError, match="pass y"):
        verify(sc.BestSubsetRegression(1).fit(X, y), X)
