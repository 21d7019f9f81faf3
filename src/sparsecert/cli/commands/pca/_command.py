"""The flags of the pca command, and its steps."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from sparsecert._checks import check_choice
from sparsecert._inputs import is_sparse
from sparsecert._wording import listing
from sparsecert.cli import _options as flags
from sparsecert.cli._cluster import placed
from sparsecert.cli._options import counts, option, output_option, read_option, switch, word
from sparsecert.cli._output import whole_file, write_table
from sparsecert.cli._terminal import note, print_json, say
from sparsecert.cli.commands.pca._analysis import Analysis, print_analysis, to_json
from sparsecert.cli.commands.pca._page import render_report
from sparsecert.cli.files import (
    MISSING_RULES,
    FileMatrix,
    find_missing,
    find_variables,
    load,
    note_dominance,
    settle_missing,
)

if TYPE_CHECKING:
    from sparsecert.pca import Component, ComponentProblem

# Tuning: the most time for the report's curve of variance against k.
_PATH_SECONDS = 10.0
_trust_option = partial(option, panel="Choosing and trusting")
_Names = list[str] | None


@dataclass(frozen=True)
class Model:
    """The components that are wanted."""

    k: Annotated[
        str | None,
        option(
            "Variables a component: a count (by default 10), one for each (5,4,3), or auto.",
            "K|auto",
            "-k",
        ),
    ] = None
    components: Annotated[int | None, option("How many components; by default 1.", "N")] = None
    precomputed: Annotated[bool, switch("--precomputed", "The file is a covariance.")] = False
    scale: Annotated[bool, switch("--scale", "Standardise the variables.")] = False
    center: Annotated[bool, option("Subtract the means.", show_default=True)] = True
    deflation: Annotated[str, option("projection (the default) or disjoint.", "NAME")] = (
        "projection"
    )
    objective: Annotated[str, option("variance (the default) or regression.", "NAME")] = "variance"
    solver: Annotated[
        str,
        option("branch-and-bound (the default), or outer-approximation for regression.", "NAME"),
    ] = "branch_and_bound"
    ridge: Annotated[float, option("The regression's ridge penalty.", "X")] = 0.0
    include: Annotated[
        _Names, option("Variables to choose, by name or position from 0.", "NAME,...")
    ] = None
    exclude: Annotated[_Names, option("Variables that must not be chosen.", "NAME,...")] = None
    positive: Annotated[bool, switch("--non-negative", "Allow no negative loading.")] = False

    @property
    def validated(self) -> bool:
        return word(self.k or "") == "auto"

    @property
    def sizes(self) -> list[int] | None:
        return None if self.k is None or self.validated else counts(self.k, "-k")

    def keywords(self, data: FileMatrix) -> dict[str, Any]:
        """Return the arguments of the library that do not depend on the sizes."""
        plain = ("precomputed", "center", "scale", "ridge", "positive")
        return {name: getattr(self, name) for name in plain} | {
            "objective": word(self.objective),
            "solver": word(self.solver),
            "include": find_variables(self.include, data, "--include"),
            "exclude": find_variables(self.exclude, data, "--exclude"),
        }


@dataclass(frozen=True)
class Trust:
    """How to choose k, and what to find out about the choice of variables."""

    candidates: Annotated[str | None, _trust_option("What -k auto tries.", "K,...")] = None
    folds: Annotated[int, _trust_option("The folds of -k auto; by default 5.", "N", min=0)] = 5
    next_best: Annotated[int, _trust_option("List the N next-best supports.", "N", min=0)] = 0
    resample: Annotated[int, _trust_option("Count the choices in N random halves.", "N", min=0)] = 0
    seed: flags.Seed = 0


@dataclass(frozen=True)
class PCAOutput(flags.FitOutput):
    loadings: Annotated[Path | None, output_option("Write the loadings.", "FILE.csv")] = None
    scores: Annotated[Path | None, output_option("Write the samples' scores.", "FILE.csv")] = None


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
        str, read_option("error (the default), drop-rows, drop-columns, mean or median.", "RULE")
    ] = "error",
) -> None:
    """Find sparse principal components, and prove how good they are."""
    rule = check_choice(word(missing), "missing", MISSING_RULES)
    if trust.candidates is not None and not model.validated:
        raise ValueError("--candidates are for cross-validation; add -k auto.")
    needs_samples = {
        "-k auto": model.validated,
        "--resample": trust.resample,
        "--scores": output.scores,
        "--missing": rule != "error",
        "--scheduler": scheduler,
    }
    for flag, given in needs_samples.items():
        if given and model.precomputed:
            raise ValueError(f"{flag} needs samples, and --precomputed gives none; leave one out.")
    output.check(file)
    data = (
        _read_covariance(file, reading) if model.precomputed else _read_samples(file, reading, rule)
    )
    if data.values.dtype.kind == "c":
        raise ValueError(f"{file}: it holds complex numbers; sparse PCA needs real ones.")
    with placed(data.values, scheduler) as X:
        data, problem = _prepare(
            data, X, **model.keywords(data), **limits.keywords(), n_best=trust.next_best + 1
        )
        analysis = _analyse(data, problem, model, trust, output)
    _write_files(analysis, output)
    if output.as_json:
        for line in str(analysis.validation or "").splitlines():
            note(line)
        print_json(to_json(analysis))
    else:
        say(f"{file.name}: {analysis.overview()}")
        print_analysis(analysis)


def _read_covariance(file: Path, reading: flags.ReadingFlags) -> FileMatrix:
    settings = replace(reading, keep_totals=True).checked(usual_keys=("covariance", "cov"))
    data = load(file, settings, reading.transpose)
    n, p = data.values.shape
    if n != p:
        raise ValueError(
            f"{file}: --precomputed needs a square matrix, and it has {n} rows and {p} "
            f"columns of numbers; leave the flag out for samples. {' '.join(data.notes)}"
        )
    find_missing(data, "a covariance needs every entry, in both triangles")
    return data if data.names else replace(data, names=data.labels)


def _read_samples(file: Path, reading: flags.ReadingFlags, missing: str) -> FileMatrix:
    data = load(file, reading.checked(samples=True, usual_keys=("X", "data")), reading.transpose)
    n, p = data.values.shape
    if n == p > 2 and not is_sparse(data.values):
        corner = data.values[:100, :100]
        if np.allclose(corner, corner.T, atol=0) and (corner.diagonal() > 0).all():
            data = data.noting("the table is symmetric; if it is a covariance, pass --precomputed.")
    return settle_missing(data, missing)


def _prepare(data: FileMatrix, X: Any, **options: Any) -> tuple[FileMatrix, "ComponentProblem"]:
    from sparsecert.pca import prepare

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Constant columns")  # Said below, with their names.
        problem = prepare(X, **options)
    if len(constant := np.flatnonzero(problem.covariance.constant)):
        names = listing(map(data.name, constant.tolist()))
        data = data.noting(f"constant variables cannot be scaled, and are never chosen: {names}.")
    return note_dominance(data, problem.covariance), problem


def _analyse(
    data: FileMatrix, problem: "ComponentProblem", model: Model, trust: Trust, output: PCAOutput
) -> Analysis:
    """Do all the searching within one time limit, of which the components get the most."""
    from sparsecert.pca import count_selections, cross_validate, fit_components

    asked, deflation, with_path = model.sizes, word(model.deflation), output.report is not None
    n = len(asked or [None]) if model.components is None else model.components
    sizes = asked[0] if asked and len(asked) == 1 else asked
    draws: dict[str, Any] = {"random_state": trust.seed, "deflation": deflation}
    cv = selection = None
    if model.validated:
        tried = None if trust.candidates is None else counts(trust.candidates, "--candidates")
        cv = cross_validate(problem, n, tried, cv=trust.folds, share=0.4, **draws)
        sizes = cv.n_nonzero
    share = 0.5 if trust.resample else 0.85 if with_path else 1.0
    compare = not output.as_json or n > 1 or with_path
    found = fit_components(problem, n, sizes, deflation=deflation, share=share, compare_pca=compare)
    if trust.resample:
        sizes = [len(component.support) for component in found.components]
        share = 0.7 if with_path else 1.0
        selection = count_selections(
            problem, sizes, n, n_resamples=trust.resample, share=share, **draws
        )
    tried = [] if cv is None else cv.candidates.tolist()
    path = _path(problem, found.components[0], tried) if with_path else None
    scored = (output.scores or with_path) and not model.precomputed
    scores = found.transform(data.values) if scored else None
    return Analysis(data, problem, found, cv, selection, path, scores)


def _path(problem: "ComponentProblem", first: "Component", sizes: list[int]) -> "list[Component]":
    """Return the first component at the usual sizes, at ``sizes`` and at its own."""
    from sparsecert.pca import fit_path

    budget = problem.budget.share(seconds=_PATH_SECONDS)
    brief = replace(problem, objective=replace(problem.objective, n_best=1), budget=budget)
    others = fit_path(brief, {*problem.sizes(), *sizes} - {len(first.support)})
    return sorted([first, *others], key=lambda component: len(component.support))


def _write_files(analysis: Analysis, output: PCAOutput) -> None:
    data, found = analysis.data, analysis.found
    titles = [f"PC{t + 1}" for t in range(len(found.components))]
    if output.loadings is not None:
        rows = ([data.name(j), *found.loadings[:, j].tolist()] for j in found.used_variables())
        write_table(output.loadings, ["variable", *titles], rows)
    if output.scores is not None and analysis.scores is not None:
        pairs = zip(data.labels or data.rows.tolist(), analysis.scores.tolist(), strict=True)
        corner = "sample" if data.labels else "column" if data.transposed else "row"
        write_table(output.scores, [corner, *titles], ([label, *values] for label, values in pairs))
    if output.report is not None:
        with whole_file(output.report) as handle:
            handle.write(render_report(analysis).encode())
