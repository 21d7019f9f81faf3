"""Sparse, memory-mapped and Dask input give the dense answer, and are never made dense whole."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import sparsecert as sc

KINDS = ["sparse", "memmap", "dask"]


def counts(rng, n_samples, n_features):
    """Return sparse counts in which columns 0 to 3, and less so 4 to 7, rise together."""
    X = (rng.random((n_samples, n_features)) < 0.02).astype(np.float32)
    X[:, :4] += rng.poisson(3, (n_samples, 1)) * (rng.random((n_samples, 1)) < 0.3)
    X[:, 4:8] += rng.poisson(2, (n_samples, 1)) * (rng.random((n_samples, 1)) < 0.3)
    return X


def stored_as(kind, X, folder):
    if kind == "sparse":
        return sparse.csr_array(X)
    np.save(folder / "X.npy", X)
    mapped = np.load(folder / "X.npy", mmap_mode="r")
    if kind == "memmap":
        return mapped
    return da.from_array(mapped, chunks=(len(X) // 3 + 7, X.shape[1] // 4 + 3))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("deflation", ["schur", "disjoint"])
def test_estimators_give_the_dense_answer(rng, tmp_path, kind, deflation):
    X = counts(rng, 200, 40)
    other = stored_as(kind, X, tmp_path)
    plain, model = (
        sc.SparsePCACV(2, [2, 4], 2, deflation=deflation, exclude=[9]).fit(data)
        for data in (X, other)
    )
    assert_allclose(model.cross_validation_.scores, plain.cross_validation_.scores)
    assert_allclose(model.components_, plain.components_, atol=1e-9)
    assert_allclose(model.pca_variance_ratio_, plain.pca_variance_ratio_, rtol=1e-5)
    assert_allclose(model.transform(other), plain.transform(X), atol=1e-9)
    assert model.score(other) == pytest.approx(plain.score(X))


@pytest.mark.parametrize("kind", KINDS)
def test_functions_give_the_dense_answer(rng, tmp_path, kind):
    X = counts(rng, 200, 40)
    other = stored_as(kind, X, tmp_path)
    for options in (
        {"scale": True, "exclude": np.flatnonzero(~X.any(axis=0))},
        {"objective": "regression"},
    ):
        plain, path = (sc.sparse_pca_path(data, [2, 4], **options) for data in (X, other))
        assert_allclose([c.variance for c in path], [c.variance for c in plain])
        assert {c.certificate.status for c in path} == {"optimal"}
    plain, found = (sc.selection_frequency(data, 4, n_resamples=2) for data in (X, other))
    assert_array_equal(found.frequency, plain.frequency)


@pytest.mark.parametrize("kind", KINDS)
def test_wide_input_is_never_held_whole(rng, tmp_path, kind):
    X = counts(rng, 2000, 4000).astype(float)
    other = stored_as(kind, X, tmp_path)
    model = sc.SparsePCACV(
        2, [4], 2, deflation="schur", compare_pca=False, memory_limit="60MB", n_threads=1
    )
    model.fit(other[:100, :400])  # Compiling and importing take memory of their own.
    tracemalloc.start()
    try:
        model.fit(other).score(other)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes
    assert np.isnan(model.pca_variance_ratio_).all()
    assert model.results_[0].support.tolist() == [0, 1, 2, 3]
    assert {proof.status for proof in model.certificates_} == {"optimal"}
