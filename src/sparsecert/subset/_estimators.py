"""The scikit-learn estimators. They adapt the functions, which do all the work."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from sparsecert.branching._sizes import apply_splitter
from sparsecert.inputs._arrays import as_matrix, check_finite, is_stored
from sparsecert.models._applying import Formula
from sparsecert.models._estimator import SelectingEstimator
from sparsecert.models._saving import Document, FilePath
from sparsecert.subset._problem import SubsetProblem, prepare
from sparsecert.subset._results import Subset
from sparsecert.subset._saved import read_subset, save_subset
from sparsecert.subset._validation import cross_validate


@dataclass(eq=False, repr=False, kw_only=True)
class _Base(SelectorMixin, MultiOutputMixin, RegressorMixin, SelectingEstimator):
    """The options that both estimators take, and what they do once they know the size."""

    fit_intercept: bool = True
    sum_to_one: bool = False

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> SubsetProblem:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        X = self._check(X, reset=True)
        problem = prepare(X, y, sample_weight=sample_weight, **self._options())
        if "c" in (problem.X.dtype.kind, problem.y.dtype.kind):
            raise ValueError("Complex data not supported by estimators; use best_subset instead.")
        return problem

    def _fit(self, problem: SubsetProblem, k: int) -> Self:
        self._adopt(problem.solve(problem.check_size(k), problem.budget))
        self._warn_unless_proved({"the fit": self.certificate_}, "or add a ridge")
        return self

    def _adopt(self, result: Subset) -> None:
        self.result_, self.certificate_ = result, result.certificate
        self.coef_, self.support_ = result.coef.T.copy(), result.support.copy()
        self.intercept_ = np.array(result.intercept)[()]

    def save(self, path: FilePath) -> None:
        """Write the fit to a JSON file, which :func:`load` opens."""
        check_is_fitted(self)
        save_subset(path, self.result_, self._options())

    def _adopt_saved(self, document: Document) -> None:
        self._adopt(read_subset(document))

    def _formula(self) -> Formula:
        fit = self.result_
        targets = fit.target_names or range(1, np.size(fit.intercept) + 1)
        outputs = [f"predicted {target}" for target in targets]
        weights = fit.coef[fit.support]
        return Formula(len(fit.coef), fit.names, fit.support, weights, outputs, fit.intercept)

    def predict(self, X: Any) -> np.ndarray:
        """Return the intercept plus the samples times the coefficients."""
        check_is_fitted(self)
        X = self._check(X, reset=False)
        if not is_stored(X):  # scikit-learn expects NaN to be refused in unused columns too.
            check_finite(as_matrix(X, "X"), "X")
        return self.result_.predict(X)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.coef_.shape[-1]), self.support_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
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
        cv = apply_splitter(self.cv, len(problem.y), problem.y, groups)
        self.cross_validation_ = cross_validate(problem, self.candidates, cv, self.random_state)
        self.n_nonzero_ = k = self.cross_validation_.n_nonzero
        return self._fit(problem, k)
