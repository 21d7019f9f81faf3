"""``sparsecert apply``."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import sparsecert
from sparsecert.cli._options import Output, ReadingFlags, output_option, read_option, word
from sparsecert.cli._output import write_samples
from sparsecert.cli._rereading import read_new
from sparsecert.cli._samples import FileSamples
from sparsecert.cli._terminal import print_json, say
from sparsecert.cli.commands.pca._units import UnitFlags
from sparsecert.cli.files import distinct, refuse_missing_codes, settle_missing
from sparsecert.inputs._arrays import dense
from sparsecert.inputs._checks import check_choice
from sparsecert.inputs._variables import name_text
from sparsecert.messages._errors import phrase
from sparsecert.messages._wording import counted
from sparsecert.models._applying import Formula

_RULES = ("error", "drop_rows")


@dataclass(frozen=True)
class AppliedOutput(Output):
    out: Annotated[Path | None, output_option("Write the table to a file.", "FILE.csv")] = None


def apply(
    model: Annotated[Path, typer.Argument(help="A file that --save wrote.")],
    file: Annotated[Path, typer.Argument(help="Samples that have the model's variables.")],
    *,
    units: UnitFlags,
    output: AppliedOutput,
    reading: ReadingFlags,
    missing: Annotated[
        str, read_option("error (the default, unless the model fills gaps) or drop-rows.", "RULE")
    ] = "error",
) -> None:
    """Give new samples the scores or the predictions of a saved model."""
    rule = check_choice(word(missing), "missing", _RULES)
    output.check(model, file)
    fitted = sparsecert.load(model)
    units.supply(fitted)
    formula = fitted._formula()
    data = read_new(file, fitted, reading.checked())
    if data.values.dtype.kind == "c":
        raise ValueError(f"{file}: it holds complex numbers; the model needs real ones.")
    data = replace(data, values=dense(data.values))
    refuse_missing_codes(data)
    if rule == "error" and formula.fill is not None:
        rule = "mean" if fitted.missing == "pairwise" else fitted.missing
    else:  # A gap is a level only of a factor that had gaps in the fit.
        for at, (j, place) in enumerate(zip(formula.support, data.columns, strict=True)):
            if place in data.source.levels and None not in formula.levels.get(j, ()):
                data.values[data.values[:, at] < 0, at] = np.nan
    data = settle_missing(data, rule, _RULES, least=1)
    values = _outputs(data, formula).reshape(len(data.rows), -1)
    if output.out is not None or not output.as_json:
        write_samples(output.out, data, formula.outputs, values)
    if output.as_json:
        samples = data.labels or data.rows.tolist()
        outputs = {"samples": samples, "outputs": formula.outputs, "values": values.tolist()}
        print_json(outputs | data.set_aside_json())
    elif output.out is not None and output.out.is_file():
        say(f"Wrote {counted(len(values), 'sample')} to {output.out}.")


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
