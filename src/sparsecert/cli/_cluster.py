"""Handing an array to the user's Dask cluster."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sparsecert.cli.files._table import require
from sparsecert.inputs._arrays import is_sparse


@contextmanager
def placed(values: Any, scheduler: str | None, *, by_columns: bool = False) -> Iterator[Any]:
    """Yield ``values``, as a Dask array on the cluster at ``scheduler`` if one is named."""
    if scheduler is None:
        yield values
        return
    require("distributed", "dask", "--scheduler", '"dask[array,distributed]"')
    import dask.array
    import distributed

    try:
        client = distributed.Client(scheduler)
    except (OSError, ValueError) as error:
        raise ValueError(f"--scheduler {scheduler} does not answer ({error}); check it.") from error
    with client, warnings.catch_warnings():
        n_threads = sum(client.nthreads().values())
        if not n_threads:
            raise ValueError(
                f"--scheduler {scheduler} has no workers; start some with dask worker."
            )
        if is_sparse(values):
            values = values.tocsr()
        chunks = (-1, max(1, values.shape[1] // (4 * n_threads))) if by_columns else "auto"
        warnings.filterwarnings("ignore", "Sending large graph")
        # The scheduler keeps the pieces, so it can hand a lost worker's share to another.
        yield dask.array.from_array(values, chunks, name=False, asarray=False).persist()
