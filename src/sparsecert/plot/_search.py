"""Figures of a search: the value against the size, and the bounds against time."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert._certificate import Certificate
from sparsecert.branching._sizes import HeldOutScores
from sparsecert.pca._results import Component
from sparsecert.plot._shared import axes_for
from sparsecert.subset._results import Subset, SubsetPath

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def path(result: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw variance, or a best subset's residual or deviance, against the number of variables.

    Parameters
    ----------
    result : list of Component or of Subset, or a fitted SparsePCACV or BestSubsetRegressionCV
        For a path, sizes that are not proved optimal are hollow, with a line to their bound.
        For cross-validation, the held-out score has its standard errors and the chosen size.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import sparsecert as sc
    >>> found = sc.sparse_pca_path([[2.0, 1.0], [1.0, 3.0]], [1, 2], precomputed=True)
    >>> sc.plot.path(found).get_ylabel()
    'Variance'
    """
    result = getattr(result, "cross_validation_", result)
    if isinstance(result, HeldOutScores):
        ax = axes_for(ax)
        points = result.candidates, result.mean, result.standard_error
        ax.errorbar(*points, marker="o", capsize=3, label="mean ± standard error")
        ax.axvline(result.n_nonzero, color="C1", linestyle="--", label="chosen")
        ax.set_ylabel(result.measure.capitalize())
    else:
        result = result.with_baseline() if isinstance(result, SubsetPath) else result
        found = list(result) if isinstance(result, Iterable) else []
        if not found or not all(isinstance(fit, Component | Subset) for fit in found):
            raise TypeError(
                "result must be the list from sparse_pca_path or best_subset_path, or a fitted "
                "SparsePCACV or BestSubsetRegressionCV."
            )
        ax = axes_for(ax)
        _draw_path(ax, found)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.set_xlabel("Number of variables")
    ax.legend(frameon=False)
    return ax


def _draw_path(ax: "Axes", found: list[Any]) -> None:
    if isinstance(found[0], Subset):
        measure = "residual" if found[0].family == "gaussian" else "deviance"
        sizes, values = np.transpose([(fit.size, fit.residual) for fit in found])
    else:
        measure = "variance"
        sizes, values = np.transpose([(len(fit.support), fit.variance) for fit in found])
    proved = np.array([fit.certificate.status == "optimal" for fit in found])
    ax.plot(np.sort(sizes), values[np.argsort(sizes)], color="C0")
    if proved.any():
        ax.plot(sizes[proved], values[proved], "o", color="C0", label="proved optimal")
    if not proved.all():
        ax.plot(sizes[~proved], values[~proved], "o", color="C0", mfc="white", label="best found")
        # The regression objective's bound is on its gain, which is not on this axis.
        if found[0].certificate.objective == measure:
            bound = np.array([fit.certificate.bound for fit in found])[~proved]
            ax.vlines(sizes[~proved], values[~proved], bound, color="C1", linewidth=1, zorder=1)
            ax.plot(sizes[~proved], bound, "_", color="C1", label="proved bound")
    ax.set_ylabel(measure.capitalize())


def bounds(result: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw the interval that held the optimum, against the time spent searching.

    Parameters
    ----------
    result : Certificate, or any result that has one as ``certificate``
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import sparsecert as sc
    >>> c = sc.sparse_pca([[2.0, 1.0], [1.0, 3.0]], 1, precomputed=True)
    >>> sc.plot.bounds(c).get_title()
    'optimal, gap 0'
    """
    proof = getattr(result, "certificate", result)
    if not isinstance(proof, Certificate):
        raise TypeError("result has no certificate; pass one, such as model.certificates_[0].")
    ax = axes_for(ax)
    seconds, lower, upper = np.array(proof.history or [(0, proof.lower, proof.upper)]).T
    found, proved = (lower, upper) if proof.value <= proof.bound else (upper, lower)
    ax.fill_between(seconds, lower, upper, step="post", color="0.92")
    ax.step(seconds, proved, ".-", where="post", color="C1", label="proved bound")
    ax.step(seconds, found, ".-", where="post", color="C0", label="best found")
    ax.set_xlim(left=0)
    ax.set_xlabel("Seconds of searching")
    ax.set_ylabel(proof.objective.replace("_", " ").capitalize())
    ax.set_title(f"{proof.status.replace('_', ' ')}, gap {proof.gap:.2g}")
    ax.legend(frameon=False)
    return ax
