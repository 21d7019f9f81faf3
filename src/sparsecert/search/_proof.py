"""A proof in progress that no support exceeds a level: the open nodes, and how they are worked."""

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._ladder import LevelProof
from sparsecert.branching._nodes import FREE, OUT, TAKEN, branch
from sparsecert.runtime._threads import Workers
from sparsecert.search._block import BlockTree, settle
from sparsecert.search._split import LeaderSplit
from sparsecert.search._starts import restarts
from sparsecert.search._wide import Wide

# Tuning: a unit of work is roughly one matrix entry passing through a vector loop.
_EASY_WORK = 1e8  # A block that needs less gets nothing but the tree.
_NARROWEST_SPLIT = 192  # On narrower blocks the tree is faster.
_WIDE_STEPS = 32  # After this many, a root that fits in a block is worth fetching.
_FIRST_WIDTH = 256  # So few free variables make a block at the first wide step.


class EigenProof(LevelProof):
    """The open nodes under a level that may rise between steps: what is closed stays closed.

    Wide nodes are branched until few enough variables are free to make a dense block. A hard block
    is worked by the tree and by the split on leaders in turn, and either one can close it.
    """

    def __init__(self, wide: Wide, root: np.ndarray, *, may_restart: bool) -> None:
        self._problem, self._wide, self._restart_share = wide.problem, wide, 0.15 * may_restart
        self._root = root.copy()
        self._wide_nodes = [self._root]
        self._n_wide_steps = 0
        self._tree: BlockTree | None = None
        self._split: LeaderSplit | None = None

    @property
    def projected(self) -> float:
        """The work that would close the current block, or infinity if that is not known."""
        return self._split.projected if self._split else np.inf

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        """Do some work. Sets above the level are offered to the incumbent."""
        if self._tree is None:
            self._wide_step(level / self._problem.scale)
            budget.spend(1)
        else:
            self._block_step(self._tree, level / self._problem.scale, budget, pool)
        self.done = not self._wide_nodes and self._tree is None

    def _block_step(self, tree: BlockTree, level: float, budget: Budget, pool: Workers) -> None:
        spare = tree.work - _EASY_WORK
        if self._restart_work < self._restart_share * spare:
            self._restart_work += next(self._restarts, np.inf)
        worker: BlockTree | LeaderSplit = tree
        if self._split is not None and self._split.level != level:
            self._split = None  # Which entries lead depends on the level.
        splits = tree.entries.dtype.kind == "f" and len(tree.entries) >= _NARROWEST_SPLIT
        if self._split is None and spare > 0 and splits:
            self._split = LeaderSplit(tree, self._block_root, level)
        promising = self.projected < 100 * tree.work
        if self._split and self._split.work < spare * (10.0 if promising else 0.1):
            worker = self._split
        before = worker.work
        worker.step(level, budget, pool)
        self.work += min(worker.work - before, 1e9)
        if worker.done:
            self._tree = self._split = None

    def _wide_step(self, level: float) -> None:
        problem = self._problem
        state = self._wide_nodes.pop()
        if len(state) <= problem.small_size:
            self._open_block(state)
            return
        taken, free = np.flatnonzero(state == TAKEN), np.flatnonzero(state == FREE)
        self.work += 7 * (problem.neighbours.index.shape[1] + problem.k) * len(free) + 500_000
        free, is_above = self._wide.prune(level, taken, free)
        if is_above:
            self._wide_nodes += settle(problem, np.arange(len(state)), state, free)
            return
        if len(free) == 0:
            return
        state = np.where(state == TAKEN, TAKEN, OUT).astype(np.int8)
        state[free] = FREE
        if not self._wide_nodes:  # The only open node covers all that is left.
            self._root = state
        self._n_wide_steps += 1
        # A large block pays only once wide steps have piled up, the more so if it is computed.
        width = _FIRST_WIDTH * (1 + self._n_wide_steps / 32)
        width *= 4 if problem.matrix.in_memory else 1
        if self._n_wide_steps == _WIDE_STEPS and (self._root == FREE).sum() <= problem.block_limit:
            self._wide_nodes.clear()
            self._open_block(self._root)
        elif len(free) <= max(problem.k, min(problem.block_limit, width)):
            self._open_block(state)
        else:
            self._wide_nodes += branch(state, free[0])

    def _open_block(self, state: np.ndarray) -> None:
        variables = np.flatnonzero(state)
        entries, self._block_root = self._problem.block(variables), state[variables]
        self._tree = BlockTree(self._problem, variables, entries)
        self._tree.nodes.append(self._block_root)
        self._restarts, self._restart_work = restarts(self._problem, variables, entries), 0.0
        self.work += 4 * len(variables) ** 2 + 500_000
