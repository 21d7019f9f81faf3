"""From a file to the matrix that a command works on: read, check, turn, and drop what is named."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from xopen import xopen

from sparsecert.cli.files import _arrays, _frames
from sparsecert.cli.files._cells import with_gaps
from sparsecert.cli.files._missing import refuse_missing_codes
from sparsecert.cli.files._names import axis, clean_names, distinct, find_apart
from sparsecert.cli.files._table import FileMatrix, Reading, Unreadable
from sparsecert.cli.files._text import read_text
from sparsecert.inputs._arrays import dense, is_sparse
from sparsecert.inputs._variables import NotFound
from sparsecert.messages._wording import listing

# Each format: what it is, how its files begin, their extensions, and its reader.
_FORMATS: list[tuple[str, Any, str, Any]] = [
    ("an HDF5 file", b"\x89HDF", ".h5 .hdf5 .hdf", _arrays.read_hdf5),
    ("an HDF5 file", b"\x89HDF", ".h5ad", _arrays.read_h5ad),
    ("an old or encrypted Excel workbook", b"\xd0\xcf\x11\xe0", ".xls", _frames.read_workbook),
    ("a ZIP archive", b"PK\x03\x04", ".xlsx .xlsm .ods", _frames.read_workbook),
    ("a ZIP archive", b"PK\x03\x04", ".npz", _arrays.read_npz),
    ("a Parquet file", b"PAR1", ".parquet .pq", _frames.read_parquet),
    ("a NumPy array", b"\x93NUMPY", ".npy", _arrays.read_npy),
    ("a MAT-file", b"MATLAB ", ".mat", _arrays.read_mat),
    ("a Stata file", b"<stata_dta>", ".dta", _frames.read_stata),
    ("an SPSS file", b"$FL", "", None),
    ("an Arrow or Feather file", b"ARROW1", "", None),
    ("an SQLite database", b"SQLite format", "", None),
    ("a PDF document", b"%PDF", "", None),
    ("a Git LFS pointer to a file that was not downloaded", b"version https://git-lfs", "", None),
    ("a file of R objects", (b"X\n\0\0", b"RDX2", b"RDX3"), "", None),
    ("a pickle, which can run code", (b"\x80\x03", b"\x80\x04", b"\x80\x05"), "", None),
]
_READERS = {suffix: reader for *_, suffixes, reader in _FORMATS for suffix in suffixes.split()}


def load(path: Path, reading: Reading) -> FileMatrix:
    """Read a file of any format, and say what was set aside. Every fault names the file."""
    try:
        found = _reader_for(path)(path, reading)
        is_array = found.columns is None
        data = replace(_numbered(found, reading) if is_array else found, reading=reading, notes=())
        for message in found.notes:
            data = data.noting(f"{path.name}: {message}.")
        data = _without_ignored(_oriented(data), is_array)
        data = data if reading.only else _with_distinct_names(data)
        if is_array or data.transposed:  # A table's own columns are apart already.
            data = _split(data)
    except MemoryError:
        raise
    except Exception as error:  # Each library has exceptions of its own for a damaged file.
        raise ValueError(f"{path}: {_describe_fault(path, error)}") from error
    data = replace(data, positions=np.arange(len(data.columns)))
    if not reading.samples and not is_array:
        refuse_missing_codes(data)
    return data


def _reader_for(path: Path) -> Callable[[Path, Reading], FileMatrix]:
    if not path.exists():
        raise Unreadable("there is no such file; check the path.")
    if path.is_dir():
        if any(path.glob("*matrix.mtx*")):
            return _arrays.read_tenx
        if any(path.rglob("*.parquet")) or any(path.rglob("*.pq")):
            return _frames.read_parquet
        raise Unreadable("it is a folder with no Parquet or 10x Genomics files; check the path.")
    if path.is_file() and path.stat().st_size == 0:
        raise Unreadable("it is empty; pass a file that holds a table of numbers.")
    suffixes = [suffix.lower() for suffix in path.suffixes]
    if ".mtx" in suffixes[-2:] and suffixes[-1] not in (*_READERS, ".csv", ".tsv"):
        return _arrays.read_matrix_market  # Compressed or not.
    return _READERS.get(path.suffix.lower(), read_text)


def _describe_fault(path: Path, error: Exception) -> str:
    """Say why a file was not read, and what its first bytes show it to be."""
    start = b""
    if path.is_file():
        with suppress(Exception), xopen(path, "rb", threads=0) as handle:  # It may be damaged.
            start = handle.read(32)
    matches = [(kind, suffixes) for kind, begin, suffixes, _ in _FORMATS if start.startswith(begin)]
    kind, suffixes = matches[0][0] if matches else "", " ".join(s for _, s in matches).split()
    if kind and not suffixes:
        return f"it is {kind}; save the table as .csv, .parquet or .npy."
    if kind and path.suffix.lower() not in suffixes:
        usual = " or ".join(suffixes)
        return f"it is {kind}; unpack it if it is packed, or give it the extension {usual}."
    if isinstance(error, Unreadable | NotFound):
        return str(error)
    return (
        f"it cannot be read{f' as {kind}' * bool(kind)} ({error}); check that it is whole, and "
        "that its extension matches its format."
    )


def _numbered(data: FileMatrix, reading: Reading) -> FileMatrix:
    """Check an array, and number its rows and columns. A vector is one column."""
    values = data.values
    if values.dtype.kind not in "biufc":
        raise Unreadable(f"it holds {values.dtype} values; save an array of numbers.")
    if values.ndim not in (1, 2) or 0 in values.shape:
        raise Unreadable(f"its array has shape {values.shape}; save a matrix with entries.")
    if not reading.only and (reading.keep or reading.factor or reading.header):
        raise Unreadable("it is an array, not a table; leave out --header, --keep and --factor.")
    if is_sparse(values):
        values = _arrays.checked_sparse(values)
        values.data = with_gaps(values.data, reading)
    else:
        values = with_gaps(values.reshape(-1, 1) if values.ndim == 1 else values, reading)
    rows, columns = (np.arange(1, size + 1) for size in values.shape)
    return replace(data, values=values, rows=rows, columns=columns)


def _oriented(data: FileMatrix) -> FileMatrix:
    if data.reading.transpose:
        names, labels = data.labels and clean_names(data.labels, data.reading), data.names
        data = replace(data, values=data.values.T, names=names, labels=labels, transposed=True)
        data = replace(data, rows=data.columns, columns=data.rows)
    return replace(data, positions=np.arange(len(data.columns)))


def _without_ignored(data: FileMatrix, is_array: bool) -> FileMatrix:
    """Drop the rows that the user named, and an array's columns. A table's were never read."""
    reading = data.reading
    gone = [aside for aside in data.set_aside if aside.reason == "--ignore-row"]
    done = {str(word) for aside in gone for word in (*aside.places, *aside.names)}
    flags = (
        ("row", "ignore-row", [word for word in reading.ignore_rows if word not in done]),
        ("column", "ignore", reading.ignore if is_array else ()),
    )
    for noun, flag, wanted in flags:
        variables, flag = noun == data.noun(variables=True), reading.prefix + flag
        names, numbers = (data.names, data.columns) if variables else (data.labels, data.rows)
        if found := axis(names, numbers, noun).find_typed(wanted, flag):
            data = data.without(found, flag, variables=variables)
    return data


def _with_distinct_names(data: FileMatrix) -> FileMatrix:
    if twice := [name for name, count in Counter(data.names).items() if count > 1 and name]:
        data = data.noting(f"{data.path.name}: numbered the repeats of the name {listing(twice)}.")
    return replace(data, names=data.names and distinct(data.names))


def _split(data: FileMatrix) -> FileMatrix:
    """Move the variables that are still to be set apart out of the values."""
    wanted = {word: flag for word, flag in data.reading.set_apart.items() if word not in data.apart}
    noun = data.noun(variables=True)
    if not (found := find_apart(wanted, axis(data.names, data.columns, noun))):
        return data
    names = data.names or [f"{noun} {place}" for place in data.columns]
    apart = data.apart | {word: dense(data.values[:, [j]])[:, 0] for word, j in found.items()}
    rest = data.without(list(found.values()), "setting columns apart", variables=True)
    titles = {word: names[j] for word, j in found.items()}
    return replace(rest, apart=apart, titles=titles, set_aside=data.set_aside)
