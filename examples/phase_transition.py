"""Measure how many non-zeros each method can recover, and so whether ℓ1 is the best in practice.

Usage: python examples/phase_transition.py OUTPUT_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import sparsecert as sc

METHODS = {
    "basis_pursuit": lambda A, y, k: sc.basis_pursuit(A, y),
    "omp, k steps": sc.omp,
    "omp, to an exact fit": lambda A, y, k: sc.omp(A, y, max_residual=0),
    "subspace_pursuit": sc.subspace_pursuit,
    "cosamp": lambda A, y, k: sc.cosamp(A, y, k, max_iter=30),
}
COEFFICIENTS = {"Gaussian": lambda coef: coef, "±1": np.sign}


def success_rates(m, n, sparsities, n_trials, shape):
    """Return each method's share of exact recoveries at each k. All see the same problems."""
    rng = np.random.default_rng(0)
    rates = {name: np.zeros(len(sparsities)) for name in METHODS}
    for _ in range(n_trials):
        A = sc.datasets.gaussian_matrix(m, n, random_state=rng)
        for place, k in enumerate(sparsities):
            coef = shape(sc.datasets.sparse_signals(A, k, random_state=rng)[1])
            for name, method in METHODS.items():
                error = np.linalg.norm(method(A, A @ coef, k).coef - coef)
                rates[name][place] += (error <= 1e-6 * np.linalg.norm(coef)) / n_trials
    return rates


def halfway(sparsities, rate):
    """Return the k at which the rate first falls below one half, by interpolation."""
    ks, rate = [0, *sparsities, sparsities[-1]], np.array([1, *rate, 0])
    after = np.argmax(rate < 0.5)
    return np.interp(0.5, rate[[after, after - 1]], [ks[after], ks[after - 1]])


def main(folder, m=64, n=256, n_trials=100, step=3):
    """Draw phase_transition.png, and return the k at which each method succeeds half the time."""
    sparsities = list(range(step, m // 2 + 2, step))
    figure = Figure(figsize=(7.8, 3.9), layout="constrained")
    limits = {}
    for axes, kind in zip(figure.subplots(1, 2, sharey=True), COEFFICIENTS, strict=True):
        rates = success_rates(m, n, sparsities, n_trials, COEFFICIENTS[kind])
        limits[kind] = {name: halfway(sparsities, rate) for name, rate in rates.items()}
        for (name, rate), marker in zip(rates.items(), "os^Dv", strict=True):
            axes.plot(sparsities, rate, marker=marker, markersize=4, label=name)
        axes.set(title=f"{kind} coefficients", xlabel=f"non-zeros k (A is {m} × {n})")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel(f"share of {n_trials} recovered")
    figure.legend(handles=list(axes.lines), loc="outside lower center", ncols=3, frameon=False)
    Path(folder).mkdir(parents=True, exist_ok=True)
    figure.savefig(Path(folder) / "phase_transition.png")
    return limits


if __name__ == "__main__":
    for kind, limits in main(sys.argv[1] if len(sys.argv) > 1 else ".").items():
        print(f"{kind}:", "; ".join(f"{name} {k:.1f}" for name, k in limits.items()))
