"""Ways to rework a Gram matrix and its border, each with what its rounding costs."""

import numpy as np

from sparsecert.covariance import Matrix, Neighbours
from sparsecert.covariance._deflate import mend_lists
from sparsecert.covariance._matrix import Store
from sparsecert.inputs._checks import EPS

_ROWS_READ = 48  # Tuning: the rows, those that the terms move most, whose lists are made anew.
# Tuning: the steps of inverse iteration, and the shares of their estimate to try to prove.
_INVERSE_STEPS, _SHARES = 24, (0.9, 0.6, 0.2)


class Rescaled(Store):
    """The matrix with entries sᵢsⱼ · baseᵢⱼ + Σ ± ūᵢuⱼ off the diagonal, and ``diagonal`` on it.

    Each of ``terms`` is a sign and its vector u. The caller vouches for ``error``.
    """

    semidefinite = False  # It may be, but nothing here needs to know.

    def __init__(
        self,
        base: Matrix,
        scale: np.ndarray,
        terms: list[tuple[int, np.ndarray]],
        diagonal: np.ndarray,
        dtype: np.dtype,
        error: float,
    ) -> None:
        self._base, self._scale, self._terms, self._error = base, scale, terms, error
        self.diagonal, self.dtype = diagonal, dtype
        self.in_memory, self.spare_bytes = base.in_memory, base.spare_bytes

    def error(self, kept: np.ndarray) -> float:
        return self._error

    def _adjust(self, entries: np.ndarray, index: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Turn the base's entries into this matrix's, by steps that keep a block Hermitian."""
        entries = entries.astype(self.dtype, copy=False)
        step = max(1, 2**15 // len(columns))
        for first in range(0, len(index), step):
            strip, at = entries[first : first + step], index[first : first + step]
            strip *= np.outer(self._scale[at], self._scale[columns])
            for sign, u in self._terms:
                strip += np.outer(sign * u[at].conj(), u[columns])
        return entries

    def rows(self, index: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
        entries = self._base.rows(index, columns)
        columns = np.arange(self._base.size) if columns is None else columns
        entries = self._adjust(entries, index, columns)
        at = np.searchsorted(columns, index).clip(max=len(columns) - 1)
        own = np.flatnonzero(columns[at] == index)
        entries[own, at[own]] = self.diagonal[index[own]]
        return entries

    def block(self, index: np.ndarray) -> np.ndarray:
        entries = self._adjust(self._base.block(index), index, index)
        if self._terms and self.dtype.kind == "c":  # Fused complex products need not commute.
            entries = (entries + entries.T.conj()) / 2
        np.fill_diagonal(entries, self.diagonal[index])
        return entries

    def neighbours(self, kept: np.ndarray, length: int) -> Neighbours:
        lists, scale = self._base.restrict(kept).neighbours(length), self._scale[kept]
        magnitude = lists.magnitude * (scale * scale.max())[:, None] + self._error
        lists = Neighbours(lists.index, magnitude * (1 + 4 * EPS))
        if not self._terms:
            return lists
        moves = np.linalg.norm([u[kept] for _, u in self._terms], axis=0) * (1 + 4 * EPS)
        is_read = np.zeros(len(kept), dtype=bool)
        is_read[np.argsort(-moves, kind="stable")[:_ROWS_READ]] = True
        return mend_lists(self, lists, kept, is_read, moves)


def least_eigenvalue(K: np.ndarray, error: float) -> float:
    """Bound the least eigenvalue of a semidefinite matrix from below.

    The entries of ``K`` are at most 1 and err by ``error``. Inverse iteration gives an estimate
    that is too high, and Cholesky's method proves a share of it.
    """
    from scipy.linalg import cho_factor, cho_solve

    def factorise(shift: float) -> tuple[np.ndarray, bool] | None:
        shifted = K.copy(order="F")
        np.fill_diagonal(shifted, K.diagonal() - shift)
        try:
            return cho_factor(shifted, overwrite_a=True, check_finite=False)
        except np.linalg.LinAlgError:
            return None

    # Proof: a factor is exact for entries that are off by (p + 8) EPS more, and no eigenvalue
    # moves by more than p times an entry's error. Twice that covers the callers' own additions.
    allowance = 2 * len(K) * (error + (len(K) + 8) * EPS)
    if (factor := factorise(allowance)) is None:
        return 0.0
    v = np.cos(np.arange(len(K)) ** 2.0)
    for _ in range(_INVERSE_STEPS):
        v = cho_solve(factor, v / np.linalg.norm(v), check_finite=False)
    margins = (share / float(np.linalg.norm(v)) for share in _SHARES)
    return next((margin for margin in margins if factorise(allowance + margin)), 0.0)


def fewer_targets(border: np.ndarray, n_samples: int) -> tuple[np.ndarray, float]:
    """Rotate the targets so that all but a few vanish. Return those, and a bound on a row's loss.

    A rotation changes no residual, and the border's rank is at most the samples and the variables.
    """
    size, n_targets = border.shape
    rank = min(size, n_samples) + 4  # A few to spare keep the sketch well conditioned.
    if n_targets <= rank:
        return border, 0.0
    sketch = np.random.default_rng(0).standard_normal((size, rank))
    Q = np.linalg.qr(border.T.conj() @ sketch)[0]
    fewer = border @ Q
    # Proof: Q is within ‖QᴴQ − I‖ of orthonormal, and no row of `fewer` is much longer than 1. The
    # last term covers the sums that measure these two.
    left = np.linalg.norm(border - fewer @ Q.T.conj(), axis=1).max()
    skew = np.linalg.norm(Q.T.conj() @ Q - np.eye(rank))
    return fewer, float(2 * (left + skew + 2 * rank * (n_targets + 8) * EPS))
