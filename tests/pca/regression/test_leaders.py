"""The test on leaders, and its table, against every support."""

import numpy as np
import pytest

import sparsecert as sc
from sparsecert.branching._budget import Budget
from sparsecert.covariance import dense
from sparsecert.pca._regression import _branch, _leaders, _node
from sparsecert.pca._regression._problem import GainProblem
from tests.guarantees.oracles import with_error
from tests.pca.regression.oracles import hidden_clique, unboxed_gains
from tests.soak import exact

P, K = 10, 5


@pytest.fixture(params=[2, 6])
def tabulate(request, monkeypatch):
    """Return a function from a matrix to its problem and its table, with short lists."""
    monkeypatch.setattr(_leaders, "_LENGTH", request.param)

    def build(matrix):
        problem = GainProblem(matrix, K, 0.0, np.empty(0, np.int64), Budget())
        return problem, list(_leaders.tabulate(problem))[-1]

    return build


def shares(H, f, completions):
    """Return the shares of docs/regression.md, where the first f variables are taken."""
    inverse = np.linalg.inv(H[:f, :f])
    coef = inverse @ H[:f]
    C = H - H[:f].T @ coef
    pull = np.square(coef / inverse.diagonal()[:, None]).sum(axis=0)
    x = np.abs(C - np.diag(C.diagonal()))[completions[:, :, None], completions[:, None, :]]
    margins = C.diagonal()[completions] - x.sum(axis=2)
    own = (H - C).diagonal()[completions] + pull[completions] / margins
    return own + (x**2 / (margins[:, :, None] + x)).sum(axis=2)


@pytest.mark.parametrize("error", [0.0, 1e-3])
def test_the_table_bounds_every_pair_of_rows(tabulate, rng, error):
    G = hidden_clique(rng, P, K)
    squares = exact.widen(G - np.diag(G.diagonal())) ** 2
    weaker = G - error * np.sign(G) * (squares > error**2)
    problem, pairs = tabulate(with_error(weaker, error))
    squares /= problem.unit**2
    for s, listed in enumerate(pairs.neighbour):
        assert (pairs.squares[s] >= squares[s, listed]).all()
        assert pairs.squares[s, -1] >= np.delete(squares[s], listed).max()
        for i, t in enumerate(listed):
            others = np.sort(np.delete(squares[s] + squares[t], [s, t]))[::-1]
            assert (pairs.sums[:, s, i] >= 2 * squares[s, t] + others[: K - 2].cumsum()).all()


@pytest.mark.parametrize("seed", range(6))
def test_the_leader_of_a_better_support_is_never_ruled_out(tabulate, seed):
    problem, pairs = tabulate(dense(G := hidden_clique(np.random.default_rng(seed), P, K)))
    H, data, stack = G / problem.unit, _branch.tree_input(problem), _node.new_stack(K, P)
    for f in range(K - 2):
        supports = exact.subsets(range(P), K, range(f))
        completions = np.sort(supports)[:, f:]
        each = shares(H, f, completions)
        totals = stack.gain[f] + each.sum(axis=1)
        assert (totals >= unboxed_gains(H, supports) - 1e-12).all()
        leaders = np.take_along_axis(completions, each.argmax(axis=1)[:, None], axis=1).ravel()
        _node.score(data, stack, f)
        for s in np.unique(leaders):
            level, stack.ruled_out[f] = totals[leaders == s].max() * (1 - 1e-9), True
            for first in (s, P - 1):
                stack.ruled_out[f, s] = False
                assert _leaders.next_leader(data, stack, pairs, f, level, first)[0] == s
        stack.taken[f] = f
        _node.leave_out(stack, f)
        _node.take(data, stack, f)


def test_leaders_close_a_node_of_noise_that_the_scores_leave_open(rng):
    G = np.corrcoef(rng.normal(size=(300, 1500)))
    problem = GainProblem(dense(G), 8, 0.0, np.empty(0, np.int64), Budget())
    data, stack = _branch.tree_input(problem), _node.new_stack(8, 300)
    *_, pairs = _leaders.tabulate(problem)
    _node.score(data, stack, 0)
    level = 0.85 * np.sort(stack.score[0])[-8:].sum()
    assert _leaders.next_leader(data, stack, pairs, 0, level, 0)[0] == -1


@pytest.mark.parametrize("seed", range(4))
def test_a_search_with_the_table_brackets_the_optimum(seed, start_from, monkeypatch):
    monkeypatch.setattr(_branch, "_STEP_WORK", 5000)
    monkeypatch.setattr(_leaders, "_LENGTH", 4)
    monkeypatch.setattr(_leaders, "table_cost", lambda problem: 10_000)
    G, supports = hidden_clique(np.random.default_rng(seed), 12, K), exact.subsets(range(12), K)
    gains = unboxed_gains(G, supports)
    start_from(supports[gains.argmin()])
    for limit in (4, 15, 40, None):
        found = sc.sparse_pca(G, K, precomputed=True, objective="regression", node_limit=limit)
        assert min(point.upper for point in found.certificate.history) >= gains.max()
    assert found.certificate.status == "optimal"
    assert found.certificate.value == pytest.approx(gains.max())


def test_no_table_is_made_unless_every_row_fits(rng, monkeypatch):
    matrix, include = dense(np.corrcoef(rng.normal(size=(150, 200)))), np.empty(0, np.int64)
    assert _leaders.table_cost(GainProblem(matrix, K, 0.0, include, Budget())) < np.inf
    monkeypatch.setattr("sparsecert.pca._regression._problem._CACHE_BYTES", 10**5)
    assert _leaders.table_cost(GainProblem(matrix, K, 0.0, include, Budget())) == np.inf
