"""The steps of the pca command."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from sparsecert.cli import _options as flags
from sparsecert.cli._cluster import placed
from sparsecert.cli._options import read_option, word
from sparsecert.cli._output import write_samples, write_table
from sparsecert.cli._samples import FileSamples
from sparsecert.cli._terminal import kept_warnings, note, print_json, say
from sparsecert.cli.commands.pca._analysis import Analysis
from sparsecert.cli.commands.pca._dominance import note_dominance
from sparsecert.cli.commands.pca._flags import Model, PCAOutput, Trust
from sparsecert.cli.commands.pca._json import to_json
from sparsecert.cli.commands.pca._source import column_values, read_data
from sparsecert.cli.commands.pca._text import print_analysis
from sparsecert.cli.files import MISSING_RULES
from sparsecert.inputs._checks import check_choice, check_count
from sparsecert.models._writing import whole_file

if TYPE_CHECKING:
    from sparsecert.pca import Component, ComponentProblem

# Tuning: the most time for the report's curve of variance against k.
_PATH_SECONDS = 10.0


def pca(
    file: Annotated[Path, typer.Argument(help="Samples in rows, variables in columns.")],
    *,
    model: Model,
    trust: Trust,
    output: PCAOutput,
    limits: flags.GapLimits,
    scheduler: flags.Scheduler = None,
    reading: flags.ReadingFlags,
    missing: Annotated[
        str,
        read_option(
            "error (the default), drop-rows, drop-columns, mean, median or pairwise.", "RULE"
        ),
    ] = "error",
) -> None:
    """Find sparse principal components, and prove how good they are."""
    rule = check_choice(word(missing), "missing", MISSING_RULES)
    _check_together(model, trust, output, {"--missing": rule != "error", "--scheduler": scheduler})
    output.check(file)
    chosen: dict[str, Any] = {"include": model.include, "exclude": model.exclude}
    settings = reading.checked(samples=not model.precomputed, missing=rule, **chosen)
    data = read_data(file, settings, output.color)
    color = (data.title(output.color), column_values(data, output.color)) if output.color else None
    options = model.keywords(data) | limits.keywords() | {"n_best": trust.next_best + 1}
    options["missing"] = "error" if rule.startswith("drop") else rule  # Those gaps are gone.
    with placed(data.values, scheduler) as X:
        data, problem = _prepare(data, X, **options)
        with kept_warnings() as cautions:
            analysis = _analyse(data, problem, model, trust, output)
    analysis = replace(analysis, color=color, cautions=tuple(cautions))
    _write_files(analysis, output, options)
    if output.as_json:
        for line in (*str(analysis.validation or "").splitlines(), *cautions):
            note(line)
        print_json(to_json(analysis))
    else:
        say(f"{file.name}: {analysis.overview()}")
        print_analysis(analysis)


def _check_together(
    model: Model, trust: Trust, output: PCAOutput, sample_flags: dict[str, Any]
) -> None:
    """Refuse flags that do not fit together. ``sample_flags`` are others that need samples."""
    check_count(model.n_components, "n_components")
    if trust.tried and not model.validated:
        raise ValueError("--candidates are for cross-validation; add -k auto.")
    needs_samples: dict[str, Any] = {"-k auto": model.validated, "--resample": trust.resample}
    needs_samples |= {"--scores": output.scores, "--color": output.color, **sample_flags}
    for flag, given in needs_samples.items():
        if given and model.precomputed:
            raise ValueError(f"{flag} needs samples, and --precomputed gives none; leave one out.")
    if output.color is not None and output.report is None:
        note("--color shows in the report; add --report FILE.html to see it.")


def _prepare(data: FileSamples, X: Any, **options: Any) -> tuple[FileSamples, "ComponentProblem"]:
    """Pass over the data, and note what that shows about it."""
    from sparsecert.pca import prepare

    with kept_warnings() as remarks:
        problem = prepare(X, names=tuple(data.names) if data.names else None, **options)
    for remark in remarks:
        data = data.noting(remark)
    return note_dominance(data, problem), problem


def _analyse(
    data: FileSamples, problem: "ComponentProblem", model: Model, trust: Trust, output: PCAOutput
) -> Analysis:
    """Do all the searching within one time limit, of which the components get the most."""
    from sparsecert.pca import count_selections, cross_validate, fit_components

    n, sizes, deflation = model.n_components, model.sizes, word(model.deflation)
    with_path = output.report is not None
    draws: dict[str, Any] = {"random_state": trust.seed, "deflation": deflation}
    cv = selection = None
    if model.validated:
        rule = word(trust.rule)
        cv = cross_validate(problem, n, trust.tried, cv=trust.folds, rule=rule, share=0.4, **draws)
        sizes = cv.n_nonzero
    share = 0.5 if trust.resample else 0.85 if with_path else 1.0
    compare = not output.as_json or n > 1 or with_path
    found = fit_components(problem, n, sizes, deflation=deflation, share=share, compare_pca=compare)
    if trust.resample:
        sizes = [len(component.support) for component in found.components]
        draws |= {"n_resamples": trust.resample, "reference": found.loadings}
        selection = count_selections(problem, sizes, n, share=0.7 if with_path else 1.0, **draws)
    tried = [] if cv is None else cv.candidates.tolist()
    path = _path(problem, found.components[0], tried) if with_path else None
    scored = (output.scores or with_path) and not model.precomputed
    scores = found.transform(data.values) if scored else None
    return Analysis(data, problem, found, cv, selection, path, scores)


def _path(problem: "ComponentProblem", first: "Component", sizes: list[int]) -> "list[Component]":
    """Return the first component at its own size, at ``sizes``, and at some around them."""
    from sparsecert.pca import fit_path

    budget = problem.budget.share(seconds=_PATH_SECONDS)
    brief = replace(problem, objective=replace(problem.objective, n_best=1), budget=budget)
    k, around = len(first.support), problem.sizes()
    if k > max(around):
        spread = np.linspace(0, 1.25 * k, 11).clip(problem.smallest_size, problem.n_available)
        around = spread.round().astype(int).tolist()
    others = fit_path(brief, {*around, *sizes} - {k})
    return sorted([first, *others], key=lambda component: len(component.support))


def _write_files(analysis: Analysis, output: PCAOutput, options: dict[str, Any]) -> None:
    from sparsecert.pca._saved import save_components

    data, found = analysis.data, analysis.found
    if output.save is not None:
        save_components(output.save, found, options, data.training())
    titles = [f"PC{t + 1}" for t in range(len(found.components))]
    if output.loadings is not None:
        rows = ([data.name(j), *found.loadings[:, j].tolist()] for j in found.used_variables())
        write_table(output.loadings, ["variable", *titles], rows)
    if output.scores is not None and analysis.scores is not None:
        write_samples(output.scores, data, titles, analysis.scores)
    if output.report is not None:
        from sparsecert.cli.commands.pca._page import render_report

        with whole_file(output.report) as handle:
            handle.write(render_report(analysis).encode())
