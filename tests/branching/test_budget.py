import pytest

from sparsecert.branching._budget import Budget
from sparsecert.runtime._compiler import compiling


def test_a_pause_holds_every_share_and_nests(clock):
    budget = Budget(time_limit=10)
    clock.now += 2
    half = budget.share(0.5)
    with budget.paused():
        clock.now += 50
        with half.paused():
            clock.now += 50
        clock.now += 50
    clock.now += 1
    assert (budget.seconds_left, half.seconds_left) == (7, 3)
    clock.now += 3
    assert (budget.stop, half.stop) == (None, "time_limit")


def test_nodes_and_cancelling_reach_the_whole_call():
    budget = Budget(node_limit=10)
    part = budget.share(0.5)
    part.spend(5)
    assert (part.stop, budget.nodes_left) == ("node_limit", 5)
    part.cancel()
    assert budget.share().stop == "stopped"


def test_compiling_costs_no_time(clock):
    budget = Budget(time_limit=10)
    with compiling():
        clock.now += 50
    clock.now += 1
    assert budget.seconds_left == pytest.approx(9)
