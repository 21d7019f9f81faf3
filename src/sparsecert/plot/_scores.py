"""The samples' scores, coloured by a label or a number."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert.inputs._checks import check_count
from sparsecert.pca._several import Decomposition
from sparsecert.plot import _shared as shared
from sparsecert.plot._shared import GREY, PLAIN, axes_for, fitted, short_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ARROWS = 20
_MARKERS = "o^sD"  # Each serves for one round of Matplotlib's ten colours.
_UNKNOWN = "0.75"


def scores(
    model: Any,
    X: Any,
    ax: "Axes | None" = None,
    *,
    components: tuple[int, int] | int | None = None,
    groups: Any = None,
) -> "Axes":
    """Draw the samples' scores on two components, or on one against the order of the samples.

    Parameters
    ----------
    model : a fitted SparsePCA or SparsePCACV
    X : array or DataFrame of shape (n_samples, n_features)
    ax : Axes, optional
        Where to draw; by default a new figure.
    components : int or pair of int, optional
        The components to show, counted from 0. By default the first two, or the only one.
    groups : array of shape (n_samples,), optional
        What to colour each sample by. Text, integers and a few repeated whole numbers are classes,
        of which the 40 commonest are told apart. Other floats get a colour bar. Missing values
        are grey.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import sparsecert as sc
    >>> X, _ = sc.datasets.spiked_model(100, 8, 3, random_state=0)
    >>> sc.plot.scores(sc.SparsePCA(1, 3).fit(X), X, groups=X[:, 0]).get_xlabel()
    'Sample'
    """
    fit = fitted(model)
    if components is None:
        components = (0, 1) if len(fit.components) > 1 else 0
    shown = _check_components(fit, components, alone=True)
    return _draw_scores(ax, model, X, shown, groups, 6.4)[0]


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
    X : array or DataFrame of shape (n_samples, n_features)
    ax : Axes, optional
        Where to draw; by default a new figure.
    components : pair of int, default (0, 1)
        The components to show, counted from 0.
    groups : array of shape (n_samples,), optional
        A label or a number for each sample, to colour it by.

    Returns
    -------
    Axes

    Notes
    -----
    The arrows share one scale, chosen to fit the samples. At most 20 are drawn: the largest
    loadings of each component in turn.

    Examples
    --------
    >>> import sparsecert as sc
    >>> X, _ = sc.datasets.spiked_model(100, 8, 3, random_state=0)
    >>> sc.plot.biplot(sc.SparsePCA(2, 3).fit(X), X).get_xlabel()[:3]
    'PC1'
    """
    fit = fitted(model)
    if len(fit.components) < 2:
        raise ValueError("model has one component; fit it with n_components=2 or more.")
    pair = _check_components(fit, components, alone=False)
    ax, points = _draw_scores(ax, model, X, pair, groups, 8)

    weights = fit.loadings[pair].T
    lengths = np.hypot(*weights.T)
    in_turn = np.argsort(-np.abs(weights), axis=0, kind="stable").ravel()
    shown = list(dict.fromkeys(in_turn[lengths[in_turn] > 0].tolist()))[:_MOST_ARROWS]
    reach = np.quantile(np.hypot(*points.T), 0.9) or 1.0
    names = [short_label(j if fit.names is None else fit.names[j]) for j in shown]
    _draw_arrows(ax, weights[shown] * reach / lengths.max(), names)
    return ax


def _check_components(fit: Decomposition, components: Any, *, alone: bool) -> list[int]:
    """Return a pair of positions, or a single one where ``alone`` allows it."""
    if np.shape(components) != (2,) and not (alone and np.ndim(components) == 0):
        raise ValueError(f"components={components!r} is not a pair; pass one such as (0, 1).")
    last, asked = len(fit.components) - 1, np.atleast_1d(components).tolist()
    return [check_count(t, "components", 0, last, "they count from 0") for t in asked]


def _draw_scores(
    ax: "Axes | None", model: Any, X: Any, shown: list[int], groups: Any, width: float
) -> tuple["Axes", np.ndarray]:
    """Return the axes, and the points that were drawn on them."""
    fit, points = fitted(model), np.asarray(model.transform(X))[:, shown]
    if groups is not None and np.shape(groups) != (len(points),):
        raise ValueError(
            f"groups has shape {np.shape(groups)}; pass {len(points)} labels, one for each sample."
        )
    adjusted = fit.adjusted_variance_ratio  # NaN in the first release's pickles.
    shares = np.where(np.isnan(adjusted), fit.explained_variance_ratio, adjusted)
    titles = [f"PC{t + 1} ({'adds ' * (t > 0)}{shares[t]:.1%} of the variance)" for t in shown]
    if len(shown) == 1:
        points, titles = np.column_stack([np.arange(len(points)), points]), ["Sample", *titles]
    ax = axes_for(ax, width, height=5)
    ax.set(xlabel=titles[0], ylabel=titles[1])
    style: dict[str, Any] = {"s": 22 if len(points) < 500 else 10, "alpha": 0.7, "linewidths": 0}
    style["rasterized"] = len(points) > 5000
    if groups is None:
        ax.scatter(*points.T, **style)
    elif shared.are_amounts(values := np.asarray(groups)):
        known = np.isfinite(values)
        marks = ax.scatter(points[known, 0], points[known, 1], c=values[known], **style)
        if not known.all():
            ax.scatter(*points[~known].T, color=_UNKNOWN, zorder=0.5, **style)
        bar = ax.figure.colorbar(marks, ax=ax, location="top", shrink=0.6, aspect=30)
        title = getattr(groups, "name", None)
        bar.set_label("" if title is None else short_label(title), **PLAIN)
    else:
        _draw_classes(ax, points, values, style)
    return ax, points


def _draw_classes(
    ax: "Axes", points: np.ndarray, values: np.ndarray, style: dict[str, Any]
) -> None:
    names, which, rest = shared.find_classes(values, 10 * len(_MARKERS))
    marks = [
        ax.scatter(*points[which == g].T, color=f"C{g % 10}", marker=_MARKERS[g // 10], **style)
        for g in range(len(names))
    ]
    if rest:
        marks.append(ax.scatter(*points[which < 0].T, color=_UNKNOWN, zorder=0.5, **style))
    labels = [short_label(name, 24) for name in names] + [rest] * bool(rest)
    # The legend stands above the samples, in as many columns as its longest label allows.
    place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "frameon": False}
    spacing: dict[str, Any] = {"handletextpad": 0, "columnspacing": 0.8, "fontsize": "small"}
    n_columns = 72 // (max(map(len, labels)) + 6)
    # The names go in afterwards, since a legend may skip one that starts with an underscore.
    legend = ax.legend(marks, ["group"] * len(marks), ncols=n_columns, **place, **spacing)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **PLAIN)


def _draw_arrows(ax: "Axes", tips: np.ndarray, names: Sequence[str]) -> None:
    """Draw arrows, named in the margin: sparse loadings crowd onto the axes, where names clash."""
    ax.update_datalim(1.05 * tips)
    ax.autoscale_view()
    arrow = {"arrowstyle": "-|>", "color": GREY, "linewidth": 1, "shrinkA": 0, "shrinkB": 0}
    leader = {"arrowstyle": "-", "color": "0.6", "linewidth": 0.5, "relpos": (0, 0.5)}
    in_margin = {"textcoords": "axes fraction", "va": "center", "fontsize": "small", **PLAIN}
    heights = 0.5 + min(0.07, 1 / len(tips)) * (np.arange(len(tips)) - (len(tips) - 1) / 2)
    for height, i in zip(heights, np.lexsort(tips.T), strict=True):
        ax.annotate("", tuple(tips[i]), (0, 0), arrowprops=arrow)
        ax.annotate(names[i], tuple(tips[i]), (1.02, height), arrowprops=leader, **in_margin)
