"""Best subsets for least squares, logistic and Poisson regression."""

from sparsecert.subset._functions import best_subset as best_subset
