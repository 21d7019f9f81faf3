"""Subspace pursuit and CoSaMP: add many atoms, fit, and keep the k largest."""

from collections.abc import Callable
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
    return _recover(_subspace_step, problem, n_nonzero, max_residual, normalize, max_iter)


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
    return _recover(_cosamp_step, problem, n_nonzero, max_residual, normalize, max_iter)


class _Iterate(NamedTuple):
    """Coefficients of B's columns for the unit vector b."""

    support: np.ndarray
    values: np.ndarray
    residual: np.ndarray


_Step = Callable[[UnitAtoms, np.ndarray, _Iterate, int], _Iterate | None]


def _subspace_step(B: UnitAtoms, b: np.ndarray, now: _Iterate, k: int) -> _Iterate | None:
    """Return the next iterate, or None if it is no better."""
    new = _refit(B, b, _add_and_prune(B, b, now, k, k))
    return new if norm(new.residual) < norm(now.residual) else None


def _cosamp_step(B: UnitAtoms, b: np.ndarray, now: _Iterate, k: int) -> _Iterate:
    return _add_and_prune(B, b, now, 2 * k, k)


def _add_and_prune(B: UnitAtoms, b: np.ndarray, now: _Iterate, n_added: int, k: int) -> _Iterate:
    """Fit b on the support and the best new atoms, and keep the k largest terms."""
    eps = B.problem.eps
    scores = np.abs(B.adjoint(now.residual))
    scores *= B.sizes * (B.usable & (scores > 4 * eps))
    merged = np.union1d(now.support, largest(scores, n_added, eps))
    start = _Iterate(merged, B.scatter(now.support, now.values)[merged], now.residual)
    values = _refit(B, b, start).values
    kept = largest(np.abs(values) / B.sizes[merged] * (np.abs(values) > 8 * eps), k, eps)
    support, values = merged[kept], values[kept]
    return _Iterate(support, values, b - B.forward(B.scatter(support, values)))


def _refit(B: UnitAtoms, b: np.ndarray, start: _Iterate, *, fully: bool = False) -> _Iterate:
    """Fit b on the same atoms: afresh by a factorisation, or else by steps from ``start``."""
    max_steps = None if fully else _steps_per_fit(B)
    if B.can_factorise(len(start.support), max_steps):
        return _Iterate(start.support, *B.fit(start.support, b))
    change, residual = B.fit(start.support, start.residual, goal=B.eps, max_steps=max_steps)
    return _Iterate(start.support, start.values + change, residual)


def _steps_per_fit(B: UnitAtoms) -> int:
    return max(_LEAST_STEPS, _FIT_WORK // B.shape[1])


def _recover(
    step: _Step,
    problem: RecoveryProblem,
    n_nonzero: int,
    max_residual: float | None,
    normalize: bool,
    max_iter: int,
) -> Recovery:
    k = problem.check_n_nonzero(n_nonzero)
    max_residual = check_max_residual(max_residual)
    max_iter = check_count(max_iter, "max_iter")
    B = UnitAtoms(problem, normalize)

    def solve(y: np.ndarray, limit: float) -> Outcome:
        y = y.astype(B.dtype)
        y_norm = norm(y)
        if stop := problem.residual_stop(y_norm, y_norm, limit):
            return Outcome(np.zeros(0, np.intp), y[:0], y_norm, stop)
        return _Pursuit(B, y, limit).run(step, k, max_iter)

    return problem.result(problem.solve_each(solve, max_residual))


class _Pursuit:
    """The iterations on one signal, and the best of their iterates."""

    def __init__(self, B: UnitAtoms, y: np.ndarray, limit: float) -> None:
        self._B, self._y, self._y_norm, self._limit = B, y, norm(y), limit
        self._b = y / self._y_norm
        self._empty = self._best = _Iterate(np.zeros(0, np.intp), y[:0], self._b)

    def run(self, step: _Step, k: int, max_iter: int) -> Outcome:
        try:
            settled = self._iterate(step, k, max_iter)
            fit = _refit(self._B, self._b, self._best, fully=True)
        except Halt as halt:
            return self._so_far(halt.stop)
        # A fit that ended early can leave atoms which the full one finds to be only rounding.
        needed = np.abs(fit.values) > 8 * self._B.problem.eps
        fit = _Iterate(fit.support[needed], fit.values[needed], fit.residual)
        why = "n_nonzero" if len(fit.support) == k else "no_progress"
        return self._outcome(fit, why if settled else "max_iter")

    def _iterate(self, step: _Step, k: int, max_iter: int) -> bool:
        """Return whether the method ended by itself."""
        B, problem, now, seen = self._B, self._B.problem, self._empty, set()
        patience = max_iter if B.can_factorise(3 * k, _steps_per_fit(B)) else _PATIENCE
        for n_done in range(max_iter):
            if (following := step(B, self._b, now, k)) is None:
                return True
            now, size = following, norm(following.residual)
            if not n_done or size < norm(self._best.residual):
                self._best, best_at = now, n_done
            note = f"iteration {n_done + 1}, residual {size * self._y_norm:.4g}"
            if stop := problem.report(note, self._so_far):
                raise Halt(stop)
            # An iterate depends only on the atoms that it was fitted on, so a repeat is a cycle.
            state = f"{size:.6e}", hash(now.support.tobytes())
            met = problem.residual_stop(size, 1.0, self._limit / self._y_norm)
            if met or state in seen or n_done - best_at == patience:
                return True
            seen.add(state)
        return False

    def _so_far(self, why: str = "stopped") -> Outcome:
        """Until it is fitted again, CoSaMP's best iterate can be worse than no atoms."""
        return self._outcome(self._best if norm(self._best.residual) < 1 else self._empty, why)

    def _outcome(self, found: _Iterate, why: str) -> Outcome:
        B = self._B
        coef = B.to_coef(found.support, found.values, self._y_norm)
        residual_norm = B.residual_norm(found.support, coef, self._y)
        stop = B.problem.residual_stop(residual_norm, self._y_norm, self._limit) or why
        return Outcome(found.support, coef, residual_norm, stop)
