"""The page, its sections, and their paragraphs, tables and charts.

Charts are inline SVG, so that the report needs no plotting library and no script. Their marks are
placed in percentages of the frame, so a chart fits any width and its text keeps its size.
"""

import html
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from sparsecert import __version__
from sparsecert.cli._terminal import Part, Styled, TextTable
from sparsecert.messages._wording import printable
from sparsecert.models._writing import whole_file

# Tuning: the most steps between ticks whose labels fit on a phone, and a logarithmic axis's reach.
_MOST_STEPS = 6
_MOST_DECADES = 5
_MOST_POINTS = 3000  # Tuning: the most samples in a plot, which keeps the page small.
Numbers = Sequence[float] | np.ndarray


class Html(str):
    """Markup, in which the users' text is escaped already. Any other string is a paragraph."""


def escape(text: object) -> str:
    """Return text that a page shows as it is."""
    return html.escape(printable(text))


def _markup(*parts: Part) -> str:
    """Return the parts as HTML. The style "soft" is for an aside, and "claim" draws a box."""
    lines = []
    for part in parts:
        if isinstance(part, TextTable):
            lines.append(_table(part))
        elif isinstance(part, Styled):
            lines.append(f'<p class="{part.style}">{escape(part.text)}</p>')
        else:
            lines.append(part if isinstance(part, Html) else f"<p>{escape(part)}</p>")
    return "\n".join(lines)


def details(summary: str, *parts: Part) -> Html:
    """Return parts that stay hidden until the reader opens ``summary``."""
    return Html(f"<details><summary>{escape(summary)}</summary>{_markup(*parts)}</details>")


def section(name: str, title: str, *parts: Part, folded: str = "") -> Html:
    """Return a section. Given a line as ``folded``, it shows only that until it is opened."""
    heading, body = f"<h2>{escape(title)}</h2>", _markup(*parts)
    if folded:
        body = f"<details><summary>{heading} {escape(folded)}</summary>{body}</details>"
    return Html(f'<section id="{name}">{"" if folded else heading}\n{body}</section>')


def _table(table: TextTable) -> str:
    def line(tag: str, row: Sequence[object], end: str) -> str:
        styles = ("number" * (side == ">") for side in table.align)
        cells = zip(styles, map(escape, row), strict=True)
        return "<tr>" + "".join(f'<{tag} class="{s}">{x}</{tag}>' for s, x in cells) + end + "</tr>"

    def bar(size: float) -> str:
        origin, style = 50 * table.signed, "negative" * (size < 0)
        width = (100 - origin) * abs(size)
        place = f"margin-left:{origin - width * (size < 0):.1f}%;width:{width:.1f}%"
        return f'<td class="bar"><div class="{style}" style="{place}"></div></td>'

    def grid(body: list[str]) -> Html:
        head, rows = line("th", table.header, "<th></th>" * bool(table.bars)), "\n".join(body)
        content = f"<thead>{head}</thead><tbody>{rows}</tbody>"
        return Html(f'<div class="wide"><table>{content}</table></div>')

    ends = list(map(bar, table.bars)) or [""] * len(table.rows)
    lines = [line("td", row, end) for row, end in zip(table.rows, ends, strict=True)]
    if len(lines) <= 1.5 * table.rows_shown:
        return grid(lines)
    n = int(table.rows_shown)
    return grid(lines[:n]) + details(f"{len(lines) - n:,} more rows", grid(lines[n:]))


def write_page(
    path: Path, title: str, source: str, sections: Iterable[Html], notes: Sequence[str]
) -> None:
    """Write a report. ``source`` says what was analysed, and ``notes`` how its file was read."""
    title = escape(title)
    style = (resources.files(__package__) / "page.css").read_text(encoding="utf-8")
    overview = Styled(f"From {source}. Made by sparsecert {__version__}.", "soft")
    summary, *others = sections
    if notes:  # They come early, since one may be the reason to distrust the rest.
        others.insert(0, section("notes", "How the file was read", *notes))
    page = f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}</style>
</head>
<body><main>
<h1>{title}</h1>
{_markup(overview, summary, *others)}
</main></body>
</html>
"""
    with whole_file(path) as handle:
        handle.write(page.encode())


def _round_ticks(values: Numbers, whole: bool) -> list[float]:
    """Return ticks that span the values, 1, 2 or 5 times a power of ten apart."""
    low, high = float(np.min(values)), float(np.max(values))
    span = high - low if high - low > 1e-6 * abs(high) else abs(high) or 1.0
    power = 10.0 ** math.floor(math.log10(span / _MOST_STEPS))
    step = next(power * factor for factor in (1, 2, 5, 10) if span <= _MOST_STEPS * power * factor)
    step = max(step, 1) if whole else step
    first = math.floor(low / step)
    return [i * step for i in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _decades(values: Numbers) -> list[float]:
    """Return powers of ten that span the values, but for any that are far below the largest."""
    last = math.ceil(math.log10(max(values)))
    first = math.floor(math.log10(max(min(values), 10.0 ** (last - _MOST_DECADES))))
    return [10.0**power for power in range(min(first, last - 1), last + 1)]


class Chart:
    """Axes that span ``xs`` and ``ys``, on which marks are drawn in data units.

    With ``counts`` the horizontal ticks are whole, and with ``log`` the vertical axis is
    logarithmic. A mark's ``style`` holds classes of the style sheet.
    """

    def __init__(
        self,
        xs: Numbers,
        ys: Numbers,
        across: str,
        up: str,
        *,
        counts: bool = False,
        log: bool = False,
    ) -> None:
        self._titles, self._warp = (escape(across), escape(up)), math.log if log else float
        self._xs = _round_ticks(xs, counts)
        self._ys = _decades(ys) if log else _round_ticks(ys, False)
        self._parts: list[str] = []
        for tick, x in zip(self._xs, map(self._x, self._xs), strict=True):
            label = f'<text x="{x}" y="100%" dy="20">{tick:.7g}</text>'
            self._parts.append(f'<line class="grid" x1="{x}" x2="{x}" y2="100%"/>{label}')
        for tick, y in zip(self._ys, map(self._y, self._ys), strict=True):
            label = f'<text class="end" y="{y}" dx="-10" dy="4">{tick:.7g}</text>'
            self._parts.append(f'<line class="grid" y1="{y}" y2="{y}" x2="100%"/>{label}')

    def _x(self, value: float) -> str:
        return f"{(value - self._xs[0]) / (self._xs[-1] - self._xs[0]):.2%}"

    def _y(self, value: float) -> str:
        """Return the distance from the top. A value below the range goes to its edge."""
        low, high, place = map(self._warp, (self._ys[0], self._ys[-1], max(value, self._ys[0])))
        return f"{(high - place) / (high - low):.2%}"

    def line(self, xs: Numbers, ys: Numbers, style: str) -> None:
        """Join the points in order."""
        places = zip(map(self._x, xs), map(self._y, ys), strict=True)
        for (x1, y1), (x2, y2) in itertools.pairwise(places):
            self._parts.append(f'<line class="{style}" x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}"/>')

    def level(self, y: float) -> None:
        """Draw a dashed line across the chart."""
        self.line([self._xs[0], self._xs[-1]], [y, y], "level")

    def point(self, x: float, y: float, tip: str, style: str, radius: float = 4) -> None:
        """Draw a point, which shows ``tip`` under the pointer."""
        self._parts.append(
            f'<circle class="{style}" cx="{self._x(x)}" cy="{self._y(y)}" r="{radius}">'
            f"<title>{escape(tip)}</title></circle>"
        )

    def samples(self, xs: np.ndarray, ys: np.ndarray, tips: list[str], styles: list[str]) -> None:
        """Draw a point for each sample, or for a random part of many."""
        for i in shown_samples(len(tips))[0]:
            self.point(xs[i], ys[i], tips[i], f"sample {styles[i]}", 4 if len(tips) < 500 else 2.5)

    def path(self, sizes: Numbers, values: Numbers, bounds: Numbers, fits: Any, ring: Any) -> str:
        """Draw each fit's value against its size, ring one, and return what the marks mean."""
        self.line(sizes, values, "curve")
        for k, value, bound, fit in zip(sizes, values, bounds, fits, strict=True):
            status = fit.certificate.status
            if status != "optimal":
                self.line([k, k], [value, bound], "range")
            if fit is ring:
                self.point(k, value, "", "chosen", 8)
            self.point(k, value, f"k = {k}: {value:.4g}, {status}", "open" * (status != "optimal"))
        text = "A filled point is proved optimal for its objective."
        if any(fit.certificate.status != "optimal" for fit in fits):
            text += " An open point is the best that was found; any line from it reaches its bound."
        return text

    def svg(self, description: str) -> Html:
        """Return the chart, with margins that fit its longest labels."""
        left = max(len(f"{tick:.7g}") for tick in self._ys) + 2
        right = len(f"{self._xs[-1]:.7g}") / 2 + 1
        (across, up), marks = self._titles, "\n".join(self._parts)
        return Html(
            f'<figure><div class="up">{up}</div><div style="padding:0 {right}ch 0 {left}ch">'
            f'<svg role="img" aria-label="{escape(description)}">{marks}</svg>'
            f'<div class="across">{across}</div></div></figure>'
        )


def shown_samples(n: int) -> tuple[np.ndarray, str]:
    """Return the samples that a chart draws, and the sentences that say so."""
    text = "Each point is a sample. Point at one to see its label."
    text += f" A random {_MOST_POINTS:,} of the {n:,} are shown." * (n > _MOST_POINTS)
    return np.sort(np.random.default_rng(0).choice(n, min(n, _MOST_POINTS), replace=False)), text


def legend(title: str, styles: Mapping[str, str]) -> Html:
    """Return a line of keys, from each label to the style of its marks."""
    keys = (f'<span class="key"><i class="{s}"></i>{escape(x)}</span>' for x, s in styles.items())
    return Html(f'<p class="legend">{escape(title)} {" ".join(keys)}</p>')


def heat_map(titles: Sequence[str], correlations: np.ndarray, description: str) -> Html:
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
    head = f'<table aria-label="{escape(description)}"><tr><th></th>{head}</tr>'
    style = f"--cells:{len(titles) + 1}"
    return Html(f'<div class="heat" style="{style}">{head}{"".join(rows)}</table></div>')
