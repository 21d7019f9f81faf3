"""The limits on a file, which are checked before it fills the memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

from xopen import xopen

from sparsecert.cli.files._table import Unreadable

# A spreadsheet can pad a table to 2²⁰ lines.
_CHARACTERS, _FIELDS, _LINES = 50_000_000, 5_000_000, 1_100_000
_UNPACKED_BYTES, _MOST_RATIO = 100_000_000, 500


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


class Lines:
    """The lines of a text. Only so much may be read before the reader reports rows of data."""

    def __init__(self, handle: IO[str]) -> None:
        self._handle, self.n_characters, self.n_lines = handle, 0, 0

    def found_data(self) -> None:
        self.n_characters = self.n_lines = 0

    def __iter__(self) -> Iterator[str]:
        while line := self._handle.readline(_CHARACTERS + 1 - self.n_characters):
            self.n_characters += len(line)
            self.n_lines += 1
            is_wide = len(line) > _FIELDS and max(map(line.count, "\t;|, ")) > _FIELDS
            if is_wide or self.n_characters > _CHARACTERS or self.n_lines > _LINES:
                raise Unreadable(
                    f"it is past the limit of {_CHARACTERS:,} characters, {_FIELDS:,} fields or "
                    f"{_LINES:,} lines for one row of data; check that it is a table."
                )
            yield line
