"""Reading a file for a saved model: its training data again, or new samples."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sparsecert.cli._samples import FileSamples, load_samples
from sparsecert.cli.files._load import load
from sparsecert.cli.files._names import distinct
from sparsecert.cli.files._table import Reading
from sparsecert.inputs._variables import loose_text, match_names, name_text
from sparsecert.messages._wording import counted, quoted


def reread(path: Path, model: Any, typed: Reading) -> FileSamples:
    """Read a file as the model's fit did, except where a ``typed`` flag says otherwise.

    A model from the library has no record of a file. Its columns and targets are found by name.
    """
    formula, usual = model._formula(), vars(Reading())
    every = range(formula.size)
    if recorded := model._training.reading:
        reading = Reading(**{k: value for k, value in recorded["flags"].items() if k in usual})
    else:
        reading = replace(
            _reading_for(model, every, Reading()),
            samples=not getattr(model, "precomputed", False),
            set_apart=dict.fromkeys(_target_names(model), "--target"),
            missing=getattr(model, "missing", "error"),
        )
    given = {key: value for key, value in vars(typed).items() if value != usual[key]}
    return _select(load_samples(path, replace(reading, **given)), formula, every)


def read_new(path: Path, model: Any, typed: Reading) -> FileSamples:
    """Read the variables that a model uses from every row, with the fit's codes, units and mark."""
    formula, recorded = model._formula(), model._training.reading or {}
    flags, used = recorded.get("flags", {}), formula.support.tolist()
    remembered = {key: [*flags.get(key, ()), *getattr(typed, key)] for key in ("na", "keep_values")}
    reading = replace(
        _reading_for(model, used, typed),
        every_row=True,
        not_labels={loose_text(name) for name in (*(formula.names or ()), *_target_names(model))},
        fit_marks=recorded.get("marks", (None, None)),
        **remembered,  # type: ignore[arg-type]
    )
    data = _select(FileSamples(**vars(load(path, reading))), formula, used)
    for where, units in data.named_units().items() if flags.get("samples") else ():
        for name, unit in units.items():
            # A bare number is a unit of its own, but a row of units may be left out.
            fitted = recorded["units"][where].get(name, "")
            if unit != fitted and (where == "beside" or (unit and fitted)):
                ours, theirs = (quoted(text) if text else "no unit" for text in (fitted, unit))
                raise ValueError(
                    f"{path}: {quoted(name)} has {theirs}, and in the fit it had {ours}; convert "
                    "it, and write it as the fit's file did."
                )
    return data


def _target_names(model: Any) -> list[str]:
    names = getattr(getattr(model, "result_", None), "target_names", None)
    return list(map(name_text, names or ()))


def _reading_for(model: Any, used: Sequence[int], typed: Reading) -> Reading:
    """Return the reading that finds the model's variables and factors, and needs no others."""
    formula = model._formula()
    names = {j: name_text(formula.names[j]) for j in used} if formula.names else {}
    return replace(
        typed,
        samples=True,
        usual_keys=("X", "data"),
        predictors=hasattr(model, "predict"),
        only=list(names.values()),
        factor=[name for j, name in names.items() if j in formula.levels],
    )


def _select(data: FileSamples, formula: Any, used: Sequence[int]) -> FileSamples:
    """Return the ``used`` variables in the model's order: by name, or else by their places."""
    if not used:
        columns = []
    elif formula.names and data.names:
        # A repeated name has its number only if it had one in the fit.
        fitted = set(map(name_text, formula.names))
        pairs = zip(distinct(data.names), data.names, strict=True)
        given = [numbered if numbered in fitted else name for numbered, name in pairs]
        columns = match_names(formula.names, used, given, str(data.path))
    elif len(data.columns) == formula.size:
        columns = list(used)
        if formula.names or data.names:
            data = data.noting(f"matched the {formula.size:,} variables by position, not by name.")
    else:
        raise ValueError(
            f"{data.path} has {counted(len(data.columns), 'variable')}, and "
            f"{'it' if formula.names else 'the model'} has no names to match them by; pass the "
            f"{formula.size:,} of the fit in their order, leaving out any others with --ignore."
        )
    if columns != list(range(len(data.columns))):
        data = data.with_columns(np.array(columns, np.intp))
    return replace(data, names=formula.names and [name_text(formula.names[j]) for j in used])
