"""The master problem (6) on HiGHS: the support that the cuts so far rate highest."""

import math
from typing import NamedTuple

import highspy
import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.messages._errors import phrase
from sparsecert.runtime._highs import minimise

# Proof: the margin, 200 times the tolerance that HiGHS keeps to, is added to its bound. It is also
# the least coefficient that HiGHS is given, since dropping a smaller one would strengthen a cut.
# Both are relative to the ceiling.
_TOLERANCE, _MARGIN = 1e-9, 2e-7
_Status = highspy.HighsModelStatus
_LIMITS = (_Status.kTimeLimit, _Status.kSolutionLimit)


class Proposal(NamedTuple):
    """A bound on the unvisited supports, and the best of them that were met, as masks."""

    bound: float
    supports: list[np.ndarray]


def solve_master(
    cuts: np.ndarray,
    visited: np.ndarray,
    fixed: np.ndarray,
    k: int,
    ceiling: float,
    gap: float,
    budget: Budget,
) -> Proposal:
    """Maximise η ≤ ``ceiling`` with η ≤ cᵀz for each cut, over k-subsets z that hold ``fixed``.

    At a row of the mask ``visited`` η is 0, so the problem always has a solution, and any status
    but success or a limit is a failure. ``gap`` is how far above the optimum the bound may end.
    """
    n = cuts.shape[1]
    weights = np.clip(cuts / ceiling, _MARGIN, 1)
    A = np.block(
        [
            [-weights, np.ones((len(cuts), 1))],
            [visited, np.ones((len(visited), 1))],
            [np.ones((1, n)), np.zeros((1, 1))],
        ]
    )
    lower = np.append(np.full(len(A) - 1, -np.inf), k)
    upper = np.append(np.zeros(len(cuts)), np.full(len(visited) + 1, k))
    highs = minimise(
        np.append(np.zeros(n), -1.0),
        A,
        rows=(lower, upper),
        columns=(np.append(fixed, 0.0), np.ones(n + 1)),
        n_integer=n,
        time_limit=budget.seconds_left,
        mip_max_nodes=int(min(budget.nodes_left, 2**30)),
        mip_rel_gap=0.0,
        mip_abs_gap=gap / ceiling,
        mip_feasibility_tolerance=_TOLERANCE,
        primal_feasibility_tolerance=_TOLERANCE,
        dual_feasibility_tolerance=_TOLERANCE,
        mip_improving_solution_save=True,
    )
    if highs is None or highs.getNumNz() != np.count_nonzero(A):
        raise _failure("it returned an error, or changed the model")
    status, info = highs.getModelStatus(), highs.getInfo()
    if status != _Status.kOptimal and status not in _LIMITS:
        raise _failure(f"its status is {highs.modelStatusToString(status)!r}")
    budget.spend(max(1, info.mip_node_count))
    solutions = [saved.col_value for saved in highs.getSavedMipSolutions()]
    if info.primal_solution_status == highspy.kSolutionStatusFeasible:
        solutions.append(highs.getSolution().col_value)
    supports = [np.array(solution[:n]) > 0.5 for solution in reversed(solutions)]
    if status == _Status.kOptimal and not supports:
        raise _failure("it gave no solution")
    if not supports or not math.isfinite(info.mip_dual_bound):
        return Proposal(ceiling, supports)
    bound = _MARGIN - info.mip_dual_bound
    if not (visited == supports[0]).all(axis=1).any() and (
        bound < min(1.0, (weights @ supports[0]).min())
    ):
        raise _failure("its bound lies below its own solution")
    return Proposal(bound * ceiling, supports)


def _failure(reason: str) -> RuntimeError:
    fault = "HiGHS failed on the master problem: {}; use {solver}."
    return RuntimeError(phrase(fault, reason, solver="branch_and_bound"))
