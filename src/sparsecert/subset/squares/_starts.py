"""Good supports: greedy growth, then swaps. Nothing here is trusted until it has been refitted."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.subset.squares._incumbent import SubsetIncumbent, top
from sparsecert.subset.squares._refit import solve

# Tuning: the swaps to try where signs can spoil the best; the work that the start counts for; and
# the work in one step of restarts.
_SIGNED_SWAPS, _START_WORK, _RESTART_WORK = 8, 5e6, 3e7


class _Trial(NamedTuple):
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
    """Offers local optima to the incumbent, first from the ``given`` supports and greedy ones."""

    def __init__(self, incumbent: SubsetIncumbent, given: list[np.ndarray], budget: Budget) -> None:
        self.incumbent, self._regression = incumbent, incumbent.regression
        self._least, self._most = incumbent.goal.sizes[0], incumbent.goal.sizes[-1]
        # This much on the diagonal keeps the matrix definite on any support and one more variable.
        n_columns = incumbent.most_columns + self._regression.widths.max() - 1
        self._jitter = 4 * max(n_columns, 1) * self._regression.error
        self._rng = np.random.default_rng(0)
        self._current: _Trial | None = None
        self.work = 0.0
        self._start(given, budget)
        self.work = _START_WORK

    def _start(self, given: list[np.ndarray], budget: Budget) -> None:
        """Improve each given support, and those of orthogonal least squares and of OMP."""
        incumbent = self.incumbent
        seeds = {self._complete(self._grow(seed, self._size_for(seed))) for seed in given}
        if not seeds or budget.seconds_left > 0:
            for as_omp in (False,) if self._regression.has_blocks else (False, True):
                seeds |= self._greedy_seeds(as_omp, budget)
        trials = [self._climb(np.array(seed, np.intp), budget) for seed in sorted(seeds)]
        for trial in sorted(trials, key=lambda each: each.value):
            self._offer(trial)
        for seed in given:  # The Gram matrix may be too coarse to do a given support justice.
            is_whole = len(np.union1d(seed, incumbent.include)) in incumbent.goal.sizes
            if is_whole or len(incumbent.best.dependent):
                incumbent.offer(self._complete(seed))
        if incumbent.n_best > 1:  # Fill the ranking from the best support's neighbours.
            best = self._try(np.array(incumbent.supports[0], np.intp))
            for other in self._swaps(best, incumbent.n_best - 1, np.inf):
                if budget.seconds_left > 0:
                    incumbent.offer(self._complete(other))

    def polish(self, seed: np.ndarray, budget: Budget) -> None:
        """Offer the local optimum that some variables, best first, lead to."""
        self._offer(self._climb(self._grow(seed, self._size_for(seed)), budget))

    def restart(self, budget: Budget) -> None:
        """Walk between local optima: drop some variables, force in another, and climb again."""
        incumbent, rng, until = self.incumbent, self._rng, self.work + _RESTART_WORK
        while self.work < until and not budget.stop:
            if self._current is None or rng.random() < 0.02:
                self._current = self._try(np.array(incumbent.supports[0], np.intp))
            members = rng.permutation(np.setdiff1d(self._current.used, incumbent.include))
            new = rng.integers(len(self._regression.widths))
            seed = np.append(new, members[rng.integers(1, 6) :])
            extra = int(rng.integers(1, 6)) if self._least < self._most else 0
            size = min(self._current.size + extra, self._most)
            trial = self._climb(self._grow(seed, size), budget)
            self._offer(trial)
            lowered = trial.residual / (1 + 0.05 * rng.exponential())
            if self._value(lowered, trial.rank, trial.size) < self._current.value:
                self._current = trial

    def _greedy_seeds(self, as_omp: bool, budget: Budget) -> set[tuple[int, ...]]:
        """Return the best beginning of a greedy list of variables, and a longer one to drop from.

        The list is doubled for as long as its best beginning is most of it.
        """
        order, best = self.incumbent.include, self._least
        while len(order) < (length := min(2 * best + 16, self._most)):
            order = self._grow(order, length, as_omp)
            if self._least < self._most:
                sizes = np.unique(np.linspace(self._least, length, 33).astype(int)).tolist()
                best = min(sizes, key=lambda size: self._try(order[:size]).value)
            if budget.seconds_left <= 0:
                break
        return {self._complete(order[:size]) for size in (best, best + 5)}

    def _with_included(self, chosen: np.ndarray) -> list[int]:
        return list(dict.fromkeys([*self.incumbent.include.tolist(), *chosen.tolist()]))

    def _size_for(self, chosen: np.ndarray) -> int:
        return min(max(len(self._with_included(chosen)), self._least), self._most)

    def _complete(self, chosen: np.ndarray) -> tuple[int, ...]:
        return self.incumbent.complete(chosen, self._size_for(chosen))

    def _value(self, residual: float, rank: int, size: int) -> float:
        if self.incumbent.goal.criterion:  # Fits that cannot be told from exact ones must tie.
            residual = max(residual, 100 * self._jitter)
        return self.incumbent.value_of(residual, rank - self._regression.sum_to_one, size)

    def _offer(self, trial: _Trial) -> None:
        if trial.value < self.incumbent.cutoff or not self.incumbent.fits:
            self.incumbent.offer(self._complete(trial.used))

    def _grow(self, seed: np.ndarray, k: int, as_omp: bool = False) -> np.ndarray:
        """Take the included variables, then the seed's, then whichever gains most, up to k."""
        regression, chosen = self._regression, self._with_included(seed)[:k]
        lengths = regression.matrix.diagonal + self._jitter
        pivots, border = lengths.copy(), regression.border.copy()
        chain = np.empty((k, regression.size), regression.dtype)
        depth = 0
        while len(chosen) < k:
            for row in regression.cache.rows(np.array(chosen[depth:], np.intp)):
                j = chosen[depth]
                root = np.sqrt(pivots[j])
                chain[depth] = v = (row - chain[:depth, j].conj() @ chain[:depth]) / root
                border -= v.conj()[:, None] * (border[j] / root)
                pivots, depth = np.maximum(pivots - _squares(v), self._jitter), depth + 1
            pull = np.maximum(border, 0) if regression.positive else border
            gains = _squares(pull).sum(axis=1) / (lengths if as_omp else pivots)
            gains[chosen] = -1
            chosen.append(int(gains.argmax()))
        self.work += k * (6e4 + regression.size * (20 + k))
        return np.array(chosen, np.intp)

    def _ranks(self, factors: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Estimate the rank of each set of columns from its Cholesky factor."""
        pivots = factors.diagonal(axis1=-2, axis2=-1).real ** 2
        return ((pivots > 1000 * self._jitter) & ~self._regression.is_zero[columns]).sum(axis=-1)

    def _try(self, chosen: np.ndarray) -> _Trial:
        regression, columns = self._regression, self._regression.columns_of(chosen)
        rows, b = regression.cache.rows(columns), regression.border[columns]
        L = np.linalg.cholesky(rows[:, columns] + self._jitter * np.eye(len(columns)))
        c = np.linalg.solve(L, b)
        self.work += 1e5 + 4 * rows.size
        gain, rank = float(_squares(c).sum()), int(self._ranks(L, columns))
        if regression.positive and len(chosen):
            beta = solve(L.T, c, positive=True)
            used, gain = beta.any(axis=1), float((beta * b).sum())
            chosen, rows, rank = chosen[used], rows[used], int(used.sum())
        residual, size = regression.total - gain, self._size_for(chosen)
        return _Trial(chosen, rows, L, residual, rank, size, self._value(residual, rank, size))

    def _climb(self, chosen: np.ndarray, budget: Budget) -> _Trial:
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

    def _moves(self, trial: _Trial) -> Iterator[np.ndarray]:
        if (size := len(self._with_included(trial.used))) < self._most:
            yield self._grow(trial.used, max(size + 1, self._least))
        yield from self._swaps(trial, _SIGNED_SWAPS if self._regression.positive else 1, 0.0)

    def _swaps(self, trial: _Trial, count: int, most: float) -> Iterator[np.ndarray]:
        """Yield the ``count`` best drops if sizes vary, then swaps that lose less than ``most``."""
        used, include = trial.used, self.incumbent.include
        movable = np.flatnonzero((used[:, None] != include).all(axis=1))
        if trial.size > self._least:
            for i in movable[top(-self._drop_losses(trial)[movable], count)]:
                yield np.delete(used, i)
        losses = self._swap_losses(trial)[movable]
        losses[:, self._with_included(used)] = np.inf
        for place in top(-losses.ravel(), count):
            if losses.flat[place] < most:
                i, j = divmod(place, losses.shape[1])
                yield np.append(np.delete(used, movable[i]), j)

    def _inverse(self, trial: _Trial) -> tuple[np.ndarray, np.ndarray]:
        """Return the inverse P of a trial's matrix, and its unconstrained fit β."""
        P = np.linalg.inv(trial.rows[:, trial.used] + self._jitter * np.eye(len(trial.used)))
        return P, P @ self._regression.border[trial.used]

    def _drop_losses(self, trial: _Trial) -> np.ndarray:
        P, beta = self._inverse(trial)
        return _squares(beta).sum(axis=1) / P.diagonal().real

    def _swap_losses(self, trial: _Trial) -> np.ndarray:
        """Return the loss from swapping each member (in rows) for each variable.

        Leaving i out costs |βᵢ|² / Pᵢᵢ. With T = P · rows, it adds T̄ᵢⱼβᵢ / Pᵢᵢ to the correlation
        of j with the residual, and |Tᵢⱼ|² / Pᵢᵢ to the part of j that is new.
        """
        regression, rows, (P, beta) = self._regression, trial.rows, self._inverse(trial)
        T, spread = P @ rows, P.diagonal().real[:, None]
        border = regression.border - rows.T.conj() @ beta
        pivots = regression.matrix.diagonal - (rows.conj() * T).real.sum(axis=0)
        pivots = np.maximum(pivots, 0) + self._jitter + _squares(T) / spread
        gains = np.zeros(T.shape)
        for own, theirs in zip(beta.T, border.T, strict=True):
            pull = theirs + T.conj() * (own[:, None] / spread)
            gains += _squares(np.maximum(pull, 0) if regression.positive else pull)
        self.work += 2e5 + T.size * (20 + 15 * border.shape[1] + len(T) / 4)
        return _squares(beta).sum(axis=1, keepdims=True) / spread - gains / pivots


class BlockSearch(LocalSearch):
    """Local search in which a variable may have several columns."""

    @cached_property
    def _by_width(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The variables of each width, their columns, and their own matrices."""
        regression, groups = self._regression, []
        by_variable, ends = np.argsort(regression.variable_of), np.cumsum(regression.widths)
        for width in np.unique(regression.widths):
            variables = np.flatnonzero(regression.widths == width)
            columns = by_variable[ends[variables, None] + np.arange(-width, 0)]
            own = np.array([regression.matrix.block(each) for each in columns])
            groups.append((variables, columns, own + self._jitter * np.eye(width)))
        return groups

    def _with_each(self, used: np.ndarray) -> np.ndarray:
        """Return the value of ``used`` with each other variable, and infinity for its own."""
        from scipy.linalg import solve_triangular

        regression, trial = self._regression, self._try(used)
        both = np.hstack([trial.rows, regression.border[regression.columns_of(used)]])
        V, c = np.split(solve_triangular(trial.factor, both, lower=True), [regression.size], axis=1)
        border, values = regression.border - V.T.conj() @ c, np.empty(len(regression.widths))
        for variables, columns, own in self._by_width:
            part = V.T[columns]
            L = np.linalg.cholesky(own - part.conj() @ part.transpose(0, 2, 1))
            gains = _squares(np.linalg.solve(L, border[columns])).sum(axis=(1, 2))
            for g, gain, rank in zip(variables, gains, self._ranks(L, columns), strict=True):
                values[g] = self._value(trial.residual - gain, trial.rank + rank, len(used) + 1)
        self.work += 1e5 * len(self._by_width) + len(V) ** 2 * regression.size
        values[used] = np.inf
        return values

    def _grow(self, seed: np.ndarray, k: int, as_omp: bool = False) -> np.ndarray:
        chosen = np.array(self._with_included(seed)[:k], np.intp)
        while len(chosen) < k:
            chosen = np.append(chosen, self._with_each(chosen).argmin())
        return chosen

    def _drop_losses(self, trial: _Trial) -> np.ndarray:
        return np.array([self._try(trial.used[trial.used != g]).value for g in trial.used])

    def _swap_losses(self, trial: _Trial) -> np.ndarray:
        values = [self._with_each(trial.used[trial.used != g]) for g in trial.used]
        return np.reshape(values, (-1, len(self._regression.widths))) - trial.value
