"""The limits on a file, which are checked before it fills the memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

from xopen import xopen

from sparsecert.cli.files._table import Unreadable

CHARACTERS, FIELDS = 50_000_000, 5_000_000
# A spreadsheet can pad a table to 2²⁰ rows.
EMPTY_ROWS, REMARKS = 1_100_000, 100_000
_UNPACKED_BYTES, _MOST_RATIO = 100_000_000, 500


def past(what: str, most: int, unit: str) -> Unreadable:
    """Return the refusal of a file that has too much of something."""
    return Unreadable(f"{what} is past the limit of {most:,} {unit}; check that it is a table.")


def check_ratio(n_unpacked: int, n_packed: int) -> None:
    """Refuse compressed bytes that grow as no table's do."""
    if n_unpacked > _UNPACKED_BYTES + _MOST_RATIO * n_packed:
        raise Unreadable(
            f"it unpacks past the limit of {_UNPACKED_BYTES // 10**6} MB plus {_MOST_RATIO} times "
            "its size; if it is a table, unpack it first."
        )


def unpacked_size(path: Path) -> int:
    """Return the bytes in a file once any compression is undone, or 0 for a pipe."""
    if not path.is_file():
        return 0
    with path.open("rb") as packed, xopen(packed, "rb", threads=0) as plain:
        n_bytes = path.stat().st_size if plain is packed else 0
        while plain is not packed and (block := plain.read(2**20)):
            n_bytes += len(block)
            check_ratio(n_bytes, packed.tell())
    return n_bytes


def limited_lines(handle: IO[str]) -> Iterator[str]:
    """Yield the lines of a text, and refuse one that is too long before it is read whole."""
    while line := handle.readline(CHARACTERS + 1):
        if len(line) > FIELDS:
            if len(line) > CHARACTERS:
                raise past("a line", CHARACTERS, "characters")
            if max(map(line.count, "\t;|, ")) > FIELDS:
                raise past("a line", FIELDS, "fields")
        yield line
