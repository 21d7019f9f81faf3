"""The progress display, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.5


@contextmanager
def progress_bar(
    enabled: bool, description: str, total: float | None = None
) -> Iterator[Callable[..., None]]:
    """Yield ``update(completed, note="")``. Short work shows nothing, and the bar is erased."""
    if not enabled:
        yield lambda completed, note="": None
        return
    from rich import progress
    from rich.console import Console

    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = display.add_task(description, total=total, note="")
    show_from = time.monotonic() + _QUIET_SECONDS

    def update(completed: float, note: str = "") -> None:
        display.update(task, completed=completed, note=note)
        if time.monotonic() >= show_from:
            display.start()

    try:
        yield update
    finally:
        if display.live.is_started:
            display.stop()
