"""Components in turn: what each leaves to the next, and how they share one budget."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance import project_out, regress_out
from sparsecert.inputs._checks import EPS
from sparsecert.pca._problem import ComponentProblem
from sparsecert.pca._results import Component

# Tuning: the part of its even share that a search gets while an earlier component is unproved. The
# rest is kept back, because improving that component would change every later problem.
_PROVISIONAL_SHARE = 0.8
# Tuning: how long after the time limit a better support may still be put in its place.
_GRACE_SECONDS = 0.2
# Proof: samples, and scores worked out from them, are uncertain by a few roundings each. A residual
# this small beside its own variable's spread cannot be told from zero.
_OWN_ROUNDING = 64 * EPS
_BATCH_ENTRIES = 2**21  # Tuning: the residuals that are held at a time.


def solve_in_turn(
    problem: ComponentProblem, sizes: list[int], budget: Budget, starts: Sequence[np.ndarray] = ()
) -> list[Component]:
    """Return one component of each size, each on what the earlier ones left."""
    problem.matrix.store.expects_schur = problem.deflation == "schur" and len(sizes) > 1
    turns = _Turns(problem, sizes, budget)
    turns.solve_rest(problem, [starts] * len(sizes))
    while turns.improve_one():
        pass
    return turns.found


class _Turns:
    """The components ``found`` so far, and the part of the budget that each was given."""

    def __init__(self, problem: ComponentProblem, sizes: list[int], budget: Budget) -> None:
        self._problem, self._sizes, self._budget = problem, sizes, budget
        self.found: list[Component] = []
        self._parts: list[Budget] = []

    def solve_rest(self, left: ComponentProblem, starts: Sequence[Sequence[np.ndarray]]) -> None:
        """Find the missing components from their ``starts``. The last one found solved ``left``."""
        for t, tried in enumerate(starts, len(self.found)):
            left = self._after(left, t)
            share = (_PROVISIONAL_SHARE if self._unproved() else 1) / (len(self._sizes) - t)
            self._parts[t:] = [self._budget.share(share)]
            self.found.append(left.solve(self._sizes[t], self._parts[t], tried))

    def improve_one(self) -> bool:
        """Offer unproved components the unused budget and later supports, until one changes."""
        left, unproved = self._problem, self._unproved()
        for t in range(max(unproved, default=-1) + 1):
            if left.budget.elapsed > left.budget.seconds + _GRACE_SECONDS:
                break
            left, (first, *later) = self._after(left, t), self.found[t:]
            part = self._budget.share(_PROVISIONAL_SHARE / sum(s >= t for s in unproved))
            again = left.solve_again(first, self._parts[t], part, later)
            if again is first:
                continue
            self._parts[t], proof = part, again.certificate
            if np.array_equal(again.loadings, first.loadings):
                self.found[t] = min(again, first, key=lambda each: each.certificate.gap)
            elif proof.value > first.certificate.value or proof.status == "optimal":
                self.found[t:] = [again]
                # Each later component may keep its support, or take over the one before it.
                supports = [each.support for each in (first, *later)]
                self.solve_rest(left, list(itertools.pairwise(supports)))
                return True
        return False

    def _unproved(self) -> list[int]:
        return [t for t, each in enumerate(self.found) if each.certificate.status != "optimal"]

    def _after(self, left: ComponentProblem, t: int) -> ComponentProblem:
        """Return the problem of component ``t``, given that of the one before it."""
        if t == 0:
            return left
        last = self.found[t - 1]
        if left.deflation == "disjoint":
            free = np.flatnonzero(~np.isin(left.kept, last.support))
            matrix = left.matrix.restrict(free)
            return replace(left, matrix=matrix, kept=left.kept[free], include=left.include[:0])
        deflate = regress_out if left.deflation == "schur" else project_out
        matrix = deflate(left.matrix, last.loadings[left.kept])
        looks_empty = matrix.semidefinite and matrix.diagonal.max() <= matrix.error
        is_exhausted = left.is_exhausted or (
            looks_empty and _only_rounding_is_left(self._problem, self.found[:t])
        )
        return replace(left, matrix=matrix, is_exhausted=is_exhausted)


def _only_rounding_is_left(problem: ComponentProblem, components: list[Component]) -> bool:
    """Return whether deflating the samples leaves each variable only its own rounding error.

    The samples resolve a residual of 1e-16 of a variable's spread, and the covariance only 1e-8.
    """
    whole, loadings = problem.covariance, np.array([each.loadings for each in components])

    def combine(weights: np.ndarray) -> np.ndarray:
        sums = problem.score_samples(weights)
        return sums - sums.mean(axis=0) * whole.mean.any()  # The stored means are rounded.

    is_schur = problem.deflation == "schur"
    if is_schur:
        basis, triangle = np.linalg.qr(combine(loadings))
        lengths = np.linalg.norm(triangle, axis=0)
        # A dependent score would add a direction of mere noise to the basis.
        if len(triangle) < len(lengths) or (abs(triangle.diagonal()) < EPS**0.5 * lengths).any():
            return False
    step = 1 + _BATCH_ENTRIES // max(whole.matrix.size, whole.n_samples or 0)
    for first in range(0, len(problem.kept), step):
        part = slice(first, first + step)
        weights = (problem.kept[part, None] == np.arange(whole.matrix.size)).astype(float)
        for u in () if is_schur else loadings[::-1]:
            weights -= np.outer(weights @ u, u)
        residuals = combine(weights)
        if is_schur:
            residuals -= basis @ (basis.T @ residuals)
        variances = np.square(residuals).mean(axis=0)
        if (variances > _OWN_ROUNDING**2 * problem.matrix.diagonal[part]).any():
            return False
    return True
