"""Figures of fitted components."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert._checks import check_count
from sparsecert.pca import Component, Decomposition, ranked_loadings
from sparsecert.plot._axes import GREY, PLAIN, axes_for, short_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ARROWS = 20


def loadings(result: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw a bar for each chosen variable, component by component, largest first.

    Parameters
    ----------
    result : Component, or a fitted SparsePCA or SparsePCACV
    ax : Axes, optional

    Examples
    --------
    >>> import sparsecert as sc
    >>> c = sc.sparse_pca([[2.0, 1.0], [1.0, 3.0]], 2, precomputed=True)
    >>> len(sc.plot.loadings(c).patches)
    2
    """
    components = (result,) if isinstance(result, Component) else _fitted(result).components
    n_bars = sum(len(component.support) for component in components)
    ax = axes_for(ax, height=min(1.2 + 0.24 * n_bars, 30))
    places: list[float] = []
    labels: list[str] = []
    for t, component in enumerate(components):
        ranked = ranked_loadings(component)
        rows = len(places) + 0.6 * t + np.arange(len(ranked))
        ax.barh(rows, [weight for _, weight in ranked], color=f"C{t}", label=f"PC{t + 1}")
        places += rows.tolist()
        labels += [short_label(name) for name, _ in ranked]
    ax.set_yticks(places, labels, **PLAIN)
    ax.set_ylim(places[-1] + 0.8, -0.8)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_xlabel("Loading")
    if len(components) > 1:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def biplot(
    model: Any,
    X: Any,
    ax: "Axes | None" = None,
    *,
    components: tuple[int, int] = (0, 1),
    groups: Any = None,
) -> "Axes":
    """Draw the samples' scores on two components, with an arrow for each variable's loadings.

    Parameters
    ----------
    model : a fitted SparsePCA or SparsePCACV
    X : samples by features
    ax : Axes, optional
    components : pair of int, default (0, 1)
        The components to show, counted from 0.
    groups : array of shape (n_samples,), optional
        A label for each sample, to colour it by.

    Notes
    -----
    The arrows share one scale, chosen to fit the samples. At most the 20 longest are drawn.

    Examples
    --------
    >>> import sparsecert as sc
    >>> X, _ = sc.datasets.spiked_model(100, 8, 3, random_state=0)
    >>> sc.plot.biplot(sc.SparsePCA(2, 3).fit(X), X).get_xlabel()[:3]
    'PC1'
    """
    fit = _fitted(model)
    if len(fit.components) < 2:
        raise ValueError("model has one component; fit it with n_components=2 or more.")
    if np.shape(components) != (2,):
        raise ValueError(f"components={components!r} is not a pair; pass one such as (0, 1).")
    last = len(fit.components) - 1
    pair = [check_count(t, "components", 0, last, "they count from 0") for t in components]
    points = np.asarray(model.transform(X))[:, pair]
    if groups is not None and np.shape(groups) != (len(points),):
        raise ValueError(
            f"groups has shape {np.shape(groups)}; pass {len(points)} labels, one for each sample."
        )
    ax = axes_for(ax, width=8, height=5)
    _draw_samples(ax, points, groups)

    weights = fit.loadings[pair].T
    lengths = np.hypot(*weights.T)
    shown = np.argsort(-lengths, kind="stable")[: min(_MOST_ARROWS, np.count_nonzero(lengths))]
    reach = np.quantile(np.hypot(*points.T), 0.9) or 1.0
    names = [short_label(j if fit.names is None else fit.names[j]) for j in shown]
    _draw_arrows(ax, weights[shown] * reach / lengths.max(), names)
    x, y = (f"PC{t + 1} ({fit.explained_variance_ratio[t]:.1%} of the variance)" for t in pair)
    ax.set(xlabel=x, ylabel=y)
    return ax


def _draw_samples(ax: "Axes", points: np.ndarray, groups: Any) -> None:
    style: dict[str, Any] = {"s": 14, "alpha": 0.55, "linewidths": 0}
    style["rasterized"] = len(points) > 5000
    if groups is None:
        ax.scatter(*points.T, **style)
        return
    labels = np.asarray(groups)
    sortable = labels.astype(str) if labels.dtype == object else labels
    names, which = np.unique(sortable, return_inverse=True)
    marks = [ax.scatter(*points[which == g].T, **style) for g in range(len(names))]
    # The names go in afterwards, since a legend may skip one that starts with an underscore.
    legend = ax.legend(marks, ["group"] * len(names), loc="upper left", markerscale=1.6)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=short_label(name), **PLAIN)


def _draw_arrows(ax: "Axes", tips: np.ndarray, names: Sequence[str]) -> None:
    """Draw arrows, named in the margin: sparse loadings crowd onto the axes, where names clash."""
    ax.update_datalim(1.05 * tips)
    ax.autoscale_view()
    arrow = {"arrowstyle": "-|>", "color": GREY, "linewidth": 1, "shrinkA": 0, "shrinkB": 0}
    leader = {"arrowstyle": "-", "color": "0.6", "linewidth": 0.5, "relpos": (0, 0.5)}
    heights = 0.5 + min(0.07, 1 / len(tips)) * (np.arange(len(tips)) - (len(tips) - 1) / 2)
    for height, i in zip(heights, np.lexsort(tips.T), strict=True):
        ax.annotate("", tuple(tips[i]), (0, 0), arrowprops=arrow)
        ax.annotate(
            names[i],
            tuple(tips[i]),
            (1.02, height),
            textcoords="axes fraction",
            verticalalignment="center",
            fontsize="small",
            arrowprops=leader,
            **PLAIN,
        )


def _fitted(model: Any) -> Decomposition:
    fit = getattr(model, "_decomposition", model)
    if not isinstance(fit, Decomposition):
        raise TypeError(f"Cannot draw this {type(model).__name__}; pass a fitted SparsePCA.")
    return fit
