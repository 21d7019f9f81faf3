import json
from functools import partial

import anndata
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import sparsecert as sc
from sparsecert.models._training import hash_values
from tests.released.record import TABLE, TARGET, plain

TARGETS = pd.DataFrame({"yield": TARGET, "größe": TABLE["a"] + TARGET})
GAPPY = TABLE.mask(np.random.default_rng(0).random(TABLE.shape) < 0.15)
FITS = {
    "components": (sc.SparsePCA(2, [3, 2], scale=True, deflation="schur", n_best=2), TABLE, None),
    "every support listed": (sc.SparsePCA(1, 5, n_best=9, compare_pca=False), TABLE, None),
    "no names": (sc.SparsePCA(2, 2, center=False, exclude=np.array([1])), TABLE.to_numpy(), None),
    "median": (sc.SparsePCA(2, 2, missing="median"), GAPPY, None),
    "pairwise": (sc.SparsePCA(2, 2, missing="pairwise", time_limit=np.inf), GAPPY, None),
    "components by folds": (sc.SparsePCACV(1, [2, 6], 3, callback=lambda _: None), TABLE, None),
    "subset": (sc.BestSubsetRegression(2, ridge=0.5, include=["c"], n_best=3), TABLE, TARGET),
    "two targets": (sc.BestSubsetRegression(3), TABLE, TARGETS),
    "exact fit": (sc.BestSubsetRegression(1), TABLE, 0 * TARGET),
    "subset by folds": (sc.BestSubsetRegressionCV([1, 2, 3], 3), TABLE.to_numpy(), TARGET),
}

pytestmark = pytest.mark.filterwarnings("ignore:.*(near copies|largest|indefinite)")


def outputs(model, X):
    return model.predict(X) if hasattr(model, "predict") else model.transform(X)


def refuse(word):
    raise AssertionError(f"{word} is not strict JSON")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture(scope="module", params=["components", "subset"])
def model(request):
    estimator, X, y = FITS[request.param]
    return clone(estimator).fit(X, y)


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_model_is_the_fit(name, file):
    estimator, X, y = FITS[name]
    fitted = clone(estimator).fit(X, y)
    fitted.save(str(file))
    assert json.loads(file.read_text(), parse_constant=refuse)["format"] == 2
    loaded = sc.load(file)
    attributes = {key: value for key, value in plain(loaded).items() if key.endswith("_")}
    assert set(plain(fitted)) - set(plain(loaded)) <= {
        *("candidates", "cv", "random_state", "cross_validation_", "n_nonzero_", "rule")
    }
    np.testing.assert_equal(attributes, {key: plain(fitted)[key] for key in attributes})
    for same in (loaded.apply(X), outputs(loaded, X), outputs(clone(loaded).fit(X, y), X)):
        assert_allclose(same, outputs(fitted, X), atol=1e-9)


def test_only_the_chosen_columns_are_read_in_any_order(model):
    chosen = TABLE[model.required_features_[::-1]]
    assert chosen.shape[1] < TABLE.shape[1]
    others = chosen.assign(note="text", gaps=np.nan)
    for table in (chosen, others, anndata.AnnData(chosen.rename(index=str))):
        assert_allclose(model.apply(table), outputs(model, TABLE))


@pytest.mark.parametrize("kind", [np.asarray, np.ndarray.tolist, sparse.coo_array, da.from_array])
def test_a_table_without_names_needs_every_column(model, kind):
    assert_allclose(model.apply(kind(TABLE.to_numpy())), outputs(model, TABLE))
    with pytest.raises(ValueError, match=r"table has 5 columns.*all 6"):
        model.apply(kind(TABLE.to_numpy()[:, :5]))


def test_a_fault_in_a_chosen_column_names_it(model):
    name = model.required_features_[-1]
    faults = {
        "lacks": TABLE.drop(columns=name),
        "NaN": TABLE.assign(**{name: np.nan}),
        "infinity": TABLE.assign(**{name: np.inf}),
        "other than numbers": TABLE.assign(**{name: "text"}),
        "holds": pd.concat([TABLE, TABLE[[name]]], axis="columns"),
    }
    for word, table in faults.items():
        with pytest.raises(ValueError, match=f"{word}.*'{name}'"):
            model.apply(table)


@pytest.mark.parametrize(
    "names",
    [
        range(10, 16),
        pd.MultiIndex.from_product([["Open", "Close"], list("ABC")]),
        pd.date_range("2024-01-01", periods=6),
    ],
)
def test_names_need_not_be_text(names, file):
    table = TABLE.set_axis(names, axis="columns")
    fitted = sc.SparsePCA(1, 2).fit(table)
    fitted.save(file)
    assert_allclose(sc.load(file).apply(table.iloc[:, ::-1]), fitted.transform(table))


def test_other_layouts_of_the_same_json_load(model, file):
    model.save(file)
    text = json.dumps(json.loads(file.read_text()), indent=4, sort_keys=True)
    file.write_text(text.replace(".0,", ","), encoding="utf-8-sig", newline="\r\n")
    assert_allclose(sc.load(file).apply(TABLE), model.apply(TABLE))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: "", "no sparsecert model"),
        (lambda text: "a,b\n1,2\n", "no sparsecert model"),
        (lambda text: '{"fits": []}', "no sparsecert model"),
        (lambda text: '{"a":' * 100_000, "damaged"),
        (lambda text: text.replace('"format": 2', '"format": 3'), "format 3.*upgrade"),
        (lambda text: text.replace('"bound": ', '"bound": 1'), "damaged or was edited"),
        (lambda text: text.replace('"support"', '"other"'), "damaged or was edited"),
    ],
)
def test_a_damaged_or_later_file_is_refused(model, file, damage, message):
    model.save(file)
    file.write_text(damage(file.read_text()))
    with pytest.raises(ValueError, match=rf"model\.json .*{message}"):
        sc.load(file)


def test_a_failed_save_leaves_the_older_file(model, file, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    file.write_text("older")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space left"):
        model.save(file)
    assert [path.read_text() for path in file.parent.iterdir()] == ["older"]


@pytest.mark.parametrize("estimator", [sc.SparsePCA, sc.BestSubsetRegression])
def test_there_is_nothing_to_save_or_apply_before_a_fit(estimator, file):
    with pytest.raises(NotFittedError):
        estimator().save(file)
    with pytest.raises(NotFittedError):
        estimator().apply(TABLE)


@pytest.mark.parametrize(
    "names",
    [
        [2020, 2021, 2022, 2023, 2024, 2025],
        ["a", "a ", "\u00e9", "e\u0301", "5", "f"],
        pd.date_range("2024-01-01", periods=6, tz="UTC"),
        pd.period_range("2024", periods=6, freq="Q"),
        pd.interval_range(0, 6),
        [bytes([65 + j, 255]) for j in range(6)],
        pd.MultiIndex.from_product([pd.date_range("2024", periods=3), ["x", "y"]]),
    ],
    ids=lambda names: type(names[0]).__name__,
)
@pytest.mark.parametrize("kind", ["components", "subset"])
def test_a_model_takes_its_own_table_and_refuses_another_order(kind, names, file):
    table = TABLE.set_axis(names, axis="columns")
    fitted = clone(FITS[kind][0]).set_params(include=[names[2]] if names[2] != 2022 else [])
    fitted.fit(table, TARGET).save(file)
    for model in (fitted, sc.load(file)):
        assert_allclose(outputs(model, table), outputs(fitted, table))
        assert_allclose(model.apply(table.iloc[:, ::-1]), outputs(fitted, table))
        for method in (model.transform, partial(outputs, model)):
            with pytest.raises(ValueError, match=r"other columns|same order"):
                method(table.iloc[:, ::-1])


def test_an_arrow_table_gives_its_names_and_none_of_its_data(model, file):
    table = pytest.importorskip("pyarrow").table(TABLE)
    clone(model).fit(table, TARGET).save(file)
    assert json.loads(file.read_text())["names"] == list(TABLE)
    assert repr(float(TABLE.iloc[0, 0])) not in file.read_text()
    assert_allclose(sc.load(file).apply(table), model.apply(TABLE))


def test_dask_tables_and_anndata_are_applied_and_transformed(model):
    assert_allclose(model.apply(dd.from_pandas(TABLE, 3)), model.apply(TABLE))
    cells = anndata.AnnData(TABLE.rename(index=str))
    assert_allclose(model.transform(cells), model.transform(TABLE))


def test_the_file_records_the_version_and_the_training_data(model, file):
    model.save(file)
    document = json.loads(file.read_text())
    y = TARGET if hasattr(model, "predict") else None
    assert document["version"] == sc.__version__
    assert document["training"]["n_samples"] == len(TABLE)
    assert document["training"]["values_hash"] == hash_values(TABLE, y)
    assert sc.load(file)._training.values_hash == hash_values(TABLE, y)


@pytest.mark.parametrize(
    ("limit", "unit"), [("BYTES", "bytes"), ("VALUES", "values"), ("CONTAINERS", "lists")]
)
def test_a_file_past_a_limit_is_neither_parsed_nor_written(model, file, monkeypatch, limit, unit):
    model.save(file)
    monkeypatch.setattr(f"sparsecert.models._saving._MOST_{limit}", 5)
    with pytest.raises(ValueError, match=f"limit of 5 {unit}"):
        model.save(file)
    monkeypatch.setattr("json.loads", refuse)
    with pytest.raises(ValueError, match=f"limit of 5 {unit}"):
        sc.load(file)
