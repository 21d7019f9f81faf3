"""The tree's open nodes, worked in rounds that do not depend on the threads."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.inputs._checks import EPS
from sparsecert.messages._errors import phrase
from sparsecert.runtime._memory import require_memory
from sparsecert.runtime._threads import Workers, interruptible
from sparsecert.subset._frames import WIDEST_COVER, rebased_frame, root_frame
from sparsecert.subset._proof import Proof
from sparsecert.subset._ranking import Ranking
from sparsecert.subset._refit import find_circuit, independent_columns
from sparsecert.subset.kernels._descend import descend
from sparsecert.subset.kernels._node import COST, FREE, OUT, TAKEN, Frame, allocate

# A round deals the nodes to a fixed number of lanes, gives each the same work, and merges them in
# order. Tuning: the lanes, their work, and the rows that each has for more nodes.
_N_LANES, _CALL_WORK, _LEAST_WORK, _MOST_WORK = 16, 20_000, 1_000_000, 10_000_000
_SPARE_ROWS, _DOUBTFUL_ROWS = 32, 4


class Root:
    """What the trees of one search share. They list the variables strongest first, in ``order``."""

    def __init__(self, ranking: Ranking) -> None:
        self.ranking = ranking
        regression = ranking.regression
        strength = (np.abs(regression.border) ** 2).sum(axis=1) / (regression.matrix.diagonal + EPS)
        self.order = np.argsort(-strength, kind="stable")
        self.place = np.argsort(self.order)

    @property
    def fits_in_memory(self) -> bool:
        matrix = self.ranking.regression.matrix
        return matrix.size <= WIDEST_COVER or self._n_bytes <= matrix.spare_bytes

    @property
    def _n_bytes(self) -> int:
        """The frame, a copy while it is made, and what two threads form of it."""
        matrix = self.ranking.regression.matrix
        return (2 if self.ranking.k <= 3 else 4) * matrix.size**2 * matrix.dtype.itemsize

    @functools.cached_property
    def frame(self) -> Frame:
        work = f"Searching {self.ranking.regression.size:,} variables"
        require_memory(self._n_bytes, work, phrase("leave some out with {exclude}"))
        return root_frame(self.ranking.regression, self.ranking.k, self.order)

    @functools.cached_property
    def state(self) -> np.ndarray:
        """The node that holds every support."""
        state = np.full(len(self.frame.matrix), OUT, dtype=np.int8)
        state[: len(self.order)] = FREE
        state[self.place[self.ranking.include]] = TAKEN
        return state

    @functools.cached_property
    def full_fit(self) -> float:
        """A bound from the fit on all the variables together, or 0 where there is none."""
        path, scratch = allocate(self.frame, self.ranking.k)
        left, found = np.empty((2, self.ranking.k + 2, len(self.state)), np.int8)
        descend(self.frame, path, scratch, self.circuits(), 0.0, self.state, left, found, 0, 1)
        return max(0.0, float(path.residuals[len(self.ranking.include), COST]))

    def circuits(self) -> np.ndarray:
        """Return the known circuits as the kernel takes them."""
        known = self.ranking.circuits
        table = np.full((len(known), max(map(len, known), default=1)), -1)
        for row, circuit in zip(table, known, strict=True):
            row[: len(circuit)] = self.place[list(circuit)]
        return table


class _Pile(NamedTuple):
    """The open and the doubtful nodes of one frame, whose residuals are in ``unit``s."""

    frame: Frame
    unit: float
    nodes: list[np.ndarray]
    doubtful: list[np.ndarray]


class _Lane(NamedTuple):
    still_open: list[np.ndarray]
    doubtful: list[np.ndarray]
    n_nodes: int
    work: int


def _run_lane(
    frame: Frame,
    k: int,
    circuits: np.ndarray,
    level: float,
    stack: list[np.ndarray],
    max_work: int,
    max_nodes: int,
) -> _Lane:
    """Work off some nodes, last first, until the work is spent or enough are doubtful."""
    memory = allocate(frame, k)
    left = np.empty((k + _SPARE_ROWS, len(frame.matrix)), np.int8)
    found = np.empty((_DOUBTFUL_ROWS, len(frame.matrix)), np.int8)
    doubtful: list[np.ndarray] = []
    n_nodes = work = 0
    while stack and work < max_work and n_nodes < max_nodes and len(doubtful) < _DOUBTFUL_ROWS:
        limits = max_work - work, max_nodes - n_nodes
        n_left, n_found, n_seen, spent = descend(
            frame, *memory, circuits, level, stack.pop(), left, found, *limits
        )
        stack += list(left[:n_left].copy())
        doubtful += list(found[:n_found].copy())
        n_nodes, work = n_nodes + n_seen, work + spent + _CALL_WORK
    return _Lane(stack, doubtful, n_nodes, work)


class Tree(Proof):
    """Branch and bound over all the supports. A doubtful node gets a frame of its own."""

    def __init__(self, root: Root) -> None:
        super().__init__(root.ranking)
        self._root = root
        self._piles: list[_Pile] = []

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        if not self._piles:
            self._piles.append(_Pile(self._root.frame, 1.0, [self._root.state], []))
            self.level = min(level, self._root.full_fit)
        pile = self._piles[-1]
        if pile.doubtful:
            self._resolve(pile.doubtful.pop(), level)
        else:
            self._round(pile, level, budget, pool)
        while self._piles and not (self._piles[-1].nodes or self._piles[-1].doubtful):
            self._piles.pop()
        if not self._piles:
            self.done, self.level = True, level

    def _round(self, pile: _Pile, level: float, budget: Budget, pool: Workers) -> None:
        """Deal the open nodes to the lanes, shallowest first so that they are worked last."""
        run = functools.partial(
            _run_lane, pile.frame, self._ranking.k, self._root.circuits(), level / pile.unit
        )
        self._spread(pile, run, budget)
        nodes, pile.nodes[:] = pile.nodes.copy(), []
        n_lanes = int(min(_N_LANES, len(nodes), max(1, budget.nodes_left)))
        max_nodes = int(min(budget.nodes_left, 2**40)) // max(1, n_lanes)
        least = max(_LEAST_WORK, min(pile.frame.widest_cover**3, 10 * _MOST_WORK))
        max_work = int(max(least, min(self.work / 4, _MOST_WORK)))

        def one(lane: int) -> _Lane:
            """Large nodes make long rounds, so each lane looks at the clock."""
            return run(nodes[lane::n_lanes], 0 if budget.stop else max_work, max_nodes)

        def run_all() -> list[_Lane]:
            return [one(0)] if n_lanes == 1 else list(pool.map(one, range(n_lanes)))

        for lane in interruptible(run_all) if max_work > _MOST_WORK else run_all():
            self._merge(lane, pile, budget)

    def _spread(self, pile: _Pile, run: Callable[..., _Lane], budget: Budget) -> None:
        """Sort the nodes, and split the shallowest until each lane can have a large one."""
        until = self.work * (1 + 1 / _N_LANES)
        while pile.nodes:
            depths = np.count_nonzero(np.array(pile.nodes) == TAKEN, axis=1)
            pile.nodes[:] = [pile.nodes[i] for i in np.argsort(depths, kind="stable")]
            is_enough = np.count_nonzero(depths <= depths.min() + 1) >= _N_LANES
            if is_enough or depths.min() + 3 > self._ranking.k or self.work >= until or budget.stop:
                return
            self._merge(run([pile.nodes.pop(0)], _MOST_WORK, 1), pile, budget)

    def _merge(self, lane: _Lane, pile: _Pile, budget: Budget) -> None:
        budget.spend(lane.n_nodes)
        self.work += lane.work
        pile.nodes.extend(lane.still_open)
        pile.doubtful.extend(lane.doubtful)

    def _resolve(self, state: np.ndarray, level: float) -> None:
        """Work out a doubtful node from the data."""
        regression, k, order = self._regression, self._ranking.k, self._root.order
        taken, free = (np.sort(order[np.flatnonzero(state == kind)]) for kind in (TAKEN, FREE))
        if len(taken) == k or len(taken) + len(free) == k:
            self._settle(self._ranking.complete(np.append(taken, free)), level)
            return
        if len(taken) + len(free) < k:
            return
        columns = regression.factor(taken)[:, : len(taken)]
        resolution = regression.resolution[taken]
        basis = independent_columns(columns, resolution)
        self.work += 1e6 + 4 * regression.observations.n_samples * (len(free) + k) ** 2
        if len(basis) < len(taken):
            n_known = len(self._ranking.circuits)
            self._ranking.note(taken[find_circuit(columns, resolution)])
            if len(self._ranking.circuits) > n_known:  # The kernel may now get past it.
                self._piles[-1].nodes.append(state)
                return
        self._ranking.offer(self._ranking.complete(np.append(taken, free)))
        if rebased := rebased_frame(regression, k, order, taken[basis], free):
            self._piles.append(_Pile(*rebased, [state], []))
        else:
            self._except((), 0.0)
