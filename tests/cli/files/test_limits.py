"""Files past the limits are refused before they fill the memory."""

import gzip
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from sparsecert.cli.files import Reading, _limits, read

HEAD = b"a,b\n" + b"1,2\n3,5\n" * 150


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"1" * 9_000_000, "a line is past the limit of 100,000 characters"),
        (HEAD + b"1," * 40_000, "a line is past the limit of 10,000 fields"),
        (HEAD + b"\n" * 9_000_000, "rows without data is past the limit of 1,000 rows"),
        (HEAD + b",\n" * 4_000_000, "rows without data is past the limit"),
        (b"# a\n" * 2_000_000 + HEAD, "text above the table is past the limit"),
        (HEAD + b'"\n",' * 2_000_000, "row 302, with its open quote, is past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_past_a_limit(monkeypatch, content, words):
    small = {"CHARACTERS": 100_000, "FIELDS": 10_000, "EMPTY_ROWS": 1000, "REMARKS": 1000}
    for name, most in small.items():
        monkeypatch.setattr(_limits, name, most)
    Path("t.csv").write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=words):
            read(Path("t.csv"), Reading())
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["t.csv.gz", "t.mtx.gz", "t.xlsx"])
def test_a_file_that_unpacks_as_no_table_does(monkeypatch, name):
    pytest.importorskip("openpyxl")
    monkeypatch.setattr(_limits, "_UNPACKED_BYTES", 1000)
    content = b"1,2\n" * 1_000_000
    Path(name).write_bytes(gzip.compress(content))
    if name.endswith("xlsx"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("sheet.xml", content)
    with pytest.raises(ValueError, match=r"unpacks past the limit.*unpack it first"):
        read(Path(name), Reading())
