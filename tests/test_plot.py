import io
import itertools
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose

import sparsecert as sc
from tests.pca.oracles import noise, table

matplotlib.use("Agg")


@pytest.fixture
def ax():
    return Figure().add_subplot()


def line(ax, label):
    (found,) = [each for each in ax.lines if each.get_label() == label]
    return found.get_xydata()


def test_loadings_are_bars_beside_their_names(rng, ax):
    model = sc.SparsePCA(2, [3, 2]).fit(table(rng))
    assert sc.plot.loadings(model, ax) is ax
    names = [label.get_text() for label in ax.get_yticklabels()]
    expected = [*model.loadings_.loc[names[:3], "sparsepca0"]]
    expected += [*model.loadings_.loc[names[3:], "sparsepca1"]]
    assert_allclose([bar.get_width() for bar in ax.patches], expected)
    assert_allclose([bar.get_center()[1] for bar in ax.patches], ax.get_yticks(), atol=1e-12)


def many_loadings(rng, n_components, k):
    """A fit whose components are replaced by random ones of any size, with long names."""
    fit = sc.SparsePCA(1, 1).fit(table(rng))._decomposition
    components = []
    for _ in range(n_components):
        weights = rng.standard_normal(k)
        names = tuple(f"ENSG{j:011d}_transcript" for j in rng.permutation(k))
        shape = {"support": np.arange(k), "features": names, "loadings": weights / k**0.5}
        components.append(replace(fit.components[0], **shape))
    return replace(fit, components=tuple(components))


@pytest.mark.parametrize(("n_components", "k"), [(1, 500), (20, 500)])
def test_any_loadings_fit_a_page_with_names_that_do_not_collide(rng, n_components, k):
    fit = many_loadings(rng, n_components, k)
    ax = sc.plot.loadings(fit)
    ax.figure.draw_without_rendering()
    assert (ax.figure.get_size_inches() <= (13, 10.5)).all()
    panels = ax.child_axes or [ax]
    names = [label.get_window_extent() for panel in panels for label in panel.get_yticklabels()]
    boxes = names + [panel.get_window_extent() for panel in panels]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*box.p0) for box in boxes)
    pyplot.close(ax.figure)


def test_the_largest_loadings_are_named_and_the_rest_still_drawn(rng, ax):
    (component,) = many_loadings(rng, 1, 100).components
    *bars, band = sc.plot.loadings(component, ax, n_named=7).patches
    order = np.argsort(-np.abs(component.loadings))
    names = [component.features[j] for j in order[:7]]
    assert [label.get_text() for label in ax.get_yticklabels()] == [*names, "and 93 more"]
    assert_allclose([bar.get_width() for bar in bars], component.loadings[order[:7]])
    assert_allclose(band.get_data().values, np.sort(component.loadings[order[7:]])[::-1])


def test_scree_and_heat_map_agree_with_the_scores(rng, ax):
    X = table(rng)
    model = sc.SparsePCA(3, 2).fit(X)
    covariance, total = np.cov(model.transform(X).T), X.var().sum()
    assert sc.plot.scree(model, ax, cumulative=True) is ax
    ordinary = np.linalg.eigvalsh(X.cov())[:-4:-1]
    assert_allclose(line(ax, "ordinary PCA")[:, 1], 100 * ordinary.cumsum() / total)
    adjusted = np.linalg.cholesky(covariance).diagonal() ** 2
    assert_allclose(line(ax, "sparse, adjusted")[:, 1], 100 * adjusted.cumsum() / total)
    (image,) = sc.plot.score_correlation(model, Figure().add_subplot()).images
    assert_allclose(image.get_array(), np.corrcoef(model.transform(X).T), atol=1e-12)
    assert image.get_clim() == (-1, 1)


def test_scree_keeps_small_shares_in_view(rng, ax):
    X = rng.standard_normal((30, 1)) + 0.1 * rng.standard_normal((30, 40))
    with pytest.warns(UserWarning, match="near cop"):
        model = sc.SparsePCA(2, 1).fit(X)
    assert sc.plot.scree(model, ax).get_yscale() == "log"


@pytest.mark.parametrize(
    ("groups", "legend", "sizes"),
    [
        ([10, 9, 9] * 20, ["9", "10"], [40, 20]),
        ([1.0, np.nan, 0.0] * 20, ["0", "1", "missing"], [20, 20, 20]),
        (pd.Series(["b", None, "a"] * 20, dtype="string"), ["a", "b", "missing"], [20, 20, 20]),
        (range(60), [*map(str, range(40)), "20 more"], [1] * 40 + [20]),
    ],
)
def test_labels_and_integers_are_classes(rng, ax, groups, legend, sizes):
    X = table(rng)
    sc.plot.biplot(sc.SparsePCA(2, 2).fit(X), X, ax, groups=groups)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == legend
    assert [len(marks.get_offsets()) for marks in ax.collections] == sizes


def test_a_number_gets_a_colour_bar_and_one_component_is_enough(rng, ax):
    X = table(rng)
    model = sc.SparsePCA(1, 2).fit(X)
    age = pd.Series([np.nan, *rng.uniform(20, 80, 59)], name="age")
    known, unknown = sc.plot.scores(model, X, ax, groups=age).collections
    assert_allclose(known.get_array(), age[1:])
    assert_allclose(known.get_offsets(), np.column_stack([range(60), model.transform(X)])[1:])
    assert len(unknown.get_offsets()) == 1 and known.colorbar.ax.get_xlabel() == "age"


def test_path_sets_what_is_proved_apart(rng, ax):
    hard, easy = sc.sparse_pca_path(noise(rng), [20, 1], node_limit=20)
    assert sc.plot.path([hard, easy], ax) is ax
    assert_allclose(line(ax, "proved optimal"), [[1, easy.variance]])
    assert_allclose(line(ax, "best found"), [[20, hard.variance]])
    assert_allclose(line(ax, "proved bound"), [[20, hard.certificate.bound]])


def test_path_of_cross_validation_marks_the_choice(rng, ax):
    model = sc.SparsePCACV(candidates=[1, 3, 8], cv=3).fit(table(rng))
    sc.plot.path(model, ax)
    assert_allclose(ax.lines[0].get_ydata().astype(float), model.cross_validation_.mean)
    assert line(ax, "chosen")[0, 0] == model.n_nonzero_


def test_biplot_shows_scores_and_arrows_along_the_loadings(rng, ax):
    X = table(rng)
    model = sc.SparsePCA(3, 3).fit(X)
    assert sc.plot.biplot(model, X, ax, components=(2, 0)) is ax
    assert_allclose(ax.collections[0].get_offsets(), model.transform(X)[:, [2, 0]])
    tips = {text.get_text(): text.xy for text in ax.texts if text.get_text()}
    assert set(tips) == {*model.results_[0].features, *model.results_[2].features}
    drawn, weights = np.array(list(tips.values())), model.loadings_.loc[list(tips)].iloc[:, [2, 0]]
    assert_allclose(drawn / np.abs(drawn).max(), weights / np.abs(weights.to_numpy()).max())


@pytest.mark.parametrize("which", ["largest", "smallest"])
def test_bounds_end_at_the_certificate(rng, ax, which):
    result = sc.sparse_eigenvalue(np.cov(noise(rng).T), 10, which=which, node_limit=200)
    assert sc.plot.bounds(result, ax) is ax
    assert line(ax, "best found")[-1, 1] == result.certificate.value
    assert line(ax, "proved bound")[-1, 1] == result.certificate.bound


def test_names_are_never_read_as_mathematics(rng):
    names = [r"$\frac{a$", "cost in $ and $", "_x"]
    X = table(rng, n_features=3).set_axis(names, axis="columns")
    model = sc.SparsePCA(2, 3).fit(X)
    for ax in (sc.plot.loadings(model), sc.plot.biplot(model, X, groups=names * 20)):
        ax.figure.savefig(io.BytesIO(), format="svg")  # The first name is not valid mathtext.
        texts = [text for text in ax.findobj(Text) if text.get_text() in names]
        assert len(texts) >= 6
        assert not any(text.get_parse_math() for text in texts)
        pyplot.close(ax.figure)


def test_bad_arguments_are_named(rng, ax):
    X = table(rng)
    model = sc.SparsePCA(2, 2).fit(X)
    with pytest.raises(TypeError, match="fitted SparsePCA"):
        sc.plot.loadings(sc.SparsePCA(), ax)
    with pytest.raises(TypeError, match="sparse_pca_path"):
        sc.plot.path(model, ax)
    with pytest.raises(TypeError, match="certificates_"):
        sc.plot.bounds(model, ax)
    with pytest.raises(ValueError, match="n_components=2"):
        sc.plot.biplot(sc.SparsePCA().fit(X), X, ax)
    with pytest.raises(ValueError, match="components=2 is too large"):
        sc.plot.biplot(model, X, ax, components=(1, 2))
    with pytest.raises(ValueError, match="pass 60 labels"):
        sc.plot.biplot(model, X, ax, groups=[1, 2])


def test_the_heat_maps_labels_stay_on_the_page(rng):
    ax = sc.plot.score_correlation(sc.SparsePCA(5, 2).fit(rng.standard_normal((30, 10))))
    ax.figure.canvas.draw()
    assert min(label.get_window_extent().x0 for label in ax.get_yticklabels()) >= 0


@pytest.mark.parametrize(("family", "label"), [("gaussian", "Residual"), ("poisson", "Deviance")])
def test_a_subset_path_starts_at_the_model_with_no_variable(rng, family, label):
    X = rng.standard_normal((40, 4))
    found = sc.best_subset_path(X, rng.poisson(np.exp(X[:, 0])), [2, 1], family=family)
    ax = sc.plot.path(found)
    expected = [[0, found.baseline.residual], [1, found[1].residual], [2, found[0].residual]]
    assert_allclose(ax.lines[0].get_xydata(), expected)
    assert ax.get_ylabel() == label
