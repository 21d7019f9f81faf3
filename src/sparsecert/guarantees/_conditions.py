"""The conditions for recovery, and the verdict that the evidence so far gives on each."""

import math
from typing import Any, NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.guarantees._null_space import NullSpace
from sparsecert.guarantees._results import Condition, Method, Verdict
from sparsecert.guarantees._sensing import Sensing, precision, smallest_column_norm
from sparsecert.guarantees._spectrum import Spectrum
from sparsecert.inputs._checks import EPS
from sparsecert.inputs._variables import name_columns
from sparsecert.messages._errors import argument, phrase
from sparsecert.messages._wording import rounded

# Tuning: squared norms this close count as equal, as after normalising in single precision.
# The difference is charged to the bounds, so no proof depends on this number.
_EQUAL_NORMS = 1e-5
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class Rule(NamedTuple):
    """A quantity must be below ``threshold``, as it cannot be if ``order`` columns are dependent.

    The quantity is the sum of μ₁ over ``counts``, or δ_order, or the null space's share.
    """

    name: str
    method: Method
    statement: str
    threshold: float
    order: int
    counts: tuple[int, ...] = ()


def rules(k: int, n: int) -> dict[str, Rule]:
    """Return the seven conditions for sparsity k on n columns. docs/guarantees.md has sources."""
    above, double = min(k + 1, n), min(2 * k, n)
    first, second = (f"δ{order}".translate(_SUBSCRIPTS) for order in (above, double))
    pairs = f"μ < 1/{2 * k - 1}" if k > 1 else "μ < 1"
    table = [
        Rule("davenport_wakin", "omp", f"{first} < 1/(3√{k})", 1 / (3 * math.sqrt(k)), above),
        Rule("sharp_rip", "omp", f"{first} < 1/√{k + 1}", 1 / math.sqrt(k + 1), above),
        Rule("coherence", "omp", pairs, 1 / (2 * k - 1), above, (1,)),
        Rule("babel", "omp", f"μ₁({k - 1}) + μ₁({k}) < 1", 1.0, above, (k - 1, k)),
        Rule("candes", "basis_pursuit", f"{second} < √2 − 1", math.sqrt(2) - 1, double),
        Rule("cai_zhang", "basis_pursuit", f"{second} < 1/√2", 1 / math.sqrt(2), double),
        Rule("null_space", "basis_pursuit", f"share({k}) < 1/2", 0.5, double),
    ]
    return {rule.name: rule for rule in table}


class Evidence:
    """What is known of one matrix. ``limits`` names what ended a rule's search, if anything did."""

    def __init__(self, sensing: Sensing) -> None:
        self.sensing, self.null_space = sensing, NullSpace(sensing)
        self.spectra: dict[int, Spectrum] = {}
        self.limits: dict[Rule, str] = {}

    def spectrum(self, order: int) -> Spectrum:
        if order not in self.spectra:
            self.spectra[order] = Spectrum(self.sensing, order)
        for other in self.spectra.values():
            self.spectra[order].learn_from(other)
        return self.spectra[order]

    def search(self, rule: Rule, budget: Budget, *, to_refute: bool = True) -> bool:
        """Search for a verdict on δ, and return whether more searching is of no use.

        A witness that ties with the threshold rules out a proof. Only a refutation needs more.
        """
        enough = rule.threshold if to_refute else rule.threshold * (1 - 1e-9)
        return self.spectrum(rule.order).narrow(self._level(rule), enough, budget)

    def judge_all(self, k: int) -> tuple[Condition, ...]:
        """Return every verdict, without searching. Those for basis pursuit imply the last one."""
        *others, last = rules(k, self.sensing.n).values()
        judged = [self.judge_sums(r) if r.counts else self.judge_isometry(r) for r in others]
        proved = [c.name for c in judged if "basis_pursuit" in c.methods and c.verdict == "proved"]
        found, self.limits[last] = self.null_space, self.null_space.limit
        reasons: dict[Verdict, str] = {}
        if proved:
            found.note_implied(k)
            reasons["proved"] = f"It follows from {proved[0]}."
        if not found.limit:
            reasons["undecided"] = "Neither a proof nor a refuting null vector was found."
        witnesses = [found.support] if found.lower[k] >= last.threshold else []
        return *judged, self._judge(last, found.lower[k], found.upper[k], witnesses, reasons)

    def judge_isometry(self, rule: Rule) -> Condition:
        found, reasons = self.spectrum(rule.order), dict[Verdict, str]()
        witnesses = [found.top.support, found.bottom.support]
        if -found.bottom.value <= found.bottom.rounding:
            reasons["refuted"] = f"A is singular within rounding on {name_columns(witnesses[1])}."
        return self._judge(rule, found.lower, found.upper, witnesses, reasons, found.scale)

    def judge_sums(self, rule: Rule) -> Condition:
        """Judge a sum of μ₁, for the columns at unit norm.

        The upper end divides by the smallest squared norm. Tropp's argument then holds for the
        columns as they are, even though their norms differ slightly.
        """
        sensing, squares = self.sensing, self.sensing.gram.diagonal
        sums, lower, upper = [sensing.row_sum(count) for count in rule.counts if count], 0.0, 0.0
        if len(nonzero := squares[squares > 0]):
            least, most = nonzero.min() - sensing.gram.error, nonzero.max() + sensing.gram.error
            lower = sum(each.lower for each in sums) / most * (1 - 8 * EPS)
            upper = sum(each.upper for each in sums) / least if least > 0 else math.inf
            upper = min(upper * (1 + 8 * EPS), sum(rule.counts))
        reasons: dict[Verdict, str] = {}
        if not squares.min() > (1 - _EQUAL_NORMS) * squares.max():
            remedy = "It needs equal column norms; pass {normalize} here and when recovering."
            reasons["not_applicable"] = phrase(remedy, normalize=True)
        elif sensing.parallel_pair is not None:
            lower = max(lower, 1.0)  # At k = 1 this meets the threshold, which rounding would hide.
        return self._judge(rule, lower, upper, [each.cluster for each in sums], reasons)

    def _level(self, rule: Rule) -> float:
        """Return what a bound must beat: the threshold, less what rounding A's entries can move."""
        if rule.name == "null_space":  # Its bounds allow for that themselves.
            return rule.threshold
        return rule.threshold - 4 * (sum(rule.counts) or rule.order) * precision(self.sensing.A)

    def _judge(
        self,
        rule: Rule,
        lower: float,
        upper: float,
        witnesses: list[np.ndarray],
        reasons: dict[Verdict, str],
        scale: float | None = None,
    ) -> Condition:
        """Return the verdict on an interval. ``reasons`` replace the usual ones, by verdict."""
        low, high = float(rounded(lower, 4, up=False)), float(rounded(upper, 4, up=True))
        threshold, limit = rule.threshold, self.limits.get(rule)
        verdict: Verdict = "undecided"
        reason = "It is within rounding of the threshold, and the inequality is strict."
        if "not_applicable" in reasons:
            verdict = "not_applicable"
        elif upper < self._level(rule):
            verdict = "proved"
            reason = (
                f"It is at most {high:g}." if high < threshold else "It is below the threshold."
            )
        elif lower >= threshold:
            verdict = "refuted"
            reason = f"It is at least {low:g}." if low >= threshold else "It reaches the threshold."
        elif limit:
            reason = phrase(
                "{}; raise {}.", f"It lies between {low:g} and {high:g}", argument(limit)
            )
        reason = reasons.get(verdict, reason)
        if verdict == "refuted" or len(self.sensing.zero_columns):
            reason = self._dependence(rule.order) or reason
        columns = tuple(tuple(support.tolist()) for support in witnesses)
        interval = float(lower), float(upper)
        return Condition(*rule[:3], verdict, *interval, threshold, reason, columns, scale)

    def _dependence(self, order: int) -> str | None:
        """Name a plain reason why some ``order`` columns are dependent, if there is one."""
        sensing = self.sensing
        if len(sensing.zero_columns):
            return f"Column {sensing.zero_columns[0]} is zero, so it measures nothing."
        if (pair := sensing.parallel_pair) is not None:
            return f"Column {pair[1]} repeats column {pair[0]}, up to a factor."
        if order > sensing.m:
            return f"Any {order} columns are linearly dependent, since A has only {sensing.m} rows."
        return None

    def min_coefficient(self, k: int, noise: float) -> float:
        """Return the size, in the caller's units, at which OMP finds a support under noise ε.

        Each of two theorems asks for min |x_i| > 2ε / margin, with OMP stopped once its residual is
        within ε. docs/guarantees.md proves both.
        """
        margin = self.babel_margin(k)
        sharp: Any = self.judge_isometry(rules(k, self.sensing.n)["sharp_rip"])
        if sharp.verdict == "proved":
            margin = max(margin, self.isometry_margin(k, sharp.upper, sharp.scale))
        if margin > 0 and self.sensing.normalize:  # A coefficient of a unit column is x_j‖a_j‖.
            margin *= smallest_column_norm(self.sensing.A)
        return float(2 * noise / margin * (1 + 16 * EPS)) if margin > 0 else math.inf

    @staticmethod
    def isometry_margin(k: int, delta: float, scale: float) -> float:
        """Return 1 − √(k + 1)·δ_{k+1}, taken back to A's scale."""
        return (1 - math.sqrt(k + 1) * delta - 4 * EPS) / scale

    def babel_margin(self, k: int) -> float:
        """Return 1 − μ₁(k − 1) − μ₁(k), which is at least 1 − (2k − 1)μ, at A's scale."""
        condition = self.judge_sums(rules(k, self.sensing.n)["babel"])
        if condition.verdict != "proved":
            return 0.0
        squares, error = self.sensing.gram.diagonal, self.sensing.gram.error
        return (1 - condition.upper) * (squares.min() - error) / math.sqrt(squares.max() + error)
