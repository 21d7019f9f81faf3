"""Sparse eigenvalues, down every path of the search."""

from contextlib import contextmanager

import numpy as np

import sparsecert as sc
from sparsecert.branching._budget import Budget
from sparsecert.branching._nodes import OUT, TAKEN
from sparsecert.covariance import build_covariance, dense
from sparsecert.search import Search
from tests.search.courses import COURSES, FACTOR_ROUTES, POOR_START, forced
from tests.search.oracles import KINDS, REAL_KINDS, draw, positive_maximum
from tests.soak import exact


@contextmanager
def _any_course(rng):
    """Yield a budget that may stop the search early."""
    settings = {**COURSES[rng.choice(list(COURSES))], **(POOR_START if rng.random() < 0.8 else {})}
    route = FACTOR_ROUTES[rng.choice(list(FACTOR_ROUTES))]
    with forced({**settings, **route, "_search._SCREEN_POOL": 1}):
        yield Budget(
            gap_tol=rng.choice([0, 1e-6, 0.05]), node_limit=rng.choice([0, 2, 8, 60]), n_threads=1
        )


def _problem(rng, kinds=tuple(KINDS), most=11):
    M, k, _ = draw(rng.choice(kinds), rng.integers(2**32), (6, most))
    return M, k, rng.choice(len(M), min(k, rng.choice([0, 0, 1, 2])), replace=False)


def _values(M, k, include=()):
    return np.sort(exact.top_eigenvalues(M, exact.subsets(range(len(M)), k, include)))[::-1]


def _assert_brackets(certificate, truth, gap_tol, noise):
    assert all(upper >= truth for _, _, upper in certificate.history)
    assert certificate.value <= truth + noise
    if certificate.status == "optimal":
        assert truth - certificate.value <= gap_tol * abs(certificate.bound) + noise


def check_ranking(rng):
    M, k, include = _problem(rng)
    values, n_best = _values(M, k, include), int(rng.choice([1, 1, 4]))
    with _any_course(rng) as budget:
        search = Search(dense(M), k, budget, include=include, n_best=n_best)
        certificate = search.certify(budget, "soak")
    _assert_brackets(certificate, values[0], budget.gap_tol, 1e-11 * np.abs(M).max())
    assert (values[n_best:] <= search.runners_up_bound).all()


def check_threshold(rng):
    M, k, include = _problem(rng)
    truth = _values(M, k, include)[0]
    level = float(truth + rng.choice([-1, 1]) * 10.0 ** rng.uniform(-17, -1) * np.abs(M).max())
    with _any_course(rng) as budget:
        search = Search(dense(M), k, budget, include=include)
        answer = search.decide(level, budget)
    assert search.bound >= truth
    if answer is not None:
        assert truth < level if answer else truth >= level - 2 * search.rounding


def check_non_negative(rng):
    M, k, include = _problem(rng, REAL_KINDS, 9)
    with _any_course(rng) as budget:
        search = Search(dense(M), k, budget, include=include, positive=True)
        certificate = search.certify(budget, "soak")
    truth = positive_maximum(M, k, include)
    _assert_brackets(certificate, truth, budget.gap_tol, 1e-11 * np.abs(M).max())


def check_samples(rng):
    """Entries carry the error of forming them, and the screen on the diagonal applies."""
    n, p, k = rng.integers(3, 30), rng.integers(10, 13), int(rng.integers(2, 5))
    X = rng.normal(size=(n, 1)) + rng.normal(size=(n, p)) * 10.0 ** rng.uniform(-8, 1)
    X = X * rng.lognormal(size=p) + rng.choice([0, 1e6])
    scale = bool(rng.random() < 0.3)
    with _any_course(rng) as budget:
        options = {"precomputed": False, "center": True, "scale": scale}
        matrix = build_covariance(X, budget=budget, **options).matrix
        matrix.in_memory, matrix.store.rank, matrix.rank = False, n, n
        certificate = Search(matrix, k, budget).certify(budget, "soak")
    truth = _values(exact.covariance(X, scale=scale), k)[0]
    _assert_brackets(certificate, truth, budget.gap_tol, 1e-10 * truth)


def check_bounds_for_large_k(rng):
    """Every step's bound and fixed variables hold for all the supports above a level."""
    M, k, include = _problem(rng)
    k, supports = max(k, 2), exact.subsets(range(len(M)), max(k, 2), include)
    values = exact.top_eigenvalues(M, supports)
    with forced({**COURSES["root bounds"], **FACTOR_ROUTES[rng.choice(["whole", "remainder"])]}):
        search = Search(dense(M), k, Budget(n_threads=1), include=include)
        root, allowance = search._root, search._problem.allowance
        level = float(np.sort(values)[-min(len(values), rng.integers(1, 6))]) - 2 * allowance
        for _ in range(12):
            assert not root.is_due(np.inf) or root.step(level, np.inf) + allowance >= values.max()
    for support in supports[values > level + allowance]:
        assert np.isin(np.flatnonzero(root.state == TAKEN), support).all()
        assert (root.state[support] != OUT).all()


def _wide_problem(rng):
    """Return a matrix too wide to enumerate, k, and a support that hides among stronger rows."""
    p, k = int(rng.integers(70, 140)), int(rng.integers(3, 7))
    X = rng.normal(size=(int(rng.integers(20, 200)), p))
    planted, decoys = np.split(rng.permutation(p)[: k + 12], [k])
    X[:, planted] += rng.uniform(0.5, 1.5) * rng.normal(size=(len(X), 1))
    X[:, decoys[:6]] = X[:, decoys[6:]] + 10.0 ** rng.uniform(-9, 0) * X[:, decoys[:6]]
    X /= X.std(axis=0) * rng.lognormal(sigma=rng.choice([0, 0.1]), size=p)
    M = X.T @ X * 10.0 ** rng.choice([-12, 0, 12])
    return (M + M.T) / 2, k, planted


def _solve(rng, M, k, **options):
    """Return a certificate from a random course, which is often stopped early."""
    settings = {**COURSES[rng.choice(list(COURSES))], **(POOR_START if rng.random() < 0.7 else {})}
    settings |= {
        "_proof._WIDE_STEPS": rng.choice([2, 32]),
        "_proof._FIRST_WIDTH": rng.choice([2, 256]),
    }
    limits = {"node_limit": rng.choice([3, 20, 80]), "time_limit": None, "n_threads": 1}
    with forced(settings):
        return sc.sparse_eigenvalue(M, k, **limits, **options).certificate


def _assert_covers(certificate, value):
    assert certificate.bound >= value - 1e-13 * abs(value)


def check_a_planted_support_is_within_the_bound(rng):
    M, k, planted = _wide_problem(rng)
    value = exact.top_eigenvalues(M, planted[None])[0]
    assert _solve(rng, M, k, include=planted[: rng.integers(2)]).bound >= value


def check_a_larger_size_is_never_worse(rng):
    M, k, _ = _wide_problem(rng)
    _assert_covers(_solve(rng, M, k), _solve(rng, M, k - 1).value)


def check_excluding_a_column_never_helps(rng):
    M, k, _ = _wide_problem(rng)
    barred = rng.choice(len(M), rng.choice([1, len(M) // 2]), replace=False)
    _assert_covers(_solve(rng, M, k), _solve(rng, M, k, exclude=barred).value)


def check_the_order_of_columns_does_not_matter(rng):
    M, k, _ = _wide_problem(rng)
    order = rng.permutation(len(M))
    one, other = _solve(rng, M, k), _solve(rng, M[np.ix_(order, order)], k)
    _assert_covers(one, other.value)
    _assert_covers(other, one.value)
