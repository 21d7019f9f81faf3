"""What the two estimators share: their options, fitted attributes, and scoring of samples."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from sparsecert.branching._budget import Budget
from sparsecert.covariance import scores, squared_norm
from sparsecert.inputs._arrays import is_stored
from sparsecert.inputs._variables import pick_names
from sparsecert.models._applying import Formula
from sparsecert.models._estimator import SelectingEstimator
from sparsecert.models._saving import Document, FilePath
from sparsecert.pca._problem import ComponentProblem, prepare
from sparsecert.pca._several import ARRAYS, Decomposition, fit_components, orthonormal_rows


@dataclass(eq=False, repr=False, kw_only=True)
class ComponentEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SelectingEstimator):
    """The options that both estimators take, and what they do once they know the sizes."""

    n_components: int = field(default=1, kw_only=False)
    deflation: str = "schur"
    compare_pca: bool = True
    center: bool = True
    scale: bool = False
    missing: str = "error"
    objective: str = "variance"
    solver: str = "branch_and_bound"

    def _check_can_score(self) -> None:
        check_is_fitted(self)
        if unknown := self._decomposition.assumed:
            call = ", ".join(f"{name}=..." for name in unknown)
            raise ValueError(
                f"The model was fitted to a covariance, and lacks the samples' "
                f"{' and '.join(unknown)}; call set_mean_and_scale({call}). For samples that are "
                "standardised already, the mean is 0 and the scale 1."
            )

    def _reading(self) -> dict[str, Any]:
        """Return the keywords that centre, scale and read samples as the fit did."""
        self._check_can_score()
        fill = getattr(self._decomposition.missing, "fill", None)
        budget = Budget(n_threads=self.n_threads, memory_limit=self.memory_limit)
        return {"mean": self.mean_, "scale": self.scale_, "budget": budget, "fill": fill}

    def _prepare(self, X: Any) -> ComponentProblem:
        options = self._options("n_components", "deflation", "compare_pca")
        return prepare(self._check(X, reset=True), self.n_components, self.deflation, **options)

    def _adopt(self, fit: Decomposition) -> None:
        """Set the fitted attributes."""
        self._decomposition, self._n_features_out = fit, len(fit.components)
        self.results_ = list(fit.components)
        self.certificates_ = [component.certificate for component in fit.components]
        self.components_, self.missing_ = fit.loadings.copy(), fit.missing
        for name in ARRAYS:
            setattr(self, f"{name}_", getattr(fit, name).copy())

    def _fit(self, problem: ComponentProblem, n_nonzero: Any) -> Self:
        self._adopt(fit_components(problem, n_nonzero, compare_pca=self.compare_pca))
        self._remember(problem.data, precomputed=problem.covariance.n_samples is None)
        proofs = {f"component {t + 1}": proof for t, proof in enumerate(self.certificates_)}
        self._warn_unless_proved(proofs, "pass scale=True, or ask for fewer components")
        return self

    @property
    def loadings_(self) -> pd.DataFrame:
        check_is_fitted(self)
        fit, used = self._decomposition, self._decomposition.used
        labels = list(pick_names(fit.names, used) or used)
        return pd.DataFrame(fit.loadings[:, used].T, labels, self.get_feature_names_out())

    def save(self, path: FilePath) -> None:
        """Write the components to a JSON file, which :func:`load` opens.

        Parameters
        ----------
        path : str or path-like
        """
        check_is_fitted(self)
        self._decomposition.save(path, self._options(), self._training)

    def _adopt_saved(self, document: Document) -> None:
        self._adopt(Decomposition.read(document))

    def _formula(self) -> Formula:
        fit = self._decomposition
        used = np.sort(fit.used)
        terms = len(fit.mean), fit.names, used, fit.loadings[:, used].T, fit.titles
        fill = None if fit.missing is None else fit.missing.fill[used]
        return Formula(
            *terms, mean=fit.mean[used], scale=fit.scale[used], fill=fill, assumed=fit.assumed
        )

    def apply(self, table: Any) -> np.ndarray:
        self._check_can_score()
        return super().apply(table)

    def transform(self, X: Any) -> np.ndarray:
        """Return the scores: the centred, scaled samples times the loadings.

        Parameters
        ----------
        X : array, DataFrame, AnnData, SciPy sparse array, memory map or Dask array
            Samples with the columns of the fit, in their order.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        reading, X = self._reading(), self._check(X, reset=False)
        if not is_stored(X):  # scikit-learn expects NaN to be refused in unused columns too.
            squared_norm(X, **reading)
        return scores(X, self.components_, **reading)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Return the points in the components' span that have these scores, in the data's units.

        Parameters
        ----------
        X : array of shape (n_samples, n_components)
            The scores.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        self._check_can_score()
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

        Parameters
        ----------
        X : array, DataFrame, AnnData, SciPy sparse array, memory map or Dask array
            Samples with the columns of the fit, in their order.
        y : ignored

        Returns
        -------
        float
            On the training data, ``explained_variance_ratio_.sum()``.
        """
        reading, X = self._reading(), self._check(X, reset=False)
        total = squared_norm(X, **reading)
        spanned = scores(X, orthonormal_rows(self.components_), **reading)
        return float((spanned**2).sum() / total) if total else 0.0

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing != "error"
        return tags
