"""The bound for several targets and many weakly correlated variables, from Gershgorin's discs.

Let C and b be what is left once a node's taken variables are eliminated, and let Rⱼ bound the sum
of any r − 1 magnitudes off the diagonal of row j. On any r variables C − diag(Cⱼⱼ − Rⱼ) is
diagonally dominant, so they gain at most the sum of their *caps*, ‖bⱼ‖² / (Cⱼⱼ − Rⱼ).
"""

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.runtime._threads import Workers
from sparsecert.subset.squares._frames import allowance
from sparsecert.subset.squares._incumbent import SubsetIncumbent, top
from sparsecert.subset.squares._proof import ResidualProof


class Dominance(ResidualProof):
    """Depth-first branching on the largest cap. A node is its taken and its free variables."""

    def __init__(self, incumbent: SubsetIncumbent, k: int) -> None:
        super().__init__(incumbent, k)
        regression = self._regression
        self._nodes = [
            (incumbent.include, np.delete(np.arange(regression.size), incumbent.include))
        ]
        # Proof: the steps are Cholesky's, as in the tree, and the sums have at most k terms.
        self._allowance = allowance(regression.error, k, k + regression.n_targets)

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        taken, free = self._nodes.pop()
        r = self._k - len(taken)
        if r == 0 or len(free) == r:
            self._refit(np.append(taken, free[:r]))
        elif len(free) > r:
            self._branch(taken, free, r, level)
        budget.spend(1)
        self.work += 3e5 + 20 * len(free) * (self._k + self._regression.border.shape[1])
        if not self._nodes:
            self.done, self.proved = True, level

    def _branch(self, taken: np.ndarray, free: np.ndarray, r: int, level: float) -> None:
        """Drop each variable that falls short even beside the best others, and split on one."""
        residual, gains, room = self._eliminate(taken, free, r)
        caps = np.divide(gains, room, out=np.full(len(free), np.inf), where=room > 0)
        best = top(caps, r)
        is_kept = residual - caps[best[:-1]].sum() - np.minimum(caps, caps[best[-1]]) <= level
        if is_kept.any():
            pivot = best[0] if caps[best[0]] < np.inf else gains.argmax()
            is_kept[pivot] = False
            self._nodes += [(taken, free[is_kept]), (np.append(taken, free[pivot]), free[is_kept])]

    def _eliminate(
        self, taken: np.ndarray, free: np.ndarray, r: int
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the taken variables' residual, and each free one's ‖bⱼ‖² and Cⱼⱼ − Rⱼ.

        With V for the Cholesky rows of the taken ones, an entry has moved by at most ‖Vᵢ‖‖Vⱼ‖.
        """
        from scipy.linalg import solve_triangular

        regression, rows = self._regression, self._regression.rows(taken)
        try:
            L = np.linalg.cholesky(rows[:, taken] - self._allowance * np.eye(len(taken)))
        except np.linalg.LinAlgError:
            return 0.0, np.zeros(len(free)), np.zeros(len(free))
        both = np.hstack([rows.take(free, axis=1), regression.border[taken]])
        V, c = np.split(solve_triangular(L, both, lower=True), [len(free)], axis=1)
        moves = np.linalg.norm(V, axis=0)
        radii = regression.matrix.neighbours(self._k).sums(r - 1)[free]
        radii += moves * moves[top(moves, r - 1)].sum()
        room = regression.matrix.diagonal[free] - self._allowance - moves**2 - radii
        gains = np.linalg.norm(regression.border[free] - V.T.conj() @ c, axis=1) ** 2
        return regression.total - self._allowance - float(np.linalg.norm(c)) ** 2, gains, room
