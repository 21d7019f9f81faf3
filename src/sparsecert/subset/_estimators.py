"""The scikit-learn estimators. They adapt the functions, which do all the work."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsecert._budget import Callback
from sparsecert._errors import phrase, warn
from sparsecert._inputs import is_stored, is_table
from sparsecert._variables import Variables
from sparsecert.subset._problem import SubsetProblem, prepare
from sparsecert.subset._results import Subset
from sparsecert.subset._validation import cross_validate

_NOT_OPTIONS = {"n_nonzero", "candidates", "cv", "random_state"}
_REMEDIES = {
    "time_limit": phrase("raise {time_limit}"),
    "node_limit": phrase("raise {node_limit}"),
    "stopped": "the callback stopped the search",
    "precision": phrase("out of digits: raise {gap_tol}, or add a {ridge}"),
}


@dataclass(eq=False, repr=False, kw_only=True)
class _Base(SelectorMixin, MultiOutputMixin, RegressorMixin, BaseEstimator):
    """The options that both estimators take, and what they do once they know the size."""

    fit_intercept: bool = True
    ridge: float = 0.0
    positive: bool = False
    sum_to_one: bool = False
    include: Variables = ()
    exclude: Variables = ()
    start: Variables | None = None
    n_best: int = 1
    gap_tol: float = 1e-6
    time_limit: float | None = 60.0
    node_limit: int | None = None
    memory_limit: float | str | None = None
    n_threads: int | None = None
    progress: bool = False
    callback: Callback | None = None

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> SubsetProblem:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        # scikit-learn's conversion would load a Dask array whole and strip a table's names.
        as_is = is_stored(X) or is_table(X) or np.ma.isMaskedArray(X)
        X = validate_data(
            self, X, skip_check_array=as_is, accept_sparse=True, ensure_all_finite=False
        )
        settings = self.get_params(deep=False)
        options = {name: value for name, value in settings.items() if name not in _NOT_OPTIONS}
        problem = prepare(X, y, sample_weight=sample_weight, **options)
        if "c" in (problem.X.dtype.kind, problem.y.dtype.kind):
            raise ValueError("Complex data not supported by estimators; use best_subset instead.")
        return problem

    def _fit(self, problem: SubsetProblem, k: int) -> Self:
        self._adopt(problem.solve(problem.check_size(k), problem.budget))
        if (proof := self.certificate_).status != "optimal":
            fault = "Not proved optimal to {gap_tol}: the gap is {:.3g} ({}). The bound holds."
            tolerance, remedy = problem.budget.gap_tol, _REMEDIES[proof.status]
            warn(phrase(fault, proof.gap, remedy, gap_tol=tolerance), ConvergenceWarning)
        return self

    def _adopt(self, result: Subset) -> None:
        self.result_, self.certificate_ = result, result.certificate
        self.coef_, self.support_ = result.coef.T.copy(), result.support.copy()
        self.intercept_ = np.array(result.intercept)[()]

    def predict(self, X: Any) -> np.ndarray:
        """Return the intercept plus the samples times the coefficients."""
        check_is_fitted(self)
        X = validate_data(
            self, X, reset=False, skip_check_array=is_stored(X), accept_sparse=("csr", "csc", "coo")
        )
        return self.result_.predict(X)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.coef_.shape[-1]), self.support_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@dataclass(eq=False, repr=False)
class BestSubsetRegression(_Base):
    """Linear regression on the best few variables, with a proof. It is a feature selector too.

    Parameters
    ----------
    n_nonzero : int, optional
        The number of variables. By default a tenth of them, from 1 to 10.
    fit_intercept, ridge, positive, sum_to_one, include, exclude, start, n_best
        As for :func:`best_subset`.
    gap_tol, time_limit, node_limit, memory_limit, n_threads, progress, callback
        As for :func:`best_subset`. A fit that ends with a gap above ``gap_tol`` raises a
        ``ConvergenceWarning`` that states it.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    support_ : ndarray of shape (n_nonzero,)
        The positions of the chosen variables, which ``transform`` keeps.
    certificate_ : Certificate
    result_ : Subset
        All of these with the names and, with ``n_best > 1``, the next-best supports.

    Examples
    --------
    >>> import sparsecert as sc
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = sc.BestSubsetRegression(3).fit(X, y)
    >>> model.get_feature_names_out().tolist(), round(model.score(X, y), 2)
    (['bmi', 'bp', 's5'], 0.48)
    """

    n_nonzero: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the best subset of X's columns for y."""
        problem = self._prepare(X, y, sample_weight)
        usual = max(1, len(problem.include), min(10, len(problem.kept) // 10))
        return self._fit(problem, usual if self.n_nonzero is None else self.n_nonzero)


@dataclass(eq=False, repr=False)
class BestSubsetRegressionCV(_Base):
    """:class:`BestSubsetRegression` with the number of variables chosen by cross-validation.

    The smallest candidate whose held-out error is within one standard error of the least is fitted
    to all the samples and certified. A warning says when that is the largest candidate. The fits to
    the folds use short searches, and are not certified.

    Parameters
    ----------
    candidates : sequence of int, optional
        The sizes to try. By default 1 to 10, 12, 15 and 20, up to half of a fold's samples.
    cv : int, splitter or iterable of (train, test), default 5
        The number of shuffled folds, or a scikit-learn splitter, such as ``TimeSeriesSplit``.
    random_state : int, Generator or None, default 0
        The seed of the shuffle.
    fit_intercept, ridge, positive, sum_to_one, include, exclude, start, n_best
        As for :class:`BestSubsetRegression`.
    gap_tol, time_limit, node_limit, memory_limit, n_threads, progress, callback
        As for :class:`BestSubsetRegression`. The folds use at most half of each limit.

    Attributes
    ----------
    n_nonzero_ : int
        The chosen size.
    cross_validation_ : SubsetValidation
        ``candidates``, ``scores``, ``mean`` and ``standard_error``. It prints as a table.

    Notes
    -----
    It also has all the attributes of :class:`BestSubsetRegression`.

    Examples
    --------
    >>> import sparsecert as sc
    >>> from sklearn.datasets import make_regression
    >>> X, y = make_regression(200, 20, n_informative=3, noise=5.0, random_state=0)
    >>> sc.BestSubsetRegressionCV(candidates=range(1, 7)).fit(X, y).n_nonzero_
    3
    """

    candidates: Iterable[int] | None = None
    cv: Any = 5
    random_state: Any = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the size, and find the best subset of it. Only a splitter uses ``groups``."""
        problem = self._prepare(X, y, sample_weight)
        cv: Any = 5 if self.cv is None else self.cv
        if hasattr(cv, "get_n_splits"):
            cv = cv.split(np.zeros((len(problem.y), 1)), problem.y, groups)
        self.cross_validation_ = cross_validate(problem, self.candidates, cv, self.random_state)
        self.n_nonzero_ = k = self.cross_validation_.n_nonzero
        if k == self.cross_validation_.candidates[-1] < len(problem.kept):
            fault = (
                "Cross-validation chose {}, the largest of its {candidates}; try larger ones too."
            )
            warn(phrase(fault, k))
        return self._fit(problem, k)
