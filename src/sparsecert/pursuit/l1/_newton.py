"""Closes basis pursuit's duality gap: the proximal method of multipliers, with Newton steps.

Write the constraint as Bx + e = b with ‖e‖ ≤ σ. From a point (x, e, λ₀), a round with step t solves

    B x(λ) + e(λ) − b + c t (λ − λ₀) = 0,
    x(λ) = x + t Bᴴλ with each magnitude shrunk by t w,    e(λ) = e + t λ projected on the ball,

whose left side is the gradient of a strongly convex function of λ. Its Jacobian involves only the
atoms with x(λ) ≠ 0, so a step is cheap where the answer is sparse. A complex vector counts as a
real one of twice the length.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.linalg
from scipy.optimize import brentq
from scipy.sparse.linalg import LinearOperator, cg

from sparsecert.pursuit._atoms import norm
from sparsecert.pursuit.l1._program import L1Program, Pair

# Tuning: the c above is _DAMPING over ‖tλ₀‖², so that it fades as t grows by _GROWTH a round.
_DAMPING = 1e-3
_NEWTON_STEPS = 30
_GROWTH = 5.0
_CHOLESKY_WORK = 2**32

_Line = tuple[Any, Any]  # A value at the start of a step, and its change over the step.


def newton_rounds(program: L1Program, start: Pair) -> Iterator[Pair]:
    """Yield ever better pairs (x, λ) from a start, until rounding ends the progress."""
    B, costs = program.B, program.costs
    x, dual, e = start.x, start.dual, _project(start.residual, program.sigma)
    t = np.max(program.pull(B.adjoint(program.b)) / costs)  # Then tλ starts on the scale of b.
    while t * norm(dual) * math.sqrt(B.eps) < 1e2:  # x(λ) is a difference of terms of size tλ.
        x, e, dual, n_steps = _round(program, t * costs, x, e, t * dual)
        dual /= t
        yield program.pair(x, dual)
        t *= _GROWTH if n_steps < _NEWTON_STEPS else 1


def _round(
    program: L1Program, threshold: np.ndarray, x0: np.ndarray, e0: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Solve one round's equation for z = tλ. Return x, e, z and the number of Newton steps."""
    B, b, sigma, z = program.B, program.b, program.sigma, start
    damping = _DAMPING / max(1.0, norm(start)) ** 2
    u = x0 + B.adjoint(z)
    for n_steps in range(_NEWTON_STEPS + 1):
        x, e = program.shrink(u, threshold), _project(e0 + z, sigma)
        gradient = B.forward(x) + e - b + damping * (z - start)
        # A long move, along a direction that B nearly loses, must not loosen the tolerance to ‖b‖.
        moved = min(math.hypot(norm(x - x0), norm(e - e0)), 0.1)
        if n_steps == _NEWTON_STEPS or norm(gradient) <= 0.01 * moved + 10 * B.eps * (1 + norm(z)):
            break
        d = _direction(program, u, threshold, e0 + z, damping, gradient)
        du = B.adjoint(d)
        smooth = np.vdot(d, damping * (z - start) - b).real, damping * norm(d) ** 2
        length = _line_search(program, (u, du), (e0 + z, d), threshold, smooth)
        if not length:
            break
        z, u = z + length * d, u + length * du
    return x, e, z, n_steps


def _project(v: np.ndarray, sigma: float) -> np.ndarray:
    size = norm(v)
    return v if size <= sigma else v * (sigma / size)


def _line_search(
    program: L1Program, for_x: _Line, for_e: _Line, threshold: np.ndarray, smooth: _Line
) -> float:
    """Return the best length up to 1, as the root of the slope: values would cancel too much."""
    (u, du), (v, d), (linear, curvature) = for_x, for_e, smooth
    # |u + s du| is convex in s, so an atom that is zero at both ends is zero between them.
    live = np.maximum(program.pull(u), program.pull(u + du)) > threshold
    u, du, threshold = u[live], du[live], threshold[live]

    def slope(s: float) -> float:
        x, e = program.shrink(u + s * du, threshold), _project(v + s * d, program.sigma)
        return (np.vdot(du, x) + np.vdot(d, e)).real + linear + s * curvature

    if not slope(0) < 0:
        return 0.0
    return 1.0 if slope(1) <= 0 else brentq(slope, 0, 1, xtol=1e-300, rtol=1e-3, disp=False)


def _direction(
    program: L1Program,
    u: np.ndarray,
    threshold: np.ndarray,
    v: np.ndarray,
    damping: float,
    gradient: np.ndarray,
) -> np.ndarray:
    """Solve (α I − β v̂v̂ᵀ + B J Bᴴ) d = −gradient, where J is the Jacobian of the shrinkage.

    On an active entry J is 1 along its phase, and ``across`` at right angles to it.
    """
    B, sigma = program.B, program.sigma
    (active,) = np.nonzero(program.pull(u) > threshold)
    phase, across = np.sign(u[active]), 1 - threshold[active] / np.abs(u[active])
    size = norm(v)
    beta = sigma / size if size > sigma else 0.0
    alpha = damping + (1.0 if size < sigma else beta)
    radial = v.view(float) / (size or 1)
    rhs = -gradient.view(float)

    if not B.can_factorise(len(active), work=_CHOLESKY_WORK):
        columns = B.restricted(active)

        def product(d: np.ndarray) -> np.ndarray:
            c = columns.rmatvec(d.view(B.dtype)) * phase.conj()
            c = phase * (c.real + across * (c - c.real))
            return columns.matvec(c).view(float) + alpha * d - beta * (radial @ d) * radial

        hessian = LinearOperator((len(rhs), len(rhs)), product, dtype=float)
        return cg(hessian, rhs, rtol=1e-2, maxiter=500)[0].view(B.dtype)

    rows = B.block(active).T * phase[:, None]
    if B.dtype.kind == "c":
        rows = np.vstack([rows, rows * (1j * np.sqrt(across))[:, None]])
    d, w = _solve_ridge(np.ascontiguousarray(rows).view(float), alpha, np.stack([rhs, radial], 1)).T
    # Sherman and Morrison's formula. The true denominator is at least damping / alpha.
    d = d + w * (beta * (radial @ d) / max(1 - beta * (radial @ w), damping / alpha))
    return d.view(B.dtype)


def _solve_ridge(C: np.ndarray, alpha: float, rhs: np.ndarray) -> np.ndarray:
    """Solve (αI + CᵀC) d = rhs through the smaller of the two Gram matrices."""
    wide = len(C) < len(rhs)
    gram = C @ C.T if wide else C.T @ C
    # Enough to outweigh the Gram matrix's rounding, so that the factorisation cannot fail.
    alpha = max(alpha, 4e-16 * len(gram) * gram.diagonal().max(initial=0))
    gram.flat[:: len(gram) + 1] += alpha
    factor = scipy.linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
    solved = scipy.linalg.cho_solve(factor, C @ rhs if wide else rhs, check_finite=False)
    return (rhs - C.T @ solved) / alpha if wide else solved
