"""Jobs on a Dask array, as task graphs for the user's own scheduler."""

import functools
import itertools
import operator
import uuid
from collections.abc import Callable, Iterable
from typing import Any

import dask.base
import dask.system
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef
from scipy import sparse

from sparsecert.covariance.passes._samples import Job, Receive, Samples, as_slice, canonical
from sparsecert.inputs._arrays import check_shape, is_sparse
from sparsecert.runtime._blas import serial_blas

# Tuning: what a round gives each thread. Chunks that are not held by a cluster stay in memory while
# the round needs them, so such rounds are short.
_TERMS_PER_THREAD, _HELD_TERMS_PER_THREAD = 4, 32


def _as_piece(block: Any) -> Any:
    if np.ma.is_masked(block):
        return block.astype(np.result_type(block, np.float64)).filled(np.nan)
    return canonical(block) if is_sparse(block) else np.asarray(block)


def _join(*parts: Any) -> Any:
    if any(map(is_sparse, parts)):
        return sparse.hstack([sparse.csc_array(part) for part in parts], format="csc")
    return np.hstack(parts)


def _alone(term: Callable[..., Any], finish: Callable[[Any], Any] | None, *pieces: Any) -> Any:
    with serial_blas:  # Dask's threads would multiply those of BLAS.
        return finish(term(*pieces)) if finish else term(*pieces)


class DaskSamples(Samples):
    """A Dask array of dense or SciPy sparse chunks. Only the results of jobs come back."""

    def __init__(self, array: Any, name: str, rows: np.ndarray | None) -> None:
        if np.isnan(array.shape).any():
            array = array.copy().compute_chunk_sizes()
            check_shape(array.shape, name)
        self._array = array if rows is None else array[rows]
        super().__init__(name, self._array.shape, array.dtype.kind)
        self.is_sparse = is_sparse(array._meta)

    def cut(self, side: int, *, for_reuse: bool = True) -> None:
        super().cut(side)
        # A peer-to-peer rechunk would move the whole array for the sake of a few columns.
        self._array = self._array.rechunk((self.bands[0].stop, side), method="tasks")
        self._array = self._array.map_blocks(_as_piece, meta=self._array._meta)
        self._get: Any = dask.base.get_scheduler(collections=[self._array])
        client = getattr(self._get, "__self__", None)
        self._round_terms = _TERMS_PER_THREAD * dask.system.CPU_COUNT
        if hasattr(client, "scheduler_info"):
            cluster = client.scheduler_info()  # type: ignore[union-attr]
            n_threads, room = max(1, cluster["total_threads"]), cluster["total_memory"] or np.inf
            self._round_terms = _TERMS_PER_THREAD * n_threads
            # Otherwise every fetch of columns would send, read or compute all the chunks again.
            if for_reuse and (self.is_sparse or self._array.nbytes < room / 2):
                self._array = self._array.persist()
                self._round_terms = _HELD_TERMS_PER_THREAD * n_threads

    def _run(self, jobs: Iterable[Job], n_jobs: int, receive: Receive, n_threads: int) -> None:
        # Rounds keep graphs small, show progress, and let later jobs use what earlier ones found.
        jobs = iter(jobs)
        count = max(1, self._round_terms // len(self.bands))
        while batch := list(itertools.islice(jobs, count)):
            graph = _Graph(self._array, self.bands)
            keys = [graph.add_job(job) for job in batch]
            whole = HighLevelGraph.from_collections(graph.name, graph.tasks, [self._array])
            results = self._get(whole.cull(set(keys)), keys)
            for job, result in zip(batch, results, strict=True):
                receive(job.place, result)


class _Graph:
    """The tasks of some jobs. None changes its arguments, so any can be run again after a loss."""

    def __init__(self, array: Any, bands: list[slice]) -> None:
        self.name = f"sparsecert-{uuid.uuid4().hex}"
        self.tasks: dict[Any, Any] = {}
        self._source, self._widths, self._bands = array.name, array.chunks[1], bands
        self._panels: dict[bytes, list[TaskRef]] = {}

    def _add(self, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        key = (self.name, len(self.tasks))
        self.tasks[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def _part(self, band: int, panel: int, columns: Any) -> TaskRef:
        chunk = TaskRef((self._source, band, panel))
        is_all = isinstance(columns, slice) and columns == slice(0, self._widths[panel])
        return chunk if is_all else self._add(operator.getitem, chunk, np.s_[:, columns])

    def _panel(self, columns: np.ndarray) -> list[TaskRef]:
        """Return each band's piece at ``columns``, gathered once for all the jobs."""
        label, side = columns.tobytes(), self._widths[0]
        if label not in self._panels:
            runs = np.split(columns, np.flatnonzero(np.diff(columns // side)) + 1)
            places = [(int(run[0]) // side, as_slice(run % side)) for run in runs]
            pieces = self._panels[label] = []
            for band in range(len(self._bands)):
                parts = [self._part(band, j, at) for j, at in places]
                pieces.append(parts[0] if len(parts) == 1 else self._add(_join, *parts))
        return self._panels[label]

    def add_job(self, job: Job) -> Any:
        """Add a job's tasks, and return the key of its result."""
        inputs: list[list[Any]] = [self._panel(columns) for columns in job.panels]
        if job.per_sample is not None:
            inputs.append([DataNode(None, job.per_sample[band]) for band in self._bands])
        # One band makes one task, so that the tile is never stored or sent to another worker.
        at_once, at_last = (job.finish, None) if len(self._bands) == 1 else (None, job.finish)
        term = functools.partial(_alone, job.term, at_once)
        sums = [self._add(term, *pieces) for pieces in zip(*inputs, strict=True)]
        while len(sums) > 1:
            pairs = (sums[i : i + 2] for i in range(0, len(sums), 2))
            sums = [self._add(operator.add, *pair) if pair[1:] else pair[0] for pair in pairs]
        return (self._add(at_last, sums[0]) if at_last else sums[0]).key
