"""The contract between the public functions and the solvers of each family.

A *variable* is what is chosen and counted: one numeric column, or all the columns of a factor or a
block. Supports are sorted arrays of variables. The *loss* is the weighted residual sum of squares
or the weighted deviance, and the *penalised loss* adds the ridge's penalty to it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._driver import Solver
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
    names
        Of X's columns, for messages.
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
    names: Names
    variable_of: np.ndarray
    kept: np.ndarray
    include: np.ndarray
    family: str = "gaussian"
    fit_intercept: bool = True
    ridge: float = 0.0
    scale: bool = False
    positive: bool = False
    sum_to_one: bool = False
    rows: np.ndarray | None = None

    @cached_property
    def n_variables(self) -> int:
        return int(self.variable_of.max()) + 1

    @property
    def has_blocks(self) -> bool:
        """Whether some variable has several columns."""
        return self.n_variables < len(self.variable_of)

    @cached_property
    def n_samples(self) -> int:
        """The samples that count: those in ``rows`` whose weight is not zero."""
        counts = np.ones(len(self.y), bool) if self.weights is None else self.weights > 0
        return int(np.count_nonzero(counts if self.rows is None else counts[self.rows]))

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
    support
        The sorted variables.
    coef
        One row for each of ``design.columns_of(support)``, with y's trailing shape. A column that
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
class Criterion:
    """The AIC, BIC or extended BIC of the supports of at most ``max_nonzero`` variables.

    With c = ``Estimate.n_coefficients``, i = 1 for an intercept, and L the penalised loss:

    ====  =============================================  ============================
    name  least squares                                  likelihood
    ====  =============================================  ============================
    aic   n log(L / n) + 2 (c + i)                       L + 2 (c + i)
    bic   n log(L / n) + (c + i) log n                   L + (c + i) log n
    ebic  (n − i − c) log(L / L₀) + c log n + 2 log N    L + c log n + 2 log N
    ====  =============================================  ============================

    n is ``design.n_samples``, whatever the weights sum to. With several targets, n, c and i are
    each multiplied by their number. N is the number of supports of the same size that hold
    ``include``. The value rises with L and with c, but N falls once half the variables are in.

    A support in which a variable outside ``include`` adds no coefficient is worth as much as the
    support without it. A search need not cover it, and does not return it.
    """

    name: str
    max_nonzero: int
    objective: "Objective"

    def value(self, loss: float, n_coefficients: int, size: int) -> float:
        """Return the criterion of a support of ``size`` variables with this penalised loss."""
        penalty = self.penalty(n_coefficients, size)
        if self.objective.design.family != "gaussian":
            return loss + penalty
        multiplier, unit = self.logarithm(n_coefficients)
        return multiplier * math.log(max(loss, self.objective.exact_loss) / unit) + penalty

    def loss_at(self, value: float, n_coefficients: int, size: int) -> float:
        """Invert :meth:`value`: return the loss that such a support must get below to beat it."""
        rest = value - self.penalty(n_coefficients, size)
        if self.objective.design.family != "gaussian":
            return rest
        multiplier, unit = self.logarithm(n_coefficients)
        loss = unit * math.exp(min(rest / multiplier, 700.0))
        return loss if loss > self.objective.exact_loss else 0.0

    def penalty(self, n_coefficients: int, size: int) -> float:
        """Return the terms that do not depend on the loss."""
        design = self.objective.design
        each = 2.0 if self.name == "aic" else math.log(design.n_samples * design.n_targets)
        if self.name != "ebic":
            return each * (n_coefficients + design.fit_intercept) * design.n_targets
        n_fixed = len(design.include)
        n_supports = math.comb(len(design.kept) - n_fixed, size - n_fixed)
        return each * n_coefficients * design.n_targets + 2 * math.log(n_supports)

    def logarithm(self, n_coefficients: int) -> tuple[float, float]:
        """Return (a, b) such that a least squares criterion's first term is a log(L / b)."""
        objective, design = self.objective, self.objective.design
        if self.name != "ebic":
            return (n := design.n_samples * design.n_targets), n
        # A fit with no residual degree of freedom keeps a tiny multiplier, so that this inverts.
        freedom = max(design.n_samples - design.fit_intercept - n_coefficients, 1e-9)
        return freedom * design.n_targets, max(objective.null_loss, objective.exact_loss)


class SubsetSolver(Solver):
    """A resumable search. It minimises, so ``value`` and ``bound`` are minus the user's.

    Attributes
    ----------
    objective_name
        For the certificate: ``"residual"``, ``"deviance"``, or the criterion's name.
    work_limit
        The work, in about nanoseconds, after which ``is_open`` is false whatever the gap. Folds
        and resamples set it. It is counted and not timed, so that any machine gives one answer.
    """

    objective_name: str
    work_limit = math.inf

    @abstractmethod
    def estimate(self) -> Estimate:
        """Return the fit on the best support so far."""

    @abstractmethod
    def runners_up(self) -> list[tuple[np.ndarray, float]]:
        """Return the next ``n_best - 1`` supports, best first, each with the user's value."""

    @property
    @abstractmethod
    def runners_up_bound(self) -> float:
        """No support has a lower value than this, apart from the best and the runners-up."""


class Objective(ABC):
    """One family's solver for one design, with the work that all sizes share.

    A subclass is made as ``Subclass(design, budget)``, while the budget's clock is paused.

    Attributes
    ----------
    null_loss
        The loss of the model with no variable: the intercept alone, if there is one.
    exact_loss
        Least squares only: a positive loss at or below which a fit is exact but for rounding.
        Criteria take no smaller one, so that their logarithms are finite.
    """

    design: Design
    null_loss: float
    exact_loss: float = 0.0

    @abstractmethod
    def begin(
        self,
        goal: int | Criterion,
        budget: Budget,
        starts: Sequence[np.ndarray] = (),
        n_best: int = 1,
    ) -> SubsetSolver:
        """Return a search that already holds a good support, even if the budget is spent.

        A size runs from ``len(include)``, which may be 0, to ``len(kept)``, and the support has
        exactly that many variables. A criterion covers sizes from ``len(include)`` to its
        ``max_nonzero``. With ``sum_to_one`` no support is empty. ``starts`` are supports within
        ``kept``, of any size but 0, that are worth trying.
        """
