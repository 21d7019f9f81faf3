"""A matrix that is held whole in memory."""

from typing import Any

import numpy as np

from sparsecert import _inputs
from sparsecert._checks import EPS
from sparsecert._errors import argument, phrase
from sparsecert._jit import kernel
from sparsecert._memory import default_room, require_memory
from sparsecert._variables import Names
from sparsecert.covariance import _keys
from sparsecert.covariance._correction import Correction
from sparsecert.covariance._matrix import Matrix, Store
from sparsecert.covariance._neighbours import Neighbours
from sparsecert.covariance.passes._moments import refusal
from sparsecert.covariance.passes._samples import GAP_REMEDY, split

# Tuning: what a strip of rows may hold and still stay in a core's cache, what one kernel call may
# visit between two looks for Ctrl-C, and the side of the squares that are compared for symmetry.
_STRIP_ENTRIES = 2**15
_CALL_ENTRIES = 2**22
_SIDE = 64


class Dense(Store):
    """A C-ordered float64 or complex128 array that is exactly symmetric or Hermitian.

    Entry (i, j) is within ``blur[i] * blur[j]`` of the true one. Without ``blur`` it is exact.
    """

    in_memory = True

    def __init__(
        self,
        array: np.ndarray,
        blur: np.ndarray | None,
        *,
        semidefinite: bool = False,
        spare_bytes: float | None = None,
    ) -> None:
        self.array = array
        self.diagonal = array.diagonal().real.copy()
        self.dtype = array.dtype
        self.blur = blur
        self.semidefinite = semidefinite
        self.spare_bytes = default_room(array.nbytes) if spare_bytes is None else spare_bytes

    def error(self, kept: np.ndarray) -> float:
        return 0.0 if self.blur is None else float(self.blur[kept].max(initial=0)) ** 2

    def rows(self, index: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
        if columns is None:
            return self.array.take(index, axis=0)
        if 8 * len(columns) > len(self.array):
            return self.array.take(index, axis=0).take(columns, axis=1)
        return self.array.take(index[:, None] * len(self.array) + columns)

    def block(self, index: np.ndarray) -> np.ndarray:
        return self.rows(index, index)

    def neighbours(
        self, kept: np.ndarray, length: int, less: Correction | None = None
    ) -> Neighbours:
        size, error = len(kept), self.error(kept) if less is None else less.error
        everything, best = np.arange(size), np.empty((size, length), np.int64)
        across = slice(None) if size == len(self.array) else kept
        for part in strips(size):
            strip = self.array[part] if size == len(self.array) else self.rows(kept[part], kept)
            if less is not None:
                strip = strip - less.between(kept[part], across)
            best[part] = _keys.of_rows(_keys.ceilings(strip, error), everything[part], length)
        return _keys.unpack(best, _keys.index_mask(size))

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        return self.array @ vectors


def strips(size: int) -> list[slice]:
    """Cut the rows of a square array into strips that stay in cache."""
    return split(size, max(8, _STRIP_ENTRIES // size))


@kernel()
def _mirrors(array: np.ndarray, first: int, last: int) -> bool:
    """Whether rows ``first`` to ``last`` are finite and equal their columns, to the diagonal."""
    differ = 0
    for left in range(0, last, _SIDE):
        right = min(left + _SIDE, last)
        for i in range(max(first, left), last):
            row, column = array[i, left:right], array[left:right, i]
            for j in range(len(row)):
                differ += row[j] - column[j] != 0  # NaN and infinity leave NaN.
    return differ == 0


def _is_exact(array: np.ndarray) -> bool:
    """Whether the array is finite and exactly symmetric or Hermitian."""
    step = max(1, _CALL_ENTRIES // len(array))
    ends = ((part.start, part.stop) for part in split(len(array), step))
    if array.dtype.kind == "f":
        return all(_mirrors(array, *pair) for pair in ends)
    with np.errstate(all="ignore"):
        return not any((array[a:b, :b] - array[:b, a:b].T.conj()).any() for a, b in ends)


def blur_of(array: np.ndarray, relative: float) -> np.ndarray:
    """Return the blur of a symmetric array whose every entry has this relative error."""
    roots = np.sqrt(2 * np.abs(array.diagonal()))
    result = roots.copy()
    for strip in strips(len(array)):
        # The diagonal bounds a covariance's entries. Any other entry is charged to both its ends.
        magnitude = np.abs(array[strip])
        if magnitude.max() > roots[strip].min() * roots.min():
            beyond = magnitude > np.outer(roots[strip], roots)
            result[strip] = np.maximum(roots[strip], np.sqrt((magnitude * beyond).max(axis=1)))
    return np.sqrt(relative) * result


def _symmetric_part(
    array: np.ndarray, name: str, tolerance: float, names: Names
) -> tuple[np.ndarray, np.ndarray]:
    """Return the symmetric part of a nearly symmetric array, and its blur."""
    result = np.empty(array.shape, array.dtype)
    largest, worst, place = 0.0, 0.0, (0, 0)
    for strip in strips(len(array)):
        with np.errstate(invalid="ignore"):
            half = array[strip] * 0.5  # Halves cannot overflow when added.
            mirror = np.multiply(array[:, strip].T.conj(), 0.5, out=result[strip])
            gap, peak = np.abs(half - mirror), float(np.abs(half).max())
            mirror += half
        if not np.isfinite(peak):
            found = _inputs.find_nonfinite(array)
            what = "NaN" if "NaN" in found else "infinity"
            raise refusal(name, f"contains {what}", found[what].columns, names, GAP_REMEDY)
        largest = max(largest, peak)
        i, j = divmod(int(gap.argmax()), len(array))
        if gap[i, j] > worst:
            worst, place = gap[i, j], (strip.start + i, j)
    if worst > tolerance * largest:
        i, j = place
        kind, mate = ("Hermitian", "conj().T") if array.dtype.kind == "c" else ("symmetric", "T")
        fault = (
            f"is not {kind}: entry [{i}, {j}] is {array[i, j]:.10g} and entry [{j}, {i}] is "
            f"{array[j, i]:.10g}; pass ({name} + {name}.{mate}) / 2 if that is what you mean"
        )
        raise ValueError(phrase("{} {}.", argument(name), fault))
    return result, blur_of(result, EPS)


def as_square(
    M: Any, name: str, *, limit: float | None = None, allow_complex: bool = True
) -> tuple[np.ndarray, float]:
    """Return a square array in double precision, and the asymmetry that rounding explains."""
    work = phrase("Holding {} as an array in double precision", argument(name))
    remedy = phrase("raise {memory_limit}, or " * bool(limit) + "pass a smaller matrix")
    array = _inputs.as_matrix(M, name, allow_complex=allow_complex, limit=limit)
    if not isinstance(array, np.ndarray):
        require_memory(8 * np.prod(array.shape, dtype=float), work, remedy, limit)
        array = array.compute() if _inputs.is_dask(array) else array
        array = (
            _inputs.dense(array) if _inputs.is_sparse(array) else _inputs.as_numbers(array, name)
        )
    if array.shape[0] != array.shape[1]:
        fault = f"has shape {array.shape}; pass a square, symmetric matrix"
        raise ValueError(phrase("{} {}.", argument(name), fault))
    precision = max(EPS, np.finfo(array.dtype).eps) if array.dtype.kind in "fc" else EPS
    dtype = np.dtype(np.complex128 if array.dtype.kind == "c" else np.float64)
    if array.dtype != dtype or not (array.flags.c_contiguous or array.flags.f_contiguous):
        require_memory(array.size * dtype.itemsize, work, remedy, limit)
    order: Any = "F" if array.flags.f_contiguous and dtype.kind == "f" else "C"
    return np.asarray(array, dtype, order), float(np.sqrt(precision))


def checked_symmetric(
    array: np.ndarray, name: str, tolerance: float, names: Names, limit: float | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the exactly symmetric array that ``array`` stands for, and its blur."""
    # A real array in Fortran order is symmetric if its transpose is, which needs no copy.
    view = array.view() if array.flags.c_contiguous else array.T
    view.flags.writeable = False  # One compiled signature then serves every input.
    if _is_exact(view):
        return view, None
    work = phrase("The symmetric part of {}", argument(name))
    require_memory(array.nbytes, work, "pass an exactly symmetric array", limit)
    return _symmetric_part(array, name, tolerance, names)


def dense(M: Any, name: str = "M") -> Matrix:
    """Check a real symmetric or Hermitian array. If nearly so, it stands for its symmetric part."""
    array, tolerance = as_square(M, name)
    return Matrix(Dense(*checked_symmetric(array, name, tolerance, _inputs.column_names(M))))
