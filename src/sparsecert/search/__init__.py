"""The largest eigenvalue over k-subsets of a symmetric or Hermitian matrix. Private."""

from sparsecert.search._candidates import fix_sign
from sparsecert.search._eigenvalue import SparseEigenvalue, sparse_eigenvalue
from sparsecert.search._search import Search

__all__ = ["Search", "SparseEigenvalue", "fix_sign", "sparse_eigenvalue"]
