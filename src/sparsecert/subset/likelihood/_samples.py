"""The one copy of the design that the kernels read.

Each column is an exact affine image of the user's, so that a bound for the copy holds for the data,
and columns that are exactly dependent stay so.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsecert.inputs._arrays import dense, is_sparse
from sparsecert.inputs._checks import EPS
from sparsecert.messages._errors import phrase
from sparsecert.runtime._memory import require_memory
from sparsecert.subset._objective import Design
from sparsecert.subset.likelihood import _binomial, _poisson
from sparsecert.subset.likelihood.kernels._workspace import GlmData

_FAMILIES = {"binomial": _binomial, "poisson": _poisson}  # In the order of GlmData.family.
_PIECE = 2**18  # Tuning: the entries that are worked on at a time.
# Tuning: a sample's negligible size, and a ridge too small to count, each against a typical size.
_NEGLIGIBLE, _LEAST_RIDGE = 1e-11, 1e-15


class Units(NamedTuple):
    """The user's column ``source`` is shift + unit · the copy's. Entry 0 is the intercept's.

    A change of ``resolution`` in a column, weighted, is no more than the rounding of its entries.
    """

    source: np.ndarray
    shift: np.ndarray
    unit: np.ndarray
    resolution: np.ndarray


def pieces(count: int, length: int, start: int = 0) -> Iterator[slice]:
    """Cut ``range(start, count)`` so that a piece of rows of this length takes little memory."""
    stride = max(1, _PIECE // max(length, 1))
    return (slice(at, min(at + stride, count)) for at in range(start, count, stride))


def _read(design: Design, source: np.ndarray, out: np.ndarray) -> None:
    """Copy the rows and columns that count into the columns and rows of ``out``."""
    X, rows = design.X.tocsr() if is_sparse(design.X) else design.X, design.counted
    for part in pieces(len(rows), len(source)):
        band = dense(X[rows[part]][:, source])
        if not np.isfinite(band).all():
            i, j = np.argwhere(~np.isfinite(band))[0]
            what = "NaN" if np.isnan(band[i, j]) else "infinity"
            name = design.names[source[j]] if design.names else int(source[j])
            fault = "{X} contains {} in row {} of column {}; remove or fill such entries."
            raise ValueError(phrase(fault, what, int(rows[part][i]), repr(name)))
        out[:, part] = band.T


def _standardise(columns: np.ndarray, has_intercept: bool) -> tuple[np.ndarray, np.ndarray]:
    """Shift and scale some columns in place, with no rounding; return the shifts and the units.

    A column of two values becomes 0 and 1. Any other is scaled by a power of two, and shifted by a
    round number near its median if that is exact, as it is where the median dwarfs the spread.
    """
    unit = np.ldexp(0.5, np.frexp(np.abs(columns).max(axis=1, keepdims=True))[1])
    columns /= unit
    shift = np.zeros_like(unit)
    if has_intercept:
        some = columns[:, :: 1 + columns.shape[1] // 1000]
        median = np.sort(some, axis=1)[:, some.shape[1] // 2, None]
        grid = np.ldexp(0.25, np.frexp(np.abs(columns - median).mean(axis=1, keepdims=True))[1])
        shift = np.round(median / grid) * grid
        moved = columns - shift
        is_exact = (moved + shift == columns) & (columns - moved == shift)
        shift *= is_exact.all(axis=1, keepdims=True)
    base = median if has_intercept else shift
    is_base = columns == base
    other = np.take_along_axis(columns, is_base.argmin(axis=1)[:, None], axis=1)
    is_binary = (is_base | (columns == other)).all(axis=1, keepdims=True)
    columns[:] = np.where(is_binary, ~is_base, columns - shift)
    step = np.where(is_binary & (other != base), other - base, 1.0)
    return (np.where(is_binary, base, shift) * unit)[:, 0], (step * unit)[:, 0]


def build_samples(design: Design, memory_limit: float | None) -> tuple[GlmData, Units]:
    """Read the kept variables on the rows that count."""
    rows = design.counted
    weights = np.ones(len(rows)) if design.weights is None else design.weights[rows].astype(float)
    source = design.columns_of(design.kept)
    source = source[np.argsort(design.variable_of[source], kind="stable")]
    first = 1 + np.searchsorted(design.variable_of[source], [*design.kept, design.n_variables])
    size, has_intercept = 1 + len(source), design.fit_intercept
    remedy = phrase("leave some variables out with {exclude}, or pass fewer samples")
    require_memory(8 * (size + 24) * len(rows), f"A {design.family} fit", remedy, memory_limit)

    columns = np.ones((size, len(rows)))
    _read(design, source, columns[1:])
    (shift, means), (unit, spreads) = np.zeros((2, size)), np.ones((2, size))
    total = spreads[0] = weights.sum()
    for part in pieces(size, len(rows), 1):
        shift[part], unit[part] = _standardise(columns[part], has_intercept)
        means[part] = columns[part] @ weights / total * has_intercept
        spreads[part] = (columns[part] - means[part, None]) ** 2 @ weights
    # As for least squares: the intercept absorbs the rounding of the heaviest sample.
    raw = np.sqrt(spreads + min(total, 4 * (total - weights.max())) * (means + shift / unit) ** 2)
    resolution = EPS * (min(max(len(rows), 16), 256) * np.sqrt(spreads) + 2 * raw) + 1e-300
    # A column that is constant but for rounding is in no independent support, whatever the ridge.
    is_flat = (np.sqrt(spreads) <= resolution) & (np.arange(size) > 0)
    columns[is_flat] = means[is_flat] = spreads[is_flat] = 0.0

    y, family = design.y[rows].astype(float), _FAMILIES[design.family]
    mean = float(y @ weights / total) if y.min() < y.max() else float(y[0])
    with np.errstate(over="ignore"):
        ridges = design.ridge * spreads / total if design.scale else design.ridge / unit / unit
    ridges = np.minimum(ridges, 1e200) * (1 - (len(rows) + 8) * EPS)  # Proof: rounded down.
    ridges[ridges < _LEAST_RIDGE * mean * spreads] = 0.0
    ridges[spreads == 0] = design.ridge > 0  # Any ridge does for a column of zeros.
    ridges[0] = 0.0
    scale = min(1.0, float(np.median(y[y > 0]))) if y.any() else 1.0
    samples = GlmData(
        columns,
        first,
        family.encode(y),
        weights,
        ridges,
        means,
        np.maximum(spreads, 1e-100),
        np.sqrt(np.einsum("ji,ji->j", columns, columns)),
        list(_FAMILIES).index(design.family),
        int(has_intercept),
        family.link(mean) if has_intercept else 0.0,
        np.inf,
        _NEGLIGIBLE * scale * float(np.median(weights)),
    )
    return samples, Units(np.append(-1, source), shift, unit, resolution)
