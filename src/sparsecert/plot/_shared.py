"""What the figures share with each other and with the report: axes, names and colours."""

import math
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert.messages._wording import printable
from sparsecert.pca._several import Decomposition

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
GREY = "0.25"
# Tuning: whole numbers with more values than this are amounts, such as ages, and not codes.
_MOST_CODES = 20
# Tuning: how far ordinary PCA may be ahead before it flattens the components' line.
_LINEAR_RATIO = 5


def axes_for(ax: "Axes | None", width: float = 6.4, height: float = 4.0) -> "Axes":
    """Return ``ax``, or else the axes of a new figure of this size in inches."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need Matplotlib; install the extra sparsecert[plot].") from error
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def fitted(model: Any) -> Decomposition:
    """Return the components of a fitted estimator."""
    fit = getattr(model, "_decomposition", model)
    if not isinstance(fit, Decomposition):
        raise TypeError(f"Cannot draw this {type(model).__name__}; pass a fitted SparsePCA.")
    return fit


def short_label(name: object, longest: int = 40) -> str:
    """Return a name without its middle if it is long, since names often differ at the end."""
    text = printable(name)
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"


def needs_log_scale(sparse: np.ndarray, ordinary: np.ndarray) -> bool:
    """Whether ordinary PCA's shares are too large to be drawn on one linear axis with these."""
    return bool(ordinary.max() > _LINEAR_RATIO * sparse.max() > 0)


def are_amounts(values: np.ndarray) -> bool:
    """Whether values belong on a scale: floats do, unless they are a few repeated whole numbers."""
    if values.dtype.kind != "f":
        return False
    distinct = np.unique(values[np.isfinite(values)])
    are_codes = len(distinct) <= min(_MOST_CODES, len(values) / 2) and not (distinct % 1).any()
    return len(distinct) > 1 and not are_codes


def find_classes(values: np.ndarray, most: int) -> tuple[list[str], np.ndarray, str]:
    """Return the ``most`` commonest labels in order, and each sample's position among them.

    That is -1 for a sample with no label or a rare one. The last item says which, if there are any.
    """
    labels = [_label(value) for value in (values.tolist() if values.dtype.kind == "f" else values)]
    counts = Counter(labels)
    n_blank = counts.pop("", 0)
    names = sorted((name for name, _ in counts.most_common(most)), key=_by_value)
    places = {name: g for g, name in enumerate(names)}
    rest = [f"{len(counts) - most:,} more"] * (len(counts) > most) + ["missing"] * (n_blank > 0)
    return names, np.array([places.get(label, -1) for label in labels]), ", ".join(rest)


def _label(value: Any) -> str:
    """Return a value's text, which is empty for a missing one."""
    if isinstance(value, float):
        return f"{value:.15g}" if math.isfinite(value) else ""
    return "" if value is None or str(value) in ("<NA>", "NaT") else str(value)


def _by_value(label: str) -> tuple[float, str]:
    is_number = label.removeprefix("-").replace(".", "", 1).isdecimal()
    return float(label) if is_number else math.inf, label
