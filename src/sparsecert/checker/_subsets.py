"""Bounds on the residual of a least squares subset."""

import math
from functools import partial
from typing import Any

import numpy as np

from sparsecert.checker import _judge
from sparsecert.checker._core import EPS, Question, eliminate, subset_question
from sparsecert.checker._judge import CheckLimits, Choices, Verification, as_doubles, is_violation
from sparsecert.inputs._arrays import as_numbers, check_finite, column_names, dense, table_values
from sparsecert.inputs._checks import check_amount, check_choice
from sparsecert.inputs._factors import number_blocks
from sparsecert.inputs._terms import MISSING_RULES, check_row_order, open_table, read_terms
from sparsecert.inputs._variables import Columns, Variables

ONE_REAL_TARGET = "The checker covers least squares on real data with one target."


def verify_subset(
    X: Any,
    y: Any,
    n_nonzero: int,
    bound: float,
    fit_intercept: bool = True,
    ridge: float = 0.0,
    *,
    scale: bool = False,
    sample_weight: Any = None,
    blocks: Any = None,
    missing: str = "error",
    include: Variables | None = (),
    exclude: Variables | None = (),
    time_limit: float | None = 60.0,
    memory_limit: Any = None,
) -> Verification:
    """Prove or refute that no subset of ``n_nonzero`` variables has a residual below ``bound``.

    The residual is the weighted sum of squared errors, plus the ridge's penalty. The bound may
    come from any library. The check shares no code with the solvers.

    Parameters
    ----------
    X : array, table, SciPy sparse array or Dask array of shape (n_samples, n_features)
        Real samples, which are read into memory. A column of text, Booleans or categories is a
        factor, and counts as one variable.
    y : array of shape (n_samples,)
        The real target.
    n_nonzero : int
        The number of variables, from 0.
    bound : float
        The claim is exact, so a rounded optimum may be refuted: leave a little room below it.
    fit_intercept : bool
        Whether there is a constant term, which is neither counted nor penalised.
    ridge : float
        The penalty on the sum of the squared coefficients.
    scale : bool
        Whether the ridge acts on standardised columns.
    sample_weight : array of shape (n_samples,), optional
        What each squared error is multiplied by.
    blocks : array of shape (n_features,), dict or Series, optional
        A label for each column. Columns with the same label enter together, and count once.
    missing : {"error", "mean", "median"}
        Refuse gaps in X, or fill them.
    include, exclude : names or positions
        The variables that every subset has, and those that none has.
    time_limit : float or None
        Seconds for the search, which leave out forming the Gram matrix and compiling.
    memory_limit : int or str, optional
        Bytes, or text such as ``"2GB"``. The whole Gram matrix must fit about three times.

    Returns
    -------
    Verification

    Examples
    --------
    >>> X, y = [[1, 0], [0, 1], [0, 0]], [3, 2, 1]
    >>> verify_subset(X, y, 1, 5.0, fit_intercept=False).verdict
    'proved'
    >>> verify_subset(X, y, 1, 5.001, fit_intercept=False).witness
    array([0])
    """
    limits, bound = CheckLimits(time_limit, memory_limit), _judge.check_bound(bound)
    missing, ridge = check_choice(missing, "missing", MISSING_RULES), check_amount(ridge, "ridge")
    check_row_order(X=X, y=y, sample_weight=sample_weight)
    names, X = column_names(X), open_table(X, limits.memory_limit)
    required, barred = Columns(X.shape[1], names).find_constraints(include, exclude)
    terms = read_terms(X, names, barred, missing, bool(fit_intercept), limits.memory_limit, ridge)
    y = as_numbers(table_values(y, "y"), "y", (1, 2))
    if y.size > len(y) or "c" in (y.dtype.kind, terms.values.dtype.kind):
        return Verification("not_applicable", ONE_REAL_TARGET)
    barred = np.union1d(barred, terms.row_names).astype(np.intp)
    block_of = number_blocks(blocks, names, terms.size)
    choices = Choices(names, block_of, terms.column_of, required, barred)
    choices.n_free(n_nonzero, 0)
    data = SubsetData(terms.values, y, sample_weight, choices, fit_intercept, ridge, scale, limits)
    _judge.settle_gaps(data.values[:, 1:], missing, None)
    return limits.run(lambda: data.judge(n_nonzero, bound))


class SubsetData:
    """``values`` is [y, X] on the samples that have a weight, in the order of ``choices``."""

    def __init__(
        self,
        terms: Any,
        y: Any,
        weights: Any,
        choices: Choices,
        center: bool,
        ridge: float,
        scale: bool,
        limits: CheckLimits,
    ) -> None:
        n, p = terms.shape
        limits.require(8.0 * p * (5 * n + 3 * p))
        y = _per_sample(y, "y", n)
        if np.ndim(weights) == 0:
            weights = np.full(n, 1.0 if weights is None else weights)
        weights = _per_sample(weights, "sample_weight", n)
        if weights.min() < 0 or not 0 < weights.max() < 1e280:
            raise ValueError(
                "sample_weight must lie from 0 to 1e280, and not be all 0; correct it."
            )
        self.values = np.c_[y, as_doubles(dense(terms)[:, choices.terms], "X")][weights > 0]
        self._weights, self._choices, self._limits = weights[weights > 0], choices, limits
        self._center, self._penalty = bool(center), (float(ridge), scale)
        self._in_span: dict[tuple[int, ...], bool] = {(0,): False}

    def _weighted(self, columns: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return centred columns times √weights, their norms before centring, and their ridges."""
        values, weights, (ridge, scale) = self.values[:, columns], self._weights, self._penalty
        raw = np.sqrt(weights @ values**2)
        if self._center:
            values = values - values[weights.argmax()]
            values -= weights @ values / weights.sum()
        squares = weights @ values**2 / weights.sum() if scale else np.ones(len(raw))
        return values * np.sqrt(weights)[:, None], raw, ridge * squares

    def null_residual(self) -> float:
        """Return the residual of the model with no variable."""
        return float(np.square(self._weighted([0])[0]).sum())

    def residual(self, coef: np.ndarray, intercept: float) -> tuple[float, float]:
        """Return a fit's residual, and how far its root may move by the coefficients' rounding."""
        used = np.flatnonzero(mix := np.r_[1.0, -coef])
        _, raw, ridges = self._weighted(used)
        errors = self.values[:, used] @ mix[used] - intercept
        rounding = (256 + 4 * len(used)) * EPS * (raw @ np.abs(mix[used]))
        return float(self._weights @ errors**2 + ridges[1:] @ mix[used[1:]] ** 2), float(rounding)

    def judge(self, size: int, bound: float, suspect: np.ndarray | None = None) -> Verification:
        """Judge a bound. The columns ``suspect`` of X may well beat it."""
        choices, limits = self._choices, self._limits
        witness = np.arange(0) if bound == math.inf else None
        if 0 < bound < math.inf:
            data = self.values, self._weights, self._center
            variables, r = np.r_[-1, choices.variables], choices.n_free(size, 0)
            with limits.clock.held():
                question = subset_question(data, variables, r, bound, *self._penalty, limits.tick)
            columns = None if suspect is None else np.r_[0, 1 + choices.places(suspect)]
            tests = partial(self._is_robust, question), partial(self._is_in_span, question)
            witness = _judge.find_violation(question, limits, columns, *tests)
        return choices.verdict(witness, size, bound, "No subset of {} has a residual below {!r}.")

    def _is_robust(self, question: Question, columns: np.ndarray) -> bool:
        """Whether some of these columns beat the bound, and are independent beyond rounding.

        A certificate claims nothing about a fit that rests on the last digits of the data.
        """
        from scipy.linalg import qr

        if not len(terms := columns[1:]):
            return True
        values, raw, ridges = self._weighted(terms)
        stacked = np.vstack([values, np.diag(np.sqrt(ridges))])
        resolution = 4 * EPS * (256 * np.linalg.norm(stacked, axis=0) + raw) * math.sqrt(len(terms))
        R, order = qr(stacked / np.where(resolution > 0, resolution, 1), mode="r", pivoting=True)
        basis = terms[order[: np.count_nonzero(np.abs(R.diagonal()) > 1)]]
        return len(basis) == len(terms) or is_violation(question, np.r_[0, basis], self._limits)

    def _is_in_span(self, question: Question, taken: np.ndarray) -> bool:
        """Whether the last of some columns, after y, lies exactly in the span of the others.

        Guess in floating point which of the others are needed, and check that exactly, once.
        """
        A, others, last = question.matrix, taken[1:-1], taken[-1]
        roots = np.sqrt(np.abs(A.diagonal()[taken]))
        C = A[np.ix_(taken, taken)] / roots / roots[:, None]
        needed = np.abs(np.linalg.lstsq(C[1:-1, 1:-1], C[1:-1, -1])[0]) > 1e-6
        if (key := (*np.sort(others[needed]).tolist(), int(last))) not in self._in_span:
            left = eliminate(question.exact(np.r_[0, key])[1:, 1:], len(key) - 1, self._limits.tick)
            self._in_span[key] = left is not None and left[0, 0] == 0
        return self._in_span[key]


def _per_sample(values: Any, name: str, n_samples: int) -> np.ndarray:
    array = as_numbers(table_values(values, name), name, (1, 2), allow_complex=False)
    if array.shape not in ((n_samples,), (n_samples, 1)):
        raise ValueError(f"{name} has shape {array.shape}; pass {n_samples:,} numbers, one a row.")
    check_finite(array, name)
    return as_doubles(array.ravel(), name)
