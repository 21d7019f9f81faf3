"""Basis pursuit: the coefficients of least ℓ1 norm that explain the measurements."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.inputs._arrays import as_numbers, check_finite
from sparsecert.inputs._checks import EPS, check_amount, check_count
from sparsecert.messages._errors import phrase
from sparsecert.pursuit._atoms import norm
from sparsecert.pursuit._codes import NOISE
from sparsecert.pursuit._noise import noise_levels
from sparsecert.pursuit._omp import solve as solve_by_omp
from sparsecert.pursuit._options import check_options
from sparsecert.pursuit._problem import (
    RecoveryProblem,
    check_max_residual,
    check_problem,
    threads_for,
)
from sparsecert.pursuit._recovery import Outcome, Recovery
from sparsecert.pursuit._unit_atoms import UnitAtoms
from sparsecert.pursuit.l1._closing import GapCloser


def basis_pursuit(
    A: Any,
    y: Any,
    *,
    max_residual: float | Literal["auto"] | None = 0.0,
    weights: Any = None,
    normalize: bool | None = None,
    positive: bool = False,
    gap_tol: float | None = None,
    max_iter: int = 100,
    time_limit: float | None = None,
    column_norms: Any = None,
    n_threads: int | None = None,
    progress: bool = False,
    callback: Callable[[Recovery], bool | None] | None = None,
) -> Recovery:
    """Minimise Σ wⱼ|xⱼ| subject to ‖y − A x‖ ≤ ``max_residual``, with a bound on the optimum.

    Parameters
    ----------
    A : array, SciPy sparse array, linear operator or Dictionary, shape (m, n)
        The atoms, one a column. Real or complex.
    y : array of shape (m,) or (m, n_signals)
        The measurements.
    max_residual : float or "auto"
        The norm of the noise to allow, not its square. 0 asks for an exact fit. "auto" takes each
        signal's from the noise level that :func:`omp` estimates with no limit, or 0 if it has none.
    weights : array of shape (n,), optional
        The w, all positive.
    normalize : bool, optional
        Without ``weights``: True makes w the columns' norms, which minimises ‖x‖₁ for unit columns,
        and False makes it 1. By default True, except for an operator with no ``column_norms``. The
        coefficients are in A's own units either way.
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
        The threads that share a batch. By default, one for each core; for an operator, one.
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
        - "max_iter" or "no_progress": the gap did not close within the rounds, or within
          floating-point precision.
        - "time_limit" or "stopped" (by the callback): ``coef`` is the best point so far.
        - "infeasible": no x meets the limit. ``coef`` is then a least-squares fit.

        With ``max_residual="auto"``, each signal's limit was √m times its ``noise_level``.

    Notes
    -----
    It takes Chambolle and Pock's cheap steps, and Newton steps once those stall. The bound comes
    from a dual point that is checked against every column, with an allowance for rounding.

    Examples
    --------
    >>> import sparsecert as sc
    >>> result = sc.basis_pursuit([[1.0, 0.0, 0.6], [0.0, 1.0, 0.8]], [3.0, 4.0])
    >>> result.coef.round(12), result.stop, result.duality_gap < 1e-6
    (array([0., 0., 5.]), 'exact_fit', True)
    """
    threads = threads_for(A, n_threads)
    budget = Budget(time_limit=time_limit, n_threads=threads, progress=progress, callback=callback)
    problem = check_problem(A, y, column_norms, budget)
    automatic = isinstance(max_residual, str) and max_residual == "auto"
    limits: Any = None if automatic else check_max_residual(max_residual)
    if weights is not None:
        weights = _check_weights(weights, normalize, problem.atoms.shape[1])
    elif normalize is None:
        normalize = problem.atoms.has_free_norms
    positive = problem.check_positive(positive)
    max_iter = check_count(max_iter, "max_iter", 0)
    gap_tol = None if gap_tol is None else check_amount(gap_tol, "gap_tol")
    problem.atoms.check_adjoint()
    B = UnitAtoms(problem, bool(normalize), positive, weights)
    tolerance = (1e-6 if max(B.eps, problem.eps) == EPS else 1e-4) if gap_tol is None else gap_tol

    def solve(y: np.ndarray, limit: float) -> Outcome:
        y = y.astype(B.dtype)
        y_norm = norm(y)
        if stop := problem.residual_stop(y_norm, y_norm, limit):
            return Outcome(np.zeros(0, np.intp), y[:0], y_norm, stop, 0.0)
        outcome = GapCloser(B, y, limit, positive).run(tolerance, max_iter)
        met = problem.residual_stop(outcome.residual_norm, y_norm, limit)
        return outcome._replace(stop=met) if met and outcome.stop == "converged" else outcome

    evidence = None
    if automatic:
        limits, evidence = _estimate_noise(problem, bool(normalize), positive)
    return problem.result(problem.solve_each(solve, limits), evidence)


def _check_weights(weights: Any, normalize: bool | None, n: int) -> np.ndarray:
    """Return the weights, scaled by a power of two to at most 1."""
    if normalize:
        fault = "{normalize} would replace {weights} by the columns' norms; drop one of them."
        raise ValueError(phrase(fault, normalize=True))
    weights = as_numbers(weights, "weights", (1,), allow_complex=False).astype(np.float64)
    check_finite(weights, "weights")
    if len(weights) != n:
        fault = "{weights} has {} entries and {A} has {} columns; pass one for each column."
        raise ValueError(phrase(fault, len(weights), n))
    # With a weight of 0 the dual point would have to meet an equality, which rounding forbids.
    if not weights.min() > 1e-100 * weights.max():
        fault = (
            "{weights} has an entry that is negative, 0 or next to 0; for a coefficient that "
            "should be free, pass a small one, such as 1e-4 times the others."
        )
        raise ValueError(phrase(fault))
    return np.ldexp(weights, -np.frexp(weights.max())[1])


def _estimate_noise(
    problem: RecoveryProblem, normalize: bool, positive: bool
) -> tuple[np.ndarray, Any]:
    """Return the norm of each signal's noise as OMP estimates it, or 0, and the evidence for it."""
    budget, m = problem.budget.share(), len(problem.Y)
    budget.callback = None  # It follows basis pursuit's own steps.
    normalize |= problem.atoms.has_free_norms
    options = check_options(problem, None, None, normalize, positive=positive)
    codes = solve_by_omp(replace(problem, budget=budget), options)
    evidence = options.noise_evidence(codes, m)
    return np.where(codes.stop == NOISE, noise_levels(*evidence) * np.sqrt(m), 0), evidence
