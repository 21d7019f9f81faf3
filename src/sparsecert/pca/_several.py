"""Several components, each the best given the earlier ones, and the variance that they explain."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert._budget import Budget
from sparsecert._checks import EPS, check_choice
from sparsecert._errors import argument, phrase, warn
from sparsecert._frozen import Frozen
from sparsecert._variables import Names, pick_names
from sparsecert.covariance import is_indefinite, leading_eigenvalues, scores
from sparsecert.pca._problem import ComponentProblem
from sparsecert.pca._results import Component, largest_first
from sparsecert.pca._turns import solve_in_turn

if TYPE_CHECKING:
    import pandas as pd

DEFLATIONS = ("projection", "disjoint")

_DEFAULT_SIZE = 10


@dataclass(frozen=True, eq=False)
class Decomposition(Frozen):
    """Several components, and what it takes to score samples on them.

    ``explained_variance`` is what each component adds to the span of the earlier ones.
    ``pca_variance_ratio`` is the share of each of ordinary PCA's leading components, or NaN
    where that was not asked for. ``assumed`` is as for a :class:`Covariance`.
    """

    components: tuple[Component, ...]
    loadings: np.ndarray
    explained_variance: np.ndarray
    explained_variance_ratio: np.ndarray
    pca_variance_ratio: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    names: Names
    deflation: str
    assumed: tuple[str, ...] = ()

    def transform(self, X: Any) -> np.ndarray:
        """Return the samples' scores."""
        return scores(X, self.loadings, self.mean, self.scale, Budget())

    def used_variables(self) -> list[int]:
        """Return the chosen variables, component by component, largest loading first."""
        ranked = (c.support[largest_first(np.abs(c.loadings[c.support]))] for c in self.components)
        return list(dict.fromkeys(j for support in ranked for j in support.tolist()))

    def table(self) -> "pd.DataFrame":
        """Return the loadings, with a row for each chosen variable and a column per component."""
        import pandas as pd

        used = self.used_variables()
        return pd.DataFrame(
            self.loadings[:, used].T,
            index=list(pick_names(self.names, used) or used),
            columns=[f"PC{t + 1}" for t in range(len(self.components))],
        )


def fit_components(
    problem: ComponentProblem,
    n_components: int = 1,
    n_nonzero: int | Iterable[int] | None = None,
    *,
    deflation: str = "projection",
    compare_pca: bool = True,
    share: float = 1.0,
) -> Decomposition:
    """Find the components within ``share`` of what is left of the call's limits."""
    sizes = check_sizes(problem, n_components, n_nonzero, deflation)
    found = solve_in_turn(problem, sizes, deflation, problem.budget.share(share))
    loadings = np.array([component.loadings for component in found])
    covariance = problem.covariance
    used = np.flatnonzero(loadings.any(axis=0))
    with problem.budget.paused():
        block = covariance.matrix.block(used)
        ordinary = np.full(len(sizes), np.nan)
        if compare_pca:
            ordinary = leading_eigenvalues(covariance.matrix, len(sizes))
        if is_indefinite(covariance.matrix, used) or np.nansum(ordinary) > 1.001 * covariance.trace:
            warn(
                "The covariance is indefinite, so that no samples could have it, and shares of its "
                "variance can add up to more than 100%. The certificates hold for it as it is."
            )
    variances = _quadratic_forms(loadings[:, used], block)
    explained = _quadratic_forms(orthonormal_rows(loadings[:, used]), block).clip(min=0)
    total = covariance.trace if covariance.trace > 0 else np.inf
    return Decomposition(
        tuple(replace(c, variance=float(v)) for c, v in zip(found, variances, strict=True)),
        loadings,
        explained,
        explained / total,
        ordinary.clip(min=0) / total,
        covariance.mean.copy(),
        covariance.scale.copy(),
        covariance.names,
        deflation,
        covariance.assumed,
    )


def largest_size(problem: ComponentProblem, n_components: int, deflation: str) -> int:
    """Return the largest size that all the components can have at once."""
    check_choice(deflation, "deflation", DEFLATIONS)
    n_components = problem.check_fits(n_components, "n_components")
    return problem.n_available // (n_components if deflation == "disjoint" else 1)


def check_sizes(
    problem: ComponentProblem,
    n_components: int,
    n_nonzero: Any,
    deflation: str,
    name: str = "n_nonzero",
) -> list[int]:
    """Return each component's size, from None, one count, or one count for each."""
    most = largest_size(problem, n_components, deflation)
    if n_nonzero is None:
        n_nonzero = max(problem.smallest_size, min(_DEFAULT_SIZE, most))
    listed = np.iterable(n_nonzero) and not isinstance(n_nonzero, str)
    asked = list(n_nonzero) if listed else [n_nonzero] * n_components
    if len(asked) != n_components:
        fault = "{} holds {} counts for {n_components}; pass one count, or one for each component."
        raise ValueError(phrase(fault, argument(name), len(asked), n_components=n_components))
    later = problem if deflation == "projection" else replace(problem, include=problem.include[:0])
    sizes = [(later if t else problem).check_size(k, name) for t, k in enumerate(asked)]
    if deflation == "disjoint" and sum(sizes) > problem.n_available:
        fault = "{} asks for {} variables in disjoint supports, and only {} can be chosen; {}."
        remedy = phrase("lower it, or pass {deflation}", deflation="projection")
        raise ValueError(phrase(fault, argument(name), sum(sizes), problem.n_available, remedy))
    return sizes


def orthonormal_rows(loadings: np.ndarray) -> np.ndarray:
    """Return Gram–Schmidt's basis of unit rows; a row that adds nothing to the span becomes 0."""
    basis = np.zeros_like(loadings)
    for t, row in enumerate(loadings):
        for _ in range(2):  # The second sweep restores the orthogonality that cancellation lost.
            row = row - (basis[:t] @ row) @ basis[:t]
        length = np.linalg.norm(row)
        if length > np.sqrt(EPS):
            basis[t] = row / length
    return basis


def _quadratic_forms(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return ((rows @ matrix) * rows).sum(axis=1)
