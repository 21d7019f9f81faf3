"""A matrix that is held whole in memory."""

from typing import Any, NoReturn

import numpy as np

from sparsecert._checks import EPS, as_numbers, available_memory, require_memory
from sparsecert._jit import kernel
from sparsecert.covariance import _keys
from sparsecert.covariance._matrix import Matrix, Neighbours
from sparsecert.covariance._view import Store, View
from sparsecert.covariance.passes._open import column_names, offers, refuse_missing, table_values
from sparsecert.covariance.passes._samples import split

_STRIP_ENTRIES = 2**15  # What a strip of rows may hold and still stay in a core's cache.
_CALL_ENTRIES = 2**22  # What one kernel call may visit between two looks for Ctrl-C.
_SMALL_BYTES = 2**24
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

    def neighbours(self, kept: np.ndarray, length: int) -> Neighbours:
        size, error = len(kept), self.error(kept)
        mask = _keys.index_mask(size)
        columns = np.arange(size)
        best = np.empty((size, length), np.int64)
        step = max(1, _STRIP_ENTRIES // size)
        for first in range(0, size, step):
            part = slice(first, first + step)
            strip = self.array[part] if size == len(self.array) else self.rows(kept[part], kept)
            magnitude = np.abs(strip)
            if self.dtype.kind == "c":
                magnitude *= 1 + 4 * EPS
            if error:
                magnitude += error
                magnitude *= 1 + 2 * EPS
            keys = _keys.pack(magnitude, columns, mask)
            keys.ravel()[first :: size + 1] = _keys.EMPTY
            best[part] = _keys.largest(keys, length)
        return _keys.unpack(best, mask)

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        return self.array @ vectors


def default_room(n_bytes: float, limit: float | None = None) -> float:
    """Return the memory to plan with for work of this size: the limit, or half of what is free."""
    if limit is not None:
        return min(limit, available_memory())
    # Asking the system would cost more than a small call.
    return 16 * _SMALL_BYTES if n_bytes < _SMALL_BYTES else 0.5 * available_memory()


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
    strips = ((part.start, part.stop) for part in split(len(array), step))
    if array.dtype.kind == "f":
        return all(_mirrors(array, *strip) for strip in strips)
    with np.errstate(all="ignore"):
        return not any((array[a:b, :b] - array[:b, a:b].T.conj()).any() for a, b in strips)


def blur_of(array: np.ndarray, relative: float) -> np.ndarray:
    """Return the blur of a symmetric array whose every entry has this relative error."""
    roots = np.sqrt(2 * np.abs(array.diagonal()))
    result = roots.copy()
    for strip in split(len(array), max(8, _STRIP_ENTRIES // len(array))):
        # The diagonal bounds a covariance's entries. Any other entry is charged to both its ends.
        magnitude = np.abs(array[strip])
        if magnitude.max() > roots[strip].min() * roots.min():
            beyond = magnitude > np.outer(roots[strip], roots)
            result[strip] = np.maximum(roots[strip], np.sqrt((magnitude * beyond).max(axis=1)))
    return np.sqrt(relative) * result


def _refuse_nonfinite(array: np.ndarray, name: str, names: tuple | None) -> NoReturn:
    strips = split(len(array), max(1, _CALL_ENTRIES // len(array)))
    nan, infinite = (
        np.flatnonzero(np.any([test(array[strip]).any(axis=0) for strip in strips], axis=0))
        for test in (np.isnan, np.isinf)
    )
    if len(nan):
        refuse_missing(name, "NaN", nan, names)
    refuse_missing(name, "infinity", infinite, names)


def _symmetric_part(
    array: np.ndarray, name: str, tolerance: float, names: tuple | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the symmetric part of a nearly symmetric array, and its blur."""
    result = np.empty(array.shape, array.dtype)
    largest, worst, place = 0.0, 0.0, (0, 0)
    for strip in split(len(array), max(8, _STRIP_ENTRIES // len(array))):
        with np.errstate(invalid="ignore"):
            half = array[strip] * 0.5  # Halves cannot overflow when added.
            mirror = np.multiply(array[:, strip].T.conj(), 0.5, out=result[strip])
            gap, peak = np.abs(half - mirror), float(np.abs(half).max())
            mirror += half
        if not np.isfinite(peak):
            _refuse_nonfinite(array, name, names)
        largest = max(largest, peak)
        i, j = divmod(int(gap.argmax()), len(array))
        if gap[i, j] > worst:
            worst, place = gap[i, j], (strip.start + i, j)
    if worst > tolerance * largest:
        i, j = place
        kind, mate = ("Hermitian", "conj().T") if array.dtype.kind == "c" else ("symmetric", "T")
        raise ValueError(
            f"{name} is not {kind}: entry [{i}, {j}] is {array[i, j]:.10g} and entry [{j}, {i}] is "
            f"{array[j, i]:.10g}; pass ({name} + {name}.{mate}) / 2 if that is what you mean."
        )
    return result, blur_of(result, EPS)


def as_square(
    M: Any, name: str, *, limit: float | None = None, allow_complex: bool = True
) -> tuple[np.ndarray, float]:
    """Return a square array in double precision, and the asymmetry that rounding explains."""
    work = f"Holding {name} as an array in double precision"
    remedy = "raise memory_limit, or pass a smaller matrix" if limit else "pass a smaller matrix"
    if offers(M, "to_dask_array"):
        M = M.to_dask_array(lengths=True)
    if offers(M, "toarray") or offers(M, "dask"):
        require_memory(8 * np.prod(M.shape, dtype=float), work, remedy, limit)
        M = M.compute() if offers(M, "dask") else M
        M = M.toarray() if offers(M, "toarray") else M
    array = as_numbers(table_values(M, name, limit), name, allow_complex=allow_complex)
    if array.shape[0] != array.shape[1]:
        raise ValueError(f"{name} has shape {array.shape}; pass a square, symmetric matrix.")
    precision = max(EPS, np.finfo(array.dtype).eps) if array.dtype.kind in "fc" else EPS
    dtype = np.dtype(np.complex128 if array.dtype.kind == "c" else np.float64)
    if array.dtype != dtype or not (array.flags.c_contiguous or array.flags.f_contiguous):
        require_memory(array.size * dtype.itemsize, work, remedy, limit)
    order: Any = "F" if array.flags.f_contiguous and dtype.kind == "f" else "C"
    return np.asarray(array, dtype, order), float(np.sqrt(precision))


def checked_symmetric(
    array: np.ndarray, name: str, tolerance: float, names: tuple | None, limit: float | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the exactly symmetric array that ``array`` stands for, and its blur."""
    # A real array in Fortran order is symmetric if its transpose is, which needs no copy.
    view = array.view() if array.flags.c_contiguous else array.T
    view.flags.writeable = False  # One compiled signature then serves every input.
    if _is_exact(view):
        return view, None
    work = f"The symmetric part of {name}"
    require_memory(array.nbytes, work, "pass an exactly symmetric array", limit)
    return _symmetric_part(array, name, tolerance, names)


def dense(M: Any, name: str = "M") -> Matrix:
    """Check a real symmetric or Hermitian array. If nearly so, it stands for its symmetric part."""
    array, tolerance = as_square(M, name)
    return View(Dense(*checked_symmetric(array, name, tolerance, column_names(M))))
