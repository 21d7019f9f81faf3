"""The bounds for many weakly correlated variables: one for one target, and one for several."""

from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance import Matrix
from sparsecert.inputs._checks import EPS
from sparsecert.runtime._threads import Workers
from sparsecert.search import Search
from sparsecert.subset.squares._frames import allowance
from sparsecert.subset.squares._gram import Rescaled
from sparsecert.subset.squares._incumbent import ResidualProof, SubsetIncumbent, top


def is_weakly_correlated(incumbent: SubsetIncumbent, k: int) -> bool:
    """Whether the best support's members are far from the spans of their nearest neighbours."""
    support = np.array(incumbent.complete(incumbent.best.columns, k))
    diagonal, rows = incumbent.regression.diagonal + EPS, incumbent.regression.cache.rows(support)
    squares = np.abs(rows) ** 2 / diagonal[support, None] / diagonal
    return bool(np.median(np.sort(squares, axis=1)[:, -k:-1].sum(axis=1)) < 0.6)


class _LevelNode(NamedTuple):
    """The parts of supports that have all of ``taken`` and none of ``out``.

    An independent part of a support may omit an included column, which still counts towards k.
    """

    taken: np.ndarray
    out: np.ndarray


class LevelTest(ResidualProof):
    """One level of the sparse eigenvalue search. A support that fails it is refitted and cut out.

    A support gains more than l exactly when bbᴴ/l − C has a positive eigenvalue on it. Only a bound
    below 0, allowance included, proves anything: dependent columns have an eigenvalue near 0
    whatever they gain.
    """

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
        diagonal = regression.diagonal - np.abs(u[0]) ** 2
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

        Signs keep opposite columns apart.
        """
        regression = self._regression
        if len(dependent) != 2 or regression.positive:
            return None
        relative = regression.resolution[dependent] / np.sqrt(regression.diagonal[dependent])
        pair = dependent[np.argsort(relative, kind="stable")]
        is_exact = len(regression.prove_circuit(pair)) == 2
        return int(pair[1]) if is_exact and pair[1] not in node.taken else None


class Dominance(ResidualProof):
    """Branching on Gershgorin's discs. A node is its taken and its free variables.

    Let C and b be what is left once the taken variables are eliminated, and let Rⱼ bound the sum of
    any r − 1 magnitudes off the diagonal of row j. On any r variables C − diag(Cⱼⱼ − Rⱼ) is
    diagonally dominant, so they gain at most the sum of their *caps*, ‖bⱼ‖² / (Cⱼⱼ − Rⱼ).
    """

    def __init__(self, incumbent: SubsetIncumbent, k: int) -> None:
        super().__init__(incumbent, k)
        regression, include = self._regression, incumbent.include
        self._nodes = [(include, np.delete(np.arange(regression.size), include))]
        # Proof: the steps are Cholesky's, as in the tree, and the sums have at most k terms.
        self._allowance = allowance(regression.error, k, k + regression.n_targets)

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        taken, free = self._nodes.pop()
        r = self._k - len(taken)
        if r == 0 or len(free) == r:
            self._refit(np.append(taken, free[:r]))
        elif len(free) > r:
            self._branch(taken, free, r, level)
        budget.spend(1)
        self.work += 3e5 + 20 * len(free) * (self._k + self._regression.border.shape[1])
        if not self._nodes:
            self.done, self.proved = True, level

    def _branch(self, taken: np.ndarray, free: np.ndarray, r: int, level: float) -> None:
        """Drop each variable that falls short even beside the best others, and split on one."""
        residual, gains, room = self._eliminate(taken, free, r)
        caps = np.divide(gains, room, out=np.full(len(free), np.inf), where=room > 0)
        best = top(caps, r)
        is_kept = residual - caps[best[:-1]].sum() - np.minimum(caps, caps[best[-1]]) <= level
        if is_kept.any():
            pivot = best[0] if caps[best[0]] < np.inf else gains.argmax()
            is_kept[pivot] = False
            self._nodes += [(taken, free[is_kept]), (np.append(taken, free[pivot]), free[is_kept])]

    def _eliminate(
        self, taken: np.ndarray, free: np.ndarray, r: int
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the taken variables' residual, and each free one's ‖bⱼ‖² and Cⱼⱼ − Rⱼ.

        With V for the Cholesky rows of the taken ones, an entry has moved by at most ‖Vᵢ‖‖Vⱼ‖.
        """
        from scipy.linalg import solve_triangular

        regression, rows = self._regression, self._regression.cache.rows(taken)
        diagonal = regression.diagonal - self._allowance
        rows[np.arange(len(taken)), taken] = diagonal[taken]
        try:
            L = np.linalg.cholesky(rows[:, taken])
        except np.linalg.LinAlgError:
            return 0.0, np.zeros(len(free)), np.zeros(len(free))
        both = np.hstack([rows.take(free, axis=1), regression.border[taken]])
        V, c = np.split(solve_triangular(L, both, lower=True), [len(free)], axis=1)
        moves = np.linalg.norm(V, axis=0)
        radii = regression.matrix.neighbours(self._k).sums(r - 1)[free]
        radii += moves * moves[top(moves, r - 1)].sum()
        room = diagonal[free] - moves**2 - radii
        gains = np.linalg.norm(regression.border[free] - V.T.conj() @ c, axis=1) ** 2
        return regression.total - self._allowance - float(np.linalg.norm(c)) ** 2, gains, room
