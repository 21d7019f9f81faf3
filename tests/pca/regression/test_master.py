"""The master problem, and what happens when HiGHS fails."""

import itertools

import highspy
import numpy as np
import pytest

from sparsecert.branching._budget import Budget
from sparsecert.pca._regression._outer import solve_master

MASKS = np.array([np.isin(np.arange(9), each) for each in itertools.combinations(range(9), 3)])


def solve(cuts, visited=MASKS[:0], fixed=(), **limits):
    ceiling = 3 * cuts.max()
    return solve_master(
        cuts, visited, np.isin(np.arange(9), fixed), 3, ceiling, 0, Budget(**limits)
    )


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e12])
def test_bounds_the_unvisited_supports(scale, rng):
    cuts = scale * rng.uniform(size=(6, 9)) * rng.choice([1e-11, 1, 1, 1], size=(6, 9))
    ratings = np.where(MASKS[:, 4], (MASKS @ cuts.T).min(axis=1), 0)
    order = np.argsort(-ratings)
    bound, supports = solve(cuts, MASKS[order[:2]], fixed=[4])
    assert ratings[order[2]] <= bound <= ratings[order[2]] + 1e-5 * scale
    np.testing.assert_array_equal(supports[0], MASKS[order[2]])


@pytest.mark.parametrize("limit", [{"time_limit": 0}, {"node_limit": 1}])
def test_a_limit_leaves_a_valid_bound(limit, rng):
    cuts = rng.uniform(size=(30, 9))
    assert solve(cuts, **limit)[0] >= (MASKS @ cuts.T).min(axis=1).max()


def test_a_bound_that_is_low_by_the_solvers_tolerance_still_holds(rng, monkeypatch):
    def low_info(highs, true_info=highspy.Highs.getInfo):
        info = true_info(highs)
        info.mip_dual_bound += 1e-8
        return info

    monkeypatch.setattr(highspy.Highs, "getInfo", low_info)
    cuts = rng.uniform(size=(6, 9))
    assert solve(cuts)[0] >= (MASKS @ cuts.T).min(axis=1).max()


def false_info(highs, true_info=highspy.Highs.getInfo):
    info = true_info(highs)
    info.mip_dual_bound = 0.0
    return info


@pytest.mark.parametrize(
    ("method", "replacement"),
    [
        ("run", lambda highs: highspy.HighsStatus.kError),
        ("run", lambda highs: highspy.HighsStatus.kOk),
        ("addRows", lambda highs, *rows: highspy.HighsStatus.kError),
        ("getNumNz", lambda highs: 0),
        ("getModelStatus", lambda highs: highspy.HighsModelStatus.kInfeasible),
        ("getModelStatus", lambda highs: highspy.HighsModelStatus.kSolveError),
        ("getInfo", false_info),
    ],
)
def test_a_failure_is_an_error(method, replacement, rng, monkeypatch):
    monkeypatch.setattr(highspy.Highs, method, replacement)
    with pytest.raises(RuntimeError, match="HiGHS failed"):
        solve(rng.uniform(size=(6, 9)))
