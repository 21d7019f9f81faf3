"""Threads for serial kernels, with BLAS held to one thread meanwhile."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

from sparsecert.inputs._checks import check_count
from sparsecert.runtime._blas import limit_this_thread, serial_blas

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def resolve_threads(n_threads: int | None) -> int:
    """Return the number of threads to use: by default, the cores this process may run on."""
    if n_threads is not None:
        return check_count(n_threads, "n_threads")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # joblib and Dask tell their workers their share of the machine through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores or 1, int(share))) if share.isdecimal() else cores or 1


def even_share(n_items: int, most: int, n_threads: int) -> int:
    """Return a task size of at most ``most`` items that gives every thread as many tasks."""
    n_tasks = -(-n_items // max(1, most))
    return -(-n_items // (-(-n_tasks // n_threads) * n_threads))


_this_thread = threading.local()


def _start_thread(abandoned: threading.Event) -> None:
    _this_thread.abandoned = abandoned
    limit_this_thread()


def raise_if_abandoned() -> None:
    """End the work of one of our threads if its caller has left, as after Ctrl-C."""
    if hasattr(_this_thread, "abandoned") and _this_thread.abandoned.is_set():
        raise KeyboardInterrupt


def _result(future: Future[_Result]) -> _Result:
    """Wait in short spells: on Windows, Ctrl-C does not end a wait that has no timeout."""
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()


class Workers:
    """Maps functions over items on the threads of one :func:`workers` block."""

    def __init__(self, pool: ThreadPoolExecutor, n_threads: int) -> None:
        self._pool = pool
        self.n_threads = n_threads

    def map(
        self, function: Callable[[_Item], _Result], items: Iterable[_Item]
    ) -> Iterator[_Result]:
        """Yield the results in order, with only a few items in flight at a time.

        Ctrl-C waits for the running items, so each should take well under a second.
        """
        if self.n_threads == 1:
            yield from map(function, items)
            return
        pending: deque[Future[_Result]] = deque()
        for item in items:
            pending.append(self._pool.submit(function, item))
            if len(pending) > 2 * self.n_threads:
                yield _result(pending.popleft())
        while pending:
            yield _result(pending.popleft())


@contextmanager
def workers(n_threads: int) -> Iterator[Workers]:
    """Lend threads for one call. None outlives it, so forking afterwards is safe."""
    with serial_blas:
        abandoned = threading.Event()
        pool = ThreadPoolExecutor(n_threads, "sparsecert", _start_thread, (abandoned,))
        try:
            yield Workers(pool, n_threads)
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)


def interruptible(function: Callable[[], _Result]) -> _Result:
    """Run one long native call that releases the GIL, so that Ctrl-C need not wait for it.

    An abandoned call finishes in the background, so it must write only to its own arrays.
    """
    outcome: Future[_Result] = Future()
    abandoned = threading.Event()

    def run() -> None:
        _this_thread.abandoned = abandoned
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="sparsecert", daemon=True).start()
    try:
        return _result(outcome)
    finally:
        abandoned.set()
