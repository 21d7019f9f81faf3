"""Orthogonal Matching Pursuit, plain and simultaneous: its arguments, and the choice of form."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.inputs._arrays import is_dask
from sparsecert.inputs._factors import number_labels
from sparsecert.pursuit._atoms._matrix import DenseAtoms, StackedAtoms
from sparsecert.pursuit._codes import Codes
from sparsecert.pursuit._dask import check_lazy_problem, map_over_chunks
from sparsecert.pursuit._options import Options, check_options
from sparsecert.pursuit._problem import RecoveryProblem, check_problem, threads_for
from sparsecert.pursuit._recovery import Recovery
from sparsecert.pursuit.gram._form import prefers_gram, solve_by_gram
from sparsecert.pursuit.residual._form import solve_all
from sparsecert.pursuit.residual._shared import solve_groups
from sparsecert.pursuit.residual._small import is_small, solve_small, solve_stack


def omp(
    A: Any,
    y: Any,
    n_nonzero: Any = None,
    *,
    max_residual: Any = None,
    normalize: bool = True,
    positive: bool = False,
    observed: Any = None,
    keep_path: bool = False,
    column_norms: Any = None,
    n_threads: int | None = None,
    progress: bool = False,
    blocks: Any = None,
    time_limit: float | None = None,
    callback: Callable[[Recovery], bool | None] | None = None,
) -> Recovery:
    """Find sparse x with A x ≈ y by Orthogonal Matching Pursuit.

    Each step takes the atom that correlates most with the residual, the first of them in a tie,
    and fits all the chosen atoms by least squares. Either limit stops it. With neither, it returns
    the fit of the last step that explains more than white noise would, such as one that makes
    the fit exact. With fewer than 16 samples it cannot tell, and runs to an exact fit.

    Parameters
    ----------
    A : array, SciPy sparse array, linear operator or Dictionary, shape (m, n)
        The atoms, one a column, real or complex. A stack of shape (n_signals, m, n) gives each
        signal its own matrix.
    y : array of shape (m,) or (m, n_signals)
        One signal, or one in each column. A Dask array is solved chunk by chunk on its scheduler.
    n_nonzero : int or array of shape (n_signals,), optional
        The most atoms for a signal, or the most blocks if there are ``blocks``.
    max_residual : float or array of shape (n_signals,), optional
        Stop a signal once ‖y − A x‖ is at most this, within rounding (4 · eps · ‖y‖). It is a
        norm, not its square. 0 asks for an exact fit, noise included.
    normalize : bool, default True
        Select by correlation with unit-norm columns. Coefficients are in A's own units either way.
    positive : bool, default False
        Select by signed correlation and fit by non-negative least squares. An atom whose
        coefficient falls to zero leaves the support.
    observed : Boolean array shaped like y, or of shape (m,) for all signals, optional
        Each signal is solved on the rows of A where this is True. Elsewhere y may be NaN.
    keep_path : bool, default False
        Keep the coefficients after every step, for :meth:`Recovery.coef_path`.
    column_norms : float or array of shape (n,), optional
        The norms of an operator's columns, which otherwise cost min(m, n) products to find.
    n_threads : int, optional
        By default, all the cores that the process may use; for an operator, one.
    progress : bool, default False
        Show the progress of a long call on standard error.
    blocks : array of shape (n,), optional
        A label for each atom. A step takes all the atoms of one label: those whose correlations
        have the largest Euclidean norm. It leaves out any that depend on the atoms before them.
    time_limit : float, optional
        Seconds for the whole call. After that each signal keeps the fit that it has, if any.
    callback : callable, optional
        Gets one signal's :class:`Recovery` after each of its steps, and returns True to end the
        call. The signals are then solved one by one, in order.

    Returns
    -------
    Recovery
        In single precision if A and y both are. ``stop`` is the first that holds of "exact_fit"
        (a residual within 100 · eps · ‖y‖), "max_residual", "n_nonzero", "noise" and
        "no_progress"; or "time_limit" or "stopped" for a signal that was cut short. With no limit,
        ``noise_level`` estimates the noise's standard deviation.

    Examples
    --------
    >>> import sparsecert as sc
    >>> result = sc.omp([[1.0, 0.6], [0.0, 0.8]], [0.0, 1.0], 2)
    >>> result.coef, result.support, result.stop
    (array([-0.75,  1.25]), array([1, 0]), 'exact_fit')
    """
    threads = threads_for(A, n_threads)
    budget = Budget(time_limit=time_limit, n_threads=threads, progress=progress, callback=callback)
    lazy = is_dask(y) and y.ndim == 2 and len(getattr(A, "shape", ())) != 3
    if lazy:
        problem, A, y = check_lazy_problem(A, y, column_norms, budget, n_threads)
    else:  # Each form checks the signals as it reads them.
        problem = check_problem(A, y, column_norms, budget, finite=False, stacks=True)
        observed = None if observed is None else np.asarray(observed)
    options = check_options(
        problem,
        n_nonzero,
        max_residual,
        normalize,
        positive=positive,
        keep_path=keep_path,
        observed=observed,
        blocks=blocks,
    )
    codes = map_over_chunks(solve, problem, options, A, y) if lazy else solve(problem, options)
    return problem.result(codes, options.noise_evidence(codes, len(problem.Y)))


def solve(problem: RecoveryProblem, options: Options) -> Codes:
    """Run the form of OMP that is fastest on this problem."""
    atoms = problem.atoms
    if isinstance(atoms, StackedAtoms):
        return solve_stack(problem, options, atoms)
    ordinary = options.is_plain and problem.budget.callback is None and not problem.stop
    if ordinary and isinstance(atoms, DenseAtoms):
        if options.observed is not None:
            problem.atoms = atoms.masked(options.observed)
        if is_small(problem, options):
            return solve_small(problem, options)
        if prefers_gram(problem, options):
            return solve_by_gram(problem, options)
    return solve_all(problem, options)


def simultaneous_omp(
    A: Any,
    Y: Any,
    n_nonzero: int | None = None,
    *,
    max_residual: Any = None,
    normalize: bool = True,
    groups: Any = None,
    column_norms: Any = None,
    n_threads: int | None = None,
    progress: bool = False,
    time_limit: float | None = None,
    callback: Callable[[Recovery], bool | None] | None = None,
) -> Recovery:
    """Find X with few non-zero rows and A X ≈ Y: one support for all the signals.

    Each step takes the atom whose correlations with the residuals have the largest Euclidean
    norm, and fits every signal on the chosen atoms by least squares. With neither limit it stops
    at the noise, by the test that :func:`omp` uses.

    Parameters
    ----------
    A : array, SciPy sparse array, linear operator or Dictionary, shape (m, n)
        The atoms, one a column, real or complex.
    Y : array of shape (m, n_signals)
        One signal in each column.
    n_nonzero : int, optional
        The most atoms in a support.
    max_residual : float or array of shape (n_signals,), optional
        Stop once the residual norm of every signal that shares the support is at most this. 0
        asks for an exact fit.
    normalize : bool, default True
        Select by correlation with unit-norm columns. Coefficients are in A's own units either way.
    groups : array of shape (n_signals,), optional
        A label for each signal. Signals with the same label share a support. By default all do.
    column_norms : float or array of shape (n,), optional
        The norms of an operator's columns, which otherwise cost min(m, n) products to find.
    n_threads : int, optional
        By default, all the cores that the process may use; for an operator, one.
    progress : bool, default False
        Show the progress of a long call on standard error.
    time_limit : float, optional
        Seconds for the whole call. After that each group keeps the fit that it has, if any.
    callback : callable, optional
        Gets a group's :class:`Recovery` after each of its steps, and returns True to end the call.

    Returns
    -------
    Recovery
        With a support, a residual norm and a stop for each signal, and with no limit a noise level.

    Examples
    --------
    >>> import numpy as np, sparsecert as sc
    >>> Y = [[3.0, 0.0], [2.5, 2.5], [0.0, 1.0]]
    >>> sc.simultaneous_omp(np.eye(3), Y, 1).coef
    array([[0. , 0. ],
           [2.5, 2.5],
           [0. , 0. ]])
    """
    threads = threads_for(A, n_threads)
    budget = Budget(time_limit=time_limit, n_threads=threads, progress=progress, callback=callback)
    problem = check_problem(A, Y, column_norms, budget, "Y", finite=False)
    k = None if n_nonzero is None else problem.check_n_nonzero(n_nonzero)
    options = check_options(problem, k, max_residual, normalize)
    labels = np.zeros(problem.n_signals, np.intp)
    if groups is not None:
        labels = number_labels(groups, "groups", problem.n_signals, "signals")
    codes = solve_groups(problem, options, labels)
    return problem.result(codes, options.noise_evidence(codes, len(problem.Y)))
