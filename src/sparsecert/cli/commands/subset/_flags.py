"""The groups of flags that only the subset command has."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from sparsecert.cli._options import Choosing, Exclude, Include, option, switch, trust_option, word
from sparsecert.cli._samples import FileSamples
from sparsecert.cli.files import find_variables

_SIZES = re.compile(r"(\d{1,9})(?:(?:-|:|\.\.)(\d{1,9}))?")


@dataclass(frozen=True)
class SubsetFlags:
    """The fit that is wanted."""

    target: Annotated[
        list[str],
        option("What to predict, by name or number from 1. Several share one support.", "COLUMN"),
    ]
    k: Annotated[
        str,
        option(
            "Variables to choose: a count, several (2,4 or 1-10), auto for cross-validation (the "
            "default), or the best of any size by aic, bic or ebic.",
            "K",
            "-k",
        ),
    ] = "auto"
    family: Annotated[
        str | None,
        option("gaussian, binomial (the default for two classes) or poisson.", "NAME"),
    ] = None
    factor: Annotated[
        list[str] | None, option("Numbers that are codes for levels. Repeatable.", "COLUMN")
    ] = None
    intercept: Annotated[bool | None, option("Fit a constant; by default for real data.")] = None
    ridge: Annotated[float, option("The penalty on the squared coefficients.", "X")] = 0.0
    scale: Annotated[bool, switch("--scale", "Apply the ridge to standardised columns.")] = False
    positive: Annotated[bool, switch("--non-negative", "Allow no negative coefficient.")] = False
    sum_to_one: Annotated[bool, switch("--sum-to-one", "Make the coefficients sum to one.")] = False
    weights: Annotated[str | None, option("The weight of each sample.", "COLUMN")] = None
    include: Include = None
    exclude: Exclude = None
    start: Annotated[list[str] | None, option("Variables to try first.", "NAME,...")] = None
    max_nonzero: Annotated[int | None, option("The largest size to consider.", "K")] = None

    def sizes(self) -> list[range] | str:
        """Return the sizes that -k gives, or its word."""
        if word(self.k) in ("auto", "aic", "bic", "ebic"):
            return word(self.k)
        matches = [_SIZES.fullmatch(part.strip()) for part in self.k.split(",")]
        spans = [range(int(m[1]), int(m[2] or m[1]) + 1) for m in matches if m]
        if len(spans) < len(matches) or not all(spans):
            remedy = "pass 5, or 2,4, or 1-10, or one of auto, aic, bic and ebic"
            raise ValueError(f"-k {self.k} is not a count; {remedy}.")
        return spans

    def reading(self) -> dict[str, Any]:
        """Return what the reader must know about the columns."""
        if self.weights in self.target:
            raise ValueError(f"--weights {self.weights} is a target too; pass another column.")
        weights = {} if self.weights is None else {self.weights: "--weights"}
        return {name: getattr(self, name) for name in ("include", "exclude", "factor")} | {
            "set_apart": dict.fromkeys(self.target, "--target") | weights,
            "samples": True,
            "predictors": True,
            "usual_keys": ("X", "data"),
        }

    def keywords(self, data: FileSamples) -> dict[str, Any]:
        """Return the arguments of the library that do not depend on the size or the samples."""
        plain = ("ridge", "scale", "positive", "sum_to_one", "max_nonzero")
        return {name: getattr(self, name) for name in plain} | {
            "fit_intercept": self.intercept,
            "include": find_variables(self.include, data, "--include"),
            "exclude": data.excluded,
            "start": find_variables(self.start, data, "--start"),
        }


@dataclass(frozen=True)
class SubsetChoosing(Choosing):
    """How to choose k, and how far to trust the choice."""

    rule: Annotated[
        str, trust_option("How -k auto picks: one-se (the default) or best.", "RULE")
    ] = "one_se"
    resample: Annotated[
        int, trust_option("Repeat the selection on N bootstrap samples.", "N", min=0)
    ] = 0
