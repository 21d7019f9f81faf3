"""Measures of a matrix that need no search: coherence and its relatives."""

import math
from typing import Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.guarantees._sensing import STRIP_ENTRIES, Sensing, check_sparsity, with_entries
from sparsecert.inputs._checks import check_count
from sparsecert.inputs._variables import name_columns
from sparsecert.runtime._memory import require_memory
from sparsecert.runtime._threads import interruptible


def coherence(A: Any, *, n_threads: int | None = None, memory_limit: Any = None) -> float:
    """Return μ, the largest magnitude of the cosine between two different columns.

    Parameters
    ----------
    A : array or SciPy sparse matrix of shape (m, n)
        Real or complex. The column norms do not matter, and a zero column counts as orthogonal
        to the others.
    n_threads : int, optional
        By default, all available cores.
    memory_limit : int or str, optional
        Bytes, or text such as ``"2GB"``. A Gram matrix that does not fit is never formed.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> round(coherence([[1, 3], [0, 4]]), 12)
    0.6
    """
    return babel(A, 1, n_threads=n_threads, memory_limit=memory_limit)


def babel(A: Any, k: int, *, n_threads: int | None = None, memory_limit: Any = None) -> float:
    """Return μ₁(k), the most that the cosines between one column and k others add up to.

    This is Tropp's Babel function, or cumulative coherence: μ₁(0) = 0, μ₁(1) = μ and μ₁(k) ≤ kμ.

    Parameters
    ----------
    A : array or SciPy sparse matrix of shape (m, n)
        Real or complex. The column norms do not matter.
    k : int
        From 0 to n. There are only n − 1 other columns, so μ₁(n) = μ₁(n − 1).
    n_threads : int, optional
        By default, all available cores.
    memory_limit : int or str, optional
        Bytes, or text such as ``"2GB"``. A Gram matrix that does not fit is never formed.

    Returns
    -------
    float
        From 0 to k.

    Examples
    --------
    >>> round(babel([[1, 0, 3], [0, 1, 4]], 2), 12)
    1.4
    """
    A = with_entries(A)
    k = check_sparsity(k, A, low=0)
    sensing = Sensing(A, True, Budget(n_threads=n_threads, memory_limit=memory_limit), k)
    return float(min(sensing.row_sum(k).value, k, sensing.n - 1))


def welch_bound(m: int, n: int) -> float:
    """Return √((n − m)/(m(n − 1))), below which no m × n matrix has its coherence; 0 if n ≤ m.

    Parameters
    ----------
    m, n : int
        The numbers of rows and of columns.

    Returns
    -------
    float

    Examples
    --------
    Three lines in the plane attain it, at 60° to each other.

    >>> welch_bound(2, 3)
    0.5
    """
    m, n = check_count(m, "m"), check_count(n, "n")
    return math.sqrt((n - m) / (m * (n - 1))) if n > m else 0.0


def exact_recovery_coefficient(
    A: Any,
    support: Any,
    *,
    normalize: bool = True,
    n_threads: int | None = None,
    memory_limit: Any = None,
) -> float:
    """Return Tropp's coefficient 1 − max ‖A_S⁺ a_j‖₁, over the columns j outside the support S.

    Where it is positive, OMP and basis pursuit recover every signal on this support. Where it is
    negative, OMP's first choice is wrong for some signal on it.

    Parameters
    ----------
    A : array or SciPy sparse matrix of shape (m, n)
        Real or complex.
    support : sequence of int
        Distinct positions of linearly independent columns.
    normalize : bool
        Whether the columns are scaled to unit norm first. Use the recovery method's setting.
    n_threads : int, optional
        By default, all available cores.
    memory_limit : int or str, optional
        Bytes, or text such as ``"2GB"``. A Gram matrix that does not fit is never formed.

    Returns
    -------
    float
        At most 1.

    Notes
    -----
    This is a computed number, not a certificate: its error grows with the square of the
    condition number of A_S.

    Examples
    --------
    >>> A = [[1, 0, 0.6], [0, 1, 0.8]]
    >>> round(exact_recovery_coefficient(A, [0]), 12)
    0.4
    >>> round(exact_recovery_coefficient(A, [0, 1]), 12)
    -0.4
    """
    A = with_entries(A)
    index = _check_support(support, A.shape[1])
    sensing = Sensing(A, normalize, Budget(n_threads=n_threads, memory_limit=memory_limit))
    if not len(index):
        return 1.0
    n_bytes = len(index) * (sensing.n + 4 * len(index)) * sensing.gram.dtype.itemsize
    require_memory(n_bytes, f"A support of {len(index)} columns", "pass a smaller support")
    inverse = interruptible(lambda: _inverse_gram(sensing, index))
    rows = sensing.gram.rows(index)
    rows[:, index] = 0
    strips = np.array_split(rows, min(sensing.n, 1 + rows.size // STRIP_ENTRIES), axis=1)
    return 1.0 - max(float(np.abs(inverse @ strip).sum(axis=0).max()) for strip in strips)


def _check_support(support: Any, n: int) -> np.ndarray:
    try:
        items = list(support)
    except TypeError as error:
        raise TypeError(f"support is {support!r}; pass a list of column positions.") from error
    index = [check_count(j, "An entry of support", 0, n - 1, "the last column") for j in items]
    if len(set(index)) < len(index):
        raise ValueError("support names a column twice; pass distinct positions.")
    return np.array(sorted(index), np.intp)


def _inverse_gram(sensing: Sensing, index: np.ndarray) -> np.ndarray:
    """Invert the support's Gram matrix, judging its rank with the columns at unit norm."""
    if len(index) <= sensing.m and not np.isin(index, sensing.zero_columns).any():
        norms = np.sqrt(sensing.gram.diagonal[index])
        scale = np.outer(norms, norms)
        values, vectors = np.linalg.eigh(sensing.gram.block(index) / scale)
        if values[0] > sensing.rounding(len(index)) / sensing.gram.diagonal.max():
            return (vectors / values) @ vectors.conj().T / scale
    raise ValueError(
        f"support is linearly dependent ({name_columns(index)} of A), so no method recovers every "
        "signal on it; leave out zero, repeated and surplus columns."
    )
