"""Files of arrays: NumPy's, SciPy's, MATLAB's, Matrix Market, HDF5, AnnData and 10x Genomics."""

import math
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from xopen import xopen

from sparsecert.cli.files._frames import as_cells, from_frame
from sparsecert.cli.files._names import clean_names
from sparsecert.cli.files._table import (
    FileMatrix,
    Reading,
    Unreadable,
    choose,
    require,
    unpacked_size,
)
from sparsecert.inputs._arrays import dense
from sparsecert.inputs._variables import name_text
from sparsecert.messages._wording import counted, listing, quoted
from sparsecert.runtime._memory import require_memory

# Tuning: from this size a .npy file is memory-mapped.
_MAP_FROM_BYTES = 100_000_000
# Each row and column of a sparse array takes memory, even if it is empty.
_MOST_EMPTY_LINES = 2**25


def _written(shape: tuple[int, ...]) -> str:
    return " x ".join(f"{size:,}" for size in shape)


def _require_room(shape: tuple[int, ...], n_bytes: float) -> None:
    """Refuse, before it is read, an array that would not fit."""
    work = f"The array of {_written(shape)} that the file declares"
    require_memory(n_bytes, work, "check its header, or save it as .npy, which is memory-mapped")


def checked_sparse(values: Any) -> Any:
    """Return a sparse array by rows. SciPy trusts the indices, and would write out of bounds."""
    import scipy.sparse

    if max(values.shape) > max(_MOST_EMPTY_LINES, 1000 * values.data.size):
        raise Unreadable(
            f"it declares a shape of {_written(values.shape)} for "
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
                f"its sparse indices do not fit its shape of {_written(values.shape)} "
                f"({error}); save it again, with indices that count from 0."
            ) from error
    return scipy.sparse.csr_array(values.reshape(-1, 1) if values.ndim == 1 else values)


def _as_texts(array: Any) -> list[str]:
    """Return the names in an array of text, of bytes, or of MATLAB's cells."""
    cells = (np.ravel(cell) for cell in np.ravel(array))
    return clean_names([name_text(cell[0]) if len(cell) else "" for cell in cells])


def _from_arrays(
    path: Path, headers: Mapping[str, Any], fetch: Callable[[str], Any], reading: Reading
) -> FileMatrix:
    """Read one of several named arrays, with the names in ``names`` if there are any.

    ``headers`` holds something with the ``shape`` and ``dtype`` of each array.
    """
    numeric = [key for key, header in headers.items() if header.dtype.kind in "biufc"]
    likely = [key for key in numeric if math.prod(headers[key].shape) > 1]
    likely = [key for key in likely if key not in reading.set_apart]
    key = choose(list(headers), likely, "array", reading)
    values, names, labels, apart = fetch(key), None, None, {}
    notes = [f"read array {quoted(key)}"] * (len(likely) > 1 and not reading.key)
    names_key = key.removesuffix(key.rpartition("/")[2]) + "names"
    if names_key in headers and names_key not in numeric:
        texts = _as_texts(fetch(names_key))
        fits_rows, fits_columns = (values.shape[at : at + 1] == (len(texts),) for at in (0, 1))
        if fits_rows and (reading.transpose or not fits_columns):
            labels = texts
        elif fits_columns:
            names = texts
        elif reading.samples:
            notes.append(f"left out its {len(texts):,} names, which do not fit the array")
    for name in filter(headers.__contains__, reading.set_apart):
        n_rows = values.shape[-1 if reading.transpose else 0]
        apart[name] = np.squeeze(dense(fetch(name))) if name in numeric else _as_texts(fetch(name))
        if np.shape(apart[name])[:1] != (n_rows,):
            raise Unreadable(
                f"its array {quoted(name)} lacks a row for each of {n_rows:,} samples."
            )
    return FileMatrix(path, values, names, labels, notes=tuple(notes), apart=apart)


def _declared(handle: IO[bytes]) -> np.ndarray:
    """Return a stand-in that takes no memory for an array in NumPy's format, from its header."""
    npy = np.lib.format
    is_short = npy.read_magic(handle) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if is_short else npy.read_array_header_2_0)(handle)
    return np.broadcast_to(np.empty((), dtype), shape)


def read_npy(path: Path, reading: Reading) -> FileMatrix:
    """Read one array. A record array is a table."""
    array: np.ndarray = np.lib.format.open_memmap(path, "r")
    array = array if array.nbytes >= _MAP_FROM_BYTES else np.array(array)
    if array.dtype.names and array.ndim == 1:
        import pandas as pd

        return from_frame(path, pd.DataFrame(array), reading)
    return FileMatrix(path, array)


def read_npz(path: Path, reading: Reading) -> FileMatrix:
    """Read a SciPy sparse array, or one of several dense ones."""
    with zipfile.ZipFile(path) as archive:
        headers = {n.removesuffix(".npy"): _declared(archive.open(n)) for n in archive.namelist()}
    if {"format", "shape", "data"} <= set(headers):
        import scipy.sparse

        return FileMatrix(path, scipy.sparse.load_npz(path))

    def fetch(key: str) -> np.ndarray:
        _require_room(headers[key].shape, headers[key].nbytes)
        with np.load(path) as stored:
            return stored[key]

    unpickled = {key: header for key, header in headers.items() if not header.dtype.hasobject}
    data = _from_arrays(path, unpickled, fetch, reading)
    note = "left out its names, which are pickled; save them with dtype=str"
    is_pickled = "names" in headers and "names" not in unpickled
    return replace(data, notes=(*data.notes, note)) if is_pickled else data


def _fields(name: str, array: Any) -> Iterator[tuple[str, Any]]:
    """Yield a MATLAB variable, or every array within a struct, as ``Problem/A``."""
    if not hasattr(array, "dtype") or type(array).__name__ in ("MatlabFunction", "MatlabOpaque"):
        return  # It is the file's own header, or SciPy cannot decode it.
    if array.dtype.names and array.size == 1:
        for field in array.dtype.names:
            yield from _fields(f"{name}/{field}", array.flat[0][field])
    else:
        yield name, array


def read_mat(path: Path, reading: Reading) -> FileMatrix:
    """Read one of a MAT-file's arrays."""
    import scipy.io

    try:
        stored = scipy.io.loadmat(path, spmatrix=False)
    except NotImplementedError as error:
        raise Unreadable("it is a version 7.3 MAT-file; save it with the option -v7.") from error
    variables = (_fields(name, stored[name]) for name in stored if not name.startswith("__"))
    arrays = {key: array for fields in variables for key, array in fields}
    return _from_arrays(path, arrays, arrays.__getitem__, reading)


def read_matrix_market(path: Path, reading: Reading) -> FileMatrix:
    """Read a matrix, which may be compressed."""
    import scipy.io

    # Given a stream that fails, SciPy's reader ends the process; so it gets a plain file.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        plain = path if path.suffix.lower() == ".mtx" else Path(folder, "plain.mtx")
        if plain != path:
            unpacked_size(path)
            with xopen(path, "rb", threads=0) as packed, plain.open("wb") as copy:
                shutil.copyfileobj(packed, copy)
        n_rows, n_columns, n_entries, *_ = scipy.io.mminfo(plain)
        _require_room((n_rows, n_columns), 16 * n_entries)
        return FileMatrix(path, scipy.io.mmread(plain, spmatrix=False))


def read_h5ad(path: Path, reading: Reading) -> FileMatrix:
    """Read AnnData's ``X``, its ``raw`` data or a layer. Its annotations can be set apart."""
    require("anndata", "h5ad", "reading .h5ad files")
    import anndata

    with warnings.catch_warnings(action="ignore"):  # Repeated names get a note of ours.
        data = anndata.read_h5ad(path)
    layers = {} if data.raw is None else {"raw": (data.raw.X, data.raw.var)}
    # From version 0.14 AnnData lists X as the layer None.
    layers |= {name: (data.layers[name], data.var) for name in data.layers if name is not None}
    layers |= {} if data.X is None else {"X": (data.X, data.var)}
    key = choose(list(layers), list(layers), "layer", replace(reading, usual_keys=["X"]))
    values, genes = layers[key]
    about = genes if reading.transpose else data.obs
    cells = {name: as_cells(about[name]) for name in reading.set_apart if name in about}
    apart = {name: c if c.dtype.kind == "f" else list(map(str, c)) for name, c in cells.items()}
    names, labels = list(map(str, genes.index)), list(map(str, data.obs_names))
    return FileMatrix(path, values, names, labels, apart=apart)


def read_hdf5(path: Path, reading: Reading) -> FileMatrix:
    """Read what AnnData or Cell Ranger wrote, or one of the file's arrays."""
    require("h5py", "h5ad", "reading HDF5 files")
    import h5py
    import scipy.sparse

    datasets: dict[str, Any] = {}

    def collect(name: str, item: Any) -> None:
        if "pandas_type" in item.attrs:
            raise Unreadable("it is an HDF5 store of pandas; save the table with to_parquet.")
        if isinstance(item, h5py.Dataset) and item.shape is not None:
            datasets[name] = item

    def fetch(key: str) -> np.ndarray:
        _require_room(datasets[key].shape, datasets[key].nbytes)
        return np.asarray(datasets[key])

    with h5py.File(path) as file:
        if file.attrs.get("encoding-type") == "anndata":
            return read_h5ad(path, reading)
        file.visititems(collect)
        genomes = [name for name in file if {f"{name}/barcodes", f"{name}/indptr"} <= set(datasets)]
        if not genomes:
            return _from_arrays(path, datasets, fetch, reading)
        group = choose(genomes, genomes, "group", reading) + "/"
        parts = {key.removeprefix(group): fetch(key) for key in datasets if key.startswith(group)}
    entries = parts["data"], parts["indices"], parts["indptr"]
    counts = checked_sparse(scipy.sparse.csc_array(entries, shape=tuple(parts["shape"])))
    # Before version 3 Cell Ranger had genes, and no other features.
    genes, kinds = parts.get("features/name", parts.get("gene_names")), "features/feature_type"
    lists = map(_as_texts, (genes, parts["barcodes"], parts.get(kinds, [])))
    return _cells_by_genes(path, counts, *lists)


def read_tenx(folder: Path, reading: Reading) -> FileMatrix:
    """Read a folder of 10x Genomics counts. GEO gives each sample's files a prefix."""
    matrices = sorted(path.name for path in folder.glob("*matrix.mtx*"))
    name = choose(matrices, matrices, "file", reading)
    prefix = name.partition("matrix.mtx")[0]
    genes = _read_list(folder, f"{prefix}features.tsv", f"{prefix}genes.tsv")
    cells = [row[0] for row in _read_list(folder, f"{prefix}barcodes.tsv")]
    counts = read_matrix_market(folder / name, reading).values
    symbols = [row[:2][-1] for row in genes]  # The identifier, where no symbol follows it.
    return _cells_by_genes(folder, counts, symbols, cells, [row[2] for row in genes if row[2:]])


def _read_list(folder: Path, *names: str) -> list[list[str]]:
    found = sorted(path for path in folder.iterdir() if path.name.startswith(names))
    if not found:
        raise Unreadable(f"it has no {' or '.join(names)}; add it, or pass the matrix file itself.")
    unpacked_size(found[0])
    with xopen(found[0], encoding="utf-8-sig", threads=0) as lines:
        return [line.strip().split("\t") for line in lines if line.strip()]


def _cells_by_genes(
    path: Path, counts: Any, genes: list[str], cells: list[str], kinds: list[str]
) -> FileMatrix:
    """Return counts of genes by cells the other way round, since the cells are the samples."""
    if counts.shape != (len(genes), len(cells)):
        raise Unreadable(
            f"its matrix is {_written(counts.shape)}, and it lists {len(genes):,} features and "
            f"{len(cells):,} barcodes; check that they are from one run."
        )
    notes = ["read 10x Genomics counts with a row for each cell and a column for each gene"]
    if len(kinds := sorted(set(kinds))) > 1:
        notes.append(f"its features are of several kinds ({listing(kinds)}); all count")
    return FileMatrix(path, counts.T, genes, cells, notes=tuple(notes))
