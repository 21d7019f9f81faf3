"""The one cache of a matrix's rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

# Tuning: a product with the data is bound by memory, so this many rows cost little more than one.
_BATCH = 48


class RowCache:
    """The rows of a matrix of ``shape`` that were used last, in ``n_bytes`` or ``min_rows`` rows.

    ``fetch`` returns the rows at some sorted positions. ``store[slot[j]]`` is row j wherever
    ``slot[j]`` is not -1. Neither array is ever replaced, so a kernel may keep both.
    """

    def __init__(
        self,
        fetch: Callable[[np.ndarray], np.ndarray],
        shape: tuple[int, int],
        dtype: Any,
        n_bytes: float,
        min_rows: int = 0,
    ) -> None:
        n_rows, width = shape
        row_bytes = max(width, 1) * np.dtype(dtype).itemsize
        capacity = int(min(n_rows, max(n_bytes / row_bytes, min_rows)))
        self.store = np.empty((capacity, width), dtype)
        self.slot = np.full(n_rows, -1)
        self._fetch = fetch
        self._row_in = np.full(capacity, -1)
        self._used_at = np.zeros(capacity, np.int64)
        self._n_calls = 0

    def holds(self, index: np.ndarray) -> bool:
        return bool((self.slot[index] >= 0).all())

    def hold(self, needed: np.ndarray, likely: np.ndarray | None = None) -> None:
        """Hold the rows ``needed``, which must fit. A fetch brings some ``likely`` ones too."""
        slots = self.slot[needed]
        self._n_calls += 1
        self._used_at[slots[slots >= 0]] = self._n_calls
        if (slots >= 0).all():
            return
        missing = np.unique(needed[slots < 0])
        if likely is not None:
            room = min(_BATCH, len(self.store) - len(needed))
            missing = np.union1d(missing, likely[self.slot[likely] < 0][:room])
        rows = self._fetch(missing)
        oldest = np.argsort(self._used_at, kind="stable")[: len(missing)]
        dropped = self._row_in[oldest]
        self.slot[dropped[dropped >= 0]] = -1
        self.store[oldest], self.slot[missing] = rows, oldest
        self._row_in[oldest], self._used_at[oldest] = missing, self._n_calls

    def rows(self, index: np.ndarray, likely: np.ndarray | None = None) -> np.ndarray:
        """Return a new array of the rows ``index``. More than fit are fetched and not kept."""
        if len(index) > len(self.store):
            distinct, at = np.unique(index, return_inverse=True)
            return self._fetch(distinct)[at]
        self.hold(index, likely)
        return self.store[self.slot[index]]
