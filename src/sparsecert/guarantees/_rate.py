"""How often a recovery method succeeds on random signals: a measurement, never a proof."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsecert.datasets import sparse_signals
from sparsecert.guarantees._sensing import check_sparsity
from sparsecert.inputs._arrays import as_numbers, check_shape, is_operator, is_sparse
from sparsecert.inputs._checks import check_count
from sparsecert.inputs._seeds import Seed, as_generator
from sparsecert.pursuit._omp import omp
from sparsecert.pursuit._recovery import Recovery

_BATCH_ENTRIES = 2**21  # Tuning: bounds the signals held at once.
_TOLERANCE = 1e-4  # Tuning: far above the rounding of single precision and of iterative solvers.


@dataclass(frozen=True, repr=False)
class RecoveryRate:
    """The share of random k-sparse signals that were recovered. It proves nothing about others.

    Attributes
    ----------
    k, n_trials, n_recovered : int
        The sparsity, the number of signals, and how many of them were recovered.
    """

    k: int
    n_trials: int
    n_recovered: int

    @property
    def rate(self) -> float:
        """The share that was recovered."""
        return self.n_recovered / self.n_trials

    @property
    def interval(self) -> tuple[float, float]:
        """The exact 95% confidence interval for the rate on signals drawn the same way."""
        from scipy.stats import binomtest

        low, high = binomtest(self.n_recovered, self.n_trials).proportion_ci()
        return float(low), float(high)

    def __repr__(self) -> str:
        low, high = self.interval
        return (
            f"RecoveryRate({self.n_recovered} of {self.n_trials} random {self.k}-sparse signals "
            f"recovered, 95% interval {low:.1%} to {high:.1%}. Measured: this is no proof.)"
        )


def recovery_rate(
    A: Any,
    k: int,
    *,
    n_trials: int = 1000,
    method: Callable[..., Recovery] | None = None,
    normalize: bool = True,
    random_state: Seed = 0,
    n_threads: int | None = None,
) -> RecoveryRate:
    """Measure how often random k-sparse signals are recovered. This is no proof.

    Supports are uniformly random, coefficients are standard Gaussian (complex if A is), and
    there is no noise. A signal counts as recovered if its relative error is below 1e-4.

    Parameters
    ----------
    A : array, SciPy sparse matrix or linear operator of shape (m, n)
        The measurement matrix, real or complex.
    k : int
        The number of non-zeros of each signal, from 1 to n.
    n_trials : int
        The number of signals.
    method : callable, optional
        Called as ``method(A, Y, k, normalize=..., n_threads=...)``, like :func:`omp`, the default.
        One that takes no count, as :func:`basis_pursuit`, is called without ``k``.
    normalize : bool
        Whether the method treats the columns as having unit norm.
    random_state : int or Generator, optional
        The source of the signals.
    n_threads : int, optional
        By default, all available cores.

    Returns
    -------
    RecoveryRate
        The share that was recovered, with a confidence interval.

    Examples
    --------
    >>> from sparsecert.datasets import identity_hadamard
    >>> recovery_rate(identity_hadamard(64), 3, n_trials=200).rate
    1.0
    """
    if not is_sparse(A) and not is_operator(A):
        A = as_numbers(A, "A")
    check_shape(A.shape, "A")
    k, n_trials = check_sparsity(k, A), check_count(n_trials, "n_trials")
    method = omp if method is None else method
    if not callable(method):
        raise TypeError(f"method={method!r} cannot be called; pass a function such as omp.")
    count = [k]
    try:
        inspect.signature(method).bind_partial(A, "Y", k)
    except TypeError:  # It has no third positional argument.
        count = []
    rng = as_generator(random_state)
    batch, n_recovered = max(1, _BATCH_ENTRIES // sum(A.shape)), 0
    for first in range(0, n_trials, batch):
        Y, coef = sparse_signals(A, k, min(batch, n_trials - first), random_state=rng)
        found = method(A, Y, *count, normalize=normalize, n_threads=n_threads).coef
        error = np.linalg.norm(found - coef, axis=0)
        n_recovered += int((error < _TOLERANCE * np.linalg.norm(coef, axis=0)).sum())
    return RecoveryRate(k, n_trials, n_recovered)
