"""Choosing the reader for each kind of input."""

from typing import Any

import numpy as np

from sparsecert.covariance.passes._samples import LocalSamples, Samples, SparseSamples
from sparsecert.inputs._arrays import as_matrix, column_names, is_dask, is_sparse, is_table


def open_data(
    X: Any,
    name: str,
    *,
    rows: np.ndarray | None = None,
    limit: float | None = None,
    allow_complex: bool = False,
    allow_gaps: bool = False,
) -> Samples:
    """Wrap an array, a table, a SciPy sparse array or a Dask collection, reading none of it."""
    if allow_gaps and np.ma.is_masked(X):
        X = X.astype(np.result_type(X, np.float64)).filled(np.nan)
    array = as_matrix(X, name, allow_complex=allow_complex, limit=limit)
    data: Samples
    if is_dask(array):
        from sparsecert.covariance.passes._dask import DaskSamples

        data = DaskSamples(array, name, rows)
    elif is_sparse(array):
        data = SparseSamples(array, name, rows)
    else:
        data = LocalSamples(array, name, rows)
        if is_table(X) and hasattr(X, "iloc") and not np.may_share_memory(array, X.iloc[:, 0]):
            data.own_bytes = array.nbytes
    data.names = column_names(X)
    return data
