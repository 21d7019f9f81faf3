"""The report of the subset command."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from sparsecert.cli._fits import validation_section
from sparsecert.cli.commands.subset._analysis import SubsetAnalysis
from sparsecert.cli.report.charts import Chart
from sparsecert.cli.report.page import paragraph, render, section, table

if TYPE_CHECKING:
    from sparsecert.subset import Subset, SubsetValidation

# Tuning: the most samples and targets that the page plots, and the rows that a long table shows.
_MOST_POINTS, _MOST_TARGETS, _ROWS_SHOWN = 2000, 4, 20
# Tuning: the most corners of the ROC curve, and the calibration's most groups and their least size.
_MOST_CORNERS, _MOST_GROUPS, _LEAST_GROUP = 300, 10, 15
_CAVEAT = (
    "A certificate is about these numbers. It does not say that new samples would give the same "
    "variables, that they cause the target, or that no other choice comes close. A fit's R2 and "
    "deviance are measured on the samples that chose the variables, so expect worse on new ones. "
    "There are no p-values, because the usual ones do not hold after selection; --resample gives "
    "intervals that allow for it."
)


def render_report(analysis: SubsetAnalysis) -> str:
    """Return the page."""
    data, featured = analysis.data, analysis.featured
    sections = [_fit(analysis, featured)]
    if analysis.held_out is None:
        sections.append(section("errors", "Errors", *_errors(analysis)))
    else:
        parts = _held_out(analysis, *analysis.held_out)
        sections.append(section("held-out", "On held-out samples", *parts))
    if len(analysis.fits) > 1:
        others = (_fit(analysis, fit) for fit in analysis.fits if fit is not featured)
        sections += [_path(analysis), *others]
    if analysis.validation is not None:
        sections.append(validation_section(analysis.validation))
    sections.append(section("proved", "What was not proved", paragraph(_CAVEAT)))
    return render(f"Best subsets of {data.path.name}", analysis.overview(), sections, data.notes)


def _fit(analysis: SubsetAnalysis, fit: "Subset") -> str:
    is_featured = fit is analysis.featured
    parts = [
        paragraph(f"With {analysis.heading(fit)}."),
        table(*analysis.coefficients(fit), _ROWS_SHOWN),
        paragraph(analysis.claim(fit), f"claim {fit.certificate.status}"),
        paragraph(analysis.certificate(fit), "soft"),
        *(paragraph(remark, "claim") for remark in analysis.remarks(fit)),
    ]
    if is_featured and analysis.selection is not None:
        parts += map(paragraph, analysis.stability(analysis.selection))
    if fit.runners_up:
        parts.append(table(*analysis.next_best(fit), _ROWS_SHOWN))
        parts.append(paragraph(analysis.unlisted(fit), "soft"))
    folded = "" if is_featured else analysis.variables(fit)
    return section(f"size-{fit.size}", f"Best subset of {fit.size}", *parts, folded=folded)


def _errors(analysis: SubsetAnalysis) -> Iterator[str]:
    """Plot each sample's error against its prediction."""
    data, y, targets = analysis.data, analysis.problem.design.y, analysis.targets
    n = len(y)
    shown = np.unique(np.linspace(0, n - 1, min(n, _MOST_POINTS)).astype(int))
    predicted = analysis.fitted[shown].reshape(len(shown), -1)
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


def _held_out(
    analysis: SubsetAnalysis, means: np.ndarray, scores: "SubsetValidation"
) -> Iterator[str]:
    """Show the deviance, the ROC curve and the calibration of the held-out predictions."""
    design = analysis.problem.design
    weights = np.ones(len(means)) if design.weights is None else design.weights
    known = np.isfinite(means) & (weights > 0)
    y, means, weights = design.y[known], means[known], weights[known]
    yield paragraph(
        f"Each of {scores.scores.size} folds was predicted from variables that were chosen and "
        f"fitted without it. The held-out deviance is {scores.mean[0]:.4g} a sample (standard "
        f"error {scores.standard_error[0]:.2g}), against {scores.null_score:.4g} with no variable: "
        f"{scores.r2[0]:z.1%} of it is explained."
    )
    if design.family == "binomial" and np.ptp(y):
        yield from _roc(y, means, weights)
    yield from _calibration(y, means, weights, design.family == "binomial")


def _roc(y: np.ndarray, means: np.ndarray, weights: np.ndarray) -> Iterator[str]:
    from sklearn.metrics import auc, roc_curve

    false, true, _ = roc_curve(y, means, sample_weight=weights)
    yield paragraph(
        f"The area under the ROC curve is {auc(false, true):.3f}. Guessing gives 0.5, along the "
        "dashed line."
    )
    shown = np.unique(np.linspace(0, len(false) - 1, _MOST_CORNERS).astype(int))
    chart = Chart([0, 1], [0, 1], "false positive rate", "true positive rate", counts=False)
    chart.line([0, 1], [0, 1], "level")
    chart.line(false[shown].tolist(), true[shown].tolist(), "curve")
    yield chart.svg("ROC curve of the held-out predictions")


def _calibration(
    y: np.ndarray, means: np.ndarray, weights: np.ndarray, are_classes: bool
) -> Iterator[str]:
    """Plot what was observed against what was predicted, in groups of similar predictions."""
    n_groups = min(_MOST_GROUPS, max(2, len(y) // _LEAST_GROUP))
    group_of = np.digitize(means, np.quantile(means, np.arange(1, n_groups) / n_groups))
    groups = [group_of == g for g in np.unique(group_of)]
    xs, ys = ([float(np.average(v[g], weights=weights[g])) for g in groups] for v in (means, y))
    ends = [0.0, 1.0 if are_classes else max(*xs, *ys)]
    titles = ("probability", "share") if are_classes else ("mean count",) * 2
    yield paragraph(
        "Calibration: each point is a group of samples with similar predictions. On the dashed "
        "line, what was predicted is what was observed."
    )
    chart = Chart(ends, ends, f"predicted {titles[0]}", f"observed {titles[1]}", counts=False)
    chart.line(ends, ends, "level")
    chart.line(xs, ys, "curve")
    for x, up, group in zip(xs, ys, groups, strict=True):
        chart.point(x, up, f"{group.sum():,} samples: {x:.3g} predicted, {up:.3g} observed", "")
    yield chart.svg("Calibration of the held-out predictions")


def _path(analysis: SubsetAnalysis) -> str:
    """Plot the loss at each size, with a line down to the bound where there is a gap."""
    fits = sorted(analysis.fits.with_baseline(), key=lambda fit: fit.size)
    sizes, values = [fit.size for fit in fits], [fit.residual for fit in fits]
    bounds = [fit.certificate.bound for fit in fits]
    chart = Chart(sizes, values + bounds, "variables, k", analysis.loss, counts=True)
    chart.line(sizes, values, "curve")
    chart.point(analysis.featured.size, analysis.featured.residual, "", "chosen", 8)
    for k, fit in zip(sizes, fits, strict=True):
        status = fit.certificate.status
        if status != "optimal":
            chart.line([k, k], [fit.residual, fit.certificate.bound], "range")
        chart.point(k, fit.residual, f"k = {k}: {status}", "open" * (status != "optimal"))
    text = "The ring marks the least extended BIC. A filled point is proved optimal."
    if any(fit.certificate.status != "optimal" for fit in fits):
        text += " An open point is the best that was found; the line below it reaches its bound."
    title, (header, rows, _) = f"{analysis.loss.capitalize()} against k", analysis.path()
    # Two tables, so that each fits a phone.
    grids = (
        table(
            [header[j] for j in part], [[row[j] for j in part] for row in rows], sides, _ROWS_SHOWN
        )
        for part, sides in (((0, 1, 2, 7, 8), ">>>><"), ((0, 4, 5, 6, 3), ">>>>>"))
    )
    return section("path", title, paragraph(text), chart.svg(title), *grids)
