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

import numpy as np

from sparsecert.pursuit._atoms import norm
from sparsecert.pursuit.l1._program import L1Program, Pair

# Tuning: each step is taken this many times over (more than 2 diverges), and L is kept this far
# above the largest stretch that was met.
_RELAXATION = 1.9
_HEADROOM = 1.02
# Tuning: a run ends once its steps have shrunk to this share, or it is this share of all the steps.
_RUN_SHRINKAGE = 0.2
_RUN_SHARE = 0.36
# Tuning: how fast the averaging fades where shrinking λ damps the circling by itself.
_FADING = 10


def cheap_steps(program: L1Program) -> Iterator[Pair]:
    """Yield the pair after each step, from x = 0. Some usable column must pull on b."""
    b, costs, correlations = program.b, program.costs, program.B.adjoint(program.b)
    pulls = program.pull(correlations) / costs
    start = now = Pair(np.zeros_like(correlations), b / pulls.max(), b, correlations / pulls.max())
    stretch = max(1.0, norm(correlations))  # L, from below.
    ratio, k = pulls.mean() / stretch, 1  # τL, and the place in the run.
    for n_steps in itertools.count(1):
        tau, s = ratio / stretch, 1 / (ratio * stretch)
        x = program.shrink(now.x + tau * now.correlations, tau * costs)
        residual = program.residual(x)
        dual = now.dual + s * (2 * residual - now.residual)
        damping = min(1.0, s * program.sigma / (norm(dual) or 1))
        dual *= 1 - damping
        new = Pair(x, dual, residual, program.B.adjoint(dual))
        yield new

        # Were L too small, the direction that B stretches most would grow until it showed here.
        moved = norm(x - now.x)
        if moved > math.sqrt(program.B.eps) * norm(x):
            stretch = max(stretch, _HEADROOM * norm(residual - now.residual) / moved)
        length = math.hypot(moved, ratio * norm(dual - now.dual))
        if k == 1:
            enough = _RUN_SHRINKAGE * length
        if k == 1 or (length >= enough and k < max(6, _RUN_SHARE * n_steps)):
            share = math.exp(-_FADING * k * damping) / (k + 1)
            weights = (1 - share) * (1 - _RELAXATION), (1 - share) * _RELAXATION, share
            now = Pair(*(np.dot(weights, parts) for parts in zip(now, new, start, strict=True)))
            k += 1
            continue
        # The run ends. Move τL halfway, on a log scale, to the ratio of the distances that it went.
        if dual_distance := norm(dual - start.dual):
            ratio *= math.sqrt(min(max(norm(x - start.x) / dual_distance / ratio, 0.01), 100))
        start, now, k = new, new, 1
