"""Good supports: greedy growth, then swaps. Nothing here is trusted until it has been refitted."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.subset.squares._incumbent import SubsetIncumbent, top

# Tuning: the swaps to try where signs can spoil the best, and the work in one step of restarts.
_SIGNED_SWAPS, _RESTART_WORK = 8, 3e7


class _Trial(NamedTuple):
    """The variables that a fit uses, their rows, and its residual by the Gram matrix."""

    used: np.ndarray
    rows: np.ndarray
    value: float


def _squares(array: np.ndarray) -> np.ndarray:
    return (array * array.conj()).real


class LocalSearch:
    """Offers local optima to the incumbent. ``work`` is in about nanoseconds."""

    def __init__(self, incumbent: SubsetIncumbent) -> None:
        self._incumbent, self._regression = incumbent, incumbent.regression
        # This much on the diagonal keeps every block definite.
        self._jitter = 4 * incumbent.k * incumbent.regression.error
        self._rng = np.random.default_rng(0)
        self._current: _Trial | None = None
        self.work = 0.0

    def start(self, given: list[np.ndarray], budget: Budget) -> None:
        """Improve each given support, and those of orthogonal least squares and of OMP."""
        incumbent, nothing = self._incumbent, self._incumbent.include[:0]
        seeds = {self._complete(self._grow(seed)) for seed in given}
        if not seeds or budget.seconds_left > 0:
            seeds |= {self._complete(self._grow(nothing, as_omp)) for as_omp in (False, True)}
        trials = [self._climb(np.array(seed), budget) for seed in sorted(seeds)]
        for trial in sorted(trials, key=lambda each: each.value):
            self._offer(trial)
        for seed in given:  # The Gram matrix may be too coarse to do a given support justice.
            if len(np.union1d(seed, incumbent.include)) == incumbent.k or len(
                incumbent.best.dependent
            ):
                incumbent.offer(self._complete(seed))
        if incumbent.n_best > 1:
            self._fill(budget)

    def polish(self, seed: np.ndarray, budget: Budget) -> None:
        """Offer the local optimum that some variables, best first, lead to."""
        self._offer(self._climb(self._grow(seed), budget))

    def restart(self, budget: Budget) -> None:
        """Walk between local optima: drop some variables, force in another, and climb again."""
        incumbent, rng, until = self._incumbent, self._rng, self.work + _RESTART_WORK
        while self.work < until and not budget.stop:
            if self._current is None or rng.random() < 0.02:
                self._current = self._try(incumbent.best.columns)
            members = rng.permutation(np.setdiff1d(self._current.used, incumbent.include))
            seed = np.append(rng.integers(self._regression.size), members[rng.integers(1, 6) :])
            trial = self._climb(self._grow(seed), budget)
            self._offer(trial)
            if trial.value < self._current.value * (1 + 0.05 * rng.exponential()):
                self._current = trial

    @property
    def _floor(self) -> float:
        incumbent = self._incumbent
        return incumbent.fits[-1].residual if incumbent.cutoff < np.inf else np.inf

    def _complete(self, chosen: np.ndarray) -> tuple[int, ...]:
        return self._incumbent.complete(chosen, self._incumbent.k)

    def _offer(self, trial: _Trial) -> None:
        if trial.value < self._floor:
            self._incumbent.offer(self._complete(trial.used))

    def _fill(self, budget: Budget) -> None:
        """Fill the ranking from the best support's neighbours."""
        trial = self._try(self._incumbent.best.columns)
        for other in self._swaps(trial, self._incumbent.n_best - 1, np.inf):
            if budget.seconds_left > 0:
                self._incumbent.offer(self._complete(other))

    def _grow(self, seed: np.ndarray, as_omp: bool = False) -> np.ndarray:
        """Take the included variables, then the seed's, then whichever gains most, up to k."""
        regression, k = self._regression, self._incumbent.k
        given = list(dict.fromkeys([*self._incumbent.include.tolist(), *seed.tolist()]))[:k]
        lengths = regression.matrix.diagonal + self._jitter
        pivots, border = lengths.copy(), regression.border.copy()
        chain = np.empty((k, regression.size), regression.dtype)
        rows = regression.rows(np.array(given, np.intp)) if given else chain
        chosen: list[int] = []
        for depth in range(k):
            if depth < len(given):
                j, row = given[depth], rows[depth]
            else:
                pull = np.maximum(border, 0) if regression.positive else border
                gains = _squares(pull).sum(axis=1) / (lengths if as_omp else pivots)
                gains[chosen] = -1
                j = int(gains.argmax())
                row = regression.rows(np.array([j]))[0]
            root = np.sqrt(pivots[j])
            chain[depth] = v = (row - chain[:depth, j].conj() @ chain[:depth]) / root
            border -= v.conj()[:, None] * (border[j] / root)
            pivots = np.maximum(pivots - _squares(v), self._jitter)
            chosen.append(j)
        self.work += k * (6e4 + regression.size * (20 + k))
        return np.array(chosen)

    def _block(self, used: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return rows[:, used] + self._jitter * np.eye(len(used))

    def _try(self, chosen: np.ndarray) -> _Trial:
        regression = self._regression
        rows, b = regression.rows(chosen), regression.border[chosen]
        L = np.linalg.cholesky(self._block(chosen, rows))
        c = np.linalg.solve(L, b)
        self.work += 1e5 + 4 * rows.size
        if not regression.positive:
            return _Trial(chosen, rows, regression.total - float(_squares(c).sum()))
        from scipy.optimize import nnls

        beta = np.column_stack([nnls(L.T, each, maxiter=50 * len(L))[0] for each in c.T])
        used = beta.any(axis=1)
        return _Trial(chosen[used], rows[used], regression.total - float((beta * b).sum()))

    def _climb(self, chosen: np.ndarray, budget: Budget) -> _Trial:
        """Make improving moves until there is none, or no time."""
        trial = self._try(chosen)
        while budget.seconds_left > 0:
            enough = trial.value - self._jitter
            others = map(self._try, self._moves(trial))
            if (better := next((each for each in others if each.value < enough), None)) is None:
                break
            trial = better
        return trial

    def _moves(self, trial: _Trial) -> Iterator[np.ndarray]:
        if len(np.union1d(trial.used, self._incumbent.include)) < self._incumbent.k:
            yield self._grow(trial.used)
        yield from self._swaps(trial, _SIGNED_SWAPS if self._regression.positive else 1, 0.0)

    def _swaps(self, trial: _Trial, count: int, most: float) -> Iterator[np.ndarray]:
        """Yield the ``count`` best swaps by the unconstrained fit, if they lose less than ``most``.

        Leaving i out costs |βᵢ|² / Pᵢᵢ. With T = P · rows, it adds T̄ᵢⱼβᵢ / Pᵢᵢ to the correlation
        of j with the residual, and |Tᵢⱼ|² / Pᵢᵢ to the part of j that is new.
        """
        regression, (used, rows, _) = self._regression, trial
        P = np.linalg.inv(self._block(used, rows))
        T, beta, spread = P @ rows, P @ regression.border[used], P.diagonal().real[:, None]
        border = regression.border - rows.T.conj() @ beta
        pivots = regression.matrix.diagonal - (rows.conj() * T).real.sum(axis=0)
        pivots = np.maximum(pivots, 0) + self._jitter + _squares(T) / spread
        loss = np.repeat(_squares(beta).sum(axis=1)[:, None] / spread, regression.size, axis=1)
        for own, theirs in zip(beta.T, border.T, strict=True):
            pull = theirs + T.conj() * (own[:, None] / spread)
            loss -= _squares(np.maximum(pull, 0) if regression.positive else pull) / pivots
        is_fixed = np.zeros(regression.size, dtype=bool)
        is_fixed[self._incumbent.include] = True
        loss[:, used] = loss[:, is_fixed] = loss[is_fixed[used]] = np.inf
        self.work += 2e5 + loss.size * (20 + 15 * border.shape[1] + len(used) / 4)
        best = top(-loss.ravel(), count)
        for place in best[loss.ravel()[best] < most].tolist():
            i, j = divmod(place, regression.size)
            yield np.append(np.delete(used, i), j)
