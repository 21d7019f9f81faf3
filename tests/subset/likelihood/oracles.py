"""Awkward problems for the likelihoods, and their answers by enumeration with a separate fitter."""

import itertools
import math
from contextlib import contextmanager
from unittest import mock

import numpy as np
from scipy.special import expit, xlogy

import sparsecert as sc
from sparsecert.subset._prepare import prepare
from sparsecert.subset.likelihood import _search, _swaps

EPS = np.finfo(float).eps
DESIGNS = [
    *("plain", "correlated", "heavy", "units", "copies", "total", "close", "timestamp"),
    *("dummies", "integers", "pure_level", "separated", "repeated_rows"),
]


def draw(rng, design, family, n, p, signal=1.0):
    """Return X and y. Every design needs p of at least 4."""
    X, hidden = rng.normal(size=(n, p)), rng.normal(size=n)
    if design == "correlated":
        X += 3 * rng.normal(size=(n, 1))
    elif design == "heavy":
        X = X**5 * (rng.random((n, p)) < 0.6)
    elif design == "copies":
        X[:, 1], X[:, 2], X[:, 3] = X[:, 0], 7.0, -2 * X[:, 0]
    elif design == "total":
        X[:, 2] = X[:, 0] + X[:, 1]
    elif design == "close":
        X[:, 1] = X[:, 0] + 10 ** rng.uniform(-10, -3) * hidden
    elif design == "timestamp":
        X[:, 0], X[:, 2] = 1.7e12 + X[:, 1], X[:, 1] + 1e-5 * hidden
    elif design == "dummies":  # Every level, of one factor or of two.
        X[:, :3] = np.eye(3)[rng.integers(3, size=n)]
        X[:, 3:6] = np.eye(3)[rng.integers(3, size=n), : p - 3]
    elif design == "integers":
        X = rng.integers(3, size=(n, p)).astype(float)
        X[:, 2] = X[:, 0] + 3 * X[:, 1]
    elif design == "repeated_rows":
        X = X[rng.integers(max(2, n // 4), size=n)]
    eta = np.tanh(X - X.mean(axis=0)) @ (rng.normal(size=p) * (rng.random(p) < 0.6))
    eta = signal * (eta + 2 * hidden * (design in ("close", "timestamp")))
    if family == "binomial":
        y = (rng.random(n) < expit(eta)).astype(float)
    else:
        y = rng.poisson(np.exp(np.minimum(eta, 5))).astype(float)
    if design == "pure_level":
        X[:, 0] = (y == 0) & (rng.random(n) < 0.4)
    elif design == "separated":
        X[:, 0] = X[:, 1] + np.where(y == 0, rng.random(n), 0 if family == "poisson" else -0.1)
    elif design == "units":
        X = (X + 10 ** rng.uniform(0, 5, p)) * 10 ** rng.uniform(-9, 9, p)
    return X, y


def deviance(family, y, eta, weights=1.0):
    """Sum over the last axis."""
    if family == "binomial":
        return (2 * weights * np.logaddexp(0, (1 - 2 * y) * eta)).sum(axis=-1)
    return (2 * weights * (np.exp(np.minimum(eta, 200)) - y * eta + xlogy(y, y) - y)).sum(axis=-1)


def _orthonormal(raw, weights, intercept):
    """Return a basis, in extended precision, of those columns that are clearly independent."""
    raw = raw.astype(np.longdouble)
    centred = raw - intercept * (weights @ raw / weights.sum())
    centred -= intercept * (weights @ centred / weights.sum())
    noise = EPS * (256 * np.sqrt(weights @ centred**2) + 2 * np.sqrt(weights @ raw**2)) + 1e-300
    scaled, kept, basis = (centred * np.sqrt(weights)[:, None] / noise).astype(float), [], []
    for j, column in enumerate(centred.T):
        if np.linalg.matrix_rank(scaled[:, [*kept, j]], tol=3) > len(kept):
            for earlier in basis * 2:
                column = column - earlier * (weights @ (earlier * column))
            kept.append(j)
            basis.append(column / np.sqrt(weights @ column**2))
    return np.array(basis, float).reshape(-1, len(raw)).T


def fit_all(family, X, y, column_sets, weights, intercept=True, ridge=0.0, scale=False):
    """Return a penalised deviance that each set of columns attains, and its coefficients' count."""
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    A = np.zeros((len(column_sets), len(X), 1 + max(map(len, column_sets))))
    A[:, :, 0], ridges, counts = intercept / np.sqrt(weights.sum()), np.zeros(A.shape[::2]), []
    for i, columns in enumerate(column_sets):
        if ridge:
            part = X[:, columns] - intercept * X[0, columns]
            part = part - intercept * (weights @ part / weights.sum())
            part, norms = part[:, part.any(axis=0)], np.sqrt(weights @ part**2)[part.any(axis=0)]
            ridges[i, 1 : 1 + len(norms)] = ridge / (weights.sum() if scale else norms**2)
            part = part / norms
        else:
            part = _orthonormal(X[:, columns], weights, intercept)
        A[i, :, 1 : 1 + part.shape[1]] = part
        counts.append(part.shape[1])
    beta, before = np.zeros(ridges.shape), np.inf
    lengths = np.array([0, 1e-6, 1e-4, 0.003, 0.02, 0.1, 0.4, 1, 2, 8])[:, None, None]
    for _ in range(100):
        eta = np.einsum("snj,sj->sn", A, beta)
        mean = expit(eta) if family == "binomial" else np.exp(eta)
        variance = weights * (mean * expit(-eta) if family == "binomial" else mean)
        hessian = A.transpose(0, 2, 1) @ (A * variance[:, :, None])
        hessian += (ridges + 1e-15 * hessian.max(axis=2) + 1e-18)[:, :, None] * np.eye(A.shape[2])
        gradient = np.einsum("snj,sn->sj", A, weights * (y - mean)) - ridges * beta
        trials = beta + lengths * np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0]
        values = deviance(family, y, np.einsum("snj,tsj->tsn", A, trials), weights)
        values += (ridges * trials**2).sum(axis=2)
        beta, value = trials[values.argmin(axis=0), np.arange(len(A))], values.min(axis=0)
        if np.all(before - value < 1e-12):
            break
        before = value
    return value, counts


def enumerate_all(X, y, goal, family, **options):
    """Return the objective of each support that a certificate must cover, by its variables."""
    blocks = np.asarray(options.get("blocks", range(X.shape[1])))
    include, exclude = ({*blocks[list(options.get(key, ()))]} for key in ("include", "exclude"))
    free = sorted({*blocks} - include - exclude)
    sizes = range(len(include), options["max_nonzero"] + 1) if isinstance(goal, str) else [goal]
    parts = (itertools.combinations(free, size - len(include)) for size in sizes)
    supports = [tuple(sorted({*include, *rest})) for rest in itertools.chain(*parts)]
    weights = options.get("sample_weight", np.ones(len(y)))
    terms = options.get("fit_intercept", True), options.get("ridge", 0), options.get("scale", False)
    column_sets = [np.flatnonzero(np.isin(blocks, support)) for support in supports]
    values, counts = fit_all(family, X, y, column_sets, weights, *terms)
    if not isinstance(goal, str):
        return dict(zip(supports, values, strict=True))
    count_of, each, found = (
        dict(zip(supports, counts, strict=True)),
        np.log((weights > 0).sum()),
        {},
    )
    for support, value, count in zip(supports, values, counts, strict=True):
        smaller = (tuple(h for h in support if h != g) for g in {*support} - include)
        if all(count_of[rest] < count for rest in smaller):
            n_alike = math.comb(len(free), len(support) - len(include))
            penalty = count * each + 2 * math.log(n_alike)
            if goal != "ebic":
                penalty = (count + terms[0]) * (2 if goal == "aic" else each)
            found[support] = value + penalty
    return found


@contextmanager
def forced(poor=False, perspective=None):
    """Start from the weakest variables with no local search; switch the perspective bound."""

    def weakest(self, start, budget, barred=()):
        order = [*self._include, *np.argsort(self._goal.strengths).tolist()]
        return tuple(sorted(list(dict.fromkeys(order))[: self._goal.least_size]))

    strong = {None: _search._STRONG_RIDGE, True: -1.0, False: np.inf}[perspective]
    polish = weakest if poor else _swaps.SwapSearch.polish
    with (
        mock.patch.object(_swaps.SwapSearch, "polish", polish),
        mock.patch.object(_search, "_STRONG_RIDGE", strong),
    ):
        yield


def assert_sound(X, y, goal, family, **options):
    """Check all that a result claims against enumeration, and return it."""
    result = sc.best_subset(X, y, goal, family=family, **options)
    truth, proof = enumerate_all(X, y, goal, family, **options), result.certificate
    blocks = np.asarray(options.get("blocks", range(X.shape[1])))
    ranked = [tuple(sorted({*blocks[list(each.support)]})) for each in (result, *result.runners_up)]
    noise = 1e-9 * (1 + min(truth.values()))
    assert proof.bound <= min(truth.values()) + noise
    assert proof.bound <= proof.value + noise
    assert ranked[0] in truth
    if proof.status == "optimal":
        assert proof.value * (1 - options.get("gap_tol", 1e-6)) <= min(truth.values()) + 10 * noise
    if result.runners_up_bound is not None:
        others = [value for support, value in truth.items() if support not in ranked]
        assert result.runners_up_bound <= min(others, default=np.inf) + noise
    eta = X.astype(np.longdouble) @ result.coef + result.intercept
    lost = 8 * EPS * (np.abs(X) @ np.abs(result.coef)).max()  # By writing the coefficients down.
    if lost < 1e-3:
        weights = options.get("sample_weight", np.ones(len(y)))
        attained = deviance(family, y[weights > 0], eta[weights > 0], weights[weights > 0])
        assert abs(attained - result.deviance) <= (1e-9 + lost) * (weights @ (1 + y) + attained)
    return result


def assert_level_is_proved(X, y, goal, family, rank, **options):
    """Run the tree alone at a level a hair above the ``rank``-th best: it must report all below."""
    truth = enumerate_all(X, y, goal, family, **options)
    level = sorted(truth.values())[min(rank, len(truth) - 1)] * (1 + 1e-8) + 1e-8
    problem = prepare(X, y, family=family, n_best=2, n_threads=1, **options)
    with forced(poor=True):
        search = problem.begin(goal, problem.budget)
    design, tree, found = problem.design, search._ladder.main, set()
    blocks = np.asarray(options.get("blocks", range(X.shape[1])))
    tree._offer = lambda support: found.add(
        tuple(sorted({*blocks[design.columns_of(design.kept[list(support)])]}))
    )
    while not tree.done:
        tree.step(level, problem.budget, mock.Mock(map=map))
        unseen = [value for support, value in truth.items() if support not in found]
        assert min(level, tree.open_bound) <= min(unseen, default=np.inf) * (1 + 1e-9) + 1e-9
    return found
