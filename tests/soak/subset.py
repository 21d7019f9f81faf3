"""Best subsets: each bound alone, on awkward designs, from poor starts and with early stops."""

import numpy as np
from scipy import sparse

import sparsecert as sc
from sparsecert.subset._prepare import prepare
from tests.soak.exact import residuals
from tests.subset.oracles import (
    DESIGNS,
    ROUNDED_DESIGNS,
    assert_criterion_sound,
    assert_sound,
    draw,
    factors,
    forced,
    stacked,
)

_DESIGNS = [*DESIGNS, *ROUNDED_DESIGNS, *ROUNDED_DESIGNS]


def _case(rng, most_variables=9, one_target=False):
    p = int(rng.integers(2, most_variables + 1))
    n, k = int(rng.integers(3, 25)), int(rng.integers(1, min(p, 6) + 1))
    is_complex, several = rng.random() < 0.12, rng.random() < 0.3 and not one_target
    noise = rng.choice([0, 1e-11, 1e-7, 1e-3, 0.3, 1, 1, 10])
    n_targets = rng.choice([1, 2, 3, 30]) if several else None
    X, y = draw(rng, rng.choice(_DESIGNS), n, p, noise, n_targets, is_complex)
    y *= rng.random() < 0.95  # A target of zero asks for the minimum variance portfolio.
    order = rng.permutation(p).tolist()
    choices = {
        "fit_intercept": False,
        "ridge": 10 ** rng.uniform(-6, 2),
        "positive": not is_complex,
        "sum_to_one": not several,
        "sample_weight": np.append(rng.integers(0, 4, n - 1), 1) * 0.3,
        "include": order[: rng.integers(k + 1)],
        "exclude": order[k:][:1],
        "start": rng.permutation(p)[: rng.integers(1, k + 1)].tolist(),
        "n_best": 3,
        "gap_tol": rng.choice([0.0, 1e-9, 0.01, 0.3]),
        "time_limit": 0.0 if rng.random() < 0.2 else 20.0,
        "n_threads": 1,
        "node_limit": int(rng.integers(0, 12)),
    }
    choices["scale"] = True
    return X, y, k, {name: value for name, value in choices.items() if rng.random() < 0.25}


def check_as_called(rng):
    """The search's own starts and bounds, on each kind of input."""
    X, y, k, options = _case(rng)
    assert_sound(X, y, k, convert=rng.choice([np.asfortranarray, sparse.csr_array]), **options)


def check_tree(rng):
    X, y, k, options = _case(rng)
    with forced("tree", poor=rng.random() < 0.7, ladder=rng.random() < 0.2):
        assert_sound(X, y, k, **options)


def check_level_test(rng):
    X, y, k, options = _case(rng, 7, one_target=True)
    with forced("level", poor=rng.random() < 0.7, ladder=rng.random() < 0.2):
        assert_sound(X, y, k, **{"node_limit": 60, **options})


def check_dominance(rng):
    X, y, k, options = _case(rng, 7)
    with forced("dominance", poor=rng.random() < 0.7):
        assert_sound(X, y, k, **options)


def check_perspective(rng):
    X, y, k, options = _case(rng, 8)
    with forced("perspective", poor=rng.random() < 0.7):
        assert_sound(X, y, k, **{"node_limit": 60, "ridge": 10 ** rng.uniform(-1, 2), **options})


def check_perspective_on_tall_data(rng):
    X, y, k, options = _case(rng, 7)
    if prepare(X, y, **options).objective.regression.all_ridges.min() > 0:
        with forced("perspective", poor=rng.random() < 0.7):
            assert_sound(X, y, k, **{"node_limit": 60, **options})


def _block_case(rng):
    """Factors, or any design with its columns grouped at random."""
    X, y, _, options = _case(rng)
    blocks = np.unique(rng.integers(5, size=X.shape[1]), return_inverse=True)[1]
    if rng.random() < 0.6:
        X, y, blocks = factors(rng, len(X), rng.integers(2, 7), rng.choice([0, 1e-7, 0.3, 1, 3]))
    order, k = rng.permutation(blocks.max() + 1), int(rng.integers(1, blocks.max() + 2))
    chosen = {
        "include": order[: rng.integers(k + 1)],
        "exclude": order[k:][:1],
        "start": order[-k:],
    }
    for name in chosen.keys() & options.keys():
        options[name] = np.flatnonzero(np.isin(blocks, chosen[name])).tolist()
    return X, y, k, {**options, "blocks": blocks, "positive": False, "sum_to_one": False}


def check_blocks(rng):
    X, y, k, options = _block_case(rng)
    with forced("tree", poor=rng.random() < 0.7, ladder=rng.random() < 0.2):
        assert_sound(X, y, k, **options)


def check_criteria(rng):
    has_blocks, name = rng.random() < 0.5, rng.choice(["aic", "bic", "ebic"])
    X, y, k, options = _block_case(rng) if has_blocks else _case(rng, 7)
    bounds = ["tree", "level" if y.ndim == 1 else "dominance"]
    options = {"max_nonzero": k, **options} if rng.random() < 0.5 else options
    with forced(
        "tree" if has_blocks else rng.choice(bounds), rng.random() < 0.6, rng.random() < 0.2
    ):
        assert_criterion_sound(X, y, str(name), **{"node_limit": 500, **options})


def check_planted_in_wide_data(rng):
    """Too wide to enumerate: a planted support beside coarse, repeated and summed columns."""
    n, p, k = int(rng.integers(250, 400)), int(rng.integers(260, 300)), 5
    X, hidden, size = rng.standard_normal((n, p)), rng.standard_normal(n), 10 ** rng.uniform(-5, -1)
    X[:, 1] = X[:, 0] + size * hidden
    y = hidden + 3 * X[:, 2:k].sum(axis=1) + 0.1 * rng.standard_normal(n)
    for j in range(k, k + rng.integers(1, 4)):
        source, other = X[:, rng.integers(k, size=2)].T
        X[:, j] = rng.choice(
            [source + size * 3e15, source, -source, 1.8 * source + 32, source + other]
        )
    order = rng.permutation(p)
    planted = residuals(*stacked(X[:, :k], y), np.arange(k)[None])[0]
    options = {"include": [int(rng.integers(p))], "n_nonzero": k + 1} if rng.random() < 0.3 else {}
    found = sc.best_subset(
        X[:, order], y, **{"n_nonzero": k, **options}, node_limit=40, n_threads=1
    )
    assert found.certificate.bound <= planted * (1 + 1e-9)


def check_without_an_oracle(rng):
    """No bound is beaten with fewer variables, fewer columns, another order or exact shifts."""
    n, p, k = int(rng.integers(8, 60)), int(rng.integers(6, 17)), int(rng.integers(2, 6))
    X, y = draw(rng, rng.choice(_DESIGNS), n, p, rng.choice([1e-3, 0.3, 3]))
    options = {"positive": rng.random() < 0.15, "node_limit": 2000, "n_threads": 1}

    def solve(X, k, **more):
        return sc.best_subset(X, y, k, **options, **more).certificate

    def assert_covers(proof, *others):
        assert all(proof.bound <= other.value * (1 + 1e-9) + 1e-20 * (y @ y) for other in others)

    whole, reordered = solve(X, k), solve(X[:, rng.permutation(p)], k)
    assert_covers(whole, reordered, solve(X, k - 1), solve(X, k, exclude=[int(rng.integers(p))]))
    assert_covers(reordered, whole)
    grid = np.round(1024 * (X - X[0]).clip(-1e6, 1e6)) / 1024
    plain, shifted = solve(grid, k), solve(grid + rng.integers(2**20, size=p), k)
    assert_covers(plain, shifted)
    assert_covers(shifted, plain)
