"""Dictionary learning beside SPAMS: python -m benchmarks.learning [names] [--data FOLDER]."""

import importlib.util
import tracemalloc
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_image

import sparsecert as sc
from benchmarks._harness import THREADS, print_table, run, timed
from examples.photograph import N_ATOMS, SIDE, centred_patches, psnr, rebuild

SIGMA = 25
LIMIT = 1.15 * SIDE * SIGMA
# Photographs on which no constant was chosen. They are used if scikit-image is installed.
HELD_OUT = ("astronaut.png", "coffee.png", "chelsea.png", "coins.png", "rocket.jpg")


def images(folder):
    found = {
        "china": load_sample_image("china.jpg").mean(axis=2)[:256, 100:356],
        "flower": load_sample_image("flower.jpg").mean(axis=2)[80:336, 180:436],
    }
    if package := importlib.util.find_spec("skimage"):
        for name in HELD_OUT:
            with Image.open(Path(package.origin).parent / "data" / name) as file:
                image = np.atleast_3d(file).mean(axis=2)
            top, left = (np.array(image.shape) - 256) // 2
            found[Path(name).stem] = image[top : top + 256, left : left + 256]
    if folder is not None:
        with np.load(folder / "images.npz") as stored:
            found |= {n: stored[n].astype(float) for n in ("cameraman", "house", "barbara")}
    return found


def learn(patches, **options):
    options = {"max_residual": LIMIT, "random_state": 0, "n_threads": THREADS, **options}
    return sc.learn_dictionary(patches, N_ATOMS, **options).atoms


def learn_with_spams(patches):
    import spams

    options = {"mode": 1, "lambda1": LIMIT**2, "iter": 1000, "batchsize": 512, "verbose": False}
    return spams.trainDL(np.asfortranarray(patches), K=N_ATOMS, numThreads=THREADS, **options)


def denoising(folder):
    """Both dictionaries are learnt on the noisy patches, and then coded by the same OMP."""
    rows = []
    for name, truth in images(folder).items():
        noisy = truth + SIGMA * np.random.default_rng(0).standard_normal(truth.shape)
        patches, mean = centred_patches(noisy)
        learn(patches, max_iter=1)  # Compiles.
        scores, seconds = [], []
        for method in (learn, learn_with_spams):
            atoms, spent = timed(lambda method=method, patches=patches: method(patches))
            codes = sc.omp(atoms, patches, max_residual=LIMIT)
            scores.append(f"{psnr(rebuild(atoms, codes, mean, truth.shape), truth):.2f}")
            seconds.append(spent)
        rows.append([name, *scores, *seconds, seconds[0] / seconds[1]])
    header = ["image", "our dB", "SPAMS's dB", "our seconds", "SPAMS's seconds", "ratio"]
    print_table(f"Denoising at σ = {SIGMA}, with {N_ATOMS} learnt atoms", header, rows)


def planted(_):
    shares, seconds = [], []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        A = sc.datasets.gaussian_matrix(20, 50, random_state=rng)
        clean, _ = sc.datasets.sparse_signals(A, 3, 1500, random_state=rng)
        Y = clean + 0.1 * clean.std() * rng.standard_normal(clean.shape)
        found, spent = timed(lambda Y=Y, rng=rng: sc.learn_dictionary(Y, 50, 3, random_state=rng))
        shares.append(np.mean(np.abs(A.T @ found.atoms).max(axis=1) > 0.99))
        seconds.append(spent)
    row = [f"{np.mean(shares):.1%}", f"{min(shares):.0%}", np.median(seconds)]
    title = "Atoms found in a planted 20 × 50 dictionary: 1,500 signals of 3 atoms, 20 dB, 10 seeds"
    print_table(title, ["mean", "worst", "seconds"], [row])


def memory(_):
    rng, rows = np.random.default_rng(0), []
    for n_patches in (10**4, 10**5, 10**6):
        patches = rng.standard_normal((n_patches, SIDE**2), np.float32).T
        learn(patches[:, :4096], n_nonzero=5, max_residual=None, max_iter=1)  # Compiles.
        tracemalloc.start()
        learn(patches, n_nonzero=5, max_residual=None, max_iter=20)
        rows.append(
            [f"{n_patches:,}", patches.nbytes / 1e6, tracemalloc.get_traced_memory()[1] / 1e6]
        )
        tracemalloc.stop()
    print_table("Working memory", ["patches", "their MB", "peak MB beyond them"], rows)


if __name__ == "__main__":
    run(denoising, planted, memory)
