"""The scikit-learn regressors and classifiers."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import column_or_1d

from sparsecert.inputs._arrays import check_finite
from sparsecert.inputs._checks import check_choice
from sparsecert.inputs._variables import name_text
from sparsecert.models._applying import Formula
from sparsecert.subset._problem import SubsetProblem
from sparsecert.subset._results import Subset, mean_of
from sparsecert.subset._selector import GivenSize, OrderedScore, SubsetEstimator, ValidatedSize


@dataclass(eq=False, repr=False, kw_only=True)
class _Regressor(OrderedScore, MultiOutputMixin, RegressorMixin, SubsetEstimator):
    family: str = "gaussian"
    sum_to_one: bool = False

    def _prepare(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> SubsetProblem:
        if self.family == "binomial":
            raise ValueError("family='binomial' is for two classes; use BestSubsetClassifier.")
        check_choice(self.family, "family", ("gaussian", "poisson"))
        if self.family == "poisson" and len(getattr(y, "shape", ())) == 2:
            y = column_or_1d(y, warn=True)
        return super()._prepare(X, y, sample_weight, **options)

    def predict(self, X: Any) -> np.ndarray:
        """Return each sample's predicted value or mean count.

        Parameters
        ----------
        X : array, table, AnnData, SciPy sparse array, memory map or Dask array
            Samples with the columns of the fit.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
        """
        X = self._check_new(X)
        return self.result_.predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family == "poisson"
        tags.target_tags.multi_output = self.family != "poisson"
        return tags


@dataclass(eq=False, repr=False)
class BestSubsetRegression(_Regressor, GivenSize):
    """Regression on the best few variables, with a proof. It is a feature selector too.

    Parameters
    ----------
    n_nonzero : int or {"aic", "bic", "ebic"}, optional
        The number of variables, or a criterion that chooses it. By default a tenth, from 1 to 10.
    family : {"gaussian", "poisson"}, default "gaussian"
        Least squares, or Poisson regression for counts.
    ridge : float, default 0
        The penalty on the squared coefficients, as ``alpha`` in scikit-learn's ``Ridge``.
    scale : bool, default False
        Whether the ridge acts on standardised columns.
    positive, sum_to_one : bool, default False
        Whether least squares coefficients must be non-negative, and sum to one.
    blocks : array of shape (n_features,), or dict or Series by column name, optional
        A label for each column. Columns with the same label are chosen together and count once.
    missing : {"error", "mean", "median"}, default "error"
        Refuse gaps in numeric columns, or fill them. A factor's gaps are always a level.
    fit_intercept : bool, default True
    include, exclude, start : names or positions
        Columns that must be chosen, that must not be, and to try first.
    max_nonzero : int, optional
        The largest size to consider.
    n_best : int, default 1
        How many supports to rank in ``result_``.
    gap_tol : float, default 1e-6
        A fit that ends with a wider gap raises a ``ConvergenceWarning`` that states it.
    time_limit, node_limit, memory_limit, n_threads, progress, callback
        Limits on seconds (60), nodes, bytes and threads; a progress bar; and a function of the
        certificate so far that returns True to stop.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,) or (n_targets, n_terms)
        The terms are X's columns, if it has no factor.
    intercept_ : float or ndarray of shape (n_targets,)
    support_ : ndarray
        The positions of the chosen columns, which ``transform`` keeps.
    certificate_ : Certificate
    result_ : Subset
        All of these, with the names, the terms, ``summary()`` and any runners-up.

    Examples
    --------
    >>> import sparsecert as sc
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = sc.BestSubsetRegression(3).fit(X, y)
    >>> model.get_feature_names_out().tolist(), round(model.score(X, y), 2)
    (['bmi', 'bp', 's5'], 0.48)
    """


@dataclass(eq=False, repr=False)
class BestSubsetRegressionCV(_Regressor, ValidatedSize):
    """Best subset regression with the number of variables chosen by cross-validation.

    The chosen size is fitted to all the samples and certified. The folds use short searches, which
    are not certified, and at most half of each limit. A warning says when the largest size won.

    Parameters
    ----------
    candidates : sequence of int, optional
        The sizes to try. By default 0 to 10, 12, 15 and 20, up to half of a fold's samples.
    cv : int, splitter or iterable of (train, test), default 5
        The number of shuffled folds, or a scikit-learn splitter, such as ``TimeSeriesSplit``.
    random_state : int, Generator or None, default 0
        The seed of the shuffle.
    rule : {"one_se", "best"}, default "one_se"
        Take the smallest size within one standard error of the best score, or the best score.
    family : {"gaussian", "poisson"}, default "gaussian"
        Least squares, or Poisson regression for counts.
    ridge : float, default 0
        The penalty on the squared coefficients, as ``alpha`` in scikit-learn's ``Ridge``.
    scale : bool, default False
        Whether the ridge acts on standardised columns.
    positive, sum_to_one : bool, default False
        Whether least squares coefficients must be non-negative, and sum to one.
    blocks, missing, fit_intercept, include, exclude, start, max_nonzero, n_best
        Labels that group columns; "error", "mean" or "median" for gaps; whether to fit a constant;
        columns to require, to bar and to try first; the largest size; and the supports to rank.
    gap_tol, time_limit, node_limit, memory_limit, n_threads, progress, callback
        The gap that counts as optimal (1e-6); limits on seconds (60), nodes, bytes and threads; a
        progress bar; and a function of the certificate so far that returns True to stop.

    Attributes
    ----------
    n_nonzero_ : int
        The chosen size.
    cross_validation_ : SubsetValidation
        ``candidates``, ``scores``, ``mean``, ``standard_error`` and ``r2``. It prints as a table.
    coef_, intercept_, support_, certificate_, result_
        The fit of that size to all the samples: its coefficients, the positions of its columns, its
        proof, and the whole :class:`Subset`.

    Examples
    --------
    >>> import sparsecert as sc
    >>> from sklearn.datasets import make_regression
    >>> X, y = make_regression(200, 20, n_informative=3, noise=5.0, random_state=0)
    >>> sc.BestSubsetRegressionCV(candidates=range(7)).fit(X, y).n_nonzero_
    3
    """


def _both_probabilities(log_odds: np.ndarray) -> np.ndarray:
    return mean_of("binomial", np.column_stack([-log_odds, log_odds]))


@dataclass(eq=False, repr=False, kw_only=True)
class _Classifier(OrderedScore, ClassifierMixin, SubsetEstimator):
    ridge: float = 1.0
    scale: bool = True
    positive: ClassVar[bool] = False  # type: ignore[misc]  # No parameter of a classifier.

    def _prepare(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> SubsetProblem:
        if y is not None:  # scikit-learn's tools expect its own errors, and sorted classes.
            labels = column_or_1d(y, warn=True)
            check_finite(labels, "y", remedy="drop those samples")
            if labels.dtype.kind != "O":
                check_classification_targets(labels)
                if type_of_target(labels) != "binary":
                    remedy = "compare one class with the rest"
                    raise ValueError(f"Only binary classification is supported. In y, {remedy}.")
            y = y.astype(labels.dtype) if hasattr(type(y), "infer_objects") else labels
        return super()._prepare(X, y, sample_weight, family="binomial")

    def _adopt(self, result: Subset) -> None:
        super()._adopt(result)
        self.coef_, self.intercept_ = self.coef_[None], np.array([result.intercept])
        is_text = any(isinstance(each, str) for each in result.classes or ())
        self.classes_ = np.array(result.classes, object if is_text else None)

    def _formula(self) -> Formula:
        outputs = [f"probability of {name_text(each)}" for each in self.classes_]
        return super()._formula()._replace(outputs=outputs, link=_both_probabilities)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return each sample's log odds of the second class.

        Parameters
        ----------
        X : array, table, AnnData, SciPy sparse array, memory map or Dask array
            Samples with the columns of the fit.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        X = self._check_new(X)
        return self._formula()._replace(link=np.asarray).apply(X, "X")

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each sample's probability of each of ``classes_``.

        Parameters
        ----------
        X : array, table, AnnData, SciPy sparse array, memory map or Dask array
            Samples with the columns of the fit.

        Returns
        -------
        ndarray of shape (n_samples, 2)
        """
        return _both_probabilities(self.decision_function(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return each sample's more probable class.

        Parameters
        ----------
        X : array, table, AnnData, SciPy sparse array, memory map or Dask array
            Samples with the columns of the fit.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(np.intp)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@dataclass(eq=False, repr=False)
class BestSubsetClassifier(_Classifier, GivenSize):
    """Logistic regression on the best few variables, with a proof. It is a feature selector too.

    Parameters
    ----------
    n_nonzero : int or {"aic", "bic", "ebic"}, optional
        The number of variables, or a criterion that chooses it. By default a tenth, from 1 to 10.
    ridge : float, default 1
        The penalty on the squared coefficients: 1 / C in scikit-learn's ``LogisticRegression``.
    scale : bool, default True
        Whether the ridge acts on standardised columns.
    blocks : array of shape (n_features,), or dict or Series by column name, optional
        A label for each column. Columns with the same label are chosen together and count once.
    missing : {"error", "mean", "median"}, default "error"
        Refuse gaps in numeric columns, or fill them. A factor's gaps are always a level.
    fit_intercept : bool, default True
    include, exclude, start : names or positions
        Columns that must be chosen, that must not be, and to try first.
    max_nonzero : int, optional
        The largest size to consider.
    n_best : int, default 1
        How many supports to rank in ``result_``.
    gap_tol : float, default 1e-6
        A fit that ends with a wider gap raises a ``ConvergenceWarning`` that states it.
    time_limit, node_limit, memory_limit, n_threads, progress, callback
        Limits on seconds (60), nodes, bytes and threads; a progress bar; and a function of the
        certificate so far that returns True to stop.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
    coef_ : ndarray of shape (1, n_terms)
        The change in the log odds of the second class. The terms are X's columns, if it has no
        factor.
    intercept_ : ndarray of shape (1,)
    support_ : ndarray
        The positions of the chosen columns, which ``transform`` keeps.
    certificate_ : Certificate
    result_ : Subset
        All of these, with the names, the terms, ``summary()`` and any runners-up.

    Examples
    --------
    >>> import sparsecert as sc
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = sc.BestSubsetClassifier(1).fit(X, y)
    >>> model.get_feature_names_out().tolist(), model.certificate_.status
    (['worst perimeter'], 'optimal')
    """


@dataclass(eq=False, repr=False)
class BestSubsetClassifierCV(_Classifier, ValidatedSize):
    """Best subset logistic regression with its size chosen by the held-out deviance.

    The chosen size is fitted to all the samples and certified. The folds use short searches, which
    are not certified, and at most half of each limit. A warning says when the largest size won.

    Parameters
    ----------
    candidates : sequence of int, optional
        The sizes to try. By default 0 to 10, 12, 15 and 20, up to half of a fold's samples.
    cv : int, splitter or iterable of (train, test), default 5
        The number of shuffled, stratified folds, or a scikit-learn splitter.
    random_state : int, Generator or None, default 0
        The seed of the shuffle.
    rule : {"one_se", "best"}, default "one_se"
        Take the smallest size within one standard error of the best score, or the best score.
    ridge : float, default 1
        The penalty on the squared coefficients: 1 / C in scikit-learn's ``LogisticRegression``.
    scale : bool, default True
        Whether the ridge acts on standardised columns.
    blocks, missing, fit_intercept, include, exclude, start, max_nonzero, n_best
        Labels that group columns; "error", "mean" or "median" for gaps; whether to fit a constant;
        columns to require, to bar and to try first; the largest size; and the supports to rank.
    gap_tol, time_limit, node_limit, memory_limit, n_threads, progress, callback
        The gap that counts as optimal (1e-6); limits on seconds (60), nodes, bytes and threads; a
        progress bar; and a function of the certificate so far that returns True to stop.

    Attributes
    ----------
    n_nonzero_ : int
        The chosen size.
    cross_validation_ : SubsetValidation
        ``candidates``, ``scores``, ``mean``, ``standard_error`` and ``r2``. It prints as a table.
    classes_, coef_, intercept_, support_, certificate_, result_
        The fit of that size to all the samples: its coefficients, the positions of its columns, its
        proof, and the whole :class:`Subset`.

    Examples
    --------
    >>> import sparsecert as sc
    >>> import numpy as np
    >>> X = np.random.default_rng(0).standard_normal((200, 5))
    >>> y = X[:, 1] - X[:, 3] + np.random.default_rng(1).logistic(0, 0.3, 200) > 0
    >>> sc.BestSubsetClassifierCV().fit(X, y).support_.tolist()
    [1, 3]
    """
