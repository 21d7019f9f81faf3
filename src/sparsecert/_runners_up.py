"""The next-best supports of a component or a subset."""

from typing import Any, NamedTuple

from sparsecert.inputs._variables import Names
from sparsecert.messages._wording import format_rows, listing, printable


class RunnerUp(NamedTuple):
    """A next-best support.

    Attributes
    ----------
    support : tuple of int
        The positions of its variables, sorted.
    features : tuple or None
        Their names, where the input had any.
    value : float
        The objective that it attains.
    """

    support: tuple[int, ...]
    features: Names
    value: float


def format_runners_up(best: Any) -> list[str]:
    """Return lines that say what each of a result's runners-up takes in place of what."""

    def only_in(one: Any, other: Any) -> str:
        labelled = zip(one.support, one.features or one.support, strict=True)
        labels = [label for j, label in labelled if j not in other.support]
        return listing(labels, write=printable) if labels else "nothing"

    rows = [
        (f"{only_in(each, best)} for {only_in(best, each)}", f"{each.value:.6g}")
        for each in best.runners_up
    ]
    return ["Next best:", *format_rows(rows)] if rows else []
