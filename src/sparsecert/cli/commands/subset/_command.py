"""The steps of the subset command."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from sparsecert.cli import _options as flags
from sparsecert.cli._cluster import placed
from sparsecert.cli._options import read_option, word
from sparsecert.cli._samples import FileSamples, load_samples
from sparsecert.cli._terminal import kept_warnings, note, print_json
from sparsecert.cli.commands.subset._analysis import SubsetAnalysis
from sparsecert.cli.commands.subset._flags import SubsetChoosing, SubsetFlags
from sparsecert.cli.commands.subset._page import render_report
from sparsecert.cli.commands.subset._printing import print_analysis, to_json
from sparsecert.inputs._checks import check_choice
from sparsecert.messages._wording import listing, quoted
from sparsecert.models._writing import whole_file

if TYPE_CHECKING:
    from sparsecert.subset import SubsetProblem

_FILLING_RULES = ("mean", "median")
_MISSING_RULES = ("error", "drop_rows", "drop_columns", *_FILLING_RULES)
_FEW_SAMPLES = 10  # Tuning: in fewer, two distinct amounts are no sign of two classes.
_CLASS_NAME = re.compile(
    r"(?i)target|(.*[\W_])?(label|class|group|cluster|category|(sub)?type|species|diagnosis)"
)


def subset(
    file: Annotated[
        Path, typer.Argument(help="Samples in rows; variables and targets in columns.")
    ],
    *,
    model: SubsetFlags,
    choosing: SubsetChoosing,
    output: flags.FitOutput,
    limits: flags.GapLimits,
    scheduler: flags.Scheduler = None,
    reading: flags.ReadingFlags,
    missing: Annotated[
        str, read_option("error (the default), mean, median, drop-rows or drop-columns.", "RULE")
    ] = "error",
) -> None:
    """Find the few variables that predict a target best, and prove how good they are."""
    rule, sizes = check_choice(word(missing), "missing", _MISSING_RULES), model.sizes()
    if sizes != "auto" and (choosing.tried or word(choosing.rule) != "one_se"):
        raise ValueError("--candidates and --rule are for cross-validation; pass -k auto.")
    if output.save and isinstance(sizes, list) and sum(map(len, sizes)) > 1:
        raise ValueError("--save writes one model; pass one count to -k, or auto or ebic.")
    output.check(file)
    data = load_samples(file, reading.checked(missing=rule, **model.reading()))
    options = model.keywords(data) | limits.keywords() | {"n_best": choosing.next_best + 1}
    options["missing"] = rule if rule in _FILLING_RULES else "error"
    table = data.table()
    if scheduler is not None and table is not data.values:
        raise ValueError("--scheduler takes no factors; drop it, or leave them out with --ignore.")
    with placed(table, scheduler) as X, kept_warnings() as cautions:
        problem = _prepare(data, X, model.family, options)
        analysis = _analyse(data, problem, sizes, choosing, output.report is not None)
    analysis = replace(analysis, cautions=tuple(cautions))
    if output.save is not None:
        from sparsecert.subset._saved import save_subset

        options["fit_intercept"] = problem.design.fit_intercept
        save_subset(output.save, analysis.featured, options, data.training())
    if output.report is not None:
        with whole_file(output.report) as handle:
            handle.write(render_report(analysis).encode())
    if output.as_json:
        for caution in cautions:
            note(caution)
        print_json(to_json(analysis))
    else:
        print_analysis(analysis)


def _prepare(
    data: FileSamples, X: Any, family: str | None, options: dict[str, Any]
) -> "SubsetProblem":
    from sparsecert.subset import prepare

    y, targets = data.targets()
    family = word(family) if family else _family_of(data, y, targets)
    if family == "binomial" and y.dtype.kind == "f" and np.array_equal(y, np.round(y)):
        y = y.astype(np.int64)  # So that the classes are written 0 and 1.
    named: dict[str, Any] = {
        "names": tuple(data.names or ()) or None,
        "target_names": tuple(targets),
    }
    return prepare(X, y, family=family, sample_weight=data.weights(), **named, **options)


def _family_of(data: FileSamples, y: np.ndarray, targets: list[str]) -> str | None:
    """Take 0 and 1 as two classes, and stop at other numbers that may be classes or amounts."""
    if y.ndim > 1 or y.dtype.kind not in "biuf":
        return None
    values = np.unique(y)
    if values.tolist() == [0, 1]:
        return "binomial"
    is_pair = len(values) == 2 and len(y) >= _FEW_SAMPLES
    is_few = 1 < len(values) <= max(2, min(100, len(y) / 2))
    if not (values % 1).any() and (is_pair or (is_few and _CLASS_NAME.fullmatch(targets[0]))):
        as_classes = "--family binomial if they are two classes"
        if len(values) > 2:
            as_classes = "a target of two classes, since more are not supported"
        raise ValueError(
            f"{data.path}: {quoted(targets[0])} holds only {listing(values, 10, '{:g}'.format)}, "
            f"which look like codes for classes; pass --family gaussian if they are amounts, or "
            f"{as_classes}."
        )
    return "gaussian"


def _analyse(
    data: FileSamples,
    problem: "SubsetProblem",
    sizes: list[range] | str,
    choosing: SubsetChoosing,
    for_report: bool,
) -> SubsetAnalysis:
    """Do all the searching within one time limit."""
    from sparsecert import subset

    validation = None
    goals: list[Any] = [sizes]
    if sizes == "auto":
        folds = (choosing.tried, choosing.folds, choosing.seed, word(choosing.rule))
        validation = subset.cross_validate(problem, *folds)
        goals = [validation.n_nonzero]
    elif isinstance(sizes, list):
        goals = [problem.check_size(k) for span in sizes for k in span]
    holds_out = for_report and problem.target.family != "gaussian"
    budget = problem.budget.share(1 - 0.5 * bool(choosing.resample) - 0.2 * holds_out)
    if len(goals) > 1:
        fits = subset.fit_path(problem, goals, budget)
    else:
        fits = subset.SubsetPath([problem.solve(goals[0], budget)])
    analysis = SubsetAnalysis(data, problem, fits, validation)
    goal = goals[0] if len(goals) == 1 else analysis.featured.size
    if holds_out:
        part = problem.budget.share(0.3 if choosing.resample else 1.0)
        n_folds = min(choosing.folds, len(data.rows))
        held_out = subset.predict_held_out(problem, goal, n_folds, choosing.seed, part)
        analysis = replace(analysis, held_out=held_out)
    elif for_report:
        fitted = problem.predict(analysis.featured, np.arange(len(data.rows)))
        analysis = replace(analysis, fitted=fitted)
    if choosing.resample:
        draws = (choosing.resample, choosing.seed, problem.budget)
        selection = subset.bootstrap(problem, goal, analysis.featured, *draws)
        analysis = replace(analysis, selection=selection)
    return analysis
