"""Dictionaries whose entries are at hand, in a dense or a sparse array."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

from sparsecert.inputs._arrays import check_finite, is_sparse
from sparsecert.pursuit._atoms._base import Atoms, column_norms_of, float_type
from sparsecert.runtime._memory import available_memory, require_memory

_TILE = 2**20  # Tuning: entries in one tile of a pass over A.


def _converted(matrix: Any, dtype: np.dtype) -> Any:
    if matrix.dtype != dtype:
        require_memory(matrix.size * dtype.itemsize, f"A copy of A as {dtype}", "use fewer atoms")
    return matrix.astype(dtype, copy=False)


class MatrixAtoms(Atoms):
    """Atoms whose entries are at hand. One pass checks them and measures their norms."""

    def __init__(self, matrix: Any, norms: np.ndarray | None = None) -> None:
        super().__init__(matrix, matrix.shape, matrix.dtype)
        self._norms = norms

    @property
    def norms(self) -> np.ndarray:
        if self._norms is None:
            self._norms = (_sparse_norms if is_sparse(self.matrix) else _dense_norms)(self.matrix)
        return self._norms

    def _as_type(self, dtype: np.dtype) -> Atoms:
        return type(self)(_converted(self.matrix, dtype), self._norms)


class DenseAtoms(MatrixAtoms):
    def columns(self, indices: Any) -> np.ndarray:
        return self.matrix[:, indices]

    def masked(self, observed: np.ndarray) -> "DenseAtoms":
        """Return a copy with zeros in the rows that are not observed."""
        require_memory(2 * self.matrix.nbytes, "A masked copy of A", "use fewer atoms")
        # A part that is only rounding beside its whole column counts as zero.
        rounding = 4 * np.finfo(self.dtype).eps * self.norms
        matrix = self.matrix * observed[:, None]
        matrix *= _dense_norms(matrix) > rounding
        return dense_atoms(matrix)

    def in_single_precision(self) -> "DenseAtoms | None":
        """Return a copy to screen with; None if float32 lacks the range, or memory the room."""
        if self.dtype.char in "fF" or self.shape[0] > 2**13:  # Long sums are too inaccurate.
            return None
        filled = self.norms[self.norms > 0]
        fits = self.matrix.nbytes < 2**24 or self.matrix.nbytes < available_memory()
        if not (fits and len(filled) and filled.min() > 2.0**-30 and filled.max() < 2.0**60):
            return None
        copy = np.empty_like(self.matrix, "F" if self.dtype.kind == "c" else "f")
        for tile in _tiles(self.matrix):
            copy[tile] = self.matrix[tile]
        return DenseAtoms(copy, self.norms)

    def _adjoint(self, r: np.ndarray) -> np.ndarray:
        # In this order each signal's correlations come out contiguous.
        if self.dtype.kind == "c":
            return (r.T.conj() @ self.matrix).conj().T
        return (r.T @ self.matrix).T


def dense_atoms(given: np.ndarray, *, copy: bool = False) -> DenseAtoms:
    """Hold an array of numbers in a floating-point type and in one piece."""
    matrix = _converted(given, float_type(given.dtype))
    if (copy and matrix is given) or not (matrix.flags.forc and matrix.flags.aligned):
        require_memory(matrix.nbytes, "A copy of A", "use fewer atoms")
        matrix = matrix.copy("K")
    return DenseAtoms(matrix)


def _tiles(matrix: np.ndarray) -> Iterator[tuple[slice, slice]]:
    """Yield contiguous parts of a matrix, so that Ctrl-C is heard during a pass over it."""
    by_rows = matrix.flags.c_contiguous
    n_lines, length = matrix.shape if by_rows else matrix.shape[::-1]
    step = max(1, _TILE // length)
    for first in range(0, n_lines, step):
        lines = slice(first, first + step)
        yield (lines, slice(None)) if by_rows else (slice(None), lines)


def _dense_norms(matrix: np.ndarray) -> np.ndarray:
    """Return the norms of the columns, refusing NaN and infinity on the way."""
    squares = np.zeros(matrix.shape[1])
    with np.errstate(over="ignore"):
        for tile in _tiles(matrix):
            block = matrix[tile]
            for part in (block.real, block.imag) if matrix.dtype.kind == "c" else (block,):
                squares[tile[1]] += np.einsum("ij,ij->j", part, part, dtype=np.float64)
    norms = np.sqrt(squares)
    if not (norms.min() > 1e-140 and norms.max() < 1e140):
        (extreme,) = np.nonzero(~((norms > 1e-140) & (norms < 1e140)))
        if not np.isfinite(norms).all():
            check_finite(matrix, "A")
        for some in np.array_split(extreme, 1 + len(extreme) * len(matrix) // _TILE):
            norms[some] = column_norms_of(matrix[:, some])
    return norms


def _sparse_norms(matrix: scipy.sparse.csc_array) -> np.ndarray:
    """Return the norms of the columns, refusing NaN and infinity on the way."""
    check_finite(matrix, "A")
    filled = np.diff(matrix.indptr) > 0
    norms = np.zeros(matrix.shape[1])
    sizes = np.abs(matrix.data).astype(np.float64)
    norms[filled] = np.hypot.reduceat(sizes, matrix.indptr[:-1][filled])
    return norms


class SparseAtoms(MatrixAtoms):
    def columns(self, indices: Any) -> np.ndarray:
        block = np.zeros((self.shape[0], len(indices)), self.dtype, order="F")
        for place, j in enumerate(indices):
            entries = slice(*self.matrix.indptr[j : j + 2])
            block[self.matrix.indices[entries], place] = self.matrix.data[entries]
        return block
