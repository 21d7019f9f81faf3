"""Basis pursuit: the coefficients of least ℓ1 norm that explain the measurements."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.inputs._checks import EPS, check_amount, check_count
from sparsecert.pursuit._atoms import norm
from sparsecert.pursuit._problem import check_max_residual, check_problem
from sparsecert.pursuit._recovery import Outcome, Recovery
from sparsecert.pursuit._unit_atoms import UnitAtoms
from sparsecert.pursuit.l1._closing import GapCloser
from sparsecert.pursuit.l1._gap import Bracket


def basis_pursuit(
    A: Any,
    y: Any,
    *,
    max_residual: float | None = 0.0,
    normalize: bool = True,
    positive: bool = False,
    gap_tol: float | None = None,
    max_iter: int = 100,
    time_limit: float | None = None,
    column_norms: Any = None,
    n_threads: int | None = None,
    progress: bool = False,
    callback: Callable[[Recovery], bool | None] | None = None,
) -> Recovery:
    """Minimise ‖x‖₁ subject to ‖y − A x‖ ≤ ``max_residual``, and prove how near the optimum x is.

    Parameters
    ----------
    A : array, SciPy sparse array, linear operator or Dictionary, shape (m, n)
        The atoms, one a column. Real or complex.
    y : array of shape (m,) or (m, n_signals)
        The measurements.
    max_residual : float
        The norm of the noise to allow, not its square. 0 asks for an exact fit.
    normalize : bool
        Weigh each coefficient by its column's norm, which minimises ‖x‖₁ for unit columns.
        False minimises the plain ‖x‖₁. The coefficients are in A's own units either way.
    positive : bool
        Allow no negative coefficient. A and y must be real.
    gap_tol : float, optional
        The duality gap to reach. By default 1e-6, or 1e-4 in single precision.
    max_iter : int
        The most rounds of Newton steps for each signal. Most problems take fewer than 15.
    time_limit : float, optional
        The seconds for the whole call. Signals that it leaves no time for get no atoms.
    column_norms : float or array of shape (n,), optional
        The norms of the columns, if known. ``normalize`` needs them, and finding an operator's
        takes min(m, n) products.
    n_threads : int, optional
        The threads that share a batch. By default, one for each core.
    progress : bool
        Show the progress of a long call on standard error.
    callback : callable, optional
        Is given one signal's ``Recovery`` so far, every few steps. Return True to end the call.

    Returns
    -------
    Recovery
        Its ``support`` is sorted. No x within the limit has an objective below
        ``1 - duality_gap`` times that of ``coef``; the gap is infinite if ``coef`` misses the
        limit. ``stop`` is one of:

        - "exact_fit" or "max_residual": solved, with ``duality_gap <= gap_tol``.
        - "converged": the same, but the terms of ``A @ coef`` cancel so much that their rounding
          alone leaves ``residual_norm`` above the limit.
        - "max_iter" or "no_progress": the rounds, or the digits, ran out before the gap closed.
        - "time_limit" or "stopped" (by the callback): ``coef`` is the best point so far.
        - "infeasible": no x meets the limit. ``coef`` is then a least-squares fit.

    Notes
    -----
    HiGHS solves small real exact problems. The others take Chambolle and Pock's cheap steps, and
    Newton steps once those stall. The bound comes from a dual point that is checked against every
    column, with an allowance for rounding, so it holds whatever those solvers do.

    Examples
    --------
    >>> import sparsecert as sc
    >>> result = sc.basis_pursuit([[1.0, 0.0, 0.6], [0.0, 1.0, 0.8]], [3.0, 4.0])
    >>> result.coef.round(12), result.stop, result.duality_gap < 1e-6
    (array([0., 0., 5.]), 'exact_fit', True)
    """
    budget = Budget(
        time_limit=time_limit, n_threads=n_threads, progress=progress, callback=callback
    )
    problem = check_problem(A, y, column_norms, budget)
    limit = check_max_residual(max_residual)
    positive = problem.check_positive(positive)
    max_iter = check_count(max_iter, "max_iter", 0)
    if gap_tol is not None:
        gap_tol = check_amount(gap_tol, "gap_tol")
    problem.atoms.check_adjoint()
    B = UnitAtoms(problem, normalize, positive)
    tolerance = (1e-6 if max(B.eps, problem.eps) == EPS else 1e-4) if gap_tol is None else gap_tol

    def solve(y: np.ndarray) -> Outcome:
        y = y.astype(B.dtype)
        y_norm = norm(y)
        if stop := problem.residual_stop(y_norm, y_norm, limit):
            return Outcome(np.zeros(0, np.intp), y[:0], y_norm, stop, 0.0)
        outcome = GapCloser(Bracket(B, y, limit, positive), tolerance, max_iter).run()
        met = problem.residual_stop(outcome.residual_norm, y_norm, limit)
        return outcome._replace(stop=met) if met and outcome.stop == "converged" else outcome

    return problem.solve_each(solve)
