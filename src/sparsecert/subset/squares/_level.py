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
from sparsecert.subset.squares._gram import Rescaled
from sparsecert.subset.squares._incumbent import SubsetIncumbent
from sparsecert.subset.squares._proof import ResidualProof


class _LevelNode(NamedTuple):
    """The parts of supports that have all of ``taken`` and none of ``out``.

    An independent part of a support may omit an included column, which still counts towards k.
    """

    taken: np.ndarray
    out: np.ndarray


class LevelTest(ResidualProof):
    """Searches for an eigenvalue at 0 or above. A support that has one is refitted and cut out."""

    def __init__(self, incumbent: SubsetIncumbent, k: int) -> None:
        super().__init__(incumbent, k)
        self._error = self._regression.error + 4 * EPS  # Of b, once it is scaled, and of ‖y‖².
        zeros = np.flatnonzero((self._regression.matrix.diagonal == 0) & (incumbent.n_best == 1))
        self._nodes = [_LevelNode(np.setdiff1d(incumbent.include, zeros), zeros)]
        self._question: tuple[float, Matrix] | None = None
        self._search: tuple[np.ndarray, Search] | None = None

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        level = min(level, self._regression.total - 4 * self._error)  # The gain must be positive.
        if self._size(self._nodes[-1]) == len(self._nodes[-1].taken):
            self._refit(self._nodes.pop().taken)
        else:
            self._search_on(level, budget, pool)
        if not self._nodes:
            self.done, self.proved = True, max(level, 0.0)

    def _size(self, node: _LevelNode) -> int:
        """Return the size of a node's largest sets."""
        n_omitted = int(np.isin(self._incumbent.include, node.out).sum())
        return min(self._k - n_omitted, self._regression.size - len(node.out))

    def _search_on(self, level: float, budget: Budget, pool: Workers) -> None:
        if self._question is None or self._question[0] != level:
            self._question, self._search = (level, self._matrix(level)), None
        if self._search is None:
            self._search = self._open(self._question[1], self._nodes[-1], budget)
        variables, search = self._search
        before = search.work
        is_below = search.step_below(-self._k * self._error, budget, pool)
        self.work += search.work - before
        if is_below is not None:
            node, self._search = self._nodes.pop(), None
            if not is_below:
                self._nodes += self._cut_out(node, variables[search.support])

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

    def _open(self, matrix: Matrix, node: _LevelNode, budget: Budget) -> tuple[np.ndarray, Search]:
        variables = np.setdiff1d(np.arange(matrix.size), node.out)
        k, include = self._size(node), np.searchsorted(variables, node.taken)
        self.work += 1e7 + 1e4 * len(variables)
        return variables, Search(matrix.restrict(variables), k, budget, include=include)

    def _cut_out(self, node: _LevelNode, support: np.ndarray) -> list[_LevelNode]:
        """Refit a support, and return nodes that hold the other independent sets of ``node``."""
        incumbent, cutoff = self._incumbent, self._incumbent.cutoff
        self._refit(support)
        if incumbent.cutoff < cutoff:
            return [node]
        members, inside = np.setdiff1d(support, node.taken), set(support.tolist())
        found = sorted(each for each in incumbent.dependent_sets if inside.issuperset(each))
        if found and incumbent.n_best == 1:  # In a ranking, dependent supports count as well.
            dependent = np.array(min(found, key=len))
            if (copy := self._redundant_copy(node, dependent)) is not None:
                return [_LevelNode(node.taken, np.append(node.out, copy))]
            members = np.setdiff1d(dependent, np.setdiff1d(node.taken, incumbent.include))
        return [
            _LevelNode(np.setdiff1d(np.union1d(node.taken, members[:i]), j), np.append(node.out, j))
            for i, j in enumerate(members)
        ]

    def _redundant_copy(self, node: _LevelNode, dependent: np.ndarray) -> int | None:
        """Return the coarser of two exact copies, if the finer can take its place in any set.

        Signs keep opposite columns apart, and a ridge any two.
        """
        regression = self._regression
        if len(dependent) != 2 or regression.positive or regression.ridge:
            return None
        relative = regression.resolution[dependent] / np.sqrt(regression.diagonal[dependent])
        pair = dependent[np.argsort(relative, kind="stable")]
        is_exact = len(regression.circuits.prove(pair)) == 2
        return int(pair[1]) if is_exact and pair[1] not in node.taken else None
