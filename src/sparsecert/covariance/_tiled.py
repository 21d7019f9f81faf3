"""A matrix that is not formed: one pass finds the neighbours, and the rest is fetched."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance._dense import Dense
from sparsecert.covariance._lists import Neighbours
from sparsecert.covariance._matrix import Correction, RowCache, Store
from sparsecert.covariance.passes._plan import MemoryPlan
from sparsecert.covariance.passes._product import Product
from sparsecert.covariance.passes._scan import Scan

# Tuning: longer lists than a first search needs cost little, and spare later ones a second pass.
_USUAL_LENGTH = 48
# Tuning: reading a column of the data takes as long as this many products with it.
_READING_COST = 32


def _positions(index: np.ndarray, scope: np.ndarray) -> np.ndarray | None:
    """Return where ``index`` lies in the sorted ``scope``, or None if some of it does not."""
    at = scope.searchsorted(index)
    return at if (at < len(scope)).all() and (scope[at] == index).all() else None


class Tiled(Store):
    """Fetches from ``product``, and keeps the whole rows used last and one principal block."""

    semidefinite, in_memory = True, False

    def __init__(self, product: Product, plan: MemoryPlan, budget: Budget) -> None:
        self.diagonal, self.spare_bytes = product.diagonal, plan.spare_bytes
        self.dtype, self.rank = product.data.dtype, product.data.n_samples
        self._product, self._plan, self._budget = product, plan, budget
        self._everything = np.arange(len(self.diagonal))
        self._lock = threading.Lock()
        self._scan: Scan | None = None
        self._keep_rows(plan.cache_bytes)
        self._hold(self._everything[:0], np.empty((0, 0), self.dtype))
        self._entries = self._seconds = 0.0

    def _keep_rows(self, n_bytes: float) -> None:
        fetch = partial(self._product.rows, columns=self._everything)
        self._rows = RowCache(fetch, (len(self.diagonal),) * 2, self.dtype, n_bytes)

    def _hold(self, index: np.ndarray, block: np.ndarray) -> None:
        self._held_scope, self._held = index, Dense(block, self._product.error_root[index])

    def _fits(self, size: int) -> bool:
        return size**2 * self.dtype.itemsize <= self._plan.cache_bytes

    @contextmanager
    def _counted(self, n_entries: float) -> Iterator[None]:
        """Count a fetch, and form the matrix once the fetches have cost as much as that does.

        A search that fetches on and on then spends at most about twice what it had to.
        """
        began = time.monotonic()
        yield
        self._entries += n_entries
        self._seconds += time.monotonic() - began
        size = len(self._everything)
        is_costly = self._entries > size * (size / 2 + 2 * _READING_COST)
        if is_costly and self._plan.can_form and self._seconds < self._budget.seconds_left:
            self._scan = None
            self._keep_rows(0)  # The whole matrix needs their room.
            self._hold(self._everything, self._product.block(self._everything))

    def error(self, kept: np.ndarray) -> float:
        return float(self._product.error_root[kept].max(initial=0)) ** 2

    def rows(self, index: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
        with self._lock:
            if len(self._held_scope) == len(self._everything):
                return self._held.rows(index, columns)
            columns = self._everything if columns is None else columns
            above, across = (_positions(part, self._held_scope) for part in (index, columns))
            if above is not None and across is not None:
                return self._held.rows(above, across)
            n_missing = int((self._rows.slot[index] < 0).sum())
            with self._counted(n_missing and (n_missing + _READING_COST) * len(columns)):
                if n_missing and 2 * len(columns) <= len(self._everything):
                    return self._product.rows(index, columns)
                return self._rows.rows(index).take(columns, axis=1)

    def block(self, index: np.ndarray) -> np.ndarray:
        with self._lock:
            if (at := _positions(index, self._held_scope)) is not None:
                return self._held.block(at)
            distinct, at = np.unique(index, return_inverse=True)
            with self._counted((len(distinct) / 2 + 2 * _READING_COST) * len(distinct)):
                block = self._product.block(distinct)
                # A search scores supports inside the block that it has just asked for.
                if 8 * len(distinct) > len(self._held_scope) and self._fits(len(distinct)):
                    self._hold(distinct, block)
            return block.take(at, axis=0).take(at, axis=1)

    def neighbours(
        self, kept: np.ndarray, length: int, less: Correction | None = None
    ) -> Neighbours:
        with self._lock, self._budget.paused():
            length = min(length, self._plan.longest_list)
            # Lists somewhat shorter than asked prune nearly as well, and save a second pass.
            if self._scan is not None and 2 * self._scan.length < length:
                self._scan = None
            at = _positions(kept, self._held_scope)
            if at is None and len(kept) <= self._plan.form_up_to and self._fits(len(kept)):
                self._hold(kept, self._product.block(kept, self._budget.progress))
                at = np.arange(len(kept))
            if at is not None:
                return self._held.neighbours(at, length, less and less.take(self._held_scope))
            scan = self._scan if less is None else self._scan_less(kept, length, less)
            if scan is None:
                usual = min(_USUAL_LENGTH, self._plan.longest_list)
                keep = self.expects_schur and self._plan.can_keep_tiles
                scan = self._scan = Scan(self._product, max(length, usual), keep=keep)
            if not scan.covered[kept].all():
                scan.cover(kept, self._budget.progress)
                return scan.lists(kept, length)
        with self._lock:  # This is no pass, and a run of searches may do it often: it is timed.
            return scan.lists(kept, length)

    def _scan_less(self, kept: np.ndarray, length: int, less: Correction) -> Scan:
        """Return a scan of the deflated matrix: of the kept tiles, if they are about ``kept``."""
        first = self._scan
        if first is None or not first.tiles or len(kept) < 0.7 * first.covered.sum():
            return Scan(self._product, length, less)
        if not first.covered[kept].all():
            first.cover(kept, self._budget.progress)
        return first.replay(length, less)

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        held = self._held
        return (held if len(held.array) == len(vectors) else self._product).multiply(vectors)
