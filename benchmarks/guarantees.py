"""Recovery guarantees: the speed and memory targets, and the sizes at which δ is exact."""

import math
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import highspy
import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

import sparsecert as sc
from benchmarks._harness import THREADS, best_times, print_table, run, timed
from sparsecert.datasets import gaussian_matrix, identity_hadamard, partial_fourier_matrix

MINUTE = 60.0


def warm_up():
    """Compile the search, real and complex."""
    for make in (gaussian_matrix, partial_fourier_matrix):
        sc.rip_constant(make(16, 41, random_state=0), 4, n_threads=THREADS)


def enumerate_sample(G, supports):
    def smallest(part):
        return np.linalg.eigvalsh(G[part[:, :, None], part[:, None, :]])[:, 0].min()

    with threadpool_limits(1), ThreadPoolExecutor(THREADS) as pool:
        return min(pool.map(smallest, np.array_split(supports, 20)))


def enumeration(_):
    warm_up()
    n, k, rows = 128, 6, []
    for seed in range(3):
        A = gaussian_matrix(64, n, random_state=seed)
        supports = np.random.default_rng(seed).integers(n, size=(220_000, k))
        supports = supports[(np.diff(np.sort(supports), axis=1) > 0).all(axis=1)]
        search = partial(sc.restricted_strong_convexity, A, k, n_threads=THREADS)
        ours, sample = best_times(search, partial(enumerate_sample, A.T @ A, supports), repeats=2)
        theirs = sample / len(supports) * math.comb(n, k)
        certificate = search().certificate
        speed = f"{theirs / ours:,.0f}×"
        rows.append([seed, certificate.status, ours, f"{theirs:,.0f}", speed, "10,000×"])
    print_table(
        "Smallest 6-sparse eigenvalue of a 64 × 128 Gaussian matrix with unit columns",
        ["Seed", "Status", "Seconds", "Batched eigvalsh, extrapolated (s)", "Speed-up", "Target"],
        rows,
    )


def conditions(_):
    warm_up()
    gaussian, hadamard = gaussian_matrix(256, 1024, random_state=0), identity_hadamard(1024)
    rows = []
    for name, A, k, target in (
        ("Gaussian 256 × 1024", gaussian, 2, "all decided in a few seconds"),
        ("Gaussian 256 × 1024", gaussian, 8, "a verdict or an interval each, in 60 s"),
        ("Identity + Hadamard, m = 1024", hadamard, 5, "guaranteed in a few seconds"),
    ):
        found, seconds = timed(partial(sc.certify_recovery, A, k, n_threads=THREADS))
        verdicts = [condition.verdict for condition in found.conditions.values()]
        counts = [verdicts.count(verdict) for verdict in ("proved", "refuted", "undecided")]
        rows.append([name, k, found.guaranteed, *counts, seconds, target])
    print_table(
        "certify_recovery at default settings",
        ["Matrix", "k", "Guaranteed", "Proved", "Refuted", "Undecided", "Seconds", "Target"],
        rows,
    )


def linear_programs(A):
    """Return the k that HiGHS proves by minimising the largest entry of each row of I − YA.

    The programs differ only in their right-hand sides, so each starts from the last one's basis.
    """
    m, n = A.shape
    solver, everything = highspy.Highs(), np.full(2 * n, highspy.kHighsInf)
    solver.setOptionValue("output_flag", False)
    solver.addVars(m + 1, -everything[: m + 1], everything[: m + 1])
    solver.changeColCost(m, 1.0)
    sides = scipy.sparse.csr_array(np.c_[np.r_[A.T, -A.T], -np.ones(2 * n)])
    solver.addRows(
        2 * n, -everything, everything, sides.nnz, sides.indptr, sides.indices, sides.data
    )
    rows = []
    for unit in np.eye(n):
        solver.changeRowsBounds(2 * n, np.arange(2 * n), -everything, np.r_[unit, -unit])
        solver.run()
        rows.append(unit - np.array(solver.getSolution().col_value[:m]) @ A)
    sums = np.sort(np.abs(rows), axis=0)[::-1].cumsum(axis=0).max(axis=1)
    return int(np.count_nonzero(sums < 0.5))


def null_space(_):
    warm_up()
    rows = []
    for m, n in ((64, 128), (96, 128), (128, 256), (230, 256), (256, 1024), (512, 1024)):
        A = gaussian_matrix(m, n, random_state=0)
        call = partial(sc.certify_recovery, A, time_limit=10, n_threads=THREADS)
        found, seconds = timed(call)
        row = [f"{m} × {n}", found.k, found.basis_pursuit_k, found.basis_pursuit_fails_at, seconds]
        if n <= 256:
            ours = best_times(partial(call, found.basis_pursuit_k))[0]
            reached, theirs = timed(partial(linear_programs, A))
            row += [ours, reached, theirs, f"{theirs / ours:,.0f}×"]
        rows.append(row + [""] * (9 - len(row)))
    ours = ["OMP's k", "Basis pursuit's k", "Fails at", "Seconds to find these", "Given that k"]
    print_table(
        "The null space property of Gaussian matrices with unit columns, within 10 s",
        ["Shape", *ours, "HiGHS's k", "HiGHS's seconds", "Speed-up"],
        rows,
    )


def memory(_):
    warm_up()
    rows = []
    for name, A, k in (
        ("Gaussian 512 × 6000", gaussian_matrix(512, 6000, random_state=0), 2),
        ("Identity + Hadamard, m = 1024", identity_hadamard(1024), 5),
    ):
        tracemalloc.start()
        sc.certify_recovery(A, k, time_limit=5, n_threads=THREADS)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        sizes = (f"{size / 1e6:,.0f}" for size in (8 * A.shape[1] ** 2, peak))
        rows.append([name, k, *sizes, "one Gram matrix, plus the search's blocks"])
    print_table(
        "Memory of certify_recovery beyond its input, over at most 5 s of searching",
        ["Matrix", "k", "Gram matrix (MB)", "Peak (MB)", "Target"],
        rows,
    )


def largest_exact_order(A):
    """Raise k until δ_k is not exact within a minute, or the last two times show it will not be."""
    times, exact = [], ["none", "", ""]
    for k in range(2, A.shape[1] + 1):
        # Times under a tenth of a second are mostly overhead, and say little about the next.
        if len(times) > 1 and (expected := times[-1] ** 2 / max(times[-2], 0.1)) > MINUTE:
            return [*exact, f"not attempted: about {expected:,.0f} s expected"]
        found, seconds = timed(partial(sc.rip_constant, A, k, time_limit=MINUTE, n_threads=THREADS))
        certificate = found.certificate
        if certificate.status != "optimal":
            return [*exact, f"between {certificate.lower:.3f} and {certificate.upper:.3f} at 60 s"]
        times.append(seconds)
        exact = [k, f"{certificate.value:.4f}", seconds]
    return [*exact, ""]


def exact_sizes(_):
    warm_up()
    rows = [
        [name, m, n, *largest_exact_order(make(m, n, random_state=0))]
        for name, make, m, n in (
            ("Gaussian", gaussian_matrix, 64, 128),
            ("Gaussian", gaussian_matrix, 256, 1024),
            ("Gaussian", gaussian_matrix, 1024, 4096),
            ("Partial Fourier", partial_fourier_matrix, 64, 256),
        )
    ]
    print_table(
        "The largest k at which δ_k is exact within a minute (unit columns)",
        ["Matrix", "m", "n", "k", "δ_k", "Seconds", "The next k"],
        rows,
    )


if __name__ == "__main__":
    run(enumeration, conditions, null_space, memory, exact_sizes)
