"""The report of the pca command."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sparsecert.cli._terminal import Part, Styled, TextTable
from sparsecert.cli.commands._fitting import validation
from sparsecert.cli.commands.pca._analysis import NO_JOINT_OPTIMUM, Analysis, percent
from sparsecert.cli.report import page
from sparsecert.cli.report.page import Chart, Html, details, legend, section, shown_samples
from sparsecert.messages._wording import listing, rounded
from sparsecert.pca._results import by_magnitude
from sparsecert.pca._several import Decomposition
from sparsecert.plot._shared import are_amounts, find_classes, needs_log_scale

_MOST_OPEN = 4  # Tuning: the most components that are all open at first.
# The style sheet has ten colours for classes, each filled or hollow, and nine for a scale.
_N_COLORS, _N_SHADES = 10, 9
# Each sample's style and its class or amount, and the legend's keys with their styles.
_Coloring = tuple[list[str], list[str], dict[str, str]]


def write_report(path: Path, analysis: Analysis) -> None:
    """Write the page."""
    title = f"Sparse principal components of {analysis.data.path.name}"
    page.write_page(path, title, analysis.overview(), _sections(analysis), analysis.data.notes)


def _sections(analysis: Analysis) -> Iterator[Html]:
    found, n = analysis.found, len(analysis.found.components)
    yield section("summary", "Summary", *_summary(analysis))
    if n > 1:
        yield section("scree", "Variance by component", *_scree(found))
        text = (
            f"{analysis.strongest_correlation()} Ordinary PCA's scores are uncorrelated, and "
            "sparse ones need not be. Blue is positive, and orange negative."
        )
        title = "Correlations of the scores"
        grid = page.heat_map(found.titles, found.score_correlation, title)
        yield section("correlations", title, text, grid)
    for t, component in enumerate(found.components):
        leaders = listing(by_magnitude(component), 3, analysis.data.name)
        parts = f"{analysis.heading(t)}.", *analysis.component(t)
        folded = leaders if t and n > _MOST_OPEN else ""
        yield section(f"component-{t + 1}", f"Component {t + 1}", *parts, folded=folded)
    yield section("scores", "Scores", *_scores(analysis))
    yield section("path", "Variance against k", *_size_curve(analysis))
    if analysis.validation is not None:
        yield section("validation", "How k was chosen", *validation(analysis.validation))
    if analysis.selection is not None:
        heading, overall, *each = analysis.stability(analysis.selection)
        more = [details("In each component", *each)] if each else []
        yield section("stability", "Stability", heading, overall, *more)
    texts = [
        "The box under each component holds a statement about every possible choice of variables. "
        "It was proved by a search that rules out choices in groups, and it allows for rounding.",
        "A certificate is about these numbers. It does not say that new samples would give the "
        "same variables, or that no other choice comes close.",
    ]
    if n > 1:
        texts.append(NO_JOINT_OPTIMUM)
    if analysis.problem.objective == "regression":
        texts.append(
            "The variables were chosen by regression gain: how well they explain each other. "
            "The certificates are about that gain, not about the variance."
        )
    yield section("proved", "What was proved, and what was not", *texts)


def _summary(analysis: Analysis) -> Iterator[Part]:
    found, several = analysis.found, len(analysis.found.components) > 1
    shares = {"adjusted" if several else "explains": found.adjusted_variance_ratio}
    shares |= {"spanned": found.explained_variance_ratio} if several else {}
    shares |= {"ordinary PCA": found.pca_variance_ratio}
    rows = []
    for t, component in enumerate(found.components):
        gap = f"gap {rounded(100 * component.certificate.gap, 2, up=True)}%"
        proof = "proved optimal" if component.certificate.status == "optimal" else gap
        figures = (percent(share[t]) for share in shares.values())
        rows.append([t + 1, len(component.support), *figures, proof])
    terms = "A component is a weighted sum of k variables, and the weights are its loadings."
    if several:
        rows.append(["all", len(found.used), *(percent(s.sum()) for s in shares.values()), ""])
        terms += (
            " Its adjusted share is the variance of its score that the earlier scores do not "
            "predict. Its spanned share is what it adds to the span of the earlier loadings."
        )
    yield analysis.against_pca()
    yield from (Styled(caution, "claim") for caution in analysis.cautions)
    yield TextTable(("PC", "k", *shares, "proof"), rows, f"<>{'>' * len(shares)}<")
    yield Styled(terms, "soft")


def _scree(found: Decomposition) -> tuple[Html, Html]:
    """Plot each component's share of the variance beside ordinary PCA's."""
    ordinary, adjusted = found.pca_variance_ratio, found.adjusted_variance_ratio
    lines = [
        ("adjusted", adjusted, "g0", 3),
        ("spanned", found.explained_variance_ratio, "g1 hollow", 5),
        ("ordinary PCA", ordinary, "ordinary", 3),
    ]
    log = needs_log_scale(adjusted, ordinary)
    numbers = range(1, len(adjusted) + 1)
    heights = [100 * share for _, shares, _, _ in lines for share in shares] + [0] * (not log)
    title = "% of the total variance" + ", on a logarithmic scale" * log
    chart = Chart(numbers, heights, "component", title, counts=True, log=log)
    for label, shares, style, radius in reversed(lines):  # The first is drawn on top.
        chart.line(numbers, 100 * shares, f"series {style}")
        for t, share in zip(numbers, shares, strict=True):
            chart.point(t, 100 * share, f"{label}, {t}: {percent(share)}", f"mark {style}", radius)
    return legend("", {label: style for label, _, style, _ in lines}), chart.svg("Scree plot")


def _by_class(values: np.ndarray) -> _Coloring:
    names, which, rest = find_classes(values, 2 * _N_COLORS)
    styles = [f"g{g % _N_COLORS}{' hollow' * (g >= _N_COLORS)}" for g in range(len(names))]
    keys = dict(zip(names, styles, strict=True)) | ({rest: "unknown"} if rest else {})
    styles, names = [*styles, "unknown"], [*names, rest]  # These are at -1.
    return [styles[g] for g in which], [names[g] for g in which], keys


def _by_amount(values: np.ndarray) -> _Coloring:
    """Shade by rank, so that a few extreme values do not leave all the others alike."""
    known, keys = np.isfinite(values), {}
    ranked = np.sort(values[known])
    shades = np.where(known, np.searchsorted(ranked, values) * _N_SHADES // len(ranked), -1)
    # Values that are large and close need more digits to tell the shades apart.
    digits = 4 + max(0, int(np.log10(np.abs(ranked).max() / np.ptp(ranked))))
    for shade in np.unique(shades[known]):
        low, high = (f"{end(values[shades == shade]):.{digits}g}" for end in (np.min, np.max))
        keys[low if low == high else f"{low} to {high}"] = f"s{shade}"
    keys |= {} if known.all() else {"missing": "unknown"}
    styles = [f"s{shade}" if shade >= 0 else "unknown" for shade in shades]
    tips = [f"{v:.6g}" if ok else "missing" for v, ok in zip(values, known, strict=True)]
    return styles, tips, keys


def _scores(analysis: Analysis) -> list[Part]:
    """Plot the components in pairs, or a single one against the order of the samples."""
    if analysis.scores is None:
        return ["A covariance has no samples to score."]
    (n, n_components), keys = analysis.scores.shape, []
    styles = ["g0"] * n
    tips = analysis.data.labels or [f"sample {i + 1}" for i in range(n)]
    if analysis.color is not None:
        title, values = analysis.color
        styles, groups, key = _by_amount(values) if are_amounts(values) else _by_class(values)
        tips = [f"{tip}: {group}" for tip, group in zip(tips, groups, strict=True)]
        keys.append(legend(f"{title}:", key))
    elif 1 < len(set(tips)) <= min(_N_COLORS, n / 2):  # A few labels repeat.
        styles, _, key = _by_class(np.array(tips))
        keys.append(legend("", key))
    (shown, text), charts = shown_samples(n), []
    for second in range(1, n_components + 1, 2):
        up = min(second, n_components - 1)
        xs, ys = analysis.scores[:, up - 1] if up else np.arange(1, n + 1), analysis.scores[:, up]
        titles = f"PC{up}" if up else "sample", f"PC{up + 1}"
        chart = Chart(xs[shown], ys[shown], *titles, counts=not up)
        chart.samples(xs, ys, tips, styles)
        charts.append(chart.svg(f"Scores: {titles[1]} against {titles[0]}"))
    if len(charts) > 2:
        charts[1:] = [details(f"Components 3 to {n_components}", *charts[1:])]
    return [text, *keys, *charts]


def _size_curve(analysis: Analysis) -> tuple[str, Html]:
    """Plot the first component's variance against its number of variables."""
    path, total = list(analysis.path), analysis.problem.covariance.trace
    unit = 100 / total if total > 0 else 0.0
    sizes = [len(component.support) for component in path]
    shares = bounds = [component.variance * unit for component in path]
    ordinary = 100 * float(analysis.found.pca_variance_ratio[0])
    if analysis.problem.objective == "variance":  # No component beats ordinary PCA's.
        bounds = [min(component.certificate.bound * unit, ordinary) for component in path]
    in_view = ordinary <= 3 * max(bounds)  # A line far above would flatten the curve.
    titles = "variables in the first component, k", "% of the total variance"
    chart = Chart([0, *sizes], [0, ordinary * in_view, *bounds], *titles, counts=True)
    if in_view:
        chart.level(ordinary)
    text = (
        "What the first component explains at each size; the ring marks the size chosen. Ordinary "
        f"PCA's first component explains {percent(ordinary / 100)}{' (dashed line)' * in_view}. "
    )
    text += chart.path(sizes, shares, bounds, path, analysis.found.components[0])
    return text, chart.svg("Variance against k")
