"""Delimited text as people save and type it."""

import gzip
import os
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sparsecert.cli.files._load import load
from sparsecert.cli.files._table import Reading
from sparsecert.runtime import _memory

NAMES = ["height", "weight kg", "income"]
VALUES = [[171.5, 69.8, 2088], [-168.25, 68.2, 950], [176, 0.125, 1591], [170.1, 70.5, 12311]]
HEAD = "height,weight kg,income\n"
BODY = "171.5,69.8,2088\n-168.25,68.2,950\n176,0.125,1591\n170.1,70.5,12311\n"
CLEAN = HEAD + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def parse(text, samples=True, **options):
    Path("t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load(Path("t.csv"), Reading(samples=samples, **options))


def with_column(text, *cells):
    return "".join(f"{cell}{line}\n" for cell, line in zip(cells, text.splitlines(), strict=True))


SAME = {
    "clean": (CLEAN, None),
    "byte-order mark": ("\ufeff" + CLEAN, None),
    "CRLF": (CLEAN.replace("\n", "\r\n"), None),
    "CR": (CLEAN.replace("\n", "\r"), None),
    "tabs": (CLEAN.replace(",", "\t"), None),
    "bars": (CLEAN.replace(",", "|"), None),
    "spaces": ('  height "weight kg"  income\n' + BODY.replace(",", "   "), None),
    "padding": (CLEAN.replace(",", " , "), None),
    "decimal commas": (EUROPEAN, None),
    "thousands points": (EUROPEAN.replace("2088", "2.088").replace("12311", "12.311"), None),
    "thousands spaces": (EUROPEAN.replace("12311", "12\u00a0311"), None),
    "thousands commas": (CLEAN.replace("2088", '"2,088"'), None),
    "quoted decimal commas": ('"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1], None),
    "minus sign": (CLEAN.replace("-", "−"), None),
    "brackets": (CLEAN.replace("-168.25", "(168.25)"), None),
    "late minus": (CLEAN.replace("-168.25", "168.25-"), None),
    "full width": (CLEAN.replace("171.5", "１７１．５"), None),
    "Fortran": (CLEAN.replace("171.5", "1.715D+02"), None),
    "blank rows": ("\n" + CLEAN.replace("950\n", "950\n\n  \n") + ",,\n\n", None),
    "trailing separators": (CLEAN.replace("\n", ",\n"), None),
    "some trailing separators": (CLEAN.replace("950", "950,,"), None),
    "savetxt's header": ("# " + CLEAN, None),
    "title": ("Survey, 2024\n\n" + CLEAN, "row 1 above"),
    "padded title": ("Survey,,\n,,\n" + CLEAN, "row 1 above"),
    "metadata": ("Samples,4\nSite,Oslo\n\n" + CLEAN, "row 1, 2 above"),
    "remarks": ("# rows: 4\n# 1,2,3\n" + CLEAN, "row 1, 2 above"),
    "separator line": ("sep=;\n" + EUROPEAN, "row 1 above"),
    "code fence": ("```csv\n" + CLEAN + "```\n", "row 1 above"),
    "groups": ("Body,,Money\n" + CLEAN, "row 1 above"),
    "units row": (HEAD + "cm,kg,EUR\n" + BODY, "row 2 above"),
    "no units": (with_column(HEAD + "-,-,-\n" + BODY, "x,", ",", *["y,"] * 4), "row 2 above"),
    "totals": (with_column(CLEAN + "349,208,16940\n", ",", *["x,"] * 4, "Total,"), "row 6 (totals"),
    "subtotal": (
        with_column(
            CLEAN.replace("176", "3,138,3038\n176"), ",", "a,", "b,", "Subtotal,", "c,", "d,"
        ),
        "row 4 (totals",
    ),
    "unlabelled totals": (CLEAN + "349.35,208.625,16940\n", "row 6 (totals"),
    "footnote": (CLEAN + "\nSource: a survey\n", "row 7 below"),
    "a last row of labels": (CLEAN + "tall,heavy,rich\n", "row 6 below"),
    "saved index": (with_column(CLEAN, ",", "7,", "3,", "9,", "1,"), "a saved index"),
    "index saved twice": (with_column(CLEAN, "Unnamed: 0,", "0,", "1,", "2,", "3,"), "saved index"),
    "R, numbered": (with_column(CLEAN, "", '"1",', '"2",', '"3",', '"4",'), "a saved index"),
    "R, labelled": (with_column(CLEAN, "", "p,", "q,", "r,", "s,"), "column 1 (text)"),
    "identifiers": (with_column(CLEAN, "user_id,", "901,", "17,", "5,", "88,"), "identifiers"),
    "classes": (with_column(CLEAN, "Label,", "0,", "1,", "1,", "0,"), "class labels"),
    "dates": (with_column(CLEAN, "when,", *["31.01.2024,"] * 4), "'when' (text)"),
    "named months": (with_column(CLEAN, "when,", *["31 Jan,"] * 4), "'when' (text)"),
    "serial dates": (with_column(CLEAN, "Date,", *["45292,"] * 4), "dates or times"),
    "codes": (with_column(CLEAN, "well,", "1a,", "2a,", "2024_01,", "3b,"), "'well' (text)"),
    "tabs, and numbers in labels": (
        with_column(CLEAN, "shop,", "Unit 3 of 4,", *["Store 12,"] * 3).replace(",", "\t"),
        "'shop' (text)",
    ),
    "spaces and tabs": (
        'height "weight kg" income\n' + BODY.replace(",", " ").replace("5 ", "5\t"),
        None,
    ),
    "line break in a label": (with_column(CLEAN, '"a\nb",', *['"c,\nd",'] * 4), "(text)"),
    "units": (
        HEAD + "".join(f"{a},{b} kg,${c}\n" for a, b, c in VALUES),
        "'kg' in column 'weight kg', '$' in column 'income'",
    ),
}


@pytest.mark.parametrize(("text", "note"), SAME.values(), ids=SAME)
def test_gives_the_clean_result_and_says_what_it_set_aside(text, note):
    table = parse(text)
    assert_array_equal(table.values, VALUES)
    assert table.names == NAMES
    assert note in " ".join(map(str, table.notes)) if note else not table.notes


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (BODY, VALUES),
        ("A report,,\n,,\n" + BODY, VALUES),
        ("A report\n" + BODY, VALUES),
        ("# A remark\n1,0\n0.5,0.25\n", [[1, 0], [0.5, 0.25]]),
        ("10,0\n0,1\n", [[10, 0], [0, 1]]),
        ("0,1\n.6,.8\n", [[0, 1], [0.6, 0.8]]),
        ("1,2,3\n4,5,6\n7,8,10\n", [[1, 2, 3], [4, 5, 6], [7, 8, 10]]),
        ("1,5;2,5\n3;4,5\n", [[1.5, 2.5], [3, 4.5]]),
        ("1,5 2,5\n3 4,5\n", [[1.5, 2.5], [3, 4.5]]),
        ("100 200\n300 400\n", [[100, 200], [300, 400]]),
        ("1,5\n-0,25\n", [[1.5], [-0.25]]),
        ("1.5,2,3", [[1.5, 2, 3]]),
        ("7", [[7]]),
        (",2.5\n3.5,4\n", [[np.nan, 2.5], [3.5, 4]]),
        ("#N/A\n2.5\nNA\n", [[np.nan], [2.5], [np.nan]]),
        ("0.0000000000001234567890123,1\n2,3.5\n", [[1.234567890123e-13, 1], [2, 3.5]]),
        (" (1+2j), (3+-4j)\n1 - 2.5i,-2j\n", [[1 + 2j, 3 - 4j], [1 - 2.5j, -2j]]),
        ("1,5+2,5i;3\n4;5\n", [[1.5 + 2.5j, 3], [4, 5]]),
    ],
)
def test_a_file_without_a_header_keeps_its_first_row(text, values):
    table = parse(text, samples=False, keep_values=["-168.25"])
    assert_array_equal(table.values, values)
    assert table.names is None


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize(
    "names",
    [range(6), range(2), range(2020, 2023), [7157, 672, 1956, 348, 25], ["x", 2020, 2021]],
    ids=str,
)
def test_numbers_as_column_names(rng, names, index):
    frame = pd.DataFrame(rng.standard_normal((8, len(names))), columns=names)
    table = parse(frame.to_csv(index=index))
    assert_array_equal(table.values, frame)
    assert table.names == list(map(str, names))


def test_the_first_row_is_never_guessed_at_silently():
    assert parse("gene,1,2,3\nA,1.5,2.2,3.1\nB,2.1,3.5,1.3\n").names == ["1", "2", "3"]
    assert "read row 1 as data (--header 1" in str(parse("gene,7,2\nA,15,22\nB,21,35\n").notes[0])


def test_a_saved_series():
    table = parse(pd.Series([1.5, -2.5, 4]).to_csv(), samples=False)
    assert table.values.tolist() == [[1.5], [-2.5], [4]]


def test_evidence_beyond_the_first_rows_is_used():
    table = parse("a;b\n" + "5;7\n" * 300 + "1.000;2,5\n")
    assert_array_equal(table.values[-1], [1000, 2.5])
    assert "row 302 has 1 of" in refusal("a,b\n" + "5,7\n" * 300 + "3\n4,4\n")
    assert "row 302 has 3 fields" in refusal("a,b\n" + "5,7\n" * 300 + "3,4,5\n")


def test_labels_stay_as_written():
    table = parse("id,NA,b\n007,1.5,2\n010,2.5,3\n")
    assert (table.labels, table.names) == (["007", "010"], ["NA", "b"])
    assert parse("gene,a,b\nNA,1.5,2\nMAX,2.5,3\nSEPT2,1,1\n").labels == ["NA", "MAX", "SEPT2"]


def test_r_header_above_a_last_column_of_missing_values():
    table = parse("a,b,c\nr1,1.5,2,NA\nr2,2.5,3,NA\n")
    assert (table.names, table.values.tolist()) == (["a", "b"], [[1.5, 2], [2.5, 3]])


def test_a_matrix_keeps_rows_and_columns_that_samples_would_lose():
    values = np.column_stack([np.arange(12.0), np.arange(12.0) ** 2 / 4, np.ones(12)])
    values = np.vstack([values, values.sum(axis=0)])
    text = pd.DataFrame(values, columns=["t", "class", "c"]).to_csv(index=False)
    assert_array_equal(parse(text, samples=False).values, values)


def refusal(text, **options):
    with pytest.raises(ValueError, match=r"^t\.csv: ") as caught:
        parse(text, **options)
    return str(caught.value)


RISING = "400,402,404,406,408,410,412,414\n" + "3,1,4,1,5,9,2,6\n" * 3


@pytest.mark.parametrize(
    ("text", "cause", "flag", "options", "first_row"),
    [
        (
            "a;b\n1.234;7\n",
            "'1.234' can be 1.234 or 1234",
            "--decimal",
            {"decimal": ","},
            [1234, 7],
        ),
        ('a,b\n"1,234",7\n', "'1,234'", "--decimal", {"decimal": ","}, [1.234, 7]),
        ("y\n3,5\n2,25\n", "one number or two", "--decimal comma", {"decimal": ","}, [3.5]),
        (RISING, "row 1 rises", "--header 1", {"header": 1}, [3, 1, 4, 1, 5, 9, 2, 6]),
        (RISING, "row 1 rises", "--header none", {"header": 0}, range(400, 416, 2)),
        ("a,b\n1.5,2,3\n2.5,3,4\n", "2 names for 3", "--header 1", {"header": 1}, [2, 3]),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "decimal commas", "--header none", {"header": 0}, [1, 5, 2, 5]),
        ("a,b\n1,2\n3,<5\n4,4\n", "row 3 has '<5'", "--na '<5'", {"na": ["<5"]}, [1, 2]),
        ("a,b\n1,2 kg\n3,5 g\n4,6 kg\n", "mixes units", "--ignore 'b'", {"ignore": ["b"]}, [1]),
        ("about 1.5,2\n3,4\n5,6\n", "row 1 has 'about", "--ignore 1", {"ignore": ["1"]}, [2]),
        ("é,b\n1,2\n".encode("cp1252"), "not UTF-8", "--encoding", {"encoding": "cp1252"}, [1, 2]),
        ("a\tb\n1\t2\n".encode("utf-16"), "not UTF-8", "utf-16", {"encoding": "utf-16"}, [1, 2]),
        ("a:b\n1:2\n", "no row of numbers", "--sep", {"sep": ":"}, [1, 2]),
    ],
)
def test_an_ambiguous_file_names_the_cause_and_a_flag_that_works(
    text, cause, flag, options, first_row
):
    message = refusal(text)
    assert cause in message and flag in message
    assert_array_equal(parse(text, **options).values[0], first_row)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        (HEAD, "no row of numbers"),
        (CLEAN.replace(",950", ""), "row 3 has 2 of the table's 3 fields"),
        (CLEAN.replace("950", "9,50"), "row 3 has 4 fields"),
        (CLEAN.replace("2088", "20,88"), "row 2 has 4 fields"),
        ("[[1.5, 2, 5],\n [3, 4, 6]]\n", "row 1 has '[[1.5'"),
        ("1 2 3;\n4 5 6;\n", "row 1 has '3;'"),
        ("a,b\n1,<0.5\n2,<0.5\n3,0.7\n", "row 2 has '<0.5'"),
        ("nm,400.5,401.5,402.5\ns,.1,.2,.1\nt,.3,.2,.1\n", "row 1 rises"),
        (CLEAN + CLEAN, "a second table begins with the names in row 6"),
        (CLEAN.replace("68.2", '"68.2'), "row 3 opens a quote"),
        ('a,b,note\n1,2,x\n3,4,"y\n5,6,z', "row 3 opens a quote"),
        ("a;b;c\n1,5;2.5;1,25\n2,5;3.5;0,5\n", "one decimal mark"),
        ("a,b\n1,10²\n2,5\n3,6\n", "'10²'"),
    ],
)
def test_a_damaged_file_is_refused(text, cause):
    assert cause in refusal(text)


def test_flags_override_what_is_set_aside():
    assert parse("id,x\n5,1.5\n9,2.5\n", keep=["id"]).names == ["id", "x"]
    assert len(parse(SAME["totals"][0], keep_totals=True).values) == 5
    assert np.isnan(parse("a,b\n1.5,-999\n2,3\n", na=["-999"]).values[0, 1])
    assert "such as 'height'" in refusal(CLEAN, ignore=["heigth"])
    assert "column 2 is empty" in refusal("1,,2\n3,,4\n", samples=False)


def test_a_table_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(_memory, "available_memory", lambda: 10**6)
    with pytest.raises(MemoryError, match=r"needs 59\.2 MB.*save it as \.npy"):
        parse("1,2,7\n" * 400_000)


def test_a_wrong_encoding_far_down_the_file():
    assert "--encoding" in refusal(b"a,b\n" + b"x,1.5\n" * 100_000 + "é,2\n".encode("cp1252"))


def test_numbers_are_exact_and_text_is_kept_in_every_batch(rng):
    values = rng.standard_normal((4000, 2)) * 1e-7
    frame = pd.DataFrame({"a": values[:, 0], "grade": "Ⅳ", "b": values[:, 1]})
    table = parse(frame.to_csv(index=False).replace("-", "−", 1))
    assert_array_equal(table.values, values)
    assert table.labels == ["Ⅳ"] * 4000


def test_compressed_text():
    Path("T.TSV.GZ").write_bytes(gzip.compress(CLEAN.replace(",", "\t").encode()))
    assert_array_equal(load(Path("T.TSV.GZ"), Reading(samples=True)).values, VALUES)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe():
    os.mkfifo("pipe")
    writer = threading.Thread(target=Path("pipe").write_text, args=(CLEAN,), daemon=True)
    writer.start()
    assert_array_equal(load(Path("pipe"), Reading(samples=True)).values, VALUES)


def test_what_pandas_writes_comes_back_exactly(rng):
    for _ in range(20):
        n, p = rng.integers(6, 12), rng.integers(2, 70)
        values = rng.standard_normal((n, p)) * 10.0 ** rng.integers(-12, 13)
        values[rng.random((n, p)) < 0.03] = np.nan
        frame = pd.DataFrame(values).add_prefix("v").rename("r{}".format)
        sep, decimal = [(",", "."), (";", ","), ("\t", ","), ("\t", ".")][rng.integers(4)]
        header, index = rng.random(2) < 0.6
        text = frame.to_csv(sep=sep, decimal=decimal, header=header, index=index, na_rep="NA")
        assert_array_equal(parse(text).values, values, err_msg=text)
