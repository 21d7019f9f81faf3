"""What the figures share: new axes, the fit to draw, and names as plain text."""

from typing import TYPE_CHECKING, Any

from sparsecert.messages._wording import printable
from sparsecert.pca import Decomposition

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
GREY = "0.25"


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
