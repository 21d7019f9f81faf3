"""The covariance or Gram matrix of the user's input."""

from typing import Any, NamedTuple

import numpy as np
from rich.filesize import decimal as format_bytes

from sparsecert.branching._budget import Budget
from sparsecert.covariance._dense import Dense, as_square, checked_symmetric, error_roots, strips
from sparsecert.covariance._matrix import Matrix, Store
from sparsecert.covariance._tiled import Tiled
from sparsecert.covariance.passes._gaps import MissingValues, pairwise, survey
from sparsecert.covariance.passes._moments import Moments, measure, refusal
from sparsecert.covariance.passes._plan import MemoryPlan, make_plan, open_data
from sparsecert.covariance.passes._product import Product
from sparsecert.covariance.passes._samples import GAP_REMEDY, Samples
from sparsecert.covariance.passes._terms import TINY
from sparsecert.inputs._arrays import column_names
from sparsecert.inputs._checks import EPS
from sparsecert.inputs._variables import Names
from sparsecert.messages._errors import phrase
from sparsecert.runtime._memory import default_room, require_memory


class Covariance(NamedTuple):
    """The covariance of (X − mean) / scale, with the divisor n − 1.

    ``constant`` marks the columns that could not be standardised. Their rows are zero.
    ``assumed`` lists which of "mean" and "scale" are placeholders, because a matrix was given.
    """

    matrix: Matrix
    mean: np.ndarray
    scale: np.ndarray
    names: Names
    n_samples: int | None
    constant: np.ndarray
    assumed: tuple[str, ...] = ()
    missing: MissingValues | None = None

    @property
    def trace(self) -> float:
        return float(self.matrix.diagonal.sum())

    @property
    def fill(self) -> np.ndarray | None:
        return None if self.missing is None else self.missing.fill


def _measure(data: Samples, center: bool, is_scaled: bool, n_threads: int) -> Moments:
    """Return the columns' moments. Refuse columns that matter but underflow."""
    moments = measure(data, center, n_threads)
    lost = moments.nonzero & (moments.squares < TINY)
    # Beside a column 1e20 times as long, their entries are lost in its rounding anyway.
    if lost.any() and (is_scaled or moments.squares.max() < 1e40 * TINY):
        fault, remedy = "is too small to square in double precision", "multiply it by a constant"
        raise refusal(data.name, fault, np.flatnonzero(lost), data.names, remedy)
    return moments


def _from_data(
    data: Samples, plan: MemoryPlan, center: bool, is_scaled: bool, divisor: int, budget: Budget
) -> Covariance:
    moments = _measure(data, center, is_scaled, plan.n_threads)
    usable = moments.squares >= TINY
    spread = np.sqrt(moments.centred_squares(data.n_samples) / divisor)
    scale = np.where(usable & is_scaled, spread, 1.0)
    product = Product(data, moments, usable / (scale * np.sqrt(divisor)), is_scaled, plan.n_threads)
    store: Store = Tiled(product, plan, budget)
    if plan.form:
        array = product.block(np.arange(data.size), budget.progress)
        store = Dense(array, product.error_root, semidefinite=True)
        store.spare_bytes = plan.spare_bytes
    mean = moments.shift + moments.offset
    return Covariance(Matrix(store), mean, scale, data.names, data.n_samples, ~usable & is_scaled)


def _correlation(store: Dense, result: np.ndarray) -> tuple[Dense, np.ndarray]:
    """Standardise a covariance into ``result``, which may be its array. Return the scale too."""
    usable = store.diagonal > 0
    scale = np.sqrt(np.where(usable, store.diagonal, 1.0))
    for part in strips(len(result)):
        result[part] = store.array[part] / np.outer(scale[part], scale)
        result[part] *= np.outer(usable[part], usable)
    np.fill_diagonal(result, usable)
    # An entry also errs by its size times the largest relative error of a variance, and rounds.
    root = usable * store.error_root / scale
    scaled = Dense(result, np.hypot(root, error_roots(result, 2 * root.max() ** 2 + 4 * EPS)))
    scaled.is_skew = store.is_skew
    return scaled, scale


def _from_pairs(
    data: Samples, plan: MemoryPlan, center: bool, is_scaled: bool, is_resample: bool
) -> Covariance:
    """Return the pairwise covariance of ``data``, whose ``fill`` holds the means."""
    if not plan.can_form:
        fault = "{missing} holds the whole covariance, {}, in at most half of the memory; {}."
        remedy = phrase("raise {memory_limit}, or pass {missing}", missing="mean")
        whole = format_bytes(8 * data.size**2)
        raise MemoryError(phrase(fault, whole, remedy, missing="pairwise"))
    moments = _measure(data, center, is_scaled, plan.n_threads)
    data.fill = None
    array, error_root, fewest = pairwise(data, moments, center, plan.n_threads)
    if fewest.min() < 2 and not is_resample:
        remedy = phrase("drop such columns, or pass {missing}", missing="mean")
        fault = "has pairs of variables with fewer than 2 samples in common"
        raise refusal("X", fault, np.flatnonzero(fewest < 2), data.names, remedy)
    store, scale = Dense(array, error_root), np.ones(data.size)
    if is_scaled:
        store, scale = _correlation(store, array)
    store.spare_bytes = plan.spare_bytes
    mean, constant = moments.shift + moments.offset, (store.diagonal == 0) & is_scaled
    return Covariance(Matrix(store), mean, scale, data.names, data.n_samples, constant)


def _from_covariance(
    X: Any, center: bool, is_scaled: bool, limit: float | None, names: Names
) -> Covariance:
    array, tolerance = as_square(X, "X", limit=limit, allow_complex=False)
    store = checked_symmetric(array, "X", tolerance, names, limit)
    variances, size = store.diagonal, len(array)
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
        store, scale = _correlation(store, np.empty(array.shape))
    if limit is not None:
        held = 0 if np.may_share_memory(store.array, array) else array.nbytes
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
        gaps = survey(data, str(missing), plan.n_threads) if allow_gaps else None
        if gaps is not None:
            # A resample may lack a variable, which is then constant.
            if len(empty := np.flatnonzero(gaps.counts == data.n_samples)) and rows is None:
                raise refusal("X", "has no values at all", empty, names, "drop such columns")
            data.fill = gaps.fill if gaps.n_missing else None
        if missing == "pairwise" and data.fill is not None:
            covariance = _from_pairs(data, plan, center, scale, rows is not None)
        else:
            covariance = _from_data(data, plan, center, scale, data.n_samples - 1, budget)
    return covariance._replace(missing=gaps)


def gram(A: Any, *, normalize: bool, budget: Budget, name: str = "A") -> Matrix:
    """Return AᴴA, with unit columns if ``normalize``. A zero column stays zero."""
    data = open_data(A, name, limit=budget.memory_limit, allow_complex=True)
    plan = make_plan(data, budget)
    with budget.paused():
        data.cut(plan.side)
        return _from_data(data, plan, False, bool(normalize), 1, budget).matrix
