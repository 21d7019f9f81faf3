"""One node of a dense block, and its question: has W a set of at most r variables with λmax > 1?

Taking variable j in replaces M by M + vᴴv, with v = (row j)/√(l - d_j): the Schur complement of
lI - M, which keeps the question "λmax > l?" the same. A node's matrix is never formed whole. It is
a stored ``frame`` plus the ``chain`` of rows v since, and only the rows that matter are computed.

W is the node's matrix in normal form, ``M_ij / √((l - d_i)(l - d_j))`` with a zero diagonal. Let x
be the unit eigenvector of such a set. Two rules cap each x_i², its *share*:

* By Cauchy-Schwarz, x_i² ≤ |Σ W_ij x_j|² ≤ Q_i (1 - x_i²), where Q_i sums row i's r - 1 largest
  squares. So x_i² ≤ Q_i / (1 + Q_i).
* If every |x_j| ≤ u_j, then |x_i| is at most the sum of the r - 1 largest |W_ij| u_j. Repeating
  this lowers the caps much as the power method would.

The shares of the set sum to 1. So the node is closed if its r largest caps sum to no more, and a
variable is dropped if no set with it in does.
"""

import numpy as np

from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import STEP, SUBROUTINE, square, top_sum

# A node's table has one column for each variable of its frame, and these rows:
ID = 0  # The variable's position in the block.
ROOM = 1  # l - d_j.
WEIGHT = 2  # 1/ROOM, or 0 if the variable is not free. So |W_ij|² = |M_ij|² · the two weights.
SQUARES = 3  # An upper bound on Q_j, the sum of the r - 1 largest |W_ij|²; 0 if not free.
CUT = 4  # The last cut for that sum, as a guess at the next.
FRESH = 5  # 1 if SQUARES is Q_j itself.
CAP = 6  # An upper bound on x_j², for a unit eigenvector of any set with λmax(W) ≥ 1.
CAP_CUT = 7  # The last cut for the sum behind that bound.
N_FIELDS = 8

# Tuning: how long the caps are lowered.
_STALLED = 0.9  # Sweeps end when one leaves more than this part of the caps' excess over 1.
_CONTENDER = 0.4  # A sweep covers the rows whose cap is at least this part of the r-th largest.
_FEWEST_TO_SWEEP = 6  # With fewer left to choose, branching is cheaper.

Node = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # Frame, chain, table, room for a row.


@kernel(fastmath={"contract"}, **SUBROUTINE)
def compute_row(frame: np.ndarray, chain: np.ndarray, a: int, row: np.ndarray) -> None:
    """Set ``row`` to row a of the node's matrix, with a zero on the diagonal."""
    source = frame[a * len(row) :]
    for b in range(len(row)):
        row[b] = source[b]
    for f in range(0, len(chain), 2):
        first, second = chain[f], chain[f + (f + 1 < len(chain))]
        x, y = first[a].conjugate(), second[a].conjugate() * (f + 1 < len(chain))
        for b in range(len(row)):
            row[b] = row[b] + x * first[b] + y * second[b]
    row[a] = 0.0


@kernel(**SUBROUTINE)
def fill_root(block: np.ndarray, row_squares: np.ndarray, level: float, table: np.ndarray) -> int:
    """Fill a table whose WEIGHT marks the free variables. Return -1, or one above the level."""
    size, heaviest = len(row_squares), 0.0
    for j in range(size):
        table[ID, j], table[ROOM, j], table[CAP, j] = j, level - block[j * size + j].real, 1.0
        table[CUT, j] = table[FRESH, j] = table[CAP_CUT, j] = 0.0
        if table[WEIGHT, j] > 0.0:
            if not table[ROOM, j] > 0.0:
                return j
            table[WEIGHT, j] = 1.0 / table[ROOM, j]
            heaviest = max(heaviest, table[WEIGHT, j])
    for j in range(size):
        table[SQUARES, j] = row_squares[j] * table[WEIGHT, j] * heaviest
    return -1


@kernel(**STEP)
def take_in(
    row: np.ndarray, j: int, r: int, table: np.ndarray, child: np.ndarray, terms: np.ndarray
) -> int:
    """Turn row j into v, and fill the table of the child that has j in and r left to choose.

    Return -1, or a variable that exceeds the level together with the taken ones.

    Row a of the child's W is ``s_a s_b (W_ab + w_a w_b)``, with w row j of the parent's and
    s² = 1/(1 - w²). So the triangle inequality bounds its Q by the parent's.
    """
    scale = np.sqrt(table[WEIGHT, j])
    room, weight = child[ROOM], child[WEIGHT]
    stretch = 1.0
    for a in range(len(row)):
        row[a] *= scale
        room[a] = table[ROOM, a] - square(row[a])
        weight[a] = 0.0
        if table[WEIGHT, a] > 0.0 and a != j:
            if not room[a] > 0.0:
                return a
            weight[a] = 1.0 / room[a]
            stretch = max(stretch, table[ROOM, a] * weight[a])
        terms[a] = square(row[a]) * weight[a]
    along = top_sum(terms, r - 1, table[CUT, j])[0]
    for a in range(len(row)):
        growth = table[ROOM, a] * weight[a] * stretch
        # The cut that gave a fresh sum also bounds a sum of one term fewer.
        fewer = table[SQUARES, a] - table[CUT, a] * table[FRESH, a]
        child[SQUARES, a] = min((np.sqrt(fewer * growth) + np.sqrt(terms[a] * along)) ** 2, 1e100)
        child[ID, a], child[CUT, a], child[FRESH, a] = table[ID, a], table[CUT, a], 0.0
        child[CAP, a], child[CAP_CUT, a] = 1.0, table[CAP_CUT, a]
    return -1


@kernel(**SUBROUTINE)
def leave_out(v: np.ndarray, j: int, table: np.ndarray) -> None:
    """Delete variable j. Only rows that counted it among their largest lose their freshness."""
    for a in range(len(v)):
        if square(v[a]) * table[WEIGHT, a] >= 0.999 * table[CUT, a]:
            table[FRESH, a] = 0.0
    table[WEIGHT, j] = table[SQUARES, j] = 0.0


@kernel(**SUBROUTINE)
def reframe(node: Node, n_free: int, pivot: int, kept: np.ndarray, target: np.ndarray) -> int:
    """Store the node's matrix as a new frame, shorten the table, and return the pivot's new place.

    The frame holds the free variables, and as many others as it takes to fill ``kept``.
    """
    frame, chain, table, row = node
    m, n_spare, place = 0, len(kept) - n_free, 0
    for a in range(len(row)):
        if table[WEIGHT, a] > 0.0 or n_spare > 0:
            n_spare -= table[WEIGHT, a] == 0.0
            kept[m], m, place = a, m + 1, place + (a < pivot)
    for i in range(m):
        if table[WEIGHT, kept[i]] > 0.0:
            compute_row(frame, chain, kept[i], row)
            for b in range(m):
                target[np.uint64(i * m + b)] = row[np.uint64(kept[b])]
        for field in range(N_FIELDS):
            table[field, i] = table[field, kept[i]]
    return place


@kernel(**SUBROUTINE)
def prune(node: Node, r: int, scratch: np.ndarray) -> tuple[int, int, int]:
    """Drop what cannot matter. Return the count still free (0 if closed), a pivot, the rows seen.

    Inherited bounds serve for every row but those that decide the test or are close to dropping.
    """
    frame, chain, table, row = node
    width = len(row)
    weight, squares, fresh, cap = table[WEIGHT], table[SQUARES], table[FRESH], table[CAP]
    terms, shares, swept_in = scratch[0, :width], scratch[1, :width], scratch[2, :width]
    reach = scratch[3, :width]  # u √weight, to go with a row of M.
    for a in range(width):
        swept_in[a] = 0
    sweep, n_rows, cut, last_excess = 1, 0, 0.0, np.inf
    while True:
        m = 0
        for a in range(width):
            shares[a] = min(squares[a] / (1.0 + squares[a]), cap[a])
            m += weight[a] > 0.0
        r = r if r < m else m
        total, cut = top_sum(shares, r, cut)
        if r < 2 or total <= 1.0:
            return 0, 0, n_rows
        floor = 1.0 - top_sum(shares, r - 1, cut)[0]
        n_dropped, rows_before = 0, n_rows
        for a in range(width):
            if shares[a] <= floor and weight[a] > 0.0:
                weight[a] = squares[a] = 0.0
                n_dropped += 1
        for a in range(width):
            if 8 * n_dropped > m:
                fresh[a] = 0.0
            if fresh[a] == 0.0 and weight[a] > 0.0 and not 3.0 * floor < shares[a] < cut:
                compute_row(frame, chain, a, row)
                for b in range(width):
                    terms[b] = square(row[b]) * weight[b] * weight[a]
                squares[a], table[CUT, a] = top_sum(terms, r - 1, table[CUT, a])
                fresh[a] = 1.0
                n_rows += 1
        if n_rows > rows_before or n_dropped > 0:
            continue
        if r < _FEWEST_TO_SWEEP:
            break
        for a in range(width):
            reach[a] = np.sqrt(shares[a] * weight[a])
        for a in range(width):
            if swept_in[a] < sweep and weight[a] > 0.0 and shares[a] >= _CONTENDER * cut:
                compute_row(frame, chain, a, row)
                for b in range(width):
                    # The first case is the only one compiled for real numbers.
                    size = abs(row[b].real) if row[b].imag == 0 else np.sqrt(square(row[b]))
                    terms[b] = size * reach[b]
                pull, table[CAP_CUT, a] = top_sum(terms, r - 1, table[CAP_CUT, a])
                cap[a] = min(shares[a], pull * pull * weight[a])
                reach[a], swept_in[a] = np.sqrt(cap[a] * weight[a]), sweep
                n_rows += 1
        if n_rows == rows_before:
            if not total - 1.0 < _STALLED * last_excess:
                break
            sweep, last_excess = sweep + 1, total - 1.0
    pivot = 0
    for a in range(width):
        if shares[a] > shares[pivot]:
            pivot = a
    return m, pivot, n_rows
