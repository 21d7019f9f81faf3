"""The nodes of a search tree, and the scheduler that works them on any number of threads."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.runtime._threads import Workers, interruptible

# A node is an int8 array with one of these states for each variable.
OUT, FREE, TAKEN = 0, 1, 2

N_LANES = 16  # Tuning: the independent tasks of a round, and so the most threads that it can use.
_LEAST_WORK, _MOST_WORK = 1_000_000, 10_000_000  # Tuning: of a lane, in about nanoseconds.


class Lane(NamedTuple):
    """What a kernel made of some nodes.

    ``still_open`` and ``found`` together cover every support that it did not rule out. ``found``
    is whatever the solver must deal with in Python, such as supports that may beat the level.
    """

    still_open: Sequence[Any] | np.ndarray
    found: Sequence[Any]
    n_nodes: int
    work: float


# explore(nodes, max_work, max_nodes) works depth first from the last node, and visits at least one.
Explore = Callable[[list[Any], int, int], Lane]


def branch(state: np.ndarray, pivot: int) -> list[np.ndarray]:
    """Return a node's two children, the one to be worked first last."""
    without, with_pivot = state.copy(), state.copy()
    without[pivot], with_pivot[pivot] = OUT, TAKEN
    return [without, with_pivot]


def _count_taken(nodes: list[Any]) -> np.ndarray:
    return np.count_nonzero(np.array(nodes) == TAKEN, axis=1)


class Frontier:
    """The open nodes of a tree, worked in rounds whose outcome does not depend on the threads.

    A round deals the nodes to a fixed number of lanes, gives each lane the same counted work, and
    merges their results in order. Lanes share nothing, so the level changes only between rounds.

    Parameters
    ----------
    nodes
        The first open nodes. The solver may add to the attribute ``nodes`` between rounds.
    split_depth
        Deeper nodes are too small to be worth splitting just to keep the lanes busy.
    depths
        Returns the depth of each of some nodes: by default, the number of variables taken.
    """

    def __init__(
        self,
        nodes: Iterable[Any],
        split_depth: int,
        depths: Callable[[list[Any]], np.ndarray] = _count_taken,
    ) -> None:
        self.nodes, self._split_depth, self._depths = list(nodes), split_depth, depths
        self.work = 0.0

    def run_round(
        self,
        explore: Explore,
        budget: Budget,
        pool: Workers,
        *,
        max_work: float | None = None,
        is_long: bool = False,
    ) -> list[Any]:
        """Run one round, charge its nodes to ``budget``, and return all that the lanes ``found``.

        ``max_work`` is each lane's; by default it grows with the work done, from 1 to 10 ms.
        ``is_long`` says that one node may take longer than Ctrl-C should have to wait.
        """
        lane_work = int(max_work or min(max(self.work / 4, _LEAST_WORK), _MOST_WORK))

        def call(function: Callable[[], Any]) -> Any:
            return interruptible(function) if is_long else function()

        found = self._spread(lambda node: call(lambda: explore([node], lane_work, 1)), budget)
        nodes, n_lanes = self.nodes, int(min(N_LANES, len(self.nodes), budget.nodes_left))
        if n_lanes == 0:
            return found
        max_nodes = int(min(budget.nodes_left, 2**40)) // n_lanes

        def run(lane: int) -> Lane:
            dealt = nodes[lane::n_lanes]
            # Large nodes make long rounds, so each lane looks at the clock.
            return Lane(dealt, (), 0, 0) if budget.stop else explore(dealt, lane_work, max_nodes)

        lanes = call(lambda: list((map if n_lanes == 1 else pool.map)(run, range(n_lanes))))
        self.nodes = []
        return found + [each for lane in lanes for each in self._merge(lane, budget)]

    def _spread(self, split: Callable[[Any], Lane], budget: Budget) -> list[Any]:
        """Split the shallowest nodes until each lane can have a large one; return what was found.

        The nodes end sorted by depth. Lanes work the deepest first, which keeps the list short.
        """
        found: list[Any] = []
        until = self.work * (1 + 1 / N_LANES)  # This part is serial, so it must stay small.
        while self.nodes:
            depths = self._depths(self.nodes)
            self.nodes = [self.nodes[i] for i in np.argsort(depths, kind="stable")]
            is_enough = np.count_nonzero(depths <= depths.min() + 1) >= N_LANES
            if is_enough or depths.min() > self._split_depth or self.work >= until or budget.stop:
                break
            found += self._merge(split(self.nodes.pop(0)), budget)
        return found

    def _merge(self, lane: Lane, budget: Budget) -> Sequence[Any]:
        budget.spend(lane.n_nodes)
        self.work += lane.work
        self.nodes.extend(lane.still_open)
        return lane.found
