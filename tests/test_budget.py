import pytest

from sparsecert._budget import Budget, track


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


@pytest.mark.parametrize(
    ("value", "bound", "gap", "status"),
    [(3, 4, 0.25, "precision"), (-3, -4, 0.25, "precision"), (0, 1e-15, 0, "optimal")],
)
def test_gap_and_status(value, bound, gap, status):
    with track("test", Budget(), typical=1.0) as tracker:
        tracker.update(value, bound, rounding=1e-14)
    certificate = tracker.certificate()
    assert (certificate.gap, certificate.status) == (gap, status)
    assert (certificate.lower, certificate.upper) == (min(value, bound), max(value, bound))
