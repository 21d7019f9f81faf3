"""The best supports found so far."""

import bisect
import math

import numpy as np

from sparsecert.subset._refit import Fit, refit
from sparsecert.subset._regression import Regression

Support = tuple[int, ...]


def top(values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the ``count`` largest values, largest first."""
    is_all = count >= len(values)
    some = np.arange(len(values)) if is_all else np.argpartition(-values, count)[:count]
    return some[np.argsort(-values[some], kind="stable")]


class Ranking:
    """The ``n_best`` supports of size k that hold ``include``, best first, each fitted to the data.

    Attributes
    ----------
    circuits
        The minimal dependent sets that have been met.
    work
        What the fits have cost, in about nanoseconds.
    """

    def __init__(self, regression: Regression, k: int, include: np.ndarray, n_best: int) -> None:
        self.regression, self.k, self.include = regression, k, include
        self.n_best = min(n_best, math.comb(regression.size - len(include), k - len(include)))
        self.fits: list[Fit] = []
        self.circuits: list[Support] = []
        self.work = 0.0
        self._lower: dict[Support, float] = {}

    @property
    def floor(self) -> float:
        """The residual that a support must beat to be ranked."""
        return self.fits[-1].value if len(self.fits) == self.n_best else math.inf

    def complete(self, chosen: np.ndarray) -> Support:
        """Return ``chosen`` with ``include``, and with the first other variables if it is short."""
        members = dict.fromkeys([*self.include.tolist(), *chosen.tolist(), *range(self.k)])
        return tuple(sorted(list(members)[: self.k]))

    def offer(self, support: Support) -> float:
        """Rank a support if it is good enough, and return a lower bound on its residual."""
        if support not in self._lower:
            fit = refit(self.regression, np.array(support, dtype=np.intp))
            self.work += 4e5 + 4 * self.regression.observations.n_samples * (self.k + 4) ** 2
            self._lower[support] = fit.lower
            self.note(fit.circuit)
            bisect.insort(self.fits, fit, key=lambda each: each.objective)
            del self.fits[self.n_best :]
        return self._lower[support]

    def note(self, circuit: np.ndarray) -> None:
        members = tuple(circuit.tolist())
        if members and members not in self.circuits:
            self.circuits.append(members)
