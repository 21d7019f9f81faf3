"""What the pca command found, and the words that the terminal and the report both use for it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert._wording import counted
from sparsecert.cli._terminal import percent, print_table, rounded, say
from sparsecert.cli.files import FileMatrix

if TYPE_CHECKING:
    from sparsecert.pca import (
        Component,
        ComponentProblem,
        CrossValidation,
        Decomposition,
        Selection,
    )

_REMEDIES = {
    "time_limit": "The time ran out; raise --time-limit.",
    "node_limit": "The nodes ran out; raise --node-limit.",
    "precision": "The arithmetic cannot narrow the gap further; raise --gap-tol.",
}
NO_JOINT_OPTIMUM = (
    "Each certificate is about one component, given the earlier ones. It does not say that these "
    "components together are the best set."
)

Rows = list[list[str]]


@dataclass(frozen=True)
class Analysis:
    """The components of one data set, and the extras that were asked for."""

    data: FileMatrix
    problem: "ComponentProblem"
    found: "Decomposition"
    validation: "CrossValidation | None" = None
    selection: "Selection | None" = None
    path: "list[Component] | None" = None
    scores: np.ndarray | None = None

    def overview(self) -> str:
        """Say what was analysed."""
        covariance = self.problem.covariance
        variables = counted(covariance.matrix.size, "variable")
        scaled = ", standardised" * bool((covariance.scale != 1).any())
        if covariance.n_samples is None:
            return f"a covariance of {variables}{scaled}"
        return f"{counted(covariance.n_samples, 'sample')} of {variables}{scaled}"

    def heading(self, t: int) -> str:
        """Say how large component ``t`` is, and what it explains."""
        component = self.found.components[t]
        share = f"{percent(self.found.explained_variance_ratio[t])} of the total"
        return (
            f"{counted(len(component.support), 'variable')}, variance {component.variance:.6g} "
            f"({'adds ' * (t > 0)}{share})"
        )

    def loadings(self, t: int) -> list[tuple[str, float]]:
        """Return component ``t``'s variables with their loadings, largest magnitude first."""
        component = self.found.components[t]
        pairs = [(self.data.name(j), float(component.loadings[j])) for j in component.support]
        return sorted(pairs, key=lambda pair: -round(abs(pair[1]), 12))

    def certificate(self, t: int) -> str:
        """Return component ``t``'s certificate in figures."""
        certificate = self.found.components[t].certificate
        bound = rounded(certificate.bound, 8, up=True)
        return (
            f"{certificate.status} ({self._measure(t)} {certificate.value:.8g}, bound {bound}, "
            f"gap {certificate.gap:.2g})"
        )

    def _measure(self, t: int) -> str:
        measure = "variance" if self.problem.objective.name == "variance" else "regression gain"
        return f"remaining {measure}" if t and self.found.deflation == "projection" else measure

    def claim(self, t: int) -> str:
        """Say in words what was proved about component ``t``, with every condition on it."""
        problem, component = self.problem, self.found.components[t]
        certificate, disjoint = component.certificate, self.found.deflation == "disjoint"
        conditions = [
            text
            for text, applies in (
                ("with non-negative loadings", problem.objective.positive),
                ("with the included variables", len(problem.include) and not (t and disjoint)),
                ("without the excluded ones", problem.n_available < self._n_varying()),
                ("without the variables of earlier components", t and disjoint),
            )
            if applies
        ]
        rivals = f"no choice of {counted(len(component.support), 'variable')}"
        rivals += f" ({', '.join(conditions)})" if conditions else ""
        after = " after the earlier components are taken out" * bool(t and not disjoint)
        measure = self._measure(t)
        if certificate.status == "optimal":
            slack = rounded(max(certificate.gap, 1e-12), 1, up=True)
            margin = f"a relative {slack}" if certificate.gap else "rounding"
            return f"Proved: {rivals} has a larger {measure}{after}, to within {margin}."
        return (
            f"Not proved to be the best. Proved: {rivals} has a {measure} above "
            f"{rounded(certificate.bound, 6, up=True)}{after}; this one reaches "
            f"{certificate.value:.6g}. {_REMEDIES.get(certificate.status, '')}"
        )

    def _n_varying(self) -> int:
        return int(np.count_nonzero(~self.problem.covariance.constant))

    def against_pca(self) -> str:
        """Compare the variance explained with ordinary PCA's."""
        n = len(self.found.components)
        return (
            f"Variance explained: {percent(self.found.explained_variance_ratio.sum())} with "
            f"{counted(len(self.found.used_variables()), 'variable')}. Ordinary PCA explains "
            f"{percent(self.found.pca_variance_ratio.sum())} in {counted(n, 'component')}, with "
            f"all {self.problem.covariance.matrix.size:,}."
        )

    def next_best(self, t: int) -> Rows:
        """Return each runner-up's value, its shortfall, and the variables that it swaps."""
        component, rows = self.found.components[t], []
        best, ours = component.certificate.value, set(component.support.tolist())
        for other in component.runners_up:
            theirs = set(other.support)
            swaps = [
                ", ".join(map(self.data.name, sorted(s))) for s in (theirs - ours, ours - theirs)
            ]
            rows.append(
                [f"{other.value:.6g}", f"{1 - other.value / best if best else 0:.2%}", *swaps]
            )
        return rows

    def unlisted(self, t: int) -> str:
        """Say what is proved about the supports that are not among the runners-up."""
        bound = self.found.components[t].runners_up_bound
        if bound is None or bound == -np.inf:
            return "There is no other choice."
        return f"No other choice is above {rounded(bound, 6, up=True)}."

    def validation_rows(self) -> Rows:
        """Return each candidate k with its held-out variance, marking the chosen one."""
        assert self.validation is not None
        cv = self.validation
        return [
            [str(k), f"{mean:.5g}", f"{error:.2g}", "chosen" * int(k == cv.n_nonzero)]
            for k, mean, error in zip(cv.candidates, cv.mean, cv.standard_error, strict=True)
        ]

    def frequencies(self, most: int = 30) -> list[tuple[str, float]]:
        """Return how often the components' variables, and their main rivals, were chosen."""
        assert self.selection is not None
        frequency = self.selection.frequency
        order = np.argsort(-frequency, kind="stable").tolist()
        shown = {*order[: min(most, np.count_nonzero(frequency))], *self.found.used_variables()}
        return [(self.data.name(j), float(frequency[j])) for j in order if j in shown]

    def resampling(self) -> str:
        """Say what the frequencies count."""
        assert self.selection is not None
        return (
            f"How often each variable was chosen in {self.selection.n_resamples} random halves of "
            f"the samples ({self.selection.n_proved} solved to proved optimality)"
        )


VALIDATION_HEADER = ("k", "held-out variance", "standard error", "")
NEXT_BEST_HEADER = ("next best", "short by", "takes", "in place of")


def print_analysis(analysis: Analysis) -> None:
    """Print the components for a reader."""
    if analysis.validation is not None:
        say()
        say("Cross-validation: the least k within one standard error of the best", bold=True)
        print_table(VALIDATION_HEADER, analysis.validation_rows(), ">>><")
    for t, component in enumerate(analysis.found.components):
        say()
        say(f"Component {t + 1}: {analysis.heading(t)}", bold=True)
        rows = [(name, f"{loading:+.4f}") for name, loading in analysis.loadings(t)]
        print_table(("variable" if analysis.data.names else "position", "loading"), rows, "<>")
        say(f"Certificate: {analysis.certificate(t)}")
        say(analysis.claim(t))
        if component.runners_up:
            print_table(NEXT_BEST_HEADER, analysis.next_best(t), ">><<")
            say(analysis.unlisted(t))
    say()
    say(analysis.against_pca())
    if len(analysis.found.components) > 1:
        say(NO_JOINT_OPTIMUM)
    if analysis.selection is not None:
        say()
        say(analysis.resampling(), bold=True)
        rows = [(name, f"{share:.0%}") for name, share in analysis.frequencies()]
        print_table(("variable", "chosen"), rows, "<>")


def to_json(analysis: Analysis) -> dict[str, Any]:
    """Return the components for a program."""
    data, found = analysis.data, analysis.found

    def variables(support: Any) -> dict[str, Any]:
        names = data.names and [data.names[j] for j in support]
        return {"features": names, "support": data.positions[list(support)].tolist()}

    document: dict[str, Any] = {"components": []}
    for component in found.components:
        fields = ("objective", "value", "bound", "gap", "status")
        entry = variables(component.support) | {
            "loadings": component.loadings[component.support].tolist(),
            "variance": component.variance,
            "certificate": {field: getattr(component.certificate, field) for field in fields},
        }
        if (bound := component.runners_up_bound) is not None:
            others = component.runners_up
            entry["next_best"] = [variables(r.support) | {"value": r.value} for r in others]
            entry["next_best_bound"] = bound if np.isfinite(bound) else None
        document["components"].append(entry)
    if len(found.components) > 1:
        document["explained_variance_ratio"] = found.explained_variance_ratio.tolist()
        document["pca_variance_ratio"] = found.pca_variance_ratio.tolist()
    if (cv := analysis.validation) is not None:
        document["cross_validation"] = {
            "k": cv.n_nonzero,
            "candidates": cv.candidates.tolist(),
            "mean": cv.mean.tolist(),
            "standard_error": cv.standard_error.tolist(),
        }
    if (selection := analysis.selection) is not None:
        chosen = np.flatnonzero(selection.frequency)
        document["resampling"] = variables(chosen) | {
            "frequency": selection.frequency[chosen].tolist(),
            "n_resamples": selection.n_resamples,
            "n_proved": selection.n_proved,
        }
    return document
