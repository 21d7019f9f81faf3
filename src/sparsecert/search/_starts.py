"""Good supports to start from, found on a small dense block around the strongest rows."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from sparsecert.runtime._jit import kernel
from sparsecert.search._problem import Eigenproblem, largest
from sparsecert.search.kernels._sums import SUBROUTINE, square

# Tuning: the rows to grow a support from, and the matrix entries that one climb may touch.
_N_SEEDS, _WORK = 12, 5e7
_N_POWER_SEEDS, _N_POWER_STEPS = 128, 25  # Tuning: for truncated power iterations.


def start(problem: Eigenproblem) -> None:
    """Grow a support from each of the strongest rows, and polish the best few."""
    strongest = _by_strength(problem, np.arange(problem.matrix.size))
    seeds: list[int] = []
    covered = np.zeros(problem.matrix.size, dtype=bool)
    for j in strongest[: 8 * _N_SEEDS].tolist():  # Strong rows come in clusters: spread out.
        if len(seeds) < _N_SEEDS and (len(seeds) < _N_SEEDS // 2 or not covered[j]):
            seeds.append(j)
            covered[problem.neighbours.index[j, : problem.k // 2]] = True
    around = _neighbourhood(problem, np.concatenate([seeds, problem.include]), 2 * problem.k)
    pool = np.union1d(around, strongest[: 2 * problem.k])
    grow(problem, pool, problem.block(pool), np.searchsorted(pool, seeds)[:, None])


def polish(problem: Eigenproblem, support: np.ndarray) -> None:
    """Offer the local optimum that ``support``, of any size, leads to."""
    given = np.union1d(support, problem.include)
    pool = np.union1d(_neighbourhood(problem, given, 2 * problem.k), np.arange(problem.k))
    grow(problem, pool, problem.block(pool), [np.searchsorted(pool, support)])


def restarts(problem: Eigenproblem, pool: np.ndarray, block: np.ndarray) -> Iterator[float]:
    """Start from each row of a hard block in turn, with its largest entries. Yield the work."""
    k, order = problem.k, _by_strength(problem, pool)
    cost = min(_WORK, 4 * k * k * len(pool)) + 1e5
    count = int(min(64, 1 + _WORK / cost))
    for first in range(0, len(order), count):
        rows = order[first : first + count]
        stars = [np.r_[j, np.argsort(-np.abs(block[j]), kind="stable")[:k]] for j in rows]
        grow(problem, pool, block, stars, len(rows))
        yield cost * len(rows)


def grow(
    problem: Eigenproblem, pool: np.ndarray, block: np.ndarray, seeds: Iterable, n_polished: int = 2
) -> None:
    """Complete each seed greedily, improve the best few by swaps, and offer the best of those.

    Seeds are positions in ``block``, the matrix on the variables ``pool``.
    """
    k = min(problem.k, len(pool))
    fixed = np.searchsorted(pool, problem.include).tolist()
    grown = {}
    for seed in seeds:
        given = list(dict.fromkeys([*fixed, *seed.tolist()]))[:k]
        support = np.array(given + [0] * (k - len(given)))
        value = climb(block, support, len(given), len(fixed), 0)
        grown[frozenset(support.tolist())] = value, support
    supports = [pair[1] for pair in sorted(grown.values(), key=lambda pair: -pair[0])[:n_polished]]
    if problem.is_large:  # Swaps would take too long to move so many variables.
        vectors = block[[support[0] for support in supports]]
        supports[1:] = [_truncated_power(lambda rows: rows @ block, vectors, k, fixed)]
    max_swaps = int(min(4 * k, _WORK / (k * (len(pool) + 8 * k))))
    values = [climb(block, support, k, len(fixed), max_swaps) for support in supports]
    problem.consider(pool[supports[int(np.argmax(values))]])


def from_factor(problem: Eigenproblem, A: np.ndarray) -> float:
    """Look among all the variables, through a factor of the matrix. Return the work."""
    spread = np.random.default_rng(0).permutation(len(A))[: _N_POWER_SEEDS // 2]
    strongest = _by_strength(problem, np.arange(len(A)))[: _N_POWER_SEEDS // 2]
    vectors = A[np.union1d(spread, strongest)[: 2 * A.shape[1]]] @ A.conj().T
    fixed = problem.include.tolist()
    support = _truncated_power(lambda rows: rows @ A @ A.conj().T, vectors, problem.k, fixed)
    problem.consider(support)
    polish(problem, support)
    return vectors.size * 5 * (30 + 0.2 * A.shape[1])


def _truncated_power(
    multiply: Callable[[np.ndarray], np.ndarray], vectors: np.ndarray, k: int, fixed: list[int]
) -> np.ndarray:
    """Keep each row's k largest entries and multiply, again and again; return the best support.

    The worse rows leave as it goes. The support begins with the ``fixed`` variables.
    """
    for step in range(_N_POWER_STEPS):
        sizes = np.abs(vectors)
        sizes[:, fixed] = np.inf
        kept = vectors * (sizes >= largest(sizes, k).min(axis=1, keepdims=True))
        kept /= np.linalg.norm(kept, axis=1, keepdims=True) + 1e-300
        vectors = multiply(kept)
        order = np.argsort(-(vectors * kept.conj()).real.sum(axis=1), kind="stable")
        vectors = vectors[order[: math.ceil(len(order) * (0.7 if step > 1 else 1))]]
    return np.argsort(-sizes[order[0]], kind="stable")[:k]


def _by_strength(problem: Eigenproblem, variables: np.ndarray) -> np.ndarray:
    """Order rows by the eigenvalue of their star, were their neighbours of average variance."""
    diagonal = problem.matrix.diagonal[variables] / problem.scale
    half = (diagonal - diagonal.mean()) / 2
    return np.argsort(-half - np.sqrt(half**2 + problem.row_squares[variables]), kind="stable")


def _neighbourhood(problem: Eigenproblem, variables: np.ndarray, length: int) -> np.ndarray:
    """Return the variables and their nearest neighbours, few enough to make a dense block."""
    variables = variables.astype(np.int64)
    length = min(length, problem.block_limit // max(1, len(variables)))
    listed = problem.neighbours.index[variables, :length]
    return np.union1d(variables, listed[listed >= 0])


@kernel(**SUBROUTINE)
def _refine(M: np.ndarray, support: np.ndarray, x: np.ndarray, g: np.ndarray, sweeps: int) -> float:
    """Move x towards the top eigenvector on ``support`` by coordinate ascent; set g = xᴴM."""
    k = len(support)
    value = 0.0
    for sweep in range(sweeps + 1):
        norm = value = 0.0
        for a in range(k):
            norm += square(x[a])
        for a in range(k):
            x[a] *= 1.0 / np.sqrt(norm)
        for a in range(k):
            product = 0.0 * x[0]
            for b in range(k):
                product += M[support[a], support[b]] * x[b]
            value += (x[a].conjugate() * product).real
        if sweep == sweeps:
            break
        for a in range(k):  # A Gauss-Seidel step on (value · I - M) x = 0.
            room = value - M[support[a], support[a]].real
            if room > 0.0:
                product = -value * x[a]
                for b in range(k):
                    product += M[support[a], support[b]] * x[b]
                x[a] += 0.9 * product / room
    for j in range(len(g)):
        g[j] = 0.0
    for a in range(k):
        row, factor = M[support[a]], x[a].conjugate()
        for j in range(len(g)):
            g[j] += factor * row[j]
    return value


@kernel(**SUBROUTINE)
def _add(M: np.ndarray, j: int, value: float, x: np.ndarray, slot: int, g: np.ndarray) -> float:
    """Give variable j the next ``slot`` of x, at the best angle, and keep g = xᴴM."""
    coupling = abs(g[j])
    angle = 0.5 * np.arctan2(2.0 * coupling, value - M[j, j].real)
    a, b = np.cos(angle), np.sin(angle)
    entry = b * g[j].conjugate() / coupling if coupling > 0.0 else b + 0.0 * g[j]
    for i in range(slot):
        x[i] *= a
    x[slot] = entry
    row = M[j]
    for i in range(len(g)):
        g[i] = a * g[i] + entry.conjugate() * row[i]
    return a * a * value + 2.0 * a * b * coupling + b * b * M[j, j].real


@kernel()
def climb(M: np.ndarray, support: np.ndarray, n_given: int, n_fixed: int, max_swaps: int) -> float:
    """Grow ``support[:n_given]`` to its full length, then swap all but the first ``n_fixed``.

    Return an estimate from below of its eigenvalue. M's entries must be of order 1. Each move is
    judged by the best vector in the plane of the current vector and the new variable. That needs no
    shift, so it works for indefinite matrices as it does for covariances.
    """
    size, k = len(M), len(support)
    x, g = np.empty(k, M.dtype), np.empty(size, M.dtype)
    diagonal, weight = np.empty(size), np.empty(size)  # The weight is 0 inside the support.
    for j in range(size):
        diagonal[j], weight[j], g[j] = M[j, j].real, j != support[0], M[support[0], j]
    x[0], value = 1.0, diagonal[support[0]]
    for slot in range(1, k):
        if slot >= n_given:
            best = -1e300
            for j in range(size):
                half = 0.5 * (diagonal[j] - value)
                gain = half + np.sqrt(half * half + square(g[j]))
                if gain > best and weight[j] > 0.0:
                    best, support[slot] = gain, j
        weight[support[slot]] = 0.0
        value = _add(M, support[slot], value, x, slot, g)
    for _ in range(max_swaps):
        value = _refine(M, support, x, g, 3)
        best, slot, entering = 1.0 + 1e-9, -1, -1
        for a in range(n_fixed, k):
            # Without variable i the vector is x - x_i e_i, and falls short of the value by `loss`.
            i, factor = support[a], x[a].conjugate()
            loss = 2.0 * (g[i] * x[a]).real - square(factor) * (diagonal[i] + value) + 1e-14
            row = M[i]
            for j in range(size):
                pull = weight[j] * square(g[j] - factor * row[j])
                need = loss * (value - diagonal[j])
                if pull > best * need and weight[j] > 0.0 and loss > 0.0:
                    best, slot, entering = pull / max(need, 1e-300), a, j
        if slot < 0:
            break
        weight[support[slot]], weight[entering] = 1.0, 0.0
        leaving, factor = support[slot], x[slot].conjugate()
        support[slot] = entering
        x[slot] = (g[entering] - factor * M[leaving, entering]).conjugate() / max(
            value - diagonal[entering], 1e-9
        ) + 1e-9
    return value
