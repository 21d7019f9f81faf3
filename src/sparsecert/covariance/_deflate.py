"""Deflation, as a correction of low rank that is subtracted from whatever is fetched.

With the components so far as the rows of U, the deflated matrix is BᵀMB for some B = I − UᵀZ. That
is M − ZᵀW − WᵀZ, with W = UM − (UMUᵀ)Z / 2. Every step starts again from the rows UM, so errors do
not compound from one component to the next.
"""

from typing import NamedTuple

import numpy as np

from sparsecert._checks import EPS
from sparsecert.covariance import _keys
from sparsecert.covariance._dense import Dense
from sparsecert.covariance._matrix import Matrix, Store
from sparsecert.covariance._neighbours import Neighbours
from sparsecert.covariance.passes._plan import BATCH_ROWS
from sparsecert.covariance.passes._samples import split


class _Lists(NamedTuple):
    """The neighbour lists of the whole matrix as it was after ``n_steps``, asked at ``length``."""

    neighbours: Neighbours
    length: int
    n_steps: int


class Projected(Store):
    """``base`` with the directions U projected out in turn; ``images`` is UM.

    Only the rows and columns where some direction is not zero differ from those of ``base``.
    """

    def __init__(
        self, base: Matrix, U: np.ndarray, images: np.ndarray, Z: np.ndarray, lists: _Lists | None
    ) -> None:
        self.base, self.U, self.images, self.Z, self.lists = base, U, images, Z, lists
        self._W = images - (images @ U.T) @ Z / 2
        self._error = self._bound_error()
        self.diagonal = base.diagonal - 2 * np.einsum("sj,sj->j", Z, self._W)
        self.dtype = base.dtype
        self.semidefinite = base.semidefinite
        self.in_memory = base.in_memory
        self.spare_bytes = max(base.spare_bytes - 8 * U.nbytes, base.spare_bytes / 2)

    def _bound_error(self) -> float:
        """Bound the error of an entry: that of M's, times the squared 1-norm of a column of B."""
        base, n_steps = self.base, len(self.U)
        sizes, most = np.abs(self.U).sum(axis=1), int(np.count_nonzero(self.U, axis=1).max())
        norm = 1 + float((sizes @ np.abs(self.Z)).max())
        largest = float(np.abs(base.diagonal).max()) + base.error
        if not base.semidefinite:
            largest = max(largest, float(base.neighbours(1).magnitude.max()))
        # UM and UMUᵀ each sum over a support, and W and an entry each over the steps. Each step
        # also rounds the earlier rows of Z, which are no longer than 1 and are never lengthened.
        drift = 3 * float(sizes @ np.arange(n_steps)[::-1]) * (most + 3)
        rounding = ((2 * most + 3 * n_steps + 8) * norm + drift) * norm * EPS * largest
        growth = norm**2
        if isinstance(base.store, Dense):
            # An entry has the same error in every fetch, so B acts on the errors too. It is a
            # contraction that mixes only the changed variables.
            growth = min(growth, 1.000001 * np.count_nonzero(self.U.any(axis=0)))
        return growth * base.error + rounding

    def error(self, kept: np.ndarray) -> float:
        return self._error if self.U[:, kept].any() else self.base.restrict(kept).error

    def rows(self, index: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
        across = slice(None) if columns is None else columns
        entries = self.base.rows(index, columns)
        entries -= self.Z[:, index].T @ self._W[:, across]
        entries -= self._W[:, index].T @ self.Z[:, across]
        return entries

    def block(self, index: np.ndarray) -> np.ndarray:
        half = self.Z[:, index].T @ self._W[:, index]
        return self.base.block(index) - (half + half.T)

    def neighbours(self, kept: np.ndarray, length: int) -> Neighbours:
        if self.lists is None or self.lists.length < length:
            old, n_steps = self.base.restrict(kept).neighbours(length), 0
        else:
            old, _, n_steps = self.lists
            if len(kept) < self.base.size:
                old = old.take(kept).renumbered(kept, self.base.size, length)
        lists = self._mend(old, kept, np.abs(self.U[n_steps:, kept]).sum(axis=0) > 0)
        if len(kept) == self.base.size:
            self.lists = _Lists(lists, length, len(self.U))
        return lists

    def _mend(self, old: Neighbours, kept: np.ndarray, is_changed: np.ndarray) -> Neighbours:
        """Bring lists up to date by reading the rows that have changed since."""
        size, length = old.index.shape
        mask, changed = _keys.index_mask(size), np.flatnonzero(is_changed)
        keys = _keys.pack(old.magnitude.copy(), np.maximum(old.index, 0), mask)
        keys[np.append(is_changed, True)[old.index]] = _keys.EMPTY  # The last answers for -1.
        own = np.empty((len(changed), length), np.int64)
        for part in split(len(changed), BATCH_ROWS):
            at = changed[part]
            fresh = _keys.ceilings(self.rows(kept[at], kept), self._error)
            keys = _keys.largest(np.hstack([keys, _keys.pack(fresh.T.copy(), at, mask)]), length)
            own[part] = _keys.of_rows(fresh, at, length)
        keys[changed] = own

        # What an unchanged row's list left out is still there.
        new, floor = _keys.unpack(keys, mask), np.where(is_changed, 0.0, old.unlisted)
        return Neighbours(new.index, np.maximum(new.magnitude, floor[:, None]))

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        change = self.Z.T @ (self._W @ vectors) + self._W.T @ (self.Z @ vectors)
        return self.base.multiply(vectors) - change


def deflate(matrix: Matrix, loadings: np.ndarray) -> Matrix:
    """Return (I − qqᵀ) M (I − qqᵀ) for a real matrix and a sparse unit vector q, ``loadings``."""
    last = matrix.store
    if isinstance(last, Projected) and matrix.is_whole and not matrix.negative:
        base, U, images, Z, lists = last.base, last.U, last.images, last.Z, last.lists
    else:
        base, lists = matrix, None
        U = images = Z = np.empty((0, matrix.size))
    support = np.flatnonzero(loadings)
    batches = (support[part] for part in split(len(support), BATCH_ROWS))
    image = sum(loadings[at] @ base.rows(at) for at in batches)
    Z = np.vstack([Z - np.outer(Z @ loadings, loadings), loadings])
    return Matrix(Projected(base, np.vstack([U, loadings]), np.vstack([images, image]), Z, lists))
