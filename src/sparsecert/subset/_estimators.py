"""The scikit-learn regressors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import column_or_1d

from sparsecert.inputs._checks import check_choice
from sparsecert.subset._problem import SubsetProblem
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
