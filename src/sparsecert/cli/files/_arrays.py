"""Files of arrays: NumPy's, SciPy's, MATLAB's and Matrix Market."""

import math
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from xopen import xopen

from sparsecert.cli.files._frames import from_frame
from sparsecert.cli.files._limits import unpacked_size
from sparsecert.cli.files._names import clean_names
from sparsecert.cli.files._table import Reading, Table, Unreadable, choose, write_shape
from sparsecert.inputs._arrays import dense
from sparsecert.inputs._variables import name_text
from sparsecert.messages._wording import counted, quoted
from sparsecert.runtime._memory import require_memory

# Tuning: from this size a .npy file is memory-mapped.
_MAP_FROM_BYTES = 100_000_000
# Each row and column of a sparse array takes memory, even if it is empty.
_MOST_EMPTY_LINES = 2**25


def require_room(shape: tuple[int, ...], n_bytes: float) -> None:
    """Refuse, before it is read, an array that would not fit."""
    work = f"The array of {write_shape(shape)} that the file declares"
    require_memory(n_bytes, work, "check its header, or save it as .npy, which is memory-mapped")


def checked_sparse(values: Any) -> Any:
    """Return a sparse array by rows. SciPy trusts the indices, and would write out of bounds."""
    import scipy.sparse

    if max(values.shape) > max(_MOST_EMPTY_LINES, 1000 * values.data.size):
        raise Unreadable(
            f"it declares a shape of {write_shape(values.shape)} for "
            f"{counted(values.data.size, 'value')}; check its header, or save it again without "
            "the empty rows and columns."
        )
    if values.format in ("csr", "csc", "bsr"):
        try:
            values.check_format(full_check=True)
            if (np.diff(values.indptr) < 0).any():  # SciPy lets this pass where it ends at 0.
                raise ValueError("the index pointer falls")
        except ValueError as error:
            raise Unreadable(
                f"its sparse indices do not fit its shape of {write_shape(values.shape)} "
                f"({error}); save it again, with indices that count from 0."
            ) from error
    return scipy.sparse.csr_array(values.reshape(-1, 1) if values.ndim == 1 else values)


def as_texts(array: Any) -> list[str]:
    """Return the names in an array of text, of bytes, or of MATLAB's cells."""
    cells = (np.ravel(cell) for cell in np.ravel(array))
    texts = (cell[0] if len(cell) else "" for cell in cells)
    return clean_names(list(map(name_text, texts)))


def from_arrays(headers: Mapping[str, Any], fetch: Callable[[str], Any], reading: Reading) -> Table:
    """Read one of several named arrays, with the column names in ``names`` if there are any.

    ``headers`` holds something with the ``shape`` and ``dtype`` of each array.
    """
    numeric = [key for key, header in headers.items() if header.dtype.kind in "biufc"]
    likely = [key for key in numeric if math.prod(headers[key].shape) > 1]
    likely = [key for key in likely if key not in reading.set_apart]
    key = choose(list(headers), likely, "array", reading)
    table = Table(fetch(key))
    if len(likely) > 1 and not reading.key:
        table.notes.append(f"read array {quoted(key)}")
    names_key = key.removesuffix(key.rpartition("/")[2]) + "names"
    if names_key in headers and names_key not in numeric:
        _add_names(table, as_texts(fetch(names_key)), reading)
    for name in filter(headers.__contains__, reading.set_apart):
        n_samples = table.values.shape[-1 if reading.transpose else 0]
        column = np.squeeze(dense(fetch(name))) if name in numeric else as_texts(fetch(name))
        if np.shape(column)[:1] != (n_samples,):
            raise Unreadable(
                f"its array {quoted(name)} lacks a row for each of {n_samples:,} samples."
            )
        table.apart[name] = column
    return table


def _add_names(table: Table, names: list[str], reading: Reading) -> None:
    """Name the columns, or else the rows, which are the variables once they are transposed."""
    fits = [(len(names),) == table.values.shape[axis : axis + 1] for axis in (0, 1)]
    if fits[0] and (reading.transpose or not fits[1]):
        table.labels = names
    elif fits[1]:
        table.names = names
    elif reading.samples:
        table.notes.append(f"left out its {len(names):,} names, which do not fit the array")


def _declared(handle: IO[bytes]) -> np.ndarray:
    """Return a stand-in that takes no memory for an array in NumPy's format, from its header."""
    npy = np.lib.format
    is_short = npy.read_magic(handle) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if is_short else npy.read_array_header_2_0)(handle)
    return np.broadcast_to(np.empty((), dtype), shape)


def read_npy(path: Path, reading: Reading) -> Table:
    """Read one array. A record array is a table."""
    array: np.ndarray = np.lib.format.open_memmap(path, "r")
    array = array if array.nbytes >= _MAP_FROM_BYTES else np.array(array)
    if array.dtype.names and array.ndim == 1:
        import pandas as pd

        return from_frame(pd.DataFrame(array), reading)
    return Table(array)


def read_npz(path: Path, reading: Reading) -> Table:
    """Read a SciPy sparse array, or one of several dense ones."""
    headers = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as handle:
                headers[member.filename.removesuffix(".npy")] = _declared(handle)
    if {"format", "shape", "data"} <= set(headers):
        import scipy.sparse

        return Table(scipy.sparse.load_npz(path))

    def fetch(key: str) -> np.ndarray:
        require_room(headers[key].shape, headers[key].nbytes)
        with np.load(path) as stored:
            return stored[key]

    pickled = [key for key, header in headers.items() if header.dtype.hasobject]
    table = from_arrays({k: h for k, h in headers.items() if k not in pickled}, fetch, reading)
    if "names" in pickled:
        table.notes.append("left out its names, which are pickled; save them with dtype=str")
    return table


def _fields(name: str, array: Any) -> Iterator[tuple[str, Any]]:
    """Yield a MATLAB variable, or every array within a struct, as ``Problem/A``."""
    if not hasattr(array, "dtype") or type(array).__name__ in ("MatlabFunction", "MatlabOpaque"):
        return  # SciPy cannot decode it.
    if array.dtype.names and array.size == 1:
        for field in array.dtype.names:
            yield from _fields(f"{name}/{field}", array.flat[0][field])
    else:
        yield name, array


def read_mat(path: Path, reading: Reading) -> Table:
    """Read one of a MAT-file's arrays."""
    import scipy.io

    try:
        stored = scipy.io.loadmat(path, spmatrix=False)
    except NotImplementedError as error:
        raise Unreadable("it is a version 7.3 MAT-file; save it with the option -v7.") from error
    variables = (_fields(name, stored[name]) for name in stored if not name.startswith("__"))
    arrays = {key: array for fields in variables for key, array in fields}
    return from_arrays(arrays, arrays.__getitem__, reading)


def read_matrix_market(path: Path, reading: Reading) -> Table:
    """Read a matrix, which may be compressed."""
    import scipy.io

    # Given a stream that fails, SciPy's reader ends the process; so it gets a plain file.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if path.suffix.lower() != ".mtx":
            unpacked_size(path)
            with (
                xopen(path, "rb", threads=0) as packed,
                Path(folder, "plain.mtx").open("wb") as copy,
            ):
                shutil.copyfileobj(packed, copy)
            path = Path(copy.name)
        n_rows, n_columns, n_entries, *_ = scipy.io.mminfo(path)
        require_room((n_rows, n_columns), 16 * n_entries)
        return Table(scipy.io.mmread(path, spmatrix=False))
