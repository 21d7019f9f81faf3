"""How much memory there is, and the refusal of work that needs more."""

import math
import numbers
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from sparsecert.messages._errors import argument, phrase
from sparsecert.messages._wording import format_bytes

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The files of a control group's limit and use, and the prefix of the lines of memory.stat that
# count its page cache, which the system can drop. Version 2 names no controller; version 1 has a
# folder for each.
_ACCOUNTS = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
# Tuning: below this, asking the system would cost more than a small call.
_TRIVIAL_BYTES = 2**24
_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


def parse_limit(memory_limit: Any) -> float | None:
    """Return a number of bytes, or text such as "2GB" or "512 MiB", as bytes."""
    if memory_limit is None:
        return None
    amount = math.nan
    if isinstance(memory_limit, str):
        pattern = r"(\d*\.?\d+(?:e\d+)?) *(?:([kmgt])(i?))?b?"
        if match := re.fullmatch(pattern, memory_limit.strip().lower()):
            amount = float(match[1]) * (1024 if match[3] else 1000) ** _UNITS[match[2] or ""]
    elif isinstance(memory_limit, numbers.Real) and not isinstance(memory_limit, bool):
        amount = float(memory_limit)
    if not amount > 0:
        remedy = 'pass a positive number of bytes, or text such as "2GB"'
        given = argument("memory_limit", memory_limit)
        raise ValueError(phrase("{} is not an amount of memory; {}.", given, remedy))
    return amount


def available_memory() -> int:
    """Return the bytes that can be allocated now, within a container's limit and with no swap."""
    return max(0, min([int(psutil.virtual_memory().available), *_room_in_control_groups()]))


def _room_in_control_groups() -> Iterator[int]:
    """Yield what is left in each Linux control group that holds this process and has a limit."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller not in _ACCOUNTS:
            continue
        limit, used, prefix = _ACCOUNTS[controller]
        own = Path(path.lstrip("/"))
        for group in (_GROUPS / controller / part for part in (own, *own.parents)):
            with suppress(OSError, ValueError):  # Not visible from here, or the limit is "max".
                room = int((group / limit).read_text()) - int((group / used).read_text())
                counts = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                cached = (counts.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive"))
                yield room + sum(map(int, cached))


def default_room(n_bytes: float, limit: float | None = None) -> float:
    """Return the memory to plan with for work of this size: the limit, or half of what is free."""
    if limit is not None:
        return min(limit, available_memory())
    return 16 * _TRIVIAL_BYTES if n_bytes < _TRIVIAL_BYTES else 0.5 * available_memory()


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
