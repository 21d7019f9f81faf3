"""Simultaneous OMP, for signals that share a support."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.inputs._factors import number_labels
from sparsecert.pursuit._options import check_options
from sparsecert.pursuit._problem import check_problem, threads_for
from sparsecert.pursuit._recovery import Recovery
from sparsecert.pursuit.residual._shared import solve_groups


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
