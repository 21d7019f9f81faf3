"""OMP over the chunks of a Dask array of signals, on the user's scheduler."""

import itertools
import time
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.inputs._arrays import is_dask
from sparsecert.messages._errors import phrase
from sparsecert.pursuit._codes import Codes
from sparsecert.pursuit._dictionary import Dictionary
from sparsecert.pursuit._options import Options
from sparsecert.pursuit._problem import RecoveryProblem, check_problem

_ROUND = 32  # Tuning: the fewest tasks between two updates of the progress display.

Form = Callable[[RecoveryProblem, Options], Codes]


def check_lazy_problem(
    A: Any, y: Any, column_norms: Any, budget: Budget, n_threads: int | None
) -> tuple[RecoveryProblem, Dictionary, Any]:
    """Return a problem with a stand-in for y, so that arguments are checked before any task runs.

    With it come A as the tasks will share it, and y in chunks that cut no signal.
    """
    if budget.callback is not None:
        raise ValueError(phrase("{callback} cannot follow a Dask array; drop it, or compute {y}."))
    if np.isnan(y.shape).any():
        y = y.copy().compute_chunk_sizes()
    if n_threads is None:  # The scheduler already runs a task on each core.
        budget.n_threads = 1
    dictionary = Dictionary(A, column_norms=column_norms)
    stand_in = np.broadcast_to(np.zeros((), y.dtype), y.shape)
    problem = check_problem(dictionary, stand_in, None, budget, finite=False)
    return problem, dictionary, y.rechunk({0: -1})


def map_over_chunks(
    solve: Form, problem: RecoveryProblem, options: Options, A: Dictionary, y: Any
) -> Codes:
    """Make one task of each chunk. Only the compact answers come back."""
    import dask

    budget = problem.budget
    A._atoms.norms_for(options.normalize, budget)  # An operator's are found once, and here.
    # As a node of its own the dictionary reaches each worker once, and so builds one Gram matrix.
    shared = dask.delayed(A, name=f"dictionary-{uuid.uuid4().hex}", traverse=False).persist()
    # Only the time of day means the same to a worker on another machine.
    limits = time.time() + budget.seconds_left, budget.n_threads
    masks, ends = None, np.cumsum(y.chunks[1]).tolist()
    if is_dask(options.observed):
        masks = options.observed.rechunk(y.chunks).to_delayed()[0]
        options = options._replace(observed=None)
    tasks = []
    for i, (chunk, end, width) in enumerate(zip(y.to_delayed()[0], ends, y.chunks[1], strict=True)):
        own = options.of(slice(end - width, end))
        own = own if masks is None else own._replace(observed=masks[i])
        if width:
            tasks.append(dask.delayed(_solve_chunk)(solve, shared, chunk, tuple(own), end, *limits))
    # Schedulers report progress in no common way, so it is read off rounds of tasks.
    size = max(_ROUND, len(tasks) // _ROUND) if budget.progress else len(tasks)
    rounds = (dask.compute(*tasks[first : first + size]) for first in range(0, len(tasks), size))
    return problem.gather(itertools.chain.from_iterable(rounds))


def _solve_chunk(
    solve: Form, A: Dictionary, chunk: Any, options: Any, end: int, deadline: float, n_threads: int
) -> Codes:
    budget = Budget(time_limit=max(0.0, deadline - time.time()), n_threads=n_threads)
    name = f"y[:, {end - chunk.shape[1]}:{end}]"
    return solve(check_problem(A, chunk, None, budget, name, finite=False), Options(*options))
