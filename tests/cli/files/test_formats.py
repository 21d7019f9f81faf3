"""Spreadsheets and binary formats."""

import datetime
import importlib.util
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from sparsecert.cli.files import _arrays
from sparsecert.cli.files._load import load
from sparsecert.cli.files._table import Reading

X = np.array([[1.5, 0, 3], [0, 5.25, 6], [7, 8, 0], [2, 0, 1]])


def opened(name, **options):
    return load(Path(name), Reading(samples=True, **options))


def workbook(**sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("t.xlsx")


def test_a_workbook_with_notes_a_title_dates_and_numbers_as_text():
    day = datetime.date(2024, 1, 31)
    rows = [[None, day, a, str(b).replace(".", ","), c] for a, b, c in X.tolist()]
    rows = [["Report"], [], [None, "day", "a", "b", 2024], *rows, [None, "Total", 10.5, 13.25, 10]]
    workbook(Notes=[["Version", 2]], Data=rows)
    table = opened("t.xlsx")
    assert_array_equal(table.values, X)
    assert (table.names, table.labels[0], table.rows.tolist()) == (
        ["a", "b", "2024"],
        str(day),
        [4, 5, 6, 7],
    )
    assert "read sheet 'Data'" in table.notes[0]


def test_several_sheets_of_numbers_need_a_choice():
    workbook(One=X.tolist(), Two=(2 * X).tolist())
    with pytest.raises(ValueError, match="'One', 'Two'; choose with --sheet"):
        opened("t.xlsx")
    with pytest.raises(ValueError, match="no sheet 'Three'"):
        opened("t.xlsx", key="Three")
    assert_array_equal(opened("t.xlsx", key="Two").values, 2 * X)


def test_a_spreadsheet_error_is_a_missing_value():
    workbook(Data=[["a", "b"], [1.5, "#DIV/0!"], [2.5, 3]])
    assert_array_equal(opened("t.xlsx").values, [[1.5, np.nan], [2.5, 3]])


def test_parquet_keeps_names_and_labels():
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame(X, list("wxyz"), list("abc")).astype({"a": "float32", "c": "Int64"})
    frame.assign(when=pd.Timestamp("2024-01-01"), kind=pd.Categorical(list("uuvv"))).to_parquet(
        "t.pq"
    )
    table = opened("t.pq")
    assert_array_equal(table.values, X)
    assert (table.names, table.labels) == (list("abc"), list("wxyz"))


def test_a_large_npy_file_is_mapped(monkeypatch):
    np.save("t.npy", X)
    assert not isinstance(opened("t.npy").values, np.memmap)
    monkeypatch.setattr(_arrays, "_MAP_FROM_BYTES", 10)
    values = opened("t.npy").values
    assert isinstance(values, np.memmap)
    assert_array_equal(values, X)


def test_a_record_array_is_a_table():
    np.save("t.npy", np.rec.fromarrays(X.T, names="a,b,c"))
    assert opened("t.npy").names == ["a", "b", "c"]


@pytest.mark.parametrize("name", ["t.npz", "t.mat"])
def test_choosing_among_arrays(name):
    arrays = {"A": X * 1j, "B": X, "k": 3, "names": np.array(["p", "qq", "r"])}
    np.savez(name, **arrays) if name.endswith("npz") else scipy.io.savemat(name, arrays)
    with pytest.raises(ValueError, match="'A', 'B'; choose with --key"):
        opened(name)
    assert_array_equal(opened(name, usual_keys=["A"]).values, X * 1j)
    assert opened(name, key="B").names == ["p", "qq", "r"]


def test_sparse_files_stay_sparse():
    sparse = scipy.sparse.csr_array(X)
    scipy.io.mmwrite("t.mtx", sparse)
    scipy.sparse.save_npz("t.npz", sparse)
    scipy.io.savemat("t.mat", {"S": sparse})
    for name in ("t.mtx", "t.npz", "t.mat"):
        assert_allclose(opened(name).values.toarray(), X)


def test_h5ad():
    anndata = pytest.importorskip("anndata")
    data = anndata.AnnData(scipy.sparse.csr_matrix(X), layers={"double": 2 * X})
    data.var_names, data.obs_names = list("abc"), list("wxyz")
    data.write_h5ad("t.h5ad")
    table = opened("t.h5ad")
    assert_array_equal(table.values.toarray(), X)
    assert (table.names, table.labels) == (list("abc"), list("wxyz"))
    assert_array_equal(opened("t.h5ad", key="double").values, 2 * X)


@pytest.mark.parametrize(
    ("suffix", "library", "extra"),
    [("xlsx", "openpyxl", "excel"), ("parquet", "pyarrow", "parquet"), ("h5ad", "anndata", "h5ad")],
)
def test_a_missing_extra_says_how_to_install_it(monkeypatch, suffix, library, extra):
    Path(f"t.{suffix}").write_text("x")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match=rf'pip install {library}.*pip install "\.\[{extra}\]"'):
        opened(f"t.{suffix}")


@pytest.mark.parametrize("suffix", ["npy", "npz", "mat", "mtx", "xlsx", "parquet", "csv.gz"])
def test_a_file_of_another_format_is_refused(suffix):
    Path(f"t.{suffix}").write_text("a,b\n1,2\n" * 40)
    with pytest.raises(ValueError, match=rf"^t\.{suffix}: .*(extension|pip install)"):
        opened(f"t.{suffix}")


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((2, 2, 2)), "shape"),
        (np.zeros((0, 3)), "shape"),
        (np.array([["a"]]), "array of numbers"),
        (np.array([[{}]]), "Python objects"),
    ],
)
def test_an_array_that_is_no_matrix_of_numbers_is_refused(array, cause):
    np.save("t.npy", array)
    with pytest.raises(ValueError, match=cause):
        opened("t.npy")


def test_every_level_of_a_parquet_index_labels_the_rows():
    pytest.importorskip("pyarrow")
    index = pd.MultiIndex.from_product([["p", "q"], [2020, 2021]], names=["firm", "year"])
    pd.DataFrame(X, index, list("abc")).to_parquet("t.pq")
    table = opened("t.pq", predictors=True)
    assert (table.names, table.labels) == (list("abc"), ["p 2020", "p 2021", "q 2020", "q 2021"])


def test_a_mat_file_may_hold_strings_and_function_handles(monkeypatch):
    fields = [(name, object) for name in ("s0", "s1", "s2", "arr")]
    string = scipy.io.matlab.MatlabOpaque(np.array([(b"s", b"MCOS", b"string", X[0])], fields))
    handle = scipy.io.matlab.MatlabFunction(np.array([[("sin", None, 7, X[:1, :1])]], fields))
    stored = {"X": X, "None": string, "f": handle, "broken": "Read error"}
    monkeypatch.setattr(scipy.io, "loadmat", lambda *_, **__: stored)
    Path("t.mat").write_text("MATLAB ")
    assert_array_equal(opened("t.mat").values, X)
