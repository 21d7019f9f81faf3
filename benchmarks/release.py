"""The same calls under this code and under the latest release, taking turns."""

import multiprocessing
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial

import numpy as np

from benchmarks._harness import (
    SOURCE,
    THREADS,
    geometric_mean,
    load,
    print_table,
    released_source,
    run,
    timed,
)

# Each process chooses its sparsecert first, so the work below imports it only when it is called.


def batches(sc, _):
    for m, n, k, count in [(64, 256, 8, 50_000), (256, 1024, 32, 4000), (1024, 4096, 64, 500)]:
        A = sc.datasets.gaussian_matrix(m, n, random_state=0)
        Y = np.random.default_rng(1).standard_normal((count, m)).T
        yield f"omp, {m, n, k, count}", partial(sc.omp, np.asfortranarray(A), Y, k)


def recovery(sc, _):
    A = sc.datasets.gaussian_matrix(256, 1024, random_state=0)
    Y, _ = sc.datasets.sparse_signals(A, 20, 300, noise=0.05, random_state=1)
    seen = np.random.default_rng(2).random(Y.shape) < 0.7
    yield "omp, one signal", partial(sc.omp, A, Y[:, 0], 32)
    yield "omp, observed", partial(sc.omp, A, Y, 20, observed=seen)
    yield "omp, positive", partial(sc.omp, A, Y, 20, positive=True)
    yield "subspace_pursuit", partial(sc.subspace_pursuit, A, Y[:, :20], 20)
    yield "cosamp", partial(sc.cosamp, A, Y[:, :20], 20)
    yield "basis_pursuit", partial(sc.basis_pursuit, A, Y[:, :3], max_residual=0.05)
    yield "certify_recovery", partial(sc.certify_recovery, A, 2)
    yield "rip_constant", partial(sc.rip_constant, A, 4)
    small = sc.datasets.gaussian_matrix(64, 128, random_state=0)
    yield "restricted_strong_convexity", partial(sc.restricted_strong_convexity, small, 5)


def components(sc, folder):
    X, _ = sc.datasets.spiked_model(1000, 5000, 5, loadings="equal", random_state=0)
    yield "sparse_pca, 1,000 × 5,000", partial(sc.sparse_pca, X, 5)
    yield "the regression objective", partial(sc.sparse_pca, X, 5, objective="regression")
    narrow = X[:, np.argsort(-X.var(axis=0))[:60]]
    yield "SparsePCACV", partial(sc.SparsePCACV(candidates=range(2, 8)).fit, narrow)
    yield "selection_frequency", partial(sc.selection_frequency, narrow, 5)
    if folder is None:
        return
    several = sc.SparsePCA(5, 10, deflation="schur")
    yield "SparsePCA, riboflavin", partial(several.fit, load(folder, "riboflavin")[0])
    for name, k in [("lymphoma500", 5), ("lymphoma500", 20), ("arrhythmia", 30), ("colon", 10)]:
        array, precomputed = load(folder, name)
        yield f"{name}, k = {k}", partial(sc.sparse_pca, array, k, precomputed=precomputed)


def _use(source):
    from threadpoolctl import threadpool_limits

    sys.path.insert(0, str(source))
    warnings.simplefilter("ignore")
    threadpool_limits(THREADS)


@cache
def _calls(work, folder):
    import sparsecert

    assert sparsecert.__file__.startswith(sys.path[0])
    return dict(work(sparsecert, folder))


def _names(work, folder):
    return list(_calls(work, folder))


def _seconds(work, folder, name):
    time.sleep(0.15)  # The other process's BLAS threads spin for a while after their last job.
    return timed(_calls(work, folder)[name])[1]


def beside_the_release(folder, repeats=7):
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        both = [
            stack.enter_context(ProcessPoolExecutor(1, spawn, _use, (source,)))
            for source in (SOURCE, stack.enter_context(released_source()))
        ]
        for work in batches, recovery, components:
            rows = []
            for name in both[0].submit(_names, work, folder).result():
                # The first turn compiles, and is never the least.
                turns = [
                    [each.submit(_seconds, work, folder, name).result() for each in both]
                    for _ in range(repeats + 1)
                ]
                ours, theirs = np.min(turns, axis=0)
                rows.append([name, ours, theirs, ours / theirs])
            print_table(
                f"{work.__name__.title()}: {geometric_mean(row[3] for row in rows):.2f} of the "
                "release's time in geometric mean",
                ["Call", "Seconds", "The release", "Ratio"],
                rows,
            )


if __name__ == "__main__":
    run(beside_the_release)
