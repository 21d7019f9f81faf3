"""Holding BLAS to one thread while our own threads run, and leaving it as it was found."""

import functools
import threading
from typing import Any

import threadpoolctl

_Setting = tuple[Any, int]  # A library's controller, and a number of threads.


@functools.cache
def _libraries() -> threadpoolctl.ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is controlled too)

    return threadpoolctl.ThreadpoolController().select(user_api="blas")


@functools.cache
def _no_libraries() -> threadpoolctl.ThreadpoolController:
    return _libraries().select(user_api=[])


def _is_per_thread(library: Any) -> bool:
    """Return whether a limit holds only for the thread that set it, and not for the process."""
    return library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"


def _apply(settings: list[_Setting]) -> None:
    """Set thread counts directly, which takes a tenth of the time of threadpoolctl's ``limit``.

    threadpoolctl then ignores every other thread until this one leaves a ``limit`` block, so an
    empty block follows.
    """
    for library, n_threads in settings:
        library.set_num_threads(n_threads)
    if settings:
        with _no_libraries().limit():
            pass


def limit_this_thread() -> None:
    """Limit the libraries that keep a count for each thread. A new thread of ours calls this."""
    _apply([(library, 1) for library in _libraries().lib_controllers if _is_per_thread(library)])


class _OwnSettings(threading.local):
    """What one thread must restore, with an entry for each block that it is in."""

    def __init__(self) -> None:
        self.stack: list[list[_Setting]] = []


class _SerialBlas:
    """A block with BLAS on one thread. The last caller to leave lifts a process-wide limit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_callers = 0
        self._shared: list[_Setting] = []
        self._own = _OwnSettings()

    def __enter__(self) -> None:
        with self._lock:
            found = [(each, each.get_num_threads()) for each in _libraries().lib_controllers]
            threaded = [setting for setting in found if setting[1] != 1]
            _apply([(library, 1) for library, _ in threaded])
            self._own.stack.append([each for each in threaded if _is_per_thread(each[0])])
            self._shared += [each for each in threaded if not _is_per_thread(each[0])]
            self._n_callers += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._n_callers -= 1
            _apply(self._own.stack.pop())
            if self._n_callers == 0:
                _apply(self._shared)
                self._shared = []


serial_blas = _SerialBlas()
