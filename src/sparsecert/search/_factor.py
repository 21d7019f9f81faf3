"""A few directions that stand for the matrix, with a proved bound on what they leave out.

Each way of finding them is a generator that yields its work as it goes, beside a bound of infinity,
so that a search can stop between any two pieces of it.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.runtime._threads import interruptible
from sparsecert.search._problem import Eigenproblem, largest

# Tuning: the largest order to decompose whole, and rank to factorise; the rows of one fetch; how
# far below the largest a pivot may be; and the directions and sweeps of subspace iteration.
_LARGEST_WHOLE, _LARGEST_RANK, _BATCH, _WEAKEST_PIVOT = 1200, 1024, 64, 0.1
_N_DIRECTIONS, _N_SWEEPS = 96, 3


class LowRank(NamedTuple):
    """No k × k block exceeds that of ``A Aᴴ + shift · I``, in the problem's unit.

    A's columns are orthogonal, and ``squares``, their squared lengths, descend.
    """

    A: np.ndarray
    squares: np.ndarray
    shift: float

    @property
    def ceiling(self) -> float:
        """A bound on every block: the matrix's own top eigenvalue, if the factor is exact."""
        return float(self.squares[0] + self.shift)

    def leading(self, d: int) -> "LowRank":
        """Keep d directions. The next one's eigenvalue moves from each of them into the shift."""
        if d >= len(self.squares):
            return self
        following, kept = self.squares[d], self.squares[:d]
        shortened = self.A[:, :d] * np.sqrt(1 - following / np.maximum(kept, 1e-300))
        return LowRank(shortened, kept - following, self.shift + following)


_Steps = Generator[tuple[float, float], None, tuple[np.ndarray, float]]  # Ending in A and a shift.


def exact_work(problem: Eigenproblem) -> float:
    """Return the work of a factor that leaves out only rounding, or infinity if there is none."""
    return min(_whole_work(problem), _cholesky_work(problem))


def factorise(problem: Eigenproblem) -> Generator[tuple[float, float], None, LowRank]:
    """Find a factor in the cheapest way that applies."""
    if math.isinf(exact_work(problem)):
        A, shift = yield from _with_remainder(problem)
    elif _whole_work(problem) <= _cholesky_work(problem):
        A, shift = yield from _whole(problem)
    else:
        A, shift = yield from _cholesky(problem)
    squares, V = interruptible(lambda: np.linalg.eigh(A.conj().T @ A))
    # Proof: AᴴA's entries err by p · eps of the columns' lengths, and V is unitary within d · eps.
    rounding = 8 * (len(A) + len(V) ** 2) * EPS * np.abs(squares).sum()
    return LowRank(A @ V[:, ::-1], squares[::-1].clip(min=0), float(shift + rounding))


def most_directions(problem: Eigenproblem) -> int:
    """Return how many columns of a factor fit in memory, with the copies that using it takes."""
    matrix = problem.matrix
    return int(min(matrix.size, matrix.spare_bytes / (8 * matrix.size * matrix.dtype.itemsize)))


def _whole_work(problem: Eigenproblem) -> float:
    size = problem.matrix.size
    return 1e6 + size**3 if size <= min(_LARGEST_WHOLE, problem.block_limit) else math.inf


def _cholesky_work(problem: Eigenproblem) -> float:
    matrix = problem.matrix
    fits = matrix.semidefinite and matrix.rank <= min(_LARGEST_RANK, most_directions(problem))
    return 1e6 + matrix.size * matrix.rank**2 if fits else math.inf


def _whole(problem: Eigenproblem) -> _Steps:
    """Decompose the matrix itself, and take its smallest eigenvalue as the shift."""
    yield math.inf, _whole_work(problem)
    block = problem.matrix.block(np.arange(problem.matrix.size)) / problem.scale
    values, vectors = interruptible(lambda: np.linalg.eigh(block))
    # Proof: the backward error of a symmetric eigensolver is a small multiple of p · eps · ‖M‖.
    rounding = 16 * len(block) * EPS * np.abs(values).max()
    return vectors * np.sqrt(values - values[0]), values[0] + rounding


def _cholesky(problem: Eigenproblem) -> _Steps:
    """Run Cholesky's method with pivoting on a semidefinite matrix, fetching only the pivots' rows.

    What it leaves is semidefinite too, so on k variables it is at most its trace.
    """
    matrix, k, rank = problem.matrix, problem.k, int(problem.matrix.rank)
    diagonal = matrix.diagonal / problem.scale
    # Proof: the computed factor is exact for a matrix whose entries are off by the error of a fetch
    # and of elimination. With this on its diagonal, it is semidefinite on the pivots and k more.
    lift = (rank + k) * (matrix.error / problem.scale + 2 * (rank + 4) * EPS * diagonal.max())
    left, rows, count = diagonal + lift, np.zeros((rank, matrix.size), matrix.dtype), 0
    while count < rank and left.max() > 2 * lift:
        batch = np.sort(np.argsort(-left, kind="stable")[:_BATCH])
        yield math.inf, 1e6 + 2 * _BATCH * matrix.size * rank
        first = count
        fetched = matrix.rows(batch) / problem.scale - rows[:first, batch].conj().T @ rows[:first]
        while count < rank and left[batch].max() > max(2 * lift, _WEAKEST_PIVOT * left.max()):
            at = int(left[batch].argmax())
            pivot, recent = batch[at], rows[first:count]
            row = np.where(left > 0, fetched[at] - recent[:, pivot].conj() @ recent, 0)
            row[pivot] = left[pivot]
            rows[count] = row / math.sqrt(left[pivot])
            left -= np.abs(rows[count]) ** 2
            left[pivot], count = 0.0, count + 1
    return rows[: max(count, 1)].conj().T, float(largest(left.clip(min=0), k).sum())


def _with_remainder(problem: Eigenproblem) -> _Steps:
    """Find directions by subspace iteration, which proves nothing, and pass over what they leave.

    On k variables that is at most its largest diagonal entry plus the Frobenius norm of the rest.
    """
    matrix, k, size = problem.matrix, problem.k, problem.matrix.size
    d = max(1, min(_N_DIRECTIONS, most_directions(problem)))
    depth = 0 if matrix.in_memory else min(matrix.rank, 1e5)  # The work of an entry.
    product = np.random.default_rng(0).standard_normal((size, d)).astype(matrix.dtype)
    for _ in range(_N_SWEEPS):
        yield math.inf, 0.2 * size * d * (2 * depth or size)
        basis = np.linalg.qr(product)[0]
        product = matrix.multiply(basis) / problem.scale
    values, V = np.linalg.eigh(basis.conj().T @ product)
    A = basis @ V * np.sqrt((values - max(values[0], 0)).clip(min=0))
    row_squares, diagonal = np.empty(size), np.empty(size)
    for strip in np.array_split(np.arange(size), math.ceil(size / (2 * d))):
        yield math.inf, len(strip) * size * (20 + 0.2 * (depth + d))
        left = matrix.rows(strip) / problem.scale - A[strip] @ A.conj().T
        own = np.arange(len(strip)), strip
        diagonal[strip], left[own] = left[own].real, 0
        row_squares[strip] = largest(np.abs(left) ** 2, k - 1).sum(axis=1)
    remainder = math.sqrt(largest(row_squares, k).sum())
    # Proof: an entry of the remainder errs by d · eps of the largest of M and AAᴴ, and the sums of
    # its squares by k · eps. Off the diagonal, the problem's allowance covers a fetch's error.
    rounding = 4 * k * EPS * (d * (2 + (np.abs(A) ** 2).sum(axis=1).max()) + remainder)
    return A, diagonal.max() + remainder + rounding + matrix.error / problem.scale
