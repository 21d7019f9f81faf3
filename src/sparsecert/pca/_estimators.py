"""The scikit-learn estimators. They adapt the functions, which do all the work."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sparsecert.branching._folds import apply_splitter
from sparsecert.covariance import Covariance
from sparsecert.inputs._arrays import as_numbers, check_finite
from sparsecert.inputs._variables import Names, match_names
from sparsecert.messages._errors import argument, phrase
from sparsecert.pca._base import ComponentEstimator
from sparsecert.pca._several import Decomposition
from sparsecert.pca._validation import cross_validate


@dataclass(eq=False, repr=False)
class SparsePCA(ComponentEstimator):
    """Sparse principal components, each certified as the best given the earlier ones.

    No joint optimum is claimed: a different first component could leave room for a better second.

    Parameters
    ----------
    n_components : int, default 1
        The number of components.
    n_nonzero : int or sequence of int, optional
        The variables in every component, or in each. By default 10, or as many as fit.
    precomputed : bool, default False
        Whether ``fit`` is given a covariance. Scoring samples then needs their ``mean`` and, for a
        correlation matrix, their ``scale``: give those to ``fit`` or ``set_mean_and_scale``.
    deflation : {"schur", "projection", "disjoint"}, default "schur"
        What each component leaves to the next: the residuals of regression on its score, the data
        projected away from its loadings, or the unused variables. Only the first removes the factor
        behind a component; the others can find it again on other variables.
    compare_pca : bool, default True
        Whether to compute ``pca_variance_ratio_``, which is slow on very wide data, or leave NaN.
    center, scale : bool, default True and False
        Whether to subtract each column's mean, and to give it unit variance.
    missing : {"error", "mean", "median", "pairwise"}, default "error"
        Refuse NaN, fill it, or take each covariance over the samples that have both variables.
    objective : {"variance", "regression"}, default "variance"
        Maximise a component's variance, or how well its variables explain one another.
    solver : {"branch_and_bound", "outer_approximation"}, default "branch_and_bound"
        Outer approximation is for the regression objective only.
    ridge : float, default 0
        The regression objective's penalty on its coefficients.
    include, exclude, start : names or positions, optional
        Variables that every component must have (if disjoint, the first), that none may have, and
        that the search tries first.
    positive : bool, default False
        Whether to allow only non-negative loadings.
    n_best : int, default 1
        How many supports to rank for each component.
    gap_tol : float, default 1e-6
        The relative gap that counts as optimal. A wider one raises a ``ConvergenceWarning``.
    time_limit, node_limit : float and int or None, default 60 and None
        The seconds and the nodes of all the searches together.
    memory_limit, n_threads : optional
        Working memory in bytes, or as text such as ``"2GB"``, and threads; by default all cores.
    progress : bool, default False
        Whether to show the progress of long work on standard error.
    callback : callable, optional
        Called with the current :class:`Certificate` during a search. Return True to stop.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The loadings, as unit rows.
    loadings_ : DataFrame
        The same, with a row for each chosen variable and a column for each component.
    adjusted_variance_ratio_ : ndarray of shape (n_components,)
        Each score's variance after regression on the earlier scores, as a share of the total. A
        factor that is found twice counts once. Schur deflation maximises each of these in turn.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
        The variance that each component adds to the span of the earlier loadings, and its share.
        The shares sum to tr(QᵀGQ) / tr G, for an orthonormal basis Q of the loadings.
    score_correlation_ : ndarray of shape (n_components, n_components)
        The scores' correlations. A warning names any pair that reaches 0.9 in magnitude.
    pca_variance_ratio_ : ndarray of shape (n_components,)
        Ordinary PCA's ratios on the same data, for comparison.
    certificates_ : list of Certificate
        What was proved for each component, on the deflated covariance.
    results_ : list of Component
        Each component with its names and, with ``n_best > 1``, its next-best supports.
    mean_, scale_ : ndarray of shape (n_features,)
        What is subtracted from the samples, and what they are then divided by.
    missing_ : MissingValues or None
        The gaps in the samples, and the values with which ``transform`` fills gaps.

    Examples
    --------
    >>> import sparsecert as sc
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> model = sc.SparsePCA(2, n_nonzero=3, scale=True).fit(X)
    >>> model.results_[0].features
    ('total_phenols', 'flavanoids', 'od280/od315_of_diluted_wines')
    >>> model.transform(X).shape
    (178, 2)
    """

    n_nonzero: int | Iterable[int] | None = None
    precomputed: bool = field(default=False, kw_only=True)

    def fit(self, X: Any, y: Any = None, *, mean: Any = None, scale: Any = None) -> Self:
        """Find the components.

        Parameters
        ----------
        X : array, DataFrame, AnnData, SciPy sparse array, memory map or Dask array
            Samples by features, or with ``precomputed=True`` a covariance.
        y : ignored
        mean, scale : float, array or Series, optional
            With ``precomputed=True``, X is the covariance of (samples - mean) / scale. Each is one
            number, or one for each variable; a Series is matched by name.

        Returns
        -------
        self
        """
        if not self.precomputed and (mean is not None or scale is not None):
            raise ValueError("mean and scale describe a precomputed covariance; leave them out.")
        problem = self._prepare(X)
        covariance = problem.covariance._replace(**_given_units(problem.covariance, mean, scale))
        return self._fit(replace(problem, covariance=covariance), self.n_nonzero)

    def set_mean_and_scale(self, mean: Any = None, scale: Any = None) -> Self:
        """Give a model of a covariance, fitted or loaded, what it needs to score samples.

        Parameters
        ----------
        mean, scale : float, array or Series, optional
            The samples' means and, if the model was fitted to a correlation matrix, their standard
            deviations. Each is one number, or one for each variable; a Series is matched by name.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        fit = self._decomposition
        if not self.precomputed:
            raise ValueError("The model was fitted to samples, and has their mean and scale.")
        if "scale" not in fit.assumed and scale is not None and np.any(np.asarray(scale) != 1):
            raise ValueError(phrase("The model knows its variables' scales; leave out {scale}."))
        self._adopt(replace(fit, **_given_units(fit, mean, scale)))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Find the components of the samples X, and return their scores.

        Parameters
        ----------
        X : array or table of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        if self.precomputed:
            raise ValueError(
                "With precomputed=True, X is a covariance and has no samples to score; "
                "call fit on the covariance, then transform on the samples."
            )
        return self.fit(X).transform(X)


@dataclass(eq=False, repr=False)
class SparsePCACV(ComponentEstimator):
    """:class:`SparsePCA` with the number of variables chosen by cross-validation.

    Each candidate is scored by the held-out variance that its components span. The chosen size is
    fitted to all the samples and certified. The fits to the folds use short searches and at most
    half of each limit, and are not certified. A warning says when the largest candidate is chosen.

    Parameters
    ----------
    n_components : int, default 1
        The number of components, all of the chosen size.
    candidates : sequence of int, optional
        The sizes to try. By default 1 to 10, 12, 15 and 20, as far as they fit.
    cv : int, splitter or iterable of (train, test), default 5
        The number of shuffled folds, or a scikit-learn splitter, such as ``TimeSeriesSplit``.
    random_state : int, Generator or None, default 0
        The seed of the shuffle.
    rule : {"one_se", "best"}, default "one_se"
        Choose the smallest size within one standard error of the best mean score, or the best.
    deflation : {"schur", "projection", "disjoint"}, default "schur"
        What each component leaves to the next: the residuals of regression on its score, the data
        projected away from its loadings, or the unused variables. Only the first removes the factor
        behind a component; the others can find it again on other variables.
    compare_pca : bool, default True
        Whether to compute ``pca_variance_ratio_``, which is slow on very wide data, or leave NaN.
    center, scale : bool, default True and False
        Whether to subtract each column's mean, and to give it unit variance.
    missing : {"error", "mean", "median", "pairwise"}, default "error"
        Refuse NaN, fill it, or take each covariance over the samples that have both variables.
    objective : {"variance", "regression"}, default "variance"
        Maximise a component's variance, or how well its variables explain one another.
    solver : {"branch_and_bound", "outer_approximation"}, default "branch_and_bound"
        Outer approximation is for the regression objective only.
    ridge : float, default 0
        The regression objective's penalty on its coefficients.
    include, exclude, start : names or positions, optional
        Variables that every component must have (if disjoint, the first), that none may have, and
        that the search tries first.
    positive : bool, default False
        Whether to allow only non-negative loadings.
    n_best : int, default 1
        How many supports to rank for each component.
    gap_tol : float, default 1e-6
        The relative gap that counts as optimal. A wider one raises a ``ConvergenceWarning``.
    time_limit, node_limit : float and int or None, default 60 and None
        The seconds and the nodes of all the searches together.
    memory_limit, n_threads : optional
        Working memory in bytes, or as text such as ``"2GB"``, and threads; by default all cores.
    progress : bool, default False
        Whether to show the progress of long work on standard error.
    callback : callable, optional
        Called with the current :class:`Certificate` during a search. Return True to stop.

    Attributes
    ----------
    n_nonzero_ : int
        The chosen size.
    cross_validation_ : CrossValidation
        ``candidates``, ``scores``, ``mean`` and ``standard_error``. It prints as a table.

    Notes
    -----
    It also has all the attributes of :class:`SparsePCA`.

    Examples
    --------
    >>> import sparsecert as sc
    >>> X, u = sc.datasets.spiked_model(2000, 20, 3, loadings="equal", random_state=0)
    >>> sc.SparsePCACV(candidates=[1, 2, 3, 5, 8]).fit(X).n_nonzero_
    3
    """

    candidates: Iterable[int] | None = None
    cv: Any = 5
    random_state: Any = 0
    rule: str = field(default="one_se", kw_only=True)

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Choose the size, and find the components.

        Parameters
        ----------
        X : array, DataFrame, AnnData, SciPy sparse array, memory map or Dask array
            Samples by features.
        y, groups : array of shape (n_samples,), optional
            Passed to the splitter ``cv``, and otherwise ignored.

        Returns
        -------
        self
        """
        problem = self._prepare(X)
        cv = apply_splitter(self.cv, problem.covariance.n_samples or 0, y, groups)
        scores = cross_validate(problem, self.candidates, cv, self.random_state, self.rule)
        self.cross_validation_, self.n_nonzero_ = scores, scores.n_nonzero
        return self._fit(problem, self.n_nonzero_)


def _given_units(known: Covariance | Decomposition, mean: Any, scale: Any) -> dict[str, Any]:
    """Return the fields of ``known`` once its matrix is that of (samples − mean) / scale."""
    fields: dict[str, Any] = {}
    if mean is not None:
        fields["mean"] = _per_variable(mean, "mean", known.names, len(known.mean))
    if scale is not None:
        divisors = _per_variable(scale, "scale", known.names, len(known.mean))
        if not (divisors > 0).all():
            raise ValueError(phrase("{scale} must be positive; pass 1 for a constant variable."))
        fields["scale"] = divisors * known.scale
    return fields | {"assumed": tuple(name for name in known.assumed if name not in fields)}


def _per_variable(given: Any, name: str, names: Names, size: int) -> np.ndarray:
    """Return an entry for each variable, from one number, a sequence, or a Series by name."""
    values = as_numbers(given, name, (0, 1), allow_complex=False).astype(float)
    if names and hasattr(given, "keys"):
        values = values[match_names(names, range(size), tuple(given.keys()), argument(name))]
    if values.shape not in ((), (size,)):
        fault = "{} has {} entries; pass one number, or one for each of the {} variables."
        raise ValueError(phrase(fault, argument(name), len(values), size))
    check_finite(values := np.broadcast_to(values, size).copy(), name)
    return values
