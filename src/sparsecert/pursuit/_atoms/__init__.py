"""What a solver needs of A, for a dense array, a SciPy sparse array or a linear operator."""

from typing import Any

import numpy as np
import scipy.sparse

from sparsecert.inputs._arrays import as_numbers, check_finite, check_shape, is_operator, is_sparse
from sparsecert.pursuit._atoms._base import Atoms, column_norms_of, float_type, norm, reciprocal
from sparsecert.pursuit._atoms._matrix import DenseAtoms, SparseAtoms, dense_atoms
from sparsecert.pursuit._atoms._operator import OperatorAtoms, random_unit
from sparsecert.pursuit._atoms._stack import StackedAtoms

# Released pickles look for the three kinds of atoms here.
__all__ = [
    "Atoms",
    "DenseAtoms",
    "OperatorAtoms",
    "SparseAtoms",
    "StackedAtoms",
    "column_norms_of",
    "float_type",
    "norm",
    "random_unit",
    "reciprocal",
]

_NORM_TOLERANCE = 1e-4  # Tuning: leaves room for norms that were found in single precision.


def make_atoms(A: Any, column_norms: Any, *, copy: bool, stacks: bool) -> Atoms:
    """Check A. Only an operator takes its column norms on trust: a matrix must have them."""
    atoms: Atoms
    if is_operator(A):
        check_shape(A.shape, "A")
        return OperatorAtoms(A, _check_norms(column_norms, A.shape[1]))
    if is_sparse(A):
        check_shape(A.shape, "A")
        columns = scipy.sparse.csc_array(A, dtype=float_type(A.dtype), copy=True)
        columns.sum_duplicates()
        atoms = SparseAtoms(columns)
    else:
        given = as_numbers(A, "A", (2, 3) if stacks else (2,))
        atoms = StackedAtoms(given) if given.ndim == 3 else dense_atoms(given, copy=copy)
    if (norms := _check_norms(column_norms, atoms.shape[1])) is not None:
        each = map(atoms.one, range(len(A))) if isinstance(atoms, StackedAtoms) else [atoms]
        if not all(np.allclose(norms, own.norms, rtol=_NORM_TOLERANCE, atol=0) for own in each):
            raise ValueError(
                "column_norms differs from the norms of A's columns. Leave it out, since a matrix "
                "is measured; to weigh the atoms, pass weights to basis_pursuit, or scale A and "
                "pass normalize=False."
            )
    return atoms


def _check_norms(column_norms: Any, n: int) -> np.ndarray | None:
    """Return one norm for each of n columns, from one number or n of them."""
    if column_norms is None:
        return None
    norms = as_numbers(column_norms, "column_norms", (0, 1), allow_complex=False)
    if norms.shape not in ((), (n,)):
        raise ValueError(
            f"column_norms has {len(norms)} entries and A has {n} columns; "
            "pass one number, or one for each column."
        )
    norms = np.full(n, norms, np.float64)
    check_finite(norms, "column_norms")
    if norms.min() < 0:
        raise ValueError("column_norms has a negative entry; pass the norms of A's columns.")
    return norms
