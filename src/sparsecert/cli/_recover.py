"""``sparsecert recover``."""

import inspect
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

import numpy as np
import typer

import sparsecert
from sparsecert._checks import check_choice
from sparsecert.cli import _options as flags
from sparsecert.cli._cluster import placed
from sparsecert.cli._options import LIMITS, OUTPUT, READING, option, word
from sparsecert.cli._output import check_outputs, whole_file
from sparsecert.cli._terminal import (
    counted,
    errors_in_flags,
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


def _for_y(*names: str, flag: str, metavar: str | None = None) -> Any:
    return option(*names, help=f"{flag} for MEASUREMENTS.", panel=READING, metavar=metavar)


def recover(
    matrix: Annotated[Path, typer.Argument(help="A, with m rows and a column for each atom.")],
    measurements: Annotated[
        Path, typer.Argument(help="y, with m rows and a column for each signal.")
    ],
    k: Annotated[int | None, option("-k", help="The most non-zeros.", metavar="K")] = None,
    method: Annotated[
        str,
        option(
            help="omp (the default), simultaneous-omp, subspace-pursuit, cosamp or basis-pursuit.",
            metavar="NAME",
        ),
    ] = "omp",
    max_residual: Annotated[
        float | None, option(help="The residual norm that is small enough.", metavar="NORM")
    ] = None,
    normalize: flags.Normalize = True,
    non_negative: Annotated[
        bool, option("--non-negative", help="Allow no negative coefficient.")
    ] = False,
    skip_missing: Annotated[
        bool, option("--skip-missing", help="Fit each signal to the measurements that it has.")
    ] = False,
    max_iter: Annotated[
        int | None, option(help="The most iterations.", panel=LIMITS, metavar="N")
    ] = None,
    gap_tol: Annotated[
        float | None,
        option(help="Basis pursuit's relative duality gap.", panel=LIMITS, metavar="X"),
    ] = None,
    threads: flags.Threads = None,
    scheduler: flags.Scheduler = None,
    as_json: flags.Json = False,
    out: Annotated[
        Path | None,
        option(
            help="Write the coefficients as .npy, .npz, .mat, .mtx, .csv or .tsv.",
            panel=OUTPUT,
            metavar="FILE",
        ),
    ] = None,
    sep: flags.Sep = None,
    decimal: flags.DecimalMark = None,
    encoding: flags.Encoding = None,
    na: flags.Na = None,
    keep: flags.Keep = None,
    keep_totals: flags.KeepTotals = False,
    transpose: flags.Transpose = False,
    header: flags.Header = None,
    key: flags.Key = None,
    ignore: flags.Ignore = None,
    y_transpose: Annotated[bool, _for_y("--y-transpose", flag="--transpose")] = False,
    y_header: Annotated[str | None, _for_y(flag="--header", metavar="ROW|none")] = None,
    y_key: Annotated[
        str | None, _for_y("--y-key", "--y-sheet", flag="--key", metavar="NAME")
    ] = None,
    y_ignore: Annotated[list[str] | None, _for_y(flag="--ignore", metavar="COLUMN")] = None,
) -> None:
    """Recover sparse coefficients x from measurements y = Ax."""
    name = check_choice(word(method), "--method", METHODS)
    check_outputs({"--out": out}, [matrix, measurements])
    if out is not None and out.suffix.lower() not in _WRITERS:
        raise ValueError(f"--out {out} has no known extension; use one of {', '.join(_WRITERS)}.")
    function = getattr(sparsecert, name)
    if name == "basis_pursuit" and k is not None:  # So that one line can try every method.
        note("basis pursuit finds the number of non-zeros itself, so -k is not used.")
        k = None
    given = {
        "-k": ("n_nonzero", k),
        "--max-residual": ("max_residual", max_residual),
        "--non-negative": ("positive", non_negative or None),
        "--skip-missing": ("observed", skip_missing or None),
        "--max-iter": ("max_iter", max_iter),
        "--gap-tol": ("gap_tol", gap_tol),
    }
    options = _method_options(function, method, given)
    common: dict[str, Any] = {"na": na, "keep_totals": keep_totals}
    A_reading = flags.reading_from(
        sep, decimal, encoding, header, key, **common, ignore=ignore, keep=keep, usual_keys=["A"]
    )
    y_reading = flags.reading_from(
        *(sep, decimal, encoding, y_header, y_key),
        **common,
        ignore=y_ignore,
        usual_keys=["y", "Y", "b"],
        prefix="--y-",
    )
    A = load(matrix, A_reading, transpose)
    find_missing(A, "the matrix needs every entry")
    y = _measurements(load(measurements, y_reading, y_transpose), A, skip_missing)
    if skip_missing:
        options["observed"] = ~np.isnan(y)
    if scheduler is not None and (name != "omp" or y.ndim == 1):
        raise ValueError("--scheduler shares out the signals of a batch for omp; leave it out.")
    with placed(y, scheduler, by_columns=True) as Y, errors_in_flags():
        result = function(
            A.values, Y, normalize=normalize, n_threads=threads, progress=on_terminal(), **options
        )
        if out is not None:
            with whole_file(out) as handle:
                _WRITERS[out.suffix.lower()](handle, result)
    for stop, count in Counter(np.atleast_1d(result.stop).tolist()).items():
        if stop in _WARNINGS:
            note(f"{counted(count, 'signal')} ended with {stop}: {_WARNINGS[stop]}.")
    if as_json:
        print_json({"signals": _signals(result)})
    else:
        print_recovery(result, A.names)


def _method_options(
    function: Callable[..., Any], method: str, given: dict[str, tuple[str, Any]]
) -> dict[str, Any]:
    """Return the arguments that the flags set. Refuse a flag that the method would not use."""
    parameters = inspect.signature(function).parameters
    for flag, (name, value) in given.items():
        if value is not None and name not in parameters:
            raise ValueError(f"{flag} does not apply to --method {method}; leave it out.")
        if (
            value is None
            and name in parameters
            and parameters[name].default is inspect.Parameter.empty
        ):
            raise ValueError(f"--method {method} needs {flag}; add it.")
    return {name: value for name, value in given.values() if value is not None}


def _measurements(y: FileMatrix, A: FileMatrix, skip_missing: bool) -> np.ndarray:
    """Return the measurements as (m,) or (m, signals)."""
    find_missing(y, None if skip_missing else "pass --skip-missing to fit the others")
    values = y.values if isinstance(y.values, np.ndarray) else y.values.toarray()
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
            listed = [f"{atom}: {value}" for atom, value in terms(signal)]
            shown = ", ".join(listed[:8] + ["..."] * (len(listed) > 8))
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
