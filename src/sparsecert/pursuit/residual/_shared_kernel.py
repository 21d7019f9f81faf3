"""Simultaneous OMP on a dense A, one group at a time, so that its correlations stay in cache.

A step takes z_s · q from residual s, and so z_s · Aᴴq from its correlations. They are kept in
single precision with a bound on their error, and only the atoms that could be the best within it
are evaluated in double. Residuals are not formed until the end. The price is cancellation, so a
group with anything delicate about it is handed over to the general form.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsecert._jit import kernel
from sparsecert.pursuit._codes import HANDED_OVER, NO_PROGRESS
from sparsecert.pursuit._rules import (
    EXACT_FIT_EPS,
    SUMS,
    UNIT,
    as_returned,
    assign,
    dot,
    l1_bound,
    norm_of,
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

FEW_RIVALS = 16  # Tuning: so many atoms are cheaper to evaluate one by one than all together.
MODERATE = 2.0**60  # Proof: within this factor of 1, ‖Y‖² and its rounding both fit in float32.
_GROWTH = 8  # Tuning: how much more error than Aᴴq's own is accepted from the Gram matrix.


class SharedTables(NamedTuple):
    """A dictionary of unit atoms a_j."""

    atoms: np.ndarray  # (n, m).
    screen: np.ndarray  # (m, n): their conjugates, in single precision.
    gram: np.ndarray  # [u, j] = a_jᴴ a_u, in single precision; or empty.
    scales: np.ndarray  # 1 / norm, for coefficients in the caller's units.


class Room(NamedTuple):
    """Room for one group."""

    support: np.ndarray
    basis: np.ndarray
    triangle: np.ndarray
    parts: np.ndarray  # Of each signal, along the basis.
    squares: np.ndarray  # Of each signal: its squared norm, and what the parts leave of that.
    spare: np.ndarray  # Two vectors as long as a signal.
    weights: np.ndarray  # An atom's score is its weight times the norm of its correlations.
    sizes: np.ndarray  # Those norms, in single precision like the next three.
    z: np.ndarray
    p: np.ndarray  # Aᴴq.
    terms: np.ndarray  # The coefficients of the sum that gives p.
    rivals: np.ndarray
    rival_sizes: np.ndarray
    every_row: np.ndarray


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
    attained, n_rivals = 0.0, 0
    for j in range(len(sizes)):
        least = (sizes[j] * (1 - share) - error) * weights[j]
        attained = least if least > attained else attained
    for j in range(len(sizes)):
        if (sizes[j] * (1 + share) + error) * weights[j] >= attained:
            if n_rivals == len(rivals):
                return 0
            rivals[n_rivals] = j
            n_rivals += 1
    return n_rivals if attained > 0 else 0


@kernel(inline="always")
def _best_rival(
    d: SharedTables, w: Room, Y: np.ndarray, n_rivals: int, count: int, norms: tuple, eps: float
) -> int:
    """Return the first rival that ties with the best, or -1 if that one may be rounding noise."""
    (norm, y_norm, error), atom, best = norms, w.spare[0], 0.0
    for i in range(n_rivals):
        # An atom meets the residuals as its part outside the basis meets the signals.
        assign(atom, 1.0, d.atoms[w.rivals[i]])
        project(w.basis[:count], atom, 1.0, w.spare[1])
        total = 0.0
        for s in range(len(Y)):
            total += squared(dot(atom, Y[s]))
        w.rival_sizes[i] = math.sqrt(total)
        best = max(best, w.rival_sizes[i] * w.weights[w.rivals[i]])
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
def _catch_up(
    Y: np.ndarray, basis: np.ndarray, first: int, parts: np.ndarray, squares: np.ndarray
) -> None:
    """Find the signals' parts along the basis vectors from ``first`` on."""
    for s in range(len(Y)):
        if first == 0:
            squares[s, 0] = squares[s, 1] = dot(Y[s], Y[s]).real
        for u in range(first, len(basis)):
            parts[s, u] = dot(basis[u], Y[s])
            squares[s, 1] -= squared(parts[s, u])


@kernel(inline="always")
def _select(
    d: SharedTables, w: Room, group: tuple, limits: np.ndarray, ridge: float, eps: float
) -> int:
    """Choose one group's atoms, and leave its signals' parts. Return their number, or -1.

    The norms of the correlations depend on Y only through YᴴY, so ``rows`` may stand in for the
    signals if their product is within twice ``ridge`` of that. H holds their correlations.
    """
    Y, rows, H = group
    total = left = dot(rows.reshape(-1), rows.reshape(-1)).real
    if not 1 / MODERATE < total < MODERATE:
        return -1
    # While the residuals together are clearly above their limits, no signal need be looked at.
    doubt, y_norm = EXACT_FIT_EPS * eps, math.sqrt(total)
    floor = dot(limits, limits) + (1e-3 + doubt) * total
    unit = UNIT * (H.itemsize // 4)  # Complex numbers err in both parts.
    rounding = (Y.shape[1] + len(w.basis) + 32) * unit  # The 32 covers the casts, and ties.
    error, share = rounding * y_norm + math.sqrt(2 * ridge), (len(H) + 4) * unit
    for s in range(len(H)):
        w.z[s] = 0
    count = seen = np.intp(0)
    while True:
        if count == len(w.basis) or left <= floor:
            _catch_up(Y, w.basis[:count], seen, w.parts, w.squares)
            seen, near = count, True
            for s in range(len(Y)):
                near &= w.squares[s, 1] <= limits[s] ** 2 + doubt * w.squares[s, 0]
            if near or count == len(w.basis):
                return count
        _update(H, w.z, w.p, w.sizes)
        n_rivals = _find_rivals(w.sizes, w.weights, share, error, w.rivals)
        j, norms = w.rivals[0], (math.sqrt(abs(left)), y_norm, error)
        if n_rivals != 1:
            j = _best_rival(d, w, Y, n_rivals, count, norms, eps)
        assign(w.basis[count], 1.0, d.atoms[j])
        if j < 0 or not add_column(w.basis, w.triangle, count) > LEAST_PIVOT:
            return -1
        w.support[count], w.weights[j], gain = j, 0, 0.0
        for s in range(len(rows)):
            w.z[s] = part = dot(w.basis[count], rows[s])
            gain += squared(part)
        count, left = count + 1, left - gain
        error += rounding * math.sqrt(gain) * _correlate(d, w, count) + 2 * unit * y_norm


@kernel(inline="always")
def _fit(d: SharedTables, w: Room, y: np.ndarray, coef: np.ndarray, eps: float) -> float:
    """Turn a signal's parts into its coefficients as returned; return their residual's norm."""
    substitute(w.triangle, coef)
    assign(w.spare[0], 1.0, y)
    for u in range(len(coef)):
        j = w.support[u]
        value = as_returned(coef[u], d.scales[j], eps)
        subtract(w.spare[0], value, d.atoms[j])
        coef[u] = value * d.scales[j]
    return norm_of(w.spare[0])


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
        group = signals[first:last], rows[first:last], H[first:last]
        count = _select(d, w, group, limits[first:last], ridge, eps)
        sound = count >= 0
        for s in range(first, last if sound else first):
            coef, (square, left) = w.parts[s - first, :count], w.squares[s - first]
            norms[s] = _fit(d, w, signals[s], coef, eps)
            stops[s] = verdict(norms[s], math.sqrt(square), limits[s], count == n_nonzero, eps)
            sound &= (
                stops[s] != NO_PROGRESS and norms[s] ** 2 <= left + EXACT_FIT_EPS * eps * square
            )
        for s in range(first, last):
            counts[s], stops[s] = count * sound, stops[s] if sound else HANDED_OVER
            for u in range(counts[s]):
                support[n_entries], values[n_entries] = w.support[u], w.parts[s - first, u]
                n_entries += 1
    return n_entries
