"""The conditions for recovery, and the verdict that present knowledge gives on each."""

import math
from typing import NamedTuple

import numpy as np

from sparsecert.guarantees._null_space import NullSpace
from sparsecert.guarantees._results import Condition, Method, Verdict
from sparsecert.guarantees._sensing import Sensing, precision
from sparsecert.guarantees._spectrum import Spectrum
from sparsecert.inputs._checks import EPS
from sparsecert.inputs._variables import name_columns
from sparsecert.messages._errors import argument, phrase
from sparsecert.messages._wording import rounded

# Tuning: squared norms this close count as equal, as after normalising in single precision.
# The difference is charged to the bounds, so no proof depends on this number.
_EQUAL_NORMS = 1e-5
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_TIE = "It is within rounding of the threshold, and the inequality is strict."


class Isometry(NamedTuple):
    """The condition δ_order < threshold."""

    name: str
    method: Method
    order: int
    threshold: float
    formula: str


def sharp_rip(k: int, n: int) -> Isometry:
    """Return the condition of Wen, Zhou, Wang, Tang and Mo, the weakest of its form for OMP."""
    return Isometry("sharp_rip", "omp", min(k + 1, n), 1 / math.sqrt(k + 1), f"1/√{k + 1}")


def cai_zhang(k: int, n: int) -> Isometry:
    """Return Cai and Zhang's condition, the weakest of its form for basis pursuit."""
    return Isometry("cai_zhang", "basis_pursuit", min(2 * k, n), 1 / math.sqrt(2), "1/√2")


def isometry_conditions(k: int, n: int) -> list[Isometry]:
    """Return the four conditions on δ, the cheaper to prove first within each order."""
    sharp, double = sharp_rip(k, n), cai_zhang(k, n)
    return [
        sharp,
        double,
        Isometry("davenport_wakin", "omp", sharp.order, 1 / (3 * math.sqrt(k)), f"1/(3√{k})"),
        Isometry("candes", "basis_pursuit", double.order, math.sqrt(2) - 1, "√2 − 1"),
    ]


def proof_level(sensing: Sensing, order: int, threshold: float) -> float:
    """Return what a bound must beat: the threshold, less what rounding A's entries can move."""
    return threshold - 4 * order * precision(sensing.A)


def _verdict(lower: float, upper: float, level: float, threshold: float) -> Verdict:
    return "proved" if upper < level else "refuted" if lower >= threshold else "undecided"


def _as_tuples(*supports: np.ndarray) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(support.tolist()) for support in supports)


def _defect(sensing: Sensing, order: int) -> str | None:
    """Name a plain reason why some ``order`` columns are linearly dependent, if there is one."""
    if len(sensing.zero_columns):
        return f"Column {sensing.zero_columns[0]} is zero, so it measures nothing."
    if sensing.parallel_pair is not None:
        first, second = sensing.parallel_pair
        return f"Column {second} repeats column {first}, up to a factor."
    if order > sensing.m:
        return f"Any {order} columns are linearly dependent, since A has only {sensing.m} rows."
    return None


def _explain(verdict: Verdict, lower: float, upper: float, threshold: float, limit: str) -> str:
    """Describe the interval. ``limit`` names the argument that ended the search, if one did."""
    lower, upper = float(rounded(lower, 4, up=False)), float(rounded(upper, 4, up=True))
    if verdict == "proved":
        return f"It is at most {upper:g}." if upper < threshold else "It is below the threshold."
    if verdict == "refuted":
        return f"It is at least {lower:g}." if lower >= threshold else "It reaches the threshold."
    interval = f"It lies between {lower:g} and {upper:g}"
    return phrase("{}; raise {}.", interval, argument(limit)) if limit else _TIE


def judge_isometry(
    sensing: Sensing, spectrum: Spectrum, rule: Isometry, limit: str = ""
) -> Condition:
    """Return the verdict on a condition on δ, without searching."""
    lower, upper = spectrum.lower, spectrum.upper
    level = proof_level(sensing, rule.order, rule.threshold)
    verdict = _verdict(lower, upper, level, rule.threshold)
    reason = _explain(verdict, lower, upper, rule.threshold, limit)
    if verdict == "refuted":
        bottom = spectrum.bottom
        if -bottom.value <= bottom.rounding:
            reason = f"A is singular within rounding on {name_columns(bottom.support)}."
        reason = _defect(sensing, rule.order) or reason
    return Condition(
        rule.name,
        rule.method,
        f"δ{str(rule.order).translate(_SUBSCRIPTS)} < {rule.formula}",
        verdict,
        lower,
        upper,
        rule.threshold,
        reason,
        _as_tuples(spectrum.top.support, spectrum.bottom.support),
        spectrum.scale,
    )


def judge_null_space(sensing: Sensing, found: NullSpace, k: int, implied_by: str) -> Condition:
    """Return the verdict on the null space property. ``implied_by`` names a proved condition."""
    lower, upper = float(found.lower[k]), float(found.upper[k])
    verdict = _verdict(lower, upper, 0.5, 0.5)
    reason = _explain(verdict, lower, upper, 0.5, found.limit)
    if implied_by:
        reason = f"It follows from {implied_by}."
    elif verdict == "refuted":
        reason = _defect(sensing, min(2 * k, sensing.n)) or reason
    elif verdict == "undecided" and not found.limit:
        reason = "Neither a proof nor a refuting null vector was found."
    witnesses = _as_tuples(found.support) if verdict == "refuted" else ()
    statement = f"share({k}) < 1/2"
    return Condition(
        "null_space", "basis_pursuit", statement, verdict, lower, upper, 0.5, reason, witnesses
    )


def judge_coherence(sensing: Sensing, k: int) -> Condition:
    """Return the verdict on μ < 1/(2k − 1)."""
    statement = f"μ < 1/{2 * k - 1}" if k > 1 else "μ < 1"
    return _judge_sums(sensing, k, "coherence", statement, [1], 1 / (2 * k - 1))


def judge_babel(sensing: Sensing, k: int) -> Condition:
    """Return the verdict on μ₁(k − 1) + μ₁(k) < 1."""
    return _judge_sums(sensing, k, "babel", f"μ₁({k - 1}) + μ₁({k}) < 1", [k - 1, k], 1.0)


def _babel_interval(sensing: Sensing, counts: list[int]) -> tuple[float, float]:
    """Bracket the sum of μ₁ over ``counts``, for the columns at unit norm.

    The upper end divides by the smallest squared norm. Tropp's argument then holds for the
    columns as they are, even though their norms differ slightly.
    """
    squares = sensing.gram.diagonal[sensing.gram.diagonal > 0]
    if not len(squares):
        return 0.0, 0.0
    least, most = squares.min() - sensing.gram.error, squares.max() + sensing.gram.error
    lower, upper = np.sum([sensing.babel.bounds(count) for count in counts], axis=0)
    upper = upper / least * (1 + 8 * EPS) if least > 0 else np.inf
    return float(lower / most * (1 - 8 * EPS)), float(min(upper, sum(counts)))


def _judge_sums(
    sensing: Sensing, k: int, name: str, statement: str, counts: list[int], threshold: float
) -> Condition:
    level = proof_level(sensing, sum(counts), threshold)
    squares = sensing.gram.diagonal
    applies = squares.min() > (1 - _EQUAL_NORMS) * squares.max()
    while True:
        refined = [sensing.refine_babel(count) for count in counts]
        lower, upper = _babel_interval(sensing, counts)
        if applies and sensing.parallel_pair is not None:
            lower = max(lower, 1.0)  # At k = 1 this meets the threshold, which rounding would hide.
        verdict = _verdict(lower, upper, level, threshold) if applies else "not_applicable"
        if verdict != "undecided" or not any(refined):
            break

    reason = _explain(verdict, lower, upper, threshold, "")
    if verdict == "refuted" or len(sensing.zero_columns):
        reason = _defect(sensing, min(k + 1, sensing.n)) or reason
    elif not applies:
        remedy = phrase("pass {normalize} here and when recovering", normalize=True)
        reason = phrase("It needs equal column norms; {}.", remedy)
    witnesses = _as_tuples(*(sensing.babel.cluster(count) for count in counts if count))
    return Condition(name, "omp", statement, verdict, lower, upper, threshold, reason, witnesses)
