"""A call leaves BLAS's thread counts, and the right to set them, as it found them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import threadpoolctl

import sparsecert as sc
from sparsecert.runtime import _blas
from sparsecert.runtime._threads import workers


def counts():
    pools = threadpoolctl.threadpool_info()
    return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    """Set two threads, and let go of threadpoolctl, as in a process that never used it."""
    found = [(each, each.get_num_threads()) for each in _blas._libraries().lib_controllers]
    _blas._apply([(library, 2) for library, _ in found])
    yield
    _blas._apply(found)


def test_another_thread_can_set_a_limit_after_a_call(two_blas_threads, rng):
    def limited():
        with threadpoolctl.threadpool_limits(1):
            return counts()

    sc.sparse_pca(rng.normal(size=(20, 6)), 2)
    assert counts() == {2}
    with ThreadPoolExecutor(1) as other:
        assert other.submit(limited).result() == {1}


def test_the_last_of_two_overlapping_calls_lifts_the_limit(two_blas_threads):
    with ThreadPoolExecutor(1) as other:
        with _blas.serial_blas:
            other.submit(_blas.serial_blas.__enter__).result()
        assert other.submit(counts).result() == {1}
        other.submit(_blas.serial_blas.__exit__).result()
    assert counts() == {2}


class OpenMPBlas(threading.local):
    """A library whose limit holds for the calling thread only."""

    internal_api, threading_layer, n_threads = "openblas", "openmp", 4

    def get_num_threads(self):
        return self.n_threads

    def set_num_threads(self, n_threads):
        self.n_threads = n_threads


def test_a_limit_for_each_thread_reaches_the_workers_and_is_lifted_by_each_caller(monkeypatch):
    library = OpenMPBlas()
    _blas._no_libraries()
    monkeypatch.setattr(_blas, "_libraries", lambda: SimpleNamespace(lib_controllers=[library]))
    with ThreadPoolExecutor(1) as other:
        with workers(2) as pool:
            assert set(pool.map(lambda _: library.n_threads, range(8))) == {1}
            other.submit(_blas.serial_blas.__enter__).result()
        assert library.n_threads == 4
        assert other.submit(library.get_num_threads).result() == 1
        other.submit(_blas.serial_blas.__exit__).result()
        assert other.submit(library.get_num_threads).result() == 4
