"""Generated data with a known answer: the spiked model, sensing matrices and sparse signals.

Every matrix here has columns of unit norm. ``random_state`` is a seed, a
``numpy.random.Generator`` or ``RandomState``, or None for fresh entropy.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sparsecert.inputs._arrays import as_numbers, check_finite, check_shape, is_operator, is_sparse
from sparsecert.inputs._checks import check_amount, check_choice, check_count
from sparsecert.inputs._seeds import Seed, as_generator
from sparsecert.runtime._memory import require_memory

__all__ = [
    "bernoulli_matrix",
    "gaussian_matrix",
    "identity_hadamard",
    "overcomplete_dct",
    "partial_fourier_matrix",
    "sparse_signals",
    "spiked_model",
]


def spiked_model(
    n_samples: int,
    n_features: int,
    n_nonzero: int,
    *,
    strength: float = 1.0,
    loadings: str = "uniform",
    dtype: DTypeLike = np.float64,
    random_state: Seed = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw samples from N(0, I + θ u uᵀ), where the unit vector u is sparse.

    Parameters
    ----------
    n_samples, n_features : int
        The shape of the data.
    n_nonzero : int
        The number of non-zero entries of u. Their positions are random.
    strength : float
        θ, the variance that the spike adds.
    loadings : {"uniform", "equal"}
        Before u is scaled to unit norm, its entries are uniform on (0, 1], or all equal.
    dtype : float64 or float32
        The type of X.
    random_state : int or Generator, optional
        The source of randomness.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
    u : ndarray of shape (n_features,)

    Examples
    --------
    >>> X, u = spiked_model(100, 20, 4, loadings="equal", random_state=0)
    >>> X.shape, u[u != 0].tolist()
    ((100, 20), [0.5, 0.5, 0.5, 0.5])
    """
    n, p = check_count(n_samples, "n_samples"), check_count(n_features, "n_features")
    k = check_count(n_nonzero, "n_nonzero", 1, p, "n_features")
    amplitude = math.sqrt(check_amount(strength, "strength"))
    check_choice(loadings, "loadings", ("uniform", "equal"))
    kind: Any = np.dtype(dtype)
    check_choice(kind.name, "dtype", ("float32", "float64"))
    require_memory(n * p * kind.itemsize, "X", "lower n_samples or n_features")
    rng = as_generator(random_state)

    support = rng.choice(p, k, replace=False)
    u = np.zeros(p)
    u[support] = 1 - rng.random(k) if loadings == "uniform" else 1
    u /= np.linalg.norm(u)
    X = np.empty((n, p), kind)
    for rows in _blocks(X):
        rng.standard_normal(out=rows, dtype=kind)
        rows[:, support] += np.outer(amplitude * rng.standard_normal(len(rows)), u[support])
    return X, u


def gaussian_matrix(m: int, n: int, *, random_state: Seed = None) -> np.ndarray:
    """Return an m × n matrix of independent Gaussian entries, scaled to unit columns.

    Parameters
    ----------
    m, n : int
        The rows and the columns.
    random_state : int or Generator, optional
        The source of randomness.

    Returns
    -------
    ndarray of shape (m, n)

    Examples
    --------
    >>> np.linalg.norm(gaussian_matrix(8, 3, random_state=0), axis=0).round(12)
    array([1., 1., 1.])
    """
    rng = as_generator(random_state)
    A = np.empty(_shape(m, n, 8))
    for rows in _blocks(A):
        rng.standard_normal(out=rows)
    return _unit_columns(A)


def bernoulli_matrix(m: int, n: int, *, random_state: Seed = None) -> np.ndarray:
    """Return an m × n matrix whose entries are ±1/√m, each sign with probability one half.

    Parameters
    ----------
    m, n : int
        The rows and the columns.
    random_state : int or Generator, optional
        The source of randomness.

    Returns
    -------
    ndarray of shape (m, n)

    Examples
    --------
    >>> np.unique(bernoulli_matrix(4, 10, random_state=0))
    array([-0.5,  0.5])
    """
    rng = as_generator(random_state)
    A = np.empty(_shape(m, n, 8))
    for rows in _blocks(A):
        rows[:] = np.where(rng.random(rows.shape) < 0.5, -1.0, 1.0) / math.sqrt(m)
    return A


def partial_fourier_matrix(m: int, n: int, *, random_state: Seed = None) -> np.ndarray:
    """Return m distinct random rows of the n-point Fourier matrix, in order, divided by √m.

    Parameters
    ----------
    m, n : int
        The rows and the columns, with m ≤ n.
    random_state : int or Generator, optional
        The source of randomness.

    Returns
    -------
    complex ndarray of shape (m, n)

    Examples
    --------
    >>> A = partial_fourier_matrix(4, 16, random_state=0)
    >>> A.shape, A.dtype.name, bool(np.allclose(abs(A), 0.5))
    ((4, 16), 'complex128', True)
    """
    m, n = _shape(m, n, 16)
    check_count(m, "m", 1, n, "n, the number of rows to choose from")
    frequencies = np.sort(as_generator(random_state).choice(n, m, replace=False))
    times = np.arange(n)
    roots = np.exp(-2j * np.pi * times / n) / math.sqrt(m)
    A = np.empty((m, n), complex)
    for row, frequency in zip(A, frequencies, strict=True):
        row[:] = roots[frequency * times % n]  # Reducing in integers is exact.
    return A


def identity_hadamard(m: int) -> np.ndarray:
    """Return the m × 2m matrix [I, H/√m], where m is a power of two. Its coherence is 1/√m.

    Parameters
    ----------
    m : int
        The rows.

    Returns
    -------
    ndarray of shape (m, 2m)

    Examples
    --------
    >>> identity_hadamard(4)[1]
    array([ 0. ,  1. ,  0. ,  0. ,  0.5, -0.5,  0.5, -0.5])
    """
    from scipy.linalg import hadamard

    m = check_count(m, "m")
    if m & (m - 1):
        raise ValueError(f"m={m} is not a power of two; pass one, such as {1 << m.bit_length()}.")
    require_memory(32 * m * m, "The matrix", "lower m")
    return np.hstack([np.eye(m), hadamard(m, np.int8) / math.sqrt(m)])


def overcomplete_dct(m: int, n: int) -> np.ndarray:
    """Return n cosines of length m, at the frequencies πj/n for j = 0, ..., n − 1.

    With n = m this is the orthonormal DCT-II basis. Every atom but the first, which is constant,
    has zero mean. For square patches take ``np.kron(D, D)``.

    Parameters
    ----------
    m, n : int
        The rows and the columns, with m ≤ n.

    Returns
    -------
    ndarray of shape (m, n)

    Examples
    --------
    >>> D = overcomplete_dct(8, 16)
    >>> np.kron(D, D).shape
    (64, 256)
    """
    m, n = _shape(m, n, 8)
    check_count(m, "m", 1 if n == 1 else 2)
    check_count(n, "n", m)
    A = np.outer(np.arange(m) + 0.5, np.arange(n) * np.pi / n)
    np.cos(A, out=A)
    A[:, 1:] -= A[:, 1:].mean(axis=0)
    return _unit_columns(A)


def sparse_signals(
    A: Any,
    n_nonzero: int,
    n_signals: int | None = None,
    *,
    noise: float = 0.0,
    random_state: Seed = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw sparse coefficients, and measure them: ``y = A @ coef + e``.

    Each signal has its own random support. Its coefficients are standard Gaussian, and complex
    where A is.

    Parameters
    ----------
    A : array, SciPy sparse matrix or linear operator of shape (m, n)
        The sensing matrix.
    n_nonzero : int
        The number of non-zero coefficients of each signal.
    n_signals : int, optional
        The size of the batch. By default one signal is returned, as 1-D arrays.
    noise : float
        The norm of each signal's error e, whose direction is random. The same number as
        ``max_residual`` therefore admits the true coefficients.
    random_state : int or Generator, optional
        The source of randomness.

    Returns
    -------
    y : ndarray of shape (m,) or (m, n_signals)
    coef : ndarray of shape (n,) or (n, n_signals)

    Examples
    --------
    >>> A = gaussian_matrix(16, 40, random_state=0)
    >>> y, coef = sparse_signals(A, 3, noise=0.1, random_state=0)
    >>> int(np.count_nonzero(coef)), round(float(np.linalg.norm(y - A @ coef)), 12)
    (3, 0.1)
    """
    if is_operator(A) or is_sparse(A):
        check_shape(A.shape, "A")
    else:
        A = as_numbers(A, "A")
        check_finite(A, "A")
    m, n = A.shape
    k = check_count(n_nonzero, "n_nonzero", 1, n, "the number of columns of A")
    count = 1 if n_signals is None else check_count(n_signals, "n_signals")
    noise = check_amount(noise, "noise")
    dtype = np.result_type(A.dtype, np.float64)
    require_memory((n + 3 * m) * count * dtype.itemsize, "The batch", "lower n_signals")
    rng = as_generator(random_state)

    def gaussian(*shape: int) -> np.ndarray:
        values = rng.standard_normal(shape)
        if dtype.kind == "c":
            return (values + 1j * rng.standard_normal(shape)) / math.sqrt(2)
        return values

    coef = np.zeros((n, count), dtype)
    for column, values in zip(coef.T, gaussian(count, k), strict=True):
        column[rng.choice(n, k, replace=False)] = values
    y = _measure(A, coef)
    check_finite(y, "A @ coef")
    if noise:
        y = y + noise * _unit_columns(gaussian(m, count))
    return (y[:, 0], coef[:, 0]) if n_signals is None else (y, coef)


def _measure(A: Any, coef: np.ndarray) -> np.ndarray:
    """Return ``A @ coef``, giving an operator only 1-D vectors, as the recovery methods do.

    SciPy would pass it (n, 1) columns, along whose last axis a fast transform does nothing.
    """
    if not is_operator(A):
        return np.asarray(A @ coef)
    # Both copies, because an operator may work in place or reuse its buffer.
    return np.column_stack([np.array(A.matvec(x.copy())).ravel() for x in coef.T])


def _shape(m: int, n: int, itemsize: int) -> tuple[int, int]:
    m, n = check_count(m, "m"), check_count(n, "n")
    require_memory(m * n * itemsize, "The matrix", "lower m or n")
    return m, n


def _blocks(array: np.ndarray) -> list[np.ndarray]:
    """Split by rows into views small enough for cheap temporaries and a prompt Ctrl-C."""
    return np.array_split(array, min(len(array), 1 + array.size // 2**20))


def _unit_columns(A: np.ndarray) -> np.ndarray:
    A /= np.sqrt(np.einsum("ij,ij->j", A.conj(), A).real)
    return A
