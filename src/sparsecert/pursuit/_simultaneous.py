"""Simultaneous OMP, for signals that share a support."""

from typing import Any

import numpy as np

from sparsecert._budget import Budget
from sparsecert._errors import phrase
from sparsecert._memory import require_memory
from sparsecert._threads import even_share
from sparsecert.pursuit._atoms import DenseAtoms
from sparsecert.pursuit._codes import Codes
from sparsecert.pursuit._problem import check_problem
from sparsecert.pursuit._recovery import Recovery
from sparsecert.pursuit._rules import likely_steps, wide
from sparsecert.pursuit.residual._form import block_size, solve_block
from sparsecert.pursuit.residual._matching import single_precision_screen
from sparsecert.pursuit.residual._shared_bulk import solve_in_bulk

# Tuning: entries of the residuals and correlations of the groups that advance together, so that a
# step's product with A has many rows, and of a group that is large enough to be solved alone.
_BLOCK_ENTRIES, _ALONE_ENTRIES = 2**21, 2**18


def simultaneous_omp(
    A: Any,
    Y: Any,
    n_nonzero: int | None = None,
    *,
    max_residual: float | None = None,
    normalize: bool = True,
    groups: Any = None,
    column_norms: Any = None,
    n_threads: int | None = None,
    progress: bool = False,
) -> Recovery:
    """Find X with few non-zero rows and A X ≈ Y: one support for all the signals.

    Each step takes the atom whose correlations with the residuals have the largest Euclidean
    norm, and fits every signal on the chosen atoms by least squares.

    Parameters
    ----------
    A : array, SciPy sparse array, linear operator or Dictionary, shape (m, n)
        The atoms, one a column, real or complex.
    Y : array of shape (m, n_signals)
        One signal in each column.
    n_nonzero : int, optional
        The most atoms in a support.
    max_residual : float, optional
        Stop once the residual norm of every signal that shares the support is at most this.
    groups : array of shape (n_signals,), optional
        A label for each signal. Signals with the same label share a support. By default all do.
    normalize, column_norms, n_threads, progress
        As for :func:`omp`.

    Returns
    -------
    Recovery
        With a support, a residual norm and a stop for each signal.

    Examples
    --------
    >>> import numpy as np, sparsecert as sc
    >>> Y = [[3.0, 0.0], [2.5, 2.5], [0.0, 1.0]]
    >>> sc.simultaneous_omp(np.eye(3), Y, 1).coef
    array([[0. , 0. ],
           [2.5, 2.5],
           [0. , 0. ]])
    """
    budget = Budget(time_limit=None, n_threads=n_threads, progress=progress)
    problem = check_problem(A, Y, column_norms, budget, "Y")
    rules = problem.rules(n_nonzero, max_residual, normalize, False, False)
    m, n_signals = problem.Y.shape
    order, sizes = _sorted_by_group(groups, n_signals)
    dtype, largest = wide(problem.dtype), int(sizes.max())
    n = problem.atoms.shape[1]
    require_memory(largest * (3 * m + n) * dtype.itemsize, "Y's correlations", "pass fewer signals")
    # The closest calls between atoms are settled in double precision, whatever the caller's.
    problem.atoms = problem.atoms.for_signals(dtype)
    n_products = n_signals + len(sizes) * likely_steps(rules, (m, n))
    screen = single_precision_screen(problem.atoms, n_products)
    starts, entries = np.append(0, np.cumsum(sizes)), largest * (m + n)
    alone = len(sizes) == 1 or entries > _ALONE_ENTRIES
    most = 1 if alone else min(_BLOCK_ENTRIES // entries, block_size(problem, rules))
    size = even_share(len(sizes), most, budget.n_threads)

    def solve(first: int) -> Codes:
        ends = starts[first : first + size + 1]
        columns = order[ends[0] : ends[-1]]
        if alone and isinstance(problem.atoms, DenseAtoms):
            rows = problem.Y.T if len(sizes) == 1 else problem.Y.T[columns]
            if codes := solve_in_bulk(problem, rules, rows, screen or problem.atoms):
                return codes
        return solve_block(problem, rules, columns, screen=screen, starts=ends - ends[0])

    codes = problem.run(solve, range(0, len(sizes), size))
    in_order = (np.diff(order) > 0).all()
    return problem.result(codes if in_order else codes.take(np.argsort(order)))


def _sorted_by_group(groups: Any, n_signals: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the signals in order of their groups, and the size of each group."""
    if groups is None:
        return np.arange(n_signals), np.array([n_signals])
    labels = np.asarray(groups)
    if labels.shape != (n_signals,):
        fault = "{groups} has shape {}; pass one label for each of {} signals."
        raise ValueError(phrase(fault, labels.shape, n_signals))
    if (labels != labels).any():
        raise ValueError(phrase("{groups} contains NaN; give every signal a label."))
    return np.argsort(labels, kind="stable"), np.unique(labels, return_counts=True)[1]
