"""The rule for dependent columns.

Columns are *independent beyond rounding* if, each divided by its resolution, their least singular
value is above 1. The bound covers every such support, and any other support is worth its best
independent part. Every part of an independent support is independent, so the optimum never worsens
as k grows.

Dependence within rounding is not transitive: a coarse column can be within its own rounding of two
columns that are far from each other. So some columns stand in for another only where the dependence
is proved exact. Any other dependent set tells only that each independent part omits a member.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

# Tuning: the least weight that suggests a column's part in a dependence, and the most sets of
# columns that are examined in a search for independent parts.
_LEAST_WEIGHT, _MOST_SETS = 1e-7, 128
_LARGEST_DENOMINATOR = 10**5  # Tuning: of a weight in an exact relation.


class Parts(NamedTuple):
    """Independent parts of some columns, as positions among them."""

    parts: list[np.ndarray]
    is_complete: bool  # Whether they cover every independent part.
    spans_all: bool  # Whether there is one, whose span holds all the columns exactly.
    dependent: np.ndarray  # A small dependent set, or empty if the columns are independent.
    involved: np.ndarray  # All that seem to be in a dependence.


class DependenceRule:
    """Applies the rule to ``columns``, which may be a triangular factor. Methods use positions.

    No more than ``most_rank`` columns are linearly independent. Unless :meth:`exact_circuit` is
    overridden, no dependence counts as exact.
    """

    def __init__(self, columns: np.ndarray, resolution: np.ndarray, most_rank: int) -> None:
        self._columns, self._resolution, self._most_rank = columns, resolution, most_rank
        self._scaled = columns / resolution
        self._ranks: dict[bytes, int] = {}

    def rank(self, members: np.ndarray) -> int:
        """Return a size above which no part of ``members`` is independent, by interlacing."""
        if (key := members.tobytes()) not in self._ranks:
            values = np.linalg.svd(self._scaled[:, members], compute_uv=False)
            self._ranks[key] = int(np.count_nonzero(values > 1))
        return self._ranks[key]

    def is_independent(self, members: np.ndarray) -> bool:
        return self.rank(members) == len(members)

    def basis(self, members: np.ndarray) -> np.ndarray:
        """Return one large independent part of ``members``, by pivoted QR."""
        from scipy.linalg import qr

        size, order = self.rank(members), qr(self._scaled[:, members], mode="r", pivoting=True)[1]
        while not self.is_independent(basis := np.sort(members[order[:size]])):
            size -= 1
        return basis

    def dependences(self, members: np.ndarray, basis: np.ndarray) -> Iterator[np.ndarray]:
        """Yield for each other member the part of the basis that it seems to need, and itself."""
        others, columns = np.setdiff1d(members, basis), self._columns
        weights = np.linalg.lstsq(columns[:, basis], columns[:, others], rcond=0)[0]
        for j, weight in zip(others, weights.T, strict=True):
            yield np.append(basis[np.abs(weight) > max(_LEAST_WEIGHT, self._resolution[j])], j)

    def exact_circuit(self, members: np.ndarray) -> tuple[int, ...]:
        """Return something if the last member is proved a combination of the others, or ()."""
        return ()

    def independent_parts(self, by_span: bool = True) -> Parts:
        """Return independent parts that between them contain every independent part.

        With ``by_span`` it is enough that a part's span contains another's exactly.
        """
        everything = np.arange(len(self._resolution))
        pending, parts, first, involved = [everything], [], everything[:0], everything[:0]
        seen: set[bytes] = set()
        while pending and len(seen) < _MOST_SETS:
            members = pending.pop(0)  # The largest first, so that too many sets are seen early.
            if self.is_independent(members):
                parts.append(members)
                continue
            basis = self.basis(members)
            sets = sorted(self.dependences(members, basis), key=len)
            if not seen:
                first, involved = self._dependent_set(sets[0], members), np.concatenate(sets)
            unproved = (each for each in sets if not (by_span and self.exact_circuit(each)))
            inexact = next(unproved, None)
            if inexact is None or (by_span and len(basis) >= self._most_rank):
                parts.append(basis)
                continue
            for j in self._dependent_set(inexact, members):
                if (fewer := members[members != j]).tobytes() not in seen:
                    seen.add(fewer.tobytes())
                    pending.append(fewer)
        parts = [self.basis(everything)] if pending else parts
        return Parts(parts, not pending, not seen, first, involved)

    def _dependent_set(self, likely: np.ndarray, certain: np.ndarray) -> np.ndarray:
        return certain if self.is_independent(likely := np.sort(likely)) else likely


def exact_relation(rows: np.ndarray, has_intercept: bool, sum_to_one: bool = False) -> list[int]:
    """Return the last column with those that it is exactly a real combination of, or [].

    Every float is an integer times a power of two, so a relation with rational weights can be
    checked with no rounding at all. The weights are guessed in floating point. A wrong guess only
    leaves the dependence unproved, which costs time and never soundness.
    """
    floats = np.array([rows.real, rows.imag] if np.iscomplexobj(rows) else [rows])
    fractions, exponents = np.frexp(floats)
    integers = np.ldexp(fractions, 53).astype(np.int64).astype(object)
    integers <<= (exponents - exponents.min()).astype(object)
    if has_intercept:
        integers = integers - integers[:, :1]
    whole = np.vstack(list(integers))
    if sum_to_one:  # The columns y − xⱼ cancel only if the weights sum to zero.
        whole = np.vstack([whole, np.ones(rows.shape[1], dtype=object)])
    whole //= np.maximum(np.gcd.reduce(whole), 1)  # Standardised dummies become 0 and ±1.
    sizes = np.maximum(np.abs(whole).max(axis=0), 1)
    if sizes.max() > 2**500:
        return []
    scaled, sizes = whole.astype(float) / sizes.astype(float), sizes.astype(float)
    guess = np.linalg.lstsq(scaled[:, :-1], scaled[:, -1])[0] * sizes[-1] / sizes[:-1]
    weights = [Fraction(each).limit_denominator(_LARGEST_DENOMINATOR) for each in [*guess, -1]]
    common = math.lcm(*(each.denominator for each in weights))
    if (whole @ np.array([int(each * common) for each in weights], dtype=object)).any():
        return []
    return [j for j, weight in enumerate(weights) if weight]
