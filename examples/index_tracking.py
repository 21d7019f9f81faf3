"""Track an index of 50 made-up stocks with a few of them, long only and fully invested.

Usage: python examples/index_tracking.py OUTPUT_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import sparsecert as sc

N_STOCKS, N_SECTORS, N_WEEKS = 50, 5, 260


def main(folder, most=8):
    """Draw index_tracking.png, and return two portfolios' yearly tracking errors on later weeks."""
    rng = np.random.default_rng(0)
    market = 0.002 + 0.02 * rng.standard_normal((2 * N_WEEKS, 1))
    sectors = 0.02 * rng.standard_normal((2 * N_WEEKS, N_SECTORS))
    own = rng.uniform(0.01, 0.04, N_STOCKS) * rng.standard_normal((2 * N_WEEKS, N_STOCKS))
    returns = (
        market * rng.uniform(0.6, 1.4, N_STOCKS) + np.tile(sectors, N_STOCKS // N_SECTORS) + own
    )
    sizes = rng.lognormal(0, 0.7, N_STOCKS)
    index = returns @ sizes / sizes.sum()

    portfolio = {"positive": True, "sum_to_one": True, "fit_intercept": False}
    path = sc.best_subset_path(returns[:N_WEEKS], index[:N_WEEKS], range(1, most + 1), **portfolio)
    print(path)
    largest = np.where(sizes >= np.sort(sizes)[-most], sizes, 0)
    holdings = {"best subset": path[-1].coef, "largest stocks": largest / largest.sum()}

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    sc.plot.path(path, left)
    errors = {}
    for name, weights in holdings.items():
        differences = returns[N_WEEKS:] @ weights - index[N_WEEKS:]
        errors[name] = float(np.sqrt(52 * np.mean(differences**2)))
        right.plot(100 * differences.cumsum(), label=f"{name}: {errors[name]:.1%} a year")
    right.set(xlabel="Weeks after the fit", ylabel="Return less the index's, summed (%)")
    right.legend(title=f"Tracking error of {most} stocks", frameon=False)
    Path(folder).mkdir(parents=True, exist_ok=True)
    figure.savefig(Path(folder) / "index_tracking.png")
    return errors


if __name__ == "__main__":
    print(main(sys.argv[1] if len(sys.argv) > 1 else "."))
