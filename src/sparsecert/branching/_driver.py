"""The loop of every exact solver: step within a budget, report, and issue the certificate.

Everything here maximises. A solver that minimises gives minus its value and minus its bound, and
certifies with ``sign=-1``.
"""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from sparsecert._certificate import Certificate, Checkpoint, Stop, decide_status, relative_gap
from sparsecert.branching._budget import Budget
from sparsecert.inputs._checks import EPS
from sparsecert.messages._progress import progress_bar
from sparsecert.runtime._threads import Workers, workers


class Solver(ABC):
    """A value that is attained and a bound that is proved, which steps bring together.

    Attributes
    ----------
    typical
        The size of an ordinary value. A difference passes for rounding only if it is small beside
        this or the value, so that one giant variable cannot hide real differences among the rest.
    max_threads
        The most threads that a step can use, whatever the budget offers.
    gap_unit
        What the gap is measured in, for an objective whose zero is arbitrary, such as a logarithm.
        By default the gap is relative.
    known_bound
        What an earlier search of the same problem proved. Certificates are no looser than this.
    """

    typical: float
    max_threads = sys.maxsize
    gap_unit: float | None = None
    known_bound = math.inf
    _issued: Certificate | None = None
    _seconds = 0.0  # What the earlier calls of certify took.

    @property
    @abstractmethod
    def value(self) -> float:
        """The objective of the best answer so far."""

    @property
    @abstractmethod
    def bound(self) -> float:
        """A finite number that no answer beats, rounding included."""

    @property
    @abstractmethod
    def rounding(self) -> float:
        """The difference between the value and the bound that rounding alone can explain."""

    @abstractmethod
    def is_open(self, gap_tol: float) -> bool:
        """Return whether another step is of use. This never decides the status."""

    @abstractmethod
    def step(self, budget: Budget, pool: Workers) -> None:
        """Work for a fraction of a second, and charge the nodes to ``budget``."""

    def advance(self, budget: Budget, on_step: Callable[[], None] = lambda: None) -> None:
        """Step until the gap or the budget is gone. A later call carries on."""
        with workers(min(budget.n_threads, self.max_threads)) as pool:
            while self.is_open(budget.gap_tol) and not budget.stop:
                self.step(budget, pool)
                on_step()

    def certify(self, budget: Budget, objective: str, sign: int = 1) -> Certificate:
        """Advance, reporting progress, and return what was proved of ``sign`` · value.

        A later call resumes, and its certificate counts the nodes and the history of both.
        """
        history = list(self._issued.history) if self._issued else []
        nodes_before = budget.n_nodes - (self._issued.n_nodes if self._issued else 0)
        offset = self._seconds - budget.elapsed if self._issued else 0.0

        def issue(stop: Stop | None) -> Certificate:
            value = float(sign * self.value + 0.0)  # The sum turns -0.0 into 0.0.
            bound = float(sign * min(self.bound, self.known_bound) + 0.0)
            rounding = min(self.rounding, math.sqrt(EPS) * max(abs(value), self.typical))
            gap = relative_gap(value, bound, rounding, self.gap_unit)
            interval = tuple(sorted((value, bound)))
            if not history or history[-1][1:] != interval:
                history.append(Checkpoint(budget.elapsed + offset, *interval))
            status = decide_status(gap, budget.gap_tol, stop)
            n_nodes = budget.n_nodes - nodes_before
            return Certificate(objective, value, bound, gap, status, tuple(history), n_nodes)

        def report() -> None:
            so_far = issue("stopped")
            show(budget.elapsed, f"gap {so_far.gap:.2%}")
            if budget.callback is not None and budget.callback(so_far):
                budget.cancel()

        total = budget.seconds if math.isfinite(budget.seconds) else None
        with progress_bar(budget.progress, "Searching", total) as show:
            report()
            self.advance(budget, report)
        self._issued, self._seconds = issue(budget.stop), budget.elapsed + offset
        return self._issued


def typical_size(entries: np.ndarray) -> float:
    """Return the median magnitude of the nonzero entries, or 0 if there is none.

    Zero entries are ignored: they may come from cancellation, and would understate the scale.
    """
    sizes = np.sort(np.abs(entries[entries != 0]))
    return float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else 0.0


def closing_level(
    value: float, allowance: float, gap_tol: float, unit: float | None = None
) -> float:
    """Return a level whose proof, with ``allowance`` added, closes the gap above ``value``.

    It stays clear of the value by the allowance, since nothing nearer can be proved.
    """
    return value + max(0.9 * min(gap_tol, 1.0) * (unit or abs(value)) - allowance, allowance)
