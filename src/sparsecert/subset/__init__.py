"""Best subset regression."""

from sparsecert.subset._functions import best_subset, best_subset_path
from sparsecert.subset._results import Subset, SubsetPath

__all__ = ["Subset", "SubsetPath", "best_subset", "best_subset_path"]
