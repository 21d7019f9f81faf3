"""Blocks of columns and criteria under least squares, against enumeration and from poor starts."""

import numpy as np
import pytest

import sparsecert as sc
from sparsecert.branching._budget import Budget
from sparsecert.branching._nodes import FREE, TAKEN
from sparsecert.subset._prepare import prepare
from sparsecert.subset.squares._refit import refit
from sparsecert.subset.squares._tree import SubsetTree, TreeRoot
from sparsecert.subset.squares.kernels._descend import descend
from sparsecert.subset.squares.kernels._node import allocate
from tests.soak.exact import WIDE, subsets
from tests.subset.oracles import (
    assert_criterion_sound,
    assert_sound,
    draw,
    enumerate_residuals,
    factors,
    forced,
)

CRITERIA = ["aic", "bic", "ebic"]


def _proved(X, y, goal, bound="tree", **options):
    with forced(bound):
        found = (assert_criterion_sound if goal in CRITERIA else assert_sound)(
            X, y, goal, **options
        )
    assert found.certificate.status == "optimal"
    return found


def _near_ties(rng, gains, widths, n=40):
    """Return orthogonal blocks of correlated columns with given gains, and a residual of 1."""
    basis = np.linalg.qr(np.column_stack([np.ones(n), rng.standard_normal((n, sum(widths) + 1))]))[
        0
    ]
    blocks = np.repeat(np.arange(len(widths)), widths)
    mix = np.eye(len(blocks)) + 0.6 * np.equal.outer(blocks, blocks) * rng.random(
        (len(blocks),) * 2
    )
    y = basis[:, 1:-1] @ np.sqrt(np.divide(gains, widths))[blocks] + basis[:, -1]
    return basis[:, 1:-1] @ mix, y, blocks


@pytest.mark.parametrize("k", [1, 2, 3, 4])
def test_near_ties_between_blocks_are_told_apart(k, rng):
    X, y, blocks = _near_ties(rng, 1 + 1e-4 * np.arange(5), [1, 3, 1, 2, 3])
    assert {*blocks[_proved(X, y, k, blocks=blocks).support]} == {*range(5 - k, 5)}


@pytest.mark.parametrize("widths", [[1, 2, 1, 3, 2], [1] * 5])
@pytest.mark.parametrize("margin", [-1e-3, 1e-3])
def test_blocks_that_barely_pay_for_their_coefficients_are_told_apart(widths, margin, rng):
    """Leaving any one out multiplies the residual by about what AIC charges for it."""
    gains = np.expm1(2 * np.array(widths) / 40 * (1 + margin))
    X, y, blocks = _near_ties(rng, gains, widths)
    for start in ([], np.flatnonzero(blocks < 4)):
        _proved(X, y, "aic", blocks=blocks, start=start)


def test_leaving_blocks_out_gives_the_fit_and_the_inverse_of_the_rest(rng):
    X, y = draw(rng, "correlated", 30, 12)
    search = prepare(X, y, blocks=np.arange(12) // 2).begin(3, Budget())
    root, regression = TreeRoot(search.incumbent), search.incumbent.regression
    layout = root.layout._replace(levels=np.full((4, 1), 0.999 * search.incumbent.best.residual))
    path, nodes = allocate(root.frame, layout), np.empty((2, 40, len(root.state)), np.int8)
    descend(root.frame, layout, path, root.state, *nodes, 10**9, 10**9)
    is_kept = path.states[0, :6] == FREE
    kept = root.order[np.repeat(is_kept, 2)]
    full = refit(regression, np.sort(kept)).residual
    assert len(kept) < 12
    assert path.cost.residuals[0] == pytest.approx(full)
    inverse = np.linalg.inv(regression.matrix.block(kept))
    np.testing.assert_allclose(path.cost.pairs[0, is_kept], inverse.diagonal(1)[::2], rtol=1e-6)


def test_the_best_blocks_are_found_from_the_runner_up(rng):
    for k in (2, 3, 3, 3):
        X, y, blocks = factors(rng, 16, 5, noise=3.0, most_columns=11)
        truth = enumerate_residuals(X, y, k, blocks=blocks)
        worse = [s for s in truth if truth[s] > 1.00001 * min(truth.values())] or truth
        _proved(X, y, k, blocks=blocks, start=min(worse, key=truth.get))


@pytest.mark.parametrize(
    "options",
    [
        {"ridge": 3.0, "scale": True, "sample_weight": np.arange(24) % 3},
        {"fit_intercept": False, "include": [0]},
        {"n_best": 4, "exclude": [1]},
    ],
    ids=lambda options: "-".join(options),
)
def test_each_option_is_proved_with_factors(options, rng):
    X, y, blocks = factors(rng, 24, 5)
    for goal in (3, *CRITERIA):
        _proved(X, y, goal, blocks=blocks, **options)


def test_blocks_take_several_targets(rng):
    X, Y, blocks = factors(rng, 20, 4, n_targets=3)
    for goal in (2, "bic"):
        _proved(X, Y, goal, blocks=blocks)


def test_excluding_the_only_block_leaves_the_others_in_any_order(rng):
    X, y = draw(rng, "gaussian", 20, 6)
    assert_sound(X, y, 2, blocks=[3, 1, 2, 0, 0, 4], exclude=[3])


@pytest.mark.parametrize("name", CRITERIA)
def test_a_nested_factor_is_charged_only_for_its_new_levels(name, rng):
    """The coarse factor has two levels of its own, and the others are sums of the fine one's."""
    fine = np.arange(60) % 6
    coarse = np.where((fine == 0) & (np.arange(60) < 30), 3, fine // 2)
    X = np.column_stack([np.eye(6)[fine][:, 1:], np.eye(4)[coarse][:, 1:], rng.random(60)])
    noise = rng.standard_normal(60)
    for effect in (0.5, 0.8):
        y = 4 * (fine % 2) + effect * (coarse == 3) + 0.5 * noise
        _proved(X, y, name, blocks=[0] * 5 + [1] * 3 + [2], start=[0])


def test_a_factor_that_adds_no_level_is_not_chosen(rng):
    fine = np.arange(40) % 4
    X = np.column_stack([fine // 2, np.eye(4)[fine][:, 1:], np.zeros(40), rng.random(40)])
    y = np.array([0, 3, 9, 20])[fine] + rng.standard_normal(40)
    found = _proved(X, y, "bic", blocks=[0, 1, 1, 1, 2, 3], start=range(5), n_best=2)
    assert found.support.tolist() == [1, 2, 3]
    assert found.runners_up[0].support == (1, 2, 3, 5)


def test_full_sets_of_dummies_in_blocks_keep_their_costs(rng):
    X = np.column_stack([np.eye(3)[rng.integers(3, size=400)] for _ in range(24)])
    y = X[:, :36:3].sum(axis=1) + 0.5 * rng.standard_normal(400)
    found = sc.best_subset(X, y, 12, blocks=np.arange(72) // 3, node_limit=100)
    assert (found.support.tolist(), found.certificate.status) == ([*range(36)], "optimal")


def test_blocks_with_rounded_dependences_are_proved(rng):
    for design in ("timestamps", "totals"):
        X, y = draw(rng, design, 20, 7, noise=0.1)
        for goal in (3, "bic"):
            _proved(X, y, goal, blocks=[0, 0, 1, 2, 2, 3, 4])


@pytest.mark.parametrize("bound", ["tree", "level", "dominance", "perspective"])
def test_each_bound_serves_a_criterion(bound, rng):
    for name, options in zip(CRITERIA, [{}, {"include": [1], "n_best": 3}, {}], strict=True):
        _proved(*draw(rng, "gaussian", 16, 5, 2.0), name, bound, ridge=2.0, **options)


@pytest.mark.parametrize("constraint", ["positive", "sum_to_one"])
def test_a_criterion_counts_only_free_coefficients(constraint, rng):
    for include in ([], [0, 1]):
        X, y = draw(rng, "gaussian", 20, 6, 3.0)
        _proved(X, y, "aic", "tree", include=include, **{constraint: True})


@pytest.mark.parametrize("blocks", [None, [0, 0, 1, 2, 2, 3, 4]])
@pytest.mark.parametrize("noise", [0.0, 1e-7])
def test_an_exact_or_nearly_exact_fit_takes_no_spare_variable(blocks, noise, rng):
    X = rng.standard_normal((200, 7))
    y = X[:, [2, 5]] @ [3.0, -1.0] + noise * rng.standard_normal(200)
    found = _proved(X, y, "ebic", blocks=blocks)
    assert found.support.tolist() == [2, 5]


@pytest.mark.parametrize("goal", [3, "bic"])
def test_an_early_stop_leaves_a_valid_bound_that_rises(goal, rng):
    X, y = draw(rng, "gaussian", 60, 9, noise=3.0)
    check, blocks = (
        assert_sound if goal == 3 else assert_criterion_sound,
        [0, 0, 1, 2, 2, 3, 4, 5, 6],
    )
    with forced("tree", ladder=True):
        stops = [check(X, y, goal, blocks=blocks, node_limit=n).certificate for n in (0, 3, 60)]
    assert stops[1].status == "node_limit"
    assert stops[0].bound < stops[1].bound < stops[2].bound


def test_the_gap_of_a_criterion_ignores_the_units_of_y(rng):
    X, y = draw(rng, "gaussian", 80, 30, noise=5.0, n_targets=2)
    plain, tiny = (sc.best_subset(X, c * y, "aic", node_limit=3).certificate for c in (1, 2.0**-40))
    assert 0.01 < tiny.gap == pytest.approx(plain.gap)
    assert plain.gap == pytest.approx((plain.value - plain.bound) / 160)


def test_wide_data_are_proved_up_to_max_nonzero(rng):
    X = rng.standard_normal((60, 300))
    found = sc.best_subset(
        X, X[:, 7] - X[:, 90] + 0.3 * rng.standard_normal(60), "ebic", max_nonzero=3
    )
    assert (found.support.tolist(), found.certificate.status) == ([7, 90], "optimal")


@pytest.mark.parametrize("name", CRITERIA)
@pytest.mark.parametrize("unit", [1e-3, 1e20])
def test_the_table_of_levels_covers_every_larger_support(name, unit, rng):
    """The extended BIC charges less for all 40 variables than for 39."""
    X, y = draw(rng, "gaussian", 400, 41)
    problem = prepare(X, unit * y, include=[0], blocks=[*range(40), 39])
    incumbent = problem.begin(name, Budget(time_limit=0)).incumbent
    table, value = incumbent.levels(0.9, range(1, 41)), incumbent.value_of(0.9, 1, 1)
    for k, c in [(1, 1), (1, 5), (20, 22), (37, 37), (38, 38), (38, 39), (39, 39), (40, 40)]:
        larger = [(j, d) for j in range(k, 41) for d in range(c + j - k, 42)]
        needed = max(incumbent.residual_at(value, d, j) for j, d in larger)
        assert needed <= table[k, c] <= needed * 1.02


def test_a_criterion_is_rounded_down_in_a_bound(rng):
    """Its two terms cancel here, so its error is far above the rounding of the value."""
    incumbent = prepare(*draw(rng, "gaussian", 5000, 2)).begin("aic", Budget()).incumbent
    for loss in (5000 * np.exp(-6 / 5000 + 1e-9 * rng.standard_normal(50))).tolist():
        value = incumbent.goal.value(loss, 2, 2)
        assert value - incumbent.error(value) <= 5000 * np.log(WIDE(loss) / 5000) + 6


def test_an_undecided_node_keeps_its_larger_supports(rng):
    search = prepare(*draw(rng, "gaussian", 20, 8), blocks=np.arange(8) // 2).begin("aic", Budget())
    for n_taken in (1, 2, 3):
        tree = SubsetTree(search.incumbent, range(5), search._root)
        state = search._root().state.copy()
        state[:n_taken] = TAKEN
        tree._resolve(None, state)
        assert [len(each.frontier.nodes) for each in tree._subtrees] == [1]


@pytest.mark.parametrize("options", [{}, {"positive": True}, {"sum_to_one": True}])
@pytest.mark.parametrize("include", [[], [0, 1, 2]])
def test_each_size_allows_for_every_count_of_coefficients(options, include, rng):
    X, y = draw(rng, "gaussian", 30, 6)
    X[:, 1] = X[:, 0]
    incumbent = prepare(X, y, include=include, **options).begin("aic", Budget()).incumbent
    for k in range(max(len(include), 1), 6):
        fits = [incumbent._fit(tuple(each)) for each in subsets(range(6), k, include).tolist()]
        least, most = incumbent.coefficient_range(k)
        assert all(least <= fit.n_coefficients <= most for fit in fits if fit.value < np.inf)


def test_a_node_that_is_given_up_may_fit_exactly(rng):
    search = prepare(*draw(rng, "gaussian", 20, 8), blocks=np.arange(8) // 2).begin("aic", Budget())
    search.incumbent.give_up(range(2, 5), n_taken=2, rank=4)
    assert -search.bound <= search.incumbent.unranked_bound
    assert search.incumbent.unranked_bound == pytest.approx(search.incumbent.value_of(0.0, 4, 2))


@pytest.mark.parametrize("include", [[], [3]])
def test_a_column_within_its_rounding_of_another_is_not_charged_for(include, rng):
    """Block 0 pays for one coefficient and not for two, and its two columns are as one."""
    X, y, _ = _near_ties(rng, np.expm1([3 / 40, 1e-3, 1e-3]), [1, 1, 1])
    X = np.column_stack([1.7e12 + X[:, 0], X])
    found = _proved(X, y, "aic", blocks=[0, 0, 1, 2], include=include)
    assert found.support.tolist() == [0, 1, *include]
