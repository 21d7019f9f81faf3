"""``sparsecert recover``: its flags and steps, its output, and the method that proves its fits."""
