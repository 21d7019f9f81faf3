"""What the subset estimators share. They adapt the functions, which do all the work."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from sparsecert.branching._folds import apply_splitter
from sparsecert.inputs._arrays import as_matrix, check_finite, column_names, is_stored, is_table
from sparsecert.inputs._factors import number_blocks
from sparsecert.inputs._terms import check_row_order, open_table
from sparsecert.messages._errors import warn
from sparsecert.models._applying import Formula
from sparsecert.models._estimator import SelectingEstimator
from sparsecert.models._saving import Document, FilePath
from sparsecert.subset._prepare import prepare
from sparsecert.subset._problem import SubsetProblem
from sparsecert.subset._results import SEPARATION, Subset
from sparsecert.subset._saved import read_subset, save_subset
from sparsecert.subset._validation import cross_validate


class OrderedScore:
    """Goes before scikit-learn's mixin, whose ``score`` pairs the rows by position alone."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return a regression's R², or a classifier's accuracy.

        Parameters
        ----------
        X : array, table, AnnData, SciPy sparse array, memory map or Dask array
            Samples with the columns of the fit.
        y : array of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array of shape (n_samples,), optional

        Returns
        -------
        float
        """
        check_row_order(X=X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)  # type: ignore[misc]


@dataclass(eq=False, repr=False, kw_only=True)
class SubsetEstimator(SelectorMixin, SelectingEstimator):
    """The options of every family, and what an estimator does once it has a checked problem."""

    fit_intercept: bool = True
    scale: bool = False
    blocks: Any = None
    missing: str = "error"
    max_nonzero: int | None = None

    def _prepare(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> SubsetProblem:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        X = self._check(X, reset=True)
        problem = prepare(X, y, sample_weight=sample_weight, **self._options(), **options)
        design = problem.design
        if "c" in (design.X.dtype.kind, design.y.dtype.kind):
            raise ValueError("Complex data not supported by estimators; use best_subset instead.")
        with problem.budget.paused():
            self._remember(X, y, design.weights)
        return problem

    def _fit(self, problem: SubsetProblem, n_nonzero: int | str | None) -> Self:
        if n_nonzero is None:
            tenth, sizes = min(10, len(problem.design.kept) // 10), problem.sizes()
            n_nonzero = max(sizes[0], min(max(1, tenth), sizes[-1]))
        self._adopt(problem.solve(problem.check_goal(n_nonzero), problem.budget))
        self._warn_unless_proved({"the fit": self.certificate_}, "or add a ridge")
        if self.result_.separated:
            warn(f"{SEPARATION}; pass a ridge.", ConvergenceWarning)
        return self

    def _adopt(self, result: Subset) -> None:
        self.result_, self.certificate_ = result, result.certificate
        self.coef_, self.support_ = result.coef.T.copy(), result.support.copy()
        self.intercept_ = np.array(result.intercept)[()]

    def save(self, path: FilePath) -> None:
        """Write the fit to a JSON file, which :func:`load` opens.

        Parameters
        ----------
        path : str or path-like
        """
        check_is_fitted(self)
        fit, options = self.result_, self._options()
        if hasattr(self.blocks, "keys"):  # A file keeps labels by position.
            options["blocks"] = number_blocks(self.blocks, fit.names, fit.n_features)
        save_subset(path, fit, options, self._training)

    def _adopt_saved(self, document: Document) -> None:
        self._adopt(read_subset(document))

    def _formula(self) -> Formula:
        return self.result_._formula()

    def _check_new(self, X: Any) -> Any:
        """Check samples to predict. scikit-learn expects an array's unused NaN to be refused."""
        check_is_fitted(self)
        X = self._check(X, reset=False)
        if not (is_stored(X) or is_table(X) or self.result_.excluded or self.missing != "error"):
            check_finite(as_matrix(X, "X"), "X")
        return X

    def transform(self, X: Any) -> Any:
        """Return the chosen columns, as they are: factors are not encoded, nor gaps filled.

        Parameters
        ----------
        X : array, table, AnnData, SciPy sparse array, memory map or Dask array
            Samples with the columns of the fit.

        Returns
        -------
        array of shape (n_samples, n_chosen)
            A pandas DataFrame if a chosen column is a factor.
        """
        X = self._check_new(X)
        chosen, names = self.support_.tolist(), column_names(X)
        if names is None or not is_table(X) or is_stored(X):
            matrix = as_matrix(X, "X")
            return (matrix.tocsr() if hasattr(matrix, "tocsr") else matrix)[:, chosen]
        frame = open_table(X, None).iloc[:, chosen]
        has_factor = not (self.result_.factors or {}).keys().isdisjoint(chosen)
        return frame if has_factor else as_matrix(frame, "X") if chosen else frame.to_numpy()

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.result_.n_features), self.support_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.allow_nan = self.missing != "error"
        return tags


@dataclass(eq=False, repr=False)
class GivenSize(SubsetEstimator):
    """An estimator that is told its size, or a criterion."""

    n_nonzero: int | str | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the best subset of X's columns for y.

        Parameters
        ----------
        X : array, table, AnnData, SciPy sparse array, memory map or Dask array
            Real samples by features. Columns of text, Booleans or categories are factors.
        y : array of shape (n_samples,), or (n_samples, n_targets) for least squares
        sample_weight : array of shape (n_samples,), optional

        Returns
        -------
        self
        """
        return self._fit(self._prepare(X, y, sample_weight), self.n_nonzero)


@dataclass(eq=False, repr=False)
class ValidatedSize(SubsetEstimator):
    """An estimator that chooses its size by cross-validation."""

    candidates: Iterable[int] | None = None
    cv: Any = 5
    random_state: Any = 0
    rule: str = "one_se"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the size, and find the best subset of it.

        Parameters
        ----------
        X : array, table, AnnData, SciPy sparse array, memory map or Dask array
            Real samples by features. Columns of text, Booleans or categories are factors.
        y : array of shape (n_samples,), or (n_samples, n_targets) for least squares
        sample_weight : array of shape (n_samples,), optional
        groups : array of shape (n_samples,), optional
            For a splitter such as ``GroupKFold``.

        Returns
        -------
        self
        """
        problem = self._prepare(X, y, sample_weight)
        cv = apply_splitter(self.cv, len(problem.design.y), problem.design.y, groups)
        scores = cross_validate(problem, self.candidates, cv, self.random_state, self.rule)
        self.cross_validation_, self.n_nonzero_ = scores, scores.n_nonzero
        return self._fit(problem, self.n_nonzero_)
