"""What several components explain, and how far they repeat each other."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert.plot._axes import GREY, axes_for, fitted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Tuning: how far ordinary PCA may be ahead before it flattens the components' line.
_LINEAR_RATIO = 5
_MOST_ANNOTATED = 12


def needs_log_scale(sparse: np.ndarray, ordinary: np.ndarray) -> bool:
    """Whether ordinary PCA's shares are too large to be drawn on one linear axis with these."""
    return bool(ordinary.max() > _LINEAR_RATIO * sparse.max() > 0)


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
    correlation = fitted(model).score_correlation
    ax = axes_for(ax, width=6.4, height=5.2)
    image = ax.imshow(correlation, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="Correlation of the scores")
    places = range(len(correlation))
    titles = [f"PC{t + 1}" for t in places]
    ax.set_xticks(places, titles, rotation=90 * (len(places) > 8))
    ax.set_yticks(places, titles)
    if len(places) <= _MOST_ANNOTATED:
        size = "small" if len(places) <= 8 else "x-small"
        for (s, t), r in np.ndenumerate(correlation):
            ink = "white" if abs(r) > 0.6 else "black"
            ax.text(t, s, f"{r:z.2f}", color=ink, fontsize=size, ha="center", va="center")
    return ax
