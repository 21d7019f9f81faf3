"""Mairal, Bach, Ponce and Sapiro's online method (2009), with OMP as its coder.

With C the codes of a batch B, the atoms D minimise ‖B − D C‖² summed over the batches so far. That
sum depends on them only through P = Σ C Cᴴ and Q = Σ B Cᴴ.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from sparsecert.pursuit import omp
from sparsecert.runtime._jit import kernel
from sparsecert.runtime._threads import interruptible

# Tuning: round t scales the old sums by (1 − 1/t) to this power, since worse atoms made them.
_FORGETTING = 4
# Tuning: a residual just above a limit that was set by the noise is mostly noise, and misleads.
_LIMIT_FACTOR = 1.1
_FIRST_ROUGHNESS = 0.7  # Tuning: the first codes explain half of a signal's energy.
_THREADED_WORK = 2**27  # Tuning: fewer products are done before more threads would pay.
_SWEEP_WORK = 5 * 10**7  # Tuning: the products between two looks for Ctrl-C.
# Tuning: an atom is judged once a fair share of the work would have used it this many times.
_FAIR_USES = 8
# Tuning: the cosine of duplicates, and the rounds between two renewals of the atoms.
_DUPLICATE, _RENEWAL_ROUNDS = 0.99, 3
# Tuning: the atoms' singular values lose this power, times the noise's share of the energy.
_FLATTENING = 0.38
_LARGEST_NORM = 1e100  # Tuning: keeps the sums of squares far from overflow and underflow.


class CodingLimits(NamedTuple):
    """Where OMP stops on each signal."""

    n_nonzero: int | None
    max_residual: float | None

    @property
    def while_learning(self) -> float:
        """The limit on the residual that the batches are coded to."""
        return _LIMIT_FACTOR * (self.max_residual or 0.0)

    def usable(self, batch: np.ndarray) -> np.ndarray:
        """Return the positions of the signals that need atoms."""
        return np.flatnonzero(_norms(batch.T) > self.while_learning)


class CodedBatch(NamedTuple):
    """The signals of a batch that needed atoms, and their codes. ``objective`` is a mean on all."""

    signals: np.ndarray
    codes: Any
    objective: float
    noise: float  # The norm that the limit allows each residual, or 0.


class OnlineLearner:
    """The atoms, one a row in double precision, and the sums that they are fitted to.

    The first ``n_rough_rounds`` fit them to codes that stop short of the limits.
    """

    _knows_noise = False  # For pickles from before a residual limit was taken for the noise.

    def __init__(self, start: np.ndarray, n_rough_rounds: int = 0) -> None:
        n = len(start)
        self.atoms = _unit_rows(start)
        self.n_rounds, self._n_rough_rounds = 0, n_rough_rounds
        self._P, self._Q = np.zeros((n, n), self.atoms.dtype), np.zeros_like(self.atoms)
        self._fair_uses, self._knows_noise = np.zeros(n), True

    def code(self, batch: np.ndarray, limits: CodingLimits, n_threads: int) -> CodedBatch:
        """Code the signals of a batch that need atoms, and measure the objective on it."""
        norms, limit = _norms(batch.T), limits.while_learning
        if not 1 / _LARGEST_NORM < norms.max() < _LARGEST_NORM and batch.any():
            peak = np.abs(batch).max()
            raise ValueError(f"The signals' entries reach {peak:.1e}; rescale them towards 1.")
        usable = np.flatnonzero(norms > limit)
        rough = self._roughness * norms[usable]
        order = np.argsort(rough > limit, kind="stable")  # Those with rough codes come last.
        usable, rough, n_full = usable[order], rough[order], np.count_nonzero(rough <= limit)
        signals, codes = batch[:, usable], scipy.sparse.csc_array((len(self.atoms), 0))
        D = self.atoms.T.astype(batch.dtype)
        n_threads = n_threads if signals.size * len(self.atoms) >= _THREADED_WORK else 1
        solve = partial(omp, D, n_nonzero=limits.n_nonzero, n_threads=n_threads)
        if len(usable):
            found = solve(signals, max_residual=limit)
            codes, norms[usable] = found.sparse_coef, found.residual_norm
        total = codes.nnz if limits.n_nonzero is None else norms @ norms
        if n_full < len(usable):
            found = solve(signals[:, n_full:], max_residual=rough[n_full:])
            codes = scipy.sparse.hstack([codes[:, :n_full], found.sparse_coef])
        codes, noise = codes.astype(self.atoms.dtype, copy=False), limits.max_residual or 0.0
        return CodedBatch(signals, codes, total / len(norms), noise * self._knows_noise)

    @property
    def _roughness(self) -> float:
        """The share of a signal's norm that this round's codes may leave unexplained.

        On poor atoms a full code is mostly atoms that patch each other's errors, and fitting to
        such codes settles in a poor optimum. Only its first few atoms say where the signal points.
        """
        left = max(0, self._n_rough_rounds - self.n_rounds)
        return left and _FIRST_ROUGHNESS * (left / self._n_rough_rounds) ** 2

    def learn(self, coded: CodedBatch, is_everything: bool = False) -> None:
        """Take one round: add the batch to the sums, refit each atom, and replace the idle ones.

        A batch that holds every signal makes the old sums obsolete. Greedy codes of noisy signals
        draw the atoms together, so they are spread again, the more the stronger the noise.
        """
        if not coded.codes.nnz:
            return
        self.n_rounds += 1
        kept = 0.0 if is_everything else (1 - 1 / self.n_rounds) ** _FORGETTING
        conjugate = coded.codes.conj()
        self._P = kept * self._P + (conjugate @ coded.codes.T).toarray("C")
        self._Q = kept * self._Q + conjugate @ coded.signals.T
        self._fair_uses = kept * self._fair_uses + coded.codes.nnz / len(self.atoms)
        step = max(1, _SWEEP_WORK // self.atoms.size)
        for first in range(0, len(self.atoms), step):
            _refit(self.atoms, self._P, self._Q, first, min(first + step, len(self.atoms)))
        if self.n_rounds % _RENEWAL_ROUNDS == 1:
            self._renew(coded, judged=is_everything | (self._fair_uses >= _FAIR_USES))
        if coded.noise:
            share = coded.noise**2 / np.mean(_norms(coded.signals.T) ** 2)
            self.atoms = _unit_rows(_flattened(self.atoms, _FLATTENING * share))

    def _renew(self, coded: CodedBatch, judged: np.ndarray) -> None:
        """Replace unused and duplicate atoms; failing those, challenge the weakest.

        An atom is worth the energy of its coefficients that would be lost if the nearest busier
        atom stood in for it. The weakest gives way only to a direction that promises more.
        """
        energy = self._P.diagonal().real / self._fair_uses
        cosines = np.abs(self.atoms @ self.atoms.conj().T)
        rank = np.argsort(np.argsort(energy, kind="stable"))
        nearest = np.where(rank[:, None] < rank, cosines, 0).max(axis=1)
        idle = np.flatnonzero(judged & ((energy == 0) | (nearest > _DUPLICATE)))
        residuals = coded.signals.T - coded.codes.T @ self.atoms
        norms = _norms(residuals)
        worst = np.argsort(-norms)[: np.count_nonzero(norms)]
        if len(idle):
            self._replace(idle[: len(worst)], residuals[worst[: len(idle)]])
        elif len(worst) and self.n_rounds > 1:  # One round says little about an atom's worth.
            worth = np.where(judged, energy * (1 - nearest**2), np.inf)
            n_users = coded.codes.nnz / len(self.atoms)
            direction, gain = _challenger(residuals, worst[0], math.ceil(n_users))
            if gain / n_users > worth.min():
                self._replace(np.array([worth.argmin()]), direction[None])

    def _replace(self, index: np.ndarray, directions: np.ndarray) -> None:
        self.atoms[index] = _unit_rows(directions)
        self._P[index] = self._P[:, index] = self._Q[index] = self._fair_uses[index] = 0


def _flattened(rows: np.ndarray, power: float) -> np.ndarray:
    """Divide each singular value by itself to this power: a step towards a tight frame."""
    if len(rows) < rows.shape[1]:
        return _flattened(rows.T, power).T
    squares, vectors = interruptible(lambda: np.linalg.eigh(rows.conj().T @ rows))
    factors = np.maximum(squares, 1e-3) ** (-power / 2)
    return rows @ ((vectors * factors) @ vectors.conj().T)


def _challenger(residuals: np.ndarray, first: int, n_users: int) -> tuple[np.ndarray, float]:
    """Return a direction that ``n_users`` residuals share with one, and their energy on it."""
    direction = residuals[first]
    for _ in range(3):  # Power steps, each on the residuals that lean on it most.
        along = residuals @ (direction / np.linalg.norm(direction)).conj()
        users = np.argsort(-np.abs(along))[:n_users]
        size = np.linalg.norm(along[users])
        direction = (along[users].conj() / size) @ residuals[users]
    return direction, float(size**2)


@kernel(fastmath={"contract"})
def _refit(atoms: np.ndarray, P: np.ndarray, Q: np.ndarray, first: int, last: int) -> None:
    """Give each atom in turn its best direction, d_j ← Q_j − Σ_{i≠j} P_ji d_i, normalised."""
    n, m = atoms.shape
    best = np.empty(m, atoms.dtype)
    for j in range(first, last):
        energy = P[j, j].real
        if energy < 1e-300:
            continue
        for t in range(m):
            best[t] = Q[j, t]
        for i in range(n):
            if i != j and P[j, i] != 0:
                weight, other = P[j, i], atoms[i]
                for t in range(m):
                    best[t] -= weight * other[t]
        square = 0.0
        for t in range(m):
            best[t] *= 1 / energy  # Its length is then near 1, whatever the signals' scale.
            square += (best[t] * best[t].conjugate()).real
        if square > 0:
            for t in range(m):
                atoms[j, t] = best[t] * (1 / np.sqrt(square))


def _norms(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.result_type(rows, np.float64), copy=False)
    return np.sqrt(np.einsum("ij,ij->i", rows.conj(), rows).real)


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    """Return non-zero rows at unit norm, in double precision and C order."""
    return np.ascontiguousarray(rows / _norms(rows)[:, None])
