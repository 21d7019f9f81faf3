"""One search for each of several sizes, within one budget."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._driver import Solver

_MOST_PAUSED = 4  # Tuning: a paused search holds its memory, so larger sizes begin again instead.

_Search = TypeVar("_Search", bound=Solver)
_Result = TypeVar("_Result")


def solve_path(
    sizes: Sequence[int],
    begin: Callable[[int, Budget, list[np.ndarray]], _Search],
    finish: Callable[[_Search, Budget], _Result],
    budget: Budget,
) -> list[_Result]:
    """Return a result for each size, in the order given.

    Half of the budget is shared evenly, smallest size first, so that easy sizes pass on what they
    do not use. The rest resumes the smallest sizes that are not yet proved.

    Parameters
    ----------
    sizes
        Checked counts. 0 is a size like any other.
    begin
        ``begin(k, budget, starts)`` returns a search that is no worse than any of ``starts``,
        which are supports of at most k variables from earlier results.
    finish
        ``finish(search, budget)`` returns a result with a ``support``. Another call resumes.
    """
    rising = sorted(set(sizes))
    found: dict[int, Any] = {}
    values: dict[int, float] = {}
    unproved: dict[int, float] = {}  # The bound so far.
    paused: dict[int, _Search] = {}

    def run(k: int, search: _Search, part: Budget) -> None:
        found[k] = finish(search, part)
        values[k] = search.value
        if search.is_open(budget.gap_tol):
            unproved[k] = search.bound
            if len(paused) < _MOST_PAUSED:
                paused[k] = search

    def supports(*counts: int) -> list[np.ndarray]:
        return [found[k].support for k in counts if k > 0]

    even, below = budget.share(0.5), dict(zip(rising, [-1, *rising], strict=False))
    for done, k in enumerate(rising):
        part = even.share(1 / (len(rising) - done))
        run(k, begin(k, part, supports(below[k])), part)
    for k in list(unproved):
        search = paused.pop(k, None)
        is_overtaken = values.get(below[k], -math.inf) > values[k]
        if budget.stop and not is_overtaken:
            continue
        if search is None or is_overtaken:
            search = begin(k, budget, supports(k, below[k]))
            search.known_bound = unproved[k]
        run(k, search, budget)
    return [found[k] for k in sizes]
