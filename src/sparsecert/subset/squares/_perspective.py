"""The bound for a ridge, or for tall data: best-first branching on the perspective relaxation.

Write C = K + diag(ρ), with K semidefinite. For any β̃, with g = b − Kβ̃, convexity gives

    residual(S) ≥ ‖y‖² − β̃ᴴKβ̃ − Σ_{j in S} ‖gⱼ‖² / ρⱼ.

So an inexact β̃ is safe, and the same terms, the *prices*, show which variables must be in or out.
"""

import heapq
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance import RowCache
from sparsecert.inputs._checks import EPS
from sparsecert.runtime._threads import Workers
from sparsecert.subset.squares._incumbent import ResidualProof, SubsetIncumbent, top
from sparsecert.subset.squares.kernels._relax import combine_rows, relax

# Tuning: the nodes in a round; the most variables in a relaxation, and the fewest that may join it
# at a time; its steps in a round; and the most rounds for one node.
_ROUND, _WIDEST, _JOINING, _N_STEPS, _PATIENCE = 4, 768, 24, 30, 12


class _RelaxedNode(NamedTuple):
    """Supports with ``taken`` and some of the packed bits ``free``, and a β̃ on ``active``."""

    bound: float
    taken: np.ndarray
    free: np.ndarray
    active: np.ndarray
    beta: np.ndarray
    n_rounds: int = 0


class _Relaxed(NamedTuple):
    """A node's β̃ and shares, the relaxation's value there, and the terms of the bound."""

    beta: np.ndarray
    shares: np.ndarray
    value: float
    base: float
    prices: np.ndarray


class Perspective(ResidualProof):
    """Its level rises with every round. ``polish`` is given the relaxations' likeliest supports."""

    def __init__(
        self, incumbent: SubsetIncumbent, k: int, polish: Callable[[np.ndarray, Budget], None]
    ) -> None:
        super().__init__(incumbent, k)
        regression, include, size = self._regression, incumbent.include, self._regression.size
        self._polish, self._ridges, self._rows = polish, regression.all_ridges, regression.cache
        if len(self._rows.store) < (fewest := min(size, _ROUND * 2 * k)):
            self._rows = RowCache(regression.matrix.rows, (size, size), regression.dtype, 0, fewest)
        held = len(self._rows.store)
        self._widest = min(size if held == size else held // _ROUND, max(_WIDEST, 2 * k))
        free = np.ones(size, dtype=bool)
        free[include] = False
        active = np.union1d(include, incumbent.best.columns[:k])
        beta = np.zeros((regression.border.shape[1], len(active)), regression.dtype)
        self._tickets = itertools.count()
        self._heap: list[tuple[float, int, _RelaxedNode]] = []
        self._push(_RelaxedNode(0.0, include, np.packbits(free), active, beta))
        self._n_branched = 0

    def _push(self, node: _RelaxedNode) -> None:
        heapq.heappush(self._heap, (node.bound, next(self._tickets), node))

    def step(self, level: float, budget: Budget, pool: Workers) -> None:
        count = int(min(_ROUND, len(self._heap), budget.nodes_left))
        nodes = [self._arranged(heapq.heappop(self._heap)[2]) for _ in range(count)]
        self._rows.hold(np.unique(np.concatenate([node.active for node in nodes])))
        for node, relaxed in zip(nodes, list(pool.map(self._relax, nodes)), strict=True):
            size = len(node.active)
            self.work += 5e5 + size * (_N_STEPS * size / 3 + self._regression.size)
            self._follow(node, relaxed, level, budget)
        budget.spend(count)
        self.proved = min(level, self._heap[0][0] if self._heap else math.inf)
        self.done = self.proved == level

    def _free(self, node: _RelaxedNode) -> np.ndarray:
        return np.unpackbits(node.free, count=self._regression.size).view(bool)

    def _arranged(self, node: _RelaxedNode) -> _RelaxedNode:
        """List the taken variables first among the active ones, and drop those that are out."""
        active = np.append(node.taken, node.active[self._free(node)[node.active]])[: self._widest]
        beta = np.zeros((len(node.beta), self._regression.size), node.beta.dtype)
        beta[:, node.active] = node.beta
        return node._replace(active=active, beta=beta.take(active, axis=1))

    def _relax(self, node: _RelaxedNode) -> _Relaxed:
        regression, active, n_taken = self._regression, node.active, len(node.taken)
        slots, ridges = self._rows.slot[active], self._ridges[active]
        K = self._rows.store.take(slots[:, None] * regression.size + active)
        np.fill_diagonal(K, regression.diagonal[active] - ridges)
        border, positive = regression.border[active].T.copy(), regression.positive
        beta, shares, r = node.beta.copy(), np.ones(len(active)), self._k - n_taken
        relax(K, border, ridges, _curvature(K), n_taken, r, positive, _N_STEPS, beta, shares)
        if not np.abs(beta).sum() < 1e8:  # The steps diverged.
            beta[:] = 0
        product = np.empty((len(beta), regression.size), regression.dtype)
        combine_rows(self._rows.store, slots, beta, product)
        product[:, active] = beta @ K.conj()  # Only here does K differ from the rows of C.
        energy = np.vdot(beta, product[:, active]).real
        penalty = ridges @ ((np.abs(beta) ** 2).sum(axis=0) / np.maximum(shares, 1e-300))
        value = regression.total - 2 * np.vdot(beta, border).real + energy + penalty

        # Proof: no entry of K or b is above 1, so with δ for their error and that of a sum over the
        # active variables, g errs by δ(1 + ‖β̃‖₁), and ‖y‖² − β̃ᴴKβ̃ by less than δ(1 + ‖β̃‖₁)².
        delta = regression.error + 4 * (len(active) + len(beta) + self._k + 8) * EPS
        reach = 1 + np.linalg.norm(beta, axis=0).sum()
        gradient = regression.border.T - product
        gradient = np.maximum(gradient, 0) if positive else gradient
        pulls = np.linalg.norm(gradient, axis=0) + delta * reach
        prices = pulls**2 / self._ridges * (1 + delta)
        return _Relaxed(beta, shares, value, regression.total - energy - delta * reach**2, prices)

    def _follow(self, node: _RelaxedNode, relaxed: _Relaxed, level: float, budget: Budget) -> None:
        """Close a node, or fix what its prices allow and then queue it again or branch."""
        k, prices, free = self._k, relaxed.prices, self._free(node)
        r = k - len(node.taken)
        candidates = np.flatnonzero(free)
        if r == 0 or len(candidates) <= r:
            self._refit(np.append(node.taken, candidates))
            return
        best = candidates[top(prices[candidates], r + 1)]
        # Prices are only ever added up: taking a huge one out of a sum would leave its rounding.
        rest = relaxed.base - prices[node.taken].sum()
        without = rest - np.where(np.eye(r + 1), 0.0, prices[best]).sum(axis=1)
        bound = max(without[r], node.bound)
        if bound > level:
            return
        # Another variable would displace the cheapest of the top r, and give way to the next.
        free &= rest - prices[best[: r - 1]].sum() - prices <= level
        forced = best[:r][without[:r] > level]
        free[forced] = False
        taken = np.append(node.taken, forced)
        active, beta = self._widened(node, relaxed, free)
        node = _RelaxedNode(bound, taken, np.packbits(free), active, beta, node.n_rounds + 1)
        is_rough = relaxed.value - bound > 0.1 * abs(level - relaxed.value)
        if len(forced) or (is_rough and node.n_rounds < _PATIENCE):
            self._push(node)
            return
        sizes = np.linalg.norm(beta, axis=0) * np.sqrt(self._ridges[active])
        likeliest = active[np.argsort(-sizes, kind="stable")]
        likeliest = np.append(likeliest[free[likeliest]], best[0])
        self._n_branched += 1
        if math.isqrt(self._n_branched) ** 2 == self._n_branched:
            self._polish(np.append(taken, likeliest[:r]), budget)
        free[likeliest[0]] = False
        node = node._replace(free=np.packbits(free), n_rounds=0)
        self._push(node._replace(taken=np.append(taken, likeliest[0])))
        self._push(node)

    def _widened(
        self, node: _RelaxedNode, relaxed: _Relaxed, free: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the variables in use and the costliest others, with β̃ on them."""
        used = relaxed.shares > 0
        active = node.active[used]
        prices = np.where(free, relaxed.prices, -1.0)
        prices[active] = -1.0
        joining = top(prices, _JOINING + len(active) // 3)
        joining = joining[prices[joining] >= 0]
        zeros = np.zeros((len(relaxed.beta), len(joining)))
        return np.append(active, joining), np.hstack([relaxed.beta[:, used], zeros])


def _curvature(K: np.ndarray) -> float:
    """Estimate K's largest eigenvalue from above, by a few steps of the power method."""
    v, size = np.cos(np.arange(len(K))) + 0.5, 0.0
    for _ in range(6 if len(K) else 0):
        v = K @ (v / (np.linalg.norm(v) + 1e-300))
        size = float(np.linalg.norm(v))
    return 1.2 * size + 1e-12
