"""Output files: checked before the work, and written whole or not at all."""

import csv
import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sparsecert.cli._terminal import note
from sparsecert.cli.files._table import FileMatrix
from sparsecert.inputs._arrays import dense
from sparsecert.messages._wording import printable
from sparsecert.models._writing import is_stream, whole_file
from sparsecert.runtime._memory import require_memory

FORMATS = ".npy, .npz, .mat, .mtx, .csv, .tsv"  # Those of a matrix.
# Control characters other than tabs and line breaks, and those that reverse the text after them.
_STEERING = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def _same(one: Path, other: Path) -> bool:
    both_exist = one.exists() and other.exists()
    return one.samefile(other) if both_exist else one.resolve() == other.resolve()


def check_outputs(outputs: Mapping[str, Path], inputs: Iterable[Path]) -> None:
    """Refuse a path, given by its flag, that cannot be written or that is used twice."""
    taken = {f"the input {path}": path for path in inputs}
    for flag, path in outputs.items():
        folder = path.resolve().parent
        fault = next((f"is also {use}" for use, other in taken.items() if _same(path, other)), None)
        if path.is_dir():
            fault = "is a folder"
        elif not is_stream(path) and not folder.is_dir():
            fault = "is in a folder that does not exist"
        elif (path.exists() and not os.access(path, os.W_OK)) or not (
            is_stream(path) or os.access(folder, os.W_OK)
        ):
            fault = "cannot be written"
        if fault:
            raise ValueError(f"{flag} {path} {fault}; choose another path.")
        taken[f"the path of {flag}"] = path


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from running a name as a formula, and a terminal from obeying it."""
    if not isinstance(cell, str):
        return cell
    text = _STEERING.sub(lambda found: printable(found[0]), cell)
    return f"'{text}" if re.match(r"\s*[=+\-@＝＋－＠](?![\d.]*$)", text) else text


def write_table(path: Path | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV, or TSV for the extension .tsv. Text is quoted, so no other separator splits it.

    Without a path, print it.
    """
    text = io.StringIO()
    delimiter = "\t" if path and path.suffix.lower() == ".tsv" else ","
    ending = "\r\n" if path else "\n"
    writer = csv.writer(
        text, delimiter=delimiter, lineterminator=ending, quoting=csv.QUOTE_NONNUMERIC
    )
    writer.writerows(map(_as_text, row) for row in (header, *rows))
    content = text.getvalue()
    if path is None:
        print(content, end="", flush=True)
        return
    if path.suffix.lower() not in ("", ".csv", ".tsv", ".txt"):
        note(f"{path} holds CSV, whatever its extension says.")
    with whole_file(path) as handle:
        # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
        handle.write(content.encode("ascii" if content.isascii() else "utf-8-sig"))


def write_samples(
    path: Path | None, data: FileMatrix, titles: Sequence[str], values: np.ndarray
) -> None:
    """Write a row of values for each sample, after its label or its place in the file."""
    pairs = zip(data.labels or data.rows.tolist(), values.tolist(), strict=True)
    corner = "sample" if data.labels else "column" if data.transposed else "row"
    write_table(path, [corner, *titles], ([label, *row] for label, row in pairs))


def matrix_path(path: Path | None) -> Path | None:
    """Return the value of ``--out``, if its extension names a format for a matrix."""
    if path is not None and path.suffix.lower() not in FORMATS.split(", "):
        raise ValueError(f"--out {path} has no known extension; use one of {FORMATS}.")
    return path


def write_matrix(path: Path, name: str, matrix: Any, **others: Any) -> None:
    """Write a dense or sparse vector or matrix. Only .npz and .mat hold names and others."""
    import scipy.io

    extension, columns = path.suffix.lower(), matrix.reshape((matrix.shape[0], -1))
    if extension != ".mtx":
        n_bytes = np.prod(matrix.shape, dtype=float) * matrix.dtype.itemsize
        require_memory(n_bytes, f"Writing {path}", "write a .mtx file, which is sparse")
    with whole_file(path) as handle:
        if extension == ".mtx":
            scipy.io.mmwrite(handle, columns, symmetry="general")
        elif extension == ".npy":
            np.save(handle, dense(matrix))
        elif extension == ".npz":
            np.savez_compressed(handle, **{name: dense(matrix), **others})
        elif extension == ".mat":
            scipy.io.savemat(handle, {name: dense(matrix), **others}, oned_as="column")
        else:
            sep = "," if extension == ".csv" else "\t"
            for row in dense(columns):
                cells = (repr(value).strip("()") for value in row.tolist())
                handle.write(sep.join(cells).encode() + b"\n")
