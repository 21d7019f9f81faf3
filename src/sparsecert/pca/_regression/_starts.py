"""Good supports to start from: greedy growth, then swaps."""

from collections.abc import Iterable

import numpy as np

from sparsecert.pca._regression._problem import GainProblem

# Tuning: the rows to grow from; and the swaps, ranked without the box, to try with it.
_N_SEEDS = _N_TRIALS = 4


def try_starts(problem: GainProblem, starts: Iterable[np.ndarray]) -> None:
    """Offer each start, brought to size k, then some grown from the strongest rows."""
    k = problem.k
    strongest = np.argsort(-problem.lists.sums(k - 1, np.square), kind="stable")
    supports = [_resize(problem, np.asarray(start, dtype=np.intp), strongest) for start in starts]
    values = [problem.score(support, strongest).value for support in supports]
    seen: set[bytes] = set()
    for support, value in zip(supports, values, strict=True):
        _swap(problem, support, value, seen)
    for seed in strongest[:_N_SEEDS]:
        if supports and problem.budget.seconds_left <= 0:
            break
        supports.append(_resize(problem, np.array([seed]), strongest))
        _swap(problem, supports[-1], problem.score(supports[-1], strongest).value, seen)


class _Unboxed:
    """The regression of every variable on a support, without the box."""

    def __init__(
        self, problem: GainProblem, support: np.ndarray, likely: np.ndarray | None
    ) -> None:
        rows = problem.cache.rows(support, likely)
        # A small ridge keeps singular blocks invertible. These scores only rank candidates.
        self.ridge = problem.ridge - 2 * problem.curvature + 1e-9
        self.inverse = np.linalg.inv(rows[:, support] + self.ridge * np.eye(len(support)))
        self.coef = self.inverse @ rows
        self.explained = np.einsum("jt,jt->t", self.coef, rows)
        self.variance = problem.diagonal + self.ridge
        self.support = support

    def _added(self, precision: np.ndarray, coef: np.ndarray, explained: np.ndarray) -> np.ndarray:
        residual = np.maximum(self.variance - explained, self.ridge)
        squares, precision = np.square(coef), precision[:, None]
        added = explained + (squares / (precision * (precision * residual + squares))).sum(axis=0)
        added[self.support] = -np.inf
        return added

    def additions(self) -> np.ndarray:
        """Return what each variable outside the support would add to the gain."""
        return self._added(np.diag(self.inverse), self.coef, self.explained)

    def exchanges(self, j: int) -> np.ndarray:
        """Return the change in gain from putting each variable in place of the j-th."""
        rest = np.arange(len(self.support)) != j
        before, pivot = np.diag(self.inverse)[rest], self.inverse[j, j]
        ratio = self.inverse[rest, j] / pivot
        precision = np.maximum(before - ratio**2 * pivot, 1 / self.variance[self.support[rest]])
        lost = self.variance[self.support[j]] - 1 / pivot + (1 / precision - 1 / before).sum()
        coef = self.coef[rest] - np.outer(ratio, self.coef[j])
        return self._added(precision, coef, self.explained - self.coef[j] ** 2 / pivot) - lost


def _resize(problem: GainProblem, start: np.ndarray, likely: np.ndarray) -> np.ndarray:
    """Return k variables with the included ones, cutting a start down or growing it greedily."""
    include, k = problem.include, problem.k
    chosen = np.setdiff1d(start, include)
    chosen = chosen[np.argsort(-problem.caps[chosen], kind="stable")[: k - len(include)]]
    support = np.union1d(include, chosen) if len(include) + len(chosen) else likely[:1]
    while len(support) < k:
        likely = np.argsort(-_Unboxed(problem, support, likely).additions(), kind="stable")
        count = 1 + len(support) // 16 if problem.budget.seconds_left > 0 else k
        support = np.union1d(support, likely[: min(count, k - len(support))])
    return support


def _swap(problem: GainProblem, support: np.ndarray, value: float, seen: set[bytes]) -> None:
    """Exchange one variable at a time while that raises the gain."""
    while support.tobytes() not in seen and len(support) < len(problem.diagonal):
        seen.add(support.tobytes())
        unboxed = _Unboxed(problem, support, None)
        likely = np.argsort(-unboxed.additions(), kind="stable")
        trials = []
        for j in np.flatnonzero(~np.isin(support, problem.include)).tolist():
            if problem.budget.seconds_left <= 0:
                return
            change = unboxed.exchanges(j)
            trials.append((-change.max(), j, change.argmax()))
        for loss, j, entering in sorted(trials)[:_N_TRIALS]:
            if loss >= 0:
                return
            trial = np.union1d(np.delete(support, j), [entering])
            gain = problem.score(trial, likely).value
            if gain > value + problem.slack:
                support, value = trial, gain
                break
