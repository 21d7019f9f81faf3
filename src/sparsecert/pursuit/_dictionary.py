"""A dictionary that is checked once and keeps what the solvers derive from it."""

from typing import Any

import numpy as np
import scipy.sparse

from sparsecert.inputs._arrays import as_numbers, check_finite, check_shape, is_operator, is_sparse
from sparsecert.pursuit._atoms._matrix import (
    Atoms,
    DenseAtoms,
    SparseAtoms,
    StackedAtoms,
    float_type,
)
from sparsecert.pursuit._atoms._operator import OperatorAtoms

_NORM_TOLERANCE = 1e-4  # Tuning: leaves room for norms that were found in single precision.


class Dictionary:
    """A matrix A prepared for many calls. Every recovery method accepts it in place of A.

    It holds its own copy of an array, and keeps the column norms and the Gram matrix from the
    first call that needs them. It can be shared between threads, and pickled if A can.

    Parameters
    ----------
    A : array, SciPy sparse array or linear operator, shape (m, n)
        The atoms, one a column. An operator needs ``shape``, ``dtype``, ``matvec`` and ``rmatvec``.
    column_norms : float or array of shape (n,), optional
        The norms of an operator's columns, which otherwise cost min(m, n) products to find.
        Those of an array are always measured, and others are refused.

    Examples
    --------
    >>> import numpy as np, sparsecert as sc
    >>> atoms = sc.Dictionary(np.diag([10.0, 1.0]))
    >>> atoms.column_norms
    array([10.,  1.])
    >>> sc.omp(atoms, [1.0, 2.0], 1).coef
    array([0., 2.])
    """

    def __init__(self, A: Any, *, column_norms: Any = None) -> None:
        self._atoms = as_atoms(A, column_norms, copy=True)
        self._atoms.reused = True

    @property
    def shape(self) -> tuple[int, int]:
        """(m, n): the length of an atom, and the number of atoms."""
        return self._atoms.shape

    @property
    def dtype(self) -> np.dtype:
        """The floating-point type in which the atoms are held."""
        return self._atoms.dtype

    @property
    def column_norms(self) -> np.ndarray:
        """The norm of each atom."""
        return self._atoms.norms.copy()

    def __repr__(self) -> str:
        return f"Dictionary: {self.shape[1]:,} atoms of length {self.shape[0]:,}, {self.dtype}"


def as_atoms(
    A: Any, column_norms: Any = None, *, copy: bool = False, stacks: bool = False
) -> Atoms:
    """Return the checked atoms of anything that a method accepts as A.

    A method that takes ``stacks`` checks the entries of an array itself, as it reads them. Only an
    operator's column norms are taken on trust: a matrix must have them.
    """
    if isinstance(A, Dictionary):
        if column_norms is not None:
            raise ValueError(
                "column_norms cannot change a Dictionary; pass it to Dictionary itself."
            )
        return A._atoms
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
        atoms = StackedAtoms(given) if given.ndim == 3 else DenseAtoms.of(given, copy=copy)
    if (norms := _check_norms(column_norms, atoms.shape[1])) is not None:
        each = map(atoms.one, range(len(A))) if isinstance(atoms, StackedAtoms) else [atoms]
        if not all(np.allclose(norms, own.norms, rtol=_NORM_TOLERANCE, atol=0) for own in each):
            raise ValueError(
                "column_norms differs from the norms of A's columns. Leave it out, since a matrix "
                "is measured; to weigh the atoms, pass weights to basis_pursuit, or scale A and "
                "pass normalize=False."
            )
    if not stacks:
        atoms.norms  # noqa: B018  (measuring a matrix refuses its NaN and infinity)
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
