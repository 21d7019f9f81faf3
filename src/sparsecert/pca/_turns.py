"""Components in turn: what each leaves to the next, and how they share one budget."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance import project_out, regress_out
from sparsecert.pca._problem import ComponentProblem
from sparsecert.pca._remainder import only_rounding_is_left
from sparsecert.pca._results import Component

# Tuning: the part of its even share that a search gets while an earlier component is unproved. The
# rest is kept back, because improving that component would change every later problem.
_PROVISIONAL_SHARE = 0.8


def solve_in_turn(
    problem: ComponentProblem,
    sizes: Sequence[int],
    deflation: str,
    budget: Budget,
    starts: Sequence[np.ndarray] = (),
) -> list[Component]:
    """Return one component of each size, each on what the earlier ones left."""
    problem.matrix.store.expects_schur = deflation == "schur" and len(sizes) > 1
    turns = _Turns(problem, sizes, deflation, budget)
    turns.solve_rest(problem, [starts] * len(sizes))
    while turns.improve_one():
        pass
    return turns.found


class _Turns:
    """The components ``found`` so far, and the part of the budget that each was given."""

    def __init__(
        self, problem: ComponentProblem, sizes: Sequence[int], deflation: str, budget: Budget
    ) -> None:
        self._problem, self._sizes, self._deflation = problem, sizes, deflation
        self._budget = budget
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
            if left.is_overdue:
                break
            left, (first, *later) = self._after(left, t), self.found[t:]
            part = self._budget.share(_PROVISIONAL_SHARE / sum(s >= t for s in unproved))
            again = left.solve_again(first, self._parts[t], part, later)
            if again is first:
                continue
            self._parts[t] = part
            if np.array_equal(again.loadings, first.loadings):
                self.found[t] = min(again, first, key=lambda each: each.certificate.gap)
            elif again.certificate.value > first.certificate.value or _is_proved(again):
                self.found[t:] = [again]
                # Each later component may keep its support, or take over the one before it.
                supports = [each.support for each in (first, *later)]
                self.solve_rest(left, list(itertools.pairwise(supports)))
                return True
        return False

    def _unproved(self) -> list[int]:
        return [t for t, each in enumerate(self.found) if not _is_proved(each)]

    def _after(self, left: ComponentProblem, t: int) -> ComponentProblem:
        """Return the problem of component ``t``, given that of the one before it."""
        if t == 0:
            return left
        last = self.found[t - 1]
        if self._deflation == "disjoint":
            free = np.flatnonzero(~np.isin(left.kept, last.support))
            matrix = left.matrix.restrict(free)
            return replace(left, matrix=matrix, kept=left.kept[free], include=left.include[:0])
        is_schur = self._deflation == "schur"
        matrix = (regress_out if is_schur else project_out)(left.matrix, last.loadings[left.kept])
        looks_empty = matrix.semidefinite and matrix.diagonal.max() <= matrix.error
        is_exhausted = left.is_exhausted or (
            looks_empty and only_rounding_is_left(self._problem, self.found[:t], is_schur)
        )
        return replace(left, matrix=matrix, is_exhausted=is_exhausted)


def _is_proved(component: Component) -> bool:
    return component.certificate.status == "optimal"
