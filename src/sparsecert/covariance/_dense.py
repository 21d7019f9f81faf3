"""A matrix that is held whole in memory."""

from typing import Any

import numpy as np

from sparsecert.covariance import _lists
from sparsecert.covariance._lists import Neighbours
from sparsecert.covariance._matrix import Correction, Matrix, Store
from sparsecert.covariance.passes._moments import refusal
from sparsecert.covariance.passes._samples import GAP_REMEDY, split
from sparsecert.inputs import _arrays
from sparsecert.inputs._checks import EPS
from sparsecert.inputs._variables import Names
from sparsecert.messages._errors import argument, phrase
from sparsecert.runtime._jit import kernel
from sparsecert.runtime._memory import default_room, require_memory

# Tuning: what a strip of rows may hold and still stay in a core's cache, the entries whose lists
# are found at once, what one kernel call may visit between two looks for Ctrl-C, and the side of
# the squares that are compared for symmetry.
_STRIP_ENTRIES, _LISTED_ENTRIES, _CALL_ENTRIES, _SIDE = 2**15, 2**18, 2**22, 64


class Dense(Store):
    """A C-ordered float64 or complex128 array that is symmetric or Hermitian.

    Entry (i, j) is within ``error_root[i] * error_root[j]`` of the true one, or with None exact.
    A real array that ``is_skew`` is symmetric only to within those errors.
    """

    in_memory, is_skew = True, False

    def __init__(
        self, array: np.ndarray, error_root: np.ndarray | None, *, semidefinite: bool = False
    ) -> None:
        self.array, self.dtype, self.diagonal = array, array.dtype, array.diagonal().real.copy()
        self.error_root = np.zeros(len(array)) if error_root is None else error_root
        self.semidefinite, self.spare_bytes = semidefinite, default_room(array.nbytes)

    def error(self, kept: np.ndarray) -> float:
        return float(self.error_root[kept].max(initial=0)) ** 2

    def rows(self, index: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
        if columns is None:
            return self.array.take(index, axis=0)
        if 8 * len(columns) <= len(self.array):
            return self.array.take(index[:, None] * len(self.array) + columns)
        entries = np.empty((len(index), len(columns)), self.dtype)
        for part in split(len(index), max(1, _STRIP_ENTRIES // len(self.array))):
            self.array[index[part]].take(columns, axis=1, out=entries[part], mode="clip")
        return entries

    def block(self, index: np.ndarray) -> np.ndarray:
        block = self.rows(index, index)
        for part in strips(len(block)) if self.is_skew else ():
            block[part] = np.maximum(block[part], block[:, part].T)  # Either of the two serves.
        return block

    def neighbours(
        self, kept: np.ndarray, length: int, less: Correction | None = None
    ) -> Neighbours:
        size, error = len(kept), self.error(kept) if less is None else less.error
        everything, best = np.arange(size), np.empty((size, length), np.int64)
        for part in strips(size, _LISTED_ENTRIES):
            strip = self.array[part] if size == len(self.array) else self.rows(kept[part], kept)
            if less is not None:
                strip = strip - less.left[:, kept[part]].T @ less.right[:, kept]
            best[part] = _lists.of_rows(strip, error, everything[part], length)
        return _lists.unpack(best, _lists.index_mask(size))

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        return self.array @ vectors


def strips(size: int, n_entries: int = _STRIP_ENTRIES) -> list[slice]:
    """Cut the rows of a square array into strips, which by default stay in cache."""
    return split(size, max(8, n_entries // max(size, 1)))


@kernel(_nrt=False)
def _count_asymmetry(
    array: np.ndarray, roots: np.ndarray, first: int, last: int
) -> tuple[int, int]:
    """Compare rows ``first`` to ``last`` with their columns, as far as the diagonal.

    Count the pairs that differ, and those that differ by more than the product of their ``roots``.
    NaN counts as both, and so does infinity unless a root is infinite, whose own entry does.
    """
    n_unequal = n_far = 0
    for left in range(0, last, _SIDE):
        for i in range(first if first > left else left, last):
            row, column = array[i, left : left + _SIDE], array[left : left + _SIDE, i]
            before = n_unequal
            for j in range(len(row)):
                n_unequal += row[j] - column[j].conjugate() != 0
            for j in range(len(row) if n_unequal > before else 0):
                n_far += not abs(row[j] - column[j].conjugate()) <= roots[i] * roots[left + j]
    return n_unequal, n_far


def error_roots(array: np.ndarray, relative: float) -> np.ndarray:
    """Return the ``error_root`` of a symmetric array whose every entry has this relative error."""
    roots = np.sqrt(2 * np.abs(array.diagonal()))
    raised = np.empty(len(array))
    # The diagonal bounds a covariance's entries. A larger entry raises its row and column.
    for part in strips(len(array)):
        sizes = np.abs(array[part])
        raised[part] = (sizes * (sizes > np.outer(roots[part], roots))).max(axis=1)
    return np.sqrt(relative) * np.maximum(roots, np.sqrt(raised))


def _symmetric_part(array: np.ndarray, name: str, tolerance: float, names: Names) -> np.ndarray:
    """Return the symmetric part of an array, unless it is far from that or not finite."""
    if found := _arrays.find_nonfinite(array):
        what = "NaN" if "NaN" in found else "infinity"
        raise refusal(name, f"contains {what}", found[what].columns, names, GAP_REMEDY)
    result, (gaps, peaks) = np.empty(array.shape, array.dtype), np.empty((2, len(array)))
    for part in strips(len(array)):
        half, mirror = array[part] / 2, array[:, part].T.conj() / 2  # Halves cannot overflow.
        result[part] = half + mirror
        gaps[part], peaks[part] = np.abs(half - mirror).max(axis=1), np.abs(half).max(axis=1)
    if gaps.max() > tolerance * peaks.max():
        i = gaps.argmax()
        j = np.abs(array[i] / 2 - array[:, i].conj() / 2).argmax()
        kind, mate = ("Hermitian", "conj().T") if array.dtype.kind == "c" else ("symmetric", "T")
        fault = (
            f"is not {kind}: entry [{i}, {j}] is {array[i, j]:.10g} and entry [{j}, {i}] is "
            f"{array[j, i]:.10g}; pass ({name} + {name}.{mate}) / 2 if that is what you mean"
        )
        raise ValueError(phrase("{} {}.", argument(name), fault))
    return result


def as_square(
    M: Any, name: str, *, limit: float | None = None, allow_complex: bool = True
) -> tuple[np.ndarray, float]:
    """Return a square array in double precision, and the asymmetry that rounding explains."""

    def require(n_bytes: float) -> None:
        work = phrase("Holding {} as an array in double precision", argument(name))
        remedy = phrase("raise {memory_limit}, or " * bool(limit) + "pass a smaller matrix")
        require_memory(n_bytes, work, remedy, limit)

    array = _arrays.as_matrix(M, name, allow_complex=allow_complex, limit=limit)
    if not isinstance(array, np.ndarray):
        require(8 * np.prod(array.shape, dtype=float))
        array = array.compute() if _arrays.is_dask(array) else array
        array = (
            _arrays.dense(array) if _arrays.is_sparse(array) else _arrays.as_numbers(array, name)
        )
    if array.shape[0] != array.shape[1]:
        fault = f"has shape {array.shape}; pass a square, symmetric matrix"
        raise ValueError(phrase("{} {}.", argument(name), fault))
    precision = max(EPS, np.finfo(array.dtype).eps) if array.dtype.kind in "fc" else EPS
    dtype = np.dtype(np.complex128 if array.dtype.kind == "c" else np.float64)
    if array.dtype != dtype or not (array.flags.c_contiguous or array.flags.f_contiguous):
        require(array.size * dtype.itemsize)
    order: Any = "F" if array.flags.f_contiguous and dtype.kind == "f" else "C"
    return np.asarray(array, dtype, order), float(np.sqrt(precision))


def checked_symmetric(
    array: np.ndarray, name: str, tolerance: float, names: Names, limit: float | None = None
) -> Dense:
    """Return the symmetric part of ``array``, with no copy if they differ only by rounding."""
    view = array.view() if array.flags.c_contiguous else array.T  # Only a real array is not.
    view.flags.writeable = False  # One compiled signature then serves every input.
    # Proof: an entry is within half of a pair's difference of their mean, and `roots` allow that
    # difference 3/2 of the error that is declared.
    error_root = np.sqrt(2 * EPS) * np.sqrt(np.abs(view.diagonal()))
    roots, calls = np.sqrt(1.5) * error_root, strips(len(view), _CALL_ENTRIES)
    counts = [_count_asymmetry(view, roots, part.start, part.stop) for part in calls]
    n_unequal, n_far = map(sum, zip(*counts, strict=True))
    if n_unequal == 0 or (n_far == 0 and view.dtype.kind == "f"):
        store = Dense(view, error_root if n_unequal else None)
        store.is_skew = n_unequal > 0
        return store
    work = phrase("The symmetric part of {}", argument(name))
    require_memory(array.nbytes, work, "pass an exactly symmetric array", limit)
    result = _symmetric_part(array, name, tolerance, names)
    return Dense(result, error_roots(result, EPS))


def dense(M: Any, name: str = "M") -> Matrix:
    """Check a real symmetric or Hermitian array. If nearly so, it stands for its symmetric part."""
    array, tolerance = as_square(M, name)
    return Matrix(checked_symmetric(array, name, tolerance, _arrays.column_names(M)))
