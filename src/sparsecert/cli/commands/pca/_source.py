"""From the file of the pca command to the numbers that it analyses."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sparsecert.cli._samples import FileSamples, load_samples
from sparsecert.cli.files import Reading, find_variables
from sparsecert.inputs._arrays import dense, is_sparse


def read_data(file: Path, reading: Reading, color: str | None) -> FileSamples:
    """Read samples or a covariance. The column ``color`` is no variable, unless --keep names it."""
    if not reading.samples:
        reading = replace(reading, keep_totals=True, usual_keys=("covariance", "cov"))
    else:
        apart = {} if color is None or color in reading.keep else {color: "--color"}
        reading = replace(reading, set_apart=apart, usual_keys=("X", "data"))
    data = load_samples(file, reading)
    if data.values.dtype.kind == "c":
        raise ValueError(f"{file}: it holds complex numbers; sparse PCA needs real ones.")
    n, p = data.values.shape
    if not reading.samples and n != p:
        raise ValueError(
            f"{file}: --precomputed needs a square matrix, and it has {n} rows and {p} "
            "columns of numbers; leave the flag out for samples."
        )
    if reading.samples and _is_symmetric(data.values):
        data = data.noting("the table is symmetric; if it is a covariance, pass --precomputed.")
    return data


def _is_symmetric(values: Any) -> bool:
    """Whether the table looks like a covariance, judging by its corner."""
    if is_sparse(values) or not values.shape[0] == values.shape[1] > 2:
        return False
    corner = values[:100, :100]
    return np.allclose(corner, corner.T, atol=0) and (corner.diagonal() > 0).all()


def column_values(data: FileSamples, column: str) -> np.ndarray:
    """Return the values of the column that --color names."""
    if column in data.apart:
        return np.asarray(data.apart[column])
    values = data.values.tocsc() if is_sparse(data.values) else data.values
    return dense(values[:, find_variables([column], data, "--color")[:1]]).ravel()
