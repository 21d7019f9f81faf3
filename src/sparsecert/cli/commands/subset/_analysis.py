"""What the subset command finds, in words for the terminal and the report, and as JSON."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsecert.cli import _terminal as terminal
from sparsecert.cli._samples import FileSamples
from sparsecert.cli._terminal import Json, Part, Styled, TextTable, attributes, finite
from sparsecert.cli.commands import _fitting as fitting
from sparsecert.messages._wording import counted, listing, quoted
from sparsecert.subset._functions import fit_path
from sparsecert.subset._problem import SubsetProblem
from sparsecert.subset._resampling import SubsetSelection, bootstrap
from sparsecert.subset._results import RATIOS, Subset, SubsetPath
from sparsecert.subset._validation import SubsetValidation, cross_validate, predict_held_out

ROWS_SHOWN = 20  # Tuning: the rows that a report shows of a long table.
_MOST_OTHERS = 10  # Tuning: the variables that are listed as chosen only in resamples.
_SEPARATION = (
    "Separation: these variables predict some samples perfectly, so the coefficients marked 'not "
    "finite' grow without limit. The proof holds. For finite ones, pass --ridge 1 --scale."
)


@dataclass
class SubsetAnalysis:
    """A fit for each size that was asked for. ``cautions`` are the library's warnings.

    The ``featured`` fit is shown in full: that of least extended BIC, which may have no variable.
    For a report, ``fitted`` holds each sample's least squares prediction. For a likelihood,
    ``held_out`` holds each one's prediction from the other folds, and the folds' scores.
    """

    data: FileSamples
    problem: SubsetProblem
    fits: SubsetPath
    featured: Subset
    validation: SubsetValidation | None
    fitted: Any = None
    held_out: tuple[np.ndarray, SubsetValidation] | None = None
    selection: SubsetSelection | None = None
    cautions: Sequence[str] = ()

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

    def text(self) -> Iterator[Part]:
        """Yield how the size was chosen, or a line for each size; and then one fit in full."""
        if self.validation is not None:
            yield from ("", *fitting.validation(self.validation))
        if len(self.fits) > 1:
            yield from ("", self.path())
        yield from ("", Styled(f"Best subset: {self.heading(self.featured)}"))
        yield from self.describe(self.featured)

    def heading(self, fit: Subset) -> str:
        """Say how large a fit is, and how good."""
        size = counted(fit.size, "variable") if fit.size else "no variable"
        share = "R2" if fit.family == "gaussian" else "share of deviance explained"
        least = ", the least extended BIC of these fits"
        is_least = len(self.fits) > 1 and fit is self.featured
        return f"{size}, {share} {fit.r2:z.6g}" + least * is_least

    def describe(self, fit: Subset) -> Iterator[Part]:
        """Yield a fit's coefficients, what was proved, and what to know before using it."""
        proof, measure = fit.certificate, fit.certificate.objective
        if fit.max_nonzero is not None:
            measure = "penalised " * bool(self.problem.design.ridge) + measure.upper()
        yield self._coefficients(fit)
        yield Styled(terminal.certificate_text(proof, measure, maximum=False), "soft")
        yield Styled(self._claim(fit), f"claim {proof.status}")
        yield from fitting.runners_up(self.data, fit, maximum=False)
        if self.selection is not None and fit is self.featured:
            yield from self._stability(self.selection)
        remarks = [_SEPARATION] * fit.separated + list(self.cautions) * (fit is self.featured)
        yield from (Styled(remark, "claim bold") for remark in remarks)

    def _named(self, fit: Subset) -> Subset:
        """Return a fit whose columns are named as the command names them."""
        return replace(fit, names=tuple(map(self.data.name, range(fit.n_features))))

    def _coefficients(self, fit: Subset) -> TextTable:
        """Return a fit's coefficients, with any ratios, reference levels and intervals."""
        estimates = self._named(fit)._estimates()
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
        return TextTable([*header, *more], rows, align, ROWS_SHOWN)

    def _claim(self, fit: Subset) -> str:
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
        measure = "weighted " * (design.weights is not None)
        measure += "sum of squared errors" if fit.family == "gaussian" else "deviance"
        measure += " plus ridge penalty" * bool(design.ridge)
        none = fitting.rivals(fit.size, conditions)
        if fit.max_nonzero is not None:
            none = fitting.rivals(fit.max_nonzero, conditions, or_fewer=True)
            measure = certificate.objective.upper() + f" (of the {measure})" * bool(design.ridge)
        elif certificate.status != "optimal" and certificate.bound <= 0:
            remedy, (n, p) = terminal.REMEDIES.get(certificate.status, ""), design.X.shape
            remedy += " With so few samples, a --ridge helps." * (n <= p and not design.ridge)
            return f"Not proved to be the best: no bound above 0 was found. {remedy}"
        return fitting.claim(certificate, none, measure, maximum=False)

    def path(self, titles: Sequence[str] = ()) -> TextTable:
        """Return a line for each size and for the model with no variable, or some columns only."""
        lines = []
        for fit in self.fits.with_baseline():
            line: Json = {"k": fit.size, self.loss: f"{fit.residual:.8g}"}
            for title, share in (("R2", fit.r2), ("adj. R2", fit.adjusted_r2)):
                line[title] = "" if math.isnan(share) else f"{share:z.4f}"
            line |= {name.upper(): f"{getattr(fit, name):z.2f}" for name in ("ebic", "bic", "aic")}
            line |= {"gap": f"{fit.certificate.gap:.2g}", "status": fit.certificate.status}
            lines.append(line | {"variables": self.variables(fit)})
        titles = titles or list(lines[0])
        align = "".join("<" if title in ("status", "variables") else ">" for title in titles)
        return TextTable(titles, [[line[t] for t in titles] for line in lines], align, ROWS_SHOWN)

    def variables(self, fit: Subset) -> str:
        """Name a fit's variables, or the first of many."""
        return listing(fit.support, 8, self.data.name) or "none"

    def _stability(self, selection: SubsetSelection) -> Iterator[str]:
        """Say what the resamples chose."""
        fit, shares = selection.fit, selection.frequency
        of = RATIOS.get(fit.family, "coefficient")
        how = f"of {counted(fit.size, 'variable')}"
        how = how if fit.max_nonzero is None else f"by {fit.certificate.objective.upper()}"
        samples = counted(selection.n_resamples, "bootstrap sample")
        yield (
            f"The choice {how} was repeated on {samples} "
            f"({selection.n_proved:,} proved optimal), and {selection.support_frequency:.0%} chose "
            f"exactly these variables. An interval holds the middle 95% of a term's {of}s, "
            "counting it as having no effect wherever it was not chosen."
        )
        ranked = np.argsort(-shares, kind="stable")
        if others := [j for j in ranked if shares[j] and j not in fit.support]:
            named = listing(others, _MOST_OTHERS, lambda j: f"{self.data.name(j)} {shares[j]:.0%}")
            yield f"Also chosen: {named}."

    def as_json(self) -> Json:
        """Return each fit that was asked for and, where there are several, the ``best`` too."""
        target = self.problem.target
        document: Json = {"family": target.family, "fits": list(map(self._fit_json, self.fits))}
        if len(self.fits) > 1:
            document["best"] = self._fit_json(self.featured)
        if target.classes:
            document["classes"] = target.classes
        if len(self.targets) > 1:
            document["targets"] = self.targets
        if self.validation is not None:
            document["cross_validation"] = fitting.validation_json(self.validation, "r2")
        if (selection := self.selection) is not None:
            ranked = np.argsort(-selection.frequency, kind="stable")
            chosen = ranked[: np.count_nonzero(selection.frequency)]
            document["resampling"] = {
                **fitting.variables_json(self.data, chosen),
                "frequency": selection.frequency[chosen],
                "interval": selection.interval[selection.fit.chosen_terms],
                **attributes(selection, "support_frequency", "n_resamples", "n_proved"),
            }
        return document | self.data.set_aside_json()

    def _fit_json(self, fit: Subset) -> Json:
        """Return a fit, with ``coef`` aligned to ``terms``: without factors, the support."""
        chosen, terms = fit.chosen_terms, self._named(fit).terms
        coef, intercept = fit._finite_coefficients()
        figures = ("r2", "adjusted_r2", "aic", "bic", "ebic", "deviance")
        entry = {
            **fitting.variables_json(self.data, fit.support),
            "terms": [terms[t] for t in chosen],
            "coef": coef[chosen],
            "intercept": finite(intercept),
            "certificate": terminal.certificate_json(fit.certificate),
            **{name: finite(getattr(fit, name)) for name in figures},
            **fitting.runners_up_json(self.data, fit),
        }
        if ratio := RATIOS.get(fit.family):
            with np.errstate(over="ignore"):
                entry |= {ratio.replace(" ", "_"): np.exp(coef[chosen]), "separated": fit.separated}
        return entry if fit.max_nonzero is None else entry | {"max_nonzero": fit.max_nonzero}


def _figure(value: Any) -> str:
    return f"{value:+.6g}" if value == value else "not finite"


def _ratio(logarithm: float) -> str:
    """Write an odds or rate ratio, with enough digits to tell it from 1."""
    if math.isnan(logarithm):
        return ""
    digits = 4 + max(0, -1 - math.floor(math.log10(min(abs(logarithm), 1) or 1)))
    return f"{math.exp(logarithm):.{digits}g}" if logarithm < 700 else "inf"


def analyse(
    flags: fitting.FitCommand, data: FileSamples, problem: SubsetProblem, sizes: list[range] | str
) -> SubsetAnalysis:
    """Do all the searching within one time limit."""
    cv = cross_validate(problem, *flags.folding()) if sizes == "auto" else None
    goals: list[Any] = [cv.n_nonzero if cv else sizes]
    if isinstance(sizes, list):
        goals = [problem.check_size(k) for span in sizes for k in span]
    holds_out = flags.report is not None and problem.target.family != "gaussian"
    budget = problem.budget.share(1 - 0.5 * bool(flags.resample) - 0.2 * holds_out)
    if len(goals) > 1:
        fits = fit_path(problem, goals, budget)
    else:
        fits = SubsetPath([problem.solve(goals[0], budget)])
    analysis = SubsetAnalysis(data, problem, fits, fits.best(), cv)
    goal = goals[0] if len(goals) == 1 else analysis.featured.size
    if holds_out:
        part = problem.budget.share(0.3 if flags.resample else 1.0)
        n_folds = min(flags.folds, len(data.rows))
        analysis.held_out = predict_held_out(problem, goal, n_folds, flags.seed, part)
    elif flags.report:
        analysis.fitted = problem.predict(analysis.featured, np.arange(len(data.rows)))
    if flags.resample:
        draws = (flags.resample, flags.seed, problem.budget)
        analysis.selection = bootstrap(problem, goal, analysis.featured, *draws)
    return analysis
