"""Textbook OMP on small dense matrices, compiled whole, so that a call is one trip from Python.

It keeps to the ordinary course of things: a signal that meets nearly dependent atoms, extreme
scales, NaN or no further progress is handed over to the general form.
"""

import math

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.pursuit._codes import EXACT_FIT, HANDED_OVER, NO_PROGRESS, NOISE
from sparsecert.pursuit._noise import is_significant, most_tested, noise_dimension
from sparsecert.pursuit._rules import (
    ONE,
    SUMS,
    ZERO,
    as_returned,
    assign,
    negligible,
    norm_of,
    squared,
    target_norm,
    unit_factor,
    verdict,
)
from sparsecert.pursuit.residual._columns import (
    LEAST_PIVOT,
    add_column,
    choose,
    combine,
    project,
    substitute,
)
from sparsecert.runtime._jit import kernel

_MODERATE = 1e100  # Proof: a norm within this factor of 1 can be squared without underflow.


@kernel(**SUMS)
def measure_columns(A: np.ndarray, scales: np.ndarray) -> None:
    """Find 1 / norm for each column: 0 for a zero one, and NaN if its squares leave the range."""
    for j in range(len(scales)):
        scales[j] = 0
    for i in range(len(A)):
        for j in range(len(scales)):
            scales[j] += squared(A[i, j])
    for j in range(len(scales)):
        if 0 < scales[j] < math.inf:
            scales[j] = 1 / math.sqrt(scales[j])
            continue
        for i in range(len(A)):
            if A[i, j] != 0:
                scales[j] = math.nan


@kernel(**SUMS, no_cpython_wrapper=True)
def _combine_pairs(
    rows: np.ndarray, r: np.ndarray, by_real: np.ndarray, by_imag: np.ndarray
) -> None:
    """Weigh the rows by r's real parts, and by its imaginary parts, in one reading of them."""
    for j in range(rows.shape[1]):
        by_real[j] = by_imag[j] = 0
    last = len(r) - 1
    for i in range(0, len(r), 4):
        p, q, s, t = rows[i], rows[min(i + 1, last)], rows[min(i + 2, last)], rows[min(i + 3, last)]
        a, b = r[i], r[min(i + 1, last)] * (i + 1 <= last)
        c, d = r[min(i + 2, last)] * (i + 2 <= last), r[min(i + 3, last)] * (i + 3 <= last)
        for j in range(len(p)):
            w, x, y, z = p[j], q[j], s[j], t[j]
            by_real[j] += a.real * w + b.real * x + c.real * y + d.real * z
            by_imag[j] += a.imag * w + b.imag * x + c.imag * y + d.imag * z


@kernel(inline="always")
def _correlate(A: np.ndarray, scales: np.ndarray, r: np.ndarray, room: tuple) -> np.ndarray:
    """Return |Aᴴr| for unit columns. Complex numbers go as pairs, whose loops vectorise."""
    _, sums, every_row = room
    rows, sizes, by_real, by_imag = A.view(np.float64), sums[0, : A.shape[1]], sums[1], sums[2]
    if A.itemsize == 8:
        combine(rows, every_row, r.view(np.float64), sizes)
        for j in range(len(sizes)):
            sizes[j] = abs(sizes[j]) * scales[j]
        return sizes
    _combine_pairs(rows, r, by_real, by_imag)
    for j in range(len(sizes)):
        real, imag = by_real[2 * j] + by_imag[2 * j + 1], by_imag[2 * j] - by_real[2 * j + 1]
        sizes[j] = math.sqrt(real * real + imag * imag) * scales[j]
    return sizes


@kernel(**SUMS)
def pursue_each(
    stack: np.ndarray,
    scales: np.ndarray,
    signals: np.ndarray,
    rules: tuple[np.ndarray, np.ndarray, bool, float, tuple[int, float]],
    room: tuple[np.ndarray, np.ndarray, np.ndarray],
    out: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
) -> int:
    """Solve each signal on its own matrix, or on the only one; return the number of entries.

    The ``scales`` are the first matrix's. Those of a stack are found as each comes into cache.
    """
    n_nonzero, limits, normalize, eps, (n_samples, parts) = rules
    counts, supports, values, norms, stops = out
    (_, m, n), (vectors, sums, _) = stack.shape, room
    most, weights, n_entries = len(vectors) // 2, sums[3, :n], 0
    basis, triangle, residual = vectors[:most], vectors[most:], vectors[-1]
    for s in range(len(signals)):
        A = stack[s % len(stack)]
        if 0 < s < len(stack):
            measure_columns(A, scales)
        support, coef, unit = supports[n_entries:], values[n_entries:], unit_factor(signals[s])
        ordinary = unit > 0
        for j in range(n):
            scale = scales[j]
            weights[j] = (scale > 0) / (1.0 if normalize else max(scale, 1 / _MODERATE))
            ordinary &= (scale == 0) | ((scale > 1 / _MODERATE) & (scale < _MODERATE))
        assign(residual, unit, signals[s])
        norm = y_norm = norm_of(residual)
        count, target = ZERO, target_norm(limits[s] * unit, y_norm, eps) + 16 * EPS * y_norm
        tested = noise_dimension(residual, n_samples)
        last, kept = min(most, most_tested(tested, n) if tested else n_nonzero[s]), (count, norm)

        while ordinary and norm > target and count < last:
            sizes = _correlate(A, scales, residual, room)
            support[count] = j = choose(sizes, weights, 0.0, norm, y_norm, eps)
            for i in range(m):
                basis[count, i] = A[i, j] * scales[j]
            weights[j], coef[count], before = 0, 0, norm
            ordinary = j >= 0 and add_column(basis, triangle, count) > LEAST_PIVOT
            norm = project(basis[: count + 1], residual, norm, coef)
            ordinary &= not negligible(math.sqrt(squared(coef[count])), before, y_norm, m, eps)
            count += 1
            ratio = (norm / before) ** 2 if tested else 1.0
            if not tested or is_significant(ratio, norm <= target, tested, count, ONE, n, parts):
                kept = count, norm

        count, norm = kept if ordinary else (ZERO, y_norm)
        substitute(triangle, coef[:count])
        assign(residual, unit, signals[s])
        for u in range(count):
            j = support[u]
            value = as_returned(coef[u], scales[j], eps) * scales[j]
            for i in range(m):
                residual[i] -= value * A[i, j]
            coef[u] = value * (1 / unit)
        true_norm = norm_of(residual)
        stop = verdict(true_norm, y_norm, limits[s] * unit, count == n_nonzero[s], eps)
        stop = NOISE if tested and stop != EXACT_FIT else stop
        if not ordinary or stop == NO_PROGRESS or true_norm > norm + 16 * eps * y_norm:
            count, stop = 0, HANDED_OVER
        counts[s], norms[s], stops[s] = count, true_norm / unit, stop
        n_entries += count
    return n_entries
