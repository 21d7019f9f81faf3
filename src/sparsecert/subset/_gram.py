"""A Gram matrix with its columns rescaled, a few terms of rank one, and a ridge."""

import numpy as np

from sparsecert._checks import EPS
from sparsecert.covariance import Matrix, Neighbours
from sparsecert.covariance._deflate import mend_lists
from sparsecert.covariance._matrix import Store

_ROWS_READ = 48  # Tuning: the rows, those that the terms move most, whose lists are made anew.


class Rescaled(Store):
    """The matrix with entries sᵢsⱼ · baseᵢⱼ + Σ ± ūᵢuⱼ off the diagonal, and ``diagonal`` on it.

    Each of ``terms`` is a sign and its vector u. The caller vouches for ``error``.
    """

    semidefinite = False  # It may be, but nothing here needs to know.

    def __init__(
        self,
        base: Matrix,
        scale: np.ndarray,
        terms: list[tuple[int, np.ndarray]],
        diagonal: np.ndarray,
        dtype: np.dtype,
        error: float,
    ) -> None:
        self._base, self._scale, self._terms, self._error = base, scale, terms, error
        self.diagonal, self.dtype = diagonal, dtype
        self.in_memory, self.spare_bytes = base.in_memory, base.spare_bytes

    def error(self, kept: np.ndarray) -> float:
        return self._error

    def _adjust(self, entries: np.ndarray, index: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Turn the base's entries into this matrix's, by steps that keep a block Hermitian."""
        entries = entries.astype(self.dtype, copy=False)
        step = max(1, 2**15 // len(columns))
        for first in range(0, len(index), step):
            strip, at = entries[first : first + step], index[first : first + step]
            strip *= np.outer(self._scale[at], self._scale[columns])
            for sign, u in self._terms:
                strip += np.outer(sign * u[at].conj(), u[columns])
        return entries

    def rows(self, index: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
        entries = self._base.rows(index, columns)
        columns = np.arange(self._base.size) if columns is None else columns
        entries = self._adjust(entries, index, columns)
        at = np.searchsorted(columns, index).clip(max=len(columns) - 1)
        own = np.flatnonzero(columns[at] == index)
        entries[own, at[own]] = self.diagonal[index[own]]
        return entries

    def block(self, index: np.ndarray) -> np.ndarray:
        entries = self._adjust(self._base.block(index), index, index)
        if self._terms and self.dtype.kind == "c":  # Fused complex products need not commute.
            entries = (entries + entries.T.conj()) / 2
        np.fill_diagonal(entries, self.diagonal[index])
        return entries

    def neighbours(self, kept: np.ndarray, length: int) -> Neighbours:
        lists, scale = self._base.restrict(kept).neighbours(length), self._scale[kept]
        magnitude = lists.magnitude * (scale * scale.max())[:, None] + self._error
        lists = Neighbours(lists.index, magnitude * (1 + 4 * EPS))
        if not self._terms:
            return lists
        sway = np.linalg.norm([u[kept] for _, u in self._terms], axis=0) * (1 + 4 * EPS)
        is_read = np.zeros(len(kept), dtype=bool)
        is_read[np.argsort(-sway, kind="stable")[:_ROWS_READ]] = True
        return mend_lists(self, lists, kept, is_read, sway)

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        scale = self._scale[:, None]
        product = scale * self._base.multiply(scale * vectors)
        own = self._scale**2 * self._base.diagonal
        for sign, u in self._terms:
            product, own = (
                product + sign * np.outer(u.conj(), u @ vectors),
                own + sign * abs(u) ** 2,
            )
        return product + (self.diagonal - own)[:, None] * vectors
