"""The tree's open nodes, worked in rounds that do not depend on the threads."""

from functools import partial
from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._nodes import FREE, TAKEN, Frontier, Lane
from sparsecert.runtime._threads import Workers
from sparsecert.subset.squares._dependence import FactoredColumns
from sparsecert.subset.squares._frames import rebased_frame
from sparsecert.subset.squares._proof import ResidualProof
from sparsecert.subset.squares._roots import Launcher, SubsetRoot

# Tuning: the work of one call of the kernel; the usual and the greatest work of a lane that has to
# invert large matrices; and a lane's rows for more open nodes and for undecided ones.
_CALL_WORK, _LONG_WORK, _MOST_WORK = 20_000, 10_000_000, 100_000_000
_SPARE_ROWS, _UNDECIDED_ROWS = 32, 4


class _Subtree(NamedTuple):
    """The open and the undecided nodes of one frame.

    Circuits apply only if the frame ``spans_taken``: if it omits no taken column that is inexactly
    dependent. ``retried`` holds the nodes that went back to the kernel with more circuits.
    """

    launch: Launcher
    spans_taken: bool
    frontier: Frontier
    undecided: list[np.ndarray]
    retried: set[bytes]


def _explore(
    launch: Launcher,
    k: int,
    circuits: np.ndarray,
    level: float,
    stack: list[np.ndarray],
    max_work: int,
    max_nodes: int,
) -> Lane:
    """Work off some nodes, last first, until the work is spent or enough are undecided."""
    descend = launch(circuits, level)[0]
    left = np.empty((k + _SPARE_ROWS, len(stack[0])), np.int8)
    found = np.empty((_UNDECIDED_ROWS, len(stack[0])), np.int8)
    undecided: list[np.ndarray] = []
    n_nodes = work = 0
    while stack and work < max_work and n_nodes < max_nodes and len(undecided) < _UNDECIDED_ROWS:
        limits = max_work - work, max_nodes - n_nodes
        n_left, n_found, n_seen, spent = descend(stack.pop(), left, found, *limits)
        stack += list(left[:n_left].copy())
        undecided += list(found[:n_found].copy())
        n_nodes, work = n_nodes + n_seen, work + spent + _CALL_WORK
    return Lane(stack, undecided, n_nodes, work)


class SubsetTree(ResidualProof):
    """Branch and bound over all the supports. It refactorises ill-conditioned nodes."""

    def __init__(self, root: SubsetRoot) -> None:
        super().__init__(root.incumbent, root.sizes[-1])
        self._root = root
        self._subtrees: list[_Subtree] = []

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        subtrees = self._subtrees
        if not subtrees:
            self._open(self._root.launch, True, self._root.state)
            self.proved = min(level, self._root.full_fit)
        if subtrees[-1].undecided:
            self._resolve(subtrees[-1], subtrees[-1].undecided.pop())
        else:
            self._round(subtrees[-1], level, budget, pool)
        while subtrees and not (subtrees[-1].frontier.nodes or subtrees[-1].undecided):
            subtrees.pop()
        if not subtrees:
            self.done, self.proved = True, level

    def _open(self, launch: Launcher, spans_taken: bool, state: np.ndarray) -> None:
        frontier = Frontier([state], self._k - 3, self._root.depths)
        self._subtrees.append(_Subtree(launch, spans_taken, frontier, [], set()))

    def _round(self, subtree: _Subtree, level: float, budget: Budget, pool: Workers) -> None:
        frontier, before = subtree.frontier, subtree.frontier.work
        circuits = self._root.circuits()[: None if subtree.spans_taken else 0]
        explore = partial(_explore, subtree.launch, self._k, circuits, level)
        # A stored node needs a new inverse, so a lane gets the work of a few.
        inverses = min(self._root.frame.widest_cover**3, _MOST_WORK)
        work = max(inverses, min(self.work / 4, _LONG_WORK), 1e6)
        subtree.undecided.extend(
            frontier.run_round(explore, budget, pool, max_work=work, is_long=work > _LONG_WORK)
        )
        self.work += frontier.work - before

    def _resolve(self, subtree: _Subtree, state: np.ndarray) -> None:
        """Refit an undecided support, or give an undecided node new frames, from the data."""
        regression, root, smallest = self._regression, self._root, self._root.sizes[0]
        taken, free = (np.sort(root.order[np.flatnonzero(state == kind)]) for kind in (TAKEN, FREE))
        chosen, others = (np.unique(regression.variable_of[columns]) for columns in (taken, free))
        size, most = max(len(chosen), smallest), min(len(chosen) + len(others), self._k)
        if most < smallest:
            return
        if len(chosen) == most or len(chosen) + len(others) == smallest:
            self._refit(np.append(chosen, others), size)
            return
        found = FactoredColumns(regression, taken).independent_parts()
        one_pass = 1e6 + 4 * regression.observations.n_samples * (len(free) + len(taken)) ** 2
        self.work += len(found.parts) * one_pass
        if len(found.dependent) and found.spans_all and state.tobytes() not in subtree.retried:
            subtree.retried.add(state.tobytes())
            subtree.frontier.nodes.append(state)  # The kernel may get past it with new circuits.
            return
        self._refit(np.append(chosen, others), size)
        for basis in (taken[part] for part in found.parts):
            rank = int(np.count_nonzero(~regression.is_zero[basis]))
            if regression.has_coarse:  # A later column may displace some of the basis.
                rank = len(chosen) - len(self._incumbent.include)
            rebased = rebased_frame(regression, root.n_columns, root.order, basis, free)
            if rebased and found.is_complete:
                self._open(root.launcher(*rebased, taken, rank), found.spans_all, state)
            else:
                self._incumbent.give_up(range(size, most + 1), len(chosen), rank)
