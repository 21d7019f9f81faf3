import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import sparsecert as sc
from sparsecert.pursuit.gram import _form as _gram_form
from tests.pursuit.omp_oracles import draw


@pytest.fixture
def problem(rng):
    return draw(rng, (12, 40)), draw(rng, (12, 100))


def test_uneven_chunks_give_the_same_answer_from_one_gram_matrix(problem, monkeypatch):
    A, Y = problem
    expected = sc.omp(A, Y, max_residual=1, keep_path=True)
    built, build = [], _gram_form._build_tables
    monkeypatch.setattr(_gram_form, "_build_tables", lambda *a: built.append(1) or build(*a))
    lazy = da.from_array(Y, chunks=((5, 7), (1, 60, 0, 39)))
    result = sc.omp(A, lazy, max_residual=1, keep_path=True)
    np.testing.assert_array_equal(result.support, expected.support)
    np.testing.assert_allclose(result.coef_path(99), expected.coef_path(99))
    assert built == [1]


def test_masks_progress_and_the_users_scheduler(problem, rng):
    A, Y = problem
    seen, graphs = rng.random(Y.shape) < 0.8, []
    lazy = da.from_array(np.where(seen, Y, np.nan), chunks=(12, 2))
    with dask.config.set(scheduler=lambda *a, **k: graphs.append(1) or dask.get(*a, **k)):
        result = sc.omp(A, lazy, 3, observed=seen, progress=True)
    np.testing.assert_allclose(result.coef, sc.omp(A, Y, 3, observed=seen).coef)
    assert graphs


def test_limits_for_each_signal_and_either_kind_of_mask(problem, rng):
    A, Y = problem
    lazy, seen = da.from_array(Y, chunks=(12, 30)), rng.random(Y.shape) < 0.8
    limits = {"n_nonzero": rng.integers(1, 6, 100), "max_residual": 2 * rng.random(100)}
    for observed in (seen[:, 0], da.from_array(seen, chunks=7)):
        expected = sc.omp(A, Y, observed=np.asarray(observed), **limits).coef
        np.testing.assert_allclose(sc.omp(A, lazy, observed=observed, **limits).coef, expected)
    assert set(sc.omp(A, lazy, time_limit=0).stop) == {"time_limit"}
    with pytest.raises(ValueError, match="callback cannot follow a Dask array"):
        sc.omp(A, lazy, callback=print)


def test_errors_are_the_usual_ones(problem):
    A, Y = problem
    with pytest.raises(ValueError, match="A has 12 rows"):
        sc.omp(A, da.zeros((5, 9)))
    with pytest.raises(ValueError, match="n_nonzero=41"):
        sc.omp(A, da.from_array(Y), 41)
    Y[3, 57] = np.nan
    with pytest.raises(ValueError, match=r"y\[:, 50:100\] contains NaN at index \[3, 7\]"):
        sc.omp(A, da.from_array(Y, chunks=50), 2)


def test_on_a_cluster_of_worker_processes(problem):
    A, Y = problem
    expected = sc.omp(A, Y, 4)  # Also fills the cache of compiled code that the workers read.
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        result = sc.omp(A, da.from_array(Y, chunks=(12, 25)), 4)
    np.testing.assert_allclose(result.coef, expected.coef)
