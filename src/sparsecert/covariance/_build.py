"""The covariance or Gram matrix of the user's input."""

from typing import Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance._covariance import Covariance
from sparsecert.covariance._dense import Dense, as_square, checked_symmetric, error_roots, strips
from sparsecert.covariance._matrix import Matrix
from sparsecert.covariance._tiled import Tiled
from sparsecert.covariance.passes._gaps import MissingValues, survey
from sparsecert.covariance.passes._moments import Moments, measure, refusal
from sparsecert.covariance.passes._open import open_data
from sparsecert.covariance.passes._pairwise import pairwise
from sparsecert.covariance.passes._plan import MemoryPlan, make_plan
from sparsecert.covariance.passes._product import Product
from sparsecert.covariance.passes._samples import GAP_REMEDY, Samples
from sparsecert.covariance.passes._terms import TINY
from sparsecert.inputs._arrays import column_names
from sparsecert.inputs._checks import EPS
from sparsecert.inputs._variables import Names
from sparsecert.messages._errors import phrase
from sparsecert.messages._wording import format_bytes
from sparsecert.runtime._memory import default_room, require_memory


def _usable_columns(data: Samples, moments: Moments, is_scaled: bool) -> np.ndarray:
    """Return which columns count as not zero. Refuse those that matter but underflow."""
    usable = moments.squares >= TINY
    lost = moments.nonzero & ~usable
    # Beside a column 1e20 times as long, their entries are lost in its rounding anyway.
    if lost.any() and (is_scaled or moments.squares.max() < 1e40 * TINY):
        fault, remedy = "is too small to square in double precision", "multiply it by a constant"
        raise refusal(data.name, fault, np.flatnonzero(lost), data.names, remedy)
    return usable


def _from_data(
    data: Samples, plan: MemoryPlan, center: bool, is_scaled: bool, divisor: int, budget: Budget
) -> Covariance:
    moments = measure(data, center, plan.n_threads)
    usable = _usable_columns(data, moments, is_scaled)
    spread = np.sqrt(moments.centred_squares(data.n_samples) / divisor)
    scale = np.where(usable & is_scaled, spread, 1.0)
    weight = usable / (scale * np.sqrt(divisor))
    product = Product(data, moments, weight, is_scaled, plan.n_threads)
    matrix = Matrix(Tiled(product, plan, budget))
    if plan.form:
        array = product.block(np.arange(data.size), budget.progress)
        matrix = Matrix(
            Dense(array, product.error_root, semidefinite=True, spare_bytes=plan.spare_bytes)
        )
    mean = moments.shift + moments.offset
    return Covariance(matrix, mean, scale, data.names, data.n_samples, ~usable & is_scaled)


def _from_pairs(
    data: Samples, plan: MemoryPlan, center: bool, is_scaled: bool, is_resample: bool
) -> Covariance:
    """Return the pairwise covariance of ``data``, whose ``fill`` holds the means."""
    if not plan.can_form:
        fault = "{missing} holds the whole covariance, {}, in at most half of the memory; {}."
        remedy = phrase("raise {memory_limit}, or pass {missing}", missing="mean")
        whole = format_bytes(8.0 * data.size**2)
        raise MemoryError(phrase(fault, whole, remedy, missing="pairwise"))
    moments = measure(data, center, plan.n_threads)
    usable = _usable_columns(data, moments, is_scaled)
    data.fill = None
    array, error_root, fewest = pairwise(data, moments, center, plan.n_threads)
    if fewest.min() < 2 and not is_resample:
        remedy = phrase("drop such columns, or pass {missing}", missing="mean")
        fault = "has pairs of variables with fewer than 2 samples in common"
        raise refusal("X", fault, np.flatnonzero(fewest < 2), data.names, remedy)
    scale = np.ones(data.size)
    if is_scaled:
        usable &= array.diagonal() > 0
        scale[usable] = np.sqrt(array.diagonal()[usable])
        for part in strips(data.size):
            array[part] *= np.outer(usable[part] / scale[part], usable / scale)
        np.fill_diagonal(array, usable)
        # An entry also errs by its size times the largest relative error of a variance.
        error_root = usable * error_root / scale
        error_root = np.hypot(error_root, error_roots(array, 2 * error_root.max() ** 2))
    matrix = Matrix(Dense(array, error_root, spare_bytes=plan.spare_bytes))
    mean = moments.shift + moments.offset
    return Covariance(matrix, mean, scale, data.names, data.n_samples, ~usable & is_scaled)


def _correlation(array: np.ndarray, scale: np.ndarray, usable: np.ndarray) -> Dense:
    result = np.empty_like(array)
    for part in strips(len(array)):
        result[part] = array[part] / np.outer(scale[part], scale) * np.outer(usable[part], usable)
    np.fill_diagonal(result, usable)
    return Dense(result, error_roots(result, 4 * EPS))


def _from_covariance(
    X: Any, center: bool, is_scaled: bool, limit: float | None, names: Names
) -> Covariance:
    array, tolerance = as_square(X, "X", limit=limit, allow_complex=False)
    array, error_root = checked_symmetric(array, "X", tolerance, names, limit)
    variances, size = array.diagonal(), len(array)
    if len(negative := np.flatnonzero(variances < -tolerance * variances.max(initial=0))):
        remedy = (
            "it is not a covariance, so pass the samples instead, or use sparse_eigenvalue, which "
            "takes any symmetric matrix"
        )
        raise refusal("X", "has a negative variance", negative, names, remedy)
    constant, scale = (variances <= 0) & is_scaled, np.ones(size)
    if is_scaled:
        work = phrase("Turning {X} into a correlation matrix")
        remedy = phrase("raise {memory_limit}, or pass the samples")
        require_memory(array.nbytes, work, remedy, limit)
        scale = np.sqrt(np.where(constant, 1.0, variances))
        store = _correlation(array, scale, ~constant)
    else:
        store = Dense(array, error_root)
    if limit is not None:
        held = array.nbytes * (is_scaled or error_root is not None)
        store.spare_bytes = max(0.0, default_room(array.nbytes, limit) - held)
    is_correlation = bool((np.abs(variances[variances > 0] - 1) <= 0.01).all())
    assumed = ("mean",) * center + ("scale",) * is_correlation
    return Covariance(Matrix(store), np.zeros(size), scale, names, None, constant, assumed)


def build_covariance(
    X: Any,
    *,
    precomputed: bool,
    center: bool,
    scale: bool,
    budget: Budget,
    rows: np.ndarray | None = None,
    missing: str | None = None,
    names: Names = None,
) -> Covariance:
    """Check X and return its covariance, formed only if that is faster and fits.

    ``rows`` are the sorted positions of the samples to use, if not all. With ``scale`` but not
    ``center``, the scale is the root mean square, so that the diagonal is still 1. ``missing``
    is None where the user has no such option. ``names`` stand in for those of X's columns.
    """
    center, scale, allow_gaps = bool(center), bool(scale), missing not in (None, "error")
    if precomputed and allow_gaps:
        fault = "{missing} needs samples, and {precomputed} gives none; leave one of them out."
        raise ValueError(phrase(fault, missing=missing, precomputed=True))
    names = names or column_names(X)
    if precomputed:
        return _from_covariance(X, center, scale, budget.memory_limit, names)
    data = open_data(X, "X", rows=rows, limit=budget.memory_limit, allow_gaps=allow_gaps)
    data.names = names
    if data.n_samples < 2:
        raise ValueError(phrase("{X} has 1 sample, which gives no variance; pass at least 2 rows."))
    if missing is not None:
        data.gap_remedy = phrase("{}, as {missing} does", GAP_REMEDY, missing="mean")
    plan = make_plan(data, budget)
    with budget.paused():
        data.cut(plan.side)
        gaps = _settle_gaps(data, str(missing), plan, rows is not None) if allow_gaps else None
        if missing == "pairwise" and data.fill is not None:
            covariance = _from_pairs(data, plan, center, scale, rows is not None)
        else:
            covariance = _from_data(data, plan, center, scale, data.n_samples - 1, budget)
    return covariance._replace(missing=gaps)


def _settle_gaps(data: Samples, method: str, plan: MemoryPlan, is_resample: bool) -> MissingValues:
    """Have any gaps filled from now on. A resample may lack a variable, which is then constant."""
    gaps = survey(data, method, plan.n_threads)
    if len(empty := np.flatnonzero(gaps.counts == data.n_samples)) and not is_resample:
        raise refusal("X", "has no values at all", empty, data.names, "drop such columns")
    data.fill = gaps.fill if gaps.n_missing else None
    return gaps


def gram(A: Any, *, normalize: bool, budget: Budget, name: str = "A") -> Matrix:
    """Return AᴴA, with unit columns if ``normalize``. A zero column stays zero."""
    data = open_data(A, name, limit=budget.memory_limit, allow_complex=True)
    plan = make_plan(data, budget)
    with budget.paused():
        data.cut(plan.side)
        return _from_data(data, plan, False, bool(normalize), 1, budget).matrix
