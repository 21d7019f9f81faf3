"""The samples that a command fits: their variables, targets and weights, and the record of them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sparsecert.cli.files._load import load
from sparsecert.cli.files._missing import find_missing, refuse_missing_codes, settle_missing
from sparsecert.cli.files._names import find_variables
from sparsecert.cli.files._table import FileMatrix, Reading
from sparsecert.inputs._arrays import find_nonfinite
from sparsecert.messages._wording import counted, listing, quoted
from sparsecert.models._training import Training, describe_training


@dataclass(frozen=True)
class FileSamples(FileMatrix):
    """A file's samples, once the rule for gaps has been applied."""

    excluded_columns: tuple[int, ...] = ()

    @property
    def excluded(self) -> list[int]:
        """The positions of the variables that must not be chosen."""
        return np.flatnonzero(np.isin(self.columns, self.excluded_columns)).tolist()

    def table(self) -> Any:
        """Return the variables: an array or, if some are factors, a DataFrame."""
        if not any(map(self.levels.__contains__, self.columns.tolist())):
            return self.values
        import pandas as pd

        columns: dict[int, Any] = dict(enumerate(self.values.T))
        for j, place in enumerate(self.columns.tolist()):
            if (levels := self.levels.get(place)) is not None:
                factor = pd.Categorical.from_codes(columns[j].real.astype(int), pd.Index(levels))
                columns[j] = factor.remove_unused_categories()
        frame = pd.DataFrame(columns)
        return frame.set_axis(self.names, axis="columns") if self.names else frame

    def _words(self, flag: str) -> list[str]:
        """Return the words for what one flag set apart, which were typed singly or with commas."""
        texts = [text for text, asked_by in self.reading.set_apart.items() if asked_by == flag]
        split = ([text] if text in self.apart else text.split(",") for text in texts)
        return list(dict.fromkeys(w if w in self.apart else w.strip() for ws in split for w in ws))

    def targets(self) -> tuple[Any, list[str]]:
        """Return the targets, as (n,) or (n, several), and their names. One alone may be text."""
        words = self._words("--target")
        if len(words) == 1 and isinstance(labels := self.apart[words[0]], list):
            return np.array(labels, object), [self.title(words[0])]
        if not words:
            return None, []
        found = self._numbers(words, "one of several targets")
        y = found.values
        return y[:, 0] if y.shape[1] == 1 else y, found.names or []

    def weights(self) -> np.ndarray | None:
        """Return the weights, which are one column and no target."""
        if not (words := self._words("--weights")):
            return None
        if (found := self._numbers(words, "a weight")).values.shape[1] > 1:
            raise ValueError(f"--weights {','.join(words)} names several columns; pass one.")
        targets = self._words("--target")  # One word for both flags leaves no target.
        if not targets or self.title(words[0]) in map(self.title, targets):
            raise ValueError(f"--weights {words[0]} is a target too; pass another column.")
        return found.values[:, 0]

    def _numbers(self, words: list[str], role: str | None = None) -> FileMatrix:
        """Return columns set apart, as a matrix. Text with no ``role`` shows only its gaps."""
        names, columns = [], []
        for word in words:
            name, column = self.title(word), self.apart[word]
            if isinstance(column, list):
                if role:
                    fault = f"{quoted(name)} holds text, such as {quoted(column[0])}"
                    raise ValueError(f"{self.path}: {fault}, and {role} needs numbers.")
                column = np.array([0.0 if label else np.nan for label in column])
            several = [f"{name} {t + 1}" for t in range(column[0].size)]  # An array of its own.
            names += several if len(several) > 1 else [name]
            columns.append(column)
        return replace(self, values=np.column_stack(columns), names=names)

    def named_units(self) -> dict[str, dict[str, str]]:
        """Return the units by name: those beside the numbers, and those below the names."""
        places = dict(zip(self.names or (), self.columns.tolist(), strict=False))
        if self.transposed:  # Each sample has one unit throughout.
            shared = ", ".join(sorted(set(self.units.values())))
            return {"beside": dict.fromkeys(places if self.units else (), shared), "below": {}}
        return {
            where: {name: units[place] for name, place in places.items() if place in units}
            for where, units in (("beside", self.units), ("below", self.unit_row))
        }

    def set_aside_json(self) -> dict[str, Any]:
        """Return the rows and columns of the file that are no part of the data."""
        return {"set_aside": [aside.as_json() for aside in self.set_aside]}

    def training(self) -> Training:
        """Return what a model file records about these samples and how they were read."""
        usual = vars(Reading())
        flags = {key: value for key, value in vars(self.reading).items() if value != usual[key]}
        units = {
            where: {k: u for k, u in by.items() if u} for where, by in self.named_units().items()
        }
        reading = {"flags": flags, "marks": self.marks, "units": units}
        record = describe_training(
            self.table(), self.targets()[0], self.weights(), precomputed=not self.reading.samples
        )
        return record._replace(reading=reading, **self.set_aside_json())


def load_samples(path: Path, reading: Reading) -> FileSamples:
    """Read samples, or else a covariance, and refuse or drop their gaps as ``reading`` says.

    Rows without a target go first, then excluded variables that have gaps, and then the rule holds.
    """
    data = FileSamples(**vars(load(path, reading)))
    if not reading.samples:
        find_missing(data, "a covariance needs every entry, in both triangles")
        data = data if data.names else replace(data, names=data.labels)
    # A column that was set aside is excluded already.
    gone = {
        name.casefold()
        for aside in data.set_aside
        for name in aside.names
        if aside.noun == "column"
    }
    typed = [text for text in reading.exclude if text.casefold() not in gone]
    excluded = find_variables(typed, data, "--exclude")
    if reading.samples:
        refuse_missing_codes(data, excluded)
    data = _with_targets(replace(data, excluded_columns=tuple(data.columns[excluded].tolist())))
    gaps = find_nonfinite(data.values).get("NaN") if excluded else None
    if gaps and len(unused := np.intersect1d(excluded, gaps.columns)):
        names = listing(map(data.name, unused))
        data = data.without(unused, "--exclude, with gaps", variables=True)
        data = data.noting(f"set aside {names}, which --exclude names, for missing values.")
    return settle_missing(data, reading.missing)


def _with_targets(data: FileSamples) -> FileSamples:
    """Drop the samples that lack a target or a weight, unless every gap is an error."""
    if not (words := [*data._words("--target"), *data._words("--weights")]):
        return data
    wanted = data._numbers(words)
    if not find_missing(wanted, "pass --missing drop-rows" * (data.reading.missing == "error")):
        return data
    lacking = np.flatnonzero(np.isnan(wanted.values).any(axis=1))
    if len(data.rows) - len(lacking) < 2:
        raise ValueError(f"{data.path}: fewer than 2 samples have a target; check --target.")
    data = data.without(lacking, "no target or weight", variables=False)
    return data.noting(f"dropped {counted(len(lacking), 'sample')} with no target or weight.")
