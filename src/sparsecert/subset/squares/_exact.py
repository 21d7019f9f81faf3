"""Exact dependences among columns, proved in integer arithmetic on the user's own numbers.

Every float is an integer times a power of two, so a relation with rational weights can be checked
with no rounding at all. The weights are guessed in floating point. A wrong guess only leaves the
dependence unproved, which costs time and never soundness.
"""

import math
from fractions import Fraction

import numpy as np

from sparsecert.subset.squares._observations import Observations

Circuit = tuple[int, ...]  # Sorted columns, each of which is a combination of the others.

_LARGEST_DENOMINATOR = 10**5  # Tuning: of a weight.


class ExactCircuits:
    """Proves dependences among the columns ``kept``, and lists those proved in ``known``."""

    def __init__(self, observations: Observations, kept: np.ndarray, sum_to_one: bool) -> None:
        self._observations, self._kept, self._sum_to_one = observations, kept, sum_to_one
        self._tried: dict[Circuit, Circuit] = {}
        self.known: list[Circuit] = []

    def prove(self, members: np.ndarray) -> Circuit:
        """Return a circuit within ``members`` that holds the last one, or () if none is proved."""
        if (key := tuple(members.tolist())) not in self._tried:
            order = np.argsort(members)
            rows = self._observations.distinct_rows(self._kept[members[order]])
            options = self._observations.has_intercept, self._sum_to_one
            used = [] if rows is None else exact_relation(rows[:, np.argsort(order)], *options)
            self._tried[key] = circuit = tuple(sorted(key[i] for i in used))
            if circuit and circuit not in self.known:
                self.known.append(circuit)
        return self._tried[key]


def exact_relation(rows: np.ndarray, has_intercept: bool, sum_to_one: bool = False) -> list[int]:
    """Return the last column with those that it is exactly a real combination of, or []."""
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
