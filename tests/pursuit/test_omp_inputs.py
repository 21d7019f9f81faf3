"""What callers pass, and how they call: errors, layouts, threads, memory and Ctrl-C."""

import pickle
import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.sparse.linalg import LinearOperator

import sparsecert as sc
from sparsecert.messages import _progress
from sparsecert.runtime import _memory
from tests.pursuit.omp_oracles import draw

EYE, ONES = np.eye(3), np.ones(3)
LATE_NAN = np.ones((3, 9000))
LATE_NAN[1, 8999] = np.nan


def operator(product, adjoint=None):
    return LinearOperator((3, 3), product, adjoint, dtype=float)


@pytest.mark.parametrize(
    ("A", "y", "options", "message"),
    [
        (np.diag([1, np.nan, 1]), ONES, {}, r"A contains NaN at index \[1, 1\]"),
        (
            scipy.sparse.diags_array([1, 1, np.inf]),
            ONES,
            {},
            r"A contains infinity at index \[2, 2",
        ),
        (operator(np.copy, lambda r: r * np.nan), ONES, {}, "A returned NaN"),
        (operator(np.copy), ONES, {}, "give the operator an rmatvec"),
        (operator(lambda x: 1j * x, np.copy), ONES, {}, "real dtype but complex products"),
        (ONES, ONES, {}, "A has shape"),
        (np.ones((3, 0)), ONES, {}, "A is empty"),
        ([["a"]], [1], {}, "A has dtype"),
        (EYE, [1, np.inf, 1], {}, r"y contains infinity at index \[1\]"),
        (EYE, LATE_NAN, {"n_threads": 2}, r"y contains NaN at index \[1, 8999\]"),
        (EYE, [1, np.nan, 1], {"observed": [False, True, True]}, "y contains NaN"),
        (EYE, np.ones((2, 3)), {}, "A has 3 rows"),
        (EYE, np.ones((3, 0)), {}, "y is empty"),
        (EYE, np.ones((3, 1, 1)), {}, "y has shape"),
        (EYE, scipy.sparse.eye_array(3), {}, r"y.toarray\(\)"),
        (EYE, ONES, {"n_nonzero": 0}, "n_nonzero=0 is too small"),
        (EYE, ONES, {"n_nonzero": 4}, "pass at most 3"),
        (EYE, ONES, {"n_nonzero": 1.5}, "n_nonzero must be an integer"),
        (EYE, ONES, {"max_residual": -1}, "max_residual"),
        (EYE, ONES, {"max_residual": np.nan}, "max_residual"),
        (EYE, ONES, {"n_threads": 0}, "n_threads"),
        (EYE, ONES, {"observed": [0, 1, 2]}, "pass a Boolean array"),
        (EYE, EYE, {"observed": ONES[:2] > 0}, r"shape \(3, 3\) or \(3,\)"),
        (EYE, LATE_NAN, {"observed": ONES > 0}, r"y contains NaN at index \[1, 8999\]"),
        (EYE, EYE, {"n_nonzero": [1, 2]}, "n_nonzero has 2 entries"),
        (EYE, EYE, {"n_nonzero": [1, 0, 2]}, "n_nonzero=0 is too small"),
        (EYE, EYE, {"n_nonzero": [1, 4, 2]}, "pass at most 3"),
        (EYE, EYE, {"n_nonzero": [1, 1.5, 2]}, "n_nonzero must be an integer"),
        (EYE, EYE, {"max_residual": [1, np.nan, 2]}, "max_residual=nan"),
        (EYE, ONES, {"blocks": [0, 1]}, "one label for each of 3 atoms"),
        (EYE, ONES, {"blocks": [0, 1, 1], "n_nonzero": 3}, r"at most 2 \(the number of blocks"),
        (EYE, ONES, {"blocks": [0, 1, 1], "positive": True}, "does not combine"),
        (EYE, ONES, {"time_limit": -1}, "time_limit"),
        (EYE, ONES, {"callback": 1}, "callback"),
        ([EYE, EYE], EYE, {}, "a stack of 2 matrices"),
        ([EYE, EYE], ONES, {}, "a stack of 2 matrices"),
        ([EYE, EYE, np.diag([1, np.nan, 1])], EYE, {}, r"A contains NaN at index \[2, 1, 1\]"),
        ([EYE, EYE, np.diag([1, np.inf, 1])], 0 * EYE, {}, "A contains infinity"),
        ([EYE, EYE, EYE], np.diag([1, np.nan, 1]), {}, r"y contains NaN at index \[1, 1\]"),
        (EYE, 1j * ONES, {"positive": True}, "positive=True"),
        (EYE, ONES, {"column_norms": [1, 1]}, "column_norms has 2 entries"),
        (EYE, ONES, {"column_norms": -1}, "column_norms has a negative"),
        (sc.Dictionary(EYE), ONES, {"column_norms": 1}, "pass it to Dictionary"),
    ],
)
def test_bad_input_is_named(A, y, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sc.omp(A, y, **options)


@pytest.mark.parametrize("n_signals", [2, 200])
def test_any_layout_gives_the_same_answer_and_is_left_alone(rng, n_signals):
    A, Y = draw(rng, (10, 25)), draw(rng, (10, n_signals))
    expected = sc.omp(A, Y, 4).coef
    for convert in (
        np.asfortranarray,
        lambda x: np.repeat(x[::-1], 2, axis=1)[::-1, ::2],
        lambda x: np.broadcast_to(np.asfortranarray(x), x.shape),  # Read-only.
        lambda x: x.astype(">f8"),
        pd.DataFrame,
    ):
        given = convert(A), convert(Y)
        np.testing.assert_allclose(sc.omp(*given, 4).coef, expected)
        assert np.array_equal(given[0], A) and np.array_equal(given[1], Y)


def test_small_integers_do_not_overflow():
    A = np.array([[200, 0], [200, 100]], np.uint8)
    np.testing.assert_allclose(sc.omp(A, np.full((2, 9), 250, np.uint8)).coef[:, 0], [1.25, 0])


def test_one_dictionary_serves_many_threads_and_survives_pickling(rng):
    A, Y = draw(rng, (12, 40)), draw(rng, (12, 64))
    dictionary, expected = sc.Dictionary(A), sc.omp(A, Y, 5).coef
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda y: sc.omp(dictionary, y, 5).coef, np.hsplit(Y, 8))
    np.testing.assert_allclose(np.hstack(list(parts)), expected)
    np.testing.assert_allclose(sc.omp(pickle.loads(pickle.dumps(dictionary)), Y, 5).coef, expected)
    assert repr(dictionary) == "Dictionary: 40 atoms of length 12, float64"


def test_work_too_large_for_memory_is_refused(monkeypatch):
    A = scipy.sparse.eye_array(100_000)
    monkeypatch.setattr(_memory, "available_memory", lambda: 10**9)
    with pytest.raises(MemoryError, match="pass a smaller n_nonzero"):
        sc.omp(A, np.ones(100_000), 50_000)


def test_memory_beyond_the_result_does_not_grow_with_the_signals(rng):
    A, Y = draw(rng, (16, 256)), draw(rng, (16, 100_000))
    sc.omp(A, Y[:, :500], 3)
    extra = []
    for n_signals in (10_000, 100_000):
        tracemalloc.start()
        result = sc.omp(A, Y[:, :n_signals], 3, n_threads=1)
        held, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        extra.append(peak - held)
        del result
    assert extra[1] < 1.3 * extra[0]


@pytest.mark.parametrize("options", [{}, {"positive": True}])
def test_ctrl_c_ends_the_call_and_its_threads(rng, options):
    A = draw(rng, (200, 400))
    Y = np.broadcast_to(draw(rng, (200, 1)), (200, 200_000))  # Minutes of work.
    sc.omp(A, Y[:, :40], 10, **options)
    threading.Timer(0.3, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        sc.omp(A, Y, 150, n_threads=2, **options)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("sparsecert_")]


def test_progress_goes_to_standard_error(rng, capsys, monkeypatch):
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    sc.omp(draw(rng, (8, 200)), draw(rng, (8, 3000)), 2, progress=True)
    out, err = capsys.readouterr()
    assert out == "" and "of 3,000 signals" in err


@pytest.mark.parametrize("method", [sc.omp, sc.simultaneous_omp, sc.cosamp])
def test_rows_with_the_same_labels_in_another_order_are_refused(method):
    A, y = pd.DataFrame(np.eye(3)), pd.Series([3.0, 1.0, 2.0])
    assert method(A, y, 1).support.tolist() == [0]
    with pytest.raises(ValueError, match="row labels of A in another order"):
        method(A, y.sort_values(), 1)
