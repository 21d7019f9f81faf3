"""What happens around a compilation: a notice, a held clock, and Ctrl-C."""

import gc
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from numba.core import event

from sparsecert.runtime._cache import holds_compiled_code
from sparsecert.runtime._clock import process_clock
from sparsecert.runtime._threads import raise_if_abandoned


class _Notice(event.Listener):
    """Tells someone at a terminal, once, why a first call takes seconds, and holds the clock."""

    given = False

    def __init__(self) -> None:
        self.holds: list[ExitStack] = []  # Compilations nest, under one lock.

    def on_start(self, compilation: event.Event) -> None:
        is_ours = holds_compiled_code(str(compilation.data["dispatcher"].__module__))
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


class _Interrupts(event.Listener):
    """Delivers Ctrl-C between the compiler's passes.

    Within one, LLVM calls back into Python, where a KeyboardInterrupt is printed and lost.
    """

    def __init__(self) -> None:
        self.handler: Any = None
        self.is_pending = False

    def defer(self, *_: Any) -> None:
        self.is_pending = True

    def deliver(self) -> None:
        if self.is_pending and threading.current_thread() is threading.main_thread():
            self.is_pending = False
            self.handler(signal.SIGINT, None)

    def on_start(self, compiler_pass: event.Event) -> None:
        raise_if_abandoned()
        self.deliver()

    def on_end(self, compiler_pass: event.Event) -> None:
        """Numba requires this method."""


_interrupts = _Interrupts()
event.register("numba:compile", _Notice())
event.register("numba:run_pass", _interrupts)


@contextmanager
def compiling() -> Iterator[None]:
    """Make Ctrl-C an ordinary interrupt while a kernel is compiled or loaded."""
    is_main = threading.current_thread() is threading.main_thread()
    if not (is_main and callable(signal.getsignal(signal.SIGINT))):
        yield
        return
    _interrupts.handler = signal.signal(signal.SIGINT, _interrupts.defer)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, _interrupts.handler)
        _interrupts.deliver()
