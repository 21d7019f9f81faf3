"""The tiled pass in single precision, which keeps a bound on each row's largest entries."""

import itertools
import operator
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from sparsecert.covariance import _lists
from sparsecert.covariance._lists import EMPTY, Neighbours
from sparsecert.covariance._matrix import Correction
from sparsecert.covariance.passes import _terms
from sparsecert.covariance.passes._product import Product, rounding_factor
from sparsecert.covariance.passes._samples import Job, split
from sparsecert.runtime._jit import kernel
from sparsecert.runtime._threads import workers

# Proof: one rounding in single precision changes a number by at most this share.
_SINGLE_UNIT = 2.0**-24
# Proof: products of columns with norms in this range cannot overflow in single precision, and what
# they lose to underflow, under 2⁻¹²⁶ a term, is far below one rounding of ‖yᵢ‖‖yⱼ‖.
_SAFE_NORMS = (1e-10, 1e10)
# Proof: a kept tile holds products of columns of this norm, rounded to 16-bit integers. They cannot
# overflow, and each errs by 1/2 from that rounding and by far less from the arithmetic around it.
_KEPT_NORM, _KEPT_ERROR = 176.0, 0.6
# Tuning: the keys that are compared with their floors at once.
_GROUP = 32
# The rows of a scan's terms. A tile's entry times its two variables' FACTOR is the matrix's, before
# a term of low rank is subtracted, and times their KEPT it is what is kept. It errs by their SLACK.
# From LOW on come the left factor of that term, and then its right factor.
_FACTOR, _KEPT, _SLACK, _LOW = range(4)


class _Side(NamedTuple):
    """The variables of a tile's rows or columns, and the keys that have cleared their floors."""

    terms: np.ndarray
    tags: np.ndarray  # The low bits of their keys.
    floors: np.ndarray
    pools: np.ndarray
    counts: np.ndarray


@kernel(_nrt=False, no_cpython_wrapper=True)
def _thin(side: _Side, at: int, length: int) -> None:
    """Cut a full pool down to little more than ``length`` keys, and raise its floor."""
    pool = side.pools[at]
    most = length + (len(pool) - length) // 4
    side.counts[at], cut = _lists.copy_largest(pool, pool, length, most, pool)
    side.floors[at] = cut - 1
    for j in range(side.counts[at], len(pool)):
        pool[j] = EMPTY


@kernel()
def _select(
    tile: np.ndarray, left: _Side, right: _Side, length: int, mask: int, copy: np.ndarray
) -> None:
    """Offer a bound on every entry of a tile to the pools of its row and of its column.

    Keys and comparisons are vectorised, and pools are touched only in the few groups that hold a
    key above a floor. Unless ``copy`` is empty, it gets the entries as 16-bit integers.
    """
    full, rank = left.pools.shape[1], (len(left.terms) - _LOW) // 2
    factor, kept, slack = right.terms[_FACTOR], right.terms[_KEPT], right.terms[_SLACK]
    bounds = np.empty(tile.shape[1])
    bits = bounds.view(np.int64)
    for i in range(len(tile)):
        row, own, tag, floor = tile[i], left.terms[:, i], left.tags[i], left.floors[i]
        count = i if left.tags[0] == right.tags[0] else len(row)  # Half of a diagonal tile.
        own_factor, own_kept, own_slack = own[_FACTOR], own[_KEPT], own[_SLACK]
        for j in range(count if len(copy) else 0):
            copy[i, j] = np.rint(row[j] * own_kept * kept[j])
        for j in range(count):
            bounds[j] = row[j] * own_factor * factor[j]
        for s in range(_LOW, _LOW + rank):
            weight, low = own[s], right.terms[s + rank]
            for j in range(count):
                bounds[j] -= weight * low[j]
        for j in range(count):
            bounds[j] = abs(bounds[j]) + own_slack * slack[j]
        for first in range(0, count, _GROUP):
            last = min(first + _GROUP, count)
            group, tags, theirs = bits[first:last], right.tags[first:last], right.floors[first:last]
            above = 0
            for j in range(len(group)):
                key = (group[j] + mask) & ~mask
                above |= (floor - (key | tags[j])) | (theirs[j] - (key | tag))
            if above >= 0:
                continue
            for j in range(len(group)):
                key, at = (group[j] + mask) & ~mask, first + j
                if key | tags[j] > floor:
                    left.pools[i, left.counts[i]] = key | tags[j]
                    left.counts[i] += 1
                    if left.counts[i] == full:
                        _thin(left, i, length)
                        floor = left.floors[i]
                if key | tag > theirs[j]:
                    right.pools[at, right.counts[at]] = key | tag
                    right.counts[at] += 1
                    if right.counts[at] == full:
                        _thin(right, at, length)


def _best_keys(
    length: int, mask: int, sides: list[tuple], keep: bool, tile: np.ndarray
) -> list[np.ndarray]:
    """Return the tile to keep, and for each side every variable's largest keys above its floor."""
    if tile.dtype.kind == "c":  # Complex data is never centred or deflated.
        tile = np.abs(tile)
    room, copy = length + max(32, length // 2), np.empty(tile.shape if keep else (0, 0), np.int16)
    pooled = [
        _Side(terms, tags, floors.copy(), np.full((len(tags), room), EMPTY), 0 * tags)
        for terms, tags, floors in sides
    ]
    _select(np.ascontiguousarray(tile), pooled[0], pooled[-1], length, mask, copy)
    # Late in the pass few keys clear their floors, and only those are worth sending back.
    found = (_lists.largest(side.pools[:, : side.counts.max()], length) for side in pooled)
    return [copy, *(keys.copy() for keys in found)]


class Scan:
    """Each variable's largest entries against the variables that have been covered so far.

    The entries are those of ``product``, minus ``less`` if that is given. With ``keep``, the
    ``tiles`` stay in memory at two bytes an entry, so that :meth:`replay` need not read the data.
    """

    def __init__(
        self, product: Product, length: int, less: Correction | None = None, keep: bool = False
    ) -> None:
        data = product.data
        self._product, self.length, self._keep = product, length, keep
        self.tiles: list[tuple[tuple[np.ndarray, ...], np.ndarray]] = []
        self._mask = _lists.index_mask(data.size)
        self._keys = np.full((data.size, length), EMPTY)  # The least of a row comes first.
        self.covered = np.zeros(data.size, bool)

        # Sparse products are bound by their scattered writes, and gain nothing from float32.
        self._dtype: np.dtype = data.dtype
        # Twice the error, so that a magnitude covers the fetched entry as well as the true one.
        gain, slack = np.ones(data.size), np.sqrt(2) * product.error_root
        norm = np.where(product.norm > 0, product.norm, 1.0)
        if not data.is_sparse:
            self._dtype = np.dtype(np.complex64 if data.dtype.kind == "c" else np.float32)
            is_extreme = (norm < _SAFE_NORMS[0]) | (norm > _SAFE_NORMS[1])
            gain[is_extreme] = 1 / norm[is_extreme]
            slack += np.sqrt(rounding_factor(data, _SINGLE_UNIT)) * product.length
        low = [product.centre, product.centre]
        if less is not None:
            low = [product.centre, less.left, product.centre, less.right]
            slack += np.sqrt(2 * less.error)
        self._gain = gain
        self._terms = np.vstack([product.weight / gain, _KEPT_NORM / (norm * gain), slack, *low])

    def _selector(self, panels: tuple[np.ndarray, ...]) -> Callable[[np.ndarray], list[np.ndarray]]:
        """Return the function that finds a tile's keys above the present floors."""
        sides = [(self._terms.take(at, 1), self._mask - at, self._keys[at, 0]) for at in panels]
        return partial(_best_keys, self.length, self._mask, sides, self._keep)

    def _job(self, panels: tuple[np.ndarray, ...]) -> Job:
        shifts = tuple(self._product.shift[columns] for columns in panels)
        gains = tuple(gain if (gain != 1).any() else None for gain in map(self._gain.take, panels))
        term = partial(_terms.product, self._dtype, shifts, gains)
        return Job(panels, panels, term, self._selector(panels))

    def _merge(self, panels: tuple[np.ndarray, ...], found: list[np.ndarray]) -> None:
        if self._keep:
            self.tiles.append((panels, found[0]))
        for columns, keys in zip(panels, found[1:], strict=True):
            both = np.hstack([self._keys[columns], keys])
            self._keys[columns] = _lists.largest(both, self.length)

    def cover(self, kept: np.ndarray, progress: bool) -> None:
        """Pass over the tiles that ``kept`` adds, so that no pair is ever multiplied twice."""
        new, old = (
            [columns[part] for part in split(len(columns), self._product.data.side)]
            for columns in (kept[~self.covered[kept]], np.flatnonzero(self.covered))
        )
        # The diagonal tiles come first: they give every row a floor, which few entries clear.
        pairs = itertools.product(new, old), itertools.combinations(new, 2)
        jobs = map(self._job, itertools.chain(zip(new), *pairs))
        n_jobs = len(new) * len(old) + len(new) * (len(new) + 1) // 2
        self._product.run(jobs, n_jobs, self._merge, progress)
        self.covered[kept] = True

    def replay(self, length: int, less: Correction) -> "Scan":
        """Return the scan of the kept tiles minus ``less``."""
        scan, product = Scan(self._product, length, less), self._product
        scan._terms[_FACTOR] /= scan._terms[_KEPT]
        scan._terms[_SLACK] += np.sqrt(_KEPT_ERROR) / _KEPT_NORM * product.length
        jobs = (partial(scan._selector(panels), tile) for panels, tile in self.tiles)
        with workers(product.n_threads) as pool:
            for (panels, _), found in zip(self.tiles, pool.map(operator.call, jobs), strict=True):
                scan._merge(panels, found)
        scan.covered = self.covered.copy()
        return scan

    def lists(self, kept: np.ndarray, length: int) -> Neighbours:
        """Return the lists of the principal submatrix on ``kept``, which must be covered."""
        size, length = len(self._keys), min(length, self.length)
        lists = Neighbours(np.empty((len(kept), length), np.int32), np.empty((len(kept), length)))
        for part in split(len(kept), self._product.data.side):
            found = _lists.unpack(self._keys[kept[part]], self._mask)
            lists.index[part], lists.magnitude[part] = found.renumbered(kept, size, length)
        return lists
