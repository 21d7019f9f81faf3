"""The exact search: known optima, real covariances against ``eigh``, threads, and large k.

The data folder holds ``NAME.npz`` files with a ``covariance`` or ``data`` array, and
``optima.csv`` with the columns dataset, scale, n_nonzero, variance and known.
"""

import csv
import warnings
from functools import partial
from unittest import mock

import dask.array as da
import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import sparsecert as sc
from benchmarks._harness import (
    THREADS,
    best_times,
    geometric_mean,
    load,
    print_table,
    run,
    timed,
)
from sparsecert.search import _proof

fit = partial(sc.sparse_pca, n_threads=THREADS)


def factor_correlation(n_features, seed=0):
    """A stand-in for real data: overlapping groups of variables with uneven loadings."""
    rng = np.random.default_rng(seed)
    loadings = rng.normal(size=(20, n_features)) * (rng.random((20, n_features)) < 0.1)
    X = rng.normal(size=(400, 20)) @ loadings + rng.normal(size=(400, n_features))
    return np.corrcoef(X.T)


def matrices(folder, names, sizes):
    """Yield each named covariance from the folder, or else a generated one of each size."""
    for name, size in zip(names, sizes, strict=True):
        if folder is None:
            yield f"generated, p = {size}", factor_correlation(size)
        else:
            yield name, load(folder, name)[0]


def warm_up():
    fit(factor_correlation(50), 5, precomputed=True)
    weak, _ = sc.datasets.spiked_model(500, 2000, 10, loadings="equal", random_state=0)
    fit(weak, 10, time_limit=None, node_limit=20_000)  # Far enough to need every kernel.
    fit(weak[:40], 30, time_limit=1)


def optima(folder):
    if folder is None:
        print("\nThe known optima need --data.")
        return
    with open(folder / "optima.csv", newline="") as file:
        listed = [row for row in csv.DictReader(file) if row["known"] == "optimum"]
    n_proved, n_equal, times = 0, 0, {}
    for row in listed:
        X, precomputed = load(folder, row["dataset"])
        call = partial(fit, X, int(row["n_nonzero"]), precomputed=precomputed)
        component, seconds = timed(partial(call, scale=row["scale"] == "1"))
        n_proved += component.certificate.status == "optimal"
        n_equal += abs(component.variance / float(row["variance"]) - 1) <= 1e-6
        times[f"{row['dataset']}, scale = {row['scale']}, k = {row['n_nonzero']}"] = seconds
    slowest = max(times, key=times.get)
    print_table(
        "Known optima",
        ["Rows", "Proved", "Listed value", "Median s", "Total s", "Slowest"],
        [
            [
                len(listed),
                n_proved,
                n_equal,
                float(np.median(list(times.values()))),
                sum(times.values()),
                f"{times[slowest]:.2f} s ({slowest})",
            ]
        ],
    )


def against_eigh(folder):
    names = ["gastro", "colon500", "lymphoma500", "snp500", "reddit"]
    rows, ratios = [], []
    for name, G in matrices(folder, names, [400, 450, 500, 550, 2000]):
        calls = [partial(fit, G, k, precomputed=True) for k in (5, 10, 20)]
        proved = sum(call().certificate.status == "optimal" for call in calls)
        eigh, *ours = best_times(partial(np.linalg.eigh, G), *calls, repeats=5)
        ratios += [seconds / eigh for seconds in ours]
        rows.append([name, len(G), *(1e3 * seconds for seconds in (eigh, *ours)), f"{proved} of 3"])
    print_table(
        f"Against eigh: geometric mean {geometric_mean(ratios):.3f} of its time",
        ["Matrix", "p", "eigh ms", "k = 5 ms", "k = 10 ms", "k = 20 ms", "Proved"],
        rows,
    )


def threads(folder):
    A = sc.datasets.gaussian_matrix(64, 128, random_state=0)
    answers = set()

    def search(n_threads):
        found = sc.sparse_eigenvalue(
            A.T @ A, 7, which="smallest", time_limit=None, n_threads=n_threads
        )
        answers.add((*found.support, found.certificate.value, found.certificate.bound))

    alone, paired = best_times(partial(search, 1), partial(search, 2), repeats=1)
    print_table(
        "Smallest 7-sparse eigenvalue, 64 × 128 Gaussian",
        ["One thread s", "Two threads s", "Speed-up", "Same answer"],
        [[alone, paired, alone / paired, len(answers) == 1]],
    )


def leader_split(folder, seconds=20):
    """The split on the largest entries against the tree alone, on spikes as weak as the noise."""
    rows = []
    for n, p in ((400, 600), (500, 2000)):
        X, _ = sc.datasets.spiked_model(n, p, 10, loadings="equal", random_state=0)
        rows.append([n, p])
        for narrowest in (_proof._NARROWEST_SPLIT, p + 1):
            with mock.patch.object(_proof, "_NARROWEST_SPLIT", narrowest):
                component, spent = timed(partial(fit, X, 10, time_limit=seconds))
            rows[-1] += [f"{component.certificate.gap:.1%}", spent]
    print_table(
        f"The split on the largest entries, at k = 10 and within {seconds} s",
        ["n", "p", "Gap", "Seconds", "Gap without it", "Seconds without it"],
        rows,
    )


# Data set, whether to standardise, k, and the best variance known.
LARGE_K = [
    ("arrhythmia", False, 30, 13.82552653),
    ("colon", False, 200, 105_647_341),
    ("riboflavin", False, 50, 26.296),
    ("riboflavin", False, 100, 43.6852),
    ("riboflavin", False, 200, 74.2610),
    ("riboflavin", False, 500, 141.3711),
    ("arrhythmia", False, 100, 19.4307),
    ("arcene", False, 500, 13_990_004),
    ("colon", True, 200, 159.6206),
    ("riboflavin", True, 200, 166.7132),
]


def gene_like(n_samples, n_features):
    """A stand-in for expression data: counts with a few broad factors and very uneven means."""
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(3, n_features)) * [[0.5], [0.3], [0.2]]
    logs = rng.normal(size=(n_samples, 3)) @ loadings + rng.normal(-2, 1, n_features)
    return rng.poisson(np.exp(logs)).astype(float)


def large_k(folder):
    rows = []
    for name, scale, k, known in LARGE_K if folder else [("generated", False, 200, np.nan)]:
        X, precomputed = load(folder, name) if folder else (gene_like(70, 4000), False)
        call = partial(fit, X, k, precomputed=precomputed, scale=scale, time_limit=10)
        component, seconds = timed(call)
        found = component.certificate
        figures = f"{found.value:.9g}", f"{known:.9g}", f"{found.gap:.2%}"
        rows.append(["scaled " * scale + name, k, found.status, *figures, seconds])
    print_table(
        "Large k, with 10 s of searching",
        ["Data", "k", "Status", "Variance", "Best known", "Gap", "Seconds in all"],
        rows,
    )


def kinds_of_data(folder, k=200, seconds=3):
    name = "riboflavin" if folder else "generated, 70 × 4,000"
    wide = load(folder, name)[0] if folder else gene_like(70, 4000)
    rows = []
    for label, X in ((name, wide), ("generated, 1,500 × 2,500", gene_like(1500, 2500))):
        kinds = np.cov(X.T), X, sparse.csr_array(X), da.from_array(X, chunks=1000)
        found = [fit(Y, k, precomputed=Y is kinds[0], time_limit=seconds) for Y in kinds]
        rows.append([label, *(f"{each.certificate.gap:.2%}" for each in found)])
    print_table(
        f"The gap at k = {k} after {seconds} s, however the data is held",
        ["Data", "Covariance", "Array", "Sparse", "Dask"],
        rows,
    )


if __name__ == "__main__":
    with threadpool_limits(THREADS):
        warnings.filterwarnings("ignore", "Constant columns")
        warm_up()
        run(optima, against_eigh, threads, leader_split, large_k, kinds_of_data)
