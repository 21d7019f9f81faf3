"""Best subsets: each bound alone, on awkward designs, from poor starts and with early stops."""

import numpy as np
from scipy import sparse

from sparsecert.subset import prepare
from tests.subset.oracles import DESIGNS, assert_sound, draw, forced


def _case(rng, most_variables=9, one_target=False):
    p = int(rng.integers(2, most_variables + 1))
    n, k = int(rng.integers(3, 25)), int(rng.integers(1, min(p, 6) + 1))
    is_complex, several = rng.random() < 0.12, rng.random() < 0.3 and not one_target
    noise = rng.choice([0, 1e-11, 1e-7, 1e-3, 0.3, 1, 1, 10])
    n_targets = rng.choice([1, 2, 3, 30]) if several else None
    X, y = draw(rng, rng.choice(list(DESIGNS)), n, p, noise, n_targets, is_complex)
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
    if prepare(X, y, **options).regression.all_ridges.min() > 0:
        with forced("perspective", poor=rng.random() < 0.7):
            assert_sound(X, y, k, **{"node_limit": 60, **options})
