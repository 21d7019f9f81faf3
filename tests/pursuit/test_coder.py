import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import estimator_checks_generator

import sparsecert as sc
from sparsecert import datasets

A = datasets.gaussian_matrix(30, 50, random_state=0)
Y, COEF = datasets.sparse_signals(A, 3, 40, random_state=0)
NOISY = Y.T + 0.05 * np.random.default_rng(0).standard_normal(Y.T.shape)


@pytest.mark.parametrize("algorithm", ["omp", "lars", "lasso_lars", "lasso_cd", "threshold"])
@pytest.mark.parametrize("split_sign", [False, True])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_agrees_with_scikit_learn(algorithm, split_sign):
    dictionary = (A * np.linspace(0.5, 2, 50)).T
    options = {"transform_algorithm": algorithm, "split_sign": split_sign, "transform_alpha": 0.2}
    ours = sc.SparseCoder(dictionary, **options)
    theirs = decomposition.SparseCoder(dictionary, **options)
    code = ours.transform(NOISY)
    assert code.flags.writeable
    assert_allclose(code, theirs.transform(NOISY), atol=1e-10)
    signed = code[:, :50] - code[:, 50:] if split_sign else code
    assert_allclose(ours.inverse_transform(code), signed @ dictionary)


def test_takes_all_of_scikit_learns_parameters():
    ours = inspect.signature(sc.SparseCoder).parameters
    for name, theirs in inspect.signature(decomposition.SparseCoder).parameters.items():
        assert (ours[name].default, ours[name].kind) == (theirs.default, theirs.kind)
    assert sc.compat.SparseCoder is sc.SparseCoder


@pytest.mark.parametrize("algorithm", ["omp", "subspace_pursuit", "cosamp", "basis_pursuit"])
def test_our_methods_recover_the_codes(algorithm):
    coder = sc.SparseCoder(A.T, transform_algorithm=algorithm, n_jobs=-1)
    assert_allclose(coder.fit_transform(Y.T[:5]), COEF.T[:5], atol=1e-12)


def test_an_automatic_count_stops_at_the_noise():
    code = sc.SparseCoder(A.T, transform_n_nonzero_coefs="auto").transform(NOISY)
    assert_allclose(code, sc.omp(A, NOISY.T).coef.T)
    assert np.count_nonzero(code, axis=1).min() < 3


def test_residual_limit_positive_codes_and_normalising():
    coder = sc.SparseCoder(A.T, transform_max_residual=0.1)
    errors = np.linalg.norm(NOISY - coder.inverse_transform(coder.transform(NOISY)), axis=1)
    assert 0.05 < errors.min() <= errors.max() <= 0.1
    assert_allclose(sc.SparseCoder(np.eye(2), positive_code=True).transform([[-3, 1]]), [[0, 1]])
    assert_allclose(sc.SparseCoder(np.diag([10, 1]), normalize=True).transform([[1, 2]]), [[0, 2]])


def test_basis_pursuit_takes_positive_codes():
    atoms = [[1, 0], [0, 1], [-2, -2]]
    coder = sc.SparseCoder(atoms, transform_algorithm="basis_pursuit", positive_code=True)
    assert_allclose(coder.transform([[1, 1]]), [[1, 1, 0]])


@pytest.mark.parametrize("algorithm", ["omp", "cosamp", "basis_pursuit"])
def test_running_out_of_time_warns(algorithm):
    coder = sc.SparseCoder(A.T, transform_algorithm=algorithm, time_limit=0)
    with pytest.warns(ConvergenceWarning, match="40 of 40 codes are unfinished"):
        coder.transform(NOISY)


def test_in_a_pipeline_with_named_columns():
    X = np.repeat(A.T[:2], 20, axis=0) + 0.05 * NOISY
    labels = np.repeat([0, 1], 20)
    pipeline = make_pipeline(sc.SparseCoder(A.T, split_sign=True), LogisticRegression())
    search = GridSearchCV(pipeline, {"sparsecoder__transform_n_nonzero_coefs": [1, 2]}, cv=2)
    assert search.fit(X, labels).best_score_ == 1
    coder = sc.SparseCoder(A.T, split_sign=True).set_output(transform="pandas")
    table = coder.fit_transform(pd.DataFrame(X).add_prefix("x"))
    assert list(table.columns) == [f"sparsecoder{j}" for j in range(100)]


class FittingCoder(sc.SparseCoder):
    """scikit-learn's checks use data of many widths, so cut the dictionary to fit."""

    def _checked_dictionary(self, X):
        cut = sc.SparseCoder(
            **{**self.get_params(), "dictionary": self.dictionary[:, : X.shape[1]]}
        )
        return cut._checked_dictionary(X)


def test_passes_scikit_learns_checks():
    for estimator, check in estimator_checks_generator(FittingCoder(A.T)):
        if "array_api" not in check.func.__name__:
            check(estimator)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dictionary": A}, "one atom in each row"),
        ({"dictionary": A.T * np.nan}, "dictionary contains NaN"),
        ({"transform_algorithm": "lars", "time_limit": 1}, "time_limit"),
        ({"transform_algorithm": "ista"}, "transform_algorithm"),
        ({"transform_n_nonzero_coefs": 51}, "transform_n_nonzero_coefs"),
        ({"transform_algorithm": "cosamp", "transform_n_nonzero_coefs": "auto"}, "'omp'"),
        ({"transform_algorithm": "cosamp", "positive_code": True}, "positive_code"),
        ({"transform_algorithm": "lars", "transform_max_residual": 1}, "transform_max_residual"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        sc.SparseCoder(**{"dictionary": A.T, **options}).fit(NOISY)
