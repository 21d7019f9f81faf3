"""Compact storage for the answers of many signals, whose supports differ in length."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

STOPS = (
    "exact_fit",
    "max_residual",
    "n_nonzero",
    "no_progress",
    "converged",
    "max_iter",
    "infeasible",
    "time_limit",
    "stopped",
    "noise",
)  # Stored pickles hold positions in this, so add only at the end.
EXACT_FIT, MAX_RESIDUAL, N_NONZERO, NO_PROGRESS = range(4)
NOISE = STOPS.index("noise")
HANDED_OVER = 255  # A kernel leaves this in place of a stop, for the general form to solve.


class Codes(NamedTuple):
    """The answers for a run of signals. Every field is flat, so runs join by concatenation.

    Signal s owns the next ``counts[s]`` entries of ``support`` and ``values``. In the same way it
    owns ``n_steps[s]`` steps of the path, and step t owns ``path_counts[t]`` entries.
    """

    counts: np.ndarray
    support: np.ndarray
    values: np.ndarray
    residual_norm: np.ndarray
    stop: np.ndarray  # Positions in STOPS, as uint8.
    duality_gap: Any = None
    n_steps: Any = None
    path_counts: Any = None
    path_support: Any = None
    path_values: Any = None

    @classmethod
    def empty(cls, n_signals: int, capacity: int, dtype: np.dtype) -> "Codes":
        """Return room for a kernel's answers, of at most ``capacity`` atoms each."""
        return cls(
            np.empty(n_signals, np.intp),
            np.empty(n_signals * capacity, np.intp),
            np.empty(n_signals * capacity, dtype),
            np.empty(n_signals),
            np.empty(n_signals, np.uint8),
        )

    def cut(self, n_entries: int) -> "Codes":
        """Return the answers that a kernel wrote into this room."""
        return Codes(self.counts, self.support[:n_entries], self.values[:n_entries], *self[3:5])

    def completed(self, solve: Callable[[np.ndarray], Iterable["Codes"]]) -> "Codes":
        """Return these answers, with those of ``solve`` for the places that were handed over."""
        if HANDED_OVER not in self.stop.tobytes():  # The quickest test, for a small call.
            return self
        places, order = np.flatnonzero(self.stop == HANDED_OVER), np.arange(len(self.counts))
        order[places] = len(order) + np.arange(len(places))
        return join([self, *solve(places)]).take(order)

    def take(self, order: np.ndarray) -> "Codes":
        """Return the answers of the signals in ``order``."""
        taken = *reordered(order, *self[:3]), self.residual_norm[order], self.stop[order]
        if self.n_steps is None:
            return Codes(*taken)
        path = reordered(owned(self.n_steps, order), *self[7:])
        return Codes(*taken, None, self.n_steps[order], *path)


def reordered(
    order: np.ndarray, counts: np.ndarray, support: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the counts, supports and values of the fits in ``order``."""
    entries = owned(counts, order)
    return counts[order], support[entries], values[entries]


def owned(counts: np.ndarray, owners: np.ndarray, lengths: Any = None) -> np.ndarray:
    """Return the places of the owners' entries, where owner i has the next ``counts[i]``.

    With ``lengths``, take only so many of each.
    """
    lengths = counts[owners] if lengths is None else lengths
    shifts = (np.cumsum(counts) - counts)[owners] - (np.cumsum(lengths) - lengths)
    return np.repeat(shifts, lengths) + np.arange(lengths.sum())


def join(runs: Iterable[Codes]) -> Codes:
    """Return runs with the same dtypes one after another, never holding the whole twice."""
    runs = iter(runs)
    first, second = next(runs), next(runs, None)
    if second is None:
        return first
    # A bytearray grows in place, and without knowing the final length.
    buffers = [None if field is None else bytearray(field.data) for field in first]
    for run in itertools.chain([second], runs):
        for buffer, field in zip(buffers, run, strict=True):
            if buffer is not None:
                buffer += field.data
    fields: list[Any] = [
        None if buffer is None else np.frombuffer(buffer, field.dtype)
        for buffer, field in zip(buffers, first, strict=True)
    ]
    return Codes(*fields)
