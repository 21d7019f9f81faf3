from collections import defaultdict

import pytest

from sparsecert.runtime import _jit


@pytest.fixture
def allowance(monkeypatch):
    """Return a function that gives kernels so many seconds in the interpreter."""
    monkeypatch.setattr(_jit._Allowance, "spent", defaultdict(float))
    return lambda seconds: monkeypatch.setattr(_jit._Allowance, "seconds", seconds)
