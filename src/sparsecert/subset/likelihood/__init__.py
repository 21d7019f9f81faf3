"""Exact best subsets for logistic and Poisson regression. docs/likelihood.md has the bounds."""

from sparsecert.subset.likelihood._likelihood import Likelihood

__all__ = ["Likelihood"]
