"""The largest eigenvalue over k-subsets of a symmetric or Hermitian matrix. Private."""

from sparsecert.search._eigenvalue import SparseEigenvalue as SparseEigenvalue
from sparsecert.search._problem import fix_sign as fix_sign
from sparsecert.search._search import Search as Search
