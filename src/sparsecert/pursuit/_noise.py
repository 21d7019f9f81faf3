"""The test by which OMP stops when it has no limit (Kallummil and Kalyani, 2018).

If the residual is white Gaussian noise, a step on a given atom multiplies its squared norm by a
Beta((m − j)/2, 1/2) variable, where j is the new number of atoms. A step is significant if its
ratio is too small for that, allowing for every atom and step that could have been tried. Each
engine runs on for as long as a step can be tested, and returns the fit of the last significant one.
"""

import math

import numpy as np

from sparsecert.pursuit._codes import EXACT_FIT, NOISE
from sparsecert.pursuit._rules import STRICT, SUMS, dot, squared
from sparsecert.runtime._jit import kernel

LEAST_SAMPLES = 16  # Tuning: with fewer the test has no power, and OMP runs to an exact fit.
_FALSE_ALARM = 0.01  # Tuning: the chance that noise alone gets an atom.
# Tuning: past m/2 atoms a false alarm would fit the noise almost exactly, so its chance is
# multiplied by this. The sudden drop that ends a noiseless signal still passes.
_LATE = 1e-3
_COMPARED = 64  # Tuning: the most signals of a group whose residuals are compared.


@kernel(**STRICT)
def log_beta_tail(ratio: float, a: float, b: float) -> float:
    """Bound log P(Beta(a, b) ≤ ratio) from above. It is exact for b = 1, and tight in the tail.

    P = xᵃ(1 − x)ᵇ / (a B(a, b)) times a series whose terms shrink by x(a + b + i)/(a + 1 + i)
    (DLMF 8.17.8), which a geometric series bounds.
    """
    shrink = ratio * max(1.0, (a + b) / (a + 1))
    if not 0 < shrink < 1:
        return -math.inf if ratio <= 0 else 0.0
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return a * math.log(ratio) + b * math.log1p(-ratio) - math.log(a * (1 - shrink)) - log_beta


@kernel(**STRICT, no_cpython_wrapper=True)
def is_significant(
    ratio: float, exact: bool, m: int, count: int, added: int, n_choices: int, parts: float
) -> bool:
    """Say whether a step explains more than noise would.

    It added ``added`` atoms, one of ``n_choices`` atoms or blocks, to make ``count``, and
    multiplied the squared residual by ``ratio``. The noise has ``parts`` independent real numbers
    in each of ``m`` samples. An ``exact`` fit on at most half as many atoms always passes.
    """
    half = (m + 1) // 2
    if count >= m or (exact and count <= half):
        return count < m
    n_tests = min(n_choices, half) * max(1, n_choices - count // added + 1)
    level = _FALSE_ALARM / n_tests * (1.0 if count <= half else _LATE)
    return log_beta_tail(ratio, parts * (m - count) / 2, parts * added / 2) <= math.log(level)


@kernel(**STRICT, no_cpython_wrapper=True)
def most_tested(m: int, n_choices: int) -> int:
    """Return the atoms after which one signal's search for a significant step ends.

    Tuning: among 2m atoms or more, OMP finds a sparse signal well within 3m/4 steps or not at all.
    """
    return 3 * m // 4 if n_choices >= 2 * m else m - 1


@kernel(**SUMS, no_cpython_wrapper=True)
def noise_dimension(y: np.ndarray, n_samples: int) -> int:
    """Return the m of the test, or 0 for no test.

    Removing a signal's mean takes one dimension from its noise. Were that ignored, m − 1 atoms
    would fit the noise exactly, and pass.
    """
    if n_samples < LEAST_SAMPLES:
        return 0
    total = y.dtype.type(0)
    for i in range(len(y)):
        total += y[i]
    return n_samples - int(squared(total) <= 1e-10 * dot(y, y).real)


@kernel(**SUMS, no_cpython_wrapper=True)
def independent_signals(residuals: np.ndarray, norms: np.ndarray, freedom: int) -> float:
    """Return how many independent signals of equal size a group's residuals are worth.

    That is (tr Σ)² / tr Σ² for their covariance Σ, with Huynh and Feldt's correction for its
    being estimated on ``freedom`` samples. Unequal or correlated noise makes it small.
    """
    stride = 1 + (len(norms) - 1) // _COMPARED
    trace = squares = total = fourths = 0.0
    for s in range(0, len(norms), stride):
        trace += norms[s] ** 2
        for t in range(0, s + 1, stride):
            squares += squared(dot(residuals[s], residuals[t])) * (1 if s == t else 2)
    for norm in norms:
        total, fourths = total + norm**2, fourths + norm**4
    if squares == 0:
        return 1.0
    naive = trace**2 / squares
    corrected = (freedom * naive - 1) / max(freedom - naive, 1.0)
    return max(1.0, min(corrected, total**2 / fourths, float(_COMPARED)))


def noise_levels(
    norms: np.ndarray, counts: np.ndarray, stops: np.ndarray, n_samples: int | np.ndarray
) -> np.ndarray:
    """Return ‖residual‖ / √(m − atoms) for each signal; NaN where the test did not end it."""
    known = (n_samples >= LEAST_SAMPLES) & ((stops == NOISE) | (stops == EXACT_FIT))
    return norms / np.sqrt(np.where(known, n_samples - counts, np.nan))
