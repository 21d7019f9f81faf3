"""The factorisation of the Hessian, and what is done about columns that are nearly dependent.

No column stands in for another on the ground of rounding. A plain column is skipped only if
error-free arithmetic shows that it is a combination of earlier ones, on the samples that count.
Otherwise it is replaced by what they leave of it, which spans the same and is well conditioned.
"""

import math

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import STEP, SUBROUTINE
from sparsecert.subset.likelihood.kernels import _workspace as at
from sparsecert.subset.likelihood.kernels._workspace import FitSpace, add_multiple, dot

# Tuning: the variance inflation at which a column is ill-conditioned, and the share of a
# combination below which a term is probably an artefact of solving for it.
_MOST_INFLATION, _ARTEFACT = 1e6, 1e-7
_TINY = 1e-100  # Proof: above this, a pivot has lost nothing to underflow or to capped odds.


@kernel(fastmath=False, **SUBROUTINE)  # Left unset, it would be inherited from a caller.
def _leading_bits(x: float, splitter: float) -> float:
    """Round x to 53 − s bits, given the splitter 2ˢ + 1 (Veltkamp)."""
    scaled = x * splitter
    return scaled - (scaled - x)


@kernel(fastmath=False, **SUBROUTINE)
def _combine_precisely(space: FitSpace, weights: np.ndarray) -> None:
    """Combine the original columns in twice the precision, into SHIFT and SCRATCH.

    Each product and sum is split into its rounded value and its exact error (Dekker, Knuth). SHIFT
    has the result, and SCRATCH the sum of the errors' sizes, which is 0 if all was exact.
    """
    rows = space.by_sample
    total, lost = rows[at.SHIFT], rows[at.SCRATCH]
    errors = space.tile[0]
    for start in range(0, len(total), len(errors)):
        high, sizes = total[start : start + len(errors)], lost[start : start + len(errors)]
        high[:], sizes[:], errors[:] = 0.0, 0.0, 0.0
        for j in range(len(weights)):
            weight, column = weights[j], space.samples.columns[space.marks[at.INDEX, j], start:]
            w_high = _leading_bits(weight, 2.0**27 + 1)
            w_low = weight - w_high
            for i in range(len(high) if weight != 0.0 else 0):
                product, x_high = weight * column[i], _leading_bits(column[i], 2.0**27 + 1)
                x_low = column[i] - x_high
                first = w_high * x_high - product + w_high * x_low + w_low * x_high + w_low * x_low
                new = high[i] + product
                added = new - high[i]
                second = (high[i] - (new - added)) + (product - added)
                high[i] = new
                errors[i] += first + second
                sizes[i] += abs(first) + abs(second)
        add_multiple(high, 1.0, errors)


@kernel(**SUBROUTINE)
def _vanishes(space: FitSpace, weights: np.ndarray) -> bool:
    """Return whether a combination of original columns is exactly 0 on the samples that count."""
    _combine_precisely(space, weights)
    rows, n_nonzero = space.by_sample, 0
    for i in range(rows.shape[1]):
        counts = abs(rows[at.RESIDUAL, i]) + rows[at.VARIANCE, i] > 0.0
        n_nonzero += counts & (abs(rows[at.SHIFT, i]) + rows[at.SCRATCH, i] != 0.0)
    return n_nonzero == 0


@kernel(**STEP)
def _is_dependent(space: FitSpace, d: int) -> bool:
    """Return whether position d is proved to depend on earlier ones, and mark those INVOLVED.

    The combination that the factor suggests is left in VECTOR. It is tried after rounding to simple
    ratios, such as those of a factor's levels, and then as it is.
    """
    found, simple = space.by_column[at.VECTOR, : d + 1], space.by_column[at.OTHER, : d + 1]
    lengths, index = space.samples.lengths, space.marks[at.INDEX]
    largest, unit = 0.0, 1.0
    for j in range(d + 1):
        found[j] = dot(space.matrices[at.FACTOR, d, : d + 1], space.matrices[at.MIX, j])
        largest = max(largest, abs(found[j]) * lengths[index[j]])
    for j in range(d + 1):
        term = abs(found[j]) * lengths[index[j]]
        found[j] = found[j] if j == d or term > EPS / 64 * largest else 0.0
        simple[j] = found[j] if j == d or term > _ARTEFACT * largest else 0.0
        unit = min(unit, abs(simple[j])) if simple[j] else unit
    for j in range(d + 1):
        simple[j] = _leading_bits(simple[j] / unit, 2.0**37 + 1)
    is_simple = _vanishes(space, simple)
    is_proved = is_simple or _vanishes(space, found)
    relation = found if is_proved and not is_simple else simple
    for j in range(d + 1):
        space.marks[at.INVOLVED, j] += relation[j] != 0.0
        if is_proved:
            space.matrices[at.FACTOR, d, j] = relation[j] / relation[d]
    return is_proved


@kernel(**STEP)
def _replace(space: FitSpace, d: int, size: int) -> bool:
    """Put the last combination tried in place of position d, if there is room, and keep Xβ."""
    rows, slots = space.by_sample, space.marks[at.SLOT]
    slot = at.SPARE
    for j in range(size):
        slot += slots[j] > 0
    slot = slots[d] if slots[d] else slot
    if slot == len(rows):
        return False
    slots[d], lost = slot, 0.0
    for i in range(rows.shape[1]):
        rows[slot, i], lost = rows[at.SHIFT, i], max(lost, rows[at.SCRATCH, i])
    space.by_column[at.BLUR, d] = (d + 2) * EPS * lost  # Proof: only adding up the errors rounds.
    for j in range(d):
        space.matrices[at.MIX, j, d] = space.by_column[at.VECTOR, j]
        space.by_column[at.BETA, j] -= space.matrices[at.FACTOR, d, j] * space.by_column[at.BETA, d]
    return True


@kernel(**SUBROUTINE)
def factorise(space: FitSpace, size: int, may_replace: bool) -> tuple[float, bool]:
    """Fill in FACTOR, SCALE, ROOT and INVOLVED. The plain columns must come first.

    Return ``Newton.trace``, and whether columns were replaced, which outdates the Hessian. This is
    Gaussian elimination on [H, I], with the second half stored below the diagonal of the first.
    """
    hessian, factor = space.matrices[at.HESSIAN], space.matrices[at.FACTOR]
    roots, scales = space.by_column[at.ROOT], space.by_column[at.SCALE]
    for j in range(size):
        for k in range(size):
            factor[j, k] = hessian[j, k]
        roots[j], space.marks[at.INVOLVED, j] = math.sqrt(hessian[j, j]), 0
    trace, has_replaced = 0.0, False
    for d in range(size):
        row, ridge = factor[d], space.samples.ridges[space.marks[at.INDEX, d]]
        pivot, row[d], inflation = max(row[d], 0.0) + ridge, 1.0, _TINY
        for j in range(d + 1):
            inflation += (row[j] * roots[j]) ** 2
        if ridge > 0.0 or inflation < _MOST_INFLATION * pivot:
            trace += 0.0 if ridge > 0.0 else inflation / pivot
            inverse = 1 / pivot
        else:
            inverse = 0.0
            if not _is_dependent(space, d):
                trace = np.inf
                has_replaced |= may_replace and _replace(space, d, size)
        scales[d] = math.sqrt(inverse)
        for j in range(d + 1, size):
            factor[j, d] = 0.0
            add_multiple(factor[j, :size], -row[j] * inverse, row)
    return trace, has_replaced
