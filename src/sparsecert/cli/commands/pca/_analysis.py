"""What the pca command finds, in words for the terminal and the report, and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsecert.cli import _terminal as terminal
from sparsecert.cli._samples import FileSamples
from sparsecert.cli._terminal import Json, Part, Styled, TextTable, attributes
from sparsecert.cli.commands import _fitting as fitting
from sparsecert.messages._wording import counted
from sparsecert.pca._problem import ComponentProblem
from sparsecert.pca._resampling import Selection, count_selections
from sparsecert.pca._results import Component, by_magnitude
from sparsecert.pca._several import Decomposition, fit_components
from sparsecert.pca._single import fit_path
from sparsecert.pca._validation import CrossValidation, cross_validate

_AFTER = {
    "projection": "after the earlier components are taken out, ",
    "schur": "after regression on the earlier scores, ",
    "disjoint": "",
}
NO_JOINT_OPTIMUM = (
    "Each certificate is about one component, given the earlier ones. It does not say that these "
    "components together are the best set."
)
# Tuning: the most components whose correlations fit across a terminal, the rivals of the chosen
# variables whose frequencies are listed, and the rows that a report shows of a long table.
_MOST_ACROSS, _MOST_FREQUENCIES, _ROWS_SHOWN = 10, 30, 10
_PATH_SECONDS = 10.0  # Tuning: the most time for the report's curve of variance against k.


def percent(share: float) -> str:
    """Write a share of the variance, which for a wide table can be far below one per cent."""
    return f"{100 * share:.2g}%" if 1e-6 <= share < 0.01 else f"{share:.1%}"


@dataclass
class Analysis:
    """The components of one data set, and the extras that were asked for.

    ``cautions`` are the library's warnings about the result. ``color`` is the name and the values
    of the column that colours the ``scores``. ``path`` is the first component at several sizes.
    """

    data: FileSamples
    problem: ComponentProblem
    found: Decomposition
    validation: CrossValidation | None = None
    cautions: Sequence[str] = ()
    color: tuple[str, np.ndarray] | None = None
    selection: Selection | None = None
    scores: Any = None
    path: Sequence[Component] = ()

    def overview(self) -> str:
        """Say what was analysed."""
        covariance, gaps = self.problem.covariance, self.found.missing
        what = counted(covariance.n_samples, "sample") if covariance.n_samples else "a covariance"
        what += f" of {counted(covariance.matrix.size, 'variable')}"
        what += ", standardised" * bool((covariance.scale != 1).any())
        if gaps is not None and gaps.n_missing:
            rule = {"pairwise": "left out pair by pair"}.get(gaps.method)
            rule = rule or f"set to the {gaps.method}"
            what += f", with {counted(gaps.n_missing, 'missing value')} {rule}"
        return what

    def text(self) -> Iterator[Part]:
        """Yield the components, what they explain together, and the extras, for a terminal."""
        matrix, titles = self.found.score_correlation, self.found.titles
        if self.validation is not None:
            yield from ("", *fitting.validation(self.validation))
        for t in range(len(titles)):
            yield from ("", Styled(f"Component {t + 1}: {self.heading(t)}"), *self.component(t))
        yield from ("", self.against_pca())
        if len(titles) > 1:
            yield from (NO_JOINT_OPTIMUM, "", self.strongest_correlation())
        if 2 < (n := len(titles)) <= _MOST_ACROSS:
            rows = [(titles[t], *(f"{r:z.2f}" for r in matrix[t, :t])) for t in range(1, n)]
            yield TextTable(("", *titles[:-1]), rows, "<" + ">" * (n - 1))
        if self.selection is not None:
            yield from ("", *self.stability(self.selection))
        for caution in self.cautions:
            yield from ("", Styled(caution))

    def heading(self, t: int) -> str:
        """Say how large component ``t`` is, and what it explains."""
        component = self.found.components[t]
        share = f"{percent(self.found.adjusted_variance_ratio[t])} of the total"
        if t:
            share = f"adds {share}, adjusted for the earlier scores"
        size = counted(len(component.support), "variable")
        return f"{size}, variance {component.variance:.6g} ({share})"

    def component(self, t: int) -> Iterator[Part]:
        """Yield component ``t``'s loadings, and what was proved, with every condition on it."""
        problem, component = self.problem, self.found.components[t]
        order, proof = by_magnitude(component), component.certificate
        rows = [(self.data.name(j), f"{component.loadings[j]:+.4f}") for j in order]
        bars = (component.loadings[order] / abs(component.loadings[order[0]])).tolist()
        header = ("variable" if self.data.names else "position", "loading")
        yield TextTable(header, rows, "<>", _ROWS_SHOWN, bars, signed=True)

        after = _AFTER[problem.deflation] if t else ""
        measure = "variance" if problem.objective == "variance" else "regression gain"
        measure = f"remaining {measure}" if after else measure
        is_apart = t > 0 and problem.deflation == "disjoint"
        conditions = {
            "with non-negative loadings": problem.positive,
            "with the included variables": len(problem.include) and not is_apart,
            "without the excluded ones": len(problem.kept) < (~problem.covariance.constant).sum(),
            "without the variables of earlier components": is_apart,
        }
        none = after + fitting.rivals(len(order), conditions)
        yield Styled(terminal.certificate_text(proof, measure, maximum=True), "soft")
        yield Styled(fitting.claim(proof, none, measure, maximum=True), f"claim {proof.status}")
        yield from fitting.runners_up(self.data, component, maximum=True)

    def against_pca(self) -> str:
        """Compare the variance explained with ordinary PCA's."""
        found, n = self.found, len(self.found.components)
        adjusted = ", adjusted for the scores' correlations" * (n > 1)
        return (
            f"Variance explained: {percent(found.adjusted_variance_ratio.sum())} with "
            f"{counted(len(found.used), 'variable')}{adjusted}. Ordinary PCA explains "
            f"{percent(found.pca_variance_ratio.sum())} in {counted(n, 'component')}, with "
            f"all {self.problem.covariance.matrix.size:,}."
        )

    def strongest_correlation(self) -> str:
        """Say which two of several components have the most correlated scores."""
        first, second = np.triu_indices(len(self.found.components), 1)
        pairs = self.found.score_correlation[first, second]
        i = np.abs(pairs).argmax()
        return (
            f"The strongest correlation between two scores is {pairs[i]:z.2f}, for components "
            f"{first[i] + 1} and {second[i] + 1}."
        )

    def stability(self, selection: Selection) -> Iterator[Part]:
        """Yield how often the variables were chosen again: in any component, and then in each."""
        yield Styled(
            f"How often each variable was chosen in {selection.n_resamples} random halves of "
            f"the samples ({selection.n_proved} solved to proved optimality)"
        )
        yield self._frequencies("chosen", selection.frequency, self.found.used)
        if len(self.found.components) > 1 and selection.component_frequency is not None:
            yield Styled("Each half's components were matched to those of all the samples.", "soft")
            for t, frequency in enumerate(selection.component_frequency):
                ours = self.found.components[t].support.tolist()
                yield self._frequencies(f"in component {t + 1}", frequency, ours)

    def _frequencies(self, title: str, frequency: np.ndarray, ours: list[int]) -> TextTable:
        order = np.argsort(-frequency, kind="stable").tolist()
        wanted = {*order[: min(_MOST_FREQUENCIES, np.count_nonzero(frequency))], *ours}
        shown = [j for j in order if j in wanted]
        rows = [(self.data.name(j), f"{frequency[j]:.0%}") for j in shown]
        return TextTable(("variable", title), rows, "<>", _ROWS_SHOWN, frequency[shown].tolist())

    def as_json(self) -> Json:
        """Return the components, and a key for each extra that was asked for."""
        data, found = self.data, self.found
        document: Json = {"components": list(map(self._component_json, found.components))}
        if len(found.components) > 1:
            shares = (f"{kind}_variance_ratio" for kind in ("adjusted", "explained", "pca"))
            document |= attributes(found, *shares, "score_correlation")
            pairs = [{"components": [s, t], "correlation": r} for s, t, r in found.near_copies()]
            document["near_copies"] = pairs
        if self.validation is not None:
            document["cross_validation"] = fitting.validation_json(self.validation, "chose_largest")
        if self.selection is not None:
            chosen = np.flatnonzero(self.selection.frequency)
            shares_of = attributes(self.selection, "frequency", "component_frequency")
            document["resampling"] = {
                **fitting.variables_json(data, chosen),
                **{name: values[..., chosen] for name, values in shares_of.items()},
                **attributes(self.selection, "n_resamples", "n_proved"),
            }
        if (rule := data.reading.missing) != "error":
            document["missing"] = {"method": rule.replace("_", "-"), **self._missing_json()}
        if found.indefinite:
            document["indefinite"] = True
        return document | (data.set_aside_json() if data.set_aside else {})

    def _component_json(self, component: Component) -> Json:
        return {
            **fitting.variables_json(self.data, component.support),
            "loadings": component.loadings[component.support],
            "variance": component.variance,
            "certificate": terminal.certificate_json(component.certificate),
            **fitting.runners_up_json(self.data, component),
        }

    def _missing_json(self) -> Json:
        if (record := self.found.missing) is None:
            dropped = (a.places for a in self.data.set_aside if a.reason == "missing values")
            return {"n_dropped": sum(map(len, dropped))}
        gaps = np.flatnonzero(record.counts)
        entry = {"n_missing": record.n_missing, **fitting.variables_json(self.data, gaps)}
        return entry | {"counts": record.counts[gaps], "fill": record.fill[gaps]}


def analyse(
    flags: fitting.FitCommand, data: FileSamples, problem: ComponentProblem, sizes: Any
) -> Analysis:
    """Do all the searching within one time limit, of which the components get the most."""
    cv = cross_validate(problem, *flags.folding()) if sizes == "auto" else None
    share = 0.5 if flags.resample else 0.85 if flags.report else 1.0
    compare = bool(not flags.as_json or problem.n_components > 1 or flags.report)
    found = fit_components(problem, cv.n_nonzero if cv else sizes, share=share, compare_pca=compare)
    analysis, sizes = Analysis(data, problem, found, cv), [len(c.support) for c in found.components]
    if flags.resample:
        draws = flags.resample, flags.seed, problem.budget.share(0.7 if flags.report else 1.0)
        analysis.selection = count_selections(problem, sizes, *draws, found.components)
    if flags.report:
        budget = problem.budget.share(seconds=_PATH_SECONDS)
        brief = replace(problem, n_components=1, n_best=1, budget=budget)
        around = brief.nearest_sizes()
        if sizes[0] > max(around):
            around = brief.nearest_sizes(round(sizes[0] * step / 8) for step in range(11))
        others = fit_path(brief, {*around, *(cv.candidates if cv else ())} - {sizes[0]})
        analysis.path = sorted([found.components[0], *others], key=lambda each: len(each.support))
    return analysis
