"""``sparsecert recover``: its flags and steps, and its output."""
