"""The objective of the binomial and Poisson families, and what each of its searches minimises."""

import functools
import math

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.runtime._threads import serial_blas
from sparsecert.subset._objective import Design, Objective, SubsetGoal, SubsetSolver
from sparsecert.subset.likelihood._fitter import Fitter
from sparsecert.subset.likelihood._search import LikelihoodSearch
from sparsecert.subset.likelihood.kernels._node import Goal
from sparsecert.subset.likelihood.kernels._workspace import RESIDUAL, VARIANCE

_ROUNDED_DOWN = 1 - 1e-12  # Proof: this covers the rounding of a penalty, and of adding it.
_WIDEST_COVER, _LARGEST_COVER = 1000, 2e10  # Tuning: a cover's columns, and samples · columns².


class Likelihood(Objective):
    """Best subsets by deviance. It holds one copy of the kept columns, which all sizes share."""

    def __init__(self, design: Design, budget: Budget) -> None:
        self.design = design
        with serial_blas:
            self._fitter = Fitter(design, budget.memory_limit)
        samples = self._fitter.samples
        is_constant = design.fit_intercept and not np.ptp(samples.targets[0])
        self.null_loss = 0.0 if is_constant else samples.null_loss
        self._include = tuple(design.required.tolist())

    def begin(
        self, goal: SubsetGoal, budget: Budget, starts: list[np.ndarray], n_best: int
    ) -> SubsetSolver:
        criterion = goal if goal.criterion else None
        given = [tuple(start.tolist()) for start in starts]
        with serial_blas:
            terms = self._goal(goal)
            return LikelihoodSearch(
                self._fitter, terms, criterion, self._include, given, n_best, budget
            )

    def _goal(self, goal: SubsetGoal) -> Goal:
        samples, least, most = self._fitter.samples, goal.sizes[0], goal.sizes[-1]
        if goal.criterion:
            fixed = self._fitter.count_coefficients(self._fitter.columns_of(self._include))
            by_size = np.full(most + 1, np.inf)
            by_size[least:] = [goal.penalty(fixed, size) for size in range(least, most + 1)]
            each = goal.penalty(1, least) - goal.penalty(0, least)
            coefficients = self._least_coefficients
            sizes = by_size[least : least + 4]
            slope = each * coefficients.mean() + max(0, sizes[-1] - sizes[0]) / len(sizes)
        else:
            each, slope = 0.0, 0.0
            by_size = np.append(np.full(least, np.inf), 0.0)
            coefficients = np.zeros(len(self.design.kept), np.intp)
        n_columns, n_samples = samples.columns.shape
        # A cover of nearly as many columns as samples fits them all, and so proves nothing.
        widest = min(
            max(3 * n_samples // 4, 8), _WIDEST_COVER, math.sqrt(_LARGEST_COVER / n_samples)
        )
        return Goal(
            each * _ROUNDED_DOWN,
            by_size * _ROUNDED_DOWN,
            int(least),
            coefficients,
            self._strengths,
            float(slope),
            int(min(widest, n_columns)),
        )

    @functools.cached_property
    def _strengths(self) -> np.ndarray:
        """About a third of each variable's Wald statistic after one step from the null model.

        A ridge shares the effect among dependent columns. Wide data get marginal statistics.
        """
        samples, null = self._fitter.samples, self._fitter.null_start()
        self._fitter.newton(np.empty(0, np.intp), null)
        residual, variance = self._fitter.space.by_sample[[RESIDUAL, VARIANCE]]
        spreads = samples.spreads * (variance.sum() / samples.spreads[0] + 1e-100)
        scores = (samples.columns @ residual / np.sqrt(spreads))[1:]
        if len(scores) <= min(len(residual), _WIDEST_COVER):
            R = self._fitter.triangle(np.arange(1, len(null))) / np.sqrt(samples.spreads[1:])
            unit = R.T @ R
            inverse = np.linalg.inv(unit + 0.2 * np.eye(len(unit)))
            scores = inverse @ scores / np.sqrt((inverse @ unit * inverse).sum(axis=1) + 1e-100)
        return np.add.reduceat(0.3 * scores**2, samples.first[:-1] - 1)

    @functools.cached_property
    def _least_coefficients(self) -> np.ndarray:
        """The fewest coefficients that a variable adds to a support, if it adds any.

        That is its rank beyond all the other variables, or 1 where they are too many to factorise.
        """
        samples = self._fitter.samples
        (size, n_samples), first = samples.columns.shape, samples.first - 1
        counts = np.add.reduceat((samples.lengths[1:] > 0).astype(np.intp), first[:-1])
        if not self.design.ridge and (size > min(n_samples, _WIDEST_COVER) or counts.max() < 2):
            counts[:] = 1
        elif not self.design.ridge:
            rule, members = self._fitter.dependence(np.arange(1, size)), np.arange(size - 1)
            rank = rule.rank(members)
            for g in np.flatnonzero((counts > 1) & (rank < counts.sum())):
                counts[g] = rank - rule.rank(np.delete(members, slice(first[g], first[g + 1])))
        counts = np.maximum(counts, 1)
        counts[list(self._include)] = 0  # Goal.by_size has theirs.
        return counts
