import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from tests.covariance.oracles import build, check_contract, exact_covariance, mixed_data
from tests.soak.exact import pairwise_covariance

KINDS = {
    "array": np.asarray,
    "masked": np.ma.masked_invalid,
    "nullable": lambda X: pd.DataFrame(X).astype("Float64"),
    "sparse": sparse.csr_array,
    "dask": lambda X: da.from_array(X, chunks=(70, 10)).map_blocks(sparse.csr_array),
}


def with_gaps(rng, X):
    return np.where(rng.random(X.shape) < 0.3 * rng.random(X.shape[1]), np.nan, X)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["mean", "median"])
def test_gaps_are_filled_on_the_way(rng, force_tiles, kind, method):
    force_tiles(form=kind == "masked", side=12)
    X = with_gaps(rng, mixed_data(rng))
    before = X.copy()
    covariance = build(KINDS[kind](X), missing=method, scale=True)
    gaps = covariance.missing
    assert_allclose(gaps.fill, getattr(np, f"nan{method}")(X, axis=0), rtol=1e-14, atol=1e-15)
    assert gaps.counts.tolist() == np.isnan(X).sum(axis=0).tolist()
    assert np.flatnonzero(covariance.constant).tolist() == [2, 5]
    filled = np.where(np.isnan(X), gaps.fill, X)
    check_contract(covariance.matrix, exact_covariance(filled, scale=True))
    np.testing.assert_array_equal(X, before)


@pytest.mark.parametrize("kind", ["array", "sparse", "dask"])
@pytest.mark.parametrize(("center", "scale"), [(True, False), (True, True), (False, True)])
def test_pairwise(rng, force_tiles, kind, center, scale):
    force_tiles(side=16, can_form=True)
    X = with_gaps(rng, np.delete(mixed_data(rng), [2, 5], axis=1))
    covariance = build(KINDS[kind](X), missing="pairwise", center=center, scale=scale)
    check_contract(covariance.matrix, pairwise_covariance(X, center, scale))
    assert not covariance.matrix.semidefinite
    assert_allclose(covariance.mean, center * np.nanmean(X, axis=0))


def test_pairwise_is_what_pandas_computes(rng):
    X = with_gaps(rng, rng.normal(size=(40, 5)).astype(np.float32))
    X[:, 3] = X[:, 3] * 0 + 0.1
    block = build(X, missing="pairwise").matrix.block(np.arange(5))
    assert_allclose(block, pd.DataFrame(X).astype(float).cov(), atol=1e-14)
    assert build(X, missing="pairwise", scale=True).constant.tolist() == [0, 0, 0, 1, 0]


@pytest.mark.parametrize("method", ["mean", "median", "pairwise"])
def test_what_cannot_be_mended_is_named(rng, method):
    X = with_gaps(rng, rng.normal(size=(30, 4)))
    for value, message in [(np.nan, "no values at all"), (np.inf, "infinity"), (1e308, "square")]:
        with pytest.raises(ValueError, match=f"{message}.* in column 2;"):
            build(
                np.where(np.arange(4) == 2, value * (1 - np.arange(30) / 99)[:, None], X),
                missing=method,
            )
    with pytest.raises(ValueError, match="needs samples"):
        build(np.eye(3), precomputed=True, missing=method)


def test_pairwise_needs_overlap_and_room(rng):
    X = rng.normal(size=(30, 900))
    X[:15, 1] = X[14:, 3] = np.nan
    with pytest.raises(ValueError, match="fewer than 2 samples in common in columns 1, 3;"):
        build(X[:, :5], missing="pairwise")
    with pytest.raises(MemoryError, match=r"6\.5 MB.*missing='mean'"):
        build(X, missing="pairwise", memory_limit="8MB")
    for method in ("median", "pairwise"):  # A resample must do with what it has.
        part = build(X[:, :5], missing=method, rows=np.arange(15), scale=True)
        assert part.constant.tolist() == [0, 1, 0, 0, 0]
