"""One question to the search: a matrix, a size, what follows from them, and the best answers."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._incumbent import Incumbent, Support
from sparsecert.covariance import Matrix
from sparsecert.inputs._checks import EPS
from sparsecert.runtime._memory import require_memory
from sparsecert.runtime._threads import interruptible

_BLOCK_LIMIT = 2048  # Tuning: the most variables in a dense block.
_SMALL_SIZE = 64  # Tuning: so few variables are pruned faster as a block than from lists.
_LARGE_K = 25  # Tuning: from here, starts and bounds that move many variables at once pay.
_QUICK_EIGH = 500  # Tuning: the largest order whose eigendecomposition Ctrl-C can wait for.
_FREE_ENTRIES = 10_000  # Tuning: a ranking with blocks of so many entries in all takes no time.


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the ``count`` largest along the last axis, in no order."""
    return np.partition(values, -count)[..., values.shape[-1] - count :]


def _list_length(k: int) -> int:
    return max(2 * k, 32)


class Candidate(NamedTuple):
    """A support, a unit vector on it, and that vector's Rayleigh quotient."""

    value: float
    support: np.ndarray
    vector: np.ndarray

    @property
    def bound(self) -> float:
        """The value itself, since the search's allowance covers the eigensolver's rounding."""
        return self.value


def fix_sign(vector: np.ndarray) -> np.ndarray:
    """Make the entry of largest magnitude real and positive: the first such, within rounding."""
    magnitude = np.abs(vector)
    first = int(np.argmax(magnitude >= magnitude.max() * (1 - 1e-9)))
    turned = vector * (magnitude[first] / vector[first]) + 0.0  # The sum turns -0.0 into 0.0.
    turned[first] = magnitude[first]
    return turned


def _top_pair(block: np.ndarray) -> tuple[float, np.ndarray]:
    solve = functools.partial(np.linalg.eigh, block)
    vector = (interruptible(solve) if len(block) > _QUICK_EIGH else solve())[1][:, -1]
    return _rayleigh(block, vector), vector


def _rayleigh(block: np.ndarray, vector: np.ndarray) -> float:
    return float(np.vdot(vector, block @ vector).real)


def _positive_pair(block: np.ndarray, inside: np.ndarray) -> tuple[float, np.ndarray]:
    """Find a good non-negative vector on ``inside``: its top eigenvector, if that is one."""
    top = _top_pair(block[np.ix_(inside, inside)])[1]
    options = []
    for side in (top > 0, top < 0):
        if side.all():
            vector = np.zeros(len(block))
            vector[inside] = np.abs(top)
            return _rayleigh(block, vector), vector
        if side.any():
            options.append(_positive_pair(block, inside[side]))
    return max(options, key=lambda option: option[0])


class Eigenproblem:
    """The largest eigenvalue over the k-subsets of ``matrix`` that contain ``include``.

    ``incumbent`` ranks the ``n_best`` best supports, each scored on the matrix itself. Blocks, rows
    and the kernels' levels are in units of ``scale``, the largest magnitude in the matrix, which is
    rounded to a power of two so that dividing by it is exact.
    """

    def __init__(
        self,
        matrix: Matrix,
        k: int,
        include: np.ndarray,
        n_threads: int = 1,
        positive: bool = False,
        n_best: int = 1,
    ) -> None:
        self.matrix, self.k, self.include, self.positive = matrix, k, include, positive
        self.is_large = k >= _LARGE_K
        # Each thread has a block's worth of frames, and two proofs each hold a block and its W.
        # Where memory is short, use fewer threads: smaller blocks would change the search's course.
        n_entries = matrix.spare_bytes / matrix.dtype.itemsize
        self.block_limit = max(k, math.isqrt(int(min(n_entries / 7, _BLOCK_LIMIT**2))))
        self.small_size = min(_SMALL_SIZE, self.block_limit)
        per_block = min(matrix.size, self.block_limit + k) ** 2
        self.n_threads = int(min(n_threads, max(2, n_entries / per_block - 5)))
        require_memory(
            (self.n_threads + 5) * per_block * matrix.dtype.itemsize,
            f"Searching for {k} variables",
            "ask for fewer",
        )
        self.neighbours = matrix.neighbours(_list_length(k))
        magnitude, diagonal = self.neighbours.magnitude, matrix.diagonal
        peak = max(magnitude[:, 0].max(), np.abs(diagonal).max())
        self.scale = 2.0 ** (math.frexp(peak)[1] - 1)
        if peak > 0 and not 1e-280 < peak < 1e280:
            raise ValueError(f"The matrix's largest entry is {peak:.1e}; rescale it towards 1.")
        # A bound on the sum of each row's k - 1 largest squares, and Gershgorin's or the trace's.
        self.row_squares = self.neighbours.sums(k - 1, lambda sizes: (sizes / self.scale) ** 2)
        self.row_bound = float((diagonal + self.neighbours.sums(k - 1)).max())
        if matrix.semidefinite:
            self.row_bound = min(self.row_bound, float(np.sort(diagonal)[-k:].sum()))
        # Proof: elimination is Cholesky's method on lI - M, whose backward error on a k-subset is
        # of order k² · eps · max(l - d). Each rule adds a sum or two over one row of a block.
        terms = 8 * k * k + 4 * min(matrix.size, _BLOCK_LIMIT + k) + 64
        self.allowance = float(terms * EPS * (abs(self.row_bound) + peak) + k * matrix.error)
        n_supports = math.comb(matrix.size - len(include), k - len(include)) if n_best > 1 else 1
        n_best = min(n_best, n_supports)
        self.incumbent = Incumbent(self._fit, n_best, tie=lambda v: 4 * k * EPS * abs(v))

    def block(self, variables: np.ndarray) -> np.ndarray:
        """Return the block to prune with, in units of ``scale``."""
        return self._prepare(self.matrix.block(variables), np.arange(len(variables)))

    def rows(self, variables: np.ndarray) -> np.ndarray:
        """Return the rows to prune with, in units of ``scale``."""
        return self._prepare(self.matrix.rows(variables), variables)

    def _prepare(self, rows: np.ndarray, diagonal_at: np.ndarray) -> np.ndarray:
        rows /= self.scale
        if self.positive:  # For x ≥ 0, raising an off-diagonal entry to 0 only raises xᵀMx.
            places = np.arange(len(rows)), diagonal_at
            diagonal = rows[places]
            np.maximum(rows, 0.0, out=rows)
            rows[places] = diagonal
        return rows

    @functools.cached_property
    def _padding(self) -> np.ndarray:
        return np.argsort(-self.matrix.diagonal, kind="stable")

    def consider(self, variables: np.ndarray) -> None:
        """Offer a set that has at most k variables once the included ones are added."""
        chosen = sorted({*variables.tolist(), *self.include.tolist()})
        self.incumbent.offer(tuple(chosen if self.positive else self._pad(chosen)))

    def fill(self, budget: Budget) -> None:
        """Complete the ranking with any supports, as far as the time allows."""
        fits, n_best = self.incumbent.fits, self.incumbent.n_best
        if len(fits) == n_best:
            return
        by_weight = fits[0].support[np.argsort(-np.abs(fits[0].vector), kind="stable")]
        others = self._padding[~np.isin(self._padding, by_weight)][:n_best]
        optional = np.concatenate([by_weight[~np.isin(by_weight, self.include)], others])
        choices = itertools.combinations(optional, self.k - len(self.include))
        for choice in itertools.islice(choices, n_best):
            if budget.seconds_left <= 0 and len(fits) * self.k**2 > _FREE_ENTRIES:
                return
            self.consider(np.array(choice, dtype=np.int64))

    def _pad(self, chosen: list[int]) -> list[int]:
        """Complete a set to size k with the variables of largest diagonal."""
        if len(chosen) == self.k:
            return chosen
        return sorted(list(dict.fromkeys([*chosen, *self._padding[: self.k].tolist()]))[: self.k])

    def _fit(self, chosen: Support) -> Candidate:
        support = np.array(self._pad(list(chosen)), dtype=np.int64)
        if self.positive:
            value, vector = self._score_positive(support, np.array(chosen, dtype=np.int64))
        else:
            value, vector = _top_pair(self.matrix.block(support))
        return Candidate(value, support, fix_sign(vector))

    def _score_positive(self, support: np.ndarray, chosen: np.ndarray) -> tuple[float, np.ndarray]:
        """Score ``chosen``, and its subsets that leave out some included variables.

        An optimal vector is the top eigenvector on its own nonzeros. The search branches on
        whether each variable is nonzero, except for included ones, so their subsets are tried here.
        """
        block = self.matrix.block(support)
        best = (-math.inf, np.empty(0))
        pending = [(np.searchsorted(support, chosen), np.searchsorted(support, self.include))]
        while pending:
            inside, optional = pending.pop()
            cutoff = max(best[0], self.incumbent.cutoff)
            if len(inside) == 0 or (
                best[1].size and _top_pair(block[np.ix_(inside, inside)])[0] <= cutoff
            ):
                continue
            best = max(best, _positive_pair(block, inside), key=lambda pair: pair[0])
            pending += [(inside[inside != j], optional[i + 1 :]) for i, j in enumerate(optional)]
        return best
