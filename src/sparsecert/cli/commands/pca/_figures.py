"""The charts in the report of the pca command, each as a section with its explanation."""

from typing import NamedTuple

import numpy as np

from sparsecert.cli._terminal import percent
from sparsecert.cli.commands.pca._analysis import Analysis
from sparsecert.cli.report.charts import Chart, heat_map, legend
from sparsecert.cli.report.page import details, paragraph, section
from sparsecert.plot._groups import are_amounts, find_classes
from sparsecert.plot._variance import needs_log_scale

# Tuning: the most samples in a plot of scores, which keeps the page small.
_MOST_POINTS = 3000
# The style sheet has ten colours for classes, each filled or hollow, and nine for a scale.
_N_COLORS = 10
_N_SHADES = 9


def scree(analysis: Analysis) -> str:
    """Plot each component's share of the variance beside ordinary PCA's."""
    found = analysis.found
    ordinary, adjusted = found.pca_variance_ratio, found.adjusted_variance_ratio
    lines = [
        ("adjusted", adjusted, "g0", 3),
        ("spanned", found.explained_variance_ratio, "g1 hollow", 5),
        ("ordinary PCA", ordinary, "ordinary", 3),
    ]
    log = needs_log_scale(adjusted, ordinary)
    numbers = list(range(1, len(adjusted) + 1))
    heights = [100 * share for _, shares, _, _ in lines for share in shares] + [0] * (not log)
    title = "% of the total variance" + ", on a logarithmic scale" * log
    chart = Chart(numbers, heights, "component", title, counts=True, log=log)
    for label, shares, style, radius in reversed(lines):  # The first is drawn on top.
        chart.line(numbers, (100 * shares).tolist(), f"series {style}")
        for t, share in zip(numbers, shares, strict=True):
            chart.point(t, 100 * share, f"{label}, {t}: {percent(share)}", f"mark {style}", radius)
    keys = legend("", {label: style for label, _, style, _ in lines})
    return section("scree", "Variance by component", keys, chart.svg("Scree plot"))


def correlations(analysis: Analysis) -> str:
    """Show how far the components' scores repeat each other."""
    matrix = analysis.found.score_correlation
    titles = [f"PC{t + 1}" for t in range(len(matrix))]
    text = (
        f"{analysis.strongest_correlation()} Ordinary PCA's scores are uncorrelated, and sparse "
        "ones need not be. Blue is positive, and orange negative."
    )
    title = "Correlations of the scores"
    return section("correlations", title, paragraph(text), heat_map(titles, matrix, title))


class _Coloring(NamedTuple):
    """Each sample's style and what to add to its tip, and the legend."""

    styles: list[str]
    tips: list[str]
    legend: str


def _by_class(title: str, values: np.ndarray) -> _Coloring:
    names, which, rest = find_classes(values, 2 * _N_COLORS)
    styles = [f"g{g % _N_COLORS}{' hollow' * (g >= _N_COLORS)}" for g in range(len(names))]
    keys = dict(zip(names, styles, strict=True)) | ({rest: "unknown"} if rest else {})
    styles, names = [*styles, "unknown"], [*names, rest]  # These are at -1.
    return _Coloring([styles[g] for g in which], [names[g] for g in which], legend(title, keys))


def _by_amount(title: str, values: np.ndarray) -> _Coloring:
    """Shade by rank, so that a few extreme values do not leave all the others alike."""
    known = np.isfinite(values)
    ranked = np.sort(values[known])
    shades = np.where(known, np.searchsorted(ranked, values) * _N_SHADES // len(ranked), -1)
    keys = {}
    for shade in np.unique(shades[known]):
        ends = values[shades == shade].min(), values[shades == shade].max()
        low, high = (f"{end:.{_digits(ranked)}g}" for end in ends)
        keys[low if low == high else f"{low} to {high}"] = f"s{shade}"
    keys |= {} if known.all() else {"missing": "unknown"}
    styles = [f"s{shade}" if shade >= 0 else "unknown" for shade in shades]
    tips = [f"{v:.6g}" if ok else "missing" for v, ok in zip(values, known, strict=True)]
    return _Coloring(styles, tips, legend(title, keys))


def _digits(ranked: np.ndarray) -> int:
    """Return enough digits to tell the shades apart, where the values are large and close."""
    return 4 + max(0, int(np.log10(np.abs(ranked).max() / np.ptp(ranked))))


def _coloring(analysis: Analysis, n: int) -> _Coloring:
    """Colour by the column that was asked for, or else by the labels if a few of them repeat."""
    if analysis.color is not None:
        title, values = analysis.color
        return (_by_amount if are_amounts(values) else _by_class)(f"{title}:", values)
    labels = analysis.data.labels or []
    if 1 < len(set(labels)) <= min(_N_COLORS, n / 2):
        return _by_class("", np.array(labels))._replace(tips=[""] * n)
    return _Coloring(["g0"] * n, [""] * n, "")


def scores(analysis: Analysis) -> str:
    """Plot the components in pairs, or a single one against the order of the samples."""
    if analysis.scores is None:
        return section("scores", "Scores", paragraph("A covariance has no samples to score."))
    n, n_components = analysis.scores.shape
    shown = np.arange(n)
    text = "Each point is a sample. Point at one to see its label."
    if n > _MOST_POINTS:
        shown = np.sort(np.random.default_rng(0).choice(n, _MOST_POINTS, replace=False))
        text += f" A random {_MOST_POINTS:,} of the {n:,} are shown."
    labels = analysis.data.labels or [f"sample {i + 1}" for i in range(n)]
    colors, charts = _coloring(analysis, n), []
    for second in range(1, n_components + 1, 2):
        up = min(second, n_components - 1)
        xs, ys = analysis.scores[shown, up - 1] if up else shown + 1, analysis.scores[shown, up]
        titles = f"PC{up}" if up else "sample", f"PC{up + 1}"
        chart = Chart(xs.tolist(), ys.tolist(), *titles, counts=not up)
        for i, x, y in zip(shown.tolist(), xs.tolist(), ys.tolist(), strict=True):
            tip = f"{labels[i]}: {colors.tips[i]}" if colors.tips[i] else labels[i]
            chart.point(x, y, tip, f"sample {colors.styles[i]}", 4 if n < 500 else 2.5)
        charts.append(chart.svg(f"Scores: {titles[1]} against {titles[0]}"))
    if len(charts) > 2:
        charts[1:] = [details(f"Components 3 to {n_components}", *charts[1:])]
    return section("scores", "Scores", paragraph(text), colors.legend, *charts)


def size_curve(analysis: Analysis) -> str:
    """Plot the first component's variance against its number of variables."""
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
