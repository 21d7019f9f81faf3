"""The best subset by least squares. docs/subset-search.md describes the method."""

from sparsecert.subset.squares._least_squares import LeastSquares

__all__ = ["LeastSquares"]
