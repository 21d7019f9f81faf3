"""Files as archives, instruments and other programs write them."""

import gzip
import io
import pickle
import struct
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_array_equal

from sparsecert.cli.files._load import load
from sparsecert.cli.files._table import Reading
from sparsecert.inputs._arrays import dense

X = np.random.default_rng(0).normal(8, 1, (12, 4)).round(3)
COUNTS = np.random.default_rng(0).poisson(2, (40, 4))
NAMES = ["s0", "s1", "s2", "s3"]
IDS = [str(7000 + 13 * (5 * i % 12)) for i in range(12)]


def opened(name, transpose=False, **options):
    return load(Path(name), Reading(samples=True, transpose=transpose, **options))


def text(content, transpose=False, **options):
    Path("t.txt").write_text(content)
    return opened("t.txt", transpose, **options)


def said(data):
    return " ".join(data.notes)


def csv(values=X, index=None, columns=NAMES, **options):
    return pd.DataFrame(values, index, columns).to_csv(index=index is not None, **options)


@pytest.mark.parametrize(
    ("values", "corner", "ids"),
    [
        (X, "probe", IDS),
        (COUNTS[:8], "gene", np.arange(8) ** 2 + 3),
        (COUNTS, "gene", np.arange(40) * 7 % 40 + 2),
        (COUNTS[:4], "EntrezID", [9, 4, 7, 5]),
    ],
)
def test_numeric_identifiers_name_the_variables_of_a_transposed_table(values, corner, ids):
    data = text(csv(values, ids, index_label=corner), transpose=True)
    assert_array_equal(data.values, values.T)
    assert data.names == list(map(str, ids)) and "identifiers" in said(data)


def test_a_first_sample_of_whole_numbers_is_not_taken_for_identifiers(rng):
    for n in (4, 6, 10, 30):
        for most in (10, 50, 500):
            values = rng.integers(2, most, (n, 4))
            assert_array_equal(text(csv(values), transpose=True).values, values.T)


def test_a_geo_series_matrix_however_long_its_metadata():
    about = ['!Series_title\t"A study"', "", *['!Sample_channel_count\t"1"\t"1"\t"1"\t"1"'] * 300]
    about += ["!Sample_tissue\tlung\tlung\tskin\tskin", "!series_matrix_table_begin"]
    body = csv(X, IDS, sep="\t", index_label="ID_REF")
    content = "\n".join(about) + "\n" + body + "!series_matrix_table_end\n"
    data = text(content, transpose=True, set_apart=dict.fromkeys(["!Sample_tissue"], "--color"))
    assert_array_equal(data.values, X.T)
    assert (data.names, data.labels) == (IDS, NAMES)
    assert data.apart == {"!Sample_tissue": ["lung", "lung", "skin", "skin"]}


@pytest.mark.parametrize("between", ["\n By year\n", "\n", "By year,,,,\n"])
@pytest.mark.parametrize(
    ("second", "names"),
    [(X[:2], NAMES), (X[:3, :2], ["u", "v"]), (np.tile(X, (3, 2))[:, :6], list("uvwxyz"))],
    ids=["alike", "narrower", "wider and longer"],
)
def test_a_second_table_stops_the_reading_and_either_can_be_chosen(between, second, names):
    content = "Returns\n\n" + csv(X, range(200101, 200113)) + between
    row = content.count("\n") + 1
    content += csv(second, range(2001, 2001 + len(second)), names)
    with pytest.raises(ValueError, match=f"second table.*--header 3 .*--header {row} "):
        text(content)
    first = text(content, header=3)
    assert_array_equal(first.values, X)
    assert f"--header {row} reads it" in said(first)
    assert_array_equal(text(content, header=row).values, second)


def test_a_second_table_far_down_and_in_a_workbook():
    with pytest.raises(ValueError, match="second table begins with the names in row 363"):
        text(csv(np.tile(X, (30, 1))) + "\n" + csv(columns=list("abcd")))
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter("t.xlsx") as book:
        for row in (0, 15):
            pd.DataFrame(X + row, columns=NAMES).to_excel(book, startrow=row, index=False)
    with pytest.raises(ValueError, match="--header 16 to read the second"):
        opened("t.xlsx")
    assert np.allclose(opened("t.xlsx", header=16).values, X + 15)


def test_a_gap_or_a_row_of_unknown_codes_is_no_second_table():
    lines = csv(X, list("abcdefghijkl")).splitlines(keepends=True)
    data = text("".join([*lines[:5], "\n", "m,lost,lost,lost,lost\n", *lines[5:]]), na=["lost"])
    assert_array_equal(np.delete(data.values, 4, axis=0), X)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("lower", [["AAA", "BBB"], [2020, 2021]], ids=["words", "numbers"])
@pytest.mark.parametrize("index_name", ["Date", None])
def test_the_levels_of_a_header_are_joined(suffix, lower, index_name):
    pytest.importorskip({"xlsx": "openpyxl", "parquet": "pyarrow"}.get(suffix, "csv"))
    columns = pd.MultiIndex.from_product([["Close", "Open"], lower], names=["Price", "Ticker"])
    frame = pd.DataFrame(X, pd.date_range("2020-01-01", periods=12, name=index_name), columns)
    getattr(frame, "to_" + suffix.replace("xlsx", "excel"))(f"t.{suffix}")
    data = opened(f"t.{suffix}")
    assert_array_equal(data.values, X)
    assert data.names == [f"{upper} {name}" for upper, name in columns]
    assert data.labels[0] == "2020-01-01"


def test_a_level_that_adds_nothing_is_left_out_and_an_empty_sample_is_kept():
    body = "d1,1.5,2\nd2,2.5,3\n"
    data = text("Price,Close,Open\nTicker,AAA,AAA\nDate,,\n" + body)
    assert (data.names, data.labels) == (["Close", "Open"], ["d1", "d2"])
    assert text("day,a,a,b\n,kg,cm,kg\nd1,1.5,2,3\nd2,2.5,3,1\n").names == ["a", "a (2)", "b"]
    assert text("Prices\nday,Close,Open\nd0,,\n" + body).labels == ["d0", "d1", "d2"]


@pytest.mark.parametrize(
    ("name", "values", "is_data"),
    [
        ("year_to_date_return", X[:, 0], True),
        ("sales to date", np.arange(12) * 100 + 7, True),
        ("date_score", X[:, 0], True),
        ("lipid", COUNTS[:12, 0], True),
        ("birth_date", COUNTS[:12, 0] * 1000, False),
        ("timestamp (s)", 1.7e9 + X[:, 0], False),
    ],
)
def test_a_name_sets_a_column_aside_only_if_its_values_agree(name, values, is_data):
    data = text(csv(np.c_[X[:, 1], values], None, ["a", name]))
    assert (name in data.names) == is_data


GENES = [f"GENE{j}" for j in range(4)]
BARCODES = [f"CELL{i}-1" for i in range(40)]


def matrix_market(values):
    stream = io.BytesIO()
    scipy.io.mmwrite(stream, scipy.sparse.coo_array(values))
    return stream.getvalue()


@pytest.mark.parametrize(
    ("prefix", "genes", "suffix"), [("", "features", ".gz"), ("GSM1_", "genes", "")]
)
def test_a_10x_folder(prefix, genes, suffix):
    Path("run").mkdir()
    parts = {
        "matrix.mtx": matrix_market(COUNTS.T),
        f"{genes}.tsv": "".join(f"ID{name}\t{name}\n" for name in GENES).encode(),
        "barcodes.tsv": "\n".join(BARCODES).encode(),
    }
    for name, content in parts.items():
        Path("run", prefix + name + suffix).write_bytes(
            gzip.compress(content) if suffix else content
        )
    data = opened("run")
    assert_array_equal(data.values.toarray(), COUNTS)
    assert (data.names, data.labels) == (GENES, BARCODES)
    Path("run", f"{prefix}barcodes.tsv{suffix}").rename("elsewhere")
    with pytest.raises(ValueError, match=f"no {prefix}barcodes.tsv"):
        opened("run")
    Path("run", f"{prefix}barcodes.tsv").write_text("ONE\n")
    with pytest.raises(ValueError, match="4 features and 1 barcodes"):
        opened("run")


def test_hdf5_from_cell_ranger_and_plain():
    h5py = pytest.importorskip("h5py")
    counts = scipy.sparse.csc_array(COUNTS.T)
    with h5py.File("cells.h5", "w") as file:
        for part in ("data", "indices", "indptr", "shape"):
            file[f"matrix/{part}"] = getattr(counts, part)
        file["matrix/barcodes"] = np.array(BARCODES, "S")
        file["matrix/features/name"] = np.array(GENES, "S")
        file["matrix/features/feature_type"] = [b"Gene Expression"] * 3 + [b"Antibody Capture"]
    data = opened("cells.h5")
    assert_array_equal(data.values.toarray(), COUNTS)
    assert (data.names, data.labels) == (GENES, BARCODES) and "several kinds" in said(data)
    with h5py.File("plain.H5", "w") as file:
        file["run/X"], file["run/names"], file["other"] = X, NAMES, 2 * X
        file.create_dataset("huge", (10**7, 10**7), "f8", chunks=(10, 10))
    data = opened("plain.H5", usual_keys=["X"])
    assert_array_equal(data.values, X)
    assert data.names == NAMES
    with pytest.raises(MemoryError, match="10,000,000 x 10,000,000 that the file declares"):
        opened("plain.H5", key="huge")


def test_anndata_raw_has_its_own_genes_and_annotations_can_be_set_apart():
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"type": pd.Categorical(["B", "T"] * 20), "depth": range(40)}, BARCODES)
    cells = anndata.AnnData(COUNTS.astype(float), obs, pd.DataFrame(index=GENES))
    cells.raw = cells
    cells[:, :2].copy().write_h5ad("t.h5")
    assert opened("t.h5").names == GENES[:2]
    data = opened("t.h5", key="raw", set_apart=dict.fromkeys(["type", "depth"], "--color"))
    assert_array_equal(data.values, COUNTS)
    assert (data.names, data.apart["type"][:2], data.apart["depth"][-1]) == (GENES, ["B", "T"], 39)


@pytest.mark.parametrize("name", ["T.MTX.GZ", "t.Mtx"])
def test_matrix_market_in_any_case(name):
    content = matrix_market(X)
    Path(name).write_bytes(gzip.compress(content) if "GZ" in name else content)
    assert_array_equal(opened(name).values.toarray(), X)


def test_a_folder_of_parquet_files_is_read_in_the_order_of_their_numbers():
    pytest.importorskip("pyarrow")
    Path("table").mkdir()
    Path("table/_SUCCESS").touch()
    for i, part in enumerate(np.split(X, 12)):
        pd.DataFrame(part, columns=NAMES).to_parquet(f"table/part.{i}.parquet")
    assert_array_equal(opened("table").values, X)


def test_matlab_structs_and_cell_arrays():
    problem = {"A": scipy.sparse.csc_array(X), "title": "A test", "id": 7, "aux": {"b": X[:, :1]}}
    scipy.io.savemat("suite.mat", {"Problem": problem})
    assert_array_equal(dense(opened("suite.mat", usual_keys=["A"]).values), X)
    assert_array_equal(opened("suite.mat", key="Problem/aux/b").values, X[:, :1])
    for shape in ((1, 4), (4, 1)):
        scipy.io.savemat("t.mat", {"X": X, "names": np.array(NAMES, object).reshape(shape)})
        assert opened("t.mat").names == NAMES
    scipy.io.savemat("t.mat", {"X": X.T, "names": np.array(NAMES, object)})
    assert opened("t.mat", transpose=True).names == NAMES


def test_pickled_names_are_left_unread():
    np.savez("t.npz", X=X, names=np.array(NAMES, object))
    data = opened("t.npz")
    assert data.names is None and "pickled" in said(data)


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize(
    ("indices", "indptr"),
    [
        ([1, 2, 3], [0, 1, 2, 3]),
        ([0, -1, 2], [0, 1, 2, 3]),
        ([0, 1, 2], [0, 900, 2, 3]),
        ([0, 1, 2], [0, 900, 2, 0]),
    ],
)
def test_sparse_indices_beyond_the_shape_are_refused(layout, indices, indptr):
    np.savez("t.npz", format=layout, shape=(3, 3), data=[1.0, 2, 3], indices=indices, indptr=indptr)
    with pytest.raises(ValueError, match="sparse indices do not fit its shape of 3 x 3"):
        opened("t.npz")


def test_a_header_that_declares_a_huge_shape_is_refused():
    header = io.BytesIO()
    fields = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(header, fields)
    Path("t.npy").write_bytes(header.getvalue() + struct.pack("d", 1))
    with zipfile.ZipFile("t.npz", "w") as archive:
        archive.write("t.npy", "X.npy")
    banner = "%%MatrixMarket matrix {} real general\n1000000000 1000000000"
    Path("sparse.mtx").write_text(banner.format("coordinate") + " 1\n1 1 2.5\n")
    Path("dense.mtx").write_text(banner.format("array") + "\n2.5\n")
    with pytest.raises(ValueError, match="check that it is whole"):
        opened("t.npy")
    for name in ("t.npz", "sparse.mtx", "dense.mtx"):
        with pytest.raises(
            (ValueError, MemoryError), match=r"declares.* x 1,000| x 1,000.*declares"
        ):
            opened(name)


def test_a_stray_cell_in_the_far_corner_of_a_sheet_is_named():
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [NAMES, *X.tolist()]:
        book.active.append(row)
    book.active["XFD5000"] = " "
    book.save("blank.xlsx")
    assert_array_equal(opened("blank.xlsx").values, X)
    book.active["XFD5000"] = "x"
    book.save("t.xlsx")
    with pytest.raises(ValueError, match="column 16384 of row 5000; delete"):
        opened("t.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("t.dat", b"\x89HDF\r\n\x1a\n" + bytes(50), "HDF5 file; .* the extension .h5"),
        ("t.csv", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(50), "Excel workbook"),
        ("t.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(50), "Excel"),
        ("t.zip", b"PK\x03\x04\xff" + bytes(50), "ZIP archive; unpack"),
        ("t.rds", gzip.compress(b"X\n\0\0\0\x03\xff"), "R objects"),
        ("t.pkl", pickle.dumps([1.5]), "pickle"),
        ("t.npy", b"version https://git-lfs.github.com/spec/v1\nsize 12\n", "Git LFS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_not_read_is_named_for_what_it_is(name, content, kind):
    Path(name).write_bytes(content)
    with pytest.raises(ValueError, match=kind) as caught:
        opened(name)
    assert "--encoding" not in str(caught.value)
