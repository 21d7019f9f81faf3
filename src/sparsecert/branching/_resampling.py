"""Repeating a selection on random draws of the samples, within one budget."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.inputs._checks import check_count
from sparsecert.inputs._seeds import as_generator
from sparsecert.messages._errors import phrase, warn
from sparsecert.messages._progress import progress_bar
from sparsecert.runtime._clock import process_clock

Fit = TypeVar("Fit")

# Tuning: the time is cut into at most this many parts. A few searches that have time to finish say
# more than thousands that stop at their first guess.
_MOST_PARTS = 100


def resample(
    select: Callable[[np.ndarray, Budget], Fit],
    n_samples: int,
    budget: Budget,
    *,
    n_resamples: int,
    random_state: Any,
    bootstrap: bool = False,
) -> Iterator[Fit]:
    """Yield ``select(rows, part of the budget)`` for each draw of sorted rows, and at least once.

    A draw is half of the rows, or with ``bootstrap`` as many as there are, with replacement. The
    draws end early if the callback stops the call, or with a warning if the time runs out. That
    time includes the passes over the data, because every draw makes its own.
    """
    n_resamples, rng = check_count(n_resamples, "n_resamples"), as_generator(random_state)
    allowed, began = budget.seconds_left, process_clock.now()
    with progress_bar(budget.progress, "Resampling", n_resamples) as show:
        for done in range(n_resamples):
            seconds_left = max(allowed - (process_clock.now() - began), 0)
            if done and budget.stop == "stopped":
                return
            if done and not seconds_left:
                note = "Only {:,} of the {:,} resamples were done in time; raise {time_limit}."
                warn(phrase(note, done, n_resamples))
                return
            if bootstrap:
                rows = rng.integers(n_samples, size=n_samples)
            else:
                rows = rng.permutation(n_samples)[: (n_samples + 1) // 2]
            n_left = n_resamples - done
            seconds = min(max(seconds_left / n_left, allowed / _MOST_PARTS), seconds_left)
            part = budget.share(seconds=seconds, nodes=budget.nodes_left / n_left)
            part.progress = False
            yield select(np.sort(rows), part)
            show(done + 1)
