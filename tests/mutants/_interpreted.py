"""A pytest plugin that runs kernels as plain Python: ``-p tests.mutants._interpreted``."""

import os

os.environ["NUMBA_DISABLE_JIT"] = "1"
