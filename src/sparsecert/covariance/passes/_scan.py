"""The tiled pass in single precision, which keeps a bound on each row's largest entries."""

import itertools
import operator
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from sparsecert.covariance import _keys
from sparsecert.covariance._correction import Correction
from sparsecert.covariance._neighbours import Neighbours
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


class _Side(NamedTuple):
    """The variables of a tile's rows or columns, and the keys that have cleared their floors."""

    terms: np.ndarray  # The factors, centres and slacks.
    tags: np.ndarray  # The low bits of their keys.
    floors: np.ndarray
    pools: np.ndarray
    counts: np.ndarray


@kernel(_nrt=False, no_cpython_wrapper=True)
def _thin(side: _Side, at: int, length: int) -> None:
    """Cut a full pool down to little more than ``length`` keys, and raise its floor."""
    pool = side.pools[at]
    most = length + (len(pool) - length) // 4
    side.counts[at], cut = _keys.copy_largest(pool, pool, length, most, pool)
    side.floors[at] = cut - 1


@kernel()
def _select(
    tile: np.ndarray, left: _Side, right: _Side, length: int, mask: int, is_diagonal: bool
) -> None:
    """Offer a bound on every entry of a tile to the pools of its row and of its column.

    Keys and comparisons are vectorised, and pools are touched only in the few groups that hold a
    key above a floor.
    """
    width, full = tile.shape[1], left.pools.shape[1]
    factor, centre, slack = right.terms[0], right.terms[1], right.terms[2]
    bounds = np.empty(width)
    bits = bounds.view(np.int64)
    for i in range(len(tile)):
        row, f, c, s = tile[i], left.terms[0, i], left.terms[1, i], left.terms[2, i]
        tag, floor = left.tags[i], left.floors[i]
        count = i if is_diagonal else width
        for j in range(count):
            bounds[j] = abs(row[j] * f * factor[j] - c * centre[j]) + s * slack[j]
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
    length: int,
    mask: int,
    sides: list[tuple[np.ndarray, np.ndarray, np.ndarray]],
    less: Correction | None,
    tile: np.ndarray,
) -> list[np.ndarray]:
    """Return, for each side of a tile, every variable's largest keys above its floor.

    ``less`` is in the tile's units, and has the variables of its rows and then of its columns.
    """
    if less is not None:  # This is one of the few more roundings that the tile is allowed.
        change = less.between(slice(len(tile)), slice(-tile.shape[1], None))
        result = np.empty_like(tile, np.result_type(tile, np.float32))
        tile = np.subtract(tile, change, out=result, casting="same_kind")
    if tile.dtype.kind == "c":  # Complex data is never centred.
        tile = np.abs(tile)
    room = length + max(32, length // 2)
    pooled = [
        _Side(terms, tags, floor.copy(), np.empty((len(tags), room), np.int64), 0 * tags)
        for terms, tags, floor in sides
    ]
    _select(np.ascontiguousarray(tile), pooled[0], pooled[-1], length, mask, len(sides) == 1)
    found = []
    for side in pooled:
        keys = side.pools[:, : side.counts.max()]
        keys[np.arange(keys.shape[1]) >= side.counts[:, None]] = _keys.EMPTY
        # Late in the pass few keys clear their floors, and only those are worth sending back.
        found.append(_keys.largest(keys, length).copy())
    return found


def _with_copy(finish: Callable, scales: list[np.ndarray], tile: np.ndarray) -> list[np.ndarray]:
    """Return what ``finish`` makes of a tile, and then the tile in 16-bit integers."""
    scaled = tile * scales[0][:, None]
    scaled *= scales[-1]
    return [*finish(tile), np.rint(scaled, out=scaled).astype(np.int16)]


class Scan:
    """Each variable's largest entries against the variables that have been covered so far.

    The entries are those of ``product``, minus ``less`` if that is given. With ``keep``, the
    ``tiles`` stay in memory at two bytes an entry, so that :meth:`replay` need not read the data.
    """

    def __init__(
        self, product: Product, length: int, less: Correction | None = None, keep: bool = False
    ) -> None:
        data = product.data
        self.tiles: list[tuple[tuple[np.ndarray, ...], np.ndarray]] | None = [] if keep else None
        self._product, self.length = product, length
        self._mask = _keys.index_mask(data.size)
        self._keys = np.full((data.size, length), _keys.EMPTY)
        self.covered = np.zeros(data.size, bool)

        # Sparse products are bound by their scattered writes, and gain nothing from float32.
        self._dtype: np.dtype = data.dtype
        # Twice the error, so that a magnitude covers the fetched entry as well as the true one.
        self._gain, slack = np.ones(data.size), np.sqrt(2) * product.error_root
        norm = np.where(product.norm > 0, product.norm, 1.0)
        if not data.is_sparse:
            self._dtype = np.dtype(np.complex64 if data.dtype.kind == "c" else np.float32)
            is_extreme = (norm < _SAFE_NORMS[0]) | (norm > _SAFE_NORMS[1])
            self._gain[is_extreme] = 1 / norm[is_extreme]
            slack += np.sqrt(rounding_factor(data, _SINGLE_UNIT)) * product.length
        self._kept_gain, self._slack = _KEPT_NORM / norm, slack
        self._set_units(self._gain, slack, less)

    def _set_units(self, gain: np.ndarray, slack: np.ndarray, less: Correction | None) -> None:
        """Prepare for tiles of columns times ``gain``, which err by products of ``slack``."""
        factor, self._less = self._product.weight / gain, less
        if less is not None:
            slack = slack + np.sqrt(2 * less.error)
            unit = np.where(factor > 0, factor, np.inf)
            self._less = less._replace(Z=less.Z / unit, W=less.W / unit)
        self._terms = np.array([factor, self._product.centre, slack])

    def _selector(self, panels: tuple[np.ndarray, ...]) -> Callable[[np.ndarray], list[np.ndarray]]:
        """Return the function that finds a tile's keys above the present floors."""
        sides = [
            (
                self._terms.take(columns, axis=1),
                self._mask - columns,
                self._keys[columns].min(axis=1),
            )
            for columns in panels
        ]
        less = self._less and self._less.take(np.concatenate(panels))
        return partial(_best_keys, self.length, self._mask, sides, less)

    def _job(self, *panels: np.ndarray) -> Job:
        shifts = tuple(self._product.shift[columns] for columns in panels)
        gains = tuple(gain if (gain != 1).any() else None for gain in map(self._gain.take, panels))
        finish = self._selector(panels)
        if self.tiles is not None:
            scales = [(self._kept_gain[at] / self._gain[at]).astype(self._dtype) for at in panels]
            finish = partial(_with_copy, finish, scales)
        return Job(panels, panels, partial(_terms.product, self._dtype, shifts, gains), finish)

    def _merge(self, panels: tuple[np.ndarray, ...], found: list[np.ndarray]) -> None:
        if self.tiles is not None:
            self.tiles.append((panels, found.pop()))
        for columns, keys in zip(panels, found, strict=True):
            self._keys[columns] = _keys.largest(np.hstack([self._keys[columns], keys]), self.length)

    def cover(self, kept: np.ndarray, progress: bool) -> None:
        """Pass over the tiles that ``kept`` adds, so that no pair is ever multiplied twice."""
        side = self._product.data.side
        new, old = (
            [columns[part] for part in split(len(columns), side)]
            for columns in (kept[~self.covered[kept]], np.flatnonzero(self.covered))
        )
        # The diagonal tiles come first: they give every row a floor, which few entries clear.
        pairs = itertools.chain(itertools.product(new, old), itertools.combinations(new, 2))
        jobs = itertools.chain(
            (self._job(a)._replace(ends_round=a is new[-1]) for a in new),
            itertools.starmap(self._job, pairs),
        )
        n_jobs = len(new) * len(old) + len(new) * (len(new) + 1) // 2
        self._product.run(jobs, n_jobs, self._merge, progress)
        self.covered[kept] = True

    def replay(self, length: int, less: Correction) -> "Scan":
        """Return the scan of the kept tiles minus ``less``."""
        scan, product, tiles = Scan(self._product, length), self._product, self.tiles or []
        slack = self._slack + np.sqrt(_KEPT_ERROR) / _KEPT_NORM * product.length
        scan._set_units(self._kept_gain, slack, less)
        jobs = (partial(scan._selector(panels), tile) for panels, tile in tiles)
        with workers(product.n_threads) as pool:
            for (panels, _), found in zip(tiles, pool.map(operator.call, jobs), strict=True):
                scan._merge(panels, found)
        scan.covered = self.covered.copy()
        return scan

    def lists(self, kept: np.ndarray, length: int) -> Neighbours:
        """Return the lists of the principal submatrix on ``kept``, which must be covered."""
        length = min(length, self.length)
        lists = Neighbours(np.empty((len(kept), length), np.int32), np.empty((len(kept), length)))
        for part in split(len(kept), self._product.data.side):
            found = _keys.unpack(self._keys[kept[part]], self._mask)
            lists.index[part], lists.magnitude[part] = found.renumbered(
                kept, len(self._keys), length
            )
        return lists
