"""Deflation, as a correction of low rank that is subtracted from whatever is fetched.

With the components so far as the rows of U, the deflated matrix is BᵀMB for some B = I − UᵀZ. That
is M − ZᵀW − WᵀZ, with W = UM − (UMUᵀ)Z / 2. Every step starts again from the rows UM, so errors do
not compound from one component to the next.
"""

from typing import NamedTuple

import numpy as np

from sparsecert.covariance import _lists
from sparsecert.covariance._dense import Dense
from sparsecert.covariance._lists import Neighbours
from sparsecert.covariance._matrix import Correction, Matrix, Store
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
    length: int
    lists: Neighbours


class Steps(NamedTuple):
    """The components U that have been taken out of ``base``, their ``images`` UM, and their Z."""

    base: Matrix
    is_schur: bool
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

    def rounding(self, rows: np.ndarray) -> float:
        """Return the error in M's entries among ``rows`` that stands for the arithmetic here.

        UM and UMUᵀ each sum over a support, and W and an entry each over the steps.
        """
        base, most = self.base, int(np.count_nonzero(self.U, axis=1).max())
        largest = float(np.abs(base.diagonal[rows]).max()) + base.restrict(rows).error
        if not base.semidefinite:
            largest = max(largest, float(base.neighbours(1).magnitude[rows].max()))
        return (2 * most + 3 * len(self.U) + 8) * EPS * largest


class Deflated(Store):
    """The matrix that ``steps`` leave, with every entry within ``error``."""

    is_deflated = True

    def __init__(self, steps: Steps, error: float) -> None:
        base, _, U, images, Z, _ = self.steps = steps
        W = images - (images @ U.T) @ Z / 2
        self._left, self._right, self._error = np.vstack([Z, W]), np.vstack([W, Z]), error
        self.diagonal = base.diagonal - 2 * np.einsum("sj,sj->j", Z, W)
        self.dtype, self.in_memory = base.dtype, base.in_memory
        self.semidefinite, self.rank = base.semidefinite, base.rank
        self.spare_bytes = max(base.spare_bytes - 8 * U.nbytes, base.spare_bytes / 2)

    def error(self, kept: np.ndarray) -> float:
        is_changed = self.steps.is_schur or self.steps.U[:, kept].any()
        return self._error if is_changed else self.steps.base.restrict(kept).error

    def rows(self, index: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
        entries = self.steps.base.rows(index, columns)
        right = self._right if columns is None else self._right[:, columns]
        entries -= self._left[:, index].T @ right
        return entries

    def block(self, index: np.ndarray) -> np.ndarray:
        Z, W = np.vsplit(self._left[:, index], 2)
        half = Z.T @ W
        return self.steps.base.block(index) - (half + half.T)

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        return self.steps.base.multiply(vectors) - self._left.T @ (self._right @ vectors)

    def neighbours(self, kept: np.ndarray, length: int) -> Neighbours:
        """Mend the lists of the base, or the last ones that were not loosened.

        A projection changes only the rows and columns of its support. A Schur step subtracts a
        semidefinite matrix, so entry (i, j) moves by at most the root of what variables i and j
        have lost in variance.
        """
        base, is_schur, U, _, _, earlier = self.steps
        if earlier is None or earlier.length < length:
            n_steps, before = 0, base.diagonal + base.error
            old = base.restrict(kept).neighbours(length)
        else:
            n_steps, before = earlier.n_steps, earlier.diagonal
            old = earlier.lists.take(kept).renumbered(kept, base.size, length)
        if not is_schur:
            is_read = np.count_nonzero(U[n_steps:, kept], axis=0) > 0
            lists = mend_lists(self, old, kept, is_read, np.zeros(len(kept)))
        else:
            lost = (before - self.diagonal)[kept] + 2 * self._error
            is_read = lost > _LOOSENING * np.median(old.unlisted)
            if is_read.mean() <= _MOST_READ_AGAIN or not isinstance(base.store, Dense | Tiled):
                return mend_lists(self, old, kept, is_read, np.sqrt(lost))
            left, right = np.zeros((2, len(self._left), len(base.store.diagonal)))
            left[:, base.kept], right[:, base.kept] = self._left, self._right
            less = Correction(left, right, self._error)
            lists = base.store.neighbours(base.kept[kept], length, less)
        if len(kept) == base.size:
            now = _Earlier(len(U), self.diagonal + self._error, length, lists)
            self.steps = self.steps._replace(earlier=now)
        return lists


def mend_lists(
    store: Store, old: Neighbours, kept: np.ndarray, is_read: np.ndarray, movement: np.ndarray
) -> Neighbours:
    """Read some rows again. Any other entry (i, j) has moved by at most movementᵢ · movementⱼ."""
    size, length = old.index.shape
    mask, again = _lists.index_mask(size), np.flatnonzero(is_read)
    moved = (old.magnitude + movement[:, None] * movement[old.index]) * (1 + 4 * EPS)
    keys = _lists.pack(moved, np.maximum(old.index, 0), mask)
    keys[np.append(is_read, True)[old.index]] = _lists.EMPTY  # Index -1 reads the last entry.
    own = np.empty((len(again), length), np.int64)
    for part in split(len(again), BATCH_ROWS):
        at = again[part]
        fresh = _lists.ceilings(store.rows(kept[at], kept), store.error(kept))
        keys[:] = _lists.largest(np.hstack([keys, _lists.pack(fresh.T.copy(), at, mask)]), length)
        own[part] = _lists.of_rows(fresh, 0.0, at, length)
    keys[again] = own

    # What the list of a row that was not read left out is still there.
    floor = (old.unlisted + movement * movement[~is_read].max(initial=0)) * (1 + 4 * EPS)
    new = _lists.unpack(keys, mask)
    np.maximum(new.magnitude, np.where(is_read, 0.0, floor)[:, None], out=new.magnitude)
    return new


def _one_more(matrix: Matrix, loadings: np.ndarray, is_schur: bool, alone: bool = False) -> Steps:
    """Return the steps of this kind that led to ``matrix`` and one more, but for its Z."""
    assert not matrix.negative
    store, nothing = matrix.store, np.empty((0, matrix.size))
    steps = Steps(matrix, is_schur, nothing, nothing, nothing)
    if isinstance(store, Deflated) and store.steps.is_schur == is_schur:
        steps = store.steps if matrix.is_whole and not alone else steps
    support = np.flatnonzero(loadings)
    batches = (support[part] for part in split(len(support), BATCH_ROWS))
    image = sum(loadings[at] @ steps.base.rows(at) for at in batches)
    return steps._replace(U=np.vstack([steps.U, loadings]), images=np.vstack([steps.images, image]))


def project_out(matrix: Matrix, loadings: np.ndarray) -> Matrix:
    """Return (I − uuᵀ) M (I − uuᵀ) for a real matrix and a sparse unit vector u, ``loadings``."""
    steps = _one_more(matrix, loadings, is_schur=False)
    Z = steps.Z - np.outer(steps.Z @ loadings, loadings)
    steps = steps._replace(Z=np.vstack([Z, loadings]))
    norm = steps.column_norm
    growth = norm**2
    if isinstance(steps.base.store, Dense) and not steps.base.store.is_skew:
        # An entry has the same error in every fetch, so B acts on the errors too. It is a
        # contraction that mixes only the changed variables.
        growth = min(growth, 1.000001 * np.count_nonzero(steps.U.any(axis=0)))
    # Each step rounds the earlier rows of Z, which are no longer than 1 and are never lengthened.
    drift = 1.5 * float(steps.sizes @ np.arange(len(steps.U))[::-1])
    rounding = steps.rounding(np.arange(matrix.size)) * norm * (norm + drift)
    return Matrix(Deflated(steps, growth * steps.base.error + rounding))


def regress_out(matrix: Matrix, loadings: np.ndarray) -> Matrix:
    """Return the Schur complement M − MuuᵀM / uᵀMu, or M unless uᵀMu is clearly above rounding.

    That is the covariance left after regression on the score (Mackey 2008), and Z = (UMUᵀ)⁻¹UM
    holds the coefficients. Any other Z adds rᵀ(UMUᵀ)⁻¹r, where r = UM − (UMUᵀ)Z.
    """
    steps = _one_more(matrix, loadings, is_schur=True)
    result = _regressed(steps)
    if result is None and len(steps.U) > 1:
        # An earlier score may be the ill-conditioned one, so take this step on its own.
        result = _regressed(_one_more(matrix, loadings, is_schur=True, alone=True))
    return matrix if result is None else result


def _regressed(steps: Steps) -> Matrix | None:
    """Return what regression on all the scores leaves, unless they depend within rounding.

    Each score is rescaled by its own error, so that a huge variable does not hide the small ones.
    """
    base, length = steps.base, float(np.linalg.norm(steps.sizes))
    each, shares = base.error + steps.rounding(np.arange(base.size)), np.ones((len(steps.U), 1))
    if not base.is_deflated:
        # Proof: these powers of two w ≤ 1 leave an entry between supports s and t at most wₛwₜ of
        # the largest error, as an entry and its error are each within a product of one number for
        # its row and one for its column. That fails for the errors of a deflated matrix.
        own = [base.restrict(at).error + steps.rounding(at) for at in map(np.flatnonzero, steps.U)]
        ratios = (np.array(own)[:, None] + _UNDERFLOW) / (each + _UNDERFLOW)
        shares = np.exp2(np.ceil(np.log2(ratios.clip(_UNDERFLOW, 1)) / 2))
    images = steps.images / shares
    of_scores = images @ steps.U.T / shares.T
    of_scores = (of_scores + of_scores.T) / 2
    least = float(np.linalg.eigvalsh(of_scores)[0])
    if least <= 2 * each * length**2:
        return None
    coefficients = np.linalg.solve(of_scores, images)
    steps = steps._replace(Z=coefficients / shares)
    norm = steps.column_norm
    residual = float(np.abs(images - of_scores @ coefficients).sum(axis=0).max())
    residual += each * length * norm
    return Matrix(Deflated(steps, each * norm**2 + residual / (least / 2) * residual))
