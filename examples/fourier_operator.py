"""Recover a sparse spectrum from one sample in 64, through the FFT, without forming a matrix.

Usage: python examples/fourier_operator.py OUTPUT_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import scipy.fft
from matplotlib.figure import Figure
from scipy.sparse.linalg import LinearOperator

import sparsecert as sc


def sampled_tones(times, n):
    """Return the operator from n amplitudes of tones to their sum at the given times."""

    def forward(spectrum):
        return scipy.fft.ifft(spectrum, norm="forward")[times]

    def adjoint(samples):
        signal = np.zeros(n, complex)
        signal[times] = samples
        return scipy.fft.fft(signal)

    return LinearOperator((len(times), n), forward, adjoint, dtype=complex)


def main(folder, n=2**16, n_tones=40):
    """Draw fourier_operator.png, and return the relative error of each method's spectrum."""
    m = n // 64
    rng = np.random.default_rng(0)
    operator = sampled_tones(np.sort(rng.choice(n, m, replace=False)), n)
    noise = 0.05 * np.sqrt(m)
    y, spectrum = sc.datasets.sparse_signals(operator, n_tones, noise=noise, random_state=rng)

    # Every entry has modulus 1. Saying so saves the m products that measuring the norms takes.
    A = sc.Dictionary(operator, column_norms=np.sqrt(m))
    results = {
        "omp": sc.omp(A, y),
        "subspace_pursuit": sc.subspace_pursuit(A, y, n_tones),
        "basis_pursuit": sc.basis_pursuit(A, y, max_residual=noise),
    }
    errors = {
        name: np.linalg.norm(result.coef - spectrum) / np.linalg.norm(spectrum)
        for name, result in results.items()
    }

    figure = Figure(figsize=(7.8, 4.6), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, sharey=True)
    top.plot(abs(operator.rmatvec(y)) / m, color="0.6", linewidth=0.6)
    top.set_title(f"FFT of {m:,} samples out of {n:,}, with zeros for the rest")
    bottom.vlines(results["omp"].support, 0, abs(results["omp"].values))
    bottom.set_title(f"omp on the same samples: relative error {errors['omp']:.2%}")
    (tones,) = np.nonzero(spectrum)
    for axes in (top, bottom):
        axes.plot(tones, abs(spectrum[tones]), "o", color="C3", fillstyle="none", label="true")
        axes.set(ylabel="amplitude", xlim=(0, n), ylim=(0, 1.15 * abs(spectrum).max()))
    bottom.set_xlabel("frequency")
    bottom.legend(loc="upper left")
    Path(folder).mkdir(parents=True, exist_ok=True)
    figure.savefig(Path(folder) / "fourier_operator.png")
    return errors


if __name__ == "__main__":
    for name, error in main(sys.argv[1] if len(sys.argv) > 1 else ".").items():
        print(f"{name}: relative error {error:.2%}")
