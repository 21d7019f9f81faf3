import os
import signal

import numpy as np
import pytest

# Whether a kernel is compiled must not depend on the tests that came before.
os.environ.setdefault("SPARSECERT_INTERPRET_SECONDS", "0")


def pytest_configure():
    """A shell's background job ignores Ctrl-C, which several tests press."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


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
    monkeypatch.setattr("sparsecert.runtime._clock.time", fake)
    return fake


@pytest.fixture
def run_program(tmp_path, monkeypatch):
    """Return a function that runs the Python blocks of one page, in an empty folder."""
    import matplotlib

    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)

    def run(blocks, page):
        namespace = {"__name__": "__main__"}
        for block in blocks:
            exec(compile(block, page, "exec"), namespace)

    return run
