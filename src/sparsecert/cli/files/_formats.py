"""The reader for a file, chosen by its extension, and the checks on what any reader returns."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from xopen import xopen

from sparsecert.cli.files._arrays import (
    checked_sparse,
    read_mat,
    read_matrix_market,
    read_npy,
    read_npz,
)
from sparsecert.cli.files._columns import with_gaps
from sparsecert.cli.files._frames import read_parquet, read_stata, read_workbook
from sparsecert.cli.files._hdf5 import read_h5ad, read_hdf5
from sparsecert.cli.files._table import Reading, Table, Unreadable
from sparsecert.cli.files._tenx import find_tenx, read_tenx
from sparsecert.cli.files._text import read_text
from sparsecert.inputs._arrays import is_sparse

Reader = Callable[[Path, Reading], Table]

_READERS: dict[str, Reader] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), read_hdf5),
    ".dta": read_stata,
    ".h5ad": read_h5ad,
    ".npy": read_npy,
    ".npz": read_npz,
    ".mat": read_mat,
}
# How files begin, what they then are, and the extensions under which they can be read.
_SIGNATURES = {
    b"\x89HDF": ("an HDF5 file", ".h5 .hdf5 .hdf .h5ad"),
    b"\xd0\xcf\x11\xe0": ("an old or encrypted Excel workbook", ".xls"),
    b"PK\x03\x04": ("a ZIP archive", ".xlsx .npz .xlsm .ods"),
    b"PAR1": ("a Parquet file", ".parquet .pq"),
    b"\x93NUMPY": ("a NumPy array", ".npy"),
    b"MATLAB ": ("a MAT-file", ".mat"),
    b"<stata_dta>": ("a Stata file", ".dta"),
    b"$FL": ("an SPSS file", ""),
    b"ARROW1": ("an Arrow or Feather file", ""),
    b"SQLite format": ("an SQLite database", ""),
    b"%PDF": ("a PDF document", ""),
    b"version https://git-lfs": ("a Git LFS pointer to a file that was not downloaded", ""),
    **dict.fromkeys((b"X\n\0\0", b"RDX2", b"RDX3"), ("a file of R objects", "")),
    **dict.fromkeys((b"\x80\x03", b"\x80\x04", b"\x80\x05"), ("a pickle, which can run code", "")),
}


def _reader_for(path: Path) -> Reader:
    if not path.exists():
        raise Unreadable("there is no such file; check the path.")
    if path.is_dir():
        if find_tenx(path):
            return read_tenx
        if any(any(path.rglob(pattern)) for pattern in ("*.parquet", "*.pq")):
            return read_parquet
        raise Unreadable("it is a folder with no Parquet or 10x Genomics files; check the path.")
    if path.is_file() and path.stat().st_size == 0:
        raise Unreadable("it is empty; pass a file that holds a table of numbers.")
    suffixes = [suffix.lower() for suffix in path.suffixes]
    if ".mtx" in suffixes[-2:] and suffixes[-1] not in (*_READERS, ".csv", ".tsv"):
        return read_matrix_market  # Compressed or not.
    return _READERS.get(path.suffix.lower(), read_text)


def _describe_fault(path: Path, error: Exception) -> str:
    """Say why a file was not read, and what its first bytes show it to be."""
    start = b""
    if path.is_file():
        with suppress(Exception), xopen(path, "rb", threads=0) as handle:  # It may be damaged.
            start = handle.read(32)
    signature = next(filter(start.startswith, _SIGNATURES), b"")
    kind, suffixes = _SIGNATURES.get(signature, ("", ""))
    if kind and not suffixes:
        return f"it is {kind}; save the table as .csv, .parquet or .npy."
    if kind and path.suffix.lower() not in suffixes.split():
        usual = " or ".join(suffixes.split()[: 1 + signature.startswith(b"PK")])
        return f"it is {kind}; unpack it if it is packed, or give it the extension {usual}."
    if isinstance(error, Unreadable):
        return str(error)
    return (
        f"it cannot be read{f' as {kind}' * bool(kind)} ({error}); check that it is whole, and "
        "that its extension matches its format."
    )


def _as_matrix(table: Table, reading: Reading) -> None:
    """Make the values a matrix of numbers, with a vector as one column."""
    values = table.values
    if values.dtype.kind not in "biufc":
        raise Unreadable(f"it holds {values.dtype} values; save an array of numbers.")
    if values.ndim not in (1, 2) or 0 in values.shape:
        raise Unreadable(f"its array has shape {values.shape}; save a matrix with entries.")
    has_table_flags = not reading.only and (reading.keep or reading.factor or reading.header)
    if table.columns is None and has_table_flags:
        raise Unreadable("it is an array, not a table; leave out --header, --keep and --factor.")
    if is_sparse(values):
        table.values = checked_sparse(values)
        table.values.data = with_gaps(table.values.data, reading)
    elif table.columns is None:
        table.values = with_gaps(values.reshape(-1, 1) if values.ndim == 1 else values, reading)


def read(path: Path, reading: Reading) -> Table:
    """Read a file of any supported format. Every fault is a ValueError that names the file."""
    try:
        table = _reader_for(path)(path, reading)
        _as_matrix(table, reading)
    except MemoryError:
        raise
    except Exception as error:  # Each library has exceptions of its own for a damaged file.
        raise ValueError(f"{path}: {_describe_fault(path, error)}") from error
    return table
