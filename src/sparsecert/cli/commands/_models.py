"""``sparsecert apply`` and ``sparsecert verify``, which work on a saved model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import typer

import sparsecert
from sparsecert.cli import _options as flags
from sparsecert.cli._options import option, output_option, read_option
from sparsecert.cli._output import write_samples
from sparsecert.cli._rereading import read_new, reread
from sparsecert.cli._samples import FileSamples
from sparsecert.cli._terminal import Styled, attributes, in_flags, print_json, say
from sparsecert.cli.files._load import load
from sparsecert.cli.files._missing import refuse_missing_codes, settle_missing
from sparsecert.cli.files._names import distinct
from sparsecert.cli.files._table import Reading
from sparsecert.inputs._arrays import dense
from sparsecert.inputs._checks import check_choice
from sparsecert.inputs._variables import name_text
from sparsecert.messages._errors import phrase
from sparsecert.messages._wording import counted
from sparsecert.models._applying import Formula

_RULES = ("error", "drop_rows")
_STATUS = {"proved": 0, "refuted": 1, "undecided": 3, "not_applicable": 3}


class Apply(flags.Command):
    """Give new samples the scores or the predictions of a saved model."""

    model: Path = typer.Argument(help="A file that --save wrote.")
    file: Path = typer.Argument(help="Samples that have the model's variables.")
    mean: str | None = option("The means, for a model of a covariance.", "NUMBER|FILE")
    scale: str | None = option("The standard deviations, for one of correlations.", "NUMBER|FILE")
    out: Path | None = output_option("Write the table to a file.", "FILE.csv")
    missing: str = flags.choice(
        "error (the default, unless the model fills gaps) or drop-rows.", "error", flags.READING
    )

    def run(self) -> None:
        rule = check_choice(self.missing, "missing", _RULES)
        fitted = self._load()
        formula, data = fitted._formula(), read_new(self.file, fitted, self.reading())
        if data.values.dtype.kind == "c":
            raise ValueError(f"{self.file}: it holds complex numbers; the model needs real ones.")
        data = replace(data, values=dense(data.values))
        refuse_missing_codes(data)
        if rule == "error" and formula.fill is not None:
            rule = "mean" if fitted.missing == "pairwise" else fitted.missing
        else:  # A gap is a level only of a factor that had gaps in the fit.
            for at, (j, place) in enumerate(zip(formula.support, data.columns, strict=True)):
                if place in data.levels and None not in formula.levels.get(j, ()):
                    data.values[data.values[:, at] < 0, at] = np.nan
        data = settle_missing(data, rule, _RULES, least=1)
        values = _outputs(data, formula).reshape(len(data.rows), -1)
        if self.out is not None or not self.as_json:
            write_samples(self.out, data, formula.outputs, values)
        if self.as_json:
            samples = data.labels or data.rows.tolist()
            outputs = {"samples": samples, "outputs": formula.outputs, "values": values.tolist()}
            print_json(outputs | data.set_aside_json())
        elif self.out is not None and self.out.is_file():
            say(f"Wrote {counted(len(values), 'sample')} to {self.out}.")

    def _load(self) -> Any:
        """Open the model, give it --mean and --scale, and refuse it if it cannot score samples."""
        model, units = sparsecert.load(self.model), attributes(self, "mean", "scale")
        given = {name: text for name, text in units.items() if text is not None}
        if given and not getattr(model, "precomputed", False):
            raise ValueError(f"--{min(given)} is for a model of a covariance; leave it out.")
        if given:
            model.set_mean_and_scale(**{name: _per_variable(text) for name, text in given.items()})
        if unknown := model._formula().assumed:
            raise ValueError(
                f"The model was fitted to a covariance; pass the samples' "
                f"{' and '.join(f'--{name}' for name in unknown)}, as a file with a number for "
                "each variable. For standardised samples the mean is 0 and the scale 1."
            )
        return model


def _per_variable(text: str) -> Any:
    """Return a number, or a file's one row or column of them, by name if it has names."""
    import pandas as pd

    try:
        return float(text)
    except ValueError:
        data = load(Path(text), Reading(keep_totals=True))
    if 1 not in data.values.shape:
        raise ValueError(f"{text} holds a table; pass one row or one column of numbers.")
    values, names = dense(data.values).ravel(), data.labels if len(data.rows) > 1 else data.names
    return pd.Series(values, names) if names else values


def _outputs(data: FileSamples, formula: Formula) -> np.ndarray:
    """Apply a formula to the variables that it uses, under names that are distinct."""
    import pandas as pd

    names = distinct([name_text(name) for name in formula.names or range(formula.size)])
    table = pd.DataFrame(data.table()).set_axis([names[j] for j in formula.support], axis="columns")
    table = table if len(formula.support) else pd.DataFrame({"": data.rows})  # It counts rows.
    try:
        return formula._replace(names=tuple(names)).apply(table)
    except ValueError as error:
        raise ValueError(phrase("{}: {}", data.path, error.args[0])) from error


class Verify(flags.TimedCommand):
    """Prove a saved model's certificates again. Exits with 0 if proved, 1 if refuted, else 3."""

    model: Path = typer.Argument(help="A file that --save wrote.")
    file: Path = typer.Argument(help="The data that the model was fitted to.")
    target: str | None = read_option("Its column, if the model names none.", "COLUMN")
    weights: str | None = read_option("Their column, if the model names none.", "COLUMN")

    def run(self) -> None:
        fitted, name = sparsecert.load(self.model), self.file.name
        typed = attributes(self, "target", "weights")
        apart = {column: f"--{flag}" for flag, column in typed.items() if column}
        data = reread(self.file, fitted, self.reading(set_apart=apart or None))
        y = data.targets()[0]
        if y is None and hasattr(fitted, "predict"):
            raise ValueError(f"{self.model} does not name its target; pass --target COLUMN.")
        limits = attributes(self, "time_limit", "memory_limit")
        found = sparsecert.verify(fitted, data.table(), y, sample_weight=data.weights(), **limits)
        reason = in_flags(found.reason)
        if self.as_json:
            document = attributes(found, "is_training_data", "verdict", "component", "witness")
            features = found.features and [name_text(each) for each in found.features]
            print_json(document | {"features": features, "reason": reason} | data.set_aside_json())
        else:
            if found.is_training_data is False:
                say(f"{name} is not the training data, and the verdict is about this file.")
            elif found.is_training_data is None:
                say(f"The model has no record of whether {name} is its training data.")
            say(Styled(f"{found.verdict.replace('_', ' ').capitalize()}. {reason}"))
        raise typer.Exit(_STATUS[found.verdict])
