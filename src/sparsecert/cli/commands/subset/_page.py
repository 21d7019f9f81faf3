"""The report of the subset command."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sparsecert.cli._terminal import Part
from sparsecert.cli.commands._fitting import validation
from sparsecert.cli.commands.subset._analysis import SubsetAnalysis
from sparsecert.cli.report.page import Chart, Html, section, shown_samples, write_page
from sparsecert.subset._results import Subset
from sparsecert.subset._validation import SubsetValidation

_MOST_TARGETS = 4  # Tuning: the most targets whose errors the page plots.
# Tuning: the most corners of the ROC curve, and the calibration's most groups and their least size.
_MOST_CORNERS, _MOST_GROUPS, _LEAST_GROUP = 300, 10, 15
_CAVEAT = (
    "A certificate is about these numbers. It does not say that new samples would give the same "
    "variables, that they cause the target, or that no other choice comes close. A fit's R2 and "
    "deviance are measured on the samples that chose the variables, so expect worse on new ones. "
    "There are no p-values, because the usual ones do not hold after selection; --resample gives "
    "intervals that allow for it."
)


def write_report(path: Path, analysis: SubsetAnalysis) -> None:
    """Write the page."""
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
        sections.append(section("validation", "How k was chosen", *validation(analysis.validation)))
    sections.append(section("proved", "What was not proved", _CAVEAT))
    write_page(path, f"Best subsets of {data.path.name}", analysis.overview(), sections, data.notes)


def _fit(analysis: SubsetAnalysis, fit: Subset) -> Html:
    parts = f"With {analysis.heading(fit)}.", *analysis.describe(fit)
    folded = "" if fit is analysis.featured else analysis.variables(fit)
    return section(f"size-{fit.size}", f"Best subset of {fit.size}", *parts, folded=folded)


def _errors(analysis: SubsetAnalysis) -> Iterator[Part]:
    """Plot each sample's error against its prediction."""
    y, targets = analysis.problem.design.y, analysis.targets
    predicted = analysis.fitted.reshape(len(y), -1)
    errors, (shown, text) = y.reshape(predicted.shape) - predicted, shown_samples(len(y))
    text += " A curve or a funnel is something that the fit leaves out."
    text += f" Only the first {_MOST_TARGETS} targets are shown." * (len(targets) > _MOST_TARGETS)
    yield text + " These are the real parts." * np.iscomplexobj(errors)
    tips = analysis.data.labels or [f"sample {i + 1}" for i in range(len(y))]
    for t, target in enumerate(targets[:_MOST_TARGETS]):
        xs, ys = predicted[:, t].real, errors[:, t].real
        chart = Chart(xs[shown], [0, *ys[shown]], f"predicted {target}", "observed less predicted")
        chart.level(0)
        chart.samples(xs, ys, tips, ["g0"] * len(y))
        yield chart.svg(f"Errors in {target} against its predictions")


def _held_out(
    analysis: SubsetAnalysis, means: np.ndarray, scores: SubsetValidation
) -> Iterator[Part]:
    """Show the deviance, the ROC curve and the calibration of the held-out predictions."""
    design = analysis.problem.design
    weights = np.ones(len(means)) if design.weights is None else design.weights
    known = np.isfinite(means) & (weights > 0)
    y, means, weights = design.y[known], means[known], weights[known]
    yield (
        f"Each of {scores.scores.size} folds was predicted from variables that were chosen and "
        f"fitted without it. The held-out deviance is {scores.mean[0]:.4g} a sample (standard "
        f"error {scores.standard_error[0]:.2g}), against {scores.null_score:.4g} with no variable: "
        f"{scores.r2[0]:z.1%} of it is explained."
    )
    if design.family == "binomial" and np.ptp(y):
        yield from _roc(y, means, weights)
    yield from _calibration(y, means, weights, design.family == "binomial")


def _roc(y: np.ndarray, means: np.ndarray, weights: np.ndarray) -> Iterator[Part]:
    from sklearn.metrics import auc, roc_curve

    false, true, _ = roc_curve(y, means, sample_weight=weights)
    yield (
        f"The area under the ROC curve is {auc(false, true):.3f}. Guessing gives 0.5, along the "
        "dashed line."
    )
    shown = np.unique(np.linspace(0, len(false) - 1, _MOST_CORNERS).astype(int))
    chart = Chart([0, 1], [0, 1], "false positive rate", "true positive rate")
    chart.line([0, 1], [0, 1], "level")
    chart.line(false[shown], true[shown], "curve")
    yield chart.svg("ROC curve of the held-out predictions")


def _calibration(
    y: np.ndarray, means: np.ndarray, weights: np.ndarray, are_classes: bool
) -> Iterator[Part]:
    """Plot what was observed against what was predicted, in groups of similar predictions."""
    n_groups = min(_MOST_GROUPS, max(2, len(y) // _LEAST_GROUP))
    group_of = np.digitize(means, np.quantile(means, np.arange(1, n_groups) / n_groups))
    groups = [group_of == g for g in np.unique(group_of)]
    xs, ys = ([float(np.average(v[g], weights=weights[g])) for g in groups] for v in (means, y))
    ends = [0.0, 1.0 if are_classes else max(*xs, *ys)]
    titles = ("probability", "share") if are_classes else ("mean count",) * 2
    yield (
        "Calibration: each point is a group of samples with similar predictions. On the dashed "
        "line, what was predicted is what was observed."
    )
    chart = Chart(ends, ends, f"predicted {titles[0]}", f"observed {titles[1]}")
    chart.line(ends, ends, "level")
    chart.line(xs, ys, "curve")
    for x, up, group in zip(xs, ys, groups, strict=True):
        chart.point(x, up, f"{group.sum():,} samples: {x:.3g} predicted, {up:.3g} observed", "")
    yield chart.svg("Calibration of the held-out predictions")


def _path(analysis: SubsetAnalysis) -> Html:
    """Plot the loss at each size, with a line down to the bound where there is a gap."""
    fits = sorted(analysis.fits.with_baseline(), key=lambda fit: fit.size)
    sizes, values = [fit.size for fit in fits], [fit.residual for fit in fits]
    bounds = [fit.certificate.bound for fit in fits]
    chart = Chart(sizes, values + bounds, "variables, k", analysis.loss, counts=True)
    text = "The ring marks the least extended BIC. "
    text += chart.path(sizes, values, bounds, fits, analysis.featured)
    title = f"{analysis.loss.capitalize()} against k"
    # Two tables, so that each fits a phone.
    tables = (("k", analysis.loss, "R2", "gap", "status"), ("k", "EBIC", "BIC", "AIC", "adj. R2"))
    return section("path", title, text, chart.svg(title), *map(analysis.path, tables))
