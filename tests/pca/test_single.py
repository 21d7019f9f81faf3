import dataclasses
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sparsecert as sc
from tests.pca.oracles import best_non_negative, covariance, noise, ranked_supports, table


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("scale", [False, True])
def test_matches_enumeration(seed, scale):
    X = table(np.random.default_rng(seed))
    G = X.corr().to_numpy() if scale else covariance(X)
    for k in (2, 3, 5, 8):
        value, support = ranked_supports(G, k)[0]
        c = sc.sparse_pca(X, k, scale=scale)
        assert tuple(c.support) == support
        assert c.features == tuple(X.columns[list(support)])
        assert c.variance == pytest.approx(value)
        assert c.loadings @ G @ c.loadings == pytest.approx(value)
        assert np.linalg.norm(c.loadings) == pytest.approx(1)
        assert c.loadings.max() >= np.abs(c.loadings).max() - 1e-12
        assert c.certificate.status == "optimal"
        assert c.certificate.bound >= value * (1 - 1e-14)


def test_without_centring_uses_second_moments(rng):
    X = table(rng).to_numpy()
    c = sc.sparse_pca(X, 3, center=False)
    assert c.variance == pytest.approx(ranked_supports(X.T @ X / (len(X) - 1), 3)[0][0])
    assert c.features is None


@pytest.mark.parametrize("objective", ["variance", "regression"])
def test_accepts_a_singular_covariance(rng, objective):
    X = rng.standard_normal((10, 20))
    given = sc.sparse_pca(covariance(X), 3, precomputed=True, objective=objective)
    assert given.certificate.status == "optimal"
    assert_array_equal(given.support, sc.sparse_pca(X, 3, objective=objective).support)


@pytest.mark.parametrize("objective", ["variance", "regression"])
@pytest.mark.parametrize(("factor", "shift"), [(1, 1e8), (0.01, 0), (1e-12, 0), (1e12, 0)])
def test_shift_and_scale_change_nothing(rng, objective, factor, shift):
    X = table(rng)
    plain = sc.sparse_pca(X, 3, objective=objective)
    moved = sc.sparse_pca(factor * X + shift, 3, objective=objective)
    assert_array_equal(moved.support, plain.support)
    assert_allclose(moved.loadings, plain.loadings, atol=1e-6)
    assert moved.variance / factor**2 == pytest.approx(plain.variance)


@pytest.mark.parametrize("seed", range(6))
def test_include_and_exclude_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    X = table(rng, n_features=9)
    order = rng.permutation(9).tolist()
    include, exclude = order[:2], order[2:4]
    truth = ranked_supports(covariance(X), 4, include, exclude)
    options = {"include": X.columns[include], "exclude": [X.columns[exclude[0]], exclude[1]]}
    poor = [*truth[-1][1], exclude[0]]
    c = sc.sparse_pca(X, 4, start=poor, n_best=3, **options)
    assert tuple(c.support) == truth[0][1]
    assert c.certificate.status == "optimal"
    assert [other.support for other in c.runners_up] == [S for _, S in truth[1:3]]
    assert_allclose([other.value for other in c.runners_up], [v for v, _ in truth[1:3]])
    assert c.runners_up[0].features == tuple(X.columns[list(truth[1][1])])
    assert c.runners_up_bound >= truth[3][0]
    stopped = sc.sparse_pca(X, 4, start=poor, node_limit=0, **options).certificate
    assert stopped.value * (1 - 1e-12) <= truth[0][0] <= stopped.bound * (1 + 1e-14)


def test_an_integer_is_always_a_position_and_a_string_one_name(rng):
    X = table(rng, n_features=4).set_axis([3, 2, "long name", 0], axis="columns")
    assert sc.sparse_pca(X, 1, include=0).features == (3,)
    assert sc.sparse_pca(X, 1, include="long name").support.tolist() == [2]
    assert sc.sparse_pca(X, 1, include=[2, "long name"]).support.tolist() == [2]


@pytest.mark.parametrize("seed", range(5))
def test_non_negative_loadings_match_enumeration(seed):
    G = table(np.random.default_rng(seed)).corr().to_numpy()
    c = sc.sparse_pca(G, 4, precomputed=True, positive=True)
    assert c.loadings.min() >= 0
    assert c.variance == pytest.approx(best_non_negative(G, 4))
    assert c.certificate.status == "optimal"


@pytest.mark.parametrize("solver", ["branch_and_bound", "outer_approximation"])
def test_regression_keeps_the_callers_positions(rng, solver):
    X = table(rng, n_features=6)
    options = {"objective": "regression", "solver": solver, "ridge": 0.5, "include": "e"}
    c = sc.sparse_pca(X, 3, exclude=["a", "c"], **options)
    alone = sc.sparse_pca(X.drop(columns=["a", "c"]), 3, **options)
    assert "e" in c.features
    assert c.features == alone.features
    assert c.certificate.objective == "regression"
    assert c.certificate.value == pytest.approx(alone.certificate.value)
    assert c.variance == pytest.approx(c.loadings @ covariance(X) @ c.loadings)


def test_a_constant_column_is_never_chosen_with_a_note(rng):
    X = table(rng, n_features=4).assign(b=0.1)
    with pytest.warns(UserWarning, match="never chosen: b") as caught:
        c = sc.sparse_pca(X, 3, scale=True)
    assert c.features == ("a", "c", "d")
    assert caught[0].filename == __file__
    with pytest.raises(ValueError, match=r"include holds constant columns \(b\)"):
        sc.sparse_pca(X, 2, scale=True, include="b")


def test_missing_values_are_named(rng):
    X = table(rng).rename(columns={"c": "height", "f": "weight"})
    X.loc[3, "height"] = X.loc[7, "weight"] = np.nan
    with pytest.raises(ValueError, match=r"(?s)NaN.*height.*weight"):
        sc.sparse_pca(X, 2)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"n_nonzero": 0}, ValueError, "n_nonzero=0 is too small"),
        ({"n_nonzero": 9}, ValueError, "n_nonzero=9 is too large; pass at most 8"),
        ({"n_nonzero": 8, "exclude": "a"}, ValueError, "at most 7.*excluded"),
        ({"n_nonzero": 2.5}, TypeError, "n_nonzero must be an integer"),
        ({"include": ["a", "b", "c"]}, ValueError, "less than the 3 variables in include"),
        ({"include": "a", "exclude": 0}, ValueError, "include and exclude both hold column 'a'"),
        ({"include": ["bb"]}, ValueError, "include holds 'bb'.*such as 'b'"),
        ({"exclude": [8]}, ValueError, "exclude holds position 8"),
        ({"start": [-1]}, ValueError, "start holds position -1"),
        ({"exclude": np.ones(8, bool)}, TypeError, "exclude holds Booleans"),
        ({"exclude": range(8)}, ValueError, "Every column"),
        ({"objective": "l1"}, ValueError, "objective='l1' is not known"),
        ({"solver": "outer_approximation"}, ValueError, "solver=.*objective='regression'"),
        ({"ridge": 1}, ValueError, "ridge=.*objective='regression'"),
        ({"ridge": -1, "objective": "regression"}, ValueError, "ridge=-1"),
        ({"positive": True, "objective": "regression"}, ValueError, "positive=.*'variance'"),
        ({"n_best": 2, "objective": "regression"}, ValueError, "n_best=.*'variance'"),
        ({"n_nonzero": 1, "objective": "regression"}, ValueError, "at least 2"),
        ({"positive": True, "n_best": 2}, ValueError, "n_best does not combine"),
        ({"include": [[0, 1]]}, ValueError, r"include holds \[0, 1\]"),
        ({"time_limit": -1}, ValueError, "time_limit"),
        ({"precomputed": True}, ValueError, "square"),
    ],
)
def test_bad_arguments_are_named(rng, options, error, message):
    with pytest.raises(error, match=message):
        sc.sparse_pca(table(rng), **{"n_nonzero": 2, **options})


def test_names_must_be_there_and_unambiguous(rng):
    X = table(rng, n_features=3)
    with pytest.raises(ValueError, match="X has no column names"):
        sc.sparse_pca(X.to_numpy(), 2, include=["a"])
    with pytest.raises(ValueError, match=r"columns \[0, 2\]; pass a position"):
        sc.sparse_pca(X.set_axis(["a", "b", "a"], axis="columns"), 2, include=["a"])


def test_result_is_immutable_picklable_and_leaves_the_input(rng):
    X = table(rng)
    before = X.copy()
    c = pickle.loads(pickle.dumps(sc.sparse_pca(X, 3, scale=True, n_best=2)))
    pd.testing.assert_frame_equal(X, before)
    assert c.features == sc.sparse_pca(X, 3, scale=True).features
    with pytest.raises(dataclasses.FrozenInstanceError):
        c.variance = 0
    with pytest.raises(ValueError, match="read-only"):
        c.loadings[0] = 1


def test_summary_is_short_and_names_stay_text(rng):
    X = pd.DataFrame(rng.standard_normal((50, 41))).add_prefix("\x1b[2Jgene\n")
    text = repr(sc.sparse_pca(X, 40, n_best=2))
    assert "\x1b" not in text
    assert "optimal" in text
    assert " for " in text
    assert len(text.splitlines()) < 30


def test_calls_from_several_threads_agree(rng):
    X = table(rng, n_features=20)
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda _: sc.sparse_pca(X, 5).features, range(6)))
    assert set(found) == {sc.sparse_pca(X, 5).features}


def test_path_matches_enumeration_in_the_order_given(rng):
    X = table(rng)
    sizes = [5, 1, 3, 5, 8]
    for k, c in zip(sizes, sc.sparse_pca_path(X, iter(sizes), exclude=()), strict=True):
        assert tuple(c.support) == ranked_supports(covariance(X), k)[0][1]
        assert c.certificate.status == "optimal"


def test_path_shares_one_limit_and_never_falls(rng):
    path = sc.sparse_pca_path(noise(rng), [18, 19, 20, 21], node_limit=400)
    nodes = [c.certificate.n_nodes for c in path]
    assert {c.certificate.status for c in path} == {"node_limit"}
    assert sum(nodes) <= 400
    assert min(nodes) >= 50
    assert np.diff([c.variance for c in path]).min() > 0


def test_path_returns_to_a_hard_size_with_what_is_left(rng):
    X = rng.standard_normal((200, 30))
    needed = sc.sparse_pca(X, 8).certificate.n_nodes
    assert sc.sparse_pca(X, 8, node_limit=2 * needed // 3).certificate.status == "node_limit"
    path = sc.sparse_pca_path(X, [8, 29, 30], node_limit=2 * needed)
    assert {c.certificate.status for c in path} == {"optimal"}


def test_a_callback_stops_the_whole_path(rng):
    path = sc.sparse_pca_path(noise(rng), [19, 20], callback=lambda certificate: True)
    assert [c.certificate.status for c in path] == ["stopped", "stopped"]


@pytest.mark.parametrize(("sizes", "error"), [(3, TypeError), ([], ValueError), ([9], ValueError)])
def test_path_refuses_bad_sizes(rng, sizes, error):
    with pytest.raises(error, match="n_nonzero"):
        sc.sparse_pca_path(table(rng), sizes)


def test_path_refuses_an_unknown_option(rng):
    with pytest.raises(TypeError, match="scal is not an option"):
        sc.sparse_pca_path(table(rng), [2], scal=True)


def test_the_functions_import_no_heavy_library():
    heavy = "{'sklearn', 'pandas', 'matplotlib', 'dask', 'highspy'}"
    code = f"import sys, sparsecert.pca, sparsecert.plot; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
