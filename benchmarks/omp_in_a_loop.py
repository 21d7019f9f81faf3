"""Small calls of OMP, beside SPAMS and plain NumPy: python -m benchmarks.omp_in_a_loop [names]."""

import functools

import numpy as np
from threadpoolctl import threadpool_limits

import sparsecert as sc
from benchmarks._harness import THREADS, print_table, run
from benchmarks.omp import gaussian_problem, race, repeated

SHAPES = [(16, 64, 3), (32, 128, 5), (64, 256, 8)]


def in_six_lines(A, y, k):
    support, residual = [], y
    for _ in range(k):
        support.append(np.abs(residual.conj() @ A).argmax())
        values = np.linalg.lstsq(A[:, support], y)[0]
        residual = y - A[:, support] @ values
    return support, values


def draw(rng, shape, dtype):
    values = rng.standard_normal(shape)
    return values + 1j * rng.standard_normal(shape) if dtype is complex else values


def small_calls(_):
    import spams

    rows, rng, n_calls = [], np.random.default_rng(0), 200
    for m, n, k in SHAPES:
        A, Y = gaussian_problem(m, n, 1)
        B, z = draw(rng, (m, n), complex), draw(rng, m, complex)
        # One thread is SPAMS's fastest setting for one signal.
        fastest = functools.partial(spams.omp, Y, A, L=k, numThreads=1)
        for name, peer, given, theirs in [
            ("Dictionary", "SPAMS", (sc.Dictionary(A), Y[:, 0]), fastest),
            ("real array", "NumPy", (A, Y[:, 0]), functools.partial(in_six_lines, A, Y[:, 0], k)),
            ("complex array", "NumPy", (B, z), functools.partial(in_six_lines, B, z, k)),
        ]:
            calls = functools.partial(sc.omp, *given, k), theirs
            times = race(*(repeated(call, n_calls) for call in calls), repeats=5)
            microseconds = [1e6 * seconds / n_calls for seconds in times]
            rows.append([(m, n, k), name, peer, *microseconds, times[0] / times[1]])
    print_table(
        "One small call",
        ["m, n, k", "A", "Peer", "Microseconds", "The peer's", "Time over the peer's"],
        rows,
    )


def loop_over(stack, Y, k):
    return [in_six_lines(A, y, k) for A, y in zip(stack, Y.T, strict=True)]


def stacks(_):
    rows, rng, n_signals = [], np.random.default_rng(0), 1000
    for m, n, k in SHAPES:
        for dtype in (float, complex):
            stack, Y = draw(rng, (n_signals, m, n), dtype), draw(rng, (m, n_signals), dtype)
            ours = functools.partial(sc.omp, stack, Y, k, n_threads=THREADS)
            times = race(ours, functools.partial(loop_over, stack, Y, k), repeats=7)
            rows.append([(m, n, k), dtype.__name__, *times, times[1] / times[0]])
    print_table(
        f"A stack of {n_signals:,} matrices",
        ["m, n, k", "Type", "Seconds", "NumPy", "× NumPy"],
        rows,
    )


if __name__ == "__main__":
    with threadpool_limits(THREADS):
        run(small_calls, stacks)
