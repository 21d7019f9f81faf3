"""From the file of the subset command to its variables, targets and weights."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sparsecert.cli._options import ReadingFlags
from sparsecert.cli.commands.subset._flags import Regression
from sparsecert.cli.files import (
    DROPPING_RULES,
    FileMatrix,
    find_missing,
    is_number,
    load,
    settle_missing,
)
from sparsecert.messages._wording import counted, quoted


class Source(NamedTuple):
    """The variables, the targets as (n,) or (n, several) with their names, and the weights."""

    data: FileMatrix
    y: np.ndarray
    targets: list[str]
    weights: np.ndarray | None


def read_source(file: Path, reading: ReadingFlags, model: Regression, missing: str) -> Source:
    """Read the samples. A row that lacks a target or a weight can only be dropped."""
    wanted = dict.fromkeys(model.target, "--target")
    wanted |= {} if model.weights is None else {model.weights: "--weights"}
    data = load(file, reading.checked(samples=True, set_apart=wanted, usual_keys=("X", "data")))
    apart = _as_matrix(data, list(data.apart))
    remedy = None if missing == "drop_rows" else "pass --missing drop-rows"
    if find_missing(apart, remedy):
        complete = np.flatnonzero(~np.isnan(apart.values).any(axis=1))
        if len(complete) < 2:
            raise ValueError(f"{file}: fewer than 2 samples have a target; check --target.")
        lost = counted(len(data.rows) - len(complete), "sample")
        data = data.with_rows(complete).noting(f"dropped {lost} with no target or weight.")
    data = settle_missing(data, missing, DROPPING_RULES)
    weights = None if model.weights is None else _weights(data, model.weights, model.target)
    targets = _as_matrix(data, [name for name in data.apart if data.apart[name] is not weights])
    y = targets.values[:, 0] if targets.values.shape[1] == 1 else targets.values
    return Source(data, y, targets.names or [], weights)


def _weights(data: FileMatrix, typed: str, targets: list[str]) -> np.ndarray:
    """Return the weights, which are one column and no target."""
    word = typed.strip()
    if word not in data.apart:
        raise ValueError(f"--weights {typed} names several columns; pass one.")
    words = {*targets, *(part.strip() for target in targets for part in target.split(","))}
    if data.title(word) in map(data.title, words):
        raise ValueError(f"--weights {typed} is a target too; pass another column.")
    return data.apart[word]


def _as_matrix(data: FileMatrix, wanted: list[str]) -> FileMatrix:
    """Return columns that were set apart, as a matrix of their own. Refuse text."""
    names = []
    for word in wanted:
        name, column = data.title(word), data.apart[word]
        if isinstance(column, list):
            at = next((i for i, cell in enumerate(column) if cell and not is_number(cell)), None)
            place = "column" if data.transposed else "row"
            fault = "numbers in several units or with several decimal marks"
            if at is not None:
                fault = f"{quoted(column[at])} in {place} {data.rows[at]}"
            raise ValueError(
                f"{data.path}: {quoted(name)} has {fault}, and a target or a weight needs numbers; "
                "write them as plain numbers, or pass --na for a word that means missing."
            )
        several = [f"{name} {t + 1}" for t in range(column[0].size)]  # An array of its own.
        names += several if len(several) > 1 else [name]
    return replace(data, values=np.column_stack([data.apart[word] for word in wanted]), names=names)
