"""The cache of compiled kernels on disk."""

import functools
import hashlib
import inspect
import numbers
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from numba.core import caching


@functools.cache
def _fingerprint(module_name: str) -> bytes:
    """Hash all that a module's machine code is made from.

    That is its source, the numbers and options that it imports, and the same for each module whose
    compiled code it imports. Numba itself looks at the kernel's own file alone.
    """
    module = sys.modules[module_name]
    digest = hashlib.sha256(cast(Any, module.__loader__).get_data(module.__file__))
    for name, value in vars(module).items():
        home = value.__name__ if inspect.ismodule(value) else str(getattr(value, "__module__", ""))
        if isinstance(value, numbers.Number):
            digest.update(f"{name}={value!r}".encode())
        elif name.isupper() and isinstance(value, set | dict):
            digest.update(f"{name}={_in_order(value)}".encode())
        elif home != module_name and holds_compiled_code(home):
            digest.update(_fingerprint(home))
    return digest.digest()


def _in_order(options: Any) -> str:
    """Write flags or keywords in the same way in every process. Other objects are left out."""
    if isinstance(options, dict):
        return str(sorted((str(key), _in_order(value)) for key, value in options.items()))
    if isinstance(options, set):
        return str(sorted(map(_in_order, options)))
    return repr(options) if isinstance(options, str | numbers.Number) else ""


def holds_compiled_code(module_name: str) -> bool:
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


class KernelCache(caching.FunctionCache):
    """A cache that is keyed to the sources, and whose faults cost only another compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _fingerprint(function.__module__)
        self._cache_file = _CacheFiles(self.cache_path, self._impl.filename_base, stamp)

    def holds(self, sig: Any, target_context: Any) -> bool:
        """Return whether the index lists this signature, without starting the compiler."""
        return self._index_key(sig, target_context.codegen()) in self._cache_file._load_index()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)
