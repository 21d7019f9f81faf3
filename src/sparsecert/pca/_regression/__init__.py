"""The regression objective: Behdin and Mazumder's integer program for sparse PCA."""

from sparsecert.pca._regression._fit import begin_regression
from sparsecert.pca._regression._problem import GainSolver

__all__ = ["GainSolver", "begin_regression"]
