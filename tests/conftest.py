from pathlib import Path

import numpy as np
import pytest

import sparsecert


def pytest_configure():
    """Drop stale compiled code: Numba's cache misses an edit to a kernel in another file."""
    for cache in Path(sparsecert.__file__).parent.rglob("__pycache__"):
        sources = [path for path in cache.parent.glob("*.py") if b"@kernel" in path.read_bytes()]
        edited = max((path.stat().st_mtime for path in sources), default=0)
        for index in cache.glob("*.nbi"):
            if index.stat().st_mtime < edited:
                index.unlink(missing_ok=True)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def clock(monkeypatch):
    """Replace every Budget's clock: add to ``now``, or set the ``tick`` that each reading takes."""

    class FakeTime:
        now, tick = 100.0, 0.0

        def monotonic(self):
            self.now += self.tick
            return self.now

    fake = FakeTime()
    monkeypatch.setattr("sparsecert._budget.time", fake)
    return fake
