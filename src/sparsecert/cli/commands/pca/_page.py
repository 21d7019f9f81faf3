"""The report of the pca command."""

from collections.abc import Iterator

from sparsecert.cli._fits import validation_section
from sparsecert.cli._terminal import percent
from sparsecert.cli.commands.pca import _figures as figures
from sparsecert.cli.commands.pca._analysis import (
    MATCHING,
    NEXT_BEST_HEADER,
    NO_JOINT_OPTIMUM,
    Analysis,
)
from sparsecert.cli.report.page import details, paragraph, render, section, table
from sparsecert.messages._wording import listing, rounded

# Tuning: the most components that are all open at first, and the rows that a long table shows.
_MOST_OPEN = 4
_ROWS_SHOWN = 10


def _summary(analysis: Analysis) -> str:
    found, several = analysis.found, len(analysis.found.components) > 1
    shares = {"adjusted" if several else "explains": found.adjusted_variance_ratio}
    shares |= {"spanned": found.explained_variance_ratio} if several else {}
    shares |= {"ordinary PCA": found.pca_variance_ratio}
    rows = [
        [
            str(t + 1),
            str(len(component.support)),
            *(percent(share[t]) for share in shares.values()),
            "proved optimal"
            if component.certificate.status == "optimal"
            else f"gap {rounded(100 * component.certificate.gap, 2, up=True)}%",
        ]
        for t, component in enumerate(found.components)
    ]
    terms = "A component is a weighted sum of k variables, and the weights are its loadings."
    if several:
        totals = (percent(share.sum()) for share in shares.values())
        rows.append(["all", str(len(found.used_variables())), *totals, ""])
        terms += (
            " Its adjusted share is the variance of its score that the earlier scores do not "
            "predict. Its spanned share is what it adds to the span of the earlier loadings."
        )
    return section(
        "summary",
        "Summary",
        paragraph(analysis.against_pca()),
        *(paragraph(caution, "claim") for caution in analysis.cautions),
        table(("PC", "k", *shares, "proof"), rows, f"<>{'>' * len(shares)}<"),
        paragraph(terms, "soft"),
    )


def _component(analysis: Analysis, t: int) -> str:
    component, loadings = analysis.found.components[t], analysis.loadings(t)
    rows = [(name, f"{weight:+.4f}", weight / abs(loadings[0][1])) for name, weight in loadings]
    header = ("variable" if analysis.data.names else "position", "loading", "")
    parts = [
        paragraph(analysis.heading(t) + "."),
        table(header, rows, "<>±", rows_shown=_ROWS_SHOWN),
        paragraph(analysis.claim(t), f"claim {component.certificate.status}"),
        paragraph(f"Certificate: {analysis.certificate(t)}", "soft"),
    ]
    if component.runners_up:
        parts.append(table(NEXT_BEST_HEADER, analysis.next_best(t), ">><<", _ROWS_SHOWN))
        parts.append(paragraph(analysis.unlisted(t), "soft"))
    folded = t > 0 and len(analysis.found.components) > _MOST_OPEN
    leaders = listing((name for name, _ in loadings), 3, str)
    return section(f"component-{t + 1}", f"Component {t + 1}", *parts, folded=leaders * folded)


def _extras(analysis: Analysis) -> Iterator[str]:
    if analysis.validation is not None:
        yield validation_section(analysis.validation)
    if analysis.selection is not None:
        parts = [paragraph(analysis.resampling() + "."), _frequencies(analysis, None)]
        if (n := len(analysis.found.components)) > 1:
            parts.append(paragraph(MATCHING, "soft"))
            parts += [details(f"In component {t + 1}", _frequencies(analysis, t)) for t in range(n)]
        yield section("stability", "Stability", *parts)


def _frequencies(analysis: Analysis, t: int | None) -> str:
    rows = [(name, f"{share:.0%}", share) for name, share in analysis.frequencies(t)]
    return table(("variable", "chosen", ""), rows, "<><", _ROWS_SHOWN)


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
    n = len(analysis.found.components)
    sections = [
        _summary(analysis),
        *((figures.scree(analysis), figures.correlations(analysis)) if n > 1 else ()),
        *(_component(analysis, t) for t in range(n)),
        figures.scores(analysis),
        figures.size_curve(analysis),
        *_extras(analysis),
        _meaning(analysis),
    ]
    title = f"Sparse principal components of {analysis.data.path.name}"
    return render(title, analysis.overview(), sections, analysis.data.notes)
