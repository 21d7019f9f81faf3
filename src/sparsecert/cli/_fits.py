"""What the commands that choose variables say in the same way."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert._certificate import Certificate
from sparsecert.cli._terminal import rounded
from sparsecert.cli.files import FileMatrix

if TYPE_CHECKING:
    from sparsecert._sizes import HeldOutScores

VALIDATION_RULE = "the least k within one standard error of the best"

Json = dict[str, Any]
Rows = list[list[str]]


def margin(certificate: Certificate) -> str:
    """Say how nearly an optimal certificate closes."""
    slack = rounded(max(certificate.gap, 1e-12), 1, up=True)
    return f"a relative {slack}" if certificate.gap else "rounding"


def swaps(data: FileMatrix, best: Iterable[int], other: Iterable[int]) -> list[str]:
    """Name the variables that another support takes, and those that they replace."""
    ours, theirs = set(best), set(other)
    return [", ".join(map(data.name, sorted(side))) for side in (theirs - ours, ours - theirs)]


def validation_table(cv: "HeldOutScores") -> tuple[list[str], Rows, str]:
    """Return the header, the rows and the alignment of the held-out scores."""
    rows = [
        [str(k), f"{mean:.5g}", f"{error:.2g}", "chosen" * int(k == cv.n_nonzero)]
        for k, mean, error in zip(cv.candidates, cv.mean, cv.standard_error, strict=True)
    ]
    return ["k", cv.measure, "standard error", ""], rows, ">>><"


def validation_json(cv: "HeldOutScores") -> Json:
    """Return the chosen size, and each candidate's score."""
    scores = {name: getattr(cv, name).tolist() for name in ("candidates", "mean", "standard_error")}
    return {"k": cv.n_nonzero, **scores}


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
