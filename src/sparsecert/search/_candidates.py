"""The best supports so far, each scored on the matrix itself in double precision."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._incumbent import Incumbent, Support
from sparsecert.covariance import Matrix
from sparsecert.inputs._checks import EPS
from sparsecert.runtime._threads import interruptible

_QUICK_EIGH = 500  # Tuning: the largest order whose eigendecomposition Ctrl-C can wait for.
_FREE_ENTRIES = 10_000  # Tuning: a ranking with blocks of so many entries in all takes no time.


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


class Candidates(Incumbent[Candidate]):
    """Ranks the ``n_best`` best supports of size k that contain ``include``."""

    def __init__(
        self, matrix: Matrix, k: int, include: np.ndarray, *, positive: bool, n_best: int
    ) -> None:
        self._matrix, self._k, self._include, self._positive = matrix, k, include, positive
        n_supports = math.comb(matrix.size - len(include), k - len(include)) if n_best > 1 else 1
        super().__init__(self._fit, min(n_best, n_supports), tie=lambda v: 4 * k * EPS * abs(v))

    @functools.cached_property
    def _padding(self) -> np.ndarray:
        return np.argsort(-self._matrix.diagonal, kind="stable")

    def consider(self, variables: np.ndarray) -> None:
        """Offer a set that has at most k variables once the included ones are added."""
        chosen = sorted({*variables.tolist(), *self._include.tolist()})
        self.offer(tuple(chosen if self._positive else self._pad(chosen)))

    def fill(self, budget: Budget) -> None:
        """Complete the ranking with any supports, as far as the time allows."""
        if len(self.fits) == self.n_best:
            return
        by_weight = self.best.support[np.argsort(-np.abs(self.best.vector), kind="stable")]
        others = self._padding[~np.isin(self._padding, by_weight)][: self.n_best]
        optional = np.concatenate([by_weight[~np.isin(by_weight, self._include)], others])
        choices = itertools.combinations(optional, self._k - len(self._include))
        for choice in itertools.islice(choices, self.n_best):
            if budget.seconds_left <= 0 and len(self.fits) * self._k**2 > _FREE_ENTRIES:
                return
            self.consider(np.array(choice, dtype=np.int64))

    def _pad(self, chosen: list[int]) -> list[int]:
        """Complete a set to size k with the variables of largest diagonal."""
        if len(chosen) == self._k:
            return chosen
        return sorted(list(dict.fromkeys([*chosen, *self._padding[: self._k].tolist()]))[: self._k])

    def _fit(self, chosen: Support) -> Candidate:
        support = np.array(self._pad(list(chosen)), dtype=np.int64)
        if self._positive:
            value, vector = self._score_positive(support, np.array(chosen, dtype=np.int64))
        else:
            value, vector = _top_pair(self._matrix.block(support))
        return Candidate(value, support, fix_sign(vector))

    def _score_positive(self, support: np.ndarray, chosen: np.ndarray) -> tuple[float, np.ndarray]:
        """Score ``chosen``, and its subsets that leave out some included variables.

        An optimal vector is the top eigenvector on its own nonzeros. The search branches on
        whether each variable is nonzero, except for included ones, so their subsets are tried here.
        """
        block = self._matrix.block(support)
        best = (-math.inf, np.empty(0))
        pending = [(np.searchsorted(support, chosen), np.searchsorted(support, self._include))]
        while pending:
            inside, optional = pending.pop()
            cutoff = max(best[0], self.cutoff)
            if len(inside) == 0 or (
                best[1].size and _top_pair(block[np.ix_(inside, inside)])[0] <= cutoff
            ):
                continue
            best = max(best, _positive_pair(block, inside), key=lambda pair: pair[0])
            pending += [(inside[inside != j], optional[i + 1 :]) for i, j in enumerate(optional)]
        return best
