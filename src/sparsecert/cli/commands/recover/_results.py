"""The result of the recover command: on the terminal and as JSON."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert._certificate import Certificate
from sparsecert.cli._terminal import (
    REMEDIES,
    certificate_json,
    certificate_text,
    note,
    print_table,
    say,
)
from sparsecert.messages._wording import counted, listing

if TYPE_CHECKING:
    from sparsecert.pursuit import Recovery

_SIGNALS_SHOWN = 20
_WARNINGS = {
    "no_progress": "no column of A could lower the residual further",
    "max_iter": "the iterations ran out; raise --max-iter",
    "infeasible": "no coefficients meet the residual limit; raise --max-residual",
    "time_limit": "the time ran out; raise --time-limit",
}


def note_early_stops(result: "Recovery", certificates: Sequence[Certificate]) -> None:
    """Say how many signals fell short of what was asked, and what would help."""
    for stop, count in Counter(np.atleast_1d(result.stop).tolist()).items():
        if stop in _WARNINGS:
            note(f"{counted(count, 'signal')} ended with {stop}: {_WARNINGS[stop]}.")
    for status, count in Counter(certificate.status for certificate in certificates).items():
        if status in REMEDIES:
            note(f"the fit is not proved best for {counted(count, 'signal')}. {REMEDIES[status]}")


def signals_json(
    result: "Recovery", certificates: Sequence[Certificate] = (), most: int | None = None
) -> list[dict[str, Any]]:
    """Return each signal's result, with ``coef`` aligned to ``support``."""
    per_signal = (result.n_selected, result.residual_norm, result.stop)
    signals = [
        {"support": support[:n], "coef": values[:n], "residual_norm": norm, "stop": stop}
        for support, values, n, norm, stop in zip(
            *(np.atleast_2d(array)[:most].tolist() for array in (result.support, result.values)),
            *(np.atleast_1d(array)[:most].tolist() for array in per_signal),
            strict=True,
        )
    ]
    for name in ("duality_gap", "noise_level"):
        if (figures := getattr(result, name)) is not None:
            for signal, figure in zip(signals, np.atleast_1d(figures).tolist(), strict=False):
                signal[name] = figure if np.isfinite(figure) else None
    for signal, certificate in zip(signals, certificates, strict=False):
        signal["certificate"] = certificate_json(certificate)
    return signals


def print_recovery(
    result: "Recovery", names: list[str] | None = None, certificates: Sequence[Certificate] = ()
) -> None:
    """Print one signal's coefficients, or a line for each of the first signals of a batch."""
    signals = signals_json(result, most=_SIGNALS_SHOWN)
    terms = [
        [
            (names[j] if names else str(j), f"{value:.6g}")
            for j, value in zip(s["support"], s["coef"], strict=True)
        ]
        for s in signals
    ]
    if result.support.ndim == 1:
        print_table(("atom", "coefficient"), terms[0], "<>")
        atoms = counted(result.n_selected, "atom")
        say(f"{atoms}, residual norm {result.residual_norm:.3g}, stop: {result.stop}")
        for certificate in certificates:
            say(f"Certificate: {certificate_text(certificate, 'squared residual')}")
    else:
        _print_batch(result, terms, certificates)
    if result.noise_level is not None:
        _print_noise(np.atleast_1d(result.noise_level)[np.atleast_1d(result.stop) != "exact_fit"])
    if result.duality_gap is not None:
        gap = np.max(result.duality_gap)
        say(f"Duality gap: {gap:.3g} at most" if gap < np.inf else "Duality gap: not proved")


def _print_noise(levels: np.ndarray) -> None:
    if len(levels := levels[np.isfinite(levels)]):
        span = " to ".join(dict.fromkeys(f"{level:.3g}" for level in (levels.min(), levels.max())))
        say(
            f"Estimated noise: a standard deviation of {span}. "
            "To fit more, pass -k or --max-residual (0 for an exact fit)."
        )


def _print_batch(
    result: "Recovery", terms: list[list[tuple[str, str]]], certificates: Sequence[Certificate]
) -> None:
    ends = [certificate.status for certificate in certificates] or result.stop.tolist()
    rows = [
        (i, len(pairs), f"{result.residual_norm[i]:.3g}", ends[i], listing(pairs, 8, ": ".join))
        for i, pairs in enumerate(terms)
    ]
    end = "certificate" if certificates else "stop"
    print_table(("signal", "atoms", "residual norm", end, "coefficients"), rows, ">>><<")
    tally = ", ".join(f"{end} {count:,}" for end, count in Counter(ends).items())
    say(f"{counted(len(ends), 'signal')}: {tally}. --json and --out give everything.")
    if certificates:
        say(f"Gap: {max(certificate.gap for certificate in certificates):.2g} at most")
