"""How large the coefficients must be for OMP to find their support under noise of norm ε.

Each theorem asks for min |x_i| > 2ε / margin, with OMP stopped once its residual is within ε.
docs/guarantees.md proves both.
"""

import math
from collections.abc import Callable

from sparsecert.branching._budget import Budget
from sparsecert.guarantees._conditions import judge_babel, judge_isometry, sharp_rip
from sparsecert.guarantees._sensing import Sensing, smallest_column_norm
from sparsecert.guarantees._spectrum import Spectrum
from sparsecert.inputs._checks import EPS

# Tuning: shares of the best margin that the witnesses allow, proved in turn. The last tenth would
# cost more than all the rest.
_SHARES = (0.25, 0.5, 0.75, 0.9)


def _isometry_margin(k: int, delta: float, scale: float) -> float:
    """Return 1 − √(k + 1)·δ_{k+1}, taken back to A's scale."""
    return (1 - math.sqrt(k + 1) * delta - 4 * EPS) / scale


def _babel_margin(sensing: Sensing, k: int) -> float:
    """Return 1 − μ₁(k − 1) − μ₁(k), which is at least 1 − (2k − 1)μ, at A's scale."""
    condition = judge_babel(sensing, k)
    if condition.verdict != "proved":
        return 0.0
    squares, error = sensing.gram.diagonal, sensing.gram.error
    return (1 - condition.upper) * (squares.min() - error) / math.sqrt(squares.max() + error)


def widen_margin(
    sensing: Sensing, spectrum: Spectrum, k: int, budget: Budget, on_step: Callable[[], None]
) -> None:
    """Tighten the bound on δ_{k+1}: one that only just beats the threshold leaves no margin."""
    rule = sharp_rip(k, sensing.n)
    if judge_isometry(sensing, spectrum, rule).verdict != "proved":
        return
    rival = _babel_margin(sensing, k)
    shares = list(_SHARES)
    while shares:
        target = rule.threshold - shares[0] * (rule.threshold - spectrum.lower)
        worthwhile = _isometry_margin(k, target, spectrum.scale) > rival
        if worthwhile and not spectrum.narrow(target, target, budget, on_step):
            return
        if spectrum.lower < target:  # Otherwise a better witness has moved this target.
            shares.pop(0)


def min_coefficient(sensing: Sensing, spectrum: Spectrum, k: int, noise: float) -> float:
    """Return the size that suffices by the better theorem, in the caller's units."""
    margin = _babel_margin(sensing, k)
    if judge_isometry(sensing, spectrum, sharp_rip(k, sensing.n)).verdict == "proved":
        margin = max(margin, _isometry_margin(k, spectrum.upper, spectrum.scale))
    if margin > 0 and sensing.normalize:  # A coefficient of a unit column is x_j‖a_j‖.
        margin *= smallest_column_norm(sensing.A)
    return float(2 * noise / margin * (1 + 16 * EPS)) if margin > 0 else math.inf
