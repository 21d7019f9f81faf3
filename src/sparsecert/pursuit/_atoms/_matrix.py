"""The interface of a dictionary, and those whose entries are at hand: dense, sparse or stacked."""

import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.linalg

from sparsecert.branching._budget import Budget
from sparsecert.inputs._arrays import check_finite, find_nonfinite
from sparsecert.runtime._memory import available_memory, require_memory

_TILE = 2**20  # Tuning: entries in one tile of a pass over A.
LONGEST_SCREEN = 2**13  # Tuning: longer sums are too inaccurate in single precision.


@functools.cache
def float_type(*dtypes: np.dtype) -> np.dtype:
    """Return the type to compute in: single precision only if every input is, or is less."""
    single = all(dtype.char in "efF" for dtype in dtypes)
    if any(dtype.kind == "c" for dtype in dtypes):
        return np.dtype(np.complex64 if single else np.complex128)
    return np.dtype(np.float32 if single else np.float64)


def reciprocal(norms: np.ndarray) -> np.ndarray:
    """Return 1 / norms, and 0 for a zero column. One whose reciprocal would overflow is zero."""
    return 1 / np.where(norms > 1e-300, norms, np.inf)


def norm(vector: np.ndarray) -> float:
    """Return the Euclidean norm, also where its square would overflow or vanish."""
    return float(scipy.linalg.norm(vector, check_finite=False))


def column_norms_of(block: np.ndarray) -> np.ndarray:
    """Return each column's norm in float64, also where its square would overflow or vanish."""
    size = np.abs(block).astype(np.float64, copy=False)
    largest = size.max(axis=0)
    size /= np.where(largest > 0, largest, 1)
    return largest * np.sqrt(np.einsum("ij,ij->j", size, size))


def _converted(matrix: Any, dtype: np.dtype) -> Any:
    if matrix.dtype != dtype:
        require_memory(matrix.size * dtype.itemsize, f"A copy of A as {dtype}", "use fewer atoms")
    return matrix.astype(dtype, copy=False)


class Atoms:
    """A checked m × n dictionary. ``matrix`` is its ndarray or CSC array, None for an operator."""

    has_free_norms = True  # Whether the columns' norms cost no products.
    _find_norms: Callable[[], np.ndarray]  # It refuses NaN and infinity on the way.

    def __init__(self, matrix: Any, norms: np.ndarray | None = None) -> None:
        self.matrix, self._norms = matrix, norms
        self.shape = int(matrix.shape[-2]), int(matrix.shape[-1])
        self.dtype = float_type(np.dtype(getattr(matrix, "dtype", None)))
        self.reused = False  # Whether a Dictionary holds these atoms for later calls.
        self.kept: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "kept": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def keep(self, key: Any, build: Callable[[], Any]) -> Any:
        """Return something derived from A, building it only once however many threads ask.

        If ``build`` gives up and returns None, a later call tries again.
        """
        with self._lock:
            if key not in self.kept and (built := build()) is not None:
                self.kept[key] = built
            return self.kept.get(key)

    @property
    def norms(self) -> np.ndarray:
        """The norm of each column, in float64. Zero columns have norm 0."""
        if self._norms is None:
            self._norms = self._find_norms()
        return self._norms

    def norms_for(self, normalize: bool, budget: Budget) -> np.ndarray:
        """Return ``norms``, or an estimate where they are costly and are unneeded or too late."""
        return self.norms

    def check_adjoint(self) -> None:
        """Refuse an operator whose two products are not those of one matrix."""

    def forward(self, x: np.ndarray) -> np.ndarray:
        """Return A x for x of shape (n,) or (n, s)."""
        return self._by_parts(self._forward, x)

    def adjoint(self, r: np.ndarray) -> np.ndarray:
        """Return Aᴴ r for r of shape (m,) or (m, s)."""
        return self._by_parts(self._adjoint, r)

    def columns(self, indices: Any) -> np.ndarray:
        """Return a new dense array (m, len(indices)) of the chosen columns."""
        return self.matrix[:, indices]

    def for_signals(self, dtype: np.dtype) -> "Atoms":
        """Return A in the precision of ``dtype``. A real A stays real. A stack is left as it is."""
        wanted = dtype if dtype == self.dtype else float_type(self.dtype, np.finfo(dtype).dtype)
        if wanted == self.dtype or self.matrix is None or self.matrix.ndim == 3:
            return self
        atoms = self.keep(wanted, lambda: type(self)(_converted(self.matrix, wanted), self._norms))
        atoms.reused = self.reused
        return atoms

    def observed_norms(self, mask: np.ndarray) -> np.ndarray:
        """Return the columns' norms over the samples marked in each row of ``mask``.

        A part that is only rounding beside its whole column counts as zero.
        """
        share = np.sqrt(self._observed_shares(mask.astype(np.float64)), order="C")
        share *= share > 4 * np.finfo(self.dtype).eps
        return share * self.norms

    def _observed_shares(self, mask: np.ndarray) -> np.ndarray:
        """Return mask @ |A|² for unit columns."""
        return mask @ self.keep("shares", lambda: abs(self.matrix * reciprocal(self.norms)) ** 2)

    def _forward(self, x: np.ndarray) -> np.ndarray:
        return self.matrix @ x

    def _adjoint(self, r: np.ndarray) -> np.ndarray:
        # In this order each signal's correlations come out contiguous.
        return (r.T.conj() @ self.matrix).conj().T

    def _by_parts(self, apply: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
        """Keep a real A real: NumPy would copy it, and an operator might drop x's other part."""
        if x.dtype.kind == "c" and self.dtype.kind != "c":
            return apply(x.real.copy()) + 1j * apply(x.imag.copy())
        return apply(x)


class DenseAtoms(Atoms):
    @classmethod
    def of(cls, given: np.ndarray, *, copy: bool = False) -> "DenseAtoms":
        """Hold an array of numbers in a floating-point type and in one piece."""
        matrix = _converted(given, float_type(given.dtype))
        if (copy and matrix is given) or not (matrix.flags.forc and matrix.flags.aligned):
            require_memory(matrix.nbytes, "A copy of A", "use fewer atoms")
            matrix = matrix.copy("K")
        return cls(matrix)

    def masked(self, observed: np.ndarray) -> "DenseAtoms":
        """Return a copy with zeros in the rows that are not observed."""
        require_memory(2 * self.matrix.nbytes, "A masked copy of A", "use fewer atoms")
        # A part that is only rounding beside its whole column counts as zero.
        rounding = 4 * np.finfo(self.dtype).eps * self.norms
        matrix = self.matrix * observed[:, None]
        matrix *= DenseAtoms(matrix).norms > rounding
        return DenseAtoms(matrix)

    def in_single_precision(self) -> "DenseAtoms | None":
        """Return a copy to screen with, unless float32 lacks the range or the accuracy for it."""
        filled = self.norms[self.norms > 0]
        in_range = len(filled) and filled.min() > 2.0**-30 and filled.max() < 2.0**60
        fits = self.matrix.nbytes < 2**24 or self.matrix.nbytes < available_memory()
        if self.dtype.char in "fF" or self.shape[0] > LONGEST_SCREEN or not (in_range and fits):
            return None
        copy = np.empty_like(self.matrix, "F" if self.dtype.kind == "c" else "f")
        for tile in self._tiles():
            copy[tile] = self.matrix[tile]
        return DenseAtoms(copy, self.norms)

    def _tiles(self) -> Iterator[tuple[slice, slice]]:
        """Yield contiguous parts of the matrix, so that Ctrl-C is heard during a pass over it."""
        by_rows = self.matrix.flags.c_contiguous
        n_lines, length = self.shape if by_rows else self.shape[::-1]
        step = max(1, _TILE // length)
        for first in range(0, n_lines, step):
            lines = slice(first, first + step)
            yield (lines, slice(None)) if by_rows else (slice(None), lines)

    def _find_norms(self) -> np.ndarray:
        matrix, squares = self.matrix, np.zeros(self.shape[1])
        with np.errstate(over="ignore"):
            for tile in self._tiles():
                block = matrix[tile]
                for part in (block.real, block.imag) if matrix.dtype.kind == "c" else (block,):
                    squares[tile[1]] += np.einsum("ij,ij->j", part, part, dtype=np.float64)
        norms = np.sqrt(squares)
        if len(extreme := np.flatnonzero(~((norms > 1e-140) & (norms < 1e140)))):
            if not np.isfinite(norms).all():
                check_finite(matrix, "A")
            for some in np.array_split(extreme, 1 + len(extreme) * len(matrix) // _TILE):
                norms[some] = column_norms_of(matrix[:, some])
        return norms


class SparseAtoms(Atoms):
    def columns(self, indices: Any) -> np.ndarray:
        block = np.zeros((self.shape[0], len(indices)), self.dtype, order="F")
        for place, j in enumerate(indices):
            entries = slice(*self.matrix.indptr[j : j + 2])
            block[self.matrix.indices[entries], place] = self.matrix.data[entries]
        return block

    def _find_norms(self) -> np.ndarray:
        check_finite(self.matrix, "A")
        starts, norms = self.matrix.indptr, np.zeros(self.shape[1])
        filled, sizes = np.diff(starts) > 0, np.abs(self.matrix.data).astype(np.float64)
        norms[filled] = np.hypot.reduceat(sizes, starts[:-1][filled])
        return norms


class StackedAtoms(Atoms):
    """``matrix`` is the caller's array (n_signals, m, n). Solvers check and convert it in parts."""

    def one(self, signal: int) -> DenseAtoms:
        """Return one signal's atoms."""
        if find_nonfinite(self.matrix[signal]):
            check_finite(self.matrix, "A")  # This names the place in the stack.
        return DenseAtoms.of(self.matrix[signal])
