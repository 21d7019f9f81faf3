"""Forward stagewise codes, a cheap stand-in for those of least ℓ1 norm within a residual limit.

OMP gives a noisy signal wholly to the one or two atoms that its noise favours, and atoms fitted to
such codes learn that noise. Small steps share it among all the atoms that are nearly as good.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse

from sparsecert.runtime._jit import kernel

_STEP = 0.2  # Tuning: the share of the best correlation that a step takes.
_STEPS_PER_ATOM = 10  # Tuning: bounds the steps of a signal that cannot reach the limit.
_STRIP_ENTRIES = 2**17  # Tuning: the correlations of one call of the kernel.


def stagewise_codes(
    atoms: np.ndarray, signals: np.ndarray, norms: np.ndarray, k: int | None, limit: float
) -> Any:
    """Return a sparse column for each signal. Signals and unit atoms are rows."""
    single, n = np.complex64 if atoms.dtype.kind == "c" else np.float32, len(atoms)
    adjoint, units = atoms.conj().T.astype(single), (signals / norms[:, None]).astype(single)
    gram, excess = adjoint.conj().T @ adjoint, 1 - (limit / norms) ** 2
    chosen = np.zeros((len(signals), min(k or n, *atoms.shape)), np.int32)
    values, size = np.zeros(chosen.shape, single), max(1, _STRIP_ENTRIES // n)
    for first in range(0, len(signals), size):
        rows = slice(first, first + size)
        _take_steps(units[rows] @ adjoint, gram, excess[rows], chosen[rows], values[rows])
    used = values != 0
    counts = np.count_nonzero(used, axis=1)
    entries = values[used] * norms.repeat(counts), chosen[used], np.append(0, counts.cumsum())
    return scipy.sparse.csc_array(entries, (n, len(signals)))


@kernel(fastmath={"contract"})
def _take_steps(
    H: np.ndarray, gram: np.ndarray, excess: np.ndarray, chosen: np.ndarray, values: np.ndarray
) -> None:
    """Step from each signal's correlations until its squared residual has fallen by ``excess``."""
    n, capacity = len(gram), chosen.shape[1]
    mask = np.int32(-1 << math.ceil(math.log2(n)))
    for s in range(len(H)):
        h, left, count, j, step = H[s], excess[s], 0, np.intp(0), H.dtype.type(0)
        for _ in range(_STEPS_PER_ATOM * capacity):
            # Squares are ordered as their bits are. The lowest bits give way to the atom's number.
            row, best = gram[j], np.int32(0)
            for i in range(n):
                h[i] -= step * row[i]
                bits = np.float32((h[i] * h[i].conjugate()).real).view(np.int32)
                best = max(best, np.int32(bits & mask | np.int32(i)))
            j, place = np.intp(best & ~mask), 0
            while place < count and chosen[s, place] != j:
                place += 1
            square = np.float64((h[j] * h[j].conjugate()).real)
            if place == capacity or square == 0:
                break
            # A step of t h_j lowers the squared residual by t (2 − t) |h_j|².
            share = min(_STEP, 1 - math.sqrt(max(0.0, 1 - left / square)))
            step, count = H.dtype.type(share * h[j]), max(count, place + 1)
            chosen[s, place] = j
            values[s, place] += step
            left -= share * (2 - share) * square
            if share < _STEP:
                break
