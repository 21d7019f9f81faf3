"""``sparsecert pca``: its flags and steps, the words for its result, and its page."""
