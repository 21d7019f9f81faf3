"""OMP over the chunks of a Dask array of signals, on the user's scheduler."""

import itertools
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from sparsecert._budget import Budget
from sparsecert.pursuit._codes import Codes
from sparsecert.pursuit._dictionary import Dictionary
from sparsecert.pursuit._problem import RecoveryProblem, check_problem
from sparsecert.pursuit._rules import Rules

_ROUND = 32  # Tuning: the fewest tasks between two updates of the progress display.

Solver = Callable[[RecoveryProblem, Rules, Any], Codes]


def whole_signals(y: Any) -> Any:
    """Return y with a known shape, in chunks that cut no signal."""
    return (y.copy().compute_chunk_sizes() if np.isnan(y.shape).any() else y).rechunk({0: -1})


def map_over_chunks(
    solve: Solver, problem: RecoveryProblem, A: Dictionary, y: Any, rules: Rules, observed: Any
) -> Codes:
    """Make one task of each chunk. Only the compact answers come back."""
    import dask
    import dask.array

    A.column_norms  # noqa: B018  (an operator's are found here, not once on each worker)
    masks = [None] * y.numblocks[1]
    if observed is not None:
        masks = dask.array.asarray(observed).rechunk(y.chunks).to_delayed()[0]
    # As a node of its own the dictionary reaches each worker once, and so builds one Gram matrix.
    shared = dask.delayed(A, name=f"dictionary-{uuid.uuid4().hex}", traverse=False).persist()
    ends, n_threads = np.cumsum(y.chunks[1]), problem.budget.n_threads
    tasks = [
        dask.delayed(_solve_chunk)(solve, shared, chunk, tuple(rules), mask, n_threads, int(end))
        for chunk, mask, end, width in zip(y.to_delayed()[0], masks, ends, y.chunks[1], strict=True)
        if width
    ]
    # Schedulers report progress in no common way, so it is read off rounds of tasks.
    size = max(_ROUND, len(tasks) // _ROUND) if problem.budget.progress else len(tasks)
    rounds = (dask.compute(*tasks[first : first + size]) for first in range(0, len(tasks), size))
    return problem.gather(itertools.chain.from_iterable(rounds))


def _solve_chunk(
    solve: Solver, A: Dictionary, chunk: Any, rules: Any, mask: Any, n_threads: int, end: int
) -> Codes:
    budget, name = (
        Budget(time_limit=None, n_threads=n_threads),
        f"y[:, {end - chunk.shape[1]}:{end}]",
    )
    return solve(check_problem(A, chunk, None, budget, name, finite=False), Rules(*rules), mask)
