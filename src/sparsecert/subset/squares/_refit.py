"""One support's fit, worked out from the data, with a proved bound below its residual."""

import math
from typing import NamedTuple

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.subset.squares._dependence import DependenceRule, Parts
from sparsecert.subset.squares._regression import StandardForm

_LOOSE = 1e-8  # Tuning: the relative uncertainty that is worth a second pass over the data.
# Tuning: under ``sum_to_one``, a residual this near to 1 gives the objective inaccurately.
_SATURATED = 0.999


class SupportFit(NamedTuple):
    """The best coefficients on some sorted columns, in standard units."""

    columns: np.ndarray
    coefficients: np.ndarray
    residual: float
    loss: float  # The same in the user's units, with the ridge's penalty.
    value: float  # The loss, unless the incumbent puts a criterion here.
    bound: float  # No independent part of the columns has a lower value.
    dependent: np.ndarray  # A small dependent set among the columns, or empty if there is none.
    n_coefficients: int  # As an ``Estimate`` counts them.
    is_needed: np.ndarray  # Whether each column surely adds one to those.


class FactoredColumns(DependenceRule):
    """The sorted columns ``index`` of a standard form. ``R`` is their factor, with the targets'."""

    def __init__(self, regression: StandardForm, index: np.ndarray) -> None:
        self.regression, self.index, self.R = regression, index, regression.factor(index)
        resolution = regression.resolution[index]
        super().__init__(self.R[:, : len(index)], resolution, regression.most_rank)

    def exact_circuit(self, members: np.ndarray) -> tuple[int, ...]:
        return self.regression.prove_circuit(self.index[members])


class _ByTarget(NamedTuple):
    coefficients: np.ndarray
    residual: np.ndarray
    lower: np.ndarray
    is_used: np.ndarray


def sensitivity(triangle: np.ndarray, error: float) -> float:
    """Return θ: errors of this size in the columns change A·x by at most θ‖A·x‖, for every x."""
    if not len(triangle):
        return 0.0
    smallest = np.linalg.svd(triangle, compute_uv=False)[-1] - error
    return error * math.sqrt(len(triangle)) / smallest if smallest > 0 else math.inf


def solve(triangle: np.ndarray, targets: np.ndarray, positive: bool) -> np.ndarray:
    """Return the least squares coefficients of each target on a triangular factor."""
    if not (positive and len(triangle)):
        return np.linalg.solve(triangle, targets)
    from scipy.optimize import nnls

    return np.column_stack([nnls(triangle, c, maxiter=50 * len(triangle))[0] for c in targets.T])


def _lower_bounds(
    triangle: np.ndarray, left: np.ndarray, at_zero: np.ndarray, error: float, e: np.ndarray
) -> np.ndarray:
    """Bound each target's ‖r − AΔ‖² from below, over the Δ that do not fall where ``at_zero``.

    A = [``triangle``; 0] errs by ``error`` a column, and r = ``left`` by e. Let g be Aᴴr,
    with 0 for its negative entries at zero, and v = ‖A⁺ᴴg‖. Then for x = ‖AΔ‖, the computed norm is
    at least √(‖r‖² − v² + (x − v)²), and the true one at most θx + e below that. The least over
    x is √(‖r‖² − v²) √(1 − θ²) − θv − e. The rounding of g adds θ‖r‖ to v.
    """
    theta, norms = sensitivity(triangle, error), np.linalg.norm(left, axis=0)
    if not theta < 0.5:
        return np.zeros_like(norms)
    gradient = triangle.T.conj() @ left[: len(triangle)]
    gradient[at_zero & (gradient.real < 0)] = 0
    v = np.linalg.norm(np.linalg.solve(triangle.T.conj(), gradient), axis=0)
    v = (1 + theta) * v + theta * norms
    roots = np.sqrt(np.maximum(0.0, norms**2 - v**2) * (1 - theta**2)) - theta * v - e
    return np.maximum(0.0, roots) ** 2


def _fit_part(factored: FactoredColumns, basis: np.ndarray, positive: bool) -> _ByTarget:
    """Fit the independent columns at the positions ``basis``."""
    regression, support, R = factored.regression, factored.index, factored.R
    size, width = len(basis), len(support)
    if size < width:
        R = np.asarray(np.linalg.qr(np.hstack([R[:, basis], R[:, width:]]), mode="r"))
    beta = solve(R[:size, :size], R[:size, size:], positive)
    error = regression.observations.factor_error(width)
    left = R[:, size:] - R[:, :size] @ beta
    left_error = error * (1 + np.abs(beta).sum(axis=0))
    coefficients = np.zeros((width, regression.n_targets), regression.dtype)
    coefficients[basis] = beta
    if np.linalg.norm(left_error) > _LOOSE * np.linalg.norm(left):  # Factorise the residual itself.
        R = regression.factor(support, np.hstack([np.eye(width)[:, basis], -coefficients]))
        left = R[:, size:]
        left_error = regression.mixing_error(beta) + error * np.linalg.norm(left, axis=0)
    lower = _lower_bounds(R[:size, :size], left, positive & (beta == 0), error, left_error)
    is_used = np.zeros(width, dtype=bool)
    is_used[basis] = ~regression.is_zero[support[basis]]
    coefficients[~is_used] = 0
    return _ByTarget(coefficients, np.linalg.norm(left, axis=0) ** 2, lower, is_used)


def _fit_span(factored: FactoredColumns, found: Parts) -> _ByTarget:
    """Fit the best independent part, with no constraint on the signs."""
    fits = [_fit_part(factored, part, positive=False) for part in found.parts]
    lower = min((fit.lower for fit in fits), key=np.sum)
    return min(fits, key=lambda fit: fit.residual.sum())._replace(lower=lower * found.is_complete)


def _fit_cone(factored: FactoredColumns, found: Parts) -> _ByTarget:
    """Fit with no negative coefficients.

    The columns' cone is the union of those of their independent parts (Carathéodory), and each
    target may need another. Where they are too many, those that a plain solve uses are fitted, and
    the signs are left out of the bound.
    """
    parts = found.parts
    if not found.is_complete:
        size = len(factored.index)
        used = solve(factored.R[:size, :size], factored.R[:size, size:], positive=True).T
        parts = [factored.basis(np.flatnonzero(each)) for each in np.unique(used > 0, axis=0)]
    fits = [_fit_part(factored, part, positive=True) for part in parts]
    coefficients, residuals, lowers, _ = map(np.array, zip(*fits, strict=True))
    best = coefficients[residuals.argmin(axis=0), :, np.arange(residuals.shape[1])].T
    if not found.is_complete:
        lowers = _fit_span(factored, factored.independent_parts()).lower[None]
    return _ByTarget(best, residuals.min(axis=0), lowers.min(axis=0), np.asarray(best.any(axis=1)))


def refit(regression: StandardForm, columns: np.ndarray) -> SupportFit:
    """Fit sorted columns. Those outside their best independent part get coefficients of zero."""
    factored = FactoredColumns(regression, columns)
    found = factored.independent_parts(by_span=not regression.positive)
    fit = _fit_cone if regression.positive else _fit_span
    coefficients, residuals, lowers, is_used = fit(factored, found)
    residual = float(residuals.sum())
    value = regression.in_user_units(residual) if len(columns) else regression.null_loss
    if regression.sum_to_one and residual > _SATURATED:  # Scale the fit to a sum of one instead.
        if not (coefficients[:, 0] / regression.lengths[columns]).sum():
            coefficients[:] = EPS * np.eye(len(columns), 1)
        weights = coefficients[:, 0] / (coefficients[:, 0] / regression.lengths[columns]).sum()
        value = float(np.linalg.norm(factored.R[:, :-1] @ weights)) ** 2 - regression.unit**2
    bound = min(value, regression.lower_in_user_units(float(lowers.sum())))
    n_coefficients, is_needed = max(0, int(is_used.sum()) - regression.sum_to_one), is_used.copy()
    is_needed[found.involved] = False
    dependent = columns[found.dependent]
    return SupportFit(
        columns, coefficients, residual, value, value, bound, dependent, n_coefficients, is_needed
    )
