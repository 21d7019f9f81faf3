"""Bounds on the sums of each row's largest off-diagonal entries: Tropp's Babel function."""

import numpy as np

from sparsecert.covariance import Matrix
from sparsecert.inputs._checks import EPS

# Tuning: the rows read first; and a share above what storing a neighbour list adds to an entry, so
# that ties are not all read. An unread row keeps its upper bound, so no proof depends on either.
_FIRST_BATCH, _LIST_EXCESS = 4, 1e-11


def rows_at_once(matrix: Matrix) -> int:
    """Return how many rows to fetch together: many where each fetch passes over the data."""
    entries = min(2**18 if matrix.in_memory else 2**22, matrix.spare_bytes / 32)
    return max(1, int(entries // matrix.size))


class Babel:
    """Brackets μ₁(count), the most that ``count`` off-diagonal magnitudes of one row add up to.

    The neighbour lists cap every row, but only a row that was read shows a value to be attained.
    Rows are read on request, the most promising first, and none twice.
    """

    def __init__(self, matrix: Matrix, length: int) -> None:
        self._matrix = matrix
        self._lists = matrix.neighbours(length)
        self._unread = np.ones(matrix.size, bool)
        # By count: the largest sum among the rows read, and its row.
        self._attained = np.zeros(matrix.size)
        self._row = np.zeros(matrix.size, np.intp)
        self._ranked: dict[int, np.ndarray] = {}  # Such rows' columns, the largest entry first.
        self._batch = _FIRST_BATCH

    def attained(self, count: int) -> float:
        """Return the largest sum found, as computed."""
        return float(self._attained[self._cap(count)])

    def bounds(self, count: int) -> tuple[float, float]:
        """Return an interval that holds the true sum, rounding included."""
        count = self._cap(count)
        attained = self.attained(count)
        highest = max(attained, float(self._ceilings(count).max()))
        rounding = self._rounding(count, highest)
        return max(0.0, attained - rounding), highest + rounding

    def refine(self, count: int) -> bool:
        """Read some rows that may beat the largest sum found. Return False if none can."""
        count = self._cap(count)
        attained, ceilings = self.attained(count), self._ceilings(count)
        beaten = attained * (1 + _LIST_EXCESS) + 2 * self._rounding(count, attained)
        rivals = np.flatnonzero(ceilings > beaten)
        if not len(rivals):
            return False
        batch = min(self._batch, rows_at_once(self._matrix))
        self._batch = 2 * batch
        self._read(rivals[np.argsort(-ceilings[rivals], kind="stable")[:batch]])
        return True

    def cluster(self, count: int) -> np.ndarray:
        """Return the row with the largest sum found and the columns that make it up, sorted."""
        count = self._cap(count)
        row = int(self._row[count])
        if row not in self._ranked:
            magnitude = np.abs(self._matrix.rows(np.array([row]))[0])
            magnitude[row] = np.inf
            self._ranked[row] = np.argsort(-magnitude, kind="stable")
        return np.sort(self._ranked[row][: count + 1])

    def _cap(self, count: int) -> int:
        return min(count, self._matrix.size - 1)

    def _rounding(self, count: int, total: float) -> float:
        # Proof: each term has the matrix's error, and adds at most 4 eps of the total to the sum's.
        return count * (self._matrix.error + 4 * EPS * total)

    def _ceilings(self, count: int) -> np.ndarray:
        """Return a cap on the sum of each unread row, and zero for the others."""
        return np.where(self._unread, self._lists.sums(count), 0.0)

    def _read(self, rows: np.ndarray) -> None:
        magnitude = np.abs(self._matrix.rows(rows))
        magnitude[np.arange(len(rows)), rows] = 0.0
        magnitude.sort(axis=1)
        sums = np.cumsum(magnitude[:, :0:-1], axis=1)
        best = sums.max(axis=0)
        better = np.flatnonzero(best > self._attained[1:])
        self._attained[1 + better] = best[better]
        self._row[1 + better] = rows[sums.argmax(axis=0)[better]]
        self._unread[rows] = False
