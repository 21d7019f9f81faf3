"""Good supports with no proof: forward selection, then swaps, additions and removals."""

from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._incumbent import Support
from sparsecert.subset.likelihood._fitter import Fitter
from sparsecert.subset.likelihood._samples import pieces
from sparsecert.subset.likelihood.kernels import _workspace as at
from sparsecert.subset.likelihood.kernels._node import Goal

# Tuning: the likeliest moves that are fitted, and the precision of those fits as a share of the
# null deviance.
_N_TRIED, _ROUGH = 6, 1e-7


class _Trial(NamedTuple):
    """A support, its penalised deviance with the size's penalty added, and its coefficients."""

    support: Support
    value: float
    coefficients: np.ndarray


class SwapSearch:
    """Ranks all moves by the quadratic model of the present fit, and fits only the likeliest."""

    def __init__(self, fitter: Fitter, goal: Goal) -> None:
        self._fitter, self._goal, self._include = fitter, goal, fitter.include
        self._rng, self.work = np.random.default_rng(0), 0.0  # In about nanoseconds.
        self._polished: set[Support] = set()

    def polish(self, start: Support, budget: Budget, barred: Support = ()) -> Support:
        """Return a support of an allowed size that no likely move improves.

        The ``barred`` variables stay out until the size is allowed, if others can make it up.
        """
        least, most = self._goal.least_size, len(self._goal.by_size) - 1
        now = self._fit({*start, *self._include}, self._fitter.null_start(), np.inf)
        while (n_moves := max(least - len(now.support), len(now.support) - most)) > 0:
            if not budget.seconds_left:
                toggled = set().union(*self._likeliest(now, n_moves, barred))
                return tuple(sorted(set(now.support) ^ toggled))
            now = self._best_of(now, self._likeliest(now, 3, barred), np.inf)
        while now.support not in self._polished and budget.seconds_left:
            self._polished.add(now.support)
            now = self._best_of(now, self._likeliest(now, _N_TRIED), now.value * (1 - _ROUGH))
        return now.support

    def restart(self, support: Support, budget: Budget) -> Support:
        """Take some variables out of a support at random, put another in, and polish that."""
        n_variables = len(self._goal.coefficients)
        movable = self._rng.permutation([g for g in support if g not in self._include]).tolist()
        out = movable[: self._rng.integers(1, len(movable) + 2)]
        strongest = np.argsort(-self._goal.strengths, kind="stable")
        new = int(strongest[int((n_variables + 1) ** self._rng.random()) - 1])
        self.work += 1e5
        return self.polish((*set(support) - set(out), new), budget, tuple(out))

    def _fit(self, members: set[int], start: np.ndarray, cutoff: float) -> _Trial:
        support = tuple(sorted(members))
        fitter, goal, coefficients = self._fitter, self._goal, start.copy()
        penalty = goal.each * goal.coefficients[list(support)].sum()
        if goal.least_size <= len(support) < len(goal.by_size):
            penalty += goal.by_size[len(support)]
        columns, tolerance = fitter.columns_of(support), _ROUGH * fitter.samples.null_loss
        found = fitter.newton(columns, coefficients, cutoff - penalty, tolerance)
        self.work += 4e4 + found.work
        kept = np.zeros_like(start)
        kept[0], kept[columns] = coefficients[0], coefficients[columns]
        return _Trial(support, found.value + penalty, kept)

    def _best_of(self, now: _Trial, moves: list[set[int]], cutoff: float) -> _Trial:
        """Return the best result below ``cutoff`` of toggling one of some sets, or else ``now``."""
        best = now
        for move in moves:
            trial = self._fit(set(now.support) ^ move, now.coefficients, cutoff)
            if trial.value < cutoff:
                best, cutoff = trial, trial.value
        return best

    def _likeliest(self, now: _Trial, count: int, barred: Support = ()) -> list[set[int]]:
        """Return the variables to toggle in the best moves to, or else towards, an allowed size."""
        changes, size, goal = self._changes(now), len(now.support), self._goal
        fewer, same, more = np.pad(goal.by_size, (1, size + 2), constant_values=np.inf)[size:][:3]
        if same == np.inf:
            fewer, more = (np.inf, 0.0) if size < goal.least_size else (0.0, np.inf)
        changes[:-1, :-1] += same
        changes[:-1, -1] += fewer
        changes[-1, :-1] += more
        changes[:, barred] += 1e100
        places = np.argpartition(changes, min(count, changes.size - 1), axis=None)[:count]
        pairs = [divmod(p, len(changes.T)) for p in places.tolist() if changes.flat[p] < np.inf]
        return [{*now.support[i : i + 1], j} - {len(changes.T) - 1} for i, j in pairs]

    def _changes(self, now: _Trial) -> np.ndarray:
        """Estimate the change from swapping each member (rows) for each variable (columns).

        The last row takes nothing out, and the last column puts nothing in. A variable of several
        columns gets the sum of their changes.
        """
        fitter, goal, members = self._fitter, self._goal, list(now.support)
        samples, columns = fitter.samples, fitter.columns_of(now.support)
        fitter.newton(columns, beta := now.coefficients.copy(), np.inf, np.inf)
        A, n_intercepts = samples.columns, samples.n_intercepts
        residual, variance = fitter.space.by_sample[[at.RESIDUAL, at.VARIANCE]]
        used = np.append(np.arange(n_intercepts), columns)
        cross, squares = np.zeros((len(used), len(A))), samples.ridges + 1e-100
        for part in pieces(len(variance), len(A) // 4):
            cross += (A[used, part] * variance[part]) @ A[:, part].T
            squares += A[:, part] ** 2 @ variance[part]
        self.work += 2e5 + A.size * (1.5 + len(used) / 20) + 15 * cross.size
        roots = np.sqrt(squares[used])[:, None]
        hessian = (cross[:, used] + np.diag(samples.ridges[used])) / roots / roots.T
        inverse = np.linalg.inv(hessian + 1e-10 * np.eye(len(used))) / roots / roots.T
        weights, gradient = inverse @ cross, A @ residual
        curvature = np.maximum(squares - (weights * cross).sum(axis=0), 1e-8 * squares)
        gains = gradient**2 / curvature
        weights, diagonal = weights[n_intercepts:], inverse.diagonal()[n_intercepts:, None]
        steps = beta[columns, None] / diagonal
        swapped = (gradient + weights * steps) ** 2 / (curvature + weights**2 / diagonal)

        widths = np.diff(samples.first)[members]
        by_member = np.repeat(np.eye(len(members)), widths, axis=1)
        changes = np.zeros((len(members) + 1, len(samples.first)))
        changes[:-1] = by_member @ (steps * beta[columns, None])
        changes[:-1, :-1] -= np.add.reduceat(by_member @ (swapped - gains), samples.first[:-1], 1)
        penalties = goal.each * goal.coefficients
        changes[:, :-1] += penalties - np.add.reduceat(gains, samples.first[:-1])
        changes[:-1] -= penalties[members, None]
        changes = np.nan_to_num(changes, nan=1e100, posinf=1e100)
        changes[:, members] = changes[-1, -1] = np.inf
        changes[np.searchsorted(members, self._include)] = np.inf
        return changes
