"""How much memory there is, and the refusal of work that needs more."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from sparsecert._errors import phrase
from sparsecert._wording import format_bytes

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The files of a control group's limit and use, and the line of memory.stat for the part of that
# use which the system can drop. Version 2 names no controller; version 1 has a folder for each.
_ACCOUNTS = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
# Tuning: below this, asking the system would cost more than a small call.
_TRIVIAL_BYTES = 2**24


def available_memory() -> int:
    """Return the bytes that can be allocated now, within a container's limit and with no swap."""
    return max(0, min([int(psutil.virtual_memory().available), *_room_in_control_groups()]))


def _room_in_control_groups() -> Iterator[int]:
    """Yield what is left in each Linux control group that holds this process and has a limit."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller not in _ACCOUNTS:
            continue
        limit, used, droppable = _ACCOUNTS[controller]
        own = Path(path.lstrip("/"))
        for group in (_GROUPS / controller / part for part in (own, *own.parents)):
            with suppress(OSError, ValueError):  # Not visible from here, or the limit is "max".
                room = int((group / limit).read_text()) - int((group / used).read_text())
                counts = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                yield room + int(counts.get(droppable, 0))


def require_memory(n_bytes: float, work: str, remedy: str, limit: float | None = None) -> None:
    """Refuse ``work`` before it starts if it needs more than ``limit``, or than is available."""
    if limit is None and n_bytes < _TRIVIAL_BYTES:
        return
    room = available_memory() if limit is None else min(limit, available_memory())
    if n_bytes > room:
        has = f"{format_bytes(room)} is {'allowed' if room == limit else 'available'}"
        raise MemoryError(
            phrase("{} needs {}, and {}; {}.", work, format_bytes(n_bytes), has, remedy)
        )
