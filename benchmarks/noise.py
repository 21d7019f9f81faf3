"""OMP with no limit, on noisy signals: python -m benchmarks.noise [names]."""

from functools import partial

import numpy as np
from scipy.sparse.linalg import aslinearoperator

import sparsecert as sc
from benchmarks._harness import THREADS, best_times, print_table, run

M, N, N_TRIALS = 128, 512, 1000


def noisy(clean, decibels, rng):
    """Return the signals with white noise, which is complex if they are."""
    noise = rng.standard_normal((*clean.shape, 2)) @ [1, 1j if np.iscomplexobj(clean) else 0]
    size = np.linalg.norm(clean, axis=0) / np.linalg.norm(noise, axis=0)
    return clean + noise * size * 10 ** (-decibels / 20)


def supports(_):
    """Count the exact supports. Some Gaussian coefficients lie below the noise, and ±1 never do."""
    rng = np.random.default_rng(0)
    A = sc.datasets.gaussian_matrix(M, N, random_state=rng)
    alone = sc.omp(A, rng.standard_normal((M, N_TRIALS))).n_selected == 0
    rows = [["noise alone", 0, "", 100 * alone.mean(), ""]]
    for kind, k, decibels in [
        ("±1", 10, 20),
        ("±1", 10, 10),
        ("±1", 20, 30),
        ("Gaussian", 10, 20),
        ("±1", 25, np.inf),
        ("Gaussian", 45, np.inf),
    ]:
        X = sc.datasets.sparse_signals(A, k, N_TRIALS, random_state=rng)[1]
        Y = noisy(A @ (np.sign(X) if kind == "±1" else X), decibels, rng)
        told = sc.omp(A, Y, k) if decibels < np.inf else sc.omp(A, Y, max_residual=0)
        exact = [((abs(fit.coef) > 1e-9) == (X != 0)).all(axis=0) for fit in (sc.omp(A, Y), told)]
        rows.append([kind, k, decibels, *(100 * each.mean() for each in exact)])
    print_table(
        f"Exact supports at {M} × {N}, in % of {N_TRIALS:,}",
        ["Coefficients", "k", "dB", "No limit", "Given k, or without noise max_residual=0"],
        rows,
    )


def delay_grid(_):
    """Estimate a channel of four paths, between grid points, on 256 subcarriers from 64 pilots."""
    rng, subcarriers = np.random.default_rng(0), np.arange(256)

    def response(delays):
        return np.exp(-2j * np.pi * np.outer(subcarriers, delays) / len(subcarriers))

    def errors(decibels):
        pilots = np.sort(rng.choice(subcarriers, 64, replace=False))
        channel = response(rng.uniform(0, 31, 4)) @ (rng.standard_normal((4, 2)) @ [1, 1j])
        solve = partial(sc.omp, grid[pilots], noisy(channel[pilots], decibels, rng))
        misses = [grid @ fit.coef - channel for fit in (solve(), solve(4), solve(max_residual=0))]
        return 20 * np.log10(np.linalg.norm(misses, axis=1) / np.linalg.norm(channel))

    grid = response(np.arange(4 * 32) / 4)
    print_table(
        "A channel on a fourfold delay grid: the median error in dB",
        ["Signal to noise, dB", "No limit", "k = 4", "max_residual=0"],
        [[dB, *np.median([errors(dB) for _ in range(100)], axis=0)] for dB in (20, 25, 30)],
    )


def speed(_):
    """Set the test beside a run to an exact fit, which tests nothing."""
    rng = np.random.default_rng(0)
    A = sc.datasets.gaussian_matrix(M, N, random_state=rng)
    X = abs(sc.datasets.sparse_signals(A, 10, 500, random_state=rng)[1])
    Y, shared = noisy(A @ X, 20, rng), noisy(A @ (X[:, :1] * rng.normal(size=(N, 100))), 20, rng)
    calls = {
        "one signal": partial(sc.omp, A, Y[:, 0]),
        "500 signals": partial(sc.omp, A, Y),
        "an operator": partial(sc.omp, aslinearoperator(A), Y[:, :5], column_norms=1),
        "observed": partial(sc.omp, A, Y, observed=rng.random(Y.shape) < 0.8),
        "blocks": partial(sc.omp, A, Y, blocks=np.arange(N) // 4),
        "positive": partial(sc.omp, A, Y, positive=True),
        "10 share a support": partial(sc.simultaneous_omp, A, shared[:, :10]),
        "100 share a support": partial(sc.simultaneous_omp, A, shared),
        "100 share none": partial(sc.simultaneous_omp, A, Y[:, :100]),
    }
    rows = []
    for name, call in calls.items():
        both = (partial(call, max_residual=limit, n_threads=THREADS) for limit in (None, 0))
        ours, exact = best_times(*both, repeats=5)  # The first turn compiles.
        rows.append([name, 1e3 * ours, 1e3 * exact, ours / exact])
    header = ["Call", "Milliseconds", "To an exact fit", "Ratio"]
    print_table("The time with no limit", header, rows)


if __name__ == "__main__":
    run(supports, delay_grid, speed)
