"""Several components, each the best given the earlier ones, and the variance that they explain."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sparsecert.covariance import MissingValues, is_indefinite, leading_eigenvalues
from sparsecert.inputs._checks import EPS
from sparsecert.inputs._variables import Names, pick_names
from sparsecert.messages._errors import phrase, warn
from sparsecert.messages._wording import listing
from sparsecert.models import _saving as saving
from sparsecert.models._frozen import Frozen
from sparsecert.models._training import Training
from sparsecert.pca._problem import ComponentProblem
from sparsecert.pca._results import Component, by_magnitude
from sparsecert.pca._turns import solve_in_turn

# Scores that correlate this much share over four fifths of their variance.
_NEAR_COPY = 0.9
# The arrays that a model file and an estimator hold under a Decomposition's own names.
_SHARES = ("explained_variance_ratio", "adjusted_variance_ratio", "pca_variance_ratio")
ARRAYS = ("explained_variance", *_SHARES, "score_correlation", "mean", "scale")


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
        state.setdefault("adjusted_variance_ratio", np.full(n, np.nan))
        state.setdefault("score_correlation", np.full((n, n), np.nan))
        super().__setstate__(state)

    @property
    def titles(self) -> list[str]:
        return [f"PC{t + 1}" for t in range(len(self.components))]

    @property
    def used(self) -> list[int]:
        """The chosen variables, component by component, largest loading first."""
        return list(dict.fromkeys(j for each in self.components for j in by_magnitude(each)))

    def near_copies(self) -> list[tuple[int, int, float]]:
        """Return the pairs of components whose scores nearly agree, with their correlations."""
        pairs = np.argwhere(np.triu(np.abs(self.score_correlation), 1) >= _NEAR_COPY).tolist()
        found = [(s, t, float(self.score_correlation[s, t])) for s, t in pairs]
        return sorted(found, key=lambda pair: -abs(pair[2]))

    def save(self, path: saving.FilePath, options: dict[str, Any], training: Training) -> None:
        """Write a model file, with the options of :class:`SparsePCA` and the data behind it."""
        fields = {name: getattr(self, name) for name in (*ARRAYS, "names", "assumed", "indefinite")}
        fields["missing"] = self.missing and vars(self.missing)
        fields["components"] = [
            saving.describe_choice(c) | {"loadings": c.loadings[c.support], "variance": c.variance}
            for c in self.components
        ]
        sizes = [len(each.support) for each in self.components]
        options = options | {"n_components": len(sizes), "deflation": self.deflation}
        options["n_nonzero"] = sizes if len(set(sizes)) > 1 else sizes[0]
        options["missing"] = self.missing.method if self.missing else "error"
        saving.write_model(path, {"kind": "components", **fields}, options, training)

    @classmethod
    def read(cls, document: saving.Document) -> Self:
        """Return what :meth:`save` wrote."""
        arrays = {name: saving.read_numbers(document[name]) for name in ARRAYS}
        names, missing = saving.read_names(document["names"]), document["missing"]
        if missing is not None:
            counts, fill = np.array(missing["counts"]), saving.read_numbers(missing["fill"])
            missing = MissingValues(missing["method"], counts, fill)
        components, loadings = [], np.zeros((len(document["components"]), len(arrays["mean"])))
        for saved, row in zip(document["components"], loadings, strict=True):
            choice = saving.read_choice(saved, names)
            row[choice["support"]] = saved["loadings"]
            choice |= {"features": pick_names(names, choice["support"]), "missing": missing}
            components.append(Component(loadings=row, variance=float(saved["variance"]), **choice))
        return cls(
            tuple(components),
            loadings,
            names=names,
            deflation=document["options"]["deflation"],
            assumed=tuple(document["assumed"]),
            missing=missing,
            indefinite=document["indefinite"],
            **arrays,
        )


def fit_components(
    problem: ComponentProblem, n_nonzero: Any, *, compare_pca: bool = True, share: float = 1.0
) -> Decomposition:
    """Find the components within ``share`` of what is left of the limits, and sum them up."""
    found = solve_in_turn(problem, problem.check_sizes(n_nonzero), problem.budget.share(share))
    covariance, loadings = problem.covariance, np.array([each.loadings for each in found])
    matrix, total = covariance.matrix, covariance.trace if covariance.trace > 0 else np.inf
    used, ordinary = np.flatnonzero(loadings.any(axis=0)), np.full(len(found), np.nan)
    with problem.budget.paused():
        weights, block = loadings[:, used], matrix.block(used)
        if compare_pca:
            ordinary = leading_eigenvalues(matrix, len(found)).clip(min=0) / total
        indefinite = bool(is_indefinite(matrix, used) or ordinary.sum() > 1.001)
    variances, basis = ((weights @ block) * weights).sum(axis=1), orthonormal_rows(weights)
    explained = ((basis @ block) * basis).sum(axis=1).clip(min=0)  # Added to the earlier span.
    fit = Decomposition(
        tuple(replace(c, variance=float(v)) for c, v in zip(found, variances, strict=True)),
        loadings,
        explained,
        explained / total,
        ordinary,
        covariance.mean.copy(),
        covariance.scale.copy(),
        covariance.names,
        problem.deflation,
        _adjusted_variance(weights, block) / total,
        score_correlation(weights, block),
        covariance.assumed,
        covariance.missing,
        indefinite,
    )
    _warn_about_shares(fit)
    return fit


def _warn_about_shares(fit: Decomposition) -> None:
    """Say what a reader must know so as not to misread the shares of variance."""
    redundant = [t for t, share in enumerate(fit.adjusted_variance_ratio) if t and share == 0]
    if redundant:
        text = "The earlier scores predict all of component{} {}; ask for fewer components."
        warn(phrase(text, "s" * (len(redundant) > 1), listing(t + 1 for t in redundant)))
    if pairs := [pair for pair in fit.near_copies() if pair[1] not in redundant]:
        which = listing(pairs, 3, lambda pair: f"{pair[0] + 1} and {pair[1] + 1}")
        remedy: str = phrase("Pass {deflation} for components that differ", deflation="schur")
        remedy = "Ask for fewer components" if fit.deflation == "schur" else remedy
        text = (
            "Components {} are near copies: their scores correlate at {}{:.2f}, and the "
            "adjusted variance counts what they share only once. {}."
        )
        warn(phrase(text, which, "up to " * (len(pairs) > 1), abs(pairs[0][2]), remedy))
    if fit.indefinite:
        text = (
            "The covariance is indefinite, so no complete samples could have it, and shares of "
            "its variance can add up to more than 100%. The certificates hold for it as it is."
        )
        warn(phrase(text))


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


def _most_variance(loadings: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return each score's variance if no terms cancelled, which sets the size of its rounding."""
    return (np.abs(loadings) @ np.sqrt(covariance.diagonal().clip(min=0))) ** 2


def _score_covariance(loadings: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the scores' covariance. A score whose variance is only rounding counts as constant."""
    products = loadings @ covariance @ loadings.T
    varies = products.diagonal() > 4 * len(covariance) * EPS * _most_variance(loadings, covariance)
    return (products + products.T) / 2 * np.outer(varies, varies)


def _adjusted_variance(loadings: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return each score's variance after regression on the earlier ones: Cholesky's pivots.

    This is the adjusted variance of Zou, Hastie and Tibshirani (2006).
    """
    left, pivots = _score_covariance(loadings, covariance), np.zeros(len(loadings))
    for t, most in enumerate(_most_variance(loadings, covariance)):
        if left[t, t] > 64 * len(left) * EPS * most:
            pivots[t] = left[t, t]
            left -= np.outer(left[t] / pivots[t], left[t])
    return pivots


def score_correlation(loadings: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the scores' correlations. A constant score has none with any other."""
    of_scores = _score_covariance(loadings, covariance)
    spread = np.sqrt(np.where(of_scores.diagonal() > 0, of_scores.diagonal(), 1))
    result = (of_scores / np.outer(spread, spread)).clip(-1, 1)
    np.fill_diagonal(result, 1)
    return result
