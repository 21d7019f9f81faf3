"""The best supports so far, each scored on the matrix itself in double precision."""

import bisect
import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance import Matrix
from sparsecert.inputs._checks import EPS
from sparsecert.runtime._threads import interruptible

_QUICK_EIGH = 500  # Tuning: the largest order whose eigendecomposition Ctrl-C can wait for.
_FREE_ENTRIES = 10_000  # Tuning: a ranking with blocks of so many entries in all takes no time.


class Candidate(NamedTuple):
    value: float
    support: np.ndarray
    vector: np.ndarray


def fix_sign(vector: np.ndarray) -> np.ndarray:
    """Make the entry of largest magnitude real and positive: the first such, within rounding."""
    magnitude = np.abs(vector)
    first = int(np.argmax(magnitude >= magnitude.max() * (1 - 1e-9)))
    turned = vector * (magnitude[first] / vector[first]) + 0.0  # The sum turns -0.0 into 0.0.
    turned[first] = magnitude[first]
    return turned


def _top_pair(block: np.ndarray) -> tuple[float, np.ndarray]:
    if len(block) > _QUICK_EIGH:
        vector = interruptible(lambda: np.linalg.eigh(block))[1][:, -1]
    else:
        vector = np.linalg.eigh(block)[1][:, -1]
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


class Best:
    """Keeps the ``n_best`` best supports of size k that contain ``include``."""

    def __init__(
        self, matrix: Matrix, k: int, include: np.ndarray, *, positive: bool, n_best: int
    ) -> None:
        self._matrix, self._k, self._include, self._positive = matrix, k, include, positive
        self._n_best = n_best
        self._scored: set[bytes] = set()
        self._ranked: set[bytes] = set()
        self.ranking: list[Candidate] = []

    @functools.cached_property
    def _padding(self) -> np.ndarray:
        return np.argsort(-self._matrix.diagonal, kind="stable")

    @property
    def floor(self) -> float:
        """The value that a support must beat to be kept."""
        return self.ranking[-1].value

    def offer(self, variables: np.ndarray) -> None:
        """Score a set of at most k variables, the included ones counted."""
        variables = np.union1d(variables, self._include).astype(np.int64)
        if variables.tobytes() in self._scored:
            return
        if len(self._scored) > 100_000:
            self._scored.clear()
        self._scored.add(variables.tobytes())
        support = self._pad(variables)
        if self._positive:
            self._rank(*self._score_positive(support, variables), support)
        elif support.tobytes() not in self._ranked:
            self._rank(*_top_pair(self._matrix.block(support)), support)

    def fill(self, budget: Budget) -> None:
        """Complete the ranking with any supports, as far as the time allows."""
        if len(self.ranking) == self._n_best:
            return
        best = self.ranking[0]
        by_weight = best.support[np.argsort(-np.abs(best.vector), kind="stable")]
        others = self._padding[~np.isin(self._padding, by_weight)][: self._n_best]
        optional = np.concatenate([by_weight[~np.isin(by_weight, self._include)], others])
        choices = itertools.combinations(optional, self._k - len(self._include))
        for choice in itertools.islice(choices, self._n_best):
            if budget.seconds_left <= 0 and len(self.ranking) * self._k**2 > _FREE_ENTRIES:
                return
            self.offer(np.array(choice, dtype=np.int64))

    def _pad(self, variables: np.ndarray) -> np.ndarray:
        if len(variables) == self._k:
            return variables
        spare = self._padding[: self._k]
        spare = spare[~np.isin(spare, variables)][: self._k - len(variables)]
        return np.union1d(variables, spare)

    def _score_positive(self, support: np.ndarray, chosen: np.ndarray) -> tuple[float, np.ndarray]:
        """Score the subsets of ``chosen`` that only this offer stands for.

        An optimal vector is the top eigenvector on its own nonzeros. The search branches on
        whether each variable is nonzero, except for included ones, so their subsets are tried here.
        """
        block = self._matrix.block(support)
        best = (-math.inf, np.empty(0))
        pending = [(np.searchsorted(support, chosen), np.searchsorted(support, self._include))]
        while pending:
            inside, optional = pending.pop()
            floor = max(best[0], self.floor if self.ranking else -math.inf)
            if len(inside) == 0 or (
                best[1].size and _top_pair(block[np.ix_(inside, inside)])[0] <= floor
            ):
                continue
            best = max(best, _positive_pair(block, inside), key=lambda pair: pair[0])
            pending += [(inside[inside != j], optional[i + 1 :]) for i, j in enumerate(optional)]
        return best

    def _rank(self, value: float, vector: np.ndarray, support: np.ndarray) -> None:
        """Insert a support. Among values equal but for rounding, the first found stays ahead."""
        margin = 4 * self._k * EPS * abs(value)
        place = bisect.bisect(self.ranking, margin - value, key=lambda kept: -kept.value)
        self.ranking.insert(place, Candidate(value, support, fix_sign(vector)))
        self._ranked.add(support.tobytes())
        if len(self.ranking) > self._n_best:
            self._ranked.discard(self.ranking.pop().support.tobytes())
