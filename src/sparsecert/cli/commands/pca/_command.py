"""The flags of the pca command, and its steps."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import typer

from sparsecert.cli._cluster import placed
from sparsecert.cli._options import READING, choice, option, output_option, switch
from sparsecert.cli._output import write_samples, write_table
from sparsecert.cli._samples import FileSamples
from sparsecert.cli._terminal import kept_warnings, note, print_json, say
from sparsecert.cli.commands._fitting import FitCommand, counts
from sparsecert.cli.files._missing import MISSING_RULES
from sparsecert.cli.files._names import find_variables
from sparsecert.inputs._arrays import dense, is_sparse
from sparsecert.inputs._checks import check_count

if TYPE_CHECKING:
    from sparsecert.cli.commands.pca._analysis import Analysis


class FindComponents(FitCommand):
    """Find sparse principal components, and prove how good they are."""

    file: Path = typer.Argument(help="Samples in rows, variables in columns.")
    k: str | None = option(
        "Variables a component: a count (by default 10), one for each (5,4,3), or auto.", "K", "-k"
    )
    components: int | None = option("How many components; by default 1.", "N")
    precomputed: bool = switch("--precomputed", "The file is a covariance.")
    scale: bool = switch("--scale", "Standardise the variables.")
    center: bool = option("Subtract the means (the default).", " ", default=True)
    deflation: str = choice("Between components: schur (default), projection or disjoint.", "schur")
    objective: str = choice("variance (the default) or regression.", "variance")
    solver: str = choice(
        "branch-and-bound (the default), or outer-approximation for regression.", "branch_and_bound"
    )
    ridge: float = option("The regression's ridge penalty.", "X", default=0.0)
    loadings: Path | None = output_option("Write the loadings.", "FILE.csv")
    scores: Path | None = output_option("Write the samples' scores.", "FILE.csv")
    color: str | None = output_option(
        "Colour the report's scores by this column.", "COLUMN", "--color", "--colour"
    )
    missing: str = choice(
        "error (the default), drop-rows, drop-columns, mean, median or pairwise.", "error", READING
    )

    def run(self) -> None:
        sizes: Any = None if self.k is None else self.k.lower()
        n = 1 if self.components is None else check_count(self.components, "n_components")
        if sizes not in (None, "auto"):
            listed = counts(sizes, "-k")
            sizes = listed if len(listed) > 1 else listed[0]
            n = self.components or len(listed)
        self._check_together(sizes == "auto")
        data = self._read()
        color = None if self.color is None else _column(data, self.color)
        options = self.options(data, "precomputed", "center", "objective", "solver")

        from sparsecert.cli.commands.pca._analysis import analyse
        from sparsecert.cli.commands.pca._dominance import dominance_notes
        from sparsecert.pca._problem import prepare

        with placed(data.values, self.scheduler) as X:
            with kept_warnings() as remarks:
                names = tuple(data.names) if data.names else None
                problem = prepare(X, n, self.deflation, names=names, **options)
            for remark in (*remarks, *dominance_notes(data, problem)):
                data = data.noting(remark)
            with kept_warnings() as cautions:
                analysis = analyse(self, data, problem, sizes)
            if (self.scores or self.report) and not self.precomputed:
                analysis.scores = problem.score_samples(analysis.found.loadings)
        analysis.cautions, analysis.color = cautions, color
        self._write_files(analysis, options)
        if self.as_json:
            for line in (*str(analysis.validation or "").splitlines(), *cautions):
                note(line)
            print_json(analysis.as_json())
        else:
            say(f"{self.file.name}: {analysis.overview()}", *analysis.text())

    def _check_together(self, auto: bool) -> None:
        """Refuse flags that do not fit together."""
        if self.folding()[0] and not auto:
            raise ValueError("--candidates are for cross-validation; add -k auto.")
        flags = {f"--{f}": getattr(self, f) for f in ("resample", "scores", "color", "scheduler")}
        for flag, given in {"-k auto": auto, **flags, "--missing": self.missing != "error"}.items():
            if given and self.precomputed:
                raise ValueError(f"{flag} needs samples, and --precomputed gives none; drop one.")
        if self.color is not None and self.report is None:
            note("--color shows in the report; add --report FILE.html to see it.")

    def _read(self) -> FileSamples:
        """Read samples or a covariance. The column of --color is a variable only with --keep."""
        settings: dict[str, Any] = {"samples": True, "usual_keys": ("X", "data")}
        if self.precomputed:
            settings = {"keep_totals": True, "usual_keys": ("covariance", "cov")}
        elif self.color is not None and self.color not in (self.keep or ()):
            settings["set_apart"] = {self.color: "--color"}
        data = self.load(MISSING_RULES, **settings)
        if data.values.dtype.kind == "c":
            raise ValueError(f"{self.file}: it holds complex numbers; sparse PCA needs real ones.")
        n, p = data.values.shape
        if self.precomputed and n != p:
            raise ValueError(
                f"{self.file}: --precomputed needs a square matrix, and it has {n} rows and {p} "
                "columns of numbers; leave the flag out for samples."
            )
        if not self.precomputed and n == p > 2 and not is_sparse(data.values):
            corner = data.values[:100, :100]
            if np.allclose(corner, corner.T, atol=0) and (corner.diagonal() > 0).all():
                remark = "the table is symmetric; if it is a covariance, pass --precomputed."
                data = data.noting(remark)
        return data

    def _write_files(self, analysis: "Analysis", options: dict[str, Any]) -> None:
        data, found = analysis.data, analysis.found
        if self.save:
            found.save(self.save, options, data.training())
        if self.loadings:
            rows = ([data.name(j), *found.loadings[:, j].tolist()] for j in found.used)
            write_table(self.loadings, ["variable", *found.titles], rows)
        if self.scores:
            write_samples(self.scores, data, found.titles, analysis.scores)
        if self.report:
            from sparsecert.cli.commands.pca._page import write_report

            write_report(self.report, analysis)


def _column(data: FileSamples, typed: str) -> tuple[str, np.ndarray]:
    """Return the name and the values of the column that --color names."""
    if typed in data.apart:
        return data.title(typed), np.asarray(data.apart[typed])
    values = data.values.tocsc() if is_sparse(data.values) else data.values
    return typed, dense(values[:, find_variables([typed], data, "--color")[:1]]).ravel()
