"""What the proofs of a level of the residual share."""

import numpy as np

from sparsecert.branching._ladder import LevelProof
from sparsecert.subset.squares._incumbent import SubsetIncumbent


class ResidualProof(LevelProof):
    """A proof in progress that the supports of size k have residuals above a level.

    It leaves out those that it gives the incumbent. Levels are in standard units, and ``proved`` is
    the highest one that is proved so far.
    """

    proved = 0.0

    def __init__(self, incumbent: SubsetIncumbent, k: int) -> None:
        self._incumbent, self._regression, self._k = incumbent, incumbent.regression, k

    def _refit(self, chosen: np.ndarray, size: int | None = None) -> None:
        """Give the incumbent a support that cannot be pruned, of k variables by default."""
        before = self._incumbent.work
        self._incumbent.offer(self._incumbent.complete(chosen, self._k if size is None else size))
        self.work += 1e4 + self._incumbent.work - before
