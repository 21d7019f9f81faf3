"""Saving a model from a command, and applying it to files."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sparsecert as sc


def applied(run, line):
    result = run(f"apply m.json {line}")
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out), index_col=0)


@pytest.fixture
def scores(run, table):
    """Save a model that uses b, d and e, and return the scores of its fit."""
    run("pca table.csv -k 3 --scale --save m.json --scores s.csv")
    return pd.read_csv("s.csv", index_col=0)


def test_the_same_file_gives_the_scores_of_the_fit(run, scores):
    assert "80 samples" in run("apply m.json table.csv --out again.csv").out
    pd.testing.assert_frame_equal(pd.read_csv("again.csv", index_col=0), scores)
    assert "holds CSV" in run("apply m.json table.csv --out again.xlsx").err
    document = run("apply m.json table.csv --json").json
    assert (document["outputs"], document["samples"][0]) == (["PC1"], 2)
    assert_allclose(document["values"], scores)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("n", [1, 12])
def test_only_the_chosen_variables_matter(run, table, scores, transpose, n):
    new = table[["e", "a", "b", "c", "d"]][:n].rename("s{}".format).astype(object)
    new.loc["s0", "a"], new.loc[f"s{n - 1}", "c"] = "<0.5", np.inf
    new = new.assign(empty=np.nan, amount="1,234", mass=(["2 kg", "5 g"] * n)[:n])
    (new.T if transpose else new).to_csv("new.csv")
    result = applied(run, "new.csv" + " --transpose" * transpose)
    assert list(result.index) == list(new.index)
    assert_allclose(result, scores[:n])


def test_the_names_of_rows_may_come_last(run, table, scores):
    table[:9].rename("s{}".format).T.assign(gene=list(table)).to_csv("new.csv", index=False)
    assert_allclose(applied(run, "new.csv --transpose"), scores[:9])


def test_trouble_in_a_chosen_column_is_named(run, table, scores):
    table.drop(columns=["b", "e"]).to_csv("new.csv")
    assert "lacks 'b', 'e'" in run("apply m.json new.csv").error
    table.rename(columns=str.upper).to_csv("new.csv")
    assert "the nearest is 'B'" in run("apply m.json new.csv").error
    table.loc[3, "d"] = np.nan
    table.to_csv("new.csv")
    assert "column 'd', first in row 5; pass --missing" in run("apply m.json new.csv").error
    assert_allclose(applied(run, "new.csv --missing drop-rows"), np.delete(scores, 3, axis=0))


def test_a_file_without_names_needs_every_column(run, table, scores):
    np.save("all.npy", table)
    np.save("more.npy", np.column_stack([np.ones(80), table]))
    assert "no names to match" in run("apply m.json more.npy").error
    for line in ("all.npy", "more.npy --ignore 1"):
        assert_allclose(applied(run, line), scores)


def test_gaps_are_filled_as_in_the_fit(run, table):
    table.loc[:9, "b"] = np.nan
    table.to_csv("table.csv", index=False)
    run("pca table.csv -k 3,2 --missing median --save m.json --scores s.csv")
    table[:5].to_csv("new.csv", index=False)
    assert_allclose(applied(run, "new.csv"), pd.read_csv("s.csv", index_col=0)[:5])


def test_a_model_of_a_file_without_names_counts_dropped_columns(run, table):
    table.loc[0, ["a", "g"]] = np.nan
    np.save("t.npy", table)
    run("pca t.npy -k 3 --missing drop-columns --save m.json --scores s.csv")
    assert_allclose(applied(run, "t.npy --ignore 1,7"), pd.read_csv("s.csv", index_col=0))


def test_a_subset_predicts_each_target(run, table):
    run("subset table.csv --target b,d -k 2 --save m.json")
    fit = sc.best_subset(table.drop(columns=["b", "d"]), table[["b", "d"]], 2)
    table[list(fit.features)[::-1]].to_csv("new.csv", index=False)
    result = applied(run, "new.csv")
    assert list(result) == ["predicted b", "predicted d"]
    assert_allclose(result, fit.predict(table.drop(columns=["b", "d"])))


def test_names_that_would_be_set_aside_or_misread_are_found(run, table):
    table = (table * 10).round().set_axis(["id", 7157, "class", 672, " e ", "f", "g"], axis=1)
    model = sc.SparsePCA(1, 5, include=["id", "class"]).fit(table.rename(columns=str))
    model.save("m.json")
    table[:3].to_csv("new.csv", index=False)
    assert_allclose(applied(run, "new.csv"), model.transform(table[:3].rename(columns=str)))


def test_a_damaged_model_and_a_clash_of_paths_are_refused(run, scores):
    assert "is also the input" in run("apply m.json table.csv --out m.json").error
    assert "no such file" in run("apply none.json table.csv").error
    assert "no sparsecert model" in run("apply table.csv m.json").error
    Path("m.json").write_text(Path("m.json").read_text()[:-40])
    assert "damaged" in run("apply m.json table.csv").error
