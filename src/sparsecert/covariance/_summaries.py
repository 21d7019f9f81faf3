"""Scores, total variation and leading eigenvalues, for every kind of input."""

from typing import Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance._matrix import Matrix
from sparsecert.covariance.passes._moments import checked_sums, measure
from sparsecert.covariance.passes._plan import make_plan, open_data
from sparsecert.covariance.passes._samples import Samples, SparseSamples
from sparsecert.covariance.passes._terms import combine_centred
from sparsecert.messages._errors import phrase
from sparsecert.runtime._threads import interruptible

# Tuning: up to this size a full eigendecomposition is faster than Lanczos's method.
_DIRECT_SIZE = 600
# Tuning: a semidefinite matrix that was stored with six digits should not count as indefinite.
_STORED_DIGITS = 1e-6


def _open_like(
    X: Any, size: int, budget: Budget, fill: np.ndarray | None, *, reads_all: bool
) -> tuple[Samples, int]:
    """Return new samples of ``size`` variables, ready for jobs, and the threads that fit."""
    data = open_data(X, "X", limit=budget.memory_limit, allow_gaps=fill is not None)
    if data.size != size:
        raise ValueError(
            phrase("{X} has {} columns; pass the {} that were fitted.", data.size, size)
        )
    plan = make_plan(data, budget)
    data.cut(plan.side, for_reuse=reads_all and isinstance(data, SparseSamples))
    data.fill = fill
    return data, plan.n_threads


def scores(
    X: Any,
    loadings: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    budget: Budget,
    fill: np.ndarray | None = None,
) -> np.ndarray:
    """Return ((X − mean) / scale) @ loadings.T, reading only the columns with a loading.

    Here and in :func:`squared_norm`, ``fill`` stands in for missing values, if it is given.
    """
    data, n_threads = _open_like(X, len(mean), budget, fill, reads_all=False)
    weights = (loadings / scale).T
    used = np.flatnonzero(weights.any(axis=1))
    jobs = data.panel_jobs(used, combine_centred, mean[used], weights[used])
    out = data.sum_panels(jobs, np.zeros((data.n_samples, len(loadings))), n_threads)
    if not np.isfinite(out).all():
        checked_sums(data, used, np.zeros(len(used)), n_threads)  # Names the columns at fault.
    return out


def squared_norm(
    X: Any, mean: np.ndarray, scale: np.ndarray, budget: Budget, fill: np.ndarray | None = None
) -> float:
    """Return the sum of the squares of (X − mean) / scale."""
    data, n_threads = _open_like(X, len(mean), budget, fill, reads_all=True)
    own = measure(data, True, n_threads)
    n, distance = data.n_samples, (own.shift - mean) + own.offset
    return float(np.sum((own.centred_squares(n) + n * distance**2) / scale**2))


def is_indefinite(matrix: Matrix, among: np.ndarray) -> bool:
    """Whether the matrix is clearly indefinite. Of a large one, only ``among`` are looked at."""
    if matrix.semidefinite:
        return False
    block = matrix.block(np.arange(matrix.size) if matrix.size <= _DIRECT_SIZE else among)
    block.flat[:: len(block) + 1] += _STORED_DIGITS * block.trace()
    try:
        interruptible(lambda: np.linalg.cholesky(block))
    except np.linalg.LinAlgError:
        return bool(block.any())
    return False


def leading_eigenvalues(matrix: Matrix, n: int) -> np.ndarray:
    """Return the ``n`` largest eigenvalues, descending. A wide matrix is only multiplied by."""
    size = matrix.size
    if size <= max(_DIRECT_SIZE, 4 * n):
        block = matrix.block(np.arange(size))
        return interruptible(lambda: np.linalg.eigvalsh(block))[::-1][:n]
    from scipy.sparse.linalg import LinearOperator, eigsh

    start = np.random.default_rng(0).standard_normal(size)
    # ARPACK's tolerance turns absolute for small eigenvalues, so it gets a matrix of order 1.
    unit = np.abs(matrix.multiply(start[:, None])).max()
    if unit == 0:
        return np.zeros(n)
    operator = LinearOperator(
        (size, size), lambda v: matrix.multiply(v.reshape(size, 1)) / unit, dtype=matrix.dtype
    )
    # An eigenvalue's error is about the square of this tolerance on its residual.
    values = eigsh(operator, n, which="LA", v0=start, tol=1e-5, return_eigenvectors=False)
    return unit * np.sort(values)[::-1]
