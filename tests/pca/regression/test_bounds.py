"""The inequalities themselves, each against every support of small cases."""

import itertools

import numpy as np
import pytest

from sparsecert.branching._budget import Budget
from sparsecert.covariance import Neighbours, dense
from sparsecert.pca._regression import _leaders, _node
from sparsecert.pca._regression._branch import FOUND_LEAF, BranchAndBound, GainProof, tree_input
from sparsecert.pca._regression._gain import regress, solve_box
from sparsecert.pca._regression._outer import Curvature, CutModel, OuterApproximation, cuts_at
from sparsecert.pca._regression._problem import GainProblem
from tests.pca.regression.oracles import SAMPLES, case, gain, hidden_clique, wide_gains
from tests.search.conftest import poor_start  # noqa: F401
from tests.soak import exact

CASES = list(itertools.product(SAMPLES, range(4)))


def scaled_case(kind, seed):
    """Return a problem, its supports, and their gains in its units."""
    G, k, ridge, gains = case(kind, seed)
    problem = GainProblem(dense(G), k, ridge, np.empty(0, np.int64), Budget(time_limit=None))
    return problem, np.array(list(gains)), np.array(list(gains.values())) / problem.unit


def test_some_cases_have_the_box_active():
    for kind in ("uneven", "wide"):
        problem, supports, _ = scaled_case(kind, 0)
        blocks = (problem.matrix.block(support) / problem.unit for support in supports)
        assert any(np.abs(regress(G, 0.0, 0.0, problem.budget).coef).max() == 1 for G in blocks)


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_subproblems_match_bounded_least_squares(kind, seed):
    problem, supports, gains = scaled_case(kind, seed)
    for support, expected in zip(supports, gains, strict=True):
        found = problem.score(support)
        assert [found.value, found.bound] == pytest.approx([expected] * 2, abs=1e-11)


@pytest.mark.parametrize("kind", SAMPLES)
def test_an_unfinished_subproblem_brackets_its_optimum(kind, rng):
    G = np.cov(SAMPLES[kind](rng, 5).T)
    expected = gain(G, range(5))
    for steps in range(4):
        starts = rng.uniform(-1, 1, (5, 5)) * (1 - np.eye(5))
        results = [solve_box(G, j, starts[j], 0.0, 0.0, steps) for j in range(5)]
        lower, upper = np.sum(results, axis=0)
        assert lower <= expected * (1 + 1e-12) and expected <= upper * (1 + 1e-12)


@pytest.mark.parametrize(("entry", "best"), [(0.5, 0.25), (2.0, 3.0)])
def test_the_subproblems_bound_is_exact_where_the_curvature_is(entry, best):
    H = np.array([[9, entry], [entry, 1]])
    assert solve_box(H, 0, np.zeros(2), 1.0, 0.0, 0) == (0, best)


def test_regressions_that_stop_at_once_still_bound_the_gain():
    problem, supports, gains = scaled_case("wide", 0)
    blocks = [problem.matrix.block(support) / problem.unit for support in supports]
    found = [regress(block, 0.0, np.inf, problem.budget) for block in blocks]
    assert (np.array([each.bound for each in found]) >= gains - 1e-12).all()
    assert (np.array([each.value for each in found]) < gains - 1e-6).any()


def test_a_large_support_takes_few_steps_once_time_is_up(rng, monkeypatch):
    steps = []

    def counted(H, j, b, curvature, tolerance, max_steps):
        steps.append(max_steps)
        return 0.0, 1.0

    monkeypatch.setattr("sparsecert.pca._regression._gain.solve_box", counted)
    regress(np.cov(rng.normal(size=(200, 50))), 0.0, 0.0, Budget(time_limit=0))
    assert steps == 200 * [1]


def test_a_large_singular_support_is_solved_alike_on_threads(rng):
    G = np.cov((rng.normal(size=(40, 64)) * rng.lognormal(size=64)).T)
    one, two = (regress(G, 0.0, 1e-6, Budget(n_threads=n)) for n in (1, 2))
    np.testing.assert_array_equal(one.coef, two.coef)
    assert one.bound - one.value <= 1e-6
    assert one.value == pytest.approx(gain(G, range(64)), abs=1e-6)


@pytest.mark.parametrize(("kind", "seed"), CASES)
@pytest.mark.parametrize("has_pairs", [False, True])
def test_the_tree_reaches_every_support_above_its_level(kind, seed, has_pairs, monkeypatch):
    problem, supports, gains = scaled_case(kind, seed)
    problem.cache.hold(np.arange(problem.matrix.size))
    solver = BranchAndBound(problem)
    if has_pairs and problem.k > 2:
        monkeypatch.setattr(_leaders, "_LENGTH", 3)
        *_, solver.pairs = _leaders.tabulate(problem)
    for level in np.quantile(gains, [0.3, 0.7, 0.95]) * (1 - 1e-8):
        proof, reached = GainProof(solver), []
        while not proof.done:
            proof.step(level, problem.budget, None)
            if proof.event == FOUND_LEAF:
                reached.append(tuple(np.sort(proof.stack.taken)))
        assert set(reached) >= set(map(tuple, supports[gains > level + problem.slack]))
        assert len(reached) == len(set(reached))


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize("length", [2, 7])
def test_scores_bound_every_completion(kind, length):
    for seed in range(4):
        problem, supports, gains = scaled_case(kind, seed)
        k, p = problem.k, problem.matrix.size
        problem.lists = Neighbours(*(part[:, :length].copy() for part in problem.lists))
        problem.cache.hold(np.arange(p))
        data, stack = tree_input(problem), _node.new_stack(k, p)
        for f in range(k - 1):  # The node has taken the first f variables.
            below = (supports[:, :f] == np.arange(f)).all(axis=1)
            rest, needed = supports[below, f:], gains[below] - stack.gain[f] - 1e-9
            _node.score(data, stack, f)
            assert (stack.score[f, rest].sum(axis=1) >= needed).all()
            stack.taken[f] = f
            _node.leave_out(stack, f)
            _node.take(data, stack, f)


def test_scores_bound_rows_by_their_largest_entries_given_the_taken(rng):
    G = hidden_clique(rng, 30, 4) + 2 * np.eye(30)
    G[0, 1:] = G[1:, 0] = rng.uniform(0, 0.6, 29)
    problem = GainProblem(dense(G), 4, 0.0, np.empty(0, np.int64), Budget())
    problem.cache.hold(np.arange(1))
    H, data, stack = G / problem.unit, tree_input(problem), _node.new_stack(4, 30)
    _node.leave_out(stack, 0)
    _node.take(data, stack, 0)
    _node.score(data, stack, 1)
    e = H[0, 1:] ** 2 / H[0, 0]
    x = np.sort((np.abs(H[1:, 1:]) + np.sqrt(np.outer(e, e))) * (1 - np.eye(29)))[:, -2:]
    margin = H.diagonal()[1:] - e - x.sum(axis=1)
    expected = e + H[0, 1:] ** 2 / margin + np.square(x).sum(axis=1) / (margin + x[:, 0])
    assert (stack.score[1, 1:] >= expected * (1 - 1e-12)).all()


def test_scores_bound_a_clique_that_is_wider_than_the_lists():
    G = 0.9 * np.eye(5) + 0.1
    problem = GainProblem(dense(G), 4, 0.0, np.empty(0, np.int64), Budget())
    problem.lists = Neighbours(*(part[:, :1].copy() for part in problem.lists))
    stack = _node.new_stack(4, 5)
    _node.score(tree_input(problem), stack, 0)
    gain = (1 - 1 / np.linalg.inv(G[:4, :4]).diagonal()).sum()
    assert stack.score[0, :4].sum() * problem.unit >= gain


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_every_cut_holds_at_every_support(kind, seed, rng):
    problem, supports, gains = scaled_case(kind, seed)
    k, everything = problem.k, np.arange(problem.matrix.size)
    assert (problem.caps[supports].sum(axis=1) >= gains - problem.slack).all()
    for at in (gains.argmax(), *rng.choice(len(gains), 2)):
        support = supports[at]
        curvature = Curvature(problem).around(support, 2 * k - 1)
        best = problem.score(support).coef
        touching = cuts_at(problem, support, best, curvature, everything)[:, support].sum(axis=1)
        assert touching == pytest.approx([gains[at]] * 2, abs=1e-9)
        inexact = np.clip(best + rng.normal(0, 0.2, best.shape), -1, 1) * (1 - np.eye(k))
        for coef, free in itertools.product((best, inexact), (everything, everything[1:])):
            cuts = cuts_at(problem, support, coef, curvature, free)
            within = supports[:, 0] >= free[0]
            rated = cuts[:, supports[within] - free[0]].sum(axis=2)
            assert (rated >= gains[within] - problem.slack).all()


@pytest.mark.parametrize("node_limit", [0, None])
def test_the_curvature_is_below_every_block_from_a_poor_start(rng, node_limit, poor_start):  # noqa: F811
    G, budget = np.cov(SAMPLES["noise"](rng, 9).T), Budget(node_limit=node_limit)
    problem = GainProblem(dense(G), 3, 0.0, np.empty(0, np.int64), budget)
    for include in ([], [4], [0, 1, 2]):
        least = -exact.top_eigenvalues(-G, exact.subsets(range(9), 5, include)).max()
        found = Curvature(problem).around(np.array(include, np.int64), 5) * problem.unit
        assert found <= least
        assert node_limit == 0 or found > 0.85 * least


@pytest.mark.parametrize("seed", range(4))
def test_every_round_of_a_narrow_master_is_sound(seed, monkeypatch):
    G, k = np.cov(SAMPLES["noise"](np.random.default_rng(seed), 10).T), 3
    problem = GainProblem(dense(G), k, 0.0, np.empty(0, np.int64), Budget())
    supports = exact.subsets(range(10), k)
    gains = wide_gains(G, supports).sum(axis=1) / problem.unit
    visit = CutModel.visit

    def checked_visit(model, support, curvature):
        for other in exact.subsets(model.free, k, model.free[model.fixed]):
            for partners in itertools.combinations(other, k - 1):
                union = np.union1d(support, partners)
                assert curvature * problem.unit <= np.linalg.eigvalsh(G[np.ix_(union, union)])[0]
        visit(model, support, curvature)

    monkeypatch.setattr(CutModel, "visit", checked_visit)
    worst = supports[gains.argmin()]
    problem.score(worst)
    solver = OuterApproximation(problem)
    solver._width = k
    certificate = solver.certify(problem.budget, "regression")
    assert certificate.status == "optimal"
    assert min(point.upper for point in certificate.history) >= gains.max() * problem.unit


def test_fixing_keeps_every_support_above_the_level():
    n_fixed = n_dropped = 0
    for kind, seed in CASES:
        problem, supports, gains = scaled_case(kind, seed)
        model, third = CutModel(problem), supports[np.argsort(gains)[-3]]
        model.visit(third, Curvature(problem).around(third, 2 * problem.k - 1))
        potential = model.fix_variables()
        better = gains > problem.level + problem.slack
        for support, value in zip(supports[better], gains[better], strict=True):
            assert set(model.free[model.fixed]) <= set(support) <= set(model.free)
            assert (potential[np.isin(model.free, support)] >= value - problem.slack).all()
        n_fixed += model.fixed.sum()
        n_dropped += problem.matrix.size - len(model.free)
    assert n_fixed > 0 and n_dropped > 0
