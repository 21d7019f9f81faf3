"""Files that are written whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def _descriptor(path: Path) -> int | None:
    """Return 1 or 2 if the path is where standard output or error goes, as /dev/stdout is."""
    if not path.exists():
        return None
    return next((fd for fd in (1, 2) if os.path.samestat(path.stat(), os.fstat(fd))), None)


def is_stream(path: Path) -> bool:
    """Whether the path can be written but must not be replaced, as a pipe or a device."""
    return path.exists() and (not path.is_file() or _descriptor(path) is not None)


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of ``path`` only once it is complete."""
    if is_stream(path):
        descriptor = _descriptor(path)
        with open(descriptor or path, "wb", closefd=descriptor is None) as handle:
            yield handle
        return
    target = path.resolve()
    draft = target.with_name(f".sparsecert-{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as handle:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield handle
            handle.flush()
            os.fsync(handle.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(f"{path} could not be written: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)
