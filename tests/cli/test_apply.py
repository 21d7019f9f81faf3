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
    assert "is also the input" in run("apply m.json table.csv --mean a.csv --out a.csv").error
    assert "no such file" in run("apply none.json table.csv").error
    assert "no sparsecert model" in run("apply table.csv m.json").error
    Path("m.json").write_text(Path("m.json").read_text()[:-40])
    assert "damaged" in run("apply m.json table.csv").error


def fit_on(run, content, flags=""):
    """Save the regression of y on one column of this file."""
    Path("fit.csv").write_text(content)
    result = run(f"subset fit.csv --target y -k 1 --save m.json {flags}")
    assert result.status == 0, result.err


def doubled(spell="{}", sep=",", mark="."):
    rows = (f"{spell.format(x)}{sep}{2 * x}\n" for x in (1.5, 2.25, 4.5, 3.75, 7.5))
    return f"x{sep}y\n" + "".join(rows).replace(".", mark)


def predicted(run, content, flags=""):
    Path("new.csv").write_text(content)
    return run(f"apply m.json new.csv --json {flags}")


@pytest.mark.parametrize(
    ("content", "samples"),
    [
        ("x,z\n10,2\n20,1\n30,4\n15,3\n75,10\n", [2, 3, 4, 5, 6]),
        ("kind,x\nGood,10\nPoor,20\nAverage,30\nAverage,15\nGood,75\n", [2, 3, 4, 5, 6]),
        ("y,site,x\nno,a,10\nyes,b,20\n?!,c,30\nok,d,15\nso,Total,75\n", [*"abcd", "Total"]),
    ],
)
def test_every_row_gets_a_prediction_and_a_label_that_tells_it_apart(run, content, samples):
    fit_on(run, doubled())
    document = predicted(run, content).json
    assert document["samples"] == samples
    assert_allclose(np.ravel(document["values"]), [20, 40, 60, 30, 150])


@pytest.mark.parametrize("content", ["z,x\n1,5\n,\n2,6\n", "x\n5\n\n6\n", "id,x\na,5\nb,6\nc,\n"])
def test_a_row_with_no_value_is_a_gap_and_not_skipped(run, content):
    fit_on(run, doubled())
    assert "1 missing value" in predicted(run, content).error
    document = predicted(run, content, "--missing drop-rows").json
    assert_allclose(document["values"], [[10], [12]])
    assert document["set_aside"][-1]["reason"] == "missing values"


@pytest.mark.parametrize(
    ("fitted", "new", "words"),
    [
        (doubled("{}%"), "x\n0.05\n", "has no unit, and in the fit it had '%'"),
        (doubled("{} kg"), "x\n154 lb\n", "has 'lb', and in the fit it had 'kg'"),
        (doubled(), "x\n5%\n", "has '%', and in the fit it had no unit"),
        (doubled().replace("y\n", "y\nkg,mg\n"), "x,z\nlb,m\n5,1\n", "has 'lb', and in the fit"),
    ],
)
def test_another_unit_is_refused(run, fitted, new, words):
    fit_on(run, fitted)
    assert words in predicted(run, new).error
    assert len(predicted(run, fitted).json["values"]) == 5


def test_the_fits_missing_codes_and_decimal_mark_are_remembered(run):
    fit_on(run, doubled(sep=";", mark=",") + "-999;1\n", "--na -999 --missing drop-rows")
    assert "1 missing value" in predicted(run, "x;z\n7;1\n-999;2\n").error
    spellings = {"x;z\n1.250;1\n": 1250, "x\n1,25\n": 1.25, "x,z\n1.250,1\n": 1.25, "x\n2.5": 2.5}
    for content, value in spellings.items():
        assert_allclose(predicted(run, content).json["values"], [[2 * value]])


@pytest.mark.parametrize("names", [("dose", "dose "), ("caf\u00e9", "cafe\u0301")])
@pytest.mark.parametrize("by_command", [False, True])
def test_names_that_look_alike_get_their_own_column_or_a_refusal(run, table, names, by_command):
    X, y = table[["a", "b"]].set_axis(names, axis="columns"), 2 * table["b"]
    sc.BestSubsetRegression(1).fit(X, y).save("m.json")
    if by_command:
        fit_on(run, X.assign(y=y).to_csv(index=False))
    for new in (X, X.iloc[:, ::-1], X.iloc[:, 1:]):
        assert_allclose(np.ravel(predicted(run, new.to_csv(index=False)).json["values"]), y)
    assert "several columns named" in predicted(run, X.iloc[:, :1].to_csv(index=False)).error


def test_a_repeated_name_is_not_guessed(run):
    fit_on(run, doubled())
    assert "several columns named 'x'" in predicted(run, "x,x\n1,2\n3,5\n").error


def test_labels_are_written_unchanged(run):
    fit_on(run, doubled())
    labels = ["North\u00a0Gate", "cafe\u0301", "a\u200cb\u00ad", "two\nlines"]
    pd.DataFrame({"site": labels, "x": 1.5}).to_csv("new.csv", index=False)
    run("apply m.json new.csv --out out.csv")
    assert pd.read_csv("out.csv")["sample"].tolist() == labels


def test_a_model_of_factors_reads_levels_and_names_an_unseen_one(run, rng):
    X = pd.DataFrame({"ok": [True, False] * 12, "alley": ["None", "Paved", None] * 8})
    X["zip"], X["noise"] = pd.Categorical([7, 7, 9, 9] * 6), rng.standard_normal(24)
    y = X["ok"] + 2 * X["alley"].isna() + 4 * (X["alley"] == "None") + 8 * (X["zip"] == 9)
    sc.BestSubsetRegression(3).fit(X, y).save("m.json")
    new = X.drop(columns="noise").to_csv(index=False).replace("True", "TRUE")
    assert_allclose(np.ravel(predicted(run, new).json["values"]), y, atol=1e-9)
    assert (
        "new.csv: the table has the level 'Dirt' in column 'alley'"
        in predicted(run, "ok,alley,zip\ntrue,Dirt,7\n").error
    )
    gappy = "ok,alley,zip\n,Paved,7\nTrue,,7\n"
    assert "1 missing value (NaN) in column 'ok'" in predicted(run, gappy).error
    assert_allclose(predicted(run, gappy, "--missing drop-rows").json["values"], [[3]])
    sc.BestSubsetRegression(1).fit(X, 3.0 * X["ok"]).save("m.json")
    assert_allclose(predicted(run, "ok\nTrue\n").json["values"], [[3]])


def test_a_model_of_no_variable_predicts_the_mean_for_each_row(run, table):
    sc.BestSubsetRegression(0).fit(table[["a"]], table["b"]).save("m.json")
    assert_allclose(predicted(run, "z\n1\n2\n").json["values"], [[table["b"].mean()]] * 2)


def test_a_classifier_ends_with_the_probability_of_the_second_class(run, table):
    X, y = table[["a", "b"]], np.where(table["d"] > 0, "sick", "well")
    fit_on(run, X.assign(y=y).to_csv(index=False))
    values = np.array(predicted(run, X.to_csv(index=False)).json["values"])
    assert_allclose(values[:, -1], sc.best_subset(X, y, 1).predict(X))
    assert values[y == "well", -1].mean() > 0.5


def test_escape_codes_in_the_names_of_several_targets_stay_text(run, table):
    table.rename(columns={"b": "\x1b[2J[red]b"}).to_csv("t.csv", index=False)
    out = run("subset t.csv --target 2,4 -k 1").out
    assert "\x1b" not in out and out.count("\\x1b[2J[red]b") > 1
