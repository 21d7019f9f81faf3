"""The tree on a dense block of variables."""

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._nodes import FREE, N_LANES, TAKEN, Frontier, Lane, branch
from sparsecert.runtime._threads import Workers
from sparsecert.search import _starts
from sparsecert.search._problem import Eigenproblem
from sparsecert.search.kernels._tree import explore, new_path

_LEAST_LANE_WORK, _MOST_LANE_WORK = 2_000_000, 20_000_000  # Tuning.
_LONG_NODE = 4e8  # Tuning: k · size², beyond which a kernel may be slow to return.


class BlockTree(Frontier):
    """The open nodes on some ``variables``, whose matrix in the problem's unit is ``entries``."""

    def __init__(self, problem: Eigenproblem, variables: np.ndarray, entries: np.ndarray) -> None:
        super().__init__([], split_depth=problem.k - 3)
        self.problem, self.variables, self.entries = problem, variables, entries
        self._row_squares = problem.row_squares[variables]

    @property
    def done(self) -> bool:
        return not self.nodes

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        """Run one round, and score the sets that it finds above the level."""
        k, entries, incumbent = self.problem.k, self.entries, self.problem.incumbent
        max_work = min(max(self.work / N_LANES, _LEAST_LANE_WORK), _MOST_LANE_WORK)
        if self.work == 0 and len(self.nodes) == 1:  # An easy block ends before any thread starts.
            max_work = _MOST_LANE_WORK

        def run(nodes: list[np.ndarray], max_work: int, max_nodes: int) -> Lane:
            stack = np.empty((len(nodes) + k + 1, len(entries)), dtype=np.int8)
            stack[: len(nodes)] = nodes
            path = new_path(entries, self._row_squares, k)
            n_open, n_above, n_nodes, work = explore(
                path, level, stack, len(nodes), max_work, max_nodes
            )
            if n_above == 0:
                return Lane(stack[:n_open], (), n_nodes, work)
            found = stack[n_open - 1], path.taken[:n_above]
            return Lane(stack[: n_open - 1], [found], n_nodes, work + 300_000)

        cutoff, is_late = incumbent.cutoff, False
        is_long = k * entries.size > _LONG_NODE
        for state, witness in self.run_round(run, budget, pool, max_work=max_work, is_long=is_long):
            after = [state]
            if not is_late:  # Scoring a large set takes long.
                after = settle(self.problem, self.variables, state, witness)
                is_late = budget.seconds_left <= 0
            self.nodes += [state] if incumbent.cutoff > cutoff else after


def settle(
    problem: Eigenproblem, variables: np.ndarray, state: np.ndarray, witness: np.ndarray
) -> list[np.ndarray]:
    """Score a set above the level, and return what becomes of the node in which it was found.

    Usually the cutoff rises, and the node is tried again. It does not when the set is ranked
    already, or has no non-negative vector that good; then the node is split without a bound.
    """
    taken, free = np.flatnonzero(state == TAKEN), np.flatnonzero(state == FREE)
    cutoff = problem.incumbent.cutoff
    problem.consider(variables[np.union1d(witness, taken)])
    if problem.incumbent.cutoff > cutoff:
        _starts.polish(problem, variables[witness])
        return [state]
    if len(taken):
        problem.consider(variables[taken])
    if len(taken) == problem.k or len(free) == 0:
        return []
    return branch(state, next((j for j in witness if state[j] == FREE), free[0]))
