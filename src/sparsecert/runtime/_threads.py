"""Threads for serial kernels, with BLAS held to one thread meanwhile."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import threadpoolctl

from sparsecert.inputs._checks import check_count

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


@functools.cache
def _blas() -> threadpoolctl.ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is controlled too)

    return threadpoolctl.ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """A counted limit: it is process-wide, so only the last of several callers may lift it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limit = ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if self.users == 0:
                for library in _blas().lib_controllers:  # Their limit() takes ten times as long.
                    self.limit.callback(library.set_num_threads, library.get_num_threads())
                    library.set_num_threads(1)
            self.users += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                self.limit.close()


serial_blas = _SerialBlas()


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
        pool = ThreadPoolExecutor(n_threads, thread_name_prefix="sparsecert")
        try:
            yield Workers(pool, n_threads)
        finally:
            pool.shutdown(cancel_futures=True)


def interruptible(function: Callable[[], _Result]) -> _Result:
    """Run one long native call that releases the GIL, so that Ctrl-C need not wait for it.

    An abandoned call finishes in the background, so it must write only to its own arrays.
    """
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="sparsecert", daemon=True).start()
    return _result(outcome)
