"""The bounds on the whole problem that serve where k is too large for a tree to get far."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from sparsecert.branching._nodes import FREE, TAKEN
from sparsecert.inputs._checks import EPS
from sparsecert.runtime._threads import interruptible
from sparsecert.search import _starts
from sparsecert.search._factor import LowRank, exact_work, factorise, most_directions
from sparsecert.search._frobenius import FrobeniusBound
from sparsecert.search._problem import Eigenproblem
from sparsecert.search._spectral import SpectralBound

# Tuning: a bound is given up when its last steps, at least _WINDOW and _WINDOW_WORK, took less than
# _STALLED off its gap, or when _PATIENCE times their gain would not bring it down to the best.
_WINDOW, _WINDOW_WORK, _STALLED, _PATIENCE = 10, 1.5e8, 0.01, 5
_MOST_DIRECTIONS = 128  # Tuning: of a factor, since a step's work grows with their square.
# Tuning: the work of a bound for large k, and of the relaxation, beside that of the trees; the work
# that the relaxation waits for; and its largest order, at which a step takes about a second.
_SHARE, _RELAXATION_SHARE, _RELAXATION_DELAY, _LARGEST_RELAXED = 2.0, 0.5, 4.5e8, 1500
_OVERSHOOT = 1.6  # Tuning: every step of the relaxation gives a valid bound, whatever this is.
_CHEAP_WORK = 1e9  # Tuning: what the largest eigenvalue of the whole matrix may cost.

_Steps = Iterator[tuple[float, float]]  # A bound, or infinity while there is none, and its work.


@dataclass
class _Contender:
    steps: _Steps
    share: float
    work: float = 0.0
    lowest: list[float] = field(default_factory=list)  # Its best bound after each step.

    def is_useful(self, level: float, proved: float) -> bool:
        window = max(_WINDOW, int(_WINDOW_WORK * len(self.lowest) / self.work))
        if len(self.lowest) <= window:
            return True
        now = self.lowest[-1]
        gain = self.lowest[-1 - window] - now
        return gain > _STALLED * (now - level) and _PATIENCE * gain > now - proved


class RootBounds:
    """Steps several bounds in turn, each for as long as it pays.

    ``state`` is the root node, with the variables that they have fixed: every support above the
    levels given so far agrees with it.
    """

    def __init__(self, problem: Eigenproblem) -> None:
        self._problem, self._incumbent = problem, problem.incumbent
        self.state = np.full(problem.matrix.size, FREE, dtype=np.int8)
        self.state[problem.include] = TAKEN
        self._level = -math.inf
        self._ceiling: float | None = None
        large = [self._frobenius(), self._spectral()] if problem.is_large else []
        self._contenders = [_Contender(steps, _SHARE) for steps in large]
        if problem.matrix.size <= min(_LARGEST_RELAXED, problem.block_limit):
            self._contenders.append(_Contender(relaxation(problem), _RELAXATION_SHARE))

    def is_due(self, spent: float) -> bool:
        """Say whether some bound has had less than its share of the work ``spent`` elsewhere."""
        return any(each.work < each.share * spent for each in self._contenders)

    def step(self, level: float, proved: float) -> float:
        """Return a proved level, no lower than ``level``. Levels may rise and never fall."""
        contender = min(self._contenders, key=lambda each: each.work / each.share)
        scale = self._problem.scale
        self._level = level / scale
        bound, work = next(contender.steps)
        contender.work += work
        if bound < math.inf:
            contender.lowest.append(min([bound, *contender.lowest[-1:]]))
        if math.isnan(bound) or not contender.is_useful(self._level, proved / scale):
            self._contenders.remove(contender)
        return max(level, bound * scale) if bound < math.inf else math.inf  # NaN proves nothing.

    def ceiling(self, proved: float) -> float:
        """Return the whole matrix's top eigenvalue if that is cheap and may be below ``proved``."""
        problem, found = self._problem, self._incumbent.best
        if self._ceiling is None and exact_work(problem) <= _CHEAP_WORK:
            image = found.vector.conj() @ problem.matrix.rows(found.support) / problem.scale
            # In a semidefinite matrix, no vector is stretched by more than that eigenvalue.
            if not problem.matrix.semidefinite or np.linalg.norm(image) < proved / problem.scale:
                list(self._factorise())
        return math.inf if self._ceiling is None else self._ceiling * problem.scale

    def _factorise(self) -> Generator[tuple[float, float], None, LowRank]:
        factor = yield from factorise(self._problem)
        self._ceiling = factor.ceiling
        return factor

    def _frobenius(self) -> _Steps:
        problem, found = self._problem, self._incumbent.best
        # The mean of a block's other eigenvalues is the shift that suits it best.
        shift = (problem.matrix.diagonal[found.support].sum() - found.value) / (problem.k - 1)
        frobenius = FrobeniusBound(problem, shift / problem.scale)
        while True:
            yield frobenius.step(), frobenius.step_work

    def _spectral(self) -> _Steps:
        problem = self._problem
        factor = yield from self._factorise()
        n_notable = int((factor.squares > 1e-9 * factor.squares[0]).sum())
        d = min(n_notable, most_directions(problem), _MOST_DIRECTIONS)
        factor = factor.leading(max(1, d))
        yield factor.ceiling, _starts.from_factor(problem, factor.A)
        score = np.linalg.svd(factor.A[self._incumbent.best.support], False)[2][0].conj()
        spectral = SpectralBound(factor, problem.k, self.state, score)
        while True:
            yield spectral.step(self._level), spectral.step_work


def relaxation(problem: Eigenproblem) -> _Steps:
    """Yield bounds from the semidefinite relaxation, the best of all on matrices like noise.

    A k-sparse unit vector has ‖x‖₁² ≤ k. So for any Hermitian U, ``xᴴMx ≤ λmax(M - U) + k max|U|``
    (d'Aspremont, El Ghaoui, Jordan and Lanckriet, 2007). The alternating direction method looks for
    a good U, and how far it has converged affects only how tight the bound is.
    """
    k, size = problem.k, problem.matrix.size
    work = 1e6 + (600 + 0.8 * size) * size**2  # A small eigensolve is far from its cubic cost.
    yield math.inf, _RELAXATION_DELAY + work
    M = problem.block(np.arange(size))
    U, Y = np.zeros_like(M), np.zeros_like(M)
    # The step size puts X, of trace 1, on the scale of the spread of M's eigenvalues.
    rho = max(problem.incumbent.best.value / problem.scale - M.diagonal().real.mean(), 1e-6)

    def iterate() -> tuple[np.ndarray, np.ndarray]:
        """Project onto {X ⪰ 0, tr X = 1}, then onto {‖Y‖₁ ≤ k}. U is the multiplier of X = Y."""
        weights, vectors = np.linalg.eigh(Y + (M - U) / rho)
        weights -= _water_level(weights, 1.0)
        vectors, weights = vectors[:, weights > 0], weights[weights > 0]
        X = (vectors * weights) @ vectors.conj().T
        Z = _OVERSHOOT * X + (1 - _OVERSHOOT) * Y + U / rho
        sizes = np.abs(Z)
        cut = max(_water_level(sizes.ravel(), k), 0.0)
        clipped = Z * (cut / np.maximum(sizes, max(cut, 1e-300)))
        return rho * clipped, Z - clipped

    while True:
        values, penalty = interruptible(partial(np.linalg.eigvalsh, M - U)), k * np.abs(U).max()
        # Proof: the backward error of a symmetric eigensolver is a small multiple of p · eps · ‖M‖.
        rounding = 16 * size * EPS * (np.abs(values).max() + penalty)
        yield float(values[-1] + penalty + rounding), 0.3 * work
        U, Y = interruptible(iterate)
        yield math.inf, 0.7 * work


def _water_level(values: np.ndarray, total: float) -> float:
    """Return the τ for which Σ (value - τ)₊ = total."""
    levels = (np.cumsum(np.sort(values)[::-1]) - total) / np.arange(1, len(values) + 1)
    return float(levels.max())
