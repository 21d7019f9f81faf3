"""Best subsets as a recovery method: OMP's answer for each signal, proved best or improved."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from sparsecert._certificate import Certificate, decide_status, relative_gap
from sparsecert.branching._budget import Budget
from sparsecert.inputs._arrays import is_sparse
from sparsecert.messages._progress import progress_bar
from sparsecert.pursuit._codes import join
from sparsecert.pursuit._omp import omp
from sparsecert.pursuit._recovery import Outcome, Recovery
from sparsecert.subset import best_subset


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
    sizes = np.broadcast_to(n_nonzero, len(signals))
    fits = []
    with progress_bar(progress and len(signals) > 1, "Signals", len(signals)) as show:
        for i, start in enumerate(_outcomes(greedy)):
            part = budget.share(1 / (len(signals) - i))
            part.progress = progress and len(signals) == 1
            system = _known_rows(A, signals[i])
            if budget.stop:
                fits.append((start, _unsearched(*system, start, budget)))
            else:
                fits.append(_search(*system, int(sizes[i]), start, part, **common))
            show(i + 1)
    codes = join(outcome.codes() for outcome, _ in fits)
    return Recovery(A.shape[1], y.ndim == 1, *codes, None), [certificate for _, certificate in fits]


def _outcomes(result: Recovery) -> Iterator[Outcome]:
    padded = map(np.atleast_2d, (result.support, result.values))
    ends = map(np.atleast_1d, (result.n_selected, result.residual_norm, result.stop))
    for support, values, n, norm, stop in zip(*padded, *ends, strict=True):
        yield Outcome(support[:n], values[:n], norm, stop)


def _search(
    A: Any, y: np.ndarray, k: int, start: Outcome, budget: Budget, **options: Any
) -> tuple[Outcome, Certificate]:
    fit = best_subset(
        A,
        y,
        k,
        fit_intercept=False,
        start=start.support,
        gap_tol=budget.gap_tol,
        time_limit=budget.seconds,
        node_limit=math.ceil(budget.max_nodes) if math.isfinite(budget.max_nodes) else None,
        progress=budget.progress,
        **options,
    )
    budget.spend(fit.certificate.n_nodes)
    used = np.flatnonzero(fit.coef)
    stop = "exact_fit" if start.stop == "exact_fit" else "n_nonzero"
    best = start._replace(
        support=used, values=fit.coef[used], residual_norm=math.sqrt(fit.residual), stop=stop
    )
    return best, fit.certificate


def _known_rows(A: Any, signal: np.ndarray) -> tuple[Any, np.ndarray]:
    known = ~np.isnan(signal)
    return (
        (A, signal) if known.all() else ((A.tocsr() if is_sparse(A) else A)[known], signal[known])
    )


def _unsearched(A: Any, y: np.ndarray, fit: Outcome, budget: Budget) -> Certificate:
    """Return what is known without a search: no residual is below zero."""
    coef = np.zeros(A.shape[1], np.result_type(fit.values, np.float64))
    coef[fit.support] = fit.values
    residual = float(np.linalg.norm(y - A @ coef)) ** 2
    gap = relative_gap(residual, 0.0, rounding=0.0)
    return Certificate(
        "residual", residual, 0.0, gap, decide_status(gap, budget.gap_tol, budget.stop)
    )
