"""sparse_eigenvalue as users call it."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest

import sparsecert as sc
from tests.search.oracles import KINDS, draw, maximum


def noise(size, n_samples=40, seed=0):
    return np.corrcoef(np.random.default_rng(seed).normal(size=(size, n_samples)))


@pytest.mark.parametrize("kind", KINDS)
def test_smallest_matches_enumeration(kind):
    for seed in range(5):
        M, k, _ = draw(kind, seed)
        before, truth = M.copy(), -maximum(-M, k)
        found = sc.sparse_eigenvalue(M, k, which="smallest")
        certificate = found.certificate
        assert certificate.status == "optimal"
        assert certificate.lower == certificate.bound <= truth
        assert certificate.value == pytest.approx(truth, rel=1e-6, abs=1e-11 * np.abs(M).max())
        attained = np.vdot(found.vector, M @ found.vector)
        assert abs(attained - certificate.value) <= 1e-13 * np.abs(M).max()
        assert np.array_equal(M, before)


def test_a_tridiagonal_matrix_has_its_closed_form():
    M = np.eye(60, k=1) + np.eye(60, k=-1)
    certificate = sc.sparse_eigenvalue(M, 7).certificate
    assert certificate.status == "optimal"
    assert certificate.value == pytest.approx(2 * np.cos(np.pi / 8))


@pytest.mark.parametrize(("entry", "value"), [(0, 0), (1, 6), (-1, 0)])
def test_constant_matrices(entry, value):
    certificate = sc.sparse_eigenvalue(np.full((40, 40), entry), 6).certificate
    assert certificate.value == pytest.approx(value, abs=1e-12)
    assert certificate.status == "optimal"


def test_include_exclude_and_start():
    M = noise(12)
    found = sc.sparse_eigenvalue(M, 4, include=[5], exclude=[0, 1], start=[1, 2, 3])
    assert found.certificate.value == pytest.approx(maximum(M[2:, 2:], 4, [3]))
    assert 5 in found.support
    assert found.support.min() >= 2


def test_threads_do_not_change_the_course_of_a_search():
    M = noise(100)
    one, *others = (sc.sparse_eigenvalue(M, 5, which="smallest", n_threads=n) for n in (1, 2, 5))
    assert one.certificate.n_nodes > 1000
    for other in others:
        assert np.array_equal(one.support, other.support)
        assert one.certificate.n_nodes == other.certificate.n_nodes


def test_calls_from_several_threads_and_processes():
    matrices = [noise(40, seed=seed) for seed in range(4)]
    alone = [sc.sparse_eigenvalue(M, 5).support.tolist() for M in matrices]
    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(lambda M: sc.sparse_eigenvalue(M, 5), matrices))
    spawned = joblib.Parallel(2)(joblib.delayed(sc.sparse_eigenvalue)(M, 5) for M in matrices)
    assert [each.support.tolist() for each in threaded + spawned] == alone * 2


def test_each_limit_has_its_status_and_a_narrowing_history():
    M = noise(200)
    seen = []
    stopped = sc.sparse_eigenvalue(M, 25, callback=lambda now: seen.append(now) or len(seen) > 25)
    assert stopped.certificate.status == "stopped"
    _, lower, upper = np.array(stopped.certificate.history).T
    assert (np.diff(lower) >= 0).all()
    assert (np.diff(upper) <= 0).all()
    assert upper[-1] < upper[0]
    assert sc.sparse_eigenvalue(M, 25, time_limit=0).certificate.status == "time_limit"
    assert sc.sparse_eigenvalue(M, 25, node_limit=5).certificate.status == "node_limit"
    assert sc.sparse_eigenvalue(M, 25, gap_tol=0.9).certificate.status == "optimal"


def test_the_result_is_frozen_and_pickles():
    found = pickle.loads(pickle.dumps(sc.sparse_eigenvalue(noise(8), 3)))
    with pytest.raises(ValueError, match="read-only"):
        found.vector[0] = 1
    assert found.vector[np.argmax(np.abs(found.vector))] > 0
    assert "optimal" in repr(found)


@pytest.mark.parametrize(
    ("M", "k", "options", "message"),
    [
        ([[1, np.nan], [np.nan, 1]], 1, {}, "M .*NaN"),
        ([[1, 0], [0, np.inf]], 1, {}, "M .*inf"),
        ([[1, 2], [0, 1]], 1, {}, "M .*symmetric"),
        (np.ones((2, 3)), 1, {}, "M .*square"),
        (np.empty((0, 0)), 1, {}, "M is empty"),
        (np.eye(3), 0, {}, "k=0 .*at least 1"),
        (np.eye(3), 4, {}, "k=4 .*at most 3"),
        (np.eye(3), 2.5, {}, "k must be an integer"),
        (np.eye(3), 1, {"which": "middle"}, "which="),
        (np.eye(3), 1, {"include": [3]}, "include holds position 3"),
        (np.eye(3), 1, {"include": [0], "exclude": [0]}, "include and exclude"),
        (np.eye(3), 1, {"time_limit": -1}, "time_limit="),
        (np.eye(3), 1, {"gap_tol": np.nan}, "gap_tol="),
        (np.eye(3) * 1e300, 1, {}, "rescale"),
    ],
)
def test_bad_input_names_the_argument(M, k, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sc.sparse_eigenvalue(M, k, **options)


def test_one_giant_variable_does_not_pass_real_differences_off_as_rounding():
    M = noise(12)
    M[0, 0] = 1e12
    certificate = sc.sparse_eigenvalue(M, 4, which="smallest").certificate
    assert certificate.status == "precision"
    assert certificate.gap > 1e-3
    assert sc.sparse_eigenvalue(M, 4, which="smallest", exclude=[0]).certificate.status == "optimal"
