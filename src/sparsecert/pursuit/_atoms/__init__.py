"""What a solver needs of A, for a dense array, a SciPy sparse array or a linear operator."""

from sparsecert.pursuit._atoms._matrix import DenseAtoms, SparseAtoms, float_type, norm
from sparsecert.pursuit._atoms._operator import OperatorAtoms, random_unit

# Released pickles look for the three kinds of atoms here.
__all__ = ["DenseAtoms", "OperatorAtoms", "SparseAtoms", "float_type", "norm", "random_unit"]
