"""The flags of the subset command, and its steps."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import typer

from sparsecert.cli._cluster import placed
from sparsecert.cli._options import READING, Words, choice, option, switch
from sparsecert.cli._samples import FileSamples
from sparsecert.cli._terminal import kept_warnings, note, print_json, say
from sparsecert.cli.commands._fitting import FitCommand
from sparsecert.cli.files._cells import is_whole
from sparsecert.cli.files._names import find_variables
from sparsecert.messages._wording import listing, quoted

_MISSING_RULES = ("error", "drop_rows", "drop_columns", "mean", "median")
_SIZES = re.compile(r"(\d{1,9})(?:(?:-|:|\.\.)(\d{1,9}))?")
_FEW_SAMPLES = 10  # Tuning: in fewer, two distinct amounts are no sign of two classes.
_CLASS_NAME = re.compile(
    r"(?i)target|(.*[\W_])?(label|class|group|cluster|category|(sub)?type|species|diagnosis)"
)


class FindSubsets(FitCommand):
    """Find the few variables that predict a target best, and prove how good they are."""

    file: Path = typer.Argument(help="Samples in rows; variables and targets in columns.")
    target: list[str] = option(
        "What to predict, by name or number from 1. Several share a support.", "COLUMN", default=...
    )
    k: str = option(
        "Variables to choose: a count, several (2,4 or 1-10), auto for cross-validation (the "
        "default), or the best of any size by aic, bic or ebic.",
        "K",
        "-k",
        default="auto",
    )
    family: str | None = choice("gaussian, binomial (default for two classes) or poisson.", None)
    factor: Words = option("Numbers that are codes for levels. Repeatable.", "COLUMN")
    intercept: bool | None = option("Fit a constant; by default for real data.", " ")
    ridge: float = option("The penalty on the squared coefficients.", "X", default=0.0)
    scale: bool = switch("--scale", "Apply the ridge to standardised columns.")
    sum_to_one: bool = switch("--sum-to-one", "Make the coefficients sum to one.")
    weights: str | None = option("The weight of each sample.", "COLUMN")
    start: Words = option("Variables to try first.", "NAME,...")
    max_nonzero: int | None = option("The largest size to consider.", "K")
    missing: str = choice(
        "error (the default), mean, median, drop-rows or drop-columns.", "error", READING
    )

    def run(self) -> None:
        sizes = self._sizes()
        if sizes != "auto" and (self.folding()[0] or self.rule != "one_se"):
            raise ValueError("--candidates and --rule are for cross-validation; pass -k auto.")
        if self.save and isinstance(sizes, list) and sum(map(len, sizes)) > 1:
            raise ValueError("--save writes one model; pass one count to -k, or auto or ebic.")
        data = self._read()
        options = self.options(data, "sum_to_one", "max_nonzero")
        options["start"] = find_variables(self.start, data, "--start")
        table, (y, targets) = data.table(), data.targets()
        if self.scheduler is not None and table is not data.values:
            raise ValueError("--scheduler takes no factors; drop it, or --ignore them.")
        family = self.family or _family_of(data, y, targets)
        if family == "binomial" and y.dtype.kind == "f" and is_whole(y):
            y = y.astype(np.int64)  # So that the classes are written 0 and 1.
        given: dict[str, Any] = {"family": family, "fit_intercept": self.intercept}
        given |= {"names": tuple(data.names or ()) or None, "target_names": tuple(targets)}

        from sparsecert.cli.commands.subset._analysis import analyse
        from sparsecert.cli.commands.subset._page import write_report
        from sparsecert.subset._prepare import prepare
        from sparsecert.subset._saved import save_subset

        with placed(table, self.scheduler) as X, kept_warnings() as cautions:
            problem = prepare(X, y, sample_weight=data.weights(), **given, **options)
            analysis = analyse(self, data, problem, sizes)
        analysis.cautions = cautions
        if self.save:
            options["fit_intercept"] = problem.design.fit_intercept
            save_subset(self.save, analysis.featured, options, data.training())
        if self.report:
            write_report(self.report, analysis)
        if self.as_json:
            for caution in cautions:
                note(caution)
            print_json(analysis.as_json())
        else:
            say(f"{self.file.name}: {analysis.overview()}", *analysis.text())

    def _sizes(self) -> list[range] | str:
        """Return the sizes that -k gives, or its word."""
        if self.k.lower() in ("auto", "aic", "bic", "ebic"):
            return self.k.lower()
        matches = [_SIZES.fullmatch(part.strip()) for part in self.k.split(",")]
        spans = [range(int(m[1]), int(m[2] or m[1]) + 1) for m in matches if m]
        if len(spans) < len(matches) or not all(spans):
            remedy = "pass 5, or 2,4, or 1-10, or one of auto, aic, bic and ebic"
            raise ValueError(f"-k {self.k} is not a count; {remedy}.")
        return spans

    def _read(self) -> FileSamples:
        if self.weights in self.target:
            raise ValueError(f"--weights {self.weights} is a target too; pass another column.")
        apart = dict.fromkeys(self.target, "--target")
        apart |= {} if self.weights is None else {self.weights: "--weights"}
        usual = {"samples": True, "predictors": True, "usual_keys": ("X", "data")}
        return self.load(_MISSING_RULES, set_apart=apart, factor=self.factor, **usual)


def _family_of(data: FileSamples, y: np.ndarray, targets: list[str]) -> str | None:
    """Take 0 and 1 as two classes, and stop at other numbers that may be classes or amounts."""
    if y.ndim > 1 or y.dtype.kind not in "biuf":
        return None
    values = np.unique(y)
    if values.tolist() == [0, 1]:
        return "binomial"
    is_pair = len(values) == 2 and len(y) >= _FEW_SAMPLES
    is_few = 1 < len(values) <= max(2, min(100, len(y) / 2))
    if not (values % 1).any() and (is_pair or (is_few and _CLASS_NAME.fullmatch(targets[0]))):
        as_classes = "--family binomial if they are two classes"
        if len(values) > 2:
            as_classes = "a target of two classes, since more are not supported"
        raise ValueError(
            f"{data.path}: {quoted(targets[0])} holds only {listing(values, 10, '{:g}'.format)}, "
            f"which look like codes for classes; pass --family gaussian if they are amounts, or "
            f"{as_classes}."
        )
    return "gaussian"
