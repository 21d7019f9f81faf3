"""The passes over the samples: the linear predictor, the loss, and its derivatives.

The bounds allow for sums in any order, so these loops may vectorise.
"""

import numpy as np

from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import ANY_ORDER, STEP, SUBROUTINE
from sparsecert.subset.likelihood import _binomial, _poisson
from sparsecert.subset.likelihood.kernels import _workspace as at
from sparsecert.subset.likelihood.kernels._workspace import FitSpace, Totals


@kernel(**STEP)
def _column(space: FitSpace, j: int, size: int) -> np.ndarray:
    """Return the column at position j, or the last one if j is past the end."""
    j = j if j < size else size - 1
    slot = space.marks[at.SLOT, j]
    return space.by_sample[slot] if slot else space.samples.columns[space.marks[at.INDEX, j]]


@kernel(fastmath=ANY_ORDER, **SUBROUTINE)
def combine(space: FitSpace, weights: np.ndarray, out: np.ndarray) -> None:
    """Set ``out`` to the sum of the first columns times their weights."""
    size = len(weights)
    out[:] = 0.0
    for j in range(0, size, 4):
        a, b = _column(space, j, size), _column(space, j + 1, size)
        c, d = _column(space, j + 2, size), _column(space, j + 3, size)
        wa, wb = weights[j], weights[j + 1] if j + 1 < size else 0.0
        wc, wd = weights[j + 2] if j + 2 < size else 0.0, weights[j + 3] if j + 3 < size else 0.0
        for i in range(len(out)):
            out[i] += wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]


@kernel(fastmath=ANY_ORDER, **SUBROUTINE)
def evaluate(space: FitSpace, beta: np.ndarray, negligible: float) -> Totals:
    """Work out every sample's terms at β, and leave out the negligible samples."""
    rows, weights = space.by_sample, space.samples.weights
    eta, loss = rows[at.ETA], rows[at.SCRATCH]
    residual, variance = rows[at.RESIDUAL], rows[at.VARIANCE]
    combine(space, beta, eta)
    if space.samples.family == 0:
        _binomial.evaluate(space.samples.targets, eta, loss, residual, variance, rows[at.SKEW])
    else:
        _poisson.evaluate(space.samples.targets, eta, loss, residual, variance, rows[at.SKEW])
    total = kept = residuals = variances = 0.0
    for i in range(len(eta)):
        part, r, v = weights[i] * loss[i], weights[i] * residual[i], weights[i] * variance[i]
        counts = abs(r) + v >= negligible
        r, v = r if counts else 0.0, v if counts else 0.0
        residual[i], variance[i] = r, v
        total += part
        kept += part if counts else 0.0
        residuals += abs(r)
        variances += v
    return Totals(total, kept, residuals, variances)


@kernel(fastmath=ANY_ORDER, **SUBROUTINE)
def _weigh(space: FitSpace, j: int, column: np.ndarray, start: int, out: np.ndarray) -> None:
    """Set ``out`` to a tile of a column times the variances, and add to the column's sums."""
    residual, variance = space.by_sample[at.RESIDUAL, start:], space.by_sample[at.VARIANCE, start:]
    gradient = magnitude = reach = 0.0
    for i in range(len(column)):
        x = column[i]
        out[i] = x * variance[i]
        gradient += x * residual[i]
        magnitude += abs(x * residual[i])
        reach += x * x if variance[i] > 0.0 else 0.0
    space.by_column[at.GRADIENT, j] += gradient
    space.by_column[at.MAGNITUDE, j] += magnitude
    space.by_column[at.REACH, j] += reach


@kernel(fastmath=ANY_ORDER, **SUBROUTINE)
def _add_products(
    tile: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray, out: np.ndarray
) -> None:
    """Add the 4 × 4 inner products of a tile's rows with four columns, as far as ``out`` reaches.

    The sums are written out so that all of them stay in registers.
    """
    p, q, r, s = tile[0], tile[1], tile[2], tile[3]
    pa = pb = pc = pd = qa = qb = qc = qd = ra = rb = rc = rd = sa = sb = sc = sd = 0.0
    for i in range(len(a)):
        pa, pb, pc, pd = pa + p[i] * a[i], pb + p[i] * b[i], pc + p[i] * c[i], pd + p[i] * d[i]
        qa, qb, qc, qd = qa + q[i] * a[i], qb + q[i] * b[i], qc + q[i] * c[i], qd + q[i] * d[i]
        ra, rb, rc, rd = ra + r[i] * a[i], rb + r[i] * b[i], rc + r[i] * c[i], rd + r[i] * d[i]
        sa, sb, sc, sd = sa + s[i] * a[i], sb + s[i] * b[i], sc + s[i] * c[i], sd + s[i] * d[i]
    sums = (pa, pb, pc, pd, qa, qb, qc, qd, ra, rb, rc, rd, sa, sb, sc, sd)
    for j in range(out.shape[0]):
        for k in range(out.shape[1]):
            out[j, k] += sums[4 * j + k]


@kernel(**SUBROUTINE)
def differentiate(space: FitSpace, size: int) -> None:
    """Form the Hessian, without the ridge, and each column's GRADIENT, MAGNITUDE and REACH."""
    hessian = space.matrices[at.HESSIAN, :size, :size]
    hessian[:] = 0.0
    space.by_column[at.GRADIENT : at.REACH + 1, :size] = 0.0
    space.tile[:, : space.samples.columns.shape[1]] = 0.0
    for start in range(0, space.samples.columns.shape[1], at.TILE):
        part = slice(start, start + at.TILE)
        for j in range(size):
            _weigh(space, j, _column(space, j, size)[part], start, space.tile[j % 4])
            if j % 4 < 3 and j + 1 < size:
                continue
            for k in range(0, j + 1, 4):
                a, b = _column(space, k, size), _column(space, k + 1, size)
                c, d = _column(space, k + 2, size), _column(space, k + 3, size)
                block = hessian[j - j % 4 : j + 1, k : k + 4]
                _add_products(space.tile, a[part], b[part], c[part], d[part], block)
    for j in range(size):
        for k in range(j):
            hessian[k, j] = hessian[j, k]
