"""What the figures share: new axes, and names as plain text."""

from typing import TYPE_CHECKING, Any

from sparsecert._wording import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
GREY = "0.25"
_LONGEST_LABEL = 40


def axes_for(ax: "Axes | None", width: float = 6.4, height: float = 4.0) -> "Axes":
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need Matplotlib; install the extra sparsecert[plot].") from error
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def short_label(name: object) -> str:
    text = printable(name)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
