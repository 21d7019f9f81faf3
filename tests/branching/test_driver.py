"""The shared loop, on a solver whose course is known."""

import pytest

from sparsecert.branching._budget import Budget
from sparsecert.branching._driver import Solver, closing_level


class Halving(Solver):
    """Each step halves the gap above -1, down to ``floor``."""

    value, rounding, typical = -1.0, 0.0, 1.0

    def __init__(self, floor=0.0):
        self.gap, self.floor = 0.5, floor

    @property
    def bound(self):
        return self.value + self.gap

    def is_open(self, gap_tol):
        return self.gap > self.floor and self.bound > closing_level(self.value, 0.0, gap_tol)

    def step(self, budget, pool):
        self.gap /= 2
        budget.spend(1)


@pytest.mark.parametrize(
    ("floor", "limits", "status", "n_nodes"),
    [
        (0.0, {"gap_tol": 0.1}, "optimal", 3),
        (0.0, {"node_limit": 2}, "node_limit", 2),
        (0.0, {"time_limit": 0}, "time_limit", 0),
        (0.0, {"callback": lambda now: now.gap < 0.3}, "stopped", 1),
        (0.1, {}, "precision", 3),
    ],
)
def test_a_minimiser_ends_with_the_right_status(floor, limits, status, n_nodes):
    found = Halving(floor).certify(Budget(**limits), "residual", sign=-1)
    assert (found.status, found.n_nodes) == (status, n_nodes)
    assert (found.value, found.bound) == (1, 1 - 0.5 ** (n_nodes + 1))
    assert len(found.history) == n_nodes + 1


@pytest.mark.parametrize(
    ("difference", "rounding", "status"),
    [(1e-12, 2e-12, "optimal"), (3e-12, 2e-12, "precision"), (1e-3, 1.0, "precision")],
)
def test_only_a_small_difference_passes_for_rounding(difference, rounding, status):
    solver = Halving(floor=1.0)
    solver.gap, solver.rounding = difference, rounding
    found = solver.certify(Budget(gap_tol=0), "test")
    assert (found.status, found.gap == 0) == (status, status == "optimal")


def test_a_large_allowance_cannot_hide_a_gap_in_a_small_objective():
    solver = Halving(floor=1.0)
    solver.value, solver.typical, solver.gap, solver.rounding = 1e-6, 1e-6, 1e-9, 1.0
    assert solver.certify(Budget(), "test").status == "precision"
