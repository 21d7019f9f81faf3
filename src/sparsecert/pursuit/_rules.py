"""The rules for selecting and stopping that all forms of OMP obey, and their shared loops.

Kernels compute in float64 or complex128 on unit atoms, whatever the caller's precision, and on
signals scaled by a power of two to a norm near 1.
"""

import functools
import math
from typing import Any

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.pursuit._codes import EXACT_FIT, MAX_RESIDUAL, N_NONZERO, NO_PROGRESS
from sparsecert.runtime._jit import kernel

EXACT_FIT_EPS = 100  # An exact fit is a residual within this many eps of ‖y‖.
# Proof: a residual meets a limit if it is within this many eps · ‖y‖ of it. Rounding y and A to the
# caller's precision moves it by about one of them, so noise of exactly that norm is always met.
LIMIT_EPS = 4
UNIT = 2.0**-24  # Proof: the rounding of one float32 operation.
# Where a count starts. On a literal 0, Numba would compile each function that gets it twice.
ZERO: Any = np.intp(0)
ONE: Any = np.intp(1)

# Kernels allocate nothing, and without Numba's runtime a view costs no reference count.
SUMS: dict[str, Any] = {"_nrt": False, "fastmath": {"contract", "reassoc", "nsz"}}
STRICT: dict[str, Any] = {"_nrt": False, "fastmath": False}
INNER: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}


@functools.cache
def wide(dtype: np.dtype) -> np.dtype:
    """Return the type in which kernels work on data of ``dtype``."""
    return np.dtype("D" if dtype.kind == "c" else "d")


def narrow(dtype: np.dtype) -> np.dtype:
    """Return the type in which atoms of ``dtype`` are screened."""
    return np.dtype("F" if dtype.kind == "c" else "f")


def selection_weights(norms: np.ndarray, normalize: bool) -> np.ndarray:
    """Return what turns unit atoms' correlations into their scores. The largest is 1."""
    return np.sign(norms) if normalize else norms / (norms.max() or 1)


@kernel(**SUMS, **INNER)
def squared(value: Any) -> float:
    return (value * value.conjugate()).real


@kernel(**SUMS, **INNER)
def ordered_bits(score: float) -> Any:
    """Floats that are not negative are ordered as their bits are, whose maximum vectorises."""
    return np.float64(score).view(np.int64)


@kernel(**SUMS, **INNER)
def dot(a: np.ndarray, b: np.ndarray) -> Any:
    """Return aᴴb."""
    total = a.dtype.type(0)
    for i in range(len(a)):
        total += a[i].conjugate() * b[i]
    return total


@kernel(**SUMS, **INNER)
def norm_of(vector: np.ndarray) -> float:
    return math.sqrt(dot(vector, vector).real)


@kernel(**SUMS, **INNER)
def l1_bound(x: np.ndarray) -> float:
    """Return at least the ℓ1 norm."""
    total = 0.0
    for i in range(len(x)):
        total += abs(x[i].real) + abs(x[i].imag)
    return total


@kernel(**SUMS, **INNER)
def subtract(target: np.ndarray, factor: Any, source: np.ndarray) -> None:
    """Do target −= factor · source."""
    for i in range(len(target)):
        target[i] -= factor * source[i]


@kernel(**SUMS, **INNER)
def assign(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    """Do target = factor · source, over the length of source."""
    for i in range(len(source)):
        target[i] = factor * source[i]


@kernel(**STRICT, **INNER)
def unit_factor(signal: np.ndarray) -> float:
    """Return a power of two that brings the norm near 1, or NaN if an entry is not finite."""
    size = norm_of(signal)
    if not 1e-140 < size < 1e140:
        size = 0.0
        for value in signal:
            if value - value != 0:
                return math.nan
            size = max(size, abs(value.real), abs(value.imag))
    return math.ldexp(1.0, max(-1000, min(1000, -math.frexp(size)[1])))


@kernel(**STRICT, **INNER)
def as_returned(coef: Any, scale: float, eps: float) -> Any:
    """Round a unit atom's coefficient so that coef · scale fits the caller's precision.

    Residuals are then those of the numbers returned. The three operations are Veltkamp's split.
    """
    if eps == EPS:
        return coef
    value = coef * scale
    spread = value * (2.0**29 + 1)
    return (spread - (spread - value)) / scale


@kernel(**SUMS, **INNER)
def with_tie(h: float, residual_norm: float, size: float, eps: float) -> float:
    """Raise a correlation by what rounding explains: an atom that then reaches the best ties.

    The atoms carry the caller's rounding, and the residual carries ours, in proportion to the
    ``size`` of its terms. That part is capped, so that a tiny residual does not tie everything.
    """
    return h + 4 * eps * residual_norm + min(16 * EPS * size, 2.0**-20 * h)


def are_negligible(step: Any, residual_norm: Any, y_norm: Any, m: int, eps: float) -> Any:
    """Say whether steps are only y's rounding, and no real share of the residual either."""
    return (step <= 8 * eps * y_norm) & (64 * m * step * step <= residual_norm * residual_norm)


negligible = kernel(**STRICT, **INNER)(are_negligible)  # For one step, within a kernel.


@kernel(**STRICT, **INNER)
def target_norm(limit: float, y_norm: float, eps: float) -> float:
    """Return the largest residual norm that ends a pursuit."""
    return max(EXACT_FIT_EPS * eps * y_norm, limit + LIMIT_EPS * eps * y_norm)


@kernel(**STRICT, **INNER)
def verdict(residual_norm: float, y_norm: float, limit: float, full: bool, eps: float) -> int:
    """Return the first stop that holds, taking it that no further step is possible."""
    if residual_norm > target_norm(limit, y_norm, eps):
        return N_NONZERO if full else NO_PROGRESS
    return EXACT_FIT if residual_norm <= EXACT_FIT_EPS * eps * y_norm else MAX_RESIDUAL
