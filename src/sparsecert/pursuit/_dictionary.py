"""A dictionary that is checked once and keeps what the solvers derive from it."""

from typing import Any

import numpy as np

from sparsecert.pursuit._atoms import Atoms, make_atoms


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

    A method that takes ``stacks`` checks the entries of an array itself, as it reads them.
    """
    if not isinstance(A, Dictionary):
        atoms = make_atoms(A, column_norms, copy=copy, stacks=stacks)
        if atoms.matrix is not None and not stacks:
            atoms.norms  # noqa: B018  (measuring a matrix refuses its NaN and infinity)
        return atoms
    if column_norms is not None:
        raise ValueError("column_norms cannot change a Dictionary; pass it to Dictionary itself.")
    return A._atoms
