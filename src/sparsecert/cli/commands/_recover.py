"""``sparsecert recover``, and ``sparsecert learn``, which finds a matrix for it."""

import inspect
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import typer

import sparsecert
from sparsecert._certificate import Certificate
from sparsecert.cli import _options as flags
from sparsecert.cli import _terminal as terminal
from sparsecert.cli._cluster import placed
from sparsecert.cli._options import limit_option, option, output_option, read_option, switch
from sparsecert.cli._output import FORMATS, matrix_path, write_matrix
from sparsecert.cli._terminal import Json, TextTable, attributes, note, print_json, say
from sparsecert.cli.files._load import load
from sparsecert.cli.files._missing import find_missing
from sparsecert.cli.files._table import FileMatrix, Reading
from sparsecert.inputs._arrays import dense
from sparsecert.inputs._checks import check_choice, check_count
from sparsecert.messages._errors import argument, phrase
from sparsecert.messages._wording import counted, listing, rounded

if TYPE_CHECKING:
    from sparsecert import Recovery

Proofs = Sequence[Certificate]  # One for each signal under best-subset, and otherwise none.
METHODS = ("omp", "simultaneous_omp", "subspace_pursuit", "cosamp", "basis_pursuit", "best_subset")
_METHOD_HELP = f"One of {', '.join(METHODS).replace('_', '-')}; by default omp."
_SIGNALS_SHOWN = 20
_WARNINGS = {
    "no_progress": "no column of A could lower the residual further",
    "max_iter": "the iterations ran out; raise --max-iter",
    "infeasible": "no coefficients meet the residual limit; raise --max-residual",
    "time_limit": "the time ran out; raise --time-limit",
}


class PursuitFlags:
    """The flags that some methods take, under the library's names."""

    n_nonzero: str | None = option(
        "The most non-zeros, or a file of one a signal. With no limit, OMP stops at the noise.",
        "K|FILE",
        "-k",
    )
    max_residual: str | None = option(
        "The residual norm to reach, or a file of them; auto for basis-pursuit.", "NORM|FILE"
    )
    blocks: str | None = option("Take atoms in blocks: a size, or a file of numbers.", "SIZE|FILE")
    positive: bool = switch("--non-negative", "Allow no negative coefficient.")
    observed: bool = switch("--skip-missing", "Fit each signal to the measurements that it has.")
    max_iter: int | None = limit_option("The most iterations.", "N")
    gap_tol: float | None = limit_option("The relative gap to reach.", "X")
    time_limit: float | None = limit_option(
        "For all the signals; by default none, or 60 for best-subset.", "SECONDS"
    )
    node_limit: int | None = limit_option("The most nodes for best-subset.", "N")

    def keywords(self, name: str, function: Callable[..., Any]) -> dict[str, Any]:
        """Return the arguments that the flags set. Refuse a flag that the method would not use."""
        every = attributes(self, *inspect.get_annotations(PursuitFlags))
        given = {key: v for key, v in every.items() if v is not None and v is not False}
        # So that one line can try every method.
        if name == "basis_pursuit" and given.pop("n_nonzero", None) is not None:
            note("basis pursuit finds the number of non-zeros itself, so -k is not used.")
        parameters = inspect.signature(function).parameters
        method = f"--method {name.replace('_', '-')}"
        for key in every:
            if key in given and key not in parameters:
                fault = "{} does not apply to {}; leave it out."
                raise ValueError(phrase(fault, argument(key), method))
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


class Recover(PursuitFlags, flags.Command):
    """Recover sparse coefficients x from measurements y = Ax."""

    matrix: Path = typer.Argument(help="A, with m rows and a column for each atom.")
    measurements: Path = typer.Argument(help="y, with a column for each signal.")
    method: str = flags.choice(_METHOD_HELP, "omp")
    normalize: bool = flags.NORMALIZE
    n_threads: int | None = flags.THREADS
    scheduler: str | None = flags.SCHEDULER
    out: Path | None = output_option(f"The coefficients: {FORMATS}.", "FILE", callback=matrix_path)
    y_transpose: bool = switch("--y-transpose", "--transpose for y.", flags.READING)
    y_header: str | None = read_option("--header for y.", "ROW|none")
    y_key: str | None = read_option("--key for y.", "NAME", "--y-key", "--y-sheet")
    y_ignore: flags.Words = read_option("--ignore for y.", "COLUMN")

    def run(self) -> None:
        name = check_choice(self.method, "method", METHODS)
        function = _method(name)
        options = self.keywords(name, function) | attributes(self, "normalize", "n_threads")
        A = load(self.matrix, self.reading(usual_keys=["A"]))
        find_missing(A, "the matrix needs every entry")
        y_file, y = self._measurements(A)
        if self.observed:
            options["observed"] = ~np.isnan(y)
        if isinstance(size := options.get("blocks"), int):
            options["blocks"] = np.arange(A.values.shape[1]) // check_count(size, "blocks")
        if self.scheduler is not None and (name != "omp" or y.ndim == 1):
            raise ValueError("--scheduler shares out the signals of a batch for omp; leave it out.")
        with placed(y, self.scheduler, by_columns=True) as Y:
            answer = function(A.values, Y, progress=terminal.on_terminal(), **options)
        result, certificates = answer if name == "best_subset" else (answer, [])
        if self.out is not None:
            others = attributes(result, "residual_norm", "stop")
            write_matrix(self.out, "coef", result.sparse_coef, **others)
        _note_early_stops(result, certificates)
        if self.as_json:
            files = {"matrix": A, "measurements": y_file}
            aside = {key: [each.as_json() for each in f.set_aside] for key, f in files.items()}
            print_json({"signals": _signals(result, certificates), "set_aside": aside})
        else:
            print_recovery(result, A.names, certificates)

    def _measurements(self, A: FileMatrix) -> tuple[FileMatrix, np.ndarray]:
        """Return the file of measurements, and its values as (m,) or (m, signals)."""
        own = {key: getattr(self, f"y_{key}") for key in ("transpose", "header", "key", "ignore")}
        own |= {"keep": None, "ignore_rows": None, "usual_keys": ["y", "Y", "b"]}
        y, (m, n) = load(self.measurements, self.reading("--y-", **own)), A.values.shape
        n_rows, n_signals = y.values.shape
        if n_rows == m + 1 and not y.names and (dense(y.values)[0] == range(n_signals)).all():
            remark = f"{y.path.name}: took its first row for column numbers, as pandas writes them."
            y = y.noting(remark).without(np.array([0]), "column numbers", variables=False)
        find_missing(y, None if self.observed else "pass --skip-missing to fit the others")
        values = dense(y.values).T if y.values.shape == (1, m) else dense(y.values)
        if len(values) == m:
            return y, values[:, 0] if values.shape[1] == 1 else values
        remedy = "check both for a lost row, or set their headers with --header and --y-header"
        if n_signals == m:
            remedy = "if each row is a signal, pass --y-transpose"
        elif n_rows == n:
            remedy = "if each row of the matrix is an atom, pass --transpose"
        fault = f"{y.path} has {counted(n_rows, 'row')} of numbers and {A.path} has {m:,}"
        raise ValueError(f"{fault}; {remedy}. {' '.join(A.notes + y.notes)}")


def _method(name: str) -> Callable[..., Any]:
    if name != "best_subset":
        return getattr(sparsecert, name)
    from sparsecert.pursuit._best_subset import best_subsets

    return best_subsets


def _note_early_stops(result: "Recovery", certificates: Proofs) -> None:
    """Say how many signals fell short of what was asked, and what would help."""
    for stop, count in Counter(np.atleast_1d(result.stop).tolist()).items():
        if stop in _WARNINGS:
            note(f"{counted(count, 'signal')} ended with {stop}: {_WARNINGS[stop]}.")
    for status, count in Counter(certificate.status for certificate in certificates).items():
        if remedy := terminal.REMEDIES.get(status):
            note(f"the fit is not proved best for {counted(count, 'signal')}. {remedy}")


def _signals(result: "Recovery", proofs: Proofs, most: int | None = None) -> list[Json]:
    """Return each signal's result, with ``coef`` aligned to ``support``."""
    supports, values = (np.atleast_2d(a)[:most].tolist() for a in (result.support, result.values))
    sizes = np.atleast_1d(result.n_selected)[:most].tolist()
    signals: list[Json] = [
        {"support": support[:n], "coef": coef[:n]}
        for support, coef, n in zip(supports, values, sizes, strict=True)
    ]
    ends = attributes(result, "residual_norm", "stop")
    columns = {name: np.atleast_1d(column).tolist() for name, column in ends.items()}
    for name, figures in attributes(result, "duality_gap", "noise_level").items():
        columns[name] = [] if figures is None else terminal.finite(np.atleast_1d(figures))
    columns["certificate"] = list(map(terminal.certificate_json, proofs))
    for name, column in columns.items():
        for signal, value in zip(signals, column, strict=False):
            signal[name] = value
    return signals


def print_recovery(result: "Recovery", names: list[str] | None = None, proofs: Proofs = ()) -> None:
    """Print one signal's coefficients, or a line for each of the first signals of a batch."""
    terms = []
    for signal in _signals(result, (), _SIGNALS_SHOWN):
        pairs = zip(signal["support"], signal["coef"], strict=True)
        terms.append([(names[j] if names else str(j), f"{value:.6g}") for j, value in pairs])
    if result.support.ndim == 1:
        say(TextTable(("atom", "coefficient"), terms[0], "<>"))
        atoms = counted(result.n_selected, "atom")
        say(f"{atoms}, residual norm {result.residual_norm:.3g}, stop: {result.stop}")
        say(
            *(
                terminal.certificate_text(proof, "squared residual", maximum=False)
                for proof in proofs
            )
        )
    else:
        ends = [proof.status for proof in proofs] or result.stop.tolist()
        rows = [
            (i, len(each), f"{result.residual_norm[i]:.3g}", ends[i], listing(each, 8, ": ".join))
            for i, each in enumerate(terms)
        ]
        end = "certificate" if proofs else "stop"
        say(TextTable(("signal", "atoms", "residual norm", end, "coefficients"), rows, ">>><<"))
        tally = ", ".join(f"{end} {count:,}" for end, count in Counter(ends).items())
        say(f"{counted(len(ends), 'signal')}: {tally}. --json and --out give everything.")
        if proofs:
            say(f"Gap: {rounded(max(proof.gap for proof in proofs), 2, up=True)} at most")
    if result.noise_level is not None:
        levels = np.atleast_1d(result.noise_level)[np.atleast_1d(result.stop) != "exact_fit"]
        if len(levels := levels[np.isfinite(levels)]):
            span = " to ".join(dict.fromkeys(f"{x:.3g}" for x in (levels.min(), levels.max())))
            remedy = "To fit more, pass -k or --max-residual (0 for an exact fit)."
            say(f"Estimated noise: a standard deviation of {span}. {remedy}")
    if result.duality_gap is not None:
        gap = np.max(result.duality_gap)
        claim = f"{rounded(gap, 3, up=True)} at most" if gap < np.inf else "not proved"
        say(f"Duality gap: {claim}")


class Learn(flags.Command):
    """Learn a dictionary on which the signals are sparse, for recover to use."""

    signals: Path = typer.Argument(help="Y, with a column for each signal.")
    n_atoms: int = option("The number of atoms to learn.", "N", "--atoms", default=...)
    n_nonzero: int | None = option("The most atoms for a signal.", "K", "-k")
    max_residual: float | None = option("The residual norm to reach.", "NORM")
    batch_size: int | None = option("The signals in a round.", "N")
    start: Path | None = option("The first atoms, as --out writes them.", "FILE")
    seed: int = flags.SEED
    out: Path | None = output_option(f"Write the atoms: {FORMATS}.", "FILE", callback=matrix_path)
    max_iter: int = limit_option("The rounds; by default 80.", "N", default=80)
    time_limit: float | None = limit_option("For all the rounds.", "SECONDS")
    n_threads: int | None = flags.THREADS

    def run(self) -> None:
        if self.out is None and not self.as_json:
            raise ValueError("the atoms would be lost; pass --out FILE.npy, or --json.")
        Y, name = load(self.signals, self.reading(usual_keys=["Y", "y"])), self.signals.name
        find_missing(Y, "every signal needs all its entries")
        length, n_signals = Y.values.shape
        read = f"{counted(n_signals, 'signal')} of length {length:,}"
        if n_signals < length:
            note(f"{name} was read as {read}; if they are the other way, change --transpose.")
        options = attributes(self, "n_atoms", "n_nonzero", "max_residual", "batch_size")
        options |= attributes(self, "max_iter", "time_limit", "n_threads")
        options |= {"random_state": self.seed, "progress": terminal.on_terminal()}
        first = self.start and dense(load(self.start, Reading(usual_keys=["A"])).values)
        found = sparsecert.learn_dictionary(Y.values, start=first, **options)
        if self.out is not None:
            write_matrix(self.out, "A", found.atoms, history=found.history)
        if self.as_json:
            document = attributes(found, "objective", "stop", "history") | {"atoms": found.atoms.T}
            print_json(document | {"set_aside": [each.as_json() for each in Y.set_aside]})
            return
        rounds = f"{counted(len(found.history), 'round')}, stop: {found.stop}"
        say(f"{name}: {read}")
        say(f"{self.out}: {counted(self.n_atoms, 'atom')}, one a column, after {rounds}")
        if len(found.history):
            before, after = found.history[[0, -1]]
            say(f"Mean {found.objective} of a signal: from {before:.4g} to {after:.4g}")
