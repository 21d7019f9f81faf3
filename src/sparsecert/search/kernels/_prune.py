"""Pruning a node: has W a set of at most r variables with λmax > 1?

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
from sparsecert.search.kernels._node import CAP, CAP_CUT, CUT, FRESH, SQUARES, WEIGHT, compute_row
from sparsecert.search.kernels._sums import SUBROUTINE, square, top_sum

# Tuning: how long the caps are lowered.
_STALLED = 0.9  # Sweeps end when one leaves more than this part of the caps' excess over 1.
_CONTENDER = 0.4  # A sweep covers the rows whose cap is at least this part of the r-th largest.
_FEWEST_TO_SWEEP = 6  # With fewer left to choose, branching is cheaper.


@kernel(**SUBROUTINE)
def prune(
    frame: np.ndarray,
    chain: np.ndarray,
    table: np.ndarray,
    r: int,
    row: np.ndarray,
    scratch: np.ndarray,
) -> tuple[int, int, int]:
    """Drop what cannot matter. Return the count still free (0 if closed), a pivot, the rows seen.

    Inherited bounds serve for every row but those that decide the test or are close to dropping.
    """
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
