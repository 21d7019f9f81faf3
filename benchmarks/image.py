"""An image from a third of its cosine coefficients, beside spgl1: python -m benchmarks.image"""

import subprocess
import sys
from functools import partial

import numpy as np
from scipy.sparse.linalg import LinearOperator
from sklearn.datasets import load_sample_image

import sparsecert as sc
from benchmarks._harness import best_times, in_fresh_process, print_table, run, timed
from examples.compressed_image import measure

SIDE = 256
N_NONZERO = 4000


class Counted(LinearOperator):
    """An operator that counts its products, in both directions."""

    def __init__(self, A):
        super().__init__(A.dtype, A.shape)
        self.inner, self.n_products = A, 0

    def _matvec(self, x):
        self.n_products += 1
        return self.inner.matvec(x)

    def _rmatvec(self, r):
        self.n_products += 1
        return self.inner.rmatvec(r)


def problem(folder):
    """Return the counting operator, y, and the norm of the noise."""
    if folder is None:
        image = load_sample_image("china.jpg").mean(axis=2)[:SIDE, :SIDE]
    else:
        with np.load(folder / "images.npz") as images:
            image = images["cameraman"].astype(float)
    A, y = measure(image, np.random.default_rng(0))
    return Counted(A), y, np.sqrt(len(y))


def basis_pursuit(folder):
    """Count the products to each gap. spgl1's gap is the one that its own residual proves."""
    from spgl1 import spgl1

    A, y, noise = problem(folder)
    (x, residual, gradient, _), seconds = timed(lambda: spgl1(A, y, sigma=noise))
    bound = (y @ residual - noise * np.linalg.norm(residual)) / abs(gradient).max()
    theirs = A.n_products
    rows = [["spgl1", 1 - bound / abs(x).sum(), theirs, seconds]]
    for gap_tol in (1e-2, 1e-6):
        A.n_products = 0
        options = {"max_residual": noise, "gap_tol": gap_tol}
        result, seconds = timed(lambda options=options: sc.basis_pursuit(A, y, **options))
        rows.append([f"gap_tol={gap_tol:g}", result.duality_gap, A.n_products, seconds])
    print_table("basis_pursuit on an image", ["Solver", "Gap", "Products", "Seconds"], rows)


def busy_core(folder):
    """Time basis pursuit while another process spins."""
    A, y, noise = problem(folder)
    solve = partial(sc.basis_pursuit, A, y, max_residual=noise, gap_tol=1e-2)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinning:
        try:
            default, serial = best_times(solve, partial(solve, n_threads=1))
        finally:
            spinning.kill()
    header = ["Seconds", "With n_threads=1", "Ratio"]
    print_table("basis_pursuit beside a busy core", header, [[default, serial, default / serial]])


def _threshold(method, folder):
    A, y, _ = problem(folder)
    result, seconds = timed(lambda: method(A, y, N_NONZERO, normalize=False))
    return result.stop, result.residual_norm / np.linalg.norm(y), A.n_products, seconds


def thresholding(folder):
    """Memory is the peak of the whole process."""
    rows = []
    for method in (sc.subspace_pursuit, sc.cosamp):
        figures, peak = in_fresh_process(_threshold, method, folder)
        rows.append([method.__name__, *figures, round(peak / 1e6)])
    header = ["Method", "Stop", "Relative residual", "Products", "Seconds", "MB"]
    print_table(f"{N_NONZERO:,} atoms of an image", header, rows)


if __name__ == "__main__":
    run(basis_pursuit, busy_core, thresholding)
