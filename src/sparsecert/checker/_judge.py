"""From a question of the core to a verdict, within the call's limits."""

import itertools
import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from sparsecert.checker import _core
from sparsecert.inputs._arrays import check_finite
from sparsecert.inputs._checks import check_amount, check_count
from sparsecert.inputs._variables import Names, name_columns, pick_names
from sparsecert.messages._errors import phrase
from sparsecert.messages._wording import counted
from sparsecert.models._frozen import Frozen
from sparsecert.runtime._clock import Clock, process_clock
from sparsecert.runtime._jit import kernel
from sparsecert.runtime._memory import parse_limit, require_memory
from sparsecert.runtime._threads import interruptible

explore = kernel()(_core.explore)

_HUGE = 1e290  # Proof: the core assumes that sums of a matrix's entries do not overflow.


@dataclass(frozen=True, repr=False, eq=False)
class Verification(Frozen):
    """What the checker found out about a claim.

    Attributes
    ----------
    verdict : str
        ``"proved"``; ``"refuted"``; ``"undecided"``, if time ran out or the columns are too nearly
        dependent; or ``"not_applicable"``, for a kind of fit that the checker does not cover.
    reason : str
        The claim that was proved, or why it was not.
    witness : ndarray or None
        If a bound is refuted, the sorted positions of a support that beats it. It is None if a
        model is refuted because it does not attain its stated value.
    features : tuple or None
        The witness's names, where the input had any.
    component : int or None
        The first of a model's components, counted from 0, that is refuted or beaten.
    is_training_data : bool or None
        Whether the data have the hash that a model recorded, if it recorded one.
    """

    verdict: Literal["proved", "refuted", "undecided", "not_applicable"]
    reason: str
    witness: np.ndarray | None = None
    features: Names = None
    component: int | None = None
    is_training_data: bool | None = None

    def __repr__(self) -> str:
        other = "These are not the training data and weights. " * (self.is_training_data is False)
        return f"Verification({self.verdict}. {other}{self.reason})"


class CheckLimits:
    """The time and the memory of one call. The clock runs only while the call searches."""

    def __init__(self, time_limit: float | None, memory_limit: Any) -> None:
        time_limit = math.inf if time_limit is None else time_limit
        self._seconds = check_amount(time_limit, "time_limit", allow_infinite=True)
        self.memory_limit = parse_limit(memory_limit)
        self.clock = Clock(process_clock.now)

    def require(self, n_bytes: float) -> None:
        """Refuse work that needs more memory than there is."""
        remedy = phrase("pass fewer columns, or raise {memory_limit}")
        require_memory(n_bytes, "Checking a bound", remedy, self.memory_limit)

    def tick(self, n_bytes: int = 0) -> None:
        """End the work if it is out of time, or holds too many bytes."""
        if self.clock.now() > self._seconds:
            raise TimeoutError
        if n_bytes:
            self.require(n_bytes)

    def run(self, work: Callable[[], Verification]) -> Verification:
        """Do the work in a thread, so that Ctrl-C need not wait for a long product of matrices."""
        try:
            return interruptible(np.errstate(all="ignore")(work))
        except TimeoutError:
            reason = phrase("The time ran out with no better support found; raise {time_limit}.")
            return Verification("undecided", reason)
        except (FloatingPointError, OverflowError):
            reason = phrase("The columns are too nearly dependent, or the bound too close.")
            return Verification("undecided", reason)
        finally:
            self._seconds = -math.inf  # An abandoned thread ends at its next tick.


class Choices:
    """The supports that a claim is about, and the order in which the core gets their terms.

    ``block_of`` labels each column of X, and ``column_of`` holds the column that each term is from.
    """

    def __init__(
        self,
        names: Names,
        block_of: np.ndarray,
        column_of: np.ndarray,
        include: np.ndarray,
        exclude: np.ndarray,
    ) -> None:
        self._names, self.block_of = names, block_of
        self._required = np.unique(block_of[include])
        self._allowed = np.setdiff1d(block_of, block_of[exclude])
        if len(lost := include[~np.isin(block_of[include], self._allowed)]):
            fault = "{include} holds {}, which cannot be chosen; drop it."
            raise ValueError(phrase(fault, name_columns(lost, names)))
        if not len(self._allowed):
            raise ValueError(phrase("{X} has no column that can be chosen; pass some variables."))
        blocks = block_of[column_of]
        labels = np.where(np.isin(blocks, self._required), -1, blocks)
        terms = np.flatnonzero(np.isin(blocks, self._allowed))
        self.terms = terms[np.argsort(labels[terms], kind="stable")]
        self.variables, self._columns = labels[self.terms].astype(np.int64), column_of[self.terms]

    def places(self, support: np.ndarray) -> np.ndarray:
        """Return where the terms of some columns stand in ``terms``."""
        return np.flatnonzero(np.isin(self._columns, support))

    def n_free(self, size: Any, least: int) -> int:
        """Check a support's size, and return how many of its variables are not required."""
        n_required, n_blocks = len(self._required), len(np.unique(self.block_of))
        why = phrase("the variables in {X}")
        return check_count(size, "n_nonzero", max(least, n_required), n_blocks, why) - n_required

    def admits(self, support: np.ndarray, size: int) -> bool:
        """Whether these columns are allowed, hold the required ones, and are few enough."""
        blocks = set(self.block_of[support])
        return len(blocks) <= size and set(self._required) <= blocks <= set(self._allowed)

    def verdict(
        self, witness: np.ndarray | None, size: int, bound: float, claim: str
    ) -> Verification:
        """Refute the bound by the variables ``witness``, padded to ``size``, or word its proof."""
        if witness is not None:
            wanted = dict.fromkeys([*self._required, *witness[witness >= 0], *self._allowed])
            witness = np.flatnonzero(np.isin(self.block_of, list(wanted)[:size]))
            reason = f"The bound {bound!r} is beaten on {name_columns(witness, self._names)}."
            return Verification("refuted", reason, witness, pick_names(self._names, witness))
        required = f", {len(self._required)} of them required," * bool(len(self._required))
        barred = np.flatnonzero(~np.isin(self.block_of, self._allowed))
        excluded = f" (without {name_columns(barred, self._names)})" if len(barred) else ""
        supports = f"{counted(size, 'variable')}{required} out of {len(self._allowed):,}{excluded}"
        return Verification("proved", claim.format(supports, bound))


def find_violation(
    question: _core.Question,
    limits: CheckLimits,
    suspect: np.ndarray | None,
    is_robust: Callable[[np.ndarray], bool] = lambda columns: True,
    is_redundant: Callable[[np.ndarray], bool] = lambda taken: False,
) -> np.ndarray | None:
    """Return variables that break the claim, or None if it holds. ``suspect`` is tried first."""
    if not np.abs(question.matrix.diagonal()).max(initial=0) < _HUGE:
        raise ValueError("The data or the bound are too large to square; divide them first.")
    found = _core.violations(question, limits.tick, explore, is_redundant)
    if suspect is not None and is_violation(question, suspect, limits):
        found = itertools.chain([suspect], found)
    is_unsure = False
    for columns in found:
        if is_robust(columns):
            return question.variables[columns]
        is_unsure = True
    if is_unsure:
        raise FloatingPointError
    return None


def is_violation(question: _core.Question, columns: np.ndarray, limits: CheckLimits) -> bool:
    """Whether these columns break the claim, in exact arithmetic."""
    return _core.eliminate(question.exact(columns), len(columns), limits.tick) is None


def check_bound(bound: Any) -> float:
    """Return the bound as a float."""
    if isinstance(bound, bool) or not isinstance(bound, numbers.Real):
        raise TypeError(f"bound must be a number, not {bound!r}; pass a certificate's bound, say.")
    if float(bound) != bound:
        raise ValueError(f"bound is {bound}; pass a number that float64 holds exactly.")
    return float(bound)


def as_doubles(values: np.ndarray, name: str) -> np.ndarray:
    """Return a copy in float64, unless that would change the claim by rounding the data."""
    doubles = np.array(values, np.float64)
    with np.errstate(all="ignore"):
        is_exact = np.array_equal(doubles.astype(values.dtype), values, equal_nan=True)
    if not is_exact:
        raise ValueError(f"{name} has values that float64 rounds; pass {name}.astype(float).")
    return doubles


def settle_gaps(values: np.ndarray, rule: str, stated: np.ndarray | None) -> None:
    """Refuse, fill or leave gaps, by ``rule``. A ``stated`` fill serves if right to rounding."""
    gaps = np.isnan(values)
    check_finite(values, "X", None if rule == "error" else ~gaps)
    if rule == "pairwise":
        return
    for j in np.flatnonzero(gaps.any(axis=0)):
        known = values[~gaps[:, j], j] if not gaps[:, j].all() else np.zeros(1)
        fill = known[0] + np.mean(known - known[0]) if rule == "mean" else np.median(known)
        rounding = len(values) * _core.EPS * np.abs(known).max()
        if stated is not None and abs(stated[j] - fill) <= rounding:
            fill = stated[j]
        values[gaps[:, j], j] = fill
