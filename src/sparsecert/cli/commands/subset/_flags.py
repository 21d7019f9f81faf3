"""The group of flags that only the subset command has."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from sparsecert.cli._options import Exclude, Include, option, switch, word
from sparsecert.cli.files import FileMatrix, find_variables

_SIZES = re.compile(r"(\d{1,9})(?:(?:-|:|\.\.)(\d{1,9}))?")


@dataclass(frozen=True)
class Regression:
    """The fit that is wanted."""

    target: Annotated[
        list[str],
        option("What to predict, by name or number from 1. Several share one support.", "COLUMN"),
    ]
    k: Annotated[
        str,
        option(
            "Variables to choose: a count, several (2,4 or 1-10), or auto (the default).",
            "K|auto",
            "-k",
        ),
    ] = "auto"
    intercept: Annotated[bool, option("Fit a constant as well.", show_default=True)] = True
    ridge: Annotated[float, option("The penalty on the squared coefficients.", "X")] = 0.0
    positive: Annotated[bool, switch("--non-negative", "Allow no negative coefficient.")] = False
    sum_to_one: Annotated[bool, switch("--sum-to-one", "Make the coefficients sum to one.")] = False
    weights: Annotated[str | None, option("The weight of each sample.", "COLUMN")] = None
    include: Include = None
    exclude: Exclude = None
    start: Annotated[list[str] | None, option("Variables to try first.", "NAME,...")] = None

    def sizes(self) -> list[range] | None:
        """Return the sizes that -k gives, or None for auto."""
        if word(self.k) == "auto":
            return None
        matches = [_SIZES.fullmatch(part.strip()) for part in self.k.split(",")]
        spans = [range(int(m[1]), int(m[2] or m[1]) + 1) for m in matches if m]
        if len(spans) < len(matches) or not all(spans):
            raise ValueError(f"-k {self.k} is not a count; pass 5, or 2,4, or 1-10, or auto.")
        return spans

    def keywords(self, data: FileMatrix) -> dict[str, Any]:
        """Return the arguments of the library that do not depend on the size or the samples."""
        plain = {name: getattr(self, name) for name in ("ridge", "positive", "sum_to_one")}
        variables = {
            name: find_variables(getattr(self, name), data, f"--{name}")
            for name in ("include", "exclude", "start")
        }
        return {"fit_intercept": self.intercept, **plain, **variables}
