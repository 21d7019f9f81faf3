"""Sparse PCA. The estimators are not imported here, so that a command can skip scikit-learn."""

from sparsecert.covariance import MISSING, MissingValues
from sparsecert.pca._problem import ComponentProblem, prepare
from sparsecert.pca._resampling import Selection, count_selections, selection_frequency
from sparsecert.pca._results import Component, ranked_loadings
from sparsecert.pca._several import DEFLATIONS, Decomposition, fit_components
from sparsecert.pca._single import fit_path, sparse_pca, sparse_pca_path
from sparsecert.pca._validation import CrossValidation, cross_validate

__all__ = [
    "DEFLATIONS",
    "MISSING",
    "Component",
    "ComponentProblem",
    "CrossValidation",
    "Decomposition",
    "MissingValues",
    "Selection",
    "count_selections",
    "cross_validate",
    "fit_components",
    "fit_path",
    "prepare",
    "ranked_loadings",
    "selection_frequency",
    "sparse_pca",
    "sparse_pca_path",
]
