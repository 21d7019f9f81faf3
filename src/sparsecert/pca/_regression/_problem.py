"""What the two solvers share: the scaled data, the best support so far, and the proved bound."""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular

from sparsecert.branching._budget import Budget
from sparsecert.branching._driver import Solver, closing_level, typical_size
from sparsecert.branching._incumbent import Incumbent
from sparsecert.covariance import Matrix, Neighbours, RowCache
from sparsecert.inputs._checks import EPS
from sparsecert.messages._errors import phrase
from sparsecert.pca._regression._gain import Regressions, estimate_loadings, pair_gain, regress
from sparsecert.runtime._memory import require_memory

_MAX_INVERTED = 512  # Tuning: the largest matrix whose inverse is worth computing, for the caps.
_CACHE_BYTES = 1e9  # Tuning: more rows than this holds are seldom used again.
# Tuning: multiples of the largest entry, tried in turn and charged to the bounds. The last admits
# a singular matrix stored with six digits.
_SHIFTS = (0.0, 1e-9, 1e-7, 1e-6, 1e-5, 1e-4)


class GainProblem:
    """One instance. Every number is divided by ``unit``, a power of two near the largest entry.

    Attributes
    ----------
    curvature
        No block of up to 2k variables has an eigenvalue below this, before the ridge is added.
    caps
        The most that each variable can gain from any k - 1 others.
    slack
        The most by which rounding, and the error in fetched entries, moves a support's gain.
    bound
        No support that has not been scored gains more than this plus ``slack``.
    """

    def __init__(
        self, matrix: Matrix, k: int, ridge: float, include: np.ndarray, budget: Budget
    ) -> None:
        self.matrix, self.k, self.include, self.budget = matrix, k, include, budget
        index, magnitude = matrix.neighbours(max(64, 2 * k))
        largest = float(max(np.abs(matrix.diagonal).max(), magnitude[:, 0].max())) or 1.0
        self.unit = unit = 2.0 ** math.floor(math.log2(largest))
        self.diagonal = matrix.diagonal / self.unit
        self.lists = Neighbours(index, magnitude / self.unit)
        self.ridge = ridge / self.unit
        shape, room = (matrix.size, matrix.size), min(matrix.spare_bytes / 2, _CACHE_BYTES)
        self.cache = RowCache(lambda rows: matrix.rows(rows) / unit, shape, float, room, k + 2)
        with budget.paused():
            factored = -_negative_curvature(matrix, k, largest)
        # Gershgorin's bound is the sharper one for uncorrelated variables, whose gain is 0.
        discs = (matrix.diagonal - 2 * k * (magnitude[:, 0] + 2 * matrix.error)).min()
        self.curvature = max(factored, min(float(discs), 0.0)) / self.unit

        # Proof: entries that move by δ move each of the k gains, or its bound, by under 3k²δ times
        # the largest coefficient, which is 1, or less under a ridge that dwarfs the matrix.
        reach = 1 / max(1.0, self.ridge / (4 * k))
        self.slack = reach * k**3 * (3 * matrix.error + 4 * k * EPS * largest) / self.unit

        # A variable gains no more than its variance, nor than its neighbours can give it.
        from_row = self.lists.sums(k - 1, lambda a: pair_gain(a, self.ridge + self.curvature))
        self.caps = np.minimum(from_row, self.diagonal - k * self.curvature)
        if matrix.size <= _MAX_INVERTED:
            self.caps = np.minimum(self.caps, self._gains_from_all())
        others = np.sort(np.delete(self.caps, include))[::-1]
        self.bound = float(self.caps[include].sum() + others[: k - len(include)].sum())
        self.incumbent: Incumbent[Regressions] = Incumbent(
            lambda support: self.score(np.array(support)), tie=lambda value: self.slack / 2
        )

    @property
    def support(self) -> np.ndarray:
        """The best support so far, sorted."""
        return np.array(self.incumbent.supports[0])

    @property
    def level(self) -> float:
        """Supports that gain no more than this cannot keep the gap open."""
        return closing_level(self.incumbent.cutoff, 2 * self.slack, self.budget.gap_tol)

    @property
    def open(self) -> bool:
        """Whether a solver should go on."""
        return self.bound > self.level and self.budget.stop is None

    def _gains_from_all(self) -> np.ndarray | float:
        """Return what each variable would gain from all the others, without the box."""
        p = self.matrix.size
        eigenvalues, vectors = np.linalg.eigh(self.matrix.block(np.arange(p)) / self.unit)
        eigenvalues += self.ridge
        noise = p * (4 * EPS * eigenvalues[-1] + self.matrix.error / self.unit)
        if eigenvalues[0] <= 2 * noise:
            return math.inf
        residuals = 1 / (np.square(vectors) @ (1 / (eigenvalues - noise)))
        return self.diagonal + self.ridge - residuals + noise

    def score(self, support: np.ndarray, likely: np.ndarray | None = None) -> Regressions:
        """Score a sorted support, and keep it if it is best. A fetch brings ``likely`` rows too."""
        upper = np.triu(self.cache.rows(support, likely)[:, support])
        regressions = regress(upper + np.triu(upper, 1).T, self.ridge, self.slack / 2, self.budget)
        self.incumbent.add(tuple(support.tolist()), regressions)
        return regressions

    def prove(self, bound: float) -> None:
        self.bound = min(self.bound, bound)


class GainSolver(Solver):
    """A problem's state in the caller's units. The two methods differ only in their steps."""

    def __init__(self, problem: GainProblem) -> None:
        self.problem, self.typical = problem, typical_size(problem.matrix.diagonal)
        if not (self.typical or problem.matrix.error):  # The zero matrix itself hides nothing.
            self.typical = math.inf

    @property
    def support(self) -> np.ndarray:
        return self.problem.support

    @property
    def vector(self) -> np.ndarray:
        """The unit loadings on the support."""
        problem = self.problem
        block = problem.matrix.block(problem.support) / problem.unit
        return estimate_loadings(block, problem.ridge, problem.incumbent.best)

    @property
    def value(self) -> float:
        return max(self.problem.incumbent.best.value, 0.0) * self.problem.unit

    @property
    def bound(self) -> float:
        problem = self.problem
        return (max(problem.bound, problem.incumbent.bound) + problem.slack) * problem.unit

    @property
    def rounding(self) -> float:
        return 4 * self.problem.slack * self.problem.unit

    def is_open(self, gap_tol: float) -> bool:
        return self.problem.bound > self.problem.level

    def advance(self, budget: Budget, on_step: Callable[[], None] = lambda: None) -> None:
        self.problem.budget = budget  # A search that resumes has a new one.
        super().advance(budget, on_step)


def _negative_curvature(matrix: Matrix, k: int, scale: float) -> float:
    """Return η such that no fetched block of up to 2k variables has an eigenvalue below -η.

    ``scale`` is about the largest entry. A clearly indefinite matrix is refused.
    """
    fetching = 4 * k * matrix.error
    if matrix.semidefinite:
        return fetching
    p = matrix.size
    require_memory(
        8 * p * p,
        f"Checking that X, of {p:,} variables, is positive semidefinite",
        "pass the samples instead of their covariance",
    )
    # What deflation leaves of an accepted matrix may be indefinite noise, and is never refused.
    for multiple in (*_SHIFTS, 1e-2, 1.0, p) if matrix.is_deflated else _SHIFTS:
        shift = (multiple + 4 * p * EPS) * scale + p * matrix.error
        if _has_cholesky_factor(matrix.block(np.arange(p)), shift):
            # Proof: the factor is exact for entries that are off by less than (p + 1)·eps.
            return shift + fetching + 2 * k * (p + 1) * EPS * scale
    fault = (
        "{X} is not positive semidefinite: it has an eigenvalue below -{:.3g} ({:g} of its largest "
        "entry). The regression objective needs a covariance; clip the negative eigenvalues at 0, "
        "or use {objective}."
    )
    raise ValueError(phrase(fault, shift, _SHIFTS[-1], objective="variance"))


def _has_cholesky_factor(A: np.ndarray, shift: float) -> bool:
    """Factor A + shift·I in place, in panels narrow enough for Ctrl-C to be prompt."""
    p = len(A)
    A.flat[:: p + 1] += shift
    width = int(np.clip(2e10 / p**2, 8, 256))
    for first in range(0, p, width):
        done, panel = A[first:, :first], A[first:, first : first + width]
        panel -= done @ done[:width].T
        try:
            corner = np.linalg.cholesky(panel[:width])
        except np.linalg.LinAlgError:
            return False
        panel[width:] = solve_triangular(corner, panel[width:].T, lower=True).T
    return True
