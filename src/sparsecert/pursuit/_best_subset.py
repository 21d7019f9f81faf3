"""Best subsets as a recovery method: OMP's answer for each signal, proved best or improved."""

import math
from typing import Any

import numpy as np

from sparsecert._certificate import Certificate, decide_status, relative_gap
from sparsecert.branching._budget import Budget
from sparsecert.inputs._arrays import is_sparse
from sparsecert.messages._progress import progress_bar
from sparsecert.pursuit._codes import join
from sparsecert.pursuit._omp import omp
from sparsecert.pursuit._recovery import Outcome, Recovery
from sparsecert.subset._functions import best_subset


def best_subsets(
    A: Any,
    y: np.ndarray,
    n_nonzero: int | np.ndarray,
    *,
    positive: bool = False,
    observed: np.ndarray | None = None,
    normalize: bool = True,
    gap_tol: float = 1e-6,
    time_limit: float = 60.0,
    node_limit: int | None = None,
    n_threads: int | None = None,
    progress: bool = False,
) -> tuple[Recovery, list[Certificate]]:
    """Return each signal's best fit and its certificate.

    A signal gets an equal share of what the earlier ones left of the limits. Once they are spent,
    the others keep OMP's fit.
    """
    budget = Budget(gap_tol=gap_tol, time_limit=time_limit, node_limit=node_limit)
    common: dict[str, Any] = {"positive": positive, "n_threads": n_threads}
    with budget.paused():
        greedy = omp(A, y, n_nonzero, observed=observed, normalize=normalize, **common)
    signals = y.reshape(len(y), -1).T
    starts = greedy.sparse_coef.reshape(A.shape[1], -1).tocsc()
    starts = starts.astype(np.result_type(starts.dtype, np.float64))
    sizes, stops = np.broadcast_to(n_nonzero, len(signals)), np.atleast_1d(greedy.stop)
    answers, certificates = [], []
    with progress_bar(progress and len(signals) > 1, "Signals", len(signals)) as show:
        for i, signal in enumerate(signals):
            known, coef = ~np.isnan(signal), starts[:, [i]].toarray()[:, 0]
            rows = A if known.all() else (A.tocsr() if is_sparse(A) else A)[known]
            part, stop = budget.share(1 / (len(signals) - i)), stops[i]
            if budget.stop:  # All that is known without a search is that no residual is below zero.
                residual = float(np.linalg.norm(signal[known] - rows @ coef)) ** 2
                gap = relative_gap(residual, 0.0, rounding=0.0)
                status = decide_status(gap, budget.gap_tol, budget.stop)
                certificates.append(Certificate("residual", residual, 0.0, gap, status))
            else:
                fit = best_subset(
                    rows,
                    signal[known],
                    int(sizes[i]),
                    fit_intercept=False,
                    start=np.flatnonzero(coef),
                    gap_tol=gap_tol,
                    time_limit=part.seconds,
                    node_limit=None if node_limit is None else math.ceil(part.max_nodes),
                    progress=progress and len(signals) == 1,
                    **common,
                )
                part.spend(fit.certificate.n_nodes)
                certificates.append(fit.certificate)
                coef, residual = fit.coef, fit.residual
                stop = "exact_fit" if stop == "exact_fit" else "n_nonzero"
            used = np.flatnonzero(coef)
            values = coef[used].astype(starts.dtype)
            answers.append(Outcome(used, values, math.sqrt(residual), stop).codes())
            show(i + 1)
    return Recovery(A.shape[1], y.ndim == 1, *join(answers), None), certificates
