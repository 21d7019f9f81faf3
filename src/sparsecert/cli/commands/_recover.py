"""``sparsecert recover``."""

import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

import numpy as np
import typer

import sparsecert
from sparsecert._checks import check_choice
from sparsecert._errors import argument, phrase
from sparsecert._inputs import dense
from sparsecert._wording import counted, listing
from sparsecert.cli._cluster import placed
from sparsecert.cli._options import (
    READING,
    Normalize,
    Output,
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
from sparsecert.cli._output import whole_file
from sparsecert.cli._terminal import (
    note,
    on_terminal,
    print_json,
    print_table,
    say,
)
from sparsecert.cli.files import FileMatrix, find_missing, load

if TYPE_CHECKING:
    from sparsecert.pursuit import Recovery

METHODS = ("omp", "simultaneous_omp", "subspace_pursuit", "cosamp", "basis_pursuit")
_SIGNALS_SHOWN = 20
_WARNINGS = {
    "no_progress": "no column of A could lower the residual further",
    "max_iter": "the iterations ran out; raise --max-iter",
    "infeasible": "no coefficients meet the residual limit; raise --max-residual",
}


@dataclass(frozen=True)
class Pursuit:
    """The flags that some methods take, under the library's names."""

    n_nonzero: Annotated[int | None, option("The most non-zeros.", "K", "-k")] = None
    max_residual: Annotated[float | None, option("The residual norm to reach.", "NORM")] = None
    positive: Annotated[bool, switch("--non-negative", "Allow no negative coefficient.")] = False
    observed: Annotated[
        bool, switch("--skip-missing", "Fit each signal to the measurements that it has.")
    ] = False
    max_iter: Annotated[int | None, limit_option("The most iterations.", "N")] = None
    gap_tol: Annotated[float | None, limit_option("Basis pursuit's relative gap.", "X")] = None

    def keywords(self, name: str) -> dict[str, Any]:
        """Return the arguments that the flags set. Refuse a flag that the method would not use."""
        given = {key: v for key, v in vars(self).items() if v is not None and v is not False}
        # So that one line can try every method.
        if name == "basis_pursuit" and given.pop("n_nonzero", None) is not None:
            note("basis pursuit finds the number of non-zeros itself, so -k is not used.")
        parameters = inspect.signature(getattr(sparsecert, name)).parameters
        method = f"--method {name.replace('_', '-')}"
        for key in vars(self):
            if key in given and key not in parameters:
                raise ValueError(
                    phrase("{} does not apply to {}; leave it out.", argument(key), method)
                )
            required = key in parameters and parameters[key].default is inspect.Parameter.empty
            if required and key not in given:
                raise ValueError(phrase("{} needs {}; add it.", method, argument(key)))
        return given


@dataclass(frozen=True)
class MeasurementFlags:
    """The reading flags that the measurements do not share with the matrix."""

    y_transpose: Annotated[bool, switch("--y-transpose", "--transpose for y.", READING)] = False
    y_header: Annotated[str | None, read_option("--header for y.", "ROW|none")] = None
    y_key: Annotated[str | None, read_option("--key for y.", "NAME", "--y-key", "--y-sheet")] = None
    y_ignore: Annotated[list[str] | None, read_option("--ignore for y.", "COLUMN")] = None

    def load(self, path: Path, shared: ReadingFlags) -> FileMatrix:
        own = replace(shared, header=self.y_header, key=self.y_key, ignore=self.y_ignore, keep=None)
        own = replace(own, ignore_row=None)
        return load(path, own.checked("--y-", usual_keys=["y", "Y", "b"]), self.y_transpose)


@dataclass(frozen=True)
class RecoveryOutput(Output):
    out: Annotated[
        Path | None,
        output_option("Write the coefficients: .npy, .npz, .mat, .mtx, .csv, .tsv.", "FILE"),
    ] = None

    def check(self, *inputs: Path) -> None:
        super().check(*inputs)
        if self.out is not None and self.out.suffix.lower() not in _WRITERS:
            known = ", ".join(_WRITERS)
            raise ValueError(f"--out {self.out} has no known extension; use one of {known}.")


def recover(
    matrix: Annotated[Path, typer.Argument(help="A, with m rows and a column for each atom.")],
    measurements: Annotated[Path, typer.Argument(help="y, with a column for each signal.")],
    *,
    method: Annotated[
        str,
        option(
            "omp (the default), simultaneous-omp, subspace-pursuit, cosamp or basis-pursuit.",
            "NAME",
        ),
    ] = "omp",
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
    options = pursuit.keywords(name)
    options |= {"normalize": normalize, "n_threads": n_threads, "progress": on_terminal()}
    A = load(matrix, reading.checked(usual_keys=["A"]), reading.transpose)
    find_missing(A, "the matrix needs every entry")
    y = _measurements(y_reading.load(measurements, reading), A, pursuit.observed)
    if pursuit.observed:
        options["observed"] = ~np.isnan(y)
    if scheduler is not None and (name != "omp" or y.ndim == 1):
        raise ValueError("--scheduler shares out the signals of a batch for omp; leave it out.")
    with placed(y, scheduler, by_columns=True) as Y:
        result = getattr(sparsecert, name)(A.values, Y, **options)
    if output.out is not None:
        with whole_file(output.out) as handle:
            _WRITERS[output.out.suffix.lower()](handle, result)
    for stop, count in Counter(np.atleast_1d(result.stop).tolist()).items():
        if stop in _WARNINGS:
            note(f"{counted(count, 'signal')} ended with {stop}: {_WARNINGS[stop]}.")
    if output.as_json:
        print_json({"signals": _signals(result)})
    else:
        print_recovery(result, A.names)


def _measurements(y: FileMatrix, A: FileMatrix, skip_missing: bool) -> np.ndarray:
    """Return the measurements as (m,) or (m, signals)."""
    find_missing(y, None if skip_missing else "pass --skip-missing to fit the others")
    values = dense(y.values)
    m, (n_rows, n_signals) = A.values.shape[0], values.shape
    if n_rows == 1 and n_signals == m:
        values = values.T
    elif n_rows == m + 1 and not y.names and (values[0] == np.arange(n_signals)).all():
        note(f"{y.path.name}: took its first row for column numbers, as pandas writes them.")
        values = values[1:]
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


def _signals(result: "Recovery", most: int | None = None) -> list[dict[str, Any]]:
    """Return each signal's result, with ``coef`` aligned to ``support``."""
    per_signal = (result.n_selected, result.residual_norm, result.stop)
    signals = [
        {"support": support[:n], "coef": values[:n], "residual_norm": norm, "stop": stop}
        for support, values, n, norm, stop in zip(
            *(np.atleast_2d(array)[:most].tolist() for array in (result.support, result.values)),
            *(np.atleast_1d(array)[:most].tolist() for array in per_signal),
            strict=True,
        )
    ]
    if result.duality_gap is not None:
        for signal, gap in zip(signals, np.atleast_1d(result.duality_gap).tolist(), strict=False):
            signal["duality_gap"] = gap if np.isfinite(gap) else None
    return signals


def print_recovery(result: "Recovery", names: list[str] | None = None) -> None:
    """Print one signal's coefficients, or a line for each of the first signals of a batch."""
    signals = _signals(result, _SIGNALS_SHOWN)

    def terms(signal: dict[str, Any]) -> list[tuple[str, str]]:
        pairs = zip(signal["support"], signal["coef"], strict=True)
        return [(names[j] if names else str(j), f"{value:.6g}") for j, value in pairs]

    if result.support.ndim == 1:
        print_table(("atom", "coefficient"), terms(signals[0]), "<>")
        say(
            f"{counted(result.n_selected, 'atom')}, residual norm {result.residual_norm:.3g}, "
            f"stop: {result.stop}"
        )
    else:
        rows = []
        for i, signal in enumerate(signals):
            listed = terms(signal)
            shown = listing(listed, 8, ": ".join)
            rows.append((i, len(listed), f"{signal['residual_norm']:.3g}", signal["stop"], shown))
        print_table(("signal", "atoms", "residual norm", "stop", "coefficients"), rows, ">>><<")
        stops = ", ".join(f"{stop} {n:,}" for stop, n in Counter(result.stop.tolist()).items())
        say(f"{counted(len(result.stop), 'signal')}: {stops}. --json and --out give everything.")
    if result.duality_gap is not None:
        say(f"Duality gap: {np.max(result.duality_gap):.3g} at most")


def _arrays(result: "Recovery") -> dict[str, Any]:
    return {"coef": result.coef, "residual_norm": result.residual_norm, "stop": result.stop}


def _write_mat(handle: BinaryIO, result: "Recovery") -> None:
    import scipy.io

    scipy.io.savemat(handle, _arrays(result), oned_as="column")


def _write_matrix_market(handle: BinaryIO, result: "Recovery") -> None:
    import scipy.io

    coef = result.sparse_coef
    scipy.io.mmwrite(handle, coef.reshape((coef.shape[0], -1)), symmetry="general")


def _write_text(handle: BinaryIO, result: "Recovery", sep: str) -> None:
    for row in result.coef.reshape(len(result.coef), -1):
        handle.write(sep.join(repr(value).strip("()") for value in row.tolist()).encode() + b"\n")


_WRITERS: dict[str, Callable[[BinaryIO, "Recovery"], None]] = {
    ".npy": lambda handle, result: np.save(handle, result.coef),
    ".npz": lambda handle, result: np.savez_compressed(handle, **_arrays(result)),
    ".mat": _write_mat,
    ".mtx": _write_matrix_market,
    ".csv": lambda handle, result: _write_text(handle, result, ","),
    ".tsv": lambda handle, result: _write_text(handle, result, "\t"),
}
