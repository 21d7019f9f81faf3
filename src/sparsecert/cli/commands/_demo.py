"""``sparsecert demo``."""

import importlib.util
import math
from pathlib import Path

import numpy as np

import sparsecert
from sparsecert.cli._samples import FileSamples
from sparsecert.cli._terminal import say
from sparsecert.cli.commands._certify import print_guarantee
from sparsecert.cli.commands.pca._analysis import Analysis
from sparsecert.cli.commands.pca._text import print_analysis
from sparsecert.cli.commands.recover._results import print_recovery

_WINE_NAMES = (
    "alcohol",
    "malic_acid",
    "ash",
    "alcalinity_of_ash",
    "magnesium",
    "total_phenols",
    "flavanoids",
    "nonflavanoid_phenols",
    "proanthocyanins",
    "color_intensity",
    "hue",
    "od280/od315_of_diluted_wines",
    "proline",
)


def demo() -> None:
    """Prove a sparse component of real data, recover a signal, and guarantee its recovery."""
    _show_component(k=5)
    say()
    _show_recovery(m=64, k=4)
    say()
    say("Next: sparsecert pca FILE for components, or sparsecert subset for the best predictors.")


def load_wine() -> FileSamples:
    """Read the table that scikit-learn ships. Importing scikit-learn would double the run time."""
    package = importlib.util.find_spec("sklearn")
    assert package is not None and package.origin is not None
    path = Path(package.origin).parent / "datasets" / "data" / "wine_data.csv"
    values = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(len(_WINE_NAMES)))
    rows, columns = (np.arange(1, size + 1) for size in values.shape)
    return FileSamples(path, values, list(_WINE_NAMES), None, columns - 1, rows, columns, False)


def _show_component(k: int) -> None:
    from sparsecert.pca import fit_components, prepare

    data = load_wine()
    n, p = data.values.shape
    say("1. Sparse PCA", bold=True)
    say(
        f"scikit-learn's wine table holds {p} measurements of {n} wines. Which {k} of them, "
        f"standardised, carry the most variance? There are {math.comb(p, k):,} choices."
    )
    problem = prepare(data.values, scale=True)
    found = fit_components(problem, 1, k)
    print_analysis(Analysis(data, problem, found))
    bound = found.components[0].certificate.bound
    check = sparsecert.verify_component(data.values, k, bound, scale=True)
    say(f"The bound, checked from the data with none of the solver's code: {check.verdict}.")


def _show_recovery(m: int, k: int) -> None:
    A = sparsecert.datasets.identity_hadamard(m)
    y, coef = sparsecert.datasets.sparse_signals(A, k, random_state=0)
    say("2. Sparse recovery", bold=True)
    say(
        f"A signal has {k} non-zeros among {A.shape[1]} coefficients. Orthogonal Matching Pursuit "
        f"(OMP) sees {m} measurements, through an identity beside a Hadamard matrix."
    )
    result = sparsecert.omp(A, y, k)
    print_recovery(result)
    say(f"Largest difference from the true coefficients: {np.abs(result.coef - coef).max():.1e}")
    say()
    say("3. A guarantee", bold=True)
    say(f"Would every signal with {k} non-zeros be recovered from this matrix?")
    print_guarantee(sparsecert.certify_recovery(A, k, node_limit=2000))
