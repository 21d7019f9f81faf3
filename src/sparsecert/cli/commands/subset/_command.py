"""The steps of the subset command."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sparsecert.cli import _options as flags
from sparsecert.cli._cluster import placed
from sparsecert.cli._options import read_option, word
from sparsecert.cli._terminal import kept_warnings, note, print_json
from sparsecert.cli.commands.subset._analysis import SubsetAnalysis
from sparsecert.cli.commands.subset._flags import Regression
from sparsecert.cli.commands.subset._results import print_analysis, render_report, to_json
from sparsecert.cli.commands.subset._source import Source, read_source
from sparsecert.cli.files import DROPPING_RULES
from sparsecert.inputs._checks import check_choice
from sparsecert.models._writing import whole_file

if TYPE_CHECKING:
    from sparsecert.subset import SubsetProblem


def subset(
    file: Annotated[
        Path, typer.Argument(help="Samples in rows; variables and targets in columns.")
    ],
    *,
    model: Regression,
    choosing: flags.Choosing,
    output: flags.FitOutput,
    limits: flags.GapLimits,
    scheduler: flags.Scheduler = None,
    reading: flags.ReadingFlags,
    missing: Annotated[
        str, read_option("error (the default), drop-rows or drop-columns.", "RULE")
    ] = "error",
) -> None:
    """Find the few variables that predict a target best, and prove how good they are."""
    rule, spans = check_choice(word(missing), "missing", DROPPING_RULES), model.sizes()
    if spans and choosing.tried:
        raise ValueError("--candidates are for cross-validation; pass -k auto.")
    if spans and output.save and sum(map(len, spans)) > 1:
        raise ValueError("--save writes one model; pass one count to -k, or auto.")
    output.check(file)
    source = read_source(file, reading, model, rule)
    options = model.keywords(source.data) | limits.keywords() | {"n_best": choosing.next_best + 1}
    with placed(source.data.values, scheduler) as X, kept_warnings() as cautions:
        analysis = _analyse(source, _prepare(source, X, options), spans, choosing)
    analysis = replace(analysis, cautions=tuple(cautions))
    if output.save is not None:
        from sparsecert.subset._saved import save_subset

        save_subset(output.save, analysis.featured, options)
    if output.report is not None:
        with whole_file(output.report) as handle:
            handle.write(render_report(analysis).encode())
    if output.as_json:
        for caution in cautions:
            note(caution)
        print_json(to_json(analysis))
    else:
        print_analysis(analysis)


def _prepare(source: Source, X: Any, options: dict[str, Any]) -> "SubsetProblem":
    from sparsecert.subset import prepare

    names, targets = tuple(source.data.names or ()) or None, tuple(source.targets)
    return prepare(
        X, source.y, names=names, target_names=targets, sample_weight=source.weights, **options
    )


def _analyse(
    source: Source, problem: "SubsetProblem", spans: list[range] | None, choosing: flags.Choosing
) -> SubsetAnalysis:
    """Do all the searching within one time limit."""
    from sparsecert.subset import cross_validate, fit_path

    validation = None
    if spans is None:
        validation = cross_validate(problem, choosing.tried, choosing.folds, choosing.seed)
        sizes = [validation.n_nonzero]
    else:
        sizes = [problem.check_size(k) for span in spans for k in span]
    return SubsetAnalysis(source, problem, fit_path(problem, sizes, problem.budget), validation)
