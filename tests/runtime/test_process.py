"""Behaviour that only a whole process shows: Ctrl-C and forking."""

import _thread
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import sparsecert as sc
from sparsecert.runtime._threads import interruptible


def run_python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=200,
        check=True,
    ).stdout


@pytest.mark.parametrize("n_threads", [1, 2])
def test_ctrl_c_ends_a_search_that_has_no_limit(n_threads, rng):
    M = np.corrcoef(rng.normal(size=(300, 100)))
    calls = []

    def press_ctrl_c_soon(certificate):
        calls.append(certificate)
        if len(calls) == 10:
            threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()
        return len(calls) > 300

    with pytest.raises(KeyboardInterrupt):
        sc.sparse_eigenvalue(
            M, 40, time_limit=None, n_threads=n_threads, callback=press_ctrl_c_soon
        )
    assert len(calls) < 300
    assert sc.sparse_eigenvalue(M, 2).certificate.status == "optimal"


def test_ctrl_c_does_not_wait_for_a_long_native_call():
    release = threading.Event()

    def long_call():
        time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)
        release.wait(30)

    with pytest.raises(KeyboardInterrupt):
        interruptible(long_call)
    release.set()


def test_no_wait_is_without_a_timeout(monkeypatch):
    """On Windows, Ctrl-C does not end such a wait."""
    wait, timeouts = threading.Condition.wait, []

    def watched(self, timeout=None):
        timeouts.append(timeout)
        return wait(self, timeout)

    monkeypatch.setattr(
        threading.Thread, "start", lambda self: _thread.start_new_thread(self.run, ())
    )
    monkeypatch.setattr(threading.Condition, "wait", watched)
    assert interruptible(lambda: time.sleep(0.25) or 7) == 7
    assert timeouts and None not in timeouts


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_use_threads_too():
    code = """
import os, numpy as np, sparsecert as sc
M = np.corrcoef(np.random.default_rng(0).normal(size=(60, 40)))
def work():
    return sc.sparse_eigenvalue(M, 5, which="smallest", n_threads=2).support.tolist()
expected = work()
if (child := os.fork()) == 0:
    os._exit(0 if work() == expected else 1)
print(os.waitpid(child, 0)[1])
"""
    assert run_python(code).strip() == "0"
