"""The report of the pca command."""

from collections.abc import Iterable

import numpy as np

from sparsecert.cli._terminal import percent, rounded
from sparsecert.cli.commands.pca._analysis import (
    NEXT_BEST_HEADER,
    NO_JOINT_OPTIMUM,
    VALIDATION_HEADER,
    Analysis,
)
from sparsecert.cli.report.charts import Chart
from sparsecert.cli.report.page import escape, paragraph, render, section, table

_MOST_POINTS = 3000
_MOST_GROUPS = 6


def _summary(analysis: Analysis) -> str:
    found = analysis.found
    shares = (found.explained_variance_ratio, found.explained_variance_ratio.cumsum())
    rows = [
        [
            f"PC{t + 1}",
            str(len(component.support)),
            *(percent(share[t]) for share in (*shares, found.pca_variance_ratio.cumsum())),
            "proved optimal"
            if component.certificate.status == "optimal"
            else f"gap {rounded(100 * component.certificate.gap, 2, up=True)}%",
        ]
        for t, component in enumerate(found.components)
    ]
    header = ("component", "variables", "explains", "so far", "ordinary PCA, so far", "certificate")
    return section(
        "summary",
        "Summary",
        paragraph(analysis.against_pca()),
        table(header, rows, "<>>>><"),
        paragraph(
            "A component is a weighted sum of a few variables, and the weights are its loadings. "
            "Variance that two components share is counted once.",
            "soft",
        ),
    )


def _component(analysis: Analysis, t: int) -> str:
    component, loadings = analysis.found.components[t], analysis.loadings(t)
    rows = [(name, f"{weight:+.4f}", weight / abs(loadings[0][1])) for name, weight in loadings]
    parts = [
        paragraph(analysis.heading(t) + "."),
        table(("variable" if analysis.data.names else "position", "loading", ""), rows, "<>±"),
        paragraph(analysis.claim(t), f"claim {component.certificate.status}"),
        paragraph(f"Certificate: {analysis.certificate(t)}", "soft"),
    ]
    if component.runners_up:
        parts.append(table(NEXT_BEST_HEADER, analysis.next_best(t), ">><<"))
        parts.append(paragraph(analysis.unlisted(t), "soft"))
    return section(f"component-{t + 1}", f"Component {t + 1}", *parts)


def _scores(analysis: Analysis) -> str:
    """Plot the components in pairs, or a single one against the order of the samples."""
    scores, labels = analysis.scores, analysis.data.labels
    if scores is None:
        return section("scores", "Scores", paragraph("A covariance has no samples to score."))
    n, n_components = scores.shape
    shown = np.arange(n)
    text = "Each point is a sample. Point at one to see its label."
    if n > _MOST_POINTS:
        shown = np.sort(np.random.default_rng(0).choice(n, _MOST_POINTS, replace=False))
        text += f" A random {_MOST_POINTS:,} of the {n:,} are shown."
    parts = [paragraph(text)]
    kinds = list(dict.fromkeys(labels or ()))
    groups = {kind: g for g, kind in enumerate(kinds) if 1 < len(kinds) <= min(_MOST_GROUPS, n / 2)}
    if groups:
        keys = (f'<span class="key g{g}">● {escape(kind)}</span>' for kind, g in groups.items())
        parts.append(f"<p>{' '.join(keys)}</p>")
    for second in range(1, n_components + 1, 2):
        up = min(second, n_components - 1)
        xs, ys = scores[shown, up - 1] if up else shown + 1, scores[shown, up]
        titles = f"PC{up}" if up else "sample", f"PC{up + 1}"
        chart = Chart(xs.tolist(), ys.tolist(), *titles, counts=not up)
        for i, x, y in zip(shown.tolist(), xs.tolist(), ys.tolist(), strict=True):
            label = labels[i] if labels else f"sample {i + 1}"
            chart.point(x, y, label, f"sample g{groups.get(label, 0)}", 4 if n < 500 else 2.5)
        parts.append(chart.svg(f"Scores: {titles[1]} against {titles[0]}"))
    return section("scores", "Scores", *parts)


def _path(analysis: Analysis) -> str:
    path, total = analysis.path or [], analysis.problem.covariance.trace
    unit = 100 / total if total > 0 else 0.0
    sizes = [len(component.support) for component in path]
    shares = [component.variance * unit for component in path]
    ordinary = 100 * float(analysis.found.pca_variance_ratio[0])
    titles = "variables in the first component, k", "% of the total variance"
    bounds = [  # No component beats ordinary PCA, so a higher bound says nothing more.
        min(c.certificate.bound * unit, ordinary)
        if c.certificate.objective == "variance"
        else share
        for c, share in zip(path, shares, strict=True)
    ]
    in_view = ordinary <= 3 * max(bounds)  # A line far above would flatten the curve.
    chart = Chart([0, *sizes], [0, ordinary * in_view, *bounds], *titles, counts=True)
    if in_view:
        chart.level(ordinary)
    chart.line(sizes, shares, "curve")
    for k, share, bound, component in zip(sizes, shares, bounds, path, strict=True):
        certificate = component.certificate
        proved = certificate.status == "optimal"
        if not proved:
            chart.line([k, k], [share, bound], "range")
        if component is analysis.found.components[0]:
            chart.point(k, share, "", "chosen", 8)
        chart.point(
            k,
            share,
            f"k = {k}: {percent(share / 100)}, {certificate.status}",
            "open" * (not proved),
        )
    text = (
        "What the first component explains at each size; the ring marks the size chosen. Ordinary "
        f"PCA's first component explains {percent(ordinary / 100)}{' (dashed line)' * in_view}. "
        "A filled point is proved optimal for its objective."
    )
    if any(component.certificate.status != "optimal" for component in path):
        text += " An open point is the best that was found; any line above it reaches its bound."
    title = "Variance against k"
    return section("path", title, paragraph(text), chart.svg(title))


def _extras(analysis: Analysis) -> Iterable[str]:
    if analysis.validation is not None:
        text = (
            "Components were fitted on part of the samples and scored on the rest. The choice is "
            "the least k within one standard error of the best score."
        )
        grid = table(VALIDATION_HEADER, analysis.validation_rows(), ">>><")
        yield section("validation", "How k was chosen", paragraph(text), grid)
    if analysis.selection is not None:
        rows = [(name, f"{share:.0%}", share) for name, share in analysis.frequencies()]
        grid = table(("variable", "chosen", ""), rows, "<><")
        yield section("stability", "Stability", paragraph(analysis.resampling() + "."), grid)


def _meaning(analysis: Analysis) -> str:
    texts = [
        "The box under each component holds a statement about every possible choice of variables. "
        "It was proved by a search that rules out choices in groups, and it allows for rounding.",
        "A certificate is about these numbers. It does not say that new samples would give the "
        "same variables, or that no other choice comes close.",
    ]
    if len(analysis.found.components) > 1:
        texts.append(NO_JOINT_OPTIMUM)
    if analysis.problem.objective.name == "regression":
        texts.append(
            "The variables were chosen by regression gain: how well they explain each other. "
            "The certificates are about that gain, not about the variance."
        )
    return section("proved", "What was proved, and what was not", *map(paragraph, texts))


def render_report(analysis: Analysis) -> str:
    """Return the page."""
    sections = [
        _summary(analysis),
        *(_component(analysis, t) for t in range(len(analysis.found.components))),
        _scores(analysis),
        _path(analysis),
        *_extras(analysis),
        _meaning(analysis),
    ]
    title = f"Sparse principal components of {analysis.data.path.name}"
    return render(title, analysis.overview(), sections, analysis.data.notes)
