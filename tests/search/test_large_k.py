"""The factor, and the bounds and starts that serve large k."""

import dask.array as da
import numpy as np
import pytest
from scipy import sparse

import sparsecert as sc
from sparsecert.branching._budget import Budget
from sparsecert.branching._nodes import FREE, OUT, TAKEN
from sparsecert.covariance import dense
from sparsecert.search import Search
from sparsecert.search._factor import LowRank, factorise
from sparsecert.search._frobenius import FrobeniusBound
from sparsecert.search._problem import Eigenproblem
from sparsecert.search._spectral import SpectralBound, _cover
from tests.search.courses import COURSES, FACTOR_ROUTES, forced
from tests.search.oracles import KINDS, clique, draw, maximum, unformed
from tests.soak import exact


def pose(matrix, k):
    return Eigenproblem(matrix, k, np.arange(0))


def truth(M, k):
    return exact.top_eigenvalues(M, exact.subsets(range(len(M)), k)).max()


def factor_by(route, problem):
    steps = factorise(problem)
    with forced(FACTOR_ROUTES[route]):
        try:
            while True:
                next(steps)
        except StopIteration as end:
            return end.value


def assert_covers(factor, M, problem):
    A = exact.widen(factor.A)
    assert truth(exact.widen(M) / problem.scale - A @ A.conj().T, problem.k) <= factor.shift


@pytest.mark.parametrize("route", ["whole", "remainder"])
def test_a_factor_covers_any_matrix(route):
    for seed, kind in enumerate(KINDS):
        M, k, _ = draw(kind, seed, (6, 10))
        for shifted, size in ((M, k), (M + 1e8 * np.abs(M).max() * np.eye(len(M)), 1)):
            problem = pose(dense(shifted), size)
            factor = factor_by(route, problem)
            assert_covers(factor, shifted, problem)
            assert_covers(factor.leading(2), shifted, problem)


def test_a_factor_of_no_use_leaves_a_whole_clique(rng):
    M, _ = clique(rng, 5, 9)
    problem = pose(dense(M), 5)
    problem.matrix.spare_bytes = 0
    assert_covers(factor_by("remainder", problem), M, problem)


@pytest.mark.parametrize("rank", [1, 3, 6])
def test_a_cholesky_factor_covers_whatever_the_rank_was_said_to_be(rank, rng):
    for kind in ("singular", "repeated", "complex", "near ties"):
        M = draw(kind, rank, (8, 9))[0]
        problem = pose(unformed(M, rank=rank), 4)
        assert_covers(factor_by("Cholesky", problem), M, problem)


def test_a_cholesky_factor_allows_for_the_error_of_a_fetch():
    M = np.ones((6, 6))
    fetched = M - 1e-4 * np.eye(6)
    problem = pose(unformed(fetched, np.full(6, 1e-2), rank=2), 3)
    assert_covers(factor_by("Cholesky", problem), M, problem)


def test_a_factor_of_rank_one_gives_the_top_eigenvalue(rng):
    for _ in range(8):
        u = rng.integers(2**24, 2**25, 400).astype(float)
        problem = pose(unformed(np.outer(u, u), rank=1), 1)
        ceiling = factor_by("Cholesky", problem).ceiling * problem.scale
        assert 1 <= ceiling / (exact.widen(u) ** 2).sum() < 1 + 1e-11


def spectral(A, k, state=None, shift=0.0):
    state = np.full(len(A), FREE) if state is None else state
    factor = LowRank(A, (np.abs(A) ** 2).sum(axis=0), shift)
    return SpectralBound(factor, k, state, np.eye(A.shape[1], dtype=A.dtype)[0])


def test_spectral_covers_meet_their_condition(rng):
    B = rng.normal(size=(500, 5)) * rng.lognormal(sigma=3, size=(500, 1))
    active, Y, _ = _cover(B, np.logspace(-6, 0, 5))
    b, y = exact.widen(B[active]), exact.widen(Y)
    across = (b * y).sum(axis=1) / (y * y).sum(axis=1)
    beside = ((b - across[:, None] * y) ** 2).sum(axis=1)
    assert (beside + across**2 * (y * y).sum(axis=1) / (1 + (y * y).sum(axis=1)) <= 1).all()
    assert (np.linalg.norm(np.delete(B, active, axis=0), axis=1) <= 1).all()


def test_the_spectral_bound_is_exact_at_rank_one_and_fixes_only_what_it_may():
    """With squares 10, 9, … 1 and k = 3, the best sets have 27, 26, and 25 twice."""
    A = np.sqrt(np.arange(10.0, 0, -1))[:, None]
    bound = spectral(A, 3, shift=1.0)
    assert 28 <= bound.step(level=26.99) < 28 + 1e-9
    assert bound.state.tolist() == [TAKEN, FREE, FREE, FREE] + [OUT] * 6
    bound = spectral(A, 3)
    bound.step(level=24.99)
    assert bound.state.tolist() == [FREE] * 5 + [OUT] * 5


def test_the_spectral_bound_closes_a_node_that_needs_more_than_k_variables():
    """A first step at a poor score counts six of these rows, and cannot do without any."""
    A = np.c_[np.ones(6), np.full(6, 0.1)]
    bound = SpectralBound(LowRank(A, np.array([6, 0.06]), 0.0), 2, np.full(6, FREE), np.eye(2)[1])
    assert bound.step(level=5.9) == -np.inf


def test_a_bound_that_is_not_a_number_proves_nothing(rng):
    M, _ = clique(rng, 5, 12)
    with forced({**COURSES["root bounds"], "_root.FrobeniusBound.step": lambda self: np.nan}):
        search = Search(dense(M), 5, Budget())
        assert search._root.step(0.0, np.inf) == np.inf


def test_the_spectral_bound_allows_for_rounding(rng):
    for _ in range(10):
        A = rng.normal(size=(8, 3))
        whole = exact.widen(A) @ exact.widen(A).T
        assert spectral(A, 8, np.full(8, TAKEN)).step(0.0) >= truth(whole, 8)


@pytest.mark.parametrize("length", [2, 32])
def test_every_frobenius_step_bounds_the_maximum(length):
    with forced({"_problem._list_length": lambda k: length, "_frobenius._NOTABLE": 0.9}):
        for seed, kind in enumerate(KINDS):
            M, k, _ = draw(kind, seed, (6, 11))
            problem = pose(dense(M), max(k, 2))
            bound = FrobeniusBound(problem, 0.1 * seed)
            centred = np.abs(M / problem.scale - 0.1 * seed * np.eye(len(M))) ** 2
            supports = exact.subsets(range(len(M)), problem.k)
            heaviest = max(centred[np.ix_(S, S)].sum() for S in supports)
            assert min(bound.step() for _ in range(40)) >= 0.1 * seed + np.sqrt(heaviest)


def test_the_frobenius_bound_is_exact_on_a_clique_and_a_diagonal(rng):
    M, strength = clique(rng, 5, 12)
    bound = FrobeniusBound(pose(dense(M), 5), 1 - strength)
    assert 1 <= min(bound.step() for _ in range(40)) / (1 + 4 * strength) < 1 + 1e-6
    for top, rest in zip(1 + rng.random(30), rng.random(30), strict=True):
        assert FrobeniusBound(pose(dense(np.diag([top, rest, rest])), 2), rest).step() >= top


def gene_like(rng, n=20, p=700):
    X = rng.normal(size=(n, 3)) @ (rng.normal(size=(3, p)) * [[2], [1], [1]])
    return (X + rng.normal(size=(n, p))) * rng.lognormal(sigma=0.7, size=p)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, da.from_array])
def test_an_early_stop_is_never_above_ordinary_pca(store, rng):
    X = gene_like(rng)
    top = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[0] ** 2 / 19
    certificate = sc.sparse_pca(store(X), 400, time_limit=0).certificate
    assert certificate.history[0].upper > 1.01 * top
    assert top <= certificate.bound <= top * (1 + 1e-7)


def test_a_large_support_is_proved_through_the_variables_that_the_root_fixes(rng):
    with forced({"_search._HEAD_START": 0, "_root._SHARE": 1000}):
        search = Search(dense(np.cov(gene_like(rng, p=300).T)), 100, Budget())
        assert search.certify(Budget(node_limit=20_000), "test").status == "optimal"
    assert np.count_nonzero(search._root.state == FREE) < 100


def test_a_bound_that_rests_on_fixed_variables_proves_no_more_than_their_level():
    """Fixing may rule out the best support when the level is above it."""
    n_fixed = 0
    for seed in range(6):
        M, k, _ = draw("uneven", seed, (8, 12))
        truth = maximum(M, k := min(max(k, 2), len(M) - 2))
        for excess in (1.001, 1.03):
            with forced(COURSES["root bounds"]):
                search = Search(dense(M), k, Budget(n_threads=1))
                root = search._root
                for _ in range(30):
                    assert not root.is_due(np.inf) or root.step(excess * truth, np.inf) >= truth
            n_fixed += np.count_nonzero(root.state != FREE)
    assert n_fixed > 0
