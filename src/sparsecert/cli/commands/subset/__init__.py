"""``sparsecert subset``."""
