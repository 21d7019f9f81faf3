import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import sparsecert as sc
from tests.pca.oracles import covariance, noise, ranked_supports, spanned_share, table
from tests.soak.exact import deflated


@pytest.mark.parametrize(
    "estimator", [sc.SparsePCA(), sc.SparsePCA(2, 2), sc.SparsePCACV(candidates=[1], cv=2)]
)
def test_follows_scikit_learns_conventions(estimator):
    estimator_checks.check_estimator(estimator, on_skip=None)
    name = type(estimator).__name__
    estimator_checks.check_dataframe_column_names_consistency(name, estimator)
    estimator_checks.check_transformer_get_feature_names_out_pandas(name, estimator)
    with pytest.warns(UserWarning, match="feature names"):  # It mixes tables and arrays.
        estimator_checks.check_set_output_transform_pandas(name, estimator)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("deflation", ["projection", "schur", "disjoint"])
def test_each_component_is_the_best_given_the_earlier_ones(seed, deflation):
    X = table(np.random.default_rng(seed), n_features=10)
    sizes = [4, 2, 3]
    model = sc.SparsePCA(3, sizes, deflation=deflation, include="j", exclude="b").fit(X)
    left = G = covariance(X)
    include, exclude = [9], [1]
    for k, c, u in zip(sizes, model.results_, model.components_, strict=True):
        value, support = ranked_supports(left, k, include, exclude)[0]
        assert tuple(c.support) == support
        assert c.certificate.status == "optimal"
        assert c.certificate.value == pytest.approx(value)
        assert c.certificate.bound >= value * (1 - 1e-14)
        assert c.variance == pytest.approx(u @ G @ u)
        if deflation != "disjoint":
            left = deflated(left, u, deflation).astype(float)
        else:
            include, exclude = [], [*exclude, *support]


def test_with_every_variable_it_is_ordinary_pca(rng):
    X = table(rng).to_numpy()
    ours, theirs = sc.SparsePCA(8, 8).fit(X), PCA(8).fit(X)
    assert_allclose(ours.components_, theirs.components_, atol=1e-8)
    assert_allclose(ours.explained_variance_, theirs.explained_variance_)
    assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    assert_allclose(ours.pca_variance_ratio_, theirs.explained_variance_ratio_)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-7)
    assert_allclose(ours.inverse_transform(ours.transform(X)), X, atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"positive": True}, {"objective": "regression"}])
def test_shared_variables_never_count_twice(rng, options):
    X = table(rng, n_features=6)
    model = sc.SparsePCA(5, 4, scale=True, **options).fit(X)
    G = X.corr().to_numpy()
    shares = [spanned_share(G, model.components_[: t + 1]) for t in range(5)]
    assert_allclose(model.explained_variance_ratio_.cumsum(), shares)
    assert (shares <= model.pca_variance_ratio_.cumsum() + 1e-12).all()
    assert model.score(X) == pytest.approx(shares[-1])
    lost = (X - model.inverse_transform(model.transform(X))) / X.std()
    assert (lost**2).sum().sum() / (len(X) - 1) == pytest.approx(6 * (1 - shares[-1]))


@pytest.mark.parametrize("deflation", ["schur", "projection"])
@pytest.mark.parametrize("k", [3, 6])
def test_more_components_than_the_rank_add_nothing(rng, k, deflation):
    X = np.outer(rng.standard_normal(20), [1, 2, 3, 0, 0, 0])
    with pytest.warns(UserWarning, match="predict all of components 2, 3, 4") as caught:
        model = sc.SparsePCA(4, k, deflation=deflation).fit(X)
    assert len(caught) == 1
    assert_allclose(model.adjusted_variance_ratio_, [1, 0, 0, 0], atol=1e-12)
    assert_allclose(model.explained_variance_ratio_, [1, 0, 0, 0], atol=1e-12)
    assert_allclose(np.linalg.norm(model.components_, axis=1), 1)
    assert {proof.status for proof in model.certificates_} == {"optimal"}


@pytest.mark.filterwarnings("ignore:The earlier scores")
def test_data_without_variance_explain_nothing():
    model = sc.SparsePCA(2, 2).fit(np.ones((5, 3)))
    assert_array_equal(model.explained_variance_ratio_, [0, 0])
    assert model.score(np.ones((2, 3))) == 0


def test_rows_one_at_a_time_score_as_all_at_once(rng):
    X = table(rng, n_samples=12)
    model = sc.SparsePCA(2, 3, scale=True).fit(X)
    expected = ((X - X.mean()) / X.std()).to_numpy() @ model.components_.T
    assert_allclose(model.transform(X), expected)
    assert_allclose(np.vstack([model.transform(X.iloc[[i]]) for i in range(12)]), expected)
    assert 0 <= model.score(X.iloc[[0]]) <= 1


def test_a_covariance_gives_the_same_components(rng):
    X = table(rng)
    plain = sc.SparsePCA(2, 3, scale=True).fit(X)
    given = sc.SparsePCA(2, 3, scale=True, precomputed=True).fit(X.cov(), mean=0)
    pd.testing.assert_frame_equal(given.loadings_, plain.loadings_)
    assert_allclose(given.explained_variance_ratio_, plain.explained_variance_ratio_)
    assert_allclose(given.transform(X - X.mean()), plain.transform(X))
    with pytest.raises(ValueError, match="no samples to score"):
        given.fit_transform(X.cov())


def test_a_given_matrix_scores_samples_in_their_own_units(rng):
    X = table(rng)
    expected = sc.SparsePCA(2, 3, scale=True).fit_transform(X)
    model = sc.SparsePCA(2, 3, precomputed=True)
    model.fit(X.corr(), mean=X.mean().iloc[::-1], scale=X.std().to_numpy())
    assert_allclose(model.transform(X), expected)
    for G, given, lacking in [
        (X.corr(), {}, "mean and scale"),
        (X.corr(), {"mean": X.mean()}, "scale"),
        (X.cov(), {}, "mean"),
    ]:
        model.fit(G, **given)
        for use in (model.transform, model.apply, model.score, model.inverse_transform):
            with pytest.raises(ValueError, match=f"samples' {lacking}; call set_mean_and_scale"):
                use(X)
    for given, message in [
        ({"mean": [0, 1]}, "mean has 2 entries"),
        ({"mean": X.mean().iloc[1:]}, "mean lacks 'a'"),
        ({"mean": np.nan}, "mean contains NaN"),
        ({"scale": 0}, "scale must be positive"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X.corr(), **given)
    with pytest.raises(ValueError, match="describe a precomputed"):
        sc.SparsePCA(2, 3).fit(X, mean=0)


@pytest.mark.parametrize("matrix", ["corr", "cov"])
def test_a_stored_model_of_a_covariance_takes_its_means_later(rng, tmp_path, matrix):
    X, path = table(rng), tmp_path / "model.json"
    expected = sc.SparsePCA(2, 3, scale=True).fit_transform(X)
    sc.SparsePCA(2, 3, scale=True, precomputed=True).fit(getattr(X, matrix)()).save(path)
    with pytest.raises(ValueError, match="set_mean_and_scale"):
        sc.load(path).apply(X)
    scale = X.std()[::-1] if matrix == "corr" else 1
    sc.load(path).set_mean_and_scale(X.mean(), scale).save(path)
    assert_allclose(sc.load(path).apply(X), expected)
    with pytest.raises(ValueError, match="knows its variables' scales"):
        sc.load(path).set_mean_and_scale(scale=X.std())  # They would divide twice.
    with pytest.raises(ValueError, match="fitted to samples"):
        sc.SparsePCA(2, 3).fit(X).set_mean_and_scale(0)


@pytest.mark.parametrize("names", [range(2020, 2028), pd.date_range("2020", periods=8)])
def test_reordered_columns_are_never_scored_by_position(rng, names):
    X = table(rng).set_axis(names, axis=1)
    model, backwards = sc.SparsePCA(2, 3).fit(X), X.iloc[:, ::-1]
    assert_allclose(model.apply(backwards), model.transform(X))
    for use in (model.transform, model.score):
        with pytest.raises(ValueError, match="order"):
            use(backwards)


def test_an_arrow_table_gives_its_names_and_keeps_its_values_out_of_the_file(rng, tmp_path):
    X = table(rng)
    arrow = pytest.importorskip("pyarrow").Table.from_pandas(X)
    plain, model = (sc.SparsePCA(2, 3, include="a").fit(given) for given in (X, arrow))
    assert_allclose(model.transform(arrow), plain.transform(X))
    assert sc.sparse_pca(arrow, 3).features == sc.sparse_pca(X, 3).features
    model.save(tmp_path / "model.json")
    saved = json.loads((tmp_path / "model.json").read_text())
    assert saved["names"] == list(X) and str(X.iloc[0, 0])[:9] not in str(saved)
    assert saved["training"]["n_samples"] == 60
    assert saved["training"]["values_hash"] == plain._training.values_hash is not None


@pytest.mark.parametrize("size", [3, 700])
def test_an_indefinite_matrix_gets_a_note(size):
    G = np.eye(size)
    G[:3, :3] = [[1, 0.9, 0.9], [0.9, 1, -0.2], [0.9, -0.2, 1]]
    with pytest.warns(UserWarning, match="is indefinite"):
        sc.SparsePCA(2, 3, precomputed=True).fit(G)


def test_a_singular_matrix_of_six_digits_gets_no_note(rng):
    sc.SparsePCA(2, 3, precomputed=True).fit(np.corrcoef(rng.normal(size=(30, 9))).round(6))


def test_tables_keep_their_names(rng):
    X = table(rng).set_axis(range(100, 160))
    model = pickle.loads(pickle.dumps(sc.SparsePCA(2, 3).set_output(transform="pandas").fit(X)))
    assert model.transform(X).columns.tolist() == ["sparsepca0", "sparsepca1"]
    assert model.transform(X).index.equals(X.index)
    whole = model.loadings_.reindex(X.columns, fill_value=0)
    assert_array_equal(whole.to_numpy().T, model.components_)
    assert model.loadings_.any(axis="columns").all()
    with pytest.raises(ValueError, match="same order"):
        model.transform(X.iloc[:, ::-1])
    with pytest.raises(ValueError, match=r"(?s)NaN.*height"):
        model.fit(X.assign(height=np.nan))


def test_pipelines_and_grid_search():
    X, y = load_wine(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(sc.SparsePCA(2, scale=True), LogisticRegression())
    search = GridSearchCV(pipeline, {"sparsepca__n_nonzero": [2, 6]}, cv=3).fit(X, y)
    assert search.best_score_ > 0.85
    alone = GridSearchCV(sc.SparsePCA(), {"n_nonzero": [1, 3]}, cv=3)
    assert alone.fit(table(np.random.default_rng(0), 300)).best_params_ == {"n_nonzero": 3}


@pytest.mark.parametrize(
    ("shape", "options", "size"),
    [((30, 4), {}, 4), ((30, 12), {}, 10), ((30, 12), {"deflation": "disjoint"}, 6)],
)
def test_default_size_is_ten_or_what_fits(rng, shape, options, size):
    model = sc.SparsePCA(2, **options).fit(rng.standard_normal(shape))
    assert [len(c.support) for c in model.results_] == [size, size]


def test_components_share_one_limit_and_warn_with_the_gap(rng):
    with pytest.warns(ConvergenceWarning, match="component 3 has a gap of.*node_limit") as caught:
        model = sc.SparsePCA(3, 20, node_limit=300).fit(noise(rng))
    assert f"{model.certificates_[0].gap:.3g}" in str(caught[0].message)
    nodes = [proof.n_nodes for proof in model.certificates_]
    assert sum(nodes) <= 300
    assert min(nodes) >= 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 9}, "n_components=9 is too large"),
        ({"n_components": 0}, "n_components=0 is too small"),
        ({"n_components": 2, "n_nonzero": [2]}, "1 counts for n_components=2"),
        ({"n_components": 2, "n_nonzero": 5, "deflation": "disjoint"}, "10 variables in disjoint"),
        ({"deflation": "hotelling"}, "deflation='hotelling' is not known"),
    ],
)
def test_bad_settings_are_named(rng, options, message):
    model = sc.SparsePCA(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(table(rng))
    with pytest.raises(NotFittedError):
        model.transform(table(rng))


def test_inverse_transform_refuses_the_wrong_width(rng):
    with pytest.raises(ValueError, match="3 columns of scores; pass 2"):
        sc.SparsePCA(2, 3).fit(table(rng)).inverse_transform(np.ones((4, 3)))
