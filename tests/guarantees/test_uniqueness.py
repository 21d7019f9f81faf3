import itertools
import pickle
import traceback

import numpy as np
import pytest
import scipy.sparse

import sparsecert as sc
from sparsecert.covariance.passes._scan import Scan
from sparsecert.search import Search
from tests.covariance.conftest import force_tiles  # noqa: F401
from tests.guarantees import oracles


def has_rival(A, x):
    y, k = A @ x, np.count_nonzero(x)
    for support in map(list, itertools.combinations(range(len(x)), k)):
        z = np.zeros(len(x), y.dtype)
        z[support] = np.linalg.lstsq(A[:, support], y)[0]
        if np.allclose(A @ z, y, rtol=0, atol=1e-10) and not np.allclose(z, x):
            return True
    return False


def check(A, x, verdict, **options):
    found = sc.certify_uniqueness(A, A @ x, x, **options)
    assert (found.verdict, found.k) == (verdict, np.count_nonzero(x)), found
    assert (found.rival is not None) == (verdict == "refuted")
    if verdict == "refuted":
        assert np.count_nonzero(found.rival) <= found.k
        assert np.linalg.norm(A @ (found.rival - x)) <= 1e-9 * np.linalg.norm(A @ x)
        assert np.linalg.norm(found.rival - x) > 1e-3 * np.linalg.norm(x)
    return found


@pytest.mark.parametrize("seed", range(40))
def test_verdicts_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    A, k = oracles.gaussian(rng, (5, 10), seed % 3 == 0), 1 + seed % 5
    x = np.zeros(10)
    x[:k] = rng.uniform(1, 2, k)
    if seed % 2:  # Plant a rival that overlaps the support where it can.
        others = rng.choice(9, rng.integers(k), replace=False)
        A[:, 9] = A @ x - A[:, others] @ rng.standard_normal(len(others))
    order, scale = rng.permutation(10), 10.0 ** rng.integers(-12, 12)
    check(scale * A[:, order], x[order], "refuted" if has_rival(A, x) else "proved")


def test_a_positive_exact_recovery_coefficient_does_not_make_a_signal_unique():
    A = np.column_stack([np.eye(4, 3), [0.1, 0.1, 0.1, 1], [0, 0, 0, 1]])
    assert sc.exact_recovery_coefficient(A, [0, 1, 2]) > 0
    assert np.count_nonzero(check(A, np.array([1.0, 1, 1, 0, 0]), "refuted").rival) == 2


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
def test_zero_and_repeated_columns_matter_only_on_the_support(rng, storage):
    A = rng.standard_normal((6, 9))
    A[:, 8], A[:, 7], A[:, 6] = 0, -3 * A[:, 5], A[:, 5]
    check(storage(A), np.eye(9)[[0, 1, 2]].sum(axis=0), "proved")
    check(storage(A), np.eye(9)[[0, 5]].sum(axis=0), "refuted")
    check(storage(A), np.eye(9)[[0, 8]].sum(axis=0), "refuted")
    check(storage(A), np.eye(9)[8], "refuted")
    check(storage(A), np.zeros(9), "proved")


def test_many_repeated_columns_do_not_deepen_the_stack(rng, monkeypatch):
    depths, decide = [], Search.decide

    def recording(*arguments):
        depths.append(len(traceback.extract_stack()))
        return decide(*arguments)

    monkeypatch.setattr(Search, "decide", recording)
    A = rng.standard_normal((6, 3))[:, [0, 1] + [2] * 12]
    check(A, np.eye(14)[:2].sum(axis=0), "proved")
    assert len(depths) > 12 and max(depths) - min(depths) < 3


def test_nearly_repeated_columns_that_hide_a_rival_are_not_dismissed(rng):
    A, x = rng.standard_normal((6, 7)), np.array([1.0, 1, 0, 0, 0, 0, 0])
    A[:, 6] = A[:, 5] + 1e-10 * (A @ x)
    assert sc.certify_uniqueness(A, A @ x, x).verdict in ("refuted", "undecided")


def test_the_dirac_comb_is_the_classic_tie():
    A, x = sc.datasets.identity_hadamard(16), np.zeros(32)
    x[:4] = 1
    assert np.flatnonzero(check(A, x, "refuted").rival).tolist() == [16, 20, 24, 28]
    x[3] = 0
    check(A, x, "proved")


@pytest.mark.parametrize(("dtype", "slip"), [(np.float32, 2e-5), (np.float64, 1e-9)])
def test_an_inexact_fit_does_not_hide_a_rival(dtype, slip):
    A, x = sc.datasets.identity_hadamard(16).astype(dtype), np.zeros(32, dtype)
    x[:4] = 1
    y = A @ x
    x[0] += slip
    assert sc.certify_uniqueness(A, y, x).verdict == "refuted"


def test_a_tiny_coefficient_does_not_spoil_the_proof(rng):
    check(rng.standard_normal((8, 14)), np.array([1, 1e-12, 1] + 11 * [0]), "proved")


@pytest.mark.parametrize(
    "A", [sc.datasets.identity_hadamard(256), sc.datasets.gaussian_matrix(60, 40, random_state=0)]
)
def test_incoherent_or_independent_columns_need_no_search(A):
    check(A, 1.0 * (np.arange(A.shape[1]) < 15), "proved", node_limit=0)


def test_a_limit_leaves_it_undecided(rng):
    x = np.array(6 * [1.0] + 54 * [0])
    found = check(rng.standard_normal((14, 60)), x, "undecided", node_limit=5)
    assert "node_limit" in found.reason


def test_the_time_limit_ends_a_run_of_searches_that_need_no_nodes(monkeypatch, clock):
    def slow_search(*arguments, **options):
        clock.now += 1
        return Search(*arguments, **options)

    monkeypatch.setattr("sparsecert.guarantees._uniqueness.Search", slow_search)
    A, x, began = np.eye(30), np.ones(30), clock.now
    A[:, 29], x[29] = 0, 0
    monkeypatch.setattr("sparsecert.guarantees._uniqueness._independent_with", lambda *_: False)
    assert "time_limit" in check(A, x, "undecided", time_limit=3).reason
    assert clock.now - began == 3
    check(A, x, "proved", time_limit=30)


def test_reusing_the_lists_of_a_pass_counts_towards_the_limit(force_tiles, monkeypatch, clock):  # noqa: F811
    def slow_lists(*arguments, lists=Scan.lists):
        clock.now += 1
        return lists(*arguments)

    force_tiles()
    monkeypatch.setattr(Scan, "lists", slow_lists)
    monkeypatch.setattr("sparsecert.guarantees._uniqueness._independent_with", lambda *_: False)
    began = clock.now
    assert "time_limit" in check(np.eye(30), np.ones(30), "undecided", time_limit=3).reason
    assert clock.now - began == 1 + 3  # The first lists come with the pass.


def test_a_result_of_omp_in_single_precision():
    A = sc.datasets.gaussian_matrix(30, 50, random_state=0).astype(np.float32)
    y = A[:, 3] - 2 * A[:, 9] + A[:, 20]
    found = sc.certify_uniqueness(A, y, sc.omp(A, y, 3).coef)
    assert pickle.loads(pickle.dumps(found)).verdict == "proved"
    assert sc.certify_uniqueness(A, y, sc.omp(A, y, 2).coef).verdict == "not_applicable"


@pytest.mark.parametrize(
    ("y", "coef", "message"),
    [
        ([1, 0, 0], [1, 0], "y has 3 entries"),
        ([1, 0], [[1], [0]], "coef has shape"),
        ([1, 0], [np.nan, 0], "coef contains NaN"),
    ],
)
def test_bad_input(y, coef, message):
    with pytest.raises(ValueError, match=message):
        sc.certify_uniqueness(np.eye(2), y, coef)


@pytest.mark.parametrize("A", [np.eye(6), sc.datasets.gaussian_matrix(12, 16, random_state=0)])
@pytest.mark.parametrize(("dtype", "stray"), [(float, 1e-17), (float, 1e-9), (np.float32, 1e-5)])
def test_a_stray_coefficient_within_the_misfit_is_not_proved_sparsest(A, dtype, stray):
    A, x = A.astype(dtype), np.zeros(A.shape[1], dtype)
    x[:2] = 1
    y = A @ x
    x[4] = stray
    found = sc.certify_uniqueness(A, y, x)
    assert found.verdict == "refuted"
    assert np.flatnonzero(found.rival).tolist() == [0, 1]
