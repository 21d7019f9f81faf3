"""The dual bound of a fit, with its infeasibility and its rounding charged for.

For a sample with half-deviance ℓ and any mean q, ℓ(η′) ≥ ℓ(η) + (q − y)(η′ − η) − KL(q ‖ μ(η)) at
every η′. A step Δ gives u = XΔ and the dual point q = μ + v·u, at which s = XᵀW(y − q) = g − HΔ:

    deviance(β′) ≥ deviance(β) − 2 Σ w KL − 2 sᵀ(β′ − β).

That is a bound once s is 0 on the plain columns whose coefficients are free.
"""

import math

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import ANY_ORDER, SUBROUTINE
from sparsecert.subset.likelihood.kernels import _workspace as at
from sparsecert.subset.likelihood.kernels._passes import combine
from sparsecert.subset.likelihood.kernels._workspace import FitSpace, Totals, dot

FAMILY_ERROR = 1e-12  # Proof: the most relative error in a family's terms for one sample.


@kernel(fastmath=ANY_ORDER, **SUBROUTINE)
def _divergence(space: FitSpace, margin: float) -> float:
    """Bound 2 Σ w KL(μ + v·u ‖ μ), or return infinity if moving u by ``margin`` could leave range.

    With the skew a and b = 1 − a, q is in range for au ≥ −1 and bu ≤ 1. There log(1 + t) is at most
    t(6 + t)/(6 + 4t), so 2 KL ≤ v u² [a (3 + au)/(3 + 2au) + b (3 − bu)/(3 − 2bu)].
    """
    rows = space.by_sample
    shift, variance, skew = rows[at.SHIFT], rows[at.VARIANCE], rows[at.SKEW]
    total, n_outside, limit = 0.0, 0, 1 - margin
    for i in range(len(shift)):
        u, a, b = shift[i] if variance[i] > 0.0 else 0.0, skew[i], 1 - skew[i]
        is_inside = (-a * u < limit) & (b * u < limit)
        n_outside += not is_inside
        u = u if is_inside else 0.0
        left, right = 3 + 2 * a * u, 3 - 2 * b * u
        ratio = (a * (3 + a * u) * right + b * (3 - b * u) * left) / (left * right)
        total += variance[i] * u * u * ratio
    return np.inf if n_outside else total


@kernel(_nrt=False)
def dual_bound(space: FitSpace, point: Totals, trace: float, step: np.ndarray) -> float:
    """Return a bound for all coefficients that are 0 at the DROPPED positions, or 0 if it has none.

    Any ``step`` is safe. A position cannot be dropped if two relations need it, or if a replaced
    column may hold some of it.
    """
    size, n_samples, by_column = len(step), space.samples.columns.shape[1], space.by_column
    beta, roots, scales = by_column[at.BETA], by_column[at.ROOT], by_column[at.SCALE]
    blur, slopes, errors = by_column[at.BLUR], by_column[at.VECTOR], by_column[at.OTHER]
    index, is_dropped = space.marks[at.INDEX], space.marks[at.DROPPED]
    weight, is_mixed = math.sqrt(point.variances), space.marks[at.SLOT, :size].any()

    # Proof: H_jk and its factorisation err by at most gamma · √(H_jj H_kk).
    gamma = FAMILY_ERROR + (at.TILE + n_samples / at.TILE + 4 * size) * EPS
    blurring = span = reach = 0.0
    for j in range(size):
        if blur[j] > 0.0 and (scales[j] > 0.0 or step[j] != 0.0):
            blurring = max(blurring, 3 * blur[j] * weight / (roots[j] + 1e-100))
        span += abs(step[j]) * roots[j]
        reach += abs(step[j]) * math.sqrt(by_column[at.REACH, j])
    gamma += blurring
    if not 8 * size * gamma * max(trace, 1.0) < 1:  # Else 2 · trace bounds the inverse's norm.
        return 0.0

    # A further step cancels s exactly. It moves u by `correction` in the norm of the variances, and
    # each sample's u by at most `margin`.
    infeasibility = leverage = 0.0
    for j in range(size):
        slopes[j] = by_column[at.GRADIENT, j] - dot(step, space.matrices[at.HESSIAN, j])
        summed = by_column[at.MAGNITUDE, j] + roots[j] * span
        errors[j] = gamma * summed + blur[j] * point.residuals
        if space.samples.ridges[index[j]] == 0.0 and scales[j] > 0.0:
            leverage += by_column[at.REACH, j] / roots[j] ** 2
            infeasibility += ((abs(slopes[j]) + errors[j]) / roots[j]) ** 2 * (is_dropped[j] == 0)
        n_relations, mix = space.marks[at.INVOLVED, j], space.matrices[at.MIX, j, j + 1 : size]
        if is_dropped[j] and (n_relations > 1 or (is_mixed and (n_relations > 0 or mix.any()))):
            return 0.0
        if scales[j] == 0.0 and not is_dropped[j]:
            # Its s is a combination of others', so one dropped member takes up what the rest lose.
            relation, lost, taker = space.matrices[at.FACTOR, j], 0.0, 0.0
            for k in range(j + 1):
                lost += 0.0 if is_dropped[k] else abs(relation[k]) * (abs(slopes[k]) + errors[k])
                taker = max(taker, abs(relation[k]) * roots[k]) if is_dropped[k] else taker
            infeasibility += (lost / taker) ** 2 if taker else 0.0
    correction = math.sqrt(2 * trace * infeasibility)
    margin = correction * math.sqrt(2 * trace * leverage) + gamma * (1 + 2 * reach)
    correction += gamma * span
    combine(space, step, space.by_sample[at.SHIFT])
    divergence = _divergence(space, margin)
    if not divergence < np.inf:
        return 0.0

    # Proof: the bound on 2 KL is at least v u² / 2, and its slope is at most 7 v |u|.
    moved = math.sqrt(2 * divergence) + correction
    gains = point.kept_loss
    charges = divergence + 7 * correction * moved + 8 * EPS * point.residuals
    for j in range(size):
        ridge, error = space.samples.ridges[index[j]], errors[j] + roots[j] * correction
        if is_dropped[j]:
            gains += max(2 * beta[j] * slopes[j], 0.0)
            charges += max(-2 * beta[j] * slopes[j], 0.0) + 2 * abs(beta[j]) * error
        elif ridge > 0.0:  # The least of ridge · β′² − 2 s (β′ − β).
            pull = ridge * beta[j]
            gains += pull * beta[j]
            charges += (abs(slopes[j] - pull) + error + EPS * abs(pull)) ** 2 / ridge
        # The computed η differs from Xβ, and the bound's slope in η is W(y − q).
        rounded = (size + 4) * EPS * (by_column[at.MAGNITUDE, j] + roots[j] * moved)
        charges += 2 * abs(beta[j]) * (rounded + blur[j] * (point.residuals + weight * moved))
    bound = gains - charges - (gamma + n_samples * EPS) * (gains + charges)
    return bound if bound > 0.0 else 0.0
