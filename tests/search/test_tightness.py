"""Matrices on which a rule or an allowance has nothing to spare, so that any weakening shows."""

import numpy as np
import pytest

from sparsecert.branching._budget import Budget
from sparsecert.covariance import Matrix, dense
from sparsecert.covariance._dense import Dense
from sparsecert.search import Search
from sparsecert.search.kernels import _node
from tests.search.courses import forced
from tests.search.oracles import clique, draw, maximum, unformed
from tests.soak import exact


@pytest.mark.parametrize("k", [2, 3, 7])
def test_no_rule_closes_a_level_just_below_a_clique(k, rng, poor_start, course):
    M, strength = clique(rng, k, 2 * k + 2)
    for include in ((), [M.diagonal().argmax()]):
        search = Search(unformed(M), k, Budget(), include=include)
        assert search.decide(1 + (k - 1) * strength - 1e-9, Budget(n_threads=1)) is False


def test_a_child_of_a_clique_inherits_exact_squares():
    """At the level of 5 variables correlated at 0.3, the child's W has entries 1/3."""
    table, child = np.zeros((2, _node.N_FIELDS, 8))
    table[_node.ROOM], table[_node.WEIGHT], table[_node.FRESH] = 1.2, 1 / 1.2, 1
    table[_node.SQUARES], table[_node.CUT] = 4 / 16, 1 / 16
    assert _node.take_in(np.r_[0, np.full(7, 0.3)], 0, 4, table, child, np.empty(8)) == -1
    assert child[_node.SQUARES, 1:] == pytest.approx(3 / 9, rel=1e-12)


def test_the_first_bound_holds_at_rank_one(rng, poor_start):
    u = rng.lognormal(size=12)
    bound = Search(unformed(np.outer(u, u)), 4, Budget()).bound
    assert 1 <= bound / np.sort(u**2)[-4:].sum() < 1 + 1e-9


def test_the_trace_is_no_bound_on_an_indefinite_matrix(poor_start):
    M = np.diag([0.0, 0.0, 1.0, 1.0])
    M[2, 3] = M[3, 2] = 5.0
    assert Search(dense(M), 2, Budget()).bound >= 6


def barely_needed():
    """Variable 3 completes a block of rank one. Variable 4, which is larger, all but does."""
    u = np.r_[4.0, 3.0, 2.0, 1.0, np.sqrt(1 - 1e-7), np.zeros(15)]
    return np.outer(u, u) + np.diag(np.r_[np.zeros(4), 2e-7, 1.5, np.full(14, 0.1)])


def test_the_screen_keeps_a_variable_that_its_trace_only_just_needs():
    with forced({"_search._SCREEN_POOL": 1}):
        search = Search(unformed(barely_needed()), 4, Budget())
    search.advance(Budget(gap_tol=0))
    assert len(search._variables) == 6
    assert search.support.tolist() == [0, 1, 2, 3]


def test_the_screen_allows_for_a_variance_that_was_fetched_too_small():
    M, blur = barely_needed(), np.zeros(20)
    truth = maximum(M[:8, :8], 4)
    M[3, 3], blur[3] = 1 - 1e-4, 1e-2
    with forced({"_search._SCREEN_POOL": 1}):
        search = Search(unformed(M, blur), 4, Budget())
    assert search.certify(Budget(gap_tol=0), "test").bound >= truth


@pytest.mark.parametrize(("giant", "status"), [(1.0, "optimal"), (1e17, "precision")])
def test_a_zero_diagonal_is_judged_by_its_rows(giant, status):
    M = -np.kron(np.diag([giant, 1.0, 1.0]), [[0.0, 1.0], [1.0, 0.0]])
    certificate = Search(dense(M), 2, Budget(), positive=True).certify(Budget(), "test")
    assert (certificate.value, certificate.status) == (0, status)


def test_the_bound_allows_for_the_error_of_every_entry(rng):
    M, _ = clique(rng, 5, 12)
    fetched = Matrix(Dense(M - 1e-4 * np.sign(M), np.full(12, 1e-2)))
    search = Search(fetched, 5, Budget(), n_best=2)
    certificate = search.certify(Budget(), "test")
    assert certificate.status == "precision"
    assert search.bound >= maximum(M, 5)


def test_the_bound_allows_for_the_rounding_of_the_value():
    for seed in range(20):
        M, _, _ = draw("indefinite", seed)
        truth = exact.top_eigenvalues(M, np.arange(len(M))[None])[0]
        search = Search(dense(M), len(M), Budget())
        assert min(search.bound, search.runners_up_bound) >= truth
