"""The tree over all supports: its root, and its open nodes, worked in rounds on any threads."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._nodes import FREE, OUT, TAKEN, Frontier, Lane
from sparsecert.inputs._checks import EPS
from sparsecert.runtime._threads import Workers
from sparsecert.subset.squares._frames import find_groups, rebased_frame, root_frame
from sparsecert.subset.squares._incumbent import ResidualProof, SubsetIncumbent
from sparsecert.subset.squares._refit import FactoredColumns
from sparsecert.subset.squares.kernels._descend import descend
from sparsecert.subset.squares.kernels._node import Frame, Layout, allocate

# Tuning: the work of one call of the kernel; the usual and the greatest work of a lane that has to
# invert large matrices; and a lane's rows for more open nodes and for undecided ones.
_CALL_WORK, _LONG_WORK, _MOST_WORK = 20_000, 10_000_000, 100_000_000
_SPARE_ROWS, _UNDECIDED_ROWS = 32, 4


class TreeRoot:
    """What the trees of all sizes share. It lists the ``variables`` strongest first.

    ``order`` lists their columns. Each column that pads the frame is a variable too, which is out
    in ``state``, the node that holds every support. ``full_fit`` bounds that node's residuals.
    """

    def __init__(self, incumbent: SubsetIncumbent) -> None:
        self._regression = regression = incumbent.regression
        variable_of, groups = regression.variable_of, find_groups(regression)
        counts = ~(regression.is_zero | (groups is not None and groups.is_redundant))
        gains = (np.abs(regression.border) ** 2).sum(axis=1) / (regression.matrix.diagonal + EPS)
        strengths = np.bincount(variable_of, gains)[variable_of]
        self.order = np.lexsort((~counts, variable_of, -strengths))
        self.frame = root_frame(regression, incumbent.most_columns, self.order, groups)
        padding = np.arange(regression.size, len(self.frame.matrix))
        labels = np.append(variable_of[self.order], padding)
        is_first = np.append(True, labels[1:] != labels[:-1])
        states = np.full(len(labels), OUT, np.int8)
        states[variable_of], states[incumbent.include] = FREE, TAKEN
        self.variables, self.state = labels[is_first], states[labels[is_first]]
        counts = np.append(counts[self.order], np.zeros(len(padding), bool))
        self.layout = self._lay_out(is_first, counts, incumbent.goal.sizes[-1])
        path = allocate(self.frame, self.layout)
        nodes = np.empty((2, len(path.states) + 1, len(self.state)), np.int8)
        descend(self.frame, self.layout, path, self.state, nodes[0], nodes[1], 0, 1)
        self.full_fit = max(0.0, float(path.cost.residuals[len(incumbent.include)]))

    def _lay_out(self, is_first: np.ndarray, counts: np.ndarray, k: int) -> Layout:
        """Return the layout for supports of k variables, with levels of 0."""
        columns, variable_of = np.arange(len(counts)), np.cumsum(is_first) - 1
        starts = np.append(columns[is_first], len(columns))
        n_after = starts[variable_of + 1] - columns - 1
        first, offsets = np.repeat(columns, n_after), np.cumsum(n_after) - n_after
        pairs = np.column_stack([first, first + 1 + np.arange(len(first)) - offsets[first]])
        # Wherever a block has a cost, the only dependences are those within the groups. A group
        # takes no more from a block's rank than it has members outside its basis.
        members = np.zeros((len(self.state), len(self.frame.group_rank) + 1), np.int64)
        np.add.at(members, (variable_of, self.frame.group), counts)
        nullities = np.append(members[:, :-1].sum(axis=0) - self.frame.group_rank, 0)
        least, most = np.maximum(np.maximum(members - nullities, 0).sum(axis=1), 1), np.diff(starts)
        known, levels = self.circuits(), np.zeros((k + 1, 1))
        return Layout(variable_of, starts, pairs, offsets, counts, least, most, known, levels, k)

    def cautious_layout(self, taken: np.ndarray, rank: int = 0) -> Layout:
        """Return the layout for where positive pivots do not prove independence beyond rounding.

        A free variable then counts one coefficient. The projected columns ``taken`` count ``rank``.
        """
        counts, most = self.layout.counts.copy(), (self.state == FREE).astype(np.int64)
        counts[np.argsort(self.order)[taken]] = False
        return self.layout._replace(counts=counts, least=np.ones_like(most), most=most, rank=rank)

    def circuits(self) -> np.ndarray:
        """Return the exact circuits that are known by now, as the kernel takes them."""
        known, place = self._regression.circuits, np.argsort(self.order)
        table = np.full((len(known), max(map(len, known), default=1)), -1)
        for row, circuit in zip(table, known, strict=True):
            row[: len(circuit)] = place[list(circuit)]
        return table


class _Subtree(NamedTuple):
    """The open and the undecided nodes of one frame."""

    frame: Frame
    layout: Layout
    spans_taken: bool  # Circuits apply only if it omits no inexactly dependent taken column.
    frontier: Frontier
    undecided: list[np.ndarray]
    retried: set[bytes]  # The nodes that went back to the kernel with more circuits.


def _explore(frame: Frame, layout: Layout, stack: list, max_work: int, max_nodes: int) -> Lane:
    """Work off some nodes, last first, until the work is spent or enough are undecided."""
    path = allocate(frame, layout)
    left = np.empty((len(layout.levels) + _SPARE_ROWS, len(stack[0])), np.int8)
    found = np.empty((_UNDECIDED_ROWS, len(stack[0])), np.int8)
    undecided: list[np.ndarray] = []
    n_nodes = work = 0
    while stack and work < max_work and n_nodes < max_nodes and len(undecided) < _UNDECIDED_ROWS:
        n_left, n_found, n_seen, spent = descend(
            frame, layout, path, stack.pop(), left, found, max_work - work, max_nodes - n_nodes
        )
        stack += list(left[:n_left].copy())
        undecided += list(found[:n_found].copy())
        n_nodes, work = n_nodes + n_seen, work + spent + _CALL_WORK
    return Lane(stack, undecided, n_nodes, work)


class SubsetTree(ResidualProof):
    """Branch and bound over the supports of some sizes. It refactorises ill-conditioned nodes.

    A level is a residual of the smallest support, and stands for the goal's value there.
    """

    def __init__(
        self, incumbent: SubsetIncumbent, sizes: range, root: Callable[[], TreeRoot]
    ) -> None:
        super().__init__(incumbent, sizes[-1])
        self._sizes, self._root = sizes, root
        self._subtrees: list[_Subtree] = []

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        subtrees, root = self._subtrees, self._root()
        if not subtrees:
            is_coarse = self._regression.has_coarse
            layout = root.cautious_layout(root.order[:0]) if is_coarse else root.layout
            self._open(root.state, root.frame, layout, True)
            self.proved = min(level, root.full_fit)
        if subtrees[-1].undecided:
            self._resolve(subtrees[-1], subtrees[-1].undecided.pop())
        else:
            self._round(subtrees[-1], level, budget, pool)
        while subtrees and not (subtrees[-1].frontier.nodes or subtrees[-1].undecided):
            subtrees.pop()
        if not subtrees:
            self.done, self.proved = True, level

    def _open(self, state: np.ndarray, frame: Frame, layout: Layout, spans_taken: bool) -> None:
        frontier = Frontier([state], self._k - 3)
        self._subtrees.append(_Subtree(frame, layout, spans_taken, frontier, [], set()))

    def _round(self, subtree: _Subtree, level: float, budget: Budget, pool: Workers) -> None:
        frontier, before = subtree.frontier, subtree.frontier.work
        layout = subtree.layout._replace(
            circuits=self._root().circuits()[: None if subtree.spans_taken else 0],
            levels=self._incumbent.levels(level, self._sizes) / subtree.frame.unit,
            smallest=self._sizes[0],
        )
        # A stored node needs a new inverse, so a lane gets the work of a few.
        inverses = min(subtree.frame.widest_cover**3, _MOST_WORK)
        work = max(inverses, min(self.work / 4, _LONG_WORK), 1e6)
        explore = partial(_explore, subtree.frame, layout)
        found = frontier.run_round(explore, budget, pool, max_work=work, is_long=work > _LONG_WORK)
        subtree.undecided.extend(found)
        self.work += frontier.work - before

    def _resolve(self, subtree: _Subtree, state: np.ndarray) -> None:
        """Refit an undecided support, or give an undecided node new frames, from the data."""
        regression, incumbent, root = self._regression, self._incumbent, self._root()
        chosen, others = (np.sort(root.variables[state == kind]) for kind in (TAKEN, FREE))
        size, most = max(len(chosen), self._sizes[0]), min(len(chosen) + len(others), self._k)
        if most < size:
            return
        if len(chosen) == most or len(chosen) + len(others) == self._sizes[0]:
            self._refit(np.append(chosen, others), size)
            return
        taken, free = regression.columns_of(chosen), regression.columns_of(others)
        found = FactoredColumns(regression, taken).independent_parts()
        one_pass = 1e6 + 4 * regression.design.n_samples * (len(free) + len(taken)) ** 2
        self.work += len(found.parts) * one_pass
        if len(found.dependent) and found.spans_all and state.tobytes() not in subtree.retried:
            subtree.retried.add(state.tobytes())
            subtree.frontier.nodes.append(state)  # The kernel may get past it with new circuits.
            return
        self._refit(np.append(chosen, others), size)
        for basis in (taken[part] for part in found.parts):
            rank = int(np.count_nonzero(~regression.is_zero[basis]))
            if regression.has_coarse:  # A later column may displace some of the basis.
                rank = len(chosen) - len(incumbent.include)
            rebased = rebased_frame(regression, incumbent.most_columns, root.order, basis, free)
            if rebased and found.is_complete:
                self._open(state, rebased, root.cautious_layout(taken, rank), found.spans_all)
            else:
                incumbent.give_up(range(size, most + 1), len(chosen), rank)
