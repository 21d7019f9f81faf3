import numpy as np
import pytest

from sparsecert.branching._budget import Budget
from sparsecert.branching._resampling import resample


def draws(budget, select=lambda rows, part: rows, n_resamples=5, **options):
    return list(resample(select, 9, budget, n_resamples=n_resamples, random_state=0, **options))


def test_a_draw_is_half_of_the_rows_or_a_bootstrap_sample():
    halves, samples = draws(Budget()), draws(Budget(), bootstrap=True)
    assert [len(set(rows)) for rows in halves] == [5] * 5
    assert [len(rows) for rows in samples] == [9] * 5
    assert any(len(set(rows)) < 9 for rows in samples)
    assert len({tuple(rows) for rows in halves}) > 1
    np.testing.assert_array_equal(halves, np.sort(draws(Budget())))


def test_passes_over_the_data_count_towards_the_time_limit(clock):
    def select(rows, part):
        with part.paused():
            clock.now += 0.125
        return part.seconds

    with pytest.warns(UserWarning, match="Only 8 of the 20,000 resamples.*time_limit"):
        allowed = draws(Budget(time_limit=1), select, 20_000)
    assert allowed == [0.01] * 8  # A hundredth each, and not a twenty-thousandth.


def test_searches_that_use_all_their_time_are_all_done(clock):
    def select(rows, part):
        clock.now += (seconds := part.seconds_left)
        return seconds

    assert draws(Budget(time_limit=10), select) == [2] * 5


def test_a_node_limit_is_shared_and_ends_no_draws():
    def select(rows, part):
        part.spend(part.max_nodes)
        return part.max_nodes

    assert draws(Budget(node_limit=10, time_limit=None), select) == [2] * 5
    assert draws(Budget(node_limit=0), select) == [0] * 5
