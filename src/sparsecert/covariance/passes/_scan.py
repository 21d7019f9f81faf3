"""The tiled pass in single precision, which keeps a bound on each row's largest entries."""

import itertools
from functools import partial

import numpy as np

from sparsecert._jit import kernel
from sparsecert.covariance import _keys
from sparsecert.covariance._correction import Correction
from sparsecert.covariance._neighbours import Neighbours
from sparsecert.covariance.passes import _terms
from sparsecert.covariance.passes._product import Product, rounding_factor
from sparsecert.covariance.passes._samples import Job, split

# Proof: one rounding in single precision changes a number by at most this share.
_SINGLE_UNIT = 2.0**-24
# Proof: products of columns with norms in this range cannot overflow in single precision, and what
# they lose to underflow, under 2⁻¹²⁶ a term, is far below one rounding of ‖yᵢ‖‖yⱼ‖.
_TAME_NORMS = (1e-10, 1e10)
# Tuning: the keys that are compared with their floors at once.
_GROUP = 32


@kernel()
def _sift(heap: np.ndarray, key: int) -> int:
    """Replace the least key of a min-heap, and return the new least."""
    at, child = 0, 1
    while child < len(heap):
        if child + 1 < len(heap):
            child += heap[child + 1] < heap[child]
        if heap[child] >= key:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = key
    return heap[0]


@kernel()
def _select(
    tile: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    row_tags: np.ndarray,
    column_tags: np.ndarray,
    row_heaps: np.ndarray,
    column_heaps: np.ndarray,
    mask: int,
    is_diagonal: bool,
) -> None:
    """Offer a bound on every entry of a tile to the heaps of its row and of its column.

    ``left`` and ``right`` hold each variable's factor, centre and slack. Keys and comparisons are
    vectorised, and a heap is touched only in the few groups that hold a key above a floor.
    """
    width = tile.shape[1]
    factor, centre, slack = right[0], right[1], right[2]
    floors, bounds = np.empty(width, np.int64), np.empty(width)
    bits = bounds.view(np.int64)
    for j in range(width):
        floors[j] = column_heaps[j, 0]
    for i in range(len(tile)):
        row, f, c, s = tile[i], left[0, i], left[1, i], left[2, i]
        tag, floor = row_tags[i], row_heaps[i, 0]
        count = i if is_diagonal else width
        for j in range(count):
            bounds[j] = abs(row[j] * f * factor[j] - c * centre[j]) + s * slack[j]
        for first in range(0, count, _GROUP):
            last = min(first + _GROUP, count)
            group, tags, theirs = bits[first:last], column_tags[first:last], floors[first:last]
            above = 0
            for j in range(len(group)):
                key = (group[j] + mask) & ~mask
                above |= (floor - (key | tags[j])) | (theirs[j] - (key | tag))
            if above >= 0:
                continue
            for j in range(len(group)):
                key = (group[j] + mask) & ~mask
                if key | tags[j] > floor:
                    floor = _sift(row_heaps[i], key | tags[j])
                if key | tag > theirs[j]:
                    theirs[j] = _sift(column_heaps[first + j], key | tag)
        if is_diagonal:  # This row's heap serves its column from here on.
            floors[i] = floor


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
        tile = np.subtract(tile, change, out=np.empty_like(tile), casting="same_kind")
    if tile.dtype.kind == "c":  # Complex data is never centred.
        tile = np.abs(tile)
    heaps = [np.repeat(floor[:, None], length, axis=1) for _, _, floor in sides]
    (left, row_tags, _), (right, column_tags, _) = sides[0], sides[-1]
    tile, is_diagonal = np.ascontiguousarray(tile), len(sides) == 1
    _select(tile, left, right, row_tags, column_tags, heaps[0], heaps[-1], mask, is_diagonal)
    found = []
    for keys, (_, _, floor) in zip(heaps, sides, strict=True):
        keys[keys == floor[:, None]] = _keys.EMPTY
        keys.sort(axis=1)
        # Late in the pass few keys clear their floors, and only those are worth sending back.
        found.append(keys[:, (keys != _keys.EMPTY).any(axis=0)])
    return found


class Scan:
    """Each variable's largest entries against the variables that have been covered so far.

    The entries are those of ``product``, minus ``less`` if that is given.
    """

    def __init__(self, product: Product, length: int, less: Correction | None = None) -> None:
        data = product.data
        self._product, self.length = product, length
        self._mask = _keys.index_mask(data.size)
        self._keys = np.full((data.size, length), _keys.EMPTY)
        self.covered = np.zeros(data.size, bool)

        # Sparse products are bound by their scattered writes, and gain nothing from float32.
        self._dtype: np.dtype = data.dtype
        # Twice the error, so that a magnitude covers the fetched entry as well as the true one.
        self._gain, slack = np.ones(data.size), np.sqrt(2) * product.blur
        if not data.is_sparse:
            self._dtype = np.dtype(np.complex64 if data.dtype.kind == "c" else np.float32)
            norm = np.where(product.norm > 0, product.norm, 1.0)
            is_wild = (norm < _TAME_NORMS[0]) | (norm > _TAME_NORMS[1])
            self._gain[is_wild] = 1 / norm[is_wild]
            slack += np.sqrt(rounding_factor(data, _SINGLE_UNIT)) * product.length
        factor, self._less = product.weight / self._gain, less
        if less is not None:
            slack += np.sqrt(2 * less.error)
            unit = np.where(factor > 0, factor, np.inf)
            self._less = less._replace(Z=less.Z / unit, W=less.W / unit)
        self._terms = np.array([factor, product.centre, slack])

    def _job(self, *panels: np.ndarray) -> Job:
        product = self._product
        shifts = tuple(product.shift[columns] for columns in panels)
        gains = tuple(gain if (gain != 1).any() else None for gain in map(self._gain.take, panels))
        sides = [
            (
                self._terms.take(columns, axis=1),
                self._mask - columns,
                self._keys[columns].min(axis=1),
            )
            for columns in panels
        ]
        less = self._less and self._less.take(np.concatenate(panels))
        finish = partial(_best_keys, self.length, self._mask, sides, less)
        return Job(panels, panels, partial(_terms.product, self._dtype, shifts, gains), finish)

    def _merge(self, panels: tuple[np.ndarray, ...], found: list[np.ndarray]) -> None:
        for columns, keys in zip(panels, found, strict=True):
            self._keys[columns] = _keys.largest(np.hstack([self._keys[columns], keys]), self.length)

    def cover(self, kept: np.ndarray, progress: bool) -> None:
        """Pass over the tiles that ``kept`` adds, so that no pair is ever multiplied twice."""
        if self.covered[kept].all():
            return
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
