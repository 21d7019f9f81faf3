"""Least squares subsets of tables with factors, beside abess and forward selection.

Without `--data`, a made-up table stands in for the real ones.
"""

import csv
import functools
import tracemalloc

import abess
import numpy as np
import pandas as pd

import sparsecert as sc
from benchmarks._harness import THREADS, print_table, run, timed


def _made_up(n, n_factors=10, n_numbers=10):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((n, n_numbers))).add_prefix("x")
    y = X.iloc[:, :3].sum(axis=1) + 2 * rng.standard_normal(n)
    for j in range(n_factors):
        codes = rng.integers(2 + j, size=n)
        X[f"f{j}"], y = pd.Categorical(codes), y + (j < 3) * (codes % 2)
    return X, y


def _table(data, file, target):
    if not data:
        return _made_up(1000)
    # Only an empty cell or NA is a gap: None is a level in Ames.
    table = pd.read_csv(data / "tables" / file, keep_default_na=False, na_values=["", "NA"])
    table = table.dropna(subset=target)
    return table.drop(columns=target), table[target]


def _known(data):
    if not data:
        return [{"file": "Made up", "target": "", "n_nonzero": "6", "residual": "", "known": ""}]
    return list(csv.DictReader((data / "tables/optima.csv").read_text().splitlines()))


@functools.cache
def _compile():
    sc.best_subset(*_made_up(100), 4)


def _fit(X, y, goal, **options):
    _compile()
    return timed(lambda: sc.best_subset(X, y, goal, n_threads=THREADS, **options))


def _encoded(X):
    """Return the columns, centred, and the variable of each."""
    parts = [pd.get_dummies(X[[name]], drop_first=True).to_numpy(float) for name in X]
    A = np.hstack(parts)
    return A - A.mean(axis=0), np.repeat(range(len(parts)), [part.shape[1] for part in parts])


def _residual(R, groups, chosen):
    """Return the residual of some variables, given a factor R of the columns and the target."""
    A, b = R[:, :-1][:, np.isin(groups, chosen)], R[:, -1]
    return float(((b - A @ np.linalg.lstsq(A, b)[0]) ** 2).sum())


def _forward(R, groups, k):
    chosen = []
    for _ in range(k):
        others = sorted({*groups} - {*chosen})
        chosen.append(min(others, key=lambda g: _residual(R, groups, [*chosen, g])))
    return chosen


def _gap(certificate):
    return "proved" if certificate.status == "optimal" else f"{100 * certificate.gap:.3g}%"


def known_optima(data):
    """Tables whose optima, or best fits so far, are known."""
    rows = []
    for known in _known(data):
        (X, y), k = _table(data, known["file"], known["target"]), int(known["n_nonzero"])
        found, seconds = _fit(X, y, k, time_limit=5 if known["known"] == "optimum" else 30)
        A, groups = _encoded(X)
        R = np.linalg.qr(np.column_stack([A, y - y.mean()]), mode="r")
        peer = abess.LinearRegression(support_size=[k], group=groups, thread=THREADS)
        coef, peer_seconds = timed(lambda: peer.fit(A, y).coef_)  # noqa: B023
        peers = (_residual(R, groups, each) for each in (groups[coef != 0], _forward(R, groups, k)))
        least = float(known["residual"] or found.certificate.bound)
        ratios = (f"{value / least:.8f}" for value in (found.residual, *peers))
        rows.append([known["file"], k, *ratios, _gap(found.certificate), seconds, peer_seconds])
    header = ["Table", "k", "Residual over the best known", "abess's", "Forward selection's"]
    print_table("Tables with factors", [*header, "Gap", "Seconds", "abess's seconds"], rows)


def criteria(data):
    """A criterion's gap is about the relative change of the residual that closes it."""
    rows = []
    for file, target in dict.fromkeys((each["file"], each["target"]) for each in _known(data)):
        for name in ("aic", "bic", "ebic"):
            found, seconds = _fit(*_table(data, file, target), name, time_limit=10)
            value = f"{found.certificate.value:.2f}"
            rows.append([file, name.upper(), found.size, value, _gap(found.certificate), seconds])
    print_table(
        "The best of any size", ["Table", "Criterion", "k", "Value", "Gap", "Seconds"], rows
    )


def more_samples(data=None):
    """How time and memory grow with ten times the samples."""
    rows = []
    for n in (50_000, 500_000):
        X, y = _made_up(n)
        seconds = min(_fit(X, y, 6)[1] for _ in range(2))
        tracemalloc.start()
        found = _fit(X, y, 6)[0]
        rows.append(
            [f"{n:,}", seconds, tracemalloc.get_traced_memory()[1] / (8 * n * len(found.coef))]
        )
        tracemalloc.stop()
    rows.append(["Ratio", rows[1][1] / rows[0][1], ""])
    header = ["Samples", "Seconds", "Peak memory, in copies of the encoded design"]
    print_table("10 numbers and 10 factors at k = 6", header, rows)


if __name__ == "__main__":
    run(known_optima, criteria, more_samples)
