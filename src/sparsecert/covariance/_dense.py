"""A matrix that is held whole in memory."""

from typing import Any

import numpy as np

from sparsecert.covariance import _keys
from sparsecert.covariance._correction import Correction
from sparsecert.covariance._matrix import Matrix, Store
from sparsecert.covariance._neighbours import Neighbours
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
    """A C-ordered float64 or complex128 array that is exactly symmetric or Hermitian.

    Entry (i, j) is within ``error_root[i] * error_root[j]`` of the true one, or with None exact.
    """

    in_memory = True

    def __init__(
        self,
        array: np.ndarray,
        error_root: np.ndarray | None,
        *,
        semidefinite: bool = False,
        spare_bytes: float | None = None,
    ) -> None:
        self.array = array
        self.diagonal = array.diagonal().real.copy()
        self.dtype = array.dtype
        self.error_root = error_root
        self.semidefinite = semidefinite
        self.spare_bytes = default_room(array.nbytes) if spare_bytes is None else spare_bytes

    def error(self, kept: np.ndarray) -> float:
        return 0.0 if self.error_root is None else float(self.error_root[kept].max(initial=0)) ** 2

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
        for part in strips(size, _LISTED_ENTRIES):
            strip = self.array[part] if size == len(self.array) else self.rows(kept[part], kept)
            if less is not None:
                strip = strip - less.between(kept[part], across)
            best[part] = _keys.of_rows(strip, error, everything[part], length)
        return _keys.unpack(best, _keys.index_mask(size))

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        return self.array @ vectors


def strips(size: int, n_entries: int = _STRIP_ENTRIES) -> list[slice]:
    """Cut the rows of a square array into strips, which by default stay in cache."""
    return split(size, max(8, n_entries // size))


def _calls(size: int) -> list[tuple[int, int]]:
    """Cut the rows of a square array into the ranges of one kernel call."""
    return [(part.start, part.stop) for part in strips(size, _CALL_ENTRIES)]


@kernel(_nrt=False)
def _mirrors(array: np.ndarray, first: int, last: int) -> bool:
    """Whether rows ``first`` to ``last`` are finite and mirror their columns, to the diagonal."""
    differ = 0
    for left in range(0, last, _SIDE):
        for i in range(first if first > left else left, last):
            row, column = array[i, left : left + _SIDE], array[left : left + _SIDE, i]
            for j in range(len(row)):
                differ += row[j] - column[j].conjugate() != 0  # NaN and infinity leave NaN.
        if differ:
            return False
    return True


@kernel(_nrt=False)
def _average(
    array: np.ndarray, first: int, last: int, result: np.ndarray
) -> tuple[float, int, int, float]:
    """Write the means of rows ``first`` to ``last`` and their columns, to the diagonal.

    Return half of the worst difference, its place, and half of the largest magnitude. The
    difference is infinite if an entry is not finite.
    """
    worst, largest, worst_i, worst_j = 0.0, 0.0, 0, 0
    for left in range(0, last, _SIDE):
        for i in range(max(first, left), last):
            for j in range(left, min(left + _SIDE, i + 1)):
                a, b = 0.5 * array[j, i], 0.5 * array[i, j].conjugate()  # Halves cannot overflow.
                result[j, i], result[i, j] = a + b, (a + b).conjugate()
                largest = max(largest, abs(a), abs(b))
                if not abs(a - b) <= worst:
                    worst, worst_i, worst_j = abs(a - b) if abs(a - b) > 0 else np.inf, j, i
    return worst, worst_i, worst_j, largest


@kernel(_nrt=False)
def _raise_roots(rows: np.ndarray, own: np.ndarray, roots: np.ndarray) -> None:
    """Raise each row's ``own`` root to that of any entry above the product of its two roots."""
    for i in range(len(rows)):
        row, root = rows[i], own[i]
        for j in range(len(row)):
            if abs(row[j]) > root * roots[j]:
                own[i] = max(own[i], np.sqrt(abs(row[j])))


def error_roots(array: np.ndarray, relative: float) -> np.ndarray:
    """Return the ``error_root`` of a symmetric array whose every entry has this relative error."""
    roots = np.sqrt(2 * np.abs(array.diagonal()))
    result = roots.copy()
    # The diagonal bounds a covariance's entries. A larger entry raises its row and column.
    for first, last in _calls(len(array)):
        _raise_roots(array[first:last], result[first:last], roots)
    return np.sqrt(relative) * result


def _symmetric_part(array: np.ndarray, name: str, tolerance: float, names: Names) -> np.ndarray:
    """Return the symmetric part of a nearly symmetric array."""
    result = np.empty(array.shape, array.dtype)
    seen = [_average(_by_rows(array), *ends, result) for ends in _calls(len(array))]
    (worst, *place, _), largest = max(seen), max(each[-1] for each in seen)
    if np.isinf(worst) and (found := _arrays.find_nonfinite(array)):
        what = "NaN" if "NaN" in found else "infinity"
        raise refusal(name, f"contains {what}", found[what].columns, names, GAP_REMEDY)
    if worst > tolerance * largest:
        i, j = place
        kind, mate = ("Hermitian", "conj().T") if array.dtype.kind == "c" else ("symmetric", "T")
        fault = (
            f"is not {kind}: entry [{i}, {j}] is {array[i, j]:.10g} and entry [{j}, {i}] is "
            f"{array[j, i]:.10g}; pass ({name} + {name}.{mate}) / 2 if that is what you mean"
        )
        raise ValueError(phrase("{} {}.", argument(name), fault))
    return result


def _by_rows(array: np.ndarray) -> np.ndarray:
    """Return a C-ordered view. Only a real array is in Fortran order, and its transpose serves."""
    view = array.view() if array.flags.c_contiguous else array.T
    view.flags.writeable = False  # One compiled signature then serves every input.
    return view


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
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the exactly symmetric array that ``array`` stands for, and its ``error_root``."""
    view = _by_rows(array)
    if all(_mirrors(view, *ends) for ends in _calls(len(view))):
        return view, None
    work = phrase("The symmetric part of {}", argument(name))
    require_memory(array.nbytes, work, "pass an exactly symmetric array", limit)
    result = _symmetric_part(array, name, tolerance, names)
    return result, error_roots(result, EPS)


def dense(M: Any, name: str = "M") -> Matrix:
    """Check a real symmetric or Hermitian array. If nearly so, it stands for its symmetric part."""
    array, tolerance = as_square(M, name)
    return Matrix(Dense(*checked_symmetric(array, name, tolerance, _arrays.column_names(M))))
