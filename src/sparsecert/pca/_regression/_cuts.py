"""Linear upper bounds on the gain, from the regressions at one support."""

import numpy as np

from sparsecert.pca._regression._gain import pair_gain
from sparsecert.pca._regression._problem import GainProblem
from sparsecert.search import Search

_SEARCH_WORK = 1e6  # Tuning: nodes times variables, for one curvature.


class Curvature:
    """Certified smallest sparse eigenvalues, which the cuts use as a ridge that costs nothing."""

    def __init__(self, problem: GainProblem) -> None:
        self._problem = problem
        self._known: dict[tuple[bytes, int], float] = {}

    def around(self, include: np.ndarray, size: int) -> float:
        """Return a lower bound on the eigenvalues of the blocks of a size that hold ``include``."""
        key = include.tobytes(), size
        if key not in self._known:
            problem, p = self._problem, self._problem.matrix.size
            budget = problem.budget.share(0.5, nodes=_SEARCH_WORK / p)
            search = Search(problem.matrix.negated(), min(size, p), budget, include=include)
            for share in (0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.99):  # Of the smallest one met so far.
                singular = search.value >= -search.rounding
                if singular or not search.decide(share * search.value, budget):
                    break
            self._known[key] = max(problem.curvature, -search.bound / problem.unit)
        return self._known[key]


def cuts_at(
    problem: GainProblem, support: np.ndarray, coef: np.ndarray, curvature: float, free: np.ndarray
) -> np.ndarray:
    """Return two rows c over ``free``, with gain(z) ≤ cᵀz for every support z within ``free``.

    ``coef`` may be any coefficients in the box, and the cuts touch the gain at ``support`` if they
    are optimal. ``curvature`` must be at most the eigenvalues of G on ``support`` joined with any
    k - 1 variables of z. That much of the diagonal is moved from G to the ridge, which leaves the
    gain alone and tightens the cuts. With a_ij the slope of regression j along variable i, the
    tangents to bᵀGb give

        gain(z) ≤ Σ_j z_j b_jᵀ G b_j + Σ_{i≠j} φ(a_ij) z_i z_j,

    and each product is at most either of its ends.
    """
    k, ridge = problem.k, problem.ridge + curvature
    rows = problem.cache.rows(support)
    convex = rows[:, support] - curvature * np.eye(k)
    own = np.einsum("ji,iu,ju->j", coef, convex, coef)
    inside = pair_gain(rows[:, support] - coef @ convex, ridge)
    np.fill_diagonal(inside, 0)

    # A variable outside the support pays for its pairs, but it has only k - 1 partners.
    rows = rows[:, free]
    with_support = pair_gain(rows - coef @ rows, ridge) + pair_gain(rows, ridge)
    outside = np.isin(np.arange(problem.matrix.size), np.setdiff1d(free, support))
    largest = problem.lists.take(free).largest(k - 1, outside).magnitude
    terms = np.hstack([with_support.T, pair_gain(largest, ridge)])
    cuts = np.tile(np.sort(terms)[:, 1 - k :].sum(axis=1), (2, 1))

    # Inside it, the first cut charges each term to its regressor. The second charges both terms
    # of a pair to its weaker end, and so sees all that is lost when a weak variable leaves.
    pairs = inside + inside.T
    rank = np.argsort(np.argsort(pairs.sum(axis=1), kind="stable"))
    charges = own + np.array([inside.sum(axis=0), (pairs * (rank[:, None] < rank)).sum(axis=1)])
    kept = np.isin(support, free)
    cuts[:, np.searchsorted(free, support[kept])] = charges[:, kept]
    return np.maximum(cuts, 0)
