"""OMP over the chunks of a Dask array of signals, on the user's scheduler."""

import itertools
import sys
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from sparsecert._checks import check_shape
from sparsecert._threads import resolve_threads
from sparsecert.pursuit._codes import Codes
from sparsecert.pursuit._dictionary import Dictionary
from sparsecert.pursuit._problem import RecoveryProblem, check_problem, check_rows
from sparsecert.pursuit._recovery import Recovery
from sparsecert.pursuit._rules import Rules

_ROUND = 32

Solver = Callable[[RecoveryProblem, Rules, Any, int, bool], Codes]


def is_lazy_batch(y: Any) -> bool:
    """Say whether y is a 2-D Dask array, without importing Dask."""
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(y, module.Array) and y.ndim == 2


def map_over_chunks(
    solve: Solver,
    A: Any,
    y: Any,
    column_norms: Any,
    options: Callable[[RecoveryProblem], Rules],
    observed: Any,
    n_threads: int | None,
    progress: bool,
) -> Recovery:
    """Make one task of each chunk of whole signals. Only the compact answers come back."""
    import dask
    import dask.array

    if np.isnan(y.shape).any():
        y = y.copy().compute_chunk_sizes()
    check_shape(y.shape, "y")
    dictionary = Dictionary(A, column_norms=column_norms)
    check_rows(y.shape, dictionary._atoms, "y")
    # A stand-in of y's shape and type lets every argument be checked before any task runs.
    problem = check_problem(
        dictionary, np.broadcast_to(np.zeros((), y.dtype), y.shape), finite=False
    )
    rules = options(problem)
    dictionary.column_norms  # noqa: B018  (an operator's are found here, not once on each worker)
    # The scheduler already runs a task on each core.
    n_threads = 1 if n_threads is None else resolve_threads(n_threads)

    y = y.rechunk({0: -1})
    masks = [None] * y.numblocks[1]
    if observed is not None:
        observed = dask.array.asarray(observed)
        problem.check_observed(observed)
        masks = observed.rechunk(y.chunks).to_delayed()[0]
    # As a node of its own the dictionary reaches each worker once, and so builds one Gram matrix.
    shared = dask.delayed(dictionary, name=f"dictionary-{uuid.uuid4().hex}", traverse=False)
    shared = shared.persist()
    ends = np.cumsum(y.chunks[1])
    tasks = [
        dask.delayed(_solve_chunk)(solve, shared, chunk, tuple(rules), mask, n_threads, int(end))
        for chunk, mask, end, width in zip(y.to_delayed()[0], masks, ends, y.chunks[1], strict=True)
        if width
    ]
    # Schedulers report progress in no common way, so it is read off rounds of tasks.
    size = max(_ROUND, len(tasks) // _ROUND) if progress else len(tasks)
    rounds = (dask.compute(*tasks[first : first + size]) for first in range(0, len(tasks), size))
    return problem.result(problem.gather(itertools.chain.from_iterable(rounds), progress))


def _solve_chunk(
    solve: Solver, A: Dictionary, chunk: Any, rules: Any, mask: Any, n_threads: int, end: int
) -> Codes:
    problem = check_problem(A, chunk, name=f"y[:, {end - chunk.shape[1]}:{end}]", finite=False)
    return solve(problem, Rules(*rules), mask, n_threads, False)
