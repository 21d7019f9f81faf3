"""Running a kernel as plain Python, with the arithmetic that it has when compiled.

An attempt works on copies of the arrays, and writes back only once it has ended. So it can be given
up at any point, for taking too long or for anything that Python treats otherwise than Numba, and
the compiled kernel then starts from the same state. Callers make one attempt at a time.
"""

import builtins
import functools
import math
import time
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

from sparsecert.runtime._cache import holds_compiled_code

_MOST_BYTES = 2**23  # Tuning: a kernel that is handed more memory than this has a large job.
_attempt = SimpleNamespace(deadline=math.inf)


class NeedsCompiling(Exception):
    """The attempt was given up, and has changed nothing."""


def interpret(kernel: Dispatcher, arguments: tuple[Any, ...], seconds: float) -> Any:
    """Return the kernel's result within ``seconds``, or raise :class:`NeedsCompiling`."""
    _attempt.deadline = time.thread_time() + seconds
    copies = _Copies()
    try:
        # NumPy keeps narrow integers narrow where Numba widens them, so an overflow must not pass.
        with np.errstate(all="ignore", over="raise"):
            result = _twin(kernel)(*copies.of(arguments))
    except Exception as error:  # A fault of the kernel's own is raised again when it is compiled.
        raise NeedsCompiling from error
    result = copies.returned(result)
    copies.write_back()
    return result


class _Copies:
    """Copies of the memory behind a call's arrays. Arrays that overlap have copies that do."""

    def __init__(self) -> None:
        self._blocks: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def of(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return _same_tuple(value, map(self.of, value))
        if not isinstance(value, np.ndarray) or value.size == 0:
            return _as_compiled(value)
        owner = value
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        if id(owner) not in self._blocks:
            n_bytes = owner.nbytes + sum(len(block[0]) for block in self._blocks.values())
            if n_bytes > _MOST_BYTES or not owner.flags.forc:
                raise NeedsCompiling
            memory = np.asarray(owner).ravel("K").view(np.uint8)
            before = memory.copy()
            self._blocks[id(owner)] = memory, before, before.copy()
        offset = value.ctypes.data - owner.ctypes.data
        copy = self._blocks[id(owner)][2]
        return np.ndarray(value.shape, value.dtype, copy, offset, value.strides)

    def returned(self, value: Any) -> Any:
        """Return a result in the types that Numba gives, which are Python's for numbers."""
        if isinstance(value, tuple):
            return _same_tuple(value, map(self.returned, value))
        copies = (block[2] for block in self._blocks.values())
        if isinstance(value, np.ndarray) and any(np.may_share_memory(value, c) for c in copies):
            raise NeedsCompiling  # The caller is owed a view of its own array.
        return value.item() if isinstance(value, np.generic) else value

    def write_back(self) -> None:
        """Write only the bytes that changed: other threads may be writing the rest."""
        for memory, before, after in self._blocks.values():
            if (changed := before != after).any():
                memory[changed] = after[changed]


def _same_tuple(model: tuple[Any, ...], items: Any) -> tuple[Any, ...]:
    return getattr(type(model), "_make", tuple)(items)


def _as_compiled(value: Any) -> Any:
    """Return what a constant, a global or an argument must be for Python to act as Numba does.

    Python's float gives way to a float32 and raises on division by zero. NumPy's does neither.
    """
    is_helper = isinstance(value, FunctionType) and holds_compiled_code(str(value.__module__))
    if is_helper or isinstance(value, Dispatcher):
        return _twin(value)
    if isinstance(value, CodeType):
        return value.replace(co_consts=tuple(map(_as_compiled, value.co_consts)))
    if type(value) is tuple:
        return tuple(map(_as_compiled, value))
    if value is math:
        return _MATH
    if isinstance(value, ModuleType) and holds_compiled_code(value.__name__):
        return SimpleNamespace(**{name: _as_compiled(item) for name, item in vars(value).items()})
    return np.array(value)[()] if type(value) in (float, complex) else value


@functools.cache
def _twin(kernel: Any) -> Callable[..., Any]:
    """Return a kernel or its helper with globals of its own, so that it calls only other twins."""
    function = getattr(kernel, "py_func", kernel)
    code = _as_compiled(function.__code__)
    cells = tuple(CellType(_as_compiled(cell.cell_contents)) for cell in function.__closure__ or ())
    return FunctionType(code, _Globals(function.__globals__), None, function.__defaults__, cells)


class _Globals(dict[str, Any]):
    """A module's names as its twins see them, converted on first use."""

    def __init__(self, module: dict[str, Any]) -> None:
        super().__init__(__builtins__=builtins, range=_timed_range, float=np.float64)
        self._module = module

    def __missing__(self, name: str) -> Any:
        value = self._module[name] if name in self._module else getattr(builtins, name)
        return self.setdefault(name, _as_compiled(value))


def _timed_range(*limits: int) -> range:
    """Look at the clock as each loop starts."""
    if time.thread_time() > _attempt.deadline:
        raise NeedsCompiling
    return range(*limits)


def _in_numpy_types(function: Any) -> Any:
    if not callable(function):
        return _as_compiled(function)
    return lambda *arguments: _as_compiled(function(*arguments))


_MATH = SimpleNamespace()
vars(_MATH).update({name: _in_numpy_types(item) for name, item in vars(math).items()})
