"""The contract between the public functions and the solvers of each family.

A *variable* is what is chosen and counted: one numeric column, or all the columns of a factor or a
block. A solver's supports are sorted positions among the design's ``kept`` variables. The *loss* is
the weighted deviance or residual sum of squares, and the *penalised loss* adds the ridge's penalty.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._incumbent import CutoffSolver
from sparsecert.inputs._factors import members
from sparsecert.inputs._variables import Names

FAMILIES = ("gaussian", "binomial", "poisson")
CRITERIA = ("aic", "bic", "ebic")


@dataclass(frozen=True, eq=False)
class Design:
    """A regression problem in numbers, with factors encoded and gaps filled.

    Attributes
    ----------
    X
        Samples by columns: a NumPy, SciPy sparse or Dask array of any numeric dtype and layout.
        It may be the user's own, so it is never written to. Its entries have not been read, and
        the objective must refuse NaN and infinity. For a likelihood it is real.
    y
        Finite, of shape (n_samples,) or, for least squares, (n_samples, n_targets). It is 0 or 1
        for the binomial family, and at least 0 for the Poisson. It may be constant in a fold.
    weights
        Finite, at least 0 and not all 0 on ``rows``. They multiply the samples' losses.
    variable_of
        The variable of each column, from 0. Every variable has a column, and a variable's columns
        need not be adjacent, independent or nonzero. If every variable has just one column, this
        is ``arange(n_columns)``.
    kept, include
        The sorted variables that may be chosen, and those among them that must be.
    ridge, scale
        The penalty is ridge · Σ (s_j coef_j)², and never acts on the intercept. Without ``scale``,
        s_j = 1. With it, s_j² = Σ w (x_j − m_j)² / Σ w over ``rows``, where m_j is the weighted
        mean if there is an intercept, and 0 otherwise.
    positive, sum_to_one
        Only for least squares in which every variable has one column.
    rows
        If given, only these sorted, distinct samples count.
    """

    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    names: Names  # Of X's columns, for messages.
    variable_of: np.ndarray
    kept: np.ndarray
    include: np.ndarray
    family: str
    fit_intercept: bool
    ridge: float
    scale: bool
    positive: bool
    sum_to_one: bool
    rows: np.ndarray | None = None

    @cached_property
    def n_variables(self) -> int:
        return int(self.variable_of.max()) + 1

    @property
    def has_blocks(self) -> bool:
        """Whether some variable has several columns."""
        return self.n_variables < len(self.variable_of)

    @property
    def required(self) -> np.ndarray:
        """The positions of ``include`` among ``kept``."""
        return np.searchsorted(self.kept, self.include)

    @cached_property
    def counted(self) -> np.ndarray:
        """The samples that count: those in ``rows`` whose weight is not zero."""
        rows = np.arange(len(self.y)) if self.rows is None else self.rows
        return rows if self.weights is None else rows[self.weights[rows] > 0]

    @property
    def n_samples(self) -> int:
        is_every_sample = self.rows is None and self.weights is None  # Then list none of them.
        return len(self.y if is_every_sample else self.counted)

    @property
    def n_targets(self) -> int:
        return self.y.size // len(self.y)

    def columns_of(self, variables: np.ndarray) -> np.ndarray:
        """Return the sorted columns of some variables."""
        return members(self.variable_of, np.asarray(variables, np.intp))


class Estimate(NamedTuple):
    """The best coefficients on one support, in the user's units.

    Attributes
    ----------
    coef
        One row for each of the support's columns, sorted, with y's trailing shape. A column that
        depends on the others has 0.
    intercept
        A number, or an array for a 2-D y. It is 0 without ``fit_intercept``.
    loss, penalty
        The loss, and the ridge's penalty.
    n_coefficients
        The free coefficients for one target, without the intercept. That is the rank of the
        support's columns once the intercept is projected out. With a ridge it is the number of
        those columns that are not then zero. Columns that ``positive`` holds at zero do not count,
        and ``sum_to_one`` takes one off.
    diverging
        Under separation, the columns whose coefficients have no finite optimum, or all the
        support's if that is not known. ``coef`` is finite even then, and predicts near the limit.
    """

    support: np.ndarray
    coef: np.ndarray
    intercept: Any
    loss: float
    penalty: float
    n_coefficients: int
    diverging: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class SubsetGoal:
    """What is minimised over the supports of some ``sizes``: the penalised loss, or a criterion.

    With c = ``Estimate.n_coefficients``, i = 1 for an intercept, and L the penalised loss:

        aic    n log(L / n)             + 2 (c + i)
        bic    n log(L / n)             + (c + i) log n
        ebic   (n − i − c) log(L / L₀)  + c log n + 2 log N

    For a likelihood, L itself is the first term. n is ``design.n_samples``, whatever the weights
    sum to. With several targets, n, c and i are each multiplied by their number. N is the number of
    supports of the same size that hold ``include``, and falls once half the variables are in.

    A support in which a variable outside ``include`` adds no coefficient is worth as much as the
    support without it. A search need not cover it, and does not return it.
    """

    objective: "Objective"
    sizes: range
    criterion: str | None = None

    @property
    def gap_unit(self) -> float | None:
        """Over this, a least squares criterion changes about as the loss does, relatively."""
        design = self.objective.design
        is_logarithm = self.criterion and design.family == "gaussian"
        return float(design.n_samples * design.n_targets) if is_logarithm else None

    def value(self, loss: float, n_coefficients: int, size: int) -> float:
        """Return the value of a support of ``size`` variables with this penalised loss."""
        penalty = self.penalty(n_coefficients, size)
        if not self.gap_unit:
            return loss + penalty
        multiplier, unit = self.logarithm(n_coefficients)
        return multiplier * math.log(max(loss, self.objective.exact_loss) / unit) + penalty

    def loss_at(self, value: float, n_coefficients: int, size: int) -> float:
        """Invert :meth:`value`: return the loss that such a support must get below to beat it."""
        rest = value - self.penalty(n_coefficients, size)
        if not self.gap_unit:
            return rest
        multiplier, unit = self.logarithm(n_coefficients)
        loss = unit * math.exp(min(rest / multiplier, 700.0))
        return loss if loss > self.objective.exact_loss else 0.0

    def penalty(self, n_coefficients: int, size: int) -> float:
        """Return the terms that do not depend on the loss."""
        if not self.criterion:
            return 0.0
        design = self.objective.design
        each = 2.0 if self.criterion == "aic" else math.log(design.n_samples * design.n_targets)
        if self.criterion != "ebic":
            return each * (n_coefficients + design.fit_intercept) * design.n_targets
        n_fixed = len(design.include)
        n_supports = math.comb(len(design.kept) - n_fixed, size - n_fixed)
        return each * n_coefficients * design.n_targets + 2 * math.log(n_supports)

    def logarithm(self, n_coefficients: int) -> tuple[float, float]:
        """Return (a, b) such that a least squares criterion's first term is a log(L / b)."""
        objective, design = self.objective, self.objective.design
        if self.criterion != "ebic":
            return (n := design.n_samples * design.n_targets), n
        # A fit with no residual degree of freedom keeps a tiny multiplier, so that this inverts.
        freedom = max(design.n_samples - design.fit_intercept - n_coefficients, 1e-9)
        return freedom * design.n_targets, max(objective.null_loss, objective.exact_loss)


class SubsetSolver(CutoffSolver[Any]):
    """A resumable search. It minimises, so ``value`` and ``bound`` are minus the user's.

    ``is_open`` is false, whatever the gap, after ``work_limit`` of work in about nanoseconds. The
    ``incumbent`` ranks the user's values, with infinity for a support that need not be covered.
    """

    work_limit = math.inf

    @abstractmethod
    def estimate(self) -> Estimate:
        """Return the fit on the best support so far."""


class Objective(ABC):
    """One family's solver for one design, with the work that all sizes share.

    ``null_loss`` is the loss with no variable. A least squares fit with a loss of ``exact_loss`` or
    less is exact but for rounding. Criteria take no smaller one, so that logarithms are finite.
    """

    design: Design
    null_loss: float
    exact_loss: float = 0.0

    @abstractmethod
    def begin(
        self, goal: SubsetGoal, budget: Budget, starts: list[np.ndarray], n_best: int
    ) -> SubsetSolver:
        """Return a search that already holds a good support, even if the budget is spent.

        ``starts`` are supports, of any size but 0, that are worth trying.
        """
