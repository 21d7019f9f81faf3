"""``sparsecert apply``."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import sparsecert
from sparsecert.cli._options import Output, ReadingFlags, output_option, read_option, word
from sparsecert.cli._output import write_samples
from sparsecert.cli._terminal import note, print_json, say
from sparsecert.cli.files import FileMatrix, clean_name, find_variables, load, settle_missing
from sparsecert.inputs._arrays import dense
from sparsecert.inputs._checks import check_choice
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
    formula = fitted._formula()
    data = _read_variables(file, reading, formula)
    if data.values.dtype.kind == "c":
        raise ValueError(f"{file}: it holds complex numbers; the model needs real ones.")
    if rule == "error" and formula.fill is not None:
        rule = "mean" if fitted.missing == "pairwise" else fitted.missing
        data = settle_missing(data, rule, least=1)
    else:
        data = settle_missing(data, rule, _RULES, least=1)
    if formula.assumed:
        unknown = " or ".join(formula.assumed)
        note(
            f"the model was fitted to a covariance, without the samples' {unknown}; the scores "
            "are right only if the file is standardised as the covariance was."
        )
    n_chosen = len(formula.support)
    chosen = formula._replace(size=n_chosen, names=None, support=np.arange(n_chosen))
    values = chosen.apply(data.values).reshape(len(data.rows), -1)
    if output.out is not None or not output.as_json:
        write_samples(output.out, data, formula.outputs, values)
    if output.as_json:
        samples = data.labels or data.rows.tolist()
        print_json({"samples": samples, "outputs": formula.outputs, "values": values.tolist()})
    elif output.out is not None and output.out.is_file():
        say(f"Wrote {counted(len(values), 'sample')} to {output.out}.")


def _read_variables(file: Path, reading: ReadingFlags, formula: Formula) -> FileMatrix:
    """Read the model's variables in its order: by name, or else by their places in the fit."""
    names = [_as_in_a_file(formula.names[j]) for j in formula.support] if formula.names else []
    data = load(file, reading.checked(samples=True, only=names, usual_keys=("X", "data")))
    if names and data.names:
        columns = find_variables(names, data, "the model")
    elif len(data.columns) == formula.size:
        columns = formula.support.tolist()
        if names or data.names:
            data = data.noting(f"matched the {formula.size:,} variables by position, not by name.")
    else:
        raise ValueError(
            f"{file} has {counted(len(data.columns), 'variable')}, and "
            f"{'it' if names else 'the model'} has no names to match them by; pass the "
            f"{formula.size:,} of the fit in their order, leaving out any others with --ignore."
        )
    data = data.with_columns(np.asarray(columns))
    return replace(data, values=dense(data.values))


def _as_in_a_file(name: Any) -> str:
    """Return the name under which a column of a DataFrame is read back, once it is saved."""
    return clean_name(" ".join(map(str, name)) if isinstance(name, tuple) else name)
