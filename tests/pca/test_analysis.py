"""Components that differ, data with gaps, and AnnData."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils import estimator_checks

import sparsecert as sc
from tests.pca.oracles import ranked_supports, table
from tests.soak.exact import deflated


def broad_and_narrow(rng):
    """Return nine copies of one factor, and three of a weaker one."""
    factors = rng.standard_normal((200, 2)) * [2, 1]
    return np.repeat(factors, [9, 3], axis=1) + 0.3 * rng.standard_normal((200, 12))


@pytest.mark.parametrize("deflation", ["projection", "disjoint"])
def test_near_copies_are_named_and_counted_once(rng, deflation):
    X = broad_and_narrow(rng)
    with pytest.warns(UserWarning, match=r"1 and 2 are near copies.*0\.99.*deflation='schur'"):
        model = sc.SparsePCA(2, 3, deflation=deflation).fit(X)
    T = model.transform(X)
    assert_allclose(model.score_correlation_, np.corrcoef(T.T))
    adjusted = np.linalg.qr(T)[1].diagonal() ** 2 / 199
    assert_allclose(model.adjusted_variance_ratio_, adjusted / X.var(axis=0, ddof=1).sum())


def test_the_default_finds_the_second_factor_and_proves_its_adjusted_variance(rng):
    X = broad_and_narrow(rng)
    with warnings.catch_warnings(action="error"):
        model = sc.SparsePCA(2, 3).fit(X)
        chosen = sc.SparsePCACV(2, [3], 2).fit(X)
    assert model.results_[1].support.tolist() == [9, 10, 11]
    assert_array_equal(chosen.components_, model.components_)
    assert_array_equal(sc.selection_frequency(X, 3, n_components=2, n_resamples=3).frequency[9:], 1)
    values = np.array([proof.value for proof in model.certificates_])
    assert_allclose(model.adjusted_variance_ratio_, values / X.var(axis=0, ddof=1).sum())


@pytest.mark.parametrize("kind", ["few samples", "dependent columns", "sparse"])
@pytest.mark.parametrize("options", [{}, {"positive": True}, {"objective": "regression"}])
def test_components_past_the_rank_are_proved_to_add_nothing(rng, kind, options):
    X = rng.standard_normal((30, 3)) @ rng.standard_normal((3, 8))
    X = 1e4 + rng.standard_normal((4, 8)) if kind == "few samples" else X
    with pytest.warns(UserWarning, match="predict all of components 4, 5"):
        model = sc.SparsePCA(5, 3, **options).fit(sparse.csr_array(X) if kind == "sparse" else X)
    assert_array_equal(model.adjusted_variance_ratio_[3:], 0)
    assert all(proof.bound < 1e-8 for proof in model.certificates_[3:])
    assert {proof.status for proof in model.certificates_} == {"optimal"}
    assert np.isfinite(model.score_correlation_).all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("objective", ["variance", "regression"])
@pytest.mark.parametrize("digits", [6, 17])
def test_a_covariance_past_its_rank_gives_bounds_as_small_as_its_rounding(rng, objective, digits):
    G = np.corrcoef(rng.standard_normal((8, 4))).round(digits)
    model = sc.SparsePCA(5, 3, precomputed=True, objective=objective).fit(G)
    assert max(proof.gap for proof in model.certificates_[:3]) < 1e-5
    assert max(proof.bound for proof in model.certificates_[3:]) < max(1e-9, 1e3 * 0.1**digits)


def gappy(rng, share=0.2, **shape):
    X = table(rng, **shape)
    return X.mask(rng.random(X.shape) < share)


@pytest.mark.parametrize("method", ["mean", "median"])
def test_filling_equals_filling_first(rng, method):
    X = gappy(rng)
    X["h"] = rng.standard_normal(60) * 9
    fill, options = getattr(X, method)(), {"scale": True, "deflation": "schur"}
    plain = sc.SparsePCA(2, 8, **options).fit(X.fillna(fill))
    model = sc.SparsePCA(2, 8, missing=method, **options).fit(X)
    assert_allclose(model.components_, plain.components_, atol=1e-9)
    new = gappy(rng)  # It has gaps in a column that had none.
    assert_allclose(model.transform(new), plain.transform(new.fillna(fill)))
    assert model.score(new) == pytest.approx(plain.score(new.fillna(fill)))
    assert model.missing_.n_missing == X.isna().sum().sum()
    assert f"in 7 variables: filled with the variable's {method}" in repr(model.results_[0])
    assert plain.missing_ is None


@pytest.mark.parametrize("deflation", ["projection", "schur"])
@pytest.mark.parametrize("node_limit", [None, 0])
def test_bounds_hold_on_an_indefinite_pairwise_covariance(rng, deflation, node_limit):
    X = gappy(rng, 0.45, n_samples=30, n_features=10)
    options = {"deflation": deflation, "node_limit": node_limit, "missing": "pairwise"}
    with pytest.warns(UserWarning) as caught:
        model = sc.SparsePCA(3, 4, **options).fit(X)
    assert any("is indefinite" in str(each.message) for each in caught)
    G = X.cov().to_numpy()
    for c in model.results_:
        best = ranked_supports(G, 4)[0][0]
        assert c.certificate.value <= best * (1 + 1e-12) <= c.certificate.bound * (1 + 1e-12)
        assert node_limit == 0 or c.certificate.value == pytest.approx(best)
        G = deflated(G, c.loadings, deflation).astype(float)
    assert_allclose(model.transform(X), (X - X.mean()).fillna(0) @ model.components_.T, atol=1e-12)


@pytest.mark.filterwarnings("ignore:Cross-validation chose")
@pytest.mark.parametrize("method", ["median", "pairwise"])
def test_resamples_deal_with_their_own_gaps(rng, method):
    X, u = sc.datasets.spiked_model(400, 8, 3, strength=4, loadings="equal", random_state=0)
    X[rng.random(X.shape) < 0.1] = np.nan
    selection = sc.selection_frequency(X, 3, n_resamples=4, missing=method)
    assert_array_equal(selection.frequency, u != 0)
    assert selection.missing.method == method
    assert sc.SparsePCACV(1, [1, 3, 6], missing=method).fit(X).n_nonzero_ == 3


def test_gaps_are_refused_with_the_remedy_unless_asked_for(rng):
    with pytest.raises(ValueError, match=r"NaN in.*missing='mean'"):
        sc.sparse_pca(gappy(rng), 2)
    with pytest.raises(ValueError, match="missing='drop' is not known"):
        sc.sparse_pca(gappy(rng), 2, missing="drop")
    estimator_checks.check_estimator(sc.SparsePCA(missing="median"), on_skip=None)


def test_frequencies_follow_each_component_when_the_order_changes(rng):
    factors = np.linalg.qr(rng.standard_normal((200, 2)))[0] * 30  # Equally strong.
    X = pd.DataFrame(np.repeat(factors, 3, axis=1) + 0.3 * rng.standard_normal((200, 6)))
    options = {"n_components": 2, "deflation": "schur"}
    selection = sc.selection_frequency(X, 3, n_resamples=10, **options)
    model = sc.SparsePCA(n_nonzero=3, **options).fit(X)
    assert_array_equal(selection.component_frequency, model.components_ != 0)
    assert_array_equal(selection.frequency, 1)
    assert selection.table(by_component=True).columns.tolist() == ["any", "PC1", "PC2"]
    assert "PC2" in repr(selection)


def test_cross_validation_says_when_it_chose_its_largest_candidate(rng):
    X = broad_and_narrow(rng)[:, :9]
    with pytest.warns(UserWarning, match="chose 3, the largest.*candidates"):
        result = sc.SparsePCACV(candidates=[1, 3]).fit(X).cross_validation_
    assert result.chose_largest and "the largest tried" in repr(result)
    with warnings.catch_warnings(action="error"):
        assert sc.SparsePCACV(candidates=[1, 9]).fit(X).n_nonzero_ == 9  # No size is larger.


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_anndata_is_taken_with_its_names(rng, tmp_path, convert):
    anndata = pytest.importorskip("anndata")
    X = table(rng)
    cells = anndata.AnnData(convert(X.to_numpy()))
    cells.var_names = X.columns.astype(object)
    cells.raw = cells
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells.write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    plain = sc.SparsePCA(2, 3, include="a").fit(X)
    for given in (cells, cells.raw, cells[:, :], backed):
        model = sc.SparsePCA(2, 3, include="a").fit(given)
        pd.testing.assert_frame_equal(model.loadings_, plain.loadings_)
        assert_array_equal(model.feature_names_in_, X.columns)
        assert_allclose(model.transform(given), plain.transform(X))
    backed.file.close()
    with pytest.raises(ValueError, match="same order"):
        model.transform(cells[:, ::-1])
    with pytest.raises(ValueError, match="no X"):
        sc.sparse_pca(anndata.AnnData(var=cells.var), 2)
