"""Charts as inline SVG, so that the report needs no plotting library and no script."""

import math
from collections.abc import Sequence

import numpy as np

from sparsecert.cli.report.page import escape

_WIDTH, _HEIGHT = 720, 360
_LEFT, _RIGHT, _TOP, _BOTTOM = 78, 18, 14, 48


class _Axis:
    """Maps a range of values, widened to round ticks, onto pixels."""

    def __init__(self, values: Sequence[float], start: float, end: float, whole: bool) -> None:
        low, high = float(np.min(values)), float(np.max(values))
        span = high - low if high - low > 1e-6 * abs(high) else abs(high) or 1.0
        power = 10.0 ** math.floor(math.log10(span / 5))
        step = next(power * factor for factor in (1, 2, 5, 10) if span <= 8 * power * factor)
        step = max(step, 1) if whole else step
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        self.ticks = [i * step for i in range(first, last + 1)]
        self._start, self._length = start, end - start

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self._start + self._length * float(share), 1)


class Chart:
    """Axes that span ``xs`` and ``ys``, on which marks are drawn in data units."""

    def __init__(
        self, xs: Sequence[float], ys: Sequence[float], x_title: str, y_title: str, *, counts: bool
    ) -> None:
        floor, right = _HEIGHT - _BOTTOM, _WIDTH - _RIGHT
        self._x, self._y = _Axis(xs, _LEFT, right, counts), _Axis(ys, floor, _TOP, False)
        self._parts = [
            f'<text x="{(_LEFT + right) / 2}" y="{_HEIGHT - 6}">{escape(x_title)}</text>',
            f'<text transform="translate(14 {(_TOP + floor) / 2}) rotate(-90)">'
            f"{escape(y_title)}</text>",
        ]
        for tick in self._x.ticks:
            x = self._x(tick)
            self._parts.append(
                f'<path class="grid" d="M{x} {_TOP}V{floor}"/>'
                f'<text x="{x}" y="{floor + 18}">{tick:.7g}</text>'
            )
        for tick in self._y.ticks:
            y = self._y(tick)
            self._parts.append(
                f'<path class="grid" d="M{_LEFT} {y}H{right}"/>'
                f'<text class="end" x="{_LEFT - 8}" y="{y + 4}">{tick:.7g}</text>'
            )

    def line(self, xs: Sequence[float], ys: Sequence[float], style: str) -> None:
        points = " ".join(f"{self._x(x)},{self._y(y)}" for x, y in zip(xs, ys, strict=True))
        self._parts.append(f'<polyline class="{style}" points="{points}"/>')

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
        frame = f'viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(description)}"'
        return f'<div class="wide"><svg {frame}>' + "\n".join(self._parts) + "</svg></div>"
