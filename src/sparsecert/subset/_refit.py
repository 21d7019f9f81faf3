"""One support's fit, worked out from the data, with a proved bound below its residual."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsecert.subset._observations import triangular_factor
from sparsecert.subset._regression import Regression

# Tuning: the relative uncertainty that is worth a second pass, and the least weight that suggests a
# column's part in a dependence.
_LOOSE, _LEAST_WEIGHT = 1e-8, 1e-7
# Tuning: the most members of a circuit, and bases of a support, that are worth finding.
_LONGEST_CIRCUIT, _MOST_BASES = 24, 64
# Tuning: under ``sum_to_one`` a residual this near to 1 keeps few of the objective's digits.
_SATURATED = 0.999


class Fit(NamedTuple):
    """A sorted support and its coefficients, in standard units.

    They attain ``value``, which is ``objective`` in the user's units, and no coefficients get below
    ``lower``. ``circuit`` is a minimal dependent part of the support, or empty if none was found.
    """

    support: np.ndarray
    coefficients: np.ndarray
    value: float
    objective: float
    lower: float
    circuit: np.ndarray


class _ByTarget(NamedTuple):
    coefficients: np.ndarray
    value: np.ndarray
    lower: np.ndarray


def independent_columns(columns: np.ndarray, resolution: np.ndarray) -> np.ndarray:
    """Return the sorted positions of a basis, whose span has the others to their resolution."""
    scaled = columns / resolution
    if len(scaled) >= len(resolution) > 0 and np.linalg.svd(scaled, compute_uv=False)[-1] > 1:
        return np.arange(len(resolution))
    from scipy.linalg import qr

    R, order = qr(scaled, mode="r", pivoting=True)
    return np.sort(order[: np.count_nonzero(np.abs(R.diagonal()) > 1)])


def is_dependent(columns: np.ndarray, resolution: np.ndarray, members: np.ndarray) -> bool:
    """Whether the columns at ``members`` are dependent, to their resolution."""
    return len(independent_columns(columns[:, members], resolution[members])) < len(members)


def dependences(
    columns: np.ndarray, resolution: np.ndarray, basis: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield, for each column outside a basis, the members of the basis that it needs and itself."""
    others = np.setdiff1d(np.arange(len(resolution)), basis)
    weights = np.linalg.lstsq(columns[:, basis], columns[:, others], rcond=0)[0]
    for j, weight in zip(others, weights.T, strict=True):
        members = np.append(basis[np.abs(weight) > _LEAST_WEIGHT], j)
        is_enough = len(members) > len(basis) or is_dependent(columns, resolution, members)
        yield members if is_enough else np.append(basis, j)


def find_circuit(columns: np.ndarray, resolution: np.ndarray) -> np.ndarray:
    """Return a minimal dependent set among dependent columns, or nothing if it would be long."""
    members = np.arange(len(resolution))
    if len(members) > _LONGEST_CIRCUIT:
        basis = independent_columns(columns, resolution)
        members = np.sort(next(dependences(columns, resolution, basis)))
        if len(members) > _LONGEST_CIRCUIT or not is_dependent(columns, resolution, members):
            return members[:0]
    for j in members:
        if is_dependent(columns, resolution, others := members[members != j]):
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


def _lower_bounds(
    triangle: np.ndarray, left: np.ndarray, at_zero: np.ndarray, error: float, blur: np.ndarray
) -> np.ndarray:
    """Bound each target's ‖r − AΔ‖² from below, over the Δ that do not fall where ``at_zero``.

    A = [``triangle``; 0] errs by ``error`` a column, and r = ``left`` by ``blur``. Let g be Aᴴr,
    with 0 for its negative entries at zero, and v = ‖A⁺ᴴg‖. Then for x = ‖AΔ‖, the computed norm is
    at least √(‖r‖² − v² + (x − v)²), and the true one at most θx + blur below that. The least over
    x is √(‖r‖² − v²) √(1 − θ²) − θv − blur. The rounding of g adds θ‖r‖ to v.
    """
    theta, norms = sensitivity(triangle, error), np.linalg.norm(left, axis=0)
    if not theta < 0.5:
        return np.zeros_like(norms)
    gradient = triangle.T.conj() @ left[: len(triangle)]
    gradient[at_zero & (gradient.real < 0)] = 0
    v = np.linalg.norm(np.linalg.solve(triangle.T.conj(), gradient), axis=0)
    v = (1 + theta) * v + theta * norms
    roots = np.sqrt(np.maximum(0.0, norms**2 - v**2) * (1 - theta**2)) - theta * v - blur
    return np.maximum(0.0, roots) ** 2


def _fit_basis(
    regression: Regression, support: np.ndarray, R: np.ndarray, basis: np.ndarray, positive: bool
) -> _ByTarget:
    """Fit the independent members ``basis`` of a support whose factor is R."""
    size, width = len(basis), len(support)
    if size < width:
        R = triangular_factor(np.hstack([R[:, basis], R[:, width:]]))
    beta, error = _solve(R, size, positive), regression.factor_error(width)
    left = R[:, size:] - R[:, :size] @ beta
    blur = error * (1 + np.abs(beta).sum(axis=0))
    coefficients = np.zeros((width, regression.n_targets), regression.dtype)
    coefficients[basis] = beta
    if np.linalg.norm(blur) > _LOOSE * np.linalg.norm(left):  # Factorise the residual instead.
        R = regression.factor(support, np.hstack([np.eye(width)[:, basis], -coefficients]))
        left = R[:, size:]
        blur = regression.mixing_error(beta) + error * np.linalg.norm(left, axis=0)
    lower = _lower_bounds(R[:size, :size], left, positive & (beta == 0), error, blur)
    return _ByTarget(coefficients, np.linalg.norm(left, axis=0) ** 2, lower)


def _bases(columns: np.ndarray, resolution: np.ndarray) -> set[tuple[int, ...]]:
    """Return independent sets that between them contain every other, or none if they are many."""
    bases: set[tuple[int, ...]] = set()
    sets = {tuple(range(len(resolution)))}
    while sets:
        fewer: set[tuple[int, ...]] = set()
        for members in sets:
            at = np.array(members, np.intp)
            if not is_dependent(columns, resolution, at):
                bases.add(members)
                continue
            circuit = find_circuit(columns[:, at], resolution[at])
            fewer |= {members[:j] + members[j + 1 :] for j in circuit}
            if not len(circuit) or len(fewer) > _MOST_BASES:
                return set()
        sets = fewer
    return bases


def _fit_cone(
    regression: Regression, support: np.ndarray, R: np.ndarray, basis: np.ndarray
) -> _ByTarget:
    """Fit a dependent support with no negative coefficients.

    Its cone is the union of those of its independent sets (Carathéodory), and each target may need
    another. Where they are too many, those that a plain solve uses are fitted, and the signs are
    left out of the bound.
    """
    width, resolution = len(support), regression.resolution[support]
    bases = _bases(R[:, :width], resolution)
    if not (has_few := bool(bases)):
        used = map(np.flatnonzero, _solve(R, width, positive=True).T)
        bases = {tuple(at[independent_columns(R[:, at], resolution[at])]) for at in used}
    fits = [_fit_basis(regression, support, R, np.array(at, np.intp), True) for at in sorted(bases)]
    coefficients, values, lowers = map(np.array, zip(*fits, strict=True))
    best = coefficients[values.argmin(axis=0), :, np.arange(regression.n_targets)].T
    lower = (
        lowers.min(axis=0) if has_few else _fit_basis(regression, support, R, basis, False).lower
    )
    return _ByTarget(best, values.min(axis=0), lower)


def refit(regression: Regression, support: np.ndarray) -> Fit:
    """Fit a sorted support. A member that the others make redundant gets a coefficient of zero."""
    R = regression.factor(support)
    columns, resolution = R[:, : len(support)], regression.resolution[support]
    basis, circuit = independent_columns(columns, resolution), support[:0]
    if len(basis) < len(support):
        circuit = support[find_circuit(columns, resolution)]
    if len(basis) < len(support) and regression.positive:
        coefficients, values, lowers = _fit_cone(regression, support, R, basis)
    else:
        coefficients, values, lowers = _fit_basis(
            regression, support, R, basis, regression.positive
        )
    value = float(values.sum())
    objective = regression.in_user_units(value)
    if regression.sum_to_one and value > _SATURATED:  # Scale the fit to a sum of one instead.
        weights = coefficients[:, 0] / (coefficients[:, 0] / regression.lengths[support]).sum()
        objective = float(np.linalg.norm(columns @ weights)) ** 2 - regression.unit**2
    return Fit(support, coefficients, value, objective, float(lowers.sum()), circuit)
