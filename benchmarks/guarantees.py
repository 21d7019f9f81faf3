"""Recovery guarantees: python -m benchmarks.guarantees [names]"""

from functools import partial

import highspy
import numpy as np
import scipy.sparse

import sparsecert as sc
from benchmarks._harness import THREADS, best_times, print_table, run, timed
from sparsecert.datasets import gaussian_matrix, identity_hadamard, partial_fourier_matrix

MINUTE = 60.0


def warm_up():
    """Compile the search, real and complex."""
    for make in (gaussian_matrix, partial_fourier_matrix):
        sc.rip_constant(make(16, 41, random_state=0), 4, n_threads=THREADS)


def conditions(_):
    warm_up()
    gaussian, hadamard = gaussian_matrix(256, 1024, random_state=0), identity_hadamard(1024)
    rows = []
    for name, A, k in (
        ("Gaussian 256 × 1024", gaussian, 2),
        ("Identity + Hadamard, m = 1024", hadamard, 5),
    ):
        found, seconds = timed(partial(sc.certify_recovery, A, k, n_threads=THREADS))
        verdicts = [condition.verdict for condition in found.conditions.values()]
        counts = [verdicts.count(verdict) for verdict in ("proved", "refuted", "undecided")]
        rows.append([name, k, found.guaranteed, *counts, seconds])
    print_table(
        "certify_recovery at default settings",
        ["Matrix", "k", "Guaranteed", "Proved", "Refuted", "Undecided", "Seconds"],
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
    run(conditions, null_space, exact_sizes)
