"""No number is dropped or changed on a guess, and text becomes factors."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sparsecert.cli._samples import load_samples
from sparsecert.cli.files._table import Reading
from sparsecert.models._training import hash_values

FRAME = pd.DataFrame(np.random.default_rng(0).normal(20, 4, (12, 3)).round(2), columns=list("aby"))
LETTERS = list("ABCDEFGHIJKL")


def samples(frame, name="t.csv", **options):
    if isinstance(frame, str):
        Path(name).write_text(frame)
    elif frame is not None:
        frame.to_csv(name, index=False)
    return load_samples(Path(name), Reading(samples=True, **options))


def regression(frame, name="t.csv", **options):
    return samples(frame, name, predictors=True, set_apart={"y": "--target"}, **options)


def refusal(frame, read=samples, **options):
    with pytest.raises(ValueError, match=r"^t\.csv: ") as caught:
        read(frame, **options)
    return str(caught.value)


def labelled(labels, *more):
    frame = pd.DataFrame([*FRAME.to_numpy(), *more], columns=FRAME.columns)
    frame.insert(0, "name", labels)
    return frame


@pytest.mark.parametrize(
    ("labels", "rows"),
    [
        ([*LETTERS, "Total"], [FRAME.sum().round()]),
        ([*LETTERS, "World"], [FRAME.sum()]),
        ([*LETTERS, "Sum", "Mean"], [FRAME.sum(), FRAME.mean().round(1)]),
        ([*LETTERS, "Total:"], [[*FRAME.sum()[:2], FRAME["y"].mean()]]),
        ([*range(2001, 2013), "Total"], [FRAME.sum()]),
    ],
)
def test_a_row_that_is_the_sum_or_the_mean_is_set_aside_and_recorded(labels, rows):
    data = samples(labelled(labels, *map(list, rows)))
    assert_array_equal(data.values[:, -3:], FRAME)
    record = {"rows": [14, 15][: len(rows)], "reason": "totals"}
    assert record in data.set_aside_json()["set_aside"]


def test_totals_above_their_parts():
    content = "sex,a,b\nTotal,5,9\nM,2,4\nF,3,5\nTotal,70,31\nM,30,11\nF,40,20\n"
    assert samples(content).rows.tolist() == [3, 4, 6, 7]


@pytest.mark.parametrize(
    "labels",
    [["Good", "Poor"] * 5 + ["Average"] * 2, ["Good"] * 11 + ["Mean"], ["Total", "Part"] * 6],
)
def test_a_level_that_reads_like_a_summary_is_data(labels):
    assert_array_equal(samples(labelled(labels)).values, FRAME)


@pytest.mark.parametrize(
    ("labels", "row"),
    [
        ([*LETTERS[1:], "Total"], 13),
        ([*LETTERS[1:], "Average"], 13),
        (["Codes:", *(f"{month}/1/2001" for month in range(1, 12))], 2),
        ([*(f"2001-{month:02}" for month in range(1, 12)), "spread"], 13),
    ],
)
def test_a_row_with_two_readings_names_a_flag_for_each(labels, row):
    frame = labelled(labels)
    assert f"--ignore-row {row} to leave it out, or --keep-row {row} " in refusal(frame)
    for word in (str(row), labels[row - 2]):
        assert_array_equal(samples(frame, keep_rows=[word]).values, FRAME)
        assert_array_equal(samples(frame, ignore_rows=[word]).values, FRAME.drop(index=row - 2))


@pytest.mark.parametrize(
    ("code", "n"),
    [
        (-99.99, 1),
        (-999, 1),
        (9999, 1),
        (99, 3),
        (-200, 3),
        (-999.25, 1),
        (-888.8, 2),
        (1e30, 1),
        (-1e20, 2),
        (9.969209968386869e36, 1),
    ],
)
@pytest.mark.parametrize("column", ["b", "y"])
def test_a_code_for_missing_values_names_a_flag_for_each_reading(code, n, column):
    frame = FRAME.copy()
    frame.loc[: n - 1, column] = code
    message = refusal(frame, regression)
    assert f"column '{column}'; pass --na {code} if it means missing, or --keep-value" in message
    assert len(regression(frame, keep_values=[str(code)]).rows) == 12
    assert len(regression(frame, na=[str(code)], missing="drop_rows").rows) == 12 - n


def test_codes_are_found_in_skewed_columns_and_in_arrays():
    assert "-999" in refusal(FRAME.assign(a=[-999, -999, *3.0 ** np.arange(10)]))
    np.save("t.npy", FRAME.mask(np.eye(12, 3, dtype=bool), -999))
    with pytest.raises(ValueError, match="--na -999"):
        samples(None, "t.npy")
    assert len(samples(None, "t.npy", na=["-999"], missing="drop_rows").rows) == 9


def test_ordinary_extremes_are_data(rng):
    columns = [np.arange(99, 63, -3), [0] * 10 + [99] * 2, [-10, 10] * 6, np.arange(-50, 70, 10)]
    assert samples(pd.DataFrame(np.array(columns).T).add_prefix("v")).values.shape == (12, 4)
    np.save("t.npy", rng.negative_binomial(0.5, 1 / (1 + rng.lognormal(2, 2, 2000)), (12, 2000)))
    assert samples(None, "t.npy").values.shape == (12, 2000)


@pytest.mark.parametrize(("name", "first"), [("year", 2001), ("week", 1), ("dose", 0)])
def test_a_rising_column_may_predict_and_may_be_included(name, first):
    frame = FRAME.copy()
    frame.insert(0, name, range(first, first + 12))
    assert regression(frame).names == [name, "a", "b"]
    assert samples(frame).set_aside_json()["set_aside"][0]["names"] == [name]
    assert samples(frame, include=[f"a,{name}"]).names[0] == name


def test_gaps_go_first_from_the_target_and_then_from_excluded_columns():
    frame = FRAME.assign(c=FRAME["a"].mask(FRAME.index % 2 == 1), note=LETTERS)
    for rule in ("error", "drop_rows"):
        data = regression(frame, exclude=["c", "b", "note"], missing=rule)
        assert (len(data.rows), data.names, data.excluded) == (12, ["a", "b"], [1])
    frame.loc[0, ["a", "y"]] = np.nan
    data = regression(frame, missing="drop_columns")
    assert (len(data.rows), data.names) == (11, ["a", "b"])
    assert data.set_aside_json()["set_aside"][1:] == [
        {"rows": [2], "reason": "no target or weight"},
        {"columns": [4], "names": ["c"], "reason": "missing values"},
    ]


def test_rows_of_padding_get_one_note_and_flag_letters_are_named():
    data = samples("a;b;,,\n" + "0,5;1,25;\n1,5;3,5;\n" + ";;,,\n" * 30)
    assert len(data.rows) == 2 and sum("row" in note for note in data.notes) == 1
    assert "flag letters 'b', 'p'" in refusal("geo\ta\nX\t73 b\nY\t108 \nZ\t97 p\n")


def test_an_error_shows_what_was_set_aside_before_it(run):
    labelled(LETTERS).to_csv("t.csv", index=False)
    assert "set aside column 'name' (text)" in run("pca t.csv -k 4").error


KINDS = pd.DataFrame(
    {
        "alley": ["None"] * 9 + ["Paved", None, "Gravel"],
        "garden": [True, False] * 6,
        "sign": ["+", "-", "-"] * 4,
        "code": ["01", "02", "A", "B"] * 3,
    }
)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_text_and_booleans_are_factors_but_names_of_rows_are_not(suffix):
    pytest.importorskip({"xlsx": "openpyxl", "parquet": "pyarrow"}.get(suffix, "csv"))
    frame = pd.concat([labelled(LETTERS), KINDS], axis="columns")
    getattr(frame, "to_" + suffix.replace("xlsx", "excel"))(f"t.{suffix}", index=False)
    data = regression(None, f"t.{suffix}", factor=["code"])
    table = data.table()
    assert (list(table), data.labels) == (["a", "b", *KINDS], LETTERS)
    assert list(table["alley"].cat.categories) == ["Gravel", "None", "Paved"]
    assert table["alley"].isna().tolist() == KINDS["alley"].isna().tolist()
    assert (
        table[["sign", "code"]].to_numpy().tolist() == KINDS[["sign", "code"]].to_numpy().tolist()
    )
    assert data.training().values_hash == hash_values(frame[list(table)], frame["y"])
    assert samples(None, f"t.{suffix}", ignore=["code"]).names == ["a", "b", "y"]


def test_flags_and_types_make_factors():
    frame = labelled(LETTERS).assign(zip=["007", "10", "9"] * 4, group=[1, 2] * 6)
    table = regression(frame, factor=["zip"], keep=["name"]).table()
    assert [name for name in table if table[name].dtype == "category"] == ["name", "zip", "group"]
    assert list(table["zip"].cat.categories) == ["007", "9", "10"]
    assert regression(frame, keep=["group"]).table().shape == (12, 4)
    assert "holds text, and only" in refusal(frame, keep=["name"])
    pytest.importorskip("pyarrow")
    FRAME.assign(b=pd.Categorical([3, 1] * 6)).to_stata("t.dta", write_index=False)
    assert regression(None, "t.dta").table()["b"].tolist() == ["3", "1"] * 6


def test_numbers_among_a_repeated_word_are_neither_text_nor_a_factor():
    frame = FRAME.astype(object).assign(b=[*FRAME["b"][:5], *["n.d."] * 7])
    assert "--na 'n.d.'" in refusal(frame) and "--factor 'b'" in refusal(frame, regression)


def test_a_target_of_text_and_a_table_with_no_number():
    frame = KINDS[["alley", "sign"]].assign(y=["Yes", "No", "NA"] * 4)
    assert "4 missing values (NaN) in column 'y'" in refusal(frame, regression)
    data = regression(frame, missing="drop_rows")
    assert data.targets()[0].tolist() == ["Yes", "No"] * 4 and data.table().shape == (8, 2)
    assert "row 3 has '<5'" in refusal("a,y\n1,2\n3,<5\n4,4\n", regression)


def test_a_row_of_codes_above_dates_that_are_numbers_can_be_left_out():
    frame = labelled(["Codes:", *range(200101, 200112)]).rename(columns={"name": "date"})
    assert "--ignore-row 2 if it is no sample" in refusal(frame)
    assert_array_equal(samples(frame, ignore_rows=["2"]).values, FRAME[1:])


@pytest.mark.parametrize("other", ["NORTH", "north.", "ｎｏｒｔｈ"])
def test_levels_that_may_be_one_stop_the_reading(other):
    frame = FRAME.assign(zone=[other, *["north"] * 5, *["south"] * 6])
    assert "pass --factor 'zone' if they are different levels" in refusal(frame, regression)
    assert regression(frame, factor=["zone"]).table()["zone"].nunique() == 3


def test_factors_may_each_have_a_level_that_is_a_number():
    content = "a,b,y\n1,u,no\nmany,2,yes\nfew,u,3\n" + "many,v,no\nfew,u,yes\n" * 3
    table = regression(content).table()
    assert list(table) == ["a", "b"] and table["b"].tolist()[:4] == ["u", "2", "u", "v"]
