"""One basis pursuit problem, and how to move a point until it meets the limit.

With B the scaled columns, b = y/‖y‖ and σ the limit on that scale, the problem and its dual are

    min Σ w_j |x_j|  with ‖b − Bx‖ ≤ σ,        max Re⟨b, λ⟩ − σ‖λ‖  with |Bᴴλ| ≤ w.

Requiring x ≥ 0 leaves one side of the dual's constraint: Bᵀλ ≤ w.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from sparsecert.pursuit._atoms import norm
from sparsecert.pursuit._rules import EXACT_FIT_EPS
from sparsecert.pursuit._unit_atoms import UnitAtoms, largest

# Tuning: the fits for non-negative coefficients, where their steps are limited too.
_QUICK_FITS = 3


class Point(NamedTuple):
    x: np.ndarray
    residual: np.ndarray


class Pair(NamedTuple):
    """A primal and a dual point, with their products."""

    x: np.ndarray
    dual: np.ndarray
    residual: np.ndarray
    correlations: np.ndarray


class L1Program(NamedTuple):
    B: UnitAtoms
    b: np.ndarray
    sigma: float
    weights: np.ndarray
    positive: bool

    @property
    def eps(self) -> float:
        """The precision of the operator or of the coefficients, whichever is worse."""
        return max(self.B.eps, self.B.problem.eps)

    @property
    def costs(self) -> np.ndarray:
        """The weights, with infinity for each column that must stay out."""
        return np.where(self.B.usable, self.weights, np.inf)

    def pull(self, u: np.ndarray) -> np.ndarray:
        """Return how far each entry reaches in a direction that a coefficient may take."""
        return np.maximum(u, 0) if self.positive else np.abs(u)

    def shrink(self, u: np.ndarray, threshold: np.ndarray) -> np.ndarray:
        """Return the x that minimises Σ threshold_j |x_j| + ‖x − u‖² / 2."""
        return np.sign(u) * np.maximum(self.pull(u) - threshold, 0)

    def residual(self, x: np.ndarray) -> np.ndarray:
        return self.b - self.B.forward(x)

    def pair(self, x: np.ndarray, dual: np.ndarray) -> Pair:
        return Pair(x, dual, self.residual(x), self.B.adjoint(dual))


def restore(
    program: L1Program, x: np.ndarray, support: np.ndarray, max_steps: int | None = None
) -> Point:
    """Move x on ``support`` to the limit, or as near as a fit in ``max_steps`` steps gets."""
    start = Point(x, program.residual(x))
    return _go_to_limit(program, start, _fit(program, start, support, max_steps)[0])


def restore_by_growing(program: L1Program, x: np.ndarray) -> tuple[Point, bool]:
    """Move x to the limit, adding the atoms nearest to the residual, more each time, as needed.

    Also return whether the problem was proved infeasible.
    """
    B = program.B
    start = Point(x, program.residual(x))
    end, support = _fit(program, start, np.flatnonzero(x))
    # Proof: rounding leaves about √m eps in the correlation of two orthogonal unit vectors.
    noise = 4 * B.eps * math.sqrt(len(program.b) + 8)
    n_added = 1
    while (distance := norm(end.residual)) > max(program.sigma, EXACT_FIT_EPS / 2 * program.eps):
        scores = program.pull(B.adjoint(end.residual / distance))
        if scores.max() <= noise:
            # Farkas's lemma: b lies beyond the limit along a residual that no column pulls on.
            margin = np.vdot(program.b, end.residual).real / distance - program.sigma
            slack = max(noise, program.eps) * np.abs(end.x).sum()
            return end, bool(margin > EXACT_FIT_EPS * program.eps + slack)
        scores[support] = 0
        added = largest(scores * (scores > noise) * B.usable, n_added, B.eps)
        if not len(added):
            break
        # A signed fit starts afresh, so that a poor support leaves no large terms behind.
        end, support = _fit(program, end if program.positive else start, np.union1d(support, added))
        if program.positive and norm(end.residual) >= distance:
            break
        n_added = min(2 * n_added, len(x))
    return _go_to_limit(program, start, end), False


def _target(program: L1Program, x: np.ndarray) -> float:
    """Return the residual to aim for, so that x still meets the limit once it is rounded."""
    return program.sigma - min(4 * program.eps * (1 + norm(x)), 2 * math.sqrt(program.eps))


def _fit(
    program: L1Program, start: Point, support: np.ndarray, max_steps: int | None = None
) -> tuple[Point, np.ndarray]:
    """Return the least-squares point on ``support``, or one within the limit, and its support."""
    B = program.B
    goal = max(_target(program, 2 * start.x), B.eps)
    for n_fits in itertools.count(1):
        passes = 1 if max_steps else 2
        change, rest = B.fit(support, start.residual, goal=goal, max_steps=max_steps, passes=passes)
        end = Point(start.x + B.scatter(support, change), rest)
        if not program.positive or end.x.min() >= 0:
            break
        start, blocked = _stay_positive(program, start, end)
        support = support[~blocked[support]]
        if max_steps and n_fits == _QUICK_FITS:
            return start, support
    return end, support


def _stay_positive(program: L1Program, start: Point, end: Point) -> tuple[Point, np.ndarray]:
    """Return a point x ≥ 0 that fits no worse than ``start``, and the entries that fell to 0.

    Clipping ``end`` drops many at once. If that fits worse, stop where the first one reaches zero,
    as Lawson and Hanson do.
    """
    negative, clipped = end.x < 0, np.maximum(end.x, 0)
    residual = program.residual(clipped)
    if norm(residual) < norm(start.residual):
        return Point(clipped, residual), negative
    reach = np.ones(len(clipped))
    reach[negative] = start.x[negative] / (start.x - end.x)[negative]
    blocked = negative & (reach == reach.min())
    x, residual = _between(start, end, reach.min())
    return Point(np.maximum(x, 0) * ~blocked, residual), blocked


def _go_to_limit(program: L1Program, start: Point, end: Point) -> Point:
    """Return the point where the line from ``end`` through ``start`` leaves the limit."""
    distance, target = norm(end.residual), _target(program, end.x)
    if distance >= target:
        return end
    away = start.residual - end.residual
    # The larger root t of ‖end.residual + t away‖ = target, and at most 2.
    room, along = (target - distance) * (target + distance), np.vdot(end.residual, away).real
    t = room / max(along + math.sqrt(along**2 + room * norm(away) ** 2), room / 2)
    point = _between(end, start, t)
    return start if program.positive and point.x.min() < 0 else point


def _between(first: Point, second: Point, share: float) -> Point:
    return Point(*(a + share * (b - a) for a, b in zip(first, second, strict=True)))
