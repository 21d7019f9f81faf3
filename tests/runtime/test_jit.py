"""Kernels give the same results in the interpreter as compiled, and change over safely."""

import math
import os
import signal
import threading
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from numba.core import event
from numpy.testing import assert_array_equal

from sparsecert.branching._budget import Budget
from sparsecert.checker import _judge
from sparsecert.runtime import _interpreter, _jit
from sparsecert.runtime._clock import process_clock
from sparsecert.runtime._compiler import compiling
from sparsecert.runtime._threads import workers

HALF = 0.5
IDENTITY_NODE = np.eye(41, 40), np.arange(40), np.arange(0), 3, -1, -1


@pytest.fixture(autouse=True)
def nothing_cached(monkeypatch, allowance):
    class Unwritable:
        def __init__(self, function):
            raise RuntimeError

    monkeypatch.setattr(_jit, "KernelCache", Unwritable)
    allowance(60)


@pytest.fixture
def seconds_pass(monkeypatch):
    """Make each look at the interpreter's clock take a second."""
    readings = iter(range(10**6))
    fake = SimpleNamespace(thread_time=lambda: next(readings))
    monkeypatch.setattr(_interpreter, "time", fake)
    monkeypatch.setattr(_jit, "time", fake)


def kernel(function):
    return _jit.kernel()(function)


class Pair(NamedTuple):
    first: np.ndarray
    second: np.ndarray


def sum_in_double(values, factor):
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total, values[1] * HALF / 3.0, values[1] * factor, values[1] * math.sqrt(factor)


def divide(a, b):
    return a / b, float(len((a, b))) / b


def add_narrow(values):
    return values[0] + values[1]


def tail(values):
    return values[1:]


@pytest.mark.parametrize(
    ("function", "arguments", "is_interpreted"),
    [
        (sum_in_double, (np.array([1e8, 1, 1], np.float32), 0.1), True),
        (divide, (1.0, 0.0), True),
        (add_narrow, (np.array([1, 2], np.int8),), True),
        (add_narrow, (np.array([100, 100], np.int8),), False),
    ],
    ids=["float32", "division by zero", "narrow integers", "their overflow"],
)
def test_the_arithmetic_is_that_of_compiled_code(function, arguments, is_interpreted):
    declared = kernel(function)
    first = declared(*arguments)
    assert bool(declared.overloads) != is_interpreted
    with _jit.always_compiled():
        assert repr(first) == repr(kernel(function)(*arguments))


def test_writes_reach_the_callers_arrays_and_their_overlapping_views():
    @kernel
    def shift(pair):
        for i in range(len(pair.first)):
            pair.second[i] = pair.first[i] + 1

    table = np.zeros((5, 2))
    shift(Pair(table[:-1, 1], table[1:, 1]))
    assert_array_equal(table.T, [np.zeros(5), np.arange(5)])
    assert not shift.overloads


def test_a_returned_view_is_of_the_callers_array():
    values = np.zeros(3)
    assert np.shares_memory(kernel(tail)(values), values)


def test_what_another_thread_wrote_meanwhile_is_kept():
    shared = np.zeros(2)
    copies = _interpreter._Copies()
    copies.of(shared)[0] = 1
    shared[1] = 2
    copies.write_back()
    assert shared.tolist() == [1, 2]


def counting_kernels():
    @kernel
    def add_one(counts):
        for i in range(len(counts)):
            counts[i] += 1

    @kernel
    def add_many(counts, n):
        for _ in range(n):
            add_one(counts)

    return add_one, add_many


def test_a_nested_kernel_follows_its_caller():
    add_one, add_many = counting_kernels()
    add_many(counts := np.zeros(2), 3)
    assert counts.tolist() == [3, 3] and not add_one.overloads and not add_many.overloads


def test_a_long_call_starts_again_compiled_from_the_same_state(seconds_pass):
    add_many = counting_kernels()[1]
    add_many(counts := np.zeros(2), 1000)
    assert counts.tolist() == [1000, 1000] and add_many.overloads


def test_the_checkers_plain_helpers_look_at_the_clock_too(seconds_pass):
    with pytest.raises(_interpreter.NeedsCompiling):
        _interpreter.interpret(_judge.explore, (IDENTITY_NODE, np.arange(40), 1, 10**9), 20)
    assert _interpreter.interpret(
        _judge.explore, (IDENTITY_NODE, np.arange(40), 1, 10**9), 1e6
    ) == ([], False)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_waits_until_another_thread_has_compiled():
    began = threading.Event()

    def compile_briefly():
        with compiling():
            began.set()
            threading.Event().wait(0.2)

    threading.Thread(target=compile_briefly).start()
    began.wait()
    if (child := os.fork()) == 0:
        os._exit(process_clock._held_at is not None)
    assert os.waitpid(child, 0)[1] == 0


def test_a_loop_of_small_calls_ends_compiled(seconds_pass):
    add_one, counts, compiled = counting_kernels()[0], np.zeros(2), []
    for _ in range(100):
        add_one(counts)
        compiled.append(bool(add_one.overloads))
    assert counts.tolist() == [100, 100] and not compiled[5] and compiled[-1]


def test_a_large_array_is_not_copied_and_ends_the_allowance():
    add_one, add_many = counting_kernels()
    add_one(np.zeros(2**22)[:2])
    add_many(np.zeros(2), 1)
    assert add_one.overloads and add_many.overloads


@pytest.mark.parametrize("share", [0.5, 2])
def test_a_job_that_is_expected_to_outlast_the_allowance_is_compiled_at_once(share):
    add_one, _ = counting_kernels()
    _jit.expect_work(__name__, share * _jit._Allowance.seconds)
    add_one(np.zeros(2))
    assert bool(add_one.overloads) == (share > 1)


def test_time_limits_leave_out_the_interpreter(clock, monkeypatch):
    def slowly(*arguments):
        clock.now += 5

    monkeypatch.setattr(_jit, "interpret", slowly)
    budget = Budget(time_limit=1)
    kernel(divide)(1.0, 2.0)
    assert budget.stop is None


class PressesCtrlC(event.Listener):
    """Presses it once, where an exception is lost, as it is in LLVM's calls back to Python."""

    pressed = False

    def on_start(self, _):
        if not self.pressed:
            self.pressed = True
            try:
                os.kill(os.getpid(), signal.SIGINT)
                threading.Event().wait(0.3)
            except KeyboardInterrupt:
                pass

    def on_end(self, _):
        pass


@pytest.mark.parametrize("n_threads", [1, 2])
def test_ctrl_c_ends_a_compilation_and_the_next_call_works(n_threads, allowance):
    allowance(0)
    declared = kernel(divide)
    with (
        pytest.raises(KeyboardInterrupt),
        event.install_listener("numba:compile", PressesCtrlC()),
        workers(n_threads) as pool,
    ):
        list(pool.map(lambda a: declared(a, 2.0), [1.0]))
    assert not declared.overloads
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert declared(1.0, 2.0) == (0.5, 1.0)
