"""The hash of the training values."""

import anndata
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sparsecert.models import _training
from sparsecert.models._training import describe_training, hash_values

X = np.random.default_rng(0).integers(-2, 3, (23, 7)).astype(float)


def mapped(values, folder):
    np.save(folder / "X.npy", values)
    return np.load(folder / "X.npy", mmap_mode="r")


def test_every_container_of_the_same_values_has_one_hash(tmp_path, monkeypatch):
    frame = pd.DataFrame(X).add_prefix("v")
    halves = sparse.coo_array(X / 2)
    twice = sparse.coo_array((np.tile(halves.data, 2), np.tile(halves.coords, 2)), shape=X.shape)
    same = [X.tolist(), X.astype(np.int8), np.asfortranarray(X), -(0 - X), mapped(X, tmp_path)]
    same += [frame, frame.astype("Int64"), frame.astype(object), dd.from_pandas(frame, 3)]
    same += [sparse.csc_array(X), twice, anndata.AnnData(X), da.from_array(X, (5, 3))]
    same += [da.from_array(sparse.csr_array(X), (9, 7), asarray=False)]
    same += [pytest.importorskip("polars").DataFrame(X, orient="row")]
    same += [pytest.importorskip("pyarrow").table(frame)]
    expected = describe_training(X)
    assert expected.n_samples == 23
    for strip in (2**15, 1, 10):
        monkeypatch.setattr(_training, "_STRIP_ENTRIES", strip)
        assert [describe_training(values) for values in same] == [expected] * len(same)


def test_any_change_gives_another_hash():
    flipped, nudged = X.copy(), X.copy()
    flipped[np.flatnonzero(X[:, 0])[:2], 0] *= -1
    nudged[5, 5] = np.nextafter(X[5, 5], 9)
    others = [X, flipped, nudged, X[::-1], X[:, ::-1], X.T, np.vstack([X, 0 * X[0]])]
    hashes = [*map(hash_values, others), hash_values(X, X[:, 0]), hash_values(X, None, X[:, 0])]
    assert len(set(hashes)) == len(hashes)


def test_gaps_factors_and_targets_count_however_they_are_held():
    gappy = np.where(X == 0, np.nan, X)
    assert hash_values(gappy) == hash_values(-(-1 * gappy)) == hash_values(np.ma.masked_equal(X, 0))
    frame = pd.DataFrame({"x": X[:4, 0], "kind": ["b", "a", None, "b"], "ok": [True, False] * 2})
    y = ["yes", "no", "no", "yes"]
    as_read = frame.astype({"kind": "category", "ok": str})
    assert hash_values(frame, y) == hash_values(as_read, pd.Series(y, dtype="category"))
    assert hash_values(frame, y) != hash_values(frame.assign(kind=["b", "a", None, "a"]), y)
    assert hash_values(X, X[:, 0]) == hash_values(X, pd.DataFrame(X[:, :1]))
