"""``sparsecert certify``."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import typer

import sparsecert
from sparsecert.cli._options import NORMALIZE, SearchCommand, option
from sparsecert.cli._terminal import Json, Styled, TextTable, attributes, in_flags, print_json, say
from sparsecert.cli.files._load import load
from sparsecert.cli.files._missing import find_missing
from sparsecert.messages._wording import counted, in_ascii, rounded

if TYPE_CHECKING:
    from sparsecert import RecoveryGuarantee, RecoveryRate

_METHODS = {"omp": "OMP", "basis_pursuit": "basis pursuit"}


class Certify(SearchCommand):
    """Check whether a matrix is sure to recover every sparse signal."""

    matrix: Path = typer.Argument(help="A, with a column for each atom.")
    k: int | None = option("The sparsity; by default each method's largest proved.", "K", "-k")
    normalize: bool = NORMALIZE
    noise: float | None = option("Find the least coefficient that survives this noise.", "NORM")
    trials: int = option("Also run OMP on N random signals: no proof.", "N", default=0, min=0)

    def run(self) -> None:
        data = load(self.matrix, self.reading(usual_keys=["A"]))
        find_missing(data, "the matrix needs every entry")
        A, (m, n) = data.values, data.values.shape
        options = attributes(self, "normalize", "noise") | self.limits()
        guarantee, rate = sparsecert.certify_recovery(A, self.k, **options), None
        if self.trials:
            # At a k that is proved the rate is known, so measure the first one that is not.
            at = self.k or min(guarantee.k + 1, n)
            options = attributes(self, "normalize", "n_threads") | {"random_state": self.seed}
            rate = sparsecert.recovery_rate(A, at, n_trials=self.trials, **options)
        if self.as_json:
            print_json(_to_json(guarantee, rate))
            return
        columns = "scaled to unit norm" if self.normalize else "as they are"
        say(f"{self.matrix.name}: {counted(m, 'row')}, {counted(n, 'column')}, {columns}", "")
        print_guarantee(guarantee)
        _print_details(guarantee, rate)


def print_guarantee(guarantee: "RecoveryGuarantee") -> None:
    """Print the verdicts as a table, and what follows from them."""
    rows = []
    for name, c in guarantee.conditions.items():
        method = "both" if len(c.methods) > 1 else _METHODS[c.method]
        value = f"{rounded(c.lower, 4, up=False)} to {rounded(c.upper, 4, up=True)}"
        rows.append((name, method, in_ascii(c.statement), c.verdict, value, f"{c.threshold:.4g}"))
    say(TextTable(("condition", "for", "needs", "verdict", "value", "limit"), rows, "<<<<<>"))
    asked, fails_at = max(guarantee.k, 1), guarantee.basis_pursuit_fails_at
    largest = (asked * guarantee.guaranteed, guarantee.basis_pursuit_k)
    for method, proved in zip(_METHODS.values(), largest, strict=True):
        most = counted(max(proved, asked), "non-zero")
        claim = f"{method} recovers every signal with at most {most}"
        if proved >= asked:
            say(Styled(f"Guaranteed: {claim}."))
        else:
            say(f"Not proved: that {claim}." + f" It is proved for {proved}." * bool(proved))
    if fails_at:
        say(f"Basis pursuit can miss some signal with {counted(fails_at, 'non-zero')}.")
    if any(c.verdict == "refuted" for c in guarantee.conditions.values()):
        say(
            "A refuted condition does not mean that recovery fails: each is enough for recovery, "
            "and only null_space is necessary."
        )


def _print_details(guarantee: "RecoveryGuarantee", rate: "RecoveryRate | None") -> None:
    if guarantee.next_verdict and guarantee.k:
        rest = {
            "refuted": "no condition for OMP holds",
            "undecided": f"a condition for OMP is undecided; -k {guarantee.k + 1} says why",
        }
        say(f"At k = {guarantee.k + 1}, {rest[guarantee.next_verdict]}.")
    if (least := guarantee.min_coefficient) is not None:
        claim = "nothing is proved about the support that OMP finds"
        if math.isfinite(least):
            claim = (
                f"OMP with --max-residual {guarantee.noise} finds the exact support if every "
                f"non-zero coefficient exceeds {rounded(least, 4, up=True)} in magnitude"
            )
        say(f"With noise of norm at most {guarantee.noise}, {claim}.")
    if rate is not None:
        say(
            f"Measured, which is no proof: OMP recovered {rate.n_recovered:,} of "
            f"{counted(rate.n_trials, 'random signal')} with {counted(rate.k, 'non-zero')} "
            f"({rate.rate:.1%}; 95% interval {rate.interval[0]:.1%} to {rate.interval[1]:.1%})."
        )
    elif not guarantee.guaranteed or guarantee.next_verdict:
        say("--trials 1000 measures how often OMP recovers random signals, which is no proof.")
    conditions = guarantee.conditions
    for reason in dict.fromkeys(condition.reason for condition in conditions.values()):
        if not reason.startswith(("It is at ", "It follows ")):  # The table has those figures.
            names = ", ".join(name for name in conditions if conditions[name].reason == reason)
            say(f"{names}: {in_flags(reason)}")


def _to_json(guarantee: "RecoveryGuarantee", rate: "RecoveryRate | None") -> Json:
    document = attributes(guarantee, "k", "guaranteed", "basis_pursuit_k", "basis_pursuit_fails_at")
    document["conditions"] = {
        name: attributes(condition, "verdict", "lower", "upper", "threshold")
        for name, condition in guarantee.conditions.items()
    }
    if (least := guarantee.min_coefficient) is not None:
        document["noise"] = guarantee.noise
        document["min_coefficient"] = least if math.isfinite(least) else None
    if rate is not None:
        document["measured_rate"] = attributes(rate, "k", "n_trials", "n_recovered", "interval")
    return document
