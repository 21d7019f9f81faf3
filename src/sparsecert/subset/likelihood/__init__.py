"""Exact best subsets for logistic and Poisson regression. docs/likelihood.md has the bounds."""
