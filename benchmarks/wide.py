"""Wide, sparse and distributed data. All of it is generated."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import sparsecert as sc
from benchmarks._harness import THREADS, best_times, in_fresh_process, print_table, run, timed
from sparsecert.covariance.passes._samples import Samples
from sparsecert.covariance.passes._scan import Scan

TILE = 2000
SAMPLED_TILES = 60


def solve(X, k):
    return sc.sparse_pca(X, k, n_threads=THREADS)


def equal_spike(n, p, k):
    return sc.datasets.spiked_model(n, p, k, loadings="equal", dtype=np.float32, random_state=0)


def warm_up(convert=np.asarray):
    """Compile or load the tiled path's kernels, so that no figure includes that."""
    solve(convert(equal_spike(1000, 2500, 5)[0]), 5)


def outcome(component, planted):
    found = "the" if np.array_equal(component.support, planted) else "NOT the"
    return f"{component.certificate.status}, {found} planted support"


def spiked(folder, n=2500, p=10_000):
    X, _ = sc.datasets.spiked_model(n, p, 10, random_state=0)
    status = solve(X, 10).certificate.status
    with threadpool_limits(THREADS):
        ours, product = best_times(lambda: solve(X, 10), lambda: X.T @ X)
    print_table(
        f"Spiked model, p = {p:,}, n = {n:,}, k = 10, from raw data",
        ["status", "sparse_pca (s)", "float64 X.T @ X (s)", "ratio"],
        [[status, ours, product, ours / product]],
    )


def tile_products(X):
    """Estimate the time of the float32 products over the upper triangle from a sample of tiles."""
    p = X.shape[1]
    corners = np.random.default_rng(0).integers(0, p - TILE, size=(SAMPLED_TILES, 2))

    def multiply(corner):
        left, right = (X[:, first : first + TILE] for first in corner)
        return (left.T @ right)[0, 0]

    with threadpool_limits(1), ThreadPoolExecutor(THREADS) as pool:
        (seconds,) = best_times(lambda: list(pool.map(multiply, corners)), repeats=1)
    return seconds / SAMPLED_TILES * (p / TILE) ** 2 / 2


def _solve_equal_spike(n, p):
    warm_up()
    X, spike = equal_spike(n, p, 5)
    before = tile_products(X)
    component, seconds = timed(lambda: solve(X, 5))
    return outcome(component, np.flatnonzero(spike)), seconds, (before + tile_products(X)) / 2


def _report_equal_spike(n, p):
    warm_up()
    (result, seconds, baseline), peak = in_fresh_process(_solve_equal_spike, n, p)
    print_table(
        f"Spiked model with equal loadings, p = {p:,}, n = {n:,}, k = 5, float32",
        ["result", "process peak (GB)", "time (s)", "tile products alone (s)", "ratio"],
        [[result, peak / 1e9, seconds, baseline, seconds / baseline]],
    )
    print(
        f"\nThe tile products' time is scaled up from {2 * SAMPLED_TILES} tiles of {TILE:,} × "
        f"{TILE:,}, half timed before the run and half after, to the p²/2 entries of one triangle."
    )
    return seconds


def wide(folder, n=1000, p=40_000):
    _report_equal_spike(n, p)


def widest(folder, n=2000, p=100_000):
    seconds = _report_equal_spike(n, p)
    core_seconds = seconds * THREADS * (1e6 / p) ** 2
    print_table(
        f"An estimate, not a measurement: p = 1,000,000, n = {n:,}, k = 5, float32",
        ["cores", "the run above scaled by p² (min)", "with 1.5 times that allowed for Dask (min)"],
        [[c, f"{core_seconds / c / 60:.0f}", f"{core_seconds / c / 40:.0f}"] for c in (2, 16, 64)],
    )
    print(
        f"\nThat is {core_seconds / 3600:.1f} core-hours. The data takes {4e6 * n / 1e9:.0f} GB on "
        "the workers, and the client holds about 3 GB for neighbour lists and fetched columns."
    )


def planted_counts(n, p, k, density=0.02):
    """Counts whose first k columns tend to occur together, and look like the others one by one."""
    rng = np.random.default_rng(0)
    bands = []
    for first in range(0, n, 500):
        chance = rng.random((min(500, n - first), p), np.float32)
        shared = rng.random((len(chance), k)) < 0.6
        chance[:, :k] = np.where(shared, rng.random((len(chance), 1)), chance[:, :k])
        band = sparse.csr_array(chance < density, dtype=np.float32)
        band.data += rng.poisson(0.5, band.nnz)
        bands.append(band)
    return sparse.vstack(bands, format="csr")


def _solve_counts(n, p):
    X = planted_counts(n, p, 10)
    component, seconds = timed(lambda: solve(X, 10))
    return outcome(component, np.arange(10)), seconds


def counts(folder, n=50_000, p=20_000):
    solve(planted_counts(2000, 2500, 10), 10)
    (result, seconds), peak = in_fresh_process(_solve_counts, n, p)
    print_table(
        f"Sparse counts, {n:,} × {p:,} at 2% density, a planted group, k = 10",
        ["result", "process peak (GB)", "time (s)"],
        [[result, peak / 1e9, seconds]],
    )


@contextmanager
def two_workers():
    import dask.array as da
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=THREADS, **options) as started, Client(started):
        warm_up(lambda X: da.from_array(X, chunks=(500, 1000)))
        yield


def on_workers(X):
    import dask.array as da
    from distributed import wait

    held = da.from_array(X, chunks=(1000, 2000)).persist()
    wait(held)
    return held


def cluster(folder, n=2500, sizes=(10_000, 20_000)):
    rows = []
    with two_workers():
        for p in sizes:
            X, _ = sc.datasets.spiked_model(n, p, 10, random_state=0)
            held = on_workers(X)
            status = solve(held, 10).certificate.status
            there, here = best_times(lambda Y=held: solve(Y, 10), lambda Y=X: solve(Y, 10))
            rows.append([f"{p:,}", status, there, here, there / here])
    print_table(
        f"Two one-thread Dask workers that hold the data: spiked model, n = {n:,}, k = 10",
        ["p", "status", "cluster (s)", "in process (s)", "ratio"],
        rows,
    )


@contextmanager
def time_in(owner, name, seconds=None):
    """Yield a list that gains the seconds of every call of a method."""
    seconds, method = [] if seconds is None else seconds, getattr(owner, name)

    def timed_method(*arguments):
        result, taken = timed(lambda: method(*arguments))
        seconds.append(taken)
        return result

    with mock.patch.object(owner, name, timed_method):
        yield seconds


@contextmanager
def time_in_passes():
    """Time every reading of the data, the fetches included, and every scan of kept tiles."""
    with time_in(Samples, "run") as seconds, time_in(Scan, "replay", seconds):
        yield seconds


def three_spikes(n, p, broad=0.0):
    """Return noise with three groups of five variables, and a factor on all of them if asked."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p), np.float32)
    X[:, :15] += np.repeat(rng.standard_normal((n, 3)) * [1.2, 1, 0.8], 5, axis=1)
    X += np.float32(broad) * rng.standard_normal((n, 1), np.float32) * rng.random(p, np.float32)
    return X


def _both_deflations(name, X, limit):
    """Return a row that sets Schur's time in passes and its memory beside projection's."""
    options = {"compare_pca": False, "memory_limit": limit, "time_limit": 5, "n_threads": THREADS}
    models = [sc.SparsePCA(3, 5, deflation=way, **options) for way in ("projection", "schur")]

    def in_passes(model):
        with time_in_passes() as passes:
            model.fit(X)
        return sum(passes)

    spent = np.min([[in_passes(model) for model in models] for _ in range(3)], axis=0).tolist()
    n_proved = [sum(proof.status == "optimal" for proof in m.certificates_) for m in models]
    tracemalloc.start()
    models[1].fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [name, *n_proved, *spent, spent[1] / spent[0], round(peak / 1e6), round(limit / 1e6)]


def deflation(folder):
    sc.SparsePCA(3, 5).fit(three_spikes(1000, 2500, broad=2))
    broad = three_spikes(1000, 5000, broad=1)
    rows = [
        _both_deflations("1,000 × 15,000", three_spikes(1000, 15_000), 300e6),
        _both_deflations("1,000 × 5,000, a factor on every variable", broad, 100e6),
    ]
    with two_workers():
        held = on_workers(three_spikes(1000, 10_000))
        rows.append(_both_deflations("1,000 × 10,000 on two Dask workers", held, 600e6))
    print_table(
        "Three components of five: Schur deflation beside projection",
        [
            "data",
            "projection proves",
            "Schur proves",
            "projection's passes (s)",
            "Schur's (s)",
            "ratio",
            "Schur's peak (MB)",
            "memory_limit (MB)",
        ],
        rows,
    )


def _cost(n, p):
    X, _ = equal_spike(n, p, 5)
    tracemalloc.start()
    status = solve(X, 5).certificate.status
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return status, best_times(lambda: solve(X, 5), repeats=1 if n * p**2 > 1e12 else 3)[0], peak


def scaling(folder, n=2500, p=3000):
    warm_up()
    rows, base = [], None
    for shape in ((n, p), (10 * n, p), (n, 10 * p)):
        status, seconds, peak = _cost(*shape)
        base = base or (seconds, peak)
        growth = [seconds / base[0], peak / base[1]]
        rows.append([*(f"{size:,}" for size in shape), status, seconds, peak / 1e6, *growth])
    print_table(
        "Ten times the samples, and ten times the variables: equal loadings, k = 5, float32",
        ["n", "p", "status", "time (s)", "beyond the input (MB)", "time ×", "memory ×"],
        rows,
    )


if __name__ == "__main__":
    run(spiked, wide, widest, counts, cluster, deflation, scaling)
