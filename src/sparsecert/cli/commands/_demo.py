"""``sparsecert demo``."""

import importlib.util
import math
from pathlib import Path

import numpy as np

import sparsecert
from sparsecert.cli._samples import FileSamples
from sparsecert.cli._terminal import Styled, say
from sparsecert.cli.commands._certify import print_guarantee
from sparsecert.cli.commands._recover import print_recovery

# The file has no header of its own.
_WINE_HEADER = (
    "alcohol,malic_acid,ash,alcalinity_of_ash,magnesium,total_phenols,flavanoids,"
    "nonflavanoid_phenols,proanthocyanins,color_intensity,hue,od280/od315_of_diluted_wines,proline"
)


def demo() -> None:
    """Prove a sparse component of real data, recover a signal, and guarantee its recovery."""
    _show_component(k=5)
    _show_recovery(m=64, k=4)
    say("", "Next: sparsecert pca FILE for components, or sparsecert subset for predictors.")


def load_wine() -> FileSamples:
    """Read the table that scikit-learn ships. Importing scikit-learn would double the run time."""
    package = importlib.util.find_spec("sklearn")
    assert package is not None and package.origin is not None
    path = Path(package.origin).parent / "datasets" / "data" / "wine_data.csv"
    names = _WINE_HEADER.split(",")
    values = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(len(names)))
    rows, columns = (np.arange(1, size + 1) for size in values.shape)
    return FileSamples(path, values, names, None, columns - 1, rows, columns, False)


def _show_component(k: int) -> None:
    from sparsecert.cli.commands.pca._analysis import Analysis
    from sparsecert.pca._problem import prepare
    from sparsecert.pca._several import fit_components

    data = load_wine()
    n, p = data.values.shape
    say(Styled("1. Sparse PCA"))
    say(
        f"scikit-learn's wine table holds {p} measurements of {n} wines. Which {k} of them, "
        f"standardised, carry the most variance? There are {math.comb(p, k):,} choices."
    )
    problem = prepare(data.values, scale=True)
    found = fit_components(problem, k)
    say(*Analysis(data, problem, found).text())
    bound = found.components[0].certificate.bound
    check = sparsecert.verify_component(data.values, k, bound, scale=True)
    say(f"The bound, checked from the data with none of the solver's code: {check.verdict}.")


def _show_recovery(m: int, k: int) -> None:
    A = sparsecert.datasets.identity_hadamard(m)
    y, coef = sparsecert.datasets.sparse_signals(A, k, random_state=0)
    say("", Styled("2. Sparse recovery"))
    say(
        f"A signal has {k} non-zeros among {A.shape[1]} coefficients. Orthogonal Matching Pursuit "
        f"(OMP) sees {m} measurements, through an identity beside a Hadamard matrix."
    )
    result = sparsecert.omp(A, y, k)
    print_recovery(result)
    say(f"Largest difference from the true coefficients: {np.abs(result.coef - coef).max():.1e}")
    say("", Styled("3. A guarantee"))
    say(f"Would every signal with {k} non-zeros be recovered from this matrix?")
    print_guarantee(sparsecert.certify_recovery(A, k, node_limit=2000))
