"""What the commands that choose variables say in the same way."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert._certificate import Certificate
from sparsecert.cli._terminal import print_table, say
from sparsecert.cli.files import FileMatrix
from sparsecert.cli.report.page import paragraph, section, table
from sparsecert.messages._wording import counted, rounded

if TYPE_CHECKING:
    from sparsecert.branching._sizes import HeldOutScores

_RULES = {
    "one_se": "the least k within one standard error of the best score",
    "best": "the k with the best score",
}

Json = dict[str, Any]
Rows = list[list[str]]


def margin(certificate: Certificate) -> str:
    """Say how nearly an optimal certificate closes."""
    slack = rounded(max(certificate.gap, 1e-12), 1, up=True)
    return f"a relative {slack}" if certificate.gap else "rounding"


def rivals(k: int, conditions: Mapping[str, object]) -> str:
    """Name what a proof rules out, with each of the conditions that applies."""
    binding = ", ".join(text for text, applies in conditions.items() if applies)
    return f"no choice of {counted(k, 'variable')}" + f" ({binding})" * bool(binding)


def swaps(data: FileMatrix, best: Iterable[int], other: Iterable[int]) -> list[str]:
    """Name the variables that another support takes, and those that they replace."""
    ours, theirs = set(best), set(other)
    return [", ".join(map(data.name, sorted(side))) for side in (theirs - ours, ours - theirs)]


def _short(value: float, digits: int) -> str:
    """Round to some digits, and write 160 rather than 1.6e+02."""
    return f"{float(f'{value:.{digits}g}'):.6g}"


def _validation_table(cv: "HeldOutScores") -> tuple[list[str], Rows, str]:
    """Return the header, the rows and the alignment of the held-out scores."""
    rows = [
        [str(k), _short(mean, 5), _short(error, 2), "chosen" * int(k == cv.n_nonzero)]
        for k, mean, error in zip(cv.candidates, cv.mean, cv.standard_error, strict=True)
    ]
    header = ["k", cv.measure, "standard error", ""]
    if (shares := getattr(cv, "r2", None)) is not None:
        for row, text in zip(
            [header, *rows], ["held-out R2", *map("{:z.3f}".format, shares)], strict=True
        ):
            row.insert(3, text)
    return header, rows, ">" * (len(header) - 1) + "<"


def print_validation(cv: "HeldOutScores") -> None:
    """Print how the size was chosen."""
    say()
    say(f"Cross-validation: {_RULES[cv.rule]}", bold=True)
    print_table(*_validation_table(cv))


def validation_section(cv: "HeldOutScores") -> str:
    """Return a report's section on how the size was chosen."""
    text = (
        "Each size was fitted on part of the samples and scored on the rest. The choice is "
        f"{_RULES[cv.rule]}."
    )
    return section("validation", "How k was chosen", paragraph(text), table(*_validation_table(cv)))


def validation_json(cv: "HeldOutScores") -> Json:
    """Return the chosen size, and each candidate's score."""
    names = [name for name in ("candidates", "mean", "standard_error", "r2") if hasattr(cv, name)]
    return {"k": cv.n_nonzero, "rule": cv.rule} | {
        name: getattr(cv, name).tolist() for name in names
    }


def variables_json(data: FileMatrix, support: Iterable[int]) -> Json:
    """Return some variables' names, and their positions before any were dropped."""
    columns = list(support)
    names = data.names and [data.names[j] for j in columns]
    return {"features": names, "support": data.positions[columns].tolist()}


def runners_up_json(data: FileMatrix, fit: Any) -> Json:
    """Return the next-best supports of a component or a subset, if they were asked for."""
    if (bound := fit.runners_up_bound) is None:
        return {}
    others = [variables_json(data, r.support) | {"value": r.value} for r in fit.runners_up]
    return {"next_best": others, "next_best_bound": bound if np.isfinite(bound) else None}
