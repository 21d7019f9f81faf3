"""Covariances and Gram matrices behind one interface, formed whole or fetched on demand."""

from sparsecert.covariance._build import build_covariance, gram
from sparsecert.covariance._covariance import Covariance
from sparsecert.covariance._deflate import project_out, regress_out
from sparsecert.covariance._dense import dense
from sparsecert.covariance._matrix import Matrix
from sparsecert.covariance._neighbours import Neighbours
from sparsecert.covariance._rows import RowCache
from sparsecert.covariance._summaries import (
    is_indefinite,
    leading_eigenvalues,
    scores,
    squared_norm,
)
from sparsecert.covariance.passes._gaps import MISSING, MissingValues

__all__ = [
    "MISSING",
    "Covariance",
    "Matrix",
    "MissingValues",
    "Neighbours",
    "RowCache",
    "build_covariance",
    "dense",
    "gram",
    "is_indefinite",
    "leading_eigenvalues",
    "project_out",
    "regress_out",
    "scores",
    "squared_norm",
]
