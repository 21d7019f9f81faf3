"""The limits on one call's searching, and the record of each search's bounds."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Self

import numpy as np

from sparsecert._certificate import Certificate, Checkpoint, Stop, decide_status, relative_gap
from sparsecert._checks import EPS, check_amount, check_count
from sparsecert._memory import parse_limit
from sparsecert._progress import progress_bar
from sparsecert._threads import resolve_threads

Callback = Callable[[Certificate], bool | None]


class _Clock:
    """Seconds of searching. One clock serves a call's budget and all its shares."""

    def __init__(self) -> None:
        self._zero = time.monotonic()
        self._held_at: float | None = None

    def now(self) -> float:
        return time.monotonic() - self._zero if self._held_at is None else self._held_at

    @contextmanager
    def held(self) -> Iterator[None]:
        before, reading = self._held_at, self.now()
        self._held_at = reading
        try:
            yield
        finally:
            self._zero, self._held_at = time.monotonic() - reading, before


class Budget:
    """The search options that every public function shares, checked, and what is left of them."""

    def __init__(
        self,
        *,
        gap_tol: float = 1e-6,
        time_limit: float | None = 60.0,
        node_limit: int | None = None,
        memory_limit: float | str | None = None,
        n_threads: int | None = None,
        progress: bool = False,
        callback: Callback | None = None,
    ) -> None:
        if callback is not None and not callable(callback):
            raise TypeError("callback cannot be called; pass a function of one Certificate.")
        self.gap_tol = check_amount(gap_tol, "gap_tol")
        self.memory_limit = parse_limit(memory_limit)
        self.n_threads = resolve_threads(n_threads)
        self.progress = bool(progress)
        self.callback = callback
        self.seconds = math.inf
        if time_limit is not None:
            self.seconds = check_amount(time_limit, "time_limit", allow_infinite=True)
        self.max_nodes = (
            math.inf if node_limit is None else check_count(node_limit, "node_limit", 0)
        )
        self.n_nodes = 0
        self._cancelled = False
        self._lineage = [self]
        self._clock, self._started = _Clock(), 0.0

    @property
    def elapsed(self) -> float:
        """The seconds on this budget's clock."""
        return self._clock.now() - self._started

    @property
    def seconds_left(self) -> float:
        return max(0.0, min(each.seconds - each.elapsed for each in self._lineage))

    @property
    def nodes_left(self) -> float:
        return max(0.0, min(each.max_nodes - each.n_nodes for each in self._lineage))

    @property
    def stop(self) -> Stop | None:
        """Why searching must end now, if it must."""
        if self._lineage[0]._cancelled:
            return "stopped"
        if self.nodes_left < 1:
            return "node_limit"
        return "time_limit" if self.seconds_left <= 0 else None

    def spend(self, n_nodes: int) -> None:
        for each in self._lineage:
            each.n_nodes += n_nodes

    def cancel(self) -> None:
        """End every search of the call."""
        self._lineage[0]._cancelled = True

    def share(
        self, fraction: float = 1.0, *, seconds: float = math.inf, nodes: float = math.inf
    ) -> Self:
        """Return a part of what is left, within the caps given. What it spends counts here."""
        part = type(self)(
            gap_tol=self.gap_tol,
            time_limit=min(seconds, fraction * self.seconds_left),
            memory_limit=self.memory_limit,
            n_threads=self.n_threads,
            progress=self.progress,
            callback=self.callback,
        )
        part.max_nodes = min(nodes, fraction * self.nodes_left)
        part._lineage = [*self._lineage, part]
        part._clock, part._started = self._clock, self._clock.now()
        return part

    def paused(self) -> AbstractContextManager[None]:
        """Stop the clock, for a covariance pass: ``time_limit`` covers searching only."""
        return self._clock.held()


class Tracker:
    """Follows one search: keeps its history, informs the user, and issues its certificate."""

    def __init__(
        self, objective: str, budget: Budget, typical: float, show: Callable[..., None]
    ) -> None:
        self._typical = typical
        self._objective = objective
        self._budget = budget
        self._show = show
        self._nodes_before = budget.n_nodes
        self._history: list[Checkpoint] = []

    def update(self, value: float, bound: float, rounding: float) -> None:
        """Record an attained value and a finite proved bound, which includes its rounding.

        ``rounding`` is the largest difference between the two that rounding alone explains. It
        follows the largest entry, so one giant variable could make it hide real differences among
        the rest. To count as no gap, a difference must be small beside a typical variable too.
        """
        rounding = min(rounding, math.sqrt(EPS) * max(abs(value), self._typical))
        self._value, self._bound = float(value), float(bound)
        self._gap = relative_gap(self._value, self._bound, rounding)
        lower, upper = sorted((self._value, self._bound))
        seconds = self._budget.elapsed
        if not self._history or self._history[-1][1:] != (lower, upper):
            self._history.append(Checkpoint(seconds, lower, upper))
        self._show(seconds, f"gap {self._gap:.2%}")
        if self._budget.callback is not None and self._budget.callback(self._issue("stopped")):
            self._budget.cancel()

    @property
    def optimal(self) -> bool:
        """Whether the last update closed the gap."""
        return decide_status(self._gap, self._budget.gap_tol, None) == "optimal"

    def certificate(self) -> Certificate:
        """Return the certificate for the last update."""
        return self._issue(self._budget.stop)

    def _issue(self, stop: Stop | None) -> Certificate:
        return Certificate(
            self._objective,
            self._value,
            self._bound,
            self._gap,
            decide_status(self._gap, self._budget.gap_tol, stop),
            tuple(self._history),
            self._budget.n_nodes - self._nodes_before,
        )


def typical_size(diagonal: np.ndarray) -> float:
    """Return the median magnitude of the nonzero entries, or infinity if there is none."""
    sizes = np.sort(np.abs(diagonal[diagonal != 0]))
    return float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else math.inf


@contextmanager
def track(objective: str, budget: Budget, typical: float) -> Iterator[Tracker]:
    """Yield the tracker of one search, with its progress display if the user asked for one."""
    total = budget.seconds if math.isfinite(budget.seconds) else None
    with progress_bar(budget.progress, "Searching", total) as show:
        yield Tracker(objective, budget, typical, show)
