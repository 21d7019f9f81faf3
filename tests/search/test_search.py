"""The search against enumeration, down every path, from poor starts and after early stops."""

import numpy as np
import pytest

from sparsecert.branching._budget import Budget
from sparsecert.covariance import dense
from sparsecert.search import Search, _problem, _proof, _search
from tests.search.courses import forced
from tests.search.oracles import (
    KINDS,
    REAL_KINDS,
    all_values,
    draw,
    maximum,
    positive_maximum,
    unformed,
)

FEW_KINDS = ["uneven", "singular", "negated", "repeated", "signs", "near ties", "hermitian"]


def solve(M, k, *, node_limit=None, gap_tol=1e-9, **options):
    budget = Budget(gap_tol=gap_tol, node_limit=node_limit, n_threads=1)
    search = Search(dense(M), k, budget, **options)
    return search, search.certify(budget, "test")


def check_bracket(M, k, search, truth):
    noise = 1e-14 * k * np.abs(M).max()
    assert len(set(search.support)) == k
    assert np.linalg.norm(search.vector) == pytest.approx(1)
    attained = np.vdot(search.vector, M[np.ix_(search.support, search.support)] @ search.vector)
    assert abs(attained - search.value) <= noise
    assert search.value <= truth + noise
    assert search.bound >= truth


def check_optimal(M, k, search, certificate, truth):
    check_bracket(M, k, search, truth)
    assert certificate.status == "optimal"
    assert truth - search.value <= 1e-9 * abs(truth) + 1e-11 * np.abs(M).max()


@pytest.mark.parametrize("kind", KINDS)
def test_finds_and_proves_the_maximum_from_a_poor_start(kind, poor_start, course):
    for seed in range(5):
        M, k, _ = draw(kind, seed, (6, 13))
        check_optimal(M, k, *solve(M, k), maximum(M, k))


@pytest.mark.parametrize("kind", KINDS)
def test_finds_and_proves_the_maximum_from_its_own_starts(kind):
    for seed in range(10, 18):
        M, k, _ = draw(kind, seed)
        check_optimal(M, k, *solve(M, k, gap_tol=0), maximum(M, k))


@pytest.mark.parametrize("kind", FEW_KINDS)
def test_an_early_stop_brackets_the_maximum(kind, poor_start, course):
    for seed in range(30, 33):
        M, k, _ = draw(kind, seed)
        truth = maximum(M, k)
        for node_limit in (0, 1, 4, 15, 50):
            search, certificate = solve(M, k, node_limit=node_limit)
            check_bracket(M, k, search, truth)
            assert certificate.n_nodes <= node_limit
            assert certificate.status in ("optimal", "node_limit")
            assert all(upper >= truth for _, _, upper in certificate.history)


@pytest.mark.parametrize("kind", FEW_KINDS)
def test_included_variables(kind, poor_start, course):
    for seed in range(40, 43):
        M, k, rng = draw(kind, seed, (6, 13))
        include = rng.choice(len(M), rng.integers(1, k + 1), replace=False)
        search, certificate = solve(M, k, include=include)
        check_optimal(M, k, search, certificate, maximum(M, k, include))
        assert set(include) <= set(search.support)


@pytest.mark.parametrize("kind", REAL_KINDS)
def test_non_negative_vectors(kind, poor_start, course):
    for seed in range(50, 55):
        M, k, rng = draw(kind, seed, (6, 9))
        include = rng.choice(len(M), min(k, seed % 3), replace=False)
        truth = positive_maximum(M, k, include)
        search, certificate = solve(M, k, positive=True, include=include)
        check_optimal(M, k, search, certificate, truth)
        assert search.vector.min() >= 0
        assert set(include) <= set(search.support)
        check_bracket(M, k, solve(M, k, positive=True, include=include, node_limit=3)[0], truth)


@pytest.mark.parametrize("kind", FEW_KINDS)
def test_runners_up_are_the_next_best(kind, poor_start, course):
    for seed in range(60, 63):
        M, k, rng = draw(kind, seed, (6, 11))
        include = rng.choice(len(M), seed % 2, replace=False)
        values = np.sort(all_values(M, k, include)[1])[::-1]
        search, _ = solve(M, k, n_best=5, include=include)
        found = [search.value, *(value for _, value in search.runners_up)]
        assert found == pytest.approx(values[:5], rel=2e-9, abs=1e-11 * np.abs(M).max())
        assert len({tuple(search.support), *(tuple(s) for s, _ in search.runners_up)}) == len(found)
        early, _ = solve(M, k, n_best=5, include=include, node_limit=4)
        assert (values[5:] <= early.runners_up_bound).all()


@pytest.mark.parametrize("kind", FEW_KINDS)
def test_threshold_questions(kind, poor_start, course):
    for seed in range(70, 74):
        M, k, _ = draw(kind, seed, (6, 13))
        truth, step = maximum(M, k), np.abs(M).max()
        for offset, below in ((1e-8, True), (1e-16, False), (0, False), (-1e-8, False)):
            budget = Budget(n_threads=1)
            search = Search(dense(M), k, budget)
            assert search.decide(truth + offset * step, budget) is below
            check_bracket(M, k, search, truth)


def test_a_threshold_question_resumes(rng):
    M = np.corrcoef(rng.normal(size=(22, 30)))
    level = maximum(M, 5) + 1e-6
    search = Search(dense(M), 5, Budget())
    answers = [search.decide(level, Budget(node_limit=2)) for _ in range(500)]
    assert answers[0] is None
    assert answers[-1] is True


def test_going_back_to_the_root_loses_no_open_node(monkeypatch):
    """Sets that are ranked already split the root before its first bound."""
    monkeypatch.setattr(_proof, "_WIDE_STEPS", 2)
    monkeypatch.setattr(_problem, "_SMALL_SIZE", 0)
    for seed in range(6):
        rng = np.random.default_rng(seed)
        size = rng.integers(16, 24)
        n_best = int(rng.integers(size, 20 * size))
        M = np.corrcoef(rng.normal(size=(size, 300)))
        M = (M + M.T) / 2
        M[0, 1] = M[1, 0] = 0.9
        M[[2, 3, 4], [2, 3, 4]] = rng.uniform(1.2, 1.7, 3)
        values = np.sort(all_values(M, 3)[1])[::-1]
        search, _ = solve(M, 3, n_best=n_best)
        assert [value for _, value in search.runners_up] == pytest.approx(values[1:n_best])
        assert search.runners_up_bound >= values[n_best]


@pytest.mark.parametrize("n_wide_steps", [2, 5])
def test_going_back_to_the_root_keeps_the_other_branches(n_wide_steps, poor_start):
    """The best set lacks the strongest variables, so it is not under the node at hand."""
    settings = {"_proof._WIDE_STEPS": n_wide_steps, "_problem._SMALL_SIZE": 0}
    for seed in range(12):
        M = np.corrcoef(np.random.default_rng(seed).normal(size=(22, 30)))
        M = (M + M.T) / 2
        with forced({**settings, "_proof._FIRST_WIDTH": 0}):
            check_optimal(M, 4, *solve(M, 4), maximum(M, 4))


def test_a_non_negative_vector_may_use_every_subset_of_the_included_variables():
    for seed in range(30):
        noise = np.random.default_rng(seed).normal(size=(6, 6))
        M = noise + noise.T
        check_optimal(M, 6, *solve(M, 6, positive=True, include=range(6)), positive_maximum(M, 6))


def test_a_filled_ranking_holds_the_included_variables(rng):
    search = Search(dense(np.cov(rng.normal(size=(9, 20)))), 3, Budget(), include=[8], n_best=6)
    assert [8 in support for support, _ in search.runners_up] == [True] * 5


def test_a_ranking_that_a_time_limit_cut_short_is_completed_later(rng):
    M = np.corrcoef(rng.normal(size=(32, 60)))
    search = Search(dense(M), 30, Budget(time_limit=0), n_best=40)
    assert len(search.runners_up) < 39
    assert search.certify(Budget(n_threads=1), "test").status == "optimal"
    values = np.sort(all_values(M, 30)[1])[::-1]
    assert [value for _, value in search.runners_up] == pytest.approx(values[1:40])


def test_non_negative_vectors_refuse_many_included_variables():
    with pytest.raises(ValueError, match="include has 13"):
        solve(np.eye(20), 15, positive=True, include=range(13))


def test_screening_on_the_diagonal(monkeypatch):
    """The first support comes from the six largest variances alone."""
    monkeypatch.setattr(_search, "_SCREEN_POOL", 2)
    n_screened = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(30, 1)) + rng.normal(size=(30, 18)) * rng.uniform(0, 0.4, 18)
        X *= rng.lognormal(sigma=0.4, size=18)
        M, budget = np.cov(X.T), Budget(gap_tol=1e-9, n_threads=1)
        matrix = dense(M)
        matrix.in_memory, matrix.semidefinite = False, True
        search = Search(matrix, 4, budget)
        n_screened += len(search._variables) < 18
        check_optimal(M, 4, search, search.certify(budget, "test"), maximum(M, 4))
    assert n_screened > 5


def test_the_screen_is_only_for_the_best_support_of_a_semidefinite_matrix(monkeypatch):
    monkeypatch.setattr(_search, "_SCREEN_POOL", 0)
    M = np.diag([9.0, 8, 1, 0.9, 0.8, 0.7, 0.6, 0.5])
    M[0, 1] = M[1, 0] = 8
    ranked = Search(unformed(M), 2, Budget(), n_best=3)
    ranked.certify(Budget(), "test")
    assert [value for _, value in ranked.runners_up] == pytest.approx([9, 9])
    M[6, 7] = M[7, 6] = 30
    indefinite = dense(M)
    indefinite.in_memory = False
    assert Search(indefinite, 2, Budget()).certify(Budget(), "test").bound >= maximum(M, 2)


def test_a_single_support_still_needs_a_search_for_its_non_negative_vector():
    for seed in range(30):
        noise = np.random.default_rng(seed).normal(size=(6, 6))
        M = noise + noise.T
        check_optimal(M, 6, *solve(M, 6, positive=True), positive_maximum(M, 6))


def test_a_long_ranking_keeps_to_the_time_limit(rng, clock):
    """Scoring a support reads the clock, and here every reading takes a hundredth of a second."""
    M, clock.tick = np.corrcoef(rng.normal(size=(60, 30))), 0.01
    budget = Budget(time_limit=1)
    search = Search(dense(M), 30, budget, n_best=5000)
    assert search.certify(budget, "test").status == "time_limit"
    assert 10 < len(search.runners_up) < 100


def test_once_the_time_is_up_a_given_start_is_only_scored(rng):
    M = np.corrcoef(rng.normal(size=(60, 30)))
    search = Search(dense(M), 3, Budget(time_limit=0), starts=[[1, 2, 3]])
    assert search.support.tolist() == [1, 2, 3]
    assert len(Search(dense(M), 3, Budget(time_limit=0), starts=[range(9)]).support) == 3
