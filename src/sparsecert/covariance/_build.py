"""The covariance or Gram matrix of the user's input."""

from typing import Any, NamedTuple

import numpy as np

from sparsecert._budget import Budget
from sparsecert._checks import EPS
from sparsecert._errors import phrase
from sparsecert._inputs import as_numbers, check_finite, column_names
from sparsecert._memory import default_room, require_memory
from sparsecert._variables import Columns, Names
from sparsecert.covariance._dense import Dense, as_square, blur_of, checked_symmetric, strips
from sparsecert.covariance._matrix import Matrix
from sparsecert.covariance._tiled import Tiled
from sparsecert.covariance.passes._moments import Moments, measure, refusal
from sparsecert.covariance.passes._open import open_data
from sparsecert.covariance.passes._plan import make_plan
from sparsecert.covariance.passes._product import Product
from sparsecert.covariance.passes._samples import Samples
from sparsecert.covariance.passes._terms import TINY


class Covariance(NamedTuple):
    """The covariance of (X − mean) / scale, with the divisor n − 1.

    ``constant`` marks the columns that could not be standardised. Their rows are zero.
    ``assumed`` says which of "mean" and "scale" scoring needs and a given matrix does not tell.
    """

    matrix: Matrix
    mean: np.ndarray
    scale: np.ndarray
    names: Names
    n_samples: int | None
    constant: np.ndarray
    assumed: tuple[str, ...] = ()

    @property
    def trace(self) -> float:
        return float(self.matrix.diagonal.sum())

    def in_units(self, mean: Any, scale: Any) -> "Covariance":
        """Record that a given matrix is that of (samples − mean) / scale, where those are known."""
        given = {name: v for name, v in (("mean", mean), ("scale", scale)) if v is not None}
        if given and self.n_samples is not None:
            raise ValueError("mean and scale describe a precomputed covariance; leave them out.")
        units = {name: self._per_variable(value, name) for name, value in given.items()}
        if "scale" in units and not (units["scale"] > 0).all():
            raise ValueError("scale must be positive; pass 1 for a variable that is constant.")
        return self._replace(
            mean=units.get("mean", self.mean),
            scale=units.get("scale", 1.0) * self.scale,
            assumed=tuple(name for name in self.assumed if name not in given),
        )

    def _per_variable(self, given: Any, name: str) -> np.ndarray:
        size = self.matrix.size
        values = as_numbers(given, name, (0, 1), allow_complex=False).astype(float)
        if self.names and hasattr(given, "keys"):
            labels = Columns(len(values), tuple(given.keys()), name)
            values = values[[labels.find_name(label, "X") for label in self.names]]
        if values.shape not in ((), (size,)):
            raise ValueError(f"{name} has {len(values)} entries; pass one for each of {size}.")
        check_finite(values := np.broadcast_to(values, size), name)
        return values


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
    data: Samples, center: bool, is_scaled: bool, divisor: int, budget: Budget
) -> Covariance:
    plan = make_plan(data, budget)
    with budget.paused():
        data.cut(plan.side)
        moments = measure(data, center, plan.n_threads)
        usable = _usable_columns(data, moments, is_scaled)
        spread = np.sqrt(moments.centred_squares(data.n_samples) / divisor)
        scale = np.where(usable & is_scaled, spread, 1.0)
        weight = usable / (scale * np.sqrt(divisor))
        product = Product(data, moments, weight, is_scaled, plan.n_threads)
        matrix = Matrix(Tiled(product, plan, budget))
        if plan.form:
            array = product.block(np.arange(data.size), budget.progress)
            spare = plan.spare_bytes
            matrix = Matrix(Dense(array, product.blur, semidefinite=True, spare_bytes=spare))
    mean = moments.shift + moments.offset
    return Covariance(matrix, mean, scale, data.names, data.n_samples, ~usable & is_scaled)


def _correlation(array: np.ndarray, scale: np.ndarray, usable: np.ndarray) -> Dense:
    result = np.empty_like(array)
    for part in strips(len(array)):
        result[part] = array[part] / np.outer(scale[part], scale) * np.outer(usable[part], usable)
    np.fill_diagonal(result, usable)
    return Dense(result, blur_of(result, 4 * EPS))


def _from_covariance(X: Any, center: bool, is_scaled: bool, limit: float | None) -> Covariance:
    names = column_names(X)
    array, tolerance = as_square(X, "X", limit=limit, allow_complex=False)
    array, blur = checked_symmetric(array, "X", tolerance, names, limit)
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
        store = Dense(array, blur)
    if limit is not None:
        held = array.nbytes * (is_scaled or blur is not None)
        store.spare_bytes = max(0.0, default_room(array.nbytes, limit) - held)
    is_correlation = np.allclose(variances[variances > 0], 1, atol=0.01)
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
) -> Covariance:
    """Check X and return its covariance, formed only if that is faster and fits.

    ``rows`` are the sorted positions of the samples to use, if not all. With ``scale`` but not
    ``center``, the scale is the root mean square, so that the diagonal is still 1.
    """
    if precomputed:
        return _from_covariance(X, bool(center), bool(scale), budget.memory_limit)
    data = open_data(X, "X", rows=rows, limit=budget.memory_limit)
    if data.n_samples < 2:
        raise ValueError(phrase("{X} has 1 sample, which gives no variance; pass at least 2 rows."))
    return _from_data(data, bool(center), bool(scale), data.n_samples - 1, budget)


def gram(A: Any, *, normalize: bool, budget: Budget) -> Matrix:
    """Return AᴴA, with unit columns if ``normalize``. A zero column stays zero."""
    data = open_data(A, "A", limit=budget.memory_limit, allow_complex=True)
    return _from_data(data, False, bool(normalize), 1, budget).matrix
