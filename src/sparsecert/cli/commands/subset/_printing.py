"""The result of the subset command, for a terminal and for a program."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert.cli._fits import (
    Json,
    print_validation,
    runners_up_json,
    validation_json,
    variables_json,
)
from sparsecert.cli._terminal import certificate_json, print_table, say
from sparsecert.cli.commands.subset._analysis import RATIOS, SubsetAnalysis

if TYPE_CHECKING:
    from sparsecert.subset import Subset


def print_analysis(analysis: SubsetAnalysis) -> None:
    """Print how the size was chosen, or a line for each size; and then one fit in full."""
    fit = analysis.featured
    say(f"{analysis.data.path.name}: {analysis.overview()}")
    if analysis.validation is not None:
        print_validation(analysis.validation)
    if len(analysis.fits) > 1:
        say()
        header, rows, align = analysis.path()
        lines = zip(rows, map(analysis.variables, analysis.fits.with_baseline()), strict=True)
        print_table([*header, "variables"], ([*row, names] for row, names in lines), align + "<")
    say()
    say(f"Best subset: {analysis.heading(fit)}", bold=True)
    print_table(*analysis.coefficients(fit))
    say(analysis.certificate(fit))
    say(analysis.claim(fit))
    if fit.runners_up:
        print_table(*analysis.next_best(fit))
        say(analysis.unlisted(fit))
    if analysis.selection is not None:
        say()
        for sentence in analysis.stability(analysis.selection):
            say(sentence)
    for remark in analysis.remarks(fit):
        say()
        say(remark, bold=True)


def to_json(analysis: SubsetAnalysis) -> Json:
    """Return each fit that was asked for and, where there are several, the ``best`` too."""
    data, target = analysis.data, analysis.problem.target
    document: Json = {"family": target.family, "fits": [_fit(analysis, f) for f in analysis.fits]}
    if len(analysis.fits) > 1:
        document["best"] = _fit(analysis, analysis.featured)
    if target.classes:
        document["classes"] = target.classes
    if len(analysis.targets) > 1:
        document["targets"] = analysis.targets
    if analysis.validation is not None:
        document["cross_validation"] = validation_json(analysis.validation)
    if (selection := analysis.selection) is not None:
        chosen = np.argsort(-selection.frequency, kind="stable")
        chosen = chosen[: np.count_nonzero(selection.frequency)]
        counts = ("support_frequency", "n_resamples", "n_proved")
        document["resampling"] = {
            **variables_json(data, chosen),
            "frequency": selection.frequency[chosen].tolist(),
            "interval": _finite(selection.interval[selection.fit.chosen_terms]),
            **{name: getattr(selection, name) for name in counts},
        }
    return document | data.set_aside_json()


def _fit(analysis: SubsetAnalysis, fit: "Subset") -> Json:
    """Return a fit, with ``coef`` aligned to ``terms``. Without factors those are the support."""
    chosen, terms = fit.chosen_terms, analysis.named(fit).terms
    coef, intercept = fit._finite_coefficients()
    figures = ("r2", "adjusted_r2", "aic", "bic", "ebic", "deviance")
    entry = {
        **variables_json(analysis.data, fit.support),
        "terms": [terms[t] for t in chosen],
        "coef": _finite(coef[chosen]),
        "intercept": _finite(intercept),
        "certificate": certificate_json(fit.certificate),
        **{name: _finite(getattr(fit, name)) for name in figures},
        **runners_up_json(analysis.data, fit),
    }
    if ratio := RATIOS.get(fit.family):
        with np.errstate(over="ignore"):
            entry[ratio.replace(" ", "_")] = _finite(np.exp(coef[chosen]))
        entry["separated"] = fit.separated
    if fit.max_nonzero is not None:
        entry["max_nonzero"] = fit.max_nonzero
    return entry


def _finite(values: Any) -> Any:
    """Return numbers as lists, with None in place of any that JSON cannot hold."""
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
