"""A pytest plugin that runs kernels as plain Python: ``-p tests.mutants._interpreted``."""

import os


def pytest_load_initial_conftests():
    """Act in a hook, since the search for doctests imports this module in every run."""
    os.environ["NUMBA_DISABLE_JIT"] = "1"
