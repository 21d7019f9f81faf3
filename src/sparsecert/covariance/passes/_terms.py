"""What one piece of the data adds to a sum over the samples.

A piece X is an array or a CSC array. Each function works on Y = X − shift, where the shift is zero
for every column whose mean is small beside its spread. So most data is multiplied as it stands,
and a sparse column is filled in only if it was mostly full already.
"""

from typing import Any

import numpy as np

from sparsecert.covariance.passes._samples import split
from sparsecert.inputs._arrays import dense, is_sparse
from sparsecert.runtime._jit import kernel

# Proof: a term of a sum of squares loses under 1e-323 to underflow, so above this the sum is fully
# accurate, for any number of samples.
TINY = 1e-280
# Tuning: the density from which BLAS on a filled-in piece beats multiplying the stored entries.
_FILL_DENSITY = 0.18


def shifted(piece: Any, shift: np.ndarray, dtype: Any = None, gain: Any = None) -> Any:
    """Return (X − shift) · gain, worked out in double precision and then cast. May be X itself."""
    double = np.complex128 if piece.dtype.kind == "c" else np.float64
    if is_sparse(piece):
        piece = piece.astype(double, copy=False)
        if not shift.any():
            return piece
        from scipy.sparse import csc_array

        return piece - csc_array(np.ones((piece.shape[0], 1))) @ csc_array(shift[None, :])
    dtype = double if dtype is None else dtype
    if gain is not None:
        return (np.subtract(piece, shift, dtype=double) * gain).astype(dtype)
    if shift.any():  # NumPy converts a buffer at a time, so there is no copy in double precision.
        return np.subtract(piece, shift, out=np.empty_like(piece, dtype), dtype=double)
    suits_blas = piece.flags.aligned and min(piece.strides) == piece.itemsize
    return piece if suits_blas and piece.dtype == dtype else piece.astype(dtype)


def column_sums(shift: np.ndarray, piece: Any) -> np.ndarray:
    """Return the column sums of Y's real part and of |Y|², and a third row.

    That is the column's largest magnitude where its squares overflow or underflow.
    """
    sums = np.zeros((3, piece.shape[1]))
    with np.errstate(all="ignore"):
        Y = shifted(piece, shift)
        squares = abs(Y).power(2).sum(0) if is_sparse(Y) else np.einsum("ij,ij->j", Y.conj(), Y)
        sums[0], sums[1] = Y.real.sum(axis=0), squares.real
        if len(odd := np.flatnonzero((sums[1] < TINY) | np.isinf(sums[1]))):
            sums[2, odd] = dense(abs(Y[:, odd]).max(axis=0)).ravel()
    return sums


@kernel()
def _scatter(out: np.ndarray, L: tuple[np.ndarray, ...], R: tuple[np.ndarray, ...]) -> None:
    """Add LᵀR to ``out``, for L in CSC and R in CSR format. Unsigned indices save a test each."""
    (column_starts, samples, left), (row_starts, columns, right) = L, R
    for i in range(len(out)):
        row = out[i]
        for s in range(column_starts[i], column_starts[i + 1]):
            sample, value = samples[s], left[s]
            for t in range(row_starts[sample], row_starts[sample + 1]):
                row[columns[t]] += value * right[t]


def _sparse_product(left: Any, right: Any) -> np.ndarray:
    if left.nnz < right.nnz / 2:  # Only the right factor has to change its format.
        return _sparse_product(right, left).T.conj()
    out = np.zeros((left.shape[1], right.shape[1]), left.dtype)
    L, R = (
        (X.indptr.astype(np.uint32), X.indices.astype(np.uint32), X.data)
        for X in (left.conj(copy=False), right.tocsr())
    )
    _scatter(out, L, R)
    return out


def product(
    dtype: Any, shifts: tuple[np.ndarray, ...], gains: tuple[Any, ...], *pieces: Any
) -> np.ndarray:
    """Return Yᴴ Y′ for two pieces, or Yᴴ Y for one, with the columns multiplied by their gains."""
    if any(map(is_sparse, pieces)):
        densities = [X.nnz / (X.shape[0] * X.shape[1]) if is_sparse(X) else 1 for X in pieces]
        is_thin = densities[0] * densities[-1] < _FILL_DENSITY**2
        if is_thin and all(map(is_sparse, pieces)) and all(gain is None for gain in gains):
            factors = [shifted(X, shift) for X, shift in zip(pieces, shifts, strict=True)]
            return _sparse_product(factors[0], factors[-1]).astype(dtype, copy=False)
        pieces = tuple(map(dense, pieces))
    factors = [
        shifted(X, shift, dtype, gain) for X, shift, gain in zip(pieces, shifts, gains, strict=True)
    ]
    return factors[0].T.conj() @ factors[-1]


def combine(shift: np.ndarray, weights: np.ndarray, piece: Any) -> list[np.ndarray]:
    """Return Y times ``weights``, as a list, so that adding the bands' results joins them."""
    return [shifted(piece, shift) @ weights]


def correlate(shift: np.ndarray, piece: Any, per_sample: np.ndarray) -> np.ndarray:
    """Return Yᴴ times ``per_sample``."""
    return shifted(piece, shift).T.conj() @ per_sample


def combine_centred(mean: np.ndarray, weights: np.ndarray, piece: Any) -> list[np.ndarray]:
    """Like :func:`combine` for any mean: a sparse piece is filled in a few rows at a time."""
    with np.errstate(invalid="ignore", over="ignore"):
        if not is_sparse(piece):
            return combine(mean, weights, piece)
        rows = piece.tocsr()
        parts = split(piece.shape[0], max(1, 2**20 // piece.shape[1]))
        return [combine(mean, weights, rows[part].toarray())[0] for part in parts]
