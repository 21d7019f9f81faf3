"""``sparsecert learn``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

import sparsecert
from sparsecert.cli._matrices import FORMATS, MatrixOutput
from sparsecert.cli._options import (
    ReadingFlags,
    Seed,
    Threads,
    limit_option,
    option,
    output_option,
)
from sparsecert.cli._terminal import note, on_terminal, print_json, say
from sparsecert.cli.files import Reading, find_missing, load
from sparsecert.inputs._arrays import dense
from sparsecert.messages._wording import counted


@dataclass(frozen=True)
class Learning:
    """How to learn, under the library's names."""

    n_atoms: Annotated[int, option("The number of atoms to learn.", "N", "--atoms")]
    n_nonzero: Annotated[int | None, option("The most atoms for a signal.", "K", "-k")] = None
    max_residual: Annotated[float | None, option("The residual norm to reach.", "NORM")] = None
    batch_size: Annotated[int | None, option("The signals in a round.", "N")] = None
    max_iter: Annotated[int, limit_option("The rounds; by default 80.", "N")] = 80
    time_limit: Annotated[float | None, limit_option("For all the rounds.", "SECONDS")] = None
    n_threads: Threads = None


@dataclass(frozen=True)
class AtomsOutput(MatrixOutput):
    out: Annotated[Path | None, output_option(f"Write the atoms: {FORMATS}.", "FILE")] = None


def learn(
    signals: Annotated[Path, typer.Argument(help="Y, with a column for each signal.")],
    *,
    learning: Learning,
    start: Annotated[Path | None, option("The first atoms, as --out writes them.", "FILE")] = None,
    seed: Seed = 0,
    output: AtomsOutput,
    reading: ReadingFlags,
) -> None:
    """Learn a dictionary on which the signals are sparse, for recover to use."""
    if output.out is None and not output.as_json:
        raise ValueError("the atoms would be lost; pass --out FILE.npy, or --json.")
    output.check(signals, *filter(None, [start]))
    Y = load(signals, reading.checked(usual_keys=["Y", "y"]))
    find_missing(Y, "every signal needs all its entries")
    length, n_signals = Y.values.shape
    read = f"{counted(n_signals, 'signal')} of length {length:,}"
    if n_signals < length:
        note(f"{signals.name} was read as {read}; if they are the other way, change --transpose.")
    first = start and dense(load(start, Reading(usual_keys=["A"])).values)
    found = sparsecert.learn_dictionary(
        Y.values, **vars(learning), start=first, random_state=seed, progress=on_terminal()
    )
    output.write("A", found.atoms, history=found.history)
    if output.as_json:
        results = {"history": found.history.tolist(), "atoms": found.atoms.T.tolist()}
        results["set_aside"] = [each.as_json() for each in Y.set_aside]
        print_json({"objective": found.objective, "stop": found.stop, **results})
        return
    say(f"{signals.name}: {read}")
    rounds = f"{counted(len(found.history), 'round')}, stop: {found.stop}"
    say(f"{output.out}: {counted(learning.n_atoms, 'atom')}, one a column, after {rounds}")
    if len(found.history):
        first_round, last_round = found.history[[0, -1]]
        say(f"Mean {found.objective} of a signal: from {first_round:.4g} to {last_round:.4g}")
