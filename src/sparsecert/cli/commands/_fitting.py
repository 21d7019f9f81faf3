"""What the commands that choose variables share: their flags, and the words for a fit."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparsecert._certificate import Certificate
from sparsecert.cli import _options as flags
from sparsecert.cli._options import Words, option, output_option, trust_option
from sparsecert.cli._samples import FileSamples, load_samples
from sparsecert.cli._terminal import REMEDIES, Json, Part, Styled, TextTable, attributes, finite
from sparsecert.cli.files._names import find_variables
from sparsecert.cli.files._table import FileMatrix
from sparsecert.inputs._checks import check_choice
from sparsecert.messages._wording import counted, rounded

if TYPE_CHECKING:
    from sparsecert.branching._sizes import HeldOutScores

_RULES = {
    "one_se": "the least k within one standard error of the best score",
    "best": "the k with the best score",
}


class FitCommand(flags.SearchCommand):
    """A command that chooses variables. Each declares the first two flags in its own words."""

    file: Path
    missing: str
    include: Words = option("Variables to choose, by name or position from 0.", "NAME,...")
    exclude: Words = option("Variables that must not be chosen.", "NAME,...")
    positive: bool = flags.switch("--non-negative", "Allow no negative loading or coefficient.")
    candidates: str | None = trust_option("What -k auto tries.", "K,...")
    folds: int = trust_option("The folds of -k auto; by default 5.", "N", default=5, min=0)
    rule: str = flags.choice("How -k auto picks: one-se (default) or best.", "one_se", flags.TRUST)
    next_best: int = trust_option("List the N next-best supports.", "N", default=0, min=0)
    resample: int = trust_option("Select again in N draws of the samples.", "N", default=0, min=0)
    report: Path | None = output_option("Write one HTML page.", "FILE.html")
    save: Path | None = output_option("Save the model for apply.", "MODEL.json")
    gap_tol: float = flags.limit_option("The optimal gap; by default 1e-6.", "X", default=1e-6)
    scheduler: str | None = flags.SCHEDULER

    def load(self, rules: Collection[str], **settings: Any) -> FileSamples:
        """Read the file. ``rules`` are those that the command has for missing values."""
        check_choice(self.missing, "missing", rules)
        settings |= attributes(self, "missing", "include", "exclude")
        return load_samples(self.file, self.reading(**settings))

    def folding(self) -> tuple[list[int] | None, int, int, str]:
        """Return the arguments of cross-validation."""
        tried = None if self.candidates is None else counts(self.candidates, "--candidates")
        return tried, self.folds, self.seed, self.rule

    def options(self, data: FileSamples, *own: str) -> dict[str, Any]:
        """Return the library's keywords. The flags ``own`` have the same names there."""
        return {
            **attributes(self, "ridge", "scale", "positive", "gap_tol", *own),
            **self.limits(),
            "include": find_variables(self.include, data, "--include"),
            "exclude": data.excluded,
            "n_best": self.next_best + 1,
            "missing": "error" if self.missing.startswith("drop") else self.missing,  # None left.
        }


def counts(text: str, flag: str) -> list[int]:
    """Read a flag's counts, which have commas between them."""
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        auto = ", or auto" * (flag == "-k")
        raise ValueError(f"{flag} {text} is not a count; pass 5, or 5,4,3{auto}.") from None


def rivals(k: int, conditions: Mapping[str, object], *, or_fewer: bool = False) -> str:
    """Name what a proof rules out, with each of the conditions that applies."""
    binding = ", ".join(text for text, applies in conditions.items() if applies)
    size = "up to " * or_fewer + counted(k, "variable")
    return f"no choice of {size}" + f" ({binding})" * bool(binding)


def claim(certificate: Certificate, none: str, measure: str, *, maximum: bool) -> str:
    """Say in words what was proved about the ``measure`` of the rivals that ``none`` names."""
    better, beyond = ("larger", "above") if maximum else ("smaller", "below")
    if certificate.status == "optimal":
        slack = rounded(max(certificate.gap, 1e-12), 1, up=True)
        margin = f"a relative {slack}" if certificate.gap else "rounding"
        return f"Proved: {none} has a {better} {measure}, to within {margin}."
    return (
        f"Not proved to be the best. Proved: {none} gets the {measure} {beyond} "
        f"{rounded(certificate.bound, 8, up=maximum)}; this one has {certificate.value:.8g}. "
        f"{REMEDIES.get(certificate.status, '')}"
    )


def runners_up(data: FileMatrix, fit: Any, *, maximum: bool) -> Iterator[Part]:
    """Yield each runner-up's value and the variables that it swaps, and the bound on the rest."""
    if not fit.runners_up:
        return
    rows, best, ours = [], fit.certificate.value, set(fit.support)
    for support, _, value in fit.runners_up:
        loss = f"{abs(value / best - 1):.2%}" if best else ""
        if getattr(fit, "max_nonzero", None) is not None:  # A criterion has no natural zero.
            loss = f"{value - best:.3g}"
        sides = sorted(set(support) - ours), sorted(ours - set(support))
        rows.append([f"{value:.8g}", loss, *(", ".join(map(data.name, side)) for side in sides)])
    yield TextTable(("next best", "worse by", "takes", "in place of"), rows, ">><<", 10)
    if finite(fit.runners_up_bound) is None:
        yield Styled("There is no other choice.", "soft")
    else:
        bound = rounded(fit.runners_up_bound, 8, up=maximum)
        yield Styled(f"No other choice is {'above' if maximum else 'below'} {bound}.", "soft")


def validation(cv: "HeldOutScores") -> tuple[Styled, TextTable]:
    """Say how the size was chosen, with each candidate's held-out score."""

    def short(values: Iterable[float], digits: int) -> list[str]:
        return [f"{float(f'{value:.{digits}g}'):.6g}" for value in values]  # 160, not 1.6e+02.

    columns = {"k": cv.candidates, cv.measure: short(cv.mean, 5)}
    columns["standard error"] = short(cv.standard_error, 2)
    if hasattr(cv, "r2"):
        columns["held-out R2"] = [f"{share:z.3f}" for share in cv.r2]
    columns[""] = ["chosen" * int(k == cv.n_nonzero) for k in cv.candidates]
    rows, align = list(zip(*columns.values(), strict=True)), ">" * (len(columns) - 1) + "<"
    text = f"Cross-validation chooses {_RULES[cv.rule]}, on samples held out of each fit."
    return Styled(text), TextTable(list(columns), rows, align)


def validation_json(cv: "HeldOutScores", *more: str) -> Json:
    """Return the chosen size, and each candidate's score."""
    scores = attributes(cv, "rule", "candidates", "mean", "standard_error", *more)
    return {"k": cv.n_nonzero, **scores}


def variables_json(data: FileMatrix, support: Iterable[int]) -> Json:
    """Return some variables' names, and their positions before any were dropped."""
    columns = list(support)
    names = data.names and [data.names[j] for j in columns]
    return {"features": names, "support": data.positions[columns]}


def runners_up_json(data: FileMatrix, fit: Any) -> Json:
    """Return the next-best supports of a component or a subset, if they were asked for."""
    if fit.runners_up_bound is None:
        return {}
    others = [variables_json(data, r.support) | {"value": r.value} for r in fit.runners_up]
    return {"next_best": others, "next_best_bound": finite(fit.runners_up_bound)}
