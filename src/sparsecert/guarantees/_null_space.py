"""The null space property: no null vector has half of its ℓ1 norm on k entries.

γ_k is the largest such share. Iterations in single precision look for a witness on each side of it,
and each witness is then judged in double precision, with an allowance for rounding.
"""

import math
from functools import cached_property

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.guarantees._sensing import Sensing, precision, take_columns
from sparsecert.inputs._checks import EPS
from sparsecert.runtime._threads import interruptible, workers

# Tuning: the weight of ‖row‖∞ in its proximal map, the rows of one task, and the least singular
# value that is used, as a share of the largest.
_STEP, _STRIP, _LEAST_SINGULAR = 3.0, 128, 1e-9
_FEWEST_STEPS, _MOST_STEPS = 10, 5000  # Tuning: between two bounds, and in all.
# Tuning: the steps towards a null vector, and the length of each start's, over its mean entry.
_VECTOR_STEPS, _SHRINK = 120, np.geomspace(0.3, 1.2, 16, dtype=np.float32)[:, None]
_SMALL = 256  # Tuning: with so few columns, a proof is tried even if it looks out of reach.
_SVD_RATE = 1e9  # Tuning: an SVD takes about m²n / this many seconds.


class NullSpace:
    """Brackets γ_k, for the columns as basis pursuit weighs them.

    ``lower`` and ``upper`` hold the bounds at index k. ``vector`` is the null vector of A that
    refutes the smallest k, if any does, and ``support`` its largest entries. ``limit`` is the
    argument that cut the work short, if one did.
    """

    def __init__(self, sensing: Sensing) -> None:
        self._sensing = sensing
        self.lower, self.upper = np.zeros(sensing.n + 1), np.r_[0.0, np.ones(sensing.n)]
        self.vector: np.ndarray | None = None
        self.support, self.limit = np.arange(0), ""
        self._factors: _Factors | None = None

    @property
    def proved_k(self) -> int:
        """The largest k with γ_k < 1/2 proved."""
        return int(np.flatnonzero(self.upper < 0.5)[-1])

    @property
    def refuted_k(self) -> int | None:
        """The smallest k with γ_k ≥ 1/2 proved."""
        return int(np.argmax(self.lower >= 0.5)) or None

    def note_implied(self, k: int) -> None:
        """Record that another condition for basis pursuit holds at k, with room for rounding."""
        self.upper[: k + 1] = np.minimum(self.upper[: k + 1], math.nextafter(0.5, 0))

    def refute_by_dependence(self, k: int) -> bool:
        """Look for 2k columns that are plainly dependent, and return whether there are some.

        The larger half of their null vector has half of its norm.
        """
        sensing = self._sensing
        columns = sensing.zero_columns[:1] if len(sensing.zero_columns) else sensing.parallel_pair
        if columns is None and sensing.m >= min(2 * k, sensing.n):
            return False
        columns = np.arange(sensing.m + 1) if columns is None else columns
        values = take_columns(sensing.A, columns)
        norms = np.linalg.norm(values, axis=0)
        norms[norms == 0] = 1.0
        is_wide = len(columns) > sensing.m
        basis = interruptible(lambda: np.linalg.svd(values / norms, full_matrices=is_wide)[2])
        vector, bounds = np.zeros(sensing.n, values.dtype), np.zeros(sensing.n + 1)
        vector[columns], bounds[(len(columns) + 1) // 2 :] = basis[-1].conj() / norms, 0.5
        weighed = np.zeros(sensing.n)
        weighed[columns] = np.abs(vector[columns]) * (norms if sensing.normalize else 1)
        self._offer(vector, weighed, bounds)
        return True

    def _offer(self, vector: np.ndarray, magnitudes: np.ndarray, bounds: np.ndarray) -> None:
        before, self.lower = self.refuted_k, np.maximum(self.lower, bounds)
        if self.refuted_k != before:
            self.vector, self.support = vector, np.sort(np.argsort(-magnitudes)[: self.refuted_k])

    def _prepare(self, budget: Budget) -> "_Factors | None":
        """Factorise the matrix, unless a limit forbids it."""
        m, n = self._sensing.m, self._sensing.n
        self.limit = budget.stop or ""
        if self._factors is None and not self.limit:
            n_bytes = self._sensing.gram.dtype.itemsize * (n * n / 2 + 7 * m * n)
            n_bytes += 64 * budget.n_threads * min(n, _STRIP) * n
            if n_bytes > self._sensing.gram.spare_bytes:
                self.limit = "memory_limit"
            elif m * n * min(m, n) > _SVD_RATE * budget.seconds_left:
                self.limit = "time_limit"
            else:
                self._factors = interruptible(lambda: _Factors(self._sensing))
        return None if self.limit else self._factors

    def prove(self, k: int, budget: Budget, *, climb: bool = False) -> None:
        """Lower the bounds until k is proved, or that stalls. To ``climb`` is to go on to k + 1."""
        factors = self._prepare(budget)
        if factors is None or (self._sensing.n > _SMALL and factors.is_out_of_reach(k)):
            return
        history = [np.full_like(self.upper, np.inf)] * 2
        while factors.n_steps < _MOST_STEPS and not budget.stop:
            factors.iterate(max(_FEWEST_STEPS, factors.n_steps // 2), budget)
            self.upper = np.minimum(self.upper, bounds := factors.upper_bounds())
            history.append(np.minimum(history[-1], bounds))
            self._sensing.on_step()
            k = max(k, self.proved_k + climb)
            if k > self._sensing.n or self.upper[k] < 0.5:
                return
            if history[-1][k] - 0.5 > 2 * (history[-3][k] - history[-1][k]) and not budget.stop:
                return
        self.limit = budget.stop or ""

    def refute(self, k: int | None, budget: Budget) -> None:
        """Look for a null vector that refutes k, or by default as small a k as it can."""
        limit, factors = self.limit, self._prepare(budget)
        self.limit = limit or self.limit
        if factors is None or not factors.least_singular > 0:
            return
        for z in factors.concentrated_vectors(k, budget):
            self._offer(z / factors.norms, np.abs(z), factors.lower_bounds(z))


class _Factors:
    """B = USVᴴ for the columns as weighed, and the state of the iteration for a proof.

    For any Y and R = I − YB, a null vector has z = Rz. So γ_k is at most the largest sum of k
    magnitudes in a column of R (Juditsky and Nemirovski, 2011).
    """

    def __init__(self, sensing: Sensing) -> None:
        B = take_columns(sensing.A, np.arange(n := sensing.n))
        self.norms = np.linalg.norm(B, axis=0) if sensing.normalize else np.abs(B).max()
        self._B = B = B[B.any(axis=1)] / self.norms
        # Proof: normalising, a product with B, and the SVD each err by less than a third of this.
        self._error = 8 * (sensing.m + n + 8) * EPS
        self._own_error = precision(sensing.A)
        U, S, rows = np.linalg.svd(B, full_matrices=False)
        rank = np.count_nonzero(S / S[0] > _LEAST_SINGULAR)
        self._rows, self._inverse = rows[:rank], (U[:, :rank] / S[:rank]).conj().T
        self._size = float(np.linalg.norm(S))
        self.least_singular = S[-1] - self._error * self._size if rank == len(B) < n else 0.0
        self._single = self._rows.astype(np.complex64 if B.dtype.kind == "c" else np.float32)
        self._adjoint = self._single.conj().T.copy()
        # Row i of R is e_i less its coefficients times Vᴴ.
        self._coefficients, self._state = self._adjoint.copy(), np.zeros((n, n), self._single.dtype)
        self._strips = [np.arange(first, min(n, first + _STRIP)) for first in range(0, n, _STRIP)]
        self.n_steps = 0

    def _projector(self, index: np.ndarray) -> np.ndarray:
        """Return some rows of the projector on the null space."""
        rows = -self._adjoint[index] @ self._single
        rows[np.arange(len(index)), index] += 1
        return rows

    @cached_property
    def _peaks(self) -> np.ndarray:
        """For each i, the share of entry i in the ℓ1 norm of the null vector nearest to e_i."""
        sums = np.concatenate([np.abs(self._projector(at)).sum(axis=1) for at in self._strips])
        return (1 - np.linalg.norm(self._adjoint, axis=1) ** 2) / np.maximum(sums, 1e-3)

    def is_out_of_reach(self, k: int) -> bool:
        """Whether k rows of R must each have entries of 1/2k, since no row can beat its peak."""
        return bool(k * np.sort(self._peaks)[-k] >= 0.5)

    def iterate(self, n_steps: int, budget: Budget) -> None:
        """Take Douglas-Rachford steps towards the least largest entry in each row of R."""

        def work_on(index: np.ndarray) -> None:
            state, cut = self._state[index], np.zeros((len(index), 1), np.float32)
            for step in range(n_steps):
                if budget.stop:
                    break
                self._coefficients[index] = self._adjoint[index] - state @ self._adjoint
                R = -self._coefficients[index] @ self._single
                R[np.arange(len(index)), index] += 1
                size = np.abs(reflected := 2 * R - state)
                # Newton's method finds the cut above which the magnitudes add up to the weight.
                for _ in range(2 if step else 8):
                    excess = np.maximum(size, cut).sum(axis=1, keepdims=True) - cut * size.shape[1]
                    count = np.maximum((size > cut).sum(axis=1, keepdims=True, dtype=np.float32), 1)
                    cut = np.maximum(cut + (excess - _STEP) / count, 1e-20)
                state += reflected * (cut / np.maximum(size, cut)) - R
            self._state[index] = state

        with workers(min(budget.n_threads, len(self._strips))) as pool:
            list(pool.map(work_on, self._strips))
        self.n_steps += n_steps

    def upper_bounds(self) -> np.ndarray:
        """Return a bound on every γ_k from the present Y."""
        Y, n = self._coefficients @ self._inverse, len(self._state)
        sums = np.zeros(n)
        for index in self._strips:
            columns = self._B[:, index].T @ Y.T
            columns[np.arange(len(index)), index] -= 1
            sums = np.maximum(sums, np.sort(np.abs(columns))[:, ::-1].cumsum(axis=1).max(axis=0))
        # Proof: by Cauchy-Schwarz, entry (i, j) of R errs by at most this share of ‖y_i‖‖b_j‖.
        lengths = np.linalg.norm(Y, axis=1).max() * np.linalg.norm(self._B, axis=0).max()
        allowance = (self._error + self._own_error) * lengths * np.arange(1, n + 1)
        return np.r_[0.0, sums * (1 + self._error) + allowance]

    def concentrated_vectors(self, k: int | None, budget: Budget) -> np.ndarray:
        """Return null vectors, as rows, whose k largest entries have been made to stand out.

        Douglas-Rachford steps shrink all the other entries. Without k, it is one less than the
        fewest entries that have held half of a vector's norm.
        """
        state = self._projector(np.resize(np.argsort(-self._peaks), len(_SHRINK))).conj()
        n, fewest, best, best_share = state.shape[1], math.inf, state, 0.0
        for _ in range(_VECTOR_STEPS):
            Z = state - state @ self._adjoint.conj() @ self._single.conj()
            total = np.maximum(np.abs(Z).mean(axis=1, keepdims=True), 1e-20)
            Z, state = Z / total, state / total
            shares = np.sort(np.abs(Z))[:, ::-1].cumsum(axis=1).max(axis=0) / n
            count = 1 + int(np.count_nonzero(shares < 0.5001))
            if (count < fewest) if k is None else (shares[k - 1] > best_share):
                best, fewest, best_share = Z, count, shares[(k or 1) - 1]
            if fewest <= (k or 1) or budget.stop:
                break
            size = np.abs(reflected := 2 * Z - state)
            is_large = size >= np.sort(size)[:, [-(k or int(fewest) - 1)]]
            state += reflected * np.where(is_large, 1, 1 - _SHRINK / np.maximum(size, _SHRINK)) - Z
        return best - best @ self._rows.T @ self._rows.conj()

    def lower_bounds(self, z: np.ndarray) -> np.ndarray:
        """Return a bound on every γ_k from the null vector nearest to z. B has full row rank."""
        # Proof: that vector is within ‖Bz‖ / σ_min of z, and within √n times that in the ℓ1 norm.
        misfit = np.linalg.norm(self._B @ z) + self._error * self._size * np.linalg.norm(z)
        distance = math.sqrt(len(z)) * misfit / self.least_singular
        sums = np.sort(np.abs(z))[::-1].cumsum()
        return np.r_[0.0, (sums - distance) / (sums[-1] + distance + 1e-300) * (1 - self._error)]
