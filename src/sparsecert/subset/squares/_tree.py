"""The tree's open nodes, worked in rounds that do not depend on the threads."""

import functools
from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._nodes import FREE, OUT, TAKEN, Frontier, Lane
from sparsecert.inputs._checks import EPS
from sparsecert.messages._errors import phrase
from sparsecert.runtime._memory import require_memory
from sparsecert.runtime._threads import Workers
from sparsecert.subset.squares._dependence import FactoredColumns
from sparsecert.subset.squares._frames import WIDEST_COVER, rebased_frame, root_frame
from sparsecert.subset.squares._incumbent import SubsetIncumbent
from sparsecert.subset.squares._proof import ResidualProof
from sparsecert.subset.squares.kernels._descend import descend
from sparsecert.subset.squares.kernels._node import COST, Frame, allocate

# Tuning: the work of one call of the kernel; the usual and the greatest work of a lane that has to
# invert large matrices; and a lane's rows for more open nodes and for undecided ones.
_CALL_WORK, _LONG_WORK, _MOST_WORK = 20_000, 10_000_000, 100_000_000
_SPARE_ROWS, _UNDECIDED_ROWS = 32, 4


class SubsetRoot:
    """What the trees of one search share. They list the variables strongest first, in ``order``."""

    def __init__(self, incumbent: SubsetIncumbent, k: int) -> None:
        self.incumbent, self.k = incumbent, k
        regression = incumbent.regression
        strength = (np.abs(regression.border) ** 2).sum(axis=1) / (regression.matrix.diagonal + EPS)
        self.order = np.argsort(-strength, kind="stable")
        self.place = np.argsort(self.order)

    @property
    def fits_in_memory(self) -> bool:
        matrix = self.incumbent.regression.matrix
        return matrix.size <= WIDEST_COVER or self._n_bytes <= matrix.spare_bytes

    @property
    def _n_bytes(self) -> int:
        """The frame, a copy while it is made, and what two threads form of it."""
        matrix = self.incumbent.regression.matrix
        return (2 if self.k <= 3 else 4) * matrix.size**2 * matrix.dtype.itemsize

    @functools.cached_property
    def frame(self) -> Frame:
        work = f"Searching {self.incumbent.regression.size:,} variables"
        require_memory(self._n_bytes, work, phrase("leave some out with {exclude}"))
        return root_frame(self.incumbent.regression, self.k, self.order)

    @functools.cached_property
    def state(self) -> np.ndarray:
        """The node that holds every support."""
        state = np.full(len(self.frame.matrix), OUT, dtype=np.int8)
        state[: len(self.order)] = FREE
        state[self.place[self.incumbent.include]] = TAKEN
        return state

    @functools.cached_property
    def full_fit(self) -> float:
        """A bound from the fit on all the variables together, or 0 where there is none."""
        path, scratch = allocate(self.frame, self.k)
        left, found = np.empty((2, self.k + 2, len(self.state)), np.int8)
        descend(self.frame, path, scratch, self.circuits(), 0.0, self.state, left, found, 0, 1)
        return max(0.0, float(path.residuals[len(self.incumbent.include), COST]))

    def circuits(self) -> np.ndarray:
        """Return the exact circuits, as the kernel takes them."""
        known = self.incumbent.regression.circuits.known
        table = np.full((len(known), max(map(len, known), default=1)), -1)
        for row, circuit in zip(table, known, strict=True):
            row[: len(circuit)] = self.place[list(circuit)]
        return table


class _Subtree(NamedTuple):
    """The open and the undecided nodes of one frame, whose residuals are in ``unit``s.

    Circuits apply only if the frame ``spans_taken``: if it omits no taken column that is inexactly
    dependent. ``retried`` holds the nodes that went back to the kernel with more circuits.
    """

    frame: Frame
    unit: float
    spans_taken: bool
    frontier: Frontier
    undecided: list[np.ndarray]
    retried: set[bytes]


def _explore(
    frame: Frame,
    k: int,
    circuits: np.ndarray,
    level: float,
    stack: list[np.ndarray],
    max_work: int,
    max_nodes: int,
) -> Lane:
    """Work off some nodes, last first, until the work is spent or enough are undecided."""
    memory = allocate(frame, k)
    left = np.empty((k + _SPARE_ROWS, len(frame.matrix)), np.int8)
    found = np.empty((_UNDECIDED_ROWS, len(frame.matrix)), np.int8)
    undecided: list[np.ndarray] = []
    n_nodes = work = 0
    while stack and work < max_work and n_nodes < max_nodes and len(undecided) < _UNDECIDED_ROWS:
        limits = max_work - work, max_nodes - n_nodes
        n_left, n_found, n_seen, spent = descend(
            frame, *memory, circuits, level, stack.pop(), left, found, *limits
        )
        stack += list(left[:n_left].copy())
        undecided += list(found[:n_found].copy())
        n_nodes, work = n_nodes + n_seen, work + spent + _CALL_WORK
    return Lane(stack, undecided, n_nodes, work)


class SubsetTree(ResidualProof):
    """Branch and bound over all the supports. It refactorises ill-conditioned nodes."""

    def __init__(self, root: SubsetRoot) -> None:
        super().__init__(root.incumbent, root.k)
        self._root = root
        self._subtrees: list[_Subtree] = []

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        subtrees = self._subtrees
        if not subtrees:
            self._open(self._root.frame, 1.0, True, self._root.state)
            self.proved = min(level, self._root.full_fit)
        if subtrees[-1].undecided:
            self._resolve(subtrees[-1], subtrees[-1].undecided.pop())
        else:
            self._round(subtrees[-1], level, budget, pool)
        while subtrees and not (subtrees[-1].frontier.nodes or subtrees[-1].undecided):
            subtrees.pop()
        if not subtrees:
            self.done, self.proved = True, level

    def _open(self, frame: Frame, unit: float, spans_taken: bool, state: np.ndarray) -> None:
        frontier = Frontier([state], split_depth=self._k - 3)
        self._subtrees.append(_Subtree(frame, unit, spans_taken, frontier, [], set()))

    def _round(self, subtree: _Subtree, level: float, budget: Budget, pool: Workers) -> None:
        frame, frontier, before = subtree.frame, subtree.frontier, subtree.frontier.work
        circuits = self._root.circuits()[: None if subtree.spans_taken else 0]
        explore = functools.partial(_explore, frame, self._k, circuits, level / subtree.unit)
        # A stored node needs a new inverse, so a lane gets the work of a few.
        work = max(min(frame.widest_cover**3, _MOST_WORK), min(self.work / 4, _LONG_WORK), 1e6)
        subtree.undecided.extend(
            frontier.run_round(explore, budget, pool, max_work=work, is_long=work > _LONG_WORK)
        )
        self.work += frontier.work - before

    def _resolve(self, subtree: _Subtree, state: np.ndarray) -> None:
        """Refit an undecided support, or give an undecided node new frames, from the data."""
        regression, k, order = self._regression, self._k, self._root.order
        taken, free = (np.sort(order[np.flatnonzero(state == kind)]) for kind in (TAKEN, FREE))
        if len(taken) + len(free) < k:
            return
        if k in (len(taken), len(taken) + len(free)):
            self._refit(np.append(taken, free))
            return
        parts, is_complete, spans_taken, dependent = FactoredColumns(
            regression, taken
        ).independent_parts()
        self.work += len(parts) * (
            1e6 + 4 * regression.observations.n_samples * (len(free) + k) ** 2
        )
        if len(dependent) and spans_taken and state.tobytes() not in subtree.retried:
            subtree.retried.add(
                state.tobytes()
            )  # The kernel may get past it with the new circuits.
            subtree.frontier.nodes.append(state)
            return
        self._refit(np.append(taken, free))
        frames = [rebased_frame(regression, k, order, taken[part], free) for part in parts]
        if not (is_complete and all(frames)):
            self._incumbent.give_up()
        for frame, unit in filter(None, frames):
            self._open(frame, unit, spans_taken, state)
