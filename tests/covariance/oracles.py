"""Independent answers for the covariance tests, and the contract that every matrix must keep."""

import itertools

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance import Matrix, build_covariance
from sparsecert.covariance._dense import Dense


def build(X, *, n_threads=2, memory_limit=None, **options):
    defaults = {"precomputed": False, "center": True, "scale": False}
    budget = Budget(n_threads=n_threads, memory_limit=memory_limit)
    return build_covariance(X, budget=budget, **defaults | options)


def exact_covariance(X, center=True, scale=False):
    """The covariance in extended precision, centred twice."""
    Z = np.array(X, np.longdouble)
    if center:
        Z -= Z[0].copy()
        Z -= Z.mean(axis=0)
    if scale:
        spread = np.sqrt((Z**2).sum(axis=0) / (len(Z) - 1))
        Z /= np.where(spread > 0, spread, 1)
    return Z.T @ Z / (len(Z) - 1)


def blurred(truth, error):
    """Return a matrix whose every fetched entry is too small by all of ``error``."""
    return Matrix(Dense(truth - error, np.full(len(truth), np.sqrt(1.000001 * error))))


def mixed_data(rng, n=150, p=23):
    """Half-empty correlated columns, with one empty, one constant, one repeated and one far off."""
    X = (rng.normal(size=(n, p)) + rng.normal(size=(n, 1))) * (rng.random((n, p)) < rng.random(p))
    X[:, 2], X[:, 5], X[:, 9] = 0, 0.1, X[:, 8]
    X[:, 11] += 1e8
    X[:, 12] += 3
    return X


def largest_sparse_eigenvalue(M, k):
    supports = np.array(list(itertools.combinations(range(len(M)), k)))
    blocks = np.asarray(M, float)[supports[:, :, None], supports[:, None, :]]
    return np.linalg.eigvalsh(blocks)[:, -1].max()


def check_lists(lists, truth):
    index, magnitude = lists
    assert index.dtype == np.int32 and magnitude.dtype == np.float64
    assert index.flags.c_contiguous and magnitude.flags.c_contiguous
    assert index.shape == magnitude.shape and len(index) == len(truth) and index.shape[1] >= 1
    assert (np.diff(magnitude, axis=1) <= 0).all()
    for i, row in enumerate(np.abs(truth)):
        listed = index[i][index[i] >= 0]
        assert i not in listed and len(set(listed)) == len(listed)
        assert (magnitude[i][index[i] >= 0] >= row[listed]).all()
        assert (np.delete(row, [i, *listed]) <= magnitude[i, -1]).all()


def check_contract(matrix, truth, length=3, restricted=False):
    """Check the entries and lists of a matrix, of its negation and of a submatrix."""
    size = len(truth)
    order = np.random.default_rng(size).permutation(size)
    assert matrix.error <= 1e-9 * np.abs(truth).max()
    assert np.abs(matrix.diagonal - truth.diagonal()).max() <= matrix.error
    check_lists(matrix.neighbours(length), truth)
    for index in (order[: size // 2 + 1], order):
        block, rows = matrix.block(index), matrix.rows(index)
        assert rows.flags.c_contiguous and block.flags.c_contiguous
        assert rows.dtype == block.dtype == matrix.dtype
        assert np.array_equal(block, block.T.conj())
        assert np.abs(rows - truth[index]).max() <= matrix.error
        assert np.abs(block - truth[np.ix_(index, index)]).max() <= matrix.error
        rows[:], block[:] = np.nan, np.nan  # They are the caller's to overwrite.
    if not restricted:
        kept = np.sort(order[: 2 * size // 3 + 1])
        part = matrix.negated().restrict(kept)
        check_contract(part, -truth[np.ix_(kept, kept)], length, restricted=True)
