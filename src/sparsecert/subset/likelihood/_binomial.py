"""The binomial family with the logit link. Its skew is 1 − μ."""

import math

import numpy as np

from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import SUBROUTINE

# Proof: with these terms, and nine squarings, every result is within 5e-13 of itself. Series take
# the place of the library's exp and log because they vectorise, which makes small fits much faster.
_EXP = np.array([1 / math.factorial(i) for i in reversed(range(16))])
_ATANH = np.array([1 / (2 * i + 1) for i in reversed(range(14))])


def encode(y: np.ndarray) -> np.ndarray:
    """Return the rows that :func:`evaluate` reads."""
    return y[None].copy()


def link(mean: float) -> float:
    """Return the linear predictor of a mean. It is finite even if there is only one class."""
    return math.log(max(mean, 1e-30)) - math.log(max(1 - mean, 1e-30))


@kernel(fastmath={"contract"}, **SUBROUTINE)
def evaluate(
    targets: np.ndarray,
    eta: np.ndarray,
    loss: np.ndarray,
    residual: np.ndarray,
    variance: np.ndarray,
    skew: np.ndarray,
) -> None:
    """Write each sample's deviance, y − μ, variance and skew at the linear predictor ``eta``."""
    y = targets[0]
    for i in range(len(eta)):
        size = abs(eta[i])
        t, odds = (size if size < 300.0 else 300.0) / 512, 0.0  # Beyond, terms err by under 1e-129.
        for j in range(16):
            odds = odds * t + _EXP[j]
        for _ in range(9):
            odds *= odds
        z, series = 1 / (2 * odds + 1), 0.0  # log(1 + 1/odds) = 2 atanh(z)
        for j in range(14):
            series = series * (z * z) + _ATANH[j]
        small = 1 / (1 + odds)
        large = odds * small
        is_right = (eta[i] > 0.0) == (y[i] > 0.0)
        loss[i] = 4 * z * series + (0.0 if is_right else 2 * size)
        residual[i] = (small if is_right else large) * (2 * y[i] - 1)
        variance[i] = small * large
        skew[i] = small if eta[i] > 0.0 else large
