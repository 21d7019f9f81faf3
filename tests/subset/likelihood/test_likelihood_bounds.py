"""The likelihoods' bounds against enumeration, from poor starts and after early stops."""

import numpy as np
import pytest

from tests.subset.likelihood.oracles import (
    DESIGNS,
    assert_level_is_proved,
    assert_sound,
    draw,
    forced,
)

FAMILIES = pytest.mark.parametrize("family", ["binomial", "poisson"])


@FAMILIES
@pytest.mark.parametrize("design", DESIGNS)
def test_every_design_is_proved_from_a_poor_start(design, family, rng):
    X, y = draw(rng, design, family, 30, 6)
    with forced(poor=True):
        for goal in (3, 5, "aic"):
            result = assert_sound(X, y, goal, family, max_nonzero=6, n_threads=1)
            assert result.certificate.status == "optimal"


@FAMILIES
@pytest.mark.parametrize("goal", [3, "aic", "ebic"])
@pytest.mark.parametrize("design", ["plain", "dummies", "integers", "close", "pure_level"])
def test_the_tree_reports_every_support_below_a_level(design, goal, family, rng):
    """The signal is weak, so the quadratic model closes most nodes."""
    X, y = draw(rng, design, family, 150, 7, signal=0.3)
    found = assert_level_is_proved(X, y, goal, family, 4, max_nonzero=7)
    assert len(found) < 16


@FAMILIES
@pytest.mark.parametrize("goal", [2, 3, "aic", "bic"])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_perspective_bound_on_wide_blocks(intercept, goal, family, rng):
    X, y = draw(rng, "plain", family, 10, 13)
    options = {"blocks": [0, 0, *range(1, 11), 1], "fit_intercept": intercept, "max_nonzero": 3}
    for ridge, rank in ((0.5, 0), (8.0, 3)):
        found = assert_level_is_proved(X, y, goal, family, rank, ridge=ridge, **options)
        assert len(found) < 12


@FAMILIES
@pytest.mark.parametrize("node_limit", [0, 1, 3, 10])
@pytest.mark.parametrize("ridge", [0.0, 5.0])
def test_an_early_stop_brackets_the_optimum(ridge, node_limit, family, rng):
    X, y = draw(rng, "correlated", family, 50, 8)
    with forced(poor=True):
        result = assert_sound(X, y, 4, family, ridge=ridge, node_limit=node_limit, n_threads=1)
    assert result.certificate.n_nodes <= node_limit
    assert (result.certificate.bound > 0) == (node_limit > 0)


@FAMILIES
@pytest.mark.parametrize("goal", [3, "aic", "ebic"])
def test_options_together(goal, family, rng):
    X, y = draw(rng, "dummies", family, 60, 10)
    options = {
        "blocks": [0, 0, 0, 1, 1, 1, 2, 3, 4, 5],
        "sample_weight": rng.integers(0, 4, 60) * 0.7,
        "include": [6],
        "exclude": [9],
        "max_nonzero": 4,
        "n_best": 3,
    }
    for more in ({}, {"fit_intercept": False}, {"ridge": 2.0, "scale": True}):
        with forced(poor=True):
            result = assert_sound(X, y, goal, family, **options, **more)
        assert result.certificate.status == "optimal"
        assert len(result.runners_up) == 2
        assert result.runners_up_bound == pytest.approx(result.runners_up[-1].value, rel=1e-5)


def test_wide_data_with_no_ridge_are_enumerated(rng):
    X, y = draw(rng, "plain", "poisson", 16, 20)
    with forced(poor=True):
        assert assert_sound(X, y, 2, "poisson").certificate.status == "optimal"


def test_only_exact_copies_are_merged(rng):
    """Columns 0 and 1 hold the same values in another order, and so have the same spread."""
    X = rng.integers(2, size=(64, 4)).astype(float)
    X[:, 0] = np.arange(64) < 16
    X[:, 1], X[:, 2] = X[::-1, 0], 1 - X[::-1, 0]
    y = rng.poisson(1 + 9 * X[:, 1]).astype(float)
    with forced(poor=True):
        for k in (1, 4):
            assert assert_sound(X, y, k, "poisson").certificate.status == "optimal"


@pytest.mark.parametrize("shift", [1e14, 1.7e15])
@pytest.mark.parametrize("goal", [2, "bic"])
def test_a_coarse_column_never_stands_for_its_fine_copy(goal, shift, rng):
    """Column 0 is column 1 plus a constant, but within its own rounding of column 2."""
    flags, hidden = rng.integers(2, size=60), rng.normal(size=60)
    X = np.column_stack([shift + flags, flags, flags + hidden / 100, rng.normal(size=(60, 2))])
    y = 1.0 * (3 * hidden > rng.logistic(size=60))
    with forced(poor=True):
        assert assert_sound(X, y, goal, "binomial", max_nonzero=2).support.tolist() == [1, 2]


def test_a_block_of_every_level_pays_for_its_rank_alone(rng):
    X, y = draw(rng, "dummies", "poisson", 60, 8)
    assert_level_is_proved(
        X, y, "bic", "poisson", 9, blocks=[0, 0, 0, 1, 1, 1, 2, 3], max_nonzero=4
    )
