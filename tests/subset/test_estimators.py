import pickle

import anndata
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import sparsecert as sc


@pytest.fixture
def table(rng):
    X = pd.DataFrame(rng.standard_normal((80, 7)) + 3, columns=list("abcdefg"))
    return X, (2 * X.b - 3 * X.e + X.g + 0.3 * rng.standard_normal(80)).rename("price")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        sc.BestSubsetRegression(),
        sc.BestSubsetRegressionCV([1], cv=2),
        sc.BestSubsetClassifier(),
        sc.BestSubsetClassifierCV([1], cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learn_accepts_them(model):
    # scikit-learn 1.6 gives the two samples that this check compares different binary targets.
    is_faulty = is_classifier(model) and sklearn.__version__.startswith("1.6.")
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    check_estimator(model, expected_failed_checks=dict.fromkeys(names * is_faulty, "Its own fault"))


def test_weights_and_ridge_mean_what_they_do_in_scikit_learn(table, rng):
    X, y = table
    Y, weights = np.column_stack([y, X.b - X.e]), rng.uniform(0, 3, len(y))
    model = sc.BestSubsetRegression(3, ridge=5.0).fit(X, Y, sample_weight=weights)
    peer = Ridge(5.0).fit(X[["b", "e", "g"]], Y, sample_weight=weights)
    assert model.coef_.shape == (2, 7)
    np.testing.assert_allclose(model.coef_[:, model.support_], peer.coef_, atol=1e-12)
    np.testing.assert_allclose(model.predict(X), peer.predict(X[["b", "e", "g"]]))


def test_it_selects_features_in_a_pipeline(table):
    X, y = table
    selector = sc.BestSubsetRegression(2).set_output(transform="pandas")
    pipeline = make_pipeline(selector, LinearRegression()).fit(X, y)
    assert pipeline[-1].feature_names_in_.tolist() == ["b", "e"]
    np.testing.assert_allclose(pipeline.predict(X), selector.predict(X))
    copy = pickle.loads(pickle.dumps(selector))
    assert (copy.result_.features, copy.result_.target_names) == (("b", "e"), ("price",))


def test_held_out_errors_are_those_of_fits_to_the_folds(table):
    model = sc.BestSubsetRegressionCV([5, 1, 2, 3, 4], cv=KFold(4)).fit(*table)
    for k, scores in zip(range(1, 6), model.cross_validation_.scores, strict=True):
        plain = sc.BestSubsetRegression(k)
        expected = cross_val_score(plain, *table, cv=KFold(4), scoring="neg_mean_squared_error")
        np.testing.assert_allclose(scores, -expected)
    assert (model.n_nonzero_, model.certificate_.status) == (3, "optimal")
    assert "<- chosen" in repr(model.cross_validation_).splitlines()[3]


def test_picking_the_largest_candidate_is_reported(table):
    model = sc.BestSubsetRegressionCV([1, 2], cv=GroupKFold(3))
    with pytest.warns(UserWarning, match="chose 2, the largest size tried"):
        model.fit(*table, groups=np.arange(80) % 6)


@pytest.mark.filterwarnings("error")
def test_picking_every_variable_is_not(table):
    X, y = table
    assert sc.BestSubsetRegressionCV(cv=3).fit(X[["b", "e"]], y).n_nonzero_ == 2


def test_an_open_gap_warns(table):
    with pytest.warns(ConvergenceWarning, match="raise node_limit"):
        clone(sc.BestSubsetRegression(3, node_limit=0)).fit(*table)


def test_complex_tables_are_for_the_function(table):
    with pytest.raises(ValueError, match="use best_subset"):
        sc.BestSubsetRegression(2).fit(table[0] * 1j, table[1])


def test_annotated_data_are_transformed_and_predicted(table):
    X, y = table
    cells = anndata.AnnData(X.rename(str))
    model = sc.BestSubsetRegression(2).fit(cells, y.to_numpy())
    np.testing.assert_array_equal(model.transform(cells), X[["b", "e"]])
    np.testing.assert_allclose(model.predict(cells), model.predict(X))
