"""Best subsets for least squares, logistic and Poisson regression."""

from sparsecert.subset._functions import best_subset, best_subset_path, fit_path
from sparsecert.subset._prepare import prepare
from sparsecert.subset._problem import SubsetProblem
from sparsecert.subset._resampling import SubsetSelection, bootstrap, resample_subsets
from sparsecert.subset._results import Subset, SubsetPath
from sparsecert.subset._validation import SubsetValidation, cross_validate, predict_held_out

__all__ = [
    "Subset",
    "SubsetPath",
    "SubsetProblem",
    "SubsetSelection",
    "SubsetValidation",
    "best_subset",
    "best_subset_path",
    "bootstrap",
    "cross_validate",
    "fit_path",
    "predict_held_out",
    "prepare",
    "resample_subsets",
]
