"""The bound for many weakly correlated variables, by way of the sparse eigenvalue search.

A support gains more than l exactly when bbᴴ/l − C has a positive eigenvalue on it. So one level of
that search, at 0, proves a level of the residual. Only a bound below 0, allowance included, proves
anything: dependent columns have an eigenvalue near 0 whatever they gain.
"""

from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance import Matrix
from sparsecert.inputs._checks import EPS
from sparsecert.runtime._threads import Workers
from sparsecert.search import Search
from sparsecert.subset._gram import Rescaled
from sparsecert.subset._proof import Proof
from sparsecert.subset._ranking import Ranking


class _Node(NamedTuple):
    """The supports of at most k variables that have all of ``taken`` and none of ``out``."""

    taken: np.ndarray
    out: np.ndarray


class LevelTest(Proof):
    """Searches for an eigenvalue at 0 or above. A support that has one is refitted and cut out."""

    def __init__(self, ranking: Ranking) -> None:
        super().__init__(ranking)
        self._error = self._regression.error + 4 * EPS  # Of b, once it is scaled, and of ‖y‖².
        is_zero = self._regression.matrix.diagonal == 0
        self._nodes = [_Node(ranking.include, np.flatnonzero(is_zero & (ranking.n_best == 1)))]
        self._question: tuple[float, Matrix] | None = None
        self._search: tuple[np.ndarray, Search] | None = None

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        level = min(level, self._regression.total - 4 * self._error)  # The gain must be positive.
        if len(self._nodes[-1].out) == self._regression.size:  # Any support is as good as none.
            self._settle(self._ranking.complete(self._nodes.pop().taken), level)
        else:
            self._search_on(level, budget, pool)
        if not self._nodes:
            self.done, self.level = True, max(level, 0.0)

    def _search_on(self, level: float, budget: Budget, pool: Workers) -> None:
        if self._question is None or self._question[0] != level:
            self._question, self._search = (level, self._matrix(level)), None
        if self._search is None:
            self._search = self._open(self._question[1], self._nodes[-1], budget)
        variables, search = self._search
        before = search.work
        is_below = search.step_below(-self._ranking.k * self._error, budget, pool)
        self.work += search.work - before
        if is_below is not None:
            node, self._search = self._nodes.pop(), None
            if not is_below:
                self._nodes += self._cut_out(node, variables[search.support], level)

    def _matrix(self, level: float) -> Matrix:
        """Return bbᴴ/l − C, for a gain l so small that no residual is then at or below ``level``.

        The search allows for C's error. An error δ in b and in ‖y‖² moves a residual by at most
        δ + 2δ‖β‖₁ ≤ 2δ + kδ‖β‖². So l gives up 2δ, and the eigenvalue must be below −kδ.
        """
        regression = self._regression
        gain = regression.total - level - 2 * self._error
        u = regression.border.T.conj() / np.sqrt(gain)
        C, error = regression.matrix, regression.error + 4 * EPS * (1 + np.abs(u).max() ** 2)
        diagonal = C.diagonal - np.abs(u[0]) ** 2
        store = Rescaled(C, np.ones(C.size), [(-1, u[0])], diagonal, C.dtype, error)
        return Matrix(store).negated()

    def _open(self, matrix: Matrix, node: _Node, budget: Budget) -> tuple[np.ndarray, Search]:
        variables = np.union1d(np.setdiff1d(np.arange(matrix.size), node.out), node.taken)
        k, include = min(self._ranking.k, len(variables)), np.searchsorted(variables, node.taken)
        self.work += 1e7 + 1e4 * len(variables)
        return variables, Search(matrix.restrict(variables), k, budget, include=include)

    def _cut_out(self, node: _Node, support: np.ndarray, level: float) -> list[_Node]:
        """Refit a support, and return nodes that hold all the other supports of ``node``."""
        ranking, floor = self._ranking, self._ranking.floor
        self._settle(ranking.complete(support), level)
        if ranking.floor < floor:
            return [node]
        members = np.setdiff1d(support, node.taken)
        # Some best support is independent, unless signs or a ranking make a redundant one count.
        if ranking.n_best == 1 and not self._regression.positive:
            for circuit in ranking.circuits:
                if np.isin(circuit, support).all() and not np.isin(circuit, ranking.include).all():
                    members = np.setdiff1d(circuit, node.taken)
                    if len(circuit) == 2 and len(members):  # Either one can stand for the other.
                        return [_Node(node.taken, np.append(node.out, members[-1]))]
        return [
            _Node(np.union1d(node.taken, members[:i]), np.append(node.out, j))
            for i, j in enumerate(members)
        ]
