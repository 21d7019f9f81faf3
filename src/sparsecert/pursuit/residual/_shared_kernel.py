"""Simultaneous OMP on a dense A, one group at a time, so that its correlations stay in cache.

They are kept in single precision with a bound on their error, and only the atoms that could be the
best within it are evaluated in double.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsecert.pursuit._rules import SUMS, assign, dot, l1_bound, squared
from sparsecert.pursuit.residual._columns import UNDECIDED, choose, combine, substitute
from sparsecert.pursuit.residual._matching import FEW_RIVALS, update
from sparsecert.pursuit.residual._qr import State, advance, group_of, is_finished, offer
from sparsecert.runtime._jit import kernel

_GROWTH = 8  # Tuning: how much more error than Aᴴq's own is accepted from the Gram matrix.
_WORK = 2**27  # Tuning: multiply-adds after which a call returns, so that Ctrl-C is heard.


class SharedTables(NamedTuple):
    atoms: np.ndarray  # A's own columns, as rows.
    scales: np.ndarray  # What makes them unit atoms a_j.
    screen: np.ndarray  # (m, n): the conjugates of the a_j, in single precision.
    gram: np.ndarray  # [u, j] = a_jᴴ a_u, in single precision; or empty.
    rounding: float  # The most that a product of unit vectors errs in single precision.


@kernel(inline="always")
def _correlate(d: SharedTables, g: State, terms: np.ndarray, p: np.ndarray) -> float:
    """Do p = Aᴴq for the last basis vector, and return a bound on its error."""
    c = g.scratch[0, : g.status.count]  # q = A_S c.
    for u in range(len(c)):
        c[u] = u == len(c) - 1
    substitute(g.triangle, c)
    if len(c) == 0 or (len(d.gram) and l1_bound(c) < _GROWTH):
        assign(terms, 1.0, c)
        combine(d.gram, g.support[: len(c)], terms, p)
        return d.rounding * l1_bound(c) * (1 + len(c) / len(terms))
    assign(terms, 1.0, g.basis[len(c) - 1])
    combine(d.screen, g.places, terms, p)
    return d.rounding


@kernel(inline="always")
def _measure(
    d: SharedTables, g: State, H: np.ndarray, rivals: np.ndarray, sizes: np.ndarray
) -> float:
    """Find the rivals' sizes in double precision, and return the least."""
    least, afresh = math.inf, dot(rivals, rivals) > FEW_RIVALS
    if afresh:  # The updates have lost too much by cancellation.
        g.status.error = d.rounding * g.status.norm
    for j in range(len(sizes)):
        total = 0.0
        for s in range(len(H) if afresh or rivals[j] else 0):
            h = dot(d.atoms[j], g.residuals[s]) * d.scales[j]
            H[s, j] = h
            total += squared(h)
        sizes[j] = math.sqrt(total)
        least = min(least, sizes[j] if rivals[j] else least)
    return least


@kernel(**SUMS)
def pursue_groups(
    d: SharedTables, state: State, H: np.ndarray, ridge: float, room: tuple, b: int
) -> int:
    """Solve the groups from b on for a short while, and return the first that is unfinished.

    H holds the correlations of the unit atoms. If the signals only stand in for others, so that a
    squared size errs by up to twice ``ridge``, a group ends where that could change its choice.
    """
    (terms, p, screened, measured), work = room, 0
    while b < len(state.status) and work < _WORK:
        g = group_of(state, b)
        if is_finished(g):
            b += 1
            continue
        status, own = g.status, H[g.status.first : g.status.last]
        error = update(g, own, p, _correlate(d, g, terms, p), screened) + math.sqrt(2 * ridge)
        norms = status.norm, status.y_norm, g.rules.eps
        j = choose(screened, g.weights, error, *norms)
        if j == UNDECIDED:
            least = _measure(d, g, own, screened, measured)
            j = choose(measured, g.weights, 2 * ridge / least if ridge else 0.0, *norms)
        taken = advance(g) if j >= 0 and offer(g, j, d.atoms[j]) else -1
        status.stuck, status.added = taken < 0, taken > 0
        work += d.atoms.size + own.size + 4 * g.residuals.size
    return b
