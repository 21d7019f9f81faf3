"""``sparsecert pca``."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from sparsecert._checks import check_choice
from sparsecert.cli import _options as flags
from sparsecert.cli._analysis import Analysis, print_analysis, to_json
from sparsecert.cli._cluster import placed
from sparsecert.cli._options import LIMITS, OUTPUT, READING, option, word
from sparsecert.cli._output import check_outputs, whole_file, write_table
from sparsecert.cli._report import render_report
from sparsecert.cli._terminal import errors_in_flags, note, on_terminal, print_json, say
from sparsecert.cli.files import (
    MISSING_RULES,
    FileMatrix,
    find_missing,
    find_variables,
    listing,
    load,
    settle_missing,
)

_CHOOSING = "Choosing and trusting"
_PATH_SECONDS = 10.0


def _variables(help: str) -> Any:
    return option(help=f"{help}, by name or position from 0.", metavar="NAME,...")


def _file(help: str, metavar: str = "FILE.csv") -> Any:
    return option(help=help, panel=OUTPUT, metavar=metavar)


def _count(help: str) -> Any:
    return option(help=help, panel=_CHOOSING, metavar="N", min=0)


def pca(
    file: Annotated[Path, typer.Argument(help="Samples in rows, variables in columns.")],
    k: Annotated[
        str | None,
        option(
            "-k",
            help="Variables in a component: one count, one for each (5,4,3), or auto to "
            "cross-validate. By default 10.",
            metavar="K|auto",
        ),
    ] = None,
    components: Annotated[
        int | None, option(help="How many components; by default 1.", metavar="N")
    ] = None,
    precomputed: Annotated[
        bool, option("--precomputed", help="The file is a covariance or correlation matrix.")
    ] = False,
    scale: Annotated[bool, option("--scale", help="Standardise the variables.")] = False,
    center: Annotated[bool, option(help="Subtract the means.", show_default=True)] = True,
    deflation: Annotated[
        str, option(help="projection (the default), or disjoint supports.", metavar="NAME")
    ] = "projection",
    objective: Annotated[
        str, option(help="variance (the default) or regression.", metavar="NAME")
    ] = "variance",
    solver: Annotated[
        str,
        option(
            help="branch-and-bound (the default), or outer-approximation for regression.",
            metavar="NAME",
        ),
    ] = "branch_and_bound",
    ridge: Annotated[float, option(help="The regression's ridge penalty.", metavar="X")] = 0.0,
    include: Annotated[list[str] | None, _variables("Variables that must be chosen")] = None,
    exclude: Annotated[list[str] | None, _variables("Variables that must not be")] = None,
    non_negative: Annotated[
        bool, option("--non-negative", help="Allow no negative loading.")
    ] = False,
    candidates: Annotated[
        str | None, option(help="The counts that -k auto tries.", panel=_CHOOSING, metavar="K,...")
    ] = None,
    folds: Annotated[int, _count("The folds of -k auto; by default 5.")] = 5,
    next_best: Annotated[int, _count("List the N next-best supports.")] = 0,
    resample: Annotated[int, _count("Count each variable's choices in N random halves.")] = 0,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
    report: Annotated[Path | None, _file("Write a self-contained page.", "FILE.html")] = None,
    loadings: Annotated[Path | None, _file("Write the chosen variables' loadings.")] = None,
    scores: Annotated[Path | None, _file("Write the samples' scores.")] = None,
    time_limit: flags.TimeLimit = 60.0,
    node_limit: flags.NodeLimit = None,
    gap_tol: Annotated[
        float,
        option(help="The gap that counts as optimal; by default 1e-6.", panel=LIMITS, metavar="X"),
    ] = 1e-6,
    threads: flags.Threads = None,
    memory_limit: flags.MemoryLimit = None,
    scheduler: flags.Scheduler = None,
    transpose: flags.Transpose = False,
    missing: Annotated[
        str,
        option(
            help="error (the default), drop-rows, drop-columns, mean or median.",
            panel=READING,
            metavar="RULE",
        ),
    ] = "error",
    sep: flags.Sep = None,
    decimal: flags.DecimalMark = None,
    encoding: flags.Encoding = None,
    header: flags.Header = None,
    key: flags.Key = None,
    ignore: flags.Ignore = None,
    keep: flags.Keep = None,
    keep_totals: flags.KeepTotals = False,
    na: flags.Na = None,
) -> None:
    """Find sparse principal components, and prove how good they are."""
    sizes = None if k is None or word(k) == "auto" else _counts(k, "-k")
    validate = k is not None and sizes is None
    if candidates is not None and not validate:
        raise ValueError("--candidates are for cross-validation; add -k auto.")
    tried = None if candidates is None else _counts(candidates, "--candidates")
    n_components = len(sizes or [None]) if components is None else components
    rule = check_choice(word(missing), "--missing", MISSING_RULES)
    needs_samples: dict[str, Any] = {
        "-k auto": validate,
        "--resample": resample,
        "--scores": scores,
    }
    needs_samples |= {"--missing": rule != "error", "--scheduler": scheduler}
    if precomputed and (flag := next((f for f, given in needs_samples.items() if given), None)):
        raise ValueError(f"{flag} needs samples, and --precomputed gives none; leave one out.")
    check_outputs({"--report": report, "--loadings": loadings, "--scores": scores}, [file])
    reading = flags.reading_from(
        *(sep, decimal, encoding, header, key),
        ignore=ignore,
        keep=keep,
        keep_totals=keep_totals or precomputed,
        na=na,
        samples=not precomputed,
        usual_keys=("covariance", "cov") if precomputed else ("X", "data"),
    )
    data = _check_data(load(file, reading, transpose), precomputed, rule)
    options = {
        "precomputed": precomputed,
        "center": center,
        "scale": scale,
        "objective": word(objective),
        "solver": word(solver),
        "ridge": ridge,
        "include": find_variables(include, data, "--include"),
        "exclude": find_variables(exclude, data, "--exclude"),
        "positive": non_negative,
        "n_best": next_best + 1,
        "memory_limit": memory_limit,
        "gap_tol": gap_tol,
        "time_limit": time_limit,
        "node_limit": node_limit,
        "n_threads": threads,
        "progress": on_terminal(),
    }
    with placed(data.values, scheduler) as X, errors_in_flags():
        analysis = _analyse(
            data,
            X,
            options,
            n_components,
            sizes[0] if sizes and len(sizes) == 1 else sizes,
            deflation=word(deflation),
            validation={"candidates": tried, "cv": folds} if validate else None,
            n_resamples=resample,
            seed=seed,
            with_pca=not as_json or n_components > 1 or report is not None,
            with_path=report is not None,
            with_scores=bool(scores or report) and not precomputed,
        )
    _write_files(analysis, report, loadings, scores)
    if as_json:
        if analysis.validation is not None:
            for line in str(analysis.validation).splitlines():
                note(line)
        print_json(to_json(analysis))
    else:
        say(f"{file.name}: {analysis.overview()}")
        print_analysis(analysis)


def _counts(text: str, flag: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        auto = ", or auto" * (flag == "-k")
        raise ValueError(f"{flag} {text} is not a count; pass 5, or 5,4,3{auto}.") from None


def _check_data(data: FileMatrix, precomputed: bool, rule: str) -> FileMatrix:
    """Settle missing values, and catch a covariance that is taken for samples or the reverse."""
    n, p = data.values.shape
    if data.values.dtype.kind == "c":
        raise ValueError(f"{data.path}: it holds complex numbers; sparse PCA needs real ones.")
    if precomputed:
        if n != p:
            raise ValueError(
                f"{data.path}: --precomputed needs a square matrix, and it has {n} rows and {p} "
                f"columns of numbers; leave the flag out for samples. {' '.join(data.notes)}"
            )
        find_missing(data, "a covariance needs every entry, in both triangles")
        return data if data.names else replace(data, names=data.labels)
    if n == p > 2 and isinstance(data.values, np.ndarray):
        corner = data.values[:100, :100]
        if np.allclose(corner, corner.T, atol=0) and (corner.diagonal() > 0).all():
            data = data.noting("the table is symmetric; if it is a covariance, pass --precomputed.")
    return settle_missing(data, rule)


def _analyse(
    data: FileMatrix,
    X: Any,
    options: dict[str, Any],
    n_components: int,
    sizes: int | list[int] | None,
    *,
    deflation: str,
    validation: dict[str, Any] | None,
    n_resamples: int,
    seed: int,
    with_pca: bool,
    with_path: bool,
    with_scores: bool,
) -> Analysis:
    """Do all the searching within one time limit, of which the components get the most."""
    from sparsecert import pca as library

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Constant columns")  # Said below, with their names.
        problem = library.prepare(X, **options)
    if len(constant := np.flatnonzero(problem.covariance.constant)):
        names = listing(map(data.name, constant.tolist()))
        data = data.noting(f"constant variables cannot be scaled, and are never chosen: {names}.")
    draws: dict[str, Any] = {"random_state": seed, "deflation": deflation}
    cv = selection = path = None
    if validation is not None:
        cv = library.cross_validate(problem, n_components, **validation, **draws, share=0.4)
        sizes = cv.n_nonzero
    share = 0.5 if n_resamples else 0.85 if with_path else 1.0
    found = library.fit_components(
        problem, n_components, sizes, deflation=deflation, share=share, compare_pca=with_pca
    )
    if n_resamples:
        selection = library.count_selections(
            problem,
            [len(component.support) for component in found.components],
            n_components,
            n_resamples=n_resamples,
            share=0.7 if with_path else 1.0,
            **draws,
        )
    if with_path:
        first = found.components[0]
        others = {*problem.sizes(), *([] if cv is None else cv.candidates.tolist())}
        brief = replace(
            problem,
            objective=replace(problem.objective, n_best=1),
            budget=problem.budget.share(seconds=_PATH_SECONDS),
        )
        path = [first, *library.fit_path(brief, others - {len(first.support)})]
        path.sort(key=lambda component: len(component.support))
    scores = found.transform(data.values) if with_scores else None
    return Analysis(data, problem, found, cv, selection, path, scores)


def _write_files(
    analysis: Analysis, report: Path | None, loadings: Path | None, scores: Path | None
) -> None:
    data, found = analysis.data, analysis.found
    titles = [f"PC{t + 1}" for t in range(len(found.components))]
    if loadings is not None:
        rows = ([data.name(j), *found.loadings[:, j].tolist()] for j in found.used_variables())
        write_table(loadings, ["variable", *titles], rows)
    if scores is not None and analysis.scores is not None:
        pairs = zip(data.labels or data.rows.tolist(), analysis.scores.tolist(), strict=True)
        corner = "sample" if data.labels else "column" if data.transposed else "row"
        write_table(scores, [corner, *titles], ([label, *values] for label, values in pairs))
    if report is not None:
        with whole_file(report) as handle:
            handle.write(render_report(analysis).encode())
