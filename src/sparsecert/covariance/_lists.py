"""Each row's largest entries, and the integer keys by which they are selected.

A key is a magnitude, rounded up, with its column in the low bits. Floats that are not negative sort
as their bit patterns do, so one vectorised integer partition selects magnitudes and columns
together. The keys of a row all differ, so its largest few do not depend on the order in which tiles
arrive. The column is stored as its complement, so that among equal magnitudes the first wins.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.runtime._jit import kernel

EMPTY = -1  # The key of a slot that holds no entry.


class Neighbours(NamedTuple):
    """Each row's largest off-diagonal entries, as two C-ordered arrays of shape (size, length).

    ``magnitude[i]`` (float64) descends, and ``magnitude[i, t]`` is at least the magnitude of the
    true entry ``(i, index[i, t])``. Every off-diagonal entry of row i that is not listed is at
    most ``unlisted[i]``, so a list that runs out is padded with that, never with zero.
    ``index`` (int32) is -1 where a slot names no variable of this matrix; such a slot stands for
    no entry, but its magnitude keeps the order. The length is at least 1.
    """

    index: np.ndarray  # type: ignore[assignment]  # It hides tuple.index, which nobody calls.
    magnitude: np.ndarray

    @property
    def unlisted(self) -> np.ndarray:
        """A bound on each row's entries that are not listed, as a new array: its last magnitude."""
        return self.magnitude[:, -1].copy()

    def take(self, rows: np.ndarray) -> "Neighbours":
        """Return the lists of some rows."""
        return Neighbours(self.index[rows], self.magnitude[rows])

    def sums(self, count: int, of: Callable[[np.ndarray], np.ndarray] = np.asarray) -> np.ndarray:
        """Bound each row's sum of a rising function ``of`` its ``count`` largest magnitudes."""
        n_unlisted = max(0, count - self.magnitude.shape[1])
        return of(self.magnitude[:, :count]).sum(axis=1) + n_unlisted * of(self.unlisted)

    def largest(self, count: int, among: np.ndarray) -> "Neighbours":
        """Return lists of length ``count`` for the columns where the mask ``among`` is true."""
        is_listed = np.append(among, False)[self.index]  # Index -1 reads the last entry.
        padding = ((0, 0), (0, max(0, count - is_listed.shape[1])))
        index = np.pad(np.where(is_listed, self.index, -1), padding, constant_values=-1)
        order = np.argsort(index < 0, axis=1, kind="stable")[:, :count]
        index = np.take_along_axis(index, order, axis=1)
        magnitude = np.take_along_axis(np.pad(self.magnitude, padding), order, axis=1)
        return Neighbours(index, np.where(index < 0, self.unlisted[:, None], magnitude))

    def renumbered(self, kept: np.ndarray, size: int, length: int) -> "Neighbours":
        """Return these rows' lists in the submatrix on ``kept`` of a matrix of ``size``."""
        if len(kept) == size:
            return Neighbours(self.index[:, :length], self.magnitude[:, :length])
        position = np.full(size + 1, -1, np.int32)  # Index -1 reads the last entry.
        position[kept] = np.arange(len(kept))
        found = self.largest(min(length, self.index.shape[1]), position[:-1] >= 0)
        return Neighbours(position[found.index], found.magnitude)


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


def of_rows(entries: np.ndarray, error: float, rows: np.ndarray, length: int) -> np.ndarray:
    """Return the ``length`` largest keys off the diagonal of whole ``rows``, in ascending order.

    They are the keys of the entries' :func:`ceilings`.
    """
    if entries.dtype.kind == "c":
        entries, error = ceilings(entries, error), 0.0
    entries, size = np.ascontiguousarray(entries).view(), entries.shape[1]
    entries.flags.writeable = False  # One compiled signature then serves every input.
    assert length <= size
    found = np.full((len(rows), min(max(2 * length, 64), size) + 1), EMPTY)
    _shortlist(entries, error, rows, length, index_mask(size), found)
    found = found[:, :-1]
    found.sort(axis=1)
    return found[:, -length:]


@kernel()
def _shortlist(
    entries: np.ndarray, error: float, rows: np.ndarray, length: int, mask: int, found: np.ndarray
) -> None:
    """Put at least each row's ``length`` largest keys in ``found``, whose last slot is spare.

    The keys are dealt to that many piles, whose peaks narrow the search for a cut.
    """
    keys, peaks = np.empty(entries.shape[1], np.int64), np.empty(length, np.int64)
    stretch = 1 + 4 * EPS * (error > 0.0)
    for a in range(len(rows)):
        row, out = entries[a], found[a]
        for j in range(len(keys)):
            bits = np.float64((abs(row[j]) + error) * stretch).view(np.int64)
            keys[j] = ((bits + mask) | mask) - j
        keys[rows[a]] = EMPTY
        for j in range(length):
            peaks[j] = keys[j]
        for first in range(length, len(keys), length):
            dealt = keys[first : first + length]
            for j in range(len(dealt)):
                peaks[j] = dealt[j] if dealt[j] > peaks[j] else peaks[j]
        out[copy_largest(keys, peaks, length, len(out) - 1, out)[0]] = EMPTY


@kernel(_nrt=False, no_cpython_wrapper=True)
def copy_largest(
    keys: np.ndarray, among: np.ndarray, least: int, most: int, out: np.ndarray
) -> tuple[int, int]:
    """Copy the largest keys, ``least`` to ``most`` of them. Return their count, and their cut.

    ``among`` holds ``least`` keys or more, with the largest, so its range holds a cut. Bisection
    finds one, at a vector pass a trial. ``out`` may be ``keys``, and has a slot beyond ``most``.
    """
    low = high = among[0]
    for j in range(len(among)):
        low, high = low if low < among[j] else among[j], high if high > among[j] else among[j]
    cut = low
    while True:
        count = 0
        for j in range(len(keys)):
            count += keys[j] >= cut
        if least <= count <= most:
            break
        low, high = (low, cut) if count < least else (cut, high)
        cut = low + (high - low + 2) // 3  # Keys crowd at the low end.
    count = 0
    for j in range(len(keys)):
        key = out[np.uint64(count)] = keys[j]
        count += key >= cut
    return count, cut


def largest(keys: np.ndarray, length: int) -> np.ndarray:
    """Return each row's ``length`` largest keys, the least of them first. Reorders ``keys``."""
    if keys.shape[1] >= length:
        keys.partition(-length, axis=1)
    return keys[:, -length:]


def unpack(keys: np.ndarray, mask: int) -> Neighbours:
    """Return the lists for each row's largest keys. A row with an empty slot lists every entry."""
    flipped = ~keys  # So that they sort largest first, with the columns in their low bits.
    flipped.sort(axis=1)
    index = (flipped & mask).astype(np.int32)
    index[flipped == ~EMPTY] = -1
    return Neighbours(index, np.maximum(~(flipped | mask), 0).view(np.float64))
