"""What happens around a compilation: a notice, a held clock, and Ctrl-C."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from sparsecert.runtime._cache import holds_compiled_code
from sparsecert.runtime._clock import process_clock
from sparsecert.runtime._threads import raise_if_abandoned


class _Notice(event.Listener):
    """Tells someone at a terminal, once, why a call takes seconds."""

    given = False

    def on_start(self, compilation: event.Event) -> None:
        is_ours = holds_compiled_code(str(compilation.data["dispatcher"].__module__))
        if is_ours and not self.given and sys.stderr is not None and sys.stderr.isatty():
            _Notice.given = True
            print("sparsecert: compiling for this processor, on first use only.", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        """Numba requires this method."""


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
if hasattr(os, "register_at_fork"):  # A child must inherit neither this lock nor a held clock.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


@contextmanager
def compiling() -> Iterator[None]:
    """Compile or load a kernel outside every time limit, with Ctrl-C an ordinary interrupt."""
    with global_compiler_lock, process_clock.held(), ExitStack() as undo:
        if gc.isenabled():  # Collecting the compiler's many objects only slows it.
            gc.disable()
            undo.callback(gc.enable)
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and callable(signal.getsignal(signal.SIGINT)):
            _interrupts.handler = signal.signal(signal.SIGINT, _interrupts.defer)
            undo.callback(_interrupts.deliver)
            undo.callback(signal.signal, signal.SIGINT, _interrupts.handler)
        yield
