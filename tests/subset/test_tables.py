"""Real tables: factors, blocks, gaps and row labels, against dummies that pandas makes."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

import sparsecert as sc


@pytest.fixture
def flats(rng):
    X = pd.DataFrame(
        {
            "area": rng.normal(60, 15, 90),
            "town": rng.choice(["Ely", "None", "Rye", "Wye"], 90),
            "age": rng.normal(30, 10, 90),
            "garden": rng.random(90) < 0.5,
            "floor": pd.Categorical(rng.choice([3, 1, 2], 90), [3, 2, 1, 0]),
        }
    )
    y = X.area + 40 * (X.town == "Rye") - 20 * (X.town == "None") + 15 * X.garden
    return X, (y + rng.standard_normal(90)).rename("rent")


def least_squares(X, y, intercept=True):
    """Return the residual and the predictions of a fit to a full set of dummies."""
    design = pd.get_dummies(X, dtype=float).assign(one=float(intercept)).to_numpy(float)
    fitted = design @ np.linalg.lstsq(design, y)[0]
    return ((y - fitted) ** 2).sum(), fitted


@pytest.mark.parametrize("intercept", [True, False])
def test_a_factor_is_chosen_whole_and_counted_once(flats, intercept):
    X, y = flats
    for k in (1, 2, 3):
        fits = {c: least_squares(X[list(c)], y, intercept) for c in itertools.combinations(X, k)}
        best = min(fits, key=lambda names: fits[names][0])
        found = sc.best_subset(X, y, k, fit_intercept=intercept)
        assert (found.features, found.size, found.certificate.status) == (best, k, "optimal")
        assert found.residual == pytest.approx(fits[best][0])
        assert_allclose(found.predict(X), fits[best][1])


def test_terms_name_the_coefficients(flats):
    found = sc.best_subset(*flats, 3)
    towns = ("town[None]", "town[Rye]", "town[Wye]")
    assert found.terms == ("area", *towns, "age", "garden[True]", "floor[2]", "floor[1]")
    assert_allclose(found.coef, [1, -20, 40, 0, 0, 15, 0, 0], atol=0.8)
    table = found.summary()
    assert table.index.tolist() == ["(intercept)", "area", *towns, "garden[True]"]
    assert table["reference"].tolist() == ["", "", "Ely", "Ely", "Ely", "False"]
    assert table["coef"].tolist() == [found.intercept, *found.coef[[0, 1, 2, 3, 5]]]


@pytest.mark.parametrize("library", ["arrow", "polars"])
def test_other_tables_give_the_same_fit(flats, library, tmp_path):
    X, y = flats
    X = X.assign(town=X.town.mask(X.index < 9), floor=X.floor.astype(str).astype("category"))
    convert = pa.table if library == "arrow" else pytest.importorskip("polars").from_pandas
    expected, table = sc.best_subset(X, y, 5), convert(X)
    model = sc.BestSubsetRegression(5).fit(table, y.to_numpy())
    assert model.result_.terms == expected.terms and "town[(missing)]" in expected.terms
    assert_allclose(model.predict(table[:1]), expected.predict(X[:1]))
    model.save(tmp_path / "m.json")
    assert_allclose(sc.load(tmp_path / "m.json").apply(table), expected.predict(X))


def test_saved_levels_predict_one_row_and_refuse_others(flats, tmp_path):
    X, y = flats
    X = X.assign(band=pd.cut(X.age, 2))
    fitted = sc.BestSubsetRegression(6).fit(X, y)
    fitted.save(tmp_path / "m.json")
    model, row = sc.load(tmp_path / "m.json"), X.iloc[[7]]
    as_text = row.astype({"floor": float, "garden": str, "band": str}).iloc[:, ::-1]
    assert_allclose(model.apply(as_text), fitted.predict(X)[7])
    for change, words in [
        ({"town": "rye"}, "the level 'rye' in column 'town'"),
        ({"floor": 0}, "the level 0 in column 'floor'"),  # A category that no row had.
        ({"town": None}, "a gap in column 'town'"),
    ]:
        with pytest.raises(ValueError, match=words):
            model.predict(row.assign(**change))
    assert sc.best_subset(X, y, 1, include="area").predict(row.assign(town="Ayr")).shape == (1,)


def test_a_rare_level_breaks_no_fold(flats):
    X, y = flats
    X.loc[0, "town"], X.loc[1, "town"] = "Ayr", "York"
    y[0] = 1000  # The reference level, which must not lend its effect to the unseen York.
    others = np.arange(2, 90)
    folds = [([0, *others], [1]), (others, [1])]
    scores = sc.BestSubsetRegressionCV([5], folds).fit(X, y).cross_validation_.scores
    assert scores.max() < 60**2
    y[0] = y[2]
    model = sc.BestSubsetRegressionCV([2, 3, 4], cv=3).fit(X, y)
    assert model.result_.features == ("area", "town", "garden")
    assert model.transform(X).equals(X[["area", "town", "garden"]])


def test_blocks_group_any_columns(flats):
    X, y = flats
    blocks = ["b", "a", "c", "b", "c"]
    found = sc.best_subset(X, y, 2, blocks=blocks, n_best=2, include="garden")
    assert (found.features, found.size) == (("area", "town", "garden"), 2)
    assert found.residual == pytest.approx(least_squares(X[list(found.features)], y)[0])
    assert found.runners_up[0].features == ("area", "age", "garden", "floor")
    assert sc.best_subset(X, y, 1, blocks=blocks, exclude="area").excluded == (0, 3)
    assert sc.best_subset(X[["age", "area"]], y, 1, blocks=[9, 1], exclude=0).features == ("area",)
    with pytest.raises(ValueError, match=r"at most 3 .* in 3 blocks"):
        sc.best_subset(X, y, 4, blocks=blocks)


def test_blocks_with_names_are_matched_by_name(flats, tmp_path):
    X, y = flats
    named = {"town": 0, "age": 1, "garden": 0, "area": 0, "floor": 1}
    for blocks in (named, pd.Series(named), pd.Series([0, 0, 1, 0, 1])):
        sc.BestSubsetRegression(1, blocks=blocks).fit(X, y).save(tmp_path / "m.json")
        model = sc.load(tmp_path / "m.json")
        assert (model.support_.tolist(), model.blocks) == ([0, 1, 3], (0, 0, 1, 0, 1))
    with pytest.raises(ValueError, match="blocks lacks 'age'"):
        sc.best_subset(X, y, 1, blocks=pd.Series(named).rename({"age": "years"}))


def test_a_column_that_names_the_rows_is_no_factor(flats):
    X, y = flats
    X = X.assign(owner=[f"owner {i % 80}" for i in range(90)])
    with pytest.warns(UserWarning, match="column 'owner', so it names the rows"):
        found = sc.best_subset(X, y, 1)
    assert "owner" not in found.features and found.excluded == (5,)


def test_excluded_columns_are_not_read(flats):
    X, y = flats
    table = X.assign(age=np.nan, built=pd.Timestamp(0))
    before = table.copy()
    found = sc.best_subset(table, y, 3, exclude=["age", "built"])
    assert_allclose(found.predict(table), sc.best_subset(X, y, 3).predict(X))
    array = table[["age", "area"]].to_numpy()
    assert np.isfinite(sc.BestSubsetRegression(1, exclude=0).fit(array, y).predict(array)).all()
    assert table.equals(before) and np.isnan(array[:, 0]).all()


@pytest.mark.parametrize("rule", ["mean", "median"])
def test_gaps_are_filled_within_each_fold_and_saved(flats, rule, tmp_path):
    X, y = flats[0][["area", "age"]], flats[1]
    X = X.assign(area=X.area.mask(X.index % 4 == 0) ** 3)
    model = sc.BestSubsetRegressionCV([1], cv=KFold(3), missing=rule).fit(X, y)
    peer = make_pipeline(SimpleImputer(strategy=rule), sc.BestSubsetRegression(1))
    expected = cross_val_score(peer, X, y, cv=KFold(3), scoring="neg_mean_squared_error")
    assert_allclose(model.cross_validation_.scores[0], -expected)
    model.save(tmp_path / "m.json")
    assert_allclose(sc.load(tmp_path / "m.json").predict(X[:1]), peer.fit(X, y).predict(X[:1]))


def test_row_labels_in_another_order_are_ambiguous(flats):
    X, y = flats
    with pytest.raises(ValueError, match="y has the row labels of X in another order"):
        sc.best_subset(X, y.sort_values(), 2)
    with pytest.raises(ValueError, match="sample_weight has the row labels of y"):
        sc.BestSubsetRegression(1).fit(X[["age"]].to_numpy(), y, X.area.sort_values())
    for model, target in (
        (sc.BestSubsetRegression(1), y),
        (sc.BestSubsetClassifier(1), y > y.mean()),
    ):
        with pytest.raises(ValueError, match="another order"):
            model.fit(X, target).score(X, target.sort_values())
    assert sc.best_subset(X, y.set_axis(y.index + 1), 3).r2 > 0.99


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({"age": np.nan}, {}, "NaN in column 'age', first at row 0; pass missing="),
        ({"age": np.inf}, {"missing": "mean"}, "infinity in column 'age'"),
        ({"age": ["?", *map(str, np.arange(89) % 20)]}, {}, "numbers written as text"),
        ({"age": pd.Timestamp(0)}, {}, "other than numbers in column 'age'"),
        ({}, {"positive": True}, "neither blocks nor factors"),
        ({}, {"blocks": [0, 1]}, "one label for each of 5 columns"),
        ({}, {"blocks": [0, 0, 1, 2, 3], "include": 0, "exclude": 1}, "shares a block"),
        ({}, {"missing": "pairwise"}, "not known"),
    ],
)
def test_bad_tables_are_named(flats, columns, options, words):
    with pytest.raises(ValueError, match=words):
        sc.best_subset(flats[0].assign(**columns), flats[1], 2, **options)


def test_under_a_ridge_the_spelling_of_levels_changes_nothing(flats):
    X, y = flats
    respelt = X.assign(town=X.town.replace("Ely", "Zeal"))
    fits = [sc.best_subset(t, y, 3, ridge=9.0, scale=True).predict(t) for t in (X, respelt)]
    assert_allclose(*fits)


def test_a_complex_target_has_no_intercept_and_so_no_reference(flats):
    found = sc.best_subset(flats[0], 1j + (flats[0].town == "Rye"), 1)
    assert_allclose(found.coef[found.chosen_terms], [1j, 1j, 1 + 1j, 1j])
