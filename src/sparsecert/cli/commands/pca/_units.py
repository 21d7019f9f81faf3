"""The flags of ``apply`` that give a model of a covariance the samples' means and scales."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from sparsecert.cli._options import option
from sparsecert.cli.files import Reading, load
from sparsecert.inputs._arrays import dense


@dataclass(frozen=True)
class UnitFlags:
    """Each is one number, or a file with a number for each variable."""

    mean: Annotated[
        str | None, option("The means, for a model of a covariance.", "NUMBER|FILE", "--mean")
    ] = None
    scale: Annotated[
        str | None, option("The standard deviations, for one of correlations.", "NUMBER|FILE")
    ] = None

    def supply(self, model: Any) -> None:
        """Give the model what was passed, and refuse it if it still cannot score samples."""
        given = {name: text for name, text in vars(self).items() if text is not None}
        if given and not getattr(model, "precomputed", False):
            raise ValueError(f"--{min(given)} is for a model of a covariance; leave it out.")
        if given:
            model.set_mean_and_scale(**{name: _read(text) for name, text in given.items()})
        if unknown := model._formula().assumed:
            raise ValueError(
                f"The model was fitted to a covariance; pass the samples' "
                f"{' and '.join(f'--{name}' for name in unknown)}, as a file with a number for "
                "each variable. For standardised samples the mean is 0 and the scale 1."
            )


def _read(text: str) -> Any:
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
