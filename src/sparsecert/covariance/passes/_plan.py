"""Opening the data, sharing out the memory, and choosing between forming and fetching."""

import math
from typing import Any, NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance.passes._samples import LocalSamples, Samples, SparseSamples, even_step
from sparsecert.inputs._arrays import as_matrix, column_names, is_dask, is_sparse, is_table
from sparsecert.messages._errors import argument, phrase
from sparsecert.runtime._memory import default_room, require_memory

# Tuning: up to here, forming the matrix is faster than a single-precision pass and the fetches
# after it. It is then no larger than a block that the search would ask a cluster for anyway.
FORM_UP_TO = 512
# Tuning: the sizes of tiles, lists and caches, and what they take. Any of them gives valid bounds.
_LARGEST_SIDE = 2560
_SMALLEST_SIDE = 16
_SHORTEST_LIST = 4
_SLOT_BYTES = 48  # A neighbour's key, index and magnitude, and their copies while they are sorted.
_VECTORS = 24  # The arrays of one number a variable that the matrix and a search keep.
BATCH_ROWS = 64
_CACHE_BYTES = 2**29
_KEEP_TILES_FROM = 256  # With fewer samples, a tile costs little more to compute than to scan.


def open_data(
    X: Any,
    name: str,
    *,
    rows: np.ndarray | None = None,
    limit: float | None = None,
    allow_complex: bool = False,
    allow_gaps: bool = False,
) -> Samples:
    """Wrap an array, a table, a SciPy sparse array or a Dask collection, reading none of it."""
    if allow_gaps and np.ma.is_masked(X):
        X = X.astype(np.result_type(X, np.float64)).filled(np.nan)
    array = as_matrix(X, name, allow_complex=allow_complex, limit=limit)
    data: Samples
    if is_dask(array):
        from sparsecert.covariance.passes._dask import DaskSamples

        data = DaskSamples(array, name, rows)
    elif is_sparse(array):
        data = SparseSamples(array, name, rows)
    else:
        data = LocalSamples(array, name, rows)
        if is_table(X) and hasattr(X, "iloc") and not np.may_share_memory(array, X.iloc[:, 0]):
            data.own_bytes = array.nbytes
    data.names = column_names(X)
    return data


class MemoryPlan(NamedTuple):
    """How one matrix uses its memory.

    ``form`` says to form it at once, and ``can_form`` that there is room to do so later. A
    submatrix of up to ``form_up_to`` variables is formed rather than passed over. Fetched rows and
    one block may each take ``cache_bytes``, and the search ``spare_bytes``. ``can_keep_tiles``
    says that a pass's tiles, at two bytes an entry, fit and are worth keeping for Schur deflation.
    """

    form: bool
    form_up_to: int
    can_form: bool
    side: int
    n_threads: int
    longest_list: int
    cache_bytes: float
    spare_bytes: float
    can_keep_tiles: bool


def largest_side(data: Samples) -> int:
    """Return the widest panel whose single-precision products take well under a second each."""
    return _LARGEST_SIDE // (2 if data.is_sparse or data.dtype.kind == "c" else 1)


def tile_side(size: int, most: int) -> int:
    """Return a side that gives threads enough tiles, but none so small that BLAS slows down."""
    return even_step(size, min(most, max(384, math.ceil(size / 4))))


def _thread_bytes(data: Samples, side: int) -> float:
    """Return what a thread holds: two pieces, their converted copies, and tiles in flight."""
    return data.dtype.itemsize * (4 * data.piece_entries(side) + 5 * side**2)


def make_plan(data: Samples, budget: Budget) -> MemoryPlan:
    """Plan within the memory limit, or refuse at once with the least amount that would do."""
    limit, n_threads = budget.memory_limit, budget.n_threads
    size, itemsize = data.size, data.dtype.itemsize
    side = tile_side(size, largest_side(data))
    smallest = _thread_bytes(data, min(side, _SMALLEST_SIDE))
    whole = float(size) ** 2 * itemsize
    lists = size * _SHORTEST_LIST * _SLOT_BYTES
    batch = size * BATCH_ROWS * itemsize
    fixed = data.own_bytes + size * _VECTORS * 8 + lists + smallest
    least = fixed + min(whole, batch)
    digit = 10 ** (math.floor(math.log10(least)) - 1)
    require_memory(
        math.ceil(least / digit) * digit,  # Rounded up, so that the amount as printed is enough.
        phrase("Working on {}, of shape {},", argument(data.name), (data.n_samples, size)),
        phrase("raise {memory_limit} to that, or use fewer variables"),
        limit,
    )
    room = default_room(fixed + whole + n_threads * _thread_bytes(data, side), limit) - fixed
    can_form = whole <= max(room / 2, batch)
    form = can_form and size <= FORM_UP_TO
    room = max(room - (whole if form else batch), 0)

    # Threads come and go with the room, but the tiles, and so the results, do not depend on them.
    while side > _SMALLEST_SIDE and 2 * _thread_bytes(data, side) > room / 3:
        side = even_step(size, max(_SMALLEST_SIDE, 3 * side // 4))
    return MemoryPlan(
        form=form,
        form_up_to=FORM_UP_TO,
        can_form=can_form,
        side=side,
        n_threads=max(1, min(n_threads, int(room / 3 / _thread_bytes(data, side)))),
        longest_list=_SHORTEST_LIST + int(room / 6 / (size * _SLOT_BYTES)),
        cache_bytes=min(room / 12, _CACHE_BYTES),
        spare_bytes=room / 3,
        # The tiles take the threads' third between passes, and the search's third during one.
        can_keep_tiles=isinstance(data, LocalSamples)
        and data.n_samples >= _KEEP_TILES_FROM
        and size * (size + side) <= min(room / 3, _CACHE_BYTES),
    )
