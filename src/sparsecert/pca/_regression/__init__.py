"""The regression objective: Behdin and Mazumder's integer program for sparse PCA."""
