"""The scikit-learn estimators. They adapt the functions, which do all the work."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from sparsecert.branching._budget import Budget
from sparsecert.branching._sizes import apply_splitter
from sparsecert.covariance import scores, squared_norm
from sparsecert.inputs._arrays import is_stored
from sparsecert.messages._errors import warn
from sparsecert.models._applying import Formula
from sparsecert.models._estimator import SelectingEstimator
from sparsecert.models._saving import Document, FilePath
from sparsecert.pca._problem import ComponentProblem, prepare
from sparsecert.pca._saved import read_components, save_components
from sparsecert.pca._several import Decomposition, fit_components
from sparsecert.pca._validation import cross_validate
from sparsecert.pca._variance import orthonormal_rows

if TYPE_CHECKING:
    import pandas as pd


@dataclass(eq=False, repr=False, kw_only=True)
class _Base(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SelectingEstimator):
    """The options that both estimators take, and what they do once they know the sizes."""

    n_components: int = field(default=1, kw_only=False)
    deflation: str = "projection"
    compare_pca: bool = True
    center: bool = True
    scale: bool = False
    missing: str = "error"
    objective: str = "variance"
    solver: str = "branch_and_bound"

    def _warn_if_units_assumed(self) -> None:
        if assumed := self._decomposition.assumed:
            warn(
                "The fit was given a covariance and not the samples' "
                f"{' or '.join(assumed)}, so X is taken as standardised "
                "already. Call fit(G, mean=..., scale=...); pass 0 and 1 if it is."
            )

    def _reading(self) -> dict[str, Any]:
        """Return the keywords that centre, scale and read samples as the fit did."""
        self._warn_if_units_assumed()
        fit = self._decomposition
        budget = Budget(n_threads=self.n_threads, memory_limit=self.memory_limit)
        return {"mean": self.mean_, "scale": self.scale_, "budget": budget, "fill": fit.fill}

    def _prepare(self, X: Any) -> ComponentProblem:
        options = self._options("n_components", "deflation", "compare_pca")
        return prepare(self._check(X, reset=True), **options)

    def _adopt(self, fit: Decomposition) -> None:
        """Set the fitted attributes."""
        self._decomposition = fit
        self._n_features_out = len(fit.components)
        self.results_ = list(fit.components)
        self.certificates_ = [component.certificate for component in fit.components]
        self.components_ = fit.loadings.copy()
        self.explained_variance_ = fit.explained_variance.copy()
        self.explained_variance_ratio_ = fit.explained_variance_ratio.copy()
        self.adjusted_variance_ratio_ = fit.adjusted_variance_ratio.copy()
        self.score_correlation_ = fit.score_correlation.copy()
        self.missing_ = fit.missing
        self.pca_variance_ratio_ = fit.pca_variance_ratio.copy()
        self.mean_, self.scale_ = fit.mean.copy(), fit.scale.copy()

    def _fit(self, problem: ComponentProblem, n_nonzero: int | Iterable[int] | None) -> Self:
        options: dict[str, Any] = {"deflation": self.deflation, "compare_pca": self.compare_pca}
        self._adopt(fit_components(problem, self.n_components, n_nonzero, **options))
        proofs = {f"component {t + 1}": proof for t, proof in enumerate(self.certificates_)}
        self._warn_unless_proved(proofs, "pass scale=True, or ask for fewer components")
        return self

    @property
    def loadings_(self) -> "pd.DataFrame":
        check_is_fitted(self)
        return self._decomposition.table().set_axis(self.get_feature_names_out(), axis="columns")

    def save(self, path: FilePath) -> None:
        """Write the components to a JSON file, which :func:`load` opens."""
        check_is_fitted(self)
        save_components(path, self._decomposition, self._options())

    def _adopt_saved(self, document: Document) -> None:
        self._adopt(read_components(document))

    def _formula(self) -> Formula:
        fit = self._decomposition
        used = np.unique(np.concatenate([component.support for component in fit.components]))
        return Formula(
            len(fit.mean),
            fit.names,
            used,
            fit.loadings[:, used].T,
            [f"PC{t + 1}" for t in range(len(fit.components))],
            mean=fit.mean[used],
            scale=fit.scale[used],
            fill=None if fit.fill is None else fit.fill[used],
            assumed=fit.assumed,
        )

    def apply(self, table: Any) -> np.ndarray:
        scored = super().apply(table)
        self._warn_if_units_assumed()
        return scored

    def transform(self, X: Any) -> np.ndarray:
        """Return the scores: the centred, scaled samples times the loadings."""
        check_is_fitted(self)
        X, reading = self._check(X, reset=False), self._reading()
        if not is_stored(X):  # scikit-learn expects NaN to be refused in unused columns too.
            squared_norm(X, **reading)
        return scores(X, self.components_, **reading)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Return the points in the components' span that have these scores, in the data's units."""
        check_is_fitted(self)
        values = check_array(X, input_name="X")
        if values.shape[1] != len(self.components_):
            raise ValueError(
                f"X has {values.shape[1]} columns of scores; pass {len(self.components_)}, "
                "one for each component."
            )
        # Sparse loadings need not be orthogonal, so their transpose does not undo them.
        return values @ np.linalg.pinv(self.components_).T * self.scale_ + self.mean_

    def score(self, X: Any, y: Any = None) -> float:
        """Return the share of X's variation about the fitted mean that the components span.

        On the training data this is ``explained_variance_ratio_.sum()``.
        """
        check_is_fitted(self)
        X, reading = self._check(X, reset=False), self._reading()
        total = squared_norm(X, **reading)
        spanned = scores(X, orthonormal_rows(self.components_), **reading)
        return float((spanned**2).sum() / total) if total else 0.0

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing != "error"
        return tags


@dataclass(eq=False, repr=False)
class SparsePCA(_Base):
    """Sparse principal components, each certified as the best given the earlier ones.

    No joint optimum is claimed: a different first component could leave room for a better second.

    Parameters
    ----------
    n_components : int, default 1
        The number of components.
    n_nonzero : int or sequence of int, optional
        The variables in every component, or in each. By default 10, or as many as fit.
    deflation : {"projection", "schur", "disjoint"}, default "projection"
        What each component leaves to the next. ``"schur"`` regresses its score out of the data,
        and is the one to use for components that differ. ``"projection"`` goes on with
        (I − uuᵀ)G(I − uuᵀ), which on wide data often finds one factor again on other variables.
        ``"disjoint"`` goes on with the unused variables.
    compare_pca : bool, default True
        Whether to compute ``pca_variance_ratio_``, which is NaN otherwise. On very wide data it
        takes many passes, and can cost more than the fit.
    precomputed : bool, default False
        Whether ``fit`` is given a covariance. ``transform`` still takes samples, so give ``fit``
        their ``mean`` and, with a correlation matrix, their ``scale``.
    include : names or positions
        Variables that every component must have; with disjoint supports, that the first must.
    center, scale, missing, objective, solver, ridge, exclude, start, positive, n_best
        As for :func:`sparse_pca`.
    gap_tol, time_limit, node_limit, memory_limit, n_threads, progress, callback
        As for :func:`sparse_pca`. The limits cover all the components together. A fit that ends
        with a gap above ``gap_tol`` raises a ``ConvergenceWarning`` that states it.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The loadings, as unit rows.
    loadings_ : DataFrame
        The same, with a row for each chosen variable and a column for each component.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
        The variance that each component adds to the span of the earlier ones, and its share of
        the total. Nothing counts twice: the ratios sum to tr(QᵀGQ) / tr G, for an orthonormal
        basis Q of the loadings.
    adjusted_variance_ratio_ : ndarray of shape (n_components,)
        Each score's variance after regression on the earlier scores, as a share of the total. A
        factor that is found twice counts once.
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
    >>> model = sc.SparsePCA(2, n_nonzero=3, scale=True, deflation="schur").fit(X)
    >>> model.results_[0].features
    ('total_phenols', 'flavanoids', 'od280/od315_of_diluted_wines')
    >>> model.transform(X).shape
    (178, 2)
    """

    n_nonzero: int | Iterable[int] | None = None
    precomputed: bool = field(default=False, kw_only=True)

    def fit(self, X: Any, y: Any = None, *, mean: Any = None, scale: Any = None) -> Self:
        """Find the components of X, samples by features or a covariance. ``y`` is ignored.

        With ``precomputed=True``, X is the covariance of (samples - ``mean``) / ``scale``. Each is
        one number, or one for each variable; a Series is matched by name.
        """
        problem = self._prepare(X)
        covariance = problem.covariance.in_units(mean, scale)
        return self._fit(replace(problem, covariance=covariance), self.n_nonzero)

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Find the components of the samples X, and return their scores."""
        if self.precomputed:
            raise ValueError(
                "With precomputed=True, X is a covariance and has no samples to score; "
                "call fit on the covariance, then transform on the samples."
            )
        return self.fit(X).transform(X)


@dataclass(eq=False, repr=False)
class SparsePCACV(_Base):
    """:class:`SparsePCA` with the number of variables chosen by cross-validation.

    Each candidate is scored by the held-out variance that its components span. The smallest one
    within one standard error of the best is fitted to all the samples and certified. The fits to
    the folds use short searches, and are not certified. A warning says when the largest candidate
    is chosen.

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
    deflation, compare_pca, center, scale, missing, objective, solver, ridge
        As for :class:`SparsePCA`.
    include, exclude, start, positive, n_best
        As for :class:`SparsePCA`.
    gap_tol, time_limit, node_limit, memory_limit, n_threads, progress, callback
        As for :class:`SparsePCA`. The folds use at most half of each limit.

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

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Choose the size, and find the components. Only a splitter uses ``y`` and ``groups``."""
        problem = self._prepare(X)
        cv = apply_splitter(self.cv, problem.covariance.n_samples or 0, y, groups)
        self.cross_validation_ = cross_validate(
            problem,
            self.n_components,
            self.candidates,
            cv=cv,
            random_state=self.random_state,
            deflation=self.deflation,
            share=0.5,
        )
        self.n_nonzero_ = self.cross_validation_.n_nonzero
        return self._fit(problem, self.n_nonzero_)
