"""The depth-first search of a dense block, as a kernel that runs for a given amount of work."""

from typing import NamedTuple

import numpy as np

from sparsecert.branching._nodes import FREE, OUT, TAKEN
from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._node import (
    ID,
    N_FIELDS,
    WEIGHT,
    Node,
    compute_row,
    fill_root,
    leave_out,
    prune,
    reframe,
    take_in,
)
from sparsecert.search.kernels._sums import STEP, SUBROUTINE

_LONGEST_CHAIN = 6  # Tuning: a node with a longer chain may store its matrix as a new frame.


class Path(NamedTuple):
    """The nodes from a block's root to the current one, by depth, which is the number taken."""

    block: np.ndarray  # The root's frame. Frames are flat.
    row_squares: np.ndarray  # A bound on the sum of each row's k - 1 largest squares.
    arena: np.ndarray  # The other frames.
    frames: np.ndarray  # The offset in the arena (-1 for the root's), width, and depth of origin.
    tables: np.ndarray
    vs: np.ndarray
    taken: np.ndarray  # Positions in the block. A set above the level is left here.
    scratch: np.ndarray
    chosen: np.ndarray  # Room for positions in a frame.


def new_path(block: np.ndarray, row_squares: np.ndarray, k: int) -> Path:
    size = len(block)
    return Path(
        block.ravel(),
        row_squares,
        np.empty(max(block.size, min(k * block.size, 1 << 20)), block.dtype),
        np.full((k + 1, 3), (-1, size, 0), np.int64),
        np.empty((k + 1, N_FIELDS, size)),
        np.empty((k + 1, size), block.dtype),
        np.empty(k + 1, np.int64),
        np.empty((4, size)),
        np.empty(size + 1, np.int64),
    )


@kernel(**STEP)
def _node(path: Path, depth: int) -> Node:
    offset, width, origin = path.frames[depth, 0], path.frames[depth, 1], path.frames[depth, 2]
    frame = path.arena[offset:] if offset >= 0 else path.block
    return frame, path.vs[origin:depth], path.tables[depth], path.vs[depth, :width]


@kernel(**SUBROUTINE)
def _take(path: Path, start: np.int64, count: np.int64) -> int:
    """Take in the first ``count`` chosen. Return the size of a set above the level, or else 0.

    Callers cast their counters, since one that began as a literal would compile this again.
    """
    for depth in range(start, start + count):
        frame, chain, table, row = _node(path, depth)
        pivot, r = path.chosen[depth - start], len(path.taken) - depth - 2
        path.taken[depth] = table[ID, pivot]
        compute_row(frame, chain, pivot, row)
        above = take_in(row, pivot, r, table, path.tables[depth + 1], path.scratch[0, : len(row)])
        if above >= 0:
            path.taken[depth + 1] = table[ID, above]
            return depth + 2
        for field in range(3):
            path.frames[depth + 1, field] = path.frames[depth, field]
    return 0


@kernel(**STEP)
def _load(path: Path, level: float, state: np.ndarray) -> tuple[int, int]:
    """Rebuild a stored node. Return its depth, and the size of a set above the level or 0."""
    depth = 0
    for j in range(len(state)):
        path.chosen[depth] = j
        depth += state[j] == TAKEN
    for j in range(len(state)):
        path.tables[0, WEIGHT, j] = state[j] >= (FREE if depth + 1 < len(path.taken) else TAKEN)
    path.frames[0, 0], path.frames[0, 1] = -1, len(state)
    path.taken[0] = fill_root(path.block, path.row_squares, level, path.tables[0])
    return depth, 1 if path.taken[0] >= 0 else _take(path, np.int64(0), np.int64(depth))


@kernel(**SUBROUTINE)
def _store(path: Path, depth: int, state: np.ndarray) -> None:
    for j in range(len(state)):
        state[j] = OUT
    for f in range(depth):
        state[path.taken[f]] = TAKEN
    for a in range(path.frames[depth, 1]):
        if path.tables[depth, WEIGHT, a] > 0.0:
            state[np.int64(path.tables[depth, ID, a])] = FREE


@kernel(**STEP)
def _examine(path: Path, depth: int, r: int) -> tuple[int, int]:
    """Prune a node, and choose what to take in. Return the count still free, and the work.

    The choice is one pivot, or all that are free if they fit, since one factorisation then answers
    the question. A narrower frame is stored where that pays.
    """
    _, chain, table, row = node = _node(path, depth)
    offset, width = path.frames[depth, 0], len(row)
    m, pivot, n_rows = prune(node, r, path.scratch)
    work = (n_rows + 8 + 8 * m * (m <= r)) * (width + 64) * (4 + len(chain) // 4)
    narrower = (m + 15) // 16 * 16  # Whole vectors leave no scalar tails.
    narrower = narrower if narrower < width else width
    pays = 4 * narrower <= 3 * width or (len(chain) >= _LONGEST_CHAIN and 8 * n_rows > m)
    end = offset + width * width if offset >= 0 else 0
    if 0 < m <= r:
        count = 0
        for a in range(width):
            path.chosen[count] = a
            count += table[WEIGHT, a] > 0.0
        return m, work
    if m > 0 and pays and m <= 24 * (n_rows + 2) and end + narrower * narrower <= len(path.arena):
        pivot = reframe(node, m, pivot, path.chosen[:narrower], path.arena[end:])
        path.frames[depth, 0], path.frames[depth, 1], path.frames[depth, 2] = end, narrower, depth
        work += m * width * (2 + len(chain) // 4)
    path.chosen[0] = pivot
    return m, work


@kernel(_nrt=False)
def explore(
    path: Path, level: float, stack: np.ndarray, n_open: int, max_work: int, max_nodes: int
) -> tuple[int, int, int, int]:
    """Work off the nodes ``stack[:n_open]``, last first, and leave the open ones there.

    ``stack`` needs k spare rows. A set above the level ends the call, and its node is left last.
    Return the number of open nodes, that set's size, the nodes seen and the work done.
    """
    n_above = n_nodes = work = 0
    while n_open > 0 and n_above == 0 and work < max_work and n_nodes < max_nodes:
        base, n_above = _load(path, level, stack[n_open - 1])
        if n_above > 0:
            return n_open, n_above, n_nodes + 1, work
        work += base * (stack.shape[1] + 64) * (32 + base)
        n_open, depth = n_open - 1, base
        while depth >= base and n_nodes < max_nodes and (work < max_work or n_nodes == 0):
            r = len(path.taken) - 1 - depth
            m, cost = _examine(path, depth, r)
            n_nodes, work = n_nodes + 1, work + cost
            n_above = _take(path, np.int64(depth), np.int64(m if m <= r else 1)) if m > 0 else 0
            if n_above > 0:
                break
            if m <= r:
                depth -= 1
                continue
            leave_out(path.vs[depth, : path.frames[depth, 1]], path.chosen[0], path.tables[depth])
            depth += 1
        for each in range(base, depth + 1):
            _store(path, each, stack[n_open])
            n_open += 1
    return n_open, n_above, n_nodes, work
