"""Kernels: functions that start in the interpreter, and are compiled once that pays."""

import functools
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from sparsecert.runtime._cache import KernelCache
from sparsecert.runtime._clock import process_clock
from sparsecert.runtime._compiler import compiling
from sparsecert.runtime._interpreter import NeedsCompiling, interpret

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Dispatcher: Any = CPUDispatcher  # Its stubs leave out the private members.


def kernel(**options: Any) -> Callable[[_Function], _Function]:
    """Declare a serial function that releases the GIL once compiled, and is cached on disk.

    Kernels are serial because Numba's own thread pools survive neither a fork nor two calling
    threads. Name single ``fastmath`` flags, never ``True``, which would make ``isnan`` false.
    """
    usual = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

    def decorate(function: _Function) -> _Function:
        if cast(Any, numba.config).DISABLE_JIT:
            return function
        declared: Any = _Kernel(function, {}, usual | options)
        with suppress(RuntimeError):  # No cache folder is writable.
            declared._cache = KernelCache(function)
        return declared

    return decorate


class _Allowance:
    """The processor seconds that the kernels of each subpackage may spend in the interpreter.

    Tuning: enough for a small problem, and under a tenth of the time that compiling them takes.
    """

    seconds = float(os.environ.get("SPARSECERT_INTERPRET_SECONDS") or 0.5)
    spent: ClassVar[defaultdict[str, float]] = defaultdict(float)


@contextmanager
def always_compiled() -> Iterator[None]:
    """Compile every kernel that is called in this block, however small its work."""
    before, _Allowance.seconds = _Allowance.seconds, 0.0
    try:
        yield
    finally:
        _Allowance.seconds = before


class _Kernel(_Dispatcher):
    """Numba calls ``_compile_for_args`` when it has no code for a call, and then its result."""

    def _compile_for_args(self, *arguments: Any) -> Callable[..., Any]:
        return self._try_interpreter if self._seconds_left > 0 else self._compiled_for(arguments)

    @functools.cached_property
    def _subpackage(self) -> str:
        return self.py_func.__module__.removeprefix("sparsecert.").partition(".")[0]

    @property
    def _seconds_left(self) -> float:
        return _Allowance.seconds - _Allowance.spent[self._subpackage]

    def _is_cached(self, arguments: tuple[Any, ...]) -> bool:
        signature = tuple(map(self.typeof_pyval, arguments))
        is_loaded = signature in self.overloads
        has_cache = isinstance(self._cache, KernelCache)
        return is_loaded or (has_cache and self._cache.holds(signature, self.targetctx))

    def _compiled_for(self, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        with compiling():
            return super()._compile_for_args(*arguments)

    def _try_interpreter(self, *arguments: Any) -> Any:
        """Interpret a call that has no code in the cache. Time limits leave this out as well."""
        with global_compiler_lock, process_clock.held(), suppress(NeedsCompiling):
            began = time.thread_time()
            try:
                if not self._is_cached(arguments):
                    return interpret(self, arguments, self._seconds_left)
            finally:
                _Allowance.spent[self._subpackage] += time.thread_time() - began
        return self._compiled_for(arguments)(*arguments)
