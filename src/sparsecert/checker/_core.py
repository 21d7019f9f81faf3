"""Is a symmetric matrix A semidefinite on every r of its variables? See docs/checker.md."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numba import extending

Array = np.ndarray
Tick = Callable[..., None]  # Is called often, at times with the bytes held. It may raise to stop.
# A Schur complement B, over a row that only guides the branching; the free columns, which are B's
# last; the taken columns; r; the variable taken last; the number of safe columns, or -1 if unknown.
Node = tuple[Array, Array, Array, int, int, int]

# Proof: twice the unit of rounding, a cover for underflow, and one for the rounding of the caps.
EPS, TINY, _ALMOST_ONE = 2.0**-52, 1e-280, 1 - 1e-9
_WIDEST = 1024  # Tuning: the most columns of a node that is factorised, or formed exactly.


class Question(NamedTuple):
    """Is A semidefinite on the columns of variable -1 together with those of any r others?"""

    matrix: Array  # At most A on any such columns, over the guiding row. The search overwrites it.
    variables: Array  # The variable of each column, sorted.
    r: int
    exact: Callable[[Array], Array]  # Returns a positive multiple of A on some columns, exactly.


class Enclosure(NamedTuple):
    """A covariance M = D^-½ N D^-½ with D diagonal, in floats with their errors, and exactly."""

    matrix: Array  # M, or a matrix above it, over a row of zeros.
    error: Any  # Entry (a, b) errs by at most √(error_a · error_b).
    exact: Callable[[Array], tuple[Array, Array]]  # Returns N and D's diagonal on some columns.


def gram(X: Array, weights: Array, center: bool, tick: Tick) -> tuple[Array, float]:
    """Return G = XᵀWX over a row of zeros, and γ: G_ab errs by at most γ√(G_aa G_bb) + TINY."""
    n, p = X.shape
    if center:
        X = X - X[weights.argmax()]
        X -= weights @ X / weights.sum()
    G, band = np.zeros((p + 1, p)), min(n, 1024 + math.isqrt(n))
    for i in range(0, n, band):
        tick()
        Z = X[i : i + band] * np.sqrt(weights[i : i + band, None])
        _ = np.add(G[:p], Z.T @ Z, out=G[:p]) if i else np.matmul(Z.T, Z, out=G[:p])
    return G, (band + 2 * math.isqrt(n) + 16 + 4 * n**3 * EPS) * EPS


def exact_gram(X: Array, weights: Array, center: bool, tick: Tick) -> tuple[Array, Fraction]:
    """Return integers N and a unit, whose product is the G of :func:`gram` with no error."""
    (x, e), (w, f) = np.frexp(np.c_[np.ones(len(X)), X]), np.frexp(weights[:, None])
    unit, e, f = Fraction(2) ** int(2 * e.min() + f.min() - 3 * 53), e - e.min(), f - f.min()
    N: Any = 0
    for rows in np.array_split(np.arange(len(x)), 1 + x.size * (x.shape[1] + 8) // 2**21):
        tick()
        Z, W = (np.int64(m[rows] * 2**53).astype(object) << k[rows] for m, k in ((x, e), (w, f)))
        N = N + Z.T @ (W * Z)
    if center:
        return N[0, 0] * N[1:, 1:] - np.outer(N[0, 1:], N[0, 1:]), unit / N[0, 0]
    return N[1:, 1:], unit


def eliminate(A: Array, n_steps: int, tick: Tick) -> Array | None:
    """Return a positive multiple of A's exact Schur complement, or None if a step refutes A ⪰ 0."""
    A, previous = A * math.lcm(*(entry.denominator for entry in A.flat)) // 1, 1
    for _ in range(n_steps):
        pivot, row, A = A[0, 0], A[0, 1:], A[1:, 1:]
        if pivot < 0 or (pivot == 0 and row.any()):
            return None
        for a in range(len(A) if pivot else 0):
            tick()
            A[a, a:] = A[a:, a] = (pivot * A[a, a:] - row[a] * row[a:]) // previous  # Bareiss.
        previous = pivot or previous
    return A


def most_columns(variables: Array, r: int) -> int:
    """Return s, the most columns in any set that a question is about."""
    counts = np.bincount(variables + 1)
    return int(counts[0] + np.sort(counts[1:])[::-1][:r].sum())


def subset_question(
    data: tuple[Array, Array, bool], variables: Array, r: int, bound: float, ridge: float,
    scale: bool, tick: Tick,
) -> Question:  # fmt: skip
    """Ask whether no residual is below ``bound``, given ([y, X], the weights, center)."""
    (A, error), (X, weights, center) = gram(*data, tick), data
    squares = A.diagonal() - most_columns(variables, r) * (error * A.diagonal() + TINY)
    penalised = squares + ridge * (squares / math.fsum(weights) if scale else 1)
    np.fill_diagonal(A, np.r_[squares[0] - bound, penalised[1:]])
    A[-1, 0] = 1.0  # The Schur step on y turns this into each column's product with y.

    def exact(columns: Array) -> Array:
        N, unit = exact_gram(X[:, columns], weights, center, tick)
        bases = N.diagonal() / sum(map(Fraction, weights)) if scale else [1 / unit] * len(N)
        return N + np.diag([-Fraction(bound) / unit, *(Fraction(ridge) * b for b in bases[1:])])

    return Question(A, variables, r, exact)


def sample_covariance(X: Array, center: bool, tick: Tick) -> Enclosure:
    """Return the covariance, which divides by n - 1."""
    (G, error), n = gram(X, np.ones(len(X)), center, tick), len(X)
    G /= n - 1

    def exact(columns: Array) -> tuple[Array, Array]:
        N, unit = exact_gram(X[:, columns], np.ones(n), center, tick)
        return N, np.full(len(N), (n - 1) / unit)

    return Enclosure(G, error * G.diagonal() + TINY, exact)


def component_question(M: Enclosure, variables: Array, r: int, bound: float) -> Question:
    """Ask whether no variance is above ``bound``. This uses up M's matrix."""
    A, s = np.negative(M.matrix, out=M.matrix), most_columns(variables, r)
    np.fill_diagonal(A, bound + (A.diagonal() - s * M.error))

    def exact(columns: Array) -> Array:
        N, D = M.exact(columns)
        return np.diag(Fraction(bound) * D) - N

    return Question(A, variables, r, exact)


@extending.register_jitable
def _select(B: Array, places: Array) -> Array:
    """Return B on some of its columns, in their order."""
    result = np.empty((len(places) + 1, len(places)))
    for a in range(len(places) + 1):
        row = B[places[a] if a < len(places) else -1]
        for b in range(len(places)):
            result[a, b] = row[np.uint64(places[b])]
    return result


@extending.register_jitable
def _schur_step(B: Array, j: int) -> Array:
    """Return the Schur complement of B's entry (j, j), on the columns after j."""
    v = B[j, j + 1 :] / np.sqrt(B[j, j])
    result = np.empty((len(v) + 1, len(v)))
    for a in range(len(v) + 1):
        row, factor = B[j + 1 + a, j + 1 :], v[a] if a < len(v) else B[-1, j] / np.sqrt(B[j, j])
        for b in range(len(v)):
            result[a, b] = row[b] - factor * v[b]
    return result


@extending.register_jitable
def _row_sums(B: Array, scale: Array, u: Array, power: int, count: int) -> Array:
    """Sum the ``count`` largest |W_ab u_b|^power in each row a of W."""
    m, first = len(scale), B.shape[1] - len(scale)
    sums, top, weights = np.full(m, EPS), np.empty(count), scale * u
    for a in range(m):
        row, top[:] = B[first + a, first:], 0.0
        for b in range(m):
            term, place = abs(row[b]) * weights[b], 1
            if term > top[0] and b != a:  # Insert it into top, which is in rising order.
                while place < count and top[place] < term:
                    top[place - 1], place = top[place], place + 1
                top[place - 1] = term
        for term in top:
            sums[a] += (term * scale[a]) ** power
    return sums


@extending.register_jitable
def _caps(B: Array, scale: Array, s: int) -> Array:
    """Cap each x_a² of a violating set's unit eigenvector, or return 0 where a is in none."""
    m, first, n_large = len(scale), B.shape[1] - len(scale), 0
    for a in range(m if s == 2 else 0):  # For pairs the rule only asks whether |W_ab| < 1.
        row, limit = B[first + a, first:], _ALMOST_ONE / scale[a]
        for b in range(a):
            n_large += abs(row[b]) * scale[b] >= limit
    if s == 2 and n_large == 0:
        return np.zeros(m)
    caps, excess = 1 / (1 + 1 / _row_sums(B, scale, np.ones(m), 2, s - 1)), np.inf
    while True:
        top = caps[np.argsort(-caps, kind="mergesort")[:s]]
        caps *= np.minimum(caps, top[-1]) + top[:-1].sum() >= _ALMOST_ONE
        if s < 5 or not 0 < top.sum() - 1 < 0.7 * excess:
            return caps
        caps = np.minimum(caps, _row_sums(B, scale, np.sqrt(caps), 1, s - 1) ** 2)
        excess = top.sum() - 1


@extending.register_jitable
def _safe_set(B: Array, diagonal: Array, s: int) -> Array:
    """Run Cholesky's method until it fails. Return inf for its pivots, and a rank for the rest."""
    m, first = len(diagonal), B.shape[1] - len(diagonal)
    left, guide = diagonal * (1 - s * (m + 4) * EPS) - TINY, B[-1, first:].copy()
    R, key = np.empty((m, m)), np.zeros(m)
    for i in range(m):
        j = -1
        for a in range(m):  # The pivot is the column that does the least towards a violation.
            if key[a] < np.inf:
                key[a] = min(left[a] / (guide[a] ** 2 + TINY), 1e300)
                j = a if j < 0 or key[a] > key[j] else j
        if j < 0 or not left[j] > 0:
            break
        key[j], root, row, source = np.inf, np.sqrt(left[j]), R[i], B[first + j, first:]
        for a in range(m):
            row[a] = source[a]
        for f in range(i):
            factor = R[f, j]
            for a in range(m):
                row[a] -= factor * R[f, a]
        factor = guide[j] / root
        for a in range(m):
            row[a] /= root
            left[a], guide[a] = left[a] - row[a] ** 2, guide[a] - factor * row[a]
    return np.where(np.isnan(key), -np.inf, key)


@extending.register_jitable
def _examine(B: Array, labels: Array, r: int, width: int) -> tuple[Array, int]:
    """Return the free columns that still matter, in branching order, and how many are safe."""
    m, s = len(labels), min(len(labels), r * width)
    diagonal, kept, is_complete = np.diag(B)[-m:], np.arange(m), r == 1 or m == 1
    key = np.where(diagonal > 0, np.inf if s == 1 else 1.0, 0.0)
    if not is_complete and key.min() > 0:
        caps = _caps(B, 1 / np.sqrt(diagonal), s)
        key, kept = -caps, np.flatnonzero(caps)
        if 2 * len(kept) > m and (m == s or (B[-1].any() and m <= _WIDEST)):
            ranks = _safe_set(B, diagonal, s)
            if 2 * np.sum(ranks == np.inf) >= m:
                key, is_complete = ranks, True
    first = 0
    for end in range(1, m + 1 if width > 1 else 0):  # A variable goes with its least safe column.
        if end == m or labels[end] != labels[first]:
            key[first:end], first = key[first:end].min(), end
    order = kept[np.argsort(key[kept], kind="mergesort")]
    return order, np.sum(key[order] == np.inf) if is_complete else -1


def explore(node: Node, variables: Array, width: int, effort: int) -> tuple[list[Node], bool]:
    """Search for a while. Return the open nodes, and whether the last one's Schur step failed."""
    stack = [node]
    while stack and effort > 0:
        B, free, taken, r, current, n_safe = stack.pop()
        effort -= (len(free) + 16) ** 2
        if len(free) and variables[free[0]] != current and r > 0:
            if n_safe < 0:
                order, n_safe = _examine(B, variables[free], r, width)
                effort -= len(free) ** 3 // 8 * (n_safe > 0)
                if len(order) <= max(n_safe, 0):
                    continue
                B, free = _select(B, order + B.shape[1] - len(free)), free[order]
            size = (variables[free] == variables[free[0]]).sum()
            if len(free) - size > max(n_safe, 0):
                stack.append((B, free[size:], taken, r, current, n_safe))
            r, current = r - 1, variables[free[0]]
            if r == 0:
                B, free = _select(B, np.arange(size) + B.shape[1] - len(free)), free[:size]
        if len(free) and variables[free[0]] == current:
            j = B.shape[1] - len(free)
            child = _schur_step(B, j) if B[j, j] > 0 else B
            stack.append((child, free[1:], np.append(taken, free[0]), r, current, -1))
            if not B[j, j] > 0:
                return stack, True
    return stack, False


def violations(
    question: Question, tick: Tick, explore: Any = explore, is_redundant: Any = lambda taken: False
) -> Iterator[Array]:
    """Yield sets of columns on which A is not semidefinite. It yields none only if there is none.

    ``explore`` may be compiled. ``is_redundant`` may say that the last column changes no answer.
    """
    B, variables, r, exact = question
    s, width = most_columns(variables, r), int(np.bincount(variables + 1)[1:].max(initial=1))

    def start(B: Array, free: Array, taken: Array, r: int, current: int) -> Node:
        np.fill_diagonal(B, B.diagonal() - s * ((s + 6) * EPS * np.abs(B.diagonal()) + TINY))
        return B, free, taken, r, current, -1

    stack, effort = [start(B, np.arange(len(variables)), np.arange(0), r, -1)], 2**12
    while stack:
        tick(sum(node[0].nbytes for node in stack))
        nodes, has_failed = explore(stack.pop(), variables, width, effort)
        stack, effort = stack + nodes, min(2 * effort, 2**24)
        if not has_failed or is_redundant(stack[-1][2]):
            continue
        _, free, taken, r, current, _ = stack.pop()
        free = free if r else free[variables[free] == current]
        if eliminate(exact(taken), len(taken), tick) is None:
            yield taken
        elif len(free):
            both, longer = np.append(taken, free), (np.append(taken, j) for j in free)
            if len(both) > _WIDEST or (N := eliminate(exact(both), len(taken), tick)) is None:
                yield from (c for c in longer if eliminate(exact(c), len(c), tick) is None)
                raise FloatingPointError
            roots = np.array([math.isqrt(abs(entry)) or 1 for entry in N.diagonal()], object)
            B = np.vstack([N / np.outer(roots, roots), np.ones(len(N))]).astype(float)
            stack.append(start(B, free, taken, r, current))
