"""The best supports found so far."""

import math

import numpy as np

from sparsecert.branching._incumbent import Incumbent, Support
from sparsecert.subset.squares._refit import SupportFit, refit
from sparsecert.subset.squares._regression import StandardForm


def top(values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the ``count`` largest values, largest first."""
    is_all = count >= len(values)
    some = np.arange(len(values)) if is_all else np.argpartition(-values, count)[:count]
    return some[np.argsort(-values[some], kind="stable")]


class SubsetIncumbent(Incumbent[SupportFit]):
    """The ``n_best`` supports of size k that hold ``include``, each fitted to the data.

    Attributes
    ----------
    dependent_sets
        The small dependent sets that the fits have met.
    work
        What the fits have cost, in about nanoseconds.
    """

    def __init__(self, regression: StandardForm, k: int, include: np.ndarray, n_best: int) -> None:
        n_supports = math.comb(regression.size - len(include), k - len(include))
        super().__init__(self._fit, min(n_best, n_supports), sign=-1)
        self.regression, self.k, self.include = regression, k, include
        self.dependent_sets: set[Support] = set()
        self.work = 0.0

    def complete(self, chosen: np.ndarray, k: int) -> Support:
        """Return the first k of ``include``, ``chosen`` and the other variables, in that order."""
        members = dict.fromkeys([*self.include.tolist(), *chosen.tolist(), *range(k)])
        return tuple(sorted(list(members)[:k]))

    def give_up(self) -> None:
        """Record that floating-point precision leaves some supports with no bound above zero."""
        self.unranked_bound = 0.0

    def _fit(self, support: Support) -> SupportFit:
        fit = refit(self.regression, np.array(support, dtype=np.intp))
        self.work += 4e5 + 4 * self.regression.observations.n_samples * (len(support) + 4) ** 2
        if len(fit.dependent):
            self.dependent_sets.add(tuple(fit.dependent.tolist()))
        return fit
