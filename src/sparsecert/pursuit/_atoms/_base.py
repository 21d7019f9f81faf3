"""The interface of a dictionary."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg

from sparsecert.branching._budget import Budget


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


class Atoms:
    """A checked m × n dictionary. ``matrix`` is its ndarray or CSC array, None for an operator."""

    has_free_norms = True  # Whether the columns' norms cost no products.

    def __init__(self, matrix: Any, shape: tuple[int, int], dtype: np.dtype) -> None:
        self.matrix = matrix
        self.shape = shape
        self.dtype = dtype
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
        raise NotImplementedError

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
        raise NotImplementedError

    def for_signals(self, dtype: np.dtype) -> "Atoms":
        """Return A in the precision of ``dtype``. A real A stays real."""
        if dtype == self.dtype:
            return self
        wanted = float_type(self.dtype, np.finfo(dtype).dtype)
        if wanted == self.dtype or self.matrix is None:
            return self
        atoms = self.keep(wanted, lambda: self._as_type(wanted))
        atoms.reused = self.reused
        return atoms

    def _as_type(self, dtype: np.dtype) -> "Atoms":
        raise NotImplementedError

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
        if self.dtype.kind == "c":
            return (self.matrix.T @ r.conj()).conj()
        return self.matrix.T @ r

    def _by_parts(self, apply: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
        """Keep a real A real: NumPy would copy it, and an operator might drop x's other part."""
        if x.dtype.kind == "c" and self.dtype.kind != "c":
            return apply(x.real.copy()) + 1j * apply(x.imag.copy())
        return apply(x)
