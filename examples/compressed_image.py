"""Recover an image that is sparse in wavelets from a third of its cosine coefficients.

Usage: python examples/compressed_image.py OUTPUT_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.fft import dctn, idctn
from scipy.sparse.linalg import LinearOperator

import sparsecert as sc

LEVELS = 5


def to_wavelets(image):
    """Return the orthonormal Haar coefficients of a square image, as a vector."""
    coef = image.copy()
    for level in range(LEVELS):
        corner = coef[: len(coef) >> level, : len(coef) >> level]
        for lines in (corner, corner.T):
            even, odd = lines[::2] / np.sqrt(2), lines[1::2] / np.sqrt(2)
            lines[: len(even)], lines[len(even) :] = even + odd, even - odd
    return coef.ravel()


def from_wavelets(coef, side):
    image = coef.reshape(side, side).copy()
    for level in reversed(range(LEVELS)):
        corner = image[: side >> level, : side >> level]
        for lines in (corner, corner.T):
            sums, differences = (half / np.sqrt(2) for half in np.split(lines, 2))
            lines[::2], lines[1::2] = sums + differences, sums - differences
    return image


def draw_shapes(side, rng):
    """Return overlapping ellipses, each of one grey, as in a test image for a scanner."""
    rows, columns = np.indices((side, side)) / side
    image = np.full((side, side), 30.0)
    for size in np.geomspace(0.4, 0.03, 14):
        row, column = rng.uniform(size, 1 - size, 2)
        inside = np.hypot(rows - row, (columns - column) * rng.uniform(1, 2)) < size
        image[inside] = rng.uniform(60, 240)
    return image


def measure(image, rng):
    """Return A and y: a third of the cosine coefficients, mostly low ones, with unit noise."""
    side = len(image)
    odds = (0.05 + np.hypot(*np.indices(image.shape)).ravel() / side) ** -2
    kept = np.sort(rng.choice(side**2, side**2 // 3, replace=False, p=odds / odds.sum()))

    def forward(coef):
        return dctn(from_wavelets(coef, side), norm="ortho").ravel()[kept]

    def adjoint(samples):
        spectrum = np.zeros(side**2)
        spectrum[kept] = samples
        return to_wavelets(idctn(spectrum.reshape(side, side), norm="ortho"))

    A = LinearOperator((len(kept), side**2), forward, adjoint, dtype=float)
    return A, A @ to_wavelets(image) + rng.standard_normal(len(kept))


def main(folder, side=256):
    """Draw compressed_image.png, and return the peak signal-to-noise ratio of each panel in dB."""
    rng = np.random.default_rng(0)
    truth = draw_shapes(side, rng)
    A, y = measure(truth, rng)

    noise = np.sqrt(len(y))
    result = sc.basis_pursuit(A, y, max_residual=noise, gap_tol=1e-3)
    panels = {
        "Zeros for the rest": from_wavelets(A.rmatvec(y), side),
        "Basis pursuit": from_wavelets(result.coef, side),
    }
    scores = {
        title: 10 * np.log10(255**2 / np.mean((image - truth) ** 2))
        for title, image in panels.items()
    }

    figure = Figure(figsize=(7.8, 2.9), layout="constrained")
    for title, axes in figure.subplot_mosaic([["Original", *panels]]).items():
        axes.imshow(panels.get(title, truth), cmap="gray", vmin=0, vmax=255)
        axes.set_title(f"{title}: {scores[title]:.1f} dB" if title in scores else title)
        axes.set_axis_off()
    Path(folder).mkdir(parents=True, exist_ok=True)
    figure.savefig(Path(folder) / "compressed_image.png")
    return scores


if __name__ == "__main__":
    for title, score in main(sys.argv[1] if len(sys.argv) > 1 else ".").items():
        print(f"{title}: {score:.1f} dB")
