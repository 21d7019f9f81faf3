"""Find the directions of three sources from the complex snapshots of a line of antennas.

Usage: python examples/direction_finding.py OUTPUT_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import sparsecert as sc

N_ANTENNAS = 24
DIRECTIONS = np.array([-31.0, 0.0, 4.0])
AMPLITUDES = np.array([0.2, 1.0, 0.8])
NOISE = 0.05  # The standard deviation at each antenna.


def steering(degrees):
    """Return the response to each direction, for antennas half a wavelength apart."""
    return np.exp(1j * np.pi * np.outer(np.arange(N_ANTENNAS), np.sin(np.radians(degrees))))


def main(folder, n_snapshots=30):
    """Draw direction_finding.png, and return the directions that best_subset finds."""
    rng = np.random.default_rng(0)
    sources = AMPLITUDES[:, None] * np.exp(2j * np.pi * rng.random((3, n_snapshots)))
    noise = rng.standard_normal((N_ANTENNAS, 2 * n_snapshots)).view(complex) * NOISE / np.sqrt(2)
    Y = steering(DIRECTIONS) @ sources + noise

    grid = np.arange(-60.0, 61.0)
    A = steering(grid)
    # The sources stay put while their phases change, so all the snapshots share one support.
    greedy, best = sc.simultaneous_omp(A, Y, 3), sc.best_subset(A, Y, 3)
    single = sc.best_subset(A, Y[:, 0], 3)

    figure = Figure(figsize=(7.8, 6), layout="constrained")
    panels = [
        (f"simultaneous_omp on {n_snapshots} snapshots", Y, greedy.coef),
        (f"best_subset on {n_snapshots} snapshots", Y, best.coef),
        ("best_subset on one snapshot", Y[:, :1], single.coef[:, None]),
    ]
    for axes, (title, snapshots, coef) in zip(figure.subplots(3, sharex=True), panels, strict=True):
        beam = root_mean_square(A.conj().T @ snapshots / N_ANTENNAS)
        axes.fill_between(grid, beam, color="0.85", label="beamformer")
        axes.vlines(grid, 0, root_mean_square(coef), linewidth=2, label="recovered")
        axes.plot(DIRECTIONS, AMPLITUDES, "o", color="C3", fillstyle="none", label="true")
        axes.set(title=title, ylabel="amplitude", ylim=(0, 1.15))
    axes.set(xlabel="direction (degrees)", xlim=(-60, 60))
    figure.axes[0].legend()
    Path(folder).mkdir(parents=True, exist_ok=True)
    figure.savefig(Path(folder) / "direction_finding.png")
    return {"all snapshots": grid[best.support], "one snapshot": grid[single.support]}


def root_mean_square(rows):
    return np.sqrt(np.mean(abs(rows) ** 2, axis=1))


if __name__ == "__main__":
    print("Found", main(sys.argv[1] if len(sys.argv) > 1 else "."), "for", DIRECTIONS)
