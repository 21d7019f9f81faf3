"""HDF5 files: AnnData's, 10x Genomics' and plain arrays."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sparsecert.cli.files._arrays import as_texts, checked_sparse, from_arrays, require_room
from sparsecert.cli.files._table import Reading, Table, Unreadable, choose, require
from sparsecert.cli.files._tenx import cells_by_genes


def read_h5ad(path: Path, reading: Reading) -> Table:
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
    apart = {name: _annotation(about[name]) for name in reading.set_apart if name in about}
    return Table(values, list(map(str, genes.index)), list(map(str, data.obs_names)), apart=apart)


def _annotation(column: Any) -> np.ndarray | list[str]:
    if column.dtype.kind in "iuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    return [str(cell) for cell in column.astype(object).where(column.notna(), "")]


def read_hdf5(path: Path, reading: Reading) -> Table:
    """Read what AnnData or Cell Ranger wrote, or one of the file's arrays."""
    require("h5py", "h5ad", "reading HDF5 files")
    import h5py

    datasets: dict[str, Any] = {}

    def collect(name: str, item: Any) -> None:
        if "pandas_type" in item.attrs:
            raise Unreadable("it is an HDF5 store of pandas; save the table with to_parquet.")
        if isinstance(item, h5py.Dataset) and item.shape is not None:
            datasets[name] = item

    def fetch(key: str) -> np.ndarray:
        require_room(datasets[key].shape, datasets[key].nbytes)
        return np.asarray(datasets[key])

    with h5py.File(path) as file:
        if file.attrs.get("encoding-type") == "anndata":
            return read_h5ad(path, reading)
        file.visititems(collect)
        genomes = [name for name in file if {f"{name}/barcodes", f"{name}/indptr"} <= set(datasets)]
        if not genomes:
            return from_arrays(datasets, fetch, reading)
        group = choose(genomes, genomes, "group", reading)
        return _from_cell_ranger(lambda key: fetch(f"{group}/{key}"), "features" in file[group])


def _from_cell_ranger(fetch: Any, has_features: bool) -> Table:
    """Read Cell Ranger's matrix. Before version 3 it had genes, and no other features."""
    import scipy.sparse

    parts = fetch("data"), fetch("indices"), fetch("indptr")
    counts = checked_sparse(scipy.sparse.csc_array(parts, shape=tuple(fetch("shape"))))
    genes = as_texts(fetch("features/name" if has_features else "gene_names"))
    kinds = as_texts(fetch("features/feature_type")) if has_features else []
    return cells_by_genes(counts, genes, as_texts(fetch("barcodes")), kinds)
