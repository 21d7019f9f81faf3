"""Best subset regression."""

from sparsecert.subset._functions import best_subset, best_subset_path, fit_path
from sparsecert.subset._problem import SubsetProblem, prepare
from sparsecert.subset._results import Subset, SubsetPath
from sparsecert.subset._validation import SubsetValidation, cross_validate

__all__ = [
    "Subset",
    "SubsetPath",
    "SubsetProblem",
    "SubsetValidation",
    "best_subset",
    "best_subset_path",
    "cross_validate",
    "fit_path",
    "prepare",
]
