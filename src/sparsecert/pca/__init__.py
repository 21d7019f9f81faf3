"""Sparse PCA. Only the estimators import scikit-learn, so that a command can skip it."""
