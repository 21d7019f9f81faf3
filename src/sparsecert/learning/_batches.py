"""The signals, checked, and random batches of them in memory that does not grow with them."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from sparsecert.inputs._arrays import (
    as_matrix,
    check_finite,
    dense,
    find_nonfinite,
    is_dask,
    is_sparse,
    is_stored,
)
from sparsecert.messages._errors import argument, phrase
from sparsecert.pursuit._atoms import float_type

# Tuning: reading scattered columns from a disk or a cluster costs about a whole pass, so one
# reading serves as many batches as fit in this.
_READ_AHEAD_BYTES = 2**25


class SignalSource:
    """A matrix with one signal a column. A stored one is checked only as it is read."""

    def __init__(self, Y: Any, name: str = "Y") -> None:
        self._name, self._is_stored, Y = name, is_stored(Y), as_matrix(Y, name)
        if not self._is_stored:
            check_finite(Y, name)
        if is_dask(Y) and np.isnan(Y.shape).any():
            Y = Y.copy().compute_chunk_sizes()
        self._Y = Y.tocsc() if is_sparse(Y) else Y
        self.length, self.n_signals = Y.shape
        self.dtype = float_type(Y.dtype)

    def batches(self, size: int, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield ``count`` random batches of ``size`` distinct signals, or of all there are."""
        if self.n_signals <= size:
            everything = self._read(np.arange(self.n_signals))
            yield from (everything for _ in range(count))
            return
        draws = (np.sort(rng.choice(self.n_signals, size, replace=False)) for _ in range(count))
        if not self._is_stored:
            yield from map(self._read, draws)
            return
        ahead = max(1, _READ_AHEAD_BYTES // (self.length * size * self.dtype.itemsize))
        while several := list(itertools.islice(draws, ahead)):
            signals = self._read(wanted := np.unique(several))
            yield from (signals[:, np.searchsorted(wanted, draw)] for draw in several)

    def in_order(self, size: int) -> Iterator[np.ndarray]:
        """Yield all the signals, ``size`` at a time."""
        for first in range(0, self.n_signals, size):
            yield self._read(np.arange(first, min(first + size, self.n_signals)))

    def _read(self, index: np.ndarray) -> np.ndarray:
        """Return the signals at sorted positions, each contiguous."""
        signals = np.asarray(dense(self._Y[:, index]), self.dtype, order="F")
        if self._is_stored and (found := find_nonfinite(signals)):
            what, where = found.popitem()
            fault = "{} contains {} in signal {}; remove or fill such entries."
            raise ValueError(phrase(fault, argument(self._name), what, index[where.columns[0]]))
        return signals
