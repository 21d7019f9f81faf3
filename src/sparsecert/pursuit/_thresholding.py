"""Subspace pursuit and CoSaMP: add many atoms, fit, and keep the k largest."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sparsecert._budget import Budget
from sparsecert._checks import check_count
from sparsecert.pursuit._problem import check_max_residual, check_problem
from sparsecert.pursuit._recovery import Outcome, Recovery
from sparsecert.pursuit._unit_atoms import UnitAtoms, largest, norm


def subspace_pursuit(
    A: Any,
    y: Any,
    n_nonzero: int,
    *,
    max_residual: float | None = None,
    normalize: bool = True,
    max_iter: int = 100,
    column_norms: Any = None,
    n_threads: int | None = None,
    progress: bool = False,
) -> Recovery:
    """Recover k-sparse coefficients by Dai and Milenkovic's subspace pursuit.

    Each iteration adds the k atoms that correlate most with the residual, fits y, keeps the k
    largest coefficients and fits again. It ends when the residual stops falling. Unlike OMP, it
    can drop an atom that was a mistake.

    Parameters
    ----------
    A : array, SciPy sparse array, linear operator or Dictionary, shape (m, n)
        The atoms, one a column. Real or complex.
    y : array of shape (m,) or (m, n_signals)
        The measurements.
    n_nonzero : int
        k, the most atoms for each signal. The method is meant for 2k ≤ m.
    max_residual : float, optional
        Stop as soon as the residual's norm, not its square, is at most this.
    normalize : bool
        Compare correlations and coefficients as if the columns had unit norm. The coefficients
        are returned in A's own units either way.
    max_iter : int
        The most iterations for each signal.
    column_norms : float or array of shape (n,), optional
        The norms of the columns, if known. Finding an operator's takes min(m, n) products.
    n_threads : int, optional
        The threads that share a batch. By default, one for each core.
    progress : bool
        Show a long batch's progress on standard error.

    Returns
    -------
    Recovery
        The least-squares fit on the best support found, which is sorted. ``stop`` is the first
        that holds of "exact_fit", "max_residual", "max_iter", "n_nonzero" (settled on k atoms)
        and "no_progress" (settled on fewer).

    Examples
    --------
    >>> import numpy as np, sparsecert as sc
    >>> result = sc.subspace_pursuit(np.eye(3), [3.0, 0.5, 2.0], 2)
    >>> result.support, result.residual_norm, result.stop
    (array([0, 2]), 0.5, 'n_nonzero')
    """
    options = max_residual, normalize, max_iter, column_norms, n_threads, progress
    return _recover(_subspace_step, A, y, n_nonzero, *options)


def cosamp(
    A: Any,
    y: Any,
    n_nonzero: int,
    *,
    max_residual: float | None = None,
    normalize: bool = True,
    max_iter: int = 100,
    column_norms: Any = None,
    n_threads: int | None = None,
    progress: bool = False,
) -> Recovery:
    """Recover k-sparse coefficients by Needell and Tropp's CoSaMP.

    Each iteration adds the 2k atoms that correlate most with the residual, fits y and keeps the k
    largest coefficients. The residual can rise, so it goes on until a set of atoms comes round
    again, and returns the least-squares fit on the support of its best iterate. The method is
    meant for 3k ≤ m.

    The arguments and the result are those of :func:`subspace_pursuit`.

    Examples
    --------
    >>> import numpy as np, sparsecert as sc
    >>> A = sc.datasets.gaussian_matrix(40, 100, random_state=0)
    >>> y, coef = sc.datasets.sparse_signals(A, 4, random_state=0)
    >>> result = sc.cosamp(A, y, 4)
    >>> result.stop, bool(np.allclose(result.coef, coef))
    ('exact_fit', True)
    """
    options = max_residual, normalize, max_iter, column_norms, n_threads, progress
    return _recover(_cosamp_step, A, y, n_nonzero, *options)


class _Iterate(NamedTuple):
    support: np.ndarray
    values: np.ndarray
    residual: np.ndarray


_Step = Callable[[UnitAtoms, np.ndarray, _Iterate, int], _Iterate | None]


def _subspace_step(B: UnitAtoms, b: np.ndarray, now: _Iterate, k: int) -> _Iterate | None:
    """Return the next iterate, or None if it is no better."""
    support, _ = _add_and_prune(B, b, now, k, k)
    values, residual = B.fit(support, b)
    return _Iterate(support, values, residual) if norm(residual) < norm(now.residual) else None


def _cosamp_step(B: UnitAtoms, b: np.ndarray, now: _Iterate, k: int) -> _Iterate:
    support, values = _add_and_prune(B, b, now, 2 * k, k)
    return _Iterate(support, values, b - B.forward(B.scatter(support, values)))


def _add_and_prune(
    B: UnitAtoms, b: np.ndarray, now: _Iterate, n_added: int, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Fit the unit vector b on the support and the best new atoms; return the k largest terms."""
    eps = B.problem.eps
    scores = np.abs(B.adjoint(now.residual))
    scores *= B.sizes * (B.usable & (scores > 4 * eps))
    merged = np.union1d(now.support, largest(scores, n_added, eps))
    values, _ = B.fit(merged, b)
    kept = largest(np.abs(values) / B.sizes[merged] * (np.abs(values) > 8 * eps), k, eps)
    return merged[kept], values[kept]


def _recover(
    step: _Step,
    A: Any,
    y: Any,
    n_nonzero: int,
    max_residual: float | None,
    normalize: bool,
    max_iter: int,
    column_norms: Any,
    n_threads: int | None,
    progress: bool,
) -> Recovery:
    budget = Budget(time_limit=None, n_threads=n_threads, progress=progress)
    problem = check_problem(A, y, column_norms, budget)
    k = problem.check_n_nonzero(n_nonzero)
    limit = check_max_residual(max_residual)
    max_iter = check_count(max_iter, "max_iter")
    B = UnitAtoms(problem, normalize)

    def solve(y: np.ndarray) -> Outcome:
        y = y.astype(B.dtype)
        y_norm = norm(y)
        if stop := problem.residual_stop(y_norm, y_norm, limit):
            return Outcome(np.zeros(0, np.intp), y[:0], y_norm, stop)
        b = y / y_norm
        support, ended = _iterate(step, B, b, k, limit / y_norm, max_iter)
        coef = B.to_coef(support, B.fit(support, b)[0], y_norm)
        residual_norm = B.residual_norm(support, coef, y)
        why = "max_iter" if not ended else "n_nonzero" if len(support) == k else "no_progress"
        stop = problem.residual_stop(residual_norm, y_norm, limit) or why
        return Outcome(support, coef, residual_norm, stop)

    return problem.solve_each(solve)


def _iterate(
    step: _Step, B: UnitAtoms, b: np.ndarray, k: int, sigma: float, max_iter: int
) -> tuple[np.ndarray, bool]:
    """Return the best iterate's support, and whether the method ended by itself."""
    best = now = _Iterate(np.zeros(0, np.intp), b[:0], b)
    seen = set()
    for n_done in range(max_iter):
        following = step(B, b, now, k)
        if following is None:
            return best.support, True
        now = following
        size = norm(now.residual)
        if not n_done or size < norm(best.residual):
            best = now
        # An iterate depends only on the atoms that it was fitted on, so a repeat is a cycle.
        if B.problem.residual_stop(size, 1.0, sigma) or (size, hash(now.support.tobytes())) in seen:
            return best.support, True
        seen.add((size, hash(now.support.tobytes())))
    return best.support, False
