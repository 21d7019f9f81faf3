"""The regression objective on the spiked model at p = 10,000, with θ = 1 and uniform loadings."""

import functools
import itertools

from threadpoolctl import threadpool_limits

import sparsecert as sc
from benchmarks._harness import THREADS, in_fresh_process, print_table, run, timed

P = 10_000
SECONDS = 60.0
POSTER_GAPS = {5: "10%", 10: "20%"}


def _samples(n, k):
    return sc.datasets.spiked_model(n, P, k, random_state=0)[0]


def _fit(X, k, **options):
    options = {"objective": "regression", "time_limit": SECONDS, "n_threads": THREADS, **options}
    return sc.sparse_pca(X, k, **options).certificate


@functools.cache
def _compile():
    X = sc.datasets.spiked_model(300, 2500, 5, strength=4.0, random_state=0)[0]
    for solver in ("branch_and_bound", "outer_approximation"):
        _fit(X, 5, solver=solver, time_limit=None, node_limit=10)
    _fit(X[:, :200], 10, time_limit=None, node_limit=20_000)  # Hard enough to test leaders.


def _percent(gap):
    return f"{100 * gap:.3g}%"


def _time_fit(n, k):
    _compile()
    X = _samples(n, k)
    return timed(lambda: _fit(X, k, gap_tol=1e-4))


def from_raw_data(data=None):
    """Branch and bound against the covariance product that any dense method must pay for."""
    n, k = P, 10
    (certificate, seconds), peak = in_fresh_process(_time_fit, n, k)
    X = _samples(n, k)
    with threadpool_limits(THREADS):
        product = timed(lambda: X.T @ X)[1]
    print_table(
        f"Regression objective from raw data: p = {P:,}, n = {n:,}, k = {k}",
        ["Gap on the gain", "Seconds", "Over those of float64 `X.T @ X`", "Peak GB of the process"],
        [[f"{certificate.gap:.1e}", seconds, seconds / product, peak / 1e9]],
    )


def outer_approximation(data=None):
    """Problem (4) against problem (3), with the same data, solver, time and measures of gap."""
    _compile()
    n, rows = P // 2, []
    for k, poster_gap in POSTER_GAPS.items():
        X = _samples(n, k)
        trace = X.var(axis=0, ddof=1).sum()
        for ridge, problem in ((0.0, "(3)"), (1.0, "(4), ridge 1")):
            found = _fit(X, k, solver="outer_approximation", ridge=ridge)
            # The poster minimises tr G - gain, and divides the gap by that.
            on_loss = (found.bound - found.value) / (trace - found.value)
            gaps = [_percent(found.gap), _percent(on_loss), poster_gap]
            rows.append([k, problem, found.value, found.status, *gaps])
    print_table(
        f"Outer approximation in {SECONDS:.0f} s: p = {P:,}, n = {n:,}",
        [
            *("k", "Problem", "Gain", "Status", "Gap on the gain"),
            *("Gap by the poster's measure", "The poster's, in 20 minutes"),
        ],
        rows,
    )


def branch_and_bound(data=None):
    """The gap that is left with fewer samples, where noise competes with the spike."""
    _compile()
    rows = []
    for n, k in itertools.product((P // 4, P // 2), (5, 10)):
        found, seconds = timed(functools.partial(_fit, _samples(n, k), k))
        gap = _percent(found.gap)
        rows.append([f"{n:,}", k, found.value, found.status, gap, f"{found.n_nodes:,}", seconds])
    print_table(
        f"Branch and bound on problem (3), within {SECONDS:.0f} s of searching: p = {P:,}",
        ["n", "k", "Gain", "Status", "Gap on the gain", "Nodes", "Seconds, from raw data"],
        rows,
    )


if __name__ == "__main__":
    run(from_raw_data, outer_approximation, branch_and_bound)
