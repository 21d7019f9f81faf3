"""``sparsecert certify``."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sparsecert
from sparsecert.cli._options import Limits, Normalize, Output, ReadingFlags, Seed, option
from sparsecert.cli._terminal import in_flags, print_json, print_table, say
from sparsecert.cli.files import find_missing, load
from sparsecert.messages._wording import counted, in_ascii, rounded

if TYPE_CHECKING:
    from sparsecert import RecoveryGuarantee, RecoveryRate

_METHODS = {"omp": "OMP", "basis_pursuit": "basis pursuit"}


def certify(
    matrix: Annotated[Path, typer.Argument(help="A, with a column for each atom.")],
    *,
    k: Annotated[
        int | None, option("The sparsity; by default each method's largest proved.", "K", "-k")
    ] = None,
    normalize: Normalize = True,
    noise: Annotated[
        float | None, option("Find the least coefficient that survives this noise.", "NORM")
    ] = None,
    trials: Annotated[int, option("Also run OMP on N random signals: no proof.", "N", min=0)] = 0,
    seed: Seed = 0,
    output: Output,
    limits: Limits,
    reading: ReadingFlags,
) -> None:
    """Check whether a matrix is sure to recover every sparse signal."""
    A = load(matrix, reading.checked(usual_keys=["A"]))
    find_missing(A, "the matrix needs every entry")
    guarantee = sparsecert.certify_recovery(
        A.values, k, normalize=normalize, noise=noise, **limits.keywords()
    )
    rate = None
    if trials:
        # At a k that is proved the rate is known, so measure the first one that is not.
        at = k or min(guarantee.k + 1, A.values.shape[1])
        rate = sparsecert.recovery_rate(
            A.values,
            at,
            normalize=normalize,
            n_trials=trials,
            random_state=seed,
            n_threads=limits.n_threads,
        )
    if output.as_json:
        print_json(_to_json(guarantee, rate))
        return
    m, n = A.values.shape
    columns = "scaled to unit norm" if normalize else "as they are"
    say(f"{matrix.name}: {counted(m, 'row')}, {counted(n, 'column')}, {columns}")
    say()
    print_guarantee(guarantee)
    _print_details(guarantee, rate)


def print_guarantee(guarantee: "RecoveryGuarantee") -> None:
    """Print the verdicts as a table, and what follows from them."""
    rows = [
        (
            name,
            "both" if len(c.methods) > 1 else _METHODS[c.method],
            in_ascii(c.statement),
            c.verdict,
            f"{rounded(c.lower, 4, up=False)} to {rounded(c.upper, 4, up=True)}",
            f"{c.threshold:.4g}",
        )
        for name, c in guarantee.conditions.items()
    ]
    print_table(("condition", "for", "needs", "verdict", "value", "limit"), rows, "<<<<<>")
    asked, fails_at = max(guarantee.k, 1), guarantee.basis_pursuit_fails_at
    largest = (asked * guarantee.guaranteed, guarantee.basis_pursuit_k)
    for method, proved in zip(_METHODS.values(), largest, strict=True):
        claim = (
            f"{method} recovers every signal with at most {counted(max(proved, asked), 'non-zero')}"
        )
        if proved >= asked:
            say(f"Guaranteed: {claim}.", bold=True)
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
        if not reason.startswith(
            ("It is at ", "It follows ")
        ):  # The table has the figures already.
            names = ", ".join(name for name in conditions if conditions[name].reason == reason)
            say(f"{names}: {in_flags(reason)}")


def _to_json(guarantee: "RecoveryGuarantee", rate: "RecoveryRate | None") -> dict[str, Any]:
    fields = ("verdict", "lower", "upper", "threshold")
    document: dict[str, Any] = {
        "k": guarantee.k,
        "guaranteed": guarantee.guaranteed,
        "basis_pursuit_k": guarantee.basis_pursuit_k,
        "basis_pursuit_fails_at": guarantee.basis_pursuit_fails_at,
        "conditions": {
            name: {field: getattr(condition, field) for field in fields}
            for name, condition in guarantee.conditions.items()
        },
    }
    if (least := guarantee.min_coefficient) is not None:
        document["noise"] = guarantee.noise
        document["min_coefficient"] = least if math.isfinite(least) else None
    if rate is not None:
        fields = ("k", "n_trials", "n_recovered", "interval")
        document["measured_rate"] = {field: getattr(rate, field) for field in fields}
    return document
