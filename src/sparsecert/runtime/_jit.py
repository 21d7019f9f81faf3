"""The one way that kernels are compiled, and their cache on disk."""

import functools
import gc
import hashlib
import inspect
import numbers
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event

from sparsecert.runtime._clock import process_clock

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[_Function], _Function]:
    """Compile a serial function that releases the GIL, caching it on disk where that is possible.

    Kernels are serial because Numba's own thread pools survive neither a fork nor two calling
    threads. Name single ``fastmath`` flags, never ``True``, which would make ``isnan`` false.
    """
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}

    def decorate(function: _Function) -> _Function:
        compiled: Any = numba.njit(**options)(function)
        with suppress(RuntimeError):  # No cache folder is writable.
            compiled._cache = _Cache(function)
        return compiled

    return decorate


@functools.cache
def _fingerprint(module_name: str) -> bytes:
    """Hash all that a module's machine code is made from.

    That is its source, the numbers that it imports, and the same for each module whose compiled
    code it imports. Numba itself looks at the kernel's own file alone.
    """
    module = sys.modules[module_name]
    digest = hashlib.sha256(cast(Any, module.__loader__).get_data(module.__file__))
    for name, value in vars(module).items():
        home = value.__name__ if inspect.ismodule(value) else str(getattr(value, "__module__", ""))
        if isinstance(value, numbers.Number):
            digest.update(f"{name}={value!r}".encode())
        elif home != module_name and _holds_compiled_code(home):
            digest.update(_fingerprint(home))
    return digest.digest()


def _holds_compiled_code(module_name: str) -> bool:
    is_ours = module_name.startswith("sparsecert.")
    return is_ours and bool({"kernel", "extending"} & vars(sys.modules[module_name]).keys())


class _CacheFiles(caching.IndexDataCacheFile):
    """Treats a damaged file as absent, and trusts no code that does not say what it was made from.

    Numba writes the index before the code, so a failed write can leave it naming older code.
    """

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return super()._load_index()
        return {}

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (self._source_stamp, key, data))

    def load(self, key: Any) -> Any:
        stamp, saved_key, data = super().load(key) or (None, None, None)
        return data if (stamp, saved_key) == (self._source_stamp, key) else None


class _Cache(caching.FunctionCache):
    """A cache that is keyed to the sources, and whose faults cost only another compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _fingerprint(function.__module__)
        self._cache_file = _CacheFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _Notice(event.Listener):
    """Tells someone at a terminal, once, why a first call takes seconds, and holds the clock."""

    given = False

    def __init__(self) -> None:
        self.holds: list[ExitStack] = []  # Compilations nest, under one lock.

    def on_start(self, compilation: event.Event) -> None:
        is_ours = _holds_compiled_code(str(compilation.data["dispatcher"].__module__))
        self.holds.append(ExitStack())
        if is_ours:
            self.holds[-1].enter_context(process_clock.held())
        if is_ours and gc.isenabled():  # Collecting the compiler's many objects only slows it.
            gc.disable()
            self.holds[-1].callback(gc.enable)
        if is_ours and not self.given and sys.stderr is not None and sys.stderr.isatty():
            _Notice.given = True
            print("sparsecert: compiling for this processor, on first use only.", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        self.holds.pop().close()


event.register("numba:compile", _Notice())
