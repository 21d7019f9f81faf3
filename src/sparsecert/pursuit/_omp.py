"""Orthogonal Matching Pursuit: its arguments, and the choice between its two forms."""

from typing import Any

import numpy as np

from sparsecert._budget import Budget
from sparsecert._inputs import is_dask
from sparsecert.pursuit._codes import Codes
from sparsecert.pursuit._dask import map_over_chunks, whole_signals
from sparsecert.pursuit._dictionary import Dictionary
from sparsecert.pursuit._problem import RecoveryProblem, check_problem
from sparsecert.pursuit._recovery import Recovery
from sparsecert.pursuit._rules import Rules
from sparsecert.pursuit.gram._form import prefers_gram, solve_by_gram
from sparsecert.pursuit.residual._form import solve_by_residuals


def omp(
    A: Any,
    y: Any,
    n_nonzero: int | None = None,
    *,
    max_residual: float | None = None,
    normalize: bool = True,
    positive: bool = False,
    observed: Any = None,
    keep_path: bool = False,
    column_norms: Any = None,
    n_threads: int | None = None,
    progress: bool = False,
) -> Recovery:
    """Find sparse x with A x ≈ y by Orthogonal Matching Pursuit.

    Each step takes the atom that correlates most with the residual, the first of them in a tie,
    and fits all the chosen atoms by least squares. Either limit stops it; with neither it runs
    until the fit is exact or no atom helps.

    Parameters
    ----------
    A : array, SciPy sparse array, linear operator or Dictionary, shape (m, n)
        The atoms, one a column, real or complex.
    y : array of shape (m,) or (m, n_signals)
        One signal, or one in each column. A Dask array is solved chunk by chunk on its scheduler.
    n_nonzero : int, optional
        The most atoms for a signal.
    max_residual : float, optional
        Stop a signal once ‖y − A x‖ is at most this. It is a norm, not its square.
    normalize : bool, default True
        Select by correlation with unit-norm columns. Coefficients are in A's own units either way.
    positive : bool, default False
        Select by signed correlation and fit by non-negative least squares. An atom whose
        coefficient falls to zero leaves the support.
    observed : Boolean array shaped like y, optional
        Each signal is solved on the rows of A where this is True. Elsewhere y may be NaN.
    keep_path : bool, default False
        Keep the coefficients after every step, for :meth:`Recovery.coef_path`.
    column_norms : float or array of shape (n,), optional
        The norms of an operator's columns, which otherwise cost min(m, n) products to find.
    n_threads : int, optional
        By default, all the cores that the process may use.
    progress : bool, default False
        Show the progress of a long batch on standard error.

    Returns
    -------
    Recovery
        In single precision if A and y both are. ``stop`` is the first that holds of "exact_fit"
        (a residual within 100 · eps · ‖y‖), "max_residual", "n_nonzero" and "no_progress".

    Examples
    --------
    >>> import sparsecert as sc
    >>> result = sc.omp([[1.0, 0.6], [0.0, 0.8]], [0.0, 1.0], 2)
    >>> result.coef, result.support, result.stop
    (array([-0.75,  1.25]), array([1, 0]), 'exact_fit')
    """
    budget = Budget(time_limit=None, n_threads=n_threads, progress=progress)
    lazy = is_dask(y) and y.ndim == 2
    if lazy:
        A, y = Dictionary(A, column_norms=column_norms), whole_signals(y)
        budget.n_threads = n_threads or 1  # The scheduler already runs a task on each core.
    # For a Dask array, a stand-in lets every argument be checked before any task runs.
    given = (np.broadcast_to(np.zeros((), y.dtype), y.shape), None) if lazy else (y, column_norms)
    problem = check_problem(A, *given, budget, finite=False)
    rules = problem.rules(n_nonzero, max_residual, normalize, positive, keep_path)
    if observed is not None:
        observed = observed if lazy and is_dask(observed) else np.asarray(observed)
        problem.check_observed(observed)
    if lazy:
        return problem.result(map_over_chunks(_solve, problem, A, y, rules, observed))
    return problem.result(_solve(problem, rules, observed))


def _solve(problem: RecoveryProblem, rules: Rules, observed: Any) -> Codes:
    """Check that the signals are finite, and run the form of OMP that is faster on them."""
    if observed is None and prefers_gram(problem, rules):
        return solve_by_gram(problem, rules)  # It checks as it goes.
    problem.check_finite(observed)
    return solve_by_residuals(problem, rules, observed)
