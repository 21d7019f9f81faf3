"""The page and its text. Each function escapes the text that it takes, and returns HTML."""

import html
from collections.abc import Iterable, Sequence
from importlib import resources

from sparsecert import __version__
from sparsecert.messages._wording import printable


def escape(text: object) -> str:
    """Return text that a page shows as it is."""
    return html.escape(printable(text))


def paragraph(text: str, style: str = "") -> str:
    """Return a paragraph. The style "soft" is for an aside, and "claim" draws a box."""
    return f'<p class="{style}">{escape(text)}</p>'


def details(summary: str, *parts: str) -> str:
    """Return parts that stay hidden until the reader opens ``summary``."""
    return f"<details><summary>{escape(summary)}</summary>{''.join(parts)}</details>"


def section(name: str, title: str, *parts: str, folded: str = "") -> str:
    """Return a section. Given a line as ``folded``, it shows only that until it is opened."""
    heading, body = f"<h2>{escape(title)}</h2>", "\n".join(parts)
    if folded:
        body = f"<details><summary>{heading} {escape(folded)}</summary>{body}</details>"
    return f'<section id="{name}">{"" if folded else heading}\n{body}</section>'


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[str | float]],
    align: str,
    rows_shown: int | None = None,
) -> str:
    """Return a table of text. A float, from -1 to 1, is drawn as a bar.

    ``align`` holds "<" or ">" for each column, or "±" for bars that start in the middle. A table
    that is much longer than ``rows_shown`` folds the other rows away.
    """
    rows = list(rows)
    if rows_shown is not None and len(rows) > 1.5 * rows_shown:
        rest = table(header, rows[rows_shown:], align)
        more = details(f"{len(rows) - rows_shown:,} more rows", rest)
        return table(header, rows[:rows_shown], align) + more

    def cell(tag: str, content: str | float, side: str) -> str:
        if isinstance(content, str):
            return f'<{tag} class="{"number" * (side == ">")}">{escape(content)}</{tag}>'
        origin = 50 if side == "±" else 0
        width = (100 - origin) * abs(content)
        place = f"margin-left:{origin - width * (content < 0):.1f}%;width:{width:.1f}%"
        return (
            f'<td class="bar"><div class="{"negative" * (content < 0)}" style="{place}"></div></td>'
        )

    def line(tag: str, row: Sequence[str | float]) -> str:
        return f"<tr>{''.join(cell(tag, *pair) for pair in zip(row, align, strict=True))}</tr>\n"

    body = "".join(line("td", row) for row in rows)
    head = line("th", header)
    return f'<div class="wide"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'


def render(title: str, source: str, sections: Iterable[str], notes: Sequence[str]) -> str:
    """Return the page. ``source`` says what was analysed, and ``notes`` how its file was read."""
    title = escape(title)
    style = (resources.files(__package__) / "page.css").read_text(encoding="utf-8")
    overview = paragraph(f"From {source}. Made by sparsecert {__version__}.", "soft")
    summary, *others = sections
    if notes:  # They come early, since one may be the reason to distrust the rest.
        others.insert(0, section("notes", "How the file was read", *map(paragraph, notes)))
    body = "\n".join([f"<h1>{title}</h1>", overview, summary, *others])
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}</style>
</head>
<body><main>
{body}
</main></body>
</html>
"""
