"""A bound for supports that are one tight cluster, as the best of standardised columns are.

For any σ, a block's eigenvalue is at most σ + ‖M_S - σI‖_F, and with one strong direction it is
hardly less. The square of that norm sums |M_ij|² over pairs. Give each row a cut c, and call
``2|M_ij|² - c_i - c_j`` a pair's excess where it is positive. Then the sum is at most that of the
support's *loads*

    (d_i - σ)² + (k - 1) c_i + row i's part of each of its pairs' excess,

however the parts are chosen. Equal parts let every row count its own nearest neighbours. Instead
the row that is less likely to be in the support pays, and the k largest loads are the bound. This
is the dual of the linear relaxation of the heaviest k-subgraph, and every step is a proof.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.runtime._jit import kernel
from sparsecert.search._problem import Eigenproblem, largest

# Tuning: the power of a row's presence that is its weight; the first steps of log presence and of
# the cuts, and the steps after which they have shrunk by √2; the presence that fetches a row.
_SHARPNESS, _PRESENCE_STEP, _CUT_STEP, _SETTLING, _NOTABLE = 8, 0.4, 0.5, 10, 0.1
_MOST_ENTRIES = 2**22  # Tuning: of whole rows.


class _Lists(NamedTuple):
    """Some rows, with the columns and the descending squares of their largest entries."""

    rows: np.ndarray
    columns: np.ndarray
    squares: np.ndarray


@kernel(_nrt=False)
def _charge_pairs(
    lists: _Lists, cuts: np.ndarray, presence: np.ndarray, loads: np.ndarray, partners: np.ndarray
) -> None:
    """Split each pair's excess between the ``loads`` of its two rows, and count their partners.

    A pair with an excess lies above the lower of its two cuts, so it is met once, from that row.
    The row of less presence pays more.
    """
    rows, index, squares = lists
    for a in range(len(rows)):
        i = rows[a]
        for t in range(index.shape[1]):
            if squares[a, t] <= cuts[i]:
                break
            j = index[a, t]
            if j < 0 or cuts[j] < cuts[i] or (cuts[j] == cuts[i] and j < i):
                continue
            excess = 2.0 * squares[a, t] - cuts[i] - cuts[j]
            if excess > 0.0:
                part = 1.0 / (1.0 + (presence[i] / presence[j]) ** _SHARPNESS)
                loads[i] += part * excess
                loads[j] += (1.0 - part) * excess
                together = part * presence[i] + (1.0 - part) * presence[j]
                partners[i] += together
                partners[j] += together


class FrobeniusBound:
    """Lowers the bound step by step, in the problem's unit. It needs only a few whole rows.

    A row's presence is its share of a support in the relaxation: between 0 and 1, and k in all.
    """

    def __init__(self, problem: Eigenproblem, shift: float) -> None:
        self._problem, self._shift = problem, shift
        k, size, lists = problem.k, problem.matrix.size, problem.neighbours
        squares = (lists.magnitude / problem.scale) ** 2
        self._listed = _Lists(np.arange(size), lists.index, squares)
        no_rows = np.empty((0, size - 1))
        self._whole = _Lists(np.arange(0), no_rows.astype(np.int32), no_rows)
        self._floors = (lists.unlisted / problem.scale) ** 2  # Above it, a list lacks nothing.
        self._own = (problem.matrix.diagonal / problem.scale - shift) ** 2
        self._cuts = squares[:, min(k, squares.shape[1]) - 1].copy()
        # How far a cut has to move to change the number of a row's partners by about k.
        self._spread = np.maximum(self._cuts, 1e-100) / 50
        self._spread += squares[:, min(k, squares.shape[1]) // 2] - squares[:, : 2 * k][:, -1]
        self._presence = np.full(size, k / size)
        self._n_steps, self.step_work = 0, 1e6 + 12 * size * k

    def step(self) -> float:
        """Return a bound on every support."""
        k, include = self._problem.k, self._problem.include
        loads, partners = self._own + (k - 1) * self._cuts, np.zeros(len(self._cuts))
        for lists in (self._listed, self._whole):
            _charge_pairs(lists, self._cuts, self._presence, loads, partners)
        chosen = largest(np.delete(loads, include), k - len(include))
        # Proof: a load sums under p terms, each computed from numbers no larger than this one.
        biggest = loads.max() + 2 * k * np.abs(self._cuts).max()
        total = loads[include].sum() + chosen.sum() + 8 * k * len(loads) * EPS * biggest
        self._move(loads - chosen.min(initial=loads.max()), partners)
        return self._shift + math.sqrt(max(total, 0.0))

    def _move(self, surplus: np.ndarray, partners: np.ndarray) -> None:
        """Give each row k - 1 partners, and more presence if its load is among the k largest."""
        k, pace = self._problem.k, 1 / math.sqrt(1 + self._n_steps / _SETTLING)
        self._n_steps += 1
        too_many = (partners / ((k - 1) * self._presence) - 1).clip(-1, 1)
        cuts = self._cuts + _CUT_STEP * pace * self._spread * too_many
        self._cuts = np.maximum(cuts, self._floors)
        growth = (_PRESENCE_STEP * pace * surplus / ((k - 1) * self._spread)).clip(-0.5, 0.5)
        presence = np.minimum(self._presence * np.exp(growth), 1.0)
        presence[self._problem.include] = 1.0
        for _ in range(3):  # Scale to a sum of k, as far as none passes 1.
            n_full = min(int((presence == 1).sum()), k - 1)
            presence = np.minimum(presence * ((k - n_full) / (presence.sum() - n_full)), 1.0)
        self._presence = presence.clip(min=1e-12)
        if self._n_steps % 5 == 0:
            self._lengthen(np.flatnonzero((self._cuts == self._floors) & (presence > _NOTABLE)))

    def _lengthen(self, rows: np.ndarray) -> None:
        """Replace by whole rows the lists that have run out, so that their cuts can fall."""
        problem, matrix = self._problem, self._problem.matrix
        capacity = int(min(_MOST_ENTRIES, matrix.spare_bytes / 64) / matrix.size)
        room = max(capacity - len(self._whole.rows), 0)
        rows = np.sort(rows[np.argsort(-self._presence[rows], kind="stable")[:room]])
        if len(rows) == 0:
            return
        sizes = np.abs(matrix.rows(rows)) / problem.scale
        sizes[np.arange(len(rows)), rows] = -1.0  # So that the diagonal comes last.
        index = np.argsort(-sizes, axis=1)[:, :-1]
        added = rows, index.astype(np.int32), np.take_along_axis(sizes, index, axis=1) ** 2
        self._whole = _Lists(*map(np.concatenate, zip(self._whole, added, strict=True)))
        self._listed.squares[rows], self._floors[rows] = -math.inf, -math.inf
        self.step_work += 4 * sizes.size
