from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import hadamard

import sparsecert as sc
from sparsecert.pca._problem import ComponentProblem, prepare
from sparsecert.pca._several import fit_components
from sparsecert.pca._single import fit_path
from tests.pca.oracles import noise, ranked_supports, table
from tests.soak.exact import deflated, widen
from tests.soak.pca import assert_holds


def test_a_hard_component_gets_what_the_easy_ones_left(rng):
    X = rng.standard_normal((200, 40))
    needed = fit_components(prepare(X), 8).components[0].certificate.n_nodes
    share = fit_components(prepare(X, node_limit=needed // 4), 8).components[0]
    assert share.certificate.status == "node_limit"
    found = fit_components(prepare(X, 12, node_limit=3 * needed), [8, *[1] * 11])
    assert {c.certificate.status for c in found.components} == {"optimal"}


@pytest.mark.parametrize("deflation", ["projection", "disjoint"])
def test_a_better_component_on_the_second_try_mends_the_later_ones(rng, monkeypatch, deflation):
    X = table(rng, n_features=12)
    truth = fit_components(prepare(X, 3, deflation), 3)
    unused = np.flatnonzero(truth.loadings[0] == 0)[:3]
    poor = fit_components(prepare(X, include=unused), 3).components[0]
    first_try = [replace(poor, certificate=replace(poor.certificate, status="time_limit"))]
    solve = ComponentProblem.solve
    monkeypatch.setattr(
        ComponentProblem, "solve", lambda *a: first_try.pop() if first_try else solve(*a)
    )
    found = fit_components(prepare(X, 3, deflation), 3)
    assert not first_try
    assert_allclose(found.loadings, truth.loadings, atol=1e-9)


@pytest.mark.parametrize("size", [1e3, 1e5, 1e7, 1e9, 1e16])
@pytest.mark.parametrize("way", ["schur", "projection", "disjoint", "exclude"])
def test_a_huge_column_never_passes_a_worse_support_as_optimal(size, way):
    X = np.random.default_rng(11).standard_normal((200, 40))
    truth = fit_components(prepare(X), 8).components[0].variance
    X = np.column_stack([X, size * np.linspace(0, 3, 200)])
    if way == "exclude":
        found = fit_components(prepare(X, exclude=40), 8)
    else:
        found = fit_components(prepare(X, 2, way), [1, 8])
    proof = found.components[-1].certificate
    if way == "schur":
        residuals = X[:, :40] - np.vander(X[:, 40], 2) @ np.polyfit(X[:, 40], X[:, :40], 1)
        truth = fit_components(prepare(residuals), 8).components[0].variance
    assert proof.bound >= truth
    if proof.status == "optimal":
        assert proof.bound == pytest.approx(proof.value, rel=1e-6)
    else:
        assert size > 1e3 or way == "schur"
        assert proof.status == "precision"
        assert proof.gap == pytest.approx(1 - proof.value / proof.bound)


def test_later_calls_use_what_is_left_of_one_limit(rng):
    problem = prepare(rng.standard_normal((200, 150)), node_limit=200)
    first = fit_components(problem, 20, share=0.25).components[0]
    second = fit_components(problem, 20).components[0]
    assert 25 <= first.certificate.n_nodes <= 50
    assert 100 <= second.certificate.n_nodes <= 200 - first.certificate.n_nodes


@pytest.mark.filterwarnings("ignore:.*(near copies|earlier scores)")
@pytest.mark.parametrize("size", [3e4, 3e5, 3e7, 3e9, 3e11])
@pytest.mark.parametrize("deflation", ["projection", "schur"])
def test_what_a_huge_factor_hides_is_never_called_optimal(rng, size, deflation):
    X = size * rng.standard_normal((100, 1)) + rng.standard_normal((100, 12))
    first, second = fit_components(prepare(X, 2, deflation), [12, 4]).components
    score = X @ first.loadings
    left = X - np.outer(score, first.loadings)
    if deflation == "schur":
        left -= np.outer(score, np.polyfit(score, left, 1)[0])
    assert second.certificate.bound >= ranked_supports(np.cov(left.T), 4)[0][0]
    assert second.certificate.status == "precision"


@pytest.mark.filterwarnings("ignore:.*(near copies|earlier scores)")
@pytest.mark.parametrize("objective", ["variance", "regression"])
@pytest.mark.parametrize("deflation", ["projection", "schur"])
def test_a_remainder_that_cancels_to_exactly_zero_is_not_called_optimal(deflation, objective):
    H = hadamard(8)
    own = H[:, 2:6] * np.arange(1.0, 5.0)
    problem = prepare(2.0**30 * H[:, [1]] + own, 2, deflation, objective=objective)
    proof = fit_components(problem, [4, 2]).components[1].certificate
    left = own - own.mean(axis=1, keepdims=True)
    assert proof.bound >= ranked_supports(np.cov(left.T), 2)[0][0] > 10
    assert proof.status == "precision"


@pytest.mark.filterwarnings("ignore:.*(near copies|earlier scores)")
@pytest.mark.parametrize("node_limit", [0, 3, None])
def test_components_after_a_faint_score_hold_against_enumeration(rng, node_limit):
    G = np.zeros((9, 9))
    G[1:, 1:] = np.corrcoef(table(rng, n_features=8).T)
    poorest = [0, *(1 + j for j in ranked_supports(G[1:, 1:], 3)[-1][1])]
    for G[0, 0] in np.logspace(-15, -13, 9):
        problem = prepare(G, 4, precomputed=True, include=0, start=poorest, node_limit=node_limit)
        left = widen(G)
        for component in fit_components(problem, [1, 4, 4, 3]).components:
            assert_holds(component, left, range(9), [0], 1)
            left = deflated(left, component.loadings, "schur")


def two_groups(rng):
    """Return a covariance whose best three variables are 3 to 5, just ahead of 0 to 2."""
    G = np.cov(rng.standard_normal((12, 400)))
    G[:3, :3] += 1
    G[3:6, 3:6] += 1.2
    return G


@pytest.mark.parametrize("deflation", ["projection", "disjoint"])
@pytest.mark.parametrize("limit", [{"node_limit": 0}, {"time_limit": 0}])
def test_a_later_support_improves_an_earlier_component(rng, monkeypatch, clock, deflation, limit):
    G, solve = two_groups(rng), ComponentProblem.solve
    best = ranked_supports(G, 3)[0][0]
    poor = sc.sparse_pca(G, 3, precomputed=True, include=[0, 1, 2])
    proof = replace(poor.certificate, bound=best * 1.0001, status=next(iter(limit)))
    first_try = [replace(poor, certificate=proof)]
    monkeypatch.setattr(
        ComponentProblem, "solve", lambda *a: first_try.pop() if first_try else solve(*a)
    )
    problem = prepare(G, 2, deflation, precomputed=True, **limit)
    first, second = fit_components(problem, 3).components
    assert (first.support.tolist(), second.support.tolist()) == ([3, 4, 5], [0, 1, 2])
    assert best <= first.certificate.bound <= best * 1.00011  # The first search's bound is kept.
    assert (
        second.certificate.bound
        >= ranked_supports(deflated(G, first.loadings, "projection").astype(float), 3)[0][0]
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda problem: fit_components(replace(problem, n_components=12), 20),
        lambda problem: fit_path(problem, range(9, 21)),
    ],
)
def test_many_searches_keep_one_time_limit(rng, monkeypatch, clock, call):
    begin, n_calls = ComponentProblem.begin, []
    monkeypatch.setattr(ComponentProblem, "begin", lambda *a: n_calls.append(1) or begin(*a))
    problem = prepare(noise(rng), time_limit=0.5, callback=lambda _: vars(clock).update(now=1e3))
    call(problem)
    assert len(n_calls) == 12  # Each is begun once, and none is tried again.


def test_an_earlier_value_is_no_bound_on_a_second_search(rng):
    problem = prepare(noise(rng), node_limit=0)
    found = problem.solve(20, problem.budget)
    again = problem.solve_again(found, problem.budget, prepare(np.eye(2), node_limit=5).budget, [])
    assert again is not found
    assert again.certificate.status == "node_limit"


@pytest.mark.parametrize("option", [{"n_components": 2}, {"deflation": "disjoint"}])
def test_a_path_refuses_the_options_of_several_components(option):
    with pytest.raises(TypeError, match="is not an option"):
        sc.sparse_pca_path(np.eye(3), [1], **option)
