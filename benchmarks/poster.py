"""The claims of Behdin and Mazumder's poster, on the spiked model; figures go to docs/images."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import sparsecert as sc
from benchmarks import _baselines as baselines
from benchmarks._harness import print_table, run

IMAGES = Path(__file__).parent.parent / "docs" / "images"
OBJECTIVES = ("regression", "variance")
P, SEEDS = 200, 20
NODES = 10_000  # A limit on nodes, unlike one on time, gives the same figures on any machine.
BASE = {"n": 2000, "k": 5, "θ": 1.0}
SWEEPS = {
    "n": (125, 250, 500, 1000, 2000, 4000, 8000),
    "k": (2, 3, 5, 8, 12, 20),
    "θ": (0.25, 0.5, 1.0, 2.0, 4.0, 8.0),
}


def _draw(seed, p=P, loadings="uniform", **model):
    return sc.datasets.spiked_model(
        model["n"], p, model["k"], strength=model["θ"], loadings=loadings, random_state=seed
    )


def _fit(X, k, objective, nodes=NODES, ridge=0.0):
    limits = {"time_limit": None, "node_limit": nodes, "n_threads": 1}
    return sc.sparse_pca(X, k, objective=objective, ridge=ridge, **limits)


def _sin2(loadings, u):
    return max(1 - float(loadings @ u) ** 2, 0.0)


def _minimax_rate(model):
    return model["k"] * np.log(P / model["k"]) / (model["n"] * model["θ"] ** 2)


def _spread(errors):
    low, median, high = np.percentile(errors, [25, 50, 75])
    return f"{median:.2g} ({low:.2g}–{high:.2g})"


def _band(axes, x, errors, label):
    """Plot the median over seeds, between its quartiles."""
    low, median, high = np.percentile(errors, [25, 50, 75], axis=1)
    (line,) = axes.loglog(x, median, "o-", markersize=4, label=label)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set_xticks(x, [f"{value:g}" for value in x])
    axes.set_xticks([], minor=True)


def _save(figure, name):
    IMAGES.mkdir(parents=True, exist_ok=True)
    figure.savefig(IMAGES / f"poster-{name}.png", dpi=110)


def error_rates(data=None):
    """Theorem 1: the error against n, k and θ, beside its rate and the minimax rate."""
    figure = Figure((11, 3.6), layout="constrained")
    panels, rows = figure.subplots(1, 3, sharey=True), []
    for axes, (name, values) in zip(panels, SWEEPS.items(), strict=True):
        models = [{**BASE, name: value} for value in values]
        errors, proved = np.empty((2, 2, len(values), SEEDS))
        for i, seed in np.ndindex(len(values), SEEDS):
            X, u = _draw(seed, **models[i])
            for o, objective in enumerate(OBJECTIVES):
                found = _fit(X, models[i]["k"], objective)
                errors[o, i, seed] = _sin2(found.loadings, u)
                proved[o, i, seed] = found.certificate.status == "optimal"
        minimax = np.array([_minimax_rate(model) for model in models])
        theorem = minimax * [model["k"] for model in models]
        for objective, error in zip(OBJECTIVES, errors, strict=True):
            _band(axes, values, error, objective)
        axes.plot(values, theorem, "k--", linewidth=1, label="Theorem 1: k² log(p/k)/(nθ²)")
        axes.plot(values, minimax, "k:", linewidth=1, label="minimax: k log(p/k)/(nθ²)")
        axes.set(xlabel=name, ylim=(1e-4, 1.5))
        for i, value in enumerate(values):
            counts = " and ".join(f"{count:.0f}" for count in proved[:, i].sum(axis=1))
            spreads = map(_spread, errors[:, i])
            rows.append([f"{name} = {value:g}", *spreads, theorem[i], minimax[i], counts])
    panels[0].set_ylabel("sin² of the angle to u")
    panels[0].legend(fontsize=8)
    _save(figure, "error")
    print_table(
        f"sin² error, median (quartiles) of {SEEDS} seeds: p = {P}",
        ["Varied", "Regression", "Variance", "Theorem 1's rate", "Minimax rate", "Runs proved"],
        rows,
    )


def support_recovery(data=None):
    """Theorem 2: exact recovery of equal loadings, with n in units of k² log(p/k)/θ²."""
    sizes, multiples = (3, 6, 12), (1, 2, 4, 8, 16)
    figure = Figure((11, 3.4), layout="constrained")
    panels, rows = figure.subplots(1, 3, sharey=True), []
    for axes, k in zip(panels, sizes, strict=True):
        unit = k**2 * np.log(P / k)
        exact = np.empty((2, len(multiples), SEEDS))
        for i, seed in np.ndindex(len(multiples), SEEDS):
            X, u = _draw(seed, loadings="equal", n=round(multiples[i] * unit), k=k, θ=1.0)
            for o, objective in enumerate(OBJECTIVES):
                exact[o, i, seed] = np.array_equal(_fit(X, k, objective).support, u.nonzero()[0])
        for objective, rate in zip(OBJECTIVES, exact.mean(axis=2), strict=True):
            spread = np.sqrt(rate * (1 - rate) / SEEDS)
            axes.errorbar(multiples, rate, spread, fmt="o-", markersize=4, label=objective)
            rows.append([k, f"{unit:.0f}", objective, *(f"{each:.0%}" for each in rate)])
        axes.set(xscale="log", xlabel="n ÷ (k² log(p/k)/θ²)", title=f"k = {k}")
        axes.set_xticks(multiples, multiples)
        axes.set_xticks([], minor=True)
    panels[0].set_ylabel("share of exact supports")
    panels[0].legend(fontsize=8)
    _save(figure, "support")
    print_table(
        f"Exact support recovery over {SEEDS} seeds: p = {P}, θ = 1, equal loadings",
        ["k", "k² log(p/k)", "Objective", *(f"n = {each} × that" for each in multiples)],
        rows,
    )


def _compare(X, k, nodes, max_fits):
    """Return every method's loadings."""
    G = np.cov(X, rowvar=False)
    plain = _fit(X, k, "regression", nodes)
    return {
        "variance": _fit(X, k, "variance", nodes).loadings,
        "regression (3)": plain.loadings,
        "regression (3), refitted": baselines.refit(G, plain.support),
        "regression (4), ridge 1": _fit(X, k, "regression", nodes, ridge=1.0).loadings,
        "covariance thresholding": baselines.covariance_thresholding(G, k, len(X)),
        "truncated power": baselines.truncated_power(G, k),
        "abess": baselines.abess_pca(X, k, exchange_num=k, max_iter=100),
        "scikit-learn": baselines.sklearn_pca(X, k, max_fits, max_iter=15),
    }


def _errors(n_seeds, p, n, k, nodes, max_fits):
    errors = defaultdict(list)
    for seed in range(n_seeds):
        X, u = _draw(seed, p, n=n, k=k, θ=1.0)
        for method, loadings in _compare(X, k, nodes, max_fits).items():
            errors[method].append(_sin2(loadings, u))
    return errors


def against_baselines(data=None):
    """Both objectives against four methods that give no certificate."""
    k, n_seeds, sizes = 10, 10, (250, 500, 1000, 2000)
    results = [_errors(n_seeds, P, n, k, NODES, max_fits=8) for n in sizes]
    figure = Figure((8, 4), layout="constrained")
    axes = figure.subplots()
    for method in results[0]:
        _band(axes, sizes, [errors[method] for errors in results], method)
    axes.set(xlabel="n", ylabel="sin² of the angle to u")
    figure.legend(fontsize=8, loc="outside right center")
    _save(figure, "baselines")
    print_table(
        f"sin² error, median (quartiles) of {n_seeds} seeds: p = {P}, k = {k}, θ = 1",
        ["Method", *(f"n = {n:,}" for n in sizes)],
        [[method, *(_spread(errors[method]) for errors in results)] for method in results[0]],
    )


def at_full_size(data=None):
    """The same comparison at the poster's p = 10,000."""
    p, n, k, n_seeds = 10_000, 2500, 5, 3
    errors = _errors(n_seeds, p, n, k, nodes=1000, max_fits=4)
    figure = Figure((7, 3.2), layout="constrained")
    axes = figure.subplots()
    for seed, column in enumerate(np.transpose(list(errors.values()))):
        axes.semilogx(column, list(errors), "os^"[seed], alpha=0.7, label=f"seed {seed}")
    axes.set_xlabel("sin² of the angle to u")
    axes.invert_yaxis()
    axes.grid(axis="y", alpha=0.3)
    axes.legend(fontsize=8)
    _save(figure, "full-size")
    print_table(
        f"sin² error: p = {p:,}, n = {n:,}, k = {k}, θ = 1",
        ["Method", *(f"Seed {seed}" for seed in range(n_seeds))],
        [[method, *(f"{error:.2g}" for error in each)] for method, each in errors.items()],
    )


if __name__ == "__main__":
    run(error_rates, support_recovery, against_baselines, at_full_size)
