"""What the pca command found, and the words that the terminal and the report both use for it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sparsecert.cli._fits import Rows, margin, rivals, swaps
from sparsecert.cli._samples import FileSamples
from sparsecert.cli._terminal import REMEDIES, certificate_text, percent
from sparsecert.messages._wording import counted, rounded

if TYPE_CHECKING:
    from sparsecert.pca import (
        Component,
        ComponentProblem,
        CrossValidation,
        Decomposition,
        Selection,
    )

_AFTER = {
    "projection": " after the earlier components are taken out",
    "schur": " after regression on the earlier scores",
    "disjoint": "",
}
NO_JOINT_OPTIMUM = (
    "Each certificate is about one component, given the earlier ones. It does not say that these "
    "components together are the best set."
)
MATCHING = "Each half's components were matched to those of all the samples."


@dataclass(frozen=True)
class Analysis:
    """The components of one data set, and the extras that were asked for.

    ``color`` is the name and the values of the column that colours the scores.
    ``cautions`` are the library's warnings about the result.
    """

    data: FileSamples
    problem: "ComponentProblem"
    found: "Decomposition"
    validation: "CrossValidation | None" = None
    selection: "Selection | None" = None
    path: "list[Component] | None" = None
    scores: np.ndarray | None = None
    color: tuple[str, np.ndarray] | None = None
    cautions: tuple[str, ...] = ()

    def overview(self) -> str:
        """Say what was analysed."""
        covariance = self.problem.covariance
        variables = counted(covariance.matrix.size, "variable")
        treated = ", standardised" * bool((covariance.scale != 1).any())
        if (gaps := self.found.missing) is not None and gaps.n_missing:
            rule = (
                "left out pair by pair"
                if gaps.method == "pairwise"
                else f"set to the {gaps.method}"
            )
            treated += f", with {counted(gaps.n_missing, 'missing value')} {rule}"
        if covariance.n_samples is None:
            return f"a covariance of {variables}{treated}"
        return f"{counted(covariance.n_samples, 'sample')} of {variables}{treated}"

    def heading(self, t: int) -> str:
        """Say how large component ``t`` is, and what it explains."""
        component = self.found.components[t]
        share = f"{percent(self.found.adjusted_variance_ratio[t])} of the total"
        if t:
            share = f"adds {share}, adjusted for the earlier scores"
        size = counted(len(component.support), "variable")
        return f"{size}, variance {component.variance:.6g} ({share})"

    def loadings(self, t: int) -> list[tuple[str, float]]:
        """Return component ``t``'s variables with their loadings, largest magnitude first."""
        component = self.found.components[t]
        pairs = [(self.data.name(j), float(component.loadings[j])) for j in component.support]
        return sorted(pairs, key=lambda pair: -round(abs(pair[1]), 12))

    def certificate(self, t: int) -> str:
        """Return component ``t``'s certificate in figures."""
        return certificate_text(self.found.components[t].certificate, self._measure(t))

    def _measure(self, t: int) -> str:
        measure = "variance" if self.problem.objective.name == "variance" else "regression gain"
        return f"remaining {measure}" if t and self.found.deflation != "disjoint" else measure

    def claim(self, t: int) -> str:
        """Say in words what was proved about component ``t``, with every condition on it."""
        problem, component = self.problem, self.found.components[t]
        certificate, disjoint = component.certificate, self.found.deflation == "disjoint"
        conditions = {
            "with non-negative loadings": problem.objective.positive,
            "with the included variables": len(problem.include) and not (t and disjoint),
            "without the excluded ones": problem.n_available < self._n_varying(),
            "without the variables of earlier components": t and disjoint,
        }
        none = rivals(len(component.support), conditions)
        after = _AFTER[self.found.deflation] if t else ""
        measure = self._measure(t)
        if certificate.status == "optimal":
            within = margin(certificate)
            return f"Proved: {none} has a larger {measure}{after}, to within {within}."
        return (
            f"Not proved to be the best. Proved: {none} has a {measure} above "
            f"{rounded(certificate.bound, 6, up=True)}{after}; this one reaches "
            f"{certificate.value:.6g}. {REMEDIES.get(certificate.status, '')}"
        )

    def _n_varying(self) -> int:
        return int(np.count_nonzero(~self.problem.covariance.constant))

    def against_pca(self) -> str:
        """Compare the variance explained with ordinary PCA's."""
        found, n = self.found, len(self.found.components)
        adjusted = ", adjusted for the scores' correlations" * (n > 1)
        return (
            f"Variance explained: {percent(found.adjusted_variance_ratio.sum())} with "
            f"{counted(len(found.used_variables()), 'variable')}{adjusted}. Ordinary PCA explains "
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

    def next_best(self, t: int) -> Rows:
        """Return each runner-up's value, its shortfall, and the variables that it swaps."""
        component, rows = self.found.components[t], []
        best = component.certificate.value
        for other in component.runners_up:
            figures = f"{other.value:.6g}", f"{1 - other.value / best if best else 0:.2%}"
            rows.append([*figures, *swaps(self.data, component.support, other.support)])
        return rows

    def unlisted(self, t: int) -> str:
        """Say what is proved about the supports that are not among the runners-up."""
        bound = self.found.components[t].runners_up_bound
        if bound is None or bound == -np.inf:
            return "There is no other choice."
        return f"No other choice is above {rounded(bound, 6, up=True)}."

    def frequencies(self, t: int | None = None, most: int = 30) -> list[tuple[str, float]]:
        """Return how often the chosen variables, and their main rivals, were chosen again.

        That is in component ``t``, or else in any component.
        """
        assert self.selection is not None
        frequency, ours = self.selection.frequency, self.found.used_variables()
        if t is not None:
            assert self.selection.component_frequency is not None
            frequency = self.selection.component_frequency[t]
            ours = self.found.components[t].support.tolist()
        order = np.argsort(-frequency, kind="stable").tolist()
        shown = {*order[: min(most, np.count_nonzero(frequency))], *ours}
        return [(self.data.name(j), float(frequency[j])) for j in order if j in shown]

    def resampling(self) -> str:
        """Say what the frequencies count."""
        assert self.selection is not None
        return (
            f"How often each variable was chosen in {self.selection.n_resamples} random halves of "
            f"the samples ({self.selection.n_proved} solved to proved optimality)"
        )


NEXT_BEST_HEADER = ("next best", "short by", "takes", "in place of")
