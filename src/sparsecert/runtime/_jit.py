"""Kernels: functions that start in the interpreter, and are compiled once that pays."""

import functools
import math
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


def can_cache() -> bool:
    """Return whether compiled code can be kept on disk."""
    return isinstance(getattr(kernel()(can_cache), "_cache", None), KernelCache)


class _Allowance:
    """The processor seconds that the kernels of each subpackage may spend in the interpreter.

    Tuning: enough for a small problem, and about a tenth of the time that compiling takes. A kernel
    that reaches more than ``usual_bytes`` of bytecode compiles more slowly, and waits longer.
    """

    usual_bytes = 16_000
    seconds = float(os.environ.get("SPARSECERT_INTERPRET_SECONDS") or 1.0)
    spent: ClassVar[defaultdict[str, float]] = defaultdict(float)


@contextmanager
def always_compiled() -> Iterator[None]:
    """Compile every kernel that is called in this block, however small its work."""
    before, _Allowance.seconds = _Allowance.seconds, 0.0
    try:
        yield
    finally:
        _Allowance.seconds = before


def expect_work(module_name: str, seconds: float) -> None:
    """Spare a job the interpreter, if its kernels would need more seconds there than they get."""
    if seconds > _Allowance.seconds:
        _Allowance.spent[_subpackage_of(module_name)] = math.inf


def _subpackage_of(module_name: str) -> str:
    return module_name.removeprefix("sparsecert.").partition(".")[0]


class _Kernel(_Dispatcher):
    """Numba calls ``_compile_for_args`` when it has no code for a call, and then its result."""

    def _compile_for_args(self, *arguments: Any) -> Callable[..., Any]:
        return self._try_interpreter if self._seconds_left > 0 else self._compiled_for(arguments)

    @property
    def _seconds_left(self) -> float:
        spent = _Allowance.spent[_subpackage_of(self.__module__)]
        return _Allowance.seconds * self._relative_size - spent

    @functools.cached_property
    def _relative_size(self) -> float:
        reached = [self.py_func]
        for function in reached:
            called = (function.__globals__.get(name) for name in function.__code__.co_names)
            functions = {each.py_func for each in called if isinstance(each, _Kernel)}
            reached += functions.difference(reached)
        n_bytes = sum(len(function.__code__.co_code) for function in reached)
        return max(1.0, n_bytes / _Allowance.usual_bytes)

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
        with global_compiler_lock, process_clock.held():
            began, subpackage = time.thread_time(), _subpackage_of(self.__module__)
            try:
                if not self._is_cached(arguments):
                    return interpret(self, arguments, self._seconds_left)
            except NeedsCompiling:  # The job is no small one, so its other kernels need not try.
                _Allowance.spent[subpackage] = math.inf
            finally:
                _Allowance.spent[subpackage] += time.thread_time() - began
        return self._compiled_for(arguments)(*arguments)
