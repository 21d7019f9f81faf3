"""Find the Lorenz equations in a library of 35 monomials, from a sampled trajectory.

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


def main(folder, step=0.005):
    """Draw differential_equation.png; return the terms found, and the sizes that EBIC picks."""
    states = odeint(lorenz, [-8.0, 7.0, 27.0], np.arange(0, 10, step), rtol=1e-10, atol=1e-10)
    slopes = (states[2:] - states[:-2]) / (2 * step)
    monomials = PolynomialFeatures(4).fit(states)
    library, terms = monomials.transform(states[1:-1]), monomials.get_feature_names_out(list("xyz"))

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    found, by_criterion = {}, {}
    for name, slope, axes in zip("xyz", slopes.T, figure.subplots(1, 3), strict=True):
        path = sc.best_subset_path(library, slope, range(1, 7), fit_intercept=False)
        # The error of a finite difference is a smooth function of the state, so every extra term
        # fits some of it, and a criterion takes them all. The last true term falls the furthest.
        residuals = np.array([slope @ slope, *(fit.residual for fit in path)])
        best = path[np.argmax(residuals[:-1] / residuals[1:])]
        found[name], by_criterion[name] = terms[best.support].tolist(), path.best("ebic").size
        equation = " ".join(f"{best.coef[j]:+.2f} {terms[j]}" for j in best.support)
        greedy = terms[sc.omp(library, slope, best.size).support].tolist()
        print(f"d{name}/dt = {equation} ({best.certificate.status})")
        print(f"  the extended BIC takes {by_criterion[name]} terms, and OMP takes {greedy}")
        sc.plot.path(path, axes).set(yscale="log", title=f"d{name}/dt = {equation}")
        axes.axvline(best.size, color="C2", linestyle=":", label="steepest fall")
        axes.legend(loc="upper right", fontsize=7)
        axes.title.set_fontsize(9)
    Path(folder).mkdir(parents=True, exist_ok=True)
    figure.savefig(Path(folder) / "differential_equation.png")
    return found, by_criterion


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else ".")
