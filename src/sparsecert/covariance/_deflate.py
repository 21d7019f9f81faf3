"""Projection deflation, which changes only the rows and columns on a component's support."""

import numpy as np

from sparsecert._checks import EPS, require_memory
from sparsecert.covariance import _keys
from sparsecert.covariance._matrix import Matrix, Neighbours
from sparsecert.covariance._view import Store, View


class Deflated(Store):
    """``base`` with its rows and columns ``changed`` (sorted) replaced by ``patch``.

    ``sources`` is the sum of the entrywise errors of ``base`` and of every deflation so far.
    """

    def __init__(
        self, base: View, changed: np.ndarray, patch: np.ndarray, error: float, sources: float
    ) -> None:
        self.base, self.changed, self.patch, self.sources = base, changed, patch, sources
        self.slot = _keys.positions(changed, base.size)
        self.diagonal = base.diagonal.copy()
        self.diagonal[changed] = patch[np.arange(len(changed)), changed]
        self.dtype = base.dtype
        self._error = error
        self.semidefinite = base.semidefinite
        self.in_memory = base.in_memory
        self.spare_bytes = max(base.spare_bytes - patch.nbytes, base.spare_bytes / 2)

    def error(self, kept: np.ndarray) -> float:
        return self._error if (self.slot[kept] >= 0).any() else self.base.restrict(kept).error

    def _mend(self, entries: np.ndarray, index: np.ndarray, columns: np.ndarray) -> np.ndarray:
        at = np.flatnonzero(self.slot[columns] >= 0)
        entries[:, at] = self.patch[np.ix_(self.slot[columns[at]], index)].T
        at = np.flatnonzero(self.slot[index] >= 0)
        entries[at] = self.patch[np.ix_(self.slot[index[at]], columns)]
        return entries

    def rows(self, index: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
        base = self.base
        columns = np.arange(base.size) if columns is None else columns
        entries = base.store.rows(base.kept[index], base.restrict(columns).columns)
        return self._mend(base.signed(entries), index, columns)

    def block(self, index: np.ndarray) -> np.ndarray:
        return self._mend(self.base.block(index), index, index)

    def neighbours(self, kept: np.ndarray, length: int) -> Neighbours:
        old = self.base.restrict(kept).neighbours(length)
        size, length = old.index.shape
        mask = _keys.index_mask(size)
        is_changed = np.append(self.slot[kept] >= 0, True)  # The last slot answers for -1.
        at = np.flatnonzero(is_changed[:-1])
        fresh = np.abs(self.patch[np.ix_(self.slot[kept[at]], kept)])
        fresh = (fresh + self._error) * (1 + 2 * EPS)

        # An unchanged row keeps its unchanged neighbours, and gains all the changed columns.
        keys = np.hstack([old.magnitude, fresh.T])
        _keys.pack(keys[:, :length], np.maximum(old.index, 0), mask)
        _keys.pack(keys[:, length:], at, mask)
        keys = keys.view(np.int64)
        keys[:, :length][is_changed[old.index]] = _keys.EMPTY
        best = _keys.largest(keys, length)

        # A changed row is known whole.
        keys = np.full((len(at), size + length), _keys.EMPTY)
        keys[:, :size] = _keys.pack(fresh, np.arange(size), mask)
        keys[np.arange(len(at)), at] = _keys.EMPTY
        best[at] = _keys.largest(keys, length)

        # What the old list left out is still there.
        new = _keys.unpack(best, mask)
        floor = np.where(is_changed[:-1], 0.0, old.unlisted)
        return Neighbours(new.index, np.maximum(new.magnitude, floor[:, None]))

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        others = vectors.copy()
        others[self.changed] = 0
        product = self.base.multiply(others) + self.patch.T @ vectors[self.changed]
        product[self.changed] = self.patch @ vectors
        return product


def deflate(matrix: Matrix, loadings: np.ndarray) -> Matrix:
    """Return (I − qqᵀ) M (I − qqᵀ) for a real matrix and a sparse unit vector q, ``loadings``."""
    assert isinstance(matrix, View)
    support = np.flatnonzero(loadings)
    earlier = matrix.store if matrix.is_whole and not matrix.negative else None
    if isinstance(earlier, Deflated):
        base, sources = earlier.base, earlier.sources
        changed = np.union1d(earlier.changed, support)
    else:
        base, sources, changed = matrix, matrix.error, support
    require_memory(
        3 * 8 * len(changed) * matrix.size,
        "Deflating the covariance",
        "ask for fewer components or fewer variables in each",
    )
    patch = matrix.rows(changed)
    at, q = np.searchsorted(changed, support), loadings[support]
    largest = float(np.abs(patch).max())

    # The result is M − q wᵀ − w qᵀ, with w = Mq − (qᵀMq / 2) q.
    w = q @ patch[at]
    w[support] -= (w[support] @ q / 2) * q
    patch[at] -= np.outer(q, w)
    patch[:, support] -= np.outer(w[changed], q)
    corner = patch[:, changed]
    patch[:, changed] = (corner + corner.T) / 2

    # Projecting both sides multiplies an entrywise error by a column's squared 1-norm at most.
    # Any product of these projections is a contraction that mixes only the changed variables, so
    # that factor never exceeds their number, however many components there are.
    growth = (1 + np.abs(q).max() * np.abs(q).sum()) ** 2
    rounding = 2 * (len(q) + 4) * EPS * growth * largest
    sources += rounding
    error = min(growth * matrix.error + rounding, len(changed) * sources) * (1 + 1e-9)
    return View(Deflated(base, changed, patch, float(error), sources))
