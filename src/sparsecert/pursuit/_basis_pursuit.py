"""Basis pursuit: the coefficients of least ℓ1 norm that explain the measurements."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import scipy.sparse

from sparsecert._budget import Budget
from sparsecert._checks import EPS, check_amount, check_count
from sparsecert.pursuit._problem import check_max_residual, check_problem
from sparsecert.pursuit._recovery import Outcome, Recovery
from sparsecert.pursuit._unit_atoms import UnitAtoms, norm
from sparsecert.pursuit.l1._gap import Bracket
from sparsecert.pursuit.l1._newton import rounds

# Tuning: up to these sizes the simplex method is the fastest, and takes well under a second.
_SIMPLEX_ROWS = 256
_SIMPLEX_ENTRIES = 2**16


def basis_pursuit(
    A: Any,
    y: Any,
    *,
    max_residual: float | None = 0.0,
    normalize: bool = True,
    gap_tol: float | None = None,
    max_iter: int = 100,
    column_norms: Any = None,
    n_threads: int | None = None,
    progress: bool = False,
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
    gap_tol : float, optional
        The duality gap to reach. By default 1e-6, or 1e-4 in single precision.
    max_iter : int
        The most rounds of refinement for each signal. Most problems take fewer than 15.
    column_norms : float or array of shape (n,), optional
        The norms of the columns, if known. Finding an operator's takes min(m, n) products.
    n_threads : int, optional
        The threads that share a batch. By default, one for each core.
    progress : bool
        Show a long batch's progress on standard error.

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
        - "infeasible": y is farther than the limit from the span of the columns. ``coef`` is
          then a least-squares fit.

    Notes
    -----
    HiGHS solves small real exact problems, and Newton steps the others. The bound comes from a dual
    point that is checked against every column, with an allowance for rounding, so it holds
    whatever those solvers do.

    Examples
    --------
    >>> import sparsecert as sc
    >>> result = sc.basis_pursuit([[1.0, 0.0, 0.6], [0.0, 1.0, 0.8]], [3.0, 4.0])
    >>> result.coef.round(12), result.stop, result.duality_gap < 1e-6
    (array([0., 0., 5.]), 'exact_fit', True)
    """
    budget = Budget(time_limit=None, n_threads=n_threads, progress=progress)
    problem = check_problem(A, y, column_norms, budget)
    limit = check_max_residual(max_residual)
    max_iter = check_count(max_iter, "max_iter", 0)
    if gap_tol is not None:
        gap_tol = check_amount(gap_tol, "gap_tol")
    B = UnitAtoms(problem, normalize)
    tolerance = (1e-6 if max(B.eps, problem.eps) == EPS else 1e-4) if gap_tol is None else gap_tol

    def solve(y: np.ndarray) -> Outcome:
        y_norm = norm(y.astype(B.dtype))
        if stop := problem.residual_stop(y_norm, y_norm, limit):
            return Outcome(np.zeros(0, np.intp), y[:0], y_norm, stop, 0.0)
        bracket = Bracket(B, y, limit)
        stop = _close_gap(bracket, tolerance, max_iter)
        if stop == "converged":
            stop = problem.residual_stop(bracket.residual_norm, y_norm, limit) or stop
        return Outcome(bracket.support, bracket.coef, bracket.residual_norm, stop, bracket.gap)

    return problem.solve_each(solve)


def _close_gap(bracket: Bracket, gap_tol: float, max_iter: int) -> str:
    """Offer ever better points to ``bracket``, and return why that ended."""

    def verdict(x: np.ndarray, dual: np.ndarray, *, insist: bool = False) -> str | None:
        bracket.offer_dual(dual)
        # Making a point feasible is costly, so wait for one that might close the gap.
        distance = abs(np.abs(x) @ bracket.weights - bracket.bound)
        if insist or distance <= 10 * max(gap_tol, 1e-8) * bracket.bound:
            bracket.offer_primal(x)
        if bracket.gap <= gap_tol:
            return "converged"
        return "infeasible" if bracket.infeasible and math.isinf(bracket.value) else None

    for x, dual in _starts(bracket):
        if stop := verdict(x, dual, insist=not bracket.B.usable.any()):
            return stop
    pairs = rounds(bracket.B, bracket.b, bracket.sigma, bracket.weights, x, dual)
    n_rounds = 0
    for x, dual in islice(pairs, max_iter):
        n_rounds += 1
        # A point that stays far from the limit hints that nothing meets it: settle that first.
        far = n_rounds == 4 and norm(bracket.b - bracket.B.forward(x)) > bracket.sigma + 1e-3
        if stop := verdict(x, dual, insist=far):
            return stop
    return verdict(x, dual, insist=True) or ("max_iter" if n_rounds == max_iter else "no_progress")


def _starts(bracket: Bracket) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the simplex method's primal and dual points if it suits, and then a plain pair."""
    B, b, matrix = bracket.B, bracket.b, bracket.B.atoms.matrix
    linear = matrix is not None and B.dtype.kind == "f" and not bracket.sigma and B.usable.any()
    if linear and B.shape[0] <= _SIMPLEX_ROWS and matrix.size <= _SIMPLEX_ENTRIES:
        yield from _simplex(bracket)
    yield np.zeros(B.shape[1], B.dtype), b / (np.max(np.abs(B.adjoint(b)) * B.sizes) or 1)


def _simplex(bracket: Bracket) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the solution of the linear program in x⁺ and x⁻, if HiGHS finds one."""
    from sparsecert._highs import minimise

    B, b, kept = bracket.B, bracket.b, np.flatnonzero(bracket.B.usable)
    half = scipy.sparse.csc_array(B.atoms.matrix[:, kept])
    half.data /= np.repeat(B.norms[kept], np.diff(half.indptr))
    costs = np.tile(bracket.weights[kept], 2)
    lp = minimise(
        costs,
        scipy.sparse.hstack([half, -half]),
        rows=(b, b),
        columns=(np.zeros_like(costs), np.full_like(costs, np.inf)),
        primal_feasibility_tolerance=1e-10,
        simplex_iteration_limit=10 * len(b),
    )
    if lp is not None and lp.getModelStatus().name == "kOptimal":
        solution = lp.getSolution()
        positive, negative = np.reshape(solution.col_value, (2, -1))
        yield B.scatter(kept, positive - negative), np.array(solution.row_dual)
