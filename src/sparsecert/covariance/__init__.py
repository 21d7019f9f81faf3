"""Covariances and Gram matrices behind one interface, formed whole or fetched on demand."""

from sparsecert.covariance._build import Covariance, build_covariance, gram
from sparsecert.covariance._deflate import deflate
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

__all__ = [
    "Covariance",
    "Matrix",
    "Neighbours",
    "RowCache",
    "build_covariance",
    "deflate",
    "dense",
    "gram",
    "is_indefinite",
    "leading_eigenvalues",
    "scores",
    "squared_norm",
]
