import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sparsecert.branching._budget import Budget
from sparsecert.covariance import _summaries, dense, leading_eigenvalues, scores, squared_norm
from tests.covariance.oracles import build, mixed_data


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize("n_samples", [1, 150])
def test_scores_and_squared_norm(rng, monkeypatch, convert, n_samples):
    monkeypatch.setattr("sparsecert.covariance.passes._plan._LARGEST_SIDE", 6)
    X = mixed_data(rng)
    mean, scale, X = X.mean(axis=0), rng.uniform(1, 2, 23), X[:n_samples]
    loadings = rng.normal(size=(3, 23)) * (np.arange(23) % 2)
    Z = (X - mean) / scale
    assert squared_norm(convert(X), mean, scale, Budget()) == pytest.approx((Z**2).sum(), rel=1e-12)
    X[0, 4] = np.nan  # No loading reads this column.
    np.testing.assert_allclose(scores(convert(X), loadings, mean, scale, Budget()), Z @ loadings.T)
    X[0, 11] = np.nan
    with pytest.raises(ValueError, match="NaN in column 11;"):
        scores(convert(X), loadings, mean, scale, Budget())
    with pytest.raises(ValueError, match="NaN in columns 4, 11;"):
        squared_norm(convert(X), mean, scale, Budget())
    with pytest.raises(ValueError, match="22 columns; pass the 23"):
        scores(convert(X[:, 1:]), loadings, mean, scale, Budget())


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("direct_size", [0, 100])
def test_leading_eigenvalues(rng, force_tiles, monkeypatch, convert, direct_size):
    force_tiles(side=12)
    monkeypatch.setattr(_summaries, "_DIRECT_SIZE", direct_size)
    X = 1e-12 * mixed_data(rng)
    expected = np.linalg.eigvalsh(np.cov(X.T))[:-4:-1]
    np.testing.assert_allclose(leading_eigenvalues(build(convert(X)).matrix, 3), expected, 1e-6)
    assert not leading_eigenvalues(dense(np.zeros((20, 20))), 2).any()
