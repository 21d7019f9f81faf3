"""How often each rule for the size of a subset finds the planted one, zero included."""

import itertools
import warnings
from collections import Counter
from dataclasses import replace

import numpy as np

import sparsecert as sc
from benchmarks._harness import print_table, run

SHAPES = ((40, 30), (50, 100), (70, 500), (100, 200), (100, 2000))
PLANTED, N_SEEDS, NOISE, LARGEST = (0, 1, 2, 3, 4), 4, 0.5, 8
SECONDS = 0.5  # For each problem. Sizes above the planted one cannot be proved on wide data.


def problems(n, p):
    """Yield normal X, y with coefficients of ±1 on k columns, and k."""
    for k, seed in itertools.product(PLANTED, range(N_SEEDS)):
        rng = np.random.default_rng([n, p, k, seed])
        X, support = rng.standard_normal((n, p)), rng.choice(p, k, replace=False)
        yield X, X[:, support] @ rng.choice([-1.0, 1.0], k) + NOISE * rng.standard_normal(n), k


def tabulate(title, choose):
    """Count the problems on which each of the sizes that ``choose(X, y)`` names is right."""
    counts = {shape: Counter() for shape in SHAPES}
    for shape, right in counts.items():
        for X, y, k in problems(*shape):
            right.update({rule: int(size == k) for rule, size in choose(X, y).items()})
    rules, each = list(counts[SHAPES[0]]), len(PLANTED) * N_SEEDS
    rows = [[f"{n} × {p:,}", each, *map(right.get, rules)] for (n, p), right in counts.items()]
    totals = (sum(right[rule] for right in counts.values()) for rule in rules)
    print_table(title, ["Shape", "Problems", *rules], [*rows, ["All", each * len(rows), *totals]])


def path(folder):
    def choose(X, y):
        fits = sc.best_subset_path(X, y, range(1, LARGEST + 1), time_limit=SECONDS)
        return {name.upper(): fits.best(name).size for name in ("ebic", "bic", "aic")}

    tabulate("The planted size, from a path", choose)


def cross_validation(folder):
    def choose(X, y):
        with warnings.catch_warnings(action="ignore"):
            model = sc.BestSubsetRegressionCV(range(LARGEST + 1), time_limit=SECONDS).fit(X, y)
        scores = model.cross_validation_
        return {rule: replace(scores, rule=rule).n_nonzero for rule in ("one_se", "best")}

    tabulate("The planted size, by cross-validation", choose)


if __name__ == "__main__":
    run(path, cross_validation)
