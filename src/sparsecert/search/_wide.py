"""Nodes with too many free variables for a dense block, bounded from neighbour lists alone.

With F taken in, the node's matrix is M' = M + VᴴV, where V needs only the rows F of M. So
``|M'_ij| ≤ |M_ij| + v_i v_j``, with v_i the norm of column i of V.
"""

import numpy as np

from sparsecert.covariance import RowCache
from sparsecert.search._problem import Eigenproblem, largest
from sparsecert.search.kernels._sums import list_sums

# Tuning: by how much Gershgorin's test may fail and be tried again, and the part of that which the
# next try may leave.
_NARROW_MISS, _PROGRESS = 0.4, 0.8


def cholesky_rows(
    rows: np.ndarray, level: float, taken: np.ndarray, free: np.ndarray
) -> np.ndarray | None:
    """Return V on the free variables, or None if the taken ones, with these rows, are too much."""
    order = np.concatenate([taken, free])
    V = np.empty((len(taken), len(order)), rows.dtype)
    for f, source in enumerate(rows):
        row = source[order] + V[:f, f].conj() @ V[:f]
        if not level > row[f].real:
            return None
        V[f] = row / np.sqrt(level - row[f].real)
    return V[:, len(taken) :]


class Wide:
    """Prunes wide nodes, and keeps the rows that it fetches for them."""

    def __init__(self, problem: Eigenproblem) -> None:
        self.problem = problem
        matrix, self._lists = problem.matrix, (*problem.neighbours, problem.neighbours.unlisted)
        n_bytes = 0 if matrix.in_memory else min(matrix.spare_bytes / 4, 2**28)
        self._rows = RowCache(problem.rows, (matrix.size,) * 2, matrix.dtype, n_bytes, problem.k)
        self._likely: np.ndarray | None = None  # The rows that later nodes will probably need.

    def prune(self, level: float, taken: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, bool]:
        """Return a set above ``level`` and True, or what stays free, strongest first, and False."""
        problem = self.problem
        r = problem.k - len(taken)
        free = free[: len(free) if r else 0]
        V = cholesky_rows(self._rows.rows(taken, self._likely), level, taken, free)
        if V is None:
            return taken, True
        v = np.linalg.norm(V, axis=0)
        room = level - problem.matrix.diagonal[free] / problem.scale - v * v
        if len(free) and not room.min() > 0:
            return np.append(taken, free[np.argmin(room)]), True
        while (count := min(r, len(free)) - 1) > 0:
            sums = self._sums(free, 1 / room, count, power=2)
            along = np.sqrt(largest(v * v / room, count).sum())
            squares = (np.sqrt(sums) + v * along) ** 2 / room
            shares = squares / (1 + squares)
            if largest(shares, count + 1).sum() <= 1:
                break
            kept = shares > 1 - largest(shares, count).sum()
            free, v, room, shares = free[kept], v[kept], room[kept], shares[kept]
            if len(free) <= problem.small_size or 8 * len(free) >= 7 * len(kept):
                order = np.argsort(-shares, kind="stable")
                # Where Gershgorin's test fails, it usually does so on the strongest alone.
                parts = order[: problem.small_size + count], slice(None)
                if len(free) > max(problem.small_size, count) and all(
                    self._is_dominant(free[part], v[part], room[part], count) for part in parts
                ):
                    break
                self._likely = free[order]
                return self._likely, False
        return free[:0], False

    def _is_dominant(self, free: np.ndarray, v: np.ndarray, room: np.ndarray, count: int) -> bool:
        """Gershgorin's test, which holds under any positive weights on the variables.

        Where it fails narrowly, steps of the power method even out the rows.
        """
        weight, allowed = np.ones(len(free)), _NARROW_MISS
        while True:
            sums = self._sums(free, weight, count, power=1)
            ratios = (sums + v * largest(v * weight, count).sum()) / (room * weight)
            if not 0 < (miss := ratios.max() - 1) < allowed:
                return bool(miss <= 0)
            weight, allowed = weight * np.maximum(ratios, 0.5), _PROGRESS * miss

    def _sums(self, free: np.ndarray, weight: np.ndarray, count: int, power: int) -> np.ndarray:
        problem = self.problem
        weights = np.zeros(problem.matrix.size)
        weights[free] = weight
        heaviest, unit = largest(weight, count), 1 / problem.scale
        sums, terms = np.empty(len(free)), np.empty(problem.neighbours.index.shape[1] + count)
        list_sums(*self._lists, unit, free, weights, heaviest, power, terms, sums)
        return sums
