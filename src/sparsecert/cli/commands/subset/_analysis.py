"""What the subset command found, and the words that the terminal and the report both use for it."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sparsecert.cli._fits import Rows, margin, rivals, swaps
from sparsecert.cli._terminal import REMEDIES
from sparsecert.cli.commands.subset._source import Source
from sparsecert.messages._wording import counted, listing, rounded

if TYPE_CHECKING:
    from sparsecert.subset import Subset, SubsetProblem, SubsetValidation

PATH_HEADER = ("k", "residual", "R2", "BIC", "gap", "status")
NEXT_BEST_HEADER = ("next best", "worse by", "takes", "in place of")


@dataclass(frozen=True)
class SubsetAnalysis:
    """A fit for each size that was asked for. ``cautions`` are the library's warnings."""

    source: Source
    problem: "SubsetProblem"
    fits: "list[Subset]"
    validation: "SubsetValidation | None"
    cautions: tuple[str, ...] = ()

    @property
    def featured(self) -> "Subset":
        """The fit to show in full: the smallest of those with the least BIC."""
        return min(self.fits, key=lambda fit: (fit.bic, len(fit.support)))

    def overview(self) -> str:
        """Say what was analysed."""
        n, p = self.source.data.values.shape
        samples = counted(n, "sample" if self.source.weights is None else "weighted sample")
        return f"{samples} of {counted(p, 'variable')}, to predict {listing(self.source.targets)}"

    def heading(self, fit: "Subset") -> str:
        """Say how large a fit is, and how good."""
        least = ", the least BIC of these sizes" * (len(self.fits) > 1 and fit is self.featured)
        return f"{counted(len(fit.support), 'variable')}, R2 {fit.r2:.6g}{least}"

    def coefficients(self, fit: "Subset") -> tuple[list[str], Rows, str]:
        """Return the header, the rows and the alignment of a fit's coefficients."""
        data, targets = self.source.data, self.source.targets
        terms = [("(intercept)", fit.intercept)] * self.problem.design.fit_intercept
        terms += [(data.name(j), fit.coef[j]) for j in fit.support]
        rows = [[name, *(f"{value:+.6g}" for value in np.ravel(values))] for name, values in terms]
        titles = targets if len(targets) > 1 else ["coefficient"]
        return ["variable" if data.names else "position", *titles], rows, "<" + ">" * len(titles)

    def claim(self, fit: "Subset") -> str:
        """Say in words what was proved about a fit, with every condition on it."""
        problem, certificate = self.problem, fit.certificate
        conditions = {
            "with no intercept": not problem.design.fit_intercept,
            "with non-negative coefficients": problem.design.positive,
            "with coefficients that sum to one": problem.design.sum_to_one,
            "with the included variables": len(problem.design.include),
            "without the excluded ones": len(problem.design.kept) < problem.design.X.shape[1],
        }
        none = rivals(len(fit.support), conditions)
        measure = f"{'weighted ' * (problem.design.weights is not None)}sum of squared errors"
        measure += " plus ridge penalty" * bool(problem.design.ridge)
        if certificate.status == "optimal":
            return f"Proved: {none} has a smaller {measure}, to within {margin(certificate)}."
        remedy = REMEDIES.get(certificate.status, "")
        if certificate.bound <= 0:
            n, p = problem.design.X.shape
            remedy += " With so few samples, a --ridge helps." * (
                n <= p and not problem.design.ridge
            )
            return f"Not proved to be the best: no bound above 0 was found. {remedy}"
        return (
            f"Not proved to be the best. Proved: {none} has a {measure} below "
            f"{rounded(certificate.bound, 8, up=False)}; this one has {certificate.value:.8g}. "
            f"{remedy}"
        )

    def path_rows(self) -> Rows:
        """Return a line for each size."""
        return [
            [
                str(len(fit.support)),
                f"{fit.residual:.8g}",
                f"{fit.r2:.6f}",
                f"{fit.bic:.2f}",
                f"{fit.certificate.gap:.2g}",
                fit.certificate.status,
            ]
            for fit in self.fits
        ]

    def variables(self, fit: "Subset") -> str:
        """Name a fit's variables, or the first of many."""
        return listing(fit.support, 8, self.source.data.name)

    def next_best(self, fit: "Subset") -> Rows:
        """Return each runner-up's residual, its excess, and the variables that it swaps."""
        rows = []
        for other in fit.runners_up:
            excess = f"{other.value / fit.residual - 1:.2%}" if fit.residual else ""
            changes = swaps(self.source.data, fit.support, other.support)
            rows.append([f"{other.value:.8g}", excess, *changes])
        return rows

    def unlisted(self, fit: "Subset") -> str:
        """Say what is proved about the supports that are not among the runners-up."""
        if fit.runners_up_bound is None or math.isinf(fit.runners_up_bound):
            return "There is no other choice."
        return f"No other choice is below {rounded(fit.runners_up_bound, 8, up=False)}."
