"""One support's fit, worked out from the data, with a proved bound below its residual."""

import math
from typing import NamedTuple

import numpy as np

from sparsecert.subset._regression import Regression

# Tuning: the relative uncertainty that is worth a second pass, and the most members beyond its rank
# that a support may have for its non-negative fit to be bounded.
_LOOSE, _MOST_REDUNDANT = 1e-8, 3


class Fit(NamedTuple):
    """A sorted support and its coefficients, in standard units.

    They attain ``value``, and no coefficients get below ``lower``. ``circuit`` is a minimal
    dependent part of the support, and empty if there is none.
    """

    support: np.ndarray
    coefficients: np.ndarray
    value: float
    lower: float
    circuit: np.ndarray


def independent_columns(columns: np.ndarray, resolution: np.ndarray) -> np.ndarray:
    """Return the sorted positions of a basis, whose span has the others to their resolution."""
    scaled = columns / resolution
    if len(scaled) >= len(resolution) > 0 and np.linalg.svd(scaled, compute_uv=False)[-1] > 1:
        return np.arange(len(resolution))
    from scipy.linalg import qr

    R, order = qr(scaled, mode="r", pivoting=True)
    return np.sort(order[: np.count_nonzero(np.abs(R.diagonal()) > 1)])


def find_circuit(columns: np.ndarray, resolution: np.ndarray) -> np.ndarray:
    """Return the positions of a minimal dependent set among dependent columns."""
    members = np.arange(len(resolution))
    for j in range(len(resolution)):
        others = members[members != j]
        if len(independent_columns(columns[:, others], resolution[others])) < len(others):
            members = others
    return members


def sensitivity(triangle: np.ndarray, error: float) -> float:
    """Return θ: errors of this size in the columns change A·x by at most θ‖A·x‖, for every x."""
    if not len(triangle):
        return 0.0
    smallest = np.linalg.svd(triangle, compute_uv=False)[-1] - error
    return error * math.sqrt(len(triangle)) / smallest if smallest > 0 else math.inf


def _solve(R: np.ndarray, size: int, positive: bool) -> np.ndarray:
    """Return the least squares coefficients of R's last columns on its first ``size``."""
    if not positive or size == 0:
        return np.linalg.solve(R[:size, :size], R[:size, size:])
    from scipy.optimize import nnls

    return np.column_stack(
        [nnls(R[:size, :size], c, maxiter=50 * size)[0] for c in R[:size, size:].T]
    )


def _lower_bound(
    triangle: np.ndarray, left: np.ndarray, at_zero: np.ndarray, error: float, blur: float
) -> float:
    """Bound ‖r − AΔ‖² from below, over the changes Δ that do not fall where ``at_zero``.

    A = [``triangle``; 0] errs by ``error`` a column, and r = ``left`` by ``blur``. Let g be Aᴴr,
    with 0 for its negative entries at zero, and v = ‖A⁺ᴴg‖. Then for x = ‖AΔ‖, the computed norm is
    at least √(‖r‖² − v² + (x − v)²), and the true one at most θx + blur below that. The least over
    x is √(‖r‖² − v²) √(1 − θ²) − θv − blur. The rounding of g adds θ‖r‖ to v.
    """
    theta, norm = sensitivity(triangle, error), float(np.linalg.norm(left))
    if not theta < 0.5:
        return 0.0
    gradient = triangle.T.conj() @ left[: len(triangle)]
    gradient[at_zero & (gradient.real < 0)] = 0
    v = (1 + theta) * np.linalg.norm(np.linalg.solve(triangle.T.conj(), gradient)) + theta * norm
    root = math.sqrt(max(0.0, norm**2 - v**2) * (1 - theta**2)) - theta * v - blur
    return max(0.0, root) ** 2


def _fit_basis(
    regression: Regression, support: np.ndarray, R: np.ndarray, basis: np.ndarray, positive: bool
) -> Fit:
    """Fit the independent members ``basis`` of a support whose factor is R."""
    size, width, targets = len(basis), len(support), np.arange(len(support), R.shape[1])
    if size < width:
        R = np.linalg.qr(R[:, np.append(basis, targets)], mode="r")
    beta, error = _solve(R, size, positive), regression.factor_error(width)
    left = R[:, size:] - R[:, :size] @ beta
    blur = error * float(np.linalg.norm(1 + np.abs(beta).sum(axis=0)))
    coefficients = np.zeros((width, len(targets)), regression.dtype)
    coefficients[basis] = beta
    if blur > _LOOSE * np.linalg.norm(left):  # Form the residual first, and factorise that.
        mix = np.eye(width + len(targets), dtype=regression.dtype)[:, np.append(basis, targets)]
        mix[:width, size:] = -coefficients
        R = regression.factor(support, mix)
        left = R[:, size:]
        blur = float(np.linalg.norm(regression.mixing_error(beta)) + error * np.linalg.norm(left))
    lower = _lower_bound(R[:size, :size], left, positive & (beta == 0), error, blur)
    return Fit(support, coefficients, float(np.linalg.norm(left)) ** 2, lower, support[:0])


def _bases(
    columns: np.ndarray, resolution: np.ndarray, members: np.ndarray
) -> set[tuple[int, ...]]:
    """Return independent sets among ``members`` that between them contain every other."""
    some = columns[:, members], resolution[members]
    if len(independent_columns(*some)) == len(members):
        return {tuple(members.tolist())}
    fewer = (np.delete(members, j) for j in find_circuit(*some))
    return set().union(*(_bases(columns, resolution, rest) for rest in fewer))


def refit(regression: Regression, support: np.ndarray) -> Fit:
    """Fit a sorted support. A member that the others make redundant gets a coefficient of zero."""
    R = regression.factor(support)
    columns, resolution = R[:, : len(support)], regression.resolution[support]
    basis = independent_columns(columns, resolution)
    fit = _fit_basis(regression, support, R, basis, regression.positive)
    if len(basis) == len(support):
        return fit
    circuit = support[find_circuit(columns, resolution)]
    if not regression.positive:
        return fit._replace(circuit=circuit)
    # A cone is the union of those of its independent sets (Carathéodory), not that of one basis.
    if len(support) - len(basis) > _MOST_REDUNDANT:
        unsigned = _fit_basis(regression, support, R, basis, False)
        return fit._replace(lower=unsigned.lower, circuit=circuit)
    bases = sorted(_bases(columns, resolution, np.arange(len(support))))
    fits = [_fit_basis(regression, support, R, np.array(each, np.intp), True) for each in bases]
    best = min(fits, key=lambda each: each.value)
    return best._replace(lower=min(each.lower for each in fits), circuit=circuit)
