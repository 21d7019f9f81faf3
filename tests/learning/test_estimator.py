import pickle

import dask.array
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

import sparsecert as sc
from tests.learning.test_learn import learn, planted, share_found


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("limits", [{}, {"n_components": 4, "n_nonzero": 2, "max_residual": 0.1}])
def test_scikit_learns_checks(limits):
    check_estimator(sc.DictionaryLearning(max_iter=3, **limits))


@pytest.mark.parametrize("storage", [np.asarray, dask.array.from_array])
def test_it_is_the_function_transposed(rng, storage):
    A, Y = planted(rng)
    options = {"max_iter": 5, "batch_size": 20, "random_state": 0}
    model = sc.DictionaryLearning(16, 2, start=A.T + 0.1, **options).fit(storage(Y.T))
    found = learn(Y, start=A + 0.1, **options)
    np.testing.assert_array_equal(model.components_, found.atoms.T)
    np.testing.assert_array_equal(model.history_, found.history)
    codes = model.transform(storage(Y.T))
    np.testing.assert_allclose(codes, sc.omp(found.atoms, Y, 2).coef.T, atol=1e-12)
    np.testing.assert_allclose(model.inverse_transform(codes), codes @ found.atoms.T)
    with pytest.raises(ValueError, match="a code has 16"):
        model.inverse_transform(Y.T)


def test_partial_fit_learns_from_a_stream_and_resumes_from_a_pickle(rng):
    A, Y = planted(rng, 20, 24, n_signals=12_000)
    model = sc.DictionaryLearning(24, 2, batch_size=100, random_state=0)
    model.partial_fit(Y.T[:5])  # Fewer rows than atoms.
    resumed = pickle.loads(pickle.dumps(model)).partial_fit(Y.T)
    for rows in np.split(Y.T, 60):
        model.partial_fit(rows)
    assert share_found(A, model.components_.T) >= 0.9
    assert model.n_iter_ == len(model.history_) == 121
    np.testing.assert_array_equal(resumed.components_, model.components_)
    assert model.set_params(max_iter=2).fit(Y.T).partial_fit(Y.T[:9]).n_iter_ == 3


def test_tables_keep_their_names(rng):
    X = pd.DataFrame(rng.standard_normal((30, 3)), columns=list("abc"))
    model = sc.DictionaryLearning(2, max_iter=2).set_output(transform="pandas")
    assert list(model.fit_transform(X)) == ["dictionarylearning0", "dictionarylearning1"]
    with pytest.raises(ValueError, match="same order"):
        model.partial_fit(X[["b", "a", "c"]])


def test_a_dask_table_gives_what_the_same_table_in_memory_does(rng):
    table = pd.DataFrame(rng.standard_normal((60, 4)), columns=list("abcd"))
    lazy, model = dd.from_pandas(table, 3), sc.DictionaryLearning(5, 2, max_iter=3, random_state=0)
    expected = model.fit_transform(table)
    np.testing.assert_allclose(model.fit(lazy).transform(lazy), expected)
    assert model.feature_names_in_.tolist() == list("abcd")
    with pytest.raises(ValueError, match="could not convert string"):
        model.fit(lazy.assign(e="text"))


@pytest.mark.parametrize(
    "names", [[2020, 2021, 2022], ["a", "b", "c"], pd.date_range("2020", None, 3)]
)
@pytest.mark.parametrize(
    "model", [sc.DictionaryLearning(3, 1, max_iter=1), sc.SparseCoder(np.eye(3))]
)
def test_columns_in_another_order_are_refused(rng, model, names):
    table = pd.DataFrame(rng.standard_normal((20, 3)), columns=names)
    expected = model.fit_transform(table)
    np.testing.assert_array_equal(model.transform(table.rename(columns=str)), expected)
    with pytest.raises(ValueError, match="order"):
        model.transform(table.iloc[:, ::-1])
