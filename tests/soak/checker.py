"""The checker as a second oracle for the solvers, on hundreds of awkward columns."""

import atexit
import os
from collections import Counter

import numpy as np

import sparsecert as sc
from tests.checker.oracles import awkward_columns

# The suite's slice of the soak gets narrower problems.
_IN_SUITE = "PYTEST_VERSION" in os.environ
_WIDTHS, _SECONDS = ((12, 30), 0.2) if _IN_SUITE else ((100, 400), 3.0)
_verdicts = Counter()


@atexit.register
def _report():
    if _verdicts and not _IN_SUITE:
        print("The checker's verdicts:", dict(sorted(_verdicts.items())))


def _columns(rng):
    p = int(rng.integers(*_WIDTHS))
    X, hidden = awkward_columns(rng, int(rng.choice([p // 2, p, 2 * p])), p)
    return X * 10.0 ** (rng.integers(-6, 7, p) * (rng.random() < 0.3)), hidden


def _options(rng, size):
    first, second = rng.choice(size, 2, replace=False).tolist()
    return {
        "include": [first] * (rng.random() < 0.2),
        "exclude": [second] * (rng.random() < 0.2),
        "node_limit": rng.choice([300, 300, 300, 5]),
        "n_threads": 1,
    }


def _check(kind, model, *data, **options):
    found = sc.verify(model, *data, time_limit=_SECONDS, **options)
    _verdicts[f"{kind} {found.verdict}"] += 1
    assert found.verdict in ("proved", "undecided"), found


def check_components(rng):
    X = _columns(rng)[0]
    X[:, rng.choice(X.shape[1], 6)] *= 1 + rng.standard_normal((len(X), 1)) * (rng.random() < 0.5)
    options = _options(rng, X.shape[1]) | {"scale": rng.random() < 0.6, "compare_pca": False}
    if not np.ptp(X[:, options["include"]], axis=0).all():
        options["include"] = []
    if (missing := str(rng.choice(["error"] * 5 + ["mean", "median", "pairwise"]))) != "error":
        X[3:][rng.random(X[3:].shape) < 0.03] = np.nan
    options |= {
        "missing": missing,
        "deflation": str(rng.choice(["schur", "projection", "disjoint"])),
    }
    model = sc.SparsePCA(int(rng.integers(1, 4)), n_nonzero=int(rng.integers(1, 5)), **options)
    _check("components", model.fit(X), X)


def check_subsets(rng):
    X, hidden = _columns(rng)
    (n, p), n_planted = X.shape, int(rng.integers(1, 4))
    planted = X[:, rng.choice(p, n_planted)]
    y = 3 * ((planted - planted[0]) / (planted.std(axis=0) + 1e-300)).sum(axis=1)
    y += hidden[:, 0] * (rng.random() < 0.6) + 10.0 ** rng.integers(-6, 1) * rng.standard_normal(n)
    y += 1e9 * (rng.random() < 0.1)
    weights = 10.0 ** rng.uniform(-2, 2, n) if rng.random() < 0.2 else None
    options = _options(rng, p) | {
        "ridge": rng.choice([0, 0, 0, 1e-8, 1]),
        "scale": rng.random() < 0.5,
    }
    if rng.random() < 0.2 and not options["exclude"]:
        options["blocks"] = rng.permutation(p) // 2
    k = n_planted + int(rng.integers(3))
    model = sc.BestSubsetRegression(k, fit_intercept=bool(rng.random() < 0.9), **options)
    _check("subsets", model.fit(X, y, weights), X, y, sample_weight=weights)
