"""Bounds on the variance of a sparse component."""

import math
from typing import Any

import numpy as np

from sparsecert.checker import _judge
from sparsecert.checker._core import Enclosure, component_question, sample_covariance
from sparsecert.checker._covariance import given_covariance, pairwise_covariance, standardised
from sparsecert.checker._judge import CheckLimits, Choices, Verification
from sparsecert.inputs._arrays import as_matrix, column_names, dense
from sparsecert.inputs._checks import check_choice
from sparsecert.inputs._variables import Columns, Names, Variables


def verify_component(
    X: Any,
    n_nonzero: int,
    bound: float,
    precomputed: bool = False,
    scale: bool = False,
    *,
    center: bool = True,
    missing: str = "error",
    include: Variables | None = (),
    exclude: Variables | None = (),
    time_limit: float | None = 60.0,
    memory_limit: Any = None,
) -> Verification:
    """Prove or refute that no component of ``n_nonzero`` variables has a variance above ``bound``.

    The bound may come from any library. The check shares no code with the solvers.

    Parameters
    ----------
    X : array, table, SciPy sparse array or Dask array of shape (n_samples, n_features)
        Real samples, whose covariance divides by n - 1. They are read into memory.
    n_nonzero : int
        The most nonzero loadings of a unit vector.
    bound : float
        The claim is exact, so a rounded optimum may be refuted: leave a little room above it.
    precomputed : bool
        Whether X is itself the covariance.
    scale : bool
        Whether the claim is about the correlation matrix. Constant columns are then left out.
    center : bool
        Whether the means are subtracted from the samples.
    missing : {"error", "mean", "median", "pairwise"}
        Refuse gaps, fill them, or take each covariance from the samples that have both variables.
    include, exclude : names or positions
        The variables that every support has, and those that none has.
    time_limit : float or None
        Seconds for the search, which leave out forming the covariance and compiling.
    memory_limit : int or str, optional
        Bytes, or text such as ``"2GB"``. The whole covariance must fit about three times.

    Returns
    -------
    Verification

    Examples
    --------
    >>> G = [[2, 1, 0], [1, 2, 0], [0, 0, 2.5]]
    >>> verify_component(G, 2, 3.0, precomputed=True).verdict
    'proved'
    >>> verify_component(G, 2, 2.9, precomputed=True).witness
    array([0, 1])
    """
    limits, bound = CheckLimits(time_limit, memory_limit), _judge.check_bound(bound)
    data = ComponentData(X, column_names(X), precomputed, scale, center, missing, limits)
    choices = data.choices(*Columns(data.size, data.names).find_constraints(include, exclude))
    choices.n_free(n_nonzero, 1)
    return limits.run(
        lambda: judge_component(data.covariance(choices.terms), choices, n_nonzero, bound, limits)
    )


class ComponentData:
    """Samples with their gaps filled, or a covariance, and how to form the matrix."""

    def __init__(
        self,
        X: Any,
        names: Names,
        precomputed: bool,
        scale: bool,
        center: bool,
        missing: str,
        limits: CheckLimits,
        stated_fill: np.ndarray | None = None,
    ) -> None:
        check_choice(missing, "missing", ("error", "mean", "median", "pairwise"))
        X = as_matrix(X, "X", allow_complex=False, limit=limits.memory_limit)
        n, self.size = X.shape
        if (n != self.size) if precomputed else (n < 2):
            raise ValueError(f"X has shape {X.shape}; pass a square covariance, or 2 or more rows.")
        limits.require(8.0 * self.size * (4 * n + (8 if missing == "pairwise" else 3) * self.size))
        self._values = _judge.as_doubles(dense(X), "X")
        _judge.settle_gaps(self._values, "error" if precomputed else missing, stated_fill)
        self._has_gaps = bool(np.isnan(self._values).any())
        self.is_semidefinite = not (precomputed or self._has_gaps)
        self.names, self._limits = names, limits
        self._precomputed, self._scale, self._center = precomputed, scale, bool(center)

    def choices(self, include: np.ndarray, exclude: np.ndarray) -> Choices:
        """Return the supports of a claim. A column that cannot be scaled is in none."""
        if self._scale:
            low, high = np.fmin.reduce(self._values), np.fmax.reduce(self._values)
            varies = low < high if self._center else (low < 0) | (high > 0)
            varies = self._values.diagonal() > 0 if self._precomputed else varies
            exclude = np.union1d(exclude, np.flatnonzero(~varies))
        return Choices(self.names, np.arange(self.size), np.arange(self.size), include, exclude)

    def covariance(self, columns: np.ndarray) -> Enclosure:
        """Form the matrix on some columns, off the clock."""
        with self._limits.clock.held():
            if self._precomputed:
                M = given_covariance(self._values[np.ix_(columns, columns)])
            else:
                form = pairwise_covariance if self._has_gaps else sample_covariance
                M = form(self._values[:, columns], self._center, self._limits.tick)
            return standardised(M) if self._scale else M


def judge_component(
    M: Enclosure,
    choices: Choices,
    size: int,
    bound: float,
    limits: CheckLimits,
    suspect: np.ndarray | None = None,
) -> Verification:
    """Judge a bound on M, whose columns are ``choices.terms``. ``suspect`` may well beat it."""
    witness = np.arange(0) if bound == -math.inf else None
    if math.isfinite(bound):
        question = component_question(M, choices.variables, choices.n_free(size, 1), bound)
        columns = None if suspect is None else choices.places(suspect)
        witness = _judge.find_violation(question, limits, columns)
    return choices.verdict(witness, size, bound, "No component of {} has a variance above {!r}.")
