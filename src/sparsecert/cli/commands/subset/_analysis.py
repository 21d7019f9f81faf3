"""What the subset command found, and the words that the terminal and the report both use for it."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert.cli._fits import Rows, margin, rivals, swaps
from sparsecert.cli._samples import FileSamples
from sparsecert.cli._terminal import REMEDIES, certificate_text
from sparsecert.messages._wording import counted, listing, quoted, rounded

if TYPE_CHECKING:
    from sparsecert.subset import (
        Subset,
        SubsetPath,
        SubsetProblem,
        SubsetSelection,
        SubsetValidation,
    )

Table = tuple[list[str], Rows, str]  # The header, the rows and the alignment.

RATIOS = {"binomial": "odds ratio", "poisson": "rate ratio"}
_MOST_OTHERS = 10  # Tuning: the variables that are listed as chosen only in resamples.
_SEPARATION = (
    "Separation: these variables predict some samples perfectly, so the coefficients marked 'not "
    "finite' grow without limit. The proof holds. For finite ones, pass --ridge 1 --scale."
)


@dataclass(frozen=True)
class SubsetAnalysis:
    """A fit for each size that was asked for. ``cautions`` are the library's warnings.

    For a report, ``fitted`` holds each sample's least squares prediction. For a likelihood,
    ``held_out`` holds each one's prediction from the other folds, and the folds' scores.
    """

    data: FileSamples
    problem: "SubsetProblem"
    fits: "SubsetPath"
    validation: "SubsetValidation | None"
    fitted: Any = None
    held_out: "tuple[np.ndarray, SubsetValidation] | None" = None
    selection: "SubsetSelection | None" = None
    cautions: tuple[str, ...] = ()

    @property
    def featured(self) -> "Subset":
        """The fit to show in full: that of least extended BIC, which may have no variable."""
        return self.fits.best()

    @property
    def targets(self) -> list[str]:
        return list(map(str, self.problem.target.names or ()))

    @property
    def loss(self) -> str:
        """The name of what a fit of a given size minimises."""
        return "residual" if self.problem.target.family == "gaussian" else "deviance"

    def overview(self) -> str:
        """Say what was analysed."""
        design, (n, p) = self.problem.design, self.data.values.shape
        samples = counted(n, "sample" if design.weights is None else "weighted sample")
        factors = self.problem.terms.factors
        variables = counted(p, "variable") + f" ({counted(len(factors), 'factor')})" * bool(factors)
        goal = listing(self.targets)
        if classes := self.problem.target.classes:
            goal += f" = {quoted(classes[1])} against {quoted(classes[0])}, by logistic regression"
        goal += ", by Poisson regression" * (design.family == "poisson")
        return f"{samples} of {variables}, to predict {goal}"

    def heading(self, fit: "Subset") -> str:
        """Say how large a fit is, and how good."""
        size = counted(fit.size, "variable") if fit.size else "no variable"
        share = "R2" if fit.family == "gaussian" else "share of deviance explained"
        least = ", the least extended BIC of these fits"
        is_least = len(self.fits) > 1 and fit is self.featured
        return f"{size}, {share} {fit.r2:z.6g}" + least * is_least

    def named(self, fit: "Subset") -> "Subset":
        """Return a fit whose columns are named as the command names them."""
        return replace(fit, names=tuple(map(self.data.name, range(fit.n_features))))

    def coefficients(self, fit: "Subset") -> Table:
        """Return a fit's coefficients, with any ratios, reference levels and intervals."""
        estimates = self.named(fit)._estimates()
        titles = self.targets if len(self.targets) > 1 else ["coefficient"]
        header = ["variable" if self.data.names else "position", *titles]
        rows = [[str(term), *map(_figure, np.ravel(values))] for term, values in estimates]
        above = [""] * (len(rows) - len(fit.chosen_terms))  # The intercept's row.
        more = {}
        if ratio := RATIOS.get(fit.family):
            more[ratio] = above + [_ratio(value) for _, value in estimates[len(above) :]]
        if (selection := self.selection) and fit is selection.fit:
            if len(titles) == 1:
                write = _ratio if ratio else lambda end: f"{end:z.4g}"
                ends = selection.interval[fit.chosen_terms]
                more["95% interval"] = above + [" to ".join(map(write, pair)) for pair in ends]
            shares = selection.frequency[fit.term_columns[fit.chosen_terms]]
            more["chosen"] = above + [f"{share:.0%}" for share in shares]
        align = "<" + ">" * (len(titles) + len(more))
        if any(references := fit._references()):
            more["against"], align = references, align + "<"
        rows = [[*row, *(column[i] for column in more.values())] for i, row in enumerate(rows)]
        return [*header, *more], rows, align

    def remarks(self, fit: "Subset") -> list[str]:
        """Return what the reader must know before using a fit."""
        return [_SEPARATION] * fit.separated + list(self.cautions if fit is self.featured else ())

    def certificate(self, fit: "Subset") -> str:
        objective = fit.certificate.objective
        criterion = "penalised " * bool(self.problem.design.ridge) + objective.upper()
        measure = objective if fit.max_nonzero is None else criterion
        return f"Certificate: {certificate_text(fit.certificate, measure)}"

    def claim(self, fit: "Subset") -> str:
        """Say in words what was proved about a fit, with every condition on it."""
        design, certificate = self.problem.design, fit.certificate
        if not fit.size and fit.max_nonzero is None:
            return "This model predicts the same for every sample."
        conditions = {
            "with no intercept": not design.fit_intercept,
            "with non-negative coefficients": design.positive,
            "with coefficients that sum to one": design.sum_to_one,
            "with the included variables": len(design.include),
            "without the excluded ones": fit.excluded,
            f"with gaps filled by the {self.problem.missing}": fit.fill is not None,
        }
        none = rivals(fit.size, conditions)
        measure = "weighted " * (design.weights is not None)
        measure += "sum of squared errors" if fit.family == "gaussian" else "deviance"
        measure += " plus ridge penalty" * bool(design.ridge)
        if fit.max_nonzero is not None:
            none = rivals(fit.max_nonzero, conditions).replace("choice of", "choice of up to")
            measure = certificate.objective.upper() + f" (of the {measure})" * bool(design.ridge)
        if certificate.status == "optimal":
            return f"Proved: {none} has a smaller {measure}, to within {margin(certificate)}."
        remedy = REMEDIES.get(certificate.status, "")
        if certificate.bound <= 0 and fit.max_nonzero is None:
            n, p = design.X.shape
            remedy += " With so few samples, a --ridge helps." * (n <= p and not design.ridge)
            return f"Not proved to be the best: no bound above 0 was found. {remedy}"
        return (
            f"Not proved to be the best. Proved: {none} gets the {measure} below "
            f"{rounded(certificate.bound, 8, up=False)}; this one has {certificate.value:.8g}. "
            f"{remedy}"
        )

    def path(self) -> Table:
        """Return a line for each size, and for the model with no variable."""
        header = ["k", self.loss, "R2", "adj. R2", "EBIC", "BIC", "AIC", "gap", "status"]
        rows = [
            [
                str(fit.size),
                f"{fit.residual:.8g}",
                *(f"{share:z.4f}" if share == share else "" for share in (fit.r2, fit.adjusted_r2)),
                *(f"{value:z.2f}" for value in (fit.ebic, fit.bic, fit.aic)),
                f"{fit.certificate.gap:.2g}",
                fit.certificate.status,
            ]
            for fit in self.fits.with_baseline()
        ]
        return header, rows, ">" * 8 + "<"

    def variables(self, fit: "Subset") -> str:
        """Name a fit's variables, or the first of many."""
        return listing(fit.support, 8, self.data.name) or "none"

    def next_best(self, fit: "Subset") -> Table:
        """Return each runner-up's value, its excess, and the variables that it swaps."""
        rows, best = [], fit.certificate.value
        for other in fit.runners_up:
            excess = f"{other.value - best:.3g}"
            if fit.max_nonzero is None:
                excess = f"{other.value / best - 1:.2%}" if best else ""
            rows.append(
                [f"{other.value:.8g}", excess, *swaps(self.data, fit.support, other.support)]
            )
        return ["next best", "worse by", "takes", "in place of"], rows, ">><<"

    def unlisted(self, fit: "Subset") -> str:
        """Say what is proved about the supports that are not among the runners-up."""
        if fit.runners_up_bound is None or math.isinf(fit.runners_up_bound):
            return "There is no other choice."
        return f"No other choice is below {rounded(fit.runners_up_bound, 8, up=False)}."

    def stability(self, selection: "SubsetSelection") -> list[str]:
        """Say what the resamples chose."""
        fit, shares = selection.fit, selection.frequency
        of = RATIOS.get(fit.family, "coefficient")
        how = f"of {counted(fit.size, 'variable')}"
        how = how if fit.max_nonzero is None else f"by {fit.certificate.objective.upper()}"
        samples = counted(selection.n_resamples, "bootstrap sample")
        sentences = [
            f"The choice {how} was repeated on {samples} "
            f"({selection.n_proved:,} proved optimal), and {selection.support_frequency:.0%} chose "
            f"exactly these variables. An interval holds the middle 95% of a term's {of}s, "
            "counting it as having no effect wherever it was not chosen."
        ]
        ranked = np.argsort(-shares, kind="stable")
        if others := [j for j in ranked if shares[j] and j not in fit.support]:
            named = listing(others, _MOST_OTHERS, lambda j: f"{self.data.name(j)} {shares[j]:.0%}")
            sentences.append(f"Also chosen: {named}.")
        return sentences


def _figure(value: Any) -> str:
    return f"{value:+.6g}" if value == value else "not finite"


def _ratio(logarithm: float) -> str:
    """Write an odds or rate ratio, with enough digits to tell it from 1."""
    if math.isnan(logarithm):
        return ""
    digits = 4 + max(0, -1 - math.floor(math.log10(min(abs(logarithm), 1) or 1)))
    return f"{math.exp(logarithm):.{digits}g}" if logarithm < 700 else "inf"
