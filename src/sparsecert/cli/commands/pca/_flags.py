"""The groups of flags that only the pca command has."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from sparsecert.cli._options import (
    Choosing,
    Exclude,
    FitOutput,
    Include,
    counts,
    option,
    output_option,
    switch,
    trust_option,
    word,
)
from sparsecert.cli._samples import FileSamples
from sparsecert.cli.files import find_variables


@dataclass(frozen=True)
class Model:
    """The components that are wanted."""

    k: Annotated[
        str | None,
        option(
            "Variables a component: a count (by default 10), one for each (5,4,3), or auto.",
            "K|auto",
            "-k",
        ),
    ] = None
    components: Annotated[int | None, option("How many components; by default 1.", "N")] = None
    precomputed: Annotated[bool, switch("--precomputed", "The file is a covariance.")] = False
    scale: Annotated[bool, switch("--scale", "Standardise the variables.")] = False
    center: Annotated[bool, option("Subtract the means.", show_default=True)] = True
    deflation: Annotated[
        str, option("Between components: schur (the default), projection or disjoint.", "NAME")
    ] = "schur"
    objective: Annotated[str, option("variance (the default) or regression.", "NAME")] = "variance"
    solver: Annotated[
        str,
        option("branch-and-bound (the default), or outer-approximation for regression.", "NAME"),
    ] = "branch_and_bound"
    ridge: Annotated[float, option("The regression's ridge penalty.", "X")] = 0.0
    include: Include = None
    exclude: Exclude = None
    positive: Annotated[bool, switch("--non-negative", "Allow no negative loading.")] = False

    @property
    def validated(self) -> bool:
        return word(self.k or "") == "auto"

    @property
    def sizes(self) -> int | list[int] | None:
        """The one count that -k gives, or its several."""
        if self.k is None or self.validated:
            return None
        first, *others = counts(self.k, "-k")
        return [first, *others] if others else first

    @property
    def n_components(self) -> int:
        implied = len(sizes) if isinstance(sizes := self.sizes, list) else 1
        return implied if self.components is None else self.components

    def keywords(self, data: FileSamples) -> dict[str, Any]:
        """Return the arguments of the library that do not depend on the sizes."""
        plain = ("precomputed", "center", "scale", "ridge", "positive")
        return {name: getattr(self, name) for name in plain} | {
            "objective": word(self.objective),
            "solver": word(self.solver),
            "include": find_variables(self.include, data, "--include"),
            "exclude": data.excluded,
        }


@dataclass(frozen=True)
class Trust(Choosing):
    """What else to find out about the choice of variables."""

    rule: Annotated[
        str, trust_option("How -k auto picks: one-se (the default) or best.", "RULE")
    ] = "one_se"
    resample: Annotated[int, trust_option("Count the choices in N random halves.", "N", min=0)] = 0


@dataclass(frozen=True)
class PCAOutput(FitOutput):
    loadings: Annotated[Path | None, output_option("Write the loadings.", "FILE.csv")] = None
    scores: Annotated[Path | None, output_option("Write the samples' scores.", "FILE.csv")] = None
    color: Annotated[
        str | None,
        output_option(
            "Colour the report's scores by this column.", "COLUMN", "--color", "--colour"
        ),
    ] = None
