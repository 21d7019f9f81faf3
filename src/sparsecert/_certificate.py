"""What a search proved, and the one place that decides whether it is optimal."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Stop = Literal["time_limit", "node_limit", "stopped", "precision"]
Status = Literal["optimal"] | Stop


class Checkpoint(NamedTuple):
    """The interval that held the optimum at one moment of a search.

    Attributes
    ----------
    seconds : float
        The time spent searching until then.
    lower, upper : float
        The value and the bound, the smaller first.
    """

    seconds: float
    lower: float
    upper: float


@dataclass(frozen=True, repr=False)
class Certificate:
    """A value that is attained, and a bound that no support beats.

    Attributes
    ----------
    objective : str
        What was optimised, such as ``"variance"`` or ``"regression"``.
    value : float
        The objective on the returned support, recomputed in float64.
    bound : float
        No support does better than this, rounding included.
    gap : float
        ``|bound - value| / max(|bound|, |value|)``, or 0 where the two differ only by rounding.
        Under a least squares criterion, whose zero depends on y's units, the divisor is n.
    status : str
        ``"optimal"`` exactly when ``gap <= gap_tol``. Otherwise ``"time_limit"`` or
        ``"node_limit"`` (raise that limit), ``"stopped"`` (by the callback), or ``"precision"``
        (the arithmetic cannot reach ``gap_tol``; raise it). The bound is valid in every case.
    history : tuple of (seconds, lower, upper)
        The interval each time that it narrowed.
    n_nodes : int
        The nodes that the search visited.
    """

    objective: str
    value: float
    bound: float
    gap: float
    status: Status
    history: tuple[Checkpoint, ...] = ()
    n_nodes: int = 0

    @property
    def lower(self) -> float:
        """The smaller of ``value`` and ``bound``."""
        return min(self.value, self.bound)

    @property
    def upper(self) -> float:
        """The larger of ``value`` and ``bound``."""
        return max(self.value, self.bound)

    def __repr__(self) -> str:
        return (
            f"Certificate({self.status}: {self.objective} {self.value:.8g}, "
            f"bound {self.bound:.8g}, gap {self.gap:.2g})"
        )


def relative_gap(value: float, bound: float, rounding: float, unit: float | None = None) -> float:
    """Return the gap of a certificate; a difference of at most ``rounding`` counts as none."""
    difference = abs(bound - value)
    return 0.0 if difference <= rounding else difference / (unit or max(abs(bound), abs(value)))


def decide_status(gap: float, gap_tol: float, stop: Stop | None) -> Status:
    """Return the status. A search that ended by itself with a gap was limited by precision."""
    return "optimal" if gap <= gap_tol else stop or "precision"
