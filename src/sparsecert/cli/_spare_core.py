"""Compiling one kernel in another process while this one compiles another."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from numba.core import event

from sparsecert.runtime._threads import resolve_threads


class _Starter(event.Listener):
    """Starts the other process when this one first compiles, which shows that nothing is cached."""

    def __init__(self, code: str) -> None:
        # -P imports nothing from the working folder.
        self.command = [sys.executable, "-P", "-c", code]
        self.other: subprocess.Popen[bytes] | None = None

    def on_start(self, compilation: event.Event) -> None:
        if self.other is None and sys.executable and resolve_threads(None) > 1:
            with suppress(OSError):
                self.other = subprocess.Popen(self.command, stderr=subprocess.DEVNULL)

    def on_end(self, compilation: event.Event) -> None:
        """Numba requires this method."""


@contextmanager
def filling_the_cache(code: str) -> Iterator[None]:
    """Run ``code`` on a spare core, for the kernels that it caches, if the block has to compile.

    Nothing waits for it or depends on it. The cache takes whole files only, so it is ended with
    the block.
    """
    with event.install_listener("numba:compile", _Starter(code)) as starter:
        try:
            yield
        finally:
            if starter.other is not None:
                starter.other.kill()
                starter.other.wait()
