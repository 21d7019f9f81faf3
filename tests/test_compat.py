import inspect
import warnings

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model.tests import test_omp as their_tests
from sklearn.model_selection import GroupKFold
from sklearn.utils.estimator_checks import check_estimator

from sparsecert import compat

pytestmark = pytest.mark.filterwarnings("ignore:Orthogonal matching")

NAMES = [name for name in compat.__all__ if name != "SparseCoder"]
EYE = np.eye(3)


@pytest.fixture(autouse=True)
def run_their_tests_on_ours(monkeypatch):
    for name in NAMES:
        monkeypatch.setattr(their_tests, name, getattr(compat, name))


globals().update(
    (name.replace("test_", "test_scikit_learns_", 1), test)
    for name, test in vars(their_tests).items()
    if name.startswith("test_")
)


@pytest.mark.parametrize("name", NAMES)
def test_signatures_are_scikit_learns(name):
    def outline(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(each.name, each.kind, each.default) for each in parameters]

    assert outline(compat) == outline(linear_model)


@pytest.mark.parametrize("name", ["OrthogonalMatchingPursuit", "OrthogonalMatchingPursuitCV"])
@pytest.mark.filterwarnings("ignore:Skipping check")
def test_check_estimator(name, monkeypatch):
    for routine in ("_cholesky_omp", "_gram_omp"):  # No work may fall back on scikit-learn.
        monkeypatch.delattr(linear_model._omp, routine)
    results = check_estimator(getattr(compat, name)())
    assert sum(result["status"] == "passed" for result in results) > 40


def assert_same(ours, theirs):
    assert np.shape(ours) == np.shape(theirs)
    assert np.asarray(ours).dtype == np.asarray(theirs).dtype
    assert_allclose(ours, theirs, atol=1e-4 if np.asarray(ours).dtype == "f" else 1e-5)


@pytest.mark.parametrize("targets", [(), (1,), (4,)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_nonzero_coefs": 1, "return_path": True},
        {"n_nonzero_coefs": 6, "return_path": True},
        {"n_nonzero_coefs": 1, "tol": 2.0},
    ],
)
def test_functions_agree_with_scikit_learn(targets, dtype, options, rng):
    X = (rng.standard_normal((20, 30)) * rng.uniform(0.5, 2, 30)).astype(dtype)
    y = rng.standard_normal((20, *targets)).astype(dtype)
    for name, arguments, more in [
        ("orthogonal_mp", (X, y), {}),
        (
            "orthogonal_mp_gram",
            (X.T @ X, X.T @ y),
            {"norms_squared": np.atleast_1d(np.sum(y**2, axis=0))},
        ),
    ]:
        coef, n_iter = getattr(compat, name)(*arguments, **options, **more, return_n_iter=True)
        theirs = getattr(linear_model, name)(*arguments, **options, **more, return_n_iter=True)
        assert_same(coef, theirs[0])
        assert coef.flags.writeable
        assert (n_iter, type(n_iter)) == (theirs[1], type(theirs[1]))


@pytest.mark.parametrize("shape", [(40, 12), (20, 30)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("name", "options", "targets"),
    [
        ("OrthogonalMatchingPursuit", {}, ()),
        ("OrthogonalMatchingPursuit", {"n_nonzero_coefs": 4}, (1,)),
        ("OrthogonalMatchingPursuit", {"tol": 0.9}, (3,)),
        ("OrthogonalMatchingPursuitCV", {"n_jobs": 1}, ()),
        ("OrthogonalMatchingPursuitCV", {"max_iter": 9, "cv": 3}, ()),
    ],
)
def test_estimators_agree_with_scikit_learn(
    shape, fit_intercept, dtype, name, options, targets, rng
):
    X = (rng.standard_normal(shape) + 0.5).astype(dtype)
    y = X[:, :3] @ rng.uniform(1, 2, (3, *targets)) + 0.1 * rng.random((shape[0], *targets))
    ours, theirs = (
        getattr(module, name)(fit_intercept=fit_intercept, **options).fit(X, y.astype(dtype))
        for module in (compat, linear_model)
    )
    assert vars(ours).keys() == vars(theirs).keys()
    assert (ours.n_iter_, ours.n_nonzero_coefs_) == (theirs.n_iter_, theirs.n_nonzero_coefs_)
    assert_same(ours.coef_, theirs.coef_)
    assert_same(ours.intercept_, theirs.intercept_)
    assert_same(ours.predict(X), theirs.predict(X))


def through_gram(X, y, **options):
    X, y = np.asarray(X), np.asarray(y)
    squares = np.sum(abs(y) ** 2, axis=0)
    return compat.orthogonal_mp_gram(X.T @ X, X.T @ y, norms_squared=squares, **options)


both = pytest.mark.parametrize("solve", [compat.orthogonal_mp, through_gram])


@both
@pytest.mark.parametrize(
    ("X", "y", "k", "tol", "coef", "warns"),
    [
        ([[1, 0.6], [0, 0.8]], [0, 1], 2, None, [-0.75, 1.25], False),
        (EYE, [3e-9, 2e-9, 0], 2, None, [3e-9, 2e-9, 0], False),
        (EYE.astype("f"), np.array([3e-4, 2e-4, 0], "f"), 2, None, [3e-4, 2e-4, 0], False),
        (np.diag([10, 1]), [1, 2], 1, None, [0.1, 0], False),
        (np.diag([10, 1]), [1, 2], 2, None, [0.1, 2], False),
        ([[1, 0.8, 0], [0, 0.6, 0.8], [0, 0, 0.6]], [2, -1, 0], 2, None, [2, 0, -0.8], False),
        (EYE, [0, 0, 0], 1, None, [0, 0, 0], True),
        (EYE, [3, 0, 0], 2, None, [3, 0, 0], True),
        (EYE, [3, 0, 0], None, 0.1, [3, 0, 0], False),
        (EYE, [0.1, 0, 0], None, 1, [0, 0, 0], False),
        (EYE, [3, 2, 0.5], 1, 0.3, [3, 2, 0], False),
        (EYE[:, :2], [1, 1, 1], None, 0.01, [1, 1], True),
        (EYE, [1j, 2, 0], 2, None, [1j, 2, 0], False),
        ([[0, 2, 2, 0], [0, 0, 0, 1]], [4, 1], 2, None, [0, 2, 0, 1], False),
        (EYE, [1, 1 + 2e-16, 1], 1, None, [1, 0, 0], False),
    ],
)
def test_small_cases(solve, X, y, k, tol, coef, warns):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_allclose(solve(X, y, n_nonzero_coefs=k, tol=tol), coef, rtol=1e-6)
    assert len(caught) == warns
    for kind in (RuntimeWarning, ConvergenceWarning):  # scikit-learn has used both.
        assert all(issubclass(each.category, kind) for each in caught)


@both
def test_a_short_path_keeps_its_last_coefficients(solve):
    y = np.array([[1, 0, 0], [3, 2, 1], [0, 0, 0]]).T
    with pytest.warns(RuntimeWarning, match="prematurely"):
        path, n_iter = solve(EYE, y, n_nonzero_coefs=3, return_path=True, return_n_iter=True)
    assert n_iter == [1, 3, 0]
    assert_allclose(path[:, 0], [[1, 1, 1], [0, 0, 0], [0, 0, 0]])
    assert_allclose(path[:, 1], [[3, 3, 3], [0, 2, 2], [0, 0, 1]])
    assert_array_equal(path[:, 2], 0)


def test_constant_columns_and_targets(rng):
    X = np.column_stack([np.full(30, 0.1), rng.standard_normal(30)])
    model = compat.OrthogonalMatchingPursuit(n_nonzero_coefs=2).fit(X, rng.standard_normal(30))
    assert (model.coef_[0], model.n_iter_) == (0, 1)
    model = compat.OrthogonalMatchingPursuitCV().fit(X, np.full(30, 0.7))
    assert_array_equal(model.predict(X), 0.7)


def test_groups_reach_the_splitter(rng):
    X, y, groups = rng.standard_normal((30, 8)), rng.standard_normal(30), np.arange(30) % 3
    model = compat.OrthogonalMatchingPursuitCV(cv=GroupKFold(3), n_jobs=2)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        model.fit(X, y, groups=groups)
    with sklearn.config_context(enable_metadata_routing=True):
        model.fit(X, y, groups=groups)
    splits = list(GroupKFold(3).split(X, groups=groups))
    assert_allclose(
        model.coef_, linear_model.OrthogonalMatchingPursuitCV(cv=splits).fit(X, y).coef_
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: compat.orthogonal_mp(EYE * np.nan, EYE), "X contains NaN"),
        (lambda: compat.orthogonal_mp(EYE, [1, np.inf, 1]), "y contains infinity"),
        (lambda: compat.orthogonal_mp(EYE, [1, 2]), "y has 2 rows"),
        (lambda: compat.orthogonal_mp(EYE, EYE, tol=-1), "tol"),
        (lambda: compat.orthogonal_mp(EYE, EYE, n_nonzero_coefs=0), "n_nonzero_coefs"),
        (lambda: compat.orthogonal_mp(EYE, EYE, precompute="yes"), "precompute"),
        (lambda: compat.orthogonal_mp_gram(EYE, EYE, tol=1), "norms_squared"),
        (lambda: compat.orthogonal_mp_gram(EYE[:, :2], EYE), "(?i)gram"),
        (lambda: compat.orthogonal_mp_gram(EYE, EYE * np.nan), "Xy contains NaN"),
        (lambda: compat.OrthogonalMatchingPursuitCV(max_iter=4).fit(EYE, EYE[0]), "max_iter"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
