"""The page, its sections, and their paragraphs and tables."""

import html
from collections.abc import Iterable, Sequence
from importlib import resources
from pathlib import Path

from sparsecert import __version__
from sparsecert.cli._terminal import Part, Styled, TextTable
from sparsecert.messages._wording import printable
from sparsecert.models._writing import whole_file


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
