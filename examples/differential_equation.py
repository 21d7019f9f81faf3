"""Find the Lorenz equations in a library of 35 monomials, from noisy derivatives.

Usage: python examples/differential_equation.py OUTPUT_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.integrate import odeint
from sklearn.preprocessing import PolynomialFeatures

import sparsecert as sc


def lorenz(state, time=None):
    x, y, z = state
    return np.array([10 * (y - x), 28 * x - y - x * z, x * y - 8 / 3 * z])


def main(folder):
    """Draw differential_equation.png, and return the terms that are found for each derivative."""
    states = odeint(lorenz, [-8.0, 7.0, 27.0], np.linspace(0, 20, 2000))
    slopes = lorenz(states.T) + np.random.default_rng(0).standard_normal((3, len(states)))
    monomials = PolynomialFeatures(4).fit(states)
    library, terms = monomials.transform(states), monomials.get_feature_names_out(list("xyz"))

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    found = {}
    for name, slope, axes in zip("xyz", slopes, figure.subplots(1, 3), strict=True):
        path = sc.best_subset_path(library, slope, range(1, 6), fit_intercept=False)
        best = min(path, key=lambda fit: fit.bic)
        found[name] = terms[best.support].tolist()
        equation = " ".join(f"{best.coef[j]:+.2f} {terms[j]}" for j in best.support)
        greedy = terms[sc.omp(library, slope, len(best.support)).support].tolist()
        print(f"d{name}/dt = {equation} ({best.certificate.status}); OMP takes {greedy}")
        sc.plot.path(path, axes).set(yscale="log", title=f"d{name}/dt = {equation}")
        axes.title.set_fontsize(9)
    Path(folder).mkdir(parents=True, exist_ok=True)
    figure.savefig(Path(folder) / "differential_equation.png")
    return found


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else ".")
