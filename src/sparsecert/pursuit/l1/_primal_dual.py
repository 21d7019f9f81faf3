"""Chambolle and Pock's primal-dual iteration, at one product each way for a step.

With L the norm of B, a primal step τ and a dual step s = 1 / (τL²),

    x⁺ = x + τ Bᴴλ with each magnitude shrunk by τ w,
    λ⁺ = λ + s (b − B(2x⁺ − x)) with its length shrunk by s σ.

Alone, these steps circle the optimum. So they come in runs, and the k-th of a run is averaged with
the run's start, in the ratio k to 1 (Halpern's iteration). Neither τ nor L is known at first, and
both are learnt from the steps themselves.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsecert.pursuit._atoms import norm
from sparsecert.pursuit.l1._program import L1Program

# Tuning: each step is taken this many times over (more than 2 diverges), and L is kept this far
# above the largest stretch that was met.
_RELAXATION = 1.9
_HEADROOM = 1.02
# Tuning: a run ends once its steps have shrunk to this share, or it is this share of all the steps.
_RUN_SHRINKAGE = 0.2
_RUN_SHARE = 0.36
# Tuning: how fast the averaging fades where shrinking λ damps the circling by itself.
_FADING = 10


class Pair(NamedTuple):
    """A primal and a dual point, with their products."""

    x: np.ndarray
    dual: np.ndarray
    residual: np.ndarray
    correlations: np.ndarray


class PrimalDual:
    """Yields the pair after each step, from x = 0. Some usable column must pull on b."""

    def __init__(self, program: L1Program) -> None:
        self._program, self._costs = program, program.costs
        b, correlations = program.b, program.B.adjoint(program.b)
        pulls = program.pull(correlations) / self._costs
        top = pulls.max()
        self._start = Pair(np.zeros_like(correlations), b / top, b, correlations / top)
        self._stretch = max(1.0, norm(correlations))  # L, from below.
        self._ratio = pulls.mean() / self._stretch  # τL.
        self._n_steps = 0

    def __iter__(self) -> Iterator[Pair]:
        start = self._start
        while True:
            for end in self._run(start):
                yield end
            self._balance(norm(end.x - start.x), norm(end.dual - start.dual))
            start = end

    def _run(self, start: Pair) -> Iterator[Pair]:
        now = start
        for k in itertools.count(1):
            new, damping = self._step(now)
            yield new
            length = self._measure(now, new)
            if k == 1:
                enough = _RUN_SHRINKAGE * length
            elif length < enough or k >= max(6, _RUN_SHARE * self._n_steps):
                return
            share = math.exp(-_FADING * k * damping) / (k + 1)
            weights = (1 - share) * (1 - _RELAXATION), (1 - share) * _RELAXATION, share
            now = Pair(*(np.dot(weights, parts) for parts in zip(now, new, start, strict=True)))

    def _step(self, now: Pair) -> tuple[Pair, float]:
        """Return the next pair, and the share by which λ was shrunk."""
        program = self._program
        tau, s = self._ratio / self._stretch, 1 / (self._ratio * self._stretch)
        x = program.shrink(now.x + tau * now.correlations, tau * self._costs)
        residual = program.residual(x)
        dual = now.dual + s * (2 * residual - now.residual)
        damping = min(1.0, s * program.sigma / (norm(dual) or 1))
        dual *= 1 - damping
        self._n_steps += 1
        return Pair(x, dual, residual, program.B.adjoint(dual)), damping

    def _measure(self, now: Pair, new: Pair) -> float:
        """Return a step's length, and learn L from it.

        Were L too small, the direction that B stretches most would grow until it showed here.
        """
        moved = norm(new.x - now.x)
        if moved > math.sqrt(self._program.B.eps) * norm(new.x):
            stretch = norm(new.residual - now.residual) / moved
            self._stretch = max(self._stretch, _HEADROOM * stretch)
        return math.hypot(moved, self._ratio * norm(new.dual - now.dual))

    def _balance(self, primal_distance: float, dual_distance: float) -> None:
        """Move τL halfway, on a log scale, to the ratio of the distances that a run went."""
        if dual_distance:
            change = primal_distance / dual_distance / self._ratio
            self._ratio *= math.sqrt(min(max(change, 0.01), 100))
