"""Deflation, as a correction of low rank that is subtracted from whatever is fetched.

With the components so far as the rows of U, the deflated matrix is BᵀMB for some B = I − UᵀZ. That
is M − ZᵀW − WᵀZ, with W = UM − (UMUᵀ)Z / 2. Every step starts again from the rows UM, so errors do
not compound from one component to the next.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from sparsecert.covariance import _keys
from sparsecert.covariance._correction import Correction
from sparsecert.covariance._dense import Dense
from sparsecert.covariance._matrix import Matrix, Store
from sparsecert.covariance._neighbours import Neighbours
from sparsecert.covariance._tiled import Tiled
from sparsecert.covariance.passes._plan import BATCH_ROWS
from sparsecert.covariance.passes._samples import split
from sparsecert.inputs._checks import EPS

# Tuning: a Schur step may loosen the lists by this share of their usual last entry. The rows that
# would loosen them more are read again, unless they are so many that a new pass costs less.
_LOOSENING = 0.25
_MOST_READ_AGAIN = 1 / 32
_UNDERFLOW = 1e-300  # Proof: it exceeds what the sums here can lose to underflow.


class _Earlier(NamedTuple):
    """The whole matrix after ``n_steps``: its diagonal, rounded up, and lists of ``length``."""

    n_steps: int
    diagonal: np.ndarray
    length: int = 0
    lists: Neighbours | None = None


class Steps(NamedTuple):
    """The components U that have been taken out of ``base``, their ``images`` UM, and their Z."""

    base: Matrix
    U: np.ndarray
    images: np.ndarray
    Z: np.ndarray
    earlier: _Earlier | None = None

    @property
    def sizes(self) -> np.ndarray:
        """The 1-norm of each component."""
        return np.abs(self.U).sum(axis=1)

    @property
    def column_norm(self) -> float:
        """A bound on the 1-norm of a column of B, whose square multiplies an entry's error."""
        return 1 + float((self.sizes @ np.abs(self.Z)).max())

    @property
    def rounding(self) -> float:
        """The error in M's entries that stands for the arithmetic here."""
        return self._rounding_in(np.arange(self.base.size))

    def _rounding_in(self, rows: np.ndarray) -> float:
        """UM and UMUᵀ each sum over a support, and W and an entry each over the steps."""
        base, most = self.base, int(np.count_nonzero(self.U, axis=1).max())
        largest = float(np.abs(base.diagonal[rows]).max()) + base.restrict(rows).error
        if not base.semidefinite:
            largest = max(largest, float(base.neighbours(1).magnitude[rows].max()))
        return (2 * most + 3 * len(self.U) + 8) * EPS * largest

    @property
    def error_shares(self) -> np.ndarray:
        """Powers of two w ≤ 1: an entry between supports s and t has wₛwₜ of the largest error.

        Proof: an entry, and its error, are each within a product of one number for its row and one
        for its column. That does not hold for the errors of a matrix that is deflated already.
        """
        base, supports = self.base, [np.flatnonzero(u) for u in self.U]
        if base.is_deflated:
            return np.ones(len(supports))
        own = np.array([base.restrict(at).error + self._rounding_in(at) for at in supports])
        shares = (own + _UNDERFLOW) / (base.error + self.rounding + _UNDERFLOW)
        return np.exp2(np.ceil(np.log2(shares.clip(_UNDERFLOW, 1)) / 2))


class Deflated(Store):
    """The matrix that ``steps`` leave, with every entry within ``error``."""

    is_deflated = True

    def __init__(self, steps: Steps, error: float) -> None:
        base, U, images, Z, _ = self.steps = steps
        self._less = Correction(Z, images - (images @ U.T) @ Z / 2, error)
        self.diagonal = base.diagonal - 2 * np.einsum("sj,sj->j", Z, self._less.W)
        self.dtype = base.dtype
        self.semidefinite, self.rank = base.semidefinite, base.rank
        self.in_memory = base.in_memory
        self.spare_bytes = max(base.spare_bytes - 8 * U.nbytes, base.spare_bytes / 2)

    def error(self, kept: np.ndarray) -> float:
        return self._less.error

    def rows(self, index: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
        entries = self.steps.base.rows(index, columns)
        entries -= self._less.between(index, slice(None) if columns is None else columns)
        return entries

    def block(self, index: np.ndarray) -> np.ndarray:
        half = self._less.Z[:, index].T @ self._less.W[:, index]
        return self.steps.base.block(index) - (half + half.T)

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        Z, W, _ = self._less
        return self.steps.base.multiply(vectors) - Z.T @ (W @ vectors) - W.T @ (Z @ vectors)

    def neighbours(self, kept: np.ndarray, length: int) -> Neighbours:
        base, earlier = self.steps.base, self.steps.earlier
        if earlier is None or earlier.lists is None or earlier.length < length:
            earlier = _Earlier(0, base.diagonal + base.error)
            old = base.restrict(kept).neighbours(length)
        elif len(kept) < base.size:
            old = earlier.lists.take(kept).renumbered(kept, base.size, length)
        else:
            old = earlier.lists
        lists, is_tight = self._update(old, earlier, kept, length)
        if is_tight and len(kept) == base.size:
            now = _Earlier(len(self.steps.U), self.diagonal + self._less.error, length, lists)
            self.steps = self.steps._replace(earlier=now)
        return lists

    @abstractmethod
    def _update(
        self, old: Neighbours, earlier: _Earlier, kept: np.ndarray, length: int
    ) -> tuple[Neighbours, bool]:
        """Return this matrix's lists given ``earlier``'s, and whether later steps may use them."""


def mend_lists(
    store: Store, old: Neighbours, kept: np.ndarray, is_read: np.ndarray, movement: np.ndarray
) -> Neighbours:
    """Read some rows again. Any other entry (i, j) has moved by at most movementᵢ · movementⱼ."""
    size, length = old.index.shape
    mask, again = _keys.index_mask(size), np.flatnonzero(is_read)
    moved = (old.magnitude + movement[:, None] * movement[old.index]) * (1 + 4 * EPS)
    keys = _keys.pack(moved, np.maximum(old.index, 0), mask)
    keys[np.append(is_read, True)[old.index]] = _keys.EMPTY  # Index -1 reads the last entry.
    own = np.empty((len(again), length), np.int64)
    for part in split(len(again), BATCH_ROWS):
        at = again[part]
        fresh = _keys.ceilings(store.rows(kept[at], kept), store.error(kept))
        keys[:] = _keys.largest(np.hstack([keys, _keys.pack(fresh.T.copy(), at, mask)]), length)
        own[part] = _keys.of_rows(fresh, 0.0, at, length)
    keys[again] = own

    # What the list of a row that was not read left out is still there.
    floor = (old.unlisted + movement * movement[~is_read].max(initial=0)) * (1 + 4 * EPS)
    new = _keys.unpack(keys, mask)
    np.maximum(new.magnitude, np.where(is_read, 0.0, floor)[:, None], out=new.magnitude)
    return new


class Projected(Deflated):
    """Only the rows and columns where some component is not zero differ from the base's."""

    def error(self, kept: np.ndarray) -> float:
        is_changed = self.steps.U[:, kept].any()
        return self._less.error if is_changed else self.steps.base.restrict(kept).error

    def _update(
        self, old: Neighbours, earlier: _Earlier, kept: np.ndarray, length: int
    ) -> tuple[Neighbours, bool]:
        is_changed = np.abs(self.steps.U[earlier.n_steps :, kept]).sum(axis=0) > 0
        return mend_lists(self, old, kept, is_changed, np.zeros(len(kept))), True


class Regressed(Deflated):
    """Every entry differs from the base's, but each step subtracts a semidefinite matrix.

    So entry (i, j) moves by at most the root of what variables i and j have lost in variance.
    """

    def _update(
        self, old: Neighbours, earlier: _Earlier, kept: np.ndarray, length: int
    ) -> tuple[Neighbours, bool]:
        base, store = self.steps.base, self.steps.base.store
        lost = (earlier.diagonal - self.diagonal)[kept] + 2 * self._less.error
        is_read = lost > _LOOSENING * np.median(old.unlisted)
        if is_read.mean() > _MOST_READ_AGAIN and isinstance(store, Dense | Tiled):
            less = self._less.placed(base.kept, len(store.diagonal))
            return store.neighbours(base.kept[kept], length, less), True
        return mend_lists(self, old, kept, is_read, np.sqrt(lost)), False


def _one_more(matrix: Matrix, loadings: np.ndarray, kind: type[Deflated] | None) -> Steps:
    """Return the steps of a ``kind`` that led to ``matrix`` and one more, but for its Z."""
    assert not matrix.negative
    if kind and isinstance(matrix.store, kind) and matrix.is_whole:
        steps = matrix.store.steps
    else:
        nothing = np.empty((0, matrix.size))
        steps = Steps(matrix, nothing, nothing, nothing)
    support = np.flatnonzero(loadings)
    batches = (support[part] for part in split(len(support), BATCH_ROWS))
    image = sum(loadings[at] @ steps.base.rows(at) for at in batches)
    return steps._replace(U=np.vstack([steps.U, loadings]), images=np.vstack([steps.images, image]))


def project_out(matrix: Matrix, loadings: np.ndarray) -> Matrix:
    """Return (I − uuᵀ) M (I − uuᵀ) for a real matrix and a sparse unit vector u, ``loadings``."""
    steps = _one_more(matrix, loadings, Projected)
    Z = steps.Z - np.outer(steps.Z @ loadings, loadings)
    steps = steps._replace(Z=np.vstack([Z, loadings]))
    norm = steps.column_norm
    growth = norm**2
    if isinstance(steps.base.store, Dense):
        # An entry has the same error in every fetch, so B acts on the errors too. It is a
        # contraction that mixes only the changed variables.
        growth = min(growth, 1.000001 * np.count_nonzero(steps.U.any(axis=0)))
    # Each step rounds the earlier rows of Z, which are no longer than 1 and are never lengthened.
    drift = 1.5 * float(steps.sizes @ np.arange(len(steps.U))[::-1])
    rounding = steps.rounding * norm * (norm + drift)
    return Matrix(Projected(steps, growth * steps.base.error + rounding))


def regress_out(matrix: Matrix, loadings: np.ndarray) -> Matrix:
    """Return the Schur complement M − MuuᵀM / uᵀMu, or M unless uᵀMu is clearly above rounding.

    That is the covariance left after regression on the score (Mackey 2008), and Z = (UMUᵀ)⁻¹UM
    holds the coefficients. Any other Z adds rᵀ(UMUᵀ)⁻¹r, where r = UM − (UMUᵀ)Z.
    """
    steps = _one_more(matrix, loadings, Regressed)
    result = _regressed(steps)
    if result is None and len(steps.U) > 1:
        # An earlier score may be the ill-conditioned one, so take this step on its own.
        result = _regressed(_one_more(matrix, loadings, None))
    return matrix if result is None else result


def _regressed(steps: Steps) -> Matrix | None:
    """Return what regression on all the scores leaves, unless they depend within rounding.

    Each score is rescaled by its own error, so that a huge variable does not hide the small ones.
    """
    shares = steps.error_shares[:, None]
    images = steps.images / shares
    of_scores = images @ steps.U.T / shares.T
    of_scores = (of_scores + of_scores.T) / 2
    each, length = steps.base.error + steps.rounding, float(np.linalg.norm(steps.sizes))
    least = float(np.linalg.eigvalsh(of_scores)[0])
    if least <= 2 * each * length**2:
        return None
    coefficients = np.linalg.solve(of_scores, images)
    steps = steps._replace(Z=coefficients / shares)
    norm = steps.column_norm
    residual = float(np.abs(images - of_scores @ coefficients).sum(axis=0).max())
    residual += each * length * norm
    return Matrix(Regressed(steps, each * norm**2 + residual / (least / 2) * residual))
