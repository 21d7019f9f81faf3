"""The clock of every time limit."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Clock:
    """Seconds of a ``source``, less those for which the clock was held."""

    def __init__(self, source: Callable[[], float]) -> None:
        self._source, self._zero = source, source()
        self._held_at: float | None = None

    def now(self) -> float:
        return self._source() - self._zero if self._held_at is None else self._held_at

    @contextmanager
    def held(self) -> Iterator[None]:
        before, reading = self._held_at, self.now()
        self._held_at = reading
        try:
            yield
        finally:
            try:
                self._zero = self._source() - reading
            finally:  # Even Ctrl-C must not leave it held.
                self._held_at = before


# Every call's clock runs on this one, which is held while a kernel compiles.
process_clock = Clock(lambda: time.monotonic())
