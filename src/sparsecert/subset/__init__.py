"""Best subsets for least squares, logistic and Poisson regression."""
