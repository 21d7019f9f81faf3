"""The open nodes of a dense block, worked in rounds that do not depend on the threads."""

from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.runtime._threads import Workers, interruptible
from sparsecert.search import _starts
from sparsecert.search._best import Best
from sparsecert.search._problem import Eigenproblem
from sparsecert.search.kernels._tree import FREE, OUT, TAKEN, explore, new_path

# Tuning: a round deals the nodes to a fixed number of lanes, gives each the same work, and merges
# them in order. The best value is shared only between rounds.
N_LANES = 16
_LEAST_LANE_WORK, _MOST_LANE_WORK = 2_000_000, 20_000_000
_LONG_NODE = 4e8  # k · size², beyond which a kernel may be slow to return.

_Lane = tuple[np.ndarray, np.ndarray, int, int]  # Open nodes, a set above the level, nodes, work.


class Block(NamedTuple):
    """Some variables, their matrix in the problem's unit, and the node that they were cut for."""

    variables: np.ndarray
    entries: np.ndarray
    root: np.ndarray


class OpenNodes:
    """Nodes of one block, each a row of OUT, FREE and TAKEN."""

    def __init__(self, problem: Eigenproblem, best: Best, block: Block, nodes: np.ndarray) -> None:
        self._problem, self._best, self.block, self.nodes = problem, best, block, nodes
        self._row_squares = problem.row_squares[block.variables]
        self.work = 0

    @property
    def done(self) -> bool:
        return len(self.nodes) == 0

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        """Run one round."""
        k, entries = self._problem.k, self.block.entries
        depths = np.count_nonzero(self.nodes == TAKEN, axis=1)
        nodes = self.nodes[np.argsort(depths, kind="stable")]  # Deepest first keeps the list short.
        n_lanes = int(min(N_LANES, len(nodes), budget.nodes_left))
        max_nodes = int(min(budget.nodes_left, 2**40)) // n_lanes
        max_work = min(max(self.work // N_LANES, _LEAST_LANE_WORK), _MOST_LANE_WORK)
        if self.work == 0 and n_lanes == 1:  # An easy block ends before any thread has to start.
            max_work = _MOST_LANE_WORK

        # Deep nodes are small, so lanes stay busy only while there are enough shallow ones.
        n_shallow = np.count_nonzero(depths <= depths.min() + 1)
        starved = self.work > N_LANES * _LEAST_LANE_WORK and n_shallow < 2 * N_LANES

        def run(lane: int) -> _Lane:
            dealt = nodes[lane::n_lanes]
            if budget.stop:  # Large nodes make long rounds.
                return dealt, np.empty(0, dtype=np.int64), 0, 0
            n_to_shed = 2 * N_LANES if starved and lane < 2 else 0
            stack = np.empty((len(dealt) + n_to_shed + k + 1, len(entries)), dtype=np.int8)
            stack[: len(dealt)] = dealt
            path = new_path(entries, k)
            n_open, n_above, n_nodes, work = explore(
                path, self._row_squares, level, stack, len(dealt), n_to_shed, max_work, max_nodes
            )
            return stack[:n_open], path.taken[:n_above], n_nodes, work

        def run_all() -> list[_Lane]:
            return [run(0)] if n_lanes == 1 else list(pool.map(run, range(n_lanes)))

        lanes = interruptible(run_all) if k * entries.size > _LONG_NODE else run_all()
        floor, still_open, is_late = self._best.floor, [], False
        for left, witness, n_nodes, work in lanes:
            budget.spend(n_nodes)
            self.work += work + 300_000 * bool(len(witness))
            if len(witness) == 0 or is_late:
                still_open.append(left)
                continue
            after = settle(self._problem, self._best, self.block.variables, left[-1], witness)
            still_open += [left[:-1], *([left[-1]] if self._best.floor > floor else after)]
            is_late = budget.seconds_left <= 0  # Scoring a large set takes long.
        self.nodes = np.vstack(still_open)


def settle(
    problem: Eigenproblem, best: Best, variables: np.ndarray, state: np.ndarray, witness: np.ndarray
) -> list[np.ndarray]:
    """Score a set above the level, and return what becomes of the node in which it was found.

    Usually the level rises, and the node is tried again. It does not when the set is ranked
    already, or has no non-negative vector that good; then the node is split without a bound.
    """
    taken, free, floor = np.flatnonzero(state == TAKEN), np.flatnonzero(state == FREE), best.floor
    best.offer(variables[np.union1d(witness, taken)])
    if best.floor > floor:
        _starts.polish(problem, best, variables[witness])
        return [state]
    if len(taken):
        best.offer(variables[taken])
    if len(taken) == problem.k or len(free) == 0:
        return []
    return branch(state, next((j for j in witness if state[j] == FREE), free[0]))


def branch(state: np.ndarray, pivot: int) -> list[np.ndarray]:
    """Return a node's two children, the one to be worked first last."""
    without, with_pivot = state.copy(), state.copy()
    without[pivot], with_pivot[pivot] = OUT, TAKEN
    return [without, with_pivot]
