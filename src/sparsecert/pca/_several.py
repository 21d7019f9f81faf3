"""Several components, each the best given the earlier ones, and the variance that they explain."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance import (
    Covariance,
    MissingValues,
    is_indefinite,
    leading_eigenvalues,
    scores,
)
from sparsecert.inputs._arrays import check_columns
from sparsecert.inputs._checks import check_choice
from sparsecert.inputs._variables import Names, pick_names
from sparsecert.messages._errors import argument, phrase, warn
from sparsecert.messages._wording import listing
from sparsecert.models._frozen import Frozen
from sparsecert.pca import _variance
from sparsecert.pca._problem import ComponentProblem
from sparsecert.pca._results import Component, largest_first
from sparsecert.pca._turns import solve_in_turn

if TYPE_CHECKING:
    import pandas as pd

DEFLATIONS = ("schur", "projection", "disjoint")

_DEFAULT_SIZE = 10
# Scores that correlate this much share over four fifths of their variance.
_NEAR_COPY = 0.9


@dataclass(frozen=True, eq=False)
class Decomposition(Frozen):
    """Several components, and what it takes to score samples on them.

    The arrays are those of :class:`SparsePCA`, and ``assumed`` is a :class:`Covariance`'s.
    ``indefinite`` says that the covariance was seen to be so.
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
    adjusted_variance_ratio: np.ndarray
    score_correlation: np.ndarray
    assumed: tuple[str, ...] = ()
    missing: MissingValues | None = None
    indefinite: bool = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Fill in what older pickles lack."""
        n = len(state["components"])
        unknown = {
            "adjusted_variance_ratio": np.full(n, np.nan),
            "score_correlation": np.full((n, n), np.nan),
        }
        super().__setstate__(unknown | state)

    @property
    def fill(self) -> np.ndarray | None:
        """What stands in for a missing value in each variable, if anything may."""
        return None if self.missing is None else self.missing.fill

    def transform(self, X: Any) -> np.ndarray:
        """Return the samples' scores."""
        check_columns(X, self.names, len(self.mean))
        return scores(X, self.loadings, self.mean, self.scale, Budget(), self.fill)

    def near_copies(self) -> list[tuple[int, int, float]]:
        """Return the pairs of components whose scores nearly agree, with their correlations."""
        pairs = np.argwhere(np.triu(np.abs(self.score_correlation), 1) >= _NEAR_COPY).tolist()
        found = [(s, t, float(self.score_correlation[s, t])) for s, t in pairs]
        return sorted(found, key=lambda pair: -abs(pair[2]))

    def notes(self) -> list[str]:
        """Return what a reader must know so as not to misread the shares of variance."""
        notes: list[str] = []
        redundant = {t for t, share in enumerate(self.adjusted_variance_ratio) if t and share == 0}
        if redundant:
            text = "The earlier scores predict all of {} {}; ask for fewer components."
            noun = "components" if len(redundant) > 1 else "component"
            notes.append(phrase(text, noun, listing([t + 1 for t in sorted(redundant)])))
        if pairs := [pair for pair in self.near_copies() if pair[1] not in redundant]:
            which = listing(pairs, 3, lambda pair: f"{pair[0] + 1} and {pair[1] + 1}")
            remedy: str = phrase("Pass {deflation} for components that differ", deflation="schur")
            text = (
                "Components {} are near copies: their scores correlate at {}{:.2f}, and the "
                "adjusted variance counts what they share only once. {}."
            )
            remedy = "Ask for fewer components" if self.deflation == "schur" else remedy
            up_to = "up to " * (len(pairs) > 1)
            notes.append(phrase(text, which, up_to, abs(pairs[0][2]), remedy))
        if self.indefinite:
            text = (
                "The covariance is indefinite, so no complete samples could have it, and shares of "
                "its variance can add up to more than 100%. The certificates hold for it as it is."
            )
            notes.append(phrase(text))
        return notes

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
    deflation: str = "schur",
    compare_pca: bool = True,
    share: float = 1.0,
) -> Decomposition:
    """Find the components within ``share`` of what is left of the call's limits."""
    sizes = check_sizes(problem, n_components, n_nonzero, deflation)
    found = solve_in_turn(problem, sizes, deflation, problem.budget.share(share))
    with problem.budget.paused():
        fit = _summarise(problem.covariance, found, deflation, compare_pca)
    for note in fit.notes():
        warn(note)
    return fit


def _summarise(
    covariance: Covariance, found: list[Component], deflation: str, compare_pca: bool
) -> Decomposition:
    """Work out what the components explain, alone and together."""
    matrix, total = covariance.matrix, covariance.trace if covariance.trace > 0 else np.inf
    loadings = np.array([component.loadings for component in found])
    used = np.flatnonzero(loadings.any(axis=0))
    weights, block = loadings[:, used], matrix.block(used)
    variances = ((weights @ block) * weights).sum(axis=1)
    explained = _variance.spanned_variance(weights, block)
    ordinary = np.full(len(found), np.nan)
    if compare_pca:
        ordinary = leading_eigenvalues(matrix, len(found)).clip(min=0) / total
    return Decomposition(
        tuple(replace(c, variance=float(v)) for c, v in zip(found, variances, strict=True)),
        loadings,
        explained,
        explained / total,
        ordinary,
        covariance.mean.copy(),
        covariance.scale.copy(),
        covariance.names,
        deflation,
        _variance.adjusted_variance(weights, block) / total,
        _variance.correlation(_variance.score_covariance(weights, block)),
        covariance.assumed,
        covariance.missing,
        bool(is_indefinite(matrix, used) or ordinary.sum() > 1.001),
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
    later = replace(problem, include=problem.include[:0]) if deflation == "disjoint" else problem
    sizes = [(later if t else problem).check_size(k, name) for t, k in enumerate(asked)]
    if deflation == "disjoint" and sum(sizes) > problem.n_available:
        fault = "{} asks for {} variables in disjoint supports, and only {} can be chosen; {}."
        remedy = phrase("lower it, or pass {deflation}", deflation="schur")
        raise ValueError(phrase(fault, argument(name), sum(sizes), problem.n_available, remedy))
    return sizes
