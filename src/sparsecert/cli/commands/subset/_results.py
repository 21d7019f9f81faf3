"""The result of the subset command: for a terminal, for a program, and as a page."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert.cli._fits import (
    print_validation,
    runners_up_json,
    validation_json,
    validation_section,
    variables_json,
)
from sparsecert.cli._terminal import certificate_json, certificate_text, print_table, say
from sparsecert.cli.commands.subset._analysis import NEXT_BEST_HEADER, PATH_HEADER, SubsetAnalysis
from sparsecert.cli.report.charts import Chart
from sparsecert.cli.report.page import paragraph, render, section, table

if TYPE_CHECKING:
    from sparsecert.subset import Subset

# Tuning: the most samples and targets that the page plots, and the rows that a long table shows.
_MOST_POINTS, _MOST_TARGETS, _ROWS_SHOWN = 2000, 4, 20
_CAVEAT = (
    "A certificate is about these numbers. It does not say that new samples would give the same "
    "variables, that they cause the target, or that no other choice comes close. R2 is measured on "
    "the samples that chose the variables, so expect less on new ones."
)


def print_analysis(analysis: SubsetAnalysis) -> None:
    """Print how the size was chosen, or a line for each size; and then one fit in full."""
    fit = analysis.featured
    say(f"{analysis.source.data.path.name}: {analysis.overview()}")
    if analysis.validation is not None:
        print_validation(analysis.validation)
    if len(analysis.fits) > 1:
        say()
        lines = zip(analysis.path_rows(), map(analysis.variables, analysis.fits), strict=True)
        print_table((*PATH_HEADER, "variables"), ([*row, names] for row, names in lines), ">>>>><<")
    say()
    say(f"Best subset: {analysis.heading(fit)}", bold=True)
    print_table(*analysis.coefficients(fit))
    say(f"Certificate: {certificate_text(fit.certificate, 'residual')}")
    say(analysis.claim(fit))
    if fit.runners_up:
        print_table(NEXT_BEST_HEADER, analysis.next_best(fit), ">><<")
        say(analysis.unlisted(fit))
    for caution in analysis.cautions:
        say()
        say(caution, bold=True)


def to_json(analysis: SubsetAnalysis) -> dict[str, Any]:
    """Return each fit, with ``coef`` aligned to ``support``."""
    data = analysis.source.data
    fits = [
        {
            **variables_json(data, fit.support),
            "coef": fit.coef[fit.support].tolist(),
            "intercept": np.asarray(fit.intercept).tolist(),
            "certificate": certificate_json(fit.certificate),
            "r2": fit.r2,
            "bic": fit.bic if math.isfinite(fit.bic) else None,
            **runners_up_json(data, fit),
        }
        for fit in analysis.fits
    ]
    document: dict[str, Any] = {"fits": fits}
    if len(analysis.source.targets) > 1:
        document["targets"] = analysis.source.targets
    if analysis.validation is not None:
        document["cross_validation"] = validation_json(analysis.validation)
    return document


def render_report(analysis: SubsetAnalysis) -> str:
    """Return the page."""
    data, featured = analysis.source.data, analysis.featured
    others = [fit for fit in analysis.fits if fit is not featured]
    sections = [_fit(analysis, featured), section("errors", "Errors", *_errors(analysis))]
    if others:
        sections += [_path(analysis), *(_fit(analysis, fit) for fit in others)]
    if analysis.validation is not None:
        sections.append(validation_section(analysis.validation))
    sections.append(section("proved", "What was not proved", paragraph(_CAVEAT)))
    return render(f"Best subsets of {data.path.name}", analysis.overview(), sections, data.notes)


def _fit(analysis: SubsetAnalysis, fit: "Subset") -> str:
    is_featured, k = fit is analysis.featured, len(fit.support)
    parts = [
        paragraph(analysis.heading(fit) + "."),
        table(*analysis.coefficients(fit), _ROWS_SHOWN),
        paragraph(analysis.claim(fit), f"claim {fit.certificate.status}"),
        paragraph(f"Certificate: {certificate_text(fit.certificate, 'residual')}", "soft"),
        *(paragraph(caution, "claim") for caution in analysis.cautions if is_featured),
    ]
    if fit.runners_up:
        parts.append(table(NEXT_BEST_HEADER, analysis.next_best(fit), ">><<", _ROWS_SHOWN))
        parts.append(paragraph(analysis.unlisted(fit), "soft"))
    folded = "" if is_featured else analysis.variables(fit)
    return section(f"size-{k}", f"Best subset of {k}", *parts, folded=folded)


def _errors(analysis: SubsetAnalysis) -> Iterator[str]:
    """Plot each sample's error against its prediction."""
    data, y, targets, _ = analysis.source
    fit, n = analysis.featured, len(y)
    shown = np.unique(np.linspace(0, n - 1, min(n, _MOST_POINTS)).astype(int))
    predicted = fit.predict(data.values[shown]).reshape(len(shown), -1)
    errors = y[shown].reshape(predicted.shape) - predicted
    text = "Each point is a sample. A curve or a funnel is something that the fit leaves out."
    text += f" {len(shown):,} of the {n:,} are shown, evenly spaced." * (len(shown) < n)
    text += f" So are the first {_MOST_TARGETS} targets only." * (len(targets) > _MOST_TARGETS)
    yield paragraph(text + " These are the real parts." * np.iscomplexobj(errors))
    for t, target in enumerate(targets[:_MOST_TARGETS]):
        xs, ys = predicted[:, t].real.tolist(), errors[:, t].real.tolist()
        chart = Chart(xs, [0, *ys], f"predicted {target}", "observed less predicted", counts=False)
        chart.level(0)
        for i, across, up in zip(shown.tolist(), xs, ys, strict=True):
            label = data.labels[i] if data.labels else f"sample {i + 1}"
            chart.point(across, up, label, "sample g0", 4 if n < 500 else 2.5)
        yield chart.svg(f"Errors in {target} against its predictions")


def _path(analysis: SubsetAnalysis) -> str:
    """Plot the residual at each size, with a line down to the bound where there is a gap."""
    fits = sorted(analysis.fits, key=lambda fit: len(fit.support))
    sizes, values = [len(fit.support) for fit in fits], [fit.residual for fit in fits]
    bounds = [fit.certificate.bound for fit in fits]
    chart = Chart(sizes, values + bounds, "variables, k", "residual", counts=True)
    chart.line(sizes, values, "curve")
    chart.point(len(analysis.featured.support), analysis.featured.residual, "", "chosen", 8)
    for k, fit in zip(sizes, fits, strict=True):
        status = fit.certificate.status
        if status != "optimal":
            chart.line([k, k], [fit.residual, fit.certificate.bound], "range")
        chart.point(k, fit.residual, f"k = {k}: {status}", "open" * (status != "optimal"))
    text = "The ring marks the least BIC. A filled point is proved optimal."
    if any(fit.certificate.status != "optimal" for fit in fits):
        text += " An open point is the best that was found; the line below it reaches its bound."
    title = "Residual against k"
    grid = table(PATH_HEADER, analysis.path_rows(), ">>>>><", _ROWS_SHOWN)
    return section("path", title, paragraph(text), chart.svg(title), grid)
