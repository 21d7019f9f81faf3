"""Files past the limits are refused before they fill the memory."""

import gzip
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from sparsecert.cli.files import _table, _text
from sparsecert.cli.files._load import load
from sparsecert.cli.files._table import Reading

HEAD = b"a,b\n" + b"1,2\n3,5\n" * 150


@pytest.mark.parametrize(
    "content",
    [
        b"1" * 9_000_000,
        HEAD + b"1," * 40_000,
        HEAD + b"\n" * 9_000_000,
        HEAD + b",\n" * 4_000_000,
        b"# a\n" * 2_000_000 + HEAD,
        HEAD + b'"\n",' * 2_000_000,
    ],
    ids=[
        "one endless line",
        "too many fields",
        "blank lines",
        "empty rows",
        "remarks",
        "one endless record",
    ],
)
def test_text_past_a_limit(monkeypatch, content):
    for name, most in {"_CHARACTERS": 100_000, "_FIELDS": 10_000, "_LINES": 1000}.items():
        monkeypatch.setattr(_text, name, most)
    monkeypatch.setattr(_text, "_REMARKS", 500)
    Path("t.csv").write_bytes(HEAD + HEAD[4:] * 5)
    assert len(load(Path("t.csv"), Reading()).rows) == 1800
    Path("t.csv").write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="past the limit of"):
            load(Path("t.csv"), Reading())
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["t.csv.gz", "t.mtx.gz", "t.xlsx"])
def test_a_file_that_unpacks_as_no_table_does(monkeypatch, name):
    pytest.importorskip("openpyxl")
    monkeypatch.setattr(_table, "_UNPACKED_BYTES", 1000)
    content = b"1,2\n" * 1_000_000
    Path(name).write_bytes(gzip.compress(content))
    if name.endswith("xlsx"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("sheet.xml", content)
    with pytest.raises(ValueError, match=r"unpacks past the limit.*unpack it first"):
        load(Path(name), Reading())
