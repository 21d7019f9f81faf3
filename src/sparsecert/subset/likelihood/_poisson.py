"""The Poisson family with the log link. Its skew is 1."""

import math

import numpy as np

from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import SUBROUTINE

_LARGEST_ETA = 300.0  # Tuning: beyond this the loss counts as infinite, so that nothing overflows.


def encode(y: np.ndarray) -> np.ndarray:
    """Return the rows that :func:`evaluate` reads."""
    return np.array([y, np.log(np.where(y > 0, y, 1.0))])


def link(mean: float) -> float:
    """Return the linear predictor of a mean. It is finite even if every count is 0."""
    return math.log(mean or 1e-30)


@kernel(fastmath=False, **SUBROUTINE)
def evaluate(
    targets: np.ndarray,
    eta: np.ndarray,
    loss: np.ndarray,
    residual: np.ndarray,
    variance: np.ndarray,
    skew: np.ndarray,
) -> None:
    """Write each sample's deviance, y − μ, variance and skew at the linear predictor ``eta``."""
    for i in range(len(eta)):
        y, log_ratio = targets[0, i], eta[i] - targets[1, i]
        if y > 0.0 and abs(log_ratio) < 0.5:  # Here μ − y would cancel.
            excess = y * math.expm1(log_ratio)
            mean = y + excess
        else:
            mean = math.exp(min(eta[i], _LARGEST_ETA))
            excess = mean - y
        loss[i] = 2 * (excess - y * log_ratio) if eta[i] < _LARGEST_ETA else np.inf
        residual[i], variance[i], skew[i] = -excess, mean, 1.0
