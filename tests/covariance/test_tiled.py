import _thread
import re
import time
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from sparsecert.branching._budget import Budget
from sparsecert.covariance import build_covariance
from sparsecert.covariance.passes import _product, _terms
from sparsecert.runtime._memory import parse_limit
from tests.covariance.oracles import (
    build,
    check_contract,
    check_lists,
    exact_covariance,
    mixed_data,
)


@pytest.mark.parametrize("low, high", [(0, 0), (-12, 12), (-130, -100), (100, 140), (-45, 40)])
def test_single_precision_bounds_hold_at_any_scale(rng, force_tiles, tiles, low, high):
    force_tiles(side=40)
    X = (rng.normal(size=(400, 90)) + 0.7) * 10 ** rng.uniform(low, high, 90)
    X[::2] *= 1e-30  # These entries underflow in single precision even after scaling.
    truth = exact_covariance(X)
    matrix = build(X).matrix
    lists = matrix.neighbours(90)
    check_lists(lists, truth)
    assert {dtype for dtype, _ in tiles} == {np.dtype(np.float32)}
    # The allowance is relative to the two variables concerned, not to the largest of all.
    spread = np.sqrt(truth.diagonal())
    index, magnitude = lists.index[:, :-1], lists.magnitude[:, :-1]
    excess = magnitude - np.take_along_axis(np.abs(truth), index, axis=1)
    assert (excess <= 1e-4 * spread[:, None] * spread[index]).all()


def test_bounds_cover_rounding_that_all_falls_one_way(force_tiles):
    force_tiles(side=640)
    # Beside the first product, single precision drops every one of the others.
    X = np.full((2560, 3), 2.0**-12.1)
    X[0] = 1
    check_lists(build(X, center=False).matrix.neighbours(2), exact_covariance(X, center=False))


@pytest.mark.parametrize("side", [33, 70, 200])
@pytest.mark.parametrize("levels", [2, 1000])  # Two levels give ties everywhere.
def test_lists_are_the_largest_entries_on_any_threads(rng, force_tiles, side, levels):
    force_tiles(side=side, longest_list=6)
    X = rng.integers(0, levels, size=(12, 200)) / levels
    truth = np.abs(np.cov(X.T)) * (1 - np.eye(200))
    one, three = (build(X, n_threads=n).matrix.neighbours(6) for n in (1, 3))
    np.testing.assert_allclose(one.magnitude, np.sort(truth, axis=1)[:, :-7:-1], atol=1e-5)
    assert np.array_equal(one.index, three.index)
    assert np.array_equal(one.magnitude, three.magnitude)


@pytest.mark.parametrize("cache_bytes", [0, 600, 1e6])
def test_shortest_lists_and_any_cache(rng, force_tiles, cache_bytes):
    force_tiles(longest_list=1, cache_bytes=cache_bytes)
    X = mixed_data(rng)
    check_contract(build(X).matrix, exact_covariance(X), length=9)


def test_the_pass_is_lazy_and_repeats_no_pair(rng, force_tiles, tiles):
    force_tiles(side=10, longest_list=2)
    X = rng.normal(size=(20, 60))
    matrix, truth = build(X).matrix, exact_covariance(X)
    assert not tiles
    for kept, n_tiles in ((np.arange(0, 60, 3), 3), (np.arange(60), 21), (np.arange(9), 21)):
        check_lists(matrix.restrict(kept).neighbours(2), truth[np.ix_(kept, kept)])
        assert len(tiles) == n_tiles


def test_a_small_submatrix_is_formed_once_instead(rng, force_tiles, tiles):
    force_tiles(side=60, form_up_to=20)
    X, kept = rng.normal(size=(20, 60)), np.arange(0, 60, 3)
    matrix, truth = build(X).matrix, exact_covariance(X)
    check_contract(matrix.restrict(kept), truth[np.ix_(kept, kept)])
    assert tiles == [(np.float64, 400)]
    check_contract(matrix, truth)


def test_rows_are_cached_and_then_the_matrix_is_formed(rng, force_tiles, tiles):
    force_tiles(side=100, can_form=True)
    X = rng.normal(size=(20, 100))
    matrix = build(X).matrix
    matrix.rows(np.array([4, 7]))
    matrix.rows(np.array([7]))
    matrix.rows(np.array([7, 4]), np.array([4, 9]))
    assert len(tiles) == 1
    for i in range(100):
        matrix.rows(np.array([i]))
    assert len(tiles) < 10
    check_contract(matrix, exact_covariance(X))


def test_forming_the_matrix_frees_the_cached_rows(rng, force_tiles):
    whole = 8 * 400**2
    force_tiles(side=100, can_form=True, cache_bytes=whole)
    X = rng.normal(size=(20, 400))
    tracemalloc.start()
    try:
        matrix = build(X).matrix
        before = tracemalloc.get_traced_memory()[0]
        for i in range(400):
            matrix.rows(np.array([i]))
        assert tracemalloc.get_traced_memory()[0] - before < whole / 2
    finally:
        tracemalloc.stop()


def test_the_pass_is_off_the_clock_and_shows_progress(rng, force_tiles, monkeypatch, capsys):
    force_tiles()
    product, shown = _terms.product, []
    monkeypatch.setattr(_terms, "product", lambda *a: time.sleep(0.03) or product(*a))
    monkeypatch.setattr("sparsecert.messages._progress._QUIET_SECONDS", 0)
    monkeypatch.setattr("rich.progress.Progress.update", lambda *_, **k: shown.append(k["note"]))
    budget = Budget(progress=True, n_threads=1)
    options = {"precomputed": False, "center": True, "scale": False}
    matrix = build_covariance(rng.normal(size=(9, 28)), budget=budget, **options).matrix
    before = budget.elapsed
    matrix.neighbours(2)
    assert budget.elapsed - before < 10 * 0.03
    assert shown == [f"{done} of 10 tiles" for done in range(1, 11)]
    assert not capsys.readouterr().out


@pytest.mark.parametrize("shape", [(9, 700), (6400, 70)])
def test_ctrl_c_stops_the_pass_between_pieces(rng, force_tiles, monkeypatch, shape):
    force_tiles()
    matrix, product, calls = build(rng.normal(size=shape)).matrix, _terms.product, []

    def slow(*arguments):
        calls.append(None)
        if len(calls) == 3:
            _thread.interrupt_main()
        time.sleep(0.005)
        return product(*arguments)

    monkeypatch.setattr(_terms, "product", slow)
    with pytest.raises(KeyboardInterrupt):
        matrix.neighbours(2)
    assert len(calls) < 500  # Of more than 5,000.


@pytest.mark.parametrize(
    ("text", "amount"),
    [("2GB", 2e9), ("1.5 gb", 1.5e9), ("512MiB", 2**29), ("3k", 3e3), ("1e6", 1e6), (7, 7)],
)
def test_memory_limit_is_read(text, amount):
    assert parse_limit(text) == amount


@pytest.mark.parametrize("limit", ["lots", "", "2 parsecs", -1, 0, np.nan, True, [1]])
def test_bad_memory_limit(limit):
    with pytest.raises(ValueError, match=r"memory_limit=.*2GB"):
        build(np.eye(3), precomputed=True, memory_limit=limit)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_small_limit_is_refused_at_once_with_an_amount_that_does(rng, monkeypatch, convert):
    X = convert(rng.normal(size=(30, 400)))
    with monkeypatch.context() as patch, pytest.raises(MemoryError, match="memory_limit") as caught:
        patch.setattr(_product.Samples, "cut", None)  # The data is not even read.
        build(X, memory_limit="10kB")
    needed = re.search(r"needs (\S+ \S+),", str(caught.value))[1]
    assert not build(X, memory_limit=needed).matrix.in_memory


@pytest.mark.parametrize("convert", [np.float32, sparse.csr_array])
def test_memory_limit_is_kept(rng, convert):
    X = convert((rng.random((150, 1500)) < 0.02) + 0.0)
    build(X[:, :600], memory_limit="2MB").matrix.neighbours(4)  # Compiles.
    tracemalloc.start()
    try:
        matrix = build(X, memory_limit="6MB").matrix
        matrix.neighbours(32)
        for first in range(0, 320, 64):
            matrix.rows(np.arange(first, first + 64))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak + matrix.spare_bytes < 6e6


def test_wide_data_is_not_formed_and_narrow_data_is():
    assert not build(np.eye(2, 5000)).matrix.in_memory
    assert build(np.eye(5000, 20)).matrix.in_memory
