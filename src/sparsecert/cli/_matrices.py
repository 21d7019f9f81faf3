"""``--out`` for a matrix, in the format that the path's extension names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sparsecert.cli._options import Output
from sparsecert.inputs._arrays import dense
from sparsecert.models._writing import whole_file
from sparsecert.runtime._memory import require_memory

_EXTENSIONS = (".npy", ".npz", ".mat", ".mtx", ".csv", ".tsv")
FORMATS = ", ".join(_EXTENSIONS)


@dataclass(frozen=True)
class MatrixOutput(Output):
    """A subclass declares ``out`` as a flag, with its own help."""

    out: Path | None = None

    def check(self, *inputs: Path) -> None:
        super().check(*inputs)
        if self.out is not None and self.out.suffix.lower() not in _EXTENSIONS:
            raise ValueError(f"--out {self.out} has no known extension; use one of {FORMATS}.")

    def write(self, name: str, matrix: Any, **others: Any) -> None:
        """Write a dense or sparse vector or matrix. Only .npz and .mat hold names and others."""
        if self.out is None:
            return
        import scipy.io

        extension, columns = self.out.suffix.lower(), matrix.reshape((matrix.shape[0], -1))
        if extension != ".mtx":
            n_bytes = np.prod(matrix.shape, dtype=float) * matrix.dtype.itemsize
            require_memory(n_bytes, f"Writing {self.out}", "write a .mtx file, which is sparse")
        with whole_file(self.out) as handle:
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
