"""The covariance or Gram matrix of the user's input."""

from typing import Any, NamedTuple

import numpy as np

from sparsecert._budget import Budget
from sparsecert._checks import EPS, require_memory
from sparsecert.covariance._dense import Dense, as_square, blur_of, checked_symmetric, default_room
from sparsecert.covariance._matrix import Matrix
from sparsecert.covariance._tiled import Tiled
from sparsecert.covariance._view import View
from sparsecert.covariance.passes._moments import Moments, measure
from sparsecert.covariance.passes._open import column_names, name_columns, open_data
from sparsecert.covariance.passes._plan import make_plan, parse_limit
from sparsecert.covariance.passes._product import Product
from sparsecert.covariance.passes._samples import Samples, split
from sparsecert.covariance.passes._terms import TINY


class Covariance(NamedTuple):
    """The covariance of (X − mean) / scale, with the divisor n − 1.

    ``constant`` marks the columns that could not be standardised. Their rows are zero.
    """

    matrix: Matrix
    mean: np.ndarray
    scale: np.ndarray
    names: tuple[Any, ...] | None
    n_samples: int | None
    constant: np.ndarray
    trace: float


def _usable_columns(data: Samples, moments: Moments, is_scaled: bool) -> np.ndarray:
    """Return which columns count as not zero. Refuse those that matter but underflow."""
    usable = moments.squares >= TINY
    lost = moments.nonzero & ~usable
    # Beside a column 1e20 times as long, their entries are lost in its rounding anyway.
    if lost.any() and (is_scaled or moments.squares.max() < 1e40 * TINY):
        raise ValueError(
            f"{data.name} is too small to square in double precision in "
            f"{name_columns(np.flatnonzero(lost), data.names)}; multiply it by a constant first."
        )
    return usable


def _from_data(
    data: Samples, center: bool, is_scaled: bool, divisor: int, limit: float | None, budget: Budget
) -> Covariance:
    plan = make_plan(data, limit, budget.n_threads)
    with budget.paused():
        data.cut(plan.side)
        moments = measure(data, center, plan.n_threads)
        usable = _usable_columns(data, moments, is_scaled)
        spread = np.sqrt(moments.centred_squares(data.n_samples) / divisor)
        scale = np.where(usable & is_scaled, spread, 1.0)
        weight = usable / (scale * np.sqrt(divisor))
        product = Product(data, moments, weight, is_scaled, plan.n_threads)
        matrix = View(Tiled(product, plan, budget))
        if plan.form:
            array = product.block(np.arange(data.size), budget.progress)
            spare = plan.spare_bytes
            matrix = View(Dense(array, product.blur, semidefinite=True, spare_bytes=spare))
    mean, trace = moments.shift + moments.offset, float(product.diagonal.sum())
    return Covariance(matrix, mean, scale, data.names, data.n_samples, ~usable & is_scaled, trace)


def _correlation(array: np.ndarray, scale: np.ndarray, usable: np.ndarray) -> Dense:
    result = np.empty_like(array)
    for part in split(len(array), max(1, 2**16 // len(array))):
        result[part] = array[part] / np.outer(scale[part], scale) * np.outer(usable[part], usable)
    np.fill_diagonal(result, usable)
    return Dense(result, blur_of(result, 4 * EPS))


def _from_covariance(X: Any, is_scaled: bool, limit: float | None) -> Covariance:
    names = column_names(X)
    array, tolerance = as_square(X, "X", limit=limit, allow_complex=False)
    array, blur = checked_symmetric(array, "X", tolerance, names, limit)
    variances, size = array.diagonal(), len(array)
    if variances.min() < -tolerance * variances.max(initial=0):
        negative = np.flatnonzero(variances < -tolerance * variances.max(initial=0))
        raise ValueError(
            f"X has a negative variance in {name_columns(negative, names)}, so it is not a "
            "covariance; pass the samples instead, or use sparse_eigenvalue, which takes any "
            "symmetric matrix."
        )
    constant, scale = (variances <= 0) & is_scaled, np.ones(size)
    if is_scaled:
        work = "Turning X into a correlation matrix"
        require_memory(array.nbytes, work, "raise memory_limit, or pass the samples", limit)
        scale = np.sqrt(np.where(constant, 1.0, variances))
        store = _correlation(array, scale, ~constant)
    else:
        store = Dense(array, blur)
    if limit is not None:
        held = array.nbytes * (is_scaled or blur is not None)
        store.spare_bytes = max(0.0, default_room(array.nbytes, limit) - held)
    trace = float(store.diagonal.sum())
    return Covariance(View(store), np.zeros(size), scale, names, None, constant, trace)


def build_covariance(
    X: Any,
    *,
    precomputed: bool,
    center: bool,
    scale: bool,
    memory_limit: Any,
    budget: Budget,
    rows: np.ndarray | None = None,
) -> Covariance:
    """Check X and return its covariance, formed only if that is faster and fits.

    ``rows`` are the sorted positions of the samples to use, if not all. With ``scale`` but not
    ``center``, the scale is the root mean square, so that the diagonal is still 1.
    """
    limit = parse_limit(memory_limit)
    if precomputed:
        return _from_covariance(X, bool(scale), limit)
    data = open_data(X, "X", rows=rows, limit=limit)
    if data.n_samples < 2:
        raise ValueError("X has 1 sample, which gives no variance; pass at least 2 rows.")
    return _from_data(data, bool(center), bool(scale), data.n_samples - 1, limit, budget)


def gram(A: Any, *, normalize: bool, memory_limit: Any, budget: Budget) -> Matrix:
    """Return AᴴA, with unit columns if ``normalize``. A zero column stays zero."""
    limit = parse_limit(memory_limit)
    data = open_data(A, "A", limit=limit, allow_complex=True)
    return _from_data(data, False, bool(normalize), 1, limit, budget).matrix
