"""OMP beside SPAMS, scikit-learn and PyLops: python -m benchmarks.omp [names]."""

import functools
import tracemalloc
import warnings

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
        print_table(
            f"Batched OMP in {dtype.__name__}, the whole call",
            ["m, n, k, signals", "Seconds", "SPAMS", "scikit-learn", "× SPAMS", "× scikit-learn"],
            [*rows, ["geometric mean", "", "", "", *means]],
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
        "One signal",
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
        f"All {Y.shape[1]:,} patches of a 512 × 512 image with noise 20",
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
        "Shared supports",
        ["Signals in a group", "m, n, k, signals", "Seconds", "SPAMS", "× SPAMS"],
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
        "70% of the samples observed",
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
        "A Fourier operator, n = 2²⁰, m = 2¹⁶, k = 100",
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
        "Memory at (m, n, k) = (64, 256, 8)",
        ["Signals", "MB of the result", "Peak MB beyond the inputs and the result"],
        rows,
    )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Orthogonal matching pursuit ended prematurely")
    with threadpool_limits(THREADS):
        run(batches, one_signal, patches, shared, masked, fourier, memory)
