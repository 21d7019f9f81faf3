"""Benchmarks. Run one with ``python -m benchmarks.NAME``, or all with ``make bench``."""

import os

# A first call must compile, so that the timed ones after it do not.
os.environ.setdefault("SPARSECERT_INTERPRET_SECONDS", "0")
