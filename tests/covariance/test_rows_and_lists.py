import numpy as np
import pytest

from sparsecert.covariance import RowCache, _lists, dense


@pytest.mark.parametrize("capacity", [0, 3, 8, 40])
def test_cached_rows_are_the_matrix_rows(rng, capacity):
    M = rng.normal(size=(20, 6))
    cache = RowCache(M.__getitem__, M.shape, M.dtype, 48 * capacity)
    store = cache.store
    for _ in range(100):
        index = rng.integers(20, size=rng.integers(6))
        assert np.array_equal(cache.rows(index, rng.permutation(20)[:4]), M[index])
        held = np.flatnonzero(cache.slot >= 0)
        assert np.array_equal(store[cache.slot[held]], M[held])
    assert len(held) == min(capacity, 20)


def test_the_rows_used_longest_ago_are_dropped():
    fetched = []
    cache = RowCache(lambda at: fetched.append(at.tolist()) or np.eye(9)[at], (9, 9), float, 0, 3)
    cache.hold(np.array([4]), likely=np.array([7, 2, 1]))
    for j in (4, 2, 5, 4, 2, 7):
        cache.hold(np.array([j]))
    assert fetched == [[2, 4, 7], [5], [7]]


@pytest.mark.parametrize("length", [1, 3, 12])
@pytest.mark.parametrize("count", [0, 2, 5])
def test_a_list_that_runs_out_still_bounds_its_row(rng, length, count):
    M = rng.normal(size=(12, 12))
    lists, among = dense(M + M.T).neighbours(length), np.arange(12) % 3 > 0
    magnitude = np.abs(M + M.T) * (1 - np.eye(12))
    squares = (-np.sort(-magnitude)[:, :count]) ** 2
    largest = -np.sort(-magnitude * among)[:, :count]
    assert (lists.sums(count, np.square) >= squares.sum(axis=1)).all()
    assert (lists.largest(count, among).magnitude >= largest).all()
    if length == 12:
        np.testing.assert_allclose(lists.sums(count, np.square), squares.sum(axis=1))
        np.testing.assert_allclose(lists.largest(count, among).magnitude, largest)


@pytest.mark.parametrize("error", [0.0, 0.01])
def test_keys_cover_their_entries_whether_packed_or_selected(rng, error):
    entries, mask = rng.normal(size=(1, 200)), _lists.index_mask(200)
    packed = _lists.pack(_lists.ceilings(entries, error), np.arange(200), mask)
    lists = _lists.unpack(packed, mask)
    assert (lists.magnitude >= np.abs(entries[0, lists.index]) + error).all()
    selected = _lists.of_rows(entries, error, np.array([0]), 20)
    assert np.array_equal(selected, np.sort(packed[:, 1:])[:, -20:])
