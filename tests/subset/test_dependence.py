"""Dependent columns: only an exact dependence lets some columns stand in for another."""

import numpy as np
import pytest

import sparsecert as sc
from sparsecert.branching._budget import Budget
from sparsecert.subset._prepare import prepare
from sparsecert.subset.squares import _dependence, _observations
from sparsecert.subset.squares._dependence import exact_relation
from sparsecert.subset.squares._refit import refit
from sparsecert.subset.squares._weak import LevelTest, _LevelNode
from tests.subset.oracles import assert_sound, draw, forced


def _timestamp_between_two_columns(rng, n, p, k):
    """Column 0 is within its own rounding of columns 1 and 2, whose difference explains y."""
    X, hidden = rng.standard_normal((n, p)), rng.standard_normal(n)
    X[:, 0], X[:, 2] = 1.7e12 + X[:, 1], X[:, 1] + 5e-4 * hidden
    return X, hidden + 3 * X[:, 3 : k + 1].sum(axis=1) + 0.1 * rng.standard_normal(n)


def test_a_timestamp_stands_in_for_no_column_of_wide_data(rng):
    X, y = _timestamp_between_two_columns(rng, 400, 600, 5)
    found = sc.best_subset(X, y, 5, time_limit=None, node_limit=3000)
    assert (found.support.tolist(), found.certificate.status) == ([1, 2, 3, 4, 5], "optimal")


@pytest.mark.parametrize("bound", ["tree", "level", "dominance"])
@pytest.mark.parametrize("include", [[], [0]])
def test_a_timestamp_stands_in_for_no_column_in_any_bound(bound, include, rng):
    X, y = _timestamp_between_two_columns(rng, 20, 7, 3)
    for order in (np.arange(7), np.array([0, 6, 5, 4, 3, 2, 1])):
        with forced(bound):
            found = assert_sound(X[:, order], y, 3 + len(include), include=include)
        assert {1, 2, 3} <= set(order[found.support])


@pytest.mark.parametrize("bound", ["tree", "level"])
def test_the_optimum_never_worsens_as_k_grows(bound, rng):
    e = rng.integers(20, size=50)
    X = np.column_stack(
        [1.7e15 + e, e + 0.4 * rng.standard_normal(50), rng.standard_normal((50, 4))]
    )
    y = e + 0.01 * rng.standard_normal(50)
    for p, include in ((3, []), (6, []), (6, [0, 1])):
        with forced(bound):
            path = [sc.best_subset(X[:, :p], y, k, include=include) for k in range(2, p + 1)]
        assert {each.certificate.status for each in path} == {"optimal"}
        assert (np.diff([0.01, *(each.residual for each in path)]) < 1e-8).all()


@pytest.mark.parametrize("is_exact", [False, True])
def test_a_copy_is_dropped_only_if_it_is_exact_and_the_coarser(is_exact, rng):
    """When the pair 0, 1 is cut out, some node must keep the optimum, which has one of them."""
    e, (hidden, other, noise) = rng.integers(20, size=20), rng.standard_normal((3, 20))
    if is_exact:  # Only the finer copy is independent of column 2, and their difference explains y.
        X, y = np.column_stack([1.7e15 + e, e, e + 0.01 * hidden]), hidden + 0.1 * noise
    else:
        X, y = np.column_stack([1.7e15 + e, e + 0.1 * hidden, other]), e + other + 0.01 * noise
    search = prepare(X, y).begin(2, Budget())
    proof, nothing = LevelTest(search.incumbent, 2), np.arange(0)
    children = proof._cut_out(_LevelNode(nothing, nothing), np.arange(2))
    best = set(search.incumbent.supports[0])
    assert best == ({1, 2} if is_exact else {0, 2})
    assert any(best >= {*child.taken} and not best & {*child.out} for child in children)
    assert len(children) == 2 - is_exact


@pytest.mark.parametrize("bound", ["tree", "level"])
def test_rounded_dependences_are_proved(bound, rng):
    for design, k in 3 * [("timestamps", 3), ("timestamps", 5), ("totals", 4)]:
        with forced(bound):
            assert_sound(*draw(rng, design, 14, 7, 0.1), k)


def test_supports_above_the_rank_are_proved_by_their_independent_parts(rng):
    X, y = rng.standard_normal((20, 3)) @ rng.standard_normal((3, 9)), rng.standard_normal(20)
    for include in ([], [2]):
        found = assert_sound(X, y, 7, include=include)
        assert (found.certificate.status, len(found.support)) == ("optimal", 7)
    assert len(assert_sound(X[:, :5], y, 4, n_best=2).runners_up[0].support) == 4


def test_the_rank_leaves_room_for_included_columns_and_for_each_target_s_signs(rng):
    X = rng.standard_normal((20, 2)) @ rng.standard_normal((2, 7))
    X[:, :2] = 0
    assert_sound(X, X[:, 2:].sum(axis=1) + rng.standard_normal(20), 6, include=[0, 1])
    levels = np.eye(3)[np.arange(30) % 3]
    assert_sound(levels, levels + 0.01 * rng.standard_normal((30, 3)), 3, positive=True)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_each_independent_part_of_a_node_is_searched(order, rng):
    """Only beside the coarse column do the last two make enough of a difference."""
    x, noise = rng.standard_normal(30), rng.standard_normal((30, 7))
    X = np.column_stack([np.column_stack([1e10 + x, x])[:, order], noise[:, 1:]])
    y = (1e10 + x - 1e10) + 3e-8 * noise[:, 0] + 1e-7 * noise[:, 5:].sum(axis=1)
    with forced("tree"):
        assert assert_sound(X, y, 4, include=[0, 1]).support.tolist() == [0, 1, 6, 7]


def test_parts_that_are_too_many_to_fit_prove_nothing(rng, monkeypatch):
    monkeypatch.setattr(_dependence, "_MOST_SETS", 1)
    X, y = _timestamp_between_two_columns(rng, 20, 6, 2)
    assert refit(prepare(X, y).objective.regression, np.arange(3)).bound == 0
    with forced("tree"):
        assert_sound(X, y, 4, include=[0, 1], start=[0, 1, 3, 4])


def test_many_sets_of_standardised_dummies_keep_the_full_fit(rng):
    X = np.column_stack([np.eye(3)[rng.integers(3, size=300)] for _ in range(12)])
    y = X[:, ::3] @ np.arange(12) + rng.standard_normal(300)
    found = sc.best_subset((X - X.mean(axis=0)) / X.std(axis=0), y, 24, node_limit=50)
    assert found.certificate.status == "optimal"


def test_a_relation_is_exact_or_unproved(rng):
    X = rng.integers(-9, 10, (12, 3)).astype(float)
    rows = np.column_stack([X, 3 * X[:, 0] - X[:, 2] / 4 + 2**40])
    assert exact_relation(rows, has_intercept=True) == [0, 2, 3]
    assert exact_relation(rows * (1 + 2j), has_intercept=True) == [0, 2, 3]
    assert exact_relation(rows, has_intercept=False) == []
    assert exact_relation(rows, has_intercept=True, sum_to_one=True) == []
    assert exact_relation(rows + 1j * np.eye(12, 4), has_intercept=True) == []
    rows[5, 3] = np.nextafter(rows[5, 3], 0)
    assert exact_relation(rows, has_intercept=True) == []


def test_a_relation_is_checked_on_every_sample_that_counts(rng, monkeypatch):
    monkeypatch.setattr(_observations, "_DISTINCT_BYTES", 1000)
    X, weights = np.tile(rng.integers(5, size=(3000, 1)), 3) * 1.0, np.ones(3000)
    X[-1, 2], weights[-1] = 1e-13, 0

    def prove(X, members, **options):
        regression = prepare(X, X[:, 0], **options).objective.regression
        return regression.prove_circuit(np.array(members))

    assert (prove(X, [0, 1]), prove(X, [0, 2])) == ((0, 1), ())
    assert prove(X, [0, 2], sample_weight=weights) == (0, 2)
    many = rng.standard_normal((3000, 1)) * [1, 1, 2]
    assert (prove(many, [0, 1]), prove(many, [0, 2])) == ((0, 1), ())


@pytest.mark.parametrize("shifts", [(0, 1.7e12), (1.7e12, 0), (1.7e12, 1.7e12)])
@pytest.mark.parametrize("sum_to_one", [False, True])
def test_one_heavy_sample_makes_no_column_constant(shifts, sum_to_one, rng):
    X, weights = rng.standard_normal((30, 6)), np.append(1e9, np.ones(29))
    y = X[:, 3:5].mean(axis=1) + 0.1 * rng.standard_normal(30)
    options = {"sample_weight": weights, "sum_to_one": sum_to_one}
    found = assert_sound(X + shifts[0], y + shifts[1], 2, **options)
    assert (found.support.tolist(), found.certificate.status) == ([3, 4], "optimal")


def test_weights_that_sum_to_one_exist_among_columns_that_are_all_rounding(rng):
    X, y = 1e16 + 2 * rng.integers(2, size=(9, 4)), rng.standard_normal(9)
    assert sc.best_subset(X, y, 2, sum_to_one=True).coef.sum() == pytest.approx(1)


@pytest.mark.parametrize("blocks", [None, [0, *range(33)]])
def test_several_rounded_totals_are_proved_in_few_nodes(blocks, rng):
    X = rng.standard_normal((100, 30))
    totals = X[:, 2:14].reshape(100, 4, 3).sum(axis=2)
    y = X[:, 20:].sum(axis=1) + rng.standard_normal(100)
    found = sc.best_subset(np.hstack([X, totals]), y, 7, blocks=blocks, node_limit=50_000)
    assert found.certificate.status == "optimal"
