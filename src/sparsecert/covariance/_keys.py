"""Neighbour lists as integer keys: a magnitude, rounded up, with its column in the low bits.

Floats that are not negative sort as their bit patterns do, so one vectorised integer partition
selects magnitudes and columns together. The keys of a row all differ, so its largest few do not
depend on the order in which tiles arrive. The column is stored as its complement, so that
among equal magnitudes the first wins.
"""

import numpy as np

from sparsecert._checks import EPS
from sparsecert.covariance._neighbours import Neighbours

EMPTY = -1


def index_mask(size: int) -> int:
    """Return the low bits that hold a column of a matrix of this size."""
    return (1 << int(size).bit_length()) - 1


def pack(magnitude: np.ndarray, columns: np.ndarray, mask: int) -> np.ndarray:
    """Turn float64 magnitudes into keys, in place."""
    keys = magnitude.view(np.int64)
    keys += mask
    keys &= ~mask
    keys |= mask - columns
    return keys


def ceilings(entries: np.ndarray, error: float) -> np.ndarray:
    """Return magnitudes that the true entries, within ``error`` of these, do not exceed."""
    magnitude = np.abs(entries)
    if error or entries.dtype.kind == "c":
        magnitude += error
        magnitude *= 1 + 4 * EPS
    return magnitude


def of_rows(magnitude: np.ndarray, rows: np.ndarray, length: int) -> np.ndarray:
    """Return the ``length`` largest keys off the diagonal of whole ``rows``, using up the array."""
    size = magnitude.shape[1]
    keys = pack(magnitude, np.arange(size), index_mask(size))
    keys[np.arange(len(rows)), rows] = EMPTY
    return largest(keys, length)


def largest(keys: np.ndarray, length: int) -> np.ndarray:
    """Return each row's ``length`` largest keys, in no order. Reorders ``keys``."""
    if keys.shape[1] > length:
        keys.partition(-length, axis=1)
    return keys[:, -length:]


def unpack(keys: np.ndarray, mask: int) -> Neighbours:
    """Return the lists for each row's largest keys. A row with an empty slot lists every entry."""
    keys = np.sort(keys, axis=1)[:, ::-1]
    index = np.where(keys < 0, -1, ~keys & mask).astype(np.int32)
    return Neighbours(index, (np.maximum(keys, 0) & ~mask).view(np.float64))
