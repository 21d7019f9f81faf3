"""OMP beside SPAMS, scikit-learn and PyLops: python -m benchmarks.omp [names]."""

import functools
import re
import tracemalloc
import warnings
from unittest import mock

import numba
import numpy as np
import scipy.fft
import scipy.sparse.linalg
from threadpoolctl import threadpool_limits

import sparsecert as sc
from benchmarks._harness import (
    THREADS,
    best_times,
    geometric_mean,
    in_fresh_process,
    print_table,
    run,
    timed,
)
from sparsecert.runtime._threads import workers

SHAPES = [(64, 256, 8, 50_000), (256, 1024, 32, 4000), (1024, 4096, 64, 500)]
GROUPS = [
    (64, 256, 8, 20_000, 10),
    (256, 1024, 32, 4000, 20),
    (256, 1024, 32, 100, 100),
    (256, 1024, 32, 1000, 1000),
    (64, 256, 8, 5000, 5000),
]


def gaussian_problem(m, n, n_signals, dtype=np.float64):
    """Return unit atoms and signals in Fortran order, which SPAMS needs."""
    A = sc.datasets.gaussian_matrix(m, n, random_state=0)
    Y = np.random.default_rng(1).standard_normal((m, n_signals))
    return np.asfortranarray(A, dtype), np.asfortranarray(Y, dtype)


def race(ours, *peers, repeats=3):
    """Return the best times, after a first call that compiles ours."""
    ours()
    return best_times(ours, *peers, repeats=repeats)


def batches(_):
    import spams
    from sklearn.linear_model import orthogonal_mp

    for dtype in (np.float64, np.float32):
        rows = []
        for m, n, k, n_signals in SHAPES:
            A, Y = gaussian_problem(m, n, n_signals, dtype)
            # With its default eps, SPAMS selects no atom at all in float32.
            theirs = functools.partial(spams.omp, Y, A, L=k, eps=0.0, numThreads=THREADS)
            assert theirs().nnz == k * n_signals
            ours, peer = race(
                functools.partial(sc.omp, A, Y, k, n_threads=THREADS), theirs, repeats=5
            )
            _, slow = timed(
                functools.partial(orthogonal_mp, A, Y, n_nonzero_coefs=k, precompute=True)
            )
            rows.append([(m, n, k, n_signals), ours, peer, slow, peer / ours, slow / ours])
        means = [geometric_mean(row[i] for row in rows) for i in (4, 5)]
        target = "toward 5" if dtype == np.float64 else "3"
        print_table(
            f"Batched OMP in {dtype.__name__}, the whole call (target: {target} × SPAMS)",
            ["m, n, k, signals", "Seconds", "SPAMS", "scikit-learn", "× SPAMS", "× scikit-learn"],
            [*rows, ["geometric mean", "", "", "", *means]],
        )


@numba.njit(nogil=True)
def _read(words, times):
    total = 0
    for turn in range(times):
        for i in range(len(words)):
            total ^= words[i] + turn
    return total


def bandwidth(n_bytes):
    """Return the bytes a second at which the threads read ``n_bytes`` each, again and again."""
    arrays = [np.ones(n_bytes // 8, np.int64) for _ in range(THREADS)]
    times = max(1, 2**31 // n_bytes)
    with workers(THREADS) as pool:
        (seconds,) = race(lambda: list(pool.map(lambda words: _read(words, times), arrays)))
    return THREADS * times * n_bytes / seconds


def machine_limit(_):
    """Set each shape beside the time that its products and its reading of Gram rows must take."""
    square = np.random.default_rng(0).standard_normal((2048, 2048), np.float32)
    rate = 2 * len(square) ** 3 / race(functools.partial(np.matmul, square, square.copy()))[0]
    memory, rows = bandwidth(2**28), []
    for m, n, k, n_signals in SHAPES:
        A, Y = gaussian_problem(m, n, n_signals)
        (ours,) = race(functools.partial(sc.omp, A, Y, k, n_threads=THREADS), repeats=5)
        flops = m * n * (n + 2 * n_signals)  # Half of AᵀA, and AᵀY.
        # Step t reads t Gram rows of 16 bits and the correlations, out of the cache.
        swept, cache = n * n_signals * k * (k + 3), bandwidth(2 * n * k)
        # Its multiply-adds, and the float64 inner products among the chosen atoms, count too.
        steps = n_signals * k * k * (n + 2 * m)
        least = flops / rate + max(swept / cache, steps / rate) + (A.nbytes + Y.nbytes) / memory
        shape = (m, n, k, n_signals)
        rows.append(
            [
                shape,
                (flops + steps) / 1e9,
                swept / 1e9,
                round(cache / 1e9),
                least,
                ours,
                ours / least,
            ]
        )
    print_table(
        f"Distance from the limit: float32 products at {rate / 1e9:.0f} GFLOP/s, "
        f"memory at {memory / 1e9:.0f} GB/s",
        ["m, n, k, signals", "GFLOP", "GB swept", "Cache GB/s", "Least s", "Seconds", "× least"],
        rows,
    )


def vector_width(_):
    """Count the multiply-adds in the machine code of the hot loops, by the register they use."""
    from llvmlite.binding import get_host_cpu_features

    from sparsecert.pursuit.gram._kernel import pursue_block
    from sparsecert.pursuit.residual._qr import extend

    A, Y = gaussian_problem(16, 32, 100)
    sc.omp(A, Y, 2), sc.omp(A, Y[:, 0], 2)
    features = get_host_cpu_features()
    if not features.get("fma"):
        print("\nThe check of vector instructions reads x86 code with FMA only.")
        return
    widest, rows = "zmm" if features.get("avx512f") else "ymm", []
    for name, function in (("Gram", pursue_block), ("Residual", extend)):
        # Code from the disk cache cannot be inspected, so compile it again.
        fresh = numba.jit(**function.targetoptions)(function.py_func)
        fresh.compile(function.signatures[0])
        code = fresh.inspect_asm(function.signatures[0])
        for kind, precision in (("ps", "float32"), ("pd", "float64")):
            used = re.findall(rf"vfn?m(?:add|sub)\d+{kind}\s.*%([xyz]mm)\d+$", code, re.MULTILINE)
            if used:
                rows.append([name, precision, *map(used.count, ("xmm", "ymm", "zmm"))])
    print_table(
        f"Vector multiply-adds in the kernels (this processor's widest register: {widest})",
        ["Form", "Precision", "xmm", "ymm", "zmm"],
        rows,
    )


def one_signal(_):
    from sklearn.linear_model import orthogonal_mp

    rows = []
    for m, n, k in [(64, 256, 8), (256, 1024, 32), (500, 5000, 10), (1024, 4096, 64)] + [
        (2000, 20_000, k) for k in (10, 100)
    ]:
        A, Y = gaussian_problem(m, n, 1)
        y, calls = Y[:, 0], max(1, 2**24 // (m * n * k))
        # Its fastest setting works in place, on a Fortran array whose columns it reorders.
        peer = functools.partial(orthogonal_mp, A.copy("F"), y, n_nonzero_coefs=k, copy_X=False)
        both = (functools.partial(sc.omp, A, y, k), peer)
        times = race(*(repeated(call, calls) for call in both))
        rows.append([(m, n, k), *(1e3 * t / calls for t in times), times[1] / times[0]])
    print_table(
        "One signal (target: never slower than scikit-learn)",
        ["m, n, k", "Milliseconds", "scikit-learn", "× scikit-learn"],
        rows,
    )


def repeated(call, times):
    def calls():
        for _ in range(times):
            call()

    return calls


def noisy_patches(side=512, sigma=20.0):
    """Return every 8 × 8 patch of a square cut from a photograph, with noise, less its mean."""
    from sklearn.datasets import load_sample_image

    grey = load_sample_image("china.jpg").mean(axis=2)
    image = np.pad(grey, ((0, 512), (0, 0)), "reflect")[:side, :side]
    image = image + sigma * np.random.default_rng(0).standard_normal(image.shape)
    patches = np.lib.stride_tricks.sliding_window_view(image, (8, 8)).reshape(-1, 64)
    line = sc.datasets.overcomplete_dct(8, 16)
    return np.asfortranarray(np.kron(line, line)), (patches - patches.mean(1, keepdims=True)).T


def patches(_):
    import spams

    A, Y = noisy_patches()
    rows = []
    for limit in (1.15 * 8 * 20, 8 * 15.0):
        ours = functools.partial(sc.omp, A, Y, max_residual=limit, n_threads=THREADS)
        peer = functools.partial(spams.omp, Y, A, L=64, eps=limit**2, numThreads=THREADS)
        times = race(ours, peer)
        atoms = float(ours().n_selected.mean()), peer().nnz / Y.shape[1]
        rows.append([limit, *atoms, *times, times[1] / times[0]])
    print_table(
        f"All {Y.shape[1]:,} patches of a 512 × 512 image with noise 20 (target: 2 × SPAMS)",
        ["Residual limit", "Mean atoms", "SPAMS's", "Seconds", "SPAMS", "× SPAMS"],
        rows,
    )


def shared(_):
    import spams

    rows = []
    for m, n, k, n_signals, size in GROUPS:
        A, Y = gaussian_problem(m, n, n_signals)
        labels, firsts = np.arange(n_signals) // size, np.arange(0, n_signals, size, dtype=np.int32)
        times = race(
            functools.partial(sc.simultaneous_omp, A, Y, k, groups=labels, n_threads=THREADS),
            functools.partial(spams.somp, Y, A, firsts, L=k, numThreads=THREADS),
            repeats=7,
        )
        rows.append([size, (m, n, k, n_signals), *times, times[1] / times[0]])
    print_table(
        "Shared supports (target: 1.2 × SPAMS's somp)",
        ["Signals in a group", "m, n, k, signals", "Seconds", "SPAMS", "× SPAMS"],
        rows,
    )


def shared_kernel(_):
    """Set the kernel for shared supports beside the general form, which it spares."""
    from sparsecert.pursuit.residual import _shared

    rows = []
    for m, n, k, n_signals, size in GROUPS:
        A, Y = gaussian_problem(m, n, n_signals)
        options = {"groups": np.arange(n_signals) // size, "n_threads": THREADS}
        ours = functools.partial(sc.simultaneous_omp, A, Y, k, **options)
        general = mock.patch.object(_shared, "_MOST_STEPS", 0)(ours)
        general()
        times = race(ours, general)
        rows.append([size, (m, n, k, n_signals), *times, times[1] / times[0]])
    print_table(
        "Shared supports with their kernel and without (target: a gain of 1.5)",
        ["Signals in a group", "m, n, k, signals", "Seconds", "Without", "Gain"],
        rows,
    )


def masked(_):
    import spams

    rows = []
    for m, n, k, n_signals in [(64, 256, 8, 20_000), (256, 1024, 32, 1000)]:
        A, Y = gaussian_problem(m, n, n_signals)
        seen = np.asfortranarray(np.random.default_rng(2).random(Y.shape) < 0.7)
        times = race(
            functools.partial(sc.omp, A, Y, k, observed=seen, n_threads=THREADS),
            functools.partial(spams.ompMask, Y, A, seen, L=k, numThreads=THREADS),
        )
        rows.append([(m, n, k, n_signals), *times, times[1] / times[0]])
    print_table(
        "70% of the samples observed (target: no slower than SPAMS's ompMask)",
        ["m, n, k, signals", "Seconds", "SPAMS", "× SPAMS"],
        rows,
    )


def recover_through_fourier(library, n=2**20, m=2**16, k=100):
    """Return the seconds and the relative error of one recovery from m Fourier samples."""
    rng = np.random.default_rng(0)
    kept = np.sort(rng.choice(n, m, replace=False))

    def adjoint(samples):
        spectrum = np.zeros(n, complex)
        spectrum[kept] = samples.ravel()
        return scipy.fft.ifft(spectrum, norm="forward", overwrite_x=True) / m**0.5

    A = scipy.sparse.linalg.LinearOperator(
        (m, n), lambda x: scipy.fft.fft(x.ravel())[kept] / m**0.5, adjoint, dtype=complex
    )
    x = np.zeros(n, complex)
    x[rng.choice(n, k, replace=False)] = rng.standard_normal(k) + 1j * rng.standard_normal(k)
    y = A @ x
    if library == "sparsecert":
        sc.omp(np.eye(2), [1j, 0])
        found, seconds = timed(lambda: sc.omp(A, y, k, column_norms=1.0).coef)
    else:
        import pylops

        solve = functools.partial(pylops.optimization.sparsity.omp, niter_outer=k, sigma=1e-10)
        (found, *_), seconds = timed(lambda: solve(pylops.aslinearoperator(A), y))
    return seconds, float(np.linalg.norm(found - x) / np.linalg.norm(x))


def fourier(_):
    sc.omp(np.eye(2), [1j, 0])  # Compiling would count towards the child's memory.
    rows = []
    for library in ("sparsecert", "PyLops"):
        (seconds, error), peak = in_fresh_process(recover_through_fourier, library)
        rows.append([library, seconds, error, round(peak / 1e6)])
    print_table(
        "A Fourier operator, n = 2²⁰, m = 2¹⁶, k = 100 (target: faster than PyLops, under 1 GB)",
        ["Library", "Seconds", "Relative error", "Peak MB of the process"],
        rows,
    )


def memory(_):
    rows = []
    for n_signals in (20_000, 200_000, 1_000_000):
        A, Y = gaussian_problem(64, 256, n_signals)
        sc.omp(A, Y[:, :1000], 8)
        tracemalloc.start()
        result = sc.omp(A, Y, 8, n_threads=THREADS)
        held, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        rows.append([f"{len(result.n_selected):,}", held / 1e6, (peak - held) / 1e6])
    print_table(
        "Memory at (m, n, k) = (64, 256, 8) (target: the last column does not grow)",
        ["Signals", "MB of the result", "Peak MB beyond the inputs and the result"],
        rows,
    )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Orthogonal matching pursuit ended prematurely")
    with threadpool_limits(THREADS):
        run(
            batches, machine_limit, vector_width, one_signal, patches, shared, shared_kernel,
            masked, fourier, memory,
        )  # fmt: skip
