"""From the file of the pca command to the numbers that it analyses."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sparsecert.cli._options import ReadingFlags
from sparsecert.cli.files import FileMatrix, find_missing, find_variables, load, settle_missing
from sparsecert.inputs._arrays import dense, is_sparse


class Source(NamedTuple):
    """The data, and what else the result must tell about it.

    ``missing`` is the rule for missing values, which dropped ``n_dropped`` samples or variables.
    ``color`` is the name and the values of the column that colours the scores.
    """

    data: FileMatrix
    missing: str = "error"
    n_dropped: int = 0
    color: tuple[str, np.ndarray] | None = None

    @property
    def filling(self) -> str:
        """The rule for the library, which sees no missing values once they are dropped."""
        return "error" if self.missing.startswith("drop") else self.missing


def read_covariance(file: Path, reading: ReadingFlags) -> Source:
    """Read a square matrix, whose variables are named by its columns or else by its rows."""
    data = _load_real(file, replace(reading, keep_totals=True), usual_keys=("covariance", "cov"))
    n, p = data.values.shape
    if n != p:
        raise ValueError(
            f"{file}: --precomputed needs a square matrix, and it has {n} rows and {p} "
            f"columns of numbers; leave the flag out for samples. {' '.join(data.notes)}"
        )
    find_missing(data, "a covariance needs every entry, in both triangles")
    return Source(data if data.names else replace(data, names=data.labels))


def read_samples(file: Path, reading: ReadingFlags, missing: str, color: str | None) -> Source:
    """Read the samples. The column to colour them by is no variable, unless --keep names it too."""
    apart = {} if color is None or color in (reading.keep or ()) else {color: "--color"}
    whole = _load_real(file, reading, samples=True, usual_keys=("X", "data"), set_apart=apart)
    if _is_symmetric(whole.values):
        whole = whole.noting("the table is symmetric; if it is a covariance, pass --precomputed.")
    data = settle_missing(whole, missing)
    n_dropped = sum(whole.values.shape) - sum(data.values.shape)
    coloring = None if color is None else (data.title(color), _column(data, color))
    return Source(data, missing, n_dropped, coloring)


def _is_symmetric(values: Any) -> bool:
    """Whether the table looks like a covariance, judging by its corner."""
    if is_sparse(values) or not values.shape[0] == values.shape[1] > 2:
        return False
    corner = values[:100, :100]
    return np.allclose(corner, corner.T, atol=0) and (corner.diagonal() > 0).all()


def _column(data: FileMatrix, column: str) -> np.ndarray:
    if column in data.apart:
        return np.asarray(data.apart[column])
    values = data.values.tocsc() if is_sparse(data.values) else data.values
    return dense(values[:, find_variables([column], data, "--color")[:1]]).ravel()


def _load_real(file: Path, reading: ReadingFlags, **settings: Any) -> FileMatrix:
    data = load(file, reading.checked(**settings))
    if data.values.dtype.kind == "c":
        raise ValueError(f"{file}: it holds complex numbers; sparse PCA needs real ones.")
    return data
