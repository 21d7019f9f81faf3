"""The atoms of a dictionary, side by side."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert.inputs._arrays import as_numbers, check_finite
from sparsecert.inputs._checks import check_count
from sparsecert.messages._wording import counted
from sparsecert.plot._shared import axes_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TILES, _MOST_CURVES = 1024, 256


def atoms(dictionary: Any, shape: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Draw the atoms row by row, each at its own full contrast.

    Parameters
    ----------
    dictionary : LearnedDictionary, fitted DictionaryLearning, or array with an atom in each column
    shape : tuple of int, optional
        (height, width) draws patches, (height, width, 3) colour patches, and (length,) curves.
        By default, square patches if the length is a square, and otherwise curves. A complex patch
        shows its real part, and a complex curve both parts.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
    """
    if hasattr(dictionary, "fit"):
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(dictionary)
        dictionary = dictionary.components_.T
    rows = as_numbers(getattr(dictionary, "atoms", dictionary), "dictionary").T
    check_finite(rows.T, "dictionary")
    n_atoms, shape = len(rows), _check_shape(shape, rows.shape[1])
    rows = rows[: _MOST_CURVES if len(shape) == 1 else _MOST_TILES] * 1.0
    if rows.dtype.kind == "c":  # The phase is arbitrary, so put most of each atom in the real part.
        rows = rows * np.exp(-0.5j * np.angle((rows * rows).sum(axis=1, keepdims=True)))
    peaks = np.abs(rows).max(axis=1, keepdims=True)
    rows = rows / np.where(peaks > 0, peaks, 1)

    ax = axes_for(ax, 6.4, 6.4)
    n_across = math.ceil(math.sqrt(len(rows)))
    if len(shape) == 1:
        _draw_curves(ax, rows, n_across)
    else:
        _draw_tiles(ax, rows.real.reshape(-1, *shape), n_across)
    ax.set_title(f"The first {len(rows):,} of " * (len(rows) < n_atoms) + counted(n_atoms, "atom"))
    ax.set_axis_off()
    return ax


def _check_shape(shape: Any, length: int) -> tuple[int, ...]:
    if shape is None:
        side = math.isqrt(length)
        return (side, side) if side * side == length else (length,)
    sizes = tuple(check_count(size, "An entry of shape") for size in np.ravel(shape))
    if math.prod(sizes) != length or sizes[2:] not in ((), (3,)):
        raise ValueError(
            f"shape={shape!r} does not suit atoms of length {length}; pass (length,), "
            "(height, width) or (height, width, 3)."
        )
    return sizes


def _draw_tiles(ax: "Axes", patches: np.ndarray, n_across: int) -> None:
    """Draw one image, with a white line between the patches."""
    n, height, width, *colours = patches.shape
    mosaic = np.ones((math.ceil(n / n_across) * (height + 1), n_across * (width + 1), *colours))
    for place, patch in enumerate(patches):
        top, left = np.multiply(divmod(place, n_across), (height + 1, width + 1))
        mosaic[top : top + height, left : left + width] = (1 + patch) / 2
    ax.imshow(mosaic[:-1, :-1].clip(0, 1), cmap="gray", vmin=0, vmax=1, interpolation="nearest")


def _draw_curves(ax: "Axes", rows: np.ndarray, n_across: int) -> None:
    down, across = np.divmod(np.arange(len(rows)), n_across)
    x = across + np.linspace(0, 0.85, rows.shape[1])[:, None]
    if rows.dtype.kind == "c":
        ax.plot(x, 0.42 * rows.imag.T - down, color="C1", linewidth=0.8)
    ax.plot(x, 0.42 * rows.real.T - down, color="C0", linewidth=0.8)
