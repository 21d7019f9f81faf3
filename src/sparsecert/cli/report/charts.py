"""Charts as inline SVG, so that the report needs no plotting library and no script.

Marks are placed in percentages of the frame, so a chart fits any width and its text keeps its size.
"""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from sparsecert.cli.report.page import escape

# Tuning: the most steps between ticks whose labels fit on a phone, and a logarithmic axis's reach.
_MOST_STEPS = 6
_MOST_DECADES = 5


def _round_ticks(values: Sequence[float], whole: bool) -> list[float]:
    """Return ticks that span the values, 1, 2 or 5 times a power of ten apart."""
    low, high = float(np.min(values)), float(np.max(values))
    span = high - low if high - low > 1e-6 * abs(high) else abs(high) or 1.0
    power = 10.0 ** math.floor(math.log10(span / _MOST_STEPS))
    step = next(power * factor for factor in (1, 2, 5, 10) if span <= _MOST_STEPS * power * factor)
    step = max(step, 1) if whole else step
    first = math.floor(low / step)
    return [i * step for i in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _decades(values: Sequence[float]) -> list[float]:
    """Return powers of ten that span the values, but for any that are far below the largest."""
    last = math.ceil(math.log10(max(values)))
    first = math.floor(math.log10(max(min(values), 10.0 ** (last - _MOST_DECADES))))
    return [10.0**power for power in range(min(first, last - 1), last + 1)]


class _Axis:
    """Maps the range of its ticks onto percentages. A value below the range goes to its edge."""

    def __init__(self, ticks: list[float], *, log: bool = False, upward: bool = False) -> None:
        self.ticks, self._upward = ticks, upward
        self._warp = math.log if log else float

    def __call__(self, value: float) -> str:
        low, high = self.ticks[0], self.ticks[-1]
        start, end, place = map(self._warp, (low, high, max(value, low)))
        share = (place - start) / (end - start)
        return f"{100 * (1 - share if self._upward else share):.2f}%"


class Chart:
    """Axes that span ``xs`` and ``ys``, on which marks are drawn in data units.

    With ``counts`` the horizontal ticks are whole, and with ``log`` the vertical axis is
    logarithmic. A mark's ``style`` holds classes of the style sheet.
    """

    def __init__(
        self,
        xs: Sequence[float],
        ys: Sequence[float],
        x_title: str,
        y_title: str,
        *,
        counts: bool,
        log: bool = False,
    ) -> None:
        self._titles = escape(x_title), escape(y_title)
        self._x = _Axis(_round_ticks(xs, counts))
        self._y = _Axis(_decades(ys) if log else _round_ticks(ys, False), log=log, upward=True)
        self._parts = []
        for tick in self._x.ticks:
            x = self._x(tick)
            self._parts.append(
                f'<line class="grid" x1="{x}" x2="{x}" y2="100%"/>'
                f'<text x="{x}" y="100%" dy="20">{tick:.7g}</text>'
            )
        for tick in self._y.ticks:
            y = self._y(tick)
            self._parts.append(
                f'<line class="grid" y1="{y}" y2="{y}" x2="100%"/>'
                f'<text class="end" y="{y}" dx="-10" dy="4">{tick:.7g}</text>'
            )

    def line(self, xs: Sequence[float], ys: Sequence[float], style: str) -> None:
        """Join the points in order."""
        places = zip(map(self._x, xs), map(self._y, ys), strict=True)
        self._parts += [
            f'<line class="{style}" x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}"/>'
            for (x1, y1), (x2, y2) in itertools.pairwise(places)
        ]

    def level(self, y: float) -> None:
        """Draw a dashed line across the chart."""
        self.line([self._x.ticks[0], self._x.ticks[-1]], [y, y], "level")

    def point(self, x: float, y: float, tip: str, style: str, radius: float = 4) -> None:
        """Draw a point, which shows ``tip`` under the pointer."""
        self._parts.append(
            f'<circle class="{style}" cx="{self._x(x)}" cy="{self._y(y)}" r="{radius}">'
            f"<title>{escape(tip)}</title></circle>"
        )

    def svg(self, description: str) -> str:
        """Return the chart, with margins that fit its longest labels."""
        left = max(len(f"{tick:.7g}") for tick in self._y.ticks) + 2
        right = len(f"{self._x.ticks[-1]:.7g}") / 2 + 1
        across, up = self._titles
        marks = "\n".join(self._parts)
        return (
            f'<figure><div class="up">{up}</div><div style="padding:0 {right}ch 0 {left}ch">'
            f'<svg role="img" aria-label="{escape(description)}">{marks}</svg>'
            f'<div class="across">{across}</div></div></figure>'
        )


def legend(title: str, styles: Mapping[str, str]) -> str:
    """Return a line of keys, from each label to the style of its marks."""
    keys = (
        f'<span class="key"><i class="{style}"></i>{escape(label)}</span>'
        for label, style in styles.items()
    )
    return f'<p class="legend">{escape(title)} {" ".join(keys)}</p>'


def heat_map(titles: Sequence[str], correlations: np.ndarray, description: str) -> str:
    """Return a square table of correlations, each cell shaded by its size and coloured by sign."""

    def cell(s: int, t: int) -> str:
        r = correlations[s, t]
        style = f"{'negative' * bool(r < 0)} {'strong' * bool(abs(r) > 0.7)}"
        figure = "1" if s == t else f"{r:z.2f}".replace("0.", ".")
        tip = escape(f"{titles[s]} and {titles[t]}: {r:z.3f}")
        return f'<td class="{style}" style="--size:{abs(r):.0%}" title="{tip}">{figure}</td>'

    places = range(len(titles))
    head = "".join(f"<th>{t + 1}</th>" for t in places)
    rows = (f"<tr><th>{s + 1}</th>{''.join(cell(s, t) for t in places)}</tr>\n" for s in places)
    return (
        f'<div class="heat" style="--cells:{len(titles) + 1}">'
        f'<table aria-label="{escape(description)}"><tr><th></th>{head}</tr>{"".join(rows)}</table>'
        "</div>"
    )
