"""Subspace pursuit and CoSaMP: add many atoms, fit, and keep the k largest."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.inputs._checks import check_count
from sparsecert.pursuit._atoms import norm
from sparsecert.pursuit._problem import (
    RecoveryProblem,
    check_max_residual,
    check_problem,
    threads_for,
)
from sparsecert.pursuit._recovery import Outcome, Recovery
from sparsecert.pursuit._unit_atoms import Halt, UnitAtoms, largest

# Tuning: a fit that is too large to factorise resumes from the last, so it may end early: after
# this many coefficients times steps, and no fewer steps than the second number.
_FIT_WORK = 2**21
_LEAST_STEPS = 16
# Tuning: such fits never repeat exactly, so this many iterations with no better iterate end them.
_PATIENCE = 10


def subspace_pursuit(
    A: Any,
    y: Any,
    n_nonzero: int,
    *,
    max_residual: float | None = None,
    normalize: bool = True,
    max_iter: int = 100,
    time_limit: float | None = None,
    column_norms: Any = None,
    n_threads: int | None = None,
    progress: bool = False,
    callback: Callable[[Recovery], bool | None] | None = None,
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
    time_limit : float, optional
        The seconds for the whole call. Signals that it leaves no time for get no atoms.
    column_norms : float or array of shape (n,), optional
        The norms of the columns, if known. ``normalize`` needs them, and finding an operator's
        takes min(m, n) products.
    n_threads : int, optional
        The threads that share a batch. By default, one for each core; for an operator, one.
    progress : bool
        Show the progress of a long call on standard error.
    callback : callable, optional
        Is given one signal's ``Recovery`` so far, at each iteration. Return True to end the call.

    Returns
    -------
    Recovery
        The least-squares fit on the best support found, which is sorted. ``stop`` is the first
        that holds of "exact_fit", "max_residual", "max_iter", "n_nonzero" (settled on k atoms)
        and "no_progress" (settled on fewer). After "time_limit", or "stopped" by the callback, the
        result is the best iterate as it stood.

    Examples
    --------
    >>> import numpy as np, sparsecert as sc
    >>> result = sc.subspace_pursuit(np.eye(3), [3.0, 0.5, 2.0], 2)
    >>> result.support, result.residual_norm, result.stop
    (array([0, 2]), 0.5, 'n_nonzero')
    """
    threads = threads_for(A, n_threads)
    budget = Budget(time_limit=time_limit, n_threads=threads, progress=progress, callback=callback)
    problem = check_problem(A, y, column_norms, budget)
    return _recover(problem, n_nonzero, max_residual, normalize, max_iter, is_cosamp=False)


def cosamp(
    A: Any,
    y: Any,
    n_nonzero: int,
    *,
    max_residual: float | None = None,
    normalize: bool = True,
    max_iter: int = 100,
    time_limit: float | None = None,
    column_norms: Any = None,
    n_threads: int | None = None,
    progress: bool = False,
    callback: Callable[[Recovery], bool | None] | None = None,
) -> Recovery:
    """Recover k-sparse coefficients by Needell and Tropp's CoSaMP.

    Each iteration adds the 2k atoms that correlate most with the residual, fits y and keeps the k
    largest coefficients. The residual can rise, so it goes on until a set of atoms comes round
    again, or, where its fits are iterative, until ten iterations bring no better iterate. It
    returns the least-squares fit on the support of its best one. The method is meant for 3k ≤ m.

    Parameters
    ----------
    A : array, SciPy sparse array, linear operator or Dictionary, shape (m, n)
        The atoms, one a column. Real or complex.
    y : array of shape (m,) or (m, n_signals)
        The measurements.
    n_nonzero : int
        k, the most atoms for each signal.
    max_residual : float, optional
        Stop as soon as the residual's norm, not its square, is at most this.
    normalize : bool
        Compare correlations and coefficients as if the columns had unit norm. The coefficients
        are returned in A's own units either way.
    max_iter : int
        The most iterations for each signal.
    time_limit : float, optional
        The seconds for the whole call. Signals that it leaves no time for get no atoms.
    column_norms : float or array of shape (n,), optional
        The norms of the columns, if known. ``normalize`` needs them, and finding an operator's
        takes min(m, n) products.
    n_threads : int, optional
        The threads that share a batch. By default, one for each core; for an operator, one.
    progress : bool
        Show the progress of a long call on standard error.
    callback : callable, optional
        Is given one signal's ``Recovery`` so far, at each iteration. Return True to end the call.

    Returns
    -------
    Recovery
        The least-squares fit on the best support found, which is sorted. ``stop`` is the first
        that holds of "exact_fit", "max_residual", "max_iter", "n_nonzero" (settled on k atoms)
        and "no_progress" (settled on fewer). After "time_limit", or "stopped" by the callback, the
        result is the best iterate as it stood.

    Examples
    --------
    >>> import numpy as np, sparsecert as sc
    >>> A = sc.datasets.gaussian_matrix(40, 100, random_state=0)
    >>> y, coef = sc.datasets.sparse_signals(A, 4, random_state=0)
    >>> result = sc.cosamp(A, y, 4)
    >>> result.stop, bool(np.allclose(result.coef, coef))
    ('exact_fit', True)
    """
    threads = threads_for(A, n_threads)
    budget = Budget(time_limit=time_limit, n_threads=threads, progress=progress, callback=callback)
    problem = check_problem(A, y, column_norms, budget)
    return _recover(problem, n_nonzero, max_residual, normalize, max_iter, is_cosamp=True)


def _recover(
    problem: RecoveryProblem, k: int, limit: Any, normalize: bool, max_iter: int, is_cosamp: bool
) -> Recovery:
    k, limit = problem.check_n_nonzero(k), check_max_residual(limit)
    max_iter = check_count(max_iter, "max_iter")
    solve = partial(_pursue, UnitAtoms(problem, normalize), k, max_iter, is_cosamp)
    return problem.result(problem.solve_each(solve, limit))


class _Iterate(NamedTuple):
    """Coefficients of B's columns for the unit vector b."""

    support: np.ndarray
    values: np.ndarray
    residual: np.ndarray


def _pursue(
    B: UnitAtoms, k: int, max_iter: int, is_cosamp: bool, y: np.ndarray, limit: float
) -> Outcome:
    """Iterate on one signal, and return the fit on the support of the best iterate."""
    problem, y = B.problem, y.astype(B.dtype)
    y_norm = norm(y)
    if stop := problem.residual_stop(y_norm, y_norm, limit):
        return Outcome(np.zeros(0, np.intp), y[:0], y_norm, stop)
    b, seen, best_at = y / y_norm, set(), 0
    best = now = _Iterate(np.zeros(0, np.intp), y[:0], b)
    max_steps = max(_LEAST_STEPS, _FIT_WORK // B.shape[1])
    patience = max_iter if B.can_factorise(3 * k, max_steps) else _PATIENCE

    def outcome(why: str = "stopped") -> Outcome:
        # Until it is fitted again, CoSaMP's best iterate can be worse than no atoms.
        kept = slice(0 if norm(best.residual) > norm(b) else None)
        support, coef = best.support[kept], B.to_coef(best.support, best.values, y_norm)[kept]
        size = B.residual_norm(support, coef, y)
        return Outcome(support, coef, size, problem.residual_stop(size, y_norm, limit) or why)

    try:
        for n_done in range(max_iter):
            now = _add_and_prune(B, b, now, 2 * k if is_cosamp else k, k, max_steps)
            now = now if is_cosamp else _refit(B, b, now, max_steps)
            if (size := norm(now.residual)) < norm(best.residual) or (is_cosamp and not n_done):
                best, best_at = now, n_done
            elif not is_cosamp:
                break
            note = f"iteration {n_done + 1}, residual {size * y_norm:.4g}"
            if stop := problem.report(note, outcome):
                return outcome(stop)
            # An iterate depends only on the atoms that it was fitted on, so a repeat is a cycle.
            state = f"{size:.6e}", hash(now.support.tobytes())
            met = problem.residual_stop(size, 1.0, limit / y_norm)
            if met or state in seen or n_done - best_at == patience:
                break
            seen.add(state)
        support, values, residual = _refit(B, b, best, None)
    except Halt as halt:
        return outcome(halt.stop)
    # A fit that ended early can leave atoms which the full one finds to be only rounding.
    needed = np.abs(values) > 8 * problem.eps
    best = _Iterate(support[needed], values[needed], residual)
    why = "n_nonzero" if len(best.support) == k else "no_progress"
    return outcome("max_iter" if len(seen) == max_iter else why)


def _add_and_prune(
    B: UnitAtoms, b: np.ndarray, now: _Iterate, n_added: int, k: int, max_steps: int
) -> _Iterate:
    """Fit b on the support and the best new atoms, and keep the k largest terms."""
    eps, scores = B.problem.eps, np.abs(B.adjoint(now.residual))
    scores *= B.sizes * (B.usable & (scores > 4 * eps))
    merged = np.union1d(now.support, largest(scores, n_added, eps))
    start = _Iterate(merged, B.scatter(now.support, now.values)[merged], now.residual)
    values = _refit(B, b, start, max_steps).values
    kept = largest(np.abs(values) / B.sizes[merged] * (np.abs(values) > 8 * eps), k, eps)
    support, values = merged[kept], values[kept]
    return _Iterate(support, values, b - B.forward(B.scatter(support, values)))


def _refit(B: UnitAtoms, b: np.ndarray, start: _Iterate, max_steps: int | None) -> _Iterate:
    """Fit b on the same atoms: afresh by a factorisation, or else by steps from ``start``."""
    if B.can_factorise(len(start.support), max_steps):
        return _Iterate(start.support, *B.fit(start.support, b))
    change, residual = B.fit(start.support, start.residual, goal=B.eps, max_steps=max_steps)
    return _Iterate(start.support, start.values + change, residual)
