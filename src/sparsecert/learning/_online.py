"""Mairal, Bach, Ponce and Sapiro's online method (2009), with greedy coders.

With C the codes of a batch B, the atoms D minimise ‖B − D C‖² summed over the batches so far. That
sum depends on them only through P = Σ C Cᴴ and Q = Σ B Cᴴ.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sparsecert.learning._stagewise import stagewise_codes
from sparsecert.pursuit._omp import omp
from sparsecert.runtime._jit import kernel

# Tuning: round t scales the old sums by (1 − 1/t) to this power, since worse atoms made them.
_FORGETTING = 4
# Tuning: a residual just above a limit that was set by the noise is mostly noise, and misleads OMP.
_LIMIT_FACTOR = 1.1
# Tuning: a limit above this share of the median norm marks noisy signals; then OMP codes only about
# so many of a batch, to measure the objective.
_NOISY, _SCORED = 0.2, 512
_FIRST_ROUGHNESS = 0.7  # Tuning: the first codes explain half of a signal's energy.
_THREADED_WORK = 2**27  # Tuning: fewer products are done before more threads would pay.
# Tuning: an atom is judged once a fair share of the work would have used it this many times.
_FAIR_USES = 8
# Tuning: the cosine of duplicates, and the rounds between two renewals of the atoms.
_DUPLICATE, _RENEWAL_ROUNDS = 0.99, 3
_LARGEST_NORM = 1e100  # Tuning: keeps the sums of squares far from overflow and underflow.


class CodedBatch(NamedTuple):
    """Signals as rows, their codes as sparse columns, and the objective on their batch."""

    signals: np.ndarray
    codes: Any
    objective: float


class OnlineLearner:
    """The atoms, one a row in double precision, and the sums that they are fitted to.

    The first ``n_rough_rounds`` fit them to OMP's codes that stop short of the limits. On poor
    atoms a full code is mostly atoms that patch each other's errors, and fitting to such codes
    settles in a poor optimum. Only its first few atoms say where the signal points.
    """

    def __init__(self, start: np.ndarray, n_rough_rounds: int = 0) -> None:
        n = len(start)
        self.atoms = _unit_rows(start)
        self.n_rounds, self._n_rough_rounds = 0, n_rough_rounds
        self._P, self._Q = np.zeros((n, n), self.atoms.dtype), np.zeros_like(self.atoms)
        self._fair_uses = np.zeros(n)

    def code(self, batch: np.ndarray, k: int | None, limit: float, n_threads: int) -> CodedBatch:
        """Code a batch on at most k atoms each, down to a residual norm of about ``limit``."""
        norms = row_norms(batch.T)
        if not 1 / _LARGEST_NORM < norms.max() < _LARGEST_NORM and batch.any():
            peak = np.abs(batch).max()
            raise ValueError(f"The signals' entries reach {peak:.1e}; rescale them towards 1.")
        usable = norms > limit
        is_noisy = not usable.any() or limit > _NOISY * np.median(norms[usable])
        scored = batch[:, :: max(1, batch.shape[1] // _SCORED)] if is_noisy else batch
        n_threads = n_threads if scored.size * len(self.atoms) >= _THREADED_WORK else 1
        solve = partial(omp, self.atoms.T.astype(batch.dtype), n_nonzero=k, n_threads=n_threads)
        found = solve(scored, max_residual=_LIMIT_FACTOR * limit)
        objective = float(np.mean(found.residual_norm**2 if k else found.n_selected))
        signals, codes = batch.T, found.sparse_coef
        if is_noisy:
            signals = signals[usable]
            codes = stagewise_codes(self.atoms, signals, norms[usable], k, limit)
        elif (left := self._n_rough_rounds - self.n_rounds) > 0:
            rough = _FIRST_ROUGHNESS * (left / self._n_rough_rounds) ** 2 * norms
            codes = solve(batch, max_residual=rough.clip(_LIMIT_FACTOR * limit)).sparse_coef
        return CodedBatch(signals, codes.astype(self.atoms.dtype, copy=False), objective)

    def learn(self, coded: CodedBatch, is_everything: bool = False) -> None:
        """Take one round: add the batch to the sums, refit each atom, and replace the idle ones.

        A batch that holds every signal makes the old sums obsolete.
        """
        if not coded.codes.nnz:
            return
        self.n_rounds += 1
        kept = 0.0 if is_everything else (1 - 1 / self.n_rounds) ** _FORGETTING
        codes, signals = coded.codes, np.ascontiguousarray(coded.signals, self.atoms.dtype)
        self._P *= kept
        self._Q *= kept
        arrays = codes.data, codes.indices.astype(np.intp), codes.indptr.astype(np.intp)
        _add_products(self._P, self._Q, signals, arrays)
        self._fair_uses = kept * self._fair_uses + codes.nnz / len(self.atoms)
        self._refit()
        if self.n_rounds % _RENEWAL_ROUNDS == 1:
            self._renew(coded, judged=is_everything | (self._fair_uses >= _FAIR_USES))

    def _refit(self) -> None:
        """Give each atom in turn its best direction, d_j ← Q_j − Σ_{i≠j} P_ji d_i, normalised."""
        energy = self._P.diagonal().real.clip(1e-300)[:, None]
        weights, targets = self._P / energy, self._Q / energy  # Near 1, at any scale of signals.
        np.fill_diagonal(weights, 0)
        for atom, weight, best in zip(self.atoms, weights, targets, strict=True):
            best -= weight.dot(self.atoms)
            if square := np.vdot(best, best).real:
                np.multiply(best, 1 / math.sqrt(square), out=atom)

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
        residuals = coded.signals - coded.codes.T @ self.atoms
        norms = row_norms(residuals)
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
def _add_products(P: np.ndarray, Q: np.ndarray, signals: np.ndarray, codes: Any) -> None:
    """Add a batch to the sums. Its codes are the three arrays of a CSC matrix."""
    values, chosen, starts = codes
    for s in range(len(signals)):
        for a in range(starts[s], starts[s + 1]):
            weight, j = values[a].conjugate(), chosen[a]
            for b in range(starts[s], starts[s + 1]):
                P[j, chosen[b]] += weight * values[b]
            for t in range(signals.shape[1]):
                Q[j, t] += weight * signals[s, t]


def row_norms(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.result_type(rows, np.float64), copy=False)
    return np.sqrt(np.einsum("ij,ij->i", rows.conj(), rows).real)


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    """Return non-zero rows at unit norm, in double precision and C order."""
    return np.ascontiguousarray(rows / row_norms(rows)[:, None])
