"""The one way that HiGHS is run. Importing this module loads it."""

import threading
from typing import Any

import highspy
import numpy as np
import scipy.sparse

from sparsecert.runtime._threads import interruptible

Bounds = tuple[np.ndarray, np.ndarray]


def minimise(
    costs: np.ndarray, A: Any, rows: Bounds, columns: Bounds, n_integer: int = 0, **options: Any
) -> highspy.Highs | None:
    """Minimise costsᵀx with Ax within ``rows``, x within ``columns``, x[:n_integer] integers.

    Return the solver, to read its status and solution from, or None if it refused the model or an
    option, or failed. HiGHS fixes its number of threads once for each calling thread, so it runs
    on a new one: the user's own models neither affect it nor are affected.
    """
    A = scipy.sparse.csc_array(A)
    options = {"output_flag": False, "threads": 1, "presolve": "off", **options}
    abandoned = threading.Event()

    def run() -> highspy.Highs | None:
        highs = highspy.Highs()
        statuses = [
            *(highs.setOptionValue(name, value) for name, value in options.items()),
            highs.addRows(A.shape[0], *rows, 0, [], [], []),
            highs.addCols(A.shape[1], costs, *columns, A.nnz, A.indptr, A.indices, A.data),
            highs.changeColsIntegrality(n_integer, np.arange(n_integer), np.ones(n_integer, "u1")),
        ]
        # A warning means that tiny entries were dropped: a caller that minds must send none.
        if highspy.HighsStatus.kError in statuses:
            return None
        highs.cbMipInterrupt += lambda event: event.interrupt(abandoned.is_set())
        return None if highs.run() == highspy.HighsStatus.kError else highs

    try:
        return interruptible(run)
    finally:
        abandoned.set()
