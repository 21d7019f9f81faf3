"""Sparse PCA and sparse recovery, with certificates of how good the answer is.

The public interface is the names in ``__all__`` and the modules ``compat``, ``datasets`` and
``plot``. The subpackages are private.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparsecert import compat as compat
    from sparsecert import datasets as datasets
    from sparsecert import plot as plot
    from sparsecert._certificate import Certificate as Certificate
    from sparsecert._certificate import Checkpoint as Checkpoint
    from sparsecert._precompile import compile as compile
    from sparsecert._runners_up import RunnerUp as RunnerUp
    from sparsecert.checker import Verification as Verification
    from sparsecert.checker import verify as verify
    from sparsecert.checker import verify_component as verify_component
    from sparsecert.checker import verify_subset as verify_subset
    from sparsecert.guarantees import Condition as Condition
    from sparsecert.guarantees import RecoveryGuarantee as RecoveryGuarantee
    from sparsecert.guarantees import Uniqueness as Uniqueness
    from sparsecert.guarantees import babel as babel
    from sparsecert.guarantees import certify_recovery as certify_recovery
    from sparsecert.guarantees import certify_uniqueness as certify_uniqueness
    from sparsecert.guarantees import coherence as coherence
    from sparsecert.guarantees import exact_recovery_coefficient as exact_recovery_coefficient
    from sparsecert.guarantees import restricted_strong_convexity as restricted_strong_convexity
    from sparsecert.guarantees import rip_constant as rip_constant
    from sparsecert.guarantees import welch_bound as welch_bound
    from sparsecert.guarantees._rate import RecoveryRate as RecoveryRate
    from sparsecert.guarantees._rate import recovery_rate as recovery_rate
    from sparsecert.inputs._factors import Factor as Factor
    from sparsecert.learning import LearnedDictionary as LearnedDictionary
    from sparsecert.learning import learn_dictionary as learn_dictionary
    from sparsecert.learning._estimator import DictionaryLearning as DictionaryLearning
    from sparsecert.models._saving import load as load
    from sparsecert.pca import Component as Component
    from sparsecert.pca import CrossValidation as CrossValidation
    from sparsecert.pca import MissingValues as MissingValues
    from sparsecert.pca import Selection as Selection
    from sparsecert.pca import selection_frequency as selection_frequency
    from sparsecert.pca import sparse_pca as sparse_pca
    from sparsecert.pca import sparse_pca_path as sparse_pca_path
    from sparsecert.pca._estimators import SparsePCA as SparsePCA
    from sparsecert.pca._estimators import SparsePCACV as SparsePCACV
    from sparsecert.pursuit import Dictionary as Dictionary
    from sparsecert.pursuit import Recovery as Recovery
    from sparsecert.pursuit import omp as omp
    from sparsecert.pursuit import simultaneous_omp as simultaneous_omp
    from sparsecert.pursuit._basis_pursuit import basis_pursuit as basis_pursuit
    from sparsecert.pursuit._coder import SparseCoder as SparseCoder
    from sparsecert.pursuit._thresholding import cosamp as cosamp
    from sparsecert.pursuit._thresholding import subspace_pursuit as subspace_pursuit
    from sparsecert.search import SparseEigenvalue as SparseEigenvalue
    from sparsecert.search import sparse_eigenvalue as sparse_eigenvalue
    from sparsecert.subset import Subset as Subset
    from sparsecert.subset import SubsetPath as SubsetPath
    from sparsecert.subset import SubsetSelection as SubsetSelection
    from sparsecert.subset import SubsetValidation as SubsetValidation
    from sparsecert.subset import best_subset as best_subset
    from sparsecert.subset import best_subset_path as best_subset_path
    from sparsecert.subset._classifiers import BestSubsetClassifier as BestSubsetClassifier
    from sparsecert.subset._classifiers import BestSubsetClassifierCV as BestSubsetClassifierCV
    from sparsecert.subset._estimators import BestSubsetRegression as BestSubsetRegression
    from sparsecert.subset._estimators import BestSubsetRegressionCV as BestSubsetRegressionCV

__version__ = "0.2.0"

# Names load on first use, so that a command pays only for the libraries that it needs.
_EXPORTS = {
    "Certificate": "_certificate",
    "load": "models._saving",
    "RecoveryRate": "guarantees._rate",
    "recovery_rate": "guarantees._rate",
    "Condition": "guarantees",
    "RecoveryGuarantee": "guarantees",
    "Uniqueness": "guarantees",
    "babel": "guarantees",
    "certify_recovery": "guarantees",
    "certify_uniqueness": "guarantees",
    "coherence": "guarantees",
    "exact_recovery_coefficient": "guarantees",
    "restricted_strong_convexity": "guarantees",
    "rip_constant": "guarantees",
    "welch_bound": "guarantees",
    "LearnedDictionary": "learning",
    "learn_dictionary": "learning",
    "DictionaryLearning": "learning._estimator",
    "SparseEigenvalue": "search",
    "sparse_eigenvalue": "search",
    "Subset": "subset",
    "SubsetPath": "subset",
    "best_subset": "subset",
    "best_subset_path": "subset",
    "BestSubsetRegression": "subset._estimators",
    "BestSubsetRegressionCV": "subset._estimators",
    "Component": "pca",
    "CrossValidation": "pca",
    "MissingValues": "pca",
    "Selection": "pca",
    "selection_frequency": "pca",
    "sparse_pca": "pca",
    "sparse_pca_path": "pca",
    "SparsePCA": "pca._estimators",
    "SparsePCACV": "pca._estimators",
    "Dictionary": "pursuit",
    "Recovery": "pursuit",
    "omp": "pursuit",
    "basis_pursuit": "pursuit._basis_pursuit",
    "cosamp": "pursuit._thresholding",
    "subspace_pursuit": "pursuit._thresholding",
    "SparseCoder": "pursuit._coder",
    "simultaneous_omp": "pursuit",
    "BestSubsetClassifier": "subset._classifiers",
    "BestSubsetClassifierCV": "subset._classifiers",
    "SubsetSelection": "subset",
    "SubsetValidation": "subset",
    "Factor": "inputs._factors",
    "verify": "checker",
    "verify_component": "checker",
    "verify_subset": "checker",
    "Verification": "checker",
    "compile": "_precompile",
    "Checkpoint": "_certificate",
    "RunnerUp": "_runners_up",
}
_MODULES = ("compat", "datasets", "plot")

__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = getattr(importlib.import_module(f"{__name__}.{_EXPORTS[name]}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return [*__all__, *_MODULES, "__version__"]
