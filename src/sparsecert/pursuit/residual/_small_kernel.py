"""Textbook OMP on small dense matrices, compiled whole, so that a call is one trip from Python.

It keeps to the ordinary course of things: a signal that meets nearly dependent atoms, extreme
scales, NaN or no further progress is handed over to the general form.
"""

import math

import numpy as np

from sparsecert._checks import EPS
from sparsecert._jit import kernel
from sparsecert.pursuit._codes import HANDED_OVER, NO_PROGRESS
from sparsecert.pursuit._rules import (
    SUMS,
    ZERO,
    as_returned,
    assign,
    negligible,
    norm_of,
    ordered_bits,
    squared,
    target_norm,
    unit_factor,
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

_MODERATE = 1e100  # Proof: the squares of norms within this factor of 1 lose no digit.


@kernel(**SUMS)
def measure_stack(stack: np.ndarray, scales: np.ndarray) -> None:
    """Fill the zeros in ``scales`` with 1 / norm for each column, or NaN if a square underflows."""
    for s in range(len(stack)):
        A, sums = stack[s], scales[s]
        for i in range(len(A)):
            for j in range(len(sums)):
                sums[j] += squared(A[i, j])
        for j in range(len(sums)):
            if 0 < sums[j] < math.inf:
                sums[j] = 1 / math.sqrt(sums[j])
                continue
            for i in range(len(A)):
                if A[i, j] != 0:
                    sums[j] = math.nan


@kernel(inline="always")
def _correlate(A: np.ndarray, r: np.ndarray, every_row: np.ndarray, sums: np.ndarray) -> None:
    """Leave |Aᴴr| at the start of sums[0]. Complex numbers go as pairs, whose loops vectorise."""
    n_parts, rows, parts = A.itemsize // 8, A.view(np.float64), r.view(np.float64)
    for part in range(n_parts):
        for i in range(len(r)):
            sums[2, i] = parts[n_parts * i + part]
        combine(rows, every_row, sums[2], sums[part, : rows.shape[1]])
    for j in range(A.shape[1]):
        if n_parts == 1:
            sums[0, j] = abs(sums[0, j])
        else:
            real, imag = sums[0, 2 * j] + sums[1, 2 * j + 1], sums[1, 2 * j] - sums[0, 2 * j + 1]
            sums[0, j] = math.sqrt(real * real + imag * imag)


@kernel(**SUMS, no_cpython_wrapper=True)
def _choose(
    h: np.ndarray, scales: np.ndarray, normalize: bool, norm: float, y_norm: float, eps: float
) -> int:
    """Return the first atom that ties with the best, or -1 if that one is rounding noise.

    ``h`` holds the sizes of the correlations with A's own columns. An atom of scale 0 is out.
    """
    top = 0
    for j in range(len(scales)):
        top = max(top, ordered_bits(h[j] * (scales[j] if normalize else scales[j] > 0)))
    best = np.int64(top).view(np.float64)
    for j in range(len(scales)):
        size, reach = h[j] * scales[j], best if normalize else best * scales[j]
        if scales[j] > 0 and with_tie(size, norm, y_norm, eps) >= reach:
            return j if size > 4 * eps * norm else -1
    return -1


@kernel(**SUMS)
def pursue_each(
    stack: np.ndarray,
    all_scales: np.ndarray,
    signals: np.ndarray,
    rules: tuple[np.ndarray, np.ndarray, bool, float],
    room: tuple[np.ndarray, np.ndarray, np.ndarray],
    out: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
) -> int:
    """Solve each signal on its own matrix, or on the only one; return the number of entries."""
    (n_nonzero, limits, normalize, eps), (counts, supports, values, norms, stops) = rules, out
    vectors, sums, every_row = room
    m, most, n_entries = len(every_row), len(vectors) // 2, 0
    basis, triangle, residual = vectors[:most], vectors[most:], vectors[-1]
    scales = sums[3, : stack.shape[2]]
    for s in range(len(signals)):
        A, own_scales = stack[s % len(stack)], all_scales[s % len(stack)]
        support, coef, unit = supports[n_entries:], values[n_entries:], unit_factor(signals[s])
        ordinary = unit > 0
        for j in range(len(scales)):
            scales[j] = scale = own_scales[j]
            ordinary &= (scale == 0) | ((scale > 1 / _MODERATE) & (scale < _MODERATE))
        assign(residual, unit, signals[s])
        norm = y_norm = norm_of(residual)
        count, target = ZERO, target_norm(limits[s] * unit, y_norm, eps) + 16 * EPS * y_norm

        while ordinary and norm > target and count < n_nonzero[s] and count < most:
            _correlate(A, residual, every_row, sums)
            support[count] = j = _choose(sums[0], scales, normalize, norm, y_norm, eps)
            for i in range(m):
                basis[count, i] = A[i, j] * scales[j]
            scales[j], coef[count], before = 0, 0, norm
            ordinary = j >= 0 and add_column(basis, triangle, count) > LEAST_PIVOT
            norm = project(basis[: count + 1], residual, norm, coef)
            ordinary &= not negligible(math.sqrt(squared(coef[count])), before, y_norm, m, eps)
            count += 1

        substitute(triangle, coef[:count])
        assign(residual, unit, signals[s])
        for u in range(count):
            j = support[u]
            value = as_returned(coef[u], own_scales[j], eps) * own_scales[j]
            for i in range(m):
                residual[i] -= value * A[i, j]
            coef[u] = value * (1 / unit)
        true_norm = norm_of(residual)
        stop = verdict(true_norm, y_norm, limits[s] * unit, count == n_nonzero[s], eps)
        if not ordinary or stop == NO_PROGRESS or true_norm > norm + 16 * eps * y_norm:
            count, stop = 0, HANDED_OVER
        counts[s], norms[s], stops[s] = count, true_norm / unit, stop
        n_entries += count
    return n_entries
