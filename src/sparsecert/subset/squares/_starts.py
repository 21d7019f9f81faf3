"""Good supports: greedy growth, then swaps. Nothing here is trusted until it has been refitted."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.subset.squares._incumbent import SubsetIncumbent, top

# Tuning: the swaps to try where signs can spoil the best, and the work in one step of restarts.
_SIGNED_SWAPS, _RESTART_WORK = 8, 3e7


class Trial(NamedTuple):
    """The variables that a fit uses, their columns' rows, and the fit by the Gram matrix."""

    used: np.ndarray
    rows: np.ndarray
    factor: np.ndarray
    residual: float
    rank: int
    size: int  # With the included variables.
    value: float


def _squares(array: np.ndarray) -> np.ndarray:
    return (array * array.conj()).real


class LocalSearch:
    """Offers local optima to the incumbent. ``work`` is in about nanoseconds."""

    def __init__(self, incumbent: SubsetIncumbent) -> None:
        self._incumbent, self._regression = incumbent, incumbent.regression
        self._sizes = incumbent.goal.sizes
        # This much on the diagonal keeps the matrix definite on any support and one more variable.
        n_columns = incumbent.most_columns + self._regression.widths.max() - 1
        self._jitter = 4 * max(n_columns, 1) * self._regression.error
        self._rng = np.random.default_rng(0)
        self._current: Trial | None = None
        self.work = 0.0

    def start(self, given: list[np.ndarray], budget: Budget) -> None:
        """Improve each given support, and those of orthogonal least squares and of OMP."""
        incumbent = self._incumbent
        seeds = {self._complete(self._grow(seed, self._size_for(seed))) for seed in given}
        if not seeds or budget.seconds_left > 0:
            for as_omp in (False, True)[: 2 - self._regression.has_blocks]:
                seeds |= self._greedy_seeds(as_omp, budget)
        trials = [self._climb(np.array(seed, np.intp), budget) for seed in sorted(seeds)]
        for trial in sorted(trials, key=lambda each: each.value):
            self._offer(trial)
        for seed in given:  # The Gram matrix may be too coarse to do a given support justice.
            is_whole = len(np.union1d(seed, incumbent.include)) in self._sizes
            if is_whole or len(incumbent.best.dependent):
                incumbent.offer(self._complete(seed))
        if incumbent.n_best > 1:
            self._fill(budget)

    def polish(self, seed: np.ndarray, budget: Budget) -> None:
        """Offer the local optimum that some variables, best first, lead to."""
        self._offer(self._climb(self._grow(seed, self._size_for(seed)), budget))

    def restart(self, budget: Budget) -> None:
        """Walk between local optima: drop some variables, force in another, and climb again."""
        incumbent, rng, until = self._incumbent, self._rng, self.work + _RESTART_WORK
        while self.work < until and not budget.stop:
            if self._current is None or rng.random() < 0.02:
                self._current = self._try(np.array(incumbent.supports[0], np.intp))
            members = rng.permutation(np.setdiff1d(self._current.used, incumbent.include))
            seed = np.append(
                rng.integers(self._regression.n_variables), members[rng.integers(1, 6) :]
            )
            extra = int(rng.integers(1, 6)) if len(self._sizes) > 1 else 0
            size = min(max(self._current.size + extra, self._sizes[0]), self._sizes[-1])
            trial = self._climb(self._grow(seed, size), budget)
            self._offer(trial)
            lowered = trial.residual / (1 + 0.05 * rng.exponential())
            if self._value(lowered, trial.rank, trial.size) < self._current.value:
                self._current = trial

    def _greedy_seeds(self, as_omp: bool, budget: Budget) -> set[tuple[int, ...]]:
        """Return the best beginning of a greedy list of variables, and a longer one to drop from.

        The list is doubled for as long as its best beginning is most of it.
        """
        order, best, first, last = (
            self._incumbent.include,
            self._sizes[0],
            self._sizes[0],
            self._sizes[-1],
        )
        while len(order) < (length := min(2 * best + 16, last)):
            order = self._grow(order, length, as_omp)
            if first < last:
                sizes = np.unique(np.linspace(first, length, 33).astype(int)).tolist()
                best = min(sizes, key=lambda size: self._try(order[:size]).value)
            if budget.seconds_left <= 0:
                break
        return {self._complete(order[:size]) for size in (best, best + 5)}

    def _size_for(self, chosen: np.ndarray) -> int:
        size = len({*chosen.tolist(), *self._incumbent.include.tolist()})
        return min(max(size, self._sizes[0]), self._sizes[-1])

    def _complete(self, chosen: np.ndarray) -> tuple[int, ...]:
        return self._incumbent.complete(chosen, self._size_for(chosen))

    def _first(self, seed: np.ndarray, k: int) -> list[int]:
        return list(dict.fromkeys([*self._incumbent.include.tolist(), *seed.tolist()]))[:k]

    def _value(self, residual: float, rank: int, size: int) -> float:
        goal = self._incumbent.goal
        if goal.criterion:  # Fits that the Gram matrix cannot tell from exact ones must tie.
            residual = max(residual, 100 * self._jitter)
        return goal.value(residual, rank - self._regression.sum_to_one, size)

    def _offer(self, trial: Trial) -> None:
        if trial.value < self._incumbent.cutoff or not self._incumbent.fits:
            self._incumbent.offer(self._complete(trial.used))

    def _fill(self, budget: Budget) -> None:
        """Fill the ranking from the best support's neighbours."""
        trial = self._try(np.array(self._incumbent.supports[0], np.intp))
        for other in self._swaps(trial, self._incumbent.n_best - 1, improving=False):
            if budget.seconds_left > 0:
                self._incumbent.offer(self._complete(other))

    def _grow(self, seed: np.ndarray, k: int, as_omp: bool = False) -> np.ndarray:
        """Take the included variables, then the seed's, then whichever gains most, up to k."""
        regression, given = self._regression, self._first(seed, k)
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
        return np.array(chosen, np.intp)

    def _ranks(self, factors: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Estimate the rank of each set of columns from its Cholesky factor."""
        pivots = np.einsum("...ii->...i", factors).real ** 2
        return ((pivots > 1000 * self._jitter) & ~self._regression.is_zero[columns]).sum(axis=-1)

    def _try(self, chosen: np.ndarray) -> Trial:
        regression, columns = self._regression, self._regression.columns_of(chosen)
        rows, b = regression.rows(columns), regression.border[columns]
        L = np.linalg.cholesky(rows[:, columns] + self._jitter * np.eye(len(columns)))
        c = np.linalg.solve(L, b)
        self.work += 1e5 + 4 * rows.size
        gain, rank = float(_squares(c).sum()), int(self._ranks(L, columns))
        if regression.positive and len(chosen):
            from scipy.optimize import nnls

            beta = np.column_stack([nnls(L.T, each, maxiter=50 * len(L))[0] for each in c.T])
            used, gain = beta.any(axis=1), float((beta * b).sum())
            chosen, rows, rank = chosen[used], rows[used], int(used.sum())
        residual, size = regression.total - gain, self._size_for(chosen)
        return Trial(chosen, rows, L, residual, rank, size, self._value(residual, rank, size))

    def _climb(self, chosen: np.ndarray, budget: Budget) -> Trial:
        """Make improving moves until there is none, or no time."""
        trial = self._try(chosen)
        while budget.seconds_left > 0:
            for other in map(self._try, self._moves(trial)):
                if self._value(other.residual + self._jitter, other.rank, other.size) < trial.value:
                    trial = other
                    break
            else:
                break
        return trial

    def _moves(self, trial: Trial) -> Iterator[np.ndarray]:
        if (size := len(self._first(trial.used, self._sizes[-1]))) < self._sizes[-1]:
            yield self._grow(trial.used, max(size + 1, self._sizes[0]))
        yield from self._swaps(trial, _SIGNED_SWAPS if self._regression.positive else 1, True)

    def _swaps(self, trial: Trial, count: int, improving: bool) -> Iterator[np.ndarray]:
        """Yield the ``count`` best swaps by the unconstrained fit, then drops if sizes vary.

        Leaving i out costs |βᵢ|² / Pᵢᵢ. With T = P · rows, it adds T̄ᵢⱼβᵢ / Pᵢᵢ to the correlation
        of j with the residual, and |Tᵢⱼ|² / Pᵢᵢ to the part of j that is new.
        """
        regression, used, rows = self._regression, trial.used, trial.rows
        P = np.linalg.inv(rows[:, used] + self._jitter * np.eye(len(used)))
        T, beta, spread = P @ rows, P @ regression.border[used], P.diagonal().real[:, None]
        border = regression.border - rows.T.conj() @ beta
        pivots = regression.matrix.diagonal - (rows.conj() * T).real.sum(axis=0)
        pivots = np.maximum(pivots, 0) + self._jitter + _squares(T) / spread
        loss = np.repeat(_squares(beta).sum(axis=1)[:, None] / spread, regression.size, axis=1)
        is_fixed = np.zeros(regression.size, dtype=bool)
        is_fixed[self._incumbent.include] = True
        drops = np.argsort(loss[:, 0]) if trial.size > self._sizes[0] else used[:0]
        for own, theirs in zip(beta.T, border.T, strict=True):
            pull = theirs + T.conj() * (own[:, None] / spread)
            loss -= _squares(np.maximum(pull, 0) if regression.positive else pull) / pivots
        loss[:, used] = loss[:, is_fixed] = loss[is_fixed[used]] = np.inf
        self.work += 2e5 + loss.size * (20 + 15 * border.shape[1] + len(used) / 4)
        best = top(-loss.ravel(), count)
        for place in best[loss.ravel()[best] < (0.0 if improving else np.inf)].tolist():
            i, j = divmod(place, regression.size)
            yield np.append(np.delete(used, i), j)
        for i in drops[~is_fixed[used[drops]]][:count]:
            yield np.delete(used, i)
