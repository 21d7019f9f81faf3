"""Figures of components: their loadings, what they explain, and how far they repeat each other."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert.inputs._checks import check_count
from sparsecert.pca._results import Component, ranked_loadings
from sparsecert.plot._shared import GREY, PLAIN, axes_for, fitted, needs_log_scale, short_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Tuning: the rows of names that fit one above another, and the rows that the unnamed bars share.
_MOST_ROWS = 36
_BAND_ROWS = 2
_MOST_ANNOTATED = 12  # Tuning: the components whose correlations fit in their cells.


def loadings(result: Any, ax: "Axes | None" = None, *, n_named: int | None = None) -> "Axes":
    """Draw a bar for each chosen variable, component by component, largest first.

    Parameters
    ----------
    result : Component, or a fitted SparsePCA or SparsePCACV
    ax : Axes, optional
        Where to draw; by default a new figure.
    n_named : int, optional
        How many of each component's variables to name; by default as many as fit a page. The
        bars of the others share one band, in the order of their values.

    Returns
    -------
    Axes

    Notes
    -----
    Components with more than 36 variables between them get a panel each, in ``ax.child_axes``.

    Examples
    --------
    >>> import sparsecert as sc
    >>> c = sc.sparse_pca([[2.0, 1.0], [1.0, 3.0]], 2, precomputed=True)
    >>> len(sc.plot.loadings(c).patches)
    2
    """
    components = (result,) if isinstance(result, Component) else fitted(result).components
    if n_named is not None:
        n_named = check_count(n_named, "n_named")
    if len(components) > 1 and sum(len(c.support) for c in components) > _MOST_ROWS:
        return _draw_panels(ax, components, n_named)
    n_named = n_named or _MOST_ROWS - _BAND_ROWS
    ax = axes_for(ax, height=1.2 + 0.2 * sum(_count_rows(c, n_named) for c in components))
    _draw_bars(ax, dict(enumerate(components)), n_named, longest=40)
    ax.set_xlabel("Loading")
    if len(components) > 1:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def _count_rows(component: Component, n_named: int) -> int:
    return min(len(component.support), n_named + _BAND_ROWS)


def _draw_panels(ax: "Axes | None", components: Sequence[Component], n_named: int | None) -> "Axes":
    """Draw a grid of panels on one scale, each with room on its left for the names."""
    across = min(math.ceil(math.sqrt(len(components))), 4)
    down = math.ceil(len(components) / across)
    n_named = n_named or max(_MOST_ROWS // max(down, 2) - _BAND_ROWS - 1, 3)
    title, bars, ticks = 0.3, 0.17 * max(_count_rows(c, n_named) for c in components) + 0.1, 0.3
    cell = title + bars + ticks
    ax = axes_for(ax, width=3.1 * across, height=cell * down + 0.3)
    ax.set(frame_on=False, xticks=[], yticks=[], xlabel="Loading")
    for t, component in enumerate(components):
        row, column = divmod(t, across)
        corner = (column + 0.48) / across, (down - row - 1 + ticks / cell) / down
        panel = ax.inset_axes((*corner, 0.5 / across, bars / cell / down))
        _draw_bars(panel, {t: component}, n_named, longest=18)
        panel.set_title(f"PC{t + 1}", fontsize="medium")
        panel.tick_params(labelsize="small")
        panel.locator_params(axis="x", nbins=3)
    limits = [child.get_xlim() for child in ax.child_axes]
    for child in ax.child_axes:
        child.set_xlim(np.min(limits), np.max(limits))
    return ax


def _draw_bars(ax: "Axes", components: dict[int, Component], n_named: int, longest: int) -> None:
    """Draw the components, which are keyed by their positions, one below another."""
    labels: dict[float, str] = {}
    top = 0.0
    for t, component in components.items():
        ranked, n_rows = ranked_loadings(component), _count_rows(component, n_named)
        named = ranked if len(ranked) == n_rows else ranked[:n_named]
        rows = top + np.arange(len(named))
        ax.barh(rows, [weight for _, weight in named], color=f"C{t}", label=f"PC{t + 1}")
        labels |= {top + i: short_label(name, longest) for i, (name, _) in enumerate(named)}
        if rest := sorted((weight for _, weight in ranked[len(named) :]), reverse=True):
            edges = rows[-1] + 0.6 + np.linspace(0, _BAND_ROWS - 0.2, len(rest) + 1)
            ax.stairs(rest, edges, orientation="horizontal", fill=True, color=f"C{t}", alpha=0.5)
            labels[edges.mean()] = f"and {len(rest):,} more"
        top += n_rows + 0.6
    ax.set_yticks(list(labels), list(labels.values()), **PLAIN)
    ax.set_ylim(top - 0.8, -0.8)
    ax.axvline(0, color=GREY, linewidth=0.8)


def scree(model: Any, ax: "Axes | None" = None, *, cumulative: bool = False) -> "Axes":
    """Draw each component's adjusted and explained shares of the variance, beside ordinary PCA's.

    The adjusted share leaves out what the earlier scores predict, so it falls to nothing for a
    near copy. The axis is logarithmic where ordinary PCA is more than five times ahead.

    Parameters
    ----------
    model : a fitted SparsePCA or SparsePCACV
        Fitted with ``compare_pca=False``, it has no line for ordinary PCA.
    ax : Axes, optional
        Where to draw; by default a new figure.
    cumulative : bool, default False
        Whether to draw the running totals.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import sparsecert as sc
    >>> X, _ = sc.datasets.spiked_model(100, 8, 3, random_state=0)
    >>> [line.get_label() for line in sc.plot.scree(sc.SparsePCA(3, 2).fit(X)).lines]
    ['sparse, adjusted', 'sparse, explained', 'ordinary PCA']
    """
    fit = fitted(model)
    shares = (fit.pca_variance_ratio, fit.explained_variance_ratio, fit.adjusted_variance_ratio)
    ordinary, explained, adjusted = (100 * (s.cumsum() if cumulative else s) for s in shares)
    ax = axes_for(ax)
    numbers = np.arange(1, len(explained) + 1)
    ax.plot(numbers, adjusted, "o-", color="C0", markersize=4, zorder=3, label="sparse, adjusted")
    ax.plot(numbers, explained, "o-", color="C1", mfc="white", ms=8, label="sparse, explained")
    if np.isfinite(ordinary).all():
        ax.plot(numbers, ordinary, "s--", color=GREY, markersize=4, label="ordinary PCA")
    if needs_log_scale(explained, ordinary):
        ax.set_yscale("log", nonpositive="mask")
        ax.yaxis.set_major_formatter("{x:g}")
    else:
        ax.set_ylim(bottom=0)
    ax.set_xlim(0.5, len(numbers) + 0.5)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    ax.set(xlabel="Component", ylabel="% of the total variance" + ", so far" * cumulative)
    ax.legend(frameon=False)
    return ax


def score_correlation(model: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw a heat map of the correlations between the components' scores.

    Parameters
    ----------
    model : a fitted SparsePCA or SparsePCACV
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import sparsecert as sc
    >>> X, _ = sc.datasets.spiked_model(100, 8, 3, random_state=0)
    >>> sc.plot.score_correlation(sc.SparsePCA(3, 2).fit(X)).images[0].get_array().shape
    (3, 3)
    """
    fit = fitted(model)
    correlation, titles = fit.score_correlation, fit.titles
    ax = axes_for(ax, width=6.4, height=5.2)
    image = ax.imshow(correlation, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="Correlation of the scores")
    places = range(len(correlation))
    ax.set_xticks(places, titles, rotation=90 * (len(places) > 8))
    ax.set_yticks(places, titles)
    if len(places) <= _MOST_ANNOTATED:
        size = "small" if len(places) <= 8 else "x-small"
        for (s, t), r in np.ndenumerate(correlation):
            ink = "white" if abs(r) > 0.6 else "black"
            ax.text(t, s, f"{r:z.2f}", color=ink, fontsize=size, ha="center", va="center")
    return ax
