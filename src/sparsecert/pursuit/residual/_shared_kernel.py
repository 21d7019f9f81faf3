"""Simultaneous OMP on a dense A, one group at a time, so that its correlations stay in cache.

A step takes z_s · q from residual s, and so z_s · Aᴴq from its correlations. They are kept in
single precision with a bound on their error, and only the atoms that could be the best within it
are evaluated in double. Residuals are not formed until the end. The price is cancellation, so an
ill-conditioned group is handed over to the general form.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsecert.pursuit._codes import HANDED_OVER, NO_PROGRESS
from sparsecert.pursuit._lanes import STRIP, four_dots, one_dot, sum_strip
from sparsecert.pursuit._rules import (
    EXACT_FIT_EPS,
    SUMS,
    UNIT,
    ZERO,
    as_returned,
    assign,
    dot,
    l1_bound,
    ordered_bits,
    squared,
    subtract,
    verdict,
    with_tie,
)
from sparsecert.pursuit.residual._columns import (
    LEAST_PIVOT,
    add_column,
    combine,
    project,
    substitute,
)
from sparsecert.runtime._jit import kernel

FEW_RIVALS = 16  # Tuning: so many atoms are cheaper to evaluate one by one than all together.
MODERATE = 2.0**60  # Proof: within this factor of 1, ‖Y‖² and its rounding both fit in float32.
_RUN = 64  # Tuning: signals that are fitted together, while they are in cache.
_GROWTH = 8  # Tuning: how much more error than Aᴴq's own is accepted from the Gram matrix.


class SharedTables(NamedTuple):
    """A dictionary of unit atoms a_j."""

    atoms: np.ndarray  # (n, m), padded with zeros to whole strips, as are the room's vectors.
    screen: np.ndarray  # (m, n): their conjugates, in single precision.
    gram: np.ndarray  # [u, j] = a_jᴴ a_u, in single precision; or empty.
    scales: np.ndarray  # 1 / norm, for coefficients in the caller's units.


class Room(NamedTuple):
    """Room for one group."""

    support: np.ndarray  # Unsigned, which spares each use the test for a negative index.
    columns: np.ndarray  # The signal in hand, and then the chosen atoms.
    basis: np.ndarray
    triangle: np.ndarray
    parts: np.ndarray  # [u, s] is signal s along basis vector u.
    squares: np.ndarray  # Of each signal: its squared norm, and what the parts leave of that.
    spare: np.ndarray  # Two vectors as long as a signal.
    numbers: np.ndarray  # One for each of the columns, and three more.
    weights: np.ndarray  # An atom's score is its weight times the norm of its correlations.
    sizes: np.ndarray  # Those norms, in single precision like the next three.
    z: np.ndarray
    p: np.ndarray  # Aᴴq.
    terms: np.ndarray  # The coefficients of the sum that gives p.
    rivals: np.ndarray
    rival_sizes: np.ndarray
    every_row: np.ndarray
    every_vector: np.ndarray  # Of the basis, and then the last three times more.


@kernel(**SUMS, no_cpython_wrapper=True)
def _update(H: np.ndarray, z: np.ndarray, p: np.ndarray, sizes: np.ndarray) -> None:
    """Do H −= z pᵀ, and leave the norms of H's columns in ``sizes``."""
    for j in range(len(p)):
        sizes[j] = 0
    for s in range(len(H)):
        h, part = H[s], z[s]
        for j in range(len(p)):
            h[j] = value = h[j] - part * p[j]
            sizes[j] += squared(value)
    for j in range(len(p)):
        sizes[j] = math.sqrt(sizes[j])


@kernel(**SUMS, no_cpython_wrapper=True)
def _find_rivals(
    sizes: np.ndarray, weights: np.ndarray, share: float, error: float, rivals: np.ndarray
) -> int:
    """List the atoms that could be the best, if each size errs by ``share`` of it and ``error``.

    Returns their number, or 0 if the sizes say too little.
    """
    top = n_rivals = 0
    for j in range(len(sizes)):
        top = max(top, ordered_bits((sizes[j] * (1 - share) - error) * weights[j]))
    attained = np.int64(top).view(np.float64)
    for j in range(len(sizes)):
        if (sizes[j] * (1 + share) + error) * weights[j] >= attained:
            if n_rivals == len(rivals):
                return 0
            rivals[n_rivals] = j
            n_rivals += 1
    return n_rivals if attained > 0 else 0


@kernel(**SUMS, no_cpython_wrapper=True)
def _measure_rivals(d: SharedTables, w: Room, Y: np.ndarray, n_rivals: int, count: int) -> float:
    """Find the rivals' sizes in double precision, and return the best score."""
    atom, best = w.spare[0], 0.0
    for i in range(n_rivals):
        # An atom meets the residuals as its part outside the basis meets the signals.
        assign(atom, 1.0, d.atoms[w.rivals[i]])
        project(w.basis[:count], atom, 1.0, w.spare[1])
        total = 0.0
        for s in range(len(Y)):
            total += squared(dot(Y[s], atom))
        w.rival_sizes[i] = math.sqrt(total)
        best = max(best, w.rival_sizes[i] * w.weights[w.rivals[i]])
    return best


@kernel(inline="always")
def _drop_beaten(w: Room, n_rivals: int, best: float, error: float) -> int:
    """Keep the rivals that could be the best if each size errs by ``error``, and count them."""
    n_kept = 0
    for i in range(n_rivals):
        if (w.rival_sizes[i] + error) * w.weights[w.rivals[i]] >= best - error:  # No weight is > 1.
            w.rivals[n_kept] = w.rivals[i]
            n_kept += 1
    return n_kept


@kernel(inline="always")
def _best_rival(w: Room, n_rivals: int, best: float, norms: tuple, eps: float) -> int:
    """Return the first rival that ties with the best, or -1 if that one may be rounding noise."""
    norm, y_norm, error = norms
    for i in range(n_rivals):
        if with_tie(w.rival_sizes[i], norm, y_norm, eps) * w.weights[w.rivals[i]] >= best:
            return w.rivals[i] if w.rival_sizes[i] > error else -1
    return -1


@kernel(inline="always")
def _correlate(d: SharedTables, w: Room, count: int) -> float:
    """Do p = Aᴴq for the last of ``count`` basis vectors; return how much its terms exceed 1."""
    if len(d.gram):
        c = w.spare[0, :count]  # q = A_S c.
        for u in range(count):
            c[u] = u == count - 1
        substitute(w.triangle, c)
        if l1_bound(c) < _GROWTH:
            assign(w.terms, 1.0, c)
            combine(d.gram, w.support[:count], w.terms, w.p)
            return l1_bound(c)
    assign(w.terms, 1.0, w.basis[count - 1])
    combine(d.screen, w.every_row, w.terms, w.p)
    return 1.0


@kernel(**SUMS, no_cpython_wrapper=True)
def _catch_up(w: Room, Y: np.ndarray, some: tuple[int, int], first: int, count: int) -> None:
    """Find some signals' parts along the basis vectors from ``first`` to ``count``."""
    y = w.columns[0]
    for s in range(*some):
        assign(y, 1.0, Y[s])
        left = w.squares[s, 1]
        if first == 0:
            w.squares[s, 0] = left = one_dot(y, y).real
        for u in range(first, count, 4):
            four_dots(w.basis, w.every_vector, u, y, w.numbers)
        for u in range(first, count):
            w.parts[u, s] = part = w.numbers[u]
            left -= squared(part)
        w.squares[s, 1] = left


@kernel(inline="always")
def _select(
    d: SharedTables, w: Room, group: tuple, limits: np.ndarray, ridge: float, eps: float
) -> tuple[int, int]:
    """Choose one group's atoms. Return their number or -1, and how many parts are known.

    The norms of the correlations depend on Y only through YᴴY, so ``rows`` may stand in for the
    signals if their product is within twice ``ridge`` of that. H holds their correlations.
    """
    Y, rows, H = group
    total = left = dot(rows.reshape(-1), rows.reshape(-1)).real
    if not 1 / MODERATE < total < MODERATE:
        return -1, 0
    # While the residuals together are clearly above their limits, no signal need be looked at.
    slack, y_norm = EXACT_FIT_EPS * eps, math.sqrt(total)
    floor = dot(limits, limits) + (1e-3 + slack) * total
    unit = UNIT * (H.itemsize // 4)  # Complex numbers err in both parts.
    rounding = (Y.shape[1] + len(w.basis) + 32) * unit  # The 32 covers the casts, and ties.
    error, share = rounding * y_norm + math.sqrt(2 * ridge), (len(H) + 4) * unit
    for s in range(len(H)):
        w.z[s] = 0
    count = seen = ZERO
    while count < len(w.basis):
        if left <= floor:
            _catch_up(w, Y, (ZERO, len(Y)), seen, count)
            seen, near = count, True
            for s in range(len(Y)):
                near &= w.squares[s, 1] <= limits[s] ** 2 + slack * w.squares[s, 0]
            if near:
                break
        _update(H, w.z, w.p, w.sizes)
        n_rivals = _find_rivals(w.sizes, w.weights, share, error, w.rivals)
        if n_rivals > 1 and ridge > 0:  # The few rows nearly always spare a pass over the signals.
            best = _measure_rivals(d, w, rows, n_rivals, count)
            n_rivals = _drop_beaten(w, n_rivals, best, math.sqrt(2 * ridge) + 32 * eps * y_norm)
        j, norms = w.rivals[0], (math.sqrt(abs(left)), y_norm, error)
        if n_rivals != 1:
            j = _best_rival(w, n_rivals, _measure_rivals(d, w, Y, n_rivals, count), norms, eps)
        assign(w.basis[count], 1.0, d.atoms[j])
        assign(w.columns[count + 1], 1.0, d.atoms[j])
        if j < 0 or not add_column(w.basis, w.triangle, count) > LEAST_PIVOT:
            return -1, 0
        w.support[count], w.weights[j], gain = j, 0, 0.0
        for s in range(len(rows)):
            w.z[s] = part = dot(rows[s], w.basis[count]).conjugate()
            gain += squared(part)
        count, left = count + 1, left - gain
        error += rounding * math.sqrt(gain) * _correlate(d, w, count) + 2 * unit * y_norm
    return count, seen


@kernel(**SUMS, no_cpython_wrapper=True)
def _fit(d: SharedTables, w: Room, some: tuple[int, int], count: int, eps: float) -> None:
    """Turn the parts into coefficients as returned: ``substitute``, for some signals at once."""
    first, last = some
    for u in range(count - 1, -1, -1):
        row, inverse = w.parts[u, first:last], 1 / w.triangle[u, u].real
        for s in range(len(row)):
            row[s] *= inverse
        for v in range(u):
            subtract(w.parts[v, first:last], w.triangle[u, v], row)
        for s in range(len(row)):
            row[s] = as_returned(row[s], d.scales[w.support[u]], eps)


@kernel(inline="always")
def _write(
    d: SharedTables, w: Room, y: np.ndarray, s: int, atoms: np.ndarray, coef: np.ndarray
) -> float:
    """Write signal s's atoms and coefficients, in the caller's units; return its residual norm."""
    assign(w.columns[0], 1.0, y)
    w.numbers[0], residual = -1, w.spare[0]
    for u in range(len(coef)):
        atoms[u] = j = w.support[u]
        w.numbers[u + 1] = value = w.parts[u, s]
        coef[u] = value * d.scales[j]
    for first in range(0, len(y), STRIP):
        sum_strip(w.columns, w.numbers, 0, len(coef) + 1, first, residual)
    return math.sqrt(one_dot(residual, residual).real)


@kernel(**SUMS)
def pursue_groups(
    d: SharedTables,
    w: Room,
    weights: np.ndarray,
    starts: np.ndarray,
    signals: np.ndarray,
    stand_ins: tuple[np.ndarray, np.ndarray, float],
    rules: tuple[int, np.ndarray, float],
    out: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
) -> int:
    """Solve the groups from starts[b] to starts[b + 1], and return the number of entries.

    The stand-ins are rows, their correlations and a ridge: the signals themselves, or fewer rows
    for an only group.
    """
    (rows, H, ridge), (n_nonzero, limits, eps) = stand_ins, rules
    (counts, support, values, norms, stops), n_entries = out, 0
    for b in range(len(starts) - 1):
        first, last = starts[b], starts[b + 1]
        assign(w.weights, 1.0, weights)
        Y = signals[first:last]
        group = Y, rows[first:last], H[first:last]
        count, seen = _select(d, w, group, limits[first:last], ridge, eps)
        sound = count >= 0
        for i in range(len(Y) * sound):
            if i % _RUN == 0:
                some = i, min(len(Y), i + _RUN)
                _catch_up(w, Y, some, seen, count)
                _fit(d, w, some, count, eps)
            s, start, (square, left) = first + i, n_entries + i * count, w.squares[i]
            entries = slice(start, start + count)
            norms[s] = norm = _write(d, w, Y[i], i, support[entries], values[entries])
            stops[s] = verdict(norm, math.sqrt(square), limits[s], count == n_nonzero, eps)
            sound &= stops[s] != NO_PROGRESS and norm**2 <= left + EXACT_FIT_EPS * eps * square
        for s in range(first, last):
            counts[s], stops[s] = count * sound, stops[s] if sound else HANDED_OVER
        n_entries += len(Y) * count * sound
    return n_entries
