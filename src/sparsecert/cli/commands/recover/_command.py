"""The flags of the recover command, and its steps."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import sparsecert
from sparsecert.cli._cluster import placed
from sparsecert.cli._matrices import FORMATS, MatrixOutput
from sparsecert.cli._options import (
    READING,
    Normalize,
    ReadingFlags,
    Scheduler,
    Threads,
    limit_option,
    option,
    output_option,
    read_option,
    switch,
    word,
)
from sparsecert.cli._terminal import note, on_terminal, print_json
from sparsecert.cli.commands.recover._results import (
    note_early_stops,
    print_recovery,
    signals_json,
)
from sparsecert.cli.files import FileMatrix, Reading, find_missing, load
from sparsecert.inputs._arrays import dense
from sparsecert.inputs._checks import check_choice, check_count
from sparsecert.messages._errors import argument, phrase
from sparsecert.messages._wording import counted

METHODS = ("omp", "simultaneous_omp", "subspace_pursuit", "cosamp", "basis_pursuit", "best_subset")
_METHOD_HELP = f"One of {', '.join(METHODS).replace('_', '-')}; by default omp."


@dataclass(frozen=True)
class Pursuit:
    """The flags that some methods take, under the library's names."""

    n_nonzero: Annotated[
        str | None,
        option(
            "The most non-zeros, or a file of one a signal. With no limit, OMP stops at the noise.",
            "K|FILE",
            "-k",
        ),
    ] = None
    max_residual: Annotated[
        str | None,
        option(
            "The residual norm to reach, or a file of them; auto for basis-pursuit.", "NORM|FILE"
        ),
    ] = None
    blocks: Annotated[
        str | None,
        option(
            "Take atoms in blocks of this size, or by a file of their block numbers.", "SIZE|FILE"
        ),
    ] = None
    positive: Annotated[bool, switch("--non-negative", "Allow no negative coefficient.")] = False
    observed: Annotated[
        bool, switch("--skip-missing", "Fit each signal to the measurements that it has.")
    ] = False
    max_iter: Annotated[int | None, limit_option("The most iterations.", "N")] = None
    gap_tol: Annotated[float | None, limit_option("The relative gap to reach.", "X")] = None
    time_limit: Annotated[
        float | None,
        limit_option("For all the signals; by default none, or 60 for best-subset.", "SECONDS"),
    ] = None
    node_limit: Annotated[int | None, limit_option("The most nodes for best-subset.", "N")] = None

    def keywords(self, name: str, function: Callable[..., Any]) -> dict[str, Any]:
        """Return the arguments that the flags set. Refuse a flag that the method would not use."""
        given = {key: v for key, v in vars(self).items() if v is not None and v is not False}
        # So that one line can try every method.
        if name == "basis_pursuit" and given.pop("n_nonzero", None) is not None:
            note("basis pursuit finds the number of non-zeros itself, so -k is not used.")
        parameters = inspect.signature(function).parameters
        method = f"--method {name.replace('_', '-')}"
        for key in vars(self):
            if key in given and key not in parameters:
                raise ValueError(
                    phrase("{} does not apply to {}; leave it out.", argument(key), method)
                )
            required = key in parameters and parameters[key].default is inspect.Parameter.empty
            if required and key not in given:
                raise ValueError(phrase("{} needs {}; add it.", method, argument(key)))
        for key, kind in (("n_nonzero", int), ("max_residual", float), ("blocks", int)):
            if key in given and (name, given[key]) != ("basis_pursuit", "auto"):
                given[key] = _number_or_file(given[key], key, kind)
        return given


def _number_or_file(text: str, name: str, kind: type) -> Any:
    """Return the number that a flag gives, or the numbers in the file that it names."""
    with suppress(ValueError):
        return kind(text)
    number = "whole number" if kind is int else "number"
    if Path(text).exists():
        listed = load(Path(text), Reading())
        find_missing(listed, "every entry is needed")
        values = dense(listed.values)
        if 1 in values.shape and values.dtype.kind != "c" and (values == values.astype(kind)).all():
            return values.ravel().astype(kind)
    fault = "{} is neither a {} nor a file with one column of them; correct it."
    raise ValueError(phrase(fault, argument(name, text), number))


@dataclass(frozen=True)
class MeasurementFlags:
    """The reading flags that the measurements do not share with the matrix."""

    y_transpose: Annotated[bool, switch("--y-transpose", "--transpose for y.", READING)] = False
    y_header: Annotated[str | None, read_option("--header for y.", "ROW|none")] = None
    y_key: Annotated[str | None, read_option("--key for y.", "NAME", "--y-key", "--y-sheet")] = None
    y_ignore: Annotated[list[str] | None, read_option("--ignore for y.", "COLUMN")] = None

    def load(self, path: Path, shared: ReadingFlags) -> FileMatrix:
        own = replace(shared, header=self.y_header, key=self.y_key, ignore=self.y_ignore)
        own = replace(own, keep=None, ignore_row=None, transpose=self.y_transpose)
        return load(path, own.checked("--y-", usual_keys=["y", "Y", "b"]))


@dataclass(frozen=True)
class RecoveryOutput(MatrixOutput):
    out: Annotated[Path | None, output_option(f"Write the coefficients: {FORMATS}.", "FILE")] = None


def recover(
    matrix: Annotated[Path, typer.Argument(help="A, with m rows and a column for each atom.")],
    measurements: Annotated[Path, typer.Argument(help="y, with a column for each signal.")],
    *,
    method: Annotated[str, option(_METHOD_HELP, "NAME")] = "omp",
    pursuit: Pursuit,
    normalize: Normalize = True,
    n_threads: Threads = None,
    scheduler: Scheduler = None,
    output: RecoveryOutput,
    reading: ReadingFlags,
    y_reading: MeasurementFlags,
) -> None:
    """Recover sparse coefficients x from measurements y = Ax."""
    name = check_choice(word(method), "method", METHODS)
    output.check(matrix, measurements)
    function = _method(name)
    options = pursuit.keywords(name, function)
    options |= {"normalize": normalize, "n_threads": n_threads, "progress": on_terminal()}
    A = load(matrix, reading.checked(usual_keys=["A"]))
    find_missing(A, "the matrix needs every entry")
    y_file = _without_column_numbers(y_reading.load(measurements, reading), A)
    y = _measurements(y_file, A, pursuit.observed)
    if pursuit.observed:
        options["observed"] = ~np.isnan(y)
    if isinstance(size := options.get("blocks"), int):
        options["blocks"] = np.arange(A.values.shape[1]) // check_count(size, "blocks")
    if scheduler is not None and (name != "omp" or y.ndim == 1):
        raise ValueError("--scheduler shares out the signals of a batch for omp; leave it out.")
    with placed(y, scheduler, by_columns=True) as Y:
        answer: Any = function(A.values, Y, **options)
    result, certificates = answer if name == "best_subset" else (answer, [])
    if output.out is not None:
        others = {"residual_norm": result.residual_norm, "stop": result.stop}
        output.write("coef", result.sparse_coef, **others)
    note_early_stops(result, certificates)
    if output.as_json:
        files = {"matrix": A, "measurements": y_file}
        aside = {key: [each.as_json() for each in file.set_aside] for key, file in files.items()}
        print_json({"signals": signals_json(result, certificates), "set_aside": aside})
    else:
        print_recovery(result, A.names, certificates)


def _method(name: str) -> Callable[..., Any]:
    if name != "best_subset":
        return getattr(sparsecert, name)
    from sparsecert.pursuit._best_subset import best_subsets

    return best_subsets


def _without_column_numbers(y: FileMatrix, A: FileMatrix) -> FileMatrix:
    """Set aside a first row of 0, 1, 2, ... if y has one row more than A."""
    n_rows, n_signals = y.values.shape
    if n_rows != A.values.shape[0] + 1 or y.names or (dense(y.values)[0] != range(n_signals)).any():
        return y
    y = y.noting(f"{y.path.name}: took its first row for column numbers, as pandas writes them.")
    return y.without(np.array([0]), "column numbers", variables=False)


def _measurements(y: FileMatrix, A: FileMatrix, skip_missing: bool) -> np.ndarray:
    """Return the measurements as (m,) or (m, signals)."""
    find_missing(y, None if skip_missing else "pass --skip-missing to fit the others")
    values = dense(y.values)
    m, (n_rows, n_signals) = A.values.shape[0], values.shape
    if n_rows == 1 and n_signals == m:
        values = values.T
    elif n_rows != m:
        if n_signals == m:
            remedy = "if each row is a signal, pass --y-transpose"
        elif n_rows == A.values.shape[1]:
            remedy = "if each row of the matrix is an atom, pass --transpose"
        else:
            remedy = "check both for a lost row, or set their headers with --header and --y-header"
        raise ValueError(
            f"{y.path} has {counted(n_rows, 'row')} of numbers and {A.path} has {m:,}; {remedy}. "
            + " ".join(A.notes + y.notes)
        )
    return values[:, 0] if values.shape[1] == 1 else values
