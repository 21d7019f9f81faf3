"""``sparsecert verify``."""

from pathlib import Path
from typing import Annotated

import typer

import sparsecert
from sparsecert.cli._options import Output, ReadingFlags, limit_option, read_option
from sparsecert.cli._rereading import reread
from sparsecert.cli._terminal import in_flags, print_json, say
from sparsecert.inputs._variables import name_text

_STATUS = {"proved": 0, "refuted": 1, "undecided": 3, "not_applicable": 3}
_Column = Annotated[str | None, read_option("Its column, if the model names none.", "COLUMN")]


def verify(
    model: Annotated[Path, typer.Argument(help="A file that --save wrote.")],
    file: Annotated[Path, typer.Argument(help="The data that the model was fitted to.")],
    *,
    target: _Column = None,
    weights: _Column = None,
    time_limit: Annotated[float, limit_option("For the searching; by default 60.", "SECONDS")] = 60,
    memory_limit: Annotated[
        str | None, limit_option("Working memory, such as 2GB.", "SIZE")
    ] = None,
    output: Output,
    reading: ReadingFlags,
) -> None:
    """Prove a saved model's certificates again. Exits with 0 if proved, 1 if refuted, else 3."""
    fitted = sparsecert.load(model)
    apart = {word: flag for word, flag in ((target, "--target"), (weights, "--weights")) if word}
    data = reread(file, fitted, reading.checked(set_apart=apart or None))
    y = data.targets()[0]
    if y is None and hasattr(fitted, "predict"):
        raise ValueError(f"{model} does not name its target; pass --target COLUMN.")
    found = sparsecert.verify(
        fitted, data.table(), y, time_limit, sample_weight=data.weights(), memory_limit=memory_limit
    )
    reason = in_flags(found.reason)
    if output.as_json:
        document = {
            "is_training_data": found.is_training_data,
            "verdict": found.verdict,
            "reason": reason,
            "component": found.component,
            "witness": None if found.witness is None else found.witness.tolist(),
            "features": found.features and [name_text(name) for name in found.features],
        }
        print_json(document | data.set_aside_json())
    else:
        if found.is_training_data is False:
            say(f"{file.name} is not the training data, and the verdict is about this file.")
        elif found.is_training_data is None:
            say(f"The model has no record of whether {file.name} is its training data.")
        say(f"{found.verdict.replace('_', ' ').capitalize()}. {reason}", bold=True)
    raise typer.Exit(_STATUS[found.verdict])
