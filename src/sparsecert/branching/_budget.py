"""The limits on one call's searching."""

import copy
import inspect
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, Self

from sparsecert._certificate import Certificate, Stop
from sparsecert.inputs._checks import check_amount, check_count
from sparsecert.runtime._clock import Clock, process_clock
from sparsecert.runtime._memory import parse_limit
from sparsecert.runtime._threads import resolve_threads

Callback = Callable[[Certificate], bool | None]


class Budget:
    """The search options that every public function shares, checked, and what is left of them."""

    def __init__(
        self,
        gap_tol: float = 1e-6,
        time_limit: float | None = 60.0,
        node_limit: int | None = None,
        n_threads: int | None = None,
        progress: bool = False,
        callback: Callable[[Any], bool | None] | None = None,
        memory_limit: float | str | None = None,
    ) -> None:
        if callback is not None and not callable(callback):
            raise TypeError("callback cannot be called; pass a function of the result so far.")
        self.gap_tol = check_amount(gap_tol, "gap_tol")
        self.memory_limit = parse_limit(memory_limit)
        if n_threads is not None:
            self.n_threads = resolve_threads(n_threads)
        self.progress, self.callback = bool(progress), callback
        self.seconds = self.max_nodes = math.inf
        if time_limit is not None:
            self.seconds = check_amount(time_limit, "time_limit", allow_infinite=True)
        if node_limit is not None:
            self.max_nodes = check_count(node_limit, "node_limit", 0)
        self.n_nodes, self._cancelled = 0, False
        self._ancestors: list[Budget] = []
        self._clock, self._started = Clock(process_clock.now), 0.0

    @cached_property
    def n_threads(self) -> int:
        """By default all the cores, which a small call never needs to count."""
        return resolve_threads(None)

    @property
    def _lineage(self) -> list["Budget"]:
        return [*self._ancestors, self]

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
        part = copy.copy(self)
        part.seconds = min(seconds, fraction * self.seconds_left)
        part.max_nodes, part.n_nodes = min(nodes, fraction * self.nodes_left), 0
        part._ancestors, part._started = self._lineage, self._clock.now()
        return part

    def paused(self) -> AbstractContextManager[None]:
        """Stop the clock, for a covariance pass: ``time_limit`` covers searching only."""
        return self._clock.held()


_LIMITS = frozenset(inspect.signature(Budget).parameters)


def budget_from(limits: dict[str, Any], function: str) -> Budget:
    """Return the budget of the keywords that are left once ``function`` has taken its own."""
    if unknown := limits.keys() - _LIMITS:
        raise TypeError(f"{min(unknown)} is not an option; pass only keywords of {function}.")
    return Budget(**limits)
