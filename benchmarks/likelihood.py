"""Logistic and Poisson best subsets beside abess, forward selection and El0ps.

El0ps is run by the Python named in EL0PS_PYTHON, or by this one, and skipped if it is missing.
Without `--data`, made-up tables stand in for real ones.
"""

import csv
import functools
import os
import subprocess
import sys
import tempfile
import tracemalloc
from importlib.util import find_spec
from pathlib import Path

import abess
import numpy as np
from scipy.special import expit

import sparsecert as sc
from benchmarks._harness import THREADS, print_table, run, timed

# El0ps minimises half the deviance plus a penalty for each coefficient, so 1 gives the AIC. It has
# no free intercept, so both solvers get a column of ones. It needs a bound on coefficients.
EL0PS = """
import sys, time, numpy as np
from el0ps.datafit import Logistic
from el0ps.penalty import Bigm
from el0ps.solver import BnbSolver
stored, seconds = np.load(sys.argv[1]), float(sys.argv[2])
A, y, bound = np.asfortranarray(stored["A"]), 2 * stored["y"] - 1, float(stored["bound"])
BnbSolver(time_limit=1.0).solve(Logistic(y), Bigm(bound), np.asfortranarray(A[:, :3]), 1.0)
began = time.perf_counter()
found = BnbSolver(time_limit=seconds, relative_gap=1e-6).solve(Logistic(y), Bigm(bound), A, 1.0)
print(2 * found.objective_value, found.status.name.lower(), time.perf_counter() - began)
"""


def _planted(n, p, k=8):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return X, (rng.random(n) < expit(X[:, np.arange(k) * (p // k)].sum(axis=1) / 2)).astype(float)


def _table(data, name, shape=(500, 30)):
    """Return X, y and each column's variable."""
    if not data:
        return *_planted(*shape), np.arange(shape[1])
    with np.load(data / f"{name}.npz") as stored:
        X = stored["data"].astype(float)
        return X, stored["target"].astype(float), stored.get("groups", np.arange(X.shape[1]))


def _known(data, kind):
    if not data:
        made_up = {"dataset": "made up", "family": "binomial", "value": "nan"}
        return [{**made_up, "size": size, "published_seconds": ""} for size in ("5", "aic")]
    rows = csv.DictReader((data / "glm" / "optima.csv").read_text().splitlines())
    return [row for row in rows if row["known"] == kind]


@functools.cache
def _compile():
    sc.best_subset(*_planted(2000, 30), "aic", family="binomial")


def _fit(X, y, goal, family="binomial", **options):
    _compile()
    return timed(lambda: sc.best_subset(X, y, goal, family=family, n_threads=THREADS, **options))


def _standardised(X):
    return (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)


def _refitted(X, y, columns, goal, family, **options):
    """Return the objective of a peer's columns."""
    fit = sc.best_subset(X[:, columns], y, len(columns), family=family, **options)
    return getattr(fit, goal) if isinstance(goal, str) else fit.certificate.value


def _abess(X, y, groups, goal, family, **options):
    """Return the columns of its fit at each size that the goal allows."""
    kind = abess.LogisticRegression if family == "binomial" else abess.PoissonRegression
    sizes = range(1, len(set(groups))) if isinstance(goal, str) else [goal]
    fits = (kind(support_size=[k], group=groups, thread=THREADS, **options) for k in sizes)
    return [np.flatnonzero(fit.fit(_standardised(X), y).coef_) for fit in fits]


def _forward(X, y, groups, goal, family):
    """Add the best variable until the size is reached, or the criterion stops falling."""
    chosen, best = [], np.inf
    while len(chosen) != goal and (rest := sorted(set(groups) - set(chosen))):
        trials = (np.flatnonzero(np.isin(groups, [*chosen, g])) for g in rest)
        values = [_refitted(X, y, columns, goal, family, node_limit=0) for columns in trials]
        if isinstance(goal, str) and min(values) >= best:
            break
        chosen, best = [*chosen, rest[np.argmin(values)]], min(values)
    return best


def _gap(certificate):
    return "proved" if certificate.status == "optimal" else f"{100 * certificate.gap:.3g}%"


def _compare(data, kind, title):
    rows = []
    for row in _known(data, kind):
        X, y, groups = _table(data and data / "glm", row["dataset"])
        goal, family = int(row["size"]) if row["size"].isdigit() else row["size"], row["family"]
        found, seconds = _fit(X, y, goal, family, blocks=groups)
        theirs = [_refitted(X, y, at, goal, family) for at in _abess(X, y, groups, goal, family)]
        values = float(row["value"]), found.certificate.value, min(theirs)
        values = [f"{value:.3f}" for value in (*values, _forward(X, y, groups, goal, family))]
        outcome = _gap(found.certificate), seconds, row["published_seconds"]
        rows.append([row["dataset"], goal, *values, *outcome])
    header = ["Table", "Size", "Known", "Ours", "abess", "Forward", "Gap", "Seconds", "Published"]
    print_table(title, header, rows)


def known_optima(data):
    """Published optima, with the published time where there is one."""
    _compare(data, "optimum", "Known optima")


def best_found(data):
    """The best known fits, at the default limit."""
    _compare(data, "best-found", "Problems with no published proof")


def against_el0ps(data, seconds=20):
    """The least AIC. El0ps is told twice the largest coefficient of the optimum as its bound."""
    if not (python := os.environ.get("EL0PS_PYTHON", find_spec("el0ps") and sys.executable)):
        print("\nEl0ps is not installed: skipped.")
        return
    rows = []
    for name in ("saheart", "parkinsons") if data else ("made up",):
        X, y, _ = _table(data and data / "glm", name, (500, 12))
        A = np.column_stack([np.ones(len(y)), _standardised(X)])
        found, taken = _fit(A, y, "aic", fit_intercept=False, max_nonzero=A.shape[1])
        bound = 2 * np.abs(found.coef).max()
        with tempfile.TemporaryDirectory() as folder:
            np.savez(file := Path(folder) / "table.npz", A=A, y=y, bound=bound)
            command = [python, "-c", EL0PS, file, str(seconds)]
            try:  # It can run far past its own limit.
                output = subprocess.check_output(command, text=True, timeout=3 * seconds)
            except subprocess.TimeoutExpired:
                output = f"nan killed {3 * seconds}"
        value, status, theirs = output.split()[-3:]
        ours = f"{found.certificate.value:.3f}", _gap(found.certificate), taken
        rows.append([name, *ours, f"{float(value):.3f}", status, float(theirs)])
    header = ["Table", "AIC", "Gap", "Seconds", "El0ps's AIC", "Its status", "Its seconds"]
    print_table(f"Beside El0ps, with a limit of {seconds} s", header, rows)


def wide(data):
    """The classifier's default ridge of 1, and smaller ones, which are harder."""
    (X, y, groups), rows = _table(data, "leukemia", (72, 3571)), []
    for ridge in (1.0, 0.1, 1e-2, 1e-4, 1e-6, 1e-8):
        options = {"ridge": ridge, "scale": True}
        found, seconds = _fit(X, y, 5, time_limit=10, **options)
        (columns,) = _abess(X, y, groups, 5, "binomial", alpha=[ridge / (2 * len(y))])
        values = found.certificate.value, _refitted(X, y, columns, 5, "binomial", **options)
        rows.append([ridge, *values, _gap(found.certificate), seconds])
    title = f"{'leukemia' if data else 'Made up'}, 72 × 3,571, logistic at k = 5"
    print_table(title, ["Ridge", "Objective", "abess's", "Gap", "Seconds"], rows)


def more_samples(data=None):
    """Time and memory at ten times the samples."""
    rows = []
    for n in (30_000, 300_000):
        X, y = _planted(n, 50)
        seconds = min(_fit(X, y, 8)[1] for _ in range(2))
        tracemalloc.start()
        _fit(X, y, 8)
        rows.append([f"{n:,}", seconds, tracemalloc.get_traced_memory()[1] / X.nbytes])
        tracemalloc.stop()
    rows.append(["Ratio", rows[1][1] / rows[0][1], ""])
    print_table("50 variables at k = 8", ["Samples", "Seconds", "Memory, in copies of X"], rows)


if __name__ == "__main__":
    run(known_optima, best_found, against_el0ps, wide, more_samples)
