"""Logistic and Poisson subsets: awkward designs, poor starts, early stops, and single levels."""

import numpy as np

from tests.subset.likelihood import oracles


def _case(rng):
    family, p = str(rng.choice(["binomial", "poisson"])), int(rng.integers(4, 8))
    n, signal = int(rng.choice([5, 9, 20, 40, 150])), rng.choice([0.1, 0.3, 1, 3])
    X, y = oracles.draw(rng, rng.choice(oracles.DESIGNS), family, n, p, signal)
    y[:2] = 0, 1
    blocks = np.unique(rng.integers(p, size=p), return_inverse=True)[1]
    blocks = blocks if rng.random() < 0.3 and blocks.max() else np.arange(p)
    order = rng.permutation(np.unique(blocks, return_index=True)[1]).tolist()
    k = int(rng.integers(len(order)))
    choices = {
        "fit_intercept": False,
        "ridge": 10 ** rng.uniform(-6, 2),
        "scale": True,
        "sample_weight": np.append([1, 1], rng.integers(0, 4, n - 2)) * 10 ** rng.uniform(-1, 2),
        "include": order[: rng.integers(k + 1)],
        "exclude": order[-1:],
    }
    options = {name: value for name, value in choices.items() if rng.random() < 0.3}
    options["blocks"] = blocks
    if rng.random() < 0.5:
        return X, y, k, family, options
    options["max_nonzero"] = max(1, rng.choice([k, len(order) - 1]))
    return X, y, str(rng.choice(["aic", "bic", "ebic"])), family, options


def check_result(rng):
    *problem, options = _case(rng)
    limits = {"n_best": 3, "gap_tol": rng.choice([1e-9, 0.1]), "node_limit": int(rng.integers(9))}
    options |= {name: value for name, value in limits.items() if rng.random() < 0.25}
    with oracles.forced(poor=rng.random() < 0.7, perspective=rng.random() < 0.5):
        return oracles.assert_sound(*problem, n_threads=1, **options)


def check_level(rng):
    *problem, options = _case(rng)
    with oracles.forced(perspective=rng.random() < 0.5):
        oracles.assert_level_is_proved(*problem, int(rng.integers(8)), **options)
