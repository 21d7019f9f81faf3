"""``compat.orthogonal_mp`` against scikit-learn's, on batches: python -m benchmarks.compat"""

from functools import partial

import numpy as np
from sklearn.linear_model import orthogonal_mp
from threadpoolctl import threadpool_limits

from benchmarks._harness import THREADS, best_times, print_table, run, timed
from sparsecert import compat, datasets

SHAPES = [(64, 256, 8, 50_000), (256, 1024, 32, 4000), (1024, 4096, 64, 500)]


def with_blas_threads(n_threads, call, *arguments):
    with threadpool_limits(n_threads, "blas"):
        return call(*arguments)


def best_setting(X, y, k):
    """Return scikit-learn's fastest setting, from each one's time on a fiftieth of the signals."""
    estimates = {}
    for precompute in (True, False):
        for n_threads in {1, THREADS}:
            solve = partial(orthogonal_mp, n_nonzero_coefs=k, precompute=precompute)
            call = partial(with_blas_threads, n_threads, solve, X)
            few = y.shape[1] // 50
            start, sample = (timed(partial(call, y[:, :count]))[1] for count in (2, 2 + few))
            name = f"precompute={precompute}, {n_threads} BLAS"
            estimates[name, call] = start + 50 * (sample - start)
    return min(estimates, key=estimates.get)


def batches(_folder):
    rows = []
    for m, n, k, n_signals in SHAPES:
        X = datasets.gaussian_matrix(m, n, random_state=0)
        y = np.random.default_rng(1).standard_normal((m, n_signals))
        ours = partial(compat.orthogonal_mp, X, y, n_nonzero_coefs=k)
        coef = ours()
        setting, theirs = best_setting(X, y, k)
        their_coef, their_time = timed(partial(theirs, y))
        np.testing.assert_allclose(coef, their_coef, atol=1e-8)
        (our_time,) = best_times(ours)
        speedup = their_time / our_time
        rows.append([(m, n, k, n_signals), our_time, their_time, setting, speedup])
    header = ["m, n, k, signals", "compat (s)", "scikit-learn (s)", "Its best setting"]
    print_table("compat.orthogonal_mp", [*header, "Times as fast"], rows)


if __name__ == "__main__":
    run(batches)
